"""From other toolkits' spellings in an ARPA file to our words: their markers, and HTK's escapes."""

import re

import numpy as np

from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place
from fstlm.text.reading import Reading, split_words, tidy
from fstlm.text.strings import Strings
from fstlm.text.vocabulary import BEGIN, END, UNKNOWN, Vocabulary
from fstlm.wfst.formats.htk_strings import unescaped

_HTK_MARKERS = ("!ENTER", "!EXIT", "!!UNK")
_ALIASES = {
    BEGIN: ("<S>", "!ENTER", "!enter"),
    END: ("</S>", "!EXIT", "!exit"),
    UNKNOWN: ("<UNK>", "!!UNK", "!!unk"),
}
_OCTAL_LETTER = re.compile(r"\\[23][0-7][0-7]")  # how HTK writes a byte beyond ASCII


def read_words(
    spelled: Vocabulary, unigrams: Array, lines: Array, name: str, reading: Reading
) -> tuple[Vocabulary, Array]:
    """The model's vocabulary, and the id in it of each word as the file spells it.

    `unigrams` has the word of each unigram as an id in `spelled`, and `lines` has its line in the file.
    """
    vocabulary, ids = with_our_markers(spelled, unigrams)
    escaped = _with_backslashes(vocabulary)
    if not _is_from_htk(spelled, list(escaped.values())):
        return vocabulary, ids
    words = list(vocabulary.words)
    for word_id, spelling in escaped.items():
        word = unescaped(spelling, reading)
        if word is None or split_words(word := tidy(word)) != [word]:
            place = Place(name, int(lines[ids.take(unigrams) == word_id][0]))
            remedy = "if its bytes are not UTF-8, name their encoding, as in --encoding latin-1"
            raise FstlmError(f"HTK's escapes in {spelling} do not spell one word", place, remedy)
        words[word_id] = word
    vocabulary, new_ids = Vocabulary.encode(Strings.of(words).spans())
    return vocabulary, new_ids.take(ids)


def with_our_markers(spelled: Vocabulary, unigrams: Array) -> tuple[Vocabulary, Array]:
    """An alias stands for a marker only where the file lacks the marker itself."""
    stands_for = np.full(len(spelled), -1)
    for marker, aliases in _ALIASES.items():
        present = spelled.ids(aliases, missing=-1)
        if marker not in unigrams:
            stands_for[present[present >= 0][:1]] = marker
    vocabulary, ids = spelled.subset(stands_for < 0)
    return vocabulary, np.where(stands_for < 0, ids, stands_for)


def _with_backslashes(vocabulary: Vocabulary) -> dict[int, str]:
    strings = vocabulary.strings
    ids = strings.offsets.searchsorted(np.flatnonzero(strings.codes == ord("\\")), side="right") - 1
    return {word_id: vocabulary[word_id] for word_id in dict.fromkeys(ids.tolist())}


def _is_from_htk(spelled: Vocabulary, escaped: list[str]) -> bool:
    """To every other toolkit a backslash is a letter, so it takes HTK's markers or its octal letters."""
    return bool(escaped) and (
        any(marker in spelled for marker in _HTK_MARKERS) or any(map(_OCTAL_LETTER.search, escaped))
    )
