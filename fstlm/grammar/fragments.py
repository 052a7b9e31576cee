"""Each rule as a small network in arrays, whose arcs may call other rules."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fstlm.base import limits
from fstlm.base.arrays import Array, offsets_of
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.tree import Choice, Expression, Grammar, Reference, Repeat, Sequence, Slot, Tag, Wildcard
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import BEGIN, END, MARKERS, UNKNOWN, Vocabulary

ENTRY, EXIT = 0, 1
_NO_WORDS = ("", MARKERS[BEGIN], MARKERS[END])
_Parts = Iterator[tuple[Expression, int, int, float]]  # each with its source, its target and a cost to enter


class Call(NamedTuple):
    callee: int
    source: int
    target: int


@dataclass(frozen=True, eq=False)
class Fragment:
    """Paths from ENTRY, which no arc enters, to EXIT, which no arc leaves.

    A label is EPSILON, a word, an output (numbered on from the words), or `~number` to call a fragment.
    """

    rule: str
    size: int
    sources: Array
    targets: Array
    labels: Array
    costs: Array

    @cached_property
    def call_arcs(self) -> Array:
        return np.flatnonzero(self.labels < 0)

    @cached_property
    def calls(self) -> list[Call]:
        columns = (~self.labels, self.sources, self.targets)
        return list(map(Call, *(column.take(self.call_arcs).tolist() for column in columns)))


class Layout(NamedTuple):
    fragments: list[Fragment]  # the first is the whole grammar
    vocabulary: Vocabulary
    output_names: tuple[str, ...]  # the first stands for no output


def lay_out(grammar: Grammar, names: Iterable[str], tags: bool) -> Layout:
    """The named rules, which come after those that they use where they can. Undefined rules match nothing."""
    builder = _Builder(grammar, tags)
    builder.bodies.append((grammar.name, Choice(tuple(map(Reference, grammar.roots)))))
    for name in names:
        body = grammar.rules[name].body
        builder.numbers[name] = len(builder.bodies)
        builder.bodies.append((name, body))
        builder.wordless[name] = builder.wordless_mass(body)
    for rule, body in builder.bodies:  # repeated items are added on the way
        builder.rule, builder.size = rule, 2
        builder.add_body(body)
        builder.sizes.append(builder.size)
        builder.stops.append(len(builder.phrases))
    return builder.finish()


def shares(choice: Choice) -> list[float]:
    """The probability of each alternative."""
    weights = choice.weights or [1.0] * len(choice.items)
    largest = max(weights, default=0) or 1.0
    total = math.fsum(weight / largest for weight in weights) or 1.0
    return [weight / largest / total for weight in weights]


def repeat_mass(repeat: Repeat, item_mass: float) -> float:
    """The summed probability of a repeat's derivations, given that of its item's."""
    again, stop = repeat.probability * item_mass, 1 - repeat.probability
    if repeat.most is None:
        return item_mass**repeat.least * stop / (1 - again) if stop else 0.0
    last = again ** (repeat.most - repeat.least)
    return item_mass**repeat.least * (last + (stop * (1 - last) / (1 - again) if stop else 0.0))


def too_large(grammar: Grammar, rule: str, cause: str, remedy: str) -> FstlmError:
    place = grammar.rules[rule].place if rule in grammar.rules else None
    return FstlmError(cause, place or Place(grammar.name), remedy)


def _cost(probability: float) -> float:
    return -math.log(probability) if probability > 0 else math.inf


@dataclass
class _Builder:
    """Gathers arcs that each hold a phrase. No part adds an arc into its source or out of its target."""

    grammar: Grammar
    tags: bool
    bodies: list[tuple[str, Expression]] = field(default_factory=list)
    numbers: dict[str, int] = field(default_factory=dict)
    wordless: dict[str, float | None] = field(default_factory=dict)
    outputs: dict[str, int] = field(default_factory=lambda: {"": 0})
    sizes: list[int] = field(default_factory=list)
    stops: list[int] = field(default_factory=lambda: [0])
    sources: list[int] = field(default_factory=list)
    targets: list[int] = field(default_factory=list)
    costs: list[float] = field(default_factory=list)
    phrases: list[str] = field(default_factory=list)
    marks: list[int] = field(default_factory=list)  # an output, a call, or 0
    rule: str = ""
    size: int = 0

    def add_body(self, body: Expression) -> None:
        # Each step yields its inner parts instead of recursing, so deep nesting cannot overflow the stack.
        steps = [self.add(body, ENTRY, EXIT, 0.0)]
        while steps:
            if inner := next(steps[-1], None):
                steps.append(self.add(*inner))
            else:
                steps.pop()

    def add(self, part: Expression, source: int, target: int, cost: float) -> _Parts:
        if cost == math.inf:
            return
        if isinstance(part, str):
            self.arc(source, target, cost, part)
        elif isinstance(part, Sequence):
            yield from self.add_sequence(part.items, source, target, cost)
        elif isinstance(part, Choice):
            yield from self.add_choice(part, source, target, cost)
        elif isinstance(part, Reference):
            if part.name in self.numbers:
                self.arc(source, target, cost, mark=~self.numbers[part.name])
        elif isinstance(part, Repeat):
            yield from self.add_repeat(part, source, target, cost)
        elif isinstance(part, Wildcard):
            self.arc(source, target, cost, MARKERS[UNKNOWN])
        elif isinstance(part, Tag):
            self.arc(source, target, cost, mark=self.output(f"tag:{part.text}"))
        elif self.tags:
            opened, closing = self.state(), self.state()
            value = "" if part.value is None else f"={part.value}"
            self.arc(source, opened, cost, mark=self.output(f"open:{part.name}"))
            yield part.item, opened, closing, 0.0
            self.arc(closing, target, 0.0, mark=self.output(f"close:{part.name}{value}"))
        else:
            yield part.item, source, target, cost

    def add_sequence(self, items: tuple[Expression, ...], source: int, target: int, cost: float) -> _Parts:
        # Parts without words are folded into the cost, lest they hide that a recursion is first or last.
        spoken = []
        for item in items:
            if (mass := self.wordless_mass(item)) is None:
                spoken.append(item)
            elif (cost := cost + _cost(mass)) == math.inf:
                return
        for item in spoken[:-1]:
            yield item, source, (between := self.state()), cost
            source, cost = between, 0.0
        yield spoken[-1] if spoken else "", source, target, cost

    def add_choice(self, choice: Choice, source: int, target: int, cost: float) -> _Parts:
        count = len(choice.items)
        if choice.weights:
            costs = [cost + _cost(share) for share in shares(choice)]
        else:
            costs = [cost + math.log(count or 1)] * count
        if set(map(type, choice.items)) == {str}:
            self.sources += [source] * count
            self.targets += [target] * count
            self.costs += costs
            self.phrases += choice.items  # type: ignore[arg-type]
            self.marks += [0] * count
        else:
            for item, item_cost in zip(choice.items, costs):
                yield item, source, target, item_cost

    def add_repeat(self, repeat: Repeat, source: int, target: int, cost: float) -> _Parts:
        copies = max(repeat.least, 1) if repeat.most is None else repeat.most
        if copies > limits.REPEAT or len(self.phrases) > limits.ARCS:
            cause = f"{self.rule} repeats an item {copies:,} times, which is too many"
            remedy = f"the limit is {limits.REPEAT:,}; a repeat with no upper bound costs nothing"
            raise too_large(self.grammar, self.rule, cause, remedy)
        again, stop = _cost(repeat.probability), _cost(1 - repeat.probability)
        if not copies:
            self.arc(source, target, cost)
        call = ~len(self.bodies)
        if copies > 1:
            self.bodies.append((self.rule, repeat.item))
        for done in range(copies):
            if done >= repeat.least:
                self.arc(source, target, cost + stop)
                cost += again
            is_last = done == copies - 1
            after = target if is_last and repeat.most is not None else self.state()
            if is_last and repeat.most is None:
                self.arc(source, source := self.state(), cost)
                self.arc(after, source, again)
                self.arc(after, target, stop)
                cost = 0.0
            if copies > 1:
                self.arc(source, after, cost, mark=call)
            else:
                yield repeat.item, source, after, cost
            source, cost = after, 0.0

    def wordless_mass(self, part: Expression) -> float | None:
        """The summed probability of a part that can only be empty. None for any other part."""
        if isinstance(part, str):
            return 1.0 if part.strip() in _NO_WORDS else None
        if isinstance(part, Reference):
            return self.wordless.get(part.name)
        if isinstance(part, Wildcard) or (self.tags and isinstance(part, Tag | Slot)):
            return None
        if isinstance(part, Tag):
            return 1.0
        if isinstance(part, Slot | Repeat):
            mass = self.wordless_mass(part.item)
            return repeat_mass(part, mass) if mass is not None and isinstance(part, Repeat) else mass
        masses = []
        for item in part.items:
            if (mass := self.wordless_mass(item)) is None:
                return None
            masses.append(mass)
        return math.prod(masses) if isinstance(part, Sequence) else float(np.dot(masses, shares(part)))

    def state(self) -> int:
        self.size += 1
        return self.size - 1

    def output(self, name: str) -> int:
        return self.outputs.setdefault(name, len(self.outputs)) if self.tags else 0

    def arc(self, source: int, target: int, cost: float, phrase: str = "", mark: int = 0) -> None:
        if cost < math.inf:
            self.sources.append(source)
            self.targets.append(target)
            self.costs.append(cost)
            self.phrases.append(phrase)
            self.marks.append(mark)

    def finish(self) -> Layout:
        """Spell out all phrases at once, each as a chain of arcs through new states."""
        corpus = Corpus.of(self.phrases)
        lengths = np.maximum(corpus.lengths, 1)
        offsets = offsets_of(lengths)
        firsts, lasts = offsets[:-1], offsets[1:] - 1
        spoken = corpus.lengths > 0
        marks = np.array(self.marks, np.int32)
        labels = np.where(marks > 0, marks + len(corpus.vocabulary), marks).repeat(lengths)
        labels[spoken.repeat(lengths)] = corpus.tokens[corpus.tokens != END]
        stops = offsets.take(self.stops)
        is_inner = np.ones(len(labels), bool)
        is_inner[lasts] = False
        inner_before = offsets_of(is_inner)
        first_inner = np.array(self.sizes) - inner_before.take(stops[:-1])
        targets = (inner_before[:-1] + first_inner.repeat(np.diff(stops))).astype(np.int32)
        sources = np.roll(targets, 1)
        sources[firsts], targets[lasts] = self.sources, self.targets
        costs = np.zeros(len(labels))
        costs[firsts] = self.costs
        sizes = (first_inner + inner_before.take(stops[1:])).tolist()
        fragments = [
            Fragment(rule, size, sources[arcs], targets[arcs], labels[arcs], costs[arcs])
            for (rule, _), size, arcs in zip(self.bodies, sizes, map(slice, stops[:-1], stops[1:]))
        ]
        return Layout(fragments, corpus.vocabulary, tuple(self.outputs))
