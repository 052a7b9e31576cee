"""What all the pictures share: the page, its style, and labels that are safe and short."""

import re
import unicodedata
from collections.abc import Iterable
from html import escape

_LABEL_CHARACTERS = 48
_NOT_IN_XML = re.compile("[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
_STYLE = """
text { font: 14px "DejaVu Sans Mono", Menlo, Consolas, monospace; fill: #1b1f24; text-anchor: middle }
path { fill: none; stroke: #57606a; stroke-width: 1.5 }
rect, circle { fill: #ddf4ff; stroke: #57606a; stroke-width: 1.5 }
.page { fill: white; stroke: none }
.non-terminal rect { fill: #fff8c5 }
.group-box { fill: none; stroke: #8250df; stroke-dasharray: 4 3; stroke-width: 1 }
.comment, .comment text, .label { font-size: 11.5px }
.label { stroke: white; stroke-width: 3; paint-order: stroke }
.comment, .comment text { fill: #6639ba }
.heading { font-weight: bold; text-anchor: start }
.footer { font-size: 11.5px; fill: #57606a; text-anchor: start }
.arrow { fill: #57606a; stroke: none }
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
    return text if len(text) <= _LABEL_CHARACTERS else text[: _LABEL_CHARACTERS - 1] + "…"


def columns(text: str) -> int:
    """The width in a fixed-width font, where East Asian characters take two columns."""
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)
