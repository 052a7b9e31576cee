"""Every sentence of a trim acceptor, once each, in bounded memory.

The search runs over prefixes and not over paths. A prefix holds all the states that it leads to, so the
network need not be deterministic, and a sentence's probability is the sum over its paths. Pynini's
`paths` and `shortestpath` list paths, not sentences, and only of an acyclic network or up to a fixed number.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count

import numpy as np

from fstlm.base import limits
from fstlm.base.arrays import Array, changes, offsets_of, pair, ranges
from fstlm.base.errors import FstlmError, Place
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import END
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.operations.epsilons import closure
from fstlm.wfst.semiring import merge_rows, sum_costs

_TIE = 1e-7  # costs this close count as equal
_ROUNDING = 1e-11  # what adding costs in another order may change
_MOST_SORTED = 1 << 19  # sentences


@dataclass(frozen=True, eq=False)
class _Steps:
    """A network's arcs that read words, apart from the epsilon paths that lead from one to the next.

    Removing the epsilons instead could multiply the arcs, as where one long list follows another.
    """

    words: Network  # the arcs that read a word
    closure: Network | None  # an arc for each pair of states that epsilons join, if there are any

    @classmethod
    def of(cls, network: Network) -> "_Steps":
        silent = network.words == EPSILON
        if not silent.any():
            return cls(network, None)
        if (paths := closure(network, silent, limits.ARCS)) is None:
            raise FstlmError(f"its empty arcs form over {limits.ARCS:,} paths", Place(network.name))
        costs, sources, targets = paths
        empty = replace(network, sources=sources, targets=targets, words=np.zeros_like(sources), costs=costs)
        return cls(network.with_arcs(~silent), empty)

    def toward(self, useful: Array) -> "_Steps":
        """Only the steps that arrive in one of the useful states."""
        if self.closure is None:
            return _Steps(self.words.with_arcs(useful.take(self.words.targets)), None)
        paths = self.closure.with_arcs(useful.take(self.closure.targets))
        return _Steps(self.words.with_arcs((np.diff(paths.offsets) > 0).take(self.words.targets)), paths)

    def arrive(self, keys: Array, states: Array, costs: Array) -> tuple[Array, Array, Array]:
        """Go on along epsilons, and add up the rows that have the same key and state."""
        if self.closure is not None:
            rows, paths = self.closure.leaving(states)
            keys, states = keys.take(rows), self.closure.targets.take(paths)
            costs = costs.take(rows) + self.closure.costs.take(paths)
        if (keys[1:] <= keys[:-1]).any():
            costs, keys, states = merge_rows(costs, keys, states)
        return keys, states, costs

    def cost_bounds(self) -> Array:
        """For each state, at most the cost of its likeliest sentence; exactly that if deterministic."""
        network, paths = self.words, self.closure
        word_starts = np.flatnonzero(changes(network.sources, network.words))
        word_sources = network.sources.take(word_starts)
        bounds = np.zeros(network.state_count)
        # Every round gives valid bounds, so stopping early only makes the search wider.
        for _ in range(256):
            before = onward = bounds
            if paths is not None:
                onward = sum_costs(paths.sources, paths.costs + bounds.take(paths.targets), len(bounds))
            by_word = -np.logaddexp.reduceat(-network.costs - onward.take(network.targets), word_starts)
            bounds = network.final_costs.copy()
            np.minimum.at(bounds, word_sources, by_word)
            if (bounds <= before + _ROUNDING).all():
                break
        return bounds


@dataclass(frozen=True, eq=False)
class _Prefixes:
    """Distinct word sequences of one length, each with the states that it reaches and at what cost."""

    words: Array  # a row for each prefix
    offsets: Array  # of each prefix's states
    states: Array
    costs: Array

    @classmethod
    def empty(cls, steps: _Steps) -> "_Prefixes":
        _, states, costs = steps.arrive(np.zeros(1, int), np.array([steps.words.start]), np.zeros(1))
        return cls(np.empty((1, 0), np.int32), np.array([0, len(states)]), states, costs)

    def __len__(self) -> int:
        return len(self.words)

    @property
    def length(self) -> int:
        return int(self.words.shape[1])

    def take(self, rows: Array) -> "_Prefixes":
        sizes = np.diff(self.offsets).take(rows)
        kept = ranges(self.offsets.take(rows), sizes)
        return _Prefixes(self.words[rows], offsets_of(sizes), self.states.take(kept), self.costs.take(kept))

    def split(self, steps: _Steps) -> tuple["_Prefixes", "_Prefixes"]:
        """As many as are extended at once, and the rest. The deeper the search, the more batches it holds."""
        arcs = offsets_of(steps.words.offsets.take(self.states + 1) - steps.words.offsets.take(self.states))
        room = (1 << 23) // (self.length + 8) ** 2 + 64
        row = max(int(np.searchsorted(arcs.take(self.offsets[1:]), room, "right")), 1)
        cut = self.offsets[row]
        return (
            _Prefixes(self.words[:row], self.offsets[: row + 1], self.states[:cut], self.costs[:cut]),
            _Prefixes(self.words[row:], self.offsets[row:] - cut, self.states[cut:], self.costs[cut:]),
        )

    def extend(self, steps: _Steps) -> "_Prefixes":
        """Each prefix with each word that may follow it, in the order of the vocabulary."""
        network = steps.words
        rows, arcs = network.leaving(self.states)
        parents = np.arange(len(self)).repeat(np.diff(self.offsets)).take(rows)
        keys, costs = (
            pair(parents, network.words.take(arcs)),
            self.costs.take(rows) + network.costs.take(arcs),
        )
        keys, states, costs = steps.arrive(keys, network.targets.take(arcs), costs)
        starts = np.flatnonzero(changes(keys))
        keys = keys.take(starts)
        words = np.column_stack([self.words.take(keys >> 32, axis=0), keys.astype(np.int32)])
        return _Prefixes(words, np.append(starts, len(states)), states, costs)

    def totals(self, onward_costs: Array) -> Array:
        """Each prefix's cost, if going on from each state costs this much."""
        costs = self.costs + onward_costs.take(self.states)
        return costs if len(costs) == len(self) else -np.logaddexp.reduceat(-costs, self.offsets[:-1])

    def sentences(self, network: Network, chosen: Array) -> Corpus:
        words = self.words.compress(chosen, axis=0)
        return Corpus(
            network.vocabulary, np.column_stack([words, np.full(len(words), END, np.int32)]).ravel()
        )


