"""A grammar or a model as PocketSphinx searches it, and what the search found as scored hypotheses."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fstlm.modeling.sources import stochastic_network
from fstlm.ngram.formats import arpa
from fstlm.ngram.model import BackoffModel, Model
from fstlm.ngram.protocol import LanguageModel
from fstlm.recognizers.languages import Searchable
from fstlm.recognizers.sphinx.ranking import best_of
from fstlm.recognizers.sphinx.recognizer import Segment
from fstlm.recognizers.sphinx.settings import SEARCH
from fstlm.text.corpus import Corpus
from fstlm.text.turns import Hypothesis
from fstlm.text.vocabulary import MARKERS, UNKNOWN
from fstlm.wfst.formats import fsg
from fstlm.wfst.lattice import Lattice
from fstlm.wfst.matching.forward import Matcher
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.operations import basic

_SEARCH_ORDER = 3  # PocketSphinx looks no further back


class Found(NamedTuple):
    """What one search made of one turn."""

    words: list[Segment]  # of the best path; fillers have no name
    lattice: Lattice | None
    confidence: float = 0.0  # in the best path


def search_for(source: Searchable, lm_weight: float | None) -> "Search":
    """A model that has no n-grams for PocketSphinx, such as a user's own, is searched as its network."""
    if isinstance(source, BackoffModel):
        return ModelSearch(source, lm_weight or SEARCH.model_weight, source.name)
    network = source.to_network() if isinstance(source, LanguageModel) else stochastic_network(source)
    if not basic.is_acyclic(network.with_arcs(network.words == EPSILON)):
        network = basic.remove_epsilons(network)
    return GrammarSearch(replace(network, outputs=None), lm_weight or SEARCH.grammar_weight)


@dataclass(frozen=True, eq=False)
class ModelSearch:
    """The recognizer searches with a word trigram. Its lattice is then scored by the model itself."""

    model: BackoffModel
    lm_weight: float
    name: str
    kind = "model"
    segment_penalty = 0.0  # what the search adds to the acoustic score of each word or pause

    @property
    def words(self) -> list[str]:
        return self.model.spoken_vocabulary.words[len(MARKERS) :]

    def write(self, stem: Path, pronounced: Collection[str]) -> str | None:
        """The file for the recognizer, unless nothing can be pronounced."""
        if not any(word in pronounced for word in self.words):
            return None
        path = stem.with_suffix(".arpa")
        arpa.write(_as_trigram(self.model.to_word_model()), path)
        return str(path)

    def hypotheses(self, results: Sequence[Found], count: int) -> list[list[Hypothesis]]:
        lattices = [found.lattice for found in results if found.lattice]
        ranked = best_of(lattices, count * SEARCH.spare_paths, self.lm_weight, self.model)
        return [self._scored(next(ranked), one.words[-1])[:count] if one.lattice else [] for one in results]

    def _scored(self, candidates: dict[str, float], last: Segment) -> list[Hypothesis]:
        """All paths end in the same word, usually silence, whose score the lattice lacks."""
        corpus = Corpus.of(list(candidates))
        lms = corpus.sum_by_sentence(self.model.log10_probs(corpus)) * math.log(10)
        hyps = [
            _hypothesis(text, am + last.score, lm, self.lm_weight)
            for (text, am), lm in zip(candidates.items(), lms)
        ]
        return sorted(hyps, key=lambda hypothesis: -hypothesis.score)


@dataclass(frozen=True, eq=False)
class GrammarSearch:
    """Every hypothesis is a sentence of the network."""

    network: Network
    lm_weight: float
    kind = "grammar"

    @property
    def name(self) -> str:
        return self.network.name

    @property
    def segment_penalty(self) -> float:
        """What the search adds to the acoustic score of each word or pause."""
        return self.lm_weight * SEARCH.word_penalty

    @property
    def words(self) -> list[str]:
        """With `<unk>` if there are wildcards, which PocketSphinx cannot search."""
        return [self.network.vocabulary[word] for word in np.unique(self.network.words) if word != EPSILON]

    def write(self, stem: Path, pronounced: Collection[str]) -> str | None:
        """The file for the recognizer, unless nothing can be pronounced."""
        sayable = np.array([word in pronounced for word in self.network.vocabulary.words])
        sayable[EPSILON], sayable[UNKNOWN] = True, False
        network = basic.trim(self.network.with_arcs(sayable.take(self.network.words)))
        if not network.words.any():
            return None
        path = stem.with_suffix(".fsg")
        fsg.write(network, path)
        return str(path)

    def hypotheses(self, results: Sequence[Found], count: int) -> list[list[Hypothesis]]:
        """The best path of each turn, and then the other sentences of its lattice."""
        lattices = [found.lattice for found in results if found.lattice]
        ranked = best_of(lattices, count * SEARCH.spare_paths)
        bests = [" ".join(word.name for word in found.words if word.name) for found in results]
        others = [next(ranked) if found.lattice else {} for found in results]
        texts = list(dict.fromkeys([*bests, *(text for candidates in others for text in candidates)]))
        lms, epsilon_scores = self._grammar_scores(texts)
        lists: list[list[Hypothesis]] = []
        for found, text, candidates in zip(results, bests, others):
            if not found.words or lms[text] == -math.inf:
                lists.append([])
                continue
            am = sum(word.score - self.segment_penalty for word in found.words)
            best = _hypothesis(text, am, lms[text], self.lm_weight)
            # A grammar's lattice has the weights of the words in its scores, but not those of empty arcs.
            totals = {
                one: total + epsilon_scores[one] for one, total in candidates.items() if lms[one] > -math.inf
            }
            lists.append([best, *self._runners_up(best, totals, lms)[: count - 1]])
        return lists

    def _grammar_scores(self, texts: list[str]) -> tuple[dict[str, float], dict[str, float]]:
        """Each text's ln probability, and the weighted score of its best path's epsilon arcs and end."""
        corpus, network = Corpus.of(texts), self.network
        epsilons_alone = replace(network, costs=network.costs * (network.words == EPSILON))
        costs = Matcher(network, wildcards=False).costs(corpus)
        epsilon_costs = Matcher(epsilons_alone, wildcards=False).costs(corpus, best=True)
        return dict(zip(texts, -costs)), dict(zip(texts, -self.lm_weight * epsilon_costs))

    def _runners_up(
        self, best: Hypothesis, totals: dict[str, float], lms: dict[str, float]
    ) -> list[Hypothesis]:
        """A lattice's totals are on a scale of their own, so each keeps its distance from the best's."""
        top = totals.get(best.text, max(totals.values(), default=0.0))
        hyps = []
        for text in sorted(totals, key=lambda one: -totals[one]):
            if text != best.text:
                score = best.score + min(totals[text] - top, 0)
                am = score - _hypothesis(text, 0, lms[text], self.lm_weight).score
                hyps.append(_hypothesis(text, am, lms[text], self.lm_weight))
        return hyps


Search = ModelSearch | GrammarSearch


def _hypothesis(text: str, am: float, lm: float, lm_weight: float) -> Hypothesis:
    score = am + lm_weight * lm + SEARCH.word_penalty * len(text.split())
    return Hypothesis(text, round(float(score), 4), round(float(am), 4), round(float(lm), 4))


def _as_trigram(model: Model) -> Model:
    if model.order <= _SEARCH_ORDER:
        return model
    trie, (log10_probs,) = model.trie.subset(
        np.arange(len(model.trie)) < model.trie.bounds[_SEARCH_ORDER + 1], model.ngram_log10_probs
    )
    return Model(trie, log10_probs, model.log10_backoffs[: trie.history_count])
