"""Following and removing empty arcs exactly, with the size known before it is spent."""

import numpy as np

from fstlm.base.arrays import Array
from fstlm.wfst.graph import Graph, hash_rows, loop_costs, merge_rows, sum_costs
from fstlm.wfst.network import EPSILON, Network


def silent_arcs(network: Network) -> Array:
    """True for each arc that neither reads nor writes."""
    silent = network.words == EPSILON
    return silent if network.outputs is None else silent & (network.outputs == 0)


def closure(
    network: Network, empty: Array, most: int, most_cost: float = np.inf
) -> tuple[Array, Array, Array] | None:
    """(costs, sources, targets), sorted: all ways along `empty` arcs from where another arc ends, or from the
    start, to where another arc begins, or to an end. A way may have no arcs.

    Ways past `most_cost` are dropped. None if over `most` remain besides one a state, or a cycle diverges.
    """
    size = network.state_count
    busy = network.final_costs < np.inf
    busy[network.sources[~empty]] = True
    entered = np.arange(size) == network.start
    entered[network.targets[~empty]] = True
    unfinished = np.zeros(size, bool)
    unfinished[network.sources[empty]] = True
    plain, mixed = np.flatnonzero(busy & entered & ~unfinished), np.flatnonzero(busy & unfinished)
    # A way that ends at `size + state` has arrived. One that ends at `state` has yet to go on from there.
    ends = network.targets[empty]
    sources = np.concatenate([network.sources[empty], mixed])
    targets = np.concatenate([np.where(unfinished.take(ends), ends, ends + size), mixed + size])
    costs = np.concatenate([network.costs[empty], np.zeros(len(mixed))])
    lots = hash_rows(np.arange(size))
    while True:
        costs, sources, targets = merge_rows(costs, sources, targets)
        loops = sources == targets
        if (again := loop_costs(sources[loops], costs[loops], size)) is None:
            return None
        costs += again.take(sources)
        kept = ~loops & (costs <= most_cost)
        costs, sources, targets = costs[kept], sources[kept], targets[kept]
        going = np.flatnonzero(targets < size)
        if not len(going):
            break
        unfinished[:] = False
        unfinished[sources.take(going)] = True
        # Going on only through states of a lower lot turns every cycle into a loop of its highest state.
        through = targets.take(going)
        going = going[~unfinished.take(through) | (lots.take(through) < lots.take(sources.take(going)))]
        graph = Graph(size, sources, targets)
        if len(sources) + graph.degrees.take(targets.take(going)).sum() > most + size:
            return None
        owners, onward = graph.leaving(targets.take(going))
        costs = np.concatenate([np.delete(costs, going), costs.take(going).take(owners) + costs.take(onward)])
        sources = np.concatenate([np.delete(sources, going), sources.take(going).take(owners)])
        targets = np.concatenate([np.delete(targets, going), targets.take(onward)])
    kept = entered.take(sources)
    costs, sources, targets = merge_rows(
        np.concatenate([costs[kept], np.zeros(len(plain))]),
        np.concatenate([sources[kept], plain]),
        np.concatenate([targets[kept] - size, plain]),
    )
    return costs, sources, targets


def bypass(network: Network, empty: Array, most_arcs: int) -> Network | None:
    """The same probabilities without the `empty` arcs, not trim. None if that takes over `most_arcs`."""
    if not empty.any():
        return network
    if (ways := closure(network, empty, most_arcs)) is None:
        return None
    way_costs, origins, ends = ways
    others = np.flatnonzero(~empty)
    graph = Graph(network.state_count, network.sources.take(others), network.targets.take(others))
    if graph.degrees.take(ends).sum() > most_arcs:
        return None
    owners, arcs = graph.leaving(ends)
    arcs = others.take(arcs)
    return network.rewired(
        network.start,
        origins.take(owners),
        network.targets.take(arcs),
        arcs,
        way_costs.take(owners) + network.costs.take(arcs),
        sum_costs(origins, way_costs + network.final_costs.take(ends), network.state_count),
    )
