"""The sentence of a network that is the fewest word edits away from a given one."""

from dataclasses import replace

import numpy as np

from fstlm.text.vocabulary import UNKNOWN
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.openfst import to_fst

_OTHER, _ANY, _FIRST_WORD = 1, 2, 3  # what the edit machine sees of the network's words
_EDIT = 256.0  # far above a sentence's scaled cost, which only breaks ties
_SCALE = 0.05


def nearest_sentence(network: Network, words: list[str]) -> list[str]:
    """Of the nearest, the most probable. The network is trim, not empty, and has no negative cost."""
    import pynini
    from pywrapfst import Arc

    ids = network.vocabulary.ids(words)
    seen_as = np.full(len(network.vocabulary), _OTHER, np.int32)
    seen_as[ids] = _FIRST_WORD + np.arange(len(words))
    seen_as[[EPSILON, UNKNOWN]] = 0, _ANY
    scaled = replace(
        network,
        outputs=seen_as.take(network.words),
        costs=np.maximum(network.costs, 0) * _SCALE,
        final_costs=np.maximum(network.final_costs, 0) * _SCALE,
    )
    # The edit machine's state is the number of words passed. It writes the position that a wildcard matched.
    edits, labels = pynini.Fst(), seen_as.take(ids).tolist()
    edits.add_states(len(words) + 1)
    edits.set_start(0)
    edits.set_final(len(words))
    for passed in range(len(words) + 1):
        arcs = [(label, 0, _EDIT, passed) for label in {_OTHER, _ANY, *labels}]
        if passed < len(words):
            arcs += [(label, 0, _EDIT, passed + 1) for label in {0, _OTHER, *labels} - {_ANY, labels[passed]}]
            arcs += [(label, passed + 1, 0.0, passed + 1) for label in {_ANY, labels[passed]}]
        for arc in arcs:
            edits.add_arc(passed, Arc(*arc))
    best = pynini.shortestpath(pynini.compose(to_fst(scaled, "standard"), edits.arcsort())).topsort()
    path = (arc for state in best.states() for arc in best.arcs(state) if arc.ilabel)
    return [words[arc.olabel - 1] if arc.olabel else network.vocabulary[arc.ilabel] for arc in path]
