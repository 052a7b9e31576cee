import numpy as np
import pytest

from fstlm.base.errors import FstlmError
from fstlm.text.vocabulary import Vocabulary
from fstlm.wfst import algorithms
from fstlm.wfst.network import Network
from fstlm.wfst.optimize import determinize, minimize, optimize, unweighted
from tests.grammar.reference import network_probabilities

VOCABULARY = Vocabulary.of("ab")
A, B = 3, 4


def network_of(arcs, finals, outputs=None):
    """From (source, target, word, probability), and each state's final probability."""
    sources, targets, words, probabilities = np.array(arcs, float).reshape(-1, 4).T
    with np.errstate(divide="ignore"):
        costs, final_costs = -np.log(probabilities), -np.log(np.array(finals, float))
    columns = (column.astype(int) for column in (sources, targets, words))
    return Network.from_arcs(VOCABULARY, 0, *columns, costs, final_costs, outputs, ("", "x"))


def random_network(seed, size=6, arcs=12, tags=False):
    """Trim, with a finite mass that is not 1. It has cycles if the seed is odd."""
    rng = np.random.default_rng(seed)
    ends = rng.integers(size, size=(arcs, 2))
    if seed % 2 == 0:
        ends = np.sort(ends[ends[:, 0] != ends[:, 1]], axis=1)
    probabilities = rng.uniform(0.2, 0.9, len(ends)) / np.bincount(ends[:, 0])[ends[:, 0]]
    finals = rng.random(size) * ((rng.random(size) < 0.5) | (np.arange(size) == 0))
    rows = np.column_stack([ends, rng.choice([0, A, B], len(ends)), probabilities])
    return algorithms.trim(network_of(rows, finals, rng.integers(2, size=len(ends)) if tags else None))


def sentences(network):
    return network_probabilities(network, 4, network.outputs is not None)


@pytest.mark.parametrize(("size", "arcs"), [(6, 12), (300, 500), (900, 30_000)])
def test_sums_agree_with_linear_algebra(size, arcs):
    for seed in range(20 if size < 900 else 2):
        network = random_network(seed, size, arcs)
        matrix = np.eye(network.state_count)
        np.subtract.at(matrix, (network.sources, network.targets), np.exp(-network.costs))
        masses = np.linalg.solve(matrix, np.exp(-network.final_costs))
        assert algorithms.backward_masses(network) == pytest.approx(masses, rel=1e-10)
        passes = np.linalg.inv(matrix)[network.start] * masses / masses[network.start]
        assert algorithms.visits(algorithms.normalize(network)) == pytest.approx(passes, rel=1e-10)


def test_a_likely_loop():
    network = network_of([(0, 1, A, 1), (1, 2, 0, 1), (2, 0, B, 0.999999)], [0, 0, 1e-6])
    assert algorithms.visits(network) == pytest.approx([1e6] * 3, rel=1e-9)


@pytest.mark.parametrize("tags", [False, True])
def test_every_rewriting_keeps_the_probabilities(tags):
    for seed in range(40):
        network = random_network(seed, tags=tags)
        answer = pytest.approx(sentences(network), rel=1e-9)
        plain = algorithms.remove_epsilons(network)
        assert sentences(plain) == answer
        assert (plain.words | (plain.outputs if tags else 0)).all()
        assert sentences(minimize(network)) == answer
        assert sentences(optimize(network)) == answer
        exact = determinize(network, 1000)
        assert exact or not algorithms.is_acyclic(network)
        assert not exact or (sentences(exact) == answer and (tags or algorithms.is_deterministic(exact)))


def test_unweighted_is_the_minimal_acceptor():
    import pynini

    from fstlm.wfst.openfst import to_fst

    for seed in range(40):
        network = random_network(seed)
        result = unweighted(network)
        assert sentences(result) == dict.fromkeys(sentences(network), 1.0)
        peer = pynini.arcmap(to_fst(network, "standard"), map_type="rmweight").rmepsilon()
        assert result.state_count == pynini.determinize(peer).minimize().num_states()


def test_weights_are_pushed_before_states_are_merged():
    network = network_of([(0, 1, A, 0.5), (0, 2, B, 0.1), (1, 3, A, 0.2), (2, 4, A, 3)], [0, 0, 0, 1, 0.5])
    assert optimize(network).state_count == 3


def test_determinize_gives_up():
    loops = [(0, 1, A, 0.5), (0, 2, A, 0.5), (1, 1, A, 0.5), (2, 2, A, 0.9)]
    assert determinize(network_of(loops, [0, 0.5, 0.1]), 10**9) is None
    assert determinize(network_of([(0, 1, A, 0.5), (0, 2, A, 0.5), (2, 1, B, 1)], [0, 1, 0]), 2) is None


def test_a_divergent_network_is_normalized_state_by_state():
    network = network_of([(0, 1, A, 1), (0, 1, B, 1), (1, 0, 0, 1), (1, 2, A, 1)], [0, 1, 0])
    assert sentences(algorithms.normalize(network))["a b"] == pytest.approx(1 / 16)
    with pytest.raises(FstlmError, match="no finite sum"):
        algorithms.backward_masses(network)
    dense = random_network(1, 900, 30_000)
    assert (
        algorithms.backward_costs(
            Network(
                VOCABULARY, 0, dense.sources, dense.targets, dense.words, 0 * dense.costs, dense.final_costs
            )
        )
        is None
    )


def test_a_network_without_sentences():
    network = network_of([(0, 1, A, 1), (1, 0, A, 1)], [0, 0, 1])
    for result in (algorithms.trim(network), optimize(network), unweighted(network), determinize(network, 9)):
        assert (result.state_count, result.arc_count) == (1, 0)
    with pytest.raises(FstlmError, match="no path"):
        algorithms.normalize(network)


def test_topological_levels():
    levels = algorithms.topological_levels(network_of([(0, 2, A, 1), (2, 1, A, 1), (0, 1, B, 1)], [0, 1, 0]))
    assert [level.tolist() for level in levels] == [[0], [2], [1]]
    assert algorithms.topological_levels(network_of([(0, 0, A, 0.5)], [0.5])) is None
