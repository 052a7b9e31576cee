"""How many sentences a grammar counts as. Few make a smooth model, and many make one close to the grammar."""

from collections.abc import Callable
from functools import cache

import numpy as np

from fstlm.ngram.counts import Counts

_LEAST, _MOST = 3.0, 1e7
_DEFAULT_RANGE = 30, 2000


def default_worth(counts: Counts) -> float:
    """Enough sentences to expect a typical trigram twice, given the counts expected in one sentence.

    Typical is the geometric mean over the trigrams' occurrences. The bounds keep a tiny grammar's phrases
    together, and keep a huge name list from making the rest of the grammar rigid.
    """
    values = counts.values(counts.trie.level(min(counts.order, 3)))
    values = values[values > 0]
    typical = np.exp(np.average(np.log(values), weights=values))
    return _rounded(np.clip(2 / typical, *_DEFAULT_RANGE))


def best_worth(perplexity: Callable[[float], float], start: float) -> float:
    """Walk downhill from `start` in ever smaller ratios. Perplexity has a single valley."""
    measured = cache(perplexity)
    best = start
    for ratio in (4.0, 2.0, 1.4):
        while True:
            nearby = (_rounded(np.clip(worth, _LEAST, _MOST)) for worth in (best / ratio, best * ratio))
            better = next((worth for worth in nearby if measured(worth) < measured(best) * (1 - 1e-4)), None)
            if better is None:
                break
            best = better
    return best


def _rounded(worth: float) -> float:
    return float(f"{worth:.2g}")
