"""Choosing among a state's epsilons by the next word, as when each name of a long list begins with its tag."""

import numpy as np

from fstlm.base.arrays import Array, pair
from fstlm.text.vocabulary import UNKNOWN
from fstlm.wfst.forward import find_all
from fstlm.wfst.network import EPSILON, Network

_FEW = 8  # so many epsilons of a state are all followed, without a look ahead
_FARTHEST = 8  # epsilons in a row
_WIDEST = 64  # arcs on the way to an epsilon's first words


class EpsilonIndex:
    """The epsilons of a network, less some of those that cannot lead to the next word."""

    def __init__(self, network: Network) -> None:
        epsilons = np.flatnonzero(network.words == EPSILON)
        sources = network.sources.take(epsilons)
        crowded = epsilons[np.bincount(sources).take(sources) > _FEW]
        arcs, words = _first_words(network, crowded)
        keys = pair(network.sources.take(arcs), words)
        order = keys.argsort(kind="stable")
        self._keys, self._keyed = keys.take(order), arcs.take(order)
        self._others = epsilons[~np.isin(epsilons, arcs)]
        self._other_sources = network.sources.take(self._others).astype(np.int64)

    def arcs(self, states: Array, words: Array, most: float) -> tuple[Array, Array]:
        """The epsilons to follow from these states before these words, as (position in `states`, arc)."""
        rows, found = find_all(self._other_sources, states, most)
        if not len(self._keys):
            return rows, self._others.take(found)
        keyed_rows, keyed = find_all(self._keys, pair(states, words), most)
        return np.append(rows, keyed_rows), np.append(self._others.take(found), self._keyed.take(keyed))


def _first_words(network: Network, epsilons: Array) -> tuple[Array, Array]:
    """(epsilon, word) for each word that can be read next. Epsilons for which that is unsure are left out."""
    owners, states = np.arange(len(epsilons)), network.targets.take(epsilons)
    degrees, work = np.diff(network.offsets), np.zeros(len(epsilons))
    pairs = []
    for _ in range(_FARTHEST):
        # A state with no arcs ends a network, and what follows is then up to its caller.
        np.add.at(work, owners, np.where(degrees.take(states), degrees.take(states), np.inf))
        hopeful = work.take(owners) <= _WIDEST
        rows, arcs = network.leaving(states[hopeful])
        owners, words = owners[hopeful].take(rows), network.words.take(arcs)
        work[owners[(words == UNKNOWN) | (words >= len(network.vocabulary))]] = np.inf
        pairs.append(pair(owners, words)[words != EPSILON])
        owners, states = owners[words == EPSILON], network.targets.take(arcs[words == EPSILON])
    work[owners] = np.inf
    found = np.unique(np.concatenate(pairs))
    found = found[work.take(found >> 32) <= _WIDEST]
    return epsilons.take(found >> 32), found & 0xFFFFFFFF
