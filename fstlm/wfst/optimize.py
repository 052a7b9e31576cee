"""Making a network small without changing any sentence's probability, in bounded time and space.

These work on arrays because OpenFst cannot bound determinization in the log semiring, and there it does not
minimize a network that is not deterministic. A transducer's word and output count as one symbol.
"""

import numpy as np

from fstlm.base import limits
from fstlm.base.arrays import Array, changes, group_rows
from fstlm.base.hashing import distinct
from fstlm.wfst.algorithms import (
    backward_costs,
    graph_of,
    is_empty,
    is_stochastic,
    normalize_states,
    push,
    trim,
    without_costs,
)
from fstlm.wfst.epsilons import bypass, silent_arcs, with_arcs
from fstlm.wfst.graph import hash_rows, sum_costs
from fstlm.wfst.network import Network

_GRAIN = 2.0**-37  # costs this close are the same but for rounding
_DEEPEST = 1_000  # arcs from the start; subsets are made a step at a time, which does not pay further out
_HUB_ARCS = 200  # an empty arc stays, if any must, where removing those into one state would add more arcs


def optimize(network: Network) -> Network:
    """The same probabilities in a trim network, which is stochastic if this one is.

    It is free of epsilons, deterministic and minimal if that takes at most twice the arcs, or a few thousand.
    Otherwise it is as much of that as fits. One with a thousand arcs in a row is not determinized.
    """
    return _shrink(trim(network), weighted=True)


def unweighted(network: Network) -> Network:
    """The same sentences with every cost 0, as small and as deterministic as `optimize` would make them."""
    network = trim(network)
    return network if is_empty(network) else _shrink(normalize_states(network), weighted=False)


def determinize(network: Network, max_states: int, *, weighted: bool = True) -> Network | None:
    """The same probabilities, with one path for each sentence and no epsilon. Unless `weighted`, costs are 0.

    None if that takes over `max_states`, or far more work than so many states should, or never seems to end.
    """
    network = trim(network)
    if is_empty(network):
        return network
    most_arcs = min(8 * (network.arc_count + max_states), limits.ARCS)
    plain = bypass(network if weighted else normalize_states(network), silent_arcs(network), most_arcs)
    return plain and _subsets(trim(plain), max_states, most_arcs, weighted)


def minimize(network: Network) -> Network:
    """Merge the states of a trim network that have the same future. It need not be deterministic."""
    if not is_stochastic(network) and (potentials := backward_costs(network)) is not None:
        potentials[network.start] = 0
        network = push(network, potentials)
    return _merge_states(network)


def _shrink(network: Network, weighted: bool) -> Network:
    if is_empty(network):
        return network
    acceptable = 2 * network.arc_count + 5_000
    affordable = min(4 * network.arc_count + 200_000, limits.ARCS)
    silent = silent_arcs(network)
    plain = bypass(network, silent, affordable) or bypass(network, silent & ~_enters_hub(network), affordable)
    plain = network if plain is None or plain is network else trim(plain)
    subsets = _subsets(plain, 2 * plain.state_count + 10_000, 2 * affordable, weighted, _DEEPEST)
    for candidate in filter(None, (subsets, plain, network)):
        result = minimize(candidate) if weighted else without_costs(_merge_states(without_costs(candidate)))
        if result.arc_count <= acceptable:
            break
    return result


def _enters_hub(network: Network) -> Array:
    entering = np.bincount(network.targets[silent_arcs(network)], minlength=network.state_count)
    return ((entering - 1) * np.diff(network.offsets) > _HUB_ARCS).take(network.targets)


def _symbols(network: Network) -> Array:
    return network.words if network.outputs is None else group_rows(network.words, network.outputs)[1]


def _rounded(costs: Array) -> Array:
    return (np.rint(costs / _GRAIN) + 0.0).view(np.uint64)  # adding 0.0 turns -0.0 into it


