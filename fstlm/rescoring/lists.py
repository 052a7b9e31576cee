"""N-best lists as arrays, and what is done to all lists at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, TypeVar

import numpy as np

from fstlm.base.arrays import Array, changes, offsets_of, sort_order
from fstlm.base.errors import FstlmError
from fstlm.base.hashing import distinct_spans
from fstlm.text.corpus import Corpus
from fstlm.text.turns import Turn
from fstlm.text.vocabulary import UNKNOWN, Vocabulary

Item = TypeVar("Item")

NBEST = 10  # sentences that are taken from a lattice, by default

# Guards against absurd scores. They are far from any real one, and were not tuned.
LARGEST_SCORE = 1e30  # stands for infinity, so that differences and totals stay numbers
LEAST_LOG_POSTERIOR = -30.0
_REACH = 1e3  # in log posterior


@dataclass(frozen=True, eq=False)
class Groups:
    """Consecutive rows that belong to one list each. No list is empty."""

    sizes: Array  # (lists,)

    @cached_property
    def firsts(self) -> Array:
        """The first row of each list."""
        return offsets_of(self.sizes)[:-1]

    @cached_property
    def owners(self) -> Array:
        """The list of each row."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    @cached_property
    def places(self) -> Array:
        """The position of each row in its list."""
        return np.arange(len(self.owners)) - self.firsts.repeat(self.sizes)

    def sums(self, values: Array) -> Array:
        """From `(rows,)` to `(lists,)`."""
        return np.add.reduceat(values, self.firsts)

    def below_best(self, scores: Array) -> Array:
        """Each score less the best of its list."""
        return scores - np.maximum.reduceat(scores, self.firsts).repeat(self.sizes)

    def posteriors(self, scores: Array) -> Array:
        """The softmax within each list."""
        weights = np.exp(np.maximum(self.below_best(scores), LEAST_LOG_POSTERIOR))
        return weights / self.sums(weights).repeat(self.sizes)

    def ranked(self, scores: Array) -> Array:
        """The rows with each list's best first. Ties keep their order."""
        return np.lexsort((-scores, self.owners))

    def winners(self, scores: Array) -> Array:
        """The first row with the best score in each list."""
        best = np.flatnonzero(self.below_best(scores) == 0)
        return best.take(best.searchsorted(self.firsts))


def heaviest(owners: Array, weights: Array, most: int) -> Array:
    """Up to `most` rows of each owner, in order of owner and then of falling positive weight."""
    # The bits of a positive float sort as it does.
    order = sort_order(owners, np.int32(2**31 - 1) - weights.astype(np.float32).view(np.int32))
    owners = owners.take(order)
    kept = np.ones(len(order), bool)
    kept[most:] = owners[most:] != owners[:-most]
    return order[kept]


def distinct_sentences(sentences: Corpus, owners: Array) -> tuple[Array, Array]:
    """One row for each different pair of sentence and owner, and each row's number among those."""
    tokens, width = sentences.tokens.copy(), sentences.tokens.itemsize
    tokens[sentences.offsets[1:] - 1] = owners  # in place of each END
    return distinct_spans(tokens.tobytes(), sentences.offsets[:-1] * width, (sentences.lengths + 1) * width)


def batches(items: Sequence[Item], sizes: Sequence[int], size: int) -> list[Sequence[Item]]:
    """Consecutive items whose sizes add up to about `size`."""
    firsts = np.flatnonzero(changes(offsets_of(np.array(sizes, int))[:-1] // size)).tolist()
    return [items[first:stop] for first, stop in pairwise([*firsts, len(items)])]


@dataclass(frozen=True, eq=False)
class Lists:
    """The hypotheses of turns that have some, end to end. Their references are never looked at."""

    turns: Sequence[Turn]
    groups: Groups
    sentences: Corpus
    scores: Array  # (hypotheses,)
    scale: float = 1.0  # turns the recognizer's scores into log posteriors

    @classmethod
    def of(cls, turns: Sequence[Turn], scale: float = 1.0, known: Vocabulary | None = None) -> "Lists":
        """The vocabulary holds every word of the lists and of `known`, and is `known` if that will do."""
        hyps = [hyp for turn in turns for hyp in turn.hyps or ()]
        texts = [hyp.text for hyp in hyps]
        sentences = Corpus.of(texts, known)
        if known is not None and (sentences.tokens == UNKNOWN).any():
            sentences = Corpus.concatenate([Corpus.of([], known), Corpus.of(texts)])
        groups = Groups(np.array([len(turn.hyps or ()) for turn in turns], int))
        return cls(turns, groups, sentences, _finite([hyp.score for hyp in hyps]), scale)

    @cached_property
    def posteriors(self) -> Array:
        return self.groups.posteriors(self.scale * self.scores)

    @property
    def states(self) -> list[str | None]:
        return [turn.state for turn in self.turns]

    def state_numbers(self, known: Sequence[str | None]) -> Array:
        """Each list's state as a position in `known` counted from 1, or 0."""
        numbers = {state: number for number, state in enumerate(known, 1)}
        return np.array([numbers.get(state, 0) for state in self.states], int)

    def near_best(self, values: Array) -> Array:
        """Kept within reach of the best hypothesis's value, so a negative weight favors no absurd one."""
        best = values.take(self.groups.winners(self.scores)).take(self.groups.owners)
        return values.clip(best - _REACH / self.scale, best + _REACH / self.scale)

    def has(self, part: Literal["am", "lm"]) -> bool:
        return all(getattr(hyp, part) is not None for turn in self.turns for hyp in turn.hyps or ())

    def part(self, part: Literal["am", "lm"]) -> Array:
        """The `am` or the `lm` score of every hypothesis."""
        values = []
        for turn in self.turns:
            values += [getattr(hyp, part) for hyp in turn.hyps or ()]
            if None in values[-len(turn.hyps or ()) :]:
                cause = f"turn {turn.id} has a hypothesis with no {part} score, which these weights need"
                raise FstlmError(cause, turn.place, "give am and lm apart, or use the total score alone")
        return _finite(values)


def _finite(scores: Sequence[float]) -> Array:
    return np.array(scores).clip(-LARGEST_SCORE, LARGEST_SCORE).astype(np.float64)
