"""How the pieces of hassil's templates make words, and which of them are typed but not said."""

import re
from functools import lru_cache

from fstlm.base.errors import FstlmError
from fstlm.grammar.building import sequence_of
from fstlm.grammar.templates import AFTER_WILDCARD, ANY_ONE_WORD, ANY_WORDS, PUNCTUATION
from fstlm.grammar.tree import NULL, Choice, Expression, Repeat, Sequence, Wildcard
from fstlm.text import scripts
from fstlm.text.reading import Reading, tidy

_JOINS_WILDCARD = "\x04"  # handed to the left, whose last letters are then part of the wildcard
_WILDCARD = re.compile(f"[{ANY_WORDS}{ANY_ONE_WORD}{_JOINS_WILDCARD}]")
_LONGEST_ENDING = 4  # more letters than this on a wildcard make a compound
_LONGEST_WORD = 1000
_SPACES = re.compile(r"[\x00-\x20]+")

# Signs of measure, for which templates offer words too. Other signs, as in R&B, are left to the lexicon.
SIGN = re.compile(r"[%％٪‰°º℃℉½¼¾]|\d/\d")
_MARKS = f"[{re.escape(PUNCTUATION)}]"
_WORD_END_MARKS = re.compile(f"(?<= ){_MARKS}+|{_MARKS}+(?= )")
# What may be typed where two pieces meet, or between Chinese words.
_JOINT = re.compile(f"((?:^|(?<= ))(?:{_MARKS}|-(?!\\d))+|(?:{_MARKS}|-)+(?= |$)|[。，？！；：]+)")


def said_or_typed(said: Expression, typed: Expression) -> Choice:
    return Choice((said, typed), (1.0, 0.0))


@lru_cache(maxsize=1 << 14)
def piece(text: str, reading: Reading) -> Expression:
    """A stretch of a template. Its punctuation need not be typed, and its signs stand apart when said."""
    text = _WORD_END_MARKS.sub("", _SPACES.sub(" ", tidy(text).replace("’", "'")))
    parts: list[Expression] = []
    for number, part in enumerate(_JOINT.split(text)):
        if number % 2:
            parts.append(Choice((" ", NULL, part), (1.0, 0.0, 0.0)))
        elif part:
            part = scripts.split_unspaced(_as_read(part, reading))
            parts.append(said_or_typed(f" {part}", part) if SIGN.match(part) else part)
    return parts[0] if len(parts) == 1 else Sequence(tuple(parts))


def _as_read(text: str, reading: Reading) -> str:
    """An apostrophe at the end of a piece may prove to be inside a word, so it is kept."""
    return reading.spoken(f"a{text}a")[1:-1] if "'" in text else reading.spoken(text)


class WordPieces:
    """hassil's spelling, for `join_words`: strings run together unless a space parts them.

    The state is the end of a word whose start lies further left. The need is 1 inside a word, and else 0.
    """

    clear = ""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading

    def need(self, text: str, before: int) -> int:
        return int(text[-1] != " ") if text else before

    def spell(self, text: str, state: str, need: int) -> tuple[Expression, str]:
        if text == AFTER_WILDCARD:  # a compound is said as two words, lest any one word be taken for it
            text = " " if len(state) > _LONGEST_ENDING else ""
        finished, unfinished = text + state, ""
        if need:
            unfinished, _, finished = finished.partition(" ")
            if _WILDCARD.search(unfinished):
                unfinished, finished = _JOINS_WILDCARD, f"{unfinished} {finished}"
            elif len(unfinished) > _LONGEST_WORD:
                raise FstlmError("a rule adds to one word without end", remedy="put a space in its recursion")
        if _WILDCARD.search(finished):
            return sequence_of([self._word(word) for word in finished.split(" ")]), unfinished
        return " ".join(self.reading.spoken(finished).split()), unfinished

    def _word(self, word: str) -> Expression:
        if ANY_WORDS in word:
            return Repeat(Wildcard(), 1)
        if ANY_ONE_WORD in word:
            return Wildcard()
        return NULL if _JOINS_WILDCARD in word else self.reading.spoken(word).strip()
