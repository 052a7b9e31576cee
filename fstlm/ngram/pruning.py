"""Relative-entropy pruning (Stolcke, 1998): drop the n-grams whose loss changes the model least."""

from functools import partial

import numpy as np

from fstlm.base import parallel
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError
from fstlm.ngram.masses import Masses, chain_probabilities, power10
from fstlm.ngram.model import Model
from fstlm.ngram.normalization import normalized, remainders
from fstlm.ngram.trie import ROOT, Trie, unigram
from fstlm.text.vocabulary import BEGIN, END

_TINY = 1e-100  # stands in for a mass of zero under a logarithm


def prune(model: Model, threshold: float = 0, size: int | None = None) -> Model:
    """Drop each n-gram whose loss alone raises perplexity by less than the share `threshold`, as SRILM does,
    and then the least useful of the others until `size` are left.

    The unigrams stay, and so do the context and the suffix of each n-gram that stays. Those that stay keep
    their probabilities, and the backoff weights are derived again.
    """
    trie = model.trie
    if size is not None and size < trie.sizes[0]:
        cause = f"the model's {trie.sizes[0]:,} unigrams alone are more than {size:,} n-grams"
        raise FstlmError(cause, remedy="give a larger --size, or fewer words with --vocab")
    masses = Masses.of(model)
    losses, gains = _losses_and_gains(masses)
    keep = np.ones(len(trie), bool)
    if threshold:
        keep = _usefulness(trie, losses, chain_probabilities(model)) >= np.log1p(threshold)
    if size is not None and np.count_nonzero(keep) > size + 1:  # the root is no n-gram
        values = _usefulness(trie, losses, _visits(model, gains))
        values[~keep] = -1
        keep = _greatest(values, size + 1)
    return _keeping(masses, keep)


def _keeping(masses: Masses, keep: Array) -> Model:
    """The model with only these n-grams. Each history leaves to backoff what it did, and what it drops."""
    model, trie = masses.model, masses.model.trie
    dropped = np.flatnonzero(~keep)
    left = masses.left + np.bincount(trie.contexts[dropped], masses.probabilities[dropped], len(masses.left))
    kept, (log10_probs, backoffs, left, suffixes) = trie.subset(
        keep, model.ngram_log10_probs, model.log10_backoffs, left, trie.suffixes
    )
    # Every suffix stays, so the links need only new numbers.
    suffixes = (np.cumsum(keep[: trie.history_count], dtype=np.int32) - 1).take(suffixes)
    kept = Trie(kept.vocabulary, kept.keys, kept.bounds, suffixes=suffixes)
    return normalized(kept, log10_probs, left, backoffs)


def _losses_and_gains(masses: Masses) -> tuple[Array, Array]:
    """For each n-gram `h w`, the relative entropy in nats of dropping it, given h, and how much more
    probability it has than backoff would give it.

    With p = P(w | h) and q = P(w | h'), dropping it makes h's backoff weight b = (left + p) / (unseen + q).
    That changes w's probability, and that of all the words that backed off already:

        loss = p log(p / (b q)) + left log(left / (b unseen))
    """
    model, trie = masses.model, masses.model.trie
    losses, gains = np.zeros((2, len(trie)), np.float32)

    def measure(order: int, block: slice) -> None:
        histories = trie.histories_of(block, order)
        contexts = np.subtract(trie.contexts[block], histories.start, dtype=np.intp)
        left, _ = remainders(masses.listed[histories], masses.left[histories])
        left, unseen = (np.maximum(mass, _TINY).take(contexts) for mass in (left, masses.unseen[histories]))
        p, (q, _) = masses.probabilities[block], masses.lower_probabilities(block, order)
        b = (left + p) / (unseen + q)
        losses[block] = np.maximum(p * np.log(p / (b * q)) + left * np.log(left / (b * unseen)), 0)
        gains[block] = p - q * power10(model.log10_backoffs[histories]).take(contexts)

    for order in range(2, trie.order + 1):
        parallel.each(partial(measure, order), trie.blocks(order))
    return losses, gains


def _visits(model: Model, gains: Array) -> Array:
    """How often the model's own text ends in each history, found by running the model for a few words.

    The chain rule misjudges this under Kneser-Ney, whose lower orders are not the frequencies of words.
    This is power iteration on the model as a Markov chain. A visit to a history is one to its suffixes too.
    """
    count = model.trie.history_count
    probabilities, backoffs = power10(model.ngram_log10_probs[:count]), power10(model.log10_backoffs)
    suffixes = model.trie.suffixes.astype(np.intp)
    visits = np.zeros(count)
    visits[ROOT] = 1
    for _ in range(model.order + 2):
        consulted = _consulted(model.trie, suffixes, visits, backoffs)
        visits = _arrivals(model.trie, suffixes, consulted, probabilities, gains)
    return np.maximum(visits, 0)


def _consulted(trie: Trie, suffixes: Array, visits: Array, backoffs: Array) -> Array:
    """The weight with which each history's n-grams give the next word: in full where it is the longest
    history that matches, and times the backoff weights where a longer one does."""
    consulted = visits.copy()
    for level in map(trie.level, range(trie.order - 1, 0, -1)):
        change = consulted[level] * backoffs[level] - visits[level]
        consulted[: level.start] += np.bincount(suffixes[level], change, level.start)
    return consulted


def _arrivals(trie: Trie, suffixes: Array, consulted: Array, probabilities: Array, gains: Array) -> Array:
    """The visits one word later. An n-gram gets its own probability, and the gains of the longer n-grams
    that end in it, since those give its word more than backoff would."""
    count = trie.history_count
    arrivals, from_longer = np.zeros((2, count))
    for level in map(trie.level, range(trie.order, 0, -1)):
        weights = consulted.take(trie.contexts[level])
        gained = weights * gains[level]
        if level.start < count:
            arrivals[level] = weights * probabilities[level] + from_longer[level]
            gained += from_longer[level]
        from_longer[: level.start] += np.bincount(suffixes[level], gained, level.start)
    arrivals[ROOT], arrivals[unigram(BEGIN)] = 1, arrivals[unigram(END)]  # each end starts a new sentence
    arrivals[trie.words[:count] == END] = 0
    return arrivals


def _usefulness(trie: Trie, losses: Array, history_probabilities: Array) -> Array:
    """Each n-gram's loss times the probability of its history, or that of a longer n-gram that needs it."""
    values = losses * history_probabilities.astype(np.float32).take(trie.contexts, mode="clip")
    values[: trie.bounds[2]] = np.inf
    for level in map(trie.level, range(trie.order, 2, -1)):
        for needed in (trie.contexts, trie.suffixes):
            np.maximum.at(values[: level.start], needed[level], values[level])
    return values


def _greatest(values: Array, count: int) -> Array:
    """A mask of exactly `count` values. Of equal ones the earlier win, so shorter n-grams do."""
    least = np.partition(values, -count)[-count]
    keep = values > least
    keep[np.flatnonzero(values == least)[: count - np.count_nonzero(keep)]] = True
    return keep
