"""The lengths of a network's sentences: whether they are bounded, and bounding them."""

from dataclasses import replace

import numpy as np

from fstlm.base import limits
from fstlm.base.arrays import Array, sorted_distinct
from fstlm.base.errors import FstlmError, Place
from fstlm.wfst.algorithms import is_acyclic, remove_epsilons, trim
from fstlm.wfst.graph import Graph
from fstlm.wfst.network import EPSILON, Network


def within_length(network: Network, max_words: int) -> Network:
    """The sentences of at most so many words, at the same costs. It is trim, and may be empty.

    Each state is copied once for every number of words that leads to it.
    """
    silent, wordless = network.words == EPSILON, _wordless(network)
    layers: list[Array] = []
    arcs = []
    states, arc_count = np.array([network.start]), 0
    while len(states) and len(layers) <= max_words:
        if silent.any():
            states = np.flatnonzero(wordless.distances(states) >= 0)
        leaving = network.leaving(states)[1]
        layers.append(states)
        arcs.append(leaving if len(layers) <= max_words else leaving[silent.take(leaving)])
        states = sorted_distinct(network.targets.take(leaving[~silent.take(leaving)]))
        arc_count += len(leaving)
        if arc_count > limits.ARCS or len(layers) > limits.PATH_WORDS:
            cause = f"counting up to {max_words:,} words takes too large a network"
            raise FstlmError(cause, Place(network.name), "give a smaller --max-words")
    size = network.state_count
    copies = np.concatenate([length * size + states.astype(np.int64) for length, states in enumerate(layers)])
    kept, lengths = np.concatenate(arcs), np.arange(len(arcs)).repeat(list(map(len, arcs)))
    return trim(
        replace(
            network,
            start=int(copies.searchsorted(network.start)),
            sources=copies.searchsorted(lengths * size + network.sources[kept]).astype(np.int32),
            targets=copies.searchsorted((lengths + ~silent[kept]) * size + network.targets[kept]).astype(
                np.int32
            ),
            words=network.words[kept],
            costs=network.costs[kept],
            final_costs=network.final_costs.take(copies % size),
            outputs=None if network.outputs is None else network.outputs[kept],
        )
    )


def is_finite(network: Network) -> bool:
    """Whether a trim network has finitely many sentences, so that no cycle reads a word."""
    if is_acyclic(network):
        return True
    return has_empty_cycle(network) and is_acyclic(remove_epsilons(replace(network, outputs=None)))


def has_empty_cycle(network: Network) -> bool:
    """Whether some cycle reads no word."""
    return sum(map(len, _wordless(network).levels())) < network.state_count


def _wordless(network: Network) -> Graph:
    silent = network.words == EPSILON
    return Graph(network.state_count, network.sources[silent], network.targets[silent])
