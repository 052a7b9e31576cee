"""The probability of many sentences in a network without epsilons, all advancing a word at a time."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from fstlm.base.arrays import Array, changes, pair, ranges
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import END, UNKNOWN
from fstlm.wfst.graph import merge_rows
from fstlm.wfst.network import Network

Result = TypeVar("Result")

CROWD = 1 << 22  # live paths of one batch; an ambiguous network gets smaller batches


class Crowded(Exception):
    """A batch of sentences needs too much memory at once."""


def in_batches(work: Callable[[Corpus], Result], corpus: Corpus, size: int) -> Iterator[Result]:
    """`work` on each batch of sentences in order. Batches shrink when it raises `Crowded`."""
    first = 0
    while first < len(corpus):
        stop = min(first + size, len(corpus))
        tokens = corpus.tokens[corpus.offsets[first] : corpus.offsets[stop]]
        try:
            yield work(corpus if len(tokens) == len(corpus.tokens) else Corpus(corpus.vocabulary, tokens))
            first = stop
        except Crowded:
            size = (stop - first + 3) // 4


def find_all(keys: Array, wanted: Array, most: float = np.inf) -> tuple[Array, Array]:
    """Every match in the sorted keys, as (position in `wanted`, position in `keys`)."""
    starts = keys.searchsorted(wanted)
    return runs(starts, keys.searchsorted(wanted, "right") - starts, most)


def runs(starts: Array, sizes: Array, most: float) -> tuple[Array, Array]:
    """Every position of these runs, as (run, position)."""
    if sizes.max(initial=0) <= 1:
        rows = sizes.nonzero()[0]
        return rows, starts.take(rows)
    if sizes.sum() > most:
        raise Crowded
    return np.arange(len(sizes)).repeat(sizes), ranges(starts, sizes)


class Matcher:
    """Finds the arcs that read a word. Without `wildcards`, `<unk>` is a word like any other."""

    def __init__(self, network: Network, wildcards: bool = True) -> None:
        self.network = network
        keys = pair(network.sources, network.words)
        self._starts = np.append(np.flatnonzero(changes(keys)), len(keys))
        self._keys = np.append(keys.take(self._starts[:-1]), np.iinfo(np.int64).max)
        self._sizes = np.append(np.diff(self._starts), 0)
        self._wild = None
        if wildcards and (network.words == UNKNOWN).any():
            self._wild = self._runs(np.arange(network.state_count), np.full(network.state_count, UNKNOWN))

    def arcs(self, states: Array, words: Array, most: float) -> tuple[Array, Array]:
        """Every arc that reads one of the words in its state, as (position in `states`, arc), in order."""
        starts, sizes = self._runs(states, words)
        if self._wild is None:
            return runs(starts, sizes, most)
        starts = np.column_stack([starts, self._wild[0].take(states)])
        sizes = np.column_stack([sizes, self._wild[1].take(states) * (words > UNKNOWN)])
        rows, arcs = runs(starts.ravel(), sizes.ravel(), most)
        return rows >> 1, arcs

    def costs(self, corpus: Corpus) -> Array:
        """-ln of each sentence's probability, summed over its paths. The network has no epsilons."""
        batches = in_batches(self._batch_costs, corpus.in_vocabulary(self.network.vocabulary), 1 << 16)
        return np.concatenate([np.empty(0), *batches])

    def _runs(self, states: Array, words: Array) -> tuple[Array, Array]:
        wanted = pair(states, words)
        found = self._keys.searchsorted(wanted)
        return self._starts.take(found), self._sizes.take(found) * (self._keys.take(found) == wanted)

    def _batch_costs(self, corpus: Corpus) -> Array:
        network, most = self.network, CROWD if len(corpus) > 1 else np.inf
        places = corpus.offsets[:-1]  # of each live path, the token that it reads next
        states, costs = np.full(len(places), network.start), np.zeros(len(places))
        log_probs = np.full(len(corpus.tokens), -np.inf)
        while len(places):
            words = corpus.tokens.take(places)
            if len(ending := (words == END).nonzero()[0]):
                totals = costs.take(ending) + network.final_costs.take(states.take(ending))
                np.logaddexp.at(log_probs, places.take(ending), -totals)
            rows, arcs = self.arcs(states, words, most)
            places, states = places.take(rows) + 1, network.targets.take(arcs)
            costs = costs.take(rows) + network.costs.take(arcs)
            if (places[1:] == places[:-1]).any():
                costs, places, states = merge_rows(costs, places, states)
        return -log_probs.take(corpus.offsets[1:] - 1)
