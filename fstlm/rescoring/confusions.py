"""A recognizer's habitual errors, as weighted rules that rewrite what it heard into what was said.

This is the channel model of noisy-channel error correction. A *pattern* is a short phrase, perhaps empty,
with or without the word on either side and the dialogue state. A *rule* gives the odds that its pattern's
phrase should be another phrase rather than stay. The odds of all rules that make the same *edit* add up, and
those of edits with a word between them multiply, as the paths of a transducer do in the log semiring.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fstlm.base.arrays import Array, changes, group_rows, ranges
from fstlm.base.errors import FstlmError
from fstlm.base.hashing import ByteSpans, KeyIndex, SpanIndex, hash_spans
from fstlm.rescoring.lists import Lists
from fstlm.rescoring.settings import CONFUSIONS, ConfusionSettings
from fstlm.text.corpus import Corpus
from fstlm.text.store import Record, checks
from fstlm.text.vocabulary import END, Vocabulary

ANY = -1  # in place of a context that a pattern does not look at

# The kinds of pattern: whether each looks at the left word, the right word and the state.
KINDS = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0], [1, 1, 1]])


class Spans(NamedTuple):
    """Stretches of a corpus's tokens. An empty one is the gap before its start."""

    starts: Array
    lengths: Array

    def take(self, rows: Array | slice) -> "Spans":
        return Spans(self.starts[rows], self.lengths[rows])

    def bytes_in(self, tokens: Array) -> ByteSpans:
        return ByteSpans(tokens.tobytes(), self.starts * tokens.itemsize, self.lengths * tokens.itemsize)


class Rewrites(NamedTuple):
    """Edits that could be made to hypotheses, a row for each."""

    hyps: Array
    starts: Array  # the span of the lists' tokens that is replaced
    stops: Array
    said: Array  # the phrase that replaces it
    odds: Array


class Heard:
    """The tokens of hypotheses, each with what a pattern needs to know about it. Arrays are `(tokens,)`."""

    def __init__(self, lists: Lists, vocabulary: Vocabulary, states: tuple[str, ...]) -> None:
        sentences = lists.sentences.in_vocabulary(vocabulary)
        self.tokens, self.previous = sentences.tokens, sentences.previous()
        self.hyps = np.arange(len(lists.sentences)).repeat(lists.sentences.lengths + 1)
        self.posteriors = lists.posteriors.take(self.hyps)
        self.states = lists.state_numbers(states).take(lists.groups.owners).take(self.hyps)

    def spans(self, settings: ConfusionSettings) -> Spans:
        """Every span that is short enough for a pattern, in the hypotheses that are likely enough."""
        words_left = np.flatnonzero(self.tokens == END).take(self.hyps) - np.arange(len(self.tokens))
        counts = np.minimum(words_left, settings.longest_heard) + 1
        counts *= self.posteriors >= settings.least_posterior
        return Spans(np.arange(len(counts)).repeat(counts), ranges(np.zeros_like(counts), counts))

    def contexts(self, spans: Spans) -> Array:
        """`(spans, 3)`: the left word, the right word and the state."""
        around = self.previous.take(spans.starts), self.tokens.take(spans.starts + spans.lengths)
        return np.column_stack([*around, self.states.take(spans.starts)])


class PatternKeys:
    """Numbers every possible pattern, so that two are the same exactly if their numbers are.

    The digits of the number are the phrase, and each context plus 1, which makes ANY the digit 0.
    """

    def __init__(self, phrases: Corpus, states: tuple[str, ...]) -> None:
        words, contexts = len(phrases.vocabulary) + 1, len(states) + 2
        if len(phrases) * words * words * contexts >= 2**63:
            raise FstlmError("the confusions have too many words and states", remedy="learn from fewer turns")
        self._phrase_place = words * words * contexts
        self._places = np.array([words * contexts, contexts, 1])
        spans = Spans(phrases.offsets[:-1], phrases.lengths).bytes_in(phrases.tokens)
        self._phrases = SpanIndex.build(spans, hash_spans(*spans))

    def of(self, phrases: Array, contexts: Array) -> Array:
        """Of patterns, given as `(n,)` and `(n, 3)`."""
        return phrases.astype(np.int64) * self._phrase_place + (contexts + 1) @ self._places

    def of_each_kind(self, phrases: Array, contexts: Array) -> Array:
        """`(kinds, n)`: of the patterns that match these phrases in these contexts."""
        left, right, state = (contexts.T + 1) * self._places[:, None]
        alone = phrases.astype(np.int64) * self._phrase_place
        between = alone + left + right
        return np.stack([alone, alone + left, alone + right, between, between + state])  # as in KINDS

    def in_spans(self, heard: Heard, spans: Spans) -> tuple[Spans, Array]:
        """The spans that hold one of the phrases, and `of_each_kind` for them."""
        wanted = spans.bytes_in(heard.tokens)
        phrases = self._phrases.find(wanted, hash_spans(*wanted))
        found = np.flatnonzero(phrases >= 0)
        spans = spans.take(found)
        return spans, self.of_each_kind(phrases.take(found), heard.contexts(spans))


