"""Rewriting recursion for the formats that lack it.

Left recursion becomes loops, by solving the rules that can start each other as linear equations: a rule
`X = X t | r` is `r t*` (Arden's rule), and several are solved by Gaussian elimination.
Right recursion is the same in a mirror. Both keep every sentence's probability.
"""

import heapq
from collections import defaultdict
from dataclasses import replace

from fstlm.base import limits
from fstlm.base.errors import FstlmError, Place, listed
from fstlm.grammar.building import sequence_of
from fstlm.grammar.formats.draft import Draft, Weighed, one_of
from fstlm.grammar.masses import rule_masses
from fstlm.grammar.structure import components, is_cycle, references
from fstlm.grammar.tree import (
    NULL,
    VOID,
    Choice,
    Expression,
    Reference,
    Repeat,
    Sequence,
    Slot,
    Tag,
    Wildcard,
    children,
    rewrite,
    shares,
    walk,
)

_Ways = dict[str | None, list[Weighed]]  # what follows each unknown rule at the start; None: no unknown does


def recursive_groups(draft: Draft) -> list[list[str]]:
    """The draft's cycles of rules, each after those that it uses."""
    grammar = draft.grammar()
    return [group for group in draft.groups() if is_cycle(grammar, group)]


def inline_wordless_rules(draft: Draft) -> set[str]:
    """Put what a rule without words holds in place of each reference to it. Returns those rules."""
    wordless: dict[str, Expression] = {}

    def leaf(part: Expression) -> Weighed:
        return 1.0, wordless.get(part.name, part) if isinstance(part, Reference) else part

    def has_word(part: Expression, group: set[str]) -> bool:
        if isinstance(part, Reference):
            return part.name not in wordless and part.name not in group
        return _is_word(part)

    for group in draft.groups():
        members = set(group)
        speaks = any(has_word(part, members) for name in group for part in walk(draft.bodies[name]))
        if not speaks:
            wordless.update(dict.fromkeys(group, NULL))
        for name in group:
            draft.bodies[name] = draft.given(draft.bodies[name], leaf)[1]
            if not speaks:
                wordless[name] = draft.bodies[name]
    return set(wordless)


def remove_left_recursion(draft: Draft, side: str = "left") -> None:
    """The draft must have no references to rules without words. `side` is for the note."""
    if groups := recursive_groups(draft):
        solved = _Solver(draft).solve(groups)
        if solved := [name for name in solved if name in draft.source.rules]:
            draft.note(f"{side} recursion is rewritten as loops, with the same sentences: {listed(solved)}")


def remove_right_recursion(draft: Draft) -> None:
    """By reversing every rule, removing left recursion, and reversing them again."""

    def mirrored(part: Expression) -> Expression:
        if isinstance(part, str):
            return " ".join(reversed(part.split(" ")))
        return Sequence(part.items[::-1]) if isinstance(part, Sequence) else part

    if recursive_groups(draft):
        draft.rewrite(mirrored)
        remove_left_recursion(draft, "right")
        draft.rewrite(mirrored)


def put_right_recursion_last(draft: Draft) -> None:
    """PocketSphinx takes a recursive reference only at the very end, or followed by plain tags."""

    def reordered(part: Expression) -> Expression:
        items = list(children(part)) if isinstance(part, Sequence) else []
        after: list[Expression] = []
        while items and not any(isinstance(leaf, Reference) or _is_word(leaf) for leaf in walk(items[-1])):
            after.insert(0, items.pop())
        if all(isinstance(item, Tag) for item in after) or not items:
            return part
        if not any(group_of.get(used.name) == group_of[name] for used in references(items[-1])):
            return part
        draft.note("a choice of tags after a recursive reference now comes before it")
        return sequence_of([*items[:-1], *after, items[-1]])

    group_of = {name: group[0] for group in recursive_groups(draft) for name in group}
    for name in group_of:
        draft.bodies[name] = rewrite(draft.bodies[name], reordered)


def _is_word(part: Expression) -> bool:
    return isinstance(part, str | Wildcard) and part != NULL


