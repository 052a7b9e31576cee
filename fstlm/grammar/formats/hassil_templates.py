"""From hassil's templates and lists to rules whose strings are pieces of words, as hassil has them."""

import json
import re
from collections import ChainMap
from collections.abc import Mapping
from functools import lru_cache
from itertools import permutations
from typing import Any, NamedTuple, TypeVar

from fstlm.base import limits, progress
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.building import Names, sequence_of
from fstlm.grammar.tree import (
    NULL,
    Choice,
    Expression,
    Reference,
    Repeat,
    Rule,
    Sequence,
    Slot,
    Tag,
    Wildcard,
)
from fstlm.text.reading import Reading, split_words, tidy

RUN_TIME_LISTS = ("name", "area", "floor")  # Home Assistant supplies these from the user's home
_WRITTEN_WITHOUT_SPACES = ("ja", "km", "lo", "my", "th", "yue", "zh")  # each piece is then a word
_LONGEST_ENDING = 4
_PERMUTED = 6
_DIGITS_WEIGHT = 0.01  # typed commands have digits, but a recognizer hears words
_RANGE = 100_000
_FRACTIONS = {"": (), "halves": (5,), "tenths": range(1, 10)}
# Any words, any one word, and the end of a piece that is part of the wildcard after it.
_ANY, _ONE, _IN_WILDCARD = "\x01", "\x02", "\x03"
_WILD = re.compile("[\x01-\x03]")
_SPACES = re.compile(r"[\x00-\x20]+")
_Kind = TypeVar("_Kind")

Document = dict[str, Any]  # as YAML or JSON gives it, with every scalar a string


class WordPieces:
    """hassil's spelling: strings run together unless a space parts them. The state is the end of a word."""

    clear = ""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading

    def need(self, text: str, before: int) -> int:
        return int(text[-1] != " ") if text else before

    def spell(self, text: str, state: str, need: int) -> tuple[Expression, str]:
        whole, held = text + state, ""
        if need:
            held, _, whole = whole.partition(" ")
            if _WILD.search(held):
                held, whole = _IN_WILDCARD, f"{held} {whole}"
            elif len(held) > 1000:
                raise FstlmError("a rule adds to one word without end", remedy="put a space in its recursion")
        if _WILD.search(whole):
            return sequence_of([self._word(word) for word in whole.split(" ")]), held
        return " ".join(self.reading.spoken(whole).split()), held

    def _word(self, word: str) -> Expression:
        # A compound such as {name}timer stays one word, or else it would match every sentence.
        if _ANY in word and len(word) <= 1 + _LONGEST_ENDING:
            return Repeat(Wildcard(), 1)
        if _ONE in word or _ANY in word:
            return Wildcard()
        return NULL if _IN_WILDCARD in word else self.reading.spoken(word).strip()


class _Scope(NamedTuple):
    """The definitions in force. `block` tells apart the blocks that have their own."""

    rules: Mapping[str, Any]
    lists: Mapping[str, Any]
    block: int = 0


