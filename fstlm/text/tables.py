"""Tables as spreadsheets save them: any separator, quotes, titles, empty rows, decimal commas."""

import csv
import io
import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from fstlm.base import limits
from fstlm.base.errors import FstlmError, Place
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading

_SEPARATORS = "\t;,"  # a later one is likelier to be part of the text
_HEAD_ROWS = 200
_DECLARATION = re.compile(r'"?sep=(.)"?[ \t]*(?=\n)')
_NUMBER = re.compile(r"[-+]?(?:\d+(?:[ '\u2019.,]\d{3})*(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?(?: ?%)?")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+(?:[.,]\d+)?") for mark in ".,"}
_SPACING = str.maketrans("", "", " '\u2019%")


@dataclass(frozen=True, eq=False)
class Table:
    """The rows below the header, without the empty ones. All are equally wide, and cells are stripped."""

    name: str
    header: tuple[str, ...] | None  # each name as `column_name` spells it; None if no known name was found
    rows: list[list[str]]
    lines: list[int]  # where each row starts
    separator: str

    def place(self, row: int) -> Place:
        return Place(self.name, self.lines[row])

    def cells(self, column: int) -> list[str]:
        return [row[column] for row in self.rows]

    def numbers(self, column: int) -> list[float | None]:
        """Finite numbers, with None for an empty cell. The whole column settles what `1,234` is."""
        cells = self.cells(column)
        values: dict[str, float | None] = {"": None}
        for cell in dict.fromkeys(cells):
            if cell and not is_number(cell):
                raise FstlmError(f"{cell!r} is not a number", self.place(cells.index(cell)))
            values[cell] = None
        point = self._decimal_mark([cell.translate(_SPACING) for cell in values], cells)
        grouping = "." if point == "," else ","
        for cell in filter(None, values):
            digits = cell.translate(_SPACING)
            if digits.count(point) > 1 or (grouping in digits and not _GROUPED[grouping].fullmatch(digits)):
                cause = f"{cell!r} does not write its decimals as the other numbers do"
                raise FstlmError(cause, self.place(cells.index(cell)), "use one decimal mark throughout")
            value = float(digits.replace(grouping, "").replace(",", ".")) / (100 if "%" in cell else 1)
            if not math.isfinite(value):
                raise FstlmError(f"{cell} is too large", self.place(cells.index(cell)))
            values[cell] = value
        return [values[cell] for cell in cells]

    def _decimal_mark(self, numbers: list[str], cells: list[str]) -> str:
        marked = [number for number in numbers if "," in number or "." in number]
        for number in marked:
            last = max(".,", key=number.rfind)
            if number.count(last) > 1:
                return "." if last == "," else ","
            if not _GROUPED[last].fullmatch(number):
                return last
        row = next((row for row, cell in enumerate(cells) if "," in cell), None)
        if row is None:
            return "."
        cause = f"{cells[row]} could have a decimal comma or a thousands separator"
        raise FstlmError(cause, self.place(row), "write it with a decimal point, or without the separator")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def column_name(cell: str) -> str:
    """A header cell as it is compared: in lower case, with underscores between its words."""
    return "_".join(cell.casefold().replace("-", " ").split())


def read_table(path: FilePath, reading: Reading = PLAIN, known_columns: Collection[str] = ()) -> Table:
    """The header is the early row with the most of `known_columns`. What stands above it is a title."""
    return parse_table(reading.text(path), files.name_of(path), known_columns)


def parse_table(
    text: str, name: str, known_columns: Collection[str] = (), separator: str | None = None
) -> Table:
    """`read_table` for text that has been read."""
    if declared := _DECLARATION.match(text):
        separator, text = declared[1], text[declared.end() :]
    heads = {mark: _head(text, name, mark) for mark in separator or _SEPARATORS}
    separator = _likeliest_separator(heads, name, known_columns)
    head = [cells for _, cells in heads[separator]]
    position = _header_position(head, known_columns)
    header = None if position is None else tuple(map(column_name, head[position]))
    rows, lines = [], []
    for line, cells in islice(_rows(text, name, separator), 0 if position is None else position + 1, None):
        if header and len(cells) > len(header):
            cause = f"the row has {len(cells)} cells, and the header has {len(header)}"
            raise FstlmError(cause, Place(name, line), f"put a cell that holds {separator!r} in quotes")
        rows.append(cells)
        lines.append(line)
    width = len(header) if header else max(map(len, rows), default=0)
    for cells in rows:
        if len(cells) < width:
            cells.extend([""] * (width - len(cells)))
    return Table(name, header, rows, lines, separator)


_Rows = list[tuple[int, list[str]]]


def _rows(text: str, name: str, separator: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with its first line, and without the empty cells at its end."""
    csv.field_size_limit(limits.LINE_BYTES)
    # The extra line shows whether a quote was left open: that would swallow it.
    reader = csv.reader(io.StringIO(text + "\n\0"), delimiter=separator, skipinitialspace=True)
    line = 1
    for row in reader:
        cells = list(map(str.strip, row))
        while cells and not cells[-1]:
            cells.pop()
        if cells and not cells[-1].endswith("\0"):
            yield line, cells
        elif cells and strict and row != ["\0"]:
            raise FstlmError("a quote is never closed", Place(name, line), 'write a quote in a cell as ""')
        line = reader.line_num + 1


def _head(text: str, name: str, separator: str) -> _Rows:
    return list(islice(_rows(text[: 1 << 20], name, separator, strict=False), _HEAD_ROWS))


def _known(cells: list[str], known_columns: Collection[str]) -> int:
    return len({column_name(cell) for cell in cells}.intersection(known_columns))


def _header_position(head: list[list[str]], known_columns: Collection[str]) -> int | None:
    """Only a title can stand above a header: a few rows, each narrower than it or without a number."""
    best, most = None, 0
    for position, cells in enumerate(head[:10]):
        above = head[:position]
        is_title = all(len(row) < len(cells) for row in above) or (
            _known(cells, known_columns) > 1 and not any(is_number(cell) for row in above for cell in row)
        )
        if is_title and _known(cells, known_columns) > most and not any(map(is_number, cells)):
            best, most = position, _known(cells, known_columns)
    return best


def _likeliest_separator(heads: dict[str, _Rows], name: str, known_columns: Collection[str]) -> str:
    known = {
        mark: max((_known(cells, known_columns) for _, cells in rows[:10] if len(cells) > 1), default=0)
        for mark, rows in heads.items()
    }
    if any(known.values()):
        return max(known, key=known.__getitem__)
    split = {mark: {line for line, cells in rows if len(cells) > 1} for mark, rows in heads.items()}
    used = [mark for mark in heads if split[mark]]
    if not used:
        # Rows that are padded with a separator have fewer characters once it is taken as one.
        return min(heads, key=lambda mark: sum(len(cells[0]) for _, cells in heads[mark]))
    if len(used) > 1 and used[0] == ";" and len(others := split[","] - split[";"]) > len(split[";"]):
        if split[";"] <= split[","]:
            return ","
        cause = f"this row is split by semicolons, and line {min(others)} by commas"
        raise FstlmError(cause, Place(name, min(split[";"] - split[","])), "use one separator throughout")
    return used[0]
