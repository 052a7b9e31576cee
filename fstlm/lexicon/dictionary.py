"""Pronouncing dictionaries: reading them, writing them, and finding a word as people spell it."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, product

from fstlm.base.errors import FstlmError, Place, import_extra
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading

Pronunciations = dict[str, list[str]]  # each is phones separated by spaces

_ENTRY = re.compile(
    r"""^[ \t]* (?!\#\s|\#\#|;;)         # not a comment
    (\S+?) (?:\(\d+\))? (?!\S)          # the word, and the number of its variant
    (?:[ \t]+ (?:\[\S*                  # HTK's output symbol
      | (?:\d+\.?\d*|\.\d+) (?:[eE][-+]?\d+)? (?!\S)))*  # Kaldi's probabilities
    [ \t]* ([^\#\n]*)                   # the phones""",
    re.MULTILINE | re.VERBOSE,
)
_CONTRACTION = re.compile(r"\w+(n't|'m|'re|'ve|'ll|'d)|\w\w+'s")
_WORDS_OF_THEIR_OWN = frozenset({"hell", "id", "ill", "shed", "shell", "wed", "well", "were"})
_MOST_COMBINATIONS = 4  # of the parts' pronunciations, for one compound


@dataclass
class Dictionary:
    entries: Pronunciations = field(default_factory=dict)
    phones: dict[str, Place] = field(default_factory=dict)  # where each is first used


def read(path: FilePath, reading: Reading = PLAIN) -> Dictionary:
    """A word and its phones on each line, as CMU, Kaldi and HTK write them. `word(2)` is a variant."""
    text = reading.text(path)
    entries: Pronunciations = {}

    def place_of(pattern: str) -> Place:
        found = re.search(pattern, text, re.MULTILINE)
        return Place(files.name_of(path), text.count("\n", 0, found.end()) + 1 if found else None)

    for word, phones in _ENTRY.findall(text):
        if not phones:
            remedy = "write a word and its phones, as in: zizzi Z IY Z IY"
            place = place_of(rf"^[ \t]*{re.escape(word)}(\(\d+\))?[ \t]*(#.*)?$")
            raise FstlmError(f"{word} has no pronunciation", place, remedy)
        entries.setdefault(word, []).append(" ".join(phones.split()))
    used = sorted(set(" ".join(chain.from_iterable(entries.values())).split()))
    return Dictionary(entries, {one: place_of(rf"^(?![#;]).*?[ \t]{re.escape(one)}(?!\S)") for one in used})


def english_path() -> str:
    """CMU's dictionary of US English, as PocketSphinx ships it."""
    return str(import_extra("pocketsphinx", "pocketsphinx").Config()["dict"])


def phone_spellings(phone: str) -> tuple[str, ...]:
    """What an acoustic model may call a dictionary's phone: AH0 and ah are both AH."""
    return phone, phone.upper(), phone.upper().rstrip("012") or phone


def lines(pronunciations: Pronunciations, numbered: bool = True) -> Iterator[str]:
    """In CMU's format, where a variant is `word(2)`, or else in Kaldi's, which repeats the word."""
    for word, variants in pronunciations.items():
        for number, variant in enumerate(variants, 1):
            yield f"{word}({number}) {variant}\n" if numbered and number > 1 else f"{word} {variant}\n"


def split_variant(symbol: str) -> tuple[str, int]:
    """The word of a symbol from `lines`, and the position of its pronunciation: `read(2)` is `read` and 1."""
    numbered = re.fullmatch(r"(.+)\((\d+)\)", symbol)
    return (numbered[1], int(numbered[2]) - 1) if numbered else (symbol, 0)


class Lookup:
    """Finds the words of a vocabulary in the user's own dictionary, and failing that in a general one.

    Case is ignored, a word may lack its apostrophe or have accents or punctuation, and a compound such as
    `new_york` or `drive-through` is its parts.
    """

    def __init__(self, own: Pronunciations, general: Pronunciations, vocabulary: Iterable[str]) -> None:
        self.exact = own
        self.own: Pronunciations = {}
        for word, variants in own.items():
            self.own.setdefault(_folded(word), []).extend(variants)
        self.entries, self.vocabulary = general | self.own, set(map(_folded, vocabulary))
        self.with_apostrophe: dict[str, list[str]] = {}
        for word in (word for word in self.entries if "'" in word):
            self.with_apostrophe.setdefault(word.replace("'", ""), []).append(word)

    def find(self, word: str) -> list[str]:
        """The word's distinct pronunciations, if it has any."""
        return list(dict.fromkeys(self.exact.get(word) or self._find(_folded(word))))

    def _find(self, word: str) -> list[str]:
        unaccented = "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))
        for spelling in (word, unaccented, unaccented.strip("\"'.,;:!?")):
            if found := self.own.get(spelling) or self._general(spelling):
                return found
        parts = list(filter(None, re.split(r"[-_]", word)))
        if len(parts) < 2:
            return []
        return list(map(" ".join, islice(product(*map(self._find, parts)), _MOST_COMBINATIONS)))

    def _general(self, word: str) -> list[str]:
        plain, others = self.entries.get(word, []), self.with_apostrophe.get(word, [])
        if plain:
            # The dictionary's "im" rhymes with "him", so "i'm" is wanted too. But "as" is not "a's".
            others = [
                other
                for other in filter(_CONTRACTION.fullmatch, others)
                if word not in _WORDS_OF_THEIR_OWN or other not in self.vocabulary
            ]
        return [*(variant for other in others for variant in self.entries[other]), *plain]


def _folded(word: str) -> str:
    return word.lower().replace("’", "'")
