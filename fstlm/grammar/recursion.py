"""The kinds of recursion. Left and right recursion are loops; self-embedding is beyond any network."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Generic, Literal, NamedTuple, TypeVar

from fstlm.grammar.masses import WordlessParts
from fstlm.grammar.structure import (
    can_match,
    components,
    is_cycle,
    references,
    rule_groups,
    unproductive_rules,
)
from fstlm.grammar.tree import VOID, Choice, Expression, Grammar, Reference, Repeat, Sequence, Slot

Node = TypeVar("Node", bound=Hashable)
Kind = Literal["left", "right", "self-embedding"]


@dataclass(frozen=True, slots=True)
class Call(Generic[Node]):
    """One rule's use of another, and whether it is the first and the last thing in the caller."""

    caller: Node
    callee: Node
    is_first: bool
    is_last: bool


class Recursion(NamedTuple):
    """Rules that all lead to each other, in the order in which the roots reach them."""

    rules: tuple[str, ...]
    kind: Kind


def recursions(grammar: Grammar, *, tags: bool = False) -> list[Recursion]:
    """The cycles that some sentence goes around. With `tags`, a tag or a slot's edge counts as a word."""
    if not any(is_cycle(grammar, group) for group in rule_groups(grammar)):
        return []
    calls = CallSites(grammar, tags).by_caller()
    return [Recursion(tuple(members), kind) for members, kind in cycles(calls, grammar.roots)]


def embeds_itself(grammar: Grammar, *, tags: bool = False) -> bool:
    """Whether compiling must unroll a rule, so that the network lacks the deepest sentences."""
    return any(recursion.kind == "self-embedding" for recursion in recursions(grammar, tags=tags))


def cycles(
    calls: Mapping[Node, list[Call[Node]]], roots: Iterable[Node]
) -> Iterator[tuple[list[Node], Kind]]:
    """Each group of callers that lead to each other, and the kind of its recursion."""
    for members in components(roots, lambda caller: [call.callee for call in calls.get(caller, ())]):
        inside = set(members)
        inner = [call for member in members for call in calls.get(member, ()) if call.callee in inside]
        if not inner:
            continue
        if all(call.is_last for call in inner):
            yield members, "right"
        elif all(call.is_first for call in inner):
            yield members, "left"
        else:
            yield members, "self-embedding"


class CallSites:
    """The references in the rules that a grammar's roots reach, as `Call`s.

    Parts without words do not keep a call from being first or last, just as in the compiler's layout.
    """

    def __init__(self, grammar: Grammar, tags: bool = False) -> None:
        self.grammar = grammar
        self.names = [name for group in rule_groups(grammar) for name in reversed(group)]
        self._wordless = WordlessParts(grammar, self.names, tags)
        self._unproductive = set(unproductive_rules(grammar))

    def by_caller(self) -> dict[str, list[Call[str]]]:
        """The calls that some derivation makes, in reading order."""
        calls: dict[str, list[Call[str]]] = {name: [] for name in self.names}

        def record(call: Call[str]) -> Expression:
            calls[call.caller].append(call)
            return VOID

        for name in self.names:
            self.redirected(name, record)
        return calls

    def redirected(self, caller: str, redirect: Callable[[Call[str]], Expression]) -> Expression:
        """A rule's body with each call replaced, and with VOID for the parts that no derivation reaches."""

        def visit(part: Expression, is_first: bool, is_last: bool) -> Expression:
            if isinstance(part, str):
                return part
            if not can_match(part, self._unproductive):
                return VOID
            if isinstance(part, Reference):
                is_defined = part.name in self.grammar.rules
                return redirect(Call(caller, part.name, is_first, is_last)) if is_defined else part
            items = []
            if isinstance(part, Choice):
                for index, item in enumerate(part.items):
                    is_possible = not part.weights or part.weights[index]
                    items.append(visit(item, is_first, is_last) if is_possible else VOID)
                return replace(part, items=tuple(items))
            if isinstance(part, Sequence):
                spoken = [index for index, item in enumerate(part.items) if self._wordless.mass(item) is None]
                first, last = (spoken[0], spoken[-1]) if spoken else (-1, -1)
                for index, item in enumerate(part.items):
                    items.append(visit(item, is_first and index == first, is_last and index == last))
                return Sequence(tuple(items))
            if isinstance(part, Repeat) and (part.most == 0 or part.least == part.probability == 0):
                return replace(part, item=VOID)
            if isinstance(part, Repeat | Slot):
                is_alone = part.most == 1 if isinstance(part, Repeat) else not self._wordless.tags
                return replace(part, item=visit(part.item, is_first and is_alone, is_last and is_alone))
            return part

        body = self.grammar.rules[caller].body
        return visit(body, True, True) if references(body) else body  # a long list is not gone through
