"""JSGF, the Java Speech Grammar Format."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import ClassVar

from fstlm.base.errors import FstlmError, Place, listed
from fstlm.grammar.analysis import recursions
from fstlm.grammar.building import sequence_of
from fstlm.grammar.formats.draft import Draft
from fstlm.grammar.formats.linking import Linker, find_grammar, require_public
from fstlm.grammar.formats.loops import (
    inline_wordless_rules,
    put_right_recursion_last,
    recursive_groups,
    remove_left_recursion,
)
from fstlm.grammar.formats.parsing import C_COMMENT, QUOTED, InfixParser, Module, read_text, tokens, unescape
from fstlm.grammar.formats.printing import (
    InfixPrinter,
    finished,
    identifier,
    printable,
    quoted,
    rule_names,
)
from fstlm.grammar.formats.unrolling import note_if_huge, unroll
from fstlm.grammar.tree import (
    NULL,
    VOID,
    Choice,
    Expression,
    Grammar,
    Repeat,
    Tag,
    optional,
)
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading, split_words

_SPECIAL = {"NULL": NULL, "VOID": VOID}
_LETTER = r"[^\x00-\x20=;|*+<>()\[\]{}/]"
_WORD = rf'(?!"){_LETTER}++(?:/{_LETTER}++)*+'
_LOCALE = r"[a-zA-Z]{2,3}(?:[-_]\w+)*"
_NAME = r"<[^<>\n;=]+>"
# `#` is also a telephone key, so inside a rule it starts a comment only where it looks like one.
_HASH_COMMENT = r"(?:\A|\n|(?<=;))[ \t]*+#(?!(?i:JSGF)).*|(?<=\s)#+ +\w[^\n;|]*+(?=\n)"


def read(path: FilePath, reading: Reading) -> Grammar:
    def parse(path: FilePath) -> _Module:
        return _Parser(read_text(path, reading, "JSGF"), _Module(files.name_of(path))).parse()

    return _Linker(path, parse).grammar()


def write(grammar: Grammar) -> str:
    """JSGF that keeps clear of PocketSphinx's faults: one public rule, no <VOID>, no left recursion."""
    draft = Draft(grammar, "JSGF", wildcards=False)
    draft.rewrite(draft.without_slots)
    inline_wordless_rules(draft)
    remove_left_recursion(draft)
    put_right_recursion_last(draft)
    _unroll_if_asked(draft)
    draft.rewrite(draft.without_counts)
    draft.rewrite(partial(_with_even_repeats, draft))
    order = draft.in_order([root := draft.root()])
    if hidden := [name for name in order[1:] if name in grammar.rules and grammar.rules[name].public]:
        draft.note(f"PocketSphinx uses one public rule, so {root} is, and these are not: {listed(hidden)}")
    note_if_huge(draft, "PocketSphinx", "an FSG")
    printer = _Printer(draft, rule_names(order, _legal_name, _SPECIAL))
    locale = f" {grammar.language}" if re.fullmatch(_LOCALE, grammar.language or "") else ""
    title = identifier(Path(grammar.name).name.partition(".")[0])
    header = [f"#JSGF V1.0 UTF-8{locale};", f"grammar {title};", ""]
    return finished(header + [printer.definition(name, "public " * (name == root)) for name in order])


@dataclass(eq=False)
class _Module(Module):
    name: str = ""
    imports: list[tuple[str, str, Place]] = field(default_factory=list)  # a grammar, and its rule or *
    sources: list[tuple[str, str, "_Module"]] | None = None  # the same with each file, once it is read


