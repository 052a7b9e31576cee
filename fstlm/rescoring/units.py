"""What an error rate counts: words, characters, or characters only in scripts that have no spaces."""

from typing import Literal

import numpy as np

from fstlm.base.arrays import offsets_of, ranges
from fstlm.text import scripts
from fstlm.text.corpus import Corpus
from fstlm.text.segmentation import may_have_unspaced
from fstlm.text.vocabulary import END, MARKERS, UNKNOWN

Unit = Literal["mixed", "word", "character"]


def pieces(word: str, unit: Unit) -> list[str]:
    """The units of one word. `<unk>` is one unit, and a character is one code point."""
    if word in MARKERS or unit == "word":
        return [word] if word else []
    return scripts.units_of(word) if unit == "mixed" else list(word)


def in_units(sentences: Corpus, unit: Unit = "mixed") -> Corpus:
    """The same sentences with a token for each unit, or the very same object if no word is split."""
    vocabulary = sentences.vocabulary
    if unit == "word" or (unit == "mixed" and not may_have_unspaced(vocabulary)):
        return sentences
    spellings = Corpus.of(" ".join(pieces(word, unit)) for word in vocabulary.words)  # one for each word id
    if (spellings.lengths[UNKNOWN:] == 1).all():
        return sentences
    words = sentences.tokens[sentences.tokens != END]
    sizes = spellings.lengths.take(words)
    units = spellings.tokens.take(ranges(spellings.offsets.take(words), sizes))
    lengths = np.diff(offsets_of(sizes).take(offsets_of(sentences.lengths)))
    return Corpus.from_words(spellings.vocabulary, units, lengths)
