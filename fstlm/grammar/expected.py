"""The expected n-gram counts of a network, without sampling.

A walker is an n-gram just read, the state that it led to, and how often a sentence is expected to be there
having read it. Walkers of one order step along their states' arcs, and those that meet are merged.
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
from fstlm.wfst.algorithms import visits
from fstlm.wfst.epsilons import closure
from fstlm.wfst.network import EPSILON, Network

MOST_NGRAMS = 4_000_000
_LEAST_STEPS = 6_000_000  # walkers may take this many steps at a time, however small the network
_NEGLIGIBLE_SHARE = 5e-4  # of one order's count
_NEGLIGIBLE_COST = 100.0  # of a run of empty arcs
_GRADES_PER_NAT, _LAST_GRADE = 16, 1 << 14
_TINY = 1e-300


class _Walkers(NamedTuple):
    ngrams: Array  # rows of one order's n-grams, sorted
    places: Array
    masses: Array

    def take(self, rows: Array) -> "_Walkers":
        return _Walkers(*(column[rows] for column in self))

    def merged(self) -> "_Walkers":
        firsts, groups = group_rows(self.ngrams, self.places)
        return self.take(firsts)._replace(masses=np.bincount(groups, self.masses, len(firsts)))


class _Order(NamedTuple):
    keys: Array  # each n-gram's history (a row of the order below) and last word, sorted
    suffixes: Array  # the row below of the n-gram without its first word
    counts: Array


@dataclass(frozen=True, eq=False)
class _Fan:
    """For each place, the places that follow it and how likely each is."""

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

    def follow(self, walkers: _Walkers, owners: Array, steps: Array) -> _Walkers:
        masses = walkers.masses.take(owners) * self.probabilities.take(steps)
        return _Walkers(walkers.ngrams.take(owners), self.places.take(steps), masses)

    def spread(self, walkers: _Walkers, most: int) -> _Walkers:
        return self.follow(walkers, *self.heaviest_steps(walkers, most))

    def heaviest_steps(self, walkers: _Walkers, most: int | None = None) -> tuple[Array, Array]:
        """(walker, step) for every step that a walker can take, or for the heaviest if there are too many."""
        starts, sizes = self.offsets.take(walkers.places), self.degrees.take(walkers.places)
        if most is None or sizes.sum() <= most:
            return np.arange(len(sizes)).repeat(sizes), ranges(starts, sizes)
        likeliest_first = sort_order(self.origins, _grades(self.probabilities))
        keys = pair(self.origins, _grades(self.probabilities.take(likeliest_first)))
        grades = _grades(walkers.masses / walkers.masses.max())
        firsts, kinds = group_rows(walkers.places, grades)
        alike, lowest = np.bincount(kinds), pair(walkers.places.take(firsts), np.zeros(1, np.int64))

        def sizes_below(grade: int) -> Array:
            return keys.searchsorted(lowest + np.maximum(grade - grades.take(firsts), 0)) - starts.take(
                firsts
            )

        grade = 0
        for bit in reversed(range(_LAST_GRADE.bit_length())):
            if (sizes_below(grade | 1 << bit) * alike).sum() <= most:
                grade |= 1 << bit
        sizes = sizes_below(grade).take(kinds)
        return np.arange(len(sizes)).repeat(sizes), likeliest_first.take(ranges(starts, sizes))


def expected_counts(network: Network, order: int, *, most_ngrams: int = MOST_NGRAMS) -> Counts:
    """How often each n-gram is expected in one sentence of a trim, stochastic network.

    Past `most_ngrams` the rarest are left out, with a note. Unigrams never are, nor is the prefix or the
    suffix of an n-gram that is kept. Kept counts are exact unless even they would take too many steps.
    """
    stepper = _Stepper(network, max(_LEAST_STEPS, 2 * (network.arc_count + network.state_count)))
    states = np.arange(network.state_count)
    walkers = stepper.moves.spread(
        _Walkers(np.zeros_like(states), states, visits(network)), stepper.most_steps
    )
    words = stepper.words.take(walkers.places)
    present = np.zeros(len(network.vocabulary), bool)
    present[words], present[BEGIN] = True, True
    counts = np.bincount(words, walkers.masses, len(present))
    counts[[BEGIN, END]] = 1
    unigrams = np.flatnonzero(present)
    orders = [_Order(unigrams, np.zeros_like(unigrams), np.maximum(counts[present], _TINY))]
    walkers = walkers._replace(ngrams=(np.cumsum(present) - 1).take(words))
    room, kept_share = most_ngrams, 1.0
    with progress.task("counting n-grams", order - 1) as advance:
        for length in range(2, order + 1):
            going_on = orders[-1].counts[_last_words(orders[-1].keys) != END].sum()
            walkers = stepper.land(walkers, with_start=length == 2)
            longer, walkers = stepper.extend(walkers, orders[-1], room // (order + 1 - length))
            orders.append(longer)
            room -= len(longer.keys)
            kept_share *= longer.counts.sum() / going_on if going_on else 1
            advance(1)
    if kept_share < 1 - 1e-9:
        progress.note(
            f"{network.name}: too many n-grams to list; the likeliest {most_ngrams - room:,} are kept, and "
            f"the others, about {100 * (1 - kept_share):.2g}% of the {order}-gram count, are left to backoff"
        )
    ngrams = [unigrams[:, None].astype(np.int32)]
    for longer in orders[1:]:
        ngrams.append(np.column_stack([ngrams[-1].take(longer.keys >> 32, axis=0), _last_words(longer.keys)]))
    return Counts.from_ngrams(
        network.vocabulary, ngrams, expected=[each.counts for each in orders], per_sentence=True
    )


class _Stepper:
    """A walker makes a move, which reads a word; lands by one of that move's arcs; and drifts on epsilons."""

    def __init__(self, network: Network, most_steps: int) -> None:
        self.network, self.most_steps = network, most_steps
        spoken, size = network.words != EPSILON, network.state_count
        finals = np.flatnonzero(network.final_costs < np.inf)
        sources = np.concatenate([network.sources[spoken], finals])
        words = np.concatenate([network.words[spoken], np.full(len(finals), END, np.int32)])
        probabilities = np.exp(-np.concatenate([network.costs[spoken], network.final_costs.take(finals)]))
        firsts, moves = group_rows(sources, words)
        totals = np.bincount(moves, probabilities)
        self.words = words.take(firsts)
        self.moves = _Fan(size, sources.take(firsts), np.arange(len(firsts)), totals)
        arcs = slice(len(sources) - len(finals))
        shares = probabilities[arcs] / np.maximum(totals.take(moves[arcs]), _TINY)
        self.landings = _Fan(len(firsts), moves[arcs], network.targets[spoken], shares)

    @cached_property
    def drifts(self) -> _Fan | None:
        if not (empty := self.network.words == EPSILON).any():
            return None
        if (ways := closure(self.network, empty, limits.ARCS, _NEGLIGIBLE_COST)) is None:
            cause = f"its empty arcs join over {limits.ARCS:,} pairs of states"
            raise FstlmError(cause, Place(self.network.name), "shorten its longest run of optional parts")
        costs, sources, targets = ways
        return _Fan(self.network.state_count, sources, targets, np.exp(-costs))

    def land(self, walkers: _Walkers, with_start: bool) -> _Walkers:
        """From walkers at the moves that they made, to walkers at the states where they can move again."""
        walkers = self.landings.spread(walkers, self.most_steps)
        if with_start:
            walkers = _Walkers(*map(np.append, walkers, (BEGIN, self.network.start, 1.0)))
        walkers = walkers.merged()
        return self.drifts.spread(walkers, self.most_steps).merged() if self.drifts else walkers

    def extend(self, walkers: _Walkers, below: _Order, room: int) -> tuple[_Order, _Walkers]:
        """The next order, of at most `room` n-grams, and its walkers at the moves that they made."""
        owners, steps = self.moves.heaviest_steps(walkers, self.most_steps)
        moved = self.moves.follow(walkers, owners, steps)
        words = self.words.take(moved.places)
        firsts, groups = group_rows(moved.ngrams, words)
        keys, counts = pair(moved.ngrams.take(firsts), words.take(firsts)), np.bincount(groups, moved.masses)
        suffixes = find_sorted(below.keys, pair(below.suffixes.take(keys >> 32), words.take(firsts)))
        kept = (suffixes >= 0) & (counts > _TINY)
        steps_taken = np.bincount(owners, minlength=len(walkers.places))
        cut_short = steps_taken < self.moves.degrees.take(walkers.places)
        if np.count_nonzero(kept) > room or (cut_short.any() and kept.any()):
            kept &= counts > _floor(counts[kept], room)
        keys, suffixes = keys[kept], suffixes[kept]
        redone, rest = self._moves_into(keys, walkers, cut_short, len(below.keys))
        moved = moved._replace(ngrams=(np.cumsum(kept) - 1).take(groups))
        moved = moved.take(kept.take(groups) & ~redone.take(owners))
        moved = _Walkers(*map(np.concatenate, zip(moved, rest)))
        return _Order(keys, suffixes, np.bincount(moved.ngrams, moved.masses, len(keys))), moved

    def _moves_into(
        self, keys: Array, walkers: _Walkers, wanted: Array, histories: int
    ) -> tuple[Array, _Walkers]:
        """Every move, however light, by which wanted walkers form one of these n-grams, and which walkers.

        Each walker looks up its moves among the n-grams or the reverse, whichever are fewer.
        """
        offsets = offsets_of(np.bincount(keys >> 32, minlength=histories))
        endings, degrees = np.diff(offsets).take(walkers.ngrams), self.moves.degrees.take(walkers.places)
        work = np.minimum(endings, degrees) * wanted
        if work.sum() > self.most_steps:
            grades = _grades(walkers.masses / walkers.masses.max())
            wanted = wanted & (np.cumsum(np.bincount(grades, work)) <= self.most_steps).take(grades)
        few_moves = walkers.take(wanted & (degrees <= endings))
        moved = self.moves.follow(few_moves, *self.moves.heaviest_steps(few_moves))
        moved = moved._replace(ngrams=find_sorted(keys, pair(moved.ngrams, self.words.take(moved.places))))
        others = np.flatnonzero(wanted & (degrees > endings))
        owners = others.repeat(endings.take(others))
        ngrams = ranges(offsets.take(walkers.ngrams.take(others)), endings.take(others))
        moves = pair(walkers.places.take(owners), _last_words(keys.take(ngrams)))
        steps = find_sorted(pair(self.moves.origins, self.words), moves)
        found = self.moves.follow(walkers, owners, steps)._replace(ngrams=ngrams)
        return wanted, _Walkers(
            *map(np.concatenate, zip(moved.take(moved.ngrams >= 0), found.take(steps >= 0)))
        )


def _floor(counts: Array, room: int) -> float:
    """A count that at most `room` of these exceed. Since some must go, a negligible share goes at least."""
    counts = np.sort(counts)
    negligible = counts.cumsum().searchsorted(_NEGLIGIBLE_SHARE * counts.sum())
    # Equal counts go or stay together, whatever their last digits.
    crowded_out = counts[-room - 1] * (1 + 1e-9) if len(counts) > room else 0.0
    return float(max(crowded_out, counts[negligible] * (1 - 1e-9)))


def _grades(shares: Array) -> Array:
    """Coarse costs: 0 for a share of 1, and higher for less."""
    return (-np.log(np.clip(shares, _TINY, 1)) * _GRADES_PER_NAT).astype(np.int64)


def _last_words(keys: Array) -> Array:
    return keys.astype(np.int32)
