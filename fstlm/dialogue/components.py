"""The n-gram models that states are mixed from: of turns, of a grammar's parts, and a ready one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array
from fstlm.base.workspace import Workspace
from fstlm.dialogue.utterances import Utterances
from fstlm.ngram import counting
from fstlm.ngram.classes.classes import Classes
from fstlm.ngram.classes.model import ClassModel
from fstlm.ngram.classes.training import class_model, tag_and_learn
from fstlm.ngram.counts import Counts
from fstlm.ngram.estimation import estimate
from fstlm.ngram.mixing import interpolate
from fstlm.ngram.model import Model
from fstlm.ngram.scoring import Score
from fstlm.ngram.trie import unigram
from fstlm.ngram.worth import best_worth
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import MARKERS, UNKNOWN, Vocabulary
from fstlm.verbs.training import pool_counts
from fstlm.wfst.network import Network

NEIGHBORS = 2
_COMMON_WORDS = 1000


@dataclass(frozen=True, eq=False)
class Components:
    """Models over words and class tokens, by name. `shared` ones make up the general model."""

    order: int
    smoothing: str
    vocabulary: Vocabulary | None
    classes: Classes | None
    shared: Mapping[str, Model] = field(default_factory=dict)
    of_turns: Mapping[str, Model] = field(default_factory=dict)  # by state, as are the two below
    of_grammar: Mapping[str, Model] = field(default_factory=dict)
    sizes: Mapping[str, int] = field(default_factory=dict)

    def spoken(self, ngrams: Model) -> Model | ClassModel:
        return ngrams if self.classes is None else ClassModel(ngrams, self.classes)

    def with_turns(self, said: Utterances) -> "Components":
        """A model of all the turns, and one of each state's. Class members get their weights from them."""
        tagged, classes = said.corpus.compact(), self.classes
        if classes is not None:
            (tagged,), classes = tag_and_learn([tagged], classes)
        # A state's model has its own words and the common ones, so that its size follows its own turns.
        size = len(tagged.vocabulary)
        allowed = (self.vocabulary or tagged.vocabulary).ids(tagged.vocabulary) != UNKNOWN
        common = np.zeros(size, bool)
        common[_commonest(tagged)] = True
        by_state, models = replace(said, corpus=tagged).by_state, {}
        with progress.task("estimating states", len(by_state)) as advance:
            for state, corpus in by_state.items():
                own = np.bincount(corpus.tokens, minlength=size) > 0
                words, _ = tagged.vocabulary.subset(allowed & (common | own))
                models[state] = self._of_state(counting.count([corpus], self.order, None, words))
                advance(1)
        everything = self._estimated(
            counting.count([tagged], self.order, None, self.vocabulary or tagged.vocabulary)
        )
        sizes = {state: len(corpus) for state, corpus in by_state.items()}
        shared = {"turns": everything, **self.shared}
        return replace(self, classes=classes, shared=shared, of_turns=models, sizes=sizes)

    def with_grammar(
        self, whole: Network, parts: Mapping[str, Network], worth: float | None, dev: Corpus | None
    ) -> "Components":
        """A model of the whole grammar, and one of each state's part. `dev` scales what each is worth."""
        apart = [part for part in parts.values() if (whole.vocabulary.ids(part.vocabulary, -1) < 0).any()]
        weights = [len(apart) or 1, *[1] * len(apart)]
        pool = pool_counts(
            [whole, *apart],
            self.order,
            np.divide(weights, sum(weights)).tolist(),
            self.vocabulary,
            Workspace(),
        )

        def perplexity(worth: float) -> float:
            return Score.of(self.spoken(self._estimated(pool.at(worth))), dev or Corpus.of([])).perplexity

        usual = pool.default_worth()
        if worth is None and dev is not None:
            worth = best_worth(perplexity, usual)
            progress.note(f"the grammar is worth {worth:,.0f} sentences, tuned on dev")
        models = {}
        for state, network in parts.items():
            own = pool_counts([network], self.order, None, self.vocabulary, Workspace())
            counts = own.at(own.default_worth() * (worth or usual) / usual)
            models[state] = estimate(counts, self.smoothing, closed=not counts.values(unigram(UNKNOWN)))
        shared = {**self.shared, "grammar": self._estimated(pool.at(worth or usual))}
        return replace(self, shared=shared, of_grammar=models)

    def _estimated(self, counts: Counts, smoothing: str | None = None) -> Model:
        ngrams = estimate(counts, smoothing or self.smoothing)
        return ngrams if self.classes is None else class_model(ngrams, counts, self.classes).ngrams

    def _of_state(self, counts: Counts) -> Model:
        """Kneser-Ney's lower orders forget how often a word is said, which is much of what marks a state."""
        methods = [self.smoothing, *["absolute"] * (self.smoothing == "kneser-ney")]
        return interpolate([self._estimated(counts, method) for method in methods], [1] * len(methods))


def _commonest(corpus: Corpus) -> Array:
    """The ids of the vocabulary's most frequent words, without the markers."""
    totals = np.bincount(corpus.tokens, minlength=len(corpus.vocabulary))[len(MARKERS) :]
    return len(MARKERS) + np.argsort(-totals, kind="stable")[:_COMMON_WORDS]


def similar_states(said: Utterances) -> dict[str, list[str]]:
    """For each state, the others whose words are most like its own, by the Bhattacharyya coefficient."""
    names, size = list(said.by_state), len(said.vocabulary)
    words = _commonest(said.corpus)
    roots = np.zeros((len(names), len(words)), np.float32)
    for row, corpus in zip(roots, said.by_state.values()):
        row[:] = np.sqrt(np.bincount(corpus.tokens, minlength=size).take(words) / corpus.lengths.sum())
    likeness = roots @ roots.T
    np.fill_diagonal(likeness, 0)
    nearest = np.argsort(-likeness, axis=1, kind="stable")[:, :NEIGHBORS]
    return {
        name: [names[other] for other in others if row[other] > 0]
        for name, others, row in zip(names, nearest, likeness)
    }
