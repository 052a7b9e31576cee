"""The best distinct sentences of acyclic networks.

Prefixes grow a word at a time. The cost of a prefix's best completion is known exactly, and distinct prefixes
of one length complete to distinct sentences, so keeping the n best prefixes of each length loses nothing.
"""

from dataclasses import dataclass

import numpy as np

from fstlm.base.arrays import Array, group_rows, offsets_of, sort_order
from fstlm.base.errors import FstlmError, Place
from fstlm.text.corpus import Corpus
from fstlm.wfst.algorithms import topological_levels
from fstlm.wfst.network import EPSILON, Network

_ROUNDING = 1e-9  # relative; the same path is added up in different orders
# A way to reach a state. `step` is its last step in the trail, and `total` the cost of its best completion.
_WAY = np.dtype(
    [("owner", "i4"), ("prefix", "i4"), ("state", "i4"), ("step", "i4"), ("cost", "f8"), ("total", "f8")]
)


@dataclass(frozen=True, eq=False)
class Paths:
    """The best path of each sentence, in order of start and then of cost."""

    sentences: Corpus
    owners: Array  # the position of each path's start in `starts`
    costs: Array
    arcs: Array  # of all paths, end to end
    offsets: Array  # where each path starts in `arcs`, and where the last one stops
    ends: Array  # the final state of each path

    def total(self, arc_values: Array, final_values: Array | None = None) -> Array:
        """For each path, the sum of a value over its arcs and its final state."""
        paths = np.repeat(np.arange(len(self.ends)), np.diff(self.offsets))
        totals = np.bincount(paths, arc_values.take(self.arcs), len(self.ends))
        return totals if final_values is None else totals + final_values.take(self.ends)


def best_sentences(network: Network, n: int, starts: Array | None = None) -> Paths:
    """Up to n sentences from each start, each at the cost of its best path. Costs may be negative."""
    starts = np.array([network.start]) if starts is None else starts
    search = _Search(network, n, len(starts))
    ways = np.zeros(len(starts), _WAY)
    ways["owner"] = ways["prefix"] = np.arange(len(starts))
    ways["state"], ways["step"] = starts, -1
    finished = [ways[:0]]
    while len(ways):
        ways = search.follow_epsilons(ways)
        finished.append(search.finish(ways))
        ways = search.follow_words(ways)
    complete = np.concatenate(finished)
    order, ranks = _rank(complete)
    return search.paths(complete.take(order[ranks < n]))


def _costs_to_end(network: Network) -> Array:
    """The cost of the best way from each state of an acyclic network to the end."""
    levels = topological_levels(network)
    if levels is None:
        raise FstlmError("has a cycle, so it is not a lattice", Place(network.name))
    best = network.final_costs.copy()
    for states in reversed(levels):
        arcs = network.leaving(states)[1]
        through = network.costs.take(arcs) + best.take(network.targets.take(arcs))
        np.minimum.at(best, network.sources.take(arcs), through)
    return best


