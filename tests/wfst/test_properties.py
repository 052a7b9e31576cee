"""Each algorithm against pynini or plain matrices, on grammars as people write them."""

import itertools
import random
from dataclasses import replace

import numpy as np
import pynini
import pytest

from fstlm.grammar.compiling.compiler import compile_grammar
from fstlm.grammar.tree import Choice, Grammar, Rule, Sequence, optional
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import UNKNOWN
from fstlm.wfst.generating import listing
from fstlm.wfst.generating.walks import Walker
from fstlm.wfst.matching import forward
from fstlm.wfst.matching.chart import ChartParser
from fstlm.wfst.matching.forward import Matcher
from fstlm.wfst.matching.trellis import TrellisBuilder
from fstlm.wfst.nbest import best_sentences
from fstlm.wfst.operations import basic, lengths
from fstlm.wfst.operations.determinization import determinize
from fstlm.wfst.operations.minimization import minimize
from fstlm.wfst.operations.optimize import optimize, unweighted
from tests.wfst.reference import as_pynini, language_of, random_strings, spoken_network, string_probabilities
from tests.wfst.samples import network_of, probabilities

MANY, SOME = range(150), range(25)


def assert_same_probabilities(result, network):
    assert pynini.equivalent(language_of(result), language_of(network))
    strings = random_strings(network) + random_strings(result)
    expected = string_probabilities(network, strings)
    assert string_probabilities(result, strings) == pytest.approx(expected, rel=1e-9, abs=0)


def corpus_of(network, strings):
    return Corpus.of(" ".join(network.vocabulary[word] for word in string) for string in strings)


def strings_and_near_misses(network):
    strings = random_strings(network)
    return strings + [string[:-1] for string in strings] + [string[::-1] for string in strings]


@pytest.mark.parametrize("seed", MANY)
def test_optimize_keeps_the_probabilities(seed):
    network = spoken_network(seed, tags=seed % 3 == 0)
    assert_same_probabilities(optimize(network), network)


@pytest.mark.parametrize("seed", MANY)
def test_unweighted_is_pyninis_minimal_acceptor(seed):
    network = spoken_network(seed, tags=seed % 3 == 0)
    result, peer = unweighted(network), language_of(network)
    assert pynini.equivalent(language_of(result), peer)
    assert result.state_count == peer.num_states()


@pytest.mark.parametrize("seed", SOME)
def test_each_step_keeps_the_probabilities(seed):
    network = spoken_network(seed, tags=seed % 3 == 0)
    network = replace(network, costs=network.costs + 0.1 * (network.words % 3))  # not stochastic
    plain = basic.remove_epsilons(network)
    for result in (plain, minimize(plain), minimize(network), determinize(network, 1_000)):
        if result is not None:
            assert_same_probabilities(result, network)


@pytest.mark.parametrize("seed", SOME)
def test_a_finite_grammar_is_determinized_and_then_as_small_as_pynini_makes_it(seed):
    network = spoken_network(seed, loops=False)
    result = optimize(network)
    assert basic.is_deterministic(result)
    assert_same_probabilities(determinize(network, 10_000), network)
    encoder = pynini.EncodeMapper("standard", encode_weights=True)
    assert as_pynini(result).encode(encoder).minimize().decode(encoder).num_states() == result.state_count


@pytest.mark.parametrize("seed", SOME)
def test_normalize_keeps_the_ratios(seed):
    network = spoken_network(seed)
    network = replace(network, costs=network.costs + 0.1 * (network.words % 3))
    strings, result = random_strings(network), basic.normalize(network)
    steps = np.eye(network.state_count)
    np.subtract.at(steps, (network.sources, network.targets), np.exp(-network.costs))
    total = np.linalg.solve(steps, np.exp(-network.final_costs))[network.start]
    assert basic.is_stochastic(result)
    expected = string_probabilities(network, strings) / total
    assert string_probabilities(result, strings) == pytest.approx(expected, rel=1e-8, abs=0)


@pytest.mark.parametrize("seed", SOME)
def test_every_way_of_reading_a_sentence_gives_its_probability(seed):
    network = spoken_network(seed)
    strings = strings_and_near_misses(network)
    corpus, expected = corpus_of(network, strings), string_probabilities(network, strings, UNKNOWN)
    readers = [Matcher(basic.remove_epsilons(network)), ChartParser(network)]
    if not lengths.has_empty_cycle(network):
        readers.append(Matcher(network))
    for reader in readers:
        assert np.exp(-reader.costs(corpus)) == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize("seed", SOME)
