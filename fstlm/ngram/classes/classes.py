"""Classes: named sets of words and phrases, each a stochastic network."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place, did_you_mean
from fstlm.ngram.classes import records, tagging
from fstlm.ngram.classes.learning import Uses, learned
from fstlm.ngram.classes.lexicon import Lexicon, Matches
from fstlm.ngram.classes.networks import as_class, network_from_record, network_record, splice
from fstlm.ngram.classes.readings import Readings
from fstlm.text.corpus import Corpus
from fstlm.text.reading import PLAIN
from fstlm.text.store import Record
from fstlm.text.vocabulary import MARKERS, UNKNOWN, Vocabulary
from fstlm.wfst.network import Network
from fstlm.wfst.optimize import unweighted


def bare(token: str) -> str:
    """A class's name without the marks that toolkits put around it."""
    return token.strip("$@[]<>") or token


def token_for(name: str) -> str:
    """The token of a class that is named after a file or a rule: `$day_of_week` for `day of week`."""
    return "$" + "_".join(PLAIN.words(name)).removeprefix("$")


def _is_token(name: str) -> bool:
    return name.split() == [name] and name not in MARKERS


def _is_class(network: Network) -> bool:
    """Whether it is as `as_class` leaves it."""
    ending = np.exp(-network.final_costs.clip(-1))
    totals = ending + np.bincount(network.sources, np.exp(-network.costs.clip(-1)), network.state_count)
    return (
        not ending[network.start] and bool((network.words > UNKNOWN).all()) and np.allclose(totals, 1, 1e-3)
    )


