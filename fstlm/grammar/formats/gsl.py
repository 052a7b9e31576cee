"""Nuance's Grammar Specification Language: `[a b]` is a choice, and `(a b)` a sequence."""

import math
import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar, NamedTuple

from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.analysis import references
from fstlm.grammar.building import Names, choice_of, sequence_of
from fstlm.grammar.formats.draft import Draft, without_empty_alternatives
from fstlm.grammar.formats.linking import Linker, find_grammar, local_path, require_rule
from fstlm.grammar.formats.loops import inline_wordless_rules, remove_left_recursion
from fstlm.grammar.formats.parsing import QUOTED, Module, Scanner, filled, number, read_text, tokens, unescape
from fstlm.grammar.formats.printing import (
    BREAK,
    decimal,
    finished,
    identifier,
    indented,
    joined,
    printable,
    quoted,
    rule_names,
)
from fstlm.grammar.fragments import shares
from fstlm.grammar.tree import (
    NULL,
    VOID,
    Choice,
    Expression,
    Grammar,
    Reference,
    Repeat,
    Rule,
    Sequence,
    Slot,
    Tag,
    Wildcard,
)
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading, split_words

_SPECIAL: dict[str, Expression] = {"NULL": NULL, "VOID": VOID}
_NOISES: dict[str, Expression] = {"-pau-": NULL, "@-@": NULL, "@reject@": Repeat(Wildcard(), 1)}
_REPEATS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
_WORD = r'[^\x00-\x20;()\[\]{}<>?*+~:"|=]+'
_PLAIN = r"[a-z0-9'_ß-öø-ÿ][a-z0-9'_ß-öø-ÿ.-]*+"
_COMMANDS = (
    rf'(?:<\s*[\w.-]+\s|(?:return|insert-begin|insert-end|concat)\s*\()(?:[^{{}}"]|{QUOTED})*(?<=[>)])'
)
_TEXT_SLOT = "tag_text"  # holds a tag that is no GSL command


def read(path: FilePath, reading: Reading) -> Grammar:
    return _Linker(path, lambda file: _parse(file, reading)).grammar()


def write(grammar: Grammar) -> str:
    draft = Draft(grammar, "GSL", wildcards=True)
    inline_wordless_rules(draft)
    remove_left_recursion(draft)
    draft.rewrite(partial(_as_commands, draft))
    draft.rewrite(draft.without_counts)
    draft.rewrite(without_empty_alternatives)
    roots = [reference.name for reference in references(draft.start)]
    used = {part.name for part in draft.parts() if isinstance(part, Reference)}
    # Top-level rules have no weights, and no other rule may refer to one.
    if used.intersection(roots) or (isinstance(draft.start, Choice) and draft.start.weights):
        roots = [draft.helper(draft.start, "Main").name]
    order = draft.in_order(roots)
    printer = _Printer(draft, rule_names(order, _legal_name, _SPECIAL))
    return finished([";GSL2.0", "", *(printer.definition(name, name in roots) for name in order)])


def _parse(path: FilePath, reading: Reading) -> Module:
    """A file and those that it includes, each once. Their rules share one set of names."""
    module = Module(files.name_of(path))
    pending, seen = [path], {os.path.realpath(path)}
    while pending:
        file = pending.pop(0)
        parser = _Parser(read_text(file, reading, "GSL"), module, files.name_of(file))
        for included in parser.parse():
            if os.path.realpath(included) not in seen:
                seen.add(os.path.realpath(included))
                pending.append(included)
                module.included.append(os.fspath(included))
    # Top-level rules are known without their dot, unless another rule has that name.
    module.rules = {
        name if name.removeprefix(".") in module.rules else name[1:]: rule
        for name, rule in module.rules.items()
    }
    if any(rule.public and rule.place and rule.place.file == module.file for rule in module.rules.values()):
        for name, rule in module.rules.items():
            if rule.place and rule.place.file != module.file:
                module.rules[name] = replace(rule, public=False)
    return module


