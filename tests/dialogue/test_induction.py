import numpy as np
import pytest

import fstlm
from fstlm import Corpus, FstlmError
from fstlm.dialogue.induction import induction, network_for, state_networks
from fstlm.grammar.parsing.parser import log10_probs

SAID = {
    "request:city": ["to boston"] * 3 + ["to new york"] * 3 + ["denver"] * 4 + ["help"] * 3,
    "city": ["yes"] * 12 + ["no"] * 4,
    "open": ["hello"] * 4 + [f"word{number}" for number in range(20)],
}
TURNS = [{"state": state, "ref": text} for state, texts in SAID.items() for text in texts]
CLASSES = {"city": ["boston", "new york", "denver", "oslo"]}


def probabilities(network, *texts):
    return 10 ** log10_probs(network, Corpus.of(texts))


def test_frequent_utterances_and_their_weights():
    networks = state_networks(fstlm.induce(TURNS))
    assert set(networks) == {None, "request:city", "city"}
    assert probabilities(networks["city"], "yes", "no", "hello") == pytest.approx([0.75, 0.25, 0])
    assert list(fstlm.enumerate(networks["request:city"])) == ["denver"]
    assert probabilities(networks[None], "yes", "denver") == pytest.approx([0.6, 0.2])


def test_classes_generalize_and_the_network_is_minimal():
    network = state_networks(fstlm.induce(TURNS, classes=CLASSES, unweighted=True))["request:city"]
    assert probabilities(network, "to oslo", "new york", "help") == pytest.approx([1 / 8, 1 / 8, 0])
    assert network.state_count == 4


def test_coverage():
    dev = [{"state": "request:city", "ref": text} for text in ("oslo", "to denver", "help", "from oslo")]
    rows = {row.state: row for row in induction(TURNS, classes=fstlm.as_classes(CLASSES), dev=dev).states}
    city = rows["request:city"]
    assert (city.turns, city.utterances, city.coverage, city.dev_coverage) == (13, 2, 10 / 13, 0.5)
    assert [state for state, row in rows.items() if row.too_open] == ["open"]
    assert np.isnan(rows["city"].dev_coverage)


@pytest.mark.parametrize("extension", ["jsgf", "grxml", "abnf", "gsl", "ebnf"])
def test_states_survive_a_trip_through_a_file(extension, tmp_path):
    fstlm.save(fstlm.induce(TURNS, classes=CLASSES), path := tmp_path / f"g.{extension}")
    networks = state_networks(fstlm.load(path))
    assert extension != "jsgf" or set(networks) == {None, "request:city", "city"}
    assert (probabilities(network_for(networks, "request:city"), "to oslo", "yes") > 0).tolist() == [
        True,
        False,
    ]
    assert network_for(networks, "open") is None and network_for(networks, None) is networks[None]


def test_a_grammar_that_is_not_laid_out_by_state_serves_them_all(write):
    path = write("g.jsgf", "public <a> = <go> | <stop>; <go> = go <far>; <stop> = stop; <far> = far;")
    networks = state_networks(fstlm.load(path), ["confirm", None])
    assert network_for(networks, "confirm") is networks[None]
    assert set(state_networks(fstlm.load(path), ["confirm", "far"])) == {None, "far"}


def test_a_class_that_is_a_grammar_keeps_its_probabilities(write):
    digits = fstlm.load(write("n.jsgf", "#JSGF V1.0; grammar n; public <n> = (/3/ one | /1/ two)+;"))
    turns = [{"ref": f"dial {number}"} for number in ("one", "two", "one two", "two one")]
    grammar = fstlm.induce(turns, classes={"number": digits})
    assert probabilities(grammar, "dial one one two") == pytest.approx(probabilities(digits, "one one two"))


def test_one_state_by_the_command(tmp_path, cli):
    fstlm.save(TURNS, path := tmp_path / "t.jsonl")
    assert "too open" in cli("induce", path).stderr
    cli("induce", path, "--state", "city", "-o", tmp_path / "g.fsg")
    assert set(fstlm.enumerate(tmp_path / "g.fsg")) == {"yes", "no"}
    assert "open is too open" in cli("induce", path, "--state", "open", status=1).stderr
    assert "did you mean city" in cli("induce", path, "--state", "cty", status=1).stderr


def test_unknown_words_never_become_wildcards():
    with pytest.raises(FstlmError, match="too open"):
        fstlm.induce([{"state": "a", "ref": "<unk>"}] * 9)
