"""Members' weights from how often a text uses them."""

import numpy as np

from fstlm.base.arrays import Array, ranges
from fstlm.base.hashing import distinct
from fstlm.ngram.classes.networks import mixture, of_members
from fstlm.text.corpus import Corpus
from fstlm.wfst.graph import hash_rows
from fstlm.wfst.network import Network
from fstlm.wfst.optimize import optimize

_DISCOUNT = 0.5
# Callers repeat themselves, which makes a weaker prior look better than it is on new callers.
_STRENGTHS = np.geomspace(30, 1e4, 20)


def kinds_of(members: Corpus) -> tuple[Array, Array]:
    """One example of each distinct sentence, and each sentence's number among those."""
    places = ranges(np.zeros(len(members), np.int64), members.lengths + 1)
    return distinct(np.add.reduceat(hash_rows(members.tokens, places), members.offsets[:-1]))


def learned(prior: Network, members: Corpus, prior_costs: Array) -> Network:
    """The members that were seen, by their discounted counts, mixed with the whole class as it was.

    The prior counts as the number of uses that best predicts each use from the others. A class whose
    members never repeat, such as telephone numbers, thus stays as it is.
    """
    examples, kinds = kinds_of(members)
    counts, priors = np.bincount(kinds), np.exp(-prior_costs.take(examples))

    def left_out_log_prob(strength: float) -> float:
        spared = strength + _DISCOUNT * (len(counts) - (counts == 1))
        shares = (np.maximum(counts - 1 - _DISCOUNT, 0) + spared * priors) / (len(kinds) - 1 + strength)
        return float(counts @ np.log(np.maximum(shares, 1e-300)))

    if len(kinds) == len(counts):
        return prior
    strength = max(_STRENGTHS, key=left_out_log_prob)
    seen = of_members(members.take(examples).compact(), counts - _DISCOUNT)
    spared = _DISCOUNT * len(counts)
    return optimize(mixture([seen, prior], [len(kinds) - spared, strength + spared]))
