"""What can be told of rules without compiling them: which are missing, idle or recursive, and their mass."""

import itertools
import math
import operator
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from fstlm.base.errors import FstlmError, Place, did_you_mean, listed
from fstlm.grammar.fragments import Fragment, lay_out, repeat_mass, shares
from fstlm.grammar.recursion import Kind, components, cycles_of
from fstlm.grammar.tree import Choice, Expression, Grammar, Reference, Repeat, Sequence, Slot, children
from fstlm.wfst.graph import Graph

DEAD_ENDS = "every path meets VOID, an empty list, a weight of 0 or an endless recursion"
_NEWTON_ROUNDS = 100  # at worst a round gains one bit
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


def is_cycle(grammar: Grammar, group: list[str]) -> bool:
    """Whether one of the `rule_groups` is recursive."""
    return len(group) > 1 or Reference(group[0]) in references(grammar.rules[group[0]].body)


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
    if not any(is_cycle(grammar, group) for group in groups):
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
        bodies = {name: grammar.rules[name].body for name in group}
        users: dict[str, set[str]] = {name: set() for name in group}
        for name, body in bodies.items():
            for used in users.keys() & {reference.name for reference in references(body)}:
                users[used].add(name)
        if any(users.values()):
            _solve(_productive(bodies, users, masses), masses)
        else:
            masses[group[0]] = mass_of(bodies[group[0]], masses)
    return masses


def total_mass(grammar: Grammar) -> float:
    """The summed probability of all the grammar's derivations, before they are scaled to 1."""
    masses = rule_masses(grammar)
    return sum(masses[root] for root in grammar.roots) / max(len(grammar.roots), 1)


def no_sentence(grammar: Grammar) -> FstlmError:
    """The error for a grammar whose total mass is 0."""
    if not grammar.roots:
        return FstlmError(
            "the grammar has no rule to start from", Place(grammar.name), "name one with --rule"
        )
    cause = f"the grammar has no sentence: {listed(grammar.roots)} can match nothing"
    return FstlmError(cause, grammar.rules[grammar.roots[0]].place or Place(grammar.name), DEAD_ENDS)


def mass_of(expression: Expression, masses: Mapping[str, Any]) -> Any:
    """The summed probability of an expression's derivations, given each rule's."""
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


def _productive(
    bodies: dict[str, Expression], users: dict[str, set[str]], masses: dict[str, float]
) -> dict[str, Expression]:
    """The rules of a cycle that have a derivation. The others get a mass of 0."""
    masses.update(dict.fromkeys(bodies, 0.0))
    doubtful = set(bodies)
    while found := [name for name in doubtful if not masses[name] and mass_of(bodies[name], masses)]:
        masses.update(dict.fromkeys(found, 1.0))
        doubtful = {user for name in found for user in users[name]}
    return {name: body for name, body in bodies.items() if masses[name]}


def _solve(bodies: dict[str, Expression], masses: dict[str, float]) -> None:
    """Newton's method from below. Each step is a sum over the paths of the graph of derivatives."""
    numbers = {name: number for number, name in enumerate(bodies)}
    values = np.zeros(len(bodies))
    for _ in range(_NEWTON_ROUNDS):
        masses.update(zip(bodies, values.tolist()))
        shortfall = np.maximum([mass_of(body, masses) for body in bodies.values()] - values, 0)
        if (shortfall <= 1e-15 * values).all():
            break
        arcs = [
            (numbers[name], numbers[used], -math.log(slope))
            for name, body in bodies.items()
            for used, slope in _slopes(body, masses, 1.0)
            if used in numbers and slope > 0
        ]
        sources, targets, costs = np.array(arcs).reshape(-1, 3).T
        graph = Graph(len(bodies), sources.astype(np.int64), targets.astype(np.int64))
        with np.errstate(divide="ignore"):
            steps = graph.path_costs(costs, -np.log(shortfall))
        values = np.minimum(values + (shortfall if steps is None else np.exp(-steps.clip(0))), 1)
        if steps is None:  # the cycle is left too seldom for floating point to tell
            break
    masses.update(zip(bodies, values.clip(sys.float_info.min).tolist()))


def _slopes(part: Expression, masses: Mapping[str, float], outer: float) -> Iterator[tuple[str, float]]:
    """For each reference, `outer` times the derivative of the part's mass by the rule's."""
    if isinstance(part, Reference):
        yield part.name, outer
        return
    factors: Iterable[float] = itertools.repeat(1.0)
    if isinstance(part, Choice):
        factors = shares(part)
    elif isinstance(part, Sequence):
        inner = [mass_of(item, masses) for item in part.items]
        before = itertools.accumulate(inner, operator.mul, initial=1.0)
        after = list(itertools.accumulate(reversed(inner[1:]), operator.mul, initial=1.0))
        factors = map(operator.mul, before, reversed(after))
    elif isinstance(part, Repeat):  # a tiny imaginary step carries the derivative
        factors = [repeat_mass(part, mass_of(part.item, masses) + 1j * _STEP).imag / _STEP]
    for item, factor in zip(children(part), factors):
        if type(item) is not str:
            yield from _slopes(item, masses, outer * factor)


def _survey(grammar: Grammar, roots: Iterable[str]) -> tuple[list[list[str]], list[Reference]]:
    missing: list[Reference] = []

    def defined(found: list[Reference]) -> list[str]:
        missing.extend(reference for reference in found if reference.name not in grammar.rules)
        return [reference.name for reference in found if reference.name in grammar.rules]

    roots = defined(list(map(Reference, roots)))
    return components(roots, lambda name: defined(references(grammar.rules[name].body))), missing


def _undefined(grammar: Grammar, reference: Reference) -> FstlmError:
    ways = f"define it, import it, or fill it with --list {reference.name}=FILE"
    remedy = did_you_mean(reference.name, grammar.rules, ways)
    return FstlmError(
        f"the rule {reference.name} is not defined", reference.place or Place(grammar.name), remedy
    )
