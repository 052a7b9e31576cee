"""Lines of fields, parsed and printed a column at a time."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from fstlm.base import limits
from fstlm.base.arrays import Array, offsets_of
from fstlm.base.errors import FstlmError, Place
from fstlm.base.parallel import blocks, stream
from fstlm.text.strings import Spans, Strings, to_arrow

if TYPE_CHECKING:
    import pyarrow as pa

Column = str | Array | tuple[Strings, Array]  # the same text on each line, numbers, or strings and their rows


class Fields:
    """A tidied text cut at white space. Lines are counted from 0, blank ones included."""

    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self.all, self.counts = Spans.split(text.encode() + b"\n")
        self.codes = np.frombuffer(self.all.data, np.uint8)
        self.firsts = offsets_of(self.counts)[:-1]

    def column(self, lines: Array, position: int | Array) -> Spans:
        """One field of each line; empty where the line is too short."""
        if not len(self.all):
            return Spans(self.all.data, np.zeros_like(lines), np.zeros_like(lines))
        rows: Array = self.firsts.take(lines) + position
        lengths = self.all.lengths.take(rows, mode="clip") * (position < self.counts.take(lines))
        return Spans(self.all.data, self.all.starts.take(rows, mode="clip"), lengths)

    def find(self, spans: Spans, character: str, offset: int | Array = 0) -> Array:
        """Where in each span the character first stands, from `offset` on; the span's length if nowhere."""
        places = np.append(np.flatnonzero(self.codes == ord(character)), len(self.codes))
        found = places.take(np.searchsorted(places, spans.starts + offset), mode="clip")
        return np.minimum(found - spans.starts, spans.lengths)

    def numbers(self, spans: Spans, default: float = 0.0) -> Array:
        """An empty span gives the default."""
        numbers = np.full(len(spans), default)
        given = np.flatnonzero(spans.lengths)
        numbers[given] = self._parse(spans.take(given), np.float64, "a number")
        self.refuse(spans, np.isnan(numbers), "{} is not a number")
        return numbers

    def costs(self, spans: Spans, scale: float = 1.0) -> Array:
        """Numbers times a scale. An infinite cost is an impossible arc, but nothing has infinite weight."""
        with np.errstate(over="ignore", invalid="ignore"):
            costs = self.numbers(spans) * scale
        self.refuse(spans, ~(costs > -1e30), "{} is not a possible weight")
        return costs

    def integers(self, spans: Spans, what: str, below: int = 2 * limits.ARCS) -> Array:
        """Whole numbers from 0, where `what` is a phrase such as "a state"."""
        integers = self._parse(spans, np.int64, f"{what}, which is a whole number")
        self.refuse(
            spans, (integers < 0) | (integers >= below), f"{{}} is not {what} from 0 to {below - 1:,}"
        )
        return integers

    def refuse(self, spans: Spans, wrong: Array, cause: str, remedy: str = "") -> None:
        """Raise for the first wrong span, if any. `{}` in the cause stands for its text."""
        if wrong.any():
            row = int(wrong.argmax())
            place = Place(self.name, spans.data.count(b"\n", 0, spans.starts[row]) + 1)
            raise FstlmError(cause.replace("{}", f"'{text_at(spans, row)[:40]}'"), place, remedy)

    def _parse(self, spans: Spans, dtype: type[np.float64] | type[np.int64], expected: str) -> Array:
        values, wrong = spans.parse(dtype)
        self.refuse(spans, wrong, f"{{}} is not {expected}")
        return values


def text_at(spans: Spans, row: int) -> str:
    return spans.data[spans.starts[row] : spans.starts[row] + spans.lengths[row]].decode()


def part(spans: Spans, start: int | Array, stop: Array | None = None) -> Spans:
    """The same slice of each span."""
    stop = spans.lengths if stop is None else stop
    start = np.minimum(start, stop)
    return Spans(spans.data, spans.starts + start, stop - start)


def symbols_of(spans: Spans) -> tuple[list[str], Array]:
    """The distinct texts, and each span's position among them."""
    examples, positions = spans.distinct()
    return spans.take(examples).strings().tolist(), positions


class Keywords:
    """Which of a format's keywords each span is."""

    def __init__(self, spans: Spans, keywords: Sequence[str]) -> None:
        self._keywords, self._found = keywords, spans.find(keywords)

    def among(self, *wanted: str, rows: slice | Array = slice(None)) -> Array:
        """A mask of the spans, or of those rows, that are one of these keywords."""
        found = self._found[rows]
        return np.logical_or.reduce([found == self._keywords.index(keyword) for keyword in wanted])


def printed(*columns: Column) -> Iterator[memoryview]:
    """Each row's columns end to end. Fractions get the digits of a 32-bit float, as recognizers hold them."""
    import pyarrow.compute as pc

    def cells(column: Column, block: slice) -> "pa.Array | pa.Scalar":
        if isinstance(column, str):
            return Strings.of([column]).to_arrow()[0]
        if isinstance(column, tuple):
            return column[0].take(column[1][block]).to_arrow()
        numbers = column[block]
        if numbers.dtype.kind == "f":
            numbers = numbers.astype(np.float32) + np.float32(0)  # adding 0 turns -0 into it
        return to_arrow(numbers).cast("large_string")

    def print_block(block: slice) -> memoryview:
        joined = pc.binary_join_element_wise(*(cells(column, block) for column in (*columns, "")))
        return Strings.from_arrow(joined).codes.data

    first = next(column for column in columns if not isinstance(column, str))
    return stream(print_block, blocks(0, len(first[1] if isinstance(first, tuple) else first)))
