import numpy as np
import pytest

from fstlm.text.corpus import Corpus
from fstlm.wfst.matching.chart import ChartParser
from fstlm.wfst.matching.lookahead import WordsAhead
from tests.wfst.samples import network_of, probabilities, random_network


def test_states_are_ruled_out_by_words_beyond_a_wildcard():
    arcs = [(0, 3, "<unk>", 1), (3, 5, "on", 1), (1, 4, "<unk>", 1), (4, 5, "off", 1), (2, 0, "", 1)]
    network = network_of(arcs, {5: 1})
    bits = WordsAhead.bits(Corpus.of(["lamp on"]).in_vocabulary(network.vocabulary).tokens)
    assert WordsAhead(network).viable(np.arange(5), bits, np.zeros(5, int)).tolist() == [0, 2]


@pytest.mark.parametrize("seed", range(20))
def test_no_sentence_is_lost(seed):
    network = random_network(seed, size=7)
    expected = probabilities(network, 6)
    costs = ChartParser(network).costs(Corpus.of(expected))
    assert np.exp(-costs) == pytest.approx(list(expected.values()), rel=1e-9, abs=0)


def test_more_epsilons_in_a_row_than_are_looked_through():
    arcs = [*((state, state + 1, "", 1) for state in range(30)), (30, 31, "go", 0.5)]
    costs = ChartParser(network_of(arcs, {31: 1})).costs(Corpus.of(["go", "stop", ""]))
    assert np.exp(-costs) == pytest.approx([0.5, 0, 0])


def test_a_likely_cycle_of_epsilons_is_summed_to_its_end():
    arcs = [(0, 1, "", 1), (1, 0, "", 0.999999), (1, 2, "go", 0.000001)]
    costs = ChartParser(network_of(arcs, {2: 1})).costs(Corpus.of(["go"]))
    assert np.exp(-costs) == pytest.approx([1], rel=1e-9)
