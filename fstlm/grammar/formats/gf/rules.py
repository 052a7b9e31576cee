"""From a forest of GF trees to context-free rules with exactly the same sentences.

A rule stands for a stretch of a sentence that shares no subtree with the rest. Where a subtree speaks in
two places, as in `turn ... on`, the stretch covers both, and the subtree is grown until it falls apart.
A second tape holds the meaning; it is cut where the words are, and comes out as tags.
"""

from collections.abc import Iterator
from typing import NamedTuple

from fstlm.grammar.building import Names, sequence_of
from fstlm.grammar.formats.gf.binary import LITERAL_CATEGORIES, MISSING, Symbol, Symbols
from fstlm.grammar.formats.gf.forest import Forest, Growth, Node
from fstlm.grammar.formats.gf.tokens import START, Tokens
from fstlm.grammar.joining import TooManyError
from fstlm.grammar.tree import Choice, Expression, Reference, Rule, Tag, Wildcard, walk

# A tree's own brackets, which take no space on their inner side.
OPEN, CLOSE = "\x0e", "\x0f"
_LONGEST_STRETCH = 300
_MOST_SUBTREES = 30


class Stretch(NamedTuple):
    """Part of a sentence and of its meaning. A symbol `(n, field)` is that field of a tree of `nodes[n]`."""

    words: Symbols
    meaning: Symbols
    nodes: tuple[Node, ...]


class Rules:
    """Makes rules whose strings are GF's tokens, for `join_words`. Raises TooManyError past the budget."""

    def __init__(self, forest: Forest, meanings: Tokens, budget: int) -> None:
        self.forest, self.meanings, self.budget = forest, meanings, budget
        self._names: dict[Stretch, str] = {}
        self._taken = Names()
        self._pending: list[Stretch] = []

    def shared(self, root: str, starts: list[tuple[float, Stretch]]) -> dict[str, Rule]:
        """Rules that share all they can. A sentence's meaning is its tags with spaces between them."""
        only = starts[0][1] if len(starts) == 1 else None
        if only and len(only.words) == 1 and not only.meaning:
            self._names[only] = self._taken.new(root)
            self._pending.append(only)
            rules = {}
        else:
            rules = {self._taken.new(root): Rule(self._choice(starts))}
        while self._pending:
            stretch = self._pending.pop()
            rules[self._names[stretch]] = Rule(self._choice(self._grown(stretch)))
        return rules

    def listed(self, root: str, starts: list[tuple[float, Stretch]]) -> dict[str, Rule]:
        """One rule that lists every tree, with its whole meaning in one tag."""
        pending, weights, items = starts[::-1], [], []
        while pending:
            weight, stretch = pending.pop()
            if stretch.nodes:
                grown = self._grown(stretch)
                mass = self.forest.masses[stretch.nodes[0]]
                pending += ((weight * share / mass, longer) for share, longer in reversed(grown))
            else:
                weights.append(weight)
                items.append(sequence_of(list(self._parts(stretch))))
        return {root: Rule(Choice(tuple(items), tuple(weights)))}

    def _choice(self, options: list[tuple[float, Stretch]]) -> Choice:
        weights: dict[Expression, float] = {}
        for weight, stretch in options:
            item = sequence_of(list(self._parts(stretch)))
            weights[item] = weights.get(item, 0) + weight
        return Choice(tuple(weights), tuple(weights.values()))

    def _grown(self, stretch: Stretch) -> list[tuple[float, Stretch]]:
        """The stretch for each way to grow its first node, unless that needs a missing form."""
        growths = self.forest.growths[stretch.nodes[0]]
        self.budget -= len(growths)
        size = len(stretch.words) + len(stretch.meaning)
        if self.budget < 0 or size > _LONGEST_STRETCH or len(stretch.nodes) > _MOST_SUBTREES:
            raise TooManyError
        grown = [(growth.weight, _substituted(stretch, growth)) for growth in growths]
        return [(weight, longer) for weight, longer in grown if MISSING not in longer.words + longer.meaning]

    def _parts(self, stretch: Stretch) -> Iterator[Expression]:
        """The stretch cut into tokens, tags, and references to the shortest stretches that stand alone."""
        words, meaning, nodes = stretch
        while words or meaning:
            said, meant = _tokens_at_start(words), _tokens_at_start(meaning)
            yield " ".join(said)
            if meant:
                yield self._tag(meant)
            words, meaning = words[len(said) :], meaning[len(meant) :]
            if words or meaning:
                word_count, meaning_count = _first_cut(words, meaning)
                yield self._reference(_renumbered(words[:word_count], meaning[:meaning_count], nodes))
                words, meaning = words[word_count:], meaning[meaning_count:]

    def _tag(self, tokens: list[str]) -> Tag:
        spelled, _ = self.meanings.spell(" ".join([START, *tokens]), self.meanings.clear, 0)
        parts = ("?" if isinstance(part, Wildcard) else part for part in walk(spelled))
        text = " ".join(part for part in parts if isinstance(part, str))
        return Tag(text.replace(f"{OPEN} ", "(").replace(f" {CLOSE}", ")").replace(CLOSE, ")"))

    def _reference(self, stretch: Stretch) -> Reference:
        if stretch not in self._names:
            self._names[stretch] = self._taken.new(stretch.nodes[0].type.category)
            self._pending.append(stretch)
        return Reference(self._names[stretch])


