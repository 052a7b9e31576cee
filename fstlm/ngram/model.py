"""The n-gram model: a backoff WFST held in arrays."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from fstlm.base.arrays import Array
from fstlm.ngram.trie import ROOT, Trie, unigram
from fstlm.text.corpus import Corpus
from fstlm.text.store import Record
from fstlm.text.vocabulary import BEGIN, END, UNKNOWN, Vocabulary

if TYPE_CHECKING:
    import pynini

    from fstlm.ngram.sampling import Sampler
    from fstlm.wfst.network import Network

NEVER = -99.0  # ARPA's log10 of zero
CLOSED = -100.0  # what an unknown word pays in a model without <unk>, as in KenLM


@runtime_checkable
class LanguageModel(Protocol):
    """What scoring, sampling, composition and rescoring ask of any kind of model."""

    @property
    def vocabulary(self) -> Vocabulary: ...

    @property
    def spoken_vocabulary(self) -> Vocabulary:
        """The vocabulary without class tokens."""

    @property
    def start(self) -> int:
        """The state at the start of a sentence."""

    def log10_probs(self, corpus: Corpus) -> Array:
        """Of each token, given those before it in its sentence. The corpus may have any vocabulary."""

    def expand(self, states: Array, words: Array) -> tuple[Array, Array, Array]:
        """Each way to read a word in its state, as (row of the input, log10 probability, next state)."""

    def sample(self, count: int, rng: "np.random.Generator") -> Corpus: ...

    def to_network(self) -> "Network":
        """The model with its backoff as epsilon arcs, as recognizers take it."""

    def to_word_model(self) -> "Model":
        """The nearest plain backoff model, which ARPA can hold."""

    def describe(self) -> Record:
        """Figures for `info`."""


@dataclass(frozen=True, eq=False)
class Model:
    """Histories are states, n-grams are arcs, and backoff weights are failure arcs to `trie.suffixes`.

    A state is a node of the trie. Values are float32 log10: a probability for every node, and a backoff
    weight for every node below the highest order, which is 0 for the root and after `</s>`.
    """

    trie: Trie
    ngram_log10_probs: Array = field(repr=False)
    log10_backoffs: Array = field(repr=False)

    @classmethod
    def from_record(cls, record: Record) -> "Model":
        return cls(Trie.from_record(record["trie"]), record["log10_probs"], record["log10_backoffs"])

    def to_record(self) -> Record:
        arrays = {"log10_probs": self.ngram_log10_probs, "log10_backoffs": self.log10_backoffs}
        return {"trie": self.trie.to_record(), **arrays}

    def __repr__(self) -> str:
        return f"<Model with {' + '.join(f'{size:,}' for size in self.trie.sizes)} n-grams>"

    @property
    def vocabulary(self) -> Vocabulary:
        return self.trie.vocabulary

    @property
    def spoken_vocabulary(self) -> Vocabulary:
        return self.vocabulary

    @property
    def order(self) -> int:
        return self.trie.order

    @property
    def is_open(self) -> bool:
        """Whether unknown words have a probability."""
        return bool(self.ngram_log10_probs[unigram(UNKNOWN)] > NEVER)

    @property
    def start(self) -> int:
        return int(unigram(BEGIN)) if self.order > 1 else ROOT

    def describe(self) -> Record:
        words = len(self.vocabulary) - UNKNOWN - 1
        return {
            "order": self.order,
            "words": words,
            "ngrams": self.trie.sizes,
            "open_vocabulary": self.is_open,
        }

    def log10_probs(self, corpus: Corpus) -> Array:
        return self.match(corpus)[0]

    def match(self, corpus: Corpus) -> tuple[Array, Array]:
        """Each token's log10 probability, and the order of the longest n-gram that ends in it.

        All the tokens advance one order at a time, so the length of the sentences does not matter.
        """
        corpus = corpus.in_vocabulary(self.vocabulary)
        log10_probs = self.ngram_log10_probs.take(unigram(corpus.tokens))
        orders = np.ones(len(log10_probs), np.int8)
        histories, words, positions = unigram(corpus.previous()), corpus.tokens, np.arange(len(orders))
        for order in range(2, self.order + 1):
            nodes = self.trie.find(histories, words)
            missed, found = np.flatnonzero(nodes < 0), np.flatnonzero(nodes >= 0)
            log10_probs[positions.take(missed)] += self.log10_backoffs.take(histories.take(missed))
            nodes, positions = nodes.take(found), positions.take(found)
            log10_probs[positions], orders[positions] = self.ngram_log10_probs.take(nodes), order
            if order < self.order:
                going_on = np.flatnonzero(words.take(found) != END)
                histories, positions = nodes.take(going_on), positions.take(going_on) + 1
                words = corpus.tokens.take(positions)
        return log10_probs, orders

    def lookup(self, states: Array, words: Array) -> tuple[Array, Array]:
        """Each word's log10 probability in its state, following failure arcs, and the n-gram that gave it."""
        nodes = self.trie.find(states, words)
        backoffs = np.zeros(len(nodes))
        rows = np.flatnonzero(nodes < 0)
        states = states.take(rows)
        for _ in range(self.order - 1):
            backoffs[rows] += self.log10_backoffs.take(states)
            states = self.trie.suffixes.take(states)
            nodes[rows] = found = self.trie.find(states, words.take(rows))
            rows, states = rows[found < 0], states[found < 0]
        return backoffs + self.ngram_log10_probs.take(nodes), nodes

    def state_after(self, nodes: Array) -> Array:
        """The state that each n-gram leads to: itself, or its suffix if it is of the highest order."""
        return np.where(nodes < self.trie.history_count, nodes, self.trie.suffixes.take(nodes))

    def step(self, states: Array, words: Array) -> tuple[Array, Array]:
        """Each word's log10 probability in its state, and the state that it leads to."""
        log10_probs, nodes = self.lookup(states, words)
        return log10_probs, self.state_after(nodes)

    def expand(self, states: Array, words: Array) -> tuple[Array, Array, Array]:
        log10_probs, next_states = self.step(states, words)
        return np.arange(len(states)), log10_probs, next_states.astype(np.int64)

    def sample(self, count: int, rng: "np.random.Generator") -> Corpus:
        return self._sampler.sample(count, rng)

    @cached_property
    def _sampler(self) -> "Sampler":
        from fstlm.ngram.sampling import Sampler

        return Sampler(self)

    def to_network(self) -> "Network":
        from fstlm.ngram.networks import to_network

        return to_network(self)

    def to_word_model(self) -> "Model":
        return self

    def to_fst(self, arc_type: str = "standard") -> "pynini.Fst":
        """With backoff as epsilon arcs, and the words as symbol tables."""
        return self.to_network().to_fst(arc_type)
