"""How likely each word is to have been said, going by the whole list and the state.

Every common word has a logistic regression on cues: the list's words and word pairs, weighted by their
posteriors; the state; and how unsure the recognizer was. So a word can be likely though nobody heard it.
"""

from dataclasses import dataclass

import numpy as np

from fstlm.base.arrays import Array, group_rows, offsets_of, pair, ranges
from fstlm.base.hashing import KeyIndex, distinct
from fstlm.ngram.classes import records
from fstlm.rescoring.candidates import Candidates
from fstlm.rescoring.lists import Lists
from fstlm.text.corpus import Corpus
from fstlm.text.store import Record
from fstlm.text.vocabulary import END, UNKNOWN, Vocabulary

_MOST_WORDS, _MOST_CUES = 512, 8192
_LEAST_WORD_COUNT, _LEAST_CUE_COUNT = 2, 3
_TRUST = 4.0  # the log odds that a word gains by being heard, before anything is learned
_PASSES, _BATCHES, _STEP, _DECAY = 5, 12, 0.4, 0.3
# A cue's key is `pair(first word, second word)`, or has one of these in place of the first word.
_WORD, _STATE, _DOUBT, _ALWAYS = -1, -2, -3, -4


@dataclass(frozen=True, eq=False)
class Evidence:
    vocabulary: Vocabulary
    states: tuple[str, ...]
    cues: KeyIndex
    columns: Array  # each word's column of weights, or -1
    weights: Array  # a row for each cue

    @classmethod
    def from_record(cls, record: Record, vocabulary: Vocabulary, states: tuple[str, ...]) -> "Evidence":
        cues, (_, width) = records.key_index(record), record["weights"].shape
        weights = records.numbers(record["weights"], shape=(len(cues.keys), width))
        columns = records.indexes(record["columns"], width, len(vocabulary), -1)
        records.require(cues.find(pair(np.array([_ALWAYS]), np.array([0])))[0] >= 0)
        return cls(vocabulary, states, cues, columns, weights)

    def to_record(self) -> Record:
        """Without the words and the states, which are stored with the confusions."""
        cues = {"keys": self.cues.keys, "table": self.cues.table}
        return {**cues, "columns": self.columns, "weights": self.weights}

    def support(self, candidates: Candidates) -> tuple[Array, Array]:
        """How many of each candidate's different words are expected to be right: by the list's posteriors,
        and by the regressions. A word that has no regression goes by its posterior in both."""
        lists, count = candidates.lists, len(candidates.sources)
        rows, words = _different_words(candidates.sentences)
        examples, asked = group_rows(candidates.groups.owners.take(rows), words)
        owners, words = candidates.groups.owners.take(rows.take(examples)), words.take(examples)
        own = (lists.posteriors.take(candidates.sources) * ~candidates.is_new).take(rows)
        heard = np.bincount(asked, own, len(examples))
        if candidates.sentences.vocabulary is not self.vocabulary:
            words = self.vocabulary.ids(candidates.sentences.vocabulary).take(words)
        modeled = np.flatnonzero(self.columns.take(words) >= 0)
        log_odds = self._log_odds(lists, owners.take(modeled), self.columns.take(words.take(modeled)))
        said = heard.astype(np.float64)
        said[modeled] = _logistic(log_odds + _TRUST * np.sqrt(heard.take(modeled)))
        return np.bincount(rows, heard.take(asked), count), np.bincount(rows, said.take(asked), count)

    def _log_odds(self, lists: Lists, owners: Array, columns: Array) -> Array:
        holders, keys, values = _cues(lists, self.vocabulary, self.states)
        cues = self.cues.find(keys)
        holders, values, cues = holders[cues >= 0], values[cues >= 0], cues[cues >= 0]
        offsets = offsets_of(np.bincount(holders, minlength=len(lists.turns)))
        sizes = np.diff(offsets).take(owners)
        terms = ranges(offsets.take(owners), sizes)
        weights = self.weights.take((cues * self.weights.shape[1]).take(terms) + columns.repeat(sizes))
        return np.add.reduceat(weights * values.take(terms), offsets_of(sizes)[:-1])


