"""A recognizer's habitual errors, as rules that rewrite what it heard into what was said.

A pattern is a short phrase, perhaps empty, with or without the word on either side and the dialogue state.
A rule gives the odds that the phrase should be another one rather than stay. The odds of all rules that make
the same edit add up, and those of edits with a word between them multiply, as the paths of a transducer do.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fstlm.base.arrays import Array, changes, group_rows, offsets_of, ranges
from fstlm.base.hashing import KeyIndex, distinct
from fstlm.base.parallel import blocks
from fstlm.ngram.classes import records
from fstlm.rescoring.alignment import Edits, spell
from fstlm.rescoring.lists import Lists, heaviest, phrase_hashes
from fstlm.text.corpus import Corpus
from fstlm.text.store import Record
from fstlm.text.vocabulary import END, UNKNOWN, Vocabulary

ANY = -1
LONGEST_HEARD, LONGEST_SAID = 3, 4  # words
LEAST_POSTERIOR = 2e-3  # of a hypothesis that is learned from or rewritten

# Each kind of pattern: whether it looks at the left word, the right word and the state; and its share.
_LOOKS = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0], [1, 1, 1]])
_SHARES = np.array([0.025, 0.05, 0.05, 0.15, 0.3])
_PRIOR_COUNT = 0.2  # of times that a phrase was right, so that no odds are infinite
_RULES_PER_PATTERN = 12
_LEAST_ODDS = 2e-4  # of a rule, times the posterior of the hypothesis that it would rewrite
_SPREAD = np.array([0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93, 0xC2B2AE3D27D4EB4F], np.uint64)
_ARRAYS = ("offsets", "heard", "contexts", "said", "odds")


@dataclass(frozen=True, eq=False)
class Confusions:
    """Patterns, each with its rules from the likeliest down."""

    phrases: Corpus
    states: tuple[str, ...]
    index: KeyIndex  # of the patterns
    offsets: Array  # where each pattern's rules start, and where the last one's stop
    heard: Array  # each pattern's phrase
    contexts: Array  # each pattern's left word, right word and state (counted from 1), or ANY
    said: Array  # each rule's phrase
    odds: Array

    @classmethod
    def from_record(cls, record: Record) -> "Confusions":
        vocabulary, index = records.vocabulary(record["vocabulary"]), records.key_index(record)
        phrases = Corpus(vocabulary, records.indexes(record["phrases"], len(vocabulary), least=END))
        states, count = records.names(record["states"]), len(index.keys)
        odds = records.numbers(record["odds"], 0)
        offsets = records.indexes(record["offsets"], len(odds) + 1, count + 1)
        records.require(offsets[0] == 0 and offsets[-1] == len(odds) and (np.diff(offsets) > 0).all())
        stops = len(vocabulary), len(vocabulary), len(states) + 1
        for column, stop in zip(record["contexts"].T, stops, strict=True):
            records.indexes(column, stop, count, ANY)
        heard = records.indexes(record["heard"], len(phrases), count)
        said = records.indexes(record["said"], len(phrases), len(odds))
        confusions = cls(phrases, states, index, offsets, heard, record["contexts"], said, odds)
        records.require(odds.all() and (np.diff(confusions._falling) >= 0).all())
        return confusions

    def to_record(self) -> Record:
        words = {"vocabulary": self.vocabulary.to_record(), "phrases": self.phrases.tokens}
        index = {"keys": self.index.keys, "table": self.index.table}
        return {**words, "states": self.states, **index, **{name: getattr(self, name) for name in _ARRAYS}}

    def __repr__(self) -> str:
        return f"<Confusions with {len(self.odds):,} rules>"

    @property
    def vocabulary(self) -> Vocabulary:
        return self.phrases.vocabulary

    @cached_property
    def patterns(self) -> Array:
        """The pattern of each rule."""
        return np.arange(len(self.heard)).repeat(np.diff(self.offsets))

    def edits(self, lists: Lists) -> tuple[Array, Array, Array, Array, Array]:
        """Each edit worth trying, as (hypothesis, first token, number of tokens, phrase said, odds)."""
        sites = _Sites(lists, self.vocabulary, self.states)
        starts, lengths = sites.all()
        patterns = self.index.find(sites.keys(starts, lengths).ravel())
        matches = np.flatnonzero(patterns >= 0)
        patterns, matches = patterns.take(matches), matches % max(len(starts), 1)
        least = _LEAST_ODDS / sites.posteriors.take(starts.take(matches))
        firsts = self.offsets.take(patterns)
        counts = self._falling.searchsorted(patterns + _falling(least), "right") - firsts
        rules, matches = ranges(firsts, counts), matches.repeat(counts)
        examples, edits = group_rows(matches, self.said.take(rules))
        starts, lengths = starts.take(matches.take(examples)), lengths.take(matches.take(examples))
        said, odds = self.said.take(rules.take(examples)), np.bincount(edits, self.odds.take(rules))
        return sites.hyps.take(starts), starts, lengths, said, odds

    @cached_property
    def _falling(self) -> Array:
        return self.patterns + _falling(self.odds.astype(np.float64))


def _falling(odds: Array) -> Array:
    """Between 0 and 1, and rising as the odds fall."""
    return 0.9 / (1 + odds)


def learn_confusions(lists: Lists, refs: Corpus, states: tuple[str, ...]) -> Confusions:
    """From one reference for each list, in its vocabulary. A hypothesis counts as much as its posterior."""
    sites = _Sites(lists, refs.vocabulary, states)
    likely = np.flatnonzero(lists.posteriors >= LEAST_POSTERIOR)
    owners = lists.groups.owners.take(likely)
    spelled_refs, spelled = spell(refs, lists.sentences)
    pairs, ref_starts, ref_stops, starts, stops = Edits.between(
        spelled_refs.take(owners), spelled.take(likely)
    ).runs()
    lengths, ref_lengths = stops - starts, ref_stops - ref_starts
    starts = starts + lists.sentences.offsets.take(likely.take(pairs))
    ref_starts = ref_starts + refs.offsets.take(owners.take(pairs))
    wrong = np.zeros(2 * len(sites.tokens), bool)  # the gap before each token, and the token
    wrong[ranges(2 * starts, 2 * lengths + 1)] = True

    unknown = offsets_of(refs.tokens == UNKNOWN)
    usable = (lengths <= LONGEST_HEARD) & (ref_lengths <= LONGEST_SAID)
    usable &= unknown.take(ref_starts) == unknown.take(ref_starts + ref_lengths)
    starts, lengths = starts[usable], lengths[usable]
    phrases, numbers = _distinct_phrases(
        Corpus(refs.vocabulary, np.concatenate([sites.tokens, refs.tokens])),
        np.concatenate([starts, len(sites.tokens) + ref_starts[usable]]),
        np.concatenate([lengths, ref_lengths[usable]]),
    )
    heard, said = np.split(numbers, 2)

    # Each error counts once for each kind of pattern.
    kinds, errors = np.divmod(np.arange(len(_SHARES) * len(starts)), max(len(starts), 1))
    keys = sites.keys(starts, lengths).ravel()
    examples, patterns = distinct(keys)
    index = KeyIndex.build(keys.take(examples))
    right = _times_right(sites, index, wrong)
    weights = _SHARES.take(kinds) * sites.posteriors.take(starts.take(errors))
    firsts, rules = group_rows(patterns, said.take(errors))
    patterns, said = patterns.take(firsts), said.take(errors.take(firsts))
    odds = np.bincount(rules, weights) / (right.take(patterns) + _PRIOR_COUNT)
    kept = heaviest(patterns, odds, _RULES_PER_PATTERN)
    kept = kept[odds.take(kept) >= _LEAST_ODDS]
    opens = changes(patterns.take(kept))
    examples = examples.take(patterns.take(kept)[opens])
    looks, errors = _LOOKS.take(kinds.take(examples), axis=0), errors.take(examples)
    contexts = np.where(looks, sites.contexts(starts, lengths).T.take(errors, axis=0), ANY)
    return Confusions(
        phrases,
        states,
        KeyIndex.build(keys.take(examples)),
        np.append(np.flatnonzero(opens), len(kept)),
        heard.take(errors),
        contexts.astype(np.int32),
        said.take(kept),
        odds.take(kept).astype(np.float32),
    )


def _distinct_phrases(corpus: Corpus, starts: Array, lengths: Array) -> tuple[Corpus, Array]:
    examples, numbers = distinct(phrase_hashes(corpus.tokens, starts, lengths))
    words = corpus.tokens.take(ranges(starts.take(examples), lengths.take(examples)))
    return Corpus.from_words(corpus.vocabulary, words, lengths.take(examples)), numbers


def _times_right(sites: "_Sites", index: KeyIndex, wrong: Array) -> Array:
    """How often each pattern's phrase, and the gaps at its ends, needed no edit."""
    starts, lengths = sites.all()
    faults = offsets_of(wrong)
    is_right = faults.take(2 * starts) == faults.take(2 * (starts + lengths) + 1)
    starts, lengths = starts[is_right], lengths[is_right]
    counts = np.zeros(len(index.keys) + 1)
    for block in blocks(0, len(starts)):
        patterns = index.find(sites.keys(starts[block], lengths[block]).ravel())
        weights = np.tile(sites.posteriors.take(starts[block]), len(_SHARES))
        counts += np.bincount(patterns + 1, weights, len(counts))
    return counts[1:]


