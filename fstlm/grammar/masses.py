"""A part's mass: the summed probability of all its derivations, which is a PCFG's partition function.

It is below 1 where some choices lead to VOID, or to a recursion that never ends.
"""

import itertools
import math
import operator
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

import numpy as np

from fstlm.grammar.structure import is_cycle, rule_groups, unproductive_rules
from fstlm.grammar.tree import (
    Choice,
    Expression,
    Grammar,
    Reference,
    Repeat,
    Sequence,
    Slot,
    Tag,
    Wildcard,
    children,
    shares,
)
from fstlm.text.vocabulary import BEGIN, END, MARKERS
from fstlm.wfst.graph import Graph

Number = TypeVar("Number", float, complex)

NO_WORDS = ("", MARKERS[BEGIN], MARKERS[END])  # sentence markers among a grammar's words are dropped
_NEWTON_ROUNDS = 100  # at worst a round gains one bit


def total_mass(grammar: Grammar) -> float:
    """The mass of all the grammar's derivations, before they are scaled to 1."""
    masses = rule_masses(grammar)
    return sum(masses[root] for root in grammar.roots) / max(len(grammar.roots), 1)


def rule_masses(grammar: Grammar) -> dict[str, float]:
    """Each rule's mass at any depth, after those of the rules that it uses. An undefined rule counts as 1."""
    groups = rule_groups(grammar, grammar.rules)
    masses = dict.fromkeys(unproductive_rules(grammar), 0.0)
    for group in groups:
        bodies = {name: grammar.rules[name].body for name in group if name not in masses}
        if is_cycle(grammar, group):
            _solve_cycle(bodies, masses)
        else:
            masses.update({name: mass_of(body, masses) for name, body in bodies.items()})
    return {name: masses[name] for group in groups for name in group}


def mass_of(part: Expression, masses: Mapping[str, float]) -> float:
    """A part's mass, given each rule's."""
    if isinstance(part, Sequence | Choice):
        inner = map(mass_of, part.items, itertools.repeat(masses))
        return math.prod(inner) if isinstance(part, Sequence) else sum(map(operator.mul, shares(part), inner))
    if isinstance(part, Repeat):
        return repeat_mass(part, mass_of(part.item, masses))
    if isinstance(part, Slot):
        return mass_of(part.item, masses)
    return masses.get(part.name, 1.0) if isinstance(part, Reference) else 1.0


def repeat_mass(repeat: Repeat, item_mass: Number) -> Number:
    """A repeat's mass, given its item's: a geometric series over the number of further rounds."""
    again, stop = repeat.probability * item_mass, 1 - repeat.probability
    reaches_bound = 0.0 if repeat.most is None else again ** (repeat.most - repeat.least)
    stops_earlier = stop * (1 - reaches_bound) / (1 - again) if stop else 0.0
    return item_mass**repeat.least * (reaches_bound + stops_earlier)


class WordlessParts:
    """Finds the parts that can match no word, and so only scale a probability."""

    def __init__(self, grammar: Grammar, names: Iterable[str], tags: bool) -> None:
        """Each name comes after the rules that it uses. With `tags`, a tag or a slot counts as a word."""
        self.tags = tags
        self._rules: dict[str, float | None] = {}
        for name in names:
            self._rules[name] = self.mass(grammar.rules[name].body)

    def mass(self, part: Expression) -> float | None:
        """The mass of a wordless part. None for any other part, and for every recursive rule."""
        if isinstance(part, str):
            return 1.0 if part.strip() in NO_WORDS else None
        if isinstance(part, Reference):
            return self._rules.get(part.name)
        if isinstance(part, Wildcard) or (self.tags and isinstance(part, Tag | Slot)):
            return None
        if isinstance(part, Tag):
            return 1.0
        if isinstance(part, Slot | Repeat):
            mass = self.mass(part.item)
            return repeat_mass(part, mass) if mass is not None and isinstance(part, Repeat) else mass
        masses = []
        for item in part.items:
            if (mass := self.mass(item)) is None:
                return None
            masses.append(mass)
        return math.prod(masses) if isinstance(part, Sequence) else float(np.dot(masses, shares(part)))


def _solve_cycle(bodies: dict[str, Expression], masses: dict[str, float]) -> None:
    """Add to `masses` the least solution of x = f(x), where f gives these productive rules' masses.

    This is Newton's method from x = 0 (Etessami and Yannakakis). A step is (I - J)^-1 (f(x) - x) for the
    Jacobian J, which is a sum over all paths of the graph whose arcs are J's entries.
    """
    numbers = {name: number for number, name in enumerate(bodies)}
    values = np.zeros(len(bodies))
    for _ in range(_NEWTON_ROUNDS):
        masses.update(zip(bodies, values.tolist()))
        residuals = np.maximum([mass_of(body, masses) for body in bodies.values()] - values, 0)
        if (residuals <= 1e-15 * values).all():
            break
        jacobian = [
            (numbers[name], numbers[used], -math.log(derivative))
            for name, body in bodies.items()
            for used, derivative in _derivatives(body, masses, 1.0)
            if used in numbers and derivative > 0
        ]
        sources, targets, costs = np.array(jacobian).reshape(-1, 3).T
        graph = Graph(len(bodies), sources.astype(np.int64), targets.astype(np.int64))
        with np.errstate(divide="ignore"):
            step_costs = graph.path_costs(costs, -np.log(residuals))
        if step_costs is None:  # the cycle is left too seldom for floating point to tell
            values = np.minimum(values + residuals, 1)
            break
        values = np.minimum(values + np.exp(-step_costs.clip(0)), 1)
    masses.update(zip(bodies, values.clip(sys.float_info.min).tolist()))


def _derivatives(part: Expression, masses: Mapping[str, float], outer: float) -> Iterator[tuple[str, float]]:
    """For each reference, `outer` times the derivative of the part's mass by that rule's (the chain rule)."""
    if isinstance(part, Reference):
        yield part.name, outer
        return
    factors: Iterable[float] = itertools.repeat(1.0)
    if isinstance(part, Choice):
        factors = shares(part)
    elif isinstance(part, Sequence):  # the product of the other items' masses
        inner = [mass_of(item, masses) for item in part.items]
        before = itertools.accumulate(inner, operator.mul, initial=1.0)
        after = list(itertools.accumulate(reversed(inner[1:]), operator.mul, initial=1.0))
        factors = map(operator.mul, before, reversed(after))
    elif isinstance(part, Repeat):  # complex-step differentiation: f'(x) = Im f(x + ih) / h
        step = 1e-30
        factors = [repeat_mass(part, complex(mass_of(part.item, masses), step)).imag / step]
    for item, factor in zip(children(part), factors):
        if type(item) is not str:
            yield from _derivatives(item, masses, outer * factor)