def learn_evidence(lists: Lists, refs: Corpus, states: tuple[str, ...]) -> Evidence:
    """From one reference for each list, in its vocabulary, by AdaGrad on batches in a fixed order."""
    from scipy.sparse import csr_array

    size, count = len(refs.vocabulary), len(refs)
    holders, keys, values = _cues(lists, refs.vocabulary, states)
    examples, cues = distinct(keys)
    uses = np.bincount(cues)
    uses[cues[keys >> 32 == _ALWAYS]] = count + _LEAST_CUE_COUNT  # so that it is kept, and comes first
    kept = _commonest(uses, _LEAST_CUE_COUNT, _MOST_CUES)
    inputs = csr_array((values, (holders, cues)), (count, len(examples)))[:, kept]

    is_word, (rows, words) = keys >> 32 == _WORD, _different_words(refs)
    heard = csr_array((values[is_word], (holders[is_word], keys[is_word] & 0xFFFFFFFF)), (count, size))
    said = csr_array((np.ones(len(rows), np.float32), (rows, words)), (count, size))
    times_said, times_heard = said.sum(axis=0), heard.power(2).sum(axis=0)
    frequencies = np.maximum(times_said, times_heard) * (np.arange(size) != UNKNOWN)
    modeled = _commonest(frequencies, _LEAST_WORD_COUNT, _MOST_WORDS)
    columns = np.full(size, -1, np.int32)
    columns[modeled] = np.arange(len(modeled))
    heard, said = heard[:, modeled] * np.float32(_TRUST), said[:, modeled]

    biases = np.log(0.4 * (times_said.take(modeled) + 0.5) / count, dtype=np.float32)
    weights = np.zeros((len(kept), len(modeled)), np.float32)
    squares = np.full_like(weights, 0.1)
    rng = np.random.default_rng(0)
    for _ in range(_PASSES):
        for batch in np.array_split(rng.permutation(count), min(_BATCHES, count)):
            cued = inputs[batch]
            misses = _logistic(cued @ weights + biases + heard[batch].toarray()) - said[batch].toarray()
            gradient = cued.T @ misses + _DECAY / _BATCHES * weights
            squares += gradient * gradient
            weights -= _STEP * gradient / np.sqrt(squares)
    weights[0] += biases
    return Evidence(refs.vocabulary, states, KeyIndex.build(keys.take(examples.take(kept))), columns, weights)


def _cues(lists: Lists, vocabulary: Vocabulary, states: tuple[str, ...]) -> tuple[Array, Array, Array]:
    """As (list, key, value), in order of list. The root of a posterior lets faint cues count."""
    sentences, posteriors, groups = lists.sentences.in_vocabulary(vocabulary), lists.posteriors, lists.groups
    hyps = np.arange(len(posteriors)).repeat(lists.sentences.lengths + 1)
    spoken, each = np.flatnonzero(sentences.tokens != END), np.arange(len(groups.sizes))
    hyps = np.concatenate([hyps, hyps.take(spoken)])
    firsts = np.concatenate([sentences.previous(), np.full(len(spoken), _WORD)])
    seconds = np.concatenate([sentences.tokens, sentences.tokens.take(spoken)])
    once = group_rows(hyps, firsts, seconds)[0]
    doubt = groups.sums(-posteriors * np.log(posteriors)) / 2
    owners = np.concatenate([groups.owners.take(hyps.take(once)), each, each, each])
    firsts = np.concatenate([firsts.take(once), np.repeat([_STATE, _DOUBT, _ALWAYS], len(each))])
    seconds = np.concatenate([seconds.take(once), lists.state_numbers(states), np.zeros(2 * len(each), int)])
    squares = np.concatenate(
        [posteriors.take(hyps.take(once)), np.ones(len(each)), doubt**2, np.ones(len(each))]
    )
    examples, cues = group_rows(owners, firsts, seconds)
    values = np.sqrt(np.bincount(cues, squares), dtype=np.float32)
    return owners.take(examples), pair(firsts.take(examples), seconds.take(examples)), values


def _different_words(sentences: Corpus) -> tuple[Array, Array]:
    """As (sentence, word)."""
    rows = np.arange(len(sentences)).repeat(sentences.lengths)
    words = sentences.tokens[sentences.tokens != END]
    once = group_rows(rows, words)[0]
    return rows.take(once), words.take(once)


def _commonest(counts: Array, least: int, most: int) -> Array:
    order = np.argsort(-counts, kind="stable")[:most]
    return order[counts.take(order) >= least]


def _logistic(log_odds: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)
