"""A rescorer's weights on lattices. Only the features that are sums over arcs count here."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from fstlm.base import parallel
from fstlm.ngram.protocol import LanguageModel
from fstlm.rescoring.features import numbered
from fstlm.rescoring.lists import batches
from fstlm.text.turns import Hypothesis, Turn
from fstlm.text.vocabulary import UNKNOWN
from fstlm.wfst.lattice import Lattice
from fstlm.wfst.lattice_batch import LatticeBatch
from fstlm.wfst.network import EPSILON

OWN_WEIGHTS = {"recognizer": 1.0}
_BATCH_ARCS = 1 << 17


def best_turns(
    lattices: Sequence[Lattice],
    count: int,
    models: Sequence[LanguageModel] = (),
    weights: Mapping[str, float] = OWN_WEIGHTS,
) -> list[Turn]:
    """Each lattice's best sentences under these weights, with the scores that the recognizer gave them."""
    found = parallel.stream(lambda some: _turns(some, count, models, weights), _batches(lattices))
    return [turn for turns in found for turn in turns]


def reweighted(
    lattices: Sequence[Lattice], models: Sequence[LanguageModel], weights: Mapping[str, float]
) -> list[Lattice]:
    """The same paths and acoustic costs, with all the rest of each new total in the graph costs."""

    def reweight(some: Sequence[Lattice]) -> list[Lattice]:
        batch = _weighted(some, models, weights)
        for model, weight in _weighted_models(models, weights):
            batch = batch.composed(model, weight)
        return list(batch.lattices())

    found = parallel.stream(reweight, _batches(lattices))
    return [lattice for batch in found for lattice in batch]


def _batches(lattices: Sequence[Lattice]) -> list[Sequence[Lattice]]:
    return batches(lattices, [lattice.network.arc_count for lattice in lattices], _BATCH_ARCS)


def _weighted(
    lattices: Sequence[Lattice], models: Sequence[LanguageModel], weights: Mapping[str, float]
) -> LatticeBatch:
    """With minus the new totals as costs, but for the models' and the acoustic costs, whose weight is 1."""
    own = weights.get("recognizer", 0.0)
    lm_scales, word_penalties = np.array([(one.lm_scale, one.word_penalty) for one in lattices]).T
    batch = LatticeBatch.of(lattices).scaled(own * lm_scales + weights.get("recognizer_lm", 0.0))
    network = batch.network
    bonuses = (own * word_penalties + weights.get("words", 0.0)).take(batch.owners).take(network.sources)
    for number, model in enumerate(models):
        is_unknown = model.vocabulary.ids(network.vocabulary) == UNKNOWN
        bonuses += weights.get(numbered("unknown", number), 0.0) * is_unknown.take(network.words)
    batch = batch.plus(-bonuses * (network.words != EPSILON))
    if own and batch.fixed_costs is not None:
        batch = batch.plus(own * batch.fixed_costs)
    return batch


def _weighted_models(
    models: Sequence[LanguageModel], weights: Mapping[str, float]
) -> list[tuple[LanguageModel, float]]:
    return [
        (model, weight)
        for number, model in enumerate(models)
        if (weight := weights.get(numbered("lm", number)))
    ]


def _turns(
    lattices: Sequence[Lattice], count: int, models: Sequence[LanguageModel], weights: Mapping[str, float]
) -> list[Turn]:
    batch = _weighted(lattices, models, weights).composed_for_search(_weighted_models(models, weights))
    paths = batch.best(count)
    am = 0.0 - paths.total(batch.acoustic_costs)
    lm = 0.0 - paths.total(batch.own_costs, batch.own_final_costs)
    lm_scales, word_penalties = np.array([(one.lm_scale, one.word_penalty) for one in lattices])[
        paths.owners
    ].T
    scores = am + lm_scales * lm + word_penalties * paths.sentences.lengths
    if batch.fixed_costs is not None:
        scores -= paths.total(batch.fixed_costs)
    hyps = list(map(Hypothesis, paths.sentences, *(part.round(6).tolist() for part in (scores, am, lm))))
    bounds = paths.owners.searchsorted(np.arange(len(lattices) + 1)).tolist()
    return [Turn(one.id, hyps=hyps[first:stop]) for one, (first, stop) in zip(lattices, pairwise(bounds))]