def _tokens_at_start(symbols: Symbols) -> list[str]:
    tokens = []
    for symbol in symbols:
        if not isinstance(symbol, str):
            break
        tokens.append(symbol)
    return tokens


def _subtrees(symbols: Symbols) -> list[int]:
    return [symbol[0] for symbol in symbols if not isinstance(symbol, str)]


def _first_cut(words: Symbols, meaning: Symbols) -> tuple[int, int]:
    """The shortest starts of the two tapes that share no subtree with what follows them."""
    is_silent = bool(meaning) and meaning[0][0] not in _subtrees(words)
    inside = set(_subtrees(meaning[:1] if is_silent else words[:1]))
    while True:
        word_count, meaning_count = (
            max((at + 1 for at, symbol in enumerate(tape) if symbol[0] in inside), default=0)
            for tape in (words, meaning)
        )
        covered = set(_subtrees(words[:word_count] + meaning[:meaning_count]))
        if covered == inside:
            return word_count, meaning_count
        inside = covered


def _renumbered(words: Symbols, meaning: Symbols, nodes: tuple[Node, ...]) -> Stretch:
    """With only the nodes that speak, in the order in which they do, so that equal stretches are equal."""
    if not (subtrees := _subtrees(words + meaning)):
        return Stretch(words, meaning, ())
    order = {old: new for new, old in enumerate(dict.fromkeys(subtrees))}
    words, meaning = (
        tuple([symbol if isinstance(symbol, str) else (order[symbol[0]], symbol[1]) for symbol in tape])
        for tape in (words, meaning)
    )
    return Stretch(words, meaning, tuple([nodes[old] for old in order]))


def _substituted(stretch: Stretch, growth: Growth) -> Stretch:
    """The stretch with each field of its first node replaced by that field of the growth."""
    tapes: tuple[list[Symbol], list[Symbol]] = [], []
    shift, is_literal = len(stretch.nodes), stretch.nodes[0].type.category in LITERAL_CATEGORIES
    for tape, symbols, fields in zip(tapes, stretch[:2], growth.fields):
        for symbol in symbols:
            if isinstance(symbol, str) or symbol[0]:
                tape.append(symbol)
            else:
                for part in fields[0 if is_literal else symbol[1]]:
                    tape.append(part if isinstance(part, str) else (part[0] + shift, part[1]))
    return _renumbered(tuple(tapes[0]), tuple(tapes[1]), stretch.nodes + growth.children)
