"""Which rules use which: their order, their cycles, and those that are missing, unused or unproductive."""

import math
from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from typing import TypeVar

from fstlm.base.errors import FstlmError, Place, did_you_mean, listed
from fstlm.grammar.tree import Choice, Expression, Grammar, Reference, Repeat, Sequence, Slot, branches

Node = TypeVar("Node", bound=Hashable)

DEAD_ENDS = "every path meets VOID, an empty list, a weight of 0 or an endless recursion"


def components(roots: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> list[list[Node]]:
    """The strongly connected components that the roots reach, each after those that it leads to.

    Within one, nodes are in the order in which they were reached. This is Tarjan's algorithm, with a stack
    of its own so that a chain of any length fits. SciPy's gives neither order, and is slow to import.
    """
    found: list[list[Node]] = []
    unassigned: list[Node] = []  # reached, but not yet in a component
    low_link: dict[Node, float] = {}  # the first position in `unassigned` that a node leads to
    # The path of the depth-first search: each node, its position in `unassigned`, and its other successors.
    path: list[tuple[Node | None, int, Iterator[Node]]] = [(None, 0, iter(roots))]
    while path:
        node, position, onward = path[-1]
        for successor in onward:
            if successor not in low_link:
                low_link[successor] = len(unassigned)
                path.append((successor, len(unassigned), iter(successors(successor))))
                unassigned.append(successor)
                break
            if node is not None:
                low_link[node] = min(low_link[node], low_link[successor])
        else:
            path.pop()
            if node is not None and low_link[node] == position:
                found.append(unassigned[position:])
                low_link.update(dict.fromkeys(found[-1], math.inf))
                del unassigned[position:]
            elif node is not None and (parent := path[-1][0]) is not None:
                low_link[parent] = min(low_link[parent], low_link[node])
    return found


def references(expression: Expression) -> list[Reference]:
    """In reading order."""
    return [part for part in branches(expression) if isinstance(part, Reference)]


def rule_groups(grammar: Grammar, roots: Iterable[str] | None = None) -> list[list[str]]:
    """The rules that the roots reach, in groups that lead to each other. Each follows the groups it uses."""
    return _groups_and_missing(grammar, roots)[0]


def is_cycle(grammar: Grammar, group: list[str]) -> bool:
    """Whether one of the `rule_groups` is recursive."""
    return len(group) > 1 or Reference(group[0]) in references(grammar.rules[group[0]].body)


def rules_leading_to(grammar: Grammar, is_wanted: Callable[[list[str]], bool]) -> list[str]:
    """The rules of the wanted `rule_groups`, and all rules that use those, however indirectly."""
    found: dict[str, None] = {}
    for group in rule_groups(grammar):
        used = (reference.name for name in group for reference in references(grammar.rules[name].body))
        if is_wanted(group) or any(name in found for name in used):
            found.update(dict.fromkeys(group))
    return list(found)


def required_rules(grammar: Grammar) -> list[str]:
    """The rules that the roots reach, each after those it uses where it can be. All must be defined."""
    groups, missing = _groups_and_missing(grammar, None)
    if missing:
        raise _undefined(grammar, missing[0])
    return [name for group in groups for name in reversed(group)]


def undefined_references(grammar: Grammar, roots: Iterable[str] | None = None) -> list[FstlmError]:
    """An error for each reference to a missing rule that the roots reach."""
    return [_undefined(grammar, reference) for reference in _groups_and_missing(grammar, roots)[1]]


def unused_rules(grammar: Grammar) -> list[str]:
    """The rules that neither a root nor a public rule reaches."""
    public = [name for name, rule in grammar.rules.items() if rule.public]
    used = {name for group in rule_groups(grammar, [*grammar.roots, *public]) for name in group}
    return [name for name in grammar.rules if name not in used]


def unproductive_rules(grammar: Grammar) -> list[str]:
    """The rules that match no sentence at all, even if the undefined ones did."""
    users: dict[str, set[str]] = {name: set() for name in grammar.rules}
    for name, rule in grammar.rules.items():
        for used in users.keys() & {reference.name for reference in references(rule.body)}:
            users[used].add(name)
    # All are taken for unproductive at first. When one proves not to be, its users are looked at again.
    unproductive, doubtful = set(grammar.rules), set(grammar.rules)
    while found := [name for name in doubtful if can_match(grammar.rules[name].body, unproductive)]:
        unproductive.difference_update(found)
        doubtful = {user for name in found for user in users[name] if user in unproductive}
    return [name for name in grammar.rules if name in unproductive]


def can_match(part: Expression, unproductive: Container[str]) -> bool:
    """Whether a part has a derivation whose probability is not 0."""
    if isinstance(part, Sequence):
        for item in part.items:  # noqa: SIM110  (a generator would take a second stack frame for each level)
            if not can_match(item, unproductive):
                return False
        return True
    if isinstance(part, Choice):
        for index, item in enumerate(part.items):
            if (not part.weights or part.weights[index]) and can_match(item, unproductive):
                return True
        return False
    if isinstance(part, Repeat):
        fewest = part.least if part.probability < 1 else part.most
        return fewest is not None and (fewest == 0 or can_match(part.item, unproductive))
    if isinstance(part, Slot):
        return can_match(part.item, unproductive)
    return not (isinstance(part, Reference) and part.name in unproductive)


def has_sentence(grammar: Grammar) -> bool:
    """Whether some root can match, if the undefined rules can."""
    return not set(grammar.roots) <= set(unproductive_rules(grammar))


def no_sentence(grammar: Grammar) -> FstlmError:
    """The error for a grammar that has none."""
    if not grammar.roots:
        cause = "the grammar has no rule to start from"
        return FstlmError(cause, Place(grammar.name), "name one with --rule")
    cause = f"the grammar has no sentence: {listed(grammar.roots)} can match nothing"
    return FstlmError(cause, grammar.place_of(grammar.roots[0]), DEAD_ENDS)


def _groups_and_missing(
    grammar: Grammar, roots: Iterable[str] | None
) -> tuple[list[list[str]], list[Reference]]:
    missing: list[Reference] = []

    def defined(found: list[Reference]) -> list[str]:
        missing.extend(reference for reference in found if reference.name not in grammar.rules)
        return [reference.name for reference in found if reference.name in grammar.rules]

    starts = defined([Reference(root) for root in (grammar.roots if roots is None else roots)])
    return components(starts, lambda name: defined(references(grammar.rules[name].body))), missing


def _undefined(grammar: Grammar, reference: Reference) -> FstlmError:
    ways = f"define it, import it, or fill it with --list {reference.name}=FILE"
    remedy = did_you_mean(reference.name, grammar.rules, ways)
    cause = f"the rule {reference.name} is not defined"
    return FstlmError(cause, reference.place or Place(grammar.name), remedy)
