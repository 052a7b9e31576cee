"""All the classes as one automaton, and every place in a corpus where one of them matches."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fstlm.base import limits
from fstlm.base.arrays import Array, sort_order
from fstlm.base.errors import FstlmError
from fstlm.text.vocabulary import MARKERS, Vocabulary
from fstlm.wfst.matching.forward import CROWD, Crowded, Matcher
from fstlm.wfst.network import Network
from fstlm.wfst.semiring import sum_costs

OUTSIDE = 0  # the state between members
BATCH = 1 << 13  # sentences
_MOST_MATCHES = limits.ARCS // 5  # in one sentence


class Matches(NamedTuple):
    """Spans of a corpus's tokens, each with -ln of the probability that its class says them."""

    starts: Array
    stops: Array
    classes: Array
    costs: Array
    is_whole: Array  # if not, the words only begin a member, and the cost covers all that begin so

    @classmethod
    def concatenate(cls, parts: Sequence["Matches"]) -> "Matches":
        none = np.zeros(0, np.int32)
        return cls(*map(np.concatenate, zip(cls(none, none, none, np.zeros(0), np.zeros(0, bool)), *parts)))

    @property
    def lengths(self) -> Array:
        return np.subtract(self.stops, self.starts)

    def take(self, rows: Array) -> "Matches":
        return Matches(*(column.take(rows) for column in self))

    def shifted(self, offset: int) -> "Matches":
        return self._replace(starts=self.starts + offset, stops=self.stops + offset)


@dataclass(frozen=True, eq=False)
class MemberAutomaton:
    """Arcs sorted by source and word. Every member leads from OUTSIDE back to it.

    An arc decides whether the member ends with its word, so any other state must read one more. The arcs
    of such a state sum to 1, and so do those of each class from OUTSIDE, unless it has no members.
    """

    vocabulary: Vocabulary
    word_counts: Array  # for each class, how many different words its members have
    sources: Array
    targets: Array
    words: Array
    costs: Array
    classes: Array

    @classmethod
    def of(cls, networks: Sequence[Network]) -> "MemberAutomaton":
        """From networks as `as_class` leaves them."""
        vocabulary, ids = Vocabulary.merge([Vocabulary.of([]), *(one.vocabulary for one in networks)])
        none = np.zeros(0, np.int32)
        pieces = [(none, none, none, np.zeros(0), none)]
        first_state = OUTSIDE + 1
        for number, (network, word_ids) in enumerate(zip(networks, ids[1:])):
            # Each arc becomes two: after its word the member goes on, or it ends.
            going_on = sum_costs(network.sources, network.costs, network.state_count)
            costs = network.costs - going_on.take(network.sources)
            sources = np.where(network.sources == network.start, OUTSIDE, network.sources + first_state)
            words, owners = word_ids.take(network.words), np.full(network.arc_count, number, np.int32)
            inward, outward = network.targets + first_state, np.full_like(sources, OUTSIDE)
            pieces.append((sources, inward, words, costs + going_on.take(network.targets), owners))
            pieces.append(
                (sources, outward, words, costs + network.final_costs.take(network.targets), owners)
            )
            first_state += network.state_count
        sources, targets, words, costs, owners = map(np.concatenate, zip(*pieces))
        possible = np.flatnonzero(costs < np.inf)
        order = possible.take(sort_order(sources.take(possible), words.take(possible)))
        word_counts = np.array([len(one.vocabulary) - len(MARKERS) for one in networks], np.int64)
        return cls(
            vocabulary,
            word_counts,
            *(column.take(order) for column in (sources, targets, words, costs, owners)),
        )

    @property
    def class_count(self) -> int:
        return len(self.word_counts)

    def arcs(self, states: Array, words: Array) -> tuple[Array, Array]:
        """Every arc that reads one of the words in its state, as (row of the input, arc)."""
        return self._matcher.arcs(states, words, np.inf)

    def matches(self, words: Array, divisible: bool) -> Matches:
        """Every member and beginning of one, by length and then by start. A class has a whole span once.

        The words are a corpus's tokens in our ids. If the corpus is `divisible` into smaller batches, too
        many matches raise `Crowded`.
        """
        found, total = [], 0
        starts = np.flatnonzero(self._opens_member.take(words))
        for length, (stops, states, costs) in enumerate(self._matcher.run(words, starts)):
            if length:
                is_whole = states >= self._first_sink
                found.append(
                    Matches(stops - length, stops, self._class_of_state.take(states), costs, is_whole)
                )
                total += len(stops)
            if total > CROWD and divisible:
                raise Crowded
            if total > _MOST_MATCHES:
                cause = f"one sentence holds over {_MOST_MATCHES:,} class members"
                raise FstlmError(cause, remedy="put one sentence on each line")
        return Matches.concatenate(found)

    @cached_property
    def _opens_member(self) -> Array:
        return np.bincount(self.words[self.sources == OUTSIDE], minlength=len(self.vocabulary)) > 0

    @cached_property
    def _first_sink(self) -> int:
        return int(self.sources.max(initial=OUTSIDE)) + 1

    @cached_property
    def _matcher(self) -> Matcher:
        """Our arcs, but a member ends in a sink state of its class, so that no path reads two members."""
        targets = np.where(self.targets == OUTSIDE, self._first_sink + self.classes, self.targets)
        final_costs = np.append(np.full(self._first_sink, np.inf), np.zeros(self.class_count))
        network = Network(
            self.vocabulary, OUTSIDE, self.sources, targets, self.words, self.costs, final_costs
        )
        return Matcher(network, wildcards=False)

    @cached_property
    def _class_of_state(self) -> Array:
        network = self._matcher.network
        classes = np.zeros(network.state_count, np.int32)
        classes[network.targets] = self.classes
        return classes
