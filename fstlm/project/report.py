"""The report's figures as JSON and as one HTML page, which needs no network and no scripts."""

import difflib
import json
import math
from pathlib import Path

import jinja2

from fstlm.project import charts
from fstlm.project.cache import Figures
from fstlm.text import files

FILES = ("report.html", "report.json")


def write(figures: Figures, folder: Path) -> None:
    figures = {name: _rounded(value) for name, value in figures.items()}
    texts = page(figures), json.dumps(figures, indent=1, ensure_ascii=False) + "\n"
    for name, text in zip(FILES, texts):
        files.write(folder / name, [text.encode(errors="replace")])


def page(figures: Figures) -> str:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.filters |= {"number": _number, "percent": _percent, "against": _against}
    return templates.get_template("report.html").render(figures, charts=charts)


def _rounded(figures: object) -> object:
    """To four decimals, and with null for what JSON cannot hold."""
    if isinstance(figures, dict):
        return {name: _rounded(value) for name, value in figures.items()}
    if isinstance(figures, list | tuple):
        return list(map(_rounded, figures))
    if isinstance(figures, float):
        return round(figures, 4) if math.isfinite(figures) else None
    return figures


def _number(value: object, decimals: int = 0) -> str:
    return f"{value:,.{decimals}f}" if isinstance(value, int | float) else "–"


def _percent(value: object) -> str:
    return _number(value, 1) + "%" * isinstance(value, int | float)


def _against(sentence: str, other: str | None) -> list[tuple[str, bool]]:
    """The sentence in stretches, each with whether it differs from the other one."""
    words = sentence.split()
    matcher = difflib.SequenceMatcher(None, words, (sentence if other is None else other).split(), False)
    changes = matcher.get_opcodes()
    return [
        (" ".join(words[start:stop]), kind != "equal") for kind, start, stop, _, _ in changes if stop > start
    ]