@dataclass(frozen=True, eq=False)
class Classes:
    """For each class token, a network as `as_class` leaves it. Its words may be other classes' tokens."""

    definitions: Mapping[str, Network]
    weighted: frozenset[str] = frozenset()  # the classes whose weights were given, which `learn` leaves
    name: str = "<classes>"  # for messages

    @classmethod
    def of(
        cls, networks: Mapping[str, Network], weighted: frozenset[str] = frozenset(), name: str = "<classes>"
    ) -> "Classes":
        """From any networks by token. Members that are empty or hold a wildcard are left out."""
        definitions = {}
        for token, network in networks.items():
            if not _is_token(token):
                raise FstlmError(f"{token!r} cannot name a class", Place(name), "use one word")
            if (network.words == UNKNOWN).any():
                progress.note(f"{network.name}: members of {token} that hold a wildcard are left out")
            if (kept := as_class(network, np.arange(len(network.vocabulary)) != UNKNOWN)) is None:
                raise FstlmError(f"the class {token} is empty", Place(network.name), "give it a member")
            definitions[token] = kept
        return cls(definitions, weighted, name)

    @classmethod
    def from_record(cls, record: Record) -> "Classes":
        tokens, networks = records.names(record["tokens"]), list(map(network_from_record, record["networks"]))
        records.require(all(map(_is_token, tokens)) and all(map(_is_class, networks)))
        return cls(dict(zip(tokens, networks, strict=True)), frozenset(records.names(record["weighted"])))

    def to_record(self) -> Record:
        networks = list(map(network_record, self.definitions.values()))
        return {"tokens": list(self.tokens), "networks": networks, "weighted": sorted(self.weighted)}

    def __repr__(self) -> str:
        return f"<Classes {' '.join(self.tokens)}>"

    @cached_property
    def tokens(self) -> tuple[str, ...]:
        return tuple(self.definitions)

    def token_of(self, name: str) -> str:
        """The token of the class that goes by this name, with or without its `$`."""
        if name in self.definitions:
            return name
        for token in self.tokens:
            if bare(token).casefold() == bare(name).casefold():
                return token
        remedy = did_you_mean(name, self.tokens, f"the classes are {', '.join(self.tokens[:10])}")
        raise FstlmError(f"there is no class {name}", remedy=remedy)

    @cached_property
    def inner(self) -> dict[str, list[str]]:
        """For each class, the classes that its members refer to."""
        tokens = Vocabulary.of(self.tokens)
        found = (tokens.ids(network.vocabulary) for network in self.definitions.values())
        return {token: [tokens[one] for one in ids[ids > UNKNOWN]] for token, ids in zip(self.tokens, found)}

    @cached_property
    def networks(self) -> dict[str, Network]:
        """Each class in plain words."""
        networks = dict(self.definitions)
        try:
            for token in TopologicalSorter(self.inner).static_order():
                if used := {other: networks[other] for other in self.inner[token]}:
                    networks[token] = as_class(splice(networks[token], used)) or networks[token]
        except CycleError as error:
            cause = f"a class holds itself: {' in '.join(error.args[1])}"
            raise FstlmError(cause, Place(self.name), "write that class as a grammar") from error
        return networks

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon.of(list(self.networks.values()))

    @property
    def vocabulary(self) -> Vocabulary:
        """The words of all members."""
        return self.lexicon.vocabulary

    def find(self, corpus: Corpus) -> Matches:
        """The members that `tag` replaces."""
        return tagging.find_members(self.lexicon, corpus)

    def tag(self, corpus: Corpus) -> Corpus:
        """With class tokens in place of members: from the left, the longest; of equal ones, the likeliest.

        Tokens that are there already stay. The vocabulary is the corpus's, with every class token added.
        """
        return tagging.with_tokens(corpus, self.find(corpus), self.tokens)

    def read(self, corpus: Corpus) -> Readings:
        """Every reading of the sentences, which any model over these classes can then score."""
        return Readings.of(self.lexicon, corpus)

    def learn(self, corpus: Corpus) -> "Classes":
        """With weights from the members that `tag` finds. No member is lost, and given weights stay."""
        return self.learn_from(Uses.of(corpus, self.find(corpus))[0])

    def learn_from(self, uses: Uses) -> "Classes":
        definitions = dict(self.definitions)
        for number in np.unique(uses.classes):
            if (token := self.tokens[number]) not in self.weighted and not self.inner[token]:
                network = learned(definitions[token], uses.take(uses.classes == number))
                definitions[token] = as_class(network) or definitions[token]
        return replace(self, definitions=definitions)

    def uniform(self) -> "Classes":
        """With all members equally likely. In a class with a loop, each state's choices are."""
        flat = {
            token: as_class(unweighted(network)) or network for token, network in self.definitions.items()
        }
        return replace(self, definitions=flat)

    def updated(self, other: "Classes") -> "Classes":
        """With the other's classes added, in the place of any that have the same token."""
        weighted = self.weighted.difference(other.tokens) | other.weighted
        return replace(self, definitions={**self.definitions, **other.definitions}, weighted=weighted)

    def renamed(self, tokens: Mapping[str, str]) -> "Classes":
        definitions = {tokens.get(token, token): network for token, network in self.definitions.items()}
        return Classes(definitions, frozenset(tokens.get(token, token) for token in self.weighted), self.name)

    def within(self, vocabulary: Vocabulary) -> "Classes":
        """Without the members that have a word outside the vocabulary, which a note counts."""
        lacking: Array = np.flatnonzero(vocabulary.ids(self.vocabulary, missing=-1) < 0)
        if not len(lacking):
            return self
        shown = ", ".join(self.vocabulary[word] for word in lacking[:5]) + ", ..." * (len(lacking) > 5)
        progress.note(
            f"{self.name}: members are left out if they have one of {len(lacking):,} words "
            f"that the vocabulary lacks ({shown})"
        )
        kept = {
            token: as_class(network, vocabulary.ids(network.vocabulary, missing=-1) >= 0)
            for token, network in self.networks.items()
        }
        if emptied := [token for token, network in kept.items() if network is None]:
            progress.note(f"{self.name}: no member is left in {', '.join(emptied)}")
        return replace(self, definitions={token: network for token, network in kept.items() if network})
