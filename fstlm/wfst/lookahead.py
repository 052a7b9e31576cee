"""Following only the epsilons that can lead to the next word.

Otherwise a slot around a wildcard is closed after every word, and where each name of a list begins with its
own tag, the whole list is entered.
"""

import numpy as np

from fstlm.base.arrays import Array, offsets_of, pair
from fstlm.text.vocabulary import UNKNOWN
from fstlm.wfst.forward import find_all, runs
from fstlm.wfst.network import EPSILON, Network

_FARTHEST = 8  # epsilons in a row
_ROOM = 1 << 20  # arcs on the way to first words, shared evenly by the epsilons


class EpsilonIndex:
    """The epsilons of a network, less some of those that cannot lead to the next word."""

    def __init__(self, network: Network) -> None:
        epsilons = np.flatnonzero(network.words == EPSILON)
        arcs, words = _first_words(network, epsilons)
        keys = pair(network.sources.take(arcs), words)
        order = keys.argsort(kind="stable")
        self._keys, self._keyed = keys.take(order), arcs.take(order)
        self._others = epsilons[~np.isin(epsilons, arcs)]
        self._sizes = np.bincount(network.sources.take(self._others), minlength=network.state_count)
        self._starts = offsets_of(self._sizes)

    def arcs(self, states: Array, words: Array, most: float) -> tuple[Array, Array]:
        """The epsilons to follow from these states before these words, as (position in `states`, arc)."""
        rows, found = runs(self._starts.take(states), self._sizes.take(states), most)
        keyed_rows, keyed = find_all(self._keys, pair(states, words), most)
        return np.append(rows, keyed_rows), np.append(self._others.take(found), self._keyed.take(keyed))


def _first_words(network: Network, epsilons: Array) -> tuple[Array, Array]:
    """(epsilon, word) for each word that can be read next. Epsilons for which that is unsure are left out."""
    owners, states = np.arange(len(epsilons)), network.targets.take(epsilons)
    degrees, work = np.diff(network.offsets), np.zeros(len(epsilons))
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
    found = np.unique(np.concatenate(pairs))
    found = found[work.take(found >> 32) <= widest]
    return epsilons.take(found >> 32), found & 0xFFFFFFFF
