"""Relative-entropy pruning (Stolcke, 1998): drop the n-grams whose loss changes the model least."""

import numpy as np

from fstlm.base import parallel
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError
from fstlm.ngram.mixing import chain_probabilities, normalized
from fstlm.ngram.model import Model
from fstlm.ngram.normalization import lower_log10_probs, power10
from fstlm.ngram.trie import ROOT, Trie, unigram
from fstlm.text.vocabulary import BEGIN, END

_TINY = 1e-30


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
    losses, gains = _losses_and_gains(model)
    keep = np.ones(len(trie), bool)
    if threshold:
        keep = _values(trie, losses, chain_probabilities(model)) >= np.log1p(threshold)
    if size is not None and np.count_nonzero(keep) > size + 1:  # the root is no n-gram
        values = _values(trie, losses, _visits(model, gains))
        values[~keep] = -1
        keep = _greatest(values, size + 1)
    kept, (log10_probs, suffixes) = trie.subset(keep, model.ngram_log10_probs, trie.suffixes)
    suffixes = (np.cumsum(keep[: trie.history_count], dtype=np.int32) - 1).take(suffixes)
    return normalized(Trie(kept.vocabulary, kept.keys, kept.bounds, None, suffixes), log10_probs)


def _losses_and_gains(model: Model) -> tuple[Array, Array]:
    """For each n-gram, given its context: the relative entropy in nats of dropping it, and how much more
    probability it has than backoff would give it."""
    trie = model.trie
    losses, gains = np.zeros((2, len(trie)), np.float32)
    _ = trie.suffixes  # computed once, and not by each thread

    def measure(block: slice) -> None:
        contexts = np.subtract(trie.contexts[block], trie.contexts[block.start], dtype=np.intp)
        own, lower = power10(model.ngram_log10_probs[block]), power10(lower_log10_probs(model, block))
        left, unseen = (
            np.maximum(1 - np.bincount(contexts, part), _TINY).take(contexts) for part in (own, lower)
        )
        new_backoffs = (left + own) / (unseen + lower)
        loss = own * np.log(own / (lower * new_backoffs)) + left * np.log(left / (unseen * new_backoffs))
        losses[block] = np.maximum(loss, 0)
        gains[block] = own - lower * power10(model.log10_backoffs.take(trie.contexts[block]))

    for order in range(2, trie.order + 1):
        parallel.each(measure, trie.blocks(order))
    return losses, gains


def _visits(model: Model, gains: Array) -> Array:
    """How often the model's own text ends in each history, found by running the model for a few words.

    The chain rule misjudges this under Kneser-Ney, whose lower orders are not the frequencies of words.
    """
    trie, count = model.trie, model.trie.history_count
    backoffs, ends = power10(model.log10_backoffs), np.flatnonzero(trie.words[:count] == END)
    suffixes = trie.suffixes.astype(np.intp)
    levels = [trie.level(order) for order in range(trie.order, 0, -1)]

    def handed_down(values: Array, level: slice) -> Array:
        return np.bincount(suffixes[level], values, level.start)

    def after_a_word(visits: Array) -> Array:
        # A history is reached where it is the longest that matches, and by backoff from the longer ones.
        reached = visits.copy()
        for level in levels[1:]:
            reached[: level.start] += handed_down(reached[level] * backoffs[level] - visits[level], level)
        arrivals, from_longer = np.zeros((2, count))
        for level in levels:
            passing = reached.take(trie.contexts[level])
            gained = passing * gains[level]
            if level.start < count:
                arrivals[level] = passing * probabilities[level] + from_longer[level]
                gained += from_longer[level]
            from_longer[: level.start] += handed_down(gained, level)
        arrivals[ROOT], arrivals[unigram(BEGIN)] = 1, arrivals[unigram(END)]
        arrivals[ends] = 0
        return arrivals

    probabilities, visits = power10(model.ngram_log10_probs[:count]), np.zeros(count)
    visits[ROOT] = 1
    for _ in range(trie.order + 2):
        visits = after_a_word(visits)
    return np.maximum(visits, 0)


def _values(trie: Trie, losses: Array, history_probabilities: Array) -> Array:
    """What each n-gram is worth to the whole model, or to a longer one that needs it if that is more."""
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
