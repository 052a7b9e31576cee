"""What the readers of textual grammars share: tokens, brackets, and the messages for faults.

Each format is a regular expression for its tokens and a few lines of recursive descent.
"""

import math
import re
from dataclasses import dataclass, field
from typing import ClassVar, NoReturn

from fstlm.base import limits
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.building import Names, choice_of, sequence_of
from fstlm.grammar.formats.grammar_text import GrammarText
from fstlm.grammar.tree import Expression, Reference, Rule

C_COMMENT = r"/\*[\s\S]*?\*/"
QUOTED = r'"(?:[^"\\]|\\[\s\S])*+"'

_UNCLOSED = {'"': "quotation", "{": "tag", "/*": "comment"}
_LEVELS_IN_ONE_TREE = 25  # deeper groups become rules, so that code may recurse over any tree
_STACKED_REPEATS = 3


def unescape(text: str, escaped: str = r"[\s\S]") -> str:
    """Without the backslash before each of the `escaped` characters."""
    return re.sub(rf"\\({escaped})", r"\1", text) if "\\" in text else text


def number(text: str, place: Place, what: str = "weight", most: float = math.inf) -> float:
    """A weight or a probability."""
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not (math.isfinite(value) and 0 <= value <= most):
        bounds = "that is not negative" if most == math.inf else f"from 0 to {most:g}"
        raise FstlmError(f"{text[:40]!r} is not a {what}", place, f"write a number {bounds}, such as 0.5")
    return value


@dataclass(eq=False)
class Module:
    """The rules of one file, under the names that the file uses."""

    file: str
    rules: dict[str, Rule] = field(default_factory=dict)
    root: str | None = None  # if the file declares one
    language: str | None = None
    referred: set[str] = field(default_factory=set)  # every name that a rule uses
    remarks: list[FstlmError] = field(default_factory=list)  # slips that leave the meaning clear, for `check`
    included: list[str] = field(default_factory=list)  # files whose rules count as this one's
    helpers: dict[str, Rule] = field(default_factory=dict)  # rules that the reader adds
    _helper_names: Names = field(default_factory=Names)

    def define(self, name: str, rule: Rule) -> None:
        if (earlier := self.rules.setdefault(name, rule)) is not rule:
            cause = f"the rule {name} is already defined at {earlier.place}"
            raise FstlmError(cause, rule.place, "rename one, or join them as alternatives")

    def refer(self, name: str, place: Place) -> Reference:
        self.referred.add(name)
        return Reference(name, place)

    def remark(self, cause: str, place: Place, remedy: str = "") -> None:
        self.remarks.append(FstlmError(cause, place, remedy))

    def helper_name(self, stem: str) -> str:
        """A name for a rule that the reader adds, with brackets that no format allows in a user's."""
        return f"<{self._helper_names.new(stem)}>"

    def check_depth(self, depth: int, place: Place) -> None:
        if depth > limits.NESTING:
            cause = f"groups are nested more than {limits.NESTING} deep"
            raise FstlmError(cause, place, "move the inner ones to rules of their own")

    def group(self, expression: Expression, depth: int, place: Place) -> Expression:
        """What stands for a group that is nested `depth` deep."""
        if depth == 0 or depth % _LEVELS_IN_ONE_TREE:
            return expression
        self.helpers[name := self.helper_name("group")] = Rule(expression, place=place)
        return Reference(name, place)


def token_pattern(skipped: str, **kinds: str) -> re.Pattern[str]:
    """A pattern that passes white space and what is `skipped`, and takes a token of the first kind that fits.

    Any other character is a mark. A token of the kind `undecided` is put to `Scanner.decide`.
    """
    named = "".join(f"(?P<{kind}>{pattern})|" for kind, pattern in kinds.items())
    return re.compile(rf"(?:{skipped}|[\x00-\x09\x0b-\x20]+|\n)*+(?:{named}(?P<mark>/\*|<<|.)|(?P<end>\Z))")


