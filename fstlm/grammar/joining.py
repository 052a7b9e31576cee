"""Whole words from grammars whose strings are pieces of words, or depend on the word that follows.

A sentence is spelled from right to left, and a small state carries what is unfinished: the end of a word
whose start lies further left. Each rule is specialized for the states that reach it, so only the pieces
that really touch are multiplied out, and probabilities stay exact. This is the composition of a grammar with
a transducer (Bar-Hillel's construction), for just the states that occur.

Two things pass between neighbors. A *need* goes from left to right: how much the text so far must know of
what follows it, as "a" must know the next word to become "an". A *state* goes back from right to left, and
holds as much as was needed.
"""

import math
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from fstlm.base import limits
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.building import Names, sequence_of
from fstlm.grammar.structure import rule_groups
from fstlm.grammar.tree import (
    NULL,
    Choice,
    Expression,
    Grammar,
    Reference,
    Rule,
    Sequence,
    Slot,
    children,
    optional,
)

_Weighted = tuple[float, Expression]  # a probability, and the finished words
_Outcomes = dict[Hashable, _Weighted]  # by the state that is handed on to the left
_Call = tuple[str, Hashable, int]  # a rule, the state to its right, and the need to its left
_PASSES = 200  # over recursive rules, whose probabilities settle a little more in each
_GROWING_PASSES = 30  # new states after these come from a word that has no end


class Spelling(Protocol):
    """How a format's strings meet. A need says how much the left must know of the right; 0 is nothing."""

    clear: Any  # the state in which nothing is unfinished

    def need(self, text: str, before: int) -> int:
        """The need at the end of `text`, given the need at its start."""

    def spell(self, text: str, state: Any, need: int) -> tuple[Expression, Any]:
        """The finished words of `text` and of the state to its right, and the state for this need."""


class TooManyError(Exception):
    """A grammar's expansion has passed its budget, and may have no end."""


@dataclass(frozen=True, eq=False, repr=False)
class JoinedGrammar(Grammar):
    """A grammar whose words were joined from pieces. Lists must be filled in before the joining."""

    open_lists: tuple[str, ...] = ()  # those that stand for any one word until they are filled
    fillable: frozenset[str] = frozenset()  # all the names that `--list` may fill
    own_roots: tuple[str, ...] = ()  # if lists can change them: the roots that it was read with
    takes_context: bool = False  # whether a list's further columns mean something to it
    # Joins the grammar anew, with these lists. It is no lambda, so that the grammar can be pickled.
    refill: Callable[[Mapping[str, Choice]], "JoinedGrammar"] = field(kw_only=True)

    def open_lists_remark(self) -> FstlmError:
        cause = f"no list is given for {', '.join(self.open_lists)}, so any one word matches there"
        return FstlmError(cause, Place(self.name), f"give one with --list {self.open_lists[0]}=FILE")


def join_words(
    rules: Mapping[str, Rule], roots: Iterable[str], spelling: Spelling, budget: int = limits.ARCS // 10
) -> dict[str, Rule]:
    """The rules that the roots use, in whole words. They may hold no `Repeat` and no `Wildcard`.

    A rule keeps its name where it stands free of its neighbors; its other forms are `name_2` and so on.
    Raises `TooManyError` if one pass over the rules takes more than `budget` steps.
    """
    joiner, roots = _Joiner(rules, spelling, budget), list(roots)
    recursion_limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(recursion_limit, 50_000))  # chains of rules are followed by recursion
    try:
        joiner.solve(roots)
    finally:
        sys.setrecursionlimit(recursion_limit)
    used = {name for group in rule_groups(Grammar(joiner.joined, tuple(roots))) for name in group}
    return {name: joiner.joined[name] for name in (*roots, *reversed(joiner.joined)) if name in used}


def _plainest_choice(options: list[_Weighted]) -> Expression:
    """A choice as a person would write it: with no weights if they are equal, and `[x]` for x or nothing."""
    if len(options) == 1:
        return options[0][1]
    weights, items = tuple(weight for weight, _ in options), tuple(item for _, item in options)
    if options and not math.isclose(min(weights), max(weights), rel_tol=1e-12):
        total = sum(weights)
        return Choice(items, tuple(weight / total for weight in weights))
    if len(items) == 2 and items[1] == NULL:
        return optional(items[0])
    return Choice(items)


