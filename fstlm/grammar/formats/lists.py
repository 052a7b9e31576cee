"""Lists of phrases with optional weights, as grammars of their own or in place of a grammar's rule."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from fstlm.base import progress
from fstlm.base.errors import FstlmError, Place, did_you_mean, listed
from fstlm.grammar.building import sequence_of
from fstlm.grammar.formats.list_columns import Entries, PhrasesInContext, entries_of
from fstlm.grammar.joining import JoinedGrammar
from fstlm.grammar.structure import references
from fstlm.grammar.tree import Choice, Expression, Grammar, Reference, Rule, Slot
from fstlm.text import files, tables
from fstlm.text.corpus import Text
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading, tidy

# A list's file, or its phrases. A phrase may come as a row: a mapping with the same names as a file's header.
PhraseSource = FilePath | Iterable[str | Mapping[str, str]]

ROOT = "phrase"
_SLOT = re.compile(r"<([^<>\s]+)>")
_COMMENT = re.compile(r"^ *#(?: .*)?$", re.MULTILINE)
_TAB_BETWEEN_CELLS = re.compile(r"\S *\t\s*?[^\s]")
# A comma after a digit may be part of a number, as in `10,000` or `may 5, 2020`.
_ENDS_WITH_WEIGHT = re.compile(r'.*[^\d\s] *[,;] *"?[\d.,]*\d"?[,;\s]*|.*; *[\d.,]*\d[;\s]*')
_JSON_STRINGS = re.compile(r'\s*\[\s*"[^"\n]*"\s*(?:,\s*"|\]\s*\Z)')
_PROBABILITY = re.compile(r"0?[.,]\d+|1[.,]0+")


class EmptyListError(FstlmError):
    """A list has no phrases. A class may have none, but a grammar or a slot may not."""


def read(path: FilePath, reading: Reading = PLAIN) -> Grammar:
    """A file that the user calls a list, so that its column of numbers is surely the weights."""
    return parse(reading.text(path), files.name_of(path), reading)


def parse(text: str, name: str, reading: Reading = PLAIN) -> Grammar:
    """`read` for tidied text."""
    return grammar_of(_choice(_entries(text, name, surely_weights=True), name, reading), name)


def read_table(path: FilePath, reading: Reading = PLAIN) -> Grammar | Text:
    """A file that only looks like a list. Without weights it is a corpus, as the same lines in a .txt are."""
    name = files.name_of(path)
    entries = _entries(reading.text(path), name, surely_weights=False)
    if entries.weights is None:
        return Text(list(map(str, _choice(entries, name, PLAIN).items)), reading, label=name)
    return grammar_of(_choice(entries, name, reading), name)


def read_list(path: FilePath, reading: Reading = PLAIN, *, with_context: bool = False) -> Choice:
    """One phrase a line or a row. A weight stands in a column of its own, and is 1 where it is missing."""
    name, surely_weights = files.name_of(path), files.extension(path) == ".list"
    entries = _entries(reading.text(path), name, surely_weights=surely_weights, with_context=with_context)
    return _choice(entries, name, reading)


def holds_slots(text: Text, names: Iterable[str]) -> bool:
    """Whether a text has `<name>` for any of these names. Of a pipe, only the start is looked at."""
    marks = [f"<{name}>" for name in names]
    if isinstance(text.source, files.PATH_TYPES) and files.is_pipe(text.source):
        blocks: Iterable[str] = [text.reading.head(text.source)]
    else:
        blocks = text.blocks()
    return any(mark in block for block in blocks for mark in marks)


def grammar_of(phrases: Choice, name: str) -> Grammar:
    """The grammar whose sentences are the phrases."""
    return Grammar({ROOT: Rule(phrases, public=True, place=Place(name))}, (ROOT,), name)


def bind(grammar: Grammar, lists: Mapping[str, Sequence[PhraseSource]], reading: Reading = PLAIN) -> Grammar:
    """Define or replace the rule of each name, as a slot of that name that takes a phrase of its lists.

    In a grammar that is itself a list of phrases, `<name>` stands for that slot.
    Several lists for one name are one list, end to end. The lists that a Home Assistant or GF grammar
    still leaves open get a note, even if `lists` is empty.
    """
    choices: dict[str, Choice] = {}
    file_names: dict[str, list[str]] = {}
    with_context = isinstance(grammar, JoinedGrammar) and grammar.takes_context
    if lists and grammar.roots == (ROOT,) and len(grammar.rules) == 1:
        grammar = _with_slots(grammar, {reading.spoken(name): name for name in lists})
    for name, sources in lists.items():
        _require_fillable(grammar, name)
        choices[name] = _concatenated([_phrases_for(name, one, reading, with_context) for one in sources])
        file_names[name] = [files.name_of(one) for one in sources if isinstance(one, files.PATH_TYPES)]
    all_files = (*grammar.sources, *(file for names in file_names.values() for file in names))
    if isinstance(grammar, JoinedGrammar):
        filled = grammar.refill(choices) if choices else grammar
        if filled.open_lists:
            progress.note(str(filled.open_lists_remark()))
        filled = replace(filled, depth=grammar.depth, sources=all_files)
        if grammar.roots != grammar.own_roots:
            return filled.rooted_at(*grammar.roots)
        if lost := [root for root in grammar.roots if root not in filled.roots]:
            progress.note(f"{grammar.name}: no entry of the lists has the context for {listed(lost)}")
        return filled
    rules = dict(grammar.rules)
    for name, choice in choices.items():
        place = Place(file_names[name][0]) if file_names[name] else None
        rules[name] = Rule(Slot(name, choice), name in rules and rules[name].public, place)
    return replace(grammar, rules=rules, sources=all_files)


def _with_slots(grammar: Grammar, rules: Mapping[str, str]) -> Grammar:
    """`rules` are the lists' names, by how they are read. Any other, such as `<noise>`, stays a word."""
    others: dict[str, None] = {}

    def with_slots(part: Expression) -> Expression:
        if not (isinstance(part, str) and "<" in part):
            return part
        items: list[Expression] = []
        for number, text in enumerate(_SLOT.split(part)):
            if number % 2 and text not in rules:
                others[text := f"<{text}>"] = None
                items.append(text)
            else:
                items.append(Reference(rules[text]) if number % 2 else text.strip())
        return sequence_of(items)

    grammar = grammar.rewrite(with_slots)
    if others:
        progress.note(f"{grammar.name}: no list is given for {listed(list(others))}, so each is a word")
    return grammar


