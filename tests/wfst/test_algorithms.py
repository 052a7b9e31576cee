import numpy as np
import pytest

import fstlm
from fstlm.base.errors import FstlmError
from fstlm.text.vocabulary import Vocabulary
from fstlm.wfst.network import Network
from fstlm.wfst.operations import basic
from fstlm.wfst.operations.determinization import determinize
from fstlm.wfst.operations.minimization import minimize
from fstlm.wfst.operations.optimize import optimize, unweighted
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
    return basic.trim(network_of(rows, finals, rng.integers(2, size=len(ends)) if tags else None))


def sentences(network):
    return network_probabilities(network, 4, network.outputs is not None)


@pytest.mark.parametrize(("size", "arcs"), [(6, 12), (300, 500), (900, 30_000)])
def test_sums_agree_with_linear_algebra(size, arcs):
    for seed in range(20 if size < 900 else 2):
        network = random_network(seed, size, arcs)
        matrix = np.eye(network.state_count)
        np.subtract.at(matrix, (network.sources, network.targets), np.exp(-network.costs))
        masses = np.linalg.solve(matrix, np.exp(-network.final_costs))
        assert basic.backward_masses(network) == pytest.approx(masses, rel=1e-10)
        passes = np.linalg.inv(matrix)[network.start] * masses / masses[network.start]
        assert basic.visits(basic.normalize(network)) == pytest.approx(passes, rel=1e-10)


def test_a_likely_loop():
    network = network_of([(0, 1, A, 1), (1, 2, 0, 1), (2, 0, B, 0.999999)], [0, 0, 1e-6])
    assert basic.visits(network) == pytest.approx([1e6] * 3, rel=1e-9)


@pytest.mark.parametrize("tags", [False, True])
def test_every_rewriting_keeps_the_probabilities(tags):
    for seed in range(40):
        network = random_network(seed, tags=tags)
        answer = pytest.approx(sentences(network), rel=1e-9)
        plain = basic.remove_epsilons(network)
        assert sentences(plain) == answer
        assert (plain.words | (plain.outputs if tags else 0)).all()
        assert sentences(minimize(network)) == answer
        assert sentences(optimize(network)) == answer
        exact = determinize(network, 1000)
        assert exact or not basic.is_acyclic(network)
        assert not exact or (sentences(exact) == answer and (tags or basic.is_deterministic(exact)))


def test_unweighted_is_the_minimal_acceptor():
    import pynini

    from fstlm.wfst.openfst.bridge import to_fst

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
    assert sentences(basic.normalize(network))["a b"] == pytest.approx(1 / 16)
    with pytest.raises(FstlmError, match="no finite sum"):
        basic.backward_masses(network)
    dense = random_network(1, 900, 30_000)
    assert (
        basic.backward_costs(
            Network(
                VOCABULARY, 0, dense.sources, dense.targets, dense.words, 0 * dense.costs, dense.final_costs
            )
        )
        is None
    )


def test_a_network_without_sentences():
    network = network_of([(0, 1, A, 1), (1, 0, A, 1)], [0, 0, 1])
    for result in (basic.trim(network), optimize(network), unweighted(network), determinize(network, 9)):
        assert (result.state_count, result.arc_count) == (1, 0)
    with pytest.raises(FstlmError, match="no path"):
        basic.normalize(network)


def test_topological_levels():
    levels = basic.topological_levels(network_of([(0, 2, A, 1), (2, 1, A, 1), (0, 1, B, 1)], [0, 1, 0]))
    assert [level.tolist() for level in levels] == [[0], [2], [1]]
    assert basic.topological_levels(network_of([(0, 0, A, 0.5)], [0.5])) is None


@pytest.mark.parametrize(
    "alternatives", ["call the office please* | ring the office", "ring the office | call the office please*"]
)
def test_a_state_with_a_loop_is_not_merged_with_one_without(alternatives, write):
    grammar = fstlm.load(write("g.jsgf", f"#JSGF V1.0; grammar g; public <c> = {alternatives};"))
    assert set(sentences(unweighted(fstlm.compile(grammar)))) == {
        "call the office",
        "call the office please",
        "ring the office",
    }


def test_minimize_counts_parallel_arcs():
    # States 1 and 2 have the same kinds of arc, but 1 goes twice to a loop of a, and 2 to a loop of b.
    arcs = [(0, 1, A, 0.5), (0, 2, B, 0.5), (3, 3, A, 0.5), (4, 4, A, 0.5), (5, 5, B, 0.5), (6, 6, B, 0.5)]
    arcs += [
        (source, target, A, 1 / 3) for source, ends in [(1, (3, 4, 5)), (2, (3, 5, 6))] for target in ends
    ]
    network = network_of(arcs, [0, 0, 0, 0.5, 0.5, 0.5, 0.5])
    assert minimize(network).state_count == 5
    assert sentences(minimize(network)) == pytest.approx(sentences(network), rel=1e-12)


def word_loop(extension, size):
    """One or more of some equally likely words, with their weight rounded. Going on and stopping weigh 1."""
    words, cost = [f"w{number}" for number in range(size)], np.log(size)
    if extension == "fst.txt":
        return "".join(f"0 1 {word} {word} {cost:.2f}\n" for word in words) + "1 0 <eps> <eps>\n1\n"
    if extension == "fsg":
        arcs = "".join(f"TRANSITION 0 1 {1 / size:.3f} {word}\n" for word in words)
        ends = "TRANSITION 1 0 1.0\nTRANSITION 1 2 1.0\n"
        return f"FSG_BEGIN loop\nNUM_STATES 3\nSTART_STATE 0\nFINAL_STATE 2\n{arcs}{ends}FSG_END\n"
    links = [(0, 1, 0), (2, 1, 0), (2, 3, 0)]
    links += [link for node in range(4, 4 + size) for link in [(1, node, -cost), (node, 2, 0)]]
    if extension == "pfsg":
        lines = [f"{source} {target} {round(score * 10000.5)}\n" for source, target, score in links]
        nodes = f"nodes {size + 4} {'NULL ' * 4}{' '.join(words)}"
        return f"name loop\n{nodes}\ninitial 0\nfinal 3\ntransitions {len(links)}\n{''.join(lines)}"
    lines = [f"I={node} W={word}\n" for node, word in enumerate(["!NULL"] * 4 + words)]
    lines += [
        f"J={n} S={source} E={target} l={score:.2f}\n" for n, (source, target, score) in enumerate(links)
    ]
    return f"VERSION=1.0\nN={size + 4} L={len(links)}\n{''.join(lines)}"


@pytest.mark.parametrize("extension", ["slf", "fsg", "pfsg", "fst.txt"])
@pytest.mark.parametrize("size", [2, 3, 7, 10, 11, 30])
def test_a_word_loop_does_not_depend_on_how_its_weights_were_rounded(extension, size, write):
    facts = fstlm.info(write(f"loop.{extension}", word_loop(extension, size)))
    assert facts["mean_length"] == pytest.approx(2)


def test_a_likely_loop_of_probabilities_keeps_its_ratios():
    network = network_of([(0, 0, A, 0.999), (0, 1, B, 0.0005)], [0, 1])
    assert sentences(basic.normalize(network))["b"] == pytest.approx(0.001)
