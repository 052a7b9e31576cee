"""How likely each word is to have been said, going by the whole list and the state.

Every common word w has a logistic regression on the list's *cues*:

    P(w was said) = logistic(trust * sqrt(w's posterior) + sum over cues of weight[cue, w] * value)

The cues are the list's words and word pairs, valued at the root of their posteriors; the dialogue state; the
entropy of the list; and a constant. So a word can be likely though no hypothesis has it.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fstlm.base.arrays import Array, changes, group_rows, offsets_of, pair, ranges
from fstlm.base.hashing import KeyIndex, distinct
from fstlm.rescoring.candidates import Candidates
from fstlm.rescoring.lists import Lists
from fstlm.rescoring.settings import EVIDENCE, EvidenceSettings
from fstlm.text.corpus import Corpus
from fstlm.text.store import Record, checks
from fstlm.text.vocabulary import END, UNKNOWN, Vocabulary

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A cue is a pair of words, or has one of these in place of the first word.
_WORD, _STATE, _ENTROPY, _CONSTANT = -1, -2, -3, -4


class _Cues(NamedTuple):
    """The cues that lists have, a row for each, in order of list."""

    lists: Array
    firsts: Array
    seconds: Array
    values: Array

    @property
    def keys(self) -> Array:
        return pair(self.firsts, self.seconds)


@dataclass(frozen=True, eq=False)
class Evidence:
    vocabulary: Vocabulary
    states: tuple[str, ...]
    cues: KeyIndex  # from a cue's key to its row of weights
    columns: Array  # (vocabulary,) each word's column of weights, or -1 if it has no regression
    weights: Array  # (cues, words with a regression)
    settings: EvidenceSettings = EVIDENCE

    @classmethod
    def from_record(cls, record: Record, vocabulary: Vocabulary, states: tuple[str, ...]) -> "Evidence":
        keys, (_, width) = checks.indexes(record["keys"], 2**62, least=-(2**62)), record["weights"].shape
        checks.require(keys.itemsize == 8 and changes(np.sort(keys)).all() and _CONSTANT << 32 in keys)
        weights = checks.numbers(record["weights"], shape=(len(keys), width))
        columns = checks.indexes(record["columns"], width, len(vocabulary), -1)
        settings = EvidenceSettings.from_record(record["settings"])
        return cls(vocabulary, states, KeyIndex.build(keys), columns, weights, settings)

    def to_record(self) -> Record:
        """Without the words and the states, which are stored with the confusions."""
        arrays = {"keys": self.cues.keys, "columns": self.columns, "weights": self.weights}
        return {**arrays, "settings": self.settings.to_record()}

    def support(self, candidates: Candidates) -> tuple[Array, Array]:
        """The features `heard` and `said`: how many of each candidate's different words should be right.

        `heard` goes by the list's posteriors, and `said` by the regressions, for the words that have one.
        """
        rows, words = _different_words(candidates.sentences)
        own_posteriors = candidates.lists.posteriors.take(candidates.sources) * ~candidates.is_new

        # Each word is judged once for each list.
        owners = candidates.groups.owners.take(rows)
        examples, judgments = group_rows(owners, words)
        owners, words = owners.take(examples), words.take(examples)
        heard = np.bincount(judgments, own_posteriors.take(rows), len(examples))
        if candidates.sentences.vocabulary is not self.vocabulary:
            words = self.vocabulary.ids(candidates.sentences.vocabulary).take(words)
        columns = self.columns.take(words)
        modeled = np.flatnonzero(columns >= 0)
        log_odds = self._log_odds(candidates.lists, owners.take(modeled), columns.take(modeled))
        said = heard.astype(np.float64)
        said[modeled] = _logistic(log_odds + self.settings.trust * np.sqrt(heard.take(modeled)))

        count = len(candidates.sources)
        return np.bincount(rows, heard.take(judgments), count), np.bincount(rows, said.take(judgments), count)

    def _log_odds(self, lists: Lists, owners: Array, columns: Array) -> Array:
        """The sum over the cues, for each pair of a list and a word's column."""
        cues = _cues(lists, self.vocabulary, self.states)
        rows = self.cues.find(cues.keys)
        holders, values, rows = cues.lists[rows >= 0], cues.values[rows >= 0], rows[rows >= 0]
        offsets = offsets_of(np.bincount(holders, minlength=len(lists.turns)))
        sizes = np.diff(offsets).take(owners)  # never 0, because of the constant
        terms = ranges(offsets.take(owners), sizes)
        weights = self.weights.take((rows * self.weights.shape[1]).take(terms) + columns.repeat(sizes))
        return np.add.reduceat(weights * values.take(terms), offsets_of(sizes)[:-1])


