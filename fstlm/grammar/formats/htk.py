"""The EBNF of HTK's HParse, with phrases in double quotes."""

import re
from functools import partial
from typing import ClassVar, NamedTuple

from fstlm.grammar.building import Names, choice_of, sequence_of
from fstlm.grammar.formats.draft import Draft, are_equal, without_empty_alternatives
from fstlm.grammar.formats.linking import Linker
from fstlm.grammar.formats.loops import (
    inline_wordless_rules,
    recursive_groups,
    remove_left_recursion,
    remove_right_recursion,
)
from fstlm.grammar.formats.parsing import C_COMMENT, InfixParser, Module, read_text, tokens, unescape
from fstlm.grammar.formats.printing import (
    InfixPrinter,
    finished,
    rule_names,
)
from fstlm.grammar.formats.unrolling import note_if_huge, unroll
from fstlm.grammar.tree import (
    NULL,
    Choice,
    Expression,
    Grammar,
    Reference,
    Repeat,
    Rule,
    Slot,
    Tag,
    optional,
    walk,
)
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


def write(grammar: Grammar) -> str:
    """A grammar for HParse, which has no weights, tags or recursion, and wants each rule before its use."""
    draft = Draft(grammar, "HTK EBNF", wildcards=False)
    draft.rewrite(partial(_without_meanings, draft))
    inline_wordless_rules(draft)
    remove_left_recursion(draft)
    remove_right_recursion(draft)
    unroll(draft, recursive_groups(draft))
    root, wordless = draft.root(), inline_wordless_rules(draft)
    draft.rewrite(draft.without_counts)
    draft.rewrite(without_empty_alternatives)
    kept = draft.in_order([root])
    draft.bodies = {name: draft.bodies[name] for name in kept[1:] + kept[:1]}
    draft.rewrite(partial(_without_weights, draft))
    order = [name for (name,) in draft.groups() if name not in wordless]
    note_if_huge(draft, "HTK", "an SLF network")
    printer = _Printer(draft, rule_names(order))
    main: Expression = Reference(root)
    if root in wordless or (root == "main" and main not in draft.parts()):
        main, order = draft.bodies[root], [name for name in order if name != root]
    return finished([*map(printer.definition, order), *[""][: len(order)], printer.group(main, margin=" ")])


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

    def _word(self) -> Expression:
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


def _without_meanings(draft: Draft, part: Expression) -> Expression:
    if isinstance(part, Tag | Slot):
        draft.note("HTK EBNF has no tags or slots, so they are left out")
        return part.item if isinstance(part, Slot) else NULL
    return part


def _without_weights(draft: Draft, part: Expression) -> Expression:
    weights = part.weights if isinstance(part, Choice) else None
    if not are_equal((part.probability, 0.5) if isinstance(part, Repeat) else weights or (1,)):
        draft.note("HTK EBNF has no weights, so the sentences are the same but their probabilities are not")
    return Choice(part.items) if isinstance(part, Choice) else part


class _Printer(InfixPrinter):
    PLAIN = re.compile(rf"{_PLAIN}(?: {_PLAIN})*+")
    EMPTY, REFERENCE = "!NULL", "${}"

    def escaped(self, word: str) -> str:
        return re.sub(rf'[{_MARKS}"%]|^!(?=NULL$)', r"\\\g<0>", word)

    def repeat(self, repeat: Repeat) -> str:
        return self.group(repeat.item, "[]" if repeat.most else "<>" if repeat.least else "{}", margin=" ")
