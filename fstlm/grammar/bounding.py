"""Cutting off a grammar's recursion. The derivations that remain keep their relative probabilities."""

import math
from dataclasses import replace
from functools import partial

from fstlm.base import limits
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.analysis import is_cycle, references, required_rules, rule_groups
from fstlm.grammar.fragments import shares
from fstlm.grammar.tree import (
    NULL,
    VOID,
    Choice,
    Expression,
    Grammar,
    Reference,
    Repeat,
    Sequence,
    Slot,
    Wildcard,
    rewrite,
)
from fstlm.text.reading import split_words


def within_depth(grammar: Grammar, depth: int) -> Grammar:
    """A finite grammar, in which a cycle of rules is gone around at most `depth` times, one inside the other,
    and an open-ended repeat goes on at most `depth` times past its least number.
    """
    required_rules(grammar)
    rules = dict(grammar.rules)

    def add(name: str, like: str, body: Expression) -> Reference:
        rules[name] = replace(grammar.rules[like], body=body)
        _require_room(grammar, len(rules), "--depth")
        return Reference(name)

    def cut(caller: str, level: int, ranks: dict[str, int], part: Expression) -> Expression:
        if isinstance(part, Reference) and part.name in ranks:
            deeper = level + (ranks[part.name] <= ranks[caller])
            return VOID if deeper > depth else Reference(_at_level(part.name, deeper))
        if not isinstance(part, Repeat) or part.most is not None:
            return part
        item, more = add(f"{caller} (repeat {len(rules)})", caller, part.item), VOID
        for _ in range(depth + 1):
            choice = Choice((NULL, Sequence((item, more))), (1 - part.probability, part.probability))
            more = add(f"{caller} (repeat {len(rules)})", caller, choice)
        return Sequence((Repeat(item, part.least, part.least), more))

    for group in rule_groups(grammar):
        ranks = {name: rank for rank, name in enumerate(group)}
        for level in range(depth + 1 if is_cycle(grammar, group) else 1):
            for name in group:
                add(
                    _at_level(name, level),
                    name,
                    rewrite(grammar.rules[name].body, partial(cut, name, level, ranks)),
                )
    return replace(grammar, rules=rules)


def within_words(grammar: Grammar, max_words: int) -> Grammar:
    """A grammar with every sentence of up to so many words and perhaps some more, but no endless nesting.

    Each recursive rule is copied for every number of words that its callers can leave to it.
    """
    fewest, recursive = fewest_words(grammar), set[str]()
    for group in rule_groups(grammar):
        if is_cycle(grammar, group) or any(_refers(grammar, name, recursive) for name in group):
            recursive.update(group)
    rules, pending = dict(grammar.rules), []

    def fit(part: Expression, room: float) -> Expression:
        if isinstance(part, Reference) and part.name in recursive:
            if room < fewest[part.name]:
                return VOID
            pending.append((copy := f"{part.name} (in {room:.0f} words)", part.name, room))
            return Reference(copy)
        if isinstance(part, Sequence):
            needs = [_fewest(item, fewest) for item in part.items]
            spare = room - sum(needs)
            return (
                VOID if spare < 0 else Sequence(tuple(map(fit, part.items, (spare + need for need in needs))))
            )
        if isinstance(part, Choice):
            return replace(part, items=tuple(fit(item, room) for item in part.items))
        return replace(part, item=fit(part.item, room)) if isinstance(part, Repeat | Slot) else part

    bodies = {root: fit(Reference(root), max_words) for root in grammar.roots if root in recursive}
    rules.update({root: replace(rules[root], body=body) for root, body in bodies.items()})
    while pending:
        copy, name, room = pending.pop()
        if copy not in rules:
            rules[copy] = replace(grammar.rules[name], body=fit(grammar.rules[name].body, room))
            _require_room(grammar, len(rules), "--max-words")
    return replace(grammar, rules=rules)


def fewest_words(grammar: Grammar) -> dict[str, float]:
    """The length of the shortest sentence of each rule that the roots reach; infinite if it has none."""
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
    if isinstance(part, str):
        return len(split_words(part))
    if isinstance(part, Sequence):
        return sum(_fewest(item, fewest) for item in part.items)
    if isinstance(part, Choice):
        possible = (item for item, share in zip(part.items, shares(part)) if share)
        return min((_fewest(item, fewest) for item in possible), default=math.inf)
    if isinstance(part, Repeat):
        return part.least and part.least * _fewest(part.item, fewest)
    if isinstance(part, Slot):
        return _fewest(part.item, fewest)
    return fewest[part.name] if isinstance(part, Reference) else isinstance(part, Wildcard)


def _require_room(grammar: Grammar, rule_count: int, flag: str) -> None:
    if rule_count > len(grammar.rules) + limits.UNROLLED_RULES:
        raise FstlmError(
            "its rules cannot be unrolled that far", Place(grammar.name), f"give a smaller {flag}"
        )


def _at_level(name: str, level: int) -> str:
    return f"{name} (depth {level})" if level else name


def _refers(grammar: Grammar, name: str, others: set[str]) -> bool:
    return any(reference.name in others for reference in references(grammar.rules[name].body))
