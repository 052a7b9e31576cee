"""Changing a finished model's words. What is not asked to change keeps its odds, in every history."""

import numpy as np

from fstlm.base.arrays import Array, pair
from fstlm.base.errors import FstlmError
from fstlm.ngram.masses import chain_probabilities, power10
from fstlm.ngram.mixing import spread
from fstlm.ngram.model import NEVER, Model
from fstlm.ngram.normalization import rescaled
from fstlm.ngram.trie import ROOT, ROOT_KEY, Trie, unigram
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import END, MARKERS, Vocabulary

_NEW_MASS = 0.01  # the most that all newcomers together start with
_SUREST = 10  # a history inside a phrase counts as at most this many times rarer than a newcomer


def restrict(model: Model, vocabulary: Vocabulary) -> Model:
    """The model given that only these words are said, or `<unk>`."""
    trie = model.trie
    stays = vocabulary.ids(model.vocabulary, missing=-1) >= 0
    if stays.all():
        return model
    words, ids = model.vocabulary.subset(stays)
    if len(words) == len(MARKERS):
        raise FstlmError("the vocabulary has none of a model's words", remedy="give a file of words")
    kept, (log10_probs, backoffs) = trie.subset(
        ~trie.containing(~stays), model.ngram_log10_probs, model.log10_backoffs
    )
    keys = pair(kept.contexts, ids.take(kept.words))
    keys[ROOT] = ROOT_KEY
    return rescaled(Model(Trie(words, keys, kept.bounds), log10_probs, backoffs[: kept.history_count]))


def extend(model: Model, vocabulary: Vocabulary) -> Model:
    """The model with the words that it lacks added, each as likely as its median word."""
    lacking = int(np.count_nonzero(model.vocabulary.ids(vocabulary, missing=-1) < 0))
    if not lacking:
        return model
    return rescaled(_widened(model, Trie.from_levels(vocabulary, []), _newcomer(model, lacking))[0])


def boost(model: Model, phrases: Corpus, factors: Array) -> Model:
    """Make each phrase its factor times likelier than it is, or than a new word is if that is more.

    It is as if the phrases had been heard that much more often: each n-gram along a phrase gains what
    the phrase gains, so a common first word hardly changes, and a new one is mostly followed by the second.
    """
    newcomer = _newcomer(model, len(phrases))
    positions = np.arange(len(phrases.tokens)) - np.repeat(phrases.offsets[:-1], phrases.lengths + 1)
    is_word = phrases.tokens != END
    ends = [np.flatnonzero(is_word & (positions >= before)) for before in range(model.order)]
    windows = [
        phrases.tokens[end[:, None] + np.arange(-before, 1)] for before, end in enumerate(ends) if len(end)
    ]
    phrase_trie, window_nodes = Trie.from_ngrams(phrases.vocabulary, windows)
    wider, moved = _widened(model, phrase_trie, newcomer)
    trie, nodes = wider.trie, np.zeros(len(is_word), np.int32)
    for end, found in zip(ends, window_nodes):
        nodes[end] = moved.take(found)  # the longest n-gram that ends here is written last

    current = power10(phrases.sum_by_sentence(wider.ngram_log10_probs.take(nodes)))
    gained = np.repeat(factors * np.maximum(current, newcomer) - current, phrases.lengths + 1)
    gains: Array = np.bincount(nodes[is_word], gained[is_word], len(trie))
    changed = np.flatnonzero(gains)
    histories = np.maximum(chain_probabilities(wider).take(trie.contexts[changed]), newcomer / _SUREST)
    gains[changed] /= histories * power10(wider.ngram_log10_probs[changed])
    for level in map(trie.level, range(2, trie.order + 1)):
        gains[level] += gains.take(trie.suffixes[level])
    log10_probs = wider.ngram_log10_probs + np.log10(1 + gains)
    return rescaled(Model(trie, log10_probs, wider.log10_backoffs))


def _newcomer(model: Model, count: int) -> float:
    """The probability that each of `count` new words starts with."""
    unigrams = model.ngram_log10_probs[model.trie.level(1)]
    return min(float(power10(np.median(unigrams[unigrams > NEVER]))), _NEW_MASS / count)


def _widened(model: Model, other: Trie, newcomer: float) -> tuple[Model, Array]:
    """The model with the other's n-grams listed too, not yet normalized, and where those lie in it."""
    words, moved = Trie.union([model.trie, Trie.from_levels(other.vocabulary, [])])
    with_words = spread(model, words, moved[0])
    named = moved[1][unigram(len(MARKERS)) :]
    with_words.ngram_log10_probs[named[with_words.ngram_log10_probs[named] <= NEVER]] = np.log10(newcomer)
    if other.order == 1:
        return with_words, moved[1]
    trie, moved = Trie.union([words, other])
    return spread(with_words, trie, moved[0]), moved[1]
