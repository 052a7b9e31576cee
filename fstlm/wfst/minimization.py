"""Weighted minimization in the log semiring (Mohri 1997): push the weights, then merge equivalent states.

Pushing makes each state's choices sum to 1, so states whose futures differ only by a factor come to have the
same weights. An arc's word, output and weight then count as one label, and what is left is the minimization
of an unweighted acceptor.

OpenFst minimizes that acceptor wherever there is a cycle. The states that reach no cycle are merged here, a
level at a time: most grammars have no others, long lists go several times faster in arrays, and a small
command is spared loading OpenFst. Pushing is ours because OpenFst's sums over cycles are approximate.
"""

import numpy as np

from fstlm.base.arrays import Array, changes, group_rows, pair, sort_order
from fstlm.base.hashing import distinct
from fstlm.wfst import binary
from fstlm.wfst.algorithms import backward_costs, graph_of, is_stochastic, push
from fstlm.wfst.network import Network
from fstlm.wfst.numbering import SequenceNumbering
from fstlm.wfst.semiring import merge_rows, quantize

_THE_END = -1  # in place of a target, where a final weight is listed among a state's arcs


def minimize(network: Network) -> Network:
    """The same probabilities in a trim network, with the states that have the same future merged.

    A deterministic network becomes minimal. Any other is accepted too, and becomes no larger. Epsilon is a
    symbol like the others. Weights that have no finite sum are compared as they stand.
    """
    if not is_stochastic(network) and (potentials := backward_costs(network)) is not None:
        potentials[network.start] = 0  # there is no initial weight, so the start keeps the total
        network = push(network, potentials)
    return merge_equivalent_states(network)


def merge_equivalent_states(network: Network) -> Network:
    """Minimize a trim network without moving its weights."""
    levels = graph_of(network).levels()
    has_cycle = sum(map(len, levels)) < network.state_count
    network = _merge_acyclic_states(network, levels)
    return _minimize_with_openfst(network) if has_cycle else network


def _merge_acyclic_states(network: Network, levels: list[Array]) -> Network:
    """Revuz's algorithm (1992). A level holds the states whose longest path onward has the same length.

    Only states of one level can be equivalent, and their arcs lead to earlier levels, which are done. So
    they are equivalent just if they have the same *signature*: final weight, labels and merged targets.
    """
    symbols = network.symbols
    representatives = np.arange(network.state_count)  # for each state, the one that it is merged into
    for level in levels:
        if len(level) > 1:
            offsets, *signatures = _signatures(network, symbols, level, representatives)
            classes, examples = SequenceNumbering(len(signatures)).number(offsets, *signatures)
            representatives[level] = level.take(examples).take(classes)
    is_kept = representatives == np.arange(network.state_count)
    if is_kept.all():
        return network
    kept, new_states = np.flatnonzero(is_kept), (np.cumsum(is_kept) - 1).take(representatives)
    sources, arcs = network.leaving(kept)
    targets, costs = new_states.take(network.targets.take(arcs)), network.costs.take(arcs)
    return network.rewired(
        new_states[network.start], sources, targets, arcs, costs, network.final_costs[kept]
    )


def _signatures(network: Network, symbols: Array, states: Array, representatives: Array) -> list[Array]:
    """Offsets and columns of sorted (symbol and target, weight) rows: a state's arcs, and its ending."""
    owners, arcs = network.leaving(states)
    steps = pair(symbols.take(arcs), representatives.take(network.targets.take(arcs)))
    costs, owners, steps = merge_rows(
        np.concatenate([network.final_costs.take(states), network.costs.take(arcs)]),
        np.concatenate([np.arange(len(states)), owners]),
        np.concatenate([np.full(len(states), _THE_END), steps]),
    )
    return [np.append(np.flatnonzero(changes(owners)), len(owners)), steps, quantize(costs)]


def _minimize_with_openfst(network: Network) -> Network:
    """Encode as an unweighted, deterministic acceptor, run Hopcroft's algorithm on it, and decode.

    Weights never enter OpenFst, so they keep their 64 bits.
    """
    import pywrapfst

    # A final weight becomes an arc to one new final state. `steps` are the old arcs, and then these.
    finals, end = np.flatnonzero(network.final_costs < np.inf), network.state_count
    sources = np.concatenate([network.sources, finals])
    targets = np.concatenate([network.targets, np.full(len(finals), end)])
    costs = np.concatenate([network.costs, network.final_costs.take(finals)])
    symbols = np.concatenate([network.symbols, np.full(len(finals), network.symbols.max() + 1)])
    step_of_label, labels = _encode(sources, targets, symbols, costs)

    order = sort_order(sources)
    labels = labels.take(order) + 1  # 0 would be epsilon
    no_costs, only_end = np.zeros(len(order)), np.append(np.full(end, np.inf), 0)
    encoded = binary.Machine(
        network.start, sources[order], targets[order], labels, labels, no_costs, only_end
    )
    fst = pywrapfst.Fst.read_from_string(b"".join(binary.encode(encoded, "standard")))
    assert isinstance(fst, pywrapfst.MutableFst)
    minimal = binary.decode(pywrapfst.convert(fst.minimize(), "const").write_to_string(), network.name)

    is_kept = minimal.final_costs == np.inf  # all but the new final state
    if is_kept.sum() == network.state_count:
        return network
    new_states, steps = np.cumsum(is_kept) - 1, step_of_label.take(minimal.inputs - 1)
    sources, targets, costs = new_states[minimal.sources], new_states[minimal.targets], costs[steps]
    is_arc = steps < network.arc_count
    final_costs = np.full(is_kept.sum(), np.inf)
    final_costs[sources[~is_arc]] = costs[~is_arc]
    return network.rewired(
        new_states[minimal.start], sources[is_arc], targets[is_arc], steps[is_arc], costs[is_arc], final_costs
    )


def _encode(sources: Array, targets: Array, symbols: Array, costs: Array) -> tuple[Array, Array]:
    """One arc for each label, and each arc's label, which stands for its symbol, its weight and its rank.

    The rank counts the earlier arcs of the state that have the same symbol and weight. It makes the acceptor
    deterministic. Without it OpenFst would take two such arcs for one, and lose the probability of the other.
    """
    kinds = group_rows(symbols, distinct(quantize(costs))[1])[1]
    order = sort_order(sources, kinds, targets)
    rows = np.arange(len(order))
    run_starts = np.maximum.accumulate(rows * changes(sources.take(order), kinds.take(order)))
    ranks = np.empty_like(rows)
    ranks[order] = rows - run_starts
    return group_rows(kinds, ranks)