class _Parser(InfixParser):
    module: _Module
    TOKENS = tokens(
        rf"{_HASH_COMMENT}|//.*|{C_COMMENT}",
        definition=rf"(?:public\s*)?{_NAME}(?=\s*=)",
        words=rf"{_WORD}(?:[ \t]++(?!#|public\s*{_NAME}\s*=){_WORD})*+",
        reference=_NAME,
        weight=r"/[^/*\n<>|;]+/",
        quoted=QUOTED,
        tag=r"\{(?:[^}\\]|\\[\s\S])*+\}",
    )
    HINTS: ClassVar = {
        "weight": "a weight goes at the start of an alternative",
        "/": "write a weight as /2/, and put a word with a slash in quotes",
        "<": "write a rule's name as <name>",
        "}": "inside a tag, write a closing brace as \\}",
    }

    def parse(self) -> _Module:
        if self.value.upper().startswith("#JSGF"):
            self.module.language = next(iter(self.take().split()[3:]), None)
            self.expect(";", "';' after the header")
        else:
            self.module.remark("the header is missing", self.place(), "start the file with #JSGF V1.0;")
        while self.kind != "end":
            self._statement()
        return self.module

    def _statement(self) -> None:
        place, (keyword, *rest) = self.place(), self.value.split() or [""]
        if self.kind == "words" and keyword == "grammar" and len(rest) == 1:
            self.module.name = rest[0]
            self.take()
            self.expect(";", "';' after the grammar's name")
        elif self.value == "import":
            self.take()
            grammar, _, rule = self.expect("reference", "<grammar.rule>")[1:-1].strip().rpartition(".")
            if not grammar:
                raise FstlmError("the import names no grammar", place, "write <grammar.rule> or <grammar.*>")
            self.module.imports.append((grammar, rule, place))
            self.expect(";", "';' after the import")
        elif not self.skip(";"):
            public = self.value.startswith("public")
            if public and self.kind == "words":
                self.take()
            if self.kind not in ("definition", "reference"):
                self.unexpected("a JSGF rule", "write one as <name> = some words;")
            name = self.take().partition("<")[2][:-1].strip()
            if name in _SPECIAL:
                raise FstlmError(f"<{name}> is a special rule", place, "give yours another name")
            self.expect("=")
            self.rule(name, public, place)

    def item(self) -> Expression | None:
        before: Expression = NULL
        item: Expression
        if self.kind == "words":
            item = self.take()
            if self.kind in ("*", "+", "tag"):
                *others, item = split_words(item)
                before = " ".join(others)
            elif "\t" in item or "  " in item:
                item = " ".join(split_words(item))
        elif self.kind == "reference":
            place, name = self.place(), self.take()[1:-1].strip()
            item = _SPECIAL[name] if name in _SPECIAL else self.module.refer(name, place)
        elif self.kind == "quoted":
            item = " ".join(split_words(unescape(self.take()[1:-1], r'["\\]')))
        elif self.kind == "(":
            item = self.group(")")
        elif self.kind == "[":
            item = optional(self.group("]"))
        elif self.kind == "tag":
            item = NULL
        else:
            return None
        items, repeats = [item], 0
        while self.kind in ("*", "+", "tag"):
            if self.kind == "tag":
                items.append(Tag(unescape(self.take()[1:-1], r"[{}\\]").strip()))
            else:
                self.check_stacking(repeats := repeats + 1)
                items = [Repeat(sequence_of(items), int(self.take() == "+"))]
        return sequence_of([before, *items] if before else items)


class _Linker(Linker[_Module]):
    def grammar(self) -> Grammar:
        self._imported(self.main)  # a missing import is a fault even if nothing uses it
        return super().grammar()

    def resolve(self, module: _Module, name: str, place: Place) -> tuple[_Module, str]:
        grammar, _, rule = name.rpartition(".")
        if grammar and _is_called(module.name, grammar):
            return module, rule
        sources = {
            source: source_name
            for source_name, imported, source in self._imported(module)
            if imported in (rule, "*") and rule in source.rules and _is_called(source_name, grammar)
        }
        public = [source for source in sources if source.rules[rule].public]
        if len(public) > 1:
            remedy = "write " + " or ".join(f"<{sources[source]}.{rule}>" for source in public)
            raise FstlmError(f"<{name}> is imported from several grammars", place, remedy)
        found = public or list(sources)
        if grammar and not found:
            path = None
            with suppress(FstlmError):  # then it is an undefined rule like any other
                path = self._find(module, grammar, place)
            found = [self.load(path)] if path else []
        if not found:
            return module, name
        require_public(found[0], rule, place)
        return found[0], rule

    def _imported(self, module: _Module) -> list[tuple[str, str, _Module]]:
        if module.sources is None:
            module.sources = []
            for grammar, rule, place in module.imports:
                source = self.load(self._find(module, grammar, place))
                if rule != "*":
                    require_public(source, rule, place)
                module.sources.append((grammar, rule, source))
        return module.sources

    def _find(self, module: _Module, grammar: str, place: Place) -> Path:
        """Look beside the importing file and the main one, and at the top of the package's folders."""
        if not re.fullmatch(r"[^./\\:]+(?:\.[^./\\:]+)*", grammar):
            remedy = "write a grammar's name, as in <package.grammar.rule>"
            raise FstlmError(f"{grammar} is not the name of a grammar", place, remedy)
        folder, parts = Path(module.file).parent, grammar.split(".")
        package = module.name.split(".")[:-1]
        folders = [folder, Path(self.main.file).parent]
        if package and list(folder.absolute().parts[-len(package) :]) == package:
            folders.append(folder.absolute().parents[len(package) - 1])
        candidates = [
            folder / (stem + extension)
            for stem in ("/".join(parts), grammar, parts[-1])
            for folder in folders
            for extension in (".gram", ".jsgf")
        ]
        return find_grammar(f"the grammar {grammar}", candidates, place)


