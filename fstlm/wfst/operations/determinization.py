"""Weighted determinization in the log semiring, within bounds.

This is the weighted subset construction of Mohri (1997), "Finite-state transducers in language and speech
processing". After some words, the old network may be in several states at once. A state of the new network
is that *subset* of old states, each with a *residual weight*: its share of the probability of the words so
far. The shares sum to 1, because the total has been paid on the arcs that led there. In probabilities:

    start           {start: 1}
    reached(q')     the sum of residual(q) * p(arc), over members q and their arcs to q' that read `a`
    the arc for a   has probability total = the sum of reached(q') over all q'
    its target      {q': reached(q') / total}
    final weight    the sum of residual(q) * final(q) over members q

So the arcs `0 -a/0.1-> 1` and `0 -a/0.3-> 2` become the one arc `{0: 1} -a/0.4-> {1: 0.25, 2: 0.75}`. The
code holds -ln of these numbers: a product is `+`, a quotient is `-`, and a sum is `sum_costs`.

Two subsets are one state if they have the same members and, but for rounding, the same residuals. Where two
loops read the same words with different weights, the residuals change at every turn and the construction
never ends; such a network lacks Mohri's *twins property*. OpenFst can be stopped only by pruning, which the
log semiring does not allow, so the construction is written here, and gives up at a bound.
"""

from typing import NamedTuple

import numpy as np

from fstlm.base import limits
from fstlm.base.arrays import Array, changes, group_rows, offsets_of, ranges
from fstlm.wfst.network import Network
from fstlm.wfst.numbering import SequenceNumbering
from fstlm.wfst.operations.basic import graph_of, is_empty, normalize_states, trim, without_costs
from fstlm.wfst.operations.epsilons import bypass, silent_arcs
from fstlm.wfst.semiring import quantize, sum_costs

# Guards against a construction that never ends. Reaching one gives None, never a wrong network.
_ARCS_PER_INPUT = 8  # arcs made or followed, for each old arc and each allowed state
_SPARE_ROUNDS = 100
_TURNS_OF_A_LOOP = 3


def determinize(network: Network, max_states: int, *, weighted: bool = True) -> Network | None:
    """The same sentences and probabilities, with no epsilon and one path for each sentence.

    Args:
        network: Any network. Of a transducer, an arc's word and output count as one symbol.
        max_states: The most states that the result may have. Work is bounded in proportion.
        weighted: If false, only the sentences are kept, and every cost is 0. That needs no twins property.

    Returns:
        A trim network, or None if a bound was reached.
    """
    network = trim(network)
    if is_empty(network):
        return network
    if not weighted:
        # The costs will go, but removing epsilons sums over their cycles, which at cost 0 would diverge.
        network = normalize_states(network)
    max_arcs = min(_ARCS_PER_INPUT * (network.arc_count + max_states), limits.ARCS)
    epsilon_free = bypass(network, silent_arcs(network), max_arcs)
    if epsilon_free is None:
        return None
    return subset_construction(trim(epsilon_free), max_states, max_work=max_arcs, weighted=weighted)


class _Subsets(NamedTuple):
    """Weighted subsets, end to end. Within one, members are sorted by state."""

    offsets: Array  # (subsets + 1,) where each subset's members start
    states: Array  # (members,) states of the old network
    residuals: Array  # (members,) as costs

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def owners(self) -> Array:
        """(members,) the subset that each member belongs to."""
        return np.arange(self.size).repeat(np.diff(self.offsets))

    def take(self, subsets: Array) -> "_Subsets":
        sizes = np.diff(self.offsets).take(subsets)
        members = ranges(self.offsets.take(subsets), sizes)
        return _Subsets(offsets_of(sizes), self.states.take(members), self.residuals.take(members))


class _NewArcs(NamedTuple):
    """The arcs that leave a frontier: one for each subset and each symbol that a member can read."""

    sources: Array  # (arcs,) positions in the frontier
    labels_from: Array  # (arcs,) an old arc that has the same word and output
    costs: Array  # (arcs,)
    targets: _Subsets  # one for each arc


