"""The expected n-gram counts of a network, without sampling (Allauzen, Mohri and Roark's counts).

In a stochastic network, an n-gram's expected count is a sum over the paths that spell it: the expected visits
to the path's first state, times the path's probability. The sums are built one order at a time. Each
n-gram of the last order is held with the places that it leads to; these rows are extended by a word, and
those that then agree are merged.

OpenGrm gets the same counts by composing with a counting transducer, which lists every n-gram. Two long
lists side by side have billions, so here the lightest steps are left out before they are taken.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fstlm.base import limits, progress
from fstlm.base.arrays import Array, find_sorted, group_rows, offsets_of, pair, ranges, sort_order
from fstlm.base.errors import FstlmError, Place
from fstlm.ngram.counts import Counts
from fstlm.text.vocabulary import BEGIN, END
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.operations.basic import visits
from fstlm.wfst.operations.epsilons import closure


@dataclass(frozen=True)
class CountingSettings:
    """Bounds on time and memory. They come into play only on grammars with long lists side by side, such as
    those with name lists in scripts/benchmarks; a smaller grammar is counted exactly.
    """

    most_ngrams: int = 4_000_000  # of all orders above the first
    most_steps: int = 6_000_000  # at a time; or twice the network's size, if that is more
    negligible_share: float = 5e-4  # of one order's count, which is left out too if anything must be
    negligible_cost: float = 100.0  # of a run of empty arcs
    buckets_per_nat: int = 16  # how finely steps are ranked by cost, to choose the heaviest


COUNTING = CountingSettings()

_TINY = 1e-300
_BUCKET_BITS = 15  # enough for the sum of two buckets of _TINY


class _Paths(NamedTuple):
    """Summed paths: for an n-gram and the place that it leads to, how often a sentence is expected there."""

    ngrams: Array  # rows of one order's `_Order`
    places: Array  # states or moves; see `_Extender`
    masses: Array

    def take(self, rows: Array) -> "_Paths":
        return _Paths(*(column[rows] for column in self))

    def merged(self) -> "_Paths":
        firsts, groups = group_rows(self.ngrams, self.places)
        return self.take(firsts)._replace(masses=np.bincount(groups, self.masses, len(firsts)))

    def joined(self, other: "_Paths") -> "_Paths":
        return _Paths(*map(np.concatenate, zip(self, other)))


class _Order(NamedTuple):
    """The n-grams of one length. Each array has a row for each."""

    keys: Array  # `pair(history, last word)`, sorted; the history is a row of the order below
    suffixes: Array  # the row, in the order below, of the n-gram without its first word
    counts: Array


def expected_counts(network: Network, order: int, *, most_ngrams: int = COUNTING.most_ngrams) -> Counts:
    """How often each n-gram is expected in one sentence.

    Args:
        network: Trim and stochastic, as `fstlm.compile` gives it. It may have epsilons.
        order: The length of the longest n-grams.
        most_ngrams: Past so many, the rarest are left out, with a note. Unigrams never are, nor is the prefix
            or the suffix of an n-gram that is kept. Kept counts are exact, unless even they would take too
            many steps.

    Example:
        >>> dict(expected_counts(fstlm.compile(["yes", "no"]), 2).items())["<s>", "yes"]
        0.5
    """
    extender = _Extender(network)
    unigrams, paths = extender.unigrams()
    orders, room, kept_share = [unigrams], most_ngrams, 1.0
    with progress.task("counting n-grams", order - 1) as advance:
        for length in range(2, order + 1):
            below = orders[-1]
            paths = extender.to_states(paths, with_start=length == 2)
            longer, paths = extender.extend(paths, below, room // (order + 1 - length))
            orders.append(longer)
            room -= len(longer.keys)
            if whole_count := below.counts[_last_words(below.keys) != END].sum():
                kept_share *= longer.counts.sum() / whole_count
            advance(1)
    if kept_share < 1 - 1e-9:
        progress.note(
            f"{network.name}: too many n-grams to list; the likeliest {most_ngrams - room:,} are kept, and "
            f"the others, about {100 * (1 - kept_share):.2g}% of the {order}-gram count, are left to backoff"
        )
    counts = [each.counts for each in orders]
    return Counts.from_ngrams(network.vocabulary, _spelled_out(orders), expected=counts, per_sentence=True)


def _spelled_out(orders: list[_Order]) -> list[Array]:
    """Each order's words, as `(n-grams, length)`."""
    ngrams = [_last_words(orders[0].keys)[:, None]]
    for longer in orders[1:]:
        histories = ngrams[-1].take(_histories(longer.keys), axis=0)
        ngrams.append(np.column_stack([histories, _last_words(longer.keys)]))
    return ngrams


