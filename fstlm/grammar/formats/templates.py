"""What Rhasspy's and Rhino's readers share: intents made of one-line templates, and named slot lists."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NoReturn

from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.building import choice_of, sequence_of
from fstlm.grammar.formats.grammar_text import GrammarText
from fstlm.grammar.formats.linking import Linker
from fstlm.grammar.formats.scanning import Module, Scanner
from fstlm.grammar.formats.substitutions import with_values
from fstlm.grammar.tree import Expression, Grammar, Rule, Slot, Tag


class TemplateScanner(Scanner):
    """Scans one template, which starts at some place of a larger file."""

    def __init__(self, template: str, start: Place, module: Module) -> None:
        self._origin = start
        super().__init__(GrammarText(template, start.file), module)

    def place(self) -> Place:
        file, line, column = self._origin
        return Place(file, line, (column or 1) + self.start)

    def unexpected(self, wanted: str, remedy: str = "") -> NoReturn:
        if self.kind == "end":
            self.fail(f"expected {wanted}, but the template ends", remedy)
        super().unexpected(wanted, remedy)

    def end_template(self) -> None:
        if self.kind != "end":
            self.unexpected("a word or a bracket that opens", "remove it, or open its bracket")


def list_rule(name: str, intents: Collection[str]) -> str:
    """The name of a slot list's rule: its own, unless an intent has that."""
    return f"${name}" if name in intents else name


def intents_grammar(module: Module, intents: Mapping[str, tuple[Place, list[Expression]]]) -> Grammar:
    """The module's rules, and a public one for each intent that has templates. Its name is its tag."""
    rules, module.rules = module.rules, {}
    for name, (place, templates) in intents.items():
        if templates:
            module.define(name, Rule(sequence_of([Tag(name), choice_of(templates)]), True, place))
    if not module.rules:
        raise FstlmError("no intent has a sentence", Place(module.file), "write at least one")
    for name, rule in rules.items():
        module.define(name, rule)
    return Linker(module, lambda path: Module(str(path))).grammar()


def finished(grammar: Grammar, filled: Collection[str]) -> Grammar:
    """A reader's grammar with its slots' values worked out, once the user's lists have `filled` these rules.

    A template names the slot that a list fills, so the list is no slot by itself.
    """
    rules = dict(grammar.rules)
    for name in filled:
        if isinstance(body := rules[name].body, Slot):
            rules[name] = replace(rules[name], body=body.item)
    return with_values(replace(grammar, rules=rules))
