"""Sparing a parser the arcs that cannot lead to the words ahead.

Otherwise a slot around a wildcard is closed after every word, every path that begins with a wildcard is
tried, and where each name of a list begins with its own tag, the whole list is entered.
"""

import numpy as np

from fstlm.base.arrays import Array, changes, offsets_of, pair, sort_order, sorted_distinct
from fstlm.text.vocabulary import END, UNKNOWN
from fstlm.wfst.matching.forward import find_all, runs
from fstlm.wfst.network import EPSILON, Network

_FARTHEST = 8  # epsilons in a row
_ROOM = 1 << 20  # arcs on the way to first words, shared evenly by the epsilons
_WORDS_AHEAD = 4
_END_BIT, _ALL_BITS = np.uint64(1), np.uint64(2**64 - 1)


class WordsAhead:
    """Rules out states from which the next few words cannot be read, and never any other.

    A word stands for one of 64 bits. For each distance, a state has the bits of all that it can read there:
    a Bloom filter. Words that share a bit only keep a state that could have been ruled out.
    """

    def __init__(self, network: Network) -> None:
        is_epsilon = network.words == EPSILON
        reading, epsilons = np.flatnonzero(~is_epsilon), np.flatnonzero(is_epsilon)
        sources, targets = network.sources.take(reading), network.targets.take(reading)
        empty_sources, empty_targets = network.sources.take(epsilons), network.targets.take(epsilons)
        # Anything may follow a call, or the end of a network.
        unsure = np.where(np.diff(network.offsets), np.uint64(0), _ALL_BITS)
        unsure[network.sources[network.words >= len(network.vocabulary)]] = _ALL_BITS
        words = network.words.take(reading)
        arc_bits = np.where(words == UNKNOWN, ~_END_BIT, _bit_of(words))
        self._masks = []  # for each distance, a (states,) array
        for _ in range(_WORDS_AHEAD):
            own = _with_bits(unsure, sources, arc_bits)
            # Narrowing from all bits is safe wherever it stops.
            masks = own.copy()
            masks[empty_sources] = _ALL_BITS
            for _ in range(_FARTHEST):
                masks = _with_bits(own, empty_sources, masks.take(empty_targets))
            self._masks.append(masks)
            arc_bits = masks.take(targets)

    @staticmethod
    def bits(tokens: Array) -> Array:
        """The tokens of a corpus as `viable` takes them."""
        return np.append(_bit_of(tokens), np.full(_WORDS_AHEAD, _END_BIT))

    def viable(self, states: Array, bits: Array, places: Array) -> Array:
        """The positions of the states that may read on from these places in `bits`."""
        rows = np.arange(len(states))
        for distance, masks in enumerate(self._masks):
            kept = np.flatnonzero(masks.take(states) & bits[distance:].take(places) != 0)
            rows, states, places = rows.take(kept), states.take(kept), places.take(kept)
        return rows


def _bit_of(words: Array) -> Array:
    return np.where(words == END, _END_BIT, np.uint64(2) << (words % 63).astype(np.uint64))


def _with_bits(masks: Array, sorted_states: Array, bits: Array) -> Array:
    """A copy of the masks, with each row's bits set in the mask of its state."""
    masks, starts = masks.copy(), np.flatnonzero(changes(sorted_states))
    masks[sorted_states.take(starts)] |= np.bitwise_or.reduceat(bits, starts)
    return masks


class EpsilonIndex:
    """The epsilons of a network, less some of those that cannot lead to the next word."""

    def __init__(self, network: Network) -> None:
        epsilons = np.flatnonzero(network.words == EPSILON)
        arcs, words = _first_words(network, epsilons)
        keys = pair(network.sources.take(arcs), words)
        order = sort_order(keys)
        self._keys, self._keyed = keys.take(order), arcs.take(order)
        self._others = epsilons[~np.isin(epsilons, arcs)]
        self._sizes = np.bincount(network.sources.take(self._others), minlength=network.state_count)
        self._starts = offsets_of(self._sizes)

    def arcs(self, states: Array, words: Array, most: float) -> tuple[Array, Array]:
        """The epsilons to follow from these states before these words, as (position in `states`, arc)."""
        (rows, arcs), (keyed_rows, keyed) = self.always(states, most), self.toward(states, words, most)
        return np.append(rows, keyed_rows), np.append(arcs, keyed)

    def always(self, states: Array, most: float) -> tuple[Array, Array]:
        """Those of `arcs` that are followed before any word."""
        rows, found = runs(self._starts.take(states), self._sizes.take(states), most)
        return rows, self._others.take(found)

    def toward(self, states: Array, words: Array, most: float) -> tuple[Array, Array]:
        """The rest of `arcs`, which are known to lead to the word."""
        rows, found = find_all(self._keys, pair(states, words), most)
        return rows, self._keyed.take(found)


def _first_words(network: Network, epsilons: Array) -> tuple[Array, Array]:
    """(epsilon, word) for each word that can be read next. Epsilons for which that is unsure are left out."""
    owners, states = np.arange(len(epsilons)), network.targets.take(epsilons)
    degrees, work = np.diff(network.offsets), np.zeros(len(epsilons))  # arcs looked at; infinite if unsure
    widest = _FARTHEST + _ROOM // (len(epsilons) + 100)
    pairs = []
    for _ in range(_FARTHEST):
        # A state with no arcs ends a network, and what follows is then up to its caller.
        np.add.at(work, owners, np.where(degrees.take(states), degrees.take(states), np.inf))
        hopeful = work.take(owners) <= widest
        rows, arcs = network.leaving(states[hopeful])
        owners, words = owners[hopeful].take(rows), network.words.take(arcs)
        work[owners[(words == UNKNOWN) | (words >= len(network.vocabulary))]] = np.inf
        pairs.append(pair(owners, words)[words != EPSILON])
        owners, states = owners[words == EPSILON], network.targets.take(arcs[words == EPSILON])
    work[owners] = np.inf
    found = sorted_distinct(np.concatenate(pairs))
    found = found[work.take(found >> 32) <= widest]
    return epsilons.take(found >> 32), found & 0xFFFFFFFF
