"""How the pieces of hassil's templates make words, and how its ranges say numbers."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from fstlm.base import progress
from fstlm.base.errors import FstlmError
from fstlm.grammar.building import sequence_of
from fstlm.grammar.tree import NULL, Expression, Repeat, Wildcard
from fstlm.text.reading import Reading, split_words

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

# Control characters stand for wildcards while words are joined, since letters may touch them.
ANY_WORDS, ANY_ONE_WORD = "\x01", "\x02"
_JOINS_WILDCARD = "\x03"  # handed to the left, whose last letters are then part of the wildcard
_WILDCARD = re.compile("[\x01-\x03]")
_LONGEST_ENDING = 4  # more letters than this on a wildcard make a compound
_LONGEST_WORD = 1000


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
        # A compound such as {name}timer stays one word, or else it would match every sentence.
        if ANY_WORDS in word and len(word) <= 1 + _LONGEST_ENDING:
            return Repeat(Wildcard(), 1)
        if ANY_ONE_WORD in word or ANY_WORDS in word:
            return Wildcard()
        return NULL if _JOINS_WILDCARD in word else self.reading.spoken(word).strip()


@lru_cache(maxsize=1 << 14, typed=True)
def number_words(number: float, language: str) -> tuple[str, ...]:
    """Every gender and case of a number, with its hyphens and without them, as hassil accepts it."""
    from unicode_rbnf.engine import RbnfError

    if (speller := _speller(language)) is None:
        return ()
    try:
        forms = speller.format_number(number).text_by_ruleset.values()
    except (RbnfError, ValueError):
        return ()
    texts = (text for form in forms for text in (form, form.replace("-", " ")))
    return tuple(dict.fromkeys(" ".join(split_words(text)) for text in texts))


@lru_cache
def _speller(language: str) -> "RbnfEngine | None":
    from hassil.numbers import get_rbnf_engine

    try:
        return get_rbnf_engine(language)
    except ValueError:
        progress.note(f"hassil cannot spell numbers in the language {language}, so ranges are in digits")
        return None
