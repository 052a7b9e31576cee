"""A grammar or a model as PocketSphinx searches it, and what the search found as scored hypotheses."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fstlm.grammar.tree import Grammar
from fstlm.ngram.formats import arpa
from fstlm.ngram.model import LanguageModel, Model
from fstlm.ngram.networks import is_backoff_model
from fstlm.recognizers.ranking import best_of, with_arcs
from fstlm.recognizers.sphinx import WORD_PENALTY, Segment
from fstlm.text.corpus import Corpus, Text
from fstlm.text.turns import Hypothesis
from fstlm.text.vocabulary import MARKERS, UNKNOWN
from fstlm.verbs.loading import as_model, as_network, name_of
from fstlm.wfst import algorithms
from fstlm.wfst.backoff import path_costs
from fstlm.wfst.formats import fsg
from fstlm.wfst.lattice import Lattice
from fstlm.wfst.network import EPSILON, Network

_MODEL_WEIGHT = 12  # from dev speech, synthetic and real; PocketSphinx gives 9.5 in its last pass
_GRAMMAR_WEIGHT = 6.5  # PocketSphinx's own
_SEARCH_ORDER = 3  # PocketSphinx looks no further back
_SPARE = 4  # paths to draw for each one wanted, where a sentence may be refused or have several readings


class Found(NamedTuple):
    """What one search made of one turn."""

    words: list[Segment]  # of the best path; fillers have no name
    lattice: Lattice | None


def search_for(source: Any, lm_weight: float | None) -> "Search":
    is_model = is_backoff_model(source)
    if isinstance(source, Grammar | Network | Text) and not is_model:
        network = as_network(source)
        if not algorithms.is_acyclic(with_arcs(network, network.words == EPSILON)):
            network = algorithms.remove_epsilons(network)
        return GrammarSearch(network, lm_weight or _GRAMMAR_WEIGHT)
    return ModelSearch(as_model(source), lm_weight or _MODEL_WEIGHT, name_of(source))


@dataclass(frozen=True, eq=False)
class ModelSearch:
    """The recognizer searches with a word trigram. Its lattice is then scored by the model itself."""

    model: LanguageModel
    lm_weight: float
    name: str
    kind = "model"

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
        ranked = best_of(lattices, count * _SPARE, self.lm_weight, self.model)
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
    def words(self) -> list[str]:
        """With `<unk>` if there are wildcards, which PocketSphinx cannot search."""
        return [self.network.vocabulary[word] for word in np.unique(self.network.words) if word != EPSILON]

    def write(self, stem: Path, pronounced: Collection[str]) -> str | None:
        """The file for the recognizer, unless nothing can be pronounced."""
        sayable = np.array([word in pronounced for word in self.network.vocabulary.words])
        sayable[EPSILON], sayable[UNKNOWN] = True, False
        network = algorithms.trim(with_arcs(self.network, sayable.take(self.network.words)))
        if not network.words.any():
            return None
        path = stem.with_suffix(".fsg")
        fsg.write(network, path)
        return str(path)

    def hypotheses(self, results: Sequence[Found], count: int) -> list[list[Hypothesis]]:
        lattices = [found.lattice for found in results if found.lattice]
        ranked = best_of(lattices, count * _SPARE)
        bests = [" ".join(word.name for word in found.words if word.name) for found in results]
        others = [next(ranked) if found.lattice else {} for found in results]
        texts = list(dict.fromkeys([*bests, *(text for candidates in others for text in candidates)]))
        lms = dict(zip(texts, -path_costs(self.network, Corpus.of(texts))[1]))
        # A grammar's lattice has the weights of the words in its scores, but not those of empty arcs.
        silent = replace(self.network, costs=self.network.costs * (self.network.words == EPSILON))
        missing = dict(zip(texts, -self.lm_weight * path_costs(silent, Corpus.of(texts))[0]))
        lists: list[list[Hypothesis]] = []
        for found, text, candidates in zip(results, bests, others):
            if not found.words or lms[text] == -math.inf:
                lists.append([])
                continue
            # The search's acoustic score of each word or pause has the weighted word penalty in it.
            am = sum(word.score - self.lm_weight * WORD_PENALTY for word in found.words)
            best = _hypothesis(text, am, lms[text], self.lm_weight)
            totals = {one: total + missing[one] for one, total in candidates.items() if lms[one] > -math.inf}
            top = totals.pop(text, max(totals.values(), default=0.0))
            lists.append([best])
            for other in sorted(totals, key=lambda one: -totals[one])[: count - 1]:
                score = best.score + min(totals[other] - top, 0)
                am = score - _hypothesis(other, 0, lms[other], self.lm_weight).score
                lists[-1].append(_hypothesis(other, am, lms[other], self.lm_weight))
        return lists


Search = ModelSearch | GrammarSearch


def _hypothesis(text: str, am: float, lm: float, lm_weight: float) -> Hypothesis:
    score = am + lm_weight * lm + WORD_PENALTY * len(text.split())
    return Hypothesis(text, round(float(score), 4), round(float(am), 4), round(float(lm), 4))


def _as_trigram(model: Model) -> Model:
    if model.order <= _SEARCH_ORDER:
        return model
    trie, (log10_probs,) = model.trie.subset(
        np.arange(len(model.trie)) < model.trie.bounds[_SEARCH_ORDER + 1], model.ngram_log10_probs
    )
    return Model(trie, log10_probs, model.log10_backoffs[: trie.history_count])
