"""The n-gram model: a backoff WFST held in arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from fstlm.base.arrays import Array
from fstlm.base.errors import Finding
from fstlm.ngram.backoff import CLOSED, NEVER, BackoffNgrams
from fstlm.ngram.trie import Trie
from fstlm.text.corpus import Corpus
from fstlm.text.store import Record
from fstlm.text.vocabulary import MARKERS, Vocabulary

if TYPE_CHECKING:
    import pynini

    from fstlm.ngram.sampling import Sampler
    from fstlm.wfst.network import Network

__all__ = ["CLOSED", "NEVER", "LanguageModel", "Model"]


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
class Model(BackoffNgrams):
    """A backoff n-gram model, as an ARPA file holds one."""

    name: str = ""  # of the file that it was read from, for messages
    repairs: tuple[Finding, ...] = ()  # what reading that file had to mend, for `check`

    @classmethod
    def from_record(cls, record: Record) -> "Model":
        return cls(Trie.from_record(record["trie"]), record["log10_probs"], record["log10_backoffs"])

    def to_record(self) -> Record:
        arrays = {"log10_probs": self.ngram_log10_probs, "log10_backoffs": self.log10_backoffs}
        return {"trie": self.trie.to_record(), **arrays}

    def __repr__(self) -> str:
        return f"<Model with {self.trie.summary}>"

    @property
    def spoken_vocabulary(self) -> Vocabulary:
        return self.vocabulary

    def describe(self) -> Record:
        words = len(self.vocabulary) - len(MARKERS)
        return {
            "order": self.order,
            "words": words,
            "ngrams": self.trie.sizes,
            "open_vocabulary": self.is_open,
        }

    def log10_probs(self, corpus: Corpus) -> Array:
        return self.match(corpus)[0]

    def log10_prob(self, sentence: str) -> float:
        """The log10 probability of a sentence and its end. A word that the model lacks is `<unk>`.

        Example: `model.log10_prob("play some jazz")`. For many sentences, `fstlm.score` is quicker.
        """
        return float(self.log10_probs(Corpus.of([sentence], self.vocabulary)).sum(dtype=np.float64))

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
