"""The first half of counting: each block of a source becomes a sorted run, all by itself."""

from dataclasses import dataclass

import numpy as np

from fstlm.base.arrays import Array, changes, sort_order, sort_rows
from fstlm.ngram.counts import Counts
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import BEGIN, Vocabulary

PADDING = BEGIN  # which follows no word, and sorts first


@dataclass(frozen=True, eq=False)
class Run:
    """Sorted windows of words with their counts. A window counts for every n-gram that it starts with."""

    vocabulary: Vocabulary
    columns: Array  # one row of this matrix for each position in the window
    counts: Array  # integers for whole counts, floats for expected ones


def run_of_corpus(corpus: Corpus, order: int, weight: float = 1, within: Vocabulary | None = None) -> Run:
    """`within` fixes the vocabulary: other words count as `<unk>`."""
    vocabulary, ids = _restricted(corpus.vocabulary, within)
    tokens = ids.take(corpus.tokens)
    size = len(tokens) + len(corpus)
    # A window starts at every token and every <s>. The next sentence's <s> is the padding that ends it.
    marked = np.concatenate([np.insert(tokens, corpus.offsets[:-1], BEGIN), np.zeros(order, tokens.dtype)])
    columns = [marked[:size], marked[1 : size + 1]][:order]
    while len(columns) < order:
        columns.append(marked[len(columns) :][:size] * (columns[-1] != PADDING))
    columns = sort_rows(*columns)
    starts = np.flatnonzero(changes(*columns))
    counts: Array = np.diff(starts, append=size).astype(np.int32)
    distinct = np.empty((order, len(starts)), tokens.dtype)
    for row, column in zip(distinct, columns):
        row[:] = column.take(starts)
    if weight != 1:
        counts = counts * (np.int64(weight) if weight == int(weight) else weight)
    return Run(vocabulary, distinct, counts)


def runs_of_counts(counts: Counts, order: int, within: Vocabulary | None = None) -> list[Run]:
    """Each n-gram becomes a window, with the part of its count that its extensions do not account for."""
    trie = counts.trie
    vocabulary, ids = _restricted(trie.vocabulary, within)
    stop = trie.level(min(order, trie.order)).stop
    runs = []
    for values in (part[:stop] for part in (counts.whole, counts.expected) if part is not None):
        left = values - np.bincount(trie.contexts[1:stop], values[1:], stop).astype(values.dtype)
        nodes = 1 + np.flatnonzero(left[1:] > 1e-12 * values[1:])  # less is rounding
        columns = np.full((order, len(nodes)), PADDING, ids.dtype)
        edges = np.searchsorted(nodes, trie.bounds)
        for length in range(1, min(order, trie.order) + 1):
            chosen = slice(edges[length], edges[length + 1])
            columns[:length, chosen] = ids.take(trie.ngrams(nodes[chosen], length).T)
        in_order = sort_order(*columns)
        runs.append(Run(vocabulary, columns.take(in_order, axis=1), left.take(nodes.take(in_order))))
    return runs


def _restricted(vocabulary: Vocabulary, within: Vocabulary | None) -> tuple[Vocabulary, Array]:
    """The words that are `within`, and each old id's new one, in the smallest type that holds them."""
    ids = np.arange(len(vocabulary))
    if within is not None and within is not vocabulary:
        vocabulary, ids = vocabulary.subset(within.ids(vocabulary, missing=-1) >= 0)
    return vocabulary, ids.astype(np.min_scalar_type(len(vocabulary)))
