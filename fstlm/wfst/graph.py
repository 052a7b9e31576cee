"""Bare directed graphs in arrays, and sums over all their paths.

OpenFst sums a cycle by going around it until the change is small, which stops early on a likely loop and
never stops on a divergent one. Here cycles are solved by elimination. Sums stay in costs, so none underflows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fstlm.base.arrays import Array, offsets_of, ranges, sort_order
from fstlm.wfst.semiring import CERTAIN, loop_costs
from fstlm.wfst.semiring import merge_rows as merge_rows
from fstlm.wfst.semiring import sum_costs as sum_costs

_MOST_SWEEPS = 50_000
_FAINTEST = 1e-250


@dataclass(frozen=True, eq=False)
class Graph:
    """Arcs in any order between the states below `size`."""

    size: int
    sources: Array
    targets: Array

    @cached_property
    def reverse(self) -> "Graph":
        return Graph(self.size, self.targets, self.sources)

    @cached_property
    def degrees(self) -> Array:
        return np.bincount(self.sources, minlength=self.size)

    @cached_property
    def _index(self) -> tuple[Array, Array]:
        return offsets_of(self.degrees), sort_order(self.sources)

    def leaving(self, states: Array) -> tuple[Array, Array]:
        """Every arc that leaves one of these states, as (position in `states`, arc)."""
        offsets, order = self._index
        sizes = self.degrees.take(states)
        return np.arange(len(states)).repeat(sizes), order.take(ranges(offsets.take(states), sizes))

    def distances(self, seeds: Array) -> Array:
        """The fewest arcs that lead to each state from one of the seeds, or -1."""
        distances = np.full(self.size, -1, np.int32)
        scratch = np.empty(self.size, np.int64)
        frontier, distance = seeds, 0
        while len(frontier):
            distances[frontier] = distance
            reached = self.targets.take(self.leaving(frontier)[1])
            frontier, distance = _once_each(reached[distances.take(reached) < 0], scratch), distance + 1
        return distances

    def levels(self) -> list[Array]:
        """States in groups whose arcs lead only to earlier groups. Those that reach a cycle are left out."""
        waiting = self.degrees.copy()
        scratch = np.empty(self.size, np.int64)
        levels = []
        level = np.flatnonzero(waiting == 0)
        while len(level):
            levels.append(level)
            before = self.sources.take(self.reverse.leaving(level)[1])
            np.subtract.at(waiting, before, 1)
            level = _once_each(before[waiting.take(before) == 0], scratch)
        return levels

    def path_costs(self, costs: Array, final_costs: Array) -> Array | None:
        """For each state the summed cost of all paths from it to their end, or None if a sum diverges."""
        totals = final_costs.copy()
        cyclic = np.ones(self.size, bool)
        for level in self.levels():
            owners, arcs = self.leaving(level)
            onward = costs.take(arcs) + totals.take(self.targets.take(arcs))
            totals[level] = _plus(totals.take(level), owners, onward)
            cyclic[level] = False
        if not cyclic.any():
            return totals
        inside = cyclic.take(self.targets)
        leaves = cyclic.take(self.sources) & ~inside
        totals = _plus(totals, self.sources[leaves], costs[leaves] + totals.take(self.targets[leaves]))
        return _eliminate(self.sources[inside], self.targets[inside], costs[inside], totals)


def hash_rows(*columns: Array) -> Array:
    """A 64-bit hash of each row of integers. The sum of some rows' hashes is a hash of them as a multiset."""
    hashes = np.full(len(columns[0]), 0x9E3779B97F4A7C15, np.uint64)
    for column in columns:
        hashes += column.astype(np.uint64)
        for _ in range(2):
            hashes *= np.uint64(0xBF58476D1CE4E5B9)
            hashes ^= hashes >> np.uint64(31)
    return hashes


def _plus(totals: Array, groups: Array, costs: Array) -> Array:
    return -np.logaddexp(-totals, -sum_costs(groups, costs, len(totals)))


