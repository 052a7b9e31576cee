"""Replacing calls by copies of the fragments that they call, which must not be recursive.

All calls of a fragment that go on at the same state share one copy of it. OpenFst's `replace` does the same
job a state at a time, but cannot tell the size beforehand, nor leave some calls in place to be optimized
around; and a small command would spend longer importing it than this takes.
"""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fstlm.base.arrays import Array
from fstlm.grammar.compiling.fragments import ENTRY, EXIT, Fragment, call_order
from fstlm.grammar.structure import components
from fstlm.text.vocabulary import Vocabulary
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.operations.optimize import optimize


@dataclass(frozen=True)
class ExpansionSettings:
    """Sizes, in arcs, that trade time for the size of the result. None changes a probability.

    They bear on the grammars with long name lists in scripts/benchmarks, which is where to try others.
    """

    quick: int = 500_000  # a larger network is optimized in parts only
    few: int = 8  # a fragment this small is always copied as it is
    large: int = 20_000  # a fragment is optimized on its own if its copies come to this many
    opaque: int = 1_000  # and if it is still this large, its callers are optimized with the call as a symbol
    inlined: int = 2_000  # a chart parser calls a larger rule, and does not copy it into its callers


EXPANSION = ExpansionSettings()
QUICK_ARCS = EXPANSION.quick


class _Arcs(NamedTuple):
    sources: Array
    targets: Array
    labels: Array
    costs: Array

    @classmethod
    def concatenate(cls, parts: list["_Arcs"]) -> "_Arcs":
        return cls(*map(np.concatenate, zip(*parts)))


def count_copies(fragments: list[Fragment]) -> dict[int, int]:
    """How many copies of each fragment the whole grammar takes, callers first."""
    # A continuation is the (fragment, state) where a call goes on. It exists once for each copy of that
    # fragment. A call that comes last has the continuations of its caller.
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
        longest = [0] * fragment.size
        arcs = zip(fragment.sources.tolist(), fragment.targets.tolist(), fragment.labels.tolist())
        for source, target, label in arcs:  # they are in reading order, so one pass finds it
            longest[target] = max(longest[target], longest[source] + (steps[~label] if label < 0 else 1))
        steps[number] = longest[EXIT]
    return steps


def expand(fragments: list[Fragment], root: int = 0, opaque: Container[int] = ()) -> Fragment:
    """One fragment for the `root`, whose only calls are to the `opaque` ones.

    Callers come before callees, so all the copies of one fragment are made in one step.
    """

    def callees(number: int) -> list[int]:
        return [call.callee for call in fragments[number].calls if call.callee not in opaque]

    whole = _Arcs(np.array([ENTRY], np.int32), np.array([EXIT], np.int32), np.array([~root]), np.zeros(1))
    calls_to: dict[int, list[_Arcs]] = defaultdict(list, {root: [whole]})  # between states of the result
    finished: list[_Arcs] = []
    size = 2
    for (number,) in reversed(components([root], callees)):
        fragment = fragments[number]
        copies, jumps, size = _place_copies(fragment, _Arcs.concatenate(calls_to.pop(number)), size)
        finished += jumps
        arcs_by_callee = defaultdict(list)
        for arc, call in zip(fragment.call_arcs.tolist(), fragment.calls):
            if call.callee not in opaque:
                arcs_by_callee[call.callee].append(arc)
        stays = np.ones(len(fragment.labels), bool)
        for callee, arcs in arcs_by_callee.items():
            calls_to[callee].append(_Arcs(*(column[:, arcs].ravel() for column in copies)))
            stays[arcs] = False
        finished.append(_Arcs(*(column[:, stays].ravel() for column in copies)))
    return Fragment(fragments[root].rule, size, *_Arcs.concatenate(finished))