@dataclass(frozen=True, eq=False)
class _Transitions:
    """A sparse matrix of probabilities, from `size` places to others. A step is one of its entries."""

    size: int
    origins: Array  # sorted
    places: Array
    probabilities: Array

    @cached_property
    def offsets(self) -> Array:
        return offsets_of(np.bincount(self.origins, minlength=self.size))

    @cached_property
    def degrees(self) -> Array:
        return np.diff(self.offsets)

    def advance(self, paths: _Paths, most: int | None = None) -> _Paths:
        return self.follow(paths, *self.steps_from(paths, most))

    def follow(self, paths: _Paths, rows: Array, steps: Array) -> _Paths:
        """Each of these rows of the paths, one step further on."""
        masses = paths.masses.take(rows) * self.probabilities.take(steps)
        return _Paths(paths.ngrams.take(rows), self.places.take(steps), masses)

    def steps_from(self, paths: _Paths, most: int | None) -> tuple[Array, Array]:
        """(row of the paths, step) for every step that can be taken, or for the `most` heaviest."""
        starts, sizes = self.offsets.take(paths.places), self.degrees.take(paths.places)
        if most is None or sizes.sum() <= most:
            return np.arange(len(sizes)).repeat(sizes), ranges(starts, sizes)
        likeliest_first = sort_order(self.origins, _cost_buckets(self.probabilities))
        sizes = self._heavy_step_counts(paths, likeliest_first, most)
        return np.arange(len(sizes)).repeat(sizes), likeliest_first.take(ranges(starts, sizes))

    def _heavy_step_counts(self, paths: _Paths, likeliest_first: Array, most: int) -> Array:
        """How many of its likeliest steps each row may take, so that all take `most` at most.

        A step is taken if its cost and its path's add up to less than a threshold, found by bisection.
        """
        step_keys = pair(self.origins, _cost_buckets(self.probabilities.take(likeliest_first)))
        path_costs = _cost_buckets(paths.masses / paths.masses.max())
        firsts, groups = group_rows(paths.places, path_costs)  # rows of one group take the same steps
        places, costs, group_sizes = paths.places.take(firsts), path_costs.take(firsts), np.bincount(groups)

        def counts_below(threshold: int) -> Array:
            stops = step_keys.searchsorted(pair(places, np.maximum(threshold - costs, 0)))
            return stops - self.offsets.take(places)

        threshold = 0
        for bit in reversed(range(_BUCKET_BITS)):
            if (counts_below(threshold | 1 << bit) * group_sizes).sum() <= most:
                threshold |= 1 << bit
        return counts_below(threshold).take(groups)


