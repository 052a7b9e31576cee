"""Replacing calls by copies of the fragments that they call, which must not be recursive.

All calls of a fragment that go on at the same state share one copy of it.
"""

from collections import defaultdict
from collections.abc import Container
from dataclasses import replace

import numpy as np

from fstlm.base.arrays import Array
from fstlm.grammar.fragments import ENTRY, EXIT, Fragment
from fstlm.grammar.recursion import call_order, components
from fstlm.text.vocabulary import Vocabulary
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.optimize import optimize

QUICK_ARCS = 500_000  # a larger network is optimized in parts only
_FEW_ARCS = 8
_LARGE_ARCS = 20_000  # a fragment is optimized on its own if its copies come to this many
_OPAQUE_ARCS = 1_000  # and if it is still this large, its callers are optimized with the call as one symbol


def count_copies(fragments: list[Fragment]) -> dict[int, int]:
    """How many copies of each fragment the whole grammar takes, callers first."""
    # A continuation is a state of some fragment, and there is one for each copy of that fragment.
    continuations: dict[int, dict[tuple[int, int], int]] = defaultdict(dict, {0: {(0, EXIT): 1}})
    copies = {}
    for (number,) in reversed(call_order(fragments)):
        own = continuations.pop(number)
        copies[number] = sum(own.values())
        for callee, target in {(call.callee, call.target) for call in fragments[number].calls}:
            continuations[callee].update(own if target == EXIT else {(number, target): copies[number]})
    return copies


def count_arcs(fragments: list[Fragment]) -> dict[int, int]:
    """How many arcs each fragment's copies come to. Calls count, since shared ones leave an empty arc."""
    return {
        number: count * len(fragments[number].labels) for number, count in count_copies(fragments).items()
    }


def count_steps(fragments: list[Fragment]) -> dict[int, int]:
    """About how many arcs each fragment's longest path has, with loops taken once. Callees come first."""
    steps: dict[int, int] = {}
    for (number,) in call_order(fragments):
        fragment = fragments[number]
        if not fragment.calls:  # perhaps a long list, whose mean will do
            steps[number] = len(fragment.labels) // int(np.bincount(fragment.sources).max(initial=1))
            continue
        reached = [0] * fragment.size
        # Arcs were laid out in reading order, so one pass finds it.
        for source, target, label in np.array(
            [fragment.sources, fragment.targets, fragment.labels]
        ).T.tolist():
            reached[target] = max(reached[target], reached[source] + (steps[~label] if label < 0 else 1))
        steps[number] = reached[EXIT]
    return steps


def expand(fragments: list[Fragment], root: int = 0, opaque: Container[int] = ()) -> Fragment:
    """One fragment whose only calls are to the `opaque` ones."""

    def callees(number: int) -> list[int]:
        return [call.callee for call in fragments[number].calls if call.callee not in opaque]

    calls: dict[int, list[tuple[Array, Array, Array]]] = defaultdict(list)
    calls[root].append((np.array([ENTRY], np.int32), np.array([EXIT], np.int32), np.zeros(1)))
    parts, size = [], 2
    for (number,) in reversed(components([root], callees)):
        fragment = fragments[number]
        sources, targets, costs = map(np.concatenate, zip(*calls.pop(number)))
        exits, firsts, copy_of, callers = np.unique(targets, True, True, True)
        entries, entry_costs = sources.take(firsts), costs.take(firsts)
        if len(exits) < len(targets):
            # A shared copy gets an entry of its own. Any other begins at its caller's state.
            shared = np.flatnonzero(callers > 1)
            entries[shared], entry_costs[shared] = np.arange(size, size + len(shared)), 0
            size += len(shared)
            joins = callers.take(copy_of) > 1
            empty = np.full(np.count_nonzero(joins), EPSILON, np.int32)
            parts.append((sources[joins], entries.take(copy_of[joins]), empty, costs[joins]))
        states = np.empty((len(exits), fragment.size), np.int32)
        states[:, ENTRY], states[:, EXIT] = entries, exits
        inner = states[:, 2:]
        inner[:] = np.arange(size, size + inner.size).reshape(inner.shape)
        size += inner.size
        sources, targets = states.take(fragment.sources, axis=1), states.take(fragment.targets, axis=1)
        costs = fragment.costs + entry_costs[:, None] * (fragment.sources == ENTRY)
        arcs_by_callee = defaultdict(list)
        for arc, call in zip(fragment.call_arcs.tolist(), fragment.calls):
            if call.callee not in opaque:
                arcs_by_callee[call.callee].append(arc)
        stays = np.ones(len(fragment.labels), bool)
        for callee, arcs in arcs_by_callee.items():
            calls[callee].append((sources[:, arcs].ravel(), targets[:, arcs].ravel(), costs[:, arcs].ravel()))
            stays[arcs] = False
        labels = np.tile(fragment.labels[stays], len(exits))
        parts.append((sources[:, stays].ravel(), targets[:, stays].ravel(), labels, costs[:, stays].ravel()))
    return Fragment(fragments[root].rule, size, *map(np.concatenate, zip(*parts)))


