"""The ABNF form of SRGS."""

import re
from typing import ClassVar

from fstlm.base.errors import FstlmError, Place, did_you_mean
from fstlm.grammar.building import sequence_of
from fstlm.grammar.formats import srgs
from fstlm.grammar.formats.parsing import C_COMMENT, InfixParser, read_text, tokens, unescape
from fstlm.grammar.formats.printing import (
    InfixPrinter,
    decimal,
    finished,
    printable,
)
from fstlm.grammar.tree import (
    NULL,
    Expression,
    Grammar,
    Repeat,
    Tag,
    optional,
)
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading, split_words

_WORD = r'[^\x00-\x20=;|*+?!$"<>()\[\]{}/]++'
_NAME = r"\$[\w.:-]+"
_DECLARATIONS = ("language", "mode", "root", "base", "tag-format", "lexicon", "meta", "http-equiv")
_STRING = r"""("[^"]*"|'[^']*')"""
_SUFFIXES = ("angled", "language")


def read(path: FilePath, reading: Reading) -> Grammar:
    return srgs.read_linked(path, reading, srgs.ABNF_TYPE)


def write(grammar: Grammar) -> str:
    draft, rules, names, language, has_scripts = srgs.Outline.of(grammar)
    printer = _Printer(draft, names)
    mode = ["mode dtmf;"] if language == srgs.DTMF else [f"language {language};", "mode voice;"]
    tag_format = [f"tag-format <{srgs.SCRIPTS}>;"] * has_scripts
    header = ["#ABNF 1.0 UTF-8;", *mode, *tag_format, f"root ${names[draft.root()]};", ""]
    return finished(header + [printer.definition(name, "public " * public) for name, public in rules.items()])


def parse(path: FilePath, reading: Reading) -> srgs.Document:
    """One file, with its references to others left open."""
    return _Parser(read_text(path, reading, "SRGS ABNF"), srgs.Document(files.name_of(path))).parse()


