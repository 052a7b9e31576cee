"""The sentence of a network that is the fewest word edits away from a given one.

Pynini composes the network with an edit transducer for the sentence, and takes the shortest path. All words
that the sentence lacks are alike to that transducer, so its size does not grow with the vocabulary.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fstlm.text.vocabulary import UNKNOWN
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.openfst.bridge import to_fst

if TYPE_CHECKING:
    import pynini

# The edit transducer's input labels: a word that the sentence lacks, a wildcard, and the sentence's words.
_OTHER, _WILDCARD, _FIRST_WORD = 1, 2, 3
# One edit outweighs a whole path's scaled cost, which only breaks ties; both fit in a float32's digits.
_EDIT_COST, _COST_SCALE = 256.0, 0.05
# Were it free, any sentence would be one edit from `play <anything>`. Keeping a word still beats changing it.
_FREE_WORD_COST = _EDIT_COST * 2 / 3


def nearest_sentence(network: Network, words: list[str]) -> tuple[str, int]:
    """The most probable of the nearest sentences, and its distance. The network is trim and stochastic.

    In choosing it, each word in a wildcard counts as two thirds of an edit.
    """
    import pynini
    from rapidfuzz.distance import Levenshtein

    ids = network.vocabulary.ids(words)
    label_of_word = np.full(len(network.vocabulary), _OTHER, np.int32)
    label_of_word[ids] = _FIRST_WORD + np.arange(len(words))
    label_of_word[[EPSILON, UNKNOWN]] = EPSILON, _WILDCARD
    labeled = replace(
        network,
        outputs=label_of_word.take(network.words),
        costs=np.maximum(network.costs, 0) * _COST_SCALE + _FREE_WORD_COST * (network.words == UNKNOWN),
        final_costs=np.maximum(network.final_costs, 0) * _COST_SCALE,
    )
    edits = _edit_transducer(label_of_word.take(ids).tolist())
    best = pynini.shortestpath(pynini.compose(to_fst(labeled, "standard"), edits)).topsort()
    path = (arc for state in best.states() for arc in best.arcs(state) if arc.ilabel)
    nearest = [words[arc.olabel - 1] if arc.olabel else network.vocabulary[arc.ilabel] for arc in path]
    return " ".join(nearest), Levenshtein.distance(words, nearest)


def _edit_transducer(labels: list[int]) -> "pynini.Fst":
    """A state is the number of the sentence's words passed. A match writes that number, so that a wildcard
    can be filled with the word that it matched.
    """
    import pynini
    from pywrapfst import Arc

    edits = pynini.Fst()
    edits.add_states(len(labels) + 1)
    edits.set_start(0)
    edits.set_final(len(labels))
    for passed in range(len(labels) + 1):
        for inserted in {_OTHER, _WILDCARD, *labels}:
            edits.add_arc(passed, Arc(inserted, EPSILON, _EDIT_COST, passed))
    for passed, label in enumerate(labels):
        matching = {_WILDCARD, label}
        for substituted in {EPSILON, _OTHER, *labels} - matching:  # EPSILON is a deletion
            edits.add_arc(passed, Arc(substituted, EPSILON, _EDIT_COST, passed + 1))
        for matched in matching:
            edits.add_arc(passed, Arc(matched, passed + 1, 0.0, passed + 1))
    return edits.arcsort()
