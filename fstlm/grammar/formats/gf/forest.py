"""The trees that a GF grammar can say, packed into nodes, with the probability of each way to grow them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product, repeat
from math import prod
from typing import NamedTuple

import numpy as np

from fstlm.grammar.formats.gf.binary import (
    LITERAL,
    LITERAL_CATEGORIES,
    Concrete,
    Function,
    Production,
    Symbols,
    Term,
    Tree,
    Type,
)
from fstlm.grammar.joining import TooManyError

_INDEX_DEPTH = 2  # of the trees that are tried as the index of a dependent type
_ROUNDS = 5000
_Variant = tuple[float, tuple[Symbols, ...], tuple[int, ...]]  # a production's share, fields and arguments


class Node(NamedTuple):
    """The trees of a type that match a pattern, and that have these parameters in each concrete syntax."""

    type: Type
    numbers: tuple[int, ...]
    pattern: Tree | None
    depth: int | None  # of the trees that fill the pattern's holes; a constant has depth 0


class Growth(NamedTuple):
    """One way to make a tree of a node: a function's production, applied to trees of the children."""

    weight: float
    fields: tuple[tuple[Symbols, ...], ...]  # for each concrete syntax
    children: tuple[Node, ...]


class Forest:
    """`growths` gives each node's ways to grow. Their weights are relative, and count finite trees only."""

    def __init__(
        self, functions: dict[str, Function], syntaxes: Sequence[Concrete], roots: list[Node], budget: int
    ) -> None:
        self.functions = functions
        self._variants = [_Variants(syntax) for syntax in syntaxes]
        found: dict[Node, list[Growth]] = {}
        pending = list(roots)
        while pending:
            if (node := pending.pop()) not in found:
                found[node] = list(self._grow(node))
                pending.extend(child for growth in found[node] for child in growth.children)
                budget -= 1 + len(found[node])
                if budget < 0:
                    raise TooManyError
        self.masses = _masses(found)
        self.growths = {
            node: [
                Growth(weight, fields, children)
                for own, fields, children in growths
                if (weight := own * prod(map(self.masses.__getitem__, children)))
            ]
            for node, growths in found.items()
        }

    def _grow(self, node: Node) -> Iterator[Growth]:
        """Each function that fits the node, with each of its instances and each variant in each syntax."""
        if node.type.category in LITERAL_CATEGORIES:
            token = node.pattern.function if node.pattern else LITERAL
            yield Growth(1.0, (((token,),),) * len(node.numbers), ())
            return
        tables = [variants.of(number) for variants, number in zip(self._variants, node.numbers)]
        depth = node.depth if node.pattern or node.depth is None else node.depth - 1
        instances = cache(lambda kind: list(self._instances(kind, node)))  # a lexicon's words share a type
        for name in [node.pattern.function] if node.pattern else tables[0]:
            kind, probability = self.functions[name]
            for types, patterns in instances(kind):
                for variants in product(*[table.get(name, ()) for table in tables]):
                    shares, fields, arguments = zip(*variants)
                    children = tuple(map(Node, types, zip(*arguments), patterns, repeat(depth)))
                    yield Growth(probability * prod(shares), fields, children)

    def _instances(self, kind: Type, node: Node) -> Iterator[tuple[list[Type], list[Tree | None]]]:
        """The arguments' types and patterns, for each way to choose the arguments that types depend on."""
        if kind.binds_variables or (kind.arguments and node.depth == 0 and not node.pattern):
            return
        given = node.pattern.arguments if node.pattern else (None,) * len(kind.arguments)
        values: dict[int, Tree] = {}
        if not all(_match(index, wanted, values) for index, wanted in zip(kind.indices, node.type.indices)):
            return
        named = {
            place for argument in kind.arguments for index in argument.indices for place in _places(index)
        }
        free = sorted(named - values.keys())
        for chosen in product(*(self._trees(kind.arguments[place].category, _INDEX_DEPTH) for place in free)):
            known = {**values, **dict(zip(free, chosen))}
            if all(_match(given[place], value, {}) for place, value in known.items()):
                types = [
                    Type(argument.category, tuple(_filled(index, known) for index in argument.indices))
                    for argument in kind.arguments
                ]
                yield types, [_filled(known.get(place, pattern), {}) for place, pattern in enumerate(given)]

    def _trees(self, category: str, depth: int) -> list[Tree]:
        """All the trees of a category up to this depth."""
        trees: list[Tree] = []
        for name, (kind, _) in self.functions.items():
            if kind.category == category and (depth or not kind.arguments):
                choices = [self._trees(argument.category, depth - 1) for argument in kind.arguments]
                if prod(map(len, choices)) > 10_000:
                    raise TooManyError
                trees += (Tree(name, arguments) for arguments in product(*choices))
        return trees


