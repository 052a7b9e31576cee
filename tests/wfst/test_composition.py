import math
from dataclasses import replace

import numpy as np
import pytest

import fstlm
from fstlm.base import limits
from fstlm.text.vocabulary import END, Vocabulary
from fstlm.wfst.composition import compose
from fstlm.wfst.lattice import Lattice, join
from fstlm.wfst.lattice_batch import LatticeBatch
from fstlm.wfst.nbest import best_sentences
from tests.wfst.samples import STEEP_BACKOFF, network_of, paths, probabilities, random_arpa, random_network

WORDS = ("a", "b", "c", "zzz")


@pytest.mark.parametrize("seed", range(12))
def test_composition_equals_direct_scoring_and_kenlm(seed, write, library):
    path = write("m.arpa", random_arpa(seed, order=2 + seed % 3))
    model, peer = fstlm.load(path), library("kenlm").Model(str(path))
    network = random_network(seed, WORDS, cyclic=seed % 2)
    own, composed = probabilities(network), probabilities(compose(network, model).network)
    corpus = fstlm.Corpus.of(own)
    direct = dict(zip(own, corpus.sum_by_sentence(model.log10_probs(corpus))))
    assert composed == pytest.approx({text: own[text] * 10 ** direct[text] for text in own}, rel=1e-5, abs=0)
    assert composed == pytest.approx(
        {text: own[text] * 10 ** peer.score(text) for text in own}, rel=1e-4, abs=0
    )


def test_backoff_is_failure_and_not_epsilon(write):
    composed = compose(network_of([(0, 1, "go", 1)], {1: 1}), fstlm.load(write("m.arpa", STEEP_BACKOFF)))
    assert probabilities(composed.network) == pytest.approx({"go": 0.025})


class TwoReadings:
    """`a` has two readings, which lead to far-apart states, and `b` has none."""

    vocabulary = Vocabulary.of(["a", "b"])
    start = 0

    def expand(self, states, words):
        said, ends = np.flatnonzero(words == 3), np.flatnonzero(words == END)
        log10_probs = np.log10([*[0.5] * len(said), *[0.25] * len(said), *np.where(states[ends], 0.1, 1)])
        next_states = np.repeat([0, -(1 << 60), 0], [len(said), len(said), len(ends)])
        return np.concatenate([said, said, ends]), log10_probs, next_states


def test_a_word_may_have_any_number_of_readings():
    composed = compose(network_of([(0, 0, "a", 1), (0, 0, "b", 1)], {0: 1}), TwoReadings()).network
    assert composed.state_count == 2
    assert probabilities(composed, 2) == pytest.approx({"": 1, "a": 0.525, "a a": 0.75 * 0.525})


def test_joined_lattices_keep_their_own_arcs_and_scores(write):
    model = fstlm.load(write("m.arpa", random_arpa(0)))
    lattices = [random_network(seed, WORDS[seed % 3 :], cyclic=False, size=7) for seed in range(300)]
    joined, starts = join(lattices)
    composed = compose(joined, model, starts)
    assert composed.network.costs == pytest.approx(joined.costs[composed.arcs] + composed.model_costs)
    assert np.array_equal(composed.states[composed.network.targets], joined.targets[composed.arcs])
    best = best_sentences(composed.network, 3, np.arange(len(starts)))
    direct = best.sentences.sum_by_sentence(model.log10_probs(best.sentences)) * -math.log(10)
    assert best.total(composed.model_costs, composed.model_final_costs) == pytest.approx(direct, abs=1e-4)
    own = [min(paths(lattices[owner], 9)[text]) for owner, text in zip(best.owners, best.sentences)]
    assert best.costs == pytest.approx(direct + own, abs=1e-4)
    assert set(best.owners) == set(range(300))


def test_too_large_a_result_is_refused(write, monkeypatch):
    monkeypatch.setattr(limits, "ARCS", 5)
    with pytest.raises(fstlm.FstlmError, match="over 5 arcs"):
        compose(random_network(0), fstlm.load(write("m.arpa", random_arpa(0))))


@pytest.mark.parametrize("n", [1, 4, 1000])
def test_best_sentences_equal_brute_force(n):
    for seed in range(40):
        network = random_network(seed, ("a", "b"), cyclic=False, size=8)
        network.costs[:] -= seed % 2
        ranked = sorted((min(costs), text) for text, costs in paths(network, 9).items())[:n]
        best = best_sentences(network, n)
        assert list(best.sentences) == [text for _, text in ranked]
        assert best.costs == pytest.approx([cost for cost, _ in ranked])
        assert best.total(network.costs, network.final_costs) == pytest.approx(best.costs)


def test_ties_among_a_billion_sentences_end():
    network = network_of([(state, state + 1, word, 1) for state in range(30) for word in "ab"], {30: 1})
    assert len(set(best_sentences(network, 5).sentences)) == 5


def test_best_sentences_of_no_path_and_of_a_cycle():
    assert list(best_sentences(network_of([(0, 1, "a", 1)], {2: 1}), 3).sentences) == []
    with pytest.raises(fstlm.FstlmError, match="cycle"):
        best_sentences(network_of([(0, 0, "a", 0.5)], {0: 0.5}), 1)


def test_a_batch_ranks_each_lattice_as_brute_force_does(write):
    model, rng = fstlm.load(write("m.arpa", random_arpa(1))), np.random.default_rng(0)
    networks = [random_network(seed, WORDS, cyclic=False, size=6) for seed in range(20)]
    lattices = [Lattice(str(n), network, rng.random(network.arc_count)) for n, network in enumerate(networks)]
    batch = LatticeBatch.of(lattices).scaled(2).composed(model, weight=-0.5)
    best = batch.best(3)
    for number, (given, new) in enumerate(zip(lattices, batch.lattices(), strict=True)):
        network = given.network
        costs = 2 * network.costs + given.acoustic_costs
        own = paths(replace(network, costs=costs, final_costs=2 * network.final_costs), 9)
        corpus = fstlm.Corpus.of(own)
        scores = corpus.sum_by_sentence(model.log10_probs(corpus)) * math.log(10)
        expected = {text: min(own[text]) + 0.5 * score for text, score in zip(own, scores)}
        assert best.costs[best.owners == number] == pytest.approx(sorted(expected.values())[:3], abs=1e-4)
        found = paths(replace(new.network, costs=new.network.costs + new.acoustic_costs), 9)
        assert {text: min(costs) for text, costs in found.items()} == pytest.approx(expected, abs=1e-4)
