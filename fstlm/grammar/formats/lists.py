"""Lists of phrases with optional weights, as grammars of their own or bound to a rule by name."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from fstlm.base import progress
from fstlm.base.errors import FstlmError, Place, did_you_mean
from fstlm.grammar.analysis import references
from fstlm.grammar.joining import JoinedGrammar
from fstlm.grammar.tree import Choice, Grammar, Rule, Slot
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading, tidy
from fstlm.text.tables import Table, column_name, is_number, parse_table

ROOT = "phrase"
_PHRASE_COLUMNS = ("phrase", "phrases", "text", "sentence", "utterance", "name", "names", "entry", "word",
                   "words", "item", "term", "value")  # fmt: skip
_WEIGHT_COLUMNS = ("weight", "weights", "probability", "prob", "count", "frequency", "freq")
_LABEL_COLUMNS = re.compile(r"(.*_)?(id|no|nr|number|code|zip|phone|extension|ext|year|rank|index)\.?|#|")
_TOTALS = ("total", "totals", "grand total", "sum", "summa", "totalt")
_FAILED_NUMBER = re.compile(r"nan|-?inf|n/?a|null|#.+[!?]|.*\d.*\d.*|\W+", re.IGNORECASE)
_COMMENT = re.compile(r"^ *#( .*)?$", re.MULTILINE)
_INNER_TAB = re.compile(r"\S *\t\s*?[^\s]")
_WEIGHT_AFTER_MARK = re.compile(r'.*[^\d\s] *[,;] *"?[\d.,]*\d"?[,;\s]*|.*; *[\d.,]*\d[;\s]*')


def read(path: FilePath, reading: Reading = PLAIN) -> Grammar:
    """A grammar whose sentences are the phrases of a list."""
    name = files.name_of(path)
    return Grammar({ROOT: Rule(read_list(path, reading), True, Place(name))}, (ROOT,), name)


def read_list(path: FilePath, reading: Reading = PLAIN) -> Choice:
    """One phrase a line or a row. A weight stands in a column of its own, and is 1 where it is missing."""
    name, text = files.name_of(path), reading.text(path)
    is_spreadsheet = files.extension(path) in (".csv", ".tsv")
    if not is_spreadsheet and "#" in text:
        text = _COMMENT.sub("", text)
    if is_spreadsheet or _has_columns(text):
        phrases, weights = _from_table(parse_table(text, name, _PHRASE_COLUMNS + _WEIGHT_COLUMNS))
    else:
        phrases, weights = _from_lines(list(filter(None, map(str.strip, text.split("\n")))))
    return _choice(phrases, weights, reading, name)


def bind(
    grammar: Grammar, lists: Mapping[str, FilePath | Iterable[str]], reading: Reading = PLAIN
) -> Grammar:
    """Define or replace the rule of each name: it fills a slot of that name with a phrase of the list.

    Notes the lists that a Home Assistant or GF grammar still leaves open, even if `lists` is empty.
    """
    phrases, places = {}, {}
    for name, source in lists.items():
        _require_fillable(grammar, name)
        if isinstance(source, files.PATH_TYPES):
            phrases[name], places[name] = read_list(source, reading), Place(files.name_of(source))
        else:
            phrases[name] = _choice(list(map(tidy, source)), None, reading, f"<list {name}>")
    sources = (*grammar.sources, *(place.file for place in places.values()))
    if isinstance(grammar, JoinedGrammar):
        filled = grammar.refill(phrases) if phrases else grammar
        if filled.open_lists:
            progress.note(str(filled.open_lists_remark()))
        return replace(filled, depth=grammar.depth, sources=sources).rooted_at(*grammar.roots)
    rules = dict(grammar.rules)
    for name, choice in phrases.items():
        rules[name] = Rule(Slot(name, choice), name in rules and rules[name].public, places.get(name))
    return replace(grammar, rules=rules, sources=sources)


def _require_fillable(grammar: Grammar, name: str) -> None:
    if isinstance(grammar, JoinedGrammar):
        known = set(grammar.fillable)
    else:
        known = {
            *grammar.rules,
            *(one.name for rule in grammar.rules.values() for one in references(rule.body)),
        }
    if name not in known:
        remedy = did_you_mean(name, known, "fstlm info lists the rules")
        raise FstlmError(f"there is no rule {name} that a list can fill", Place(grammar.name), remedy)


def _choice(phrases: list[str], weights: list[float] | None, reading: Reading, name: str) -> Choice:
    spoken = [" ".join(reading.spoken(phrase).split()) for phrase in phrases]
    if not all(spoken):
        weights = weights and [weight for weight, phrase in zip(weights, spoken) if phrase]
        spoken = list(filter(None, spoken))
    if not spoken:
        raise FstlmError("the list is empty", Place(name), "put one phrase on each line")
    if weights and not any(weights):
        raise FstlmError("every weight is zero", Place(name), "give some phrase a weight above zero")
    return Choice(tuple(spoken), tuple(weights) if weights else None)


def _has_columns(text: str) -> bool:
    """Whether a text file is a table. A phrase may hold a comma or a semicolon, so most lines must agree."""
    if "\t" in text and any(_INNER_TAB.search(line) for line in text.split("\n") if "\t" in line):
        return True
    head = [line for line in text[:10_000].split("\n")[:100] if line.strip(" \t,;")]
    return 2 * sum(bool(_WEIGHT_AFTER_MARK.fullmatch(line[-100:])) for line in head) >= max(len(head), 1)


def _from_lines(lines: list[str]) -> tuple[list[str], list[float] | None]:
    """A number after a mere space is a word, unless all lines have probabilities that sum to 1."""
    for side, split in ((0, str.split), (1, str.rsplit)):
        if all(len(parts := split(line, None, 1)) == 2 and is_number(parts[side]) for line in lines):
            pairs = [split(line, None, 1) for line in lines]
            shares = [pair[side].replace(",", ".") for pair in pairs]
            if all(re.fullmatch(r"0?\.\d+|1\.0+", share) for share in shares):
                weights = list(map(float, shares))
                if math.isclose(sum(weights), 1, abs_tol=0.02):
                    return [pair[1 - side] for pair in pairs], weights
    return lines, None


def _from_table(table: Table) -> tuple[list[str], list[float] | None]:
    table = table if table.header else _under_own_header(table)
    if not table.rows:
        return [], None
    phrase, weight = _columns(table)
    phrases = table.cells(phrase)
    if weight is None:
        return phrases, None
    weights = [1.0 if number is None else number for number in table.numbers(weight)]
    if min(weights) < 0:
        place = table.place(weights.index(min(weights)))
        raise FstlmError("the weight is negative", place, "use counts or probabilities, not their logarithms")
    is_total = phrases[-1].casefold().rstrip(":") in _TOTALS and math.isclose(sum(weights), 2 * weights[-1])
    return (phrases[:-1], weights[:-1]) if is_total and len(phrases) > 2 else (phrases, weights)


def _under_own_header(table: Table) -> Table:
    """With names that we do not know, the header is the one full row of words above rows with numbers."""
    head = table.rows[:10]
    first = next((position for position, row in enumerate(head) if any(map(is_number, row))), 0)
    if not first or len(head[0]) < 2 or any(map(all, head[: first - 1])):
        return table
    below = replace(table, rows=table.rows[first:], lines=table.lines[first:])
    if all(head[first - 1]) and not any(map(_FAILED_NUMBER.fullmatch, head[first - 1])):
        return replace(below, header=tuple(map(column_name, head[first - 1])))
    if (
        not all(head[first - 1])
        and table.lines[first] > table.lines[first - 1] + 1
        and all(map(all, below.rows))
    ):
        progress.note(
            f"{table.place(0)}: {head[0][0]!r} is taken as a title, because it stands apart with no weight"
        )
        return below
    return table


def _columns(table: Table) -> tuple[int, int | None]:
    """Which column has the phrases, and which the weights."""
    filled = [column for column in range(len(table.rows[0])) if any(row[column] for row in table.rows)]
    numeric = [column for column in filled if _mostly_numbers(table, column)]
    wordy = [column for column in filled if column not in numeric]
    if table.header:
        return _named_columns(table, table.header, wordy or filled, numeric)
    phrase, *others = wordy + numeric
    if len(others) > 1 or len(wordy) > 1:
        row = next(row for row, cells in enumerate(table.rows) if cells[others[-1]])
        cause = "the row has more than a phrase and a weight"
        remedy = (
            f"put a phrase that holds {table.separator!r} in quotes, or add a header such as phrase,weight"
        )
        raise FstlmError(cause, table.place(row), remedy)
    return phrase, others[0] if others else None


def _named_columns(
    table: Table, header: tuple[str, ...], wordy: list[int], numeric: list[int]
) -> tuple[int, int | None]:
    phrase = next((header.index(name) for name in _PHRASE_COLUMNS if name in header), wordy[0])
    if phrase in numeric and wordy[0] not in numeric and header[phrase] == "value":
        phrase = wordy[0]
    weight = next((header.index(name) for name in _WEIGHT_COLUMNS if name in header), None)
    others = [
        column for column in numeric if column != phrase and not _LABEL_COLUMNS.fullmatch(header[column])
    ]
    if weight is None and len(others) > 1:
        cause = f"{header[others[0]]} and {header[others[1]]} could both be the weights"
        raise FstlmError(cause, Place(table.name), "name one column weight, or remove them")
    if weight is None and others:
        weight = others[0]
        progress.note(f"{table.name}: the column {header[weight]} is taken as the weights")
    return phrase, None if weight == phrase else weight


def _mostly_numbers(table: Table, column: int) -> bool:
    cells = [row[column] for row in table.rows[:1000] if row[column]]
    return 2 * sum(map(is_number, cells)) >= len(cells)