def shrink(fragments: list[Fragment], vocabulary: Vocabulary) -> list[Fragment]:
    """Optimize from the bottom up where that spares many arcs, and the whole grammar around large parts."""
    fragments = list(fragments)
    opaque: set[int] = set()
    arcs: dict[int, int] = {}
    for number, copies in reversed(count_copies(fragments).items()):
        fragment = fragments[number]
        inlined = {(call.callee, call.target) for call in fragment.calls if call.callee not in opaque}
        arcs[number] = sum(arcs[callee] for callee, _ in inlined)
        if arcs[number] > QUICK_ARCS:
            opaque.update(callee for callee, _ in inlined if arcs[callee] > _FEW_ARCS)
            arcs[number] = sum(arcs[callee] for callee, _ in inlined if callee not in opaque)
        arcs[number] += len(fragment.labels)
        if (arcs[number] * copies >= _LARGE_ARCS and arcs[number] > _FEW_ARCS) if number else opaque:
            fragments[number] = _optimized(expand(fragments, number, opaque), vocabulary)
            arcs[number] = len(fragments[number].labels)
            if arcs[number] >= _OPAQUE_ARCS:
                opaque.add(number)
    return fragments


def as_network(fragment: Fragment, vocabulary: Vocabulary) -> Network:
    """The fragment with its labels as words, whatever they stand for."""
    final_costs = np.full(fragment.size, np.inf)
    final_costs[EXIT] = 0
    arcs = (fragment.sources, fragment.targets, fragment.labels, fragment.costs)
    return Network.from_arcs(vocabulary, ENTRY, *arcs, final_costs)


def _optimized(fragment: Fragment, vocabulary: Vocabulary) -> Fragment:
    network = optimize(as_network(fragment, vocabulary))
    states = np.arange(2, network.state_count + 2, dtype=np.int32)
    if network.start not in network.targets:
        states[network.start] = ENTRY
    ends = (np.diff(network.offsets) == 0) & (network.final_costs == 0) & (states != ENTRY)
    states[ends] = EXIT
    finals = np.flatnonzero((network.final_costs < np.inf) & ~ends)
    start = np.setdiff1d(states[[network.start]], [ENTRY])
    return replace(
        fragment,
        size=network.state_count + 2,
        sources=np.concatenate(
            [states.take(network.sources), states.take(finals), np.full_like(start, ENTRY)]
        ),
        targets=np.concatenate([states.take(network.targets), np.full(len(finals), EXIT, np.int32), start]),
        labels=np.concatenate([network.words, np.full(len(finals) + len(start), EPSILON, np.int32)]),
        costs=np.concatenate([network.costs, network.final_costs.take(finals), np.zeros(len(start))]),
    )
