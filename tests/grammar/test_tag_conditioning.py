import pytest

from fstlm.base.errors import FstlmError
from fstlm.grammar.compiling.compiler import compile_grammar
from fstlm.grammar.compiling.tag_conditioning import tags_of, with_each_tag, with_tags
from fstlm.grammar.tree import Reference, Repeat, Tag, optional
from tests.grammar.building import alt, grammar, seq
from tests.grammar.reference import network_probabilities
from tests.grammar.written import carried_probabilities, written_grammar

PLAY = seq("play", Tag("play"), alt("jazz", "rock", weights=(3, 1)))
MUSIC = grammar(
    top=alt(seq(alt(PLAY, "stop"), optional(seq("now", Tag(" urgent ")))), seq("hi", Tag("greet")))
)


@pytest.mark.parametrize("source", [MUSIC, compile_grammar(MUSIC, tags=True)], ids=["grammar", "network"])
def test_probabilities_are_conditional(source):
    urgent = network_probabilities(with_tags(source, ["urgent"]), 5)
    assert urgent == pytest.approx({"play jazz now": 3 / 8, "play rock now": 1 / 8, "stop now": 1 / 2})
    both = network_probabilities(with_tags(source, ["urgent", "play"]), 5)
    assert both == pytest.approx({"play jazz now": 3 / 4, "play rock now": 1 / 4})


def test_a_repeated_tag_counts_once():
    found = network_probabilities(with_tags(grammar(top=Repeat(seq("a", Tag("t")))), ["t"]), 3)
    assert found == pytest.approx({"a": 1 / 2, "a a": 1 / 4, "a a a": 1 / 8})


def test_other_tags_do_not_cut_a_recursion_short():
    source = grammar(top=alt(seq("go", Reference("top"), Tag("again")), seq("stop", Tag("stop"))))
    assert network_probabilities(with_tags(source, ["stop"]), 31)["go " * 30 + "stop"] == pytest.approx(
        0.5**31
    )


@pytest.mark.parametrize(
    ("tags", "message"),
    [(["pley"], "no tag pley; did you mean play"), (["play", "greet"], "no sentence carries play together")],
)
def test_refusals(tags, message):
    with pytest.raises(FstlmError, match=message):
        with_tags(MUSIC, tags)


@pytest.mark.parametrize("seed", range(25))
def test_all_tags_at_once_give_each_tags_probabilities(seed):
    source = written_grammar(seed, ["left", "right"])
    tags = tags_of(source)
    with_tag = with_each_tag(source, tags)
    for tag in tags:
        if expected := carried_probabilities(source, 4, [tag]):
            assert network_probabilities(with_tag(tag), 4) == pytest.approx(expected, rel=1e-6)
