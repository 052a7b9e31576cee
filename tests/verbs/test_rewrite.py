import random
from collections import defaultdict

import pynini
import pytest
from pynini.lib import byte
from pynini.lib import rewrite as pynini_rewrite

import fstlm
from fstlm import FstlmError
from fstlm.wfst.operations.basic import normalize
from tests.wfst.samples import network_of, probabilities, random_network
from tests.wfst.test_characters import archive

ANYTHING = byte.BYTE.star.optimize()


def rule(old, new, left="", right="", sigma=ANYTHING, **settings):
    return pynini.cdrewrite(pynini.cross(old, new), left, right, sigma, **settings)


RULES = [
    rule("tv", "t v"),
    rule(" ", "_", "new", "york"),
    rule("new", "old", "[BOS]"),
    rule("é", "e", right="[EOS]"),
    rule("york", ""),
]


@pytest.mark.parametrize("one", RULES)
def test_a_grammar_keeps_its_probabilities_as_pynini_rewrites_each_sentence(one):
    for seed in range(10):
        words = random.Random(seed).sample(["new", "york", "tv", "café", "[x]"], 4)
        network, expected = normalize(random_network(seed, words, cyclic=False)), defaultdict(float)
        sentences = probabilities(network, 9)
        outputs = [" ".join(pynini_rewrite.one_top_rewrite(pynini.escape(s), one).split()) for s in sentences]
        for output, probability in zip(outputs, sentences.values()):
            expected[output] += probability
        assert probabilities(fstlm.rewrite(network, one), 20) == pytest.approx(expected)
        assert fstlm.rewrite(list(sentences), one) == outputs


def test_a_loop_that_is_deleted_leaves_its_whole_weight():
    network = network_of([(0, 0, "um", 0.5), (0, 1, "yes", 0.5)], {1: 1})
    assert probabilities(fstlm.rewrite(network, rule("um ", ""))) == pytest.approx({"yes": 1})


def test_an_optional_rule_gives_a_grammar_both_forms():
    network = network_of([(0, 1, "tv", 1)], {1: 1})
    assert probabilities(fstlm.rewrite(network, rule("tv", "telly", mode="opt"))) == {"tv": 1, "telly": 1}


def test_rules_over_code_points():
    with pynini.default_token_type("utf8"):
        simplify = rule("燈", "灯", sigma=pynini.union(*"开燈灯 ").star)
    assert fstlm.rewrite(["开 燈"], simplify) == ["开 灯"]
    assert set(probabilities(fstlm.rewrite(network_of([(0, 1, "开燈", 1)], {1: 1}), simplify))) == {"开灯"}


def test_no_sentence_is_lost_in_silence(write):
    narrow = rule("a", "b", sigma=pynini.union(*"abc ").star)
    with pytest.raises(FstlmError, match=r"t.txt:3: <rule> has no output"):
        fstlm.rewrite(write("t.txt", "a c\n\na d\n"), narrow)
    for body in ("a c | a d", "a d"):
        with pytest.raises(FstlmError, match="no output for 'a d'"):
            fstlm.rewrite(write("g.jsgf", f"public <s> = {body};"), narrow)


def test_a_wildcard_stays_one_or_is_refused():
    network = network_of([(0, 1, "tv", 1), (1, 2, "<unk>", 1)], {2: 1})
    assert set(probabilities(fstlm.rewrite(network, RULES[0]))) == {"t v <unk>"}
    with pytest.raises(FstlmError, match="wildcards"):
        fstlm.rewrite(network, rule("k", "c"))


def test_the_command_applies_an_archives_rules_in_turn(cli, write, tmp_path):
    rules = archive(tmp_path / "r.far", SPLIT=RULES[0], NAME=rule("t v", "tee vee"))
    both = ["--rule", "SPLIT", "--rule", "NAME"]
    result = cli("rewrite", write("t.txt", "TV on\n\noff\n"), rules, *both, "--lower")
    assert result.output == "tee vee on\n\noff\n"
    cli(
        "rewrite", write("g.jsgf", "public <s> = /3/ tv | /1/ radio;"), rules, *both, "-o", tmp_path / "g.fst"
    )
    assert probabilities(fstlm.load(tmp_path / "g.fst")) == pytest.approx({"tee vee": 0.75, "radio": 0.25})


def test_a_rule_that_is_rewarded_without_end_is_refused():
    with pytest.raises(FstlmError, match="negative weights"):
        fstlm.rewrite(["a"], "a" + pynini.cross("", pynini.accep("b", -1)).star)
