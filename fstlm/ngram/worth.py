"""How many sentences a grammar counts as. Few make a smooth model, and many make one close to the grammar."""

from collections.abc import Callable
from functools import cache

import numpy as np

from fstlm.ngram.counts import Counts

_LEAST, _MOST = 3.0, 1e7


def default_worth(counts: Counts) -> float:
    return 500.0


def best_worth(perplexity: Callable[[float], float], start: float) -> float:
    """Walk downhill from `start` in ever smaller ratios. Perplexity has one valley over the worth's logarithm."""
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
