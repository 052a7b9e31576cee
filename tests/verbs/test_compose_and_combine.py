import json
import math
import subprocess
from itertools import product

import pytest

import fstlm
from fstlm.verbs.composition import epsilon_error
from tests.wfst.samples import STEEP_BACKOFF, network_of, paths, probabilities, random_arpa

AMBIGUOUS = "public <a> = /3/ go home | /1/ go [home];"


@pytest.fixture
def steep(write):
    return write("m.arpa", STEEP_BACKOFF)


def steep_probability(sentence):
    first, *rest = [*sentence.split(), "</s>"]
    return (0.1 if first == "go" else 0.45) * math.prod(0.5 if word == "go" else 0.25 for word in rest)


def test_the_models_weights_replace_the_grammars(cli, write, steep, tmp_path):
    cli("compose", write("g.jsgf", AMBIGUOUS), steep, "-o", tmp_path / "o.fst")
    assert probabilities(fstlm.load(tmp_path / "o.fst")) == pytest.approx({"go": 0.025, "go home": 0.00625})


def test_the_grammars_weights_can_be_kept(write, steep):
    composed = fstlm.compose(write("g.jsgf", AMBIGUOUS), steep, keep_weights=True)
    assert probabilities(composed) == pytest.approx({"go": 0.025 / 8, "go home": 0.00625 * 7 / 8})


def test_a_wildcard_is_every_word_and_counts_once(steep):
    network = network_of([(0, 0, "<unk>", 0.4), (0, 1, "go", 0.4)], {0: 0.2, 1: 1})
    found = probabilities(fstlm.compose(network, steep), 3)
    assert len(found) == 15
    assert found == pytest.approx({text: steep_probability(text) for text in found}, rel=1e-5)


def test_unknown_words_and_case_are_reported(cli, write, steep, tmp_path):
    result = cli("compose", write("g.jsgf", "public <a> = go away;"), steep, "-o", tmp_path / "o.fst")
    assert "lacks 1 of the 2 words (away)" in result.output
    result = cli(
        "compose", write("g.jsgf", "public <a> = GO HOME;"), steep, "-o", tmp_path / "o.fst", status=1
    )
    assert "--lower" in result.output


@pytest.mark.parametrize("weight", [0, 0.8, 1])
def test_combine_is_a_mixture(cli, write, steep, tmp_path, weight):
    grammar = write("g.jsgf", "public <a> = stop | go;")
    cli("combine", grammar, steep, "--weight", weight, "-o", tmp_path / "o.fst")
    sentences = [" ".join(words) for length in range(3) for words in product(["go", "home"], repeat=length)]
    expected = {text: (1 - weight) * steep_probability(text) for text in sentences}
    expected |= {"stop": weight / 2, "go": weight / 2 + expected["go"]}
    expected = {text: probability for text, probability in expected.items() if probability}
    assert probabilities(fstlm.load(tmp_path / "o.fst"), 2) == pytest.approx(expected, rel=1e-4)


PLAY_ANYTHING = network_of(
    [(0, 1, "play", 1), (1, 2, "<unk>", 1), (2, 2, "<unk>", 0.5), (2, 3, "now", 0.25)], {2: 0.25, 3: 1}
)


def test_wildcards_are_filled_by_the_model(steep):
    found = probabilities(fstlm.combine(PLAY_ANYTHING, steep, 1))
    assert found["play go"] == pytest.approx(0.1 / 0.55 * 0.25, rel=1e-5)
    assert found["play home go now"] == pytest.approx(0.45 / 0.55 * 0.5 * (0.5 / 0.75) * 0.25, rel=1e-5)
    assert sum(found[text] for text in found if text.count(" ") == 2 and "now" not in text) == pytest.approx(
        0.125, rel=1e-5
    )


def test_wildcards_are_filled_through_epsilon_backoff(steep):
    found = paths(fstlm.combine(PLAY_ANYTHING, steep, 1, exact=False))
    assert [math.exp(-cost) for cost in found["play home home now"]] == pytest.approx(
        [0.45 / 0.55 / 24], rel=1e-5
    )


@pytest.mark.parametrize("grammar", [PLAY_ANYTHING, network_of([(0, 0, "a", 0.5), (0, 1, "b", 0.5)], {1: 1})])
def test_kaldi_can_determinize_a_combination(program, write, tmp_path, grammar):
    fstlm.save(fstlm.combine(grammar, write("m.arpa", random_arpa(0)), exact=False), tmp_path / "G.fst")
    command = [program("fstdeterminizestar"), "--use-log=true", "--max-states=10000", "G.fst", "D.fst"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    before, after = (probabilities(fstlm.load(tmp_path / name), 2) for name in ("G.fst", "D.fst"))
    assert after == pytest.approx(before, rel=1e-2)


def test_the_error_of_epsilon_backoff(cli, write, steep, tmp_path):
    arguments = [
        "-o",
        tmp_path / "G.fst",
        "--epsilon",
        "--measure",
        write("t.txt", "go\nhome\nzzz\n"),
        "--json",
    ]
    figures = json.loads(cli("combine", write("g.jsgf", AMBIGUOUS), steep, *arguments).stdout)
    assert (figures["sentences"], figures["sentences_changed"]) == (2, 1)
    assert figures["best_path_largest_log10_error"] == pytest.approx(math.log10(0.225 / 0.025), abs=1e-5)
    assert figures["summed_perplexity"] == pytest.approx((0.25 * 0.1125) ** -0.25, rel=1e-5)


def test_measured_errors_equal_brute_force(write):
    model = fstlm.load(write("m.arpa", random_arpa(3)))
    costs = paths(model.to_network(), 3)
    tokens = sum(len(text.split()) + 1 for text in costs)
    error = epsilon_error(model, list(costs))
    assert error.best_path_perplexity == pytest.approx(math.exp(sum(map(min, costs.values())) / tokens))
    summed = sum(map(math.log, probabilities(model.to_network(), 3).values()))
    assert error.summed_perplexity == pytest.approx(math.exp(-summed / tokens))
