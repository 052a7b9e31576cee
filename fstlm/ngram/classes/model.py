"""The class model: an n-gram over words and class tokens, composed with the classes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

import fstlm
from fstlm.base.arrays import Array, offsets_of, pair, ranges
from fstlm.ngram.classes.classes import Classes
from fstlm.ngram.classes.lexicon import BATCH, OUTSIDE, ids_in
from fstlm.ngram.classes.networks import of_phrases, splice, told_apart
from fstlm.ngram.classes.readings import PLAIN_WORD, Readings
from fstlm.ngram.model import Model
from fstlm.text.corpus import Corpus
from fstlm.text.store import Record
from fstlm.text.vocabulary import MARKERS, UNKNOWN, Vocabulary
from fstlm.wfst.composition import LN_10
from fstlm.wfst.forward import in_batches
from fstlm.wfst.network import Network
from fstlm.wfst.walks import Walker

if TYPE_CHECKING:
    import pynini

# A word that only members have may still turn up elsewhere. Such words share this much of `<unk>`.
STRAY_SHARE = 1e-3
_ABSENT_COST = 1e3  # of a class that the n-gram has no token for


@dataclass(frozen=True, eq=False)
class ClassModel:
    """A sentence's probability is the sum over its readings as plain words and members of classes.

    A state is `pair(state of the lexicon, state of the n-gram)`. Inside a member, the n-gram is already
    past the class token.
    """

    ngrams: Model
    classes: Classes

    @classmethod
    def from_record(cls, record: Record) -> "ClassModel":
        return cls(Model.from_record(record["ngrams"]), Classes.from_record(record["classes"]))

    def to_record(self) -> Record:
        return {"ngrams": self.ngrams.to_record(), "classes": self.classes.to_record()}

    def __repr__(self) -> str:
        return f"<ClassModel of {self.ngrams!r} and {self.classes!r}>"

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The words, and the class tokens too, so that tagged text can be scored as it is."""
        return Vocabulary.merge([self.ngrams.vocabulary, self.classes.vocabulary])[0]

    @cached_property
    def spoken_vocabulary(self) -> Vocabulary:
        """The words alone, which are all that the model ever says."""
        return self.vocabulary.subset(~self._is_token)[0]

    @property
    def order(self) -> int:
        return self.ngrams.order

    @property
    def start(self) -> int:
        return self.ngrams.start

    @cached_property
    def token_ids(self) -> Array:
        """Each class's token in the n-gram, or UNKNOWN if it has none."""
        return self.ngrams.vocabulary.ids(self.classes.tokens)

    def describe(self) -> Record:
        words = len(self.spoken_vocabulary) - len(MARKERS)
        return {**self.ngrams.describe(), "words": words, "classes": list(self.classes.tokens)}

    def with_members(self, name: str, members: Any) -> "ClassModel":
        """With new members for one class: phrases, weights by phrase, a path, a Grammar or a Network."""
        token = self.classes.token_of(name)
        if isinstance(members, Iterable) and not isinstance(members, str):
            network = of_phrases(token, members)
        else:
            network = fstlm.compile(members)
        return replace(self, classes=self.classes.updated(Classes.of({token: network})))

    def log10_probs(self, corpus: Corpus) -> Array:
        def of_batch(batch: Corpus) -> Array:
            return self.score_readings(Readings.of(self.classes.lexicon, batch, len(batch) > 1))

        return np.concatenate([np.zeros(0), *in_batches(of_batch, corpus, BATCH)])

    def score_readings(self, readings: Readings) -> Array:
        """`log10_probs` of a corpus that `classes.read` has been through, perhaps for several models."""
        edges, words = readings.edges, ids_in(self.ngrams.vocabulary, readings.corpus)
        plain = edges.classes == PLAIN_WORD
        labels, costs = self._labels.take(edges.classes), edges.costs + self._entry_costs.take(edges.classes)
        labels[plain], costs[plain] = words, self._plain_costs(words, readings.member_words)
        return readings.log10_probs(self.ngrams, labels, costs)

    def expand(self, states: Array, words: Array) -> tuple[Array, Array, Array]:
        lexicon, (plain_words, member_words) = self.classes.lexicon, self._ids.take(words, axis=1)
        places, histories = states.astype(np.int64) >> 32, states & np.int64(0xFFFFFFFF)
        plain = np.flatnonzero((places == OUTSIDE) & ~self._is_token.take(words))
        inner, arcs = lexicon.arcs(places, member_words)
        present = self.token_ids.take(lexicon.classes.take(arcs)) != UNKNOWN
        inner, arcs = inner[present], arcs[present]
        rows = np.concatenate([plain, inner])
        labels = np.concatenate([plain_words.take(plain), self.token_ids.take(lexicon.classes.take(arcs))])
        plain_costs = self._plain_costs(plain_words.take(plain), member_words.take(plain))
        log10_probs = np.concatenate([plain_costs, lexicon.costs.take(arcs)]) / -LN_10
        histories, stepping = histories.take(rows), np.flatnonzero(places.take(rows) == OUTSIDE)
        stepped, histories[stepping] = self.ngrams.step(histories.take(stepping), labels.take(stepping))
        log10_probs[stepping] += stepped
        places = np.concatenate([np.full(len(plain), OUTSIDE), lexicon.targets.take(arcs)])
        order = rows.argsort(kind="stable")
        return rows.take(order), log10_probs.take(order), pair(places, histories).take(order)

    def sample(self, count: int, rng: np.random.Generator) -> Corpus:
        tagged, vocabulary = self.ngrams.sample(count, rng), self.spoken_vocabulary
        labels = ids_in(self.ngrams.vocabulary, tagged)
        pieces = [ids_in(vocabulary, tagged)]
        starts, lengths = np.arange(len(labels)), np.ones(len(labels), np.int64)
        for token, walker in zip(self.token_ids, self._walkers):
            if token != UNKNOWN and len(places := np.flatnonzero(labels == token)):
                members = walker.sentences(len(places), rng)
                starts[places] = offsets_of(members.lengths + 1)[:-1] + sum(map(len, pieces))
                lengths[places] = members.lengths
                pieces.append(ids_in(vocabulary, members))
        return Corpus(vocabulary, np.concatenate(pieces).take(ranges(starts, lengths)))

    def to_network(self) -> Network:
        """With the classes expanded. `ngrams.to_network()` leaves them as nonterminals."""
        return splice(self.ngrams.to_network(), told_apart(self.classes.networks, self.order))

    def to_fst(self, arc_type: str = "standard") -> "pynini.Fst":
        return self.to_network().to_fst(arc_type)

    def to_word_model(self) -> Model:
        """A plain model of the same order. A note says how far it departs from this one."""
        from fstlm.ngram.classes.flattening import flatten

        return flatten(self)

    def _plain_costs(self, words: Array, member_words: Array) -> Array:
        """What each word pays on top of the n-gram's probability, given its id there and among members."""
        return self._unknown_costs.take(member_words != UNKNOWN) * (words == UNKNOWN)

    @cached_property
    def _unknown_costs(self) -> Array:
        """Of a word that the n-gram lacks: if no member has it either, and if one does."""
        strays = np.count_nonzero(self.ngrams.vocabulary.ids(self.classes.vocabulary, missing=-1) < 0)
        return -np.log([1 - STRAY_SHARE, STRAY_SHARE / strays]) if strays else np.zeros(2)

    @cached_property
    def _labels(self) -> Array:
        """By class, and then one for PLAIN_WORD."""
        return np.append(self.token_ids, UNKNOWN)

    @cached_property
    def _entry_costs(self) -> Array:
        return _ABSENT_COST * (self._labels == UNKNOWN)

    @cached_property
    def _ids(self) -> Array:
        """Each of our words in the n-gram, and among the members."""
        return np.stack([part.vocabulary.ids(self.vocabulary) for part in (self.ngrams, self.classes)])

    @cached_property
    def _is_token(self) -> Array:
        return Vocabulary.of(self.classes.tokens).ids(self.vocabulary) > UNKNOWN

    @cached_property
    def _walkers(self) -> list[Walker]:
        return list(map(Walker.of, self.classes.networks.values()))
