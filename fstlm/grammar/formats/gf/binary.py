"""The content of a PGF 2.1 file.

The `pgf` runtime shows neither the concrete rules nor the probabilities, and it ends the process on a
damaged file, so the file is decoded here.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

from fstlm.base.errors import FstlmError, Place
from fstlm.text.reading import tidy

# Control characters stand for the tokens that are not words. PRE is followed by an index in `Concrete.pres`.
BIND, CAPITAL, CAPITALS, MISSING, PRE, LITERAL = "\x01", "\x02", "\x03", "\x04", "\x05", "\x06"
LITERAL_CATEGORIES = {"String": -1, "Int": -2, "Float": -3}
# The first byte of a term, and that of a symbol.
_ABSTRACTION, _APPLICATION, _CONSTANT, _METAVARIABLE, _FUNCTION, _VARIABLE, _TYPED, _IMPLICIT = range(8)
_TOKEN, _PRE = 3, 4
_SPECIAL_SYMBOLS = {5: BIND, 6: BIND, 7: MISSING, 8: "", 9: CAPITAL, 10: CAPITALS}
_NO_CONTROLS = dict.fromkeys(range(32), " ")

Symbol = str | tuple[int, int]  # a token, or a field of an argument
Symbols = tuple[Symbol, ...]
_Item = TypeVar("_Item")
_Key = TypeVar("_Key")


class Tree(NamedTuple):
    function: str
    arguments: tuple["Term", ...] = ()


Term = Tree | int | None  # a number is the argument of that position; None is any tree


class Type(NamedTuple):
    """`A -> B -> C x` has the arguments A and B, the category C, and the index x of a dependent type."""

    category: str
    indices: tuple[Term, ...] = ()
    arguments: tuple["Type", ...] = ()

    @property
    def binds_variables(self) -> bool:
        """Whether an argument is itself a function."""
        return any(argument.arguments for argument in self.arguments)


class Function(NamedTuple):
    type: Type
    probability: float


class Production(NamedTuple):
    """How a function says its tree: the symbols of each field, given its arguments' concrete categories."""

    function: str
    fields: tuple[Symbols, ...]
    arguments: tuple[int, ...]


class Pre(NamedTuple):
    """Words that depend on how the next word starts, as English `a` and `an` do."""

    default: str
    cases: tuple[tuple[str, tuple[str, ...]], ...]


@dataclass(frozen=True, eq=False)
class Concrete:
    """A multiple context-free grammar. Each category has a number for each value of its parameters."""

    name: str
    code: str | None
    categories: dict[str, range]
    productions: dict[int, list[Production | int]]  # a number stands for all the productions of that one
    sentences: dict[int, Symbols]  # how a category's fields make a sentence
    pres: list[Pre]


@dataclass(frozen=True, eq=False)
class Pgf:
    name: str
    start: str
    categories: tuple[str, ...]
    functions: dict[str, Function]
    concretes: dict[str, Concrete]


def decode(data: bytes, name: str) -> Pgf:
    if data[:4] not in (b"\0\2\0\1", b"\0\2\0\0"):
        is_versioned = len(data) > 4 and data[0] == data[2] == 0 and 0 < data[1] < 10
        cause = f"is in PGF format {data[1]}.{data[3]}, not 2.1" if is_versioned else "is not a PGF file"
        raise FstlmError(cause, Place(name), "compile the grammar with gf -make, version 3.6 or a later 3.x")
    try:
        return _Decoder(data).file()
    except (LookupError, ValueError, struct.error, RecursionError):
        raise FstlmError("is cut short or damaged", Place(name), "compile it again with gf -make") from None


def _without_controls(text: str) -> str:
    return text if text.isprintable() else text.translate(_NO_CONTROLS)