class _Search:
    def __init__(self, network: Network, n: int, owner_count: int) -> None:
        self.network, self.n = network, n
        self.remaining = _costs_to_end(network)
        self.bounds = np.full(owner_count, np.finfo(np.float64).max)  # n sentences cost no more than this
        self.previous_steps, self.step_arcs = [np.empty(0, np.int32)], [np.empty(0, np.int64)]
        self.step_count = 0

    def follow_epsilons(self, ways: Array) -> Array:
        """The best way to each state that a prefix reaches."""
        fresh = ways
        while len(fresh):
            longer, arcs = self._extend(fresh, spoken=False)
            both = np.concatenate([ways, longer])
            kept = _cheapest(both, both["prefix"], both["state"])
            improved = kept[kept >= len(ways)] - len(ways)
            fresh = self._record(longer.take(improved), arcs.take(improved))
            ways = np.concatenate([ways.take(kept[kept < len(ways)]), fresh])
        return ways

    def finish(self, ways: Array) -> Array:
        ends = ways.copy()
        ends["total"] = ways["cost"] + self.network.final_costs.take(ways["state"])
        ends = ends[ends["total"] <= self.bounds.take(ends["owner"])]
        return ends.take(_cheapest(ends, ends["prefix"]))

    def follow_words(self, ways: Array) -> Array:
        """The ways of the n best prefixes that are one word longer."""
        ways, arcs = self._extend(ways, spoken=True)
        ways["prefix"] = group_rows(ways["prefix"], self.network.words.take(arcs))[1]
        prefixes = ways.take(_cheapest(ways, ways["prefix"]))
        order, ranks = _rank(prefixes)
        last = prefixes.take(order[ranks == self.n - 1])
        self.bounds[last["owner"]] = last["total"] + _ROUNDING * (1 + abs(last["total"]))
        wanted = np.zeros(len(prefixes), bool)
        wanted[order[ranks < self.n]] = True
        kept = np.flatnonzero(
            wanted.take(ways["prefix"]) & (ways["total"] <= self.bounds.take(ways["owner"]))
        )
        ways, arcs = ways.take(kept), arcs.take(kept)
        kept = _cheapest(ways, ways["prefix"], ways["state"])
        return self._record(ways.take(kept), arcs.take(kept))

    def paths(self, complete: Array) -> Paths:
        previous_steps, step_arcs = np.concatenate(self.previous_steps), np.concatenate(self.step_arcs)
        rows, steps = np.arange(len(complete)), complete["step"]
        backward = [(rows[:0], step_arcs[:0])]
        while len(rows):
            rows, steps = rows[steps >= 0], steps[steps >= 0]
            backward.append((rows, step_arcs.take(steps)))
            steps = previous_steps.take(steps)
        rows, arcs = map(np.concatenate, zip(*reversed(backward)))
        order = sort_order(rows)
        rows, arcs = rows.take(order), arcs.take(order)
        words = self.network.words.take(arcs)
        lengths = np.bincount(rows[words != EPSILON], minlength=len(complete))
        sentences = Corpus.from_words(self.network.vocabulary, words[words != EPSILON], lengths)
        offsets = offsets_of(np.bincount(rows, minlength=len(complete)))
        return Paths(sentences, complete["owner"], complete["total"], arcs, offsets, complete["state"])

    def _extend(self, ways: Array, spoken: bool) -> tuple[Array, Array]:
        rows, arcs = self.network.leaving(ways["state"])
        chosen = (self.network.words.take(arcs) != EPSILON) == spoken
        ways, arcs = ways.take(rows[chosen]), arcs[chosen]
        ways["state"] = self.network.targets.take(arcs)
        ways["cost"] += self.network.costs.take(arcs)
        ways["total"] = ways["cost"] + self.remaining.take(ways["state"])
        hopeful = np.flatnonzero(ways["total"] <= self.bounds.take(ways["owner"]))
        return ways.take(hopeful), arcs.take(hopeful)

    def _record(self, ways: Array, arcs: Array) -> Array:
        self.previous_steps.append(ways["step"].copy())
        self.step_arcs.append(arcs)
        ways["step"] = self.step_count + np.arange(len(ways))
        self.step_count += len(ways)
        return ways


def _cheapest(ways: Array, *keys: Array) -> Array:
    """For each distinct key in order, the first row with the least total."""
    firsts, groups = group_rows(*keys)
    least = np.full(len(firsts), np.inf)
    np.minimum.at(least, groups, ways["total"])
    winners = np.flatnonzero(ways["total"] == least.take(groups))[::-1]
    firsts[groups.take(winners)] = winners
    return firsts


def _rank(ways: Array) -> tuple[Array, Array]:
    """The order by owner and total, and in that order each row's rank among its owner's."""
    order = np.lexsort((ways["total"], ways["owner"]))
    owners = ways["owner"].take(order)
    return order, np.arange(len(order)) - np.searchsorted(owners, owners)