def _once_each(states: Array, scratch: Array) -> Array:
    rows = np.arange(len(states))
    scratch[states] = rows
    return states[scratch.take(states) == rows]


def _eliminate(sources: Array, targets: Array, costs: Array, totals: Array) -> Array | None:
    """Gaussian elimination, of many states that are not neighbors at a time."""
    size = len(totals)
    lots = hash_rows(np.arange(size))
    allowance = 20 * len(sources) + 2_000_000
    removed = []
    while len(sources):
        costs, sources, targets = merge_rows(costs, sources, targets)
        loops = sources == targets
        if (again := loop_costs(sources[loops], costs[loops], size)) is None:
            return None
        sources, targets, costs = sources[~loops], targets[~loops], (costs + again.take(sources))[~loops]
        totals = totals + again
        allowance -= len(sources)
        if allowance < 0 or not len(sources):
            break
        graph = Graph(size, sources, targets)
        chosen = _cheap_to_eliminate(graph, lots)
        entering, leaving = chosen.take(targets), chosen.take(sources)
        removed.append((sources[leaving], targets[leaving], costs[leaving]))
        totals = _plus(totals, sources[entering], costs[entering] + totals.take(targets[entering]))
        owners, onward = graph.leaving(targets[entering])
        others = ~(entering | leaving)
        costs = np.concatenate([costs[others], costs[entering].take(owners) + costs.take(onward)])
        sources = np.concatenate([sources[others], sources[entering].take(owners)])
        targets = np.concatenate([targets[others], targets.take(onward)])
    if len(sources) and not _sweep(sources, targets, costs, totals):
        return None
    for sources, targets, costs in reversed(removed):
        totals = _plus(totals, sources, costs + totals.take(targets))
    return totals


def _cheap_to_eliminate(graph: Graph, lots: Array) -> Array:
    """States whose elimination adds few arcs, no two of them joined by an arc."""
    entering, leaving = graph.reverse.degrees, graph.degrees
    added = entering * leaving - entering - leaving
    chosen = entering + leaving > 0
    chosen &= added <= max(2 * added[chosen].min(), 2)
    both = chosen.take(graph.sources) & chosen.take(graph.targets)
    sources, targets = graph.sources[both], graph.targets[both]
    chosen[np.where(lots.take(sources) > lots.take(targets), sources, targets)] = False
    return chosen


def _sweep(sources: Array, targets: Array, costs: Array, totals: Array) -> bool:
    """Sum ever longer paths into `totals`, for a graph too dense to eliminate. False if that diverges."""
    while len(sources):
        states, ends = np.unique(np.concatenate([sources, targets]), return_inverse=True)
        if (least := totals.take(states).min()) == np.inf:
            break
        heads, tails = np.split(ends, 2)
        sums = _power_series(heads, tails, np.exp(-costs), np.exp(least - totals.take(states)))
        if sums is None:
            return False
        # Sums that underflow are done again on a scale of their own, with the others known.
        is_known = np.zeros(len(totals), bool)
        is_known[states] = fits = sums > _FAINTEST
        totals[states[fits]] = least - np.log(sums[fits])
        faint = ~is_known.take(sources)
        leaves, stays = faint & is_known.take(targets), faint & ~is_known.take(targets)
        totals[:] = _plus(totals, sources[leaves], costs[leaves] + totals.take(targets[leaves]))
        sources, targets, costs = sources[stays], targets[stays], costs[stays]
    return True


def _power_series(sources: Array, targets: Array, probabilities: Array, latest: Array) -> Array | None:
    sums = latest.copy()
    for _ in range(_MOST_SWEEPS):
        latest = np.bincount(sources, probabilities * latest.take(targets), len(sums))
        sums += latest
        if not sums.max() < 1 / CERTAIN:
            break
        if (latest <= 1e-16 * sums).all():
            return sums
    return None