def _require_fillable(grammar: Grammar, name: str) -> None:
    if isinstance(grammar, JoinedGrammar):
        known = set(grammar.fillable)
    else:
        used = (one.name for rule in grammar.rules.values() for one in references(rule.body))
        known = {*grammar.rules, *used}
    if name not in known:
        remedy = did_you_mean(name, known, f"a list can fill {listed(sorted(known), 20) or 'nothing here'}")
        raise FstlmError(f"there is no rule {name} that a list can fill", Place(grammar.name), remedy)


def _phrases_for(name: str, source: PhraseSource, reading: Reading, with_context: bool) -> Choice:
    if isinstance(source, files.PATH_TYPES):
        return read_list(source, reading, with_context=with_context)
    given, label = list(source), f"<list {name}>"
    if not any(isinstance(entry, Mapping) for entry in given):
        return _choice(Entries(list(map(tidy, map(str, given)))), label, reading)
    phrases, contexts = [], []
    for entry in given:
        row = {key: str(cell) for key, cell in entry.items()} if isinstance(entry, Mapping) else {name: entry}
        if (column := next((one for one in (name, *tables.PHRASE_COLUMNS) if one in row), None)) is None:
            raise FstlmError(
                f"the row {row} has no phrase", Place(label), f"give it the key {name} or phrase"
            )
        phrases.append(tidy(row.pop(column)))
        contexts.append(row)
    return _choice(Entries(phrases, None, contexts if with_context else ()), label, reading)


def _concatenated(choices: list[Choice]) -> Choice:
    if len(choices) == 1:
        return choices[0]
    phrases, weights, contexts = list[Expression](), list[float](), list[Mapping[str, str]]()
    for choice in choices:
        phrases += choice.items
        weights += choice.weights or [1.0] * len(choice.items)
        contexts += choice.contexts if isinstance(choice, PhrasesInContext) else [{}] * len(choice.items)
    return _list_of(phrases, weights if any(choice.weights for choice in choices) else None, contexts)


def _list_of(
    phrases: Sequence[Expression], weights: list[float] | None, contexts: Sequence[Mapping[str, str]]
) -> Choice:
    parts = tuple(phrases), tuple(weights) if weights else None
    return PhrasesInContext(*parts, tuple(contexts)) if any(contexts) else Choice(*parts)


