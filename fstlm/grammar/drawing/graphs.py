"""Networks as graphs, in SVG or in Graphviz's language, abridged to what a person can read."""

import heapq
from collections.abc import Iterator
from html import escape
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fstlm.base.arrays import Array
from fstlm.grammar.drawing.layout import Box, lay_out
from fstlm.grammar.drawing.svg import columns, label, page
from fstlm.wfst.network import Network

_STATES = 50
_EDGES = 120
_TARGETS = 12  # of one state
_LINES = 5  # on one edge
_RADIUS, _LINE_HEIGHT, _CHARACTER_WIDTH = 17, 14, 7


class _Edge(NamedTuple):
    source: int
    target: int
    lines: list[str]


class _Sketch(NamedTuple):
    """The states are numbered from the start, and parallel arcs are one edge."""

    stops: list[float]  # each state's probability of ending the sentence
    edges: list[_Edge]
    footer: str


def _sketch(network: Network) -> _Sketch:
    """The part that the likeliest paths from the start reach."""
    numbers: dict[int, int] = {}
    bundles: list[tuple[int, int, Array]] = []
    pending: list[tuple[float, int, int, int, Array]] = [(0.0, 0, -1, network.start, np.empty(0))]
    while pending and len(bundles) < _EDGES:
        cost, _, source, state, arcs = heapq.heappop(pending)
        if state not in numbers and len(numbers) < _STATES:
            numbers[state] = len(numbers)
            for target, bundle in _bundles(network, state):
                onward = cost - np.logaddexp.reduce(-network.costs.take(bundle))
                heapq.heappush(pending, (onward, int(bundle[0]), numbers[state], target, bundle))
        if source >= 0 and state in numbers:
            bundles.append((source, numbers[state], arcs))
    shown = sum(len(arcs) for _, _, arcs in bundles)
    footer = (
        f"the likeliest {len(numbers)} of {network.state_count:,} states, "
        f"with {shown:,} of {network.arc_count:,} arcs"
    )
    return _Sketch(
        np.exp(-network.final_costs.take(list(numbers))).tolist(),
        [_Edge(source, target, _lines(network, arcs)) for source, target, arcs in bundles],
        footer if shown < network.arc_count else "",
    )


def _bundles(network: Network, state: int) -> Iterator[tuple[int, Array]]:
    arcs = np.arange(*network.offsets[state : state + 2])
    targets, bundle_of = np.unique(network.targets.take(arcs), return_inverse=True)
    masses = np.bincount(bundle_of, np.exp(-network.costs.take(arcs)))
    for bundle in np.argsort(-masses, kind="stable")[:_TARGETS]:
        yield int(targets[bundle]), arcs[bundle_of == bundle]


def _lines(network: Network, arcs: Array) -> list[str]:
    shown = _LINES - 1 if len(arcs) > _LINES else len(arcs)
    lines = []
    for arc in arcs.take(np.argsort(network.costs.take(arcs), kind="stable")[:shown]):
        text = network.vocabulary[network.words[arc]] if network.words[arc] else "ε"
        if network.outputs is not None and network.outputs[arc]:
            text += f":{network.output_names[network.outputs[arc]]}"
        lines.append(label(text) + _probability(np.exp(-network.costs[arc])))
    return lines + [f"… {len(arcs) - shown:,} more"] * (shown < len(arcs))


def _probability(probability: float) -> str:
    return "" if abs(probability - 1) < 1e-6 else f" /{probability:.2g}"


def _stop_lines(stop: float) -> list[str]:
    return [f"end{_probability(stop)}"] if stop and _probability(stop) else []


def network_as_dot(network: Network) -> str:
    stops, edges, footer = _sketch(network)

    def quoted(lines: list[str]) -> str:
        safe = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
        return '"' + "\\n".join(safe) + '"'

    lines = ["digraph {", "rankdir=LR", f"label={quoted([footer])}", "start [shape=point]", "start -> 0"]
    for state, stop in enumerate(stops):
        shape = "doublecircle" if stop else "circle"
        lines.append(f"{state} [shape={shape}, label={quoted([str(state), *_stop_lines(stop)])}]")
    lines += (f"{edge.source} -> {edge.target} [label={quoted(edge.lines)}]" for edge in edges)
    return "\n  ".join(lines) + "\n}\n"


