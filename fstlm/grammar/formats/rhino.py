"""Picovoice Rhino's contexts, in the YAML that its console exports."""

import string
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, ClassVar

from fstlm.base import limits
from fstlm.base.errors import FstlmError, Place, did_you_mean
from fstlm.grammar.building import choice_of, sequence_of
from fstlm.grammar.builtin.english import spelled
from fstlm.grammar.formats.scanning import Module, token_pattern
from fstlm.grammar.formats.substitutions import substituted
from fstlm.grammar.formats.templates import TemplateScanner, intents_grammar, list_rule
from fstlm.grammar.tree import Expression, Grammar, Rule, Slot, optional
from fstlm.text import tables
from fstlm.text.reading import tidy

if TYPE_CHECKING:
    from yaml import Node

_SECTIONS = ("expressions", "slots", "macros")
_LAYOUT = "Rhino's layout is context: expressions: INTENT: [...], with slots: and macros: beside expressions:"
_QUOTE = 'put each expression in quotes, as in - "[turn, switch] on", and indent with spaces'


def _integers(stop: int) -> dict[str, str]:
    return {spelled(number): str(number) for number in range(stop)}


def _ordinals(stop: int) -> dict[str, str]:
    words = {number: spelled(number, ordinal=True) for number in range(1, stop)}
    return {said: f"{number}{said[-2:]}" for number, said in words.items()}


def _percents() -> dict[str, str]:
    numbers = {**_integers(100), "one hundred": "100", "a hundred": "100"}
    return {f"{said} percent": f"{value}%" for said, value in numbers.items()}


def _letters() -> dict[str, str]:
    return {letter: letter for letter in string.ascii_lowercase}


# For each built-in slot type, the value of each of its phrases.
_BUILT_IN: dict[str, Callable[[], dict[str, str]]] = {
    "pv.Alphabetic": _letters,
    "pv.Alphanumeric": lambda: {**_letters(), **_integers(10)},
    "pv.Percent": _percents,
    "pv.SingleDigitInteger": lambda: _integers(10),
    "pv.SingleDigitOrdinal": lambda: _ordinals(10),
    "pv.TwoDigitInteger": lambda: _integers(100),
    "pv.TwoDigitOrdinal": lambda: _ordinals(100),
}


def parse(text: str, name: str) -> Grammar:
    """One public rule for each intent, from tidied text. It needs `templates.finished`.

    Words are in lower case, since Rhino hears no case. A slot's value is its phrase as written.
    """
    module, document = Module(name), _Document(tables.without_code_fence(text), name)
    sections = document.sections()
    intents, slots, macros = (document.lists(sections.get(section)) for section in _SECTIONS)

    def templates(lines: list[tuple[str, Place]]) -> list[Expression]:
        return [_Parser(line, place, module, intents).template() for line, place in lines]

    parsed = {intent: (place, templates(lines)) for intent, (place, lines) in intents.items()}
    for macro, (place, lines) in macros.items():
        module.define(f"@{macro}", Rule(choice_of(templates(lines)), place=place))
    for slot, (place, lines) in slots.items():
        written = [" ".join(line.split()) for line, _ in lines]
        module.define(list_rule(slot, intents), _list({phrase.lower(): phrase for phrase in written}, place))
    for slot in sorted(module.referred & _BUILT_IN.keys() - module.rules.keys()):
        module.define(slot, _list(_BUILT_IN[slot](), Place(name)))
    return intents_grammar(module, parsed)


def _list(values: dict[str, str], place: Place) -> Rule:
    phrases = [said if said == value else substituted(said, value) for said, value in values.items()]
    return Rule(choice_of(phrases), place=place)


