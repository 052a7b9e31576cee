"""What an error rate counts: words, characters, or characters only in scripts that have no spaces."""

import re
from typing import Literal

import numpy as np

from fstlm.base.arrays import offsets_of, ranges
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import END, MARKERS, UNKNOWN

Unit = Literal["mixed", "word", "character"]

_UNSPACED = (
    "\u0e00-\u0fff"  # Thai, Lao and Tibetan
    "\u1000-\u109f\u1780-\u17ff"  # Myanmar and Khmer
    "\u2e80-\u2fdf\u3001-\u312f\u31a0-\u31ff"  # radicals, CJK punctuation, kana and bopomofo
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"  # Han
    "\uff01-\uff0f\uff1a-\uff1f\uff61-\uff9f"  # full-width punctuation and half-width kana
)
_PIECES = {"mixed": f"[{_UNSPACED}]|[^{_UNSPACED}]+", "word": ".+", "character": "."}
_FIRST_UNSPACED_BYTE = 0xE0  # UTF-8 spells U+0800 and above with it or a higher one


def pieces(word: str, unit: Unit) -> list[str]:
    """The units of one word. `<unk>` is one unit, and a character is one code point."""
    return [word] if word in MARKERS else re.findall(_PIECES[unit], word)


def in_units(sentences: Corpus, unit: Unit = "mixed") -> Corpus:
    """The same sentences with a token for each unit, or the very same object if no word is split."""
    vocabulary = sentences.vocabulary
    if unit == "word" or (unit == "mixed" and vocabulary.strings.codes.max() < _FIRST_UNSPACED_BYTE):
        return sentences
    spellings = Corpus.of(" ".join(pieces(word, unit)) for word in vocabulary.words)  # one for each word id
    if (spellings.lengths[UNKNOWN:] == 1).all():
        return sentences
    words = sentences.tokens[sentences.tokens != END]
    sizes = spellings.lengths.take(words)
    units = spellings.tokens.take(ranges(spellings.offsets.take(words), sizes))
    lengths = np.diff(offsets_of(sizes).take(offsets_of(sentences.lengths)))
    return Corpus.from_words(spellings.vocabulary, units, lengths)
