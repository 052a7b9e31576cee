"""Cutting off recursion at a depth. The derivations that remain keep their probabilities.

`unroll` does it for the compiler, for `enumerate --depth` and for the writers of formats without recursion.
They differ only in the cycles that they give it, and in the calls that count toward the depth.
"""

from bisect import bisect_right
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from functools import partial

from fstlm.base import limits
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar import tree
from fstlm.grammar.building import Names
from fstlm.grammar.recursion import Call, CallSites, cycles
from fstlm.grammar.structure import has_sentence, no_sentence, required_rules
from fstlm.grammar.tree import NULL, VOID, Choice, Expression, Grammar, Reference, Repeat


@dataclass(frozen=True)
class DepthSettings:
    """The depth where the user gives none. docs/grammars.md states both figures."""

    deepest: int = 10  # leaves out 0.05% of `t = c | a t b`
    growth: int = 100_000  # arcs that deeper levels may add, beyond doubling the size at depth 1


DEPTH = DepthSettings()


def unroll(
    sites: CallSites,
    groups: Sequence[Sequence[str]],
    depth: int,
    *,
    counted: Container[Call[str]] | None = None,
    name_copy: Callable[[str], str] | None = None,
) -> Grammar:
    """The grammar of `sites`, with a copy of each group of rules for each level from 1 to `depth`.

    The rules themselves are level 0. Within a group, a `counted` call goes to the next level, or to VOID from
    the last; any other stays on its level. By default the calls that go back to the caller or to a rule
    before it in its group are counted, which leaves no cycle. `name_copy` gives a rule's copy a new name.
    """
    grammar = sites.grammar
    if not 0 <= depth * sum(map(len, groups)) <= limits.UNROLLED_RULES:
        cause = f"its rules cannot be unrolled to depth {depth:,}"
        raise FstlmError(cause, Place(grammar.name), "give a smaller --depth")
    name_copy = name_copy or Names(grammar.rules).new

    def redirect(
        ranks: dict[str, int], levels: list[dict[str, str]], level: int, call: Call[str]
    ) -> Expression:
        if call.callee not in ranks:
            return Reference(call.callee)
        goes_deeper = ranks[call.callee] <= ranks[call.caller] if counted is None else call in counted
        level += goes_deeper
        return Reference(levels[level][call.callee]) if level <= depth else VOID

    rules = dict(grammar.rules)
    for name in sites.names:  # a cycle may also be closed by calls that no derivation makes; those go
        rules[name] = replace(rules[name], body=sites.redirected(name, lambda call: Reference(call.callee)))
    for group in groups:
        ranks = {name: rank for rank, name in enumerate(group)}
        levels = [{name: name_copy(name) if level else name for name in group} for level in range(depth + 1)]
        for level, copies in enumerate(levels):
            for name, copy in copies.items():
                body = sites.redirected(name, partial(redirect, ranks, levels, level))
                rules[copy] = grammar.copy_rule(name, body)
    return replace(grammar, rules=rules)


def default_depth(size_at: Callable[[int], int]) -> int:
    """The greatest depth that `DEPTH` allows, given the size of the grammar when unrolled to each."""
    most = 2 * size_at(1) + DEPTH.growth
    if size_at(DEPTH.deepest) <= most:
        return DEPTH.deepest
    return bisect_right(range(1, DEPTH.deepest), most, key=size_at)


def embedding_calls(calls: dict[str, list[Call[str]]], group: Sequence[str]) -> set[Call[str]]:
    """Calls to count, so that only left and right recursion stay within one level of a self-embedding group.

    Of the calls that go back up the group, those with words on both sides are taken first, then those that
    are not last, and then the rest, until no self-embedding is left.
    """
    ranks = {name: rank for rank, name in enumerate(group)}
    left = {name: [call for call in calls[name] if call.callee in ranks] for name in group}
    counted: set[Call[str]] = set()
    while embedding := [set(members) for members, kind in cycles(left, group) if kind == "self-embedding"]:
        for members in embedding:
            inner = (call for name in members for call in left[name] if call.callee in members)
            backward = [call for call in inner if ranks[call.callee] <= ranks[call.caller]]
            most_embedded = min((call.is_last, call.is_first) for call in backward)
            counted.update(call for call in backward if (call.is_last, call.is_first) == most_embedded)
        left = {name: [call for call in left[name] if call not in counted] for name in group}
    return counted


def within_depth(grammar: Grammar, depth: int) -> Grammar:
    """A finite grammar, in which a cycle of rules is gone around at most `depth` times, one inside the other,
    and an open-ended repeat goes on at most `depth` times past its least number.
    """
    required_rules(grammar)
    # Repeats come second, so that one inside a recursive rule does not use up that rule's depth.
    bounded = _unroll_all(_with_repeats_as_rules(_unroll_all(grammar, depth)), depth)
    if not has_sentence(bounded):
        raise too_shallow(grammar, depth) if has_sentence(grammar) else no_sentence(grammar)
    return bounded


def too_shallow(grammar: Grammar, depth: int) -> FstlmError:
    """The error for a grammar whose sentences are all deeper than this."""
    place = grammar.place_of(grammar.roots[0]) if grammar.roots else Place(grammar.name)
    return FstlmError(f"the grammar has no sentence within depth {depth}", place, "give a larger --depth")


def _unroll_all(grammar: Grammar, depth: int) -> Grammar:
    sites = CallSites(grammar)
    return unroll(sites, [members for members, _ in cycles(sites.by_caller(), grammar.roots)], depth)


def _with_repeats_as_rules(grammar: Grammar) -> Grammar:
    """Each open-ended repeat of x as its least number of x, and then the rule `more = NULL | x more`."""
    rules, names = dict(grammar.rules), Names(grammar.rules)

    def as_rule(owner: str, part: Expression) -> Expression:
        if not isinstance(part, Repeat) or part.most is not None:
            return part
        item, more = Reference(names.new(owner)), Reference(names.new(owner))
        going_on = Choice((NULL, tree.Sequence((item, more))), (1 - part.probability, part.probability))
        rules[item.name] = grammar.copy_rule(owner, part.item)
        rules[more.name] = grammar.copy_rule(owner, going_on)
        return tree.Sequence((Repeat(item, part.least, part.least), more))

    for name in required_rules(grammar):
        rules[name] = replace(rules[name], body=tree.rewrite(rules[name].body, partial(as_rule, name)))
    return replace(grammar, rules=rules)
