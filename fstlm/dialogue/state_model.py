"""A model for each dialogue state, kept as one general model and the small parts that are mixed into it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, cast

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array
from fstlm.base.errors import Finding, FstlmError, did_you_mean
from fstlm.ngram.classes.class_model import ClassModel
from fstlm.ngram.classes.member_networks import network_from_record, network_record, relabeled, splice
from fstlm.ngram.mixing import Component, blend, spread
from fstlm.ngram.model import BackoffModel, Model
from fstlm.ngram.protocol import State
from fstlm.ngram.trie import unigram
from fstlm.text import store
from fstlm.text.corpus import Corpus
from fstlm.text.store import Record, checks
from fstlm.text.vocabulary import BEGIN, Vocabulary
from fstlm.wfst.network import Network

_KEPT_NGRAMS = 1 << 26  # in all the states that stay mixed in memory


class Blend(NamedTuple):
    """One state's weights, as `weighting` finds them: the general model's, and then one for each part."""

    parts: list[str]
    opening: list[float]  # for a sentence's first word, which depends most on the state
    later: list[float]  # for all other words


@dataclass(frozen=True, eq=False)
class StateModel(BackoffModel):
    """As a `LanguageModel` this is the general model, whose trie holds every n-gram of every part.

    A state's model is new values on that same trie, worked out when the state is first used.

    Example:
        >>> model = fstlm.adapt([{"state": "confirm", "ref": "yes"}, {"state": "city", "ref": "oslo"}] * 10)
        >>> model.states
        ('city', 'confirm')
    """

    kind: ClassVar[str] = "state model"
    general: Model | ClassModel
    parts: Mapping[str, Model] = field(repr=False)
    blends: Mapping[str, Blend] = field(repr=False)
    grammars: Mapping[str | None, Network] = field(repr=False)  # with class tokens
    name: str = field(default="<state model>", kw_only=True)

    @classmethod
    def from_record(cls, record: Record) -> "StateModel":
        parts = {name: Model.from_record(part) for name, part in record["parts"]}
        blends = {state: Blend(*fields) for state, fields in record["blends"]}
        grammars = {state: network_from_record(network) for state, network in record["grammars"]}
        general = cast(Model | ClassModel, store.restore(record["general"], Model, ClassModel))
        checks.names([*blends, *(state for state in grammars if state is not None)])
        for own in blends.values():
            checks.require(parts.keys() >= set(checks.names(own.parts)))
            weights = checks.numbers(
                np.array([own.opening, own.later], float), 0, 1.001, (2, 1 + len(own.parts))
            )
            checks.require(np.allclose(weights.sum(axis=1), 1))
        return cls(general, parts, blends, grammars)

    def to_record(self) -> Record:
        return {
            "general": store.record_of(self.general),
            "parts": [[name, part.to_record()] for name, part in self.parts.items()],
            "blends": list(self.blends.items()),
            "grammars": [[state, network_record(network)] for state, network in self.grammars.items()],
        }

    def __repr__(self) -> str:
        return f"<StateModel of {self.general!r} and {len(self.blends)} states>"

    def describe(self) -> Record:
        with_grammar = [state for state in self.grammars if state is not None]
        return {**self.general.describe(), "states": list(self.states), "states_with_grammar": with_grammar}

    def check(self) -> list[Finding]:
        findings = replace(self.general, name=self.name).check()
        for name, part in self.parts.items():
            findings += replace(part, name=f"{self.name}, in the {name}").check()
        return findings

    def respelled(self, spoken: Callable[[str], str]) -> "StateModel":
        """As `Model.respelled`, for every part and grammar. The states keep their names."""
        from fstlm.ngram.respelling import respelled_words

        fixed = self.general.classes.fixed_tokens(spoken) if isinstance(self.general, ClassModel) else []
        grammars = {
            state: relabeled(network, *respelled_words(network.vocabulary, spoken, fixed))
            for state, network in self.grammars.items()
        }
        parts = {name: part.respelled(spoken, fixed) for name, part in self.parts.items()}
        return replace(self, general=self.general.respelled(spoken), parts=parts, grammars=grammars)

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
        # The states that were used longest ago make room.
        for oldest in list(self._mixed)[: -max(_KEPT_NGRAMS // len(self._ngrams.trie), 1)]:
            self._mixed.pop(oldest, None)
        self._mixed[name] = model
        return model

    def weighted(self, weights: Mapping[str, float]) -> Model | ClassModel:
        """A mixture of states, for a turn in which several may come. Nothing is counted or indexed again.

        Args:
            weights: By state. The general model gets what they leave of 1; if nothing, they are relative.

        Example:
            >>> turns = [{"state": "confirm", "ref": "yes"}, {"state": "city", "ref": "oslo"}] * 10
            >>> model = fstlm.adapt(turns)
            >>> model.weighted({"confirm": 0.6, "city": 0.2}).log10_prob("yes") > model.log10_prob("yes")
            True
        """
        for name, weight in weights.items():
            if name not in self.blends:
                remedy = did_you_mean(name, self.blends, f"the states include {', '.join(self.states[:5])}")
                raise FstlmError(f"there is no state {name}", remedy=remedy)
            if not 0 <= weight < np.inf:
                raise FstlmError(f"the weight of {name} is {weight}", remedy="give one from 0 to 1")
        total = sum(weights.values())
        shares: dict[str | None, float] = {None: max(1 - total, 0)}
        shares |= {name: weight / max(total, 1) for name, weight in weights.items() if weight}
        return self._blended((_ngrams_of(self.for_state(name)) for name in shares), shares.values())

    def grammar_for(self, state: str | None) -> Network | None:
        """The state's part of the given grammar, or else its induced one. For None, all the given grammar."""
        if state in self.grammars and state not in self._spliced:
            network = self.grammars[state]
            classes = self.general.classes.networks if isinstance(self.general, ClassModel) else {}
            used = {token: members for token, members in classes.items() if token in network.vocabulary}
            self._spliced[state] = splice(network, used) if used else network
        return self._spliced.get(state)

    # The general model answers the rest.

    @property
    def class_tokens(self) -> tuple[str, ...]:
        return self.general.class_tokens

    def tag(self, corpus: Corpus) -> Corpus:
        return self.general.tag(corpus)

    def class_members(self, corpus: Corpus) -> tuple[Array, Array, Array]:
        return self.general.class_members(corpus)

    @property
    def vocabulary(self) -> Vocabulary:
        return self.general.vocabulary

    @property
    def spoken_vocabulary(self) -> Vocabulary:
        return self.general.spoken_vocabulary

    @property
    def order(self) -> int:
        return self.general.order

    @property
    def start(self) -> int:
        return self.general.start

    def log10_probs(self, corpus: Corpus) -> Array:
        return self.general.log10_probs(corpus)

    def log10_prob(self, sentence: str) -> float:
        return self.general.log10_prob(sentence)

    def advance(self, state: State, word: str) -> tuple[float, State]:
        return self.general.advance(state, word)

    def expand(self, states: Array, words: Array) -> tuple[Array, Array, Array]:
        return self.general.expand(states, words)

    def sample(self, count: int, rng: np.random.Generator) -> Corpus:
        return self.general.sample(count, rng)

    def to_network(self) -> Network:
        return self.general.to_network()

    def to_word_model(self) -> Model:
        return self.general.to_word_model()

    def _mix(self, own: Blend) -> Model | ClassModel:
        """P(w | h) is the weighted sum of the models' P(w | h), with the opening weights where h is `<s>`."""
        trie = self._ngrams.trie
        parts = (self.parts[name] for name in own.parts)
        models = [self._ngrams, *(spread(part, trie, trie.locate(part.trie)) for part in parts)]
        is_opening = np.arange(trie.history_count) == unigram(BEGIN)
        weights = (np.where(is_opening, *pair) for pair in zip(own.opening, own.later, strict=True))
        return self._blended(models, weights)

    def _blended(self, models: Iterable[Model], weights: Iterable[float | Array]) -> Model | ClassModel:
        """The mixture of n-grams that lie on the general model's trie, with its classes."""
        ngrams = replace(blend(self._ngrams.trie, map(Component.of, models), weights), name=self.name)
        return (
            ngrams
            if isinstance(self.general, Model)
            else replace(self.general, ngrams=ngrams, name=self.name)
        )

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