class _Linker(Linker[Module]):
    def resolve(self, module: Module, name: str, place: Place) -> tuple[Module, str]:
        if not name.startswith("<"):
            return module, name.removeprefix(".")
        location, _, rule = name[1:-1].partition("#")
        source = self.load(find_grammar(location, [local_path(place.file, location, place)], place))
        public = [name for name, rule in source.rules.items() if rule.public]
        rule = rule.removeprefix(".") or source.root or next(iter(public or source.rules), "")
        require_rule(source, rule, place)
        return source, rule


class _Parser(Scanner):
    TOKENS = tokens(
        r";.*",
        phrase=rf"\(\s*+{_PLAIN}(?:\s++{_PLAIN})*+\s*+\)",
        include=r'#include\s*(?:"[^"\n]*"|<[^>\n]*>)',
        word=_WORD,
        weight=r"~[ \t]*[^\s()\[\]{};:]*",
        quoted=QUOTED,
        command=rf'\{{(?:[^}}"]|{QUOTED})*+\}}',
        link=r"<[^<>\s]+>",
    )
    HINTS: ClassVar = {
        "|": "in GSL, a choice is [a b] and a sequence is (a b)",
        "=": "in GSL, a rule is its name and then its body, as in Yes [yes yeah]",
    }

    def parse(self) -> list[Path]:
        """Define the file's rules, and return the files that it includes."""
        included = []
        if self.kind in ("[", "(", "phrase"):  # as in a VoiceXML page: the grammar is one bare expression
            self.module.root, place = Names(re.findall(r"Main\w*", self.text)).new("Main"), self.place()
            self.module.define(self.module.root, Rule(self._item()[0], True, place))
        while self.kind != "end":
            place = self.place()
            if self.kind == "include":
                name = self.take().removeprefix("#include").strip()[1:-1]
                included.append(find_grammar(name, [Path(self.file).parent / name], place))
            else:
                self._rule(place)
        return included

    def _rule(self, place: Place) -> None:
        if self.kind != "word" or not (_is_name(self.value) or self.value.startswith(".")):
            remedy = "a rule's name has a capital letter, and a body of several items is in brackets"
            self.unexpected("the name of a GSL rule", remedy)
        name = self.take()
        if name in _SPECIAL:
            raise FstlmError(f"{name} is a special rule", place, "give yours another name")
        public, dynamic = name.startswith("."), False
        while self.skip(":"):
            if self.value == "slm":
                self.fail("a statistical model cannot be part of a grammar", "use fstlm combine or --classes")
            public, dynamic = public or self.value == "public", dynamic or self.value.startswith("dyna")
            self.expect("word", "public or dynamic")
        # A dynamic rule is filled at run time, and may have no body until then.
        bodiless = dynamic and self.kind in ("end", "word") and self.place().line != place.line
        self.module.define(name, Rule(VOID if bodiless else self._item()[0], public, place))

    def _item(self, in_choice: bool = False) -> tuple[Expression, float | None]:
        """An item with its prefixes and suffixes, and its weight as an alternative."""
        prefixes: list[str] = []
        while self.kind in _REPEATS:
            self.check_stacking(len(prefixes) + 1)
            prefixes.append(self.take())
        item, weight, probability = self._atom(), None, 0.5
        commands: list[Expression] = []
        while self.kind in (":", "weight", "command"):
            if self.kind == "command":
                commands.append(_tag(self.take()[1:-1].strip()))
            elif self.kind == ":":
                if isinstance(item, Slot):
                    self.fail("the item is already bound to a variable", "keep one")
                self.take()
                item = Slot(self.expect("word", "a variable's name"), item)
            elif in_choice or not prefixes:
                weight = number(self.value[1:].strip(), self.place())
                self.take()
            else:
                probability = number(self.value[1:].strip(), self.place(), "probability", 1)
                self.take()
        for prefix in reversed(prefixes):
            item, probability = Repeat(item, *_REPEATS[prefix], probability), 0.5
        return sequence_of([item, *commands]), weight

    def _atom(self) -> Expression:
        if self.kind == "phrase":
            return " ".join(split_words(self.take()[1:-1]))
        if self.kind == "quoted":
            return " ".join(split_words(unescape(self.take()[1:-1], r'["\\]')))
        if self.kind == "command":
            return NULL
        if self.kind in ("(", "["):
            closing = ")" if self.kind == "(" else "]"
            opened, items, weights = self.open_group(), list[Expression](), {}
            while self.kind not in (")", "]", "end"):
                item, weight = self._item(in_choice=closing == "]")
                if weight is not None:
                    weights[len(items)] = weight
                items.append(item)
            inside = (
                sequence_of(items) if closing == ")" else choice_of(items, filled(weights, range(len(items))))
            )
            return self.close_group(inside, opened, closing)
        if self.kind not in ("word", "link"):
            self.unexpected("a word, a rule or a group")
        if self.value in _SPECIAL:
            return _SPECIAL[self.take()]
        if self.kind == "link" or _is_name(self.value):
            place = self.place()
            return self.module.refer(self.take(), place)
        word = self.take()
        return _NOISES.get(word, word)


