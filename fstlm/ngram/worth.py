"""How many sentences a grammar counts as. Few make a smooth model, and many make one close to the grammar."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from fstlm.ngram.counts import Counts


class WorthSettings(NamedTuple):
    """With the tourist grammar on DSTC2, the default comes within 2% of the perplexity of a tuned worth;
    docs/results.md has the figures."""

    # By default, a grammar is worth enough sentences to expect a typical trigram this many times.
    typical_count: float = 2
    # The lower bound keeps a tiny grammar's phrases together. The upper one keeps a huge list of names from
    # making the rest of the grammar rigid.
    default_range: tuple[float, float] = (30, 2000)
    # Tuning stays within this range, takes steps of these ratios, and ignores a relative gain below this.
    tuned_range: tuple[float, float] = (3, 1e7)
    step_ratios: tuple[float, ...] = (4, 2, 1.4)
    least_gain: float = 1e-4


SETTINGS = WorthSettings()


def default_worth(counts: Counts) -> float:
    """From the counts expected in one sentence. A typical trigram has the geometric mean of the counts,
    taken over the trigrams' occurrences."""
    values = counts.values(counts.trie.level(min(counts.order, 3)))
    values = values[values > 0]
    typical = np.exp(np.average(np.log(values), weights=values))
    return _rounded(np.clip(SETTINGS.typical_count / typical, *SETTINGS.default_range))


def best_worth(perplexity: Callable[[float], float], start: float) -> float:
    """The worth with the lowest perplexity, which has a single valley, to two digits.

    This is a compass search: step up or down from `start` while that helps, in ever smaller ratios. It is
    not scipy's `minimize_scalar` because a small project's whole search takes less time than that import.
    """
    measured = cache(perplexity)

    def better_neighbor(worth: float, ratio: float) -> float | None:
        for neighbor in (worth / ratio, worth * ratio):
            neighbor = _rounded(np.clip(neighbor, *SETTINGS.tuned_range))
            if measured(neighbor) < measured(worth) * (1 - SETTINGS.least_gain):
                return neighbor
        return None

    best = start
    for ratio in SETTINGS.step_ratios:
        while better := better_neighbor(best, ratio):
            best = better
    return best


def _rounded(worth: float) -> float:
    return float(f"{worth:.2g}")
