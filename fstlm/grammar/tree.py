"""The rule tree that every grammar format is read into and written from.

A plain string is an expression too: its words, separated by white space, in sequence. Long lists of
phrases therefore cost one string each, and are split into words all at once by the compiler.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from fstlm.base.errors import FstlmError, Place, did_you_mean


@dataclass(frozen=True, slots=True)
class Sequence:
    items: tuple["Expression", ...]


@dataclass(frozen=True, slots=True)
class Choice:
    """One of the items. Weights are relative and not negative; without them all are equally likely."""

    items: tuple["Expression", ...]
    weights: tuple[float, ...] | None = None


@dataclass(frozen=True, slots=True)
class Repeat:
    """The item `least` times, then once more with `probability` each time, up to `most` (None: no bound)."""

    item: "Expression"
    least: int = 0
    most: int | None = None
    probability: float = 0.5


@dataclass(frozen=True, slots=True)
class Reference:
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

NULL: Expression = ""
VOID: Expression = Choice(())


@dataclass(frozen=True, slots=True)
class Rule:
    body: Expression
    public: bool = False
    place: Place | None = field(default=None, compare=False)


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

    def rooted_at(self, *names: str) -> "Grammar":
        for name in names:
            if name not in self.rules:
                remedy = did_you_mean(name, self.rules, "fstlm info lists the rules")
                raise FstlmError(f"there is no rule {name}", Place(self.name), remedy)
        return replace(self, roots=names)

    def rewrite(self, change: Callable[[Expression], Expression]) -> "Grammar":
        rules = {name: replace(rule, body=rewrite(rule.body, change)) for name, rule in self.rules.items()}
        return replace(self, rules=rules)


def optional(item: Expression) -> Repeat:
    return Repeat(item, 0, 1)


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


def rewrite(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """A copy with `change` applied to every part, innermost first."""
    if isinstance(expression, Sequence | Choice):
        expression = replace(expression, items=tuple([rewrite(item, change) for item in expression.items]))
    elif isinstance(expression, Repeat | Slot):
        expression = replace(expression, item=rewrite(expression.item, change))
    return change(expression)
