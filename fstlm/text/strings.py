"""Many short strings in one buffer: split from text, and joined into text, without a loop over them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fstlm.base.arrays import Array, offsets_of, ranges
from fstlm.base.hashing import hash_spans

if TYPE_CHECKING:
    import pyarrow as pa

NEWLINE = ord("\n")


@dataclass(frozen=True, eq=False)
class Spans:
    """Stretches of a UTF-8 buffer."""

    data: bytes
    starts: Array
    lengths: Array

    @classmethod
    def split(cls, lines: bytes) -> tuple["Spans", Array]:
        """The words of whole lines of tidied text, and how many of them each line has."""
        codes = np.frombuffer(lines, np.uint8)
        # Each word stops at a separator, so one scan finds them all.
        stops = np.flatnonzero(codes <= ord(" "))
        starts = np.empty_like(stops)
        starts[:1] = 0
        np.add(stops[:-1], 1, out=starts[1:])
        lengths = stops - starts
        line_ends = np.flatnonzero(codes.take(stops) == NEWLINE) + 1
        if not lengths.all():
            is_word = lengths > 0
            words_so_far: Array = np.cumsum(is_word)
            starts, lengths, line_ends = starts[is_word], lengths[is_word], words_so_far.take(line_ends - 1)
        return cls(lines, starts, lengths), np.diff(line_ends, prepend=0)

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, rows: Array) -> "Spans":
        return Spans(self.data, self.starts.take(rows), self.lengths.take(rows))

    def hashes(self) -> Array:
        return hash_spans(self.data, self.starts, self.lengths)

    def strings(self) -> "Strings":
        codes = np.frombuffer(self.data, np.uint8).take(ranges(self.starts, self.lengths))
        return Strings(codes, offsets_of(self.lengths))

    def numbers(self) -> Array:
        """Each span as a float64, or NaN if it is no number. The spans must be in the buffer's order."""
        import pyarrow as pa

        # With the gaps between them, the spans are an Arrow array over the buffer as it is.
        offsets = np.full(2 * len(self) + 1, len(self.data), np.int64)
        offsets[:-1:2], offsets[1::2] = self.starts, self.starts + self.lengths
        with_gaps = Strings(np.frombuffer(self.data, np.uint8), offsets).to_arrow()
        texts = with_gaps.take(to_arrow(np.arange(0, 2 * len(self), 2)))
        try:
            return from_arrow(texts.cast(pa.float64()), np.float64)
        except pa.ArrowInvalid:
            return np.array([_number_or_nan(text) for text in texts.to_pylist()])


@dataclass(frozen=True, eq=False)
class Strings:
    """UTF-8 strings end to end, in Arrow's layout."""

    codes: Array  # uint8
    offsets: Array  # int64, from 0

    @classmethod
    def of(cls, strings: Iterable[str]) -> "Strings":
        encoded = list(map(str.encode, strings))
        lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
        return cls(np.frombuffer(b"".join(encoded), np.uint8), offsets_of(lengths))

    @classmethod
    def concatenate(cls, parts: Sequence["Strings"]) -> "Strings":
        lengths = np.concatenate([np.diff(part.offsets) for part in parts])
        return cls(np.concatenate([part.codes for part in parts]), offsets_of(lengths))

    @classmethod
    def from_arrow(cls, strings: "pa.Array") -> "Strings":
        import pyarrow as pa

        strings = strings.cast(pa.large_string())
        _, offset_buffer, code_buffer = strings.buffers()
        offsets = np.frombuffer(offset_buffer, np.int64)[strings.offset :][: len(strings) + 1]
        codes = np.frombuffer(code_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
        return cls(codes, offsets - offsets[0] if offsets[0] else offsets)

    def to_arrow(self) -> "pa.Array":
        import pyarrow as pa

        buffers = [None, pa.py_buffer(self.offsets), pa.py_buffer(self.codes)]
        return pa.Array.from_buffers(pa.large_string(), len(self), buffers)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> str:
        return self.codes[self.offsets[row] : self.offsets[row + 1]].tobytes().decode(errors="replace")

    def tolist(self) -> list[str]:
        # No text that we accept holds a zero byte.
        return self.followed_by("\0").codes.tobytes().decode(errors="replace").split("\0")[:-1]

    def spans(self) -> Spans:
        return Spans(self.codes.tobytes(), self.offsets[:-1], np.diff(self.offsets))

    def take(self, rows: Array) -> "Strings":
        return Strings.from_arrow(self.to_arrow().take(to_arrow(rows)))

    def join(self, rows: Array) -> memoryview:
        """The strings at these rows as one run of bytes. This is how large files are printed."""
        return self.take(rows.reshape(-1)).codes.data

    def followed_by(self, character: str) -> "Strings":
        codes = np.insert(self.codes, self.offsets[1:], ord(character))
        return Strings(codes, self.offsets + np.arange(len(self.offsets)))

    def preceded_by(self, character: str) -> "Strings":
        codes = np.insert(self.codes, self.offsets[:-1], ord(character))
        return Strings(codes, self.offsets + np.arange(len(self.offsets)))

    def sort_order(self) -> Array:
        import pyarrow.compute as pc

        return from_arrow(pc.array_sort_indices(self.to_arrow()), np.int64)


def _number_or_nan(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def to_arrow(numbers: Array) -> "pa.Array":
    """`pyarrow.array` would import pandas wherever that is installed, which takes longer than most jobs."""
    import pyarrow as pa

    buffers = [None, pa.py_buffer(np.ascontiguousarray(numbers))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def from_arrow(numbers: "pa.Array", dtype: type) -> Array:
    return np.frombuffer(numbers.buffers()[1] or b"", dtype)[numbers.offset :][: len(numbers)]
