"""A pool of lines that is read several times over, and the parts that a ranking cuts it into."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from fstlm.base import parallel
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place
from fstlm.base.workspace import Workspace, release
from fstlm.text import files
from fstlm.text.corpus import Corpus, Text
from fstlm.text.reading import Reading
from fstlm.text.strings import NEWLINE
from fstlm.text.vocabulary import Vocabulary

SAMPLE_BYTES = 8 << 20
# A line's grade is a uint16: one of these two, or its score in steps from LOWEST up.
BLANK, BARRED, LOWEST = 0, 1, 2
_GRADES = 1 << 16


@dataclass(frozen=True, eq=False)
class LinePool:
    """`sample` has at most SAMPLE_BYTES of the lines, drawn evenly and the same each time, in blocks."""

    name: str
    reading: Reading
    parts: Sequence[Text | Array] = field(repr=False)
    sample: Sequence[str] = field(repr=False)
    size: int = 0

    @classmethod
    def read(cls, texts: Sequence[Text], workspace: Workspace) -> "LinePool":
        """Plain files are read again when needed. Anything else is kept in the workspace."""
        parts: list[Text | Array] = []
        sample, size = _Sample(), 0
        for text in texts:
            rereadable = _is_plain_file(text)
            parts += [text] * rereadable
            for codes in map(_codes, text.blocks()):
                sample.add(codes)
                size += len(codes)
                if not rereadable:
                    parts.append(workspace.keep(codes))
                    release()
        return cls(", ".join(text.name for text in texts), texts[0].reading, parts, sample.blocks(), size)

    def blocks(self) -> Iterator[str]:
        """Whole lines, cut in the same places each time."""
        for part in self.parts:
            yield from part.blocks() if isinstance(part, Text) else [str(part.data, "utf-8")]
            release()


def encode_lines(lines: str, reading: Reading, vocabulary: Vocabulary | None = None) -> Corpus:
    """One sentence for each line, blank ones too."""
    return Corpus.from_lines(Text((), reading).in_words(lines, vocabulary), vocabulary)


@dataclass(frozen=True, eq=False)
class Ranking:
    """A grade for each line of each of the pool's blocks. Of equal lines, the earlier ranks higher."""

    pool: LinePool
    grades: Sequence[Array] = field(repr=False)

    @cached_property
    def _at_least(self) -> Array:
        """The number of lines at or above each grade."""
        histogram = np.zeros(_GRADES + 1, np.int64)
        for grades in self.grades:
            histogram += np.bincount(grades, minlength=len(histogram))
            release()
        return np.cumsum(histogram[::-1])[::-1]

    def count(self, grade: int) -> int:
        """The number of lines that are at least this good."""
        return int(self._at_least[grade])

    def masks(self, keep: int, best: bool = True) -> Iterator[Array]:
        """For each block, its share of the `keep` best lines, or of the others that are not blank."""
        cut = int(np.count_nonzero(self._at_least >= max(keep, 1))) - 1
        ties = keep - self.count(cut + 1)
        for grades in self.grades:
            mask, tied = grades > cut, np.flatnonzero(grades == cut)[:ties]
            mask[tied] = True
            ties -= len(tied)
            yield mask if best else ~mask & (grades != BLANK)

    def part(self, keep: int, best: bool = True) -> "Part":
        def pieces() -> Iterator[bytes]:
            return parallel.stream(self._cut, zip(self.pool.blocks(), self.masks(keep, best)))

        return Part((), self.pool.reading, pieces, f"the {'selected' if best else 'remaining'} lines")

    def _cut(self, block: tuple[str, Array]) -> bytes:
        codes, mask = _codes(block[0]), block[1]
        if len(lengths := _line_lengths(codes)) != len(mask):
            raise FstlmError("the file changed while it was being read", Place(self.pool.name))
        return codes[mask.repeat(lengths)].tobytes()


@dataclass(frozen=True, eq=False)
class Part(Text):
    """Some of a pool's lines, as a text that any verb takes. `pieces` gives them as they were, in UTF-8."""

    pieces: Callable[[], Iterable[bytes]] = tuple
    title: str = ""

    @property
    def name(self) -> str:
        return self.title

    def blocks(self, size: int = 1 << 20) -> Iterator[str]:
        gathered = bytearray()
        for piece in self.pieces():
            if gathered and len(gathered) + len(piece) > size:
                yield gathered.decode()
                gathered.clear()
            gathered += piece
        if gathered:
            yield gathered.decode()


class _Sample:
    """Each line draws a lot, and those under a limit stay. The limit falls whenever they are too many."""

    def __init__(self) -> None:
        self._rng, self._limit = np.random.default_rng(0), 1.0
        self._kept: list[tuple[Array, Array]] = []

    def add(self, codes: Array) -> None:
        self._kept.append(self._under_limit(codes, self._rng.random(np.count_nonzero(codes == NEWLINE))))
        while sum(len(codes) for codes, _ in self._kept) > SAMPLE_BYTES:
            self._limit *= 0.6
            self._kept = [self._under_limit(*map(np.concatenate, zip(*self._kept)))]

    def blocks(self) -> list[str]:
        codes = np.concatenate([_codes(""), *(codes for codes, _ in self._kept)])
        cuts = np.cumsum(_line_lengths(codes))[20_000::20_000]
        return [str(block.data, "utf-8") for block in np.split(codes, cuts)]

    def _under_limit(self, codes: Array, lots: Array) -> tuple[Array, Array]:
        stays = lots < self._limit
        return codes[stays.repeat(_line_lengths(codes))], lots[stays]


def _codes(lines: str) -> Array:
    return np.frombuffer(lines.encode(errors="replace"), np.uint8)


def _line_lengths(codes: Array) -> Array:
    return np.diff(np.flatnonzero(codes == NEWLINE), prepend=-1)


def _is_plain_file(text: Text) -> bool:
    path = text.source
    if not isinstance(path, files.PATH_TYPES) or files.is_pipe(path):
        return False
    return files.extension(path) == Path(path).suffix.lower()
