"""Changing a finished model's words. What is not asked to change keeps its odds, in every history."""

from typing import NamedTuple

import numpy as np

from fstlm.base.arrays import Array, pair
from fstlm.base.errors import FstlmError
from fstlm.base.workspace import Workspace
from fstlm.ngram.masses import chain_probabilities, power10
from fstlm.ngram.mixing import spread
from fstlm.ngram.model import NEVER, Model
from fstlm.ngram.normalization import rescaled
from fstlm.ngram.trie import ROOT, ROOT_KEY, Trie, unigram
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import END, MARKERS, Vocabulary


class BoostSettings(NamedTuple):
    """Bounds that were set by what they should do, and not tuned on data."""

    # The most that all new words together start with, so that a long list does not drown a model.
    most_new_mass: float = 0.01
    # A history inside a phrase counts as at most this many times rarer than a new word. This bounds how
    # surely a phrase goes on once it has begun.
    most_history_rarity: float = 10


SETTINGS = BoostSettings()


def restrict(model: Model, vocabulary: Vocabulary) -> Model:
    """The model given that only these words are said, or `<unk>`."""
    trie = model.trie
    stays = vocabulary.ids(model.vocabulary, missing=-1) >= 0
    if stays.all():
        return model
    words, ids = model.vocabulary.subset(stays)
    if len(words) == len(MARKERS):
        raise FstlmError("the vocabulary has none of a model's words", remedy="give a file of words")
    workspace, goes = Workspace(), trie.containing(~stays)
    keep = workspace.tabulate(len(trie), bool, lambda block: ~goes[block])
    kept, (log10_probs, backoffs) = trie.subset(keep, model.ngram_log10_probs, model.log10_backoffs)
    keys = workspace.tabulate(
        len(kept), np.int64, lambda block: pair(kept.contexts[block], ids.take(kept.words[block]))
    )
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
    wider, nodes = _with_phrases(model, phrases, newcomer)
    trie, is_word = wider.trie, phrases.tokens != END

    # The probability that each phrase gains. An n-gram gains that of every phrase that passes through it.
    current = power10(phrases.sum_by_sentence(wider.ngram_log10_probs.take(nodes)))
    phrase_gains = np.repeat(factors * np.maximum(current, newcomer) - current, phrases.lengths + 1)
    gains: Array = np.bincount(nodes[is_word], phrase_gains[is_word], len(trie))

    # From gains in P(h w) to gains as a share of it, which is P(h) P(w | h).
    changed = np.flatnonzero(gains)
    of_histories = chain_probabilities(wider).take(trie.contexts[changed])
    of_histories = np.maximum(of_histories, newcomer / SETTINGS.most_history_rarity)
    gains[changed] /= of_histories * power10(wider.ngram_log10_probs[changed])

    # A word that gains after some history gains in the longer ones that end in it, too.
    for level in map(trie.level, range(2, trie.order + 1)):
        gains[level] += gains.take(trie.suffixes[level])
    return rescaled(Model(trie, wider.ngram_log10_probs + np.log10(1 + gains), wider.log10_backoffs))


def _with_phrases(model: Model, phrases: Corpus, newcomer: float) -> tuple[Model, Array]:
    """The model with the phrases' n-grams listed, and the longest n-gram that ends at each of their tokens.

    A phrase may stand anywhere in a sentence, so it has no `<s>`, and its `</s>` gets the root.
    """
    words_before = np.arange(len(phrases.tokens)) - np.repeat(phrases.offsets[:-1], phrases.lengths + 1)
    is_word = phrases.tokens != END
    ends_by_order = [np.flatnonzero(is_word & (words_before >= before)) for before in range(model.order)]
    ngrams = [
        phrases.tokens[ends[:, None] + np.arange(-before, 1)]
        for before, ends in enumerate(ends_by_order)
        if len(ends)
    ]
    phrase_trie, nodes_by_order = Trie.from_ngrams(phrases.vocabulary, ngrams)
    wider, moved = _widened(model, phrase_trie, newcomer)
    longest = np.full(len(is_word), ROOT, np.int32)
    for ends, nodes in zip(ends_by_order, nodes_by_order):
        longest[ends] = moved.take(nodes)
    return wider, longest


def _newcomer(model: Model, count: int) -> float:
    """The probability that each of `count` new words starts with."""
    unigrams = model.ngram_log10_probs[model.trie.level(1)]
    return min(float(power10(np.median(unigrams[unigrams > NEVER]))), SETTINGS.most_new_mass / count)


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
