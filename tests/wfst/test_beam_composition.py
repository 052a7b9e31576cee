import random

import numpy as np
import pytest

import fstlm
from fstlm.wfst.lattice import Lattice
from fstlm.wfst.lattice_batch import LatticeBatch
from fstlm.wfst.network import EPSILON, Network
from tests.ngram import reference


@pytest.fixture(scope="module")
def model():
    rng = random.Random(0)
    return fstlm.train([[f"w{rng.randrange(400)}" for _ in range(8)] for _ in range(3000)])


def confusion_network(vocabulary, bins, seed=0):
    """Five words and an epsilon in every bin."""
    rng = np.random.default_rng(seed)
    words = rng.integers(3, len(vocabulary), (bins, 6))
    words[:, 0] = EPSILON
    sources = np.arange(bins).repeat(6)
    final_costs = np.append(np.full(bins, np.inf), 0.5)
    arcs = (sources, sources + 1, words.ravel(), rng.uniform(0, 3, 6 * bins))
    return Lattice(
        str(seed), Network.from_arcs(vocabulary, 0, *arcs, final_costs), rng.uniform(0, 3, 6 * bins)
    )


def assert_same_best(found, exact):
    found, exact = found.best(10), exact.best(10)
    assert list(found.sentences) == list(exact.sentences)
    assert found.costs == pytest.approx(exact.costs)


def test_ten_times_the_bins_take_at_most_twelve_times_the_arcs(model):
    batches = (LatticeBatch.of([confusion_network(model.vocabulary, bins)]) for bins in (300, 3000))
    short, long = (batch.composed_for_search([(model, 1)]).network.arc_count for batch in batches)
    assert long <= 12 * short


@pytest.mark.parametrize("weight", [0.3, 1])
def test_the_beam_finds_the_exact_best_sentences(model, weight):
    batch = LatticeBatch.of([confusion_network(model.vocabulary, bins, bins) for bins in (5, 100, 30)])
    found, exact = batch.composed_for_search([(model, weight)]), batch.composed(model, weight)
    assert_same_best(found, exact)
    states, exact_states = np.bincount(found.owners), np.bincount(exact.owners)
    assert states[1] < exact_states[1] and states[0] == exact_states[0] and states[2] == exact_states[2]


def test_several_models_share_the_beam():
    old, new = (fstlm.train(reference.random_corpus(random.Random(seed), words=8)) for seed in (0, 1))
    batch = LatticeBatch.of([confusion_network(new.vocabulary, 80)])
    found = batch.composed_for_search([(old, -0.5), (new, 1)])
    assert_same_best(found, batch.composed(old, -0.5).composed(new, 1))
