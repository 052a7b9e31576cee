"""Making a network small without changing any sentence's probability, in bounded time and space.

The recipe is the usual one: remove epsilons, determinize, minimize. The first two can make a network far
larger, and the second may never end, so each has a budget and is skipped if it does not fit. Pynini's
`optimize` has no such bounds, and in the tropical semiring it keeps only each sentence's best path.
"""

import numpy as np

from fstlm.base import limits
from fstlm.base.arrays import Array
from fstlm.wfst.network import Network
from fstlm.wfst.operations.basic import is_empty, normalize_states, trim, without_costs
from fstlm.wfst.operations.determinization import subset_construction
from fstlm.wfst.operations.epsilons import bypass, silent_arcs
from fstlm.wfst.operations.minimization import merge_equivalent_states, minimize

_MAX_DEPTH = 1_000  # arcs from the start; each costs determinization a round, which does not pay further out
_HUB_ARCS = 200  # a state is a hub if removing the epsilons into it would add more arcs than this


def optimize(network: Network) -> Network:
    """The same probabilities in a trim network, which is stochastic if this one is.

    It is free of epsilons, deterministic and minimal if that takes at most twice the arcs, or a few thousand.
    Otherwise it is as much of that as fits. One with a thousand arcs in a row is not determinized. Of a
    transducer, an arc's word and output count as one symbol.
    """
    return _optimize(trim(network), weighted=True)


def unweighted(network: Network) -> Network:
    """The same sentences with every cost 0, as small and as deterministic as `optimize` would make them."""
    network = trim(network)
    if is_empty(network):
        return network
    return _optimize(normalize_states(network), weighted=False)  # so that cycles of epsilons have finite sums


def _optimize(network: Network, weighted: bool) -> Network:
    if is_empty(network):
        return network
    max_result_arcs = 2 * network.arc_count + 5_000
    max_working_arcs = min(4 * network.arc_count + 200_000, limits.ARCS)  # before minimization

    fewer_epsilons = _remove_affordable_epsilons(network, max_working_arcs)
    deterministic = subset_construction(
        fewer_epsilons,
        max_states=2 * fewer_epsilons.state_count + 10_000,
        max_work=2 * max_working_arcs,
        max_depth=_MAX_DEPTH,
        weighted=weighted,
    )
    # Take the furthest stage that is small enough once it is minimized. The last always is.
    for stage in filter(None, (deterministic, fewer_epsilons, network)):
        result = minimize(stage) if weighted else without_costs(merge_equivalent_states(without_costs(stage)))
        if result.arc_count <= max_result_arcs:
            break
    return result


def _remove_affordable_epsilons(network: Network, max_arcs: int) -> Network:
    """All epsilons if that fits, else all but those into hubs, as where a long list starts, else none."""
    silent = silent_arcs(network)
    result = bypass(network, silent, max_arcs)
    if result is None:
        result = bypass(network, silent & ~_is_hub(network, silent).take(network.targets), max_arcs)
    return network if result is None or result is network else trim(result)


def _is_hub(network: Network, silent: Array) -> Array:
    """For each state. Removing an epsilon copies the arcs of its target, so all but one copy are new."""
    entering = np.bincount(network.targets[silent], minlength=network.state_count)
    return (entering - 1) * np.diff(network.offsets) > _HUB_ARCS