class _Decoder:
    """Each method reads one construct of the file, and moves past it.

    Whatever does not fit the format raises LookupError or ValueError.
    """

    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 4

    def byte(self) -> int:
        self.at += 1
        return self.data[self.at - 1]

    def integer(self) -> int:
        """A signed 32-bit number, in groups of seven bits with the lowest first."""
        data, at, value, shift = self.data, self.at, 0, 0
        while (byte := data[at]) >= 0x80:
            value |= (byte & 0x7F) << shift
            at, shift = at + 1, shift + 7
            if shift > 63:
                raise ValueError
        self.at = at + 1
        value |= byte << shift
        return value if shift < 28 else (value + 2**31) % 2**32 - 2**31

    def size(self) -> int:
        """An integer that counts what follows, and so cannot exceed the bytes that are left."""
        if (size := self.data[self.at]) < 0x80:  # nearly always, and too small to need a check
            self.at += 1
        elif not 0 <= (size := self.integer()) <= len(self.data) - self.at:
            raise ValueError
        return size

    def real(self) -> float:
        self.at += 8
        return float(struct.unpack_from(">d", self.data, self.at - 8)[0])

    def identifier(self) -> str:
        size = self.size()
        self.at += size
        return _without_controls(self.data[self.at - size : self.at].decode(errors="replace"))

    def string(self) -> str:
        """UTF-8, after its length in characters. An identifier has its length in bytes."""
        characters = self.size()
        text = self.data[self.at : self.at + 4 * characters].decode(errors="surrogateescape")[:characters]
        self.at += len(text.encode())
        return text

    def many(self, read: Callable[..., _Item], *arguments: object) -> tuple[_Item, ...]:
        """A list: its size, and then `read(*arguments)` that many times."""
        size = self.size()
        if size < 2:  # most lists are, and a loop would cost more than their reading
            return (read(*arguments),) if size else ()
        return tuple([read(*arguments) for _ in range(size)])

    def table(self, key: Callable[[], _Key], value: Callable[[], _Item]) -> dict[_Key, _Item]:
        return {key(): value() for _ in range(self.size())}

    def literal(self) -> object:
        return (self.string, self.integer, self.real)[self.byte()]()

    def file(self) -> Pgf:
        self.table(self.identifier, self.literal)  # global flags
        name, flags = self.identifier(), self.table(self.identifier, self.literal)
        functions = self.table(self.identifier, self.function)
        categories = self.table(self.identifier, self.category)
        concretes = {concrete.name: concrete for concrete in self.many(self.concrete, functions)}
        return Pgf(name, str(flags.get("startcat", "S")), tuple(categories), functions, concretes)

    def function(self) -> Function:
        kind = self.type(())
        self.integer()  # arity
        if self.byte():  # it has `def` equations, which are not computed
            self.many(lambda: (self.many(self.pattern), self.term(())))
        if not 0 <= (probability := self.real()) < 1e9:
            raise ValueError
        return Function(kind, probability)

    def category(self) -> None:
        self.many(lambda: (self.byte(), self.identifier(), self.type(())))  # its context
        for _ in range(self.size()):  # its functions' probabilities and names, once more
            self.at += 8
            size = self.size()
            self.at += size
        self.real()  # its own probability

    def type(self, variables: tuple[int, ...]) -> Type:
        """`variables` are the positions of the named arguments so far, the latest first."""
        arguments = []
        for position in range(self.size()):
            _, name = self.byte(), self.identifier()  # whether it is implicit, and its variable
            arguments.append(self.type(variables))
            variables = variables if name == "_" else (position, *variables)
        return Type(self.identifier(), self.many(self.term, variables), tuple(arguments))

    def term(self, variables: tuple[int, ...]) -> Term:
        """What is more than functions and variables is read as any tree."""
        kind, term = self.byte(), partial(self.term, variables)
        if kind == _APPLICATION:
            head, last = term(), term()
            return Tree(head.function, (*head.arguments, last)) if isinstance(head, Tree) else None
        if kind == _FUNCTION:
            return Tree(self.identifier())
        if kind == _VARIABLE:
            return variables[index] if 0 <= (index := self.integer()) < len(variables) else None
        if kind == _IMPLICIT:
            return term()
        parts: dict[int, tuple[Callable[[], object], ...]] = {
            _ABSTRACTION: (self.byte, self.identifier, term),
            _CONSTANT: (self.literal,),
            _METAVARIABLE: (self.integer,),
            _TYPED: (term, partial(self.type, ())),
        }
        for read in parts[kind]:
            read()
        return None

    def pattern(self) -> None:
        """Pass over a pattern of a `def` equation. Its first byte picks its parts."""
        parts: tuple[tuple[Callable[[], object], ...], ...] = (
            (self.identifier, partial(self.many, self.pattern)),
            (self.identifier,),
            (self.identifier, self.pattern),
            (),
            (self.literal,),
            (self.pattern,),
            (partial(self.term, ()),),
        )
        for read in parts[self.byte()]:
            read()

    def concrete(self, functions: dict[str, Function]) -> Concrete:
        name, flags = self.identifier(), self.table(self.identifier, self.literal)
        self.table(self.identifier, self.string)  # print names
        pres: dict[Pre, int] = {}
        sequences = self.many(self.symbols, pres)
        rules = self.many(lambda: (self.identifier(), self.many(lambda: sequences[self.integer()])))
        self.table(self.integer, partial(self.many, self.integer))  # lindefs
        # The linrefs: how each category's fields make one string.
        sentences = self.table(self.integer, lambda: self.many(lambda: rules[self.integer()][1][0]))
        productions = self.table(self.integer, lambda: list(self.many(self.production, rules, functions)))
        categories = self.table(self.identifier, self.numbers)
        self.integer()  # the number of concrete categories
        code = flags.get("language")
        firsts = {number: forms[0] for number, forms in sentences.items() if forms}
        if any(symbol[0] for form in firsts.values() for symbol in form if not isinstance(symbol, str)):
            raise ValueError
        return Concrete(
            name, code if isinstance(code, str) else None, categories, productions, firsts, list(pres)
        )

    def numbers(self) -> range:
        first, last, _ = self.integer(), self.integer(), self.many(self.string)
        return range(first, last + 1)

    def production(
        self, rules: tuple[tuple[str, tuple[Symbols, ...]], ...], functions: dict[str, Function]
    ) -> Production | int:
        if self.byte():  # a coercion
            return self.integer()
        function, fields = rules[self.integer()]
        arguments = self.many(self.argument)
        if len(arguments) != len(functions[function].type.arguments):
            raise ValueError
        return Production(function, fields, arguments)

    def argument(self) -> int:
        self.many(self.integer)  # the variables that it binds
        return self.integer()

    def symbols(self, pres: dict[Pre, int]) -> Symbols:
        return tuple(filter(None, self.many(self.symbol, pres)))

    def symbol(self, pres: dict[Pre, int]) -> Symbol:
        kind = self.byte()
        if kind < _TOKEN:  # a field of an argument, of a literal or of a bound variable
            return self.integer(), self.integer()
        if kind == _TOKEN:
            text = self.string()
            return (
                text if text.isascii() and text.isalnum() else " ".join(_without_controls(tidy(text)).split())
            )
        if kind == _PRE:
            default = self.tokens(pres)
            pre = Pre(default, self.many(lambda: (self.tokens(pres), self.many(lambda: tidy(self.string())))))
            return f"{PRE}{pres.setdefault(pre, len(pres))}"
        return _SPECIAL_SYMBOLS[kind]

    def tokens(self, pres: dict[Pre, int]) -> str:
        return " ".join(symbol for symbol in self.symbols(pres) if isinstance(symbol, str))