def _entries(text: str, name: str, *, surely_weights: bool, with_context: bool = False) -> Entries:
    text = tables.without_code_fence(text)
    if files.extension(name) == ".json" or _JSON_STRINGS.match(text):
        return Entries(_json_phrases(text, name))
    is_spreadsheet = files.extension(name) in tables.EXTENSIONS
    if not is_spreadsheet and "#" in text:
        text, comments = _COMMENT.subn("", text)
        _note_left_out(name, comments, "lines that start with # are comments")
    if not (is_spreadsheet or _has_columns(text)):
        lines = list(filter(None, map(str.strip, text.split("\n"))))
        return _with_probabilities(lines) or Entries(lines)
    table = tables.parse_table(text, name, tables.PHRASE_COLUMNS + tables.WEIGHT_COLUMNS)
    entries = entries_of(table, surely_weights=surely_weights, with_context=with_context)
    if not (table.header or entries.weights) and entries.phrases:
        _note_possible_header(entries.phrases[0], name)
    return entries


def _json_phrases(text: str, name: str) -> list[str]:
    remedy = 'give an array of strings, as in ["new york", "boston"], or a table with a column of weights'
    try:
        phrases = json.loads(text)
    except json.JSONDecodeError as error:
        raise FstlmError(f"this is not JSON: {error.msg}", Place(name, error.lineno), remedy) from error
    if not (isinstance(phrases, list) and all(isinstance(phrase, str) for phrase in phrases)):
        raise FstlmError("this JSON is not a list of phrases", Place(name), remedy)
    return list(map(tidy, phrases))


def _note_possible_header(first: str, name: str) -> None:
    """Nothing tells `city` at the top of city.csv from `yes` at the top of yes.csv."""
    word = tables.column_name(first)
    if Path(name).name.partition(".")[0].casefold() in (word, f"{word}s", f"{word[:-1]}ies"):
        progress.note(f"{name}: {first!r} is taken as a phrase; if it is a header, call it phrase")


def _has_columns(text: str) -> bool:
    """Whether a text file is a table. A phrase may hold a comma or a semicolon, so most lines must agree."""
    if "\t" in text and any(_TAB_BETWEEN_CELLS.search(line) for line in text.split("\n") if "\t" in line):
        return True
    head = [line for line in text[:10_000].split("\n")[:100] if line.strip(" \t,;")]
    weighted = sum(bool(_ENDS_WITH_WEIGHT.fullmatch(line[-100:])) for line in head)
    return 2 * weighted >= max(len(head), 1) or bool(tables.R_TABLE.match(text))


def _with_probabilities(lines: list[str]) -> Entries | None:
    """A number beside a mere space is a word, unless all lines start or end with one and they sum to 1."""
    for side, split in ((0, str.split), (1, str.rsplit)):
        if all(
            len(parts := split(line, None, 1)) == 2 and _PROBABILITY.fullmatch(parts[side]) for line in lines
        ):
            pairs = [split(line, None, 1) for line in lines]
            weights = [float(pair[side].replace(",", ".")) for pair in pairs]
            if math.isclose(sum(weights), 1, abs_tol=0.02):
                return Entries([pair[1 - side] for pair in pairs], weights)
    return None


def _choice(entries: Entries, name: str, reading: Reading) -> Choice:
    phrases = [" ".join(reading.spoken(phrase).split()) for phrase in entries.phrases]
    weights, contexts = entries.weights, entries.contexts
    if not any(phrases):
        raise EmptyListError("the list is empty", Place(name), "put one phrase on each line")
    if wordless := phrases.count(""):
        _note_left_out(name, wordless, "entries with no words are left out")
        weights = weights and [weight for weight, phrase in zip(weights, phrases) if phrase]
        contexts = [context for context, phrase in zip(contexts, phrases) if phrase]
        phrases = list(filter(None, phrases))
    if not weights:
        return _list_of(phrases, None, contexts)
    if not any(weights):
        raise FstlmError("every weight is zero", Place(name), "give some phrase a weight above zero")
    _note_left_out(name, weights.count(0), "phrases with the weight 0 can never be said")
    return _list_of(phrases, weights, contexts)


def _note_left_out(name: str, count: int, reason: str) -> None:
    if count:
        progress.note(f"{name}: {reason}: {count:,}")
