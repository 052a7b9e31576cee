"""Which column of a table has a list's phrases, which has their weights, and which their context."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

from fstlm.base import progress
from fstlm.base.errors import FstlmError, Place, listed
from fstlm.grammar.tree import Choice
from fstlm.text.tables import INDEX_COLUMN, PHRASE_COLUMNS, WEIGHT_COLUMNS, Table, column_name, is_number

# Names of columns that identify or describe a row, so that they hold neither phrases nor weights.
_LABEL_COLUMN = re.compile(
    r"(?:.*_)?(?:id|idx|no|nr|number|code|zip|phone|extension|ext|year|rank|index|row|line|labels?|class|"
    r"category|intent|target|tag|sentiment|speaker|turn|split|fold|duration|start|end|time|timestamp)\.?|[#xy]|"
)
_TOTALS = ("total", "totals", "grand total", "sum", "summa", "totalt")
_FAILED_NUMBER = re.compile(
    r"nan|-?inf|n/?a|null|#.+[!?]|.*\d.*\d.*|[a-z]+ \d|\W+", re.IGNORECASE
)  # as in #DIV/0!
_SAMPLED_ROWS = 1000


class Entries(NamedTuple):
    """A list as it is written. A phrase may be empty, and `weights` is None if no column has any."""

    phrases: list[str]
    weights: list[float] | None = None
    contexts: Sequence[Mapping[str, str]] = ()  # each phrase's further columns, where those are wanted


@dataclass(frozen=True, slots=True)
class PhrasesInContext(Choice):
    """A list whose entries say more about themselves, such as that `Desk lamp` is of the domain `light`."""

    contexts: Sequence[Mapping[str, str]] = field(default=(), compare=False)


def entries_of(table: Table, *, surely_weights: bool, with_context: bool = False) -> Entries:
    """Numbers that no header calls weights are refused if they look like labels, unless `surely_weights`."""
    table = table if table.header else _under_unknown_header(table)
    if not table.rows:
        return Entries([])
    if table.title_rows > 1:
        progress.note(f"{table.name}: {table.title_rows} rows above the header are left out")
    phrase_column, weight_column = _named_columns(table, table.header) if table.header else _columns(table)
    phrases, contexts = table.cells(phrase_column), list[dict[str, str]]()
    if table.header and (further := _further_columns(table, phrase_column, weight_column)):
        if with_context:
            names = [table.header[column] for column in further]
            rows = zip(*map(table.cells, further))
            contexts = [{name: cell for name, cell in zip(names, row) if name and cell} for row in rows]
        else:
            _note_left_out(table.name, table.header, further, phrase_column)
    if weight_column is None:
        return Entries(phrases, None, contexts)
    weights = _weights(table, weight_column)
    if not (table.header and table.header[weight_column] in WEIGHT_COLUMNS):
        if not surely_weights:
            _refuse_labels(table, phrases, weights, comes_first=weight_column < phrase_column)
        if table.header:
            progress.note(f"{table.name}: the column {table.header[weight_column]} is taken as the weights")
    if _ends_with_total(phrases, weights):
        progress.note(f"{table.place(len(phrases) - 1)}: 1 row is left out, as the sum of the others")
        return Entries(phrases[:-1], weights[:-1], contexts[:-1])
    return Entries(phrases, weights, contexts)


def _under_unknown_header(table: Table) -> Table:
    """With names that we do not know, the header is the one full row of words above rows with numbers."""
    head = table.rows[:10]
    first_data = next((position for position, row in enumerate(head) if any(map(is_number, row))), 0)
    if not first_data or len(head[0]) < 2 or any(map(all, head[: first_data - 1])):
        return table
    data = replace(table, rows=table.rows[first_data:], lines=table.lines[first_data:])
    above = head[first_data - 1]
    if all(above):
        if any(map(_FAILED_NUMBER.fullmatch, above)):
            return table
        return replace(data, header=tuple(map(column_name, above)), title_rows=first_data - 1)
    stands_apart = table.lines[first_data] > table.lines[first_data - 1] + 1
    if stands_apart and all(map(all, data.rows)):
        title = listed([repr(next(filter(None, row))) for row in head[:first_data]])
        progress.note(
            f"{table.place(0)}: {title} is taken as a title, because it stands apart with no weight"
        )
        return data
    return table


def _kinds_of_column(table: Table) -> tuple[list[int], list[int]]:
    """The columns that are mostly words, and those that are mostly numbers. An empty one is in neither."""
    words, numbers = list[int](), list[int]()
    for column in range(len(table.rows[0])):
        if any(row[column] for row in table.rows):
            cells = [row[column] for row in table.rows[:_SAMPLED_ROWS] if row[column]]
            is_numeric = 2 * sum(map(is_number, cells)) >= len(cells)
            (numbers if is_numeric else words).append(column)
    return words, numbers


def _columns(table: Table) -> tuple[int, int | None]:
    """With no header, there may be only the phrases and one column of numbers."""
    words, numbers = _kinds_of_column(table)
    phrase_column, *others = words + numbers
    if len(others) > 1 or len(words) > 1:
        row = next(row for row, cells in enumerate(table.rows) if cells[others[-1]])
        mark = _shown(table.separator)
        remedy = f"add a header such as phrase{mark}weight or phrase{mark}label; "
        if table.separator == "\t":
            remedy += "if the tabs are spaces, give --from text"
        else:
            remedy += f"put a phrase that holds {mark!r} in quotes"
        raise FstlmError("the row has more than a phrase and a weight", table.place(row), remedy)
    return phrase_column, others[0] if others else None


def _named_columns(table: Table, header: tuple[str, ...]) -> tuple[int, int | None]:
    """Known names decide. Failing those, the first column of words and the only one of numbers."""
    words, numbers = _kinds_of_column(table)
    index = [column for column in numbers if INDEX_COLUMN.fullmatch(header[column])]
    numbers = [column for column in numbers if column not in index]
    labels = [column for column, name in enumerate(header) if _LABEL_COLUMN.fullmatch(name)]

    named = [header.index(name) for name in PHRASE_COLUMNS if name in header]
    if words:  # beside words, a `value` that is a number is no phrase
        named = [column for column in named if not (header[column] == "value" and column in numbers)]
    phrase_column = [*named, *sorted(words, key=labels.__contains__), *numbers, len(header) - 1][0]

    candidates = [header.index(name) for name in WEIGHT_COLUMNS if name in header][:1]
    candidates = candidates or [column for column in numbers if column not in labels]
    candidates = [column for column in candidates if column != phrase_column]
    if len(candidates) > 1:
        cause = f"{header[candidates[0]]} and {header[candidates[1]]} could both be the weights"
        raise FstlmError(cause, Place(table.name), "name one column weight, or remove them")
    return phrase_column, candidates[0] if candidates else None


def _further_columns(table: Table, *used: int | None) -> list[int]:
    """Those that hold something, other than the index that pandas or R saves."""
    words, numbers = _kinds_of_column(table)
    counted = (column for column in numbers if not INDEX_COLUMN.fullmatch((table.header or ())[column]))
    return sorted(column for column in (*words, *counted) if column not in used)


def _note_left_out(name: str, header: tuple[str, ...], columns: list[int], phrase_column: int) -> None:
    source, *names = (header[column] or f"column {column + 1}" for column in (phrase_column, *columns))
    progress.note(f"{name}: the phrases come from {source}; columns left out: {len(names)} ({listed(names)})")


def _shown(separator: str) -> str:
    return "<TAB>" if separator == "\t" else separator


def _weights(table: Table, column: int) -> list[float]:
    weights = [1.0 if number is None else number for number in table.numbers(column)]
    if min(weights) < 0:
        remedy = (
            "use counts or probabilities, not their logarithms; if these are labels, name the column label"
        )
        raise FstlmError("the weight is negative", table.place(weights.index(min(weights))), remedy)
    return weights


def _ends_with_total(phrases: list[str], weights: list[float]) -> bool:
    is_named = phrases[-1].casefold().rstrip(":") in _TOTALS
    return is_named and len(phrases) > 2 and math.isclose(sum(weights[:-1]), weights[-1])


def _refuse_labels(table: Table, phrases: list[str], numbers: list[float], comes_first: bool) -> None:
    is_too_few = len(numbers) < 3 and sorted(numbers) != [0, 1]
    if is_too_few or not all(map(float.is_integer, numbers)):
        return
    if _are_row_numbers(numbers, comes_first):
        rival = "labels or row numbers"
    elif _are_class_labels(numbers, phrases):
        rival = "labels"
    else:
        return
    mark = _shown(table.separator)
    as_weights, as_labels = (
        mark.join((name, "phrase") if comes_first else ("phrase", name)) for name in ("weight", "label")
    )
    cause = f"the numbers from {min(numbers):g} to {max(numbers):g} could be weights or {rival}"
    remedy = (
        f"for weights, give --from list or the header {as_weights}; "
        f"to leave them out, give the header {as_labels}"
    )
    raise FstlmError(cause, table.place(0), remedy)


def _are_row_numbers(numbers: list[float], comes_first: bool) -> bool:
    """They count the rows from 0; or they stand before the phrases, and count up or keep rising."""
    counts_up = all(later == earlier + 1 for earlier, later in pairwise(numbers))
    if counts_up and (comes_first or numbers[0] == 0):
        return True
    return comes_first and len(numbers) >= 10 and all(earlier < later for earlier, later in pairwise(numbers))


def _are_class_labels(numbers: list[float], phrases: list[str]) -> bool:
    """Classes are numbered without gaps, or each recurs. Of real counts, most are 1 and none is 0."""
    distinct = set(numbers)
    if len(distinct) < 2:
        return False
    has_no_gaps = max(distinct) - min(distinct) + 1 == len(distinct)
    recur = len(numbers) >= 2 * len(distinct)
    if min(distinct) == 0:
        return has_no_gaps or (recur and numbers.count(0) > 1)
    sampled = phrases[:_SAMPLED_ROWS]
    are_sentences = sum(len(phrase.split()) for phrase in sampled) >= 2.5 * len(sampled)
    is_balanced = 2 * numbers.count(1) <= len(numbers)
    return min(distinct) == 1 and has_no_gaps and recur and is_balanced and are_sentences
