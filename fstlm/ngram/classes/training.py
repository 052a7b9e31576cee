"""What training a class model adds to training a plain one: tagging before, and a better floor after."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from fstlm.base import parallel
from fstlm.base.arrays import Array, offsets_of, sort_order
from fstlm.base.workspace import Workspace, release
from fstlm.ngram.backoff import NEVER
from fstlm.ngram.classes.class_model import ClassModel
from fstlm.ngram.classes.definitions import Classes
from fstlm.ngram.classes.learning import Uses
from fstlm.ngram.classes.member_automaton import Matches
from fstlm.ngram.classes.settings import TRAINING
from fstlm.ngram.classes.tagging import with_tokens
from fstlm.ngram.counts import Counts
from fstlm.ngram.masses import power10
from fstlm.ngram.model import Model
from fstlm.ngram.trie import unigram
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import UNKNOWN


def tag_and_learn(
    corpora: Iterable[Corpus], classes: Classes, workspace: Workspace | None = None
) -> tuple[Iterator[Corpus], Classes]:
    """The corpora tagged, as they are asked for, and the classes with learned weights.

    The corpora have been through `classes.with_own_tokens`. They are gone through several times, and how a
    text is cut into them changes nothing.
    A frequent member has contexts of its own, so an evenly spread share of its uses is left as words for
    the n-gram to learn them from. Classes with given weights are tagged throughout.
    """
    workspace = workspace or Workspace()
    tagger = classes.tagger(corpora)
    held: list[tuple[Matches, Array]] = []  # for each corpus, its members' places and their numbers there

    def search(corpus: Corpus) -> tuple[Matches, Uses, Array]:
        found = tagger.find(corpus)
        return found, *Uses.of(corpus, found, classes.vocabulary)

    def searched() -> Iterator[Uses]:
        for found, own, numbers in parallel.stream(search, corpora, workspace.threads):
            held.append((Matches(*map(workspace.keep, found)), workspace.keep(numbers)))
            yield own

    uses, renumbered = Uses.total(searched())
    is_learned = np.array([token not in classes.weighted for token in classes.tokens], bool)
    plain_shares = TRAINING.most_plain * uses.counts / (uses.counts + TRAINING.plain_scale)
    plain_shares *= is_learned.take(uses.classes)

    def tagged() -> Iterator[Corpus]:
        earlier_uses = np.zeros(len(uses.counts), np.int64)
        for corpus, members in zip(corpora, renumbered):
            found, numbers = held.pop(0)
            ranks = earlier_uses.take(members).take(numbers) + _ranks(numbers)
            earlier_uses[members] += np.bincount(numbers)
            # A use stays plain each time that the plain ones due so far reach another whole number.
            shares = plain_shares.take(members).take(numbers)
            rows = np.flatnonzero(np.floor((ranks + 1) * shares) == np.floor(ranks * shares))
            yield with_tokens(corpus, found.take(rows), classes.tokens)

    plain_counts = (uses.counts * plain_shares).astype(np.int64)
    return tagged(), classes.learn_from(replace(uses, counts=uses.counts - plain_counts))


def _ranks(numbers: Array) -> Array:
    """How many of the numbers before each are equal to it."""
    counts, ranks = np.bincount(numbers), np.empty(len(numbers), np.int64)
    ranks[sort_order(numbers)] = np.arange(len(numbers)) - offsets_of(counts)[:-1].repeat(counts)
    return ranks


def class_model(ngrams: Model, counts: Counts, classes: Classes) -> ClassModel:
    """Join an n-gram that was estimated from these counts to its classes. It is changed in place.

    Smoothing gives every unseen word the same floor. A member's word has its class to come by, so most of
    its floor moves to the class tokens and to the unseen words that are in no class.
    """
    member_words, tokens = (ngrams.vocabulary.ids(part) for part in (classes.vocabulary, classes.tokens))
    member_words, tokens = unigram(member_words[member_words > UNKNOWN]), unigram(tokens[tokens > UNKNOWN])
    unigrams, log10_probs = unigram(np.arange(len(ngrams.vocabulary))), ngrams.ngram_log10_probs
    unseen = unigrams[(counts.values(unigrams) == 0) & (log10_probs.take(unigrams) > NEVER)]
    givers, others = np.intersect1d(unseen, member_words), np.setdiff1d(unseen, member_words)
    if not (len(givers) and len(tokens)):
        return ClassModel(ngrams, classes)

    unlisted_before = _unlisted(ngrams)
    moved = TRAINING.floor_moved * power10(log10_probs[givers]).sum()
    log10_probs[givers] += np.log10(1 - TRAINING.floor_moved)
    to_tokens = moved * (TRAINING.floor_to_tokens if len(others) else 1)
    for takers, mass in ((tokens, to_tokens), (others, moved - to_tokens)):
        log10_probs[takers] = np.log10(power10(log10_probs[takers]) + mass / max(len(takers), 1))
    if ngrams.order > 1:  # longer histories back off to these, which sum to 1 again
        ngrams.log10_backoffs[unigrams] += np.log10(unlisted_before / _unlisted(ngrams))
    return ClassModel(ngrams, classes)


def _unlisted(ngrams: Model) -> Array:
    """For each word, the unigram probability of the words that have no bigram after it."""
    trie = ngrams.trie
    unigrams = power10(ngrams.ngram_log10_probs[trie.level(1)])
    masses = np.full(len(unigrams), unigrams.sum())
    for block in trie.blocks(2) if trie.order > 1 else ():
        keys = trie.keys[block]
        masses -= np.bincount((keys >> 32) - unigram(0), unigrams.take(keys & 0xFFFFFFFF), len(masses))
        release()
    return np.maximum(masses, 1e-15)
