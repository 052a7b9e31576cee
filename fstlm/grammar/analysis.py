"""What can be told of rules without compiling them: which are missing, idle or recursive, and their mass."""

import itertools
import math
import operator
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fstlm.base.errors import FstlmError, Place, did_you_mean
from fstlm.grammar.fragments import Fragment, lay_out, repeat_mass, shares
from fstlm.grammar.recursion import Kind, components, cycles_of
from fstlm.grammar.tree import Choice, Expression, Grammar, Reference, Repeat, Sequence, Slot, children

_NEWTON_RULES = 500  # a larger cycle is only iterated
_STEP = 1e-30


class Recursion(NamedTuple):
    """Rules that all lead to each other."""

    rules: tuple[str, ...]
    kind: Kind

    @classmethod
    def of(cls, fragments: list[Fragment], members: list[int], kind: Kind) -> "Recursion":
        return cls(tuple(dict.fromkeys(fragments[member].rule for member in members)), kind)


def references(expression: Expression) -> list[Reference]:
    """In reading order. Unlike `walk`, this skips over the phrases of a long list."""
    found, pending = [], [expression]
    while pending:
        if isinstance(part := pending.pop(), Reference):
            found.append(part)
        pending += [inner for inner in reversed(children(part)) if type(inner) is not str]
    return found


def rule_groups(grammar: Grammar, roots: Iterable[str] | None = None) -> list[list[str]]:
    """The rules that the roots reach, in groups that lead to each other. Each follows the groups it uses."""
    return _survey(grammar, grammar.roots if roots is None else roots)[0]


def undefined_references(grammar: Grammar, roots: Iterable[str] | None = None) -> list[FstlmError]:
    """An error for each reference to a missing rule that the roots reach."""
    missing = _survey(grammar, grammar.roots if roots is None else roots)[1]
    return [_undefined(grammar, reference) for reference in missing]


def required_rules(grammar: Grammar) -> list[str]:
    """The rules that the roots reach, each after those it uses where it can be. All must be defined."""
    groups, missing = _survey(grammar, grammar.roots)
    if missing:
        raise _undefined(grammar, missing[0])
    return [name for group in groups for name in reversed(group)]


def unused_rules(grammar: Grammar) -> list[str]:
    """The rules that neither a root nor a public rule reaches."""
    public = [name for name, rule in grammar.rules.items() if rule.public]
    used = {name for group in rule_groups(grammar, [*grammar.roots, *public]) for name in group}
    return [name for name in grammar.rules if name not in used]


def unproductive_rules(grammar: Grammar) -> list[str]:
    """The rules that match no sentence at all, even if the undefined ones did."""
    masses = rule_masses(grammar)
    return [name for name in grammar.rules if not masses[name]]


def recursions(grammar: Grammar, *, tags: bool = False) -> list[Recursion]:
    """The cycles that the roots reach. With `tags`, a tag or a slot's edge counts as a word would."""
    groups = rule_groups(grammar)
    if not any(others or Reference(name) in references(grammar.rules[name].body) for name, *others in groups):
        return []
    fragments = lay_out(grammar, [name for group in groups for name in reversed(group)], tags).fragments
    return [Recursion.of(fragments, members, kind) for members, kind in cycles_of(fragments)]


def embeds_itself(grammar: Grammar, *, tags: bool = False) -> bool:
    """Whether compiling must unroll a rule, so that the network lacks the deepest sentences."""
    embedding = {rules[0] for rules, kind in recursions(grammar, tags=tags) if kind == "self-embedding"}
    return bool(embedding and embedding.difference(unproductive_rules(grammar)))


def rule_masses(grammar: Grammar) -> dict[str, float]:
    """The summed probability of each rule's derivations, at any depth. An undefined rule counts as 1.

    It is below 1 where some choices lead to VOID, or to a recursion that never ends.
    """
    masses: dict[str, float] = {}
    for group in rule_groups(grammar, grammar.rules):
        bodies = {name: grammar.rules[name].body for name in reversed(group)}
        masses.update(dict.fromkeys(group, 0.0))
        for sweep in range(len(group) + 200):
            before = [masses[name] for name in group]
            for name, body in bodies.items():
                masses[name] = mass_of(body, masses)
            after = [masses[name] for name in group]
            if before == after:
                break
            if sweep and len(group) <= _NEWTON_RULES and before.count(0) == after.count(0):
                _solve({name: body for name, body in bodies.items() if masses[name]}, masses)
                break
    return masses


def mass_of(expression: Expression, masses: Mapping[str, Any]) -> Any:
    """The summed probability of an expression's derivations, given each rule's as a number or an array."""
    if isinstance(expression, Sequence | Choice):
        inner = map(mass_of, expression.items, itertools.repeat(masses))
        if isinstance(expression, Sequence):
            return math.prod(inner)
        return sum(map(operator.mul, shares(expression), inner))
    if isinstance(expression, Repeat):
        return repeat_mass(expression, mass_of(expression.item, masses))
    if isinstance(expression, Slot):
        return mass_of(expression.item, masses)
    return masses.get(expression.name, 1.0) if isinstance(expression, Reference) else 1.0


def _solve(bodies: dict[str, Expression], masses: dict[str, Any]) -> None:
    """Newton's method from below. A tiny imaginary step in each rule's mass carries the derivatives."""
    values, identity = np.array([masses[name] for name in bodies]), np.eye(len(bodies))
    for _ in range(60):
        masses.update(zip(bodies, values[:, None] + 1j * _STEP * identity))
        results = np.array([mass_of(body, masses) + np.zeros(len(bodies)) for body in bodies.values()])
        shortfall = results[:, 0].real - values
        if (shortfall <= 1e-15 * values).all():
            break
        values = np.minimum(values + np.linalg.lstsq(identity - results.imag / _STEP, shortfall)[0], 1)
    masses.update(zip(bodies, values.tolist()))


def _survey(grammar: Grammar, roots: Iterable[str]) -> tuple[list[list[str]], list[Reference]]:
    missing: list[Reference] = []

    def defined(found: list[Reference]) -> list[str]:
        missing.extend(reference for reference in found if reference.name not in grammar.rules)
        return [reference.name for reference in found if reference.name in grammar.rules]

    roots = defined(list(map(Reference, roots)))
    return components(roots, lambda name: defined(references(grammar.rules[name].body))), missing


def _undefined(grammar: Grammar, reference: Reference) -> FstlmError:
    remedy = did_you_mean(reference.name, grammar.rules, "define it, or import the grammar that does")
    return FstlmError(
        f"the rule {reference.name} is not defined", reference.place or Place(grammar.name), remedy
    )