class Scanner:
    """Stands on one token of a text. The `kind` of a mark is the mark itself."""

    TOKENS: ClassVar[re.Pattern[str]]
    HINTS: ClassVar[dict[str, str]] = {}  # remedies for tokens that are out of place

    def __init__(self, source: GrammarText, module: Module) -> None:
        self.source, self.text, self.file = source, source.text, source.name
        self.module = module  # a file that is included adds to the module of the one that includes it
        self.kind = self.value = ""
        self.start = self.end = 0  # of the token, in the text
        self.depth = 0  # how many groups are open
        self._line, self._line_start, self._counted = 1, 0, 0
        module.remarks += source.remarks()
        self.take()

    def take(self) -> str:
        """The text of this token; moves on to the next."""
        taken, previous_kind = self.value, self.kind
        while (match := self.TOKENS.match(self.text, self.end)) and (kind := match.lastgroup):
            self.value = match[kind]
            self.kind = self.value if kind == "mark" else kind
            self.start, self.end = match.span(kind)
            if kind != "undecided" or self.decide(previous_kind):
                break
        return taken

    def decide(self, previous_kind: str) -> bool:
        """Give an `undecided` token its `kind`, `value` and `end`, or return False to skip it."""
        raise NotImplementedError

    def skip(self, kind: str) -> bool:
        """Take the token if it is of this kind."""
        if found := self.kind == kind:
            self.take()
        return found

    def expect(self, kind: str, wanted: str = "") -> str:
        """Take a token that must be of this kind. `wanted` describes it for the message."""
        if self.kind != kind:
            self.unexpected(wanted or f"'{kind}'")
        return self.take()

    def end_declaration(self, what: str, place: Place) -> None:
        """A declaration that ends with its line is clear without its semicolon."""
        if self.skip(";"):
            return
        if self.kind != "end" and not self.starts_line():
            self.unexpected(f"';' after {what}")
        self.module.remark(f"there is no ';' after {what}", place, "add one")

    def starts_line(self) -> bool:
        before = self.start
        while before and self.text[before - 1] in " \t":
            before -= 1
        return not before or self.text[before - 1] == "\n"

    def place(self) -> Place:
        """Of this token. Lines are counted on from the last call, so all calls cost one pass."""
        if breaks := self.text.count("\n", self._counted, self.start):
            self._line += breaks
            self._line_start = self.text.rfind("\n", self._counted, self.start) + 1
        self._counted = self.start
        return Place(self.file, self._line, self.start - self._line_start + 1)

    def fail(self, cause: str, remedy: str = "") -> NoReturn:
        raise FstlmError(cause, self.place(), remedy)

    def unexpected(self, wanted: str, remedy: str = "") -> NoReturn:
        if self.kind in _UNCLOSED and self.kind not in self.HINTS:
            self.fail(f"this {_UNCLOSED[self.kind]} is never closed", "close it")
        found = "the end of the file" if self.kind == "end" else repr(self.value.split("\n")[0][:40])
        self.fail(f"expected {wanted}, found {found}", self.HINTS.get(self.kind, remedy))

    def open_group(self) -> tuple[str, Place]:
        """Take an opening bracket, and return what `close_group` needs."""
        place = self.place()
        self.depth += 1
        self.module.check_depth(self.depth, place)
        return self.take(), place

    def close_group(self, inside: Expression, opened: tuple[str, Place], closing: str) -> Expression:
        opening, place = opened
        if not self.skip(closing):
            remedy = f"close the '{opening}' at line {place.line}, column {place.column}"
            self.unexpected(f"'{closing}'", remedy)
        self.depth -= 1
        return self.module.group(inside, self.depth, place)

    def check_stacking(self, repeats: int) -> None:
        if repeats > _STACKED_REPEATS:
            self.fail("too many repeat operators in a row", "keep one")


class InfixParser(Scanner):
    """For the formats in which `|` separates sequences, and a rule ends with `;`."""

    def item(self) -> Expression | None:
        """The next member of a sequence, if one starts here."""
        raise NotImplementedError

    def alternatives(self) -> Expression:
        """Sequences of items, each with an optional /weight/, with `|` between them."""
        choices: list[Expression] = []
        weights: dict[int, float] = {}
        while not choices or self.skip("|"):
            if self.kind == "weight":
                weights[len(choices)] = number(self.value[1:-1].rstrip("fF"), self.place())
                self.take()
            items = []
            while (item := self.item()) is not None:
                items.append(item)
            if not items:
                self.unexpected("a word, a rule or a group", "an alternative cannot be empty")
            choices.append(sequence_of(items))
        return choice_of(choices, all_weights(weights, len(choices)))

    def group(self, closing: str) -> Expression:
        opened = self.open_group()
        return self.close_group(self.alternatives(), opened, closing)

    def rule_body(self, name: str, public: bool, place: Place) -> None:
        """Read the right-hand side of a rule with its semicolon, and define the rule."""
        self.module.define(name, Rule(self.alternatives(), public, place))
        if not self.skip(";"):
            self.unexpected("';'", f"end the rule {name} with a semicolon")


def all_weights(weights: dict[int, float], count: int) -> list[float] | None:
    """One weight for each alternative, and 1 where its position has none; None if none has one."""
    return [weights.get(position, 1.0) for position in range(count)] if weights else None
