"""Running sentences through a network: the forward algorithm, or Viterbi's, on a whole batch at once.

This is composition with each sentence. Pynini would build and compose one FST for each of them; here all the
paths of all the sentences advance together, a word at a time, in arrays.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from fstlm.base.arrays import Array, changes, pair, ranges
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import END, UNKNOWN
from fstlm.wfst.matching.free_words import costs_with_free_words, unspelled_costs
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.semiring import cheapest_rows, merge_rows

Result = TypeVar("Result")

CROWD = 1 << 22  # live paths of one batch; an ambiguous network gets smaller batches


class Crowded(Exception):
    """A batch of sentences needs too much memory at once."""


def in_batches(work: Callable[[Corpus], Result], corpus: Corpus, size: int) -> Iterator[Result]:
    """`work` on each batch of `size` sentences in order. Batches shrink when it raises `Crowded`."""
    first = 0
    while first < len(corpus):
        stop = min(first + size, len(corpus))
        tokens = corpus.tokens[corpus.offsets[first] : corpus.offsets[stop]]
        try:
            yield work(corpus if len(tokens) == len(corpus.tokens) else Corpus(corpus.vocabulary, tokens))
            first = stop
        except Crowded:
            size = (stop - first + 3) // 4


def crowd_limit(batch: Corpus) -> float:
    """How many paths a batch may hold before it is `Crowded`. One sentence cannot be divided further."""
    return CROWD if len(batch) > 1 else np.inf


def find_all(keys: Array, wanted: Array, most: float = np.inf) -> tuple[Array, Array]:
    """Every match in the sorted keys, as (position in `wanted`, position in `keys`)."""
    starts = keys.searchsorted(wanted)
    return runs(starts, keys.searchsorted(wanted, "right") - starts, most)


def runs(starts: Array, sizes: Array, most: float) -> tuple[Array, Array]:
    """Every position of these runs, as (run, position). `Crowded` if they branch into over `most`."""
    if sizes.max(initial=0) <= 1:
        rows = sizes.nonzero()[0]
        return rows, starts.take(rows)
    if sizes.sum() > most:
        raise Crowded
    return np.arange(len(sizes)).repeat(sizes), ranges(starts, sizes)


class LivePaths(NamedTuple):
    """Paths that have all read the same number of words. No two are alike; sorted by place and state."""

    places: Array  # the position of the token that each reads next
    states: Array
    costs: Array

    def take(self, rows: Array) -> "LivePaths":
        return LivePaths(self.places.take(rows), self.states.take(rows), self.costs.take(rows))


class Matcher:
    """Reads words in a network. Wildcards pay for their words; without them, `<unk>` is a plain word."""

    def __init__(self, network: Network, wildcards: bool = True) -> None:
        self.network = network
        # The arcs of one state that read one word are a run. A last, empty run ends every search.
        keys = pair(network.sources, network.words)
        self._run_starts = np.append(np.flatnonzero(changes(keys)), len(keys))
        self._run_keys = np.append(keys.take(self._run_starts[:-1]), np.iinfo(np.int64).max)
        self._run_sizes = np.append(np.diff(self._run_starts), 0)
        self._epsilon_runs = self._runs_of_all_states(EPSILON)
        self._wildcard_runs = self._runs_of_all_states(UNKNOWN) if wildcards else None
        self._arc_costs = network.costs if self._wildcard_runs is None else costs_with_free_words(network)

    def costs(self, corpus: Corpus, *, best: bool = False) -> Array:
        """-ln of each sentence's probability: the sum over its paths, or if `best`, its best path's.

        Words that the network lacks are read as `<unk>`. For epsilons, see `run`.
        """
        known = corpus.in_vocabulary(self.network.vocabulary)
        batches = in_batches(lambda batch: self._batch_costs(batch, best), known, 1 << 16)
        costs = np.concatenate([np.empty(0), *batches])
        return costs if self._wildcard_runs is None else costs - unspelled_costs(corpus)

    def run(
        self, tokens: Array, places: Array, *, best: bool = False, most: float = np.inf
    ) -> Iterator[LivePaths]:
        """The paths from the start state after 0, 1, 2... words and any epsilons, until none is left.

        Args:
            tokens: Ids in the network's vocabulary. Each sentence closes with END, which no arc reads.
            places: The rising positions in `tokens` to start reading from.
            best: Of paths that meet, keep the cheapest instead of their sum. Only then may epsilons form
                cycles, of costs that are not negative. For sums over such cycles, remove the epsilons first.
            most: Raise `Crowded` rather than branch into more paths than this.
        """
        paths = LivePaths(places, np.full(len(places), self.network.start), np.zeros(len(places)))
        while len(paths.places):
            paths = self._after_epsilons(paths, best, most)
            yield paths
            rows, arcs = self.arcs(paths.states, tokens.take(paths.places), most)
            paths = _merged(self._extended(paths, rows, arcs, words_read=1), best)

    def arcs(self, states: Array, words: Array, most: float) -> tuple[Array, Array]:
        """Every arc that reads one of the words in its state, as (position in `states`, arc), in order."""
        starts, sizes = self._runs(states, words)
        if self._wildcard_runs is None:
            return runs(starts, sizes, most)
        wildcard_starts, wildcard_sizes = self._wildcard_runs
        starts = np.column_stack([starts, wildcard_starts.take(states)])
        sizes = np.column_stack([sizes, wildcard_sizes.take(states) * (words > UNKNOWN)])
        rows, arcs = runs(starts.ravel(), sizes.ravel(), most)
        return rows // 2, arcs

    def epsilons(self, states: Array, most: float) -> tuple[Array, Array]:
        """Every arc that reads no word in one of the states, as (position in `states`, arc), in order."""
        if self._epsilon_runs is None:
            return np.empty(0, int), np.empty(0, int)
        starts, sizes = self._epsilon_runs
        return runs(starts.take(states), sizes.take(states), most)

    def _runs(self, states: Array, words: Array) -> tuple[Array, Array]:
        """The first arc that reads each word in its state, and how many do."""
        wanted = pair(states, words)
        found = self._run_keys.searchsorted(wanted)
        is_present = self._run_keys.take(found) == wanted
        return self._run_starts.take(found), self._run_sizes.take(found) * is_present

    def _runs_of_all_states(self, word: int) -> tuple[Array, Array] | None:
        if not (self.network.words == word).any():
            return None
        return self._runs(np.arange(self.network.state_count), np.full(self.network.state_count, word))

    def _extended(self, paths: LivePaths, rows: Array, arcs: Array, words_read: int) -> LivePaths:
        costs = paths.costs.take(rows) + self._arc_costs.take(arcs)
        return LivePaths(paths.places.take(rows) + words_read, self.network.targets.take(arcs), costs)

    def _after_epsilons(self, paths: LivePaths, best: bool, most: float) -> LivePaths:
        """These paths, and all their extensions by epsilons."""
        fresh = paths
        while True:
            rows, arcs = self.epsilons(fresh.states, most)
            if not len(rows):
                return paths
            fresh = self._extended(fresh, rows, arcs, words_read=0)
            both = LivePaths(*map(np.concatenate, zip(paths, fresh)))
            if best:  # only a path that is cheaper than the known one goes on, so a cycle ends
                kept = cheapest_rows(both.costs, both.places, both.states)
                paths, fresh = both.take(kept), both.take(kept[kept >= len(paths.places)])
            else:
                paths, fresh = _merged(both, best), _merged(fresh, best)

    def _batch_costs(self, batch: Corpus, best: bool) -> Array:
        log_probs = np.full(len(batch.tokens), -np.inf)  # filled in at each END
        add = np.maximum if best else np.logaddexp
        for paths in self.run(batch.tokens, batch.offsets[:-1], best=best, most=crowd_limit(batch)):
            ended = paths.take(np.flatnonzero(batch.tokens.take(paths.places) == END))
            add.at(log_probs, ended.places, -(ended.costs + self.network.final_costs.take(ended.states)))
        return -log_probs.take(batch.offsets[1:] - 1)


def _merged(paths: LivePaths, best: bool) -> LivePaths:
    """Paths that are at the same place and state as one."""
    if (paths.places[1:] > paths.places[:-1]).all():
        return paths
    if best:
        return paths.take(cheapest_rows(paths.costs, paths.places, paths.states))
    costs, places, states = merge_rows(paths.costs, paths.places, paths.states)
    return LivePaths(places, states, costs)