def test_the_best_path_of_a_sentence_is_pyninis(seed):
    network = spoken_network(seed)
    strings, fst, expected = strings_and_near_misses(network), as_pynini(network), []
    for string in strings:
        paths = pynini.compose(pynini.accep("".join(f"[{word}]" for word in string)), fst)
        found = pynini.shortestdistance(paths, reverse=True, delta=1e-9)
        expected.append(float(found[paths.start()]) if found else np.inf)
    costs = Matcher(network, wildcards=False).costs(corpus_of(network, strings), best=True)
    assert costs == pytest.approx(expected, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_an_arcs_expected_uses_are_the_slope_of_the_log_likelihood(seed):
    network = spoken_network(seed)
    strings = random_strings(network, 5)
    trellis = TrellisBuilder(network).build(corpus_of(network, strings).in_vocabulary(network.vocabulary))
    uses = trellis.uses(np.append(network.costs, network.final_costs), np.ones(len(strings)))
    direction = np.random.default_rng(seed).random(network.arc_count)

    def cost(step):
        moved = replace(network, costs=network.costs + step * direction)
        return -np.log(string_probabilities(moved, strings, UNKNOWN)).sum()

    by_arc = np.bincount(trellis.steps, uses, network.arc_count)[: network.arc_count]
    assert by_arc @ direction == pytest.approx((cost(1e-7) - cost(-1e-7)) / 2e-7, rel=1e-5)


@pytest.mark.parametrize("seed", SOME)
def test_listing_and_bounding_the_length_lose_no_sentence(seed):
    network = spoken_network(seed)
    expected = probabilities(basic.remove_epsilons(network), 5)
    short = lengths.within_length(network, 5)
    assert probabilities(basic.remove_epsilons(short), 9) == pytest.approx(expected, rel=1e-9, abs=0)
    by_length = list(itertools.chain(*listing.shortest_first(network, 5)))
    assert by_length == sorted(expected, key=lambda text: (len(text.split()), text.split()))
    if expected:
        by_probability = list(itertools.chain(*listing.best_first(short)))
        assert sorted(by_probability) == sorted(expected)
        assert (np.diff(np.log([expected[text] for text in by_probability])) < 1e-6).all()
    assert lengths.is_finite(network) == bool(language_of(network).properties(pynini.ACYCLIC, True))


@pytest.mark.parametrize("seed", SOME)
def test_the_best_sentences_are_pyninis(seed):
    network = spoken_network(seed, loops=False)
    peer = pynini.shortestpath(as_pynini(network).rmepsilon(), nshortest=7, unique=True)
    expected = sorted(map(float, peer.paths().weights()))
    assert best_sentences(network, 7).costs == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_walks_follow_the_probabilities(seed):
    network, count = spoken_network(seed, loops=False), 20_000
    drawn = list(Walker.of(network).sentences(count, np.random.default_rng(seed)))
    expected = probabilities(network, 30)
    assert set(drawn) <= set(expected)
    for text, probability in expected.items():
        assert abs(drawn.count(text) - count * probability) < 5 * np.sqrt(count * probability) + 2


@pytest.mark.parametrize("seed", range(60))
def test_minimize_undoes_the_copying_of_states(seed):
    """Few words and few weights, so that many states are nearly alike. Each arc goes to either copy."""
    rng, size = random.Random(seed), 5
    arcs = [(state, state + 1, "a", 0.25) for state in range(size - 1)]
    arcs += [
        (state, rng.randrange(size), rng.choice("ab"), 0.25) for state in range(size) for _ in range(seed % 3)
    ]
    finals = {size - 1: 0.25, rng.randrange(size): 0.25}
    network = network_of(arcs, finals)
    copies = [
        (2 * source + copy, 2 * target + rng.randrange(2), *rest)
        for source, target, *rest in arcs
        for copy in (0, 1)
    ]
    doubled = network_of(copies, {2 * state + copy: 0.25 for state in finals for copy in (0, 1)})
    result = minimize(basic.trim(doubled))
    assert_same_probabilities(result, network)
    if basic.is_deterministic(network):
        assert result.state_count <= size


def test_sentences_that_open_alike_are_searched_together(monkeypatch):
    count = 500
    monkeypatch.setattr(forward, "CROWD", 20 * count)  # each sentence by itself would enter every rule
    rules = (Sequence((optional("please"), Choice(("go", "run")), f"w{n}")) for n in range(count))
    network = compile_grammar(Grammar({"s": Rule(Choice(tuple(rules)))}, ("s",)), optimize=False)
    corpus = Corpus.of([f"please go w{n}" for n in range(count)]).in_vocabulary(network.vocabulary)
    assert (TrellisBuilder(network).build(corpus).ends >= 0).all()
