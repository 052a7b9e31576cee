"""What a word costs when a wildcard reads it.

A network gives the probability of a wildcard, and says nothing of which word fills it. Were that free, the
wildcard would beat every reading that spells the same words out.
"""

import math
from dataclasses import dataclass

import numpy as np

from fstlm.base.arrays import Array
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import UNKNOWN
from fstlm.wfst.network import Network

FALLBACK = "fallback:"  # an output that marks a path as the last resort, and means nothing else


@dataclass(frozen=True)
class FreeWordSettings:
    """Neither is fitted to data."""

    cost: float = math.log(10_000)  # one word, drawn evenly from a speaker's everyday vocabulary
    handicap: float = 1_000.0  # far above the cost of any phrase, so that fewer free words always rank first


FREE_WORDS = FreeWordSettings()


def costs_with_free_words(network: Network) -> Array:
    """Each arc's cost, with the word that a wildcard reads paid for."""
    return network.costs + FREE_WORDS.cost * (network.words == UNKNOWN)


def ranking_costs(network: Network) -> Array:
    """Arc costs by which the best path has the fewest free words, and is the likeliest of those."""
    costs = network.costs + FREE_WORDS.handicap * (network.words == UNKNOWN)
    if FALLBACK in network.output_names:
        costs[network.outputs == network.output_names.index(FALLBACK)] += FREE_WORDS.handicap
    return costs


def unspelled_costs(corpus: Corpus) -> Array:
    """For each sentence, what to refund for its `<unk>`s, which stand for any word and so choose none."""
    is_unspelled = corpus.tokens == UNKNOWN
    if not is_unspelled.any():
        return np.zeros(len(corpus))
    return FREE_WORDS.cost * corpus.sum_by_sentence(is_unspelled.astype(float))
