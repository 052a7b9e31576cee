"""All the classes as one automaton, and every place in a corpus where one of them matches."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fstlm.base import limits
from fstlm.base.arrays import Array, pair, sort_order
from fstlm.base.errors import FstlmError
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import Vocabulary
from fstlm.wfst.forward import CROWD, Crowded, find_all
from fstlm.wfst.graph import merge_rows, sum_costs
from fstlm.wfst.network import Network

OUTSIDE = 0  # the state between members
BATCH = 1 << 13  # sentences


def ids_in(vocabulary: Vocabulary, corpus: Corpus) -> Array:
    """The corpus's tokens as ids of the vocabulary, in time that a long word list does not add to."""
    if len(corpus.tokens) < len(corpus.vocabulary):
        return vocabulary.ids_of_hashes(corpus.vocabulary.index.keys.take(corpus.tokens))
    return corpus.in_vocabulary(vocabulary).tokens


class Matches(NamedTuple):
    """Spans of a corpus's tokens, each with -ln of the probability that its class says them."""

    starts: Array
    stops: Array
    classes: Array
    costs: Array
    is_whole: Array  # if not, the words only begin a member, and the cost covers all that begin so

    def take(self, rows: Array) -> "Matches":
        return Matches(*(column.take(rows) for column in self))


@dataclass(frozen=True, eq=False)
class Lexicon:
    """Arcs sorted by source and word. Every member leads from OUTSIDE back to it.

    An arc decides whether the member ends with its word, so any other state must read one more. The arcs
    of such a state sum to 1, and so do those of each class from OUTSIDE.
    """

    vocabulary: Vocabulary
    sources: Array
    targets: Array
    words: Array
    costs: Array
    classes: Array

    @classmethod
    def of(cls, networks: Sequence[Network]) -> "Lexicon":
        """From networks as `as_class` leaves them."""
        vocabulary, ids = Vocabulary.merge([Vocabulary.of([]), *(one.vocabulary for one in networks)])
        pieces = [(*np.zeros((3, 0), np.int32), np.zeros(0), np.zeros(0, np.int32))]
        first = 1
        for number, (network, word_ids) in enumerate(zip(networks, ids[1:])):
            going_on = sum_costs(network.sources, network.costs, network.state_count)
            sources = np.where(network.sources == network.start, OUTSIDE, network.sources + first)
            costs, words = network.costs - going_on.take(network.sources), word_ids.take(network.words)
            owners = np.full(network.arc_count, number, np.int32)
            for targets, then in ((network.targets + first, going_on), (0 * sources, network.final_costs)):
                pieces.append((sources, targets, words, costs + then.take(network.targets), owners))
            first += network.state_count
        columns = list(map(np.concatenate, zip(*pieces)))
        possible = np.flatnonzero(columns[3] < np.inf)
        order = possible.take(sort_order(columns[0].take(possible), columns[2].take(possible)))
        return cls(vocabulary, *(column.take(order) for column in columns))

    @cached_property
    def _keys(self) -> Array:
        return pair(self.sources, self.words)

    @cached_property
    def _opens_member(self) -> Array:
        return np.bincount(self.words[self.sources == OUTSIDE], minlength=len(self.vocabulary)) > 0

    def arcs(self, states: Array, words: Array) -> tuple[Array, Array]:
        """Every arc that reads one of the words in its state, as (row of the input, arc)."""
        return find_all(self._keys, pair(states, words))

    def matches(self, words: Array, divisible: bool) -> Matches:
        """From all positions at once, a word at a time. The words are a corpus's tokens in our ids.

        If the corpus is `divisible` into smaller batches, too many matches raise `Crowded`.
        """
        starts = self._opens_member.take(words).nonzero()[0]
        states, costs = np.zeros(len(starts), np.int32), np.zeros(len(starts))
        found: list[tuple[Array, ...]] = []
        total = 0
        while len(starts) or not found:
            rows, arcs = self.arcs(states, words.take(starts + len(found)))
            starts, states, classes = starts.take(rows), self.targets.take(arcs), self.classes.take(arcs)
            costs = costs.take(rows) + self.costs.take(arcs)
            if len(rows) > 256 and (starts[1:] == starts[:-1]).any():  # an ambiguous class multiplies paths
                costs, starts, classes, states = merge_rows(costs, starts, classes, states)
            found.append((starts, starts + (len(found) + 1), classes, costs, states == OUTSIDE))
            total += len(starts)
            if total > CROWD and divisible:
                raise Crowded
            if total > limits.ARCS // 5:
                cause = f"one sentence holds over {limits.ARCS // 5:,} class members"
                raise FstlmError(cause, remedy="put one sentence on each line")
            inside = states.nonzero()[0]
            starts, states, costs = starts.take(inside), states.take(inside), costs.take(inside)
        return Matches(*map(np.concatenate, zip(*found)))