def _places(term: Term) -> list[int]:
    """The positions of the arguments that a term names."""
    if isinstance(term, Tree):
        return [place for argument in term.arguments for place in _places(argument)]
    return [] if term is None else [term]


def _match(term: Term, wanted: Term, values: dict[int, Tree]) -> bool:
    """Whether the term can be the wanted tree. Notes in `values` what its variables must then be."""
    if term is None or not isinstance(wanted, Tree):
        return True
    if isinstance(term, int):
        return values.setdefault(term, wanted) == wanted
    pairs = zip(term.arguments, wanted.arguments)
    return term.function == wanted.function and all(_match(one, other, values) for one, other in pairs)


def _filled(term: Term, values: dict[int, Tree]) -> Tree | None:
    """The term with these values for its variables, and holes for the others."""
    if isinstance(term, Tree):
        return Tree(term.function, tuple(_filled(argument, values) for argument in term.arguments))
    return None if term is None else values.get(term)


class _Variants:
    """A concrete syntax's productions. Those that say the same tree share its probability equally."""

    def __init__(self, syntax: Concrete) -> None:
        self.syntax = syntax
        self._tables: dict[int, dict[str, list[_Variant]]] = {}
        self._counts: Counter[tuple[str, tuple[int, ...]]] = Counter()
        # For a function's argument and a value of its parameters: the numbers that it has there.
        self._covering: dict[tuple[str, int, int], set[int]] = defaultdict(set)
        rules = (rule for rules in syntax.productions.values() for rule in rules if not isinstance(rule, int))
        self._counts.update((rule.function, rule.arguments) for rule in rules)
        for function, arguments in self._counts:
            for place, number in enumerate(arguments):
                for member in self._members(number):
                    self._covering[function, place, member].add(number)

    def _members(self, number: int) -> list[int]:
        """The concrete categories that a coercion stands for, or else the category itself."""
        return [rule for rule in self.syntax.productions.get(number, ()) if isinstance(rule, int)] or [number]

    def of(self, number: int) -> dict[str, list[_Variant]]:
        """By function, the productions of a category's number, each with its share."""
        if number not in self._tables:
            table = self._tables[number] = {}
            for member in self._members(number):
                for rule in self.syntax.productions.get(member, ()):
                    if not isinstance(rule, int):
                        variant = 1 / self._rivals(rule), rule.fields, rule.arguments
                        table.setdefault(rule.function, []).append(variant)
        return self._tables[number]

    def _rivals(self, rule: Production) -> int:
        """How many productions say the same trees as this one, itself included."""
        if not rule.arguments:
            return self._counts[rule.function, ()]
        firsts = (self._members(number)[0] for number in rule.arguments)
        covering = (self._covering[rule.function, place, first] for place, first in enumerate(firsts))
        return sum(self._counts[rule.function, arguments] for arguments in product(*covering))


def _masses(found: dict[Node, list[Growth]]) -> dict[Node, float]:
    """The total probability of each node's finite trees: the least solution, approached from zero."""
    index = {node: position for position, node in enumerate(found)}
    growths = [(index[node], growth) for node, options in found.items() for growth in options]
    owners = np.array([owner for owner, _ in growths], np.int64)
    weights = np.array([growth.weight for _, growth in growths])
    children = np.full((len(growths), max((len(growth.children) for _, growth in growths), default=0)), -1)
    for row, (_, growth) in enumerate(growths):
        for column, child in enumerate(growth.children):
            children[row, column] = index[child]
    masses = np.zeros(len(found))
    for _ in range(_ROUNDS):
        # `children` is growths by arguments, padded with -1, which picks the 1 at the end.
        grown = weights * np.append(masses, 1.0)[children].prod(axis=1)
        masses, earlier = np.minimum(np.bincount(owners, grown, len(found)), 1.0), masses
        if np.allclose(masses, earlier, rtol=1e-14, atol=0):
            break
    return dict(zip(found, masses.tolist()))
