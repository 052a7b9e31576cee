"""Telling a recognizer's silences and noises from its words."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field

from fstlm.base import progress
from fstlm.base.errors import listed
from fstlm.text.reading import Reading
from fstlm.text.vocabulary import MARKERS, Vocabulary
from fstlm.wfst.lattice import is_filler, spoken_word


@dataclass(frozen=True)
class KnownWords:
    """The symbols that, once read, are words of some model, grammar or reference, and so are no fillers."""

    vocabularies: tuple[Vocabulary | frozenset[str], ...]
    reading: Reading

    def __contains__(self, symbol: object) -> bool:
        word = self.reading.spoken(str(symbol)).strip()
        return word not in MARKERS and any(word in vocabulary for vocabulary in self.vocabularies)


class Speller:
    """Turns a recognizer's symbols into text, and counts the fillers that it leaves out."""

    def __init__(self, reading: Reading, known: Container[str] = ()) -> None:
        self.reading, self.known = reading, known
        self._words: dict[str, str] = {}
        self._uses: Counter[str] = Counter()

    def text(self, symbols: list[str]) -> str:
        self._uses.update(symbols)
        for symbol in set(symbols).difference(self._words):
            self._words[symbol] = spoken_word(symbol, self.known)
        return self.reading.spoken(" ".join(filter(None, map(self._words.__getitem__, symbols))))

    def report(self, name: str) -> None:
        if fillers := sorted(one for one, word in self._words.items() if not word and is_filler(one)):
            count = sum(self._uses[filler] for filler in fillers)
            progress.note(f"{name}: {count:,} silences and noises are left out ({listed(fillers)})")


@dataclass(frozen=True)
class FillerLog:
    """Stands for `known` before a lattice reader, which asks it about each symbol that may be a filler."""

    known: Container[str]
    fillers: set[str] = field(default_factory=set)

    def __contains__(self, symbol: object) -> bool:
        if symbol in self.known:
            return True
        if isinstance(symbol, str) and is_filler(symbol, self.known):
            self.fillers.add(symbol)
        return False

    def report(self, name: str) -> None:
        if fillers := sorted(self.fillers):
            progress.note(f"{name}: silences and noises are left out of its paths ({listed(fillers, 20)})")
