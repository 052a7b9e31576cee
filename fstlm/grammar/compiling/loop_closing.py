"""Turning left and right recursion among fragments into loops, as in Nederhof's construction.

The fragments of one cycle are set side by side, and a call that comes last becomes a jump to the callee's
entry. Left recursion is the same in a mirror. OpenFst's `replace` refuses every cycle of rules.
"""

from dataclasses import replace

import numpy as np

from fstlm.grammar.compiling.fragments import ENTRY, EXIT, Fragment
from fstlm.grammar.recursion import Call, Kind, cycles
from fstlm.wfst.network import EPSILON


def cycles_of(fragments: list[Fragment]) -> list[tuple[list[int], Kind]]:
    """The groups of fragments that call each other, among those that the first one reaches."""
    calls = {
        caller: [Call(caller, arc.callee, arc.source == ENTRY, arc.target == EXIT) for arc in fragment.calls]
        for caller, fragment in enumerate(fragments)
    }
    return list(cycles(calls, [0]))


def close_loops(fragments: list[Fragment]) -> list[Fragment]:
    """The same grammar with loops of empty arcs for its recursion. No fragment may embed itself."""
    groups = cycles_of(fragments)
    group_of = {member: number for number, (members, _) in enumerate(groups) for member in members}
    called_from_outside = {
        call.callee
        for caller, fragment in enumerate(fragments)
        for call in fragment.calls
        if group_of.get(call.callee) != group_of.get(caller)
    }
    closed = list(fragments)
    for members, kind in groups:
        orient = _mirrored if kind == "left" else lambda fragment: fragment
        right_recursive = {member: orient(fragments[member]) for member in members}
        for member in called_from_outside.intersection(members):
            closed[member] = orient(_with_jumps(right_recursive, member))
    return closed


def _mirrored(fragment: Fragment) -> Fragment:
    """The fragment of the reversed sentences. Mirroring twice gives the fragment back."""
    swap = np.arange(fragment.size, dtype=np.int32)
    swap[[ENTRY, EXIT]] = EXIT, ENTRY
    return replace(fragment, sources=swap.take(fragment.targets), targets=swap.take(fragment.sources))


def _with_jumps(bodies: dict[int, Fragment], first: int) -> Fragment:
    """Right-recursive bodies as one fragment, which begins with the `first` and has one exit for them all."""
    entries, size = {}, 2
    for member, body in bodies.items():
        entries[member] = size
        size += body.size
    parts = [(np.array([ENTRY]), np.array([entries[first]]), np.array([EPSILON]), np.zeros(1))]
    for member, body in bodies.items():
        targets = np.where(body.targets == EXIT, EXIT, body.targets + entries[member])
        labels = body.labels.copy()
        for arc, call in zip(body.call_arcs, body.calls):
            if call.callee in entries:
                targets[arc], labels[arc] = entries[call.callee], EPSILON
        parts.append((body.sources + entries[member], targets, labels, body.costs))
    return Fragment(bodies[first].rule, size, *map(np.concatenate, zip(*parts)))
