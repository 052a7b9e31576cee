"""A model for each dialogue state, kept as one general model and the small parts that are mixed into it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array, ranges
from fstlm.base.errors import FstlmError, did_you_mean
from fstlm.dialogue.utterances import rows_by_state
from fstlm.ngram.classes import records
from fstlm.ngram.classes.model import ClassModel
from fstlm.ngram.classes.networks import network_from_record, network_record, splice
from fstlm.ngram.mixing import normalized, spread
from fstlm.ngram.model import Model
from fstlm.ngram.normalization import power10
from fstlm.ngram.trie import unigram
from fstlm.text.corpus import Corpus
from fstlm.text.store import Record
from fstlm.text.vocabulary import BEGIN, Vocabulary
from fstlm.verbs import stored
from fstlm.wfst.network import Network

if TYPE_CHECKING:
    import pynini

_KEPT_NGRAMS = 1 << 26  # in all the states that stay mixed in memory


class Blend(NamedTuple):
    """One state's mixture. The first weight is the general model's, and one follows for each part."""

    parts: list[str]
    opening: list[float]  # for a sentence's first word, which depends most on the state
    later: list[float]


@dataclass(frozen=True, eq=False)
class StateModel:
    """As a `LanguageModel` this is the general model, whose trie holds every n-gram of every part.

    A state's model is new values on that same trie, worked out when the state is first used.
    """

    general: Model | ClassModel
    parts: Mapping[str, Model] = field(repr=False)
    blends: Mapping[str, Blend] = field(repr=False)
    grammars: Mapping[str | None, Network] = field(repr=False)  # with class tokens

    @classmethod
    def from_record(cls, record: Record) -> "StateModel":
        parts = {name: Model.from_record(part) for name, part in record["parts"]}
        blends = {state: Blend(*blend) for state, blend in record["blends"]}
        grammars = {state: network_from_record(network) for state, network in record["grammars"]}
        general = stored.from_record(record["general"])
        records.names([*blends, *(state for state in grammars if state is not None)])
        records.require(isinstance(general, Model | ClassModel))
        for blend in blends.values():
            records.require(parts.keys() >= set(records.names(blend.parts)))
            weights = records.numbers([blend.opening, blend.later], 0, 1.001, (2, 1 + len(blend.parts)))
            records.require(np.allclose(weights.sum(axis=1), 1))
        return cls(general, parts, blends, grammars)

    def to_record(self) -> Record:
        return {
            "general": stored.to_record(self.general),
            "parts": [[name, part.to_record()] for name, part in self.parts.items()],
            "blends": list(self.blends.items()),
            "grammars": [[state, network_record(network)] for state, network in self.grammars.items()],
        }

    def __repr__(self) -> str:
        return f"<StateModel of {self.general!r} and {len(self.blends)} states>"

    def describe(self) -> Record:
        with_grammar = [state for state in self.grammars if state is not None]
        return {**self.general.describe(), "states": list(self.states), "states_with_grammar": with_grammar}

    @property
    def states(self) -> tuple[str, ...]:
        return tuple(self.blends)

    def for_state(self, name: str | None) -> Model | ClassModel:
        """The general model serves None, and any state that was not seen in training."""
        if name is None:
            return self.general
        if name not in self.blends:
            if name not in self._unseen:
                self._unseen.add(name)
                hint = did_you_mean(name, self.blends)
                progress.note(
                    str(FstlmError(f"the state {name} is new, and gets the general model", None, hint))
                )
            return self.general
        model = self._mixed.pop(name, None) or self._mix(self.blends[name])
        for oldest in list(self._mixed)[: -max(_KEPT_NGRAMS // len(self._ngrams.trie), 1)]:
            self._mixed.pop(oldest, None)
        self._mixed[name] = model
        return model

    def weighted(self, weights: Mapping[str, float]) -> Model | ClassModel:
        """A mixture of states, for a turn in which several may come. Nothing is counted or indexed again.

        The general model gets what the weights leave of 1. If they add up to more, they are relative.
        """
        for name, weight in weights.items():
            if name not in self.blends:
                remedy = did_you_mean(name, self.blends, f"the states include {', '.join(self.states[:5])}")
                raise FstlmError(f"there is no state {name}", remedy=remedy)
            if not 0 <= weight < np.inf:
                raise FstlmError(f"the weight of {name} is {weight}", remedy="give one from 0 to 1")
        total = sum(weights.values())
        mixed = max(1 - total, 0) * power10(self._ngrams.ngram_log10_probs)
        for name, weight in weights.items():
            if weight:
                mixed += weight / max(total, 1) * power10(_ngrams_of(self.for_state(name)).ngram_log10_probs)
        return self._with_probabilities(mixed)

    def log10_probs_in_states(self, corpus: Corpus, states: Sequence[str | None]) -> Array:
        """Of each token, under the model of its sentence's state."""
        if len(states) != len(corpus):
            raise FstlmError(f"{len(states):,} states were given for {len(corpus):,} sentences")
        if len(distinct := set(states)) == 1:
            return self.for_state(distinct.pop()).log10_probs(corpus)
        log10_probs, sizes = np.zeros(len(corpus.tokens)), corpus.lengths + 1
        for state, rows in rows_by_state(states).items():
            tokens = ranges(corpus.offsets.take(rows), sizes.take(rows))
            own = Corpus(corpus.vocabulary, corpus.tokens.take(tokens))
            log10_probs[tokens] = self.for_state(state).log10_probs(own)
        return log10_probs

    def grammar_for(self, state: str | None) -> Network | None:
        """The state's part of the given grammar, or else its induced one. For None, all the given grammar."""
        if state in self.grammars and state not in self._spliced:
            network, classes = self.grammars[state], getattr(self.general, "classes", None)
            used = [token for token in classes.tokens if token in network.vocabulary] if classes else []
            inner = {token: classes.networks[token] for token in used} if classes else {}
            self._spliced[state] = splice(network, inner) if inner else network
        return self._spliced.get(state)

    @property
    def vocabulary(self) -> Vocabulary:
        return self.general.vocabulary

    @property
    def spoken_vocabulary(self) -> Vocabulary:
        """Without class tokens."""
        return self.general.spoken_vocabulary

    @property
    def order(self) -> int:
        return self.general.order

    @property
    def start(self) -> int:
        return self.general.start

    def log10_probs(self, corpus: Corpus) -> Array:
        return self.general.log10_probs(corpus)

    def expand(self, states: Array, words: Array) -> tuple[Array, Array, Array]:
        return self.general.expand(states, words)

    def sample(self, count: int, rng: np.random.Generator) -> Corpus:
        return self.general.sample(count, rng)

    def to_network(self) -> Network:
        return self.general.to_network()

    def to_word_model(self) -> Model:
        return self.general.to_word_model()

    def to_fst(self, arc_type: str = "standard") -> "pynini.Fst":
        return self.general.to_fst(arc_type)

    def _mix(self, blend: Blend) -> Model | ClassModel:
        trie = self._ngrams.trie
        openings = slice(*np.searchsorted(trie.keys, (unigram(BEGIN) + np.arange(2)) << 32))
        parts = (
            spread(part, trie, trie.locate(part.trie)) for part in map(self.parts.__getitem__, blend.parts)
        )
        mixed = np.zeros(len(trie))
        for model, opening, later in zip([self._ngrams, *parts], blend.opening, blend.later, strict=True):
            probabilities = power10(model.ngram_log10_probs)
            mixed += later * probabilities
            mixed[openings] += (opening - later) * probabilities[openings]
        return self._with_probabilities(mixed)

    def _with_probabilities(self, probabilities: Array) -> Model | ClassModel:
        ngrams = normalized(self._ngrams.trie, np.log10(np.maximum(probabilities, 1e-100)))
        return ngrams if isinstance(self.general, Model) else replace(self.general, ngrams=ngrams)

    @property
    def _ngrams(self) -> Model:
        return _ngrams_of(self.general)

    @cached_property
    def _mixed(self) -> dict[str, Model | ClassModel]:
        """The states in use, with the latest last."""
        return {}

    @cached_property
    def _spliced(self) -> dict[str | None, Network]:
        return {}

    @cached_property
    def _unseen(self) -> set[str]:
        return set()


def _ngrams_of(model: Model | ClassModel) -> Model:
    return model if isinstance(model, Model) else model.ngrams
