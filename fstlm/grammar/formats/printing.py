"""What the writers of textual grammars share: rule names, numbers, brackets and line breaks."""

import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import ClassVar

from fstlm.grammar.building import Names
from fstlm.grammar.formats.draft import Draft
from fstlm.grammar.formats.slot_tags import text_of
from fstlm.grammar.tree import Choice, Expression, Reference, Repeat, Sequence, Slot, Tag

BREAK = "\0"  # a line break of the layout: unlike one inside a tag, it may be indented
_WIDTH = 88
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]")


def decimal(number: float) -> str:
    """Twelve digits, with no exponent. A probability below 1 stays below it."""
    text = f"{number:.12g}"
    text = repr(number) if text == "1" and number < 1 else text
    return f"{Decimal(text):f}" if "e" in text else text


def quoted(text: str) -> str:
    """In double quotes, with backslashes as escapes."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def printable(text: str) -> str:
    """With a space for each control character, which XML forbids."""
    return _CONTROLS.sub(" ", text)


def identifier(name: str) -> str:
    """Letters, digits and underscores, with a letter first."""
    name = re.sub(r"\W+", "_", name).strip("_")
    return name if name[:1].isalpha() else f"rule_{name}".rstrip("_")


def rule_names(
    names: Iterable[str], legal: Callable[[str], str] = identifier, reserved: Iterable[str] = ()
) -> dict[str, str]:
    """A distinct, legal name for each rule. The names that are legal already go first, and so stay."""
    given, wishes = Names(reserved), {name: legal(name) for name in names}
    return {name: given.new(wishes[name]) for name in sorted(wishes, key=lambda name: wishes[name] != name)}


def joined(parts: list[str], separator: str = " ") -> str:
    """On one line if they fit, and otherwise each on its own, with the separator in front."""
    if sum(map(len, parts)) + len(separator) * len(parts) <= _WIDTH or len(parts) == 1:
        return separator.join(parts)
    return (BREAK + separator.lstrip()).join(parts)


def indented(text: str) -> str:
    """One level deeper after each BREAK."""
    return text.replace(BREAK, BREAK + "    ")


def finished(lines: Iterable[str]) -> str:
    """A whole file, with each BREAK as a line break."""
    return "\n".join(lines).replace(BREAK, "\n") + "\n"


class InfixPrinter:
    """Expressions for the formats in which `|` separates sequences."""

    PLAIN: ClassVar[re.Pattern[str]]  # the words, and phrases of words, that need no escape
    EMPTY: ClassVar[str]  # how the format writes NULL
    REFERENCE: ClassVar[str]  # and a reference, with {} for the rule's name

    def __init__(self, draft: Draft, names: dict[str, str], *, has_scripts: bool = False) -> None:
        """`names` gives each rule the name to write. With `has_scripts`, the tags are declared as scripts."""
        self.draft, self.names, self.has_scripts = draft, names, has_scripts

    def escaped(self, word: str) -> str:
        return quoted(word)

    def repeat(self, repeat: Repeat) -> str:
        raise NotImplementedError

    def special(self, part: Expression) -> str:
        """A tag or a wildcard."""
        raise NotImplementedError

    def definition(self, name: str, scope: str = "") -> str:
        body = self.alternatives(self.draft.bodies[name])
        return indented(f"{scope}{self.item(Reference(name))} ={BREAK if BREAK in body else ' '}{body};")

    def alternatives(self, part: Expression) -> str:
        """The loosest level: `a b | c`. `sequence` and then `item` bind tighter."""
        if not isinstance(part, Choice):
            return self.sequence(part)
        texts = list(map(self.sequence, part.items))
        if part.weights:
            texts = [f"/{decimal(weight)}/ {text}" for weight, text in zip(part.weights, texts)]
        return joined(texts, " | ")

    def sequence(self, part: Expression) -> str:
        return " ".join(map(self.item, part.items if isinstance(part, Sequence) else [part]))

    def item(self, part: Expression) -> str:
        if isinstance(part, str):
            if not part or self.PLAIN.fullmatch(part):
                return part or self.EMPTY
            return " ".join(
                word if self.PLAIN.fullmatch(word) else self.escaped(word) for word in part.split(" ")
            )
        if isinstance(part, Reference):
            return self.REFERENCE.format(self.names[part.name])
        if isinstance(part, Repeat):
            return self.repeat(part)
        if isinstance(part, Slot | Tag):
            tag = self.special(Tag(text_of(part, among_scripts=self.has_scripts)))
            return f"{self.operand(part.item)} {tag}" if isinstance(part, Slot) else tag
        return self.group(part) if isinstance(part, Choice | Sequence) else self.special(part)

    def group(self, part: Expression, brackets: str = "()", margin: str = "") -> str:
        return brackets[0] + margin + indented(self.alternatives(part)) + margin + brackets[1]

    def operand(self, part: Expression) -> str:
        """The part as one item, for an operator to follow."""
        is_several = isinstance(part, Repeat | Tag | Slot) or (isinstance(part, str) and " " in part)
        return self.group(part) if is_several else self.item(part)
