"""Rows as Markdown."""

import os
import platform
import re
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import psutil

from scripts.benchmarks.running import Row

GROWTH = 12  # at most, for ten times the input
_COLUMNS = "Job", "Input", "Time", "Memory", "Fastest peer", "Its time", "Its memory", "Ratio", "Growth"
HEADER = f"| {' | '.join(_COLUMNS)} | Target | Answer |\n|---|---|--:|--:|---|--:|--:|--:|--:|---|---|"
_TARGETS = {"ratio": "{:g}x", "seconds": "{:g} s", "gigabytes": "{:g} GB", "cores": "{:g} cores busy"}


def line(row: Row, rows: list[Row]) -> str:
    if "peers" not in row:
        return f"| {row['job']} | {row.get('input', row['size'])} {'| ' * 9}{_answer(row)} |"
    peer = ["", "", "", ""]
    if row["peers"]:
        fastest, *others = row["peers"]
        slower = "".join(f" ({other['name']}: {_usage(other)[0]})" for other in others)
        peer = [fastest["name"] + slower, *_usage(fastest), f"{_ratio(row):.2f}x"]
    growth = _growth(row, rows)
    cells = [
        row["job"],
        row["input"],
        *_usage(row),
        *peer,
        "" if growth is None else f"{growth:.1f}x" if growth <= GROWTH else f"**{growth:.1f}x**",
        "; ".join(_verdicts(row)),
        _answer(row),
    ]
    return f"| {' | '.join(cells)} |"


def table(rows: list[Row]) -> str:
    return "\n".join([hardware(), "", HEADER, *(line(row, rows) for row in rows)])


def hardware() -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    libraries = ", ".join(f"{name} {version(name)}" for name in ("fstlm", "numpy", "pyarrow", "pynini"))
    return (
        f"{named[1] if named else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB, {platform.system()}; "
        f"Python {platform.python_version()}, {libraries}."
    )


def _answer(row: Row) -> str:
    if row["status"] != "ok":
        return f"**{row['status']}**: {row['notes'][0].splitlines()[0].rstrip(':')}"
    return "unchecked" if not row["checked"] else "agrees" if row["peers"] else "checked"


def _usage(figures: Row) -> list[str]:
    seconds = figures["seconds"]
    time = f"{seconds * 1000:.1f} ms" if seconds < 0.1 else f"{seconds:.2f} s"
    return [time, f"{figures['gigabytes']:.2f} GB"]


def _ratio(row: Row) -> float | None:
    return row["peers"][0]["seconds"] / row["seconds"] if row["peers"] else None


def _growth(row: Row, rows: list[Row]) -> float | None:
    for other in rows if row["size"] == "large" else ():
        if (other["job"], other["size"], other["status"]) == (row["job"], "usual", "ok"):
            return row["seconds"] / other["seconds"]
    return None


def _verdicts(row: Row) -> Iterator[str]:
    for name, limit in row["target"].items():
        figure, stated = _ratio(row) if name == "ratio" else row[name], _TARGETS[name].format(limit)
        if figure is None:
            yield f"{stated}: no peer ran"
        else:
            met = figure >= limit if name in ("ratio", "cores") else figure <= limit
            shown = f" ({figure:.1f})" if name == "cores" else ""
            yield f"{stated}: {'met' if met else '**missed**'}{shown}"
