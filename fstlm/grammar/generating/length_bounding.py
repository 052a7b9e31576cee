"""Cutting off recursion at a number of words. The derivations that remain keep their probabilities."""

import math
from dataclasses import replace

from fstlm.base import limits
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.building import Names
from fstlm.grammar.masses import NO_WORDS
from fstlm.grammar.structure import is_cycle, no_sentence, required_rules, rule_groups, rules_leading_to
from fstlm.grammar.tree import (
    VOID,
    Choice,
    Expression,
    Grammar,
    Reference,
    Repeat,
    Sequence,
    Slot,
    Wildcard,
    shares,
)
from fstlm.text.reading import split_words


def within_words(grammar: Grammar, max_words: int) -> Grammar:
    """A grammar with every sentence of up to so many words and perhaps some more, but no endless nesting.

    Each recursive rule is copied for every number of words that its callers can leave to it. A cycle stays
    only where all that stands around the call can be empty.
    """
    fewest = _fewest_by_rule(grammar)
    recursive = set(rules_leading_to(grammar, lambda group: is_cycle(grammar, group)))
    names = Names(grammar.rules)
    copies: dict[tuple[str, float], str] = {}  # by the rule, and the words that it has room for
    undefined: list[tuple[str, float]] = []

    def copy_of(name: str, room: float) -> str:
        if (name, room) not in copies:
            copies[name, room] = names.new(name)
            undefined.append((name, room))
        return copies[name, room]

    def fit(part: Expression, room: float) -> Expression:
        if isinstance(part, Reference) and part.name in recursive:
            return Reference(copy_of(part.name, room)) if fewest[part.name] <= room else VOID
        if isinstance(part, Sequence):
            needs = [_fewest(item, fewest) for item in part.items]
            spare = room - sum(needs)
            rooms = [need + spare for need in needs]
            return Sequence(tuple(map(fit, part.items, rooms))) if spare >= 0 else VOID
        if isinstance(part, Choice):
            return replace(part, items=tuple(map(fit, part.items, [room] * len(part.items))))
        if isinstance(part, Repeat) and (rounds := _fewest_rounds(part)) > 1:
            others = (rounds - 1) * _fewest(part.item, fewest)
            return replace(part, item=fit(part.item, room - others)) if others <= room else VOID
        return replace(part, item=fit(part.item, room)) if isinstance(part, Repeat | Slot) else part

    rules = dict(grammar.rules)
    roots = tuple(copy_of(root, max_words) if root in recursive else root for root in grammar.roots)
    while undefined:
        if len(copies) > limits.UNROLLED_RULES:
            cause = "its rules cannot be unrolled that far"
            raise FstlmError(cause, Place(grammar.name), "give a smaller --max-words")
        name, room = undefined.pop()
        rules[copies[name, room]] = grammar.copy_rule(name, fit(rules[name].body, room))
    return replace(grammar, rules=rules, roots=roots)


def shortest_length(grammar: Grammar) -> int:
    """The number of words in the shortest sentence."""
    fewest = _fewest_by_rule(grammar)
    shortest = min((fewest[root] for root in grammar.roots), default=math.inf)
    if shortest == math.inf:
        raise no_sentence(grammar)
    return int(shortest)


def _fewest_by_rule(grammar: Grammar) -> dict[str, float]:
    """`_fewest` for each rule that the roots reach. Within a cycle this is Bellman and Ford's relaxation."""
    fewest = dict.fromkeys(required_rules(grammar), math.inf)
    for group in rule_groups(grammar):
        for _ in group:
            before = [fewest[name] for name in group]
            for name in reversed(group):
                fewest[name] = _fewest(grammar.rules[name].body, fewest)
            if before == [fewest[name] for name in group]:
                break
    return fewest


def _fewest(part: Expression, fewest: dict[str, float]) -> float:
    """The fewest words that a part can match, given the same for each rule. Infinite if it cannot match."""
    if isinstance(part, str):
        return sum(word not in NO_WORDS for word in split_words(part))
    if isinstance(part, Sequence):
        return sum(map(_fewest, part.items, [fewest] * len(part.items)))
    if isinstance(part, Choice):
        possible = [item for item, share in zip(part.items, shares(part)) if share]
        return min(map(_fewest, possible, [fewest] * len(possible)), default=math.inf)
    if isinstance(part, Repeat):
        rounds = _fewest_rounds(part)
        return rounds if rounds in (0, math.inf) else rounds * _fewest(part.item, fewest)
    if isinstance(part, Slot):
        return _fewest(part.item, fewest)
    if isinstance(part, Reference):
        return fewest[part.name]
    return 1 if isinstance(part, Wildcard) else 0


def _fewest_rounds(repeat: Repeat) -> float:
    if repeat.probability < 1:
        return repeat.least
    return math.inf if repeat.most is None else repeat.most
