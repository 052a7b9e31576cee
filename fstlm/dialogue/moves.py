"""The part of a grammar that belongs to a dialogue state or move, chosen by rules and tags."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from fstlm.base import limits, progress
from fstlm.base.errors import FstlmError, Place, did_you_mean, listed
from fstlm.grammar.building import Names
from fstlm.grammar.compiling.tag_conditioning import selectors_of, tags_of, with_each_tag, with_tags
from fstlm.grammar.tree import Choice, Grammar, Reference, Rule, Sequence
from fstlm.ngram.classes.member_networks import mixture
from fstlm.wfst.network import Network
from fstlm.wfst.operations.optimize import optimize

Moves = Mapping[str, str | Iterable[str]]  # see `chosen_moves`

_ESCAPE = re.compile(r"_x([0-9a-f]{1,6})_|__")


def rule_name(state: str) -> str:
    """A name that JSGF can hold and `state_name` undoes: `__` for a colon, and `_x20_` for a space."""

    def escaped(odd: str) -> str:
        return re.sub(odd, lambda found: f"_x{ord(found[0]):x}_", state).replace(":", "__")

    short = escaped(r"[^\w:-]|^-")
    return short if state_name(short) == state else escaped(r"[\W_]")


def state_name(rule: str) -> str:
    return _ESCAPE.sub(lambda found: chr(min(int(found[1], 16), 0x10FFFF)) if found[1] else ":", rule)


def matching(state: str, names: Iterable[str | None]) -> str | None:
    """The name that is this state's, or else the only one that differs just in case and punctuation."""
    known = list(filter(None, names))
    if exact := next((name for name in (state, rule_name(state)) if name in known), None):
        return exact
    alike = [name for name in known if _folded(name) == _folded(state)]
    return alike[0] if len(alike) == 1 else None


def _folded(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", state_name(name).casefold()) or [name]


def state_rules(grammar: Grammar) -> list[str]:
    """The public rules, and those that are whole alternatives of a root. A lone root is no state."""
    names = [name for root in grammar.roots for name in _alternatives(grammar, root)]
    if all(isinstance(grammar.rules[root].body, Reference) for root in grammar.roots):
        # The root may only name the rule that lists the states, as in HTK's format.
        names += [name for listing in names for name in _alternatives(grammar, listing)]
    public = [name for name, rule in grammar.rules.items() if rule.public and (name,) != grammar.roots]
    return list(dict.fromkeys([*public, *names]))


def _alternatives(grammar: Grammar, rule: str) -> list[str]:
    body = grammar.rules[rule].body
    items = body.items if isinstance(body, Choice) else [body]
    return [item.name for item in items if isinstance(item, Reference) and item.name in grammar.rules]


def default_moves(grammar: Grammar | Network) -> dict[str, Network]:
    """One for each tag that some sentence carries. Without tags, one for each of the `state_rules`."""
    tags, moves, failed = list(filter(None, tags_of(grammar))), {}, {}
    if len(tags) > limits.MOVES:
        cause = f"it has {len(tags):,} different tags, and the limit for moves is {limits.MOVES:,}"
        raise FstlmError(cause, Place(grammar.name), "name the moves with --move")
    with_tag = with_each_tag(grammar, tags)
    for tag in tags:
        try:
            moves[tag] = with_tag(tag)
        except FstlmError as error:  # as when the root does not reach it
            failed[tag] = error.cause
    if failed:
        reason = next(iter(failed.values()))
        progress.note(f"{grammar.name}: {len(failed):,} tags give no move ({listed(list(failed))}): {reason}")
    if not moves and isinstance(grammar, Grammar):
        moves = {state_name(rule): with_tags(grammar.rooted_at(rule)) for rule in state_rules(grammar)}
    if not moves:
        remedy = "name them by their rules, as in --move yes_no=yes,no"
        raise FstlmError("it has no tags to tell moves by", Place(grammar.name), remedy)
    return moves


def named_as(grammar: Grammar | Network, states: Iterable[str]) -> dict[str, Network]:
    """For each state that has one, the rule of its name, or else the sentences with the tag of its name."""
    rules, tags = _rules_of(grammar), selectors_of(grammar)
    names = {state: name for state in states if (name := matching(state, rules) or matching(state, tags))}
    with_tag = with_each_tag(grammar, [name for name in names.values() if name not in rules])
    return {
        state: _combined(grammar, [name]) if name in rules else with_tag(name)
        for state, name in names.items()
    }


def chosen_moves(grammar: Grammar | Network, moves: Moves) -> dict[str, Network]:
    """Each move is `a,b+c` or `["a", "b+c"]`: equally likely alternatives, in which `+` combines.

    A combination has its rules one after the other, or else the whole grammar, and carries all its tags.
    """
    known, networks = {*_rules_of(grammar), *selectors_of(grammar)}, {}

    def split(text: str, mark: str) -> list[str]:
        parts = [text] if text.strip() in known else re.split(rf"\{mark}(?![^(]*\))", text)
        return [part.strip() for part in parts]

    for name, wanted in moves.items():
        choices = split(wanted, ",") if isinstance(wanted, str) else list(wanted)
        if not (name and choices):
            raise FstlmError("a move needs a name, and rules or tags", remedy="write it as yes_no=yes,no")
        parts = [_combined(grammar, split(choice, "+")) for choice in choices]
        networks[name] = optimize(mixture(parts, [1.0] * len(parts))) if parts[1:] else parts[0]
    return networks


def _combined(grammar: Grammar | Network, names: list[str]) -> Network:
    rules, tags = _rules_of(grammar), selectors_of(grammar)
    for name in names:
        if name not in rules and name not in tags:
            remedy = did_you_mean(name, [*rules, *tags], "write a move as NAME=rule1,tag2+tag3")
            raise FstlmError(f"there is no rule or tag {name!r}", Place(grammar.name), remedy)
    if isinstance(grammar, Grammar) and (called := [Reference(name) for name in names if name in rules]):
        root = Names(rules).new("move")
        grammar = replace(grammar, rules={**rules, root: Rule(Sequence(tuple(called)))}, roots=(root,))
    return with_tags(grammar, [name for name in names if name not in rules])


def _rules_of(grammar: Grammar | Network) -> Mapping[str, Rule]:
    return grammar.rules if isinstance(grammar, Grammar) else {}