class _Joiner:
    """Recursive rules are solved by passes, each of which starts from the last one's results."""

    def __init__(self, rules: Mapping[str, Rule], spelling: Spelling, budget: int) -> None:
        self.rules, self.spelling, self.budget = rules, spelling, budget
        self.joined: dict[str, Rule] = {}  # the result
        self.taken = Names(rules)
        self.names: dict[tuple[_Call, Hashable], str] = {}  # of the rule for each call and state handed on
        self.needs: dict[tuple[str, int], int] = {}  # after a rule, by the rule and the need before it
        self.outcomes: dict[_Call, _Outcomes] = {}
        self.done: dict[_Call | tuple[str, int], bool] = {}  # in this pass; False while being worked on
        self.recursive = False  # whether a result was used before it was finished
        self.changed = False  # whether this pass differs from the last
        self.steps = 0

    def solve(self, roots: list[str]) -> None:
        for number in range(_PASSES):
            self.done, self.changed, self.steps = {}, False, 0
            states = self._state_count()
            for root in roots:
                self._call((root, self.spelling.clear, 0))
            if not (self.recursive and self.changed):
                return
            if number >= _GROWING_PASSES and self._state_count() > states:
                raise TooManyError

    def _state_count(self) -> int:
        return sum(map(len, self.outcomes.values()))

    def _need(self, expression: Expression, before: int) -> int:
        """The need at the end of a part, given the need at its start."""
        if isinstance(expression, str):
            return self.spelling.need(expression, before)
        if isinstance(expression, Reference):
            return self._rule_need(expression.name, before) if expression.name in self.rules else 0
        if isinstance(expression, Choice):
            return max([self._need(item, before) for item in expression.items], default=0)
        for item in children(expression):
            before = self._need(item, before)
        return before

    def _rule_need(self, name: str, before: int) -> int:
        if (name, before) not in self.done:
            self.done[name, before] = False
            need = self._need(self.rules[name].body, before)
            self.changed |= need != self.needs.get((name, before))
            self.needs[name, before], self.done[name, before] = need, True
        self.recursive |= not self.done[name, before]
        return self.needs.get((name, before), 0)

    def _join(self, expression: Expression, state: Hashable, need: int) -> _Outcomes:
        """A part in whole words, given the state to its right and the need to its left."""
        self.steps += 1
        if self.steps > self.budget:
            raise TooManyError
        if isinstance(expression, str):
            words, state = self.spelling.spell(expression, state, need)
            return {state: (1.0, words)}
        if isinstance(expression, Choice):
            weights = expression.weights or (1.0,) * len(expression.items)
            total = sum(weights)
            return _merged(
                (handed, weight / total * share, words)
                for weight, item in zip(weights, expression.items)
                if weight
                for handed, (share, words) in self._join(item, state, need).items()
            )
        if isinstance(expression, Sequence):
            return self._join_sequence(expression.items, state, need)
        if isinstance(expression, Slot):
            return self._join_slot(expression, state, need)
        # What this part has no use for is finished outside it, so that a rule can keep its plain form.
        after, state = self.spelling.spell("", state, self._need(expression, need))
        if isinstance(expression, Reference) and expression.name in self.rules:
            outcomes = self._call((expression.name, state, need))
            self.steps += len(outcomes)
        else:
            outcomes = {state: (1.0, expression)}
        return {handed: (share, sequence_of([words, after])) for handed, (share, words) in outcomes.items()}

    def _join_sequence(self, items: tuple[Expression, ...], state: Hashable, need: int) -> _Outcomes:
        """Needs are found from left to right, and then the items are joined from right to left."""
        needs = [need]
        for item in items[:-1]:
            needs.append(self._need(item, needs[-1]))
        outcomes: _Outcomes = {state: (1.0, NULL)}
        settled: list[Expression] = []  # the end that all the outcomes share, backward
        for item, need in zip(reversed(items or (NULL,)), reversed(needs)):
            if len(outcomes) == 1:
                settled += (words for _, words in outcomes.values())
                outcomes = {between: (share, NULL) for between, (share, _) in outcomes.items()}
            outcomes = _merged(
                (handed, head_share * tail_share, sequence_of([head, tail]))
                for between, (tail_share, tail) in outcomes.items()
                for handed, (head_share, head) in self._join(item, between, need).items()
            )
        end = sequence_of(settled[::-1])
        return {handed: (share, sequence_of([words, end])) for handed, (share, words) in outcomes.items()}

    def _join_slot(self, slot: Slot, state: Hashable, need: int) -> _Outcomes:
        if slot.value is None and isinstance(slot.item, Choice) and (need or state != self.spelling.clear):
            # The words are about to change, and the slot's value must not.
            valued = tuple(Slot(slot.name, phrase, str(phrase)) for phrase in slot.item.items)
            return self._join(replace(slot.item, items=valued), state, need)
        outcomes = self._join(slot.item, state, need).items()
        return {handed: (share, Slot(slot.name, words, slot.value)) for handed, (share, words) in outcomes}

    def _call(self, call: _Call) -> _Outcomes:
        """`_join` for a rule, once in each pass. A recursive call gets the last pass's outcomes."""
        if call not in self.done:
            self.done[call] = False
            self._define(call, self._join(self.rules[call[0]].body, *call[1:]))
            self.done[call] = True
        self.recursive |= not self.done[call]
        return self.outcomes.get(call, {})

    def _define(self, call: _Call, bodies: _Outcomes) -> None:
        """Give each outcome of a call a rule of its own, unless it is a mere phrase."""
        name, state, need = call
        rule, is_plain = self.rules[name], state == self.spelling.clear and not need
        if is_plain:
            self.joined[name] = replace(rule, body=Choice(()))
        total, earlier = sum(share for share, _ in bodies.values()), self.outcomes.get(call, {})
        outcomes: _Outcomes = {}
        for handed, (share, body) in bodies.items():
            self.changed |= handed not in earlier or abs(share / total - earlier[handed][0]) > 1e-12
            is_whole = is_plain and handed == self.spelling.clear
            is_phrase = isinstance(body.item if isinstance(body, Slot) else body, str)
            if is_whole or not is_phrase:
                if (call, handed) not in self.names:
                    self.names[call, handed] = name if is_whole else self.taken.new(name)
                self.joined[self.names[call, handed]] = Rule(body, is_whole and rule.public, rule.place)
                body = Reference(self.names[call, handed])
            outcomes[handed] = share / total, body
        self.outcomes[call] = outcomes


def _merged(options: Iterable[tuple[Hashable, float, Expression]]) -> _Outcomes:
    """One choice among all the (state, probability, words) that hand on the same state."""
    by_state = defaultdict(list)
    for state, share, words in options:
        by_state[state].append((share, words))
    return {
        state: (sum(share for share, _ in same), _plainest_choice(same)) for state, same in by_state.items()
    }