def _is_name(word: str) -> bool:
    return word != word.lower()


def _tag(command: str) -> Tag:
    text = re.fullmatch(rf"<{_TEXT_SLOT} ({QUOTED})>", command)
    return Tag(unescape(text[1][1:-1]) if text else command)


def _legal_name(name: str) -> str:
    name = identifier(name)
    name = name if _is_name(name) else name.capitalize()
    return name if _is_name(name) else f"Rule_{name}"


def _as_commands(draft: Draft, part: Expression) -> Expression:
    """Leave only tags that are GSL commands, and slots that are variables bound to a rule."""
    if isinstance(part, Tag) and not re.fullmatch(_COMMANDS, part.text):
        draft.note(f'tags that are not GSL commands are written as {{<{_TEXT_SLOT} "...">}}')
        return Tag(f"<{_TEXT_SLOT} {quoted(part.text)}>")
    if isinstance(part, Slot) and part.value is not None:
        return sequence_of([part.item, Tag(f"<{identifier(part.name)} {quoted(part.value)}>")])
    if isinstance(part, Slot):
        item = part.item if isinstance(part.item, Reference) else draft.helper(part.item, part.name)
        return Slot(identifier(part.name), item)
    return part


class _Printer(NamedTuple):
    draft: Draft
    names: dict[str, str]

    def definition(self, name: str, is_top_level: bool) -> str:
        return f"{'.' * is_top_level}{self.names[name]} {self.item(self.draft.bodies[name])}"

    def item(self, part: Expression) -> str:
        """The part as one item, with no suffix that a weight could be confused with."""
        texts = self.run(part)
        if texts[0].startswith("{"):
            texts.insert(0, "NULL")
        return texts[0] if len(texts) == 1 and not isinstance(part, Repeat) else f"({' '.join(texts)})"

    def run(self, part: Expression) -> list[str]:
        """The part as items of a sequence."""
        if isinstance(part, str):
            words = [word if _is_plain(word) else quoted(word) for word in part.split(" ")]
            return words if part else ["NULL"]
        if isinstance(part, Sequence):
            return [text for item in part.items for text in self.run(item)]
        if isinstance(part, Choice):
            texts = list(map(self.item, part.items))
            if part.weights:
                texts = [f"{text}~{decimal(share)}" for text, share in zip(texts, shares(part))]
            inside = joined(texts)
            return [f"[{indented(BREAK + inside)}{BREAK}]" if BREAK in inside else f"[{inside}]"]
        if isinstance(part, Repeat) and part != _NOISES["@reject@"]:
            prefix = "?" if part.most else "*+"[part.least]
            probability = "" if math.isclose(part.probability, 0.5) else f"~{decimal(part.probability)}"
            return [prefix + self.item(part.item) + probability]
        if isinstance(part, Reference):
            return [self.names[part.name]]
        if isinstance(part, Slot):
            return [f"{self.item(part.item)}:{part.name}"]
        if isinstance(part, Tag):
            return ["{" + printable(part.text) + "}"]
        if isinstance(part, Wildcard):
            self.draft.note("GSL has no wildcard for one word, so @reject@ is written, which matches several")
        return ["@reject@"]


def _is_plain(word: str) -> bool:
    return (word.isalnum() and not _is_name(word)) or bool(re.fullmatch(_PLAIN, word))
