"""Slots whose value is their words with some replaced, as in Rhasspy's `(desk lamp):lamp_1{name}`.

The rule tree has only slots with a fixed value or with their own words. So a reader marks what is replaced,
and `with_values` spells out each slot that holds a mark, as a choice between slots with fixed values.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from fstlm.base import limits
from fstlm.base.errors import FstlmError
from fstlm.grammar.building import Names, choice_of, sequence_of
from fstlm.grammar.structure import is_cycle, references, required_rules, rule_groups
from fstlm.grammar.tree import (
    NULL,
    Choice,
    Expression,
    Grammar,
    Reference,
    Repeat,
    Rule,
    Sequence,
    Slot,
    branches,
    rewrite,
    shares,
)

CONVERTERS: dict[str, Callable[[str], str]] = {"lower": str.lower, "upper": str.upper}
# A mark is a slot with one of these names, which no format can write.
_SUBSTITUTION, _CONVERSION = "{substitution}", "{conversion}"


def substituted(item: Expression, text: str) -> Expression:
    """The item, which gives `text` in the place of its words to any slot around it."""
    return Slot(_SUBSTITUTION, item, text)


def converted(item: Expression, converter: str) -> Expression:
    """The item, which gives its text through one of the `CONVERTERS` to any slot around it."""
    return Slot(_CONVERSION, item, converter)


def with_values(grammar: Grammar) -> Grammar:
    """The same sentences and probabilities, with no marks left."""
    return _Speller(grammar).spelled_out()


class _Phrase(NamedTuple):
    """One way through a part."""

    probability: float
    said: Expression  # words, and any slots among them
    text: str  # what it gives to a slot around it


def _is_mark(part: Expression) -> bool:
    return isinstance(part, Slot) and part.name in (_SUBSTITUTION, _CONVERSION)


def _without_mark(part: Expression) -> Expression:
    return part.item if isinstance(part, Slot) and _is_mark(part) else part


class _Speller:
    def __init__(self, grammar: Grammar) -> None:
        self.grammar, self.names = grammar, Names(grammar.rules)
        self.groups = rule_groups(grammar, grammar.rules)
        self.marked: set[str] = set()  # the rules that hold a mark, or lead to one
        for group in self.groups:
            if any(self._holds_mark(grammar.rules[name].body) for name in group):
                self.marked.update(group)
        self.phrases: dict[str, list[_Phrase]] = {}  # of the rules that have been spelled out
        self.spelled: dict[Slot, Reference] = {}  # a list serves many templates, and is spelled out once
        self.helpers: dict[str, Rule] = {}
        self.rule, self.count = "", 0  # the rule in hand, and the phrases made so far

    def spelled_out(self) -> Grammar:
        if not self.marked:
            return self.grammar
        rules = dict(self.grammar.rules)
        for name, rule in self.grammar.rules.items():
            if name in self.marked:
                self.rule = name
                rules[name] = replace(rule, body=rewrite(self._settled(rule.body), _without_mark))
        # A list that only slots use is now part of their rules, and would pass for unused.
        grammar = replace(self.grammar, rules={**rules, **self.helpers})
        kept = {name for group in rule_groups(grammar, rules.keys() - self.phrases.keys()) for name in group}
        return replace(grammar, rules={name: rule for name, rule in grammar.rules.items() if name in kept})

    def _holds_mark(self, expression: Expression) -> bool:
        return any(
            _is_mark(part) or (isinstance(part, Reference) and part.name in self.marked)
            for part in branches(expression)
        )

    def _settled(self, part: Expression) -> Expression:
        """Outermost slots first, since they need the marks inside the others."""
        if isinstance(part, Sequence | Choice):
            return replace(part, items=tuple(map(self._settled, part.items)))
        if isinstance(part, Slot) and part.value is None and self._holds_mark(part.item):
            if part not in self.spelled:
                self.spelled[part] = self._rule_for(part)
            return self.spelled[part]
        return replace(part, item=self._settled(part.item)) if isinstance(part, Repeat | Slot) else part

    def _rule_for(self, slot: Slot) -> Reference:
        self._spell_rules_of(slot)
        phrases = [phrase for phrase in self._phrases(slot) if phrase.probability]
        weights = [phrase.probability for phrase in phrases]
        body = choice_of([phrase.said for phrase in phrases], weights if len(set(weights)) > 1 else None)
        name, user = self.names.new(f"{self.rule}.{slot.name}"), self.grammar.rules[self.rule]
        self.helpers[name] = Rule(body, place=user.place, copy_of=self.rule)
        return Reference(name)

    def _spell_rules_of(self, slot: Slot) -> None:
        """Each after those that it uses, so that a long chain of rules takes no recursion."""
        used = [one for one in references(slot) if one.name not in self.phrases]
        if not used:
            return
        start = self.names.new(slot.name)
        rules = {**self.grammar.rules, start: Rule(Sequence(tuple(used)))}
        required_rules(replace(self.grammar, rules=rules, roots=(start,)))
        for group in rule_groups(self.grammar, [one.name for one in used]):
            if is_cycle(self.grammar, group):
                cause = f"the rule {group[0]} uses itself, inside a slot with substitutions"
                raise FstlmError(cause, self.grammar.place_of(group[0]), "write it without the recursion")
            if group[0] not in self.phrases:
                self.phrases[group[0]] = self._phrases(self.grammar.rules[group[0]].body)

    def _phrases(self, part: Expression) -> list[_Phrase]:
        if isinstance(part, str):
            return [_Phrase(1.0, part, part)]
        if isinstance(part, Reference):
            self._spend(len(self.phrases[part.name]))
            return self.phrases[part.name]
        if isinstance(part, Choice):
            return [
                _Phrase(share * probability, said, text)
                for share, item in zip(shares(part), part.items)
                for probability, said, text in self._phrases(item)
            ]
        if isinstance(part, Sequence):
            return self._in_a_row(list(map(self._phrases, part.items)))
        if isinstance(part, Slot):
            return self._slot_phrases(part)
        if isinstance(part, Repeat) and (part.least, part.most) == (0, 1):
            return self._phrases(Choice((part.item, NULL), (part.probability, 1 - part.probability)))
        raise self._too_many()  # an open repeat or a wildcard, from one of the user's lists

    def _slot_phrases(self, slot: Slot) -> list[_Phrase]:
        inner = self._phrases(slot.item)
        if slot.name == _CONVERSION:
            return [phrase._replace(text=CONVERTERS[str(slot.value)](phrase.text)) for phrase in inner]
        if slot.value is not None:
            inner = [phrase._replace(text=slot.value) for phrase in inner]
        if slot.name == _SUBSTITUTION:
            return inner
        return [
            _Phrase(probability, Slot(slot.name, said, None if said == text else text), text)
            for probability, said, text in inner
        ]

    def _in_a_row(self, parts: list[list[_Phrase]]) -> list[_Phrase]:
        self._spend(math.prod(map(len, parts)) * len(parts))
        return [
            _Phrase(
                math.prod(phrase.probability for phrase in row),
                sequence_of([phrase.said for phrase in row]),
                self._joined([phrase.text for phrase in row if phrase.text]),
            )
            for row in product(*parts)
        ]

    def _joined(self, texts: list[str]) -> str:
        text = " ".join(texts)
        self._spend(len(text) // 100)  # rules that double each other have few phrases, but long ones
        return text

    def _spend(self, count: int) -> None:
        self.count += count
        if self.count > limits.LISTED_PHRASES:
            raise self._too_many()

    def _too_many(self) -> FstlmError:
        cause = f"a slot of {self.rule} has substitutions and too many phrases to spell out"
        remedy = f"the limit is {limits.LISTED_PHRASES:,} parts in all; give each part a slot of its own"
        return FstlmError(cause, self.grammar.place_of(self.rule), remedy)