def network_as_svg(network: Network) -> str:
    stops, edges, footer = _sketch(network)
    loops = {edge.source: edge.lines for edge in edges if edge.source == edge.target}
    edges = [edge for edge in edges if edge.source != edge.target]
    states = []
    for state, stop in enumerate(stops):
        loop, ending = _text_box(loops.get(state, [])), _text_box(_stop_lines(stop))
        above = _RADIUS + (loop.above + 26 if state in loops else 0)
        states.append(Box(max(2 * _RADIUS, loop.width, ending.width), above, _RADIUS + ending.above))
    labels = [_text_box(edge.lines) for edge in edges]
    routes, width, height = lay_out(states, [(edge.source, edge.target) for edge in edges], labels)
    parts = [
        '<marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" '
        'orient="auto"><path class="arrow" d="M0 0L8 4L0 8z"/></marker>',
        _arrow(f"M{states[0].x - _RADIUS - 22:.0f} {states[0].y:.0f}h22"),
    ]
    for edge, box, route in zip(edges, labels, routes):
        parts += [_arrow(_curve(route)), *_text(edge.lines, box.x, box.y - 5)]
    for state, (box, stop) in enumerate(zip(states, stops)):
        radii = (_RADIUS, _RADIUS - 3) if stop else (_RADIUS,)
        parts += (f'<circle cx="{box.x:.0f}" cy="{box.y:.0f}" r="{radius}"/>' for radius in radii)
        parts.append(f'<text x="{box.x:.0f}" y="{box.y + 5:.0f}">{state}</text>')
        parts += _text(_stop_lines(stop), box.x, box.y + _RADIUS + _LINE_HEIGHT)
        if state in loops:
            parts.append(_arrow(f"M{box.x - 8:.0f} {box.y - 15:.0f}c-16 -30 32 -30 16 0"))
            parts += _text(loops[state], box.x, box.y - _RADIUS - 26)
    return page(width, height, parts, footer)


def _text_box(lines: list[str]) -> Box:
    return Box(_CHARACTER_WIDTH * max(map(columns, lines), default=0), _LINE_HEIGHT * len(lines), 0)


def _text(lines: list[str], middle: float, bottom: float) -> list[str]:
    return [
        f'<text class="label" x="{middle:.0f}" y="{bottom - _LINE_HEIGHT * row:.0f}">{escape(line)}</text>'
        for row, line in enumerate(reversed(lines))
    ]


def _arrow(path: str) -> str:
    return f'<path d="{path}" marker-end="url(#arrow)"/>'


def _curve(route: list[Box]) -> str:
    """From rim to rim: level across each box on the way, and bending between them."""
    side = 1 if route[-1].x > route[0].x else -1
    path = ""
    for here, there in pairwise(route):
        start, stop = (here.x + side * here.width / 2, here.y), (there.x - side * there.width / 2, there.y)
        bends = [((start[0] + stop[0]) / 2, start[1]), ((start[0] + stop[0]) / 2, stop[1])]
        if here is route[0]:
            start = bends[0] = _on_rim(here, bends[1])
        if there is route[-1]:
            stop = _on_rim(there, bends[0])
            bends[1] = ((2 * stop[0] + bends[0][0]) / 3, (2 * stop[1] + bends[0][1]) / 3)
        points = " ".join(f"{x:.0f} {y:.0f}" for x, y in (*bends, stop))
        path += f"{'L' if path else 'M'}{start[0]:.0f} {start[1]:.0f}C{points}"
    return path


def _on_rim(state: Box, toward: tuple[float, float]) -> tuple[float, float]:
    angle = np.arctan2(toward[1] - state.y, toward[0] - state.x)
    return state.x + _RADIUS * np.cos(angle), state.y + _RADIUS * np.sin(angle)
