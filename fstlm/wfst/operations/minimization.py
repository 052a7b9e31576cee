"""Weighted minimization in the log semiring (Mohri 1997): push the weights, then merge equivalent states.

Pushing makes each state's choices sum to 1, so states whose futures differ only by a factor come to have the
same weights. An arc's word, output and weight then count as one label, and what is left is the minimization
of an unweighted acceptor.

OpenFst finds the equivalent states wherever there is a cycle. The states that reach no cycle are compared
here, a level at a time: most grammars have no others, long lists go several times faster in arrays, and a
small command is spared loading OpenFst. Pushing is ours because OpenFst's sums over cycles are approximate.
"""

from typing import NamedTuple

import numpy as np

from fstlm.base.arrays import Array, changes, group_rows, pair
from fstlm.wfst.network import Network
from fstlm.wfst.numbering import SequenceNumbering
from fstlm.wfst.openfst import binary
from fstlm.wfst.operations.basic import backward_costs, graph_of, is_stochastic, push
from fstlm.wfst.semiring import merge_rows, quantize

_THE_END = -1  # in place of a target, where a final weight is listed among a state's arcs


def minimize(network: Network) -> Network:
    """The same probabilities in a trim network, with the states that have the same future merged.

    A deterministic network becomes minimal. Any other is accepted too, and becomes no larger. Epsilon is a
    symbol like the others. Weights that have no finite sum are compared as they stand.
    """
    potentials = None if is_stochastic(network) else backward_costs(network)
    if potentials is None:
        return merge_equivalent_states(network)
    minimal = merge_equivalent_states(push(network, potentials))
    # Pushing took the total out of every sentence. There is no initial weight, so the start's arcs get it.
    total_at_start = np.where(np.arange(minimal.state_count) == minimal.start, potentials[network.start], 0)
    return push(minimal, -total_at_start)


def merge_equivalent_states(network: Network) -> Network:
    """Minimize a trim network without moving its weights."""
    levels = graph_of(network).levels()
    has_cycle = sum(map(len, levels)) < network.state_count
    network = _quotient(network, _representatives_by_level(network, levels))
    return _quotient(network, _representatives_by_openfst(network)) if has_cycle else network


class _Signatures(NamedTuple):
    """Some states' choices, end to end: a row for each arc, and one for each final weight, even infinite."""

    offsets: Array  # (states + 1,) where each state's rows start
    symbols: Array  # (rows,) sorted within a state
    weights: Array  # (rows,) quantized
    targets: Array  # (rows,) representatives, or _THE_END

    @classmethod
    def of(cls, network: Network, symbols: Array, states: Array, representatives: Array) -> "_Signatures":
        """Arcs with one symbol whose targets have one representative are summed."""
        owners, arcs = network.leaving(states)
        endings = np.full(len(states), _THE_END)
        costs, owners, symbols, targets = merge_rows(
            np.concatenate([network.final_costs.take(states), network.costs.take(arcs)]),
            np.concatenate([np.arange(len(states)), owners]),
            np.concatenate([endings, symbols.take(arcs)]),
            np.concatenate([endings, representatives.take(network.targets.take(arcs))]),
        )
        return cls(np.append(np.flatnonzero(changes(owners)), len(owners)), symbols, quantize(costs), targets)


def _representatives_by_level(network: Network, levels: list[Array]) -> Array:
    """For each state the one that it is merged into, by Revuz's algorithm (1992).

    A level holds the states whose longest path onward has the same length. Only states of one level can be
    equivalent, and their arcs lead to earlier levels, which are done. So equal signatures settle it.
    """
    symbols, representatives = network.symbols, np.arange(network.state_count)
    for level in levels:
        if len(level) > 1:
            rows = _Signatures.of(network, symbols, level, representatives)
            steps = pair(rows.symbols, rows.targets - _THE_END)
            classes, examples = SequenceNumbering(width=2).number(rows.offsets, steps, rows.weights)
            representatives[level] = level.take(examples).take(classes)
    return representatives


def _representatives_by_openfst(network: Network) -> Array:
    """For each state the one that it is merged into, by OpenFst's minimization (Hopcroft 1971).

    A state's *shape* is its signature without the targets. States are equivalent if they have one shape and
    their k-th arcs lead to equivalent states, for every k.
    """
    states = np.arange(network.state_count)
    rows = _Signatures.of(network, network.symbols, states, states)
    shapes, examples = SequenceNumbering(width=2).number(rows.offsets, rows.symbols, rows.weights)
    if len(examples) == len(states):
        return states

    import pywrapfst

    fst = pywrapfst.Fst.read_from_string(binary.to_bytes(_acceptor(rows, shapes), "standard"))
    assert isinstance(fst, pywrapfst.MutableFst)
    minimal = binary.decode(pywrapfst.convert(fst.minimize(), "const").write_to_string(), network.name)
    from_start = minimal.sources == minimal.start
    merged_into = minimal.targets[from_start].take(minimal.inputs[from_start].argsort())
    firsts, classes = group_rows(merged_into)
    return firsts.take(classes)


def _acceptor(rows: _Signatures, shapes: Array) -> binary.Machine:
    """An unweighted, deterministic acceptor in which the same states are equivalent.

    A state's k-th arc reads k, so OpenFst never sees a weight, and never takes two like arcs for one, which
    would lose probability. In place of its final weight, a state reads its shape and goes to a new end. A
    new start reads q + 1 to go to each state q, so that its arcs will show what became of q.
    """
    count, sizes = len(shapes), np.diff(rows.offsets)
    end, start = count, count + 1
    sources = np.arange(count).repeat(sizes)
    is_ending = rows.targets == _THE_END
    positions = np.arange(len(sources)) - rows.offsets.take(sources)
    labels = 1 + np.where(is_ending, sizes.max() + shapes.take(sources), positions)
    # A state with a shape of its own is merged with none, wherever its arcs lead.
    is_needed = is_ending | (np.bincount(shapes) > 1).take(shapes).take(sources)
    sources = np.append(sources[is_needed], np.full(count, start))
    targets = np.append(np.where(is_ending, end, rows.targets)[is_needed], np.arange(count))
    labels = np.append(labels[is_needed], 1 + np.arange(count))
    final_costs = np.where(np.arange(count + 2) == end, 0, np.inf)
    return binary.Machine(start, sources, targets, labels, labels, np.zeros(len(labels)), final_costs)


def _quotient(network: Network, representatives: Array) -> Network:
    """Only the representatives, with each arc led to its target's."""
    is_kept = representatives == np.arange(network.state_count)
    if is_kept.all():
        return network
    kept, new_states = np.flatnonzero(is_kept), (np.cumsum(is_kept) - 1).take(representatives)
    sources, arcs = network.leaving(kept)
    targets, costs = new_states.take(network.targets.take(arcs)), network.costs.take(arcs)
    final_costs = network.final_costs.take(kept)
    return network.rewired(new_states[network.start], sources, targets, arcs, costs, final_costs)