class _Document:
    """YAML as nodes, which keep their places, and in which `on` and `no` stay words."""

    def __init__(self, text: str, name: str) -> None:
        import yaml

        self.name, self.characters_left = name, len(text) + limits.ALIAS_VALUES
        loader, depth = getattr(yaml, "CBaseLoader", yaml.BaseLoader), 0
        try:
            for event in yaml.parse(text, loader):  # the C composer would overflow its stack
                depth += isinstance(event, yaml.CollectionStartEvent)
                depth -= isinstance(event, yaml.CollectionEndEvent)
                if depth > limits.NESTING:
                    raise FstlmError("the file is nested too deeply", Place(name), _LAYOUT)
            self.root: Node | None = yaml.compose(text, loader)
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            place = Place(name, mark.line + 1, mark.column + 1) if mark else Place(name)
            cause = f"this is not YAML: {getattr(error, 'problem', None) or getattr(error, 'reason', error)}"
            raise FstlmError(cause, place, _QUOTE) from None

    def sections(self) -> dict[str, "Node"]:
        top = {key: value for key, _, value in self._entries(self.root)}
        sections = {}
        for key, place, value in self._entries(top.get("context")):
            if key not in _SECTIONS:
                raise FstlmError(
                    f"a context has no {key[:40]!r}", place, did_you_mean(key, _SECTIONS, _LAYOUT)
                )
            sections[key] = value
        if "expressions" not in sections or not top.keys().isdisjoint(_SECTIONS):
            raise FstlmError("this is not laid out as a Rhino context", Place(self.name), _LAYOUT)
        return sections

    def lists(self, section: "Node | None") -> dict[str, tuple[Place, list[tuple[str, Place]]]]:
        """For each key, its place, and the lines of its list with theirs."""
        return {key: (place, self._lines(value)) for key, place, value in self._entries(section)}

    def _entries(self, node: "Node | None") -> list[tuple[str, Place, "Node"]]:
        if node is None or not node.value:
            return []
        if node.id != "mapping":
            raise FstlmError("expected names, each with a colon", self._place(node), _LAYOUT)
        entries: dict[str, tuple[str, Place, Node]] = {}
        for key, value in node.value:
            name, place = self._line(key)
            if name in entries:
                raise FstlmError(f"{name} is already defined at {entries[name][1]}", place, "join the two")
            entries[name] = name, place, value
        return list(entries.values())

    def _lines(self, node: "Node") -> list[tuple[str, Place]]:
        if node.value and node.id != "sequence":
            raise FstlmError("expected a list", self._place(node), 'start each of its lines with "- "')
        return [self._line(item) for item in node.value]

    def _line(self, node: "Node") -> tuple[str, Place]:
        place = self._place(node)
        if node.id != "scalar" or not node.value.strip():
            raise FstlmError("expected some words", place, _QUOTE)
        self.characters_left -= len(node.value)
        if self.characters_left < 0:
            raise FstlmError("the YAML aliases expand without measure", place, "write them out")
        return tidy(node.value.encode(errors="replace").decode()), place

    def _place(self, node: "Node") -> Place:
        quote = getattr(node, "style", None) in ("'", '"')
        return Place(self.name, node.start_mark.line + 1, node.start_mark.column + 1 + quote)


class _Parser(TemplateScanner):
    """Square brackets are a choice, and round ones a choice that may be left out."""

    TOKENS = token_pattern(
        "(?!)",
        slot=r"\$[\w.-]+:[\w.-]+",
        macro=r"@[\w.-]+",
        word=r"[^\x00-\x20()\[\],$@|{}<>]+",
    )
    HINTS: ClassVar = {
        "$": "write a slot as $type:name",
        "@": "write a macro as @name",
        "|": "write a choice as [one, other]",
        ",": "a comma belongs inside [ ] or ( ), between two phrases",
    }

    def __init__(self, template: str, start: Place, module: Module, intents: Collection[str]) -> None:
        self.intents = intents
        super().__init__(template, start, module)

    def template(self) -> Expression:
        expression = self._phrase()
        self.end_template()
        return expression

    def _phrase(self) -> Expression:
        items = []
        while (item := self._item()) is not None:
            items.append(item)
        if not items:
            self.unexpected("a word, a slot, a macro or a bracket", "a phrase cannot be empty")
        return sequence_of(items)

    def _item(self) -> Expression | None:
        place = self.place()
        match self.kind:
            case "word":
                return self.take().lower()
            case "macro":
                return self.module.refer(self.take(), place)
            case "slot":
                kind, name = self.take()[1:].split(":")
                if kind.startswith("pv.") and kind not in _BUILT_IN:
                    remedy = did_you_mean(kind, _BUILT_IN, f"there are {', '.join(_BUILT_IN)}")
                    raise FstlmError(f"there is no built-in slot {kind}", place, remedy)
                return Slot(name, self.module.refer(list_rule(kind, self.intents), place))
            case "[" | "(":
                closing = "]" if self.kind == "[" else ")"
                opened, phrases = self.open_group(), [self._phrase()]
                while self.skip(","):
                    phrases.append(self._phrase())
                inside = self.close_group(choice_of(phrases), opened, closing)
                return inside if closing == "]" else optional(inside)
        return None
