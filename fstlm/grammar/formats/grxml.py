"""The XML form of SRGS."""

import html
import re
from dataclasses import dataclass, field
from xml.parsers.expat import ErrorString, XMLParserType

from fstlm.base.errors import FstlmError, Place, did_you_mean
from fstlm.grammar.building import choice_of, sequence_of
from fstlm.grammar.formats import srgs
from fstlm.grammar.formats.parsing import filled, number, read_text
from fstlm.grammar.formats.printing import (
    BREAK,
    decimal,
    finished,
    joined,
    printable,
)
from fstlm.grammar.tree import (
    Choice,
    Expression,
    Grammar,
    Reference,
    Repeat,
    Rule,
    Sequence,
    Tag,
)
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading, tidy

_NAMESPACE = "http://www.w3.org/2001/06/grammar"
_XML = "{http://www.w3.org/XML/1998/namespace}"
_EXPANSIONS = ("item", "one-of", "ruleref", "token", "tag")
_CHILDREN = {
    "": ("grammar",),
    "grammar": ("rule", "meta", "metadata", "lexicon", "tag"),
    "rule": (*_EXPANSIONS, "example"),
    "item": _EXPANSIONS,
    "one-of": ("item",),
}
_UNREAD = ("metadata", "lexicon", "example")


def read(path: FilePath, reading: Reading) -> Grammar:
    return srgs.read_linked(path, reading, srgs.XML_TYPE)


def write(grammar: Grammar) -> str:
    draft, rules, names, language, has_scripts = srgs.Outline.of(grammar)
    mode = 'mode="dtmf"' if language == srgs.DTMF else f'xml:lang="{language}" mode="voice"'
    elements = [
        _element(
            "rule", f' id="{names[name]}"' + ' scope="public"' * public, _content(draft.bodies[name], names)
        )
        for name, public in rules.items()
    ]
    attributes = f' xmlns="{_NAMESPACE}" version="1.0" {mode} root="{names[draft.root()]}"'
    attributes += f' tag-format="{srgs.SCRIPTS}"' * has_scripts
    return finished(['<?xml version="1.0" encoding="UTF-8"?>', _element("grammar", attributes, elements)])


def parse(path: FilePath, reading: Reading) -> srgs.Document:
    """One file, with its references to others left open. Entities are refused, and no DTD is read."""
    from defusedxml import DefusedXmlException, ElementTree

    text = read_text(path, reading, "XML")
    builder = _Builder(srgs.Document(files.name_of(path), media_type=srgs.XML_TYPE))
    parser = ElementTree.DefusedXMLParser(target=builder)
    builder.expat = parser.parser
    try:
        # The declaration has served its turn, and may stand after blank lines here.
        parser.feed(re.sub(r"\A\s*<\?xml\s[^>]*>", lambda head: re.sub(r".", " ", head[0]), text))
        parser.close()
    except DefusedXmlException as error:
        remedy = "write its text in place, or make it a rule"
        raise FstlmError("XML entities are refused", builder.place(), remedy) from error
    except ElementTree.ParseError as error:
        place = Place(builder.document.file, error.position[0], error.position[1] + 1)
        remedy = "an SRGS grammar is one <grammar> element, with each tag closed and & written as &amp;"
        raise FstlmError(f"this is not well-formed XML: {ErrorString(error.code)}", place, remedy) from error
    return builder.document


@dataclass(slots=True)
class _Element:
    name: str
    attributes: dict[str, str]
    place: Place
    items: list[Expression] = field(default_factory=list)
    weights: dict[int, float] = field(default_factory=dict)

    def require(self, attribute: str) -> str:
        if not (value := self.attributes.get(attribute, "").strip()):
            raise FstlmError(f"this <{self.name}> has no {attribute}", self.place, f'add {attribute}="..."')
        return value


