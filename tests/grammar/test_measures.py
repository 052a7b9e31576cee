import math
import random

import pytest

from fstlm.grammar.compiling.compiler import compile_grammar
from fstlm.grammar.generating.measures import describe
from fstlm.grammar.tree import Reference, Repeat, Tag, optional
from tests.grammar.reference import grammar_of, one_of, random_grammar, sentence_probabilities, seq


def test_finite_grammars_agree_with_their_sentences():
    finite = 0
    for seed in range(60):
        grammar = random_grammar(random.Random(seed), tags=True)
        facts = describe(compile_grammar(grammar, tags=True, optimize=False))
        if facts["sentences"] == "infinite":
            continue
        finite += 1
        sentences = sentence_probabilities(grammar, facts["longest"] + 4)
        lengths = [len(text.split()) for text in sentences]
        assert (facts["sentences"], facts["shortest"], facts["longest"]) == (
            len(lengths),
            min(lengths),
            max(lengths),
        )
        assert facts["mean_length"] == pytest.approx(sum(map(math.prod, zip(lengths, sentences.values()))))
        assert facts["entropy_bits"] == pytest.approx(
            -sum(p * math.log2(p) for p in sentences.values()), abs=1e-9
        )
    assert finite > 25


def test_a_count_past_64_bits():
    facts = describe(grammar_of(Repeat(one_of(*"0123456789"), 30, 30)))
    assert (facts["rules"], facts["vocabulary"], facts["sentences"]) == (1, 10, 10**30)
    assert facts["perplexity"] == pytest.approx(10 ** (30 / 31))


def test_loops():
    facts = describe(grammar_of(Repeat("a", 1)))
    assert (facts["sentences"], facts["shortest"], facts["longest"]) == ("infinite", 1, "infinite")
    assert (facts["mean_length"], facts["entropy_bits"]) == pytest.approx((2, 2))
    assert describe(compile_grammar(grammar_of(seq("a", Repeat(Tag("x")))), tags=True))["sentences"] == 1
    assert describe(grammar_of(seq("a", optional(Reference("top")), "b")))["sentences"] == "infinite"


def test_figures_over_derivations_say_so():
    either = one_of("a", "b")
    facts = describe(grammar_of(seq(Repeat(either, 0, 30), "a", Repeat(either, 30, 30))))
    assert facts["derivations"] == (2**31 - 1) * 2**30
    assert "derivation_entropy_bits" in facts and not {"sentences", "entropy_bits", "perplexity"} & set(facts)
