"""Grammatical Framework's compiled grammars."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

from fstlm.base import progress
from fstlm.base.errors import FstlmError, Place, did_you_mean, import_extra, listed
from fstlm.grammar.building import Names
from fstlm.grammar.formats.gf.binary import (
    BIND,
    CAPITAL,
    CAPITALS,
    LITERAL,
    LITERAL_CATEGORIES,
    Concrete,
    Function,
    Pgf,
    Production,
    Symbols,
    Tree,
    Type,
    decode,
)
from fstlm.grammar.formats.gf.forest import Forest, Node
from fstlm.grammar.formats.gf.rules import CLOSE, OPEN, Rules, Stretch
from fstlm.grammar.formats.gf.tokens import START, Tokens
from fstlm.grammar.joining import JoinedGrammar, TooManyError, join_words
from fstlm.grammar.tree import Choice, Reference, Rule, Sequence, Slot, walk
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading

TREE = "tree"  # the abstract syntax, as the second language of a treebank
_STEPS = 1_000_000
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
        pgf = replace(pgf, functions=_biased(pgf.functions, beside, reading))
        progress.note(f"{name}: the functions' probabilities come from {beside}")
    if higher := [
        key for key, (kind, _) in pgf.functions.items() if any(one.arguments for one in kind.arguments)
    ]:
        progress.note(f"{name}: functions that bind variables are left out: {listed(higher)}")
    starts = [_start(pgf, text, name) for text in ([rule] if isinstance(rule, str) else rule) or [pgf.start]]
    source = _Source(pgf, _syntaxes(pgf, language, name), starts, name, sources, reading)
    try:
        return source.grammar(depth, _STEPS) if depth is not None else source.deepest_grammar()
    except TooManyError:
        cause = "the trees are too many to list, and their parts cross so that rules cannot share them"
        raise FstlmError(cause, Place(name), "use a lower --depth, or a narrower --rule") from None
    except IndexError:  # a rule names a field or an argument that is not there
        raise FstlmError("is damaged", Place(name), "compile it again with gf -make") from None


@dataclass(frozen=True)
class _Source:
    pgf: Pgf
    syntaxes: list[Concrete]
    starts: list[tuple[str, Tree | None]]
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
        tapes = [
            syntax.sentences.get(number, ((0, 0),)) for syntax, number in zip(self.syntaxes, node.numbers)
        ]
        return Stretch(tapes[0], tapes[1] if len(tapes) > 1 else (), (node,))

    def _rules(
        self, forest: Forest, root: str, starts: list[tuple[float, Stretch]], budget: int
    ) -> dict[str, Rule]:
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
    numbers = syntax.categories.get(category, ())
    return [number for number in syntax.productions if number in numbers]


def _has_joining_tokens(syntax: Concrete) -> bool:
    rules = (rule for rules in syntax.productions.values() for rule in rules if isinstance(rule, Production))
    fields = {field for rule in rules for field in rule.fields}
    return bool(syntax.pres) or any(
        symbol in (BIND, CAPITAL, CAPITALS) for field in fields for symbol in field
    )


def _syntaxes(pgf: Pgf, language: str | None, name: str) -> list[Concrete]:
    known, place = ", ".join(pgf.concretes), Place(name)
    if not pgf.concretes:
        raise FstlmError("holds no concrete syntax", place, "give gf -make the concrete modules")
    wanted = [part.strip() for part in (language or "").split(",")]
    if len(wanted) > 2:
        raise FstlmError("a treebank has two languages", place, f"write --language {wanted[0]},{wanted[1]}")
    if not wanted[0]:
        wanted[0] = next((one for one in pgf.concretes if one.endswith("Eng")), next(iter(pgf.concretes)))
        if len(pgf.concretes) > 1:
            progress.note(f"{name}: reading {wanted[0]}; --language chooses among {known}")
    by_name = {key.removeprefix(pgf.name).casefold(): one for key, one in pgf.concretes.items()}
    by_name |= {key.casefold(): one for key, one in pgf.concretes.items()}
    syntaxes = []
    for position, one in enumerate(wanted):
        if one.casefold() in by_name:
            syntaxes.append(by_name[one.casefold()])
        elif position and one.casefold() in (TREE, pgf.name.casefold()):
            syntaxes.append(_tree_syntax(pgf))
        else:
            raise FstlmError(f"there is no concrete syntax {one}", place, f"--language chooses among {known}")
    return syntaxes


def _tree_syntax(pgf: Pgf) -> Concrete:
    """A syntax that says a tree as GF writes it: bare in field 0, and as an argument in field 1."""
    kinds = (one for kind, _ in pgf.functions.values() for one in (kind, *kind.arguments))
    numbers = {kind.category: number for number, kind in enumerate(kinds)} | LITERAL_CATEGORIES
    productions: dict[int, list[Production | int]] = defaultdict(list)
    for name, (kind, _) in pgf.functions.items():
        is_plain = re.fullmatch(r"[^\W\d][\w']*", name)
        bare: Symbols = (
            name if is_plain else f"'{name}'",
            *((place, 1) for place in range(len(kind.arguments))),
        )
        fields = bare, (OPEN, *bare, CLOSE) if kind.arguments else bare
        arguments = tuple(numbers[argument.category] for argument in kind.arguments)
        productions[numbers[kind.category]].append(Production(name, fields, arguments))
    categories = {category: range(number, number + 1) for category, number in numbers.items()}
    return Concrete(TREE, None, categories, dict(productions), {}, [])


def _start(pgf: Pgf, text: str, name: str) -> tuple[str, Tree | None]:
    if text in pgf.categories:
        return text, None
    if text not in pgf.functions and re.fullmatch(r"[\w']+", text):
        remedy = did_you_mean(text, [*pgf.categories, *pgf.functions], "name one with --rule")
        raise FstlmError(f"there is no category {text}", Place(name), remedy)
    runtime = import_extra("pgf", "pgf")
    try:
        pattern = _pattern(runtime.readExpr(text), None, pgf, name)
    except (runtime.PGFError, ValueError, TypeError):
        pattern = None
    if pattern is None or text.count("(") != text.count(")"):  # the runtime overlooks an open bracket
        remedy = "give a category, or a tree with ? for its holes, as in 'Is ? (Very ?)'"
        raise FstlmError(f"{text!r} is not a tree", Place(name), remedy)
    return pgf.functions[pattern.function].type.category, pattern


def _pattern(expression: Any, category: str | None, pgf: Pgf, name: str) -> Tree | None:
    """Arguments that are left out at the end are holes."""
    parts = expression.unpack()
    if category in LITERAL_CATEGORIES and isinstance(parts, str | int | float):
        return Tree(str(parts))
    if parts is None or str(expression).startswith("?"):
        return None
    function, arguments = parts
    if function not in pgf.functions:
        raise FstlmError(
            f"there is no function {function}", Place(name), did_you_mean(function, pgf.functions)
        )
    kind = pgf.functions[function].type
    if category not in (None, kind.category) or len(arguments) > len(kind.arguments):
        signature = " -> ".join(one.category for one in (*kind.arguments, kind))
        cause = f"{expression} is not a tree of the category {category or kind.category}"
        raise FstlmError(cause, Place(name), f"{function} has the type {signature}")
    given = [_pattern(one, wanted.category, pgf, name) for one, wanted in zip(arguments, kind.arguments)]
    return Tree(function, (*given, *[None] * (len(kind.arguments) - len(given))))


def _biased(functions: dict[str, Function], path: str, reading: Reading) -> dict[str, Function]:
    """GF's file of `Function 0.3` lines. A category's other functions share what is left equally."""
    given: dict[str, float] = {}
    categories: dict[str, list[str]] = defaultdict(list)
    for name, function in functions.items():
        categories[function.type.category].append(name)
    for line, text in enumerate(reading.text(path).split("\n"), 1):
        parts = text.partition("--")[0].split()
        if not parts or (parts[0] in categories and parts[0] not in functions):
            continue
        if parts[0] not in functions:
            raise FstlmError(
                f"there is no function {parts[0]}", Place(path, line), did_you_mean(parts[0], functions)
            )
        given[parts[0]] = math.nan
        with suppress(ValueError):
            given[parts[0]] = float(" ".join(parts[1:]).replace(",", "."))
        if not 0 <= given[parts[0]] < math.inf:
            raise FstlmError("expected a function and its probability", Place(path, line), "write Fresh 0.4")
    biased = dict(functions)
    for names in categories.values():
        others = [name for name in names if name not in given]
        total = sum(given.get(name, 0) for name in names)
        if others and total > 1 + 1e-6:
            cause = f"the probabilities sum to {total:g}, which leaves nothing for {others[0]}"
            raise FstlmError(cause, Place(path), "list every function of the category, or lower them")
        for name in names if len(others) < len(names) else ():
            share = (
                given[name] / (1 if others else total or 1)
                if name in given
                else max(1 - total, 0) / len(others)
            )
            biased[name] = functions[name]._replace(probability=share)
    return biased
