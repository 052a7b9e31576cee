"""The phrases of a grammar that a general recognizer is likeliest to get wrong: its names and values."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import median

from fstlm.base import progress
from fstlm.base.errors import FstlmError, Place, listed
from fstlm.grammar.generating.enumeration import list_sentences
from fstlm.grammar.tree import (
    Choice,
    Expression,
    Grammar,
    Reference,
    Repeat,
    Rule,
    Sequence,
    Slot,
    Tag,
    branches,
)
from fstlm.modeling.sources import phrases_of
from fstlm.text.vocabulary import MARKERS, UNKNOWN
from fstlm.wfst.network import Network

MOST_COMBINATIONS = 10_000  # that one entry of a list may stand for
_ROOT = "<phrases>"


def key_phrases(grammar: Grammar | Network) -> dict[str, float]:
    """What fills the slots; without slots, the entries of the rules that are lists; and else the sentences.

    A phrase's value is its weight over the median weight of its list. A note says what was taken.
    """
    if isinstance(grammar, Network):
        return dict.fromkeys(phrases_of(grammar)[0], 1.0)
    rules = _used_rules(grammar)
    slots = {
        name: [part for part in branches(rule.body) if isinstance(part, Slot)] for name, rule in rules.items()
    }
    lists = [name for name, rule in rules.items() if name not in grammar.roots and _is_list(rule.body)]
    if names := sorted({slot.name for found in slots.values() for slot in found}):
        progress.note(f"{grammar.name}: the phrases are those of the slots {listed(names)}")
        entries = [entry for rule in rules.values() for entry in _slot_items(rule.body)]
    else:
        if lists:
            progress.note(f"{grammar.name}: the phrases are those of the rules {listed(lists)}")
        entries = [(Reference(name), 1.0) for name in lists or grammar.roots]
    phrases: dict[str, float] = {}
    for phrase, weight in _phrases(grammar, entries):
        if (words := phrase.split()) and MARKERS[UNKNOWN] not in words:
            phrases[" ".join(words)] = max(weight, phrases.get(" ".join(words), 0))
    if not phrases:
        raise FstlmError("has no list of phrases", Place(grammar.name), "pick a --rule that is a list")
    return phrases


def _used_rules(grammar: Grammar) -> dict[str, Rule]:
    used: dict[str, Rule] = {}
    pending = list(grammar.roots)
    while pending:
        if (name := pending.pop()) not in used and name in grammar.rules:
            used[name] = grammar.rules[name]
            pending += [part.name for part in branches(used[name].body) if isinstance(part, Reference)]
    return used


def _is_list(body: Expression) -> bool:
    parts = branches(body)
    return isinstance(body, Choice) and not any(
        isinstance(part, Reference) or (isinstance(part, Repeat) and part.most != 1) for part in parts
    )


def _weighted(choice: Choice) -> Iterator[tuple[Expression, float]]:
    weights = choice.weights or [1.0] * len(choice.items)
    usual = median([weight for weight in weights if weight] or [1.0])
    return ((item, weight / usual) for item, weight in zip(choice.items, weights) if weight / usual)


def _slot_items(part: Expression, weight: float = 1.0) -> Iterator[tuple[Expression, float]]:
    """A list of values is a choice among slots, whose weights then count."""
    if isinstance(part, Slot):
        yield part.item, weight
    elif isinstance(part, Choice):
        for item, own_weight in _weighted(part):
            yield from _slot_items(item, own_weight)
    elif isinstance(part, Sequence | Repeat):
        items = part.items if isinstance(part, Sequence) else (part.item,)
        alone = sum(not isinstance(item, Tag) for item in items) == 1
        for item in items:
            yield from _slot_items(item, weight if alone else 1.0)


def _phrases(grammar: Grammar, entries: list[tuple[Expression, float]]) -> Iterator[tuple[str, float]]:
    """Alternatives are taken from the tree, so that only an entry that has parts is compiled."""
    pending, seen, skipped = entries[::-1], set[str](), 0
    while pending:
        part, weight = pending.pop()
        match part:
            case str():
                yield part, weight
            case Choice():
                pending += [(item, weight * own) for item, own in _weighted(part)][::-1]
            case Slot(item=item) | Sequence(items=(item,) | (item, Tag())):
                pending.append((item, weight))
            case Reference(name=name) if name in grammar.rules:
                pending += [] if name in seen else [(grammar.rules[name].body, weight)]
                seen.add(name)
            case _:
                alone = replace(grammar, rules={**grammar.rules, _ROOT: Rule(part)}, roots=(_ROOT,))
                sentences = list(map(str, list_sentences(alone, limit=MOST_COMBINATIONS + 1)))
                if len(sentences) > MOST_COMBINATIONS:
                    skipped += 1
                else:
                    yield from ((sentence, weight) for sentence in sentences)
    if skipped:
        progress.note(
            f"{grammar.name}: parts with over {MOST_COMBINATIONS:,} phrases are left out: {skipped:,}"
        )