def learn_evidence(
    lists: Lists, refs: Corpus, states: tuple[str, ...], settings: EvidenceSettings = EVIDENCE
) -> Evidence:
    """From one reference for each list, in the lists' vocabulary. The result is the same on every run."""
    from scipy.sparse import csr_array

    cues, shape = _cues(lists, refs.vocabulary, states), (len(refs), len(refs.vocabulary))
    examples, numbers = distinct(cues.keys)
    uses = np.bincount(numbers)
    uses[numbers[cues.firsts == _CONSTANT]] += settings.least_cue_count  # so that it is kept, and comes first
    kept = _commonest(uses, settings.least_cue_count, settings.most_cues)
    inputs = csr_array((cues.values, (cues.lists, numbers)), (len(refs), len(examples)))[:, kept]

    is_word, said_words = cues.firsts == _WORD, _different_words(refs)
    heard = csr_array((cues.values[is_word], (cues.lists[is_word], cues.seconds[is_word])), shape)
    said = csr_array((np.ones(len(said_words[0]), np.float32), said_words), shape)
    times_said, times_heard = said.sum(axis=0), heard.power(2).sum(axis=0)
    frequencies = np.maximum(times_said, times_heard) * (np.arange(shape[1]) != UNKNOWN)
    modeled = _commonest(frequencies, settings.least_word_count, settings.most_words)
    columns = np.full(shape[1], -1, np.int32)
    columns[modeled] = np.arange(len(modeled))

    biases = np.log(settings.unheard_share * (times_said.take(modeled) + 0.5) / len(refs), dtype=np.float32)
    trusted = heard[:, modeled] * np.float32(settings.trust)
    weights = _fit_regressions(inputs, trusted, biases, said[:, modeled], settings)
    weights[0] += biases  # the constant's row
    index = KeyIndex.build(cues.keys.take(examples.take(kept)))
    return Evidence(refs.vocabulary, states, index, columns, weights, settings)


def _fit_regressions(
    inputs: "csr_array", trusted: "csr_array", biases: Array, said: "csr_array", settings: EvidenceSettings
) -> Array:
    """The `(cues, words)` weights with which logistic(inputs @ weights + trusted + biases) predicts `said`.

    `inputs` is `(lists, cues)`, and `trusted` and `said` are `(lists, words)`. This is AdaGrad on the log
    loss with an L2 penalty. SciPy has no stochastic optimizer, and on these millions of weights its L-BFGS-B
    takes many times the time and memory, for no fewer errors on dev.
    """
    weights = np.zeros((inputs.shape[1], len(biases)), np.float32)
    squares = np.full_like(weights, settings.first_squares)
    rng, count = np.random.default_rng(0), inputs.shape[0]
    for _ in range(settings.passes):
        for batch in np.array_split(rng.permutation(count), min(settings.batches, count)):
            cued = inputs[batch]
            misses = _logistic(cued @ weights + biases + trusted[batch].toarray()) - said[batch].toarray()
            gradient = cued.T @ misses + settings.penalty / settings.batches * weights
            squares += gradient * gradient
            weights -= settings.step * gradient / np.sqrt(squares)
    return weights


def _cues(lists: Lists, vocabulary: Vocabulary, states: tuple[str, ...]) -> _Cues:
    """Each cue is gathered as the square of its value: the root of a posterior lets faint words count."""
    sentences, posteriors, groups = lists.sentences.in_vocabulary(vocabulary), lists.posteriors, lists.groups
    token_hyps = np.arange(len(posteriors)).repeat(lists.sentences.lengths + 1)
    spoken = np.flatnonzero(sentences.tokens != END)

    # The pairs, and then the words. A hypothesis that has one twice counts once.
    hyps = np.concatenate([token_hyps, token_hyps.take(spoken)])
    firsts = np.concatenate([sentences.previous(), np.full(len(spoken), _WORD)])
    seconds = np.concatenate([sentences.tokens, sentences.tokens.take(spoken)])
    once = group_rows(hyps, firsts, seconds)[0]
    hyps, firsts, seconds = hyps.take(once), firsts.take(once), seconds.take(once)

    # The three that every list has.
    each, ones = np.arange(len(groups.sizes)), np.ones(len(groups.sizes))
    half_entropies = groups.sums(-posteriors * np.log(posteriors)) / 2
    owners = np.concatenate([groups.owners.take(hyps), each, each, each])
    firsts = np.concatenate([firsts, np.repeat([_STATE, _ENTROPY, _CONSTANT], len(each))])
    seconds = np.concatenate([seconds, lists.state_numbers(states), np.zeros(2 * len(each), int)])
    squares = np.concatenate([posteriors.take(hyps), ones, half_entropies**2, ones])

    examples, numbers = group_rows(owners, firsts, seconds)
    values = np.sqrt(np.bincount(numbers, squares), dtype=np.float32)
    return _Cues(owners.take(examples), firsts.take(examples), seconds.take(examples), values)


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
    """Without SciPy, whose import a small command should not wait for. tanh cannot overflow."""
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)
