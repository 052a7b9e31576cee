"""The best sentences of PocketSphinx's lattices, which hold acoustic scores alone and can be very dense."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fstlm.base.arrays import Array
from fstlm.ngram.protocol import LanguageModel
from fstlm.recognizers.sphinx.settings import SEARCH
from fstlm.text.corpus import Corpus
from fstlm.wfst.lattice import Lattice
from fstlm.wfst.lattice_batch import LatticeBatch
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.openfst.spelling import only_final
from fstlm.wfst.operations.basic import graph_of
from fstlm.wfst.semiring import LN_10

_BATCH_ARCS = 20_000


def best_of(
    lattices: Sequence[Lattice], count: int, lm_weight: float = 1, model: LanguageModel | None = None
) -> Iterator[dict[str, float]]:
    """For each lattice, its best sentences under the model, each with the lattice's own score."""
    batch: list[Lattice] = []
    for number, lattice in enumerate(lattices, 1):
        batch.append(_thinned(lattice, lm_weight, model) if model else lattice)
        if number == len(lattices) or sum(one.network.arc_count for one in batch) > _BATCH_ARCS:
            yield from _best_of_batch(batch, count, lm_weight, model)
            batch = []


def _best_of_batch(
    lattices: Sequence[Lattice], count: int, lm_weight: float, model: LanguageModel | None
) -> list[dict[str, float]]:
    batch = LatticeBatch.of(lattices).scaled(0)
    if model:
        batch = batch.plus(-SEARCH.word_penalty * (batch.network.words != EPSILON)).composed(model, lm_weight)
    paths = batch.best(count)
    lists: list[dict[str, float]] = [{} for _ in lattices]
    for owner, text, cost in zip(paths.owners, paths.sentences, paths.total(batch.acoustic_costs)):
        lists[owner][text] = -cost
    return lists


def _thinned(lattice: Lattice, lm_weight: float, model: LanguageModel) -> Lattice:
    """Posterior pruning under a bigram, by forward-backward. Composing a dense lattice is too large."""
    network = lattice.network
    if network.arc_count <= SEARCH.least_lattice_arcs:
        return lattice
    graph, costs = graph_of(network), lattice.acoustic_costs + lm_weight * _bigram_costs(network, model)
    forward = graph.reverse.path_costs(costs, only_final(network.state_count, network.start))
    backward = graph.path_costs(costs, network.final_costs)
    if forward is None or backward is None:
        return lattice
    log_posteriors = (
        backward[network.start] - forward.take(network.sources) - costs - backward.take(network.targets)
    )
    steps = int(np.exp(log_posteriors).sum())  # the expected number of arcs on a path
    last = min(max(SEARCH.least_lattice_arcs, SEARCH.lattice_arcs_per_step * steps), network.arc_count - 1)
    kept = log_posteriors >= -np.partition(-log_posteriors, last)[last]
    return replace(lattice, network=network.with_arcs(kept), acoustic_costs=lattice.acoustic_costs[kept])


def _bigram_costs(network: Network, model: LanguageModel) -> Array:
    """Each arc's word after the word that leads to its source: the lattice has words on its nodes."""
    ids = model.vocabulary.ids(network.vocabulary)
    before = np.zeros(network.state_count, np.int32)
    before[network.targets] = network.words
    spoken = np.flatnonzero(network.words != EPSILON)
    pairs = np.column_stack([before.take(network.sources.take(spoken)), network.words.take(spoken)])
    distinct, rows = np.unique(pairs, axis=0, return_inverse=True)
    lengths = 1 + (distinct[:, 0] != EPSILON)
    corpus = Corpus.from_words(model.vocabulary, ids.take(distinct[distinct != EPSILON]), lengths)
    costs = np.zeros(network.arc_count)
    costs[spoken] = -LN_10 * model.log10_probs(corpus).take(corpus.offsets[1:] - 2).take(rows)
    return costs
