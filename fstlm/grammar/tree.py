"""The rule tree that every grammar format is read into and written from.

A plain string is an expression too: its words, separated by white space, in sequence. Long lists of
phrases therefore cost one string each, and are split into words all at once by the compiler.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from fstlm.base.errors import FstlmError, Place, did_you_mean


@dataclass(frozen=True, slots=True)
class Sequence:
    """The items, one after the other."""

    items: tuple["Expression", ...]


@dataclass(frozen=True, slots=True)
class Choice:
    """One of the items. Weights are relative and not negative; without them all are equally likely."""

    items: tuple["Expression", ...]
    weights: tuple[float, ...] | None = None


@dataclass(frozen=True, slots=True)
class Sum(Choice):
    """A choice whose weights are factors as they stand, and are not scaled to sum to 1.

    No format has it. It keeps each derivation's probability where a grammar is cut into cases.
    """


@dataclass(frozen=True, slots=True)
class Repeat:
    """The item `least` times, then once more with `probability` each time, up to `most` (None: no bound)."""

    item: "Expression"
    least: int = 0
    most: int | None = None
    probability: float = 0.5


@dataclass(frozen=True, slots=True)
class Reference:
    """Whatever the named rule matches."""

    name: str
    place: Place | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Tag:
    """No words; `text` is given out at this point of a parse. It is never evaluated."""

    text: str


@dataclass(frozen=True, slots=True)
class Slot:
    """The item, which fills the named slot with `value`, or else with the words that it matched."""

    name: str
    item: "Expression"
    value: str | None = None


@dataclass(frozen=True, slots=True)
class Wildcard:
    """Any one word. SRGS's GARBAGE is a repeat of this."""


Expression = str | Sequence | Choice | Repeat | Reference | Tag | Slot | Wildcard

NULL: Expression = ""  # matches the empty sentence
VOID: Expression = Choice(())  # matches nothing


@dataclass(frozen=True, slots=True)
class Rule:
    """A named part of a grammar. A `public` rule may be used from outside it."""

    body: Expression
    public: bool = False
    place: Place | None = field(default=None, compare=False)
    copy_of: str | None = field(default=None, compare=False)  # the user's rule, if an algorithm made this one

    def __reduce__(self) -> tuple[Callable[..., "Rule"], tuple[object, ...]]:
        # Pickle recurses into a part unless it has met it already, so deep nesting needs inner parts first.
        outermost_first = [self.body, *branches(self.body)]
        return _unpickled_rule, (outermost_first[::-1], self.public, self.place, self.copy_of)


def _unpickled_rule(parts: list[Expression], public: bool, place: Place | None, copy_of: str | None) -> Rule:
    return Rule(parts[-1], public, place, copy_of)


@dataclass(frozen=True, eq=False)
class Grammar:
    """Rules by name, imported ones included. A sentence comes from one of `roots`, each equally likely."""

    rules: Mapping[str, Rule]
    roots: tuple[str, ...]
    name: str = "<grammar>"  # the file, for messages
    language: str | None = None
    depth: int | None = None  # how far a rule that embeds itself is unrolled; None for the default
    remarks: tuple[FstlmError, ...] = ()  # faults with no bearing on the meaning, for `check`
    sources: tuple[str, ...] = ()  # the other files that were read for it

    def __repr__(self) -> str:
        count = len(self.rules)
        return f"<Grammar {self.name!r} with {count:,} rule{'' if count == 1 else 's'}>"

    def place_of(self, rule: str) -> Place:
        """Where a rule is written, or else the file, for messages."""
        return (self.rules[rule].place if rule in self.rules else None) or Place(self.name)

    def written_name(self, rule: str) -> str:
        """The name by which the user knows a rule, for messages."""
        return self.rules[rule].copy_of or rule

    def copy_rule(self, rule: str, body: Expression) -> Rule:
        """A rule with another body, which messages will trace to this one."""
        return replace(self.rules[rule], body=body, copy_of=self.written_name(rule))

    def rooted_at(self, *names: str) -> "Grammar":
        """The same rules, with sentences that start from these."""
        for name in names:
            if name not in self.rules:
                remedy = did_you_mean(name, self.rules, "fstlm info lists the rules")
                raise FstlmError(f"there is no rule {name}", Place(self.name), remedy)
        return replace(self, roots=names)

    def rewrite(self, change: Callable[[Expression], Expression]) -> "Grammar":
        """A copy with `change` applied to every part of every rule, innermost first."""
        rules = {name: replace(rule, body=rewrite(rule.body, change)) for name, rule in self.rules.items()}
        return replace(self, rules=rules)


def optional(item: Expression) -> Repeat:
    return Repeat(item, 0, 1)


def shares(choice: Choice) -> list[float]:
    """The probability of each alternative."""
    weights = choice.weights or [1.0] * len(choice.items)
    if isinstance(choice, Sum):
        return list(weights)
    largest = max(weights, default=0) or 1.0  # scaling by it first keeps the sum from overflowing
    total = math.fsum(weight / largest for weight in weights) or 1.0
    return [weight / largest / total for weight in weights]


def children(expression: Expression) -> tuple[Expression, ...]:
    if isinstance(expression, Sequence | Choice):
        return expression.items
    return (expression.item,) if isinstance(expression, Repeat | Slot) else ()


def walk(expression: Expression) -> Iterator[Expression]:
    """The expression and all that it holds, in reading order. References are not followed."""
    pending = [expression]
    while pending:
        yield (current := pending.pop())
        if not isinstance(current, str):
            pending.extend(reversed(children(current)))


def branches(expression: Expression) -> Iterator[Expression]:
    """`walk` without the phrases, and so quick on a long list."""
    pending: list[Expression] = [] if isinstance(expression, str) else [expression]
    while pending:
        yield (current := pending.pop())
        pending += [inner for inner in reversed(children(current)) if type(inner) is not str]


def rewrite(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """A copy with `change` applied to every part, innermost first."""
    if isinstance(expression, Sequence | Choice):
        items = []
        for item in expression.items:  # a comprehension would take a second stack frame for each level
            items.append(rewrite(item, change))
        expression = replace(expression, items=tuple(items))
    elif isinstance(expression, Repeat | Slot):
        expression = replace(expression, item=rewrite(expression.item, change))
    return change(expression)
