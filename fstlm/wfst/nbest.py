"""The best distinct sentences of acyclic networks.

Prefixes grow a word at a time. The cost of a prefix's best completion is known exactly, and distinct prefixes
of one length complete to distinct sentences, so keeping the n best prefixes of each length loses nothing.

Pynini's `shortestpath` finds the same costs, but for one lattice at a time, and for distinct sentences it
first removes epsilons and determinizes, which loses the arcs that the acoustic costs are summed over.
"""

from dataclasses import dataclass

import numpy as np

from fstlm.base.arrays import Array, group_rows, offsets_of, sort_order
from fstlm.base.errors import FstlmError, Place
from fstlm.text.corpus import Corpus
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.numbering import Table
from fstlm.wfst.operations.basic import topological_levels
from fstlm.wfst.semiring import cheapest_rows

_ROUNDING = 1e-9  # relative; the same path is added up in different orders
_PARTIAL_PATH = np.dtype(
    [
        ("owner", "i4"),  # the position of its start in `starts`
        ("prefix", "i4"),  # shared by the paths of one owner that have read the same words
        ("state", "i4"),
        ("step", "i4"),  # its last step in the search's back pointers, or -1
        ("cost", "f8"),  # so far
        ("total", "f8"),  # with its best completion
    ]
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
    """The cheapest distinct sentences, each at the cost of its best path.

    Args:
        network: It has no cycle. It may have epsilons and negative costs.
        n: The most sentences to give for each start.
        starts: States to start from, as `lattice.join` gives them. By default the network's start.

    Example:
        paths = best_sentences(lattice.network, 10)
        ranked = list(zip(paths.sentences, paths.costs))
    """
    starts = np.array([network.start]) if starts is None else starts
    search = _Search(network, n, len(starts))
    partials = np.zeros(len(starts), _PARTIAL_PATH)
    partials["owner"] = partials["prefix"] = np.arange(len(starts))
    partials["state"], partials["step"] = starts, -1
    finished = [partials[:0]]
    while len(partials):
        partials = search.follow_epsilons(partials)
        finished.append(search.finish(partials))
        partials = search.follow_words(partials)
    complete = np.concatenate(finished)
    order, ranks = _rank(complete)
    return search.paths(complete.take(order[ranks < n]))


def _costs_to_end(network: Network) -> Array:
    """The cost of the best path from each state of an acyclic network to the end."""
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
    """Its steps take and return arrays of _PARTIAL_PATH that have all read the same number of words."""

    def __init__(self, network: Network, n: int, owner_count: int) -> None:
        self.network, self.n = network, n
        self.costs_to_end = _costs_to_end(network)
        self.bounds = np.full(owner_count, np.finfo(np.float64).max)  # n sentences cost no more than this
        self.back_pointers = Table(2, np.int32)  # for each step: the step before it, and its arc

    def follow_epsilons(self, partials: Array) -> Array:
        """The best path to each state that a prefix reaches."""
        fresh = partials
        while len(fresh):
            longer, arcs = self._extend(fresh, spoken=False)
            both = np.concatenate([partials, longer])
            kept = cheapest_rows(both["total"], both["prefix"], both["state"])
            improved = kept[kept >= len(partials)] - len(partials)
            fresh = self._record(longer.take(improved), arcs.take(improved))
            partials = np.concatenate([partials.take(kept[kept < len(partials)]), fresh])
        return partials

    def finish(self, partials: Array) -> Array:
        """For each prefix that is a good enough sentence, its best path to an end."""
        ends = partials.copy()
        ends["total"] = partials["cost"] + self.network.final_costs.take(partials["state"])
        ends = ends[ends["total"] <= self.bounds.take(ends["owner"])]
        return ends.take(cheapest_rows(ends["total"], ends["prefix"]))

    def follow_words(self, partials: Array) -> Array:
        """The paths of the n best prefixes that are one word longer."""
        partials, arcs = self._extend(partials, spoken=True)
        partials["prefix"] = group_rows(partials["prefix"], self.network.words.take(arcs))[1]
        prefixes = partials.take(cheapest_rows(partials["total"], partials["prefix"]))
        order, ranks = _rank(prefixes)
        last = prefixes.take(order[ranks == self.n - 1])
        self.bounds[last["owner"]] = last["total"] + _ROUNDING * (1 + abs(last["total"]))
        wanted = np.zeros(len(prefixes), bool)
        wanted[order[ranks < self.n]] = True
        kept = np.flatnonzero(
            wanted.take(partials["prefix"]) & (partials["total"] <= self.bounds.take(partials["owner"]))
        )
        partials, arcs = partials.take(kept), arcs.take(kept)
        kept = cheapest_rows(partials["total"], partials["prefix"], partials["state"])
        return self._record(partials.take(kept), arcs.take(kept))

    def paths(self, complete: Array) -> Paths:
        """Follow the back pointers, of all paths in step."""
        previous_steps, step_arcs = self.back_pointers.columns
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

    def _extend(self, partials: Array, spoken: bool) -> tuple[Array, Array]:
        """The paths that are one word arc or one epsilon longer and within the bounds, and those arcs."""
        rows, arcs = self.network.leaving(partials["state"])
        chosen = (self.network.words.take(arcs) != EPSILON) == spoken
        partials, arcs = partials.take(rows[chosen]), arcs[chosen]
        partials["state"] = self.network.targets.take(arcs)
        partials["cost"] += self.network.costs.take(arcs)
        partials["total"] = partials["cost"] + self.costs_to_end.take(partials["state"])
        hopeful = np.flatnonzero(partials["total"] <= self.bounds.take(partials["owner"]))
        return partials.take(hopeful), arcs.take(hopeful)

    def _record(self, partials: Array, arcs: Array) -> Array:
        """Make these arcs the last steps of these paths."""
        first = self.back_pointers.size
        self.back_pointers.append(len(arcs), partials["step"], arcs)
        partials["step"] = np.arange(first, self.back_pointers.size)
        return partials


def _rank(partials: Array) -> tuple[Array, Array]:
    """The order by owner and total, and in that order each row's rank among its owner's."""
    order = np.lexsort((partials["total"], partials["owner"]))
    owners = partials["owner"].take(order)
    return order, np.arange(len(order)) - np.searchsorted(owners, owners)