def _place_copies(fragment: Fragment, calls: _Arcs, size: int) -> tuple[_Arcs, list[_Arcs], int]:
    """A copy of the fragment for each distinct target of these calls, with new states from `size` on.

    Returns the copies' arcs as `(copies, arcs)` arrays, any empty arcs that lead into them, and the new size.
    """
    exits, first_calls, copy_of_call, call_counts = np.unique(calls.targets, True, True, True)
    # A copy with one caller begins at the caller's state. A shared one gets an entry of its own.
    entries, entry_costs = calls.sources.take(first_calls), calls.costs.take(first_calls)
    jumps = []
    if len(exits) < len(calls.targets):
        shared = np.flatnonzero(call_counts > 1)
        entries[shared], entry_costs[shared] = np.arange(size, size + len(shared)), 0
        size += len(shared)
        sharing = call_counts.take(copy_of_call) > 1
        empty = np.full(np.count_nonzero(sharing), EPSILON, np.int32)
        jumps = [
            _Arcs(calls.sources[sharing], entries.take(copy_of_call[sharing]), empty, calls.costs[sharing])
        ]
    states = np.empty((len(exits), fragment.size), np.int32)
    states[:, ENTRY], states[:, EXIT] = entries, exits
    inner = states[:, 2:]
    inner[:] = np.arange(size, size + inner.size).reshape(inner.shape)
    copies = _Arcs(
        states.take(fragment.sources, axis=1),
        states.take(fragment.targets, axis=1),
        np.broadcast_to(fragment.labels, (len(exits), len(fragment.labels))),
        fragment.costs + entry_costs[:, None] * (fragment.sources == ENTRY),
    )
    return copies, jumps, size + inner.size


def shrink(fragments: list[Fragment], vocabulary: Vocabulary) -> list[Fragment]:
    """Optimize from the bottom up where that spares many arcs, and the whole grammar around large parts."""
    fragments = list(fragments)
    opaque: set[int] = set()  # fragments whose calls stay as symbols while their callers are optimized
    arcs: dict[int, int] = {}  # of each fragment, with its other callees copied in
    for number, copies in reversed(count_copies(fragments).items()):
        fragment = fragments[number]
        inlined = {(call.callee, call.target) for call in fragment.calls if call.callee not in opaque}
        if sum(arcs[callee] for callee, _ in inlined) > EXPANSION.quick:
            opaque.update(callee for callee, _ in inlined if arcs[callee] > EXPANSION.few)
        arcs[number] = len(fragment.labels) + sum(
            arcs[callee] for callee, _ in inlined if callee not in opaque
        )
        if number == 0:
            is_worthwhile = bool(opaque)
        else:
            is_worthwhile = arcs[number] * copies >= EXPANSION.large and arcs[number] > EXPANSION.few
        if is_worthwhile:
            optimized = optimize(as_network(expand(fragments, number, opaque), vocabulary))
            fragments[number] = _as_fragment(optimized, fragment)
            arcs[number] = len(fragments[number].labels)
            if arcs[number] >= EXPANSION.opaque:
                opaque.add(number)
    return fragments


def as_network(fragment: Fragment, vocabulary: Vocabulary) -> Network:
    """The fragment with its labels as words, whatever they stand for."""
    final_costs = np.full(fragment.size, np.inf)
    final_costs[EXIT] = 0
    arcs = (fragment.sources, fragment.targets, fragment.labels, fragment.costs)
    return Network.from_arcs(vocabulary, ENTRY, *arcs, final_costs)


def _as_fragment(network: Network, like: Fragment) -> Fragment:
    """The inverse of `as_network`. Empty arcs are added only where a state cannot be ENTRY or EXIT itself."""
    states = np.arange(2, network.state_count + 2, dtype=np.int32)
    if network.start not in network.targets:
        states[network.start] = ENTRY
    is_exit = (np.diff(network.offsets) == 0) & (network.final_costs == 0) & (states != ENTRY)
    states[is_exit] = EXIT

    def empty_arcs(sources: Array, targets: Array, costs: Array) -> _Arcs:
        return _Arcs(sources, targets, np.full_like(sources, EPSILON), costs)

    finals = np.flatnonzero((network.final_costs < np.inf) & ~is_exit)
    start = np.setdiff1d(states[[network.start]], [ENTRY])
    arcs = [
        _Arcs(states.take(network.sources), states.take(network.targets), network.words, network.costs),
        empty_arcs(states[finals], np.full_like(states[finals], EXIT), network.final_costs[finals]),
        empty_arcs(np.full_like(start, ENTRY), start, np.zeros(len(start))),
    ]
    return replace(like, size=network.state_count + 2, **_Arcs.concatenate(arcs)._asdict())
