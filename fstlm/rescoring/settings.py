"""The tuned constants of each method, in one place.

All were chosen on the dev set of DSTC2 (3,934 ten-best lists, with its 11,677 training turns to learn from),
and no test set had a say. docs/results-rescoring.md has the error rates that they give.

A rescorer stores the first three objects, so changing a default here changes no stored rescorer's answers.
"""

from dataclasses import asdict, dataclass, fields
from typing import Self

from fstlm.text.store import Record, checks

_LARGEST_COUNT = 10**6
_MOST_EDITS = 20  # that a file may ask for; the search takes a pass for each


@dataclass(frozen=True)
class _Stored:
    def to_record(self) -> Record:
        return asdict(self)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Every field must be there. Counts are whole and positive, and nothing is negative."""
        for field in fields(cls):
            value = record[field.name]
            checks.numbers([value], 0, _LARGEST_COUNT)
            checks.require(field.type is not int or (isinstance(value, int) and value > 0))
        return cls(**record)


@dataclass(frozen=True)
class RankingSettings(_Stored):
    contenders: int = 12  # the best candidates of a list, among which the risk is taken
    shown: int = 10  # a sentence that the list lacked is reported if it is among this many best


@dataclass(frozen=True)
class ConfusionSettings(_Stored):
    # Which rules are learned and tried.
    longest_heard: int = 3  # words
    longest_said: int = 4
    least_posterior: float = 2e-3  # of a hypothesis that is learned from or rewritten
    least_odds: float = 2e-4  # of a rule, times the posterior of the hypothesis that it would rewrite
    rules_per_pattern: int = 12
    prior_count: float = 0.2  # of times that a phrase was right, so that no odds are infinite

    # The interpolation weights of the patterns, by the context that they look at.
    weight_anywhere: float = 0.025
    weight_one_side: float = 0.05
    weight_both_sides: float = 0.15
    weight_in_state: float = 0.3  # both sides and the dialogue state

    # The beam search for rewritten sentences.
    most_edits: int = 3  # in one hypothesis
    edits_per_hypothesis: int = 30  # the likeliest, which alone are combined
    beam: int = 60  # paths of one list that have the same number of edits
    least_share: float = 1e-4  # of a list's weight, for one path
    most_new: int = 80  # sentences for one list
    share_floor: float = 1e-7  # added to a sentence's share before the logarithm

    @classmethod
    def from_record(cls, record: Record) -> Self:
        checks.require(record["most_edits"] <= _MOST_EDITS)
        checks.require(record["share_floor"] > 0)
        return super().from_record(record)


@dataclass(frozen=True)
class EvidenceSettings(_Stored):
    trust: float = 4.0  # the log odds that a word gains by being heard, before anything is learned
    most_words: int = 512  # that get a regression
    least_word_count: int = 2
    most_cues: int = 8192
    least_cue_count: int = 3
    unheard_share: float = 0.4  # of a word's uses, at first, that no hypothesis has
    penalty: float = 0.3  # L2, on the weights

    # AdaGrad.
    passes: int = 5
    batches: int = 12
    step: float = 0.4
    first_squares: float = 0.1  # where the sums of squared gradients start


@dataclass(frozen=True)
class TuningSettings:
    """These leave their mark only in a rescorer's weights and scales, so they are not stored."""

    folds: int = 3
    softening: float = 0.65  # lower hypotheses say more of the words than their chance of being best suggests
    least_recognizer_weight: float = 0.05  # on its log posterior, so that a hopeless score always loses
    penalty: float = 0.3  # errors, for a squared weight on a feature of unit spread
    steps: int = 60  # of L-BFGS-B


RANKING = RankingSettings()
CONFUSIONS = ConfusionSettings()
EVIDENCE = EvidenceSettings()
TUNING = TuningSettings()