class _Builder:
    """Makes rules from the XML parser's events, with no document tree in between."""

    expat: XMLParserType

    def __init__(self, document: srgs.Document) -> None:
        self.document = document
        self._open = [_Element("", {}, Place(document.file))]
        self._text: list[str] = []
        self._unread_depth = 0
        self._own_namespace: str | None = None

    def place(self) -> Place:
        return Place(self.document.file, self.expat.CurrentLineNumber, self.expat.CurrentColumnNumber + 1)

    def data(self, text: str) -> None:
        if not self._unread_depth:
            self._text.append(text)

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if self._unread_depth:
            self._unread_depth += 1
            return
        (namespace, _, name), parent, place = tag.rpartition("}"), self._open[-1], self.place()
        self._take_words(parent)
        if parent.name and namespace != self._own_namespace:
            self.document.remark(f"<{name}> is not part of SRGS, and is left out", place)
            self._unread_depth = 1
            return
        if name not in (allowed := _CHILDREN.get(parent.name, ())):
            cause = (
                f"<{name}> cannot stand in <{parent.name}>" if parent.name else "this is not an SRGS grammar"
            )
            listed = ", ".join(f"<{child}>" for child in allowed) or "only text"
            raise FstlmError(cause, place, did_you_mean(name, allowed, f"expected {listed}"))
        if name in _UNREAD:
            self._unread_depth = 1
            return
        if name == "grammar":
            self._own_namespace = namespace
            self._declare(attributes, place)
        self._open.append(_Element(name, attributes, place))
        self.document.check_depth(self._depth(), place)

    def end(self, tag: str) -> None:
        if self._unread_depth:
            self._unread_depth -= 1
            return
        depth, element = self._depth(), self._open.pop()
        parent, document = self._open[-1], self.document
        if element.name == "tag":
            parent.items.append(Tag("".join(self._text).strip()))
            self._text.clear()
            return
        self._take_words(element)
        if element.name in _EXPANSIONS:
            if parent.name == "one-of" and "weight" in element.attributes:
                parent.weights[len(parent.items)] = number(element.attributes["weight"], element.place)
            parent.items.append(document.group(self._expansion(element), depth, element.place))
        elif element.name == "rule":
            name, public = element.require("id"), element.attributes.get("scope") == "public"
            if not element.items:
                raise FstlmError(f"the rule {name} is empty", element.place, 'add <ruleref special="NULL"/>')
            document.define(name, Rule(sequence_of(element.items), public, element.place))
        elif element.name == "grammar":
            document.finish(element.place, 'add xml:lang="en-US", or the like, to <grammar>')
        elif element.attributes.get("name") == "base":
            document.meta_base = element.attributes.get("content", "")

    def _depth(self) -> int:
        """Of the innermost element. A <one-of> and its <item> are one group, as brackets would be."""
        return max(0, len(self._open) - 3) // 2

    def _declare(self, attributes: dict[str, str], place: Place) -> None:
        document = self.document
        if self._own_namespace != "{" + _NAMESPACE:
            document.remark("the SRGS namespace is not declared", place, f'add xmlns="{_NAMESPACE}"')
        if attributes.get("version") != "1.0":
            document.remark("SRGS version 1.0 is not declared", place, 'add version="1.0"')
        document.set_mode(attributes.get("mode", "voice"), place)
        document.language, document.base = attributes.get(_XML + "lang"), attributes.get(_XML + "base")
        document.root, document.root_place = attributes.get("root"), place

    def _take_words(self, element: _Element) -> None:
        text = "".join(self._text)
        self._text.clear()
        if not text or text.isspace():
            return
        if element.name not in ("rule", "item", "token"):
            cause = f"the words {text.strip()[:40]!r} stand directly in <{element.name}>"
            raise FstlmError(cause, element.place, "put them in an <item>, inside a <rule>")
        if element.name != "token" and '"' in text:
            text = re.sub(r'"([^"]*)"', r" \1 ", text)
        # Character references bring in spaces and accents that the file's own tidying has not seen.
        element.items.append(self.document.words(text if text.isascii() else tidy(text), element.place))

    def _expansion(self, element: _Element) -> Expression:
        attributes, place = element.attributes, element.place
        if element.name == "one-of":
            return choice_of(element.items, filled(element.weights, range(len(element.items))))
        if element.name == "ruleref":
            if (special := attributes.get("special")) is None:
                return self.document.link(element.require("uri"), attributes.get("type"), place)
            if special not in srgs.SPECIAL:
                raise FstlmError(
                    f"{special[:40]!r} is not a special rule", place, "write NULL, VOID or GARBAGE"
                )
            return srgs.SPECIAL[special]
        inside = sequence_of(element.items)
        if "repeat" in attributes:
            return srgs.repeated(inside, attributes["repeat"], attributes.get("repeat-prob"), place)
        return inside


def _element(name: str, attributes: str, content: list[str]) -> str:
    inside = joined(content)
    if name in ("grammar", "one-of") or BREAK in inside:
        inside = BREAK.join(["", *content]).replace(BREAK, BREAK + "  ") + BREAK
    return f"<{name}{attributes}>{inside}</{name}>"


def _content(part: Expression, names: dict[str, str]) -> list[str]:
    """The runs of words and the elements that a part comes to."""
    if isinstance(part, str):
        text = html.escape(printable(part), quote=False)
        if '"' in text:
            text = " ".join(f"<token>{word}</token>" if '"' in word else word for word in text.split(" "))
        return [text or '<ruleref special="NULL"/>']
    if isinstance(part, Sequence):
        return [piece for item in part.items for piece in _content(item, names)]
    if isinstance(part, Choice):
        weights = [f' weight="{decimal(weight)}"' for weight in part.weights or ()] or [""] * len(part.items)
        items = [_element("item", weight, _content(item, names)) for weight, item in zip(weights, part.items)]
        return [_element("one-of", "", items)]
    if isinstance(part, Repeat) and part != srgs.SPECIAL["GARBAGE"]:
        probability = "" if part.probability == 0.5 else f' repeat-prob="{decimal(part.probability)}"'
        return [
            _element("item", f' repeat="{srgs.counts_of(part)}"{probability}', _content(part.item, names))
        ]
    if isinstance(part, Reference):
        return [f'<ruleref uri="#{names[part.name]}"/>']
    if isinstance(part, Tag):
        return [f"<tag>{html.escape(printable(part.text), quote=False)}</tag>"]
    return ['<ruleref special="GARBAGE"/>']
