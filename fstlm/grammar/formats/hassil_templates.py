"""From hassil's templates and lists to rules whose strings are pieces of words, as hassil has them."""

import json
import re
from collections import ChainMap
from collections.abc import Mapping
from functools import lru_cache
from itertools import permutations
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from fstlm.base import limits
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.building import Names
from fstlm.grammar.formats.hassil_spelling import ANY_ONE_WORD, ANY_WORDS, number_words
from fstlm.grammar.tree import (
    NULL,
    Choice,
    Expression,
    Reference,
    Rule,
    Sequence,
    Slot,
    Tag,
)
from fstlm.text.reading import tidy

if TYPE_CHECKING:
    from hassil.expression import Expression as TemplateNode

Document = dict[str, Any]  # as YAML or JSON gives it, with every number a string
_Kind = TypeVar("_Kind")

RUN_TIME_LISTS = ("name", "area", "floor")  # Home Assistant supplies these from the user's home
_WRITTEN_WITHOUT_SPACES = ("ja", "km", "lo", "my", "th", "yue", "zh")  # each piece is then a word
_MOST_PERMUTED = 6
_MOST_NUMBERS = 100_000  # in one range
_DIGITS_WEIGHT = 0.01  # typed commands have digits, but a recognizer hears words
_TENTHS = {"": (), "halves": (5,), "tenths": range(1, 10)}  # that a range's `fractions` add to each number
_SPACES = re.compile(r"[\x00-\x20]+")


class _Scope(NamedTuple):
    """The expansion rules and lists in force. `block` tells apart the blocks that have their own."""

    rules: Mapping[str, object]
    lists: Mapping[str, object]
    block: int = 0


