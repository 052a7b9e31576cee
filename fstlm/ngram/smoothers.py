"""The formula of each smoothing method. `estimation` does all that they have in common.

Every method gives a word w after a history h the probability

    P(w | h) = (c(h w) - D(c(h w))) / total(h)  +  backoff(h) P(w | h')

where c is a count, D its discount, h' the history without its first word, and backoff(h) the share of
total(h) that the n-grams did not keep. Katz's method alone gives the second term only to the words that lack
the first, and raises backoff(h) to match. The discounts of one order come from its counts of counts:
n[r] is the number of n-grams that have the count r.

The command line takes the methods' names from here, so this module does not import numpy.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fstlm.base.errors import FstlmError, did_you_mean


class SmoothingSettings(NamedTuple):
    # Katz trusts counts above this as they are. It is SRILM's default.
    katz_limit: int = 7
    # Katz backs off only where the lower order leaves the unseen words this much. A guard, not tuned.
    least_unseen_mass: float = 1e-3
    # Counts of counts are reliable if each one that a formula needs is at least `least_count_of_counts`,
    # and n[1] is at least that share of n[2], which it is not in repeated or generated text. Not tuned.
    least_count_of_counts: int = 3
    least_singleton_share: float = 0.25
    # The discounts of counts 1, 2 and 3 or more otherwise. They are those of KenLM's --discount_fallback.
    fallback_discounts: tuple[float, float, float] = (0.5, 1.0, 1.5)
    # What is taken from an expected count, times the chance that its n-gram is seen. Of 0.1 to 0.8, this
    # is within 3% of the best perplexity on DSTC2's dev set, for the tourist grammar and two of its rules.
    expected_discount: float = 0.4


SETTINGS = SmoothingSettings()
HIGHEST_COUNT = SETTINGS.katz_limit + 1  # no formula reads n[r] for a higher r


class Smoother(NamedTuple):
    """The four ways in which the methods differ."""

    # From n to [D(0), D(1), ...], of which the last holds for all higher counts. None takes nothing.
    discounts: Callable[[Sequence[int]], list[float]] | None
    # total(h) is the sum of the counts after h, plus this much for each kind of word among them.
    escape_count: float = 0
    # If so, below the highest order c(h w) is the number of different words that were seen before `h w`.
    uses_continuation_counts: bool = False
    # If not, only the words that were never seen after h get the second term, and they share all of it.
    interpolates: bool = True


def _absolute(n: Sequence[int]) -> list[float]:
    """One discount for all counts: D = n[1] / (n[1] + 2 n[2])."""
    if not _are_reliable(n, up_to=2):
        return [0, SETTINGS.fallback_discounts[0]]
    return [0, n[1] / (n[1] + 2 * n[2])]


def _modified_kneser_ney(n: Sequence[int]) -> list[float]:
    """D(r) = r - (r + 1) Y n[r + 1] / n[r] for r = 1, 2 and 3 or more, where Y is the absolute discount."""
    if _are_reliable(n, up_to=4):
        y = _absolute(n)[1]
        discounts = [r - (r + 1) * y * n[r + 1] / n[r] for r in (1, 2, 3)]
        if min(discounts) > 0:
            return [0, *discounts]
    return [0, *SETTINGS.fallback_discounts]


def _good_turing(n: Sequence[int]) -> list[float]:
    """D(r) = r (1 - d(r)) up to a limit k, and 0 above it, where

        d(r) = (r* / r - A) / (1 - A),    r* = (r + 1) n[r + 1] / n[r],    A = (k + 1) n[k + 1] / n[1].

    The limit is the highest at which every d(r) is between 0 and 1. If there is none, D is absolute.
    """
    for k in range(SETTINGS.katz_limit, 1, -1):
        a = (k + 1) * n[k + 1] / max(n[1], 1)
        if min(n[1 : k + 2]) >= SETTINGS.least_count_of_counts and a < 1:
            d = {r: ((r + 1) * n[r + 1] / (r * n[r]) - a) / (1 - a) for r in range(1, k + 1)}
            if all(0 < ratio < 1 for ratio in d.values()):
                return [0, *(r * (1 - ratio) for r, ratio in d.items()), 0]
    return _absolute(n)


def _are_reliable(n: Sequence[int], up_to: int) -> bool:
    """Whether n[1] to n[up_to] look like those of natural text, from which discounts can be estimated."""
    return (
        min(n[1 : up_to + 1]) >= SETTINGS.least_count_of_counts
        and n[1] >= SETTINGS.least_singleton_share * n[2]
    )


SMOOTHERS = {
    # Chen and Goodman (1998), "An empirical study of smoothing techniques for language modeling".
    "kneser-ney": Smoother(_modified_kneser_ney, uses_continuation_counts=True),
    # Witten and Bell (1991), "The zero-frequency problem", method C. With T(h) kinds of word after h:
    # P(w | h) = (c(h w) + T(h) P(w | h')) / (c(h) + T(h)).
    "witten-bell": Smoother(None, escape_count=1),
    # Katz (1987), "Estimation of probabilities from sparse data for the language model component of a
    # speech recognizer".
    "katz": Smoother(_good_turing, interpolates=False),
    # Ney, Essen and Kneser (1994), "On structuring probabilistic dependences in stochastic language
    # modelling".
    "absolute": Smoother(_absolute),
}


def smoother_named(name: str) -> Smoother:
    if name not in SMOOTHERS:
        remedy = did_you_mean(name, SMOOTHERS, f"use one of {', '.join(SMOOTHERS)}")
        raise FstlmError(f"there is no smoothing method {name}", remedy=remedy)
    return SMOOTHERS[name]