def _subsets(
    network: Network, most_states: int, most_work: int, weighted: bool, deepest: float = np.inf
) -> Network | None:
    """The subset construction, a frontier at a time. An epsilon is a symbol like any other."""
    symbols = _symbols(network)
    if len(group_rows(network.sources, symbols)[0]) == network.arc_count:
        fitting = network if network.state_count <= most_states else None
        return fitting if weighted else fitting and without_costs(fitting)
    # Each member of a subset is an old state, with the cost that is still owed on the way to it.
    subsets, members, owed = np.zeros(1, np.int64), np.array([network.start]), np.zeros(1)
    known_hashes, known_numbers = hash_rows(members, _rounded(owed)), np.zeros(1, np.int64)
    parts, final_costs = [], []
    first, degrees = 0, np.diff(network.offsets)
    # Loops that differ in weight add a state or two a round forever, so rounds are bounded too.
    graph = graph_of(network)
    if (depth := graph.distances(members).max()) > deepest:
        return None
    for _ in range(100 + len(graph.levels()) + 3 * depth):
        count = len(known_hashes)
        final_costs.append(sum_costs(subsets, owed + network.final_costs.take(members), count - first))
        most_work -= degrees.take(members).sum()
        if most_work < 0 or count > most_states:
            return None
        owners, arcs = network.leaving(members)
        sources, targets = subsets.take(owners), network.targets.take(arcs)
        rows, groups = group_rows(sources, symbols.take(arcs), targets)
        costs = sum_costs(groups, owed.take(owners) + network.costs.take(arcs), len(rows))
        sources, targets, arcs = sources.take(rows), targets.take(rows), arcs.take(rows)
        opens = changes(sources, symbols.take(arcs))
        starts, new_arcs = np.flatnonzero(opens), np.cumsum(opens) - 1
        arc_costs = sum_costs(new_arcs, costs, len(starts))
        owed = costs - arc_costs.take(new_arcs) if weighted else np.zeros(len(costs))
        hashes = np.add.reduceat(hash_rows(targets, _rounded(owed)), starts)
        hashes, examples, kinds = np.unique(hashes, return_index=True, return_inverse=True)
        places = known_hashes.searchsorted(hashes)
        numbers = known_numbers.take(places, mode="clip")
        unseen = np.flatnonzero(known_hashes.take(places, mode="clip") != hashes)
        unseen = unseen.take(examples.take(unseen).argsort())
        numbers[unseen] = np.arange(count, count + len(unseen))
        parts.append((sources.take(starts) + first, numbers.take(kinds), arcs.take(starts), arc_costs))
        if not len(unseen):
            sources, targets, arcs, costs = map(np.concatenate, zip(*parts))
            result = with_arcs(network, 0, sources, targets, arcs, costs, np.concatenate(final_costs))
            return result if weighted else without_costs(result)
        founded = np.full(len(starts), -1)
        founded[examples.take(unseen)] = np.arange(len(unseen))
        founding = founded.take(new_arcs) >= 0
        subsets, members, owed = founded.take(new_arcs[founding]), targets[founding], owed[founding]
        unseen.sort()
        known_hashes = np.insert(known_hashes, places.take(unseen), hashes.take(unseen))
        known_numbers = np.insert(known_numbers, places.take(unseen), numbers.take(unseen))
        first = count
    return None


def _merge_states(network: Network) -> Network:
    examples, classes = distinct(_futures(network))
    if len(examples) == network.state_count:
        return network
    owners, arcs = network.leaving(examples)
    targets, final_costs = classes.take(network.targets.take(arcs)), network.final_costs.take(examples)
    return with_arcs(
        network, classes[network.start], owners, targets, arcs, network.costs.take(arcs), final_costs
    )


def _futures(network: Network) -> Array:
    """A hash for each state, shared only by states whose arcs and final costs are alike all the way."""
    labels = hash_rows(_symbols(network), _rounded(network.costs))
    endings = hash_rows(_rounded(network.final_costs))
    futures = endings.copy()

    def look_ahead(states: Array) -> None:
        owners, arcs = network.leaving(states)
        hashes = endings.take(states)
        np.add.at(hashes, owners, hash_rows(labels.take(arcs) ^ futures.take(network.targets.take(arcs))))
        futures[states] = hashes

    settled = np.zeros(network.state_count, bool)
    for level in graph_of(network).levels():
        look_ahead(level)
        settled[level] = True
    # States that reach a cycle are told apart by looking ever further, until that splits none of them.
    cyclic, kinds = np.flatnonzero(~settled), 0
    for _ in range(30 + 20_000_000 // (network.arc_count + 2_000)):
        look_ahead(cyclic)
        before, kinds = kinds, len(distinct(futures.take(cyclic))[0])
        if kinds == before:
            return futures
    futures[cyclic] = hash_rows(cyclic)
    return futures
