"""Whether an automaton is a backoff n-gram model, laid out as in Allauzen, Mohri and Roark (2003).

There each state is a history and its one epsilon arc is a failure arc, taken only for a word that the state
lacks. Summing over such arcs as ordinary epsilons gives other probabilities, so readers must tell
which is meant.

Every machine here is an acceptor whose arcs are sorted by source and then by label, with 0 for epsilon.
"""

from dataclasses import dataclass, replace

import numpy as np

from fstlm.base import limits
from fstlm.base.arrays import Array, changes, find_sorted, pair
from fstlm.wfst.openfst.binary import Machine

_MASS_SLACK = 0.2  # arpa2fst drops the words that a table lacks, and IRSTLM gives <s> a share
_ROUNDING = 1e-4


@dataclass(frozen=True, eq=False)
class Topology:
    """How a machine's states stand for histories."""

    root: int  # the empty history
    backoff_states: Array  # for each state; the root has itself
    backoff_costs: Array  # for each state; 0 for the root
    extends: Array  # for each arc, whether its target is its source's history plus its word
    lower_costs: Array  # for each arc, its word's cost in the backoff state; infinite if it has none


def topology_of(machine: Machine) -> Topology | None:
    """None unless the machine is laid out as an n-gram model. Costs a binary search for each arc and order.

    Histories that minimization has merged into one state are allowed.
    """
    state_count, is_backoff = len(machine.final_costs), machine.inputs == 0
    if np.count_nonzero(is_backoff) != state_count - 1 or not changes(machine.sources, machine.inputs).all():
        return None
    backoff_states, backoff_costs = np.full(state_count, -1), np.zeros(state_count)
    backoff_states[machine.sources[is_backoff]] = machine.targets[is_backoff]
    backoff_costs[machine.sources[is_backoff]] = machine.costs[is_backoff]
    root = int(backoff_states.argmin())
    backoff_states[root] = root
    if machine.final_costs[root] == np.inf or backoff_states[machine.start] != root:
        return None
    if not _all_lead_to(root, backoff_states):
        return None
    lower = _after_backing_off(machine, root, backoff_states, backoff_costs)
    if lower is None:
        return None
    # A word leads where it would after backing off, or to a longer history that backs off to there.
    lower_targets, lower_costs = lower
    extends = ~is_backoff & (machine.targets != lower_targets)
    if (backoff_states.take(machine.targets[extends]) != lower_targets[extends]).any():
        return None
    if not _histories_are_bounded(machine, extends):
        return None
    return Topology(root, backoff_states, backoff_costs, extends, lower_costs)


def is_model(machine: Machine, is_marked: bool = False) -> bool:
    """Whether it has a model's layout, and either a model's marks or a model's weights.

    The marks are Kaldi's: `#0` on backoff arcs, or else arcs for `<s>` and `</s>`. Without them, histories
    must sum to about 1 with epsilon as failure, and not be a proper distribution with epsilon as epsilon.
    """
    topology = topology_of(machine)
    if topology is None or not machine.costs.any():
        return False
    if is_marked:
        return True
    with np.errstate(over="ignore", invalid="ignore"):
        masses, counted_twice = _masses(machine, topology)
        if np.mean(abs(masses - counted_twice - 1) < _MASS_SLACK) <= 0.5:
            return False
        is_proper_as_it_is = (abs(masses - 1) < _ROUNDING).all() and counted_twice.max() > 10 * _ROUNDING
    return len(masses) == 1 or bool(counted_twice.any() and not is_proper_as_it_is)


def unlike_a_model(machine: Machine) -> Machine:
    """An ordinary network in a form that is not read back as a model, with the same paths.

    A loop on one state is just what a unigram model is, so it gets a start state of its own.
    """
    if len(machine.final_costs) > 1 or not len(machine.sources):
        return machine
    return replace(
        machine,
        start=1,
        sources=np.concatenate([machine.sources, machine.sources + 1]),
        targets=np.tile(machine.targets, 2),
        inputs=np.tile(machine.inputs, 2),
        outputs=np.tile(machine.outputs, 2),
        costs=np.tile(machine.costs, 2),
        final_costs=np.tile(machine.final_costs, 2),
    )


def _all_lead_to(root: int, backoff_states: Array) -> bool:
    states = backoff_states
    for _ in range(limits.ORDER.bit_length()):
        states = states.take(states)
    return bool((states == root).all())


def _after_backing_off(
    machine: Machine, root: int, backoff_states: Array, backoff_costs: Array
) -> tuple[Array, Array] | None:
    """For each arc, the target and cost of its word from the backoff state. None if a word is no unigram."""
    keys = pair(machine.sources, machine.inputs)
    targets, costs = np.full(len(keys), root), np.full(len(keys), np.inf)
    arcs = np.flatnonzero((machine.inputs != 0) & (machine.sources != root))
    states, paid = backoff_states.take(machine.sources.take(arcs)), np.zeros(len(arcs))
    while len(arcs):
        found = find_sorted(keys, pair(states, machine.inputs.take(arcs)))
        hit = found >= 0
        targets[arcs[hit]] = machine.targets.take(found[hit])
        costs[arcs[hit]] = paid[hit] + machine.costs.take(found[hit])
        arcs, states, paid = arcs[~hit], states[~hit], paid[~hit]
        if (states == root).any():
            return None
        states, paid = backoff_states.take(states), paid + backoff_costs.take(states)
    return targets, costs


def _histories_are_bounded(machine: Machine, extends: Array) -> bool:
    """Whether no run of arcs extends a history past the highest order."""
    sources, targets = machine.sources[extends], machine.targets[extends]
    for _ in range(limits.ORDER):
        is_reached = np.zeros(len(machine.final_costs), bool)
        is_reached[targets] = True
        going_on = is_reached.take(sources)
        sources, targets = sources[going_on], targets[going_on]
    return not len(sources)


def _masses(machine: Machine, topology: Topology) -> tuple[Array, Array]:
    """Each state's total weight, and the part of its backoff weight that goes to words that it has itself."""
    state_count = len(machine.final_costs)
    masses = np.bincount(machine.sources, np.exp(-machine.costs), state_count) + np.exp(-machine.final_costs)
    is_final = machine.final_costs < np.inf
    ending_costs = machine.final_costs
    for _ in range(limits.ORDER):
        backed_off = topology.backoff_costs + ending_costs.take(topology.backoff_states)
        ending_costs = np.where(is_final, machine.final_costs, backed_off)
    covered = np.bincount(machine.sources, np.exp(-topology.lower_costs), state_count)
    covered += is_final * np.exp(-ending_costs.take(topology.backoff_states))
    covered[topology.root] = 0
    return masses, covered * np.exp(-topology.backoff_costs)
