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

# Both were chosen on DSTC2's dev set.
HALF_PLAIN = 300  # a member that is used this often stays plain words half of the time
_FLOOR_MOVED = 0.9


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
    """Of a member's n uses, an evenly spread share of n / (n + HALF_PLAIN)."""
    counts, ranks = np.bincount(kinds), np.empty(len(kinds), np.int64)
    ranks[sort_order(kinds)] = np.arange(len(kinds)) - offsets_of(counts)[:-1].repeat(counts)
    shares = (counts / (counts + HALF_PLAIN)).take(kinds)
    return np.floor((ranks + 1) * shares) > np.floor(ranks * shares)


def class_model(ngrams: Model, counts: Counts, classes: Classes) -> ClassModel:
    """Join an n-gram that was estimated from these counts to its classes.

    Smoothing gives every word the same floor. A member's word that was never seen on its own is likelier
    to come as a member, so most of its floor moves to the class tokens, in equal parts.
    """
    words, tokens = (ngrams.vocabulary.ids(part) for part in (classes.vocabulary, classes.tokens))
    words, tokens = unigram(words[words > UNKNOWN]), unigram(tokens[tokens > UNKNOWN])
    log10_probs = ngrams.ngram_log10_probs.copy()
    unseen = words[(counts.values(words) == 0) & (log10_probs.take(words) > NEVER)]
    if len(unseen) and len(tokens):
        moved = _FLOOR_MOVED * power10(log10_probs[unseen]).sum()
        log10_probs[unseen] += np.log10(1 - _FLOOR_MOVED)
        log10_probs[tokens] = np.log10(power10(log10_probs[tokens]) + moved / len(tokens))
        ngrams = with_backoffs(ngrams.trie, log10_probs)
    return ClassModel(ngrams, classes)
