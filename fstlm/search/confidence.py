"""How sure a CTC hypothesis is, by two likelihood ratios: against any tokens at all, and against silence."""

import math
from typing import NamedTuple

from fstlm.base.arrays import Array
from fstlm.search.settings import CONFIDENCE


class Rivals(NamedTuple):
    """The acoustic scores of two paths that need no language model."""

    free: float  # the best token of every frame
    silence: float  # every frame a blank

    @classmethod
    def of(cls, log_probs: Array, blanks: Array) -> "Rivals":
        return cls(float(log_probs.max(axis=1).sum()), float(log_probs[:, blanks].max(axis=1).sum()))

    def confidence(self, am: float, letters: int) -> float:
        """From 0 to 1, and 0.5 at the widest gap to free speech that a right sentence has."""
        gap_per_letter = (self.free - am) / max(letters, 1)
        log_odds = min(
            CONFIDENCE.steepness * (CONFIDENCE.gap_per_letter - gap_per_letter),
            am - self.silence - CONFIDENCE.lead_over_silence,
        )
        return 0.5 + 0.5 * math.tanh(log_odds / 2)  # the logistic function, which cannot overflow so
