"""NIST's trn transcripts, as sclite reads them: `the words (id)`, with alternations and comments."""

import re

from fstlm.base.errors import FstlmError, Place
from fstlm.rescoring.alternatives import Alternation, Items, MarkedText, OptionalWord
from fstlm.text.reading import Reading
from fstlm.text.turns import Hypothesis, Turn

_LINE = re.compile(r"(?P<text>.*)\((?P<id>[^()\s]+)(?:\s+[-+.\deE]+)?\)\s*")  # PocketSphinx adds a score
_COMMENTS = (";;", "**")
_MARKUP = re.compile(r"[{}(@]")
_DEEPEST = 50  # alternations within each other


def looks_like(lines: list[str]) -> bool:
    """Whether most of the lines end in an id."""
    entries = [line for line in lines if _is_entry(line)]
    return 2 * sum(bool(_LINE.fullmatch(line)) for line in entries) > len(entries)


def parse(lines: list[str], name: str, reading: Reading) -> list[Turn]:
    """A turn for each line, whose one hypothesis is a MarkedText if the line has markup."""
    turns = []
    for number, line in enumerate(lines, 1):
        if _is_entry(line):
            place = Place(name, number)
            if not (fields := _LINE.fullmatch(line)):
                raise FstlmError("the line does not end in an id", place, "write it as: the words (id)")
            text, turn_id = fields.groups()
            text = _marked(text, place, reading) if _MARKUP.search(text) else reading.spoken(text)
            turns.append(Turn(turn_id, hyps=[Hypothesis(text)], place=place))
    return turns


def has_syntax(words: list[str]) -> bool:
    """Whether a line of these words would lose some when read. The format has no escapes."""
    return not {"@", "{", "}"}.isdisjoint(words) or (bool(words) and words[0].startswith(_COMMENTS))


def _is_entry(line: str) -> bool:
    return bool(start := line.lstrip()) and not start.startswith(_COMMENTS)


def _marked(text: str, place: Place, reading: Reading) -> MarkedText:
    """Within braces a slash parts the branches, with or without spaces. Elsewhere it is a letter."""
    remedy = "write alternatives as { a / b c / @ }"
    open_choices: list[list[Items]] = [[()]]  # the branches so far of each; the first is the whole line
    for chunk in re.findall(r"[{}]|[^{}]+", text):
        if chunk == "{":
            if len(open_choices) > _DEEPEST:
                raise FstlmError(f"alternatives are nested over {_DEEPEST} deep", place)
            open_choices.append([()])
        elif chunk == "}":
            if len(open_choices) == 1:
                raise FstlmError("this } closes no {", place, remedy)
            closed = Alternation(tuple(open_choices.pop()))
            open_choices[-1][-1] += (closed,)
        else:
            first, *others = chunk.split("/") if len(open_choices) > 1 else [chunk]
            open_choices[-1][-1] += _words(first, reading)
            open_choices[-1] += [_words(other, reading) for other in others]
    if len(open_choices) > 1:
        raise FstlmError("a { is never closed", place, remedy)
    return MarkedText.of(open_choices[0][0], place)


def _words(text: str, reading: Reading) -> Items:
    items: list[str | OptionalWord] = []
    for token in text.split():
        if len(token) > 2 and token.startswith("(") and token.endswith(")"):
            items += map(OptionalWord, reading.words(token[1:-1]))
        elif token != "@":
            items += reading.words(token)
    return tuple(items)
