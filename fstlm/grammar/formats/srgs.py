"""What the two forms of the W3C's SRGS share: special rules, repeats, DTMF, and references between files."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from fstlm.base import limits
from fstlm.base.errors import FstlmError, Place, did_you_mean
from fstlm.grammar.formats.draft import Draft
from fstlm.grammar.formats.linking import Linker, find_grammar, local_path, require_public
from fstlm.grammar.formats.parsing import Module, number
from fstlm.grammar.formats.printing import (
    rule_names,
)
from fstlm.grammar.tree import (
    NULL,
    VOID,
    Expression,
    Grammar,
    Repeat,
    Rule,
    Tag,
    Wildcard,
)
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading, split_words

ABNF_TYPE, XML_TYPE = "application/srgs", "application/srgs+xml"
SPECIAL: dict[str, Expression] = {"NULL": NULL, "VOID": VOID, "GARBAGE": Repeat(Wildcard())}

DTMF = "dtmf"  # stands for the language of a grammar of keys
SCRIPTS = "semantics/1.0"

_KEY_NAMES = {"star": "*", "pound": "#"}


@dataclass(eq=False)
class Document(Module):
    media_type: str = ABNF_TYPE
    mode: str = "voice"
    base: str | None = None
    meta_base: str = ""
    root_place: Place | None = None
    links: dict[str, tuple[str, str | None]] = field(default_factory=dict)  # each one's URI and media type

    def define(self, name: str, rule: Rule) -> None:
        if name in SPECIAL:
            raise FstlmError(f"{name} is a special rule", rule.place, "give yours another name")
        super().define(name, rule)

    def set_mode(self, mode: str, place: Place) -> None:
        if mode.lower() not in ("voice", DTMF):
            raise FstlmError(f"{mode[:40]!r} is not a mode", place, "write voice or dtmf")
        self.mode = mode.lower()

    def link(self, uri: str, media_type: str | None, place: Place) -> Expression:
        if uri.startswith("#"):
            return self.refer(uri[1:], place)
        self.links[name := f"<{uri}>{media_type or ''}"] = uri, media_type
        return self.refer(name, place)

    def words(self, text: str, place: Place) -> str:
        """The text with single spaces; in DTMF mode, its keys."""
        if self.mode == "voice":
            return " ".join(split_words(text))
        keys = "".join(_KEY_NAMES.get(word, word) for word in split_words(text))
        if not re.fullmatch(r"[0-9A-Da-d*#]*", keys):
            cause = f"{text.strip()[:40]!r} is not on a telephone's keypad"
            raise FstlmError(cause, place, "use 0 to 9, A to D, * and #, or set the mode to voice")
        return " ".join(keys)

    def finish(self, start: Place, remedy_for_language: str) -> "Document":
        if self.mode == DTMF:
            self.language = DTMF
        elif not self.language:
            self.remark("the language is not declared", start, remedy_for_language)
        if self.root is not None and self.root not in self.rules:
            remedy = did_you_mean(self.root, self.rules, "define it")
            raise FstlmError(f"the root rule {self.root} is not defined", self.root_place, remedy)
        return self


def repeated(item: Expression, counts: str, probability: str | None, place: Place) -> Expression:
    """`counts` is n, m-n or m-."""
    if not (match := re.fullmatch(r"\s*([0-9]+)\s*(?:(-)\s*([0-9]*)\s*)?", counts)):
        raise FstlmError(f"{counts[:40]!r} is not a repeat count", place, "write it as 3, 0-2 or 1-")
    if any(float(count) > limits.REPEAT for count in (match[1], match[3] or 0)):
        cause = f"the repeat count is over the limit of {limits.REPEAT:,}"
        raise FstlmError(cause, place, "leave the upper bound open, as in 1-")
    least = int(float(match[1]))
    most = int(float(match[3])) if match[3] else None if match[2] else least
    if most is not None and most < least:
        raise FstlmError(f"the repeat runs from {least} down to {most}", place, "put the smaller count first")
    going_on = 0.5 if probability is None else number(probability, place, "probability", 1)
    if going_on == 1 and most is None:
        raise FstlmError(
            "with probability 1 this repeat never ends", place, "lower it, or set an upper bound"
        )
    return NULL if most == 0 else item if most == least == 1 else Repeat(item, least, most, going_on)


def counts_of(repeat: Repeat) -> str:
    return str(repeat.least) if repeat.least == repeat.most else f"{repeat.least}-{repeat.most or ''}"


class _Linker(Linker[Document]):
    def resolve(self, module: Document, name: str, place: Place) -> tuple[Document, str]:
        if name not in module.links:
            return module, name
        uri, media_type = module.links[name]
        location, _, rule = uri.partition("#")
        base = module.meta_base if module.base is None else module.base
        source = self.load(find_grammar(location, [local_path(module.file, location, place, base)], place))
        if media_type in (ABNF_TYPE, XML_TYPE) and media_type != source.media_type:
            cause = f"{source.file} is {source.media_type}, not {media_type}"
            raise FstlmError(cause, place, "correct the media type, or leave it out")
        if source.mode != module.mode:
            cause = f"{source.file} is a {source.mode} grammar, and this is a {module.mode} grammar"
            raise FstlmError(cause, place, "keep each mode in grammars of its own")
        if rule:
            require_public(source, rule, place)
        elif source.root is None:
            raise FstlmError(f"{source.file} declares no root", place, f"name a rule, as in {location}#rule")
        return source, rule or source.root or ""


def read_linked(path: FilePath, reading: Reading, media_type: str) -> Grammar:
    """A grammar of this media type. The files that it refers to may be in either form."""
    from fstlm.grammar.formats import abnf, grxml

    def parse(file: FilePath) -> Document:
        if file is path:
            in_xml = media_type == XML_TYPE
        else:
            in_xml = bool(re.match(rb"[^\w#/]*<", files.head_of(file)))
        return (grxml if in_xml else abnf).parse(file, reading)

    return _Linker(path, parse).grammar()


class Outline(NamedTuple):
    """What a writer of either form starts from."""

    draft: Draft
    rules: dict[str, bool]  # whether each is public; the root is first
    names: dict[str, str]
    language: str
    has_scripts: bool  # whether the tags are SISR scripts, which engines run only if told so

    @classmethod
    def of(cls, grammar: Grammar) -> "Outline":
        draft = Draft(grammar, "SRGS", wildcards=True)
        draft.rewrite(draft.without_slots)
        order = draft.in_order([root := draft.root()])
        public = {
            name: name == root or (name in grammar.rules and grammar.rules[name].public) for name in order
        }
        language = (grammar.language or "").replace("_", "-")
        if not re.fullmatch(r"[a-zA-Z]+(?:-[a-zA-Z0-9]+)*", language):
            language = "en-US"
            draft.note("SRGS needs a language and this grammar names none, so en-US is written")
        wild: list[Expression] = [part for part in draft.parts() if isinstance(part, Wildcard | Repeat)]
        if wild.count(Wildcard()) > wild.count(SPECIAL["GARBAGE"]):
            draft.note("SRGS has no wildcard for one word, so GARBAGE is written, which matches any number")
        tags = [part.text for part in draft.parts() if isinstance(part, Tag)]
        has_scripts = any(re.search(r"\bout\s*[.=\[]", tag) for tag in tags)
        return cls(draft, public, rule_names(order, reserved=SPECIAL), language, has_scripts)