class Translation:
    """The rules of a hassil document, with `lists` in place of the lists and rules of the same names.

    Each intent becomes a public rule. An expansion rule becomes one rule for each scope that uses it, and a
    list one for each scope and slot. `text` is the document as written, for the lines in messages.
    """

    def __init__(self, document: Document, text: str, name: str, lists: Mapping[str, Choice]) -> None:
        self.text, self.name, self.bound = text, name, lists
        self.language = self._field(document, "language", str)
        self.pieces_are_words = _is_true(self._field(document, "settings", dict).get("ignore_whitespace"))
        self.pieces_are_words |= re.split("[-_]", self.language)[0] in _WRITTEN_WITHOUT_SPACES
        self.top = self._scope(document, _Scope({}, {}), 0)
        self.rules: dict[str, Rule] = {}
        self.intents: list[str] = []
        self.open_lists: list[str] = []  # run-time lists that nothing fills
        self.fillable = {*self.top.rules, *self.top.lists}
        # What each has become in `rules`: by its name, then by its scope's block, with a list's slot.
        self._expansion_rules: dict[str, dict[int, str]] = {}
        self._list_rules: dict[str, dict[tuple[int, str], str]] = {}
        # Intents and lists have the first claim to their names: Swedish has both {name} and <name>.
        self._taken = Names([*document["intents"], *self.top.lists, *RUN_TIME_LISTS, *lists])
        self._list_names = {*self.top.lists, *re.findall(r"\{([^{}:\s\"]+)[:}]", text)}
        try:
            for intent in document["intents"]:
                self._intent(intent, self._field(document["intents"], intent, dict))
            for rule in self.top.rules:
                if rule not in self._expansion_rules:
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

    def _field(self, owner: object, key: str, kind: type[_Kind]) -> _Kind:
        """`owner[key]`, which must be of this kind. If it is missing, it is empty."""
        if not isinstance(owner, dict):
            raise FstlmError(f"expected a mapping with {key}: in it", self._place(str(owner)))
        value = owner.get(key) or kind()
        if not isinstance(value, kind):
            expected = {"dict": "a mapping", "list": "a list"}.get(kind.__name__, "text; put it in quotes")
            raise FstlmError(
                f"{key} must be {expected}", self._place(value if isinstance(value, str) else key)
            )
        return value

    def _scope(self, owner: Document, outer: _Scope, block: int) -> _Scope:
        rules, lists = self._field(owner, "expansion_rules", dict), self._field(owner, "lists", dict)
        if not rules and not lists:
            return outer
        return _Scope(ChainMap(rules, dict(outer.rules)), ChainMap(lists, dict(outer.lists)), block)

    def _intent(self, intent: str, definition: Document) -> None:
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

    def _template(self, template: object, scope: _Scope) -> Expression:
        from hassil.parser import ParseError

        if not isinstance(template, str):
            start = next(iter(template), "") if isinstance(template, list | dict) else template
            place = self._place(str(start))
            raise FstlmError("a template must be text", place, "put it in quotes if it starts with [ or {")
        try:
            return self._expression(_parse(template), scope, template)
        except (ParseError, AssertionError):
            cause = f"the brackets of {template!r} do not pair up, or hold nothing"
            raise FstlmError(
                cause, self._place(template), "write a bracket that is a letter as \\("
            ) from None

    def _expression(self, node: "TemplateNode", scope: _Scope, template: str) -> Expression:
        from hassil import expression as kinds

        if isinstance(node, kinds.TextChunk):
            return self._piece(node.original_text)
        if isinstance(node, kinds.RuleReference):
            return self._rule(node.rule_name, scope, template)
        if isinstance(node, kinds.ListReference):
            return self._list(node.list_name, node.slot_name, scope, template)
        assert isinstance(node, kinds.Group)
        items = tuple([self._expression(item, scope, template) for item in node.items])
        if isinstance(node, kinds.Permutation):
            if len(items) > _MOST_PERMUTED:
                cause = f"{len(items)} parts in any order are too many; the limit is {_MOST_PERMUTED}"
                raise FstlmError(cause, self._place(template))
            return Choice(tuple(map(Sequence, permutations(items))))
        if isinstance(node, kinds.Alternative):
            return Choice((Choice(items[:-1]), NULL)) if node.is_optional else Choice(items)
        return items[0] if len(items) == 1 else Sequence(items)

    def _piece(self, text: str) -> str:
        return self._spaced(_SPACES.sub(" ", tidy(text)))

    def _spaced(self, text: str) -> str:
        return f" {text} " if self.pieces_are_words else text

    def _rule(self, name: str, scope: _Scope, template: str) -> Expression:
        """A reference for `<name>`. The rule is translated when it is first met in a scope."""
        if name not in scope.rules:
            return self._undefined(name, template)
        self.fillable.add(name)
        by_block = self._expansion_rules.setdefault(name, {})
        if scope.block not in by_block:
            is_filled = name in self.bound and name not in self._list_names
            if is_filled and name not in self.rules:
                rule = name
            else:
                rule = self._taken.new(f"{name}_rule" if name in self._list_names else name)
            by_block[scope.block] = rule  # before the body, which may refer to it
            body = self._filled(name, name) if is_filled else self._template(scope.rules[name], scope)
            self.rules[rule] = Rule(body, place=self._place(str(scope.rules[name])))
        return Reference(by_block[scope.block])

    def _undefined(self, name: str, template: str) -> Expression:
        """A reference that is left for the compiler to report, unless a list is bound to it."""
        self.fillable.add(name)
        if name in self.bound:
            return self._list(name, name, self.top, template)
        return Reference(name if name not in self._taken else f"<{name}>", self._place(template))

    def _list(self, name: str, slot: str, scope: _Scope, template: str) -> Expression:
        """A reference for `{name:slot}`, where the name may be a range such as `0..100,5`."""
        definition: object
        if inline := re.fullmatch(r"(-?\d+)\.\.(-?\d+)(?:,(\d+))?", name):
            definition = {"range": {"from": inline[1], "to": inline[2], "step": inline[3]}}
        elif name in scope.lists or name in self.bound or name in RUN_TIME_LISTS:
            definition = scope.lists.get(name)
        else:
            return self._undefined(name, template)
        self.fillable.add(name)
        by_use, use = self._list_rules.setdefault(name, {}), (scope.block, slot)
        if use not in by_use:
            if is_free := name not in self.rules and name not in self.intents:
                self._taken.reserve(name)
            keeps_name = is_free and not inline and not by_use
            by_use[use] = name if keeps_name else self._taken.new(slot)
            if name in self.bound:
                body = self._filled(name, slot)
            elif definition is None:
                body = self._open_list(name, slot)
            else:
                body = self._list_body(name, slot, definition, scope)
            self.rules[by_use[use]] = Rule(body, place=self._place(name))
        return Reference(by_use[use])

    def _open_list(self, name: str, slot: str) -> Expression:
        if name not in self.open_lists:
            self.open_lists.append(name)
        return Slot(slot, self._spaced(ANY_ONE_WORD))

    def _filled(self, name: str, slot: str) -> Expression:
        body = Slot(slot, self.bound[name])
        return Sequence((" ", body, " ")) if self.pieces_are_words else body

    def _list_body(self, name: str, slot: str, definition: object, scope: _Scope) -> Expression:
        if values := self._field(definition, "values", list):
            return Choice(tuple(self._list_value(slot, value, scope) for value in values))
        if limit := self._field(definition, "range", dict):
            return self._range(name, slot, limit)
        if isinstance(definition, dict) and _is_true(definition.get("wildcard")):
            return Slot(slot, self._spaced(ANY_WORDS))
        if isinstance(definition, dict) and "values" in definition:
            return Choice(())
        raise FstlmError(f"the list {name} has no values, range or wildcard", self._place(name))

    def _list_value(self, slot: str, value: object, scope: _Scope) -> Expression:
        """A value is its words, or a mapping from the words `in` to the slot's value `out`."""
        from hassil.util import is_template

        said = value if isinstance(value, str) else self._field(value, "in", str)
        meant = value.get("out") if isinstance(value, dict) else None
        if is_template(said):
            return Slot(slot, self._template(said, scope), None if meant is None else _value(meant))
        return Slot(slot, self._piece(said.strip()), said if meant is None else _value(meant))

    def _range(self, name: str, slot: str, fields: Document) -> Expression:
        try:
            numbers, multiplier = _numbers_in(fields), float(fields.get("multiplier") or 1)
        except (KeyError, ValueError, TypeError):
            remedy = (
                f"give whole numbers for from, to and step, with 1 to {_MOST_NUMBERS:,} values between them"
            )
            raise FstlmError(f"the range {name} cannot be spelled out", self._place(name), remedy) from None
        language = str(fields.get("words_language") or self.language)
        has_words, has_digits = (_is_true(fields.get(key, True)) for key in ("words", "digits"))
        options = []
        for number in numbers:
            forms = number_words(number, language) if language and has_words else ()
            said = Choice(tuple(map(self._piece, forms or (str(number),))))
            if forms and has_digits:
                said = Choice((*said.items, self._piece(str(number))), (*[1] * len(forms), _DIGITS_WEIGHT))
            options.append(Slot(slot, said, f"{number * multiplier:.12g}"))
        return Choice(tuple(options))


def _numbers_in(fields: Document) -> list[float]:
    """The numbers of a range. Raises ValueError if there are none, or too many."""
    whole = range(int(fields["from"]), int(fields["to"]) + 1, int(fields.get("step") or 1))
    tenths = _TENTHS[fields.get("fractions") or ""]
    surplus = whole[_MOST_NUMBERS // (1 + len(tenths)) :]  # len() fails on a huge range
    if not whole or whole.step < 0 or surplus:
        raise ValueError
    return [number for start in whole for number in (start, *(start + tenth / 10 for tenth in tenths))]


@lru_cache(maxsize=1 << 14)
def _parse(template: str) -> "TemplateNode":
    from hassil.parse_expression import parse_sentence

    return parse_sentence(template if template.strip() else "[ ]").expression


def _is_true(value: object) -> bool:
    return str(value).lower() in ("true", "yes", "on")


def _value(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