@dataclass(frozen=True, eq=False)
class Confusions:
    """Patterns, each with its rules from the likeliest down."""

    phrases: Corpus  # all different
    states: tuple[str, ...]
    heard: Array  # (patterns,) the phrase of each
    contexts: Array  # (patterns, 3) the left word, the right word and the state (from 1; 0 for none), or ANY
    offsets: Array  # (patterns + 1,) where the rules of each start
    said: Array  # (rules,) the phrase of each
    odds: Array  # (rules,)
    settings: ConfusionSettings = CONFUSIONS

    @classmethod
    def from_record(cls, record: Record) -> "Confusions":
        vocabulary, states = checks.vocabulary(record["vocabulary"]), checks.names(record["states"])
        phrases = Corpus(vocabulary, checks.indexes(record["phrases"], len(vocabulary), least=END))
        heard, odds = checks.indexes(record["heard"], len(phrases)), checks.numbers(record["odds"], 0)
        said = checks.indexes(record["said"], len(phrases), len(odds))
        offsets = checks.indexes(record["offsets"], len(odds) + 1, len(heard) + 1)
        checks.require(offsets[0] == 0 and offsets[-1] == len(odds) and (np.diff(offsets) > 0).all())
        stops = len(vocabulary), len(vocabulary), len(states) + 1
        for column, stop in zip(record["contexts"].T, stops, strict=True):
            checks.indexes(column, stop, len(heard), ANY)
        settings = ConfusionSettings.from_record(record["settings"])
        confusions = cls(phrases, states, heard, record["contexts"], offsets, said, odds, settings)
        checks.require(odds.all() and (np.diff(confusions._rule_order) >= 0).all())
        checks.require(changes(np.sort(confusions._index.keys)).all())
        return confusions

    def to_record(self) -> Record:
        words = {"vocabulary": self.vocabulary.to_record(), "phrases": self.phrases.tokens}
        patterns = {"states": self.states, "heard": self.heard, "contexts": self.contexts}
        rules = {"offsets": self.offsets, "said": self.said, "odds": self.odds}
        return {**words, **patterns, **rules, "settings": self.settings.to_record()}

    def __repr__(self) -> str:
        return f"<Confusions with {len(self.odds):,} rules>"

    @property
    def vocabulary(self) -> Vocabulary:
        return self.phrases.vocabulary

    @cached_property
    def patterns(self) -> Array:
        """The pattern of each rule."""
        return np.arange(len(self.heard)).repeat(np.diff(self.offsets))

    def rewrites(self, lists: Lists) -> Rewrites:
        """Each edit worth trying, in order of place, with the summed odds of the rules that make it."""
        heard = Heard(lists, self.vocabulary, self.states)
        spans, keys = self._keys.in_spans(heard, heard.spans(self.settings))
        patterns = self._index.find(keys.ravel())
        matches = np.flatnonzero(patterns >= 0)
        patterns, places = patterns.take(matches), matches % max(len(spans.starts), 1)

        least_odds = self.settings.least_odds / heard.posteriors.take(spans.starts.take(places))
        firsts = self.offsets.take(patterns)
        counts = self._rule_order.searchsorted(_sort_key(patterns, least_odds), "right") - firsts
        rules, places = ranges(firsts, counts), places.repeat(counts)

        examples, edits = group_rows(places, self.said.take(rules))
        starts, lengths = spans.take(places.take(examples))
        said, odds = self.said.take(rules.take(examples)), np.bincount(edits, self.odds.take(rules))
        return Rewrites(heard.hyps.take(starts), starts, starts + lengths, said, odds)

    @cached_property
    def _keys(self) -> PatternKeys:
        return PatternKeys(self.phrases, self.states)

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex.build(self._keys.of(self.heard, self.contexts))

    @cached_property
    def _rule_order(self) -> Array:
        return _sort_key(self.patterns, self.odds.astype(np.float64))


def _sort_key(patterns: Array, odds: Array) -> Array:
    """Rises with the pattern, and within it as the odds fall, so one search finds its strong rules."""
    return patterns + 0.9 / (1 + odds)
