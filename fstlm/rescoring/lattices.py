"""Lattices composed exactly with models, a batch of them side by side at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from fstlm.base import parallel
from fstlm.base.arrays import Array, offsets_of, sort_order
from fstlm.ngram.model import LanguageModel
from fstlm.rescoring.features import numbered
from fstlm.rescoring.lists import batches
from fstlm.text.turns import Hypothesis, Turn
from fstlm.text.vocabulary import UNKNOWN
from fstlm.wfst.composition import compose
from fstlm.wfst.lattice import Lattice, join
from fstlm.wfst.nbest import best_sentences
from fstlm.wfst.network import EPSILON, Network

NBEST = 10
OWN_WEIGHTS = {"recognizer": 1.0}
_BATCH_ARCS = 1 << 17


def are_lattices(results: Any) -> bool:
    return isinstance(results, list | tuple) and bool(results) and isinstance(results[0], Lattice)


def best_turns(
    lattices: Sequence[Lattice],
    count: int,
    models: Sequence[LanguageModel] = (),
    weights: Mapping[str, float] = OWN_WEIGHTS,
) -> list[Turn]:
    """Each lattice's best sentences under these weights, with the scores that the recognizer gave them."""
    found = parallel.stream(
        lambda batch: list(_Batch(batch, models, weights).turns(count)), _batches(lattices)
    )
    return [turn for turns in found for turn in turns]


def reweighted(
    lattices: Sequence[Lattice], models: Sequence[LanguageModel], weights: Mapping[str, float]
) -> list[Lattice]:
    """The same paths and acoustic costs, with all the rest of each new total in the graph costs."""
    found = parallel.stream(lambda batch: list(_Batch(batch, models, weights).lattices()), _batches(lattices))
    return [lattice for batch in found for lattice in batch]


def _batches(lattices: Sequence[Lattice]) -> list[Sequence[Lattice]]:
    return batches(lattices, [lattice.network.arc_count for lattice in lattices], _BATCH_ARCS)


class _Batch:
    """Only features that are sums over arcs count. The weights on the acoustic score add up to 1."""

    def __init__(
        self, lattices: Sequence[Lattice], models: Sequence[LanguageModel], weights: Mapping[str, float]
    ) -> None:
        self.given = lattices
        self.joined, self.starts = join([lattice.network for lattice in lattices])
        self.acoustic = np.concatenate([lattice.acoustic_costs for lattice in lattices])
        self.owners = np.arange(len(lattices)).repeat([lattice.network.state_count for lattice in lattices])
        self.scales, self.penalties = np.array([(one.lm_scale, one.word_penalty) for one in lattices]).T
        self.arcs, self.states = np.arange(self.joined.arc_count), np.arange(self.joined.state_count)
        self.network = self._own_costs(models, weights)
        for number, model in enumerate(models):
            if weight := weights.get(numbered("lm", number)):
                self._compose(model, weight)

    def _own_costs(self, models: Sequence[LanguageModel], weights: Mapping[str, float]) -> Network:
        network, own = self.joined, weights.get("recognizer", 0.0)
        scales = (own * self.scales + weights.get("recognizer_lm", 0.0)).take(self.owners)
        bonuses = (own * self.penalties + weights.get("words", 0.0)).take(self.owners).take(network.sources)
        for number, model in enumerate(models):
            is_unknown = model.vocabulary.ids(network.vocabulary) == UNKNOWN
            bonuses += weights.get(numbered("unknown", number), 0.0) * is_unknown.take(network.words)
        costs = network.costs * scales.take(network.sources) - bonuses * (network.words != EPSILON)
        return replace(network, costs=costs, final_costs=_scaled(network.final_costs, scales))

    def _compose(self, model: LanguageModel, weight: float) -> None:
        composed = compose(self.network, model, self.starts)
        costs = self.network.costs.take(composed.arcs) + weight * composed.model_costs
        final_costs = self.network.final_costs.take(composed.states) + _scaled(
            composed.model_final_costs, weight
        )
        self.network = replace(composed.network, costs=costs, final_costs=final_costs)
        self.arcs, self.states = self.arcs.take(composed.arcs), self.states.take(composed.states)
        self.starts = np.arange(len(self.starts))

    def turns(self, count: int) -> Iterator[Turn]:
        acoustic = self.acoustic.take(self.arcs)
        paths = best_sentences(replace(self.network, costs=self.network.costs + acoustic), count, self.starts)
        am = 0.0 - paths.total(acoustic)
        lm = 0.0 - paths.total(self.joined.costs.take(self.arcs), self.joined.final_costs.take(self.states))
        scores = (
            am
            + self.scales.take(paths.owners) * lm
            + self.penalties.take(paths.owners) * paths.sentences.lengths
        )
        hyps = list(map(Hypothesis, paths.sentences, *(part.round(6).tolist() for part in (scores, am, lm))))
        bounds = paths.owners.searchsorted(np.arange(len(self.given) + 1)).tolist()
        for lattice, (first, stop) in zip(self.given, pairwise(bounds)):
            yield Turn(lattice.id, hyps=hyps[first:stop])

    def lattices(self) -> Iterator[Lattice]:
        network, owners = self.network, self.owners.take(self.states)
        states, arcs = sort_order(owners), sort_order(owners.take(network.sources))
        state_bounds = offsets_of(np.bincount(owners))
        arc_bounds = offsets_of(np.bincount(owners.take(network.sources), minlength=len(self.given)))
        numbers = np.empty(len(states), np.int32)
        numbers[states] = np.arange(len(states)) - state_bounds.take(owners.take(states))
        columns = (numbers.take(network.sources), numbers.take(network.targets), network.words, network.costs)
        sources, targets, words, costs = (column.take(arcs) for column in columns)
        acoustic, final_costs = self.acoustic.take(self.arcs.take(arcs)), network.final_costs.take(states)
        for number, (lattice, start) in enumerate(zip(self.given, numbers.take(self.starts).tolist())):
            own, own_states = (slice(*bounds[number : number + 2]) for bounds in (arc_bounds, state_bounds))
            parts = (sources[own], targets[own], words[own], costs[own], final_costs[own_states])
            yield Lattice(
                lattice.id, Network(network.vocabulary, start, *parts, name=network.name), acoustic[own]
            )


def _scaled(costs: Array, scale: Array | float) -> Array:
    """An infinite cost stays one, whatever the scale."""
    return np.multiply(costs, scale, out=costs.copy(), where=costs < np.inf)
