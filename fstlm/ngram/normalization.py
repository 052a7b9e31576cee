"""Making every history of a model sum to 1."""

import numpy as np

from fstlm.base import limits
from fstlm.base.arrays import Array
from fstlm.ngram.backoff import CLOSED, NEVER, BackoffNgrams
from fstlm.ngram.masses import TOLERANCE, Masses, power10
from fstlm.ngram.model import Model
from fstlm.ngram.trie import ROOT, Trie, unigram
from fstlm.text.vocabulary import BEGIN, UNKNOWN

_FLOAT32_NOISE = 1e-7  # what rounding alone may leave of 1, once a history's probabilities are subtracted
_ARPA_NOISE = 5e-6  # how far from 1 six decimals may put a history's sum
_LEAST_UNSEEN = 1e-6  # mass that is only inferred is not heaped on words that have less than this together


def normalized(
    trie: Trie, log10_probs: Array, left: Array | None = None, log10_backoffs: Array | None = None
) -> Model:
    """The model with these probabilities, its unigrams scaled to 1, and backoff weights that suit them.

    A history that lists every word, or whose n-grams take more than all its mass, is scaled instead.

    Args:
        trie: The n-grams.
        log10_probs: One for each node.
        left: For each history, the mass that it is meant to leave to backoff, as in `Masses`. Give it where
            it is known: 1 minus the listed mass, which stands in for it, is noise in a sharp model. It is
            passed over in a history where it does not add up to 1 with the listed mass.
        log10_backoffs: Weights for the histories that list every word, in which any weight is right.
    """
    count = trie.history_count
    backoffs = np.zeros(count, np.float32) if log10_backoffs is None else log10_backoffs[:count].copy()
    masses = Masses(model := Model(trie, _with_unigrams_scaled(trie, log10_probs), backoffs))
    for order in range(2, trie.order + 1):
        masses.measure(order)
        _derive_backoffs(masses, order, None if left is None else left[trie.level(order - 1)])
        _scale_histories(masses, order)
    return model


def remainders(listed: Array, left: Array | None) -> tuple[Array, Array]:
    """What histories leave to backoff once normalized, and a mask of those where that is the given `left`."""
    inferred = np.maximum(1 - listed, _FLOAT32_NOISE)
    if left is None:
        return inferred, np.zeros(len(listed), bool)
    adds_up = np.abs(listed + left - 1) <= TOLERANCE
    return np.where(adds_up, left, inferred), adds_up


def _with_unigrams_scaled(trie: Trie, log10_probs: Array) -> Array:
    log10_probs = np.maximum(log10_probs, NEVER, dtype=np.float32)
    log10_probs[ROOT], log10_probs[unigram(BEGIN)] = 0, NEVER
    unigrams = log10_probs[trie.level(1)]
    np.subtract(unigrams, np.log10(power10(unigrams).sum()), out=unigrams, where=unigrams > NEVER)
    if unigrams[UNKNOWN] <= NEVER:
        unigrams[UNKNOWN] = CLOSED
    return log10_probs


def _derive_backoffs(masses: Masses, order: int, meant: Array | None) -> None:
    """backoff(h) = left[h] / unseen[h]. A history with no n-grams only passes on, so its weight is 1."""
    histories = masses.model.trie.level(order - 1)
    listed = masses.listed[histories]
    left, is_known = remainders(listed, meant)
    has_ngrams = listed > 0
    masses.model.log10_backoffs[histories][~(is_known & has_ngrams)] = 0
    masses.fit_backoffs(order, left, has_ngrams & (is_known | (masses.unseen[histories] > _LEAST_UNSEEN)))


def _scale_histories(masses: Masses, order: int) -> None:
    """Divide the histories that still miss 1 by their sums."""
    model, trie = masses.model, masses.model.trie
    histories, level = trie.level(order - 1), trie.level(order)
    sums = masses.listed[histories] + masses.left[histories]
    misses = (np.abs(sums - 1) > _ARPA_NOISE) & (masses.listed[histories] > 0)
    if misses.any():
        shifts = np.log10(sums, out=np.zeros(len(sums), np.float32), where=misses)
        model.ngram_log10_probs[level] -= shifts.take(trie.contexts[level] - histories.start)
        model.log10_backoffs[histories] -= shifts
        if order < trie.order:
            masses.measure(order)


def rescaled(model: BackoffNgrams) -> Model:
    """The model with all that follows each history divided by its sum, so that the words keep their odds."""
    trie = model.trie
    log10_sums = np.log10(np.maximum(Masses.of(model).sums, np.finfo(np.float64).tiny))
    log10_probs = model.ngram_log10_probs.astype(np.float32)
    scaled = np.minimum(model.ngram_log10_probs - log10_sums.take(trie.contexts, mode="clip"), 0)
    np.copyto(log10_probs, scaled, where=log10_probs > NEVER)
    log10_probs[ROOT] = 0
    backoffs = model.log10_backoffs + log10_sums.take(trie.suffixes[: trie.history_count]) - log10_sums
    return Model(trie, log10_probs, backoffs.clip(NEVER, limits.LOG10_BACKOFF).astype(np.float32))
