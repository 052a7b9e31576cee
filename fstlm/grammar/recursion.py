"""Finding the cycles among fragments, and turning them into loops or unrolling them."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Literal, TypeVar

import numpy as np

from fstlm.base.arrays import Array
from fstlm.grammar.fragments import ENTRY, EXIT, Call, Fragment
from fstlm.wfst.graph import Graph
from fstlm.wfst.network import EPSILON

Node = TypeVar("Node", bound=Hashable)
Kind = Literal["left", "right", "self-embedding"]


def components(roots: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> list[list[Node]]:
    """The strongly connected components that the roots reach, each after those that it leads to.

    Within one, nodes are in the order that they were reached. This is Tarjan's algorithm with its own stack.
    """
    found: list[list[Node]] = []
    waiting: list[Node] = []
    lowest: dict[Node, float] = {}
    path: list[tuple[Node | None, int, Iterator[Node]]] = [(None, 0, iter(roots))]
    while path:
        node, position, onward = path[-1]
        for successor in onward:
            if successor not in lowest:
                lowest[successor] = len(waiting)
                path.append((successor, len(waiting), iter(successors(successor))))
                waiting.append(successor)
                break
            if node is not None:
                lowest[node] = min(lowest[node], lowest[successor])
        else:
            path.pop()
            if node is not None and lowest[node] == position:
                found.append(waiting[position:])
                lowest.update(dict.fromkeys(found[-1], np.inf))
                del waiting[position:]
            elif node is not None and (parent := path[-1][0]) is not None:
                lowest[parent] = min(lowest[parent], lowest[node])
    return found


def call_order(fragments: list[Fragment], roots: Iterable[int] = (0,)) -> list[list[int]]:
    return components(roots, lambda number: [call.callee for call in fragments[number].calls])


def cycles(calls: Mapping[int, list[Call]], roots: Iterable[int]) -> Iterator[tuple[list[int], Kind]]:
    """Each group of fragments that call each other, and how they do."""
    for members in components(roots, lambda number: [call.callee for call in calls.get(number, ())]):
        inside = set(members)
        inner = [call for member in members for call in calls.get(member, ()) if call.callee in inside]
        if not inner:
            continue
        if all(call.target == EXIT for call in inner):
            yield members, "right"
        else:
            yield members, "left" if all(call.source == ENTRY for call in inner) else "self-embedding"


def cycles_of(fragments: list[Fragment], roots: Iterable[int] = (0,)) -> list[tuple[list[int], Kind]]:
    return list(cycles({number: fragment.calls for number, fragment in enumerate(fragments)}, roots))


def unroll(fragments: list[Fragment], embedding: list[list[int]], depth: int) -> list[Fragment]:
    """Copy each self-embedding group `depth` times, so that only left and right recursion remain."""
    fragments = list(fragments)
    for members in embedding:
        deepening = _deepening_calls(fragments, members)
        originals = [fragments[member] for member in members]
        levels = [{member: member for member in members}]
        for _ in range(depth):
            levels.append({member: len(fragments) + rank for rank, member in enumerate(members)})
            fragments += originals
        for level, deeper in zip(levels, [*levels[1:], {}]):
            for member, fragment in zip(members, originals):
                callees = [
                    deeper.get(call.callee, -1)
                    if (member, call) in deepening
                    else level.get(call.callee, call.callee)
                    for call in fragment.calls
                ]
                fragments[level[member]] = _redirected(fragment, np.array(callees))
    return fragments


def close_loops(fragments: list[Fragment]) -> list[Fragment]:
    """The same grammar without left and right recursion, which become loops of empty arcs."""
    closed = list(fragments)
    groups = cycles_of(fragments)
    group_of = {member: number for number, (members, _) in enumerate(groups) for member in members}
    entered = {
        call.callee
        for caller, fragment in enumerate(fragments)
        for call in fragment.calls
        if group_of.get(call.callee) != group_of.get(caller)
    }
    for members, kind in groups:
        turn = _mirrored if kind == "left" else lambda fragment: fragment
        bodies = {member: turn(fragments[member]) for member in members}
        for member in entered.intersection(members):
            closed[member] = turn(_joined(bodies, member))
    return closed


def _deepening_calls(fragments: list[Fragment], members: list[int]) -> set[tuple[int, Call]]:
    """Calls that count toward the depth: as few as leave no self-embedding, and all back up the group."""
    rank = {member: position for position, member in enumerate(members)}
    calls = {member: [call for call in fragments[member].calls if call.callee in rank] for member in members}
    deepening: set[tuple[int, Call]] = set()
    while groups := [set(group) for group, kind in cycles(calls, members) if kind == "self-embedding"]:
        for group in groups:
            back = {
                (caller, call): (call.target == EXIT, call.source == ENTRY)
                for caller in group
                for call in calls[caller]
                if call.callee in group and rank[call.callee] <= rank[caller]
            }
            most_embedded = min(back.values())
            deepening.update(site for site, position in back.items() if position == most_embedded)
        calls = {
            member: [call for call in calls[member] if (member, call) not in deepening] for member in members
        }
    return deepening


def _redirected(fragment: Fragment, callees: Array) -> Fragment:
    """The fragment calling these instead. The paths through a call to -1 are cut away."""
    labels = fragment.labels.copy()
    labels[fragment.call_arcs] = ~callees
    if (callees >= 0).all():
        return replace(fragment, labels=labels)
    arcs = np.delete(np.arange(len(labels)), fragment.call_arcs[callees < 0])
    graph = Graph(fragment.size, fragment.sources.take(arcs), fragment.targets.take(arcs))
    useful = (graph.distances(np.array([ENTRY])) >= 0) & (graph.reverse.distances(np.array([EXIT])) >= 0)
    arcs = arcs[useful.take(graph.sources) & useful.take(graph.targets)]
    useful[[ENTRY, EXIT]] = True
    numbers = (np.cumsum(useful) - 1).astype(np.int32)
    sources, targets = numbers.take(fragment.sources.take(arcs)), numbers.take(fragment.targets.take(arcs))
    return Fragment(
        fragment.rule, int(useful.sum()), sources, targets, labels.take(arcs), fragment.costs.take(arcs)
    )


def _mirrored(fragment: Fragment) -> Fragment:
    swap = np.arange(fragment.size, dtype=np.int32)
    swap[[ENTRY, EXIT]] = EXIT, ENTRY
    return replace(fragment, sources=swap.take(fragment.targets), targets=swap.take(fragment.sources))


def _joined(bodies: dict[int, Fragment], first: int) -> Fragment:
    """Bodies side by side with one exit. A call to one of them, always last, becomes a jump to its entry."""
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
