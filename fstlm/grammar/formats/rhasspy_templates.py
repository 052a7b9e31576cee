"""One template of Rhasspy: a sentence, a rule's body, or a line of a slot's file."""

import re
from collections.abc import Callable
from typing import ClassVar, NamedTuple

from fstlm.base.errors import Place
from fstlm.grammar.building import choice_of, sequence_of
from fstlm.grammar.formats.scanning import Module, token_pattern
from fstlm.grammar.formats.substitutions import CONVERTERS, converted, substituted
from fstlm.grammar.formats.templates import TemplateScanner
from fstlm.grammar.tree import NULL, Expression, Slot, optional

_LETTER = r"[^\x00-\x20()\[\]{}<>|:!]"
_CONVERTERS = rf"(?:!{_LETTER}+)"
_SUBSTITUTION = rf":(?:\([^()]*\)|(?:{_LETTER}|:)*+)"
_WORD = rf"(?:{_LETTER}|!(?!{_LETTER}))++"
_NUMBERS = re.compile(r"(-?[0-9]+)(?:\.\.(-?[0-9]+)(?:,([0-9]+))?)?")
_TYPES = ("int", "float", "bool")  # converters that change no text
_IS_PLAIN = re.compile(r"[^()\[\]{}<>|:!$0-9\\]*").fullmatch


class Context(NamedTuple):
    """What the names in a template stand for."""

    module: Module
    intent: str  # whose rules need no prefix; "" in a slot's file
    slot: Callable[[str, Place], Expression]  # for `$name`
    numbers: Callable[[list[str], Place], Expression]  # for a range's first, last and step
    unknown_converters: set[str]  # gathered for a note


def parse_template(template: str, start: Place, context: Context) -> Expression:
    """The tree has the marks of `substitutions`."""
    if quoted := re.fullmatch(r'"([^"]*)"', template):  # as other INI files have their values
        template = f" {quoted[1]}"
    if _IS_PLAIN(template):
        return " ".join(template.split())
    parser = _Parser(template.replace("\\[", " ["), start, context)
    expression = parser.alternatives()
    parser.end_template()
    return expression


class _Parser(TemplateScanner):
    TOKENS = token_pattern(
        "(?!)",
        rule=r"<[^<>]+>",
        tag=r"\{[^{}]*\}",
        word=rf"(?!{_CONVERTERS}){_WORD}",
        change=rf"{_SUBSTITUTION}{_CONVERTERS}*|{_CONVERTERS}+",
    )
    HINTS: ClassVar = {"<": "write a rule as <name>", "tag": "a tag follows the word or group that it names"}

    def __init__(self, template: str, start: Place, context: Context) -> None:
        self.context = context
        super().__init__(template, start, context.module)

    def alternatives(self) -> Expression:
        choices: list[Expression] = []
        while not choices or self.skip("|"):
            items = []
            while (atom := self._atom()) is not None:
                items.append(self._with_suffixes(atom))
            choices.append(sequence_of(items))
        return choice_of(choices)

    def _atom(self) -> Expression | None:
        place = self.place()
        match self.kind:
            case "word":
                word = self.take()
                if word.startswith("$") and word[1:]:
                    return self.context.slot(word[1:], place)
                if numbers := _NUMBERS.fullmatch(word):
                    return self.context.numbers(
                        [numbers[1], numbers[2] or numbers[1], numbers[3] or "1"], place
                    )
                return word
            case "change":  # with no word before it, as in `:on`, it only adds to the value
                return self._changed(NULL, self.take())
            case "rule":
                name, intent = self.take()[1:-1].strip(), self.context.intent
                return self.module.refer(f"{intent}.{name}" if intent and "." not in name else name, place)
            case "(" | "[":
                closing = ")" if self.kind == "(" else "]"
                opened = self.open_group()
                inside = self.close_group(self.alternatives(), opened, closing)
                return inside if closing == ")" else optional(inside)
        return None

    def _with_suffixes(self, item: Expression) -> Expression:
        """A substitution must touch its item, but a tag may stand after a space."""
        suffixes = 0
        while self.kind == "tag" or (self.kind == "change" and not self.text[self.start - 1].isspace()):
            if (suffixes := suffixes + 1) > 3:
                self.fail("too many tags and substitutions in a row", "keep one of each")
            item = self._tagged(item) if self.kind == "tag" else self._changed(item, self.take())
        return item

    def _tagged(self, item: Expression) -> Expression:
        name = re.split("[:!]", self.value[1:-1])[0]
        if not name.strip():
            self.fail("this tag has no name", "write it as {name} or {name:value}")
        return Slot(name.strip(), self._changed(item, self.take()[1 + len(name) : -1]))

    def _changed(self, item: Expression, change: str) -> Expression:
        """`change` is `:text`, then any number of `!converter`; either may be missing."""
        substitution, *converters = change.split("!")
        if substitution:
            text = substitution[1:].strip().removeprefix("(").removesuffix(")")
            item = substituted(item, " ".join(text.split()))
        for converter in dict.fromkeys(map(str.strip, converters)):
            if converter in CONVERTERS:
                item = converted(item, converter)
            elif converter not in _TYPES:
                self.context.unknown_converters.add(converter)
        return item
