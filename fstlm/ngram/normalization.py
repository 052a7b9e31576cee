"""Backoff weights that make every history sum to 1, and the sums of a model as it stands."""

import numpy as np

from fstlm.base import parallel
from fstlm.base.arrays import Array
from fstlm.ngram.model import Model
from fstlm.ngram.trie import ROOT, Trie

_LN10 = np.log(10)


def power10(log10_values: Array) -> Array:
    return np.exp(np.multiply(log10_values, _LN10, dtype=np.float64))


def lower_log10_probs(model: Model, nodes: slice) -> Array:
    """What each n-gram's word gets where its context backs off to. The nodes share an order above 1."""
    trie = model.trie
    suffixes = trie.suffixes[nodes]
    log10_probs = model.ngram_log10_probs.take(suffixes).astype(np.float64)
    # Where pruning took the suffix that is one word shorter, the way down passes further backoff arcs.
    order = int(trie.orders(np.array(nodes.start)))
    if len(pruned := np.flatnonzero(suffixes < trie.bounds[order - 1])):
        states = trie.suffixes.take(trie.contexts[nodes][pruned])
        log10_probs[pruned] = model.lookup(states, trie.words[nodes][pruned])[0]
    return log10_probs


def explicit_masses(model: Model, order: int) -> tuple[Array, Array]:
    """For each history of `order - 1` words: the mass of its n-grams, and of their words a step down."""
    trie = model.trie
    first = trie.bounds[order - 1]
    own, lower = np.zeros((2, trie.bounds[order] - first))
    _ = trie.suffixes  # computed once, and not by each thread

    def add_up(block: slice) -> None:
        contexts = trie.contexts[block] - trie.contexts[block.start]
        histories = slice(trie.contexts[block.start] - first, trie.contexts[block.stop - 1] - first + 1)
        own[histories] = np.bincount(contexts, power10(model.ngram_log10_probs[block]))
        lower[histories] = np.bincount(contexts, power10(lower_log10_probs(model, block)))

    parallel.each(add_up, trie.blocks(order))
    return own, lower


def history_sums(model: Model) -> tuple[Array, Array]:
    """For each history, the total probability of the words after it, and the part that is not backed off."""
    trie = model.trie
    sums, explicit = np.zeros((2, trie.history_count))
    sums[ROOT] = explicit[ROOT] = power10(model.ngram_log10_probs[trie.level(1)]).sum()
    for order in range(2, trie.order + 1):
        histories = trie.level(order - 1)
        explicit[histories], lower = explicit_masses(model, order)
        unseen = np.maximum(sums.take(trie.suffixes[histories]) - lower, 0)
        sums[histories] = explicit[histories] + power10(model.log10_backoffs[histories]) * unseen
    return sums, explicit


def fill_by_backoff(model: Model) -> Array:
    """Give each history whose probability is NaN the one that backing off gives it. Returns those nodes."""
    trie = model.trie
    blank = np.flatnonzero(np.isnan(model.ngram_log10_probs[: trie.history_count]))
    for nodes in filter(len, np.split(blank, np.searchsorted(blank, trie.bounds))):
        contexts = trie.contexts[nodes]
        lower, _ = model.lookup(trie.suffixes[contexts], trie.words[nodes])
        model.ngram_log10_probs[nodes] = np.minimum(lower + model.log10_backoffs[contexts], 0)
    return blank


def with_backoffs(trie: Trie, log10_probs: Array) -> Model:
    """The model that has these probabilities, and gives each history's remainder to backoff.

    The unigrams must sum to 1. A history that lists every word, or spends all its mass, is rescaled instead.
    """
    model = Model(trie, log10_probs.astype(np.float32), np.zeros(trie.history_count, np.float32))
    for order in range(2, trie.order + 1):
        own, lower = explicit_masses(model, order)
        # Below this, what is left of a sum of float32 values is rounding noise.
        left, unseen = np.maximum(1 - own, 1e-7), np.maximum(1 - lower, 0)
        backoffs = np.where(unseen > 1e-6, left / np.maximum(unseen, 1e-6), 1.0)
        excess = own + backoffs * unseen
        if np.any(np.abs(excess - 1) > 1e-6):
            level, shift = trie.level(order), np.log10(excess).astype(np.float32)
            model.ngram_log10_probs[level] -= shift.take(trie.contexts[level] - trie.bounds[order - 1])
            backoffs /= excess
        model.log10_backoffs[trie.level(order - 1)] = np.log10(backoffs)
    return model