def _is_called(full_name: str, name: str) -> bool:
    return name in ("", full_name, full_name.rpartition(".")[2])


def _unroll_if_asked(draft: Draft) -> None:
    """JSGF can hold a rule that embeds itself, and PocketSphinx silently gets it wrong."""
    if not (groups := recursive_groups(draft)):
        return
    cycles = recursions(replace(draft.grammar(), roots=tuple(group[0] for group in groups)))
    embedding = [cycle.rules[0] for cycle in cycles if cycle.kind == "self-embedding"]
    if draft.source.depth is not None:
        unroll(draft, [group for group in groups if set(group).intersection(embedding)])
    elif embedding:
        remedy = "PocketSphinx cannot use them unless you give --depth"
        draft.note(f"rules that embed themselves ({listed(embedding)}) are kept; {remedy}")


def _legal_name(name: str) -> str:
    name = name if re.fullmatch(r"\w[\w-]*", name) else identifier(name)
    return re.sub(r"^(g\d{5,})$", r"\1_", name)  # PocketSphinx names groups so


def _with_even_repeats(draft: Draft, part: Expression) -> Expression:
    """JSGF's own repeats go on half of the time. Any other becomes a weighted choice."""
    if not isinstance(part, Repeat) or math.isclose(part.probability, 0.5):
        return part
    weights = (part.probability, 1 - part.probability)
    if part.most == 1:
        return Choice((part.item, NULL), weights)
    more = draft.helper(NULL)
    if part.least:
        draft.bodies[more.name] = sequence_of([part.item, Choice((more, NULL), weights)])
    else:
        draft.bodies[more.name] = Choice((sequence_of([part.item, more]), NULL), weights)
    return more


class _Printer(InfixPrinter):
    PLAIN = re.compile(rf'(?!["#]){_LETTER}++(?: (?!["#]){_LETTER}++)*+')
    EMPTY, REFERENCE = "<NULL>", "<{}>"

    def escaped(self, word: str) -> str:
        if re.fullmatch(rf"#{_LETTER}*", word):
            return f"({word})"  # or it might be read as a comment
        self.draft.note("some words need quotes in JSGF, and PocketSphinx takes the quotes as letters")
        return quoted(word + " " * word.endswith("\\"))

    def sequence(self, part: Expression) -> str:
        text = super().sequence(part)
        return f"<NULL> {text}" if text.startswith("{") else text  # a tag belongs to the item before it

    def repeat(self, repeat: Repeat) -> str:
        if repeat.most is None:
            return self.operand(repeat.item) + "*+"[repeat.least]
        # In [a | b], PocketSphinx would give the empty way a third, not half.
        return f"[{self.sequence(repeat.item)}]"

    def special(self, part: Expression) -> str:
        text = re.sub(r"[{}\\]", r"\\\g<0>", printable(part.text)) if isinstance(part, Tag) else ""
        return "{" + text + " " * text.endswith("\\") + "}"  # PocketSphinx misreads \\} as an escape
