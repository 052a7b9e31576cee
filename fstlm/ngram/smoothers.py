"""The formula of each smoothing method. `estimation` does all that they have in common."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, did_you_mean

KATZ_LIMIT = 7  # counts above this are trusted as they are
EXPECTED_DISCOUNT = 0.4  # taken from an expected count, times the chance that its n-gram is seen
_RELIABLE = 3  # n-grams needed with each small count before a discount is estimated from them


class Smoother(NamedTuple):
    """`discounts` maps counts of counts to what is taken from a count of 0, 1, ... and any higher.

    Without it nothing is taken, and each kind of word that was seen adds one to its history's total.
    """

    discounts: Callable[[Array], list[float]] | None
    counts_continuations: bool = False
    interpolates: bool = True


def _absolute(have_count: Array) -> list[float]:
    """Ney's estimate. Repeated or artificial text has too few singletons for it."""
    once, twice = have_count[1:3]
    reliable = min(once, twice) >= _RELIABLE and 4 * once >= twice
    return [0, once / (once + 2 * twice) if reliable else 0.5]


def _modified_kneser_ney(have_count: Array) -> list[float]:
    """Chen and Goodman's three discounts."""
    if have_count[1:5].min() >= _RELIABLE and 4 * have_count[1] >= have_count[2]:
        counts = np.arange(1, 4)
        discounts = counts - (counts + 1) * _absolute(have_count)[1] * have_count[2:5] / have_count[1:4]
        if np.all(discounts > 0):
            return [0, *discounts]
    return [0, 0.5, 1.0, 1.5]


def _good_turing(have_count: Array) -> list[float]:
    """Katz's discounts, up to the highest count for which all of them make sense."""
    for limit in range(KATZ_LIMIT, 1, -1):
        counts = np.arange(1, limit + 1)
        trusted = (limit + 1) * have_count[limit + 1] / max(have_count[1], 1)
        if have_count[1 : limit + 2].min() >= _RELIABLE and trusted < 1:
            turing = (counts + 1) * have_count[counts + 1] / (counts * have_count[counts])
            ratios = (turing - trusted) / (1 - trusted)
            if np.all((ratios > 0) & (ratios < 1)):
                return [0, *(counts * (1 - ratios)), 0]
    return _absolute(have_count)


SMOOTHERS = {
    "kneser-ney": Smoother(_modified_kneser_ney, counts_continuations=True),
    "witten-bell": Smoother(None),
    "katz": Smoother(_good_turing, interpolates=False),
    "absolute": Smoother(_absolute),
}


def smoother_named(name: str) -> Smoother:
    if name not in SMOOTHERS:
        remedy = did_you_mean(name, SMOOTHERS, f"use one of {', '.join(SMOOTHERS)}")
        raise FstlmError(f"there is no smoothing method {name}", remedy=remedy)
    return SMOOTHERS[name]
