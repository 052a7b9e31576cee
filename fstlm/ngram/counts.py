"""N-gram counts, from texts and from grammars."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fstlm.base.arrays import Array
from fstlm.ngram.trie import Trie, unigram
from fstlm.text.vocabulary import BEGIN, Vocabulary


@dataclass(frozen=True, eq=False)
class Counts:
    """For each node of a trie, how often its n-gram was seen and how often it is expected; either may be None.

    An n-gram that was seen once is certain, while one that is expected once is absent from 37% of corpora,
    so smoothing needs the two apart. An expected count may exceed the sum over its extensions, where
    negligible ones were left out. Every n-gram's suffix is present.
    """

    trie: Trie
    whole: Array | None = field(default=None, repr=False)
    expected: Array | None = field(default=None, repr=False)

    @classmethod
    def from_ngrams(
        cls,
        vocabulary: Vocabulary,
        ngrams: Sequence[Array],
        whole: Sequence[Array] | None = None,
        expected: Sequence[Array] | None = None,
    ) -> "Counts":
        """From rows as `Trie.from_ngrams` takes them. Repeats add up, and missing lower orders are derived."""
        rows = list(ngrams)
        trie, nodes = Trie.from_ngrams(vocabulary, rows)
        while lacking := _missing_suffixes(trie):
            for order, suffixes in lacking.items():
                rows[order - 1] = np.concatenate([rows[order - 1], suffixes])
            trie, nodes = Trie.from_ngrams(vocabulary, rows)
        given = np.concatenate([found[: len(original)] for found, original in zip(nodes, ngrams)])

        def spread(values: Sequence[Array]) -> Array:
            totals = np.bincount(given, np.concatenate(values), len(trie)).astype(np.float64)
            for level in map(trie.level, range(trie.order, 1, -1)):
                for shorter in (trie.contexts[level], trie.suffixes[level]):
                    sums = np.bincount(shorter, totals[level], level.start)
                    np.maximum(totals[: level.start], sums, out=totals[: level.start])
            return totals

        return cls(
            trie,
            None if whole is None else spread(whole).astype(np.int64),
            None if expected is None else spread(expected),
        )

    @property
    def vocabulary(self) -> Vocabulary:
        return self.trie.vocabulary

    @property
    def order(self) -> int:
        return self.trie.order

    @property
    def sentences(self) -> float:
        return float(self.values(unigram(BEGIN)))

    def values(self, nodes: slice | Array = slice(None)) -> Array:
        """Whole and expected counts together."""
        return np.add(*(0 if part is None else part[nodes] for part in (self.whole, self.expected)))

    def scaled(self, factor: float) -> "Counts":
        """As from `factor` times as many sentences. Part of a text is a sample of it, so that is expected."""
        if self.whole is None or factor != int(factor):
            return Counts(self.trie, None, self.values() * factor)
        expected = None if self.expected is None else self.expected * factor
        return replace(self, whole=self.whole * np.int64(factor), expected=expected)

    def subset(self, keep: Array) -> "Counts":
        trie, _ = self.trie.subset(keep)
        return Counts(trie, *(None if part is None else part[keep] for part in (self.whole, self.expected)))

    def items(self) -> Iterator[tuple[tuple[str, ...], float]]:
        """Each n-gram that has a count, with that count."""
        for order in range(1, self.order + 1):
            level = self.trie.level(order)
            for row, value in zip(self.trie.ngrams(level, order).tolist(), self.values(level).tolist()):
                if value:
                    yield tuple(self.vocabulary.words[word] for word in row), value


def _missing_suffixes(trie: Trie) -> dict[int, Array]:
    lacking = {}
    for order in range(3, trie.order + 1):
        level = trie.level(order)
        if len(nodes := level.start + np.flatnonzero(trie.suffixes[level] < trie.bounds[order - 1])):
            lacking[order - 1] = trie.ngrams(nodes, order)[:, 1:]
    return lacking