def shortest_first(network: Network, max_words: int | None = None) -> Iterator[Corpus]:
    """Batches of sentences by length, and within one length in the order of the vocabulary."""
    can_end = [network.final_costs < np.inf]  # for each number of words, the states that end after as many
    steps = _Steps.of(network)
    ending_after = lru_cache(64)(lambda words: steps.toward(can_end[words - 1]))
    # Each length has its own search, which meets no dead end. It starts from as deep as fits in one batch.
    base = _Prefixes.empty(steps)
    for length in count() if max_words is None else range(max_words + 1):
        if base.length < length and not len(base.split(steps)[1]):
            base = base.extend(steps)
        if length - base.length == len(can_end):
            can_end.append(np.diff(ending_after(len(can_end)).words.offsets) > 0)
        if not len(base) or not can_end[length - base.length].any():
            return
        pending = [base]
        while pending:
            prefixes = pending.pop()
            if prefixes.length == length:
                yield prefixes.sentences(network, prefixes.totals(network.final_costs) < np.inf)
            else:
                onward = ending_after(length - prefixes.length)
                now, later = prefixes.split(onward)
                pending += filter(len, [later, now.extend(onward)])


def best_first(network: Network) -> Iterator[Corpus]:
    """Batches of sentences by falling probability. No state of the network has a total mass over 1.

    One band of costs at a time is searched and sorted. A band that proves too full is cut short, and the
    sentences that tie at the cut, which may be any number, need no sorting and are passed on as found.
    """
    steps = _Steps.of(network)
    bounds = steps.cost_bounds()
    floor = float(_rank(_Prefixes.empty(steps).totals(bounds) - _ROUNDING)[0])
    width, wanted = 1 / _TIE, 256  # of a band, in ranks; and how many sentences it should hold
    while floor < np.inf:
        band = _Band(steps, bounds, floor, floor + width)
        sentences, was_cut = band.sorted_sentences(wanted)
        if held := len(sentences):
            yield sentences
        if was_cut:
            floor, width = band.ceiling + 1, max(band.ceiling - floor, 0.01 / _TIE)
            yield from (tied for tied, _ in _Band(steps, bounds, band.ceiling, floor).search())
        else:
            floor = band.next_rank
            width *= 2 if held < wanted / 4 else 0.5 if held > wanted else 1
        wanted = min(wanted + 3 * (wanted if was_cut else held), _MOST_SORTED)