class _Solver:
    """The unknowns are rules given that they match a word, so that no empty match can hide a recursion."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self._worded: dict[str, Reference] = {}  # for a rule that may be empty: a helper rule that may not
        self._undefined: dict[str, None] = {}  # the rules whose helper has no body yet
        self._terms = 0  # that elimination has added
        # A rule's chance of being empty is its mass in a grammar whose words all fail.
        masses = rule_masses(draft.grammar().rewrite(lambda part: VOID if _is_word(part) else part))
        self._empty: dict[str, Weighed] = {name: (mass, NULL) for name, mass in masses.items()}
        for name in filter(masses.__getitem__, masses):
            self._empty[name] = masses[name], self.empty(draft.bodies[name])[1]

    def solve(self, groups: list[list[str]]) -> list[str]:
        """Rewrite the rules of these groups that can start with themselves, and return their names."""
        bodies, solved = self.draft.bodies, []
        for group in groups:
            inside = set(group)
            firsts = {name: sorted(self.firsts(bodies[name]) & inside) for name in group}
            for cycle in components(group, firsts.__getitem__):
                if len(cycle) > 1 or cycle[0] in firsts[cycle[0]]:
                    self._solve_cycle(cycle)
                    solved += cycle
        while self._undefined:
            name = self._undefined.popitem()[0]
            bodies[self._worded[name].name] = self.worded(bodies[name])[1]
        return solved

    def empty(self, part: Expression) -> Weighed:
        """The chance that a part matches no word, and the tags that it then gives."""

        def leaf(part: Expression) -> Weighed:
            if isinstance(part, Reference):
                return self._empty.get(part.name, (1.0, part))  # the others are helpers made for tags
            return (0.0, VOID) if _is_word(part) else (1.0, part)

        return self.draft.given(part, leaf)

    def worded(self, part: Expression) -> Weighed:
        """The chance that a part matches a word, and its form given that it does."""
        return one_of(self.ways(part, set())[None])

    def firsts(self, part: Expression) -> set[str]:
        """The rules that a part can start with."""
        found = {part.name} if isinstance(part, Reference) else set()
        for child in children(part):
            found |= self.firsts(child)
            if isinstance(part, Sequence) and not self.empty(child)[0]:
                break
        return found

    def ways(self, part: Expression, unknowns: set[str]) -> _Ways:
        """The ways in which a part matches at least one word, by the unknown that they start with."""
        found: _Ways = defaultdict(list)
        emptiness = self.empty(part)[0]
        if not emptiness and not unknowns & self.firsts(part):
            found[None].append((1.0, part))
        elif isinstance(part, Reference):
            if part.name in unknowns:
                found[part.name].append((1 - emptiness, NULL))
            elif part.name in self._empty:
                found[None].append((1 - emptiness, self._worded_rule(part.name)))
        elif isinstance(part, Choice):
            for share, item in zip(shares(part), part.items):
                self._extend(found, (share, NULL), self.ways(item, unknowns), [])
        elif isinstance(part, Sequence):
            before: Weighed = 1.0, NULL
            for position, item in enumerate(part.items):
                self._extend(found, before, self.ways(item, unknowns), list(part.items[position + 1 :]))
                mass, tags = self.empty(item)
                if not mass:
                    break
                before = before[0] * mass, sequence_of([before[1], tags])
        elif isinstance(part, Repeat):
            self._add_repeat(found, part, unknowns)
        elif isinstance(part, Slot):
            self._add_slot(found, part, unknowns)
        return found

    def _add_slot(self, found: _Ways, slot: Slot, unknowns: set[str]) -> None:
        """A slot cannot reach back over the unknown, which becomes the earlier rounds of a loop."""
        for first, alternatives in self.ways(slot.item, unknowns).items():
            mass, rest = one_of(alternatives)
            if mass and first is not None and slot.value is None:
                self.draft.note("a slot around the start of a left-recursive rule is left out")
                found[first].append((mass, rest))
            elif mass:
                found[first].append((mass, replace(slot, item=rest)))

    def _add_repeat(self, found: _Ways, repeat: Repeat, unknowns: set[str]) -> None:
        """The first round with a word comes after any number of rounds without one."""
        first, (emptiness, tags) = self.ways(repeat.item, unknowns), self.empty(repeat.item)
        mass, before = 1.0, NULL
        while mass and repeat.most != 0:
            # `mass` and `before` are of the empty rounds so far, and `repeat` is what is left after this one.
            mass *= 1 if repeat.least else repeat.probability
            endless = repeat.most is None and not repeat.least
            most = None if repeat.most is None else repeat.most - 1
            repeat = replace(repeat, least=max(repeat.least - 1, 0), most=most)
            if endless and (idle := repeat.probability * emptiness):  # a geometric series of empty rounds
                mass /= 1 - idle
                before = sequence_of([before, Repeat(tags, 0, None, idle) if tags else NULL])
            self._extend(found, (mass, before), first, [] if most == 0 else [repeat])
            if endless:
                break
            mass, before = mass * emptiness, sequence_of([before, tags])

    def _extend(self, found: _Ways, before: Weighed, ways: _Ways, after: list[Expression]) -> None:
        """Add `ways` to `found`, each with a wordless part before it and some items after it."""
        for first, alternatives in ways.items():
            mass, rest = one_of(alternatives)
            if first is not None and any(isinstance(part, Tag) for part in walk(before[1])):
                self.draft.note("tags that stand before a left-recursive reference now come after it")
            if mass * before[0]:
                found[first].append((mass * before[0], sequence_of([before[1], rest, *after])))

    def _worded_rule(self, name: str) -> Reference:
        """The rule given that it matches a word: itself, unless it may be empty."""
        if not self._empty[name][0]:
            return Reference(name)
        if name not in self._worded:
            self._worded[name] = self.draft.helper(VOID, f"{name}_words")
            self._empty[self._worded[name].name] = 0.0, VOID
            self._undefined[name] = None
        return self._worded[name]

    def _shared(self, part: Expression) -> Expression:
        """`Draft.shared`, noting the new rule's chance of being empty. A wordless part stays as it is."""
        reference = self.draft.shared(part)
        if isinstance(reference, Reference) and reference is not part:
            if not self.ways(part, set())[None]:
                return part
            self._empty[reference.name] = self.empty(part)
        return reference

    def _solve_cycle(self, cycle: list[str]) -> None:
        """Gaussian elimination, taking first the unknown that adds the fewest terms."""
        unknowns = set(cycle)
        equations = {name: self.ways(self.draft.bodies[name], unknowns) for name in cycle}
        users: dict[str | None, dict[str, None]] = defaultdict(dict)  # the equations that hold each unknown
        for name, ways in equations.items():
            for first in ways:
                users[first][name] = None

        def cost(name: str) -> int:
            return len(equations[name]) * len(users[name])

        queue = sorted((cost(name), -rank, name) for rank, name in enumerate(cycle))
        while queue:
            estimate, rank, name = heapq.heappop(queue)
            if cost(name) > estimate:
                heapq.heappush(queue, (cost(name), rank, name))
                continue
            ways = equations.pop(name)
            for first in ways:
                users[first].pop(name)
            solution = self._solve_rule(name, ways, is_used=bool(users[name]))
            for user in users.pop(name):  # substitute the solution
                mass, after = one_of(equations[user].pop(name))
                after = self._shared(after) if len(solution) > 1 else after
                self._extend(equations[user], (mass, NULL), solution, [after])
                for first in solution:
                    users[first][user] = None
                self._count_terms(len(solution), name)

    def _solve_rule(self, name: str, ways: _Ways, is_used: bool) -> _Ways:
        """Arden's rule: define `X = X step | others` as `others step*`, and return its ways in that form."""
        self.draft.current = name
        share = self._shared if is_used else lambda part: part
        going_on, step = one_of(ways.pop(name, []))
        spoken, step = self.worded(step) if going_on else (0.0, NULL)
        others = {first: one_of(alternatives) for first, alternatives in ways.items()}
        total = sum(mass for mass, _ in others.values())
        loop = NULL
        if spoken:
            loop = Repeat(step, 0, None, going_on * spoken / (going_on * spoken + total))
            loop = self._shared(loop) if len(others) > 1 else loop
        solution: _Ways = {}
        alternatives: list[Weighed] = []
        for first, (mass, rest) in others.items():
            rest = share(sequence_of([rest, loop]))
            solution[first] = [(mass / total, rest)]
            alternatives.append(
                (mass, rest if first is None else sequence_of([self._worded_rule(first), rest]))
            )
        worded, (emptiness, tags) = self._worded_rule(name), self._empty[name]
        self.draft.bodies[name] = one_of([(emptiness, tags), (1 - emptiness, worded)])[1]
        self.draft.bodies[worded.name] = one_of(alternatives)[1]
        self._undefined.pop(name, None)
        return solution

    def _count_terms(self, terms: int, name: str) -> None:
        self._terms += terms
        if self._terms > limits.LOOP_TERMS:
            cause = f"the recursion through {name} is too tangled to write as loops in {self.draft.target}"
            raise FstlmError(cause, Place(self.draft.source.name), "write a network (SLF or FSG), or SRGS")
