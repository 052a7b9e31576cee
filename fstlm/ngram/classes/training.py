"""What training a class model adds to training a plain one: tagging before, and a better floor after."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fstlm.base.arrays import Array, offsets_of, sort_order
from fstlm.ngram.classes import tagging
from fstlm.ngram.classes.classes import Classes
from fstlm.ngram.classes.learning import kinds_of
from fstlm.ngram.classes.model import ClassModel
from fstlm.ngram.counts import Counts
from fstlm.ngram.model import NEVER, Model
from fstlm.ngram.normalization import power10, with_backoffs
from fstlm.ngram.trie import unigram
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import UNKNOWN

# These were chosen on DSTC2's dev set.
MOST_PLAIN = 0.5  # of a member's uses; the rest keep the class fit for new members
PLAIN_SCALE = 10  # uses at which half of that is reached
_FLOOR_MOVED = 0.85
_TO_TOKENS = 0.4  # of what is moved


def tag_and_learn(corpora: Sequence[Corpus], classes: Classes) -> tuple[list[Corpus], Classes]:
    """The corpora tagged, and the classes with learned weights.

    A frequent member has contexts of its own, so some of its uses are left as words for the n-gram to
    learn them from. Classes with given weights are tagged throughout.
    """
    corpus = Corpus.concatenate(corpora)
    members = classes.find(corpus)
    is_weighted = np.array([token in classes.weighted for token in classes.tokens], bool)
    if len(members.starts):
        plain = _stays_plain(kinds_of(tagging.spelled(corpus, members))[1])
        members = members.take(np.flatnonzero(~plain | is_weighted.take(members.classes)))
    tagged = tagging.with_tokens(corpus, members, classes.tokens)
    cuts = tagged.offsets.take(np.cumsum([len(part) for part in corpora], dtype=int))
    parts = [replace(tagged, tokens=tokens) for tokens in np.split(tagged.tokens, cuts)[:-1]]
    return parts, classes.learn_from(corpus, members)


def _stays_plain(kinds: Array) -> Array:
    """Of a member's n uses, an evenly spread share of MOST_PLAIN * n / (n + PLAIN_SCALE)."""
    counts, ranks = np.bincount(kinds), np.empty(len(kinds), np.int64)
    ranks[sort_order(kinds)] = np.arange(len(kinds)) - offsets_of(counts)[:-1].repeat(counts)
    shares = (MOST_PLAIN * counts / (counts + PLAIN_SCALE)).take(kinds)
    return np.floor((ranks + 1) * shares) > np.floor(ranks * shares)


def class_model(ngrams: Model, counts: Counts, classes: Classes) -> ClassModel:
    """Join an n-gram that was estimated from these counts to its classes.

    Smoothing gives every unseen word the same floor. A member's word has its class to come by, so most of
    its floor moves to the class tokens and to the unseen words that are in no class.
    """
    words, tokens = (ngrams.vocabulary.ids(part) for part in (classes.vocabulary, classes.tokens))
    words, tokens = unigram(words[words > UNKNOWN]), unigram(tokens[tokens > UNKNOWN])
    nodes = unigram(np.arange(len(ngrams.vocabulary)))
    unseen = nodes[(counts.values(nodes) == 0) & (ngrams.ngram_log10_probs.take(nodes) > NEVER)]
    givers, others = np.intersect1d(unseen, words), np.setdiff1d(unseen, words)
    if not (len(givers) and len(tokens)):
        return ClassModel(ngrams, classes)
    log10_probs = ngrams.ngram_log10_probs.copy()
    moved = _FLOOR_MOVED * power10(log10_probs[givers]).sum()
    log10_probs[givers] += np.log10(1 - _FLOOR_MOVED)
    share = _TO_TOKENS if len(others) else 1
    for takers, mass in ((tokens, share * moved), (others, (1 - share) * moved)):
        log10_probs[takers] = np.log10(power10(log10_probs[takers]) + mass / max(len(takers), 1))
    return ClassModel(with_backoffs(ngrams.trie, log10_probs), classes)