@dataclass
class _Band:
    """A search for the sentences whose rank is at least `floor` and below `ceiling`, which may be lowered."""

    steps: _Steps
    bounds: Array  # the `cost_bounds` of the steps
    floor: float
    ceiling: float
    next_rank: float = np.inf  # no sentence that was passed over as too costly ranks lower

    def sorted_sentences(self, wanted: int) -> tuple[Corpus, bool]:
        """The band's sentences, best first, and whether `ceiling` was lowered to keep them near `wanted`."""
        found = [(Corpus(self.steps.words.vocabulary, np.empty(0, np.int32)), np.empty(0))]
        held, was_cut = 0, False
        for sentences, costs in self.search():
            found.append((sentences, costs))
            held += len(costs)
            if held > 2 * wanted:
                sentences, costs = _sorted(found)
                self.ceiling, was_cut = float(_rank(costs)[wanted]), True
                kept = _rank(costs) < self.ceiling
                found, held = [(sentences.take(kept), costs[kept])], int(kept.sum())
        return _sorted(found)[0], was_cut

    def search(self) -> Iterator[tuple[Corpus, Array]]:
        """Depth first, pruning each prefix that cannot end below the ceiling. Gives sentences and costs."""
        pending: list[_Prefixes] = []
        prefixes = _Prefixes.empty(self.steps)
        while True:
            costs = prefixes.totals(self.steps.words.final_costs)
            if (inside := self._affordable(costs) & (_rank(costs) >= self.floor)).any():
                yield prefixes.sentences(self.steps.words, inside), costs[inside]
            if hopeful := self._hopeful(prefixes):
                pending.append(hopeful)
            while pending and not self._affordable(self._bounds(pending[-1])[:1]).any():
                pending.pop()
            if not pending:
                return
            now, later = pending.pop().split(self.steps)
            pending += filter(len, [later])
            prefixes = self._hopeful(now).extend(self.steps)

    def _bounds(self, prefixes: _Prefixes) -> Array:
        return prefixes.totals(self.bounds) - _ROUNDING

    def _hopeful(self, prefixes: _Prefixes) -> _Prefixes:
        """Those that may lead into the band, best first."""
        bounds = self._bounds(prefixes)
        rows = np.flatnonzero(self._affordable(bounds))
        return prefixes.take(rows.take(np.argsort(_rank(bounds.take(rows)), kind="stable")))

    def _affordable(self, costs: Array) -> Array:
        ranks = _rank(costs)
        affordable = ranks < self.ceiling
        self.next_rank = min(self.next_rank, ranks[~affordable].min(initial=np.inf))
        return affordable


def _rank(costs: Array) -> Array:
    """Costs in whole units of _TIE, so that ties are exact."""
    ranks: Array = np.rint(costs / _TIE)
    return ranks


def _sorted(found: list[tuple[Corpus, Array]]) -> tuple[Corpus, Array]:
    costs = np.concatenate([costs for _, costs in found])
    order = np.argsort(_rank(costs), kind="stable")
    return Corpus.concatenate([sentences for sentences, _ in found]).take(order), costs.take(order)
