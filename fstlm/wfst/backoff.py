"""Networks in which epsilon stands in for backoff, and how far that is from the truth."""

import numpy as np

from fstlm.base.arrays import Array, group_rows
from fstlm.base.parallel import blocks
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import END
from fstlm.wfst.forward import Matcher
from fstlm.wfst.graph import sum_costs
from fstlm.wfst.network import EPSILON, BackoffNetwork, DisambiguatedNetwork, Network

__all__ = ["BackoffNetwork", "DisambiguatedNetwork", "path_costs"]

_BATCH = 1 << 14  # sentences


def path_costs(network: Network, corpus: Corpus) -> tuple[Array, Array]:
    """For each sentence, the cost of its best path and of all its paths. Epsilon arcs must form no cycle.

    Words that the network lacks are read as `<unk>`, and no other word is.
    """
    corpus, matcher = corpus.in_vocabulary(network.vocabulary), Matcher(network, wildcards=False)
    best, summed = np.full(len(corpus.tokens), np.inf), np.full(len(corpus.tokens), np.inf)
    for batch in blocks(0, len(corpus), _BATCH):
        places = corpus.offsets[batch]  # of the token that each path reads next
        states, costs = np.full(len(places), network.start), np.zeros((2, len(places)))
        while len(places):
            reached = [(places, states, costs)]
            while len(reached[-1][0]):
                places, states, costs = reached[-1]
                reached.append(_follow(matcher, places, states, costs, np.full(len(places), EPSILON)))
            places, states, costs = (np.concatenate(column, axis=-1) for column in zip(*reached))
            words = corpus.tokens.take(places)
            ending = np.flatnonzero(words == END)
            totals = costs[:, ending] + network.final_costs.take(states.take(ending))
            ended, groups = np.unique(places.take(ending), return_inverse=True)
            best[ended], summed[ended] = _merged(totals, groups, len(ended))
            places, states, costs = _follow(matcher, places + 1, states, costs, words)
    return best.take(corpus.offsets[1:] - 1), summed.take(corpus.offsets[1:] - 1)


def _follow(
    matcher: Matcher, places: Array, states: Array, costs: Array, words: Array
) -> tuple[Array, Array, Array]:
    rows, arcs = matcher.arcs(states, words, np.inf)
    places, states = places.take(rows), matcher.network.targets.take(arcs)
    firsts, groups = group_rows(places, states)
    costs = _merged(costs[:, rows] + matcher.network.costs.take(arcs), groups, len(firsts))
    return places.take(firsts), states.take(firsts), costs


def _merged(costs: Array, groups: Array, size: int) -> Array:
    """Each group's least of the first row of costs, and its sum of the second."""
    best = np.full(size, np.inf)
    np.minimum.at(best, groups, costs[0])
    return np.stack([best, sum_costs(groups, costs[1], size)])
