"""The EBNF of HTK's HParse, with phrases in double quotes."""

import re
from typing import ClassVar, NamedTuple

from fstlm.grammar.formats.building import Names, choice_of, sequence_of
from fstlm.grammar.formats.linking import Linker
from fstlm.grammar.formats.parsing import C_COMMENT, InfixParser, Module, read_text, tokens, unescape
from fstlm.grammar.tree import NULL, Expression, Grammar, Reference, Repeat, Rule, optional, walk
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading, split_words

_MARKS = r"{}\[\]<>|=$();\\/*"
_LETTERS = rf"(?:[^\x00-\x20{_MARKS}]++|\\.|/(?![*/]))"
_WORD = _LETTERS + "++"
_PLAIN = rf'[^\x00-\x20{_MARKS}"%!]++(?!{_LETTERS})'


def read(path: FilePath, reading: Reading) -> Grammar:
    def parse(path: FilePath) -> Module:
        return _Parser(read_text(path, reading, "HTK EBNF"), Module(files.name_of(path))).parse()

    return Linker(path, parse).grammar()


class _Member(NamedTuple):
    """One of a context-dependent loop, with the names that may come before and after it (None: any)."""

    name: str
    left: set[str] | None = None
    right: set[str] | None = None


class _Parser(InfixParser):
    TOKENS = tokens(
        C_COMMENT,
        words=rf"{_PLAIN}(?: {_PLAIN})*+",
        definition=rf"\${_WORD}(?=\s*=)",
        variable=rf"\${_WORD}",
        quoted=rf'"(?:(?:[^"\\\n]|\\.)*+|[^"{_MARKS}]*+)"(?!{_LETTERS})',
        word=_WORD,
    )
    HINTS: ClassVar = {
        "*": "write {x} for any number of x, or \\* for the character",
        "$": "a variable's name follows $ directly; write \\$ for the character",
        "=": "a definition reads $name = some words;",
        "/": "HTK has only /* block comments */, and no weights",
    }

    def parse(self) -> Module:
        module = self.module
        while self.kind == "definition":
            place, name = self.place(), unescape(self.take()[1:])
            self.expect("=")
            self.rule(name, False, place)
        place = self.place()
        if self.kind == "end":
            module.remark("the main expression is missing", place, "end the file with ( $name )")
            return module
        if self.kind in ("words", "word") or (self.kind == "<" and not module.rules):
            self.unexpected("a definition, $name = ...; or the main expression in parentheses")
        body = self.alternatives()
        self.skip(";")
        self.expect("end", "the end of the file after the main expression")
        module.root = Names([*module.rules, *module.referred]).new("main")
        module.define(module.root, Rule(body, True, place))
        return module

    def item(self) -> Expression | None:
        match self.kind:
            case "words":
                return self.take()
            case "word":
                return self._word()
            case "quoted":
                return " ".join(split_words(unescape(self.take()[1:-1])))
            case "variable":
                place = self.place()
                return self.module.refer(unescape(self.take()[1:]), place)
            case "(":
                return self.group(")")
            case "[":
                return optional(self.group("]"))
            case "{":
                return Repeat(self.group("}"))
            case "<":
                return Repeat(self.group(">"), 1)
            case "<<":
                return self._context_loop()
        return None

    def _word(self) -> str:
        if self.value.startswith('"'):
            remedy = 'close the phrase, or write \\" if the quote is part of the word'
            self.module.remark("this quote is never closed, so it is a letter", self.place(), remedy)
        word = re.sub(r"^((?:[^\\%]|\\.)++)%.+", r"\1", self.take())  # the rest is an external name
        return NULL if word == "!NULL" else " ".join(split_words(unescape(word)))

    def _context_loop(self) -> Expression:
        """One right-recursive rule for each set of members that can come next."""
        place = self.place()
        self.take()
        listed = [self._member()]
        while self.skip("|"):
            listed.append(self._member())
        for _ in ">>":
            self.expect(">", "'|' or '>>' in a context-dependent loop (write '< <' for two plain loops)")
        ends = {name: _Member(name) for name in ("TLOOP_BEGIN", "TLOOP_END")}
        ends |= {member.name: member for member in listed if member.name in ends}
        members = [member for member in listed if member.name not in ends]
        states: dict[tuple[tuple[int, ...], bool], Reference] = {}

        def state(following: list[int], may_end: bool) -> Reference:
            if (key := (tuple(following), may_end)) not in states:
                states[key] = Reference(self.module.helper_name("loop"), place)
            return states[key]

        def allows(context: set[str] | None, member: _Member) -> bool:
            return context is None or member.name in context

        numbered = list(enumerate(members))
        start = state([index for index, first in numbered if allows(ends["TLOOP_BEGIN"].right, first)], False)
        steps = []
        for member in members:
            following = [
                i for i, then in numbered if allows(member.right, then) and allows(then.left, member)
            ]
            spoken = Reference(member.name, place) if member.name in self.module.rules else member.name
            steps.append(sequence_of([spoken, state(following, allows(ends["TLOOP_END"].left, member))]))
        for (indices, may_end), reference in states.items():
            body = choice_of([steps[index] for index in indices] + [NULL] * may_end)
            self.module.helpers[reference.name] = Rule(body, place=place)
        return start

    def _member(self) -> _Member:
        if self.kind not in ("words", "word", "variable") or " " in self.value:
            self.unexpected("one name, such as left-word+right", "a context-dependent loop is a flat list")
        name = unescape(self.take().removeprefix("$"))
        name, right = name.rsplit("+", 1) if "+" in name else (name, "")
        left, name = name.split("-", 1) if "-" in name else ("", name)
        return _Member(name, self._context(left), self._context(right))

    def _context(self, name: str) -> set[str] | None:
        if name not in self.module.rules:
            return {name} if name else None
        parts = list(walk(self.module.rules[name].body))
        variables = {part.name for part in parts if isinstance(part, Reference)}
        return variables | {part for part in parts if isinstance(part, str)}
