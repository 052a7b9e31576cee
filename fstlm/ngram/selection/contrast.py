"""A second look at the lines that seem to fit, by bigrams that the pool itself supplies.

Word frequencies overrate a stock phrase such as "i don't know", which a seed may share with any talk.
"""

from dataclasses import dataclass

import numpy as np

from fstlm.base.arrays import Array
from fstlm.base.workspace import Workspace
from fstlm.ngram import counting
from fstlm.ngram.estimation import estimate
from fstlm.ngram.model import Model
from fstlm.ngram.selection.settings import SETTINGS
from fstlm.text.corpus import Corpus


@dataclass(frozen=True, eq=False)
class Contrast:
    """A bigram of the lines that stand out from the rest of the pool, and one of that rest."""

    domain: Model
    background: Model

    @classmethod
    def of(
        cls, sample: Corpus, seems_to_fit: Array, log10_odds: Array, frequencies: Array
    ) -> "Contrast | None":
        """None if too few lines stand out to tell the domain from the rest.

        For each line, `log10_odds` is the domain's probability against that of the words' `frequencies`.
        """
        if seems_to_fit.all() or not seems_to_fit.any():
            return None
        workspace = Workspace()

        def bigram(rows: Array) -> Model:
            step = int((sample.lengths.take(rows) + 1).sum()) // SETTINGS.bigram_words + 1
            counts = counting.count([sample.take(rows[::step])], 2, None, sample.vocabulary, workspace)
            return estimate(counts, workspace=workspace)

        rows, background = np.flatnonzero(seems_to_fit), bigram(np.flatnonzero(~seems_to_fit))
        lines = sample.take(rows)
        as_background = background.log10_probs(lines) - np.log10(frequencies.take(lines.tokens))
        stands_out = log10_odds.take(rows) - lines.sum_by_sentence(as_background) > SETTINGS.log10_margin
        if stands_out.mean() < SETTINGS.least_standing_out or stands_out.sum() < SETTINGS.least_lines:
            return None
        return cls(bigram(rows[stands_out]), background)

    def confirms(self, lines: Corpus) -> Array:
        """Whether each line is clearly likelier in the domain."""
        log10_odds = self.domain.log10_probs(lines) - self.background.log10_probs(lines)
        return lines.sum_by_sentence(log10_odds) > SETTINGS.log10_margin
