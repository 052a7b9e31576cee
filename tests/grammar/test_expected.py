import logging
import random
from collections import Counter

import pytest

from fstlm.grammar import expected
from fstlm.grammar.compiling.compiler import compile_grammar
from fstlm.grammar.expected import expected_counts
from fstlm.grammar.generating.measures import describe
from fstlm.grammar.tree import Choice, Reference, Repeat, optional
from tests.grammar.reference import grammar_of, one_of, random_grammar, sentence_probabilities, seq


def counts_of(grammar, order, optimize=True, **options):
    counts = expected_counts(compile_grammar(grammar, optimize=optimize), order, **options)
    return {" ".join(words): count for words, count in counts.items() if count}


def brute_force(grammar, order, max_words):
    counts = Counter()
    for sentence, probability in sentence_probabilities(grammar, max_words).items():
        words = ["<s>", *sentence.split(), "</s>"]
        for length in range(1, order + 1):
            for start in range(len(words) - length + 1):
                counts[" ".join(words[start : start + length])] += probability
    return dict(counts)


def names(prefix, count):
    return one_of(*(f"{prefix}{number}" for number in range(count)))


@pytest.mark.parametrize("optimize", [False, True])
def test_finite_grammars_agree_with_brute_force(optimize):
    grammars = [random_grammar(random.Random(seed)) for seed in range(100)]
    finite = [each for each in grammars if describe(each)["sentences"] in range(2000)]
    assert len(finite) > 40
    for grammar in finite:
        assert counts_of(grammar, 4, optimize) == pytest.approx(
            brute_force(grammar, 4, describe(grammar)["longest"] + 2), rel=1e-9
        )


@pytest.mark.parametrize("optimize", [False, True])
def test_loops_of_optional_parts_agree_with_brute_force(optimize):
    runs = Repeat(Repeat("a", 0, None, 0.2), 1, None, 0.2)
    grammar = grammar_of(seq(Repeat(optional("a b"), 0, None, 0.3), runs))
    assert counts_of(grammar, 3, optimize) == pytest.approx(brute_force(grammar, 3, 40), rel=1e-9)


def test_random_cyclic_grammars_conserve_their_counts():
    for seed in range(40):
        grammar = random_grammar(random.Random(seed), recursive=True)
        counts = counts_of(grammar, 3)
        assert counts == pytest.approx(counts_of(grammar, 3, optimize=False), rel=1e-9)
        before, after = Counter(), Counter()
        for ngram, count in counts.items():
            before[ngram.partition(" ")[2]] += count
            after[ngram.rpartition(" ")[0]] += count
        for ngram in (ngram for ngram in counts if ngram.count(" ") < 2):
            assert ngram.startswith("<s>") or before[ngram] == pytest.approx(counts[ngram])
            assert ngram.endswith("</s>") or after[ngram] == pytest.approx(counts[ngram])


def test_small_grammar_by_hand():
    counts = counts_of(grammar_of(one_of("stop", seq("play", one_of("jazz", "rock", "pop")))), 6)
    assert counts["<s> stop"] == pytest.approx(1 / 2)
    assert counts["play jazz"] == counts["<s> play jazz </s>"] == pytest.approx(1 / 6)
    assert counts["<s>"] == counts["</s>"] == 1


def test_recursion_and_likely_loops():
    assert counts_of(grammar_of(one_of("stop", seq("go then", Reference("top")))), 2)[
        "go then"
    ] == pytest.approx(1)
    counts = counts_of(grammar_of(Repeat("a b", 1, None, 0.999)), 3)
    assert (counts["a"], counts["b a b"]) == pytest.approx((1000, 999), rel=1e-9)


def test_only_the_empty_sentence():
    assert counts_of(grammar_of(""), 3) == {"<s>": 1, "</s>": 1, "<s> </s>": 1}


@pytest.mark.parametrize("optimize", [False, True])
def test_a_loop_over_a_long_list_is_not_quadratic(optimize, caplog):
    phrases = one_of(*(f"first{number}" + f" last{number}" * (number % 2) for number in range(20_000)))
    with caplog.at_level(logging.INFO, "fstlm"):
        counts = counts_of(grammar_of(Repeat(phrases, 1)), 3, optimize)
    assert "left to backoff" in caplog.text
    assert len(counts) < 200_000
    assert counts["first7"] == counts["first7 last7"] == pytest.approx(2 / 20_000)
    assert counts["<s> first7 last7"] == pytest.approx(1 / 20_000)


@pytest.mark.parametrize(("steps", "ngrams"), [(10**6, 600), (1000, 600), (2000, 10**6)])
def test_what_is_kept_is_exact_and_closed(steps, ngrams, monkeypatch):
    def uneven(prefix):
        return Choice(names(prefix, 40).items, tuple(0.9**rank for rank in range(40)))

    rare = seq("z", names("x", 40), names("y", 3))
    grammar = grammar_of(
        Choice((seq(uneven("x"), uneven("y")), rare, seq("x0", names("y", 40))), (1e4, 1, 1e-3))
    )
    whole = counts_of(grammar, 3)
    monkeypatch.setattr(expected, "COUNTING", expected.CountingSettings(most_steps=steps))
    kept = counts_of(grammar, 3, most_ngrams=ngrams)
    assert 400 < len(kept) < min(len(whole), ngrams + 84)
    assert kept == pytest.approx({ngram: whole[ngram] for ngram in kept}, rel=1e-9)
    assert {"<s> x0 y0", *(ngram for ngram in whole if " " not in ngram)} <= set(kept)
    assert all(ngram.partition(" ")[2] in kept for ngram in kept if " " in ngram)
