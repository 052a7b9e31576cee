"""Pronunciations for a vocabulary, from the user's dictionary and then the recognizer's own."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice, product

from fstlm.base.errors import FstlmError, Place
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
_RESERVED = re.compile(r"<.*>|\[.*\]|\+\+.*\+\+|.*\(.*\)|(##|;;).*")  # fillers, variants and comments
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
        entries.setdefault(word, []).append(phones.rstrip())
    used = sorted(set(" ".join(chain.from_iterable(entries.values())).split()))
    return Dictionary(entries, {one: place_of(rf"^(?![#;]).*?[ \t]{re.escape(one)}(?!\S)") for one in used})


def phone_spellings(phone: str) -> tuple[str, ...]:
    """What an acoustic model may call a dictionary's phone: AH0 and ah are both AH."""
    return phone, phone.upper(), phone.upper().rstrip("012") or phone


def pronounce(
    words: Iterable[str], own: Dictionary, general: Dictionary, phones: Mapping[str, str]
) -> Pronunciations:
    """The pronunciations of those words that have any. `phones` gives the acoustic model's names.

    Case is ignored, a word may lack its apostrophe or have accents or punctuation, and a compound such as
    `new_york` or `drive-through` is its parts. The user's own entry for a word replaces the general one.
    """
    wanted = [word for word in words if not _RESERVED.fullmatch(word)]
    lookup = _Lookup(own.entries, general.entries, set(map(_folded, wanted)))
    pronounced: Pronunciations = {}
    for word in wanted:
        variants = (variant.split() for variant in own.entries.get(word) or lookup.find(_folded(word)))
        sayable = [" ".join(map(phones.__getitem__, one)) for one in variants if phones.keys() >= set(one)]
        if sayable:
            pronounced[word] = list(dict.fromkeys(sayable))
    return pronounced


def lines(pronunciations: Pronunciations) -> Iterator[str]:
    """In CMU's format."""
    for word, variants in pronunciations.items():
        for number, variant in enumerate(variants, 1):
            yield f"{word}({number}) {variant}\n" if number > 1 else f"{word} {variant}\n"


class _Lookup:
    def __init__(self, own: Pronunciations, general: Pronunciations, vocabulary: set[str]) -> None:
        self.own: Pronunciations = {}
        for word, variants in own.items():
            self.own.setdefault(_folded(word), []).extend(variants)
        self.entries, self.vocabulary = general | self.own, vocabulary
        self.with_apostrophe: dict[str, list[str]] = {}
        for word in (word for word in self.entries if "'" in word):
            self.with_apostrophe.setdefault(word.replace("'", ""), []).append(word)

    def find(self, word: str) -> list[str]:
        unaccented = "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))
        for spelling in (word, unaccented, unaccented.strip("\"'.,;:!?")):
            if found := self.own.get(spelling) or self._general(spelling):
                return found
        parts = list(filter(None, re.split(r"[-_]", word)))
        if len(parts) < 2:
            return []
        return list(map(" ".join, islice(product(*map(self.find, parts)), _MOST_COMBINATIONS)))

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