class _Extender:
    """Reads one more word in three stages, so that an n-gram's count is known before its arcs are followed.

    A move is a state with a word that it can read, or with END. `moves` leads from a state to its moves,
    `arcs` from a move to the states that it reaches, and `epsilons` on to all states that need no word.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        self.most_steps = max(COUNTING.most_steps, 2 * (network.arc_count + network.state_count))
        spoken, finals = network.words != EPSILON, np.flatnonzero(network.final_costs < np.inf)
        sources = np.concatenate([network.sources[spoken], finals])
        words = np.concatenate([network.words[spoken], np.full(len(finals), END, np.int32)])
        probabilities = np.exp(-np.concatenate([network.costs[spoken], network.final_costs.take(finals)]))
        firsts, moves = group_rows(sources, words)
        totals = np.bincount(moves, probabilities)
        self.move_words = words.take(firsts)
        self.moves = _Transitions(network.state_count, sources.take(firsts), np.arange(len(firsts)), totals)
        arcs = slice(len(sources) - len(finals))
        shares = probabilities[arcs] / np.maximum(totals.take(moves[arcs]), _TINY)
        self.arcs = _Transitions(len(firsts), moves[arcs], network.targets[spoken], shares)

    @cached_property
    def epsilons(self) -> _Transitions | None:
        if not (empty := self.network.words == EPSILON).any():
            return None
        if (ways := closure(self.network, empty, limits.ARCS, COUNTING.negligible_cost)) is None:
            cause = f"its empty arcs join over {limits.ARCS:,} pairs of states"
            raise FstlmError(cause, Place(self.network.name), "shorten its longest run of optional parts")
        costs, sources, targets = ways
        return _Transitions(self.network.state_count, sources, targets, np.exp(-costs))

    def unigrams(self) -> tuple[_Order, _Paths]:
        """The first order, and its paths at the moves that they made."""
        states = np.arange(self.network.state_count)
        paths = self.moves.advance(_Paths(np.zeros_like(states), states, visits(self.network)))
        words = self.move_words.take(paths.places)
        present = np.zeros(len(self.network.vocabulary), bool)
        present[words], present[BEGIN] = True, True
        counts = np.bincount(words, paths.masses, len(present))
        counts[[BEGIN, END]] = 1
        keys = np.flatnonzero(present)
        order = _Order(keys, np.zeros_like(keys), np.maximum(counts[present], _TINY))
        return order, paths._replace(ngrams=(np.cumsum(present) - 1).take(words))

    def to_states(self, paths: _Paths, with_start: bool) -> _Paths:
        """From paths at the moves that they made, to paths at the states where they can move again."""
        paths = self.arcs.advance(paths, self.most_steps)
        if with_start:  # the unigram <s> is the first row, and leads to the start once in each sentence
            paths = _Paths(*map(np.append, paths, (BEGIN, self.network.start, 1.0)))
        paths = paths.merged()
        return self.epsilons.advance(paths, self.most_steps).merged() if self.epsilons else paths

    def extend(self, paths: _Paths, below: _Order, room: int) -> tuple[_Order, _Paths]:
        """The next order, of at most `room` n-grams, and its paths at the moves that they made.

        The heaviest moves choose the n-grams. Paths that could not make all their moves then look up
        those that form a chosen n-gram, so that its count is whole.
        """
        rows, steps = self.moves.steps_from(paths, self.most_steps)
        moved = self.moves.follow(paths, rows, steps)
        is_cut_short = np.bincount(rows, minlength=len(paths.places)) < self.moves.degrees.take(paths.places)
        keys, suffixes, ngram_of_move = self._choose_ngrams(moved, below, room, bool(is_cut_short.any()))
        is_redone = self._affordable(paths, is_cut_short, keys)
        moved = moved._replace(ngrams=ngram_of_move).take((ngram_of_move >= 0) & ~is_redone.take(rows))
        moved = moved.joined(self._moves_into(keys, paths.take(is_redone)))
        return _Order(keys, suffixes, np.bincount(moved.ngrams, moved.masses, len(keys))), moved

    def _choose_ngrams(
        self, moved: _Paths, below: _Order, room: int, is_incomplete: bool
    ) -> tuple[Array, Array, Array]:
        """The keys and suffixes of the n-grams to keep, and for each move the row of its n-gram, or -1."""
        words = self.move_words.take(moved.places)
        firsts, groups = group_rows(moved.ngrams, words)
        histories, words = moved.ngrams.take(firsts), words.take(firsts)
        counts = np.bincount(groups, moved.masses)
        suffixes = find_sorted(below.keys, pair(below.suffixes.take(histories), words))
        kept = (suffixes >= 0) & (counts > _TINY)
        if np.count_nonzero(kept) > room or (is_incomplete and kept.any()):
            kept &= counts > _cutoff(counts[kept], room)
        rows = np.where(kept, np.cumsum(kept) - 1, -1)
        return pair(histories[kept], words[kept]), suffixes[kept], rows.take(groups)

    def _affordable(self, paths: _Paths, wanted: Array, keys: Array) -> Array:
        """The wanted paths, or only the heaviest of them if `_moves_into` would take too many steps."""
        if not wanted.any():
            return wanted
        work = np.minimum(_continuations(keys, paths)[1], self.moves.degrees.take(paths.places)) * wanted
        if work.sum() <= self.most_steps:
            return wanted
        costs = _cost_buckets(paths.masses / paths.masses.max())
        return wanted & (np.cumsum(np.bincount(costs, work)) <= self.most_steps).take(costs)

    def _moves_into(self, keys: Array, paths: _Paths) -> _Paths:
        """Every move, however light, by which these paths form one of these n-grams.

        Each path looks up its moves among the n-grams, or the reverse, whichever are fewer.
        """
        if not len(paths.places):
            return paths
        starts, sizes = _continuations(keys, paths)
        has_few_moves = self.moves.degrees.take(paths.places) <= sizes

        by_move = self.moves.advance(paths.take(has_few_moves))
        ngrams = find_sorted(keys, pair(by_move.ngrams, self.move_words.take(by_move.places)))
        by_move = by_move._replace(ngrams=ngrams).take(ngrams >= 0)

        others = np.flatnonzero(~has_few_moves)
        rows, ngrams = others.repeat(sizes.take(others)), ranges(starts.take(others), sizes.take(others))
        wanted_moves = pair(paths.places.take(rows), _last_words(keys.take(ngrams)))
        steps = find_sorted(pair(self.moves.origins, self.move_words), wanted_moves)
        by_ngram = self.moves.follow(paths, rows, steps)._replace(ngrams=ngrams).take(steps >= 0)
        return by_move.joined(by_ngram)


def _continuations(keys: Array, paths: _Paths) -> tuple[Array, Array]:
    """For each path, the first of the keys whose history is its n-gram, and how many there are."""
    sizes = np.bincount(_histories(keys), minlength=int(paths.ngrams.max()) + 1)
    return offsets_of(sizes).take(paths.ngrams), sizes.take(paths.ngrams)


def _cutoff(counts: Array, room: int) -> float:
    """A count that at most `room` of these exceed. Since some must go, a negligible share goes at least."""
    counts = np.sort(counts)
    negligible = counts.cumsum().searchsorted(COUNTING.negligible_share * counts.sum())
    # Equal counts go or stay together, whatever their last digits.
    crowded_out = counts[-room - 1] * (1 + 1e-9) if len(counts) > room else 0.0
    return float(max(crowded_out, counts[negligible] * (1 - 1e-9)))


def _cost_buckets(probabilities: Array) -> Array:
    """-ln p in whole steps: 0 for a probability of 1, and higher for less."""
    return (-np.log(np.clip(probabilities, _TINY, 1)) * COUNTING.buckets_per_nat).astype(np.int64)


def _histories(keys: Array) -> Array:
    return keys >> 32


def _last_words(keys: Array) -> Array:
    return keys.astype(np.int32)
