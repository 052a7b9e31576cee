"""A layered layout from left to right: states in the even columns, and edges' labels in the odd ones."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

import numpy as np

_MARGIN, _COLUMN_GAP, _ROW_GAP = 30, 34, 14
_SWEEPS = 16


@dataclass(eq=False)
class Box:
    """The room that something takes around the point where edges meet it."""

    width: float = 0
    above: float = 0
    below: float = 0
    x: float = 0
    y: float = 0


def lay_out(
    states: list[Box], edges: list[tuple[int, int]], labels: list[Box]
) -> tuple[list[list[Box]], float, float]:
    """Place the boxes. Returns the boxes that each edge passes, its ends included, and the picture's size.

    State 0 reaches all the others, and no edge is a loop.
    """
    ranks = _ranks(len(states), edges)
    columns: list[list[Box]] = [[] for _ in range(2 * max(ranks) + 1)]
    for state, rank in zip(states, ranks):
        columns[2 * rank].append(state)
    routes = []
    neighbors: dict[tuple[Box, int], list[Box]] = defaultdict(list)  # to the left (-1) and to the right (1)
    for (source, target), label in zip(edges, labels):
        side = 1 if ranks[target] > ranks[source] else -1
        between = range(2 * ranks[source] + side, 2 * ranks[target], side)
        passed = [label, *(Box() for _ in between[1:])]
        for column, box in zip(between, passed):
            columns[column].append(box)
        routes.append([states[source], *passed, states[target]])
        for here, there in pairwise(routes[-1]):
            neighbors[here, side].append(there)
            neighbors[there, -side].append(here)
    # Each column in turn is sorted and placed by where its neighbors are; the last sweeps only straighten.
    for sweep in range(2 * _SWEEPS):
        sides = (-1, 1) if sweep > _SWEEPS else (1 if sweep % 2 else -1,)
        for boxes in columns[:: -1 if sweep % 2 else 1]:
            wanted = {
                box: fmean([other.y for side in sides for other in neighbors[box, side]] or [box.y])
                for box in boxes
            }
            if sweep <= _SWEEPS:
                boxes.sort(key=wanted.__getitem__)
            _stack(boxes, [wanted[box] for box in boxes])
    return routes, *_spread(columns, states)


def _ranks(size: int, edges: list[tuple[int, int]]) -> list[int]:
    """The longest way to each state, with the edges that close a cycle turned around."""
    targets = defaultdict(list)
    for source, target in edges:
        targets[source].append(target)
    seen, finished = set(), []

    def visit(state: int) -> None:
        seen.add(state)
        for target in targets[state]:
            if target not in seen:
                visit(target)
        finished.append(state)

    visit(0)
    position = {state: place for place, state in enumerate(reversed(finished))}
    forward = [sorted(edge, key=position.__getitem__) for edge in edges]
    ranks = [0] * size
    for earlier, later in sorted(forward, key=lambda edge: position[edge[0]]):
        ranks[later] = max(ranks[later], ranks[earlier] + 1)
    return ranks


def _stack(boxes: list[Box], wanted: list[float]) -> None:
    """As near to the wanted heights as their order and sizes allow."""
    from scipy.optimize import isotonic_regression

    packed = np.cumsum([0, *(upper.below + _ROW_GAP + lower.above for upper, lower in pairwise(boxes))])
    for box, height in zip(boxes, isotonic_regression(wanted - packed).x + packed):
        box.y = height


def _spread(columns: list[list[Box]], states: list[Box]) -> tuple[float, float]:
    top = min(boxes[0].y - boxes[0].above for boxes in columns)
    bottom = max(boxes[-1].y + boxes[-1].below for boxes in columns)
    gap = _COLUMN_GAP + min((bottom - top) / 20, 2 * _COLUMN_GAP)  # steep edges need room to bend
    left = _MARGIN - gap
    for boxes in columns:
        width = max(box.width for box in boxes)
        for box in boxes:
            box.x, box.y = left + gap + width / 2, box.y - top + _MARGIN
            box.width = box.width if box in states else width
        left += gap + width
    return left + _MARGIN, bottom - top + 2 * _MARGIN
