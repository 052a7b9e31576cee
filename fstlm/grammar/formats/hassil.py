"""Home Assistant's sentence templates, in YAML or JSON, parsed by the hassil library."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import partial

from fstlm.base import limits
from fstlm.base.errors import FstlmError, Place, import_extra
from fstlm.grammar.formats.hassil_spelling import WordPieces
from fstlm.grammar.formats.hassil_templates import Document, Translation
from fstlm.grammar.joining import JoinedGrammar, TooManyError, join_words
from fstlm.grammar.structure import references
from fstlm.grammar.tree import Choice
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading

_LAYOUT = "hassil's layout is intents: NAME: data: - sentences: [...], beside lists: and expansion_rules:"


def read(path: FilePath, reading: Reading = PLAIN) -> JoinedGrammar:
    """One public rule for each intent. Names, areas and floors are any one word until a list fills them."""
    return parse(reading.text(path), files.name_of(path), reading)


def parse(text: str, name: str, reading: Reading = PLAIN) -> JoinedGrammar:
    """`read` for tidied text."""
    import_extra("hassil", "hassil")
    return _grammar(_document(text, name), text, name, reading, {}, {})


def _grammar(
    document: Document,
    text: str,
    name: str,
    reading: Reading,
    earlier_lists: Mapping[str, Choice],
    new_lists: Mapping[str, Choice],
) -> JoinedGrammar:
    lists = {**earlier_lists, **new_lists}
    translation = Translation(document, text, name, lists)
    rules, roots = translation.rules, tuple(translation.intents)
    used = {one.name for rule in rules.values() for one in references(rule.body)}
    unused = [rule for rule in rules if rule not in used]  # they are kept, for --rule and for `check`
    try:
        joined = join_words(rules, [*roots, *unused], WordPieces(reading))
    except TooManyError:
        cause = "the parts that are written without a space between them make too many different words"
        remedy = "put spaces between words, or set ignore_whitespace under settings"
        raise FstlmError(cause, Place(name), remedy) from None
    return JoinedGrammar(
        joined,
        roots,
        name,
        translation.language or None,
        open_lists=tuple(translation.open_lists),
        fillable=frozenset(translation.fillable),
        refill=partial(_grammar, document, text, name, reading, lists),
    )


def _document(text: str, name: str) -> Document:
    try:
        document = _parsed(text, name)
    except RecursionError:
        raise FstlmError("the file is nested too deeply", Place(name)) from None
    if not isinstance(document, dict) or not isinstance(document.get("intents"), dict):
        raise FstlmError("there are no intents here", Place(name), _LAYOUT)
    for count, _ in enumerate(_values(document)):
        if count > limits.ALIAS_VALUES + 20 * len(text):
            raise FstlmError("the YAML aliases expand without measure", Place(name), "write them out")
    return document


def _parsed(text: str, name: str) -> object:
    """Every scalar stays a string, or YAML would take `on`, `off` and `no` for truth values."""
    import yaml

    if re.match(r'\s*\{\s*"', text):
        try:
            return json.loads(text, parse_int=str, parse_float=str)
        except json.JSONDecodeError as error:
            raise FstlmError(
                f"this is not JSON: {error.msg}", Place(name, error.lineno, error.colno)
            ) from None
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    try:
        # The C loader would overflow its stack, where its parser only counts.
        depth = 0
        for event in yaml.parse(text, loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > limits.NESTING:
                raise RecursionError
        return _merged_keys(yaml.load(text, loader), set())
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = Place(name, mark.line + 1, mark.column + 1) if mark else Place(name)
        cause = f"this is not YAML: {getattr(error, 'problem', None) or getattr(error, 'reason', error)}"
        raise FstlmError(cause, place, "put each template in quotes, and indent with spaces") from None


def _merged_keys(value: object, seen: set[int]) -> object:
    """Apply YAML's `<<` keys in place, which the loader of plain strings leaves alone."""
    if isinstance(value, dict | list) and id(value) not in seen:
        seen.add(id(value))
        for item in value.values() if isinstance(value, dict) else value:
            _merged_keys(item, seen)
        if isinstance(value, dict) and "<<" in value:
            bases = value.pop("<<")
            for base in bases if isinstance(bases, list) else [bases]:
                if isinstance(base, dict):
                    value.update({**base, **value})
    return value


def _values(document: object) -> Iterator[object]:
    """Every value in the document, as many times as aliases repeat it."""
    pending = [document]
    while pending:
        yield (value := pending.pop())
        if isinstance(value, dict | list):
            pending.extend(value.values() if isinstance(value, dict) else value)