class _Parser(InfixParser):
    module: srgs.Document
    TOKENS = tokens(
        rf"//.*|{C_COMMENT}",
        meta=rf"(?:meta|http-equiv)\s*{_STRING}\s*is\s*{_STRING}",
        definition=rf"(?:(?:public|private)\s+)?{_NAME}(?=\s*=)",
        words=rf"{_WORD}(?:[ \t]++{_WORD})*+",
        reference=_NAME,
        link=r"\$<[^<>\n]*>(?:\s*~\s*<[^<>\n]*>)?",
        angled=r"<[^<>\n]*>",
        weight=r"/[^/*\n<>|;]+/",
        quoted=r'"(?:[^"\\\n]|\\.)*+"|"[^"]*"',
        tag=r"\{!\{[\s\S]*?\}!\}|\{(?!!\{)[^}]*\}",
        language=r"![\w-]+",
    )
    HINTS: ClassVar = {
        "*": 'write x<0-> for any number of x, or "*" for the key',
        "+": 'write x<1-> for one or more of x, or "+" for the character',
        "?": "write [x] for an optional x, and put a word with a question mark in quotes",
        "}": "write a tag that holds braces as {!{ ... }!}",
        "weight": "a weight goes at the start of an alternative",
        "/": "write a weight as /2/, and put a word with a slash in quotes",
    }

    def parse(self) -> srgs.Document:
        start = self.place()
        self._header(start)
        declared: set[str] = set()
        while self.kind != "end":
            place = self.place()
            if self.kind == "definition" or self.value in ("public", "private"):
                scope = "" if self.kind == "definition" else self.take()
                before, _, name = self.expect("definition", "a rule's name and '='").partition("$")
                self.take()
                self.rule(name, "public" in scope + before, place)
            elif not self.skip(";"):
                self._declaration(declared, place)
                self.expect(";", "';' after the declaration")
        return self.module.finish(start, "add a line such as language en-US;")

    def _header(self, start: Place) -> None:
        remedy = "start the file with #ABNF 1.0; on a line of its own"
        if not self.value.startswith("#"):
            self.module.remark("the header is missing", start, remedy)
            return
        if not self.value.upper().startswith("#ABNF"):
            self.unexpected("the header of SRGS ABNF", remedy)
        if not re.compile(r"#ABNF\s+1\.0(?:\s+[^\s;]+)?\s*;[ \t]*\n").match(self.text, self.start):
            self.module.remark("the header is not that of SRGS 1.0", start, remedy)
        self.take()
        self.expect(";", "';' after the header")

    def _declaration(self, declared: set[str], place: Place) -> None:
        document = self.module
        if self.kind in ("meta", "tag"):
            if re.match(r"meta\s*.base.\s*is", meta := self.take()):
                document.meta_base = re.findall(_STRING, meta)[1][1:-1]
            return
        keyword, _, value = " ".join(split_words(self.value)).partition(" ")
        if keyword not in _DECLARATIONS:
            remedy = did_you_mean(keyword, _DECLARATIONS, "write a rule as $name = some words;")
            self.unexpected("a declaration or a rule of SRGS ABNF", remedy)
        if keyword in declared and keyword != "lexicon":
            raise FstlmError(f"the {keyword} is declared twice", place, "keep one")
        declared.add(keyword)
        self.take()
        if keyword == "language":
            document.language = value
        elif keyword == "mode":
            document.set_mode(value, place)
        elif keyword == "root":
            document.root, document.root_place = self.expect("reference", "a rule, such as $main")[1:], place
        else:
            uri = self.expect("angled", "a URI in angle brackets")[1:-1].strip()
            if keyword == "base":
                document.base = uri
            elif self.value == "~":
                self.take()
                self.expect("angled", "a media type in angle brackets")

    def item(self) -> Expression | None:
        before: Expression = NULL
        item: Expression
        kind, place = self.kind, self.place()
        if kind == "words":
            item = self.take()
            if self.kind in _SUFFIXES:
                *others, item = split_words(item)
                before = self.module.words(" ".join(others), place)
            item = self.module.words(item, place)
        elif kind == "quoted":
            item = self.module.words(unescape(self.take()[1:-1], r'["\\]'), place)
        elif kind == "reference":
            name = self.take()[1:]
            item = srgs.SPECIAL[name] if name in srgs.SPECIAL else self.module.refer(name, place)
        elif kind == "link":
            uri, *media_type = re.findall(r"<\s*([^<>]*?)\s*>", self.take())
            item = self.module.link(uri, next(iter(media_type), None), place)
        elif kind == "tag":
            margin = 3 if self.value.startswith("{!{") else 1
            item = Tag(self.take()[margin:-margin].strip())
        elif kind in ("(", "["):
            opened, closing = self.open_group(), ")" if kind == "(" else "]"
            item = self.close_group(NULL if self.kind == closing else self.alternatives(), opened, closing)
            item = item if kind == "(" else optional(item)
        else:
            return None
        repeats = 0
        while self.kind in _SUFFIXES:
            if not self.skip("language"):
                self.check_stacking(repeats := repeats + 1)
                place, (counts, slash, probability) = self.place(), self.take()[1:-1].partition("/")
                item = srgs.repeated(item, counts, probability.strip("/ ") if slash else None, place)
        return sequence_of([before, item]) if before else item


class _Printer(InfixPrinter):
    PLAIN = re.compile(r"[\w.:-]++(?: [\w.:-]++)*+")
    EMPTY, REFERENCE = "$NULL", "${}"

    def repeat(self, repeat: Repeat) -> str:
        if repeat == srgs.SPECIAL["GARBAGE"]:
            return "$GARBAGE"
        if repeat == optional(repeat.item):
            return self.group(repeat.item, "[]")
        probability = "" if repeat.probability == 0.5 else f" /{decimal(repeat.probability)}/"
        return f"{self.operand(repeat.item)}<{srgs.counts_of(repeat)}{probability}>"

    def special(self, part: Expression) -> str:
        if not isinstance(part, Tag):
            return "$GARBAGE"
        if "}!}" in (text := printable(part.text)):
            self.draft.note("an ABNF tag cannot hold }!}, so a space is put into it")
        if "}" in text or text.startswith("!{"):
            return "{!{ " + re.sub(r"\}(?=!\})", "} ", text) + " }!}"
        return "{" + text + "}"
