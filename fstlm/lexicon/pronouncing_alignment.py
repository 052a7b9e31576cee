"""Which phones each letter of a dictionary's words stands for, found by expectation maximization.

A graphone is one letter with its phones, of which there may be none. A word and its pronunciation can be cut
into graphones in many ways. Forward-backward over those cuts fits a unigram model of graphones, and the
likeliest cut under that model is the alignment (Bisani and Ney, 2008, with one letter to a graphone).
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from fstlm.base.arrays import Array, find_sorted, group_rows, offsets_of
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import Vocabulary

Entry = tuple[str, str]  # a word, and its phones separated by spaces


class AlignmentSettings(NamedTuple):
    """Chosen on the dev words of scripts/reproduce/pronouncing.py."""

    iterations: int = 8
    sample: int = 40_000  # entries that the unigram is fitted to; all are then aligned by it
    fitting_share: float = 0.98  # of the entries, which must have no more phones than their letters can take
    most_phones: int = 4  # of one letter, in any script; alphabets need two
    most_letters: int = 60  # of an entry that is learned from; products of more probabilities could underflow
    unseen: float = 1e-12  # the probability of a graphone that the sample lacks


ALIGNMENT = AlignmentSettings()
_BLOCK_CELLS = 1 << 20


class _Block(NamedTuple):
    """Entries of one shape."""

    letters: Array  # (entries, letters)
    phones: Array  # (entries, phones), numbered from 1


def aligned(entries: Sequence[Entry]) -> Corpus:
    """A sentence of graphones for each entry, in no set order. `graphone_parts` takes one apart.

    An entry with more phones than its letters can take, as most abbreviations have, is left out.
    """
    spelled, said = [word for word, _ in entries], [phones.split() for _, phones in entries]
    alphabet, phone_set = sorted(set("".join(spelled))), ["", *sorted(set(chain.from_iterable(said)))]
    letters, phones = _Numbered.of(spelled, alphabet), _Numbered.of(said, phone_set)
    ratios = phones.lengths / letters.lengths
    most = int(np.clip(np.ceil(np.quantile(ratios, ALIGNMENT.fitting_share)), 2, ALIGNMENT.most_phones))
    usable = np.flatnonzero((ratios <= most) & (letters.lengths <= ALIGNMENT.most_letters))
    if not len(usable):
        return Corpus.of([])

    coding = _Coding(alphabet, phone_set, most)
    sample = usable[:: 1 + len(usable) // ALIGNMENT.sample]
    known, probabilities = _fitted([coding.cuts(block) for block in _blocks(letters, phones, sample)])
    log_probs = np.log(np.append(probabilities, 0) + ALIGNMENT.unseen)  # the last is for codes not found
    paths = []
    for block in _blocks(letters, phones, usable):
        cuts = coding.cuts(block)
        paths.append(_best_path(cuts, log_probs.take(find_sorted(known, cuts.ravel())).reshape(cuts.shape)))

    codes, tokens = np.unique(np.concatenate([path.ravel() for path in paths]), return_inverse=True)
    names = [coding.name(code) for code in codes.tolist()]
    vocabulary = Vocabulary.of(names)
    lengths = np.concatenate([np.full(len(path), path.shape[1]) for path in paths])
    return Corpus.from_words(vocabulary, vocabulary.ids(names).take(tokens), lengths)


def graphone_parts(name: str) -> tuple[str, list[str]]:
    """The letter and the phones. They are joined by `#`, which no phone of a dictionary can hold."""
    return name[0], name[1:].split("#")[1:]


class _Numbered(NamedTuple):
    """Sequences of symbols, end to end, as positions in an alphabet."""

    symbols: Array
    starts: Array
    lengths: Array

    @classmethod
    def of(cls, sequences: Sequence[Sequence[str]], alphabet: list[str]) -> "_Numbered":
        numbers = {symbol: number for number, symbol in enumerate(alphabet)}
        symbols = np.fromiter(map(numbers.__getitem__, chain.from_iterable(sequences)), np.int64)
        lengths = np.fromiter(map(len, sequences), np.int64)
        return cls(symbols, offsets_of(lengths), lengths)

    def table(self, rows: Array) -> Array:
        """Sequences of one length, one in each row."""
        return self.symbols[self.starts[rows, None] + np.arange(self.lengths[rows[0]])]


def _blocks(letters: _Numbered, phones: _Numbered, rows: Array) -> Iterator[_Block]:
    _, shapes = group_rows(letters.lengths[rows], phones.lengths[rows])
    for alike in np.split(rows[np.argsort(shapes, kind="stable")], np.cumsum(np.bincount(shapes))[:-1]):
        cells = len(alike) * letters.lengths[alike[0]] * phones.lengths[alike[0]]
        for part in np.array_split(alike, 1 + cells // _BLOCK_CELLS):
            yield _Block(letters.table(part), phones.table(part))


class _Coding(NamedTuple):
    """A graphone as one number: its phones are digits, and its letter is the last digit."""

    alphabet: list[str]
    phone_set: list[str]
    most: int  # phones of one letter

    def cuts(self, block: _Block) -> Array:
        """At [i, k, j, entry], the graphone of letter i and the k phones from j on. Any past the end is 0."""
        count, length = block.phones.shape
        padded = np.pad(block.phones.T, ((0, self.most), (0, 0)))
        runs = np.zeros((self.most + 1, length + 1, count), np.int64)
        for size in range(1, self.most + 1):
            runs[size] = runs[size - 1] * len(self.phone_set) + padded[size - 1 : size + length]
        return runs * len(self.alphabet) + block.letters.T[:, None, None, :]

    def name(self, code: int) -> str:
        run, letter = divmod(code, len(self.alphabet))
        phones = []
        while run:
            run, phone = divmod(run, len(self.phone_set))
            phones.append(self.phone_set[phone])
        return "#".join([self.alphabet[letter], *reversed(phones)])


def _fitted(all_cuts: list[Array]) -> tuple[Array, Array]:
    """The sorted codes of the graphones, and their unigram probabilities."""
    known = np.unique(np.concatenate([np.unique(cuts) for cuts in all_cuts]))
    lattices = [known.searchsorted(cuts) for cuts in all_cuts]
    probabilities = np.ones(len(known))
    for _ in range(ALIGNMENT.iterations):
        counts = np.zeros(len(known))
        for graphones in lattices:
            posteriors = _posteriors(probabilities.take(graphones))
            counts += np.bincount(graphones.ravel(), posteriors.ravel(), len(known))
        probabilities = counts / counts.sum()
    return known, probabilities


def _posteriors(probabilities: Array) -> Array:
    """Forward-backward over arcs that are laid out as `_Coding.cuts`. A state is (letters, phones) read."""
    letters, sizes, positions, count = probabilities.shape
    forward, backward = np.zeros((2, letters + 1, positions + sizes, count))
    forward[0, 0] = backward[letters, positions - 1] = 1
    for letter in range(letters):
        for size in range(sizes):
            forward[letter + 1, size : size + positions] += (
                forward[letter, :positions] * probabilities[letter, size]
            )
    onward = np.empty_like(probabilities)
    for letter in reversed(range(letters)):
        for size in range(sizes):
            onward[letter, size] = probabilities[letter, size] * backward[letter + 1, size : size + positions]
        backward[letter, :positions] = onward[letter].sum(axis=0)
    return forward[:-1, None, :positions] * onward / np.maximum(backward[0, 0], np.finfo(float).tiny)


def _best_path(cuts: Array, log_probs: Array) -> Array:
    """Viterbi: the (entries, letters) graphones of each entry's likeliest cut."""
    letters, sizes, positions, count = cuts.shape
    # Rounded, so that `l l` to `L` ties exactly wherever it stands, and is always cut the same way.
    log_probs = np.round(log_probs * 1024)
    best = np.full((positions + sizes, count), -np.inf)
    best[positions - 1] = 0
    choices = np.empty((letters, positions, count), np.int64)
    for letter in reversed(range(letters)):
        onward = log_probs[letter] + np.stack([best[size : size + positions] for size in range(sizes)])
        choices[letter], best[:positions] = onward.argmax(axis=0), onward.max(axis=0)
    path, entries, position = (
        np.empty((count, letters), np.int64),
        np.arange(count),
        np.zeros(count, np.int64),
    )
    for letter in range(letters):
        size = choices[letter, position, entries]
        path[:, letter] = cuts[letter, size, position, entries]
        position += size
    return path
