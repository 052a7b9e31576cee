"""hassil's files, in YAML or JSON, as plain data; how several merge; and where a text stands in them."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from fstlm.base import limits
from fstlm.base.errors import FstlmError, Place

Document = dict[str, Any]  # every scalar is a string, but for JSON's true, false and null
_Kind = TypeVar("_Kind")

_LAYOUT = "hassil's layout is intents: NAME: data: - sentences: [...], beside lists: and expansion_rules:"
_SECTIONS = ("intents", "lists", "expansion_rules", "skip_words", "responses", "settings")
_DECIMAL = re.compile(r"-?\d+\.\d+")


class Unquoted(str):
    """A scalar that YAML or JSON may mean as a number or as null."""

    __slots__ = ()


class File(NamedTuple):
    name: str
    text: str  # tidied


class Source:
    """Files as one `document`. As in hassil, mappings merge, lists are joined, and the last scalar holds."""

    def __init__(self, files: Sequence[File]) -> None:
        self.files, self.name = files, files[0].name
        self.document: Document = {}
        for file in files:
            self.document = _merged(self.document, _document(file, is_alone=len(files) == 1), file)
        if not isinstance(self.document.get("intents"), dict):
            raise FstlmError("there are no intents here", Place(self.name), _LAYOUT)
        self._places: dict[str, Place] = {}

    def place(self, text: str) -> Place:
        """No positions are kept, so this is where the text first occurs; among files, to a string's end."""
        if text not in self._places:
            places = (
                Place(file.name, file.text.count("\n", 0, at) + 1)
                for end in (('"', "'", "\n", "") if self.files[1:] else ("",))
                for file in self.files
                for form in (text, json.dumps(text)[1:-1])
                if (at := file.text.find(form + end)) >= 0
            )
            self._places[text] = next(places, Place(self.name))
        return self._places[text]

    def field(self, owner: object, key: str, kind: type[_Kind]) -> _Kind:
        """`owner[key]`, which must be of this kind. If it is missing, it is empty."""
        if not isinstance(owner, dict):
            raise FstlmError(f"expected a mapping with {key}: in it", self.place(str(owner)))
        value = owner.get(key) or kind()
        if not isinstance(value, kind):
            expected = {"dict": "a mapping", "list": "a list"}.get(kind.__name__, "text; put it in quotes")
            raise FstlmError(
                f"{key} must be {expected}", self.place(value if isinstance(value, str) else key)
            )
        return value


def is_true(value: object) -> bool:
    return str(value).lower() in ("true", "yes", "on")


def value_of(value: object) -> str | None:
    """A slot's value as text: None for null, and JSON for all but strings. `on` and `off` stay words."""
    if isinstance(value, Unquoted):
        if value in ("", "~", "null", "Null", "NULL"):
            return None
        if value.lower() in ("true", "false"):
            return value.lower()
        return str(float(value) if _DECIMAL.fullmatch(value) else value)
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _document(file: File, is_alone: bool) -> Document:
    try:
        document = _parsed(*file)
    except RecursionError:
        raise FstlmError("the file is nested too deeply", Place(file.name)) from None
    if not isinstance(document, dict) or document.keys().isdisjoint(_SECTIONS):
        cause = "there are no intents here" if is_alone else "there are no intents, lists or rules here"
        raise FstlmError(cause, Place(file.name), _LAYOUT)
    if "*" in file.text:
        for count, _ in enumerate(_values(document)):
            if count > limits.ALIAS_VALUES + 20 * len(file.text):
                raise FstlmError(
                    "the YAML aliases expand without measure", Place(file.name), "write them out"
                )
    return document


def _merged(base: Document, new: Document, file: File) -> Document:
    merged = dict(base)
    for key, value in new.items():
        old = base.get(key)
        if not (old and isinstance(old, dict | list)):
            merged[key] = value
        elif isinstance(old, dict) and isinstance(value, dict):
            merged[key] = _merged(old, value, file)
        elif isinstance(old, list) and isinstance(value, list):
            merged[key] = old + value
        elif value:
            cause = f"{key} is a {'mapping' if isinstance(old, dict) else 'list'} in an earlier file only"
            raise FstlmError(cause, Place(file.name), "give it the same form in both")
    return merged


def _parsed(name: str, text: str) -> object:
    """Every scalar stays a string, or YAML would take `on`, `off` and `no` for truth values."""
    if re.match(r'\s*\{\s*"', text):
        try:
            return json.loads(text, parse_int=str, parse_float=Unquoted)
        except json.JSONDecodeError as error:
            place = Place(name, error.lineno, error.colno)
            raise FstlmError(f"this is not JSON: {error.msg}", place) from None
    import yaml

    class Loader(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):  # type: ignore[misc]
        def construct_scalar(self, node: yaml.ScalarNode) -> str:
            return str(node.value) if node.style else Unquoted(node.value)

    try:
        # The C loader would overflow its stack, where its parser only counts.
        depth = 0
        for event in yaml.parse(text, Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > limits.NESTING:
                raise RecursionError
        return _merged_keys(yaml.load(text, Loader), set())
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
