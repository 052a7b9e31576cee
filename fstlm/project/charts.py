"""Where the points and ticks of a small line chart go. The page draws them as SVG."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

WIDTH, HEIGHT = 460, 230
LEFT, RIGHT, TOP, BOTTOM = 48, 440, 14, 184

Ticks = list[tuple[float, str]]  # places on the page, and their labels


@dataclass(frozen=True)
class Chart:
    points: list[tuple[float, float, float, float]]  # x and y on the page, then the two values
    x_ticks: Ticks
    y_ticks: Ticks

    @classmethod
    def of(cls, records: Sequence[Mapping[str, float]], x_name: str, y_name: str) -> "Chart":
        """Two fields of some records. The first is above zero, and goes on a log scale."""
        values = [(record[x_name], record[y_name]) for record in records]
        logs = [math.log10(x) for x, _ in values]
        least, most = min(logs) - 0.08, max(logs) + 0.08

        def across(x: float) -> float:
            return round(LEFT + (RIGHT - LEFT) * (math.log10(x) - least) / (most - least), 1)

        leading = (1,) if most - least > 3 else (1, 3) if most - least > 1.5 else (1, 2, 5)
        marks = [
            digit * 10.0**power for power in range(math.floor(least), math.ceil(most)) for digit in leading
        ]
        marks = [mark for mark in marks if least <= math.log10(mark) <= most]
        down, y_ticks = _linear_axis([y for _, y in values], BOTTOM, TOP)
        x_ticks = [(across(mark), _short(mark)) for mark in marks]
        return cls([(across(x), down(y), x, y) for x, y in values], x_ticks, y_ticks)

    @classmethod
    def of_percents(cls, records: Sequence[Mapping[str, float]], x_name: str, y_name: str) -> "Chart":
        """Two fields, both on linear scales that run from 0 to at least 1."""
        values = [(record[x_name], record[y_name]) for record in records]
        across, x_ticks = _linear_axis([0, 1, *(x for x, _ in values)], LEFT, RIGHT)
        down, y_ticks = _linear_axis([0, 1, *(y for _, y in values)], BOTTOM, TOP)
        return cls([(across(x), down(y), x, y) for x, y in values], x_ticks, y_ticks)


def _linear_axis(values: Sequence[float], start: int, end: int) -> tuple[Callable[[float], float], Ticks]:
    """Where a value goes between two places on the page, and the ticks."""
    levels = _round_steps(min(values), max(values))

    def place(value: float) -> float:
        return round(start + (end - start) * (value - levels[0]) / (levels[-1] - levels[0]), 1)

    decimals = max(0, -math.floor(math.log10(levels[1] - levels[0]) + 1e-6))
    return place, [(place(level), f"{level:,.{decimals}f}") for level in levels]


def _round_steps(least: float, most: float) -> list[float]:
    """Round levels around a range, which is never so narrow that noise would look like a trend."""
    spare = max(0.02 * most + 0.01 - (most - least), 0) / 2
    least, most = max(least - spare, 0), most + spare
    unit = 10.0 ** math.floor(math.log10((most - least) / 5))
    step = next(unit * digit for digit in (1, 2, 5, 10) if 5 * unit * digit >= most - least or digit == 10)
    return [step * count for count in range(math.floor(least / step), math.ceil(most / step) + 1)]


def _short(number: float) -> str:
    for unit, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if number >= unit:
            return f"{number / unit:g}{letter}"
    return f"{number:g}"
