"""Epsilon removal in the log semiring (Mohri 2002), exact on cycles, and with its size known beforehand.

First the *epsilon closure* is found: for each pair of states, the summed weight of the epsilon paths between
them. Then each state gets a copy of the other arcs of every state in its closure. OpenFst's `rmepsilon`
sums cycles only approximately, removes all epsilons or none, and cannot stop before the copies fill memory.
"""

import numpy as np

from fstlm.base.arrays import Array
from fstlm.wfst.graph import Edges, Graph, elimination_ranks
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.semiring import sum_costs


def silent_arcs(network: Network) -> Array:
    """True for each arc that neither reads nor writes."""
    silent = network.words == EPSILON
    return silent if network.outputs is None else silent & (network.outputs == 0)


def bypass(network: Network, empty: Array, max_arcs: int) -> Network | None:
    """The same probabilities without the arcs in the mask `empty`. The result is not trim.

    None if that takes over `max_arcs`, or if a cycle of those arcs has no finite sum.
    """
    if not empty.any():
        return network
    if (paths := closure(network, empty, max_arcs)) is None:
        return None
    others = network.with_arcs(~empty)
    if np.diff(others.offsets).take(paths.targets).sum() > max_arcs:
        return None
    rows, arcs = others.leaving(paths.targets)
    sources, costs = paths.sources.take(rows), paths.costs.take(rows) + others.costs.take(arcs)
    endings = paths.costs + network.final_costs.take(paths.targets)
    final_costs = sum_costs(paths.sources, endings, network.state_count)
    return others.rewired(network.start, sources, others.targets.take(arcs), arcs, costs, final_costs)


def closure(network: Network, empty: Array, max_pairs: int, max_cost: float = np.inf) -> Edges | None:
    """The summed cost of the paths of `empty` arcs between two states, sorted. A path may have no arcs.

    Only the pairs that a sentence needs are given: from the start or the end of another arc, to a final
    state or the start of another arc. Paths that cost over `max_cost` are dropped. None if there are over
    `max_pairs` besides one for each state, or if a cycle has no finite sum.
    """
    size = network.state_count
    is_origin = np.arange(size) == network.start
    is_origin[network.targets[~empty]] = True
    is_destination = network.final_costs < np.inf
    is_destination[network.sources[~empty]] = True
    has_epsilons = np.bincount(network.sources[empty], minlength=size) > 0

    # A path whose target is `size + state` has arrived there. One whose target is `state` has yet to go on.
    ends = network.targets[empty]
    arcs = Edges(network.costs[empty], network.sources[empty], ends + size * ~has_epsilons.take(ends))
    may_stop = np.flatnonzero(is_destination & has_epsilons)
    paths = _arrived(
        arcs.plus(Edges(np.zeros(len(may_stop)), may_stop, may_stop + size)), size, max_pairs, max_cost
    )
    if paths is None:
        return None
    paths = paths.take(is_origin.take(paths.sources))
    must_stop = np.flatnonzero(is_origin & is_destination & ~has_epsilons)
    staying = Edges(np.zeros(len(must_stop)), must_stop, must_stop)
    return paths._replace(targets=paths.targets - size).plus(staying).merged()


def _arrived(paths: Edges, size: int, max_pairs: int, max_cost: float) -> Edges | None:
    """Join each path that has yet to go on with the paths from its target, until all have arrived."""
    ranks = elimination_ranks(size)
    while True:
        if (solved := paths.merged().without_loops(size)) is None:
            return None
        paths, _ = solved
        paths = paths.take(paths.costs <= max_cost)
        is_open = paths.targets < size
        if not is_open.any():
            return paths
        # Past a state that has open paths itself, go only if its rank is lower. Every cycle then shrinks
        # to a loop at its highest state, which is solved above; otherwise paths would circle forever.
        has_open_paths = np.bincount(paths.sources[is_open], minlength=size) > 0
        sources, through = paths.sources[is_open], paths.targets[is_open]
        is_joined = is_open.copy()
        is_joined[is_open] = ~has_open_paths.take(through) | (ranks.take(through) < ranks.take(sources))
        joined, graph = paths.take(is_joined), Graph(size, paths.sources, paths.targets)
        if len(paths.costs) + graph.degrees.take(joined.targets).sum() > max_pairs + size:
            return None
        paths = paths.take(~is_joined).plus(joined.followed_by(paths, graph))
