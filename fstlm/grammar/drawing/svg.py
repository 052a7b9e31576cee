"""How much a picture shows, labels that are safe and short, and the page that railroad diagrams are on."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape


@dataclass(frozen=True)
class DrawingLimits:
    """Past these a picture is abridged, and says so. They are about what stays readable on one screen."""

    characters: int = 48  # of a label
    rules: int = 60
    alternatives: int = 12  # of one choice
    parts: int = 400  # of one rule
    row_width: int = 1000  # pixels, after which a sequence goes on in the next row
    states: int = 50
    edges: int = 120
    targets: int = 12  # of one state
    lines: int = 5  # on one edge


LIMITS = DrawingLimits()

_NOT_IN_XML = re.compile("[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
_STYLE = """
text { font: 14px "DejaVu Sans Mono", Menlo, Consolas, monospace; fill: #1b1f24; text-anchor: middle }
path { fill: none; stroke: #57606a; stroke-width: 1.5 }
rect { fill: #ddf4ff; stroke: #57606a; stroke-width: 1.5 }
.page { fill: white; stroke: none }
.non-terminal rect { fill: #fff8c5 }
.group-box { fill: none; stroke: #8250df; stroke-dasharray: 4 3; stroke-width: 1 }
.comment, .comment text { font-size: 11.5px; fill: #6639ba }
.heading { font-weight: bold; text-anchor: start }
.footer { font-size: 11.5px; fill: #57606a; text-anchor: start }
"""


def page(width: float, height: float, parts: Iterable[str], footer: str = "") -> str:
    """A whole SVG file on a white ground."""
    if footer:
        width, height = max(width, 40 + 7 * len(footer)), height + 30
        parts = [*parts, f'<text class="footer" x="20" y="{height - 14:.0f}">{escape(footer)}</text>']
    size = f'width="{width:.0f}" height="{height:.0f}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width:.0f} {height:.0f}">\n'
        f'<style>{_STYLE}</style>\n<rect class="page" {size}/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def label(text: str) -> str:
    """One short line. It is not yet escaped."""
    text = " ".join(_NOT_IN_XML.sub(" ", text).split())
    return text if len(text) <= LIMITS.characters else text[: LIMITS.characters - 1] + "…"


def columns(text: str) -> int:
    """The width in a fixed-width font, where East Asian characters take two columns."""
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)
