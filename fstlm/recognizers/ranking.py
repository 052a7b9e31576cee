"""The best sentences of PocketSphinx's lattices, which hold acoustic scores alone and can be very dense."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fstlm.base.arrays import Array
from fstlm.ngram.model import LanguageModel
from fstlm.recognizers.sphinx import WORD_PENALTY
from fstlm.text.corpus import Corpus
from fstlm.wfst.algorithms import graph_of
from fstlm.wfst.composition import LN_10, compose
from fstlm.wfst.lattice import Lattice, join
from fstlm.wfst.nbest import best_sentences
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.spelling import only_final

_BATCH_ARCS = 20_000
_LEAST_KEPT = 3_000  # arcs of a thinned lattice
_KEPT_FOR_EACH_STEP = 100  # of a typical path, so that a long turn keeps as much choice as a short one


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
    network, starts = join([lattice.network for lattice in lattices])
    own_costs = np.concatenate([lattice.acoustic_costs for lattice in lattices])
    penalties = -WORD_PENALTY * (network.words != EPSILON) if model else 0
    network = replace(network, costs=(own_costs + penalties) / lm_weight)
    if model:
        composed = compose(network, model, starts)
        network, starts, own_costs = composed.network, np.arange(len(starts)), own_costs.take(composed.arcs)
    paths = best_sentences(network, count, starts)
    lists: list[dict[str, float]] = [{} for _ in lattices]
    for owner, text, cost in zip(paths.owners, paths.sentences, paths.total(own_costs)):
        lists[owner][text] = -cost
    return lists


def _thinned(lattice: Lattice, lm_weight: float, model: LanguageModel) -> Lattice:
    """The likeliest arcs under a bigram. Composing all of a dense lattice could exhaust memory."""
    network = lattice.network
    if network.arc_count <= _LEAST_KEPT:
        return lattice
    graph, costs = graph_of(network), lattice.acoustic_costs + lm_weight * _bigram_costs(network, model)
    before = graph.reverse.path_costs(costs, only_final(network.state_count, network.start))
    after = graph.path_costs(costs, network.final_costs)
    if before is None or after is None:
        return lattice
    log_posteriors = after[network.start] - before.take(network.sources) - costs - after.take(network.targets)
    steps = int(np.exp(log_posteriors).sum())
    last = min(max(_LEAST_KEPT, _KEPT_FOR_EACH_STEP * steps), network.arc_count - 1)
    kept = log_posteriors >= -np.partition(-log_posteriors, last)[last]
    return replace(lattice, network=with_arcs(network, kept), acoustic_costs=lattice.acoustic_costs[kept])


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


def with_arcs(network: Network, kept: Array) -> Network:
    """An acceptor with the same states, and the arcs that a mask keeps."""
    sources, targets, words, costs = (
        column[kept] for column in (network.sources, network.targets, network.words, network.costs)
    )
    return replace(network, sources=sources, targets=targets, words=words, costs=costs, outputs=None)
