"""Reading Grammatical Framework's compiled grammars. The package `gf` describes the steps."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

from fstlm.base import progress
from fstlm.base.errors import FstlmError, Place, listed
from fstlm.grammar.building import Names
from fstlm.grammar.formats.gf.binary import (
    BIND,
    CAPITAL,
    CAPITALS,
    LITERAL,
    LITERAL_CATEGORIES,
    Concrete,
    Pgf,
    Production,
    Tree,
    Type,
    decode,
)
from fstlm.grammar.formats.gf.forest import Forest, Node
from fstlm.grammar.formats.gf.options import chosen_start, chosen_syntaxes
from fstlm.grammar.formats.gf.probabilities import with_probabilities
from fstlm.grammar.formats.gf.rules import Rules, Stretch
from fstlm.grammar.formats.gf.tokens import START, Tokens
from fstlm.grammar.joining import JoinedGrammar, TooManyError, join_words
from fstlm.grammar.tree import Choice, Reference, Rule, Sequence, Slot, walk
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading

_STEPS = 1_000_000  # the budget of each stage, in productions that it may visit
_TRIAL_STEPS = 100_000  # for an attempt that has a fallback
_FALLBACK_DEPTH = 12


def read(
    path: FilePath,
    reading: Reading = PLAIN,
    language: str | None = None,
    rule: Iterable[str] = (),
    depth: int | None = None,
) -> JoinedGrammar:
    """The sentences of one concrete syntax, each as likely as its trees.

    `language` is `Eng`, or for a treebank `Eng,tree` or `Eng,Moves`: the second comes out as tags.
    Each `rule` is a category or a pattern such as `Is ? (Very ?)`. `depth` bounds the trees.
    """
    name = files.name_of(path)
    pgf = decode(files.read_bytes(path), name)
    beside = re.sub(r"\.pgf(\.\w+)?$", ".probs", name, flags=re.IGNORECASE)
    sources = (beside,) if beside != name and files.is_file(beside) else ()
    if sources:
        pgf = replace(pgf, functions=with_probabilities(pgf.functions, beside, reading))
        progress.note(f"{name}: the functions' probabilities come from {beside}")
    if binders := [key for key, function in pgf.functions.items() if function.type.binds_variables]:
        progress.note(f"{name}: functions that bind variables are left out: {listed(binders)}")
    starts = [
        chosen_start(pgf, text, name) for text in ([rule] if isinstance(rule, str) else rule) or [pgf.start]
    ]
    source = _Source(pgf, chosen_syntaxes(pgf, language, name), starts, name, sources, reading)
    try:
        return source.grammar(depth, _STEPS) if depth is not None else source.deepest_grammar()
    except TooManyError:
        cause = "the trees are too many to list, and their parts cross so that rules cannot share them"
        raise FstlmError(cause, Place(name), "use a lower --depth, or a narrower --rule") from None
    except IndexError:  # a rule names a field or an argument that is not there
        raise FstlmError("is damaged", Place(name), "compile it again with gf -make") from None


@dataclass(frozen=True)
class _Source:
    """A decoded file and what is chosen of it, from which a grammar of any depth can be made."""

    pgf: Pgf
    syntaxes: list[Concrete]
    starts: list[tuple[str, Tree | None]]  # each a category, and the pattern that its trees match
    name: str
    sources: tuple[str, ...]
    reading: Reading

    def deepest_grammar(self) -> JoinedGrammar:
        """All the trees if rules can hold them, or else as many as a depth allows."""
        size = sum(len(rules) for syntax in self.syntaxes for rules in syntax.productions.values())
        with suppress(TooManyError):
            return self.grammar(None, _TRIAL_STEPS + 20 * size)
        found = None
        for depth in range(_FALLBACK_DEPTH + 1):
            try:
                with suppress(FstlmError):  # no tree is this shallow
                    found = depth, self.grammar(depth, _TRIAL_STEPS + 20 * size)
            except TooManyError:
                break
        if found is None:
            raise TooManyError
        progress.note(f"{self.name}: no finite set of rules holds all its trees, so --depth is {found[0]}")
        return found[1]

    def grammar(self, depth: int | None, budget: int) -> JoinedGrammar:
        """The trees up to `depth`. Raises TooManyError past the budget."""
        nodes = [
            Node(Type(category), numbers, pattern, depth)
            for category, pattern in self.starts
            for numbers in product(*(_numbers(syntax, category) for syntax in self.syntaxes))
        ]
        forest = Forest(self.pgf.functions, self.syntaxes, nodes, budget)
        totals: dict[object, float] = defaultdict(float)
        for node in nodes:
            totals[node.type, node.pattern] += forest.masses[node]
        starts = [
            (forest.masses[node] / totals[node.type, node.pattern], self._sentence(node))
            for node in nodes
            if forest.masses[node]
        ]
        root = self.starts[0][0]
        if not starts:
            cause = f"{self.syntaxes[0].name} can say no such tree of the category {root}"
            raise FstlmError(cause, Place(self.name), "" if depth is None else "use a greater --depth")
        return self._joined(self._rules(forest, root, starts, budget), root, budget, {})

    def _sentence(self, node: Node) -> Stretch:
        """The stretch that says a whole tree of the node: by default, its first field."""
        tapes = [
            syntax.sentences.get(number, ((0, 0),)) for syntax, number in zip(self.syntaxes, node.numbers)
        ]
        return Stretch(tapes[0], tapes[1] if len(tapes) > 1 else (), (node,))

    def _rules(
        self, forest: Forest, root: str, starts: list[tuple[float, Stretch]], budget: int
    ) -> dict[str, Rule]:
        """A treebank lists its trees if it must or if they are few, so that each meaning is one tag."""
        last = self.syntaxes[-1]
        meanings = Tokens(last.pres)
        if len(self.syntaxes) > 1:
            if _has_joining_tokens(last):  # these act across the cuts between tags
                return Rules(forest, meanings, budget).listed(root, starts)
            with suppress(TooManyError):
                return Rules(forest, meanings, min(budget, _TRIAL_STEPS)).listed(root, starts)
        return Rules(forest, meanings, budget).shared(root, starts)

    def _joined(
        self, rules: dict[str, Rule], root: str, budget: int, lists: Mapping[str, Choice]
    ) -> JoinedGrammar:
        """From rules over GF's tokens to rules over words, with `lists` in place of their categories."""
        filled = {**rules, **{name: Rule(Slot(name, phrases)) for name, phrases in lists.items()}}
        top = root
        if _has_joining_tokens(self.syntaxes[0]):
            top = Names(filled).new("Sentence")
            filled[top] = Rule(Sequence((START, Reference(root))))
        filled[top] = replace(filled[top], public=True)
        budget = 3 * budget + 20 * sum(len(phrases.items) for phrases in lists.values())
        joined = join_words(filled, [top], Tokens(self.syntaxes[0].pres, self.reading), budget)
        # A category that needs several rules has several forms, which one list cannot give.
        fillable = {name for name in rules if name in self.pgf.categories and f"{name}_2" not in rules}
        literals = (
            name for name in LITERAL_CATEGORIES if name in filled and LITERAL in walk(filled[name].body)
        )
        return JoinedGrammar(
            joined,
            (top,),
            self.name,
            self.syntaxes[0].code,
            sources=self.sources,
            open_lists=tuple(literals),
            fillable=frozenset(fillable),
            refill=partial(self._refilled, rules, root, lists),
        )

    def _refilled(
        self, rules: dict[str, Rule], root: str, earlier: Mapping[str, Choice], new: Mapping[str, Choice]
    ) -> JoinedGrammar:
        return self._joined(rules, root, _STEPS, {**earlier, **new})


def _numbers(syntax: Concrete, category: str) -> list[int]:
    """The concrete categories of an abstract one: one for each value of its parameters that is in use."""
    numbers = syntax.categories.get(category, ())
    return [number for number in syntax.productions if number in numbers]


def _has_joining_tokens(syntax: Concrete) -> bool:
    rules = (rule for rules in syntax.productions.values() for rule in rules if isinstance(rule, Production))
    fields = {field for rule in rules for field in rule.fields}
    return bool(syntax.pres) or any(
        symbol in (BIND, CAPITAL, CAPITALS) for field in fields for symbol in field
    )
