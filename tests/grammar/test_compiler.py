import logging
import math
import random
from dataclasses import replace

import pytest

from fstlm.base import limits
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.compiling import expansion
from fstlm.grammar.compiling.compiler import compile_grammar
from fstlm.grammar.tree import VOID, Choice, Grammar, Reference, Repeat, Rule, Slot, Tag, Wildcard, optional
from fstlm.wfst.operations.basic import is_deterministic, is_stochastic, trim
from tests.grammar.reference import (
    grammar_of,
    network_probabilities,
    one_of,
    random_grammar,
    sentence_probabilities,
    seq,
)

TOP = Reference("top")
NESTED = grammar_of(one_of(seq("a", TOP, "b"), "c"))


def probabilities(grammar, max_words=5, **options):
    network = compile_grammar(grammar, **options)
    assert is_stochastic(network) and trim(network) is network
    assert (network.costs >= 0).all() and (network.final_costs >= 0).all()
    return pytest.approx(network_probabilities(network, max_words, options.get("tags")), rel=1e-9)


def spelled_out(part):
    """Tags and slots as words."""
    if isinstance(part, Slot):
        return seq(
            f"open:{part.name}", part.item, f"close:{part.name}" + (f"={part.value}" if part.value else "")
        )
    return f"tag:{part.text}" if isinstance(part, Tag) else part


@pytest.mark.parametrize("recursive", [False, True])
def test_random_grammars_agree_with_their_trees(recursive):
    for seed in range(40):
        grammar = random_grammar(random.Random(seed), recursive, tags=True)
        answer = sentence_probabilities(grammar, 3)
        assert answer == probabilities(grammar, 3) and answer == probabilities(grammar, 3, optimize=False)
        answer = sentence_probabilities(grammar.rewrite(spelled_out), 3)
        assert answer == probabilities(grammar, 3, tags=True)


def test_optimizing_rule_by_rule_keeps_probabilities(monkeypatch):
    for seed in range(100, 140):
        monkeypatch.setattr(expansion, "EXPANSION", expansion.ExpansionSettings(large=0, opaque=seed % 3 * 6))
        grammar = random_grammar(random.Random(seed), recursive=seed % 2)
        assert sentence_probabilities(grammar, 3) == probabilities(grammar, 3)


@pytest.mark.parametrize(
    ("body", "answer"),
    [
        (Choice(("yes", "no", "maybe"), (3, 1, 0)), {"yes": 0.75, "no": 0.25}),
        (one_of("stop", seq("go", VOID)), {"stop": 1}),
        (one_of(seq("a", one_of("b", VOID)), "c"), {"a b": 1 / 3, "c": 2 / 3}),
        (one_of("open the door", "close the window"), {"open the door": 0.5, "close the window": 0.5}),
        (one_of("a", "a", "b"), {"a": 2 / 3, "b": 1 / 3}),
        (seq("<s>", "<s> go", Wildcard(), "</s>"), {"go <unk>": 1}),
        (Repeat("a", 1, 3, 0.25), {"a": 0.75, "a a": 0.1875, "a a a": 0.0625}),
        (seq(Repeat("a", 0, 0), Repeat("b", 0, 2, 1.0), Repeat("c", 1, None, 0.0)), {"b b c": 1}),
        (one_of(TOP, "a"), {"a": 1}),
        (Repeat("", 0, None, 0.999), {"": 1}),
    ],
)
def test_by_hand(body, answer):
    assert answer == probabilities(grammar_of(body))


def test_only_the_words_of_sentences_are_in_the_vocabulary():
    grammar = grammar_of(
        Choice(("yes", "maybe", seq("go", Reference("never"))), (1, 0, 1)), never=VOID, idle="x"
    )
    assert compile_grammar(grammar).vocabulary.words[3:] == ["yes"]


def test_left_and_right_recursion_are_exact_and_silent(caplog):
    right = grammar_of(
        one_of("stop", seq("go then", TOP, Tag("x"), Reference("nothing"), "</s>")), nothing=Tag("y")
    )
    left = grammar_of(one_of(seq(TOP, "and tea"), "tea"))
    with caplog.at_level(logging.INFO, "fstlm"):
        assert probabilities(right, 3) == {"stop": 0.5, "go then stop": 0.25}
        assert probabilities(left, 3) == {"tea": 0.5, "tea and tea": 0.25}
    assert not caplog.text


def test_self_embedding_is_unrolled_and_named(caplog):
    with caplog.at_level(logging.INFO, "fstlm"):
        found = probabilities(replace(NESTED, depth=2), 99)
    assert found == {"c": 4 / 7, "a c b": 2 / 7, "a a c b b": 1 / 7}
    assert "top embeds itself; unrolled to --depth 2, which leaves out 0.125 of" in caplog.text


def test_only_embedding_uses_up_the_depth():
    term = one_of("x", seq("(", TOP, ")"))
    grammar = grammar_of(one_of(seq(TOP, "+", Reference("term")), Reference("term")), term=term)
    sentences = set(network_probabilities(compile_grammar(replace(grammar, depth=1)), 7))
    assert sentences == {
        text for text in sentence_probabilities(grammar, 7) if "( (" not in text and ") )" not in text
    }


