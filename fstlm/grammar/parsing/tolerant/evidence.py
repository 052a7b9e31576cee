"""What each heard word may match, and how much a match tells for the grammar and against other talk.

No model of other talk is at hand, least of all in every language. A word's length stands in for how rare it
is there (Zipf's law of abbreviation).
"""

import re
import unicodedata
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from fstlm.base.arrays import Array
from fstlm.grammar.parsing.tolerant.settings import ToleranceSettings
from fstlm.text.vocabulary import MARKERS, UNKNOWN, Vocabulary

NO_WORD = -1

_HESITATION = re.compile(r"u+h+m*|u+m+|e+r+m*|a+h+|e+h+m*|h+m+|mm+|[äöø]+h+m*|euh|[嗯呃]|えー+と?", re.I)
_SHORTEST_STEM, _LONGEST_ENDING = 4, 3
_LETTERS_IN_WIDE_CHARACTER = 3  # one of Chinese, Japanese or Korean writes a syllable


class Evidence(NamedTuple):
    """A row for each word of a text's vocabulary."""

    words: Array  # its id in the grammar, or NO_WORD
    inflections: Array  # that of a word which differs from it by an ending, or NO_WORD
    gains: Array
    is_hesitation: Array  # never a word of the grammar


def evidence_of(heard: Vocabulary, known: Vocabulary, settings: ToleranceSettings) -> Evidence:
    ids = known.ids(heard, missing=NO_WORD).astype(np.int64)
    ids[ids <= UNKNOWN] = NO_WORD
    letters = np.minimum([_letters(word) for word in heard.words], settings.most_letters)
    return Evidence(
        ids,
        np.array([_inflection(word, known.words) for word in heard.words], np.int64),
        settings.word_gain + settings.letter_gain * letters,
        np.array([bool(_HESITATION.fullmatch(word)) for word in heard.words]) & (ids == NO_WORD),
    )


def _letters(word: str) -> int:
    if word.isascii():
        return len(word)
    return sum(_LETTERS_IN_WIDE_CHARACTER if unicodedata.east_asian_width(one) == "W" else 1 for one in word)


def _inflection(word: str, known: list[str]) -> int:
    """A known word that is this one with an ending added, or else with one taken off."""
    if len(word) < _SHORTEST_STEM or not word[0].isalpha():
        return NO_WORD
    after = bisect_left(known, word + "\0", len(MARKERS))
    if (
        after < len(known)
        and known[after].startswith(word)
        and len(known[after]) - len(word) <= _LONGEST_ENDING
    ):
        return after
    for length in range(len(word) - 1, max(len(word) - _LONGEST_ENDING, _SHORTEST_STEM) - 1, -1):
        at = bisect_left(known, word[:length], len(MARKERS))
        if at < len(known) and known[at] == word[:length]:
            return at
    return NO_WORD