def subset_construction(
    network: Network, max_states: int, max_work: int, *, weighted: bool = True, max_depth: float = np.inf
) -> Network | None:
    """Determinize a trim network breadth first, taking any epsilon for a symbol like the others.

    Each round expands the whole *frontier*, the subsets first seen in the round before, with array
    operations. A network that is deterministic already keeps its states and arcs.

    Returns:
        None if that makes over `max_states` subsets or follows over `max_work` old arcs, if a state lies
        over `max_depth` arcs from the start, or if there are far more rounds than the network is deep.
    """
    symbols = network.symbols  # (arcs,) one number for each arc's word and output together
    is_deterministic = len(group_rows(network.sources, symbols)[0]) == network.arc_count
    if is_deterministic:
        if network.state_count > max_states:
            return None
        return network if weighted else without_costs(network)

    frontier = _Subsets(np.array([0, 1]), np.array([network.start]), np.zeros(1))
    # A subset is a sequence of (state, residual) pairs, and its number is its state in the new network.
    numbering = SequenceNumbering(width=2)
    _number_subsets(frontier, numbering)  # the start becomes state 0
    arcs, final_costs = [], []
    work, out_degrees = 0, np.diff(network.offsets)
    for _ in range(_max_rounds(network, max_depth)):
        work += out_degrees.take(frontier.states).sum()
        if work > max_work or len(numbering) > max_states:
            return None
        first_state = len(numbering) - frontier.size  # the frontier has the latest numbers
        final_costs.append(_final_costs(network, frontier))
        leaving = _expand(network, symbols, frontier, weighted)
        target_states, unseen = _number_subsets(leaving.targets, numbering)
        arcs.append((first_state + leaving.sources, target_states, leaving.labels_from, leaving.costs))
        if not len(unseen):
            sources, targets, labels_from, costs = map(np.concatenate, zip(*arcs))
            result = network.rewired(0, sources, targets, labels_from, costs, np.concatenate(final_costs))
            return result if weighted else without_costs(result)
        frontier = leaving.targets.take(unseen)
    return None


def _expand(network: Network, symbols: Array, frontier: _Subsets, weighted: bool) -> _NewArcs:
    """One step of the construction, for all subsets of the frontier and all symbols."""
    # Follow every arc of every member: residual(q) * p(arc).
    members, old_arcs = network.leaving(frontier.states)
    sources = frontier.owners.take(members)
    path_costs = frontier.residuals.take(members) + network.costs.take(old_arcs)

    # reached(q'): add up the paths that share source, symbol and old target. This also sorts by those three.
    firsts, groups = group_rows(sources, symbols.take(old_arcs), network.targets.take(old_arcs))
    reached = sum_costs(groups, path_costs, len(firsts))
    sources, old_arcs = sources.take(firsts), old_arcs.take(firsts)

    # Each run of rows with one source and one symbol is a new arc, and its rows are the target's members.
    starts_run = changes(sources, symbols.take(old_arcs))
    run_starts, run_of_row = np.flatnonzero(starts_run), np.cumsum(starts_run) - 1
    totals = sum_costs(run_of_row, reached, len(run_starts))
    residuals = reached - totals.take(run_of_row) if weighted else np.zeros(len(reached))
    targets = _Subsets(np.append(run_starts, len(reached)), network.targets.take(old_arcs), residuals)
    return _NewArcs(sources.take(run_starts), old_arcs.take(run_starts), totals, targets)


def _final_costs(network: Network, subsets: _Subsets) -> Array:
    ending = subsets.residuals + network.final_costs.take(subsets.states)
    return sum_costs(subsets.owners, ending, subsets.size)


def _number_subsets(subsets: _Subsets, numbering: SequenceNumbering) -> tuple[Array, Array]:
    """The new state of each subset, and one position for each state that this adds to `numbering`."""
    return numbering.number(subsets.offsets, subsets.states, quantize(subsets.residuals))


def _max_rounds(network: Network, max_depth: float) -> int:
    """Enough for any acyclic network, and for some turns of each loop. 0 if the network is too deep.

    Without the twins property a round may add a single state, so `max_states` alone would take too long.
    """
    graph = graph_of(network)
    depth = int(graph.distances(np.array([network.start])).max())
    if depth > max_depth:
        return 0
    longest_acyclic_path = len(graph.levels())
    return _SPARE_ROUNDS + longest_acyclic_path + _TURNS_OF_A_LOOP * depth