class _Sites:
    """The places in hypotheses where a pattern can match, each as a first token and a number of tokens."""

    def __init__(self, lists: Lists, vocabulary: Vocabulary, states: tuple[str, ...]) -> None:
        sentences = lists.sentences.in_vocabulary(vocabulary)
        self.tokens, self.previous = sentences.tokens, sentences.previous()
        self.hyps = np.arange(len(lists.sentences)).repeat(lists.sentences.lengths + 1)
        self.posteriors = lists.posteriors.take(self.hyps)
        self.states = lists.state_numbers(states).take(lists.groups.owners).take(self.hyps)
        self.room = np.flatnonzero(self.tokens == END).take(self.hyps) - np.arange(len(self.tokens))

    def all(self) -> tuple[Array, Array]:
        counts = (np.minimum(self.room, LONGEST_HEARD) + 1) * (self.posteriors >= LEAST_POSTERIOR)
        return np.arange(len(counts)).repeat(counts), ranges(np.zeros_like(counts), counts)

    def contexts(self, starts: Array, lengths: Array) -> Array:
        around = self.previous.take(starts), self.tokens.take(starts + lengths)
        return np.stack([*around, self.states.take(starts)])

    def keys(self, starts: Array, lengths: Array) -> Array:
        """A row for each kind of pattern."""
        left, right, state = (self.contexts(starts, lengths) + 1).astype(np.uint64) * _SPREAD[:, None]
        phrase = phrase_hashes(self.tokens, starts, lengths)
        both = phrase + left + right
        return np.stack([phrase, phrase + left, phrase + right, both, both + state])