def test_tangled_recursion_keeps_the_ratios_of_short_sentences():
    other = Reference("other")
    grammar = grammar_of(
        Choice(("a", seq(TOP, other), seq("b", other)), (6, 1, 1)),
        other=Choice(("c", seq(TOP, "d"), seq("e", Repeat(other, 2, 2))), (6, 1, 1)),
    )
    found, answer = network_probabilities(compile_grammar(grammar), 4), sentence_probabilities(grammar, 4)
    assert found == pytest.approx({text: mass * found["a"] / answer["a"] for text, mass in answer.items()})


def test_the_default_depth_shrinks():
    grammar = grammar_of(one_of("x", *(seq(f"a{number}", TOP, f"b{number}") for number in range(50))))
    assert 5_000 < compile_grammar(grammar).arc_count < 100_000


def test_tags_and_slots_are_outputs():
    grammar = grammar_of(seq("to", Slot("city", one_of("new york", Slot("code", "la", "LAX"))), Tag("go=1")))
    assert probabilities(grammar, 9, tags=True) == {
        "to open:city new york close:city tag:go=1": 0.5,
        "to open:city open:code la close:code=LAX close:city tag:go=1": 0.5,
    }


def test_roots_are_equally_likely_and_networks_are_kept():
    grammar = Grammar({"one": Rule("a"), "two": Rule(one_of("b", "c"))}, ("one", "two"))
    assert probabilities(grammar) == {"a": 0.5, "b": 0.25, "c": 0.25}
    assert compile_grammar(grammar) is compile_grammar(grammar)


def test_a_long_list_is_shared_and_drowns_nothing():
    genres = Reference("genre")
    commands = one_of(*(seq(f"verb{number}", genres) for number in range(100)))
    grammar = grammar_of(
        one_of("stop", commands), genre=one_of(*(f"genre{number}" for number in range(10_000)))
    )
    for optimize in (False, True):
        assert probabilities(grammar, 1, optimize=optimize) == {"stop": 0.5}
        assert compile_grammar(grammar, optimize=optimize).arc_count < 10_300


def test_what_cannot_be_determinized_is_still_right():
    either = one_of("a", "b")
    network = compile_grammar(grammar_of(seq(Repeat(either), "a", Repeat(either, 30, 30))))
    assert not is_deterministic(network) and network.arc_count < 100
    network = compile_grammar(grammar_of(seq(Repeat(either), "a", Repeat(either, 3, 3))))
    assert network_probabilities(network, 4)["a b a b"] == pytest.approx(1 / 16)
    loops = grammar_of(
        one_of(seq("play", Repeat("jazz"), "rock"), seq("play", Repeat("jazz", 0, None, 0.9), "pop"))
    )
    assert sentence_probabilities(loops, 20) == probabilities(loops, 20)
    assert compile_grammar(loops).arc_count < 10


def test_a_long_chain_of_rules():
    rules = {f"r{number}": one_of("stop", seq("go", Reference(f"r{number + 1}"))) for number in range(2000)}
    found = probabilities(grammar_of(Reference("r0"), **rules, r2000="stop"), 2, optimize=False)
    assert found == {"stop": 0.5, "go stop": 0.25}


def test_the_deepest_nesting_that_readers_allow():
    body = seq("a", optional(TOP), "b")
    for _ in range(limits.NESTING):
        body = optional(one_of("a", seq("b", body)))
    network = compile_grammar(replace(grammar_of(body), depth=1), optimize=False)
    assert network_probabilities(network, 1) == pytest.approx({"": 1 / 2, "a": 1 / 4, "b": 1 / 8})


def test_improbable_sentences_do_not_underflow():
    network = compile_grammar(grammar_of(Repeat(one_of("a", "b", VOID), 2000, 2000)), optimize=False)
    assert network.costs.sum() == pytest.approx(4000 * math.log(2))


def test_an_undefined_rule_matters_only_where_it_is_reached():
    typo = Reference("ctiy", Place("g.jsgf", 3, 9))
    with pytest.raises(FstlmError, match=r"g\.jsgf:3:9: the rule ctiy is not defined; did you mean city\?"):
        compile_grammar(grammar_of(optional(typo), city="rome"))
    assert probabilities(grammar_of("a", idle=typo)) == {"a": 1}


@pytest.mark.parametrize(
    "body", [VOID, seq("a", TOP), seq("a", TOP, "b"), Choice(("a",), (0,)), Repeat("a", 0, None, 1)]
)
def test_an_empty_language_is_an_error(body):
    with pytest.raises(FstlmError, match="no sentence: top can match nothing"):
        compile_grammar(grammar_of(body))


@pytest.mark.parametrize("optimize", [False, True])
def test_size_is_refused_before_it_is_spent(optimize):
    doubling = {f"r{number}": seq(*[Reference(f"r{number + 1}")] * 2) for number in range(60)}
    branching = {
        f"r{number}": one_of(*(seq(word, Reference(f"r{number + 1}"), word) for word in "abc"))
        for number in range(60)
    }
    for grammar in (
        grammar_of(Reference("r0"), **branching, r60="a"),
        grammar_of(Reference("r0"), **doubling, r60="a"),
        grammar_of(Repeat(Repeat(Repeat("a", 999, 999), 999, 999), 999, 999)),
        grammar_of(Repeat("a", 0, limits.REPEAT + 1)),
        replace(grammar_of(one_of("x", seq("a", TOP, "b", TOP, "c"))), depth=50),
    ):
        with pytest.raises(FstlmError, match="the limit is"):
            compile_grammar(grammar, optimize=optimize)
