"""Parallel decoding: Whisper and a CTC model each search, and each scores the sentences of both.

The two err differently. Whisper may stop early or repeat its prompt, while a CTC model has to account for
every frame and reads no prompt.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from fstlm.base.arrays import Array
from fstlm.search.whisper.settings import WhisperSettings
from fstlm.text.turns import Hypothesis


class CtcPartner(Protocol):
    """A CTC model's search of one recording."""

    @property
    def hypotheses(self) -> Sequence[Hypothesis]:
        """The best first, with `am`, `confidence`, and `lm` as an unweighted ln p."""

    def sentence_scores(self, sentences: Sequence[str]) -> Array:
        """The `am` of each sentence; -inf if the tokens cannot spell it."""


def worth_scoring(partner: CtcPartner, settings: WhisperSettings) -> list[Hypothesis]:
    """The partner's hypotheses that could win, since each costs Whisper a search."""
    hypotheses = partner.hypotheses[: settings.partner_sentences]
    return [one for one in hypotheses if one.score > hypotheses[0].score - settings.margin]


def combined(
    of_whisper: Sequence[Hypothesis], partner: CtcPartner, settings: WhisperSettings
) -> list[Hypothesis]:
    """Whisper's hypotheses, which include the partner's, with the CTC model's weighted score added.

    A CTC model that can make little of the recording has little say, by its confidence.
    A sentence that the CTC model cannot spell gets its best score, so that Whisper alone judges it.
    """
    scores = partner.sentence_scores([one.text for one in of_whisper]).tolist()
    neutral = max(filter(math.isfinite, scores), default=0.0)
    weight = settings.ctc_weight * ((partner.hypotheses[0].confidence or 0) if partner.hypotheses else 0)
    both = []
    for one, score in zip(of_whisper, scores):
        added = weight * (score if math.isfinite(score) else neutral)
        both.append(replace(one, score=one.score + added, am=(one.am or 0.0) + added))
    return both