class Translation:
    """The rules of a hassil document, with `lists` in place of the lists and rules of the same names."""

    def __init__(self, document: dict[str, Any], text: str, name: str, lists: Mapping[str, Choice]) -> None:
        self.text, self.name, self.bound = text, name, lists
        self.language = self._field(document, "language", str)
        self.spaced = _is_true(self._field(document, "settings", dict).get("ignore_whitespace"))
        self.spaced |= re.split("[-_]", self.language)[0] in _WRITTEN_WITHOUT_SPACES
        self.top = self._scope(document, _Scope({}, {}), 0)
        self.rules: dict[str, Rule] = {}
        self.intents: list[str] = []
        self.open_lists: dict[str, None] = {}
        self.fillable = {*self.top.rules, *self.top.lists}
        self._names: dict[tuple[object, ...], str] = {}
        # Intents and lists have the first claim to their names: Swedish has both {name} and <name>.
        self._taken = Names([*document["intents"], *self.top.lists, *RUN_TIME_LISTS, *lists])
        self._listed = {*self.top.lists, *re.findall(r"\{([^{}:\s\"]+)[:}]", text)}
        try:
            for intent in document["intents"]:
                self._intent(intent, self._field(document["intents"], intent, dict))
            for rule in self.top.rules:
                if not any(key[:2] == ("rule", rule) for key in self._names):
                    self._rule(rule, self.top, "")
        except RecursionError:
            cause = f"brackets or rules are nested over {limits.NESTING} deep"
            raise FstlmError(cause, Place(name)) from None
        if not self.intents:
            raise FstlmError("no intent has any sentences", Place(name), "list them under data: - sentences:")

    def _place(self, text: str) -> Place:
        """The parsers keep no positions, so this is where the text first occurs."""
        found = next(
            (at for form in (text, json.dumps(text)[1:-1]) if (at := self.text.find(form)) >= 0), None
        )
        return Place(self.name, None if found is None else self.text.count("\n", 0, found) + 1)

    def _field(self, owner: Any, key: str, kind: type[_Kind]) -> _Kind:
        if not isinstance(owner, dict):
            raise FstlmError(f"expected a mapping with {key}: in it", self._place(str(owner)))
        value = owner.get(key) or kind()
        if not isinstance(value, kind):
            expected = {"dict": "a mapping", "list": "a list"}.get(kind.__name__, "text; put it in quotes")
            raise FstlmError(
                f"{key} must be {expected}", self._place(value if isinstance(value, str) else key)
            )
        return value

    def _scope(self, owner: dict[str, Any], outer: _Scope, block: int) -> _Scope:
        rules, lists = self._field(owner, "expansion_rules", dict), self._field(owner, "lists", dict)
        if not rules and not lists:
            return outer
        return _Scope(ChainMap(rules, dict(outer.rules)), ChainMap(lists, dict(outer.lists)), block)

    def _intent(self, intent: str, definition: dict[str, Any]) -> None:
        templates = []
        for block in self._field(definition, "data", list):
            scope = self._scope(block, self.top, id(block))
            fixed = [
                Slot(slot, NULL, _value(value)) for slot, value in self._field(block, "slots", dict).items()
            ]
            for template in self._field(block, "sentences", list):
                templates.append(Sequence((self._template(template, scope), " ", *fixed)))
        if templates:
            self.intents.append(intent)
            self.rules[intent] = Rule(
                Sequence((Tag(intent), Choice(tuple(templates)))), True, self._place(intent)
            )

    def _template(self, template: Any, scope: _Scope) -> Expression:
        from hassil.parser import ParseError

        if not isinstance(template, str):
            place = self._place(str(next(iter(template or [""]))))
            raise FstlmError("a template must be text", place, "put it in quotes if it starts with [ or {")
        try:
            return self._expression(_parse(template), scope, template)
        except (ParseError, AssertionError):
            cause = f"the brackets of {template!r} do not pair up, or hold nothing"
            raise FstlmError(
                cause, self._place(template), "write a bracket that is a letter as \\("
            ) from None

    def _expression(self, node: Any, scope: _Scope, template: str) -> Expression:
        from hassil import expression as kinds

        if isinstance(node, kinds.TextChunk):
            return self._piece(node.original_text)
        if isinstance(node, kinds.RuleReference):
            return self._rule(node.rule_name, scope, template)
        if isinstance(node, kinds.ListReference):
            return self._list(node.list_name, node.slot_name, scope, template)
        items = tuple([self._expression(item, scope, template) for item in node.items])
        if isinstance(node, kinds.Permutation):
            if len(items) > _PERMUTED:
                cause = f"{len(items)} parts in any order are too many; the limit is {_PERMUTED}"
                raise FstlmError(cause, self._place(template))
            return Choice(tuple(map(Sequence, permutations(items))))
        if isinstance(node, kinds.Alternative):
            return Choice((Choice(items[:-1]), NULL)) if node.is_optional else Choice(items)
        return items[0] if len(items) == 1 else Sequence(items)

    def _piece(self, text: str) -> str:
        return self._spaced(_SPACES.sub(" ", tidy(text)))

    def _spaced(self, text: str) -> str:
        return f" {text} " if self.spaced else text

    def _rule(self, name: str, scope: _Scope, template: str) -> Expression:
        if name not in scope.rules:
            return self._undefined(name, template)
        self.fillable.add(name)
        key = ("rule", name, scope.block)
        if key not in self._names:
            is_filled = name in self.bound and name not in self._listed
            is_own = is_filled and name not in self.rules
            stem = f"{name}_rule" if name in self._listed else name
            self._names[key] = rule = name if is_own else self._taken.new(stem)
            body = self._filled(name, name) if is_filled else self._template(scope.rules[name], scope)
            self.rules[rule] = Rule(body, place=self._place(str(scope.rules[name])))
        return Reference(self._names[key])

    def _undefined(self, name: str, template: str) -> Expression:
        """A reference that is left for the compiler to report, unless a list is bound to it."""
        self.fillable.add(name)
        if name in self.bound:
            return self._list(name, name, self.top, template)
        return Reference(name if name not in self._taken else f"<{name}>", self._place(template))

    def _list(self, name: str, slot: str, scope: _Scope, template: str) -> Expression:
        inline = re.fullmatch(r"(-?\d+)\.\.(-?\d+)(?:,(\d+))?", name)
        definition: Any
        if inline:
            definition = {"range": {"from": inline[1], "to": inline[2], "step": inline[3]}}
        elif name in scope.lists or name in self.bound or name in RUN_TIME_LISTS:
            definition = scope.lists.get(name)
        else:
            return self._undefined(name, template)
        self.fillable.add(name)
        key = ("list", name, slot, scope.block)
        if key not in self._names:
            is_first = not inline and not any(other[:2] == key[:2] for other in self._names)
            if is_free := name not in self.rules and name not in self.intents:
                self._taken.reserve(name)
            self._names[key] = rule = name if is_first and is_free else self._taken.new(slot)
            if name in self.bound:
                body = self._filled(name, slot)
            elif definition is None:
                body, self.open_lists[name] = Slot(slot, self._spaced(_ONE)), None
            else:
                body = self._list_body(name, slot, definition, scope)
            self.rules[rule] = Rule(body, place=self._place(name))
        return Reference(self._names[key])

    def _filled(self, name: str, slot: str) -> Expression:
        body = Slot(slot, self.bound[name])
        return Sequence((" ", body, " ")) if self.spaced else body

    def _list_body(self, name: str, slot: str, definition: Any, scope: _Scope) -> Expression:
        if values := self._field(definition, "values", list):
            return Choice(tuple(self._list_value(slot, value, scope) for value in values))
        if limit := self._field(definition, "range", dict):
            return self._range(name, slot, limit)
        if _is_true(definition.get("wildcard")):
            return Slot(slot, self._spaced(_ANY))
        if "values" in definition:
            return Choice(())
        raise FstlmError(f"the list {name} has no values, range or wildcard", self._place(name))

    def _list_value(self, slot: str, value: Any, scope: _Scope) -> Expression:
        from hassil.util import is_template

        said, meant = (
            (value, None) if isinstance(value, str) else (self._field(value, "in", str), value.get("out"))
        )
        if is_template(said):
            return Slot(slot, self._template(said, scope), None if meant is None else _value(meant))
        return Slot(slot, self._piece(said.strip()), said if meant is None else _value(meant))

    def _range(self, name: str, slot: str, limit: dict[str, Any]) -> Expression:
        try:
            whole = range(int(limit["from"]), int(limit["to"]) + 1, int(limit.get("step") or 1))
            tenths, multiplier = _FRACTIONS[limit.get("fractions") or ""], float(limit.get("multiplier") or 1)
        except (KeyError, ValueError, TypeError):
            whole = range(0)
        if not whole or whole.step < 0 or whole[_RANGE // (1 + len(tenths)) :]:
            remedy = f"give whole numbers for from, to and step, with 1 to {_RANGE:,} values between them"
            raise FstlmError(f"the range {name} cannot be spelled out", self._place(name), remedy)
        numbers = [number for start in whole for number in (start, *(start + tenth / 10 for tenth in tenths))]
        language = str(limit.get("words_language") or self.language) * _is_true(limit.get("words", True))
        options = []
        for number in numbers:
            forms = _number_words(number, language) if language else ()
            said = Choice(tuple(map(self._piece, forms or (str(number),))))
            if forms and _is_true(limit.get("digits", True)):
                said = Choice((*said.items, self._piece(str(number))), (*[1] * len(forms), _DIGITS_WEIGHT))
            options.append(Slot(slot, said, f"{number * multiplier:.12g}"))
        return Choice(tuple(options))


@lru_cache(maxsize=1 << 14)
def _parse(template: str) -> Any:
    from hassil.parse_expression import parse_sentence

    return parse_sentence(template).expression if template.strip() else parse_sentence("[ ]").expression


@lru_cache(maxsize=1 << 14, typed=True)
def _number_words(number: float, language: str) -> tuple[str, ...]:
    """Every gender and case of a number, with its hyphens and without them, as hassil accepts it."""
    from unicode_rbnf.engine import RbnfError

    try:
        forms = (
            _speller(language).format_number(number).text_by_ruleset.values() if _speller(language) else ()
        )
    except (RbnfError, ValueError):
        return ()
    return tuple(
        dict.fromkeys(
            " ".join(split_words(text)) for form in forms for text in (form, form.replace("-", " "))
        )
    )


@lru_cache
def _speller(language: str) -> Any:
    from hassil.numbers import get_rbnf_engine

    try:
        return get_rbnf_engine(language)
    except ValueError:
        progress.note(f"hassil cannot spell numbers in the language {language}, so ranges are in digits")
        return None


def _is_true(value: object) -> bool:
    return str(value).lower() in ("true", "yes", "on")


def _value(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
