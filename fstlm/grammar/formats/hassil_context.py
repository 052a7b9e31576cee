"""What a block of hassil's templates demands of a sentence: the context of lists' entries, and keywords."""

import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from fstlm.grammar.formats.hassil_documents import Document, Source, is_true, value_of
from fstlm.grammar.tree import (
    VOID,
    Choice,
    Expression,
    Reference,
    Repeat,
    Rule,
    Sequence,
    Slot,
    children,
)

Context = Mapping[str, str]


class Demands(NamedTuple):
    """Keys of a context, each with values. A required key with no values may have any."""

    required: tuple[tuple[str, frozenset[str]], ...] = ()
    excluded: tuple[tuple[str, frozenset[str]], ...] = ()
    copied: tuple[tuple[str, str], ...] = ()  # keys whose value also fills a slot

    def allows(self, context: Context) -> bool:
        """An entry that lacks a key is allowed, since another entry of the sentence may have it."""
        given = {key: _comparable(value) for key, value in context.items()}
        return all(
            key not in given or not values or given[key] in values for key, values in self.required
        ) and not any(given.get(key) in values for key, values in self.excluded)


def demands_of(block: Document, source: Source) -> Demands:
    """A key has a value, a list of values, or a mapping with `value` and perhaps the `slot` to copy it to."""

    def values_by_key(demanded: Document) -> tuple[tuple[str, frozenset[str]], ...]:
        return tuple((str(key), _values(demanded[key])) for key in sorted(demanded))

    required, excluded = (source.field(block, key, dict) for key in ("requires_context", "excludes_context"))
    slots = {key: value.get("slot") for key, value in required.items() if isinstance(value, dict)}
    copied = tuple(
        (str(key), str(key if is_true(slot) else slot))
        for key, slot in slots.items()
        if value_of(slot) not in (None, "false")
    )
    return Demands(values_by_key(required), values_by_key(excluded), copied)


def context_value(value: object) -> str | None:
    return value_of(value.get("value") if isinstance(value, dict) else value)


def _values(demanded: object) -> frozenset[str]:
    demanded = demanded.get("value") if isinstance(demanded, dict) else demanded
    texts = map(value_of, demanded if isinstance(demanded, list) else [demanded])
    return frozenset(_comparable(text) for text in texts if text is not None)


def _comparable(value: str) -> str:
    """A spreadsheet or a phone may turn the domain `light` into `Light.`"""
    return unicodedata.normalize("NFKC", value).casefold().rstrip(". ")


def choice_among(items: list[Expression], weights: list[float]) -> Expression:
    """Without the items that match nothing. Those that are only typed are said too, if no others are left."""
    possible = [(item, weight) for item, weight in zip(items, weights) if item is not VOID]
    if len(possible) < 2:
        return possible[0][0] if possible else VOID
    kept, shares = zip(*possible)
    return Choice(kept, shares if len(set(shares)) > 1 else None)


class Passage:
    """Cuts parts down to their derivations that pass through something marked."""

    def __init__(self, rules: Mapping[str, Rule], is_marked: Callable[[Expression], bool]) -> None:
        self.rules, self.is_marked = rules, is_marked
        self._of_rule: dict[str, Expression] = {}

    def of(self, part: Expression) -> Expression:
        """The part itself if all its derivations pass, and VOID itself if none does."""
        if self.is_marked(part):
            return part
        if isinstance(part, Reference):
            return self._of_reference(part)
        items = children(part)
        passing = [self.of(item) for item in items]
        if all(item is VOID for item in passing):
            return VOID
        unchanged = [new is old for new, old in zip(passing, items)]
        if isinstance(part, Choice):
            return part if all(unchanged) else choice_among(passing, list(part.weights or [1.0] * len(items)))
        if isinstance(part, Repeat) and not (part.least and unchanged[0]):
            return passing[0]  # only an optional part has something other than a wildcard to repeat
        if any(unchanged):
            return part
        if isinstance(part, Slot):
            return replace(part, item=passing[0])
        cases: list[Expression] = [
            Sequence((*items[:at], item, *items[at + 1 :]))
            for at, item in enumerate(passing)
            if item is not VOID
        ]
        return choice_among(cases, [1.0] * len(cases))

    def _of_reference(self, reference: Reference) -> Expression:
        """A rule that is undefined, or that is met inside itself, is let through."""
        if reference.name not in self.rules:
            return reference
        body = self.rules[reference.name].body
        if reference.name not in self._of_rule:
            self._of_rule[reference.name] = body
            self._of_rule[reference.name] = self.of(body)
        passing = self._of_rule[reference.name]
        return reference if passing is body else passing
