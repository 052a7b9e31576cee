"""With a wide beam, the search on the fly finds the best path of the explicit composition."""

import math
import random

import numpy as np
import pytest

import fstlm
from fstlm.wfst.operations.combination import exact_network
from tests.search.scores import explicit_paths, log_softmax

WORDS = ["a", "ab", "aa", "aab", "ba", "bab", "abe", "eb"]
TOKEN_SETS = [
    ["<blank>", "|", "a", "b", "e"],
    ["<blank>", "▁", "a", "b", "e", "▁a", "▁ab", "ab", "▁ba", "be", "aa"],
]
SEEDS = range(12)


def sentences(rng, count, words=WORDS):
    return [" ".join(rng.choices(words, k=rng.randint(1, 3))) for _ in range(count)]


def grammar(rng):
    def part(depth):
        kind = rng.choice("wwsco*") if depth else "w"
        if kind == "w":
            return rng.choice(WORDS)
        one, other = part(depth - 1), part(depth - 1)
        weighted = f"(/{rng.randint(1, 50)}/ {one} | /{rng.randint(1, 50)}/ {other})"
        return {"s": f"{one} {other}", "c": weighted, "o": f"[{one}] {other}", "*": f"({one})* {other}"}[kind]

    return fstlm.compile(fstlm.loads(f"public <a> = {part(3)} | {part(3)} | {part(2)};"))


def ngram(rng):
    return fstlm.prune(
        fstlm.train(sentences(rng, 30), order=rng.randint(1, 4)), threshold=rng.choice([0, 0.01])
    )


def class_model(rng):
    classes = {"x": ["ab ba", "ab", "eb a eb"], "y": {"bab": 3, "abe aa": 1}}
    return fstlm.train(sentences(rng, 30, [*WORDS[:5], "$x", "$y"]), classes=classes)


def combination(rng):
    return fstlm.compile(
        fstlm.combine(grammar(rng), fstlm.train(sentences(rng, 9), closed=True), exact=False)
    )


def as_explicit(lm):
    """A model's backoff is spelled out, without the words that it would score as <unk>."""
    if isinstance(lm, fstlm.Network):
        return lm
    if isinstance(lm, fstlm.ClassModel):
        from fstlm.ngram.classes.member_networks import splice

        return splice(as_explicit(lm.ngrams), lm.classes.networks)
    network = exact_network(lm)
    return network.with_arcs(network.words != 2)


def case(make, seed):
    rng, symbols = random.Random(seed), TOKEN_SETS[seed % 2]
    log_probs = log_softmax(np.random.default_rng(seed).normal(0, 3, (rng.randint(6, 16), len(symbols))))
    weights = {"lm_weight": rng.choice([0.3, 1, 2]), "word_bonus": rng.choice([-1, 0, 3])}
    pieces = [symbol.replace("|", " ").replace("▁", " ") for symbol in symbols]
    return make(rng), symbols, pieces, log_probs, weights


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("make", [grammar, ngram, class_model, combination])
def test_the_best_path_is_that_of_the_explicit_composition(make, seed):
    lm, symbols, pieces, log_probs, weights = case(make, seed)
    (text, score), *_ = explicit_paths(log_probs, pieces, as_explicit(lm), **weights)
    (best,) = fstlm.Decoder(lm, symbols, beam=500, min_confidence=0, **weights)(log_probs).hyps
    assert (best.text, best.score) == (text, pytest.approx(score, abs=2e-3))
    parts = best.am + weights["lm_weight"] * best.lm + weights["word_bonus"] * len(text.split())
    assert best.score == pytest.approx(parts, abs=1e-3)
    if make is ngram:
        assert best.lm == pytest.approx(lm.log10_prob(text) * math.log(10), abs=1e-3)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("make", [grammar, ngram])
def test_a_list_has_real_paths_and_starts_with_the_best(make, seed):
    lm, symbols, pieces, log_probs, weights = case(make, seed)
    hyps = fstlm.Decoder(lm, symbols, beam=60, nbest=4, min_confidence=0, **weights)(log_probs).hyps
    explicit = explicit_paths(log_probs, pieces, as_explicit(lm), **weights, count=40)
    assert hyps[0].text == explicit[0][0]
    assert len({one.text for one in hyps}) == len(hyps) >= min(2, len(explicit))
    assert [one.score for one in hyps] == sorted((one.score for one in hyps), reverse=True)
    for one in hyps:  # a lattice may have lost a sentence's best alignment, but invents none
        assert one.score <= dict(explicit).get(one.text, explicit[-1][1]) + 0.01


@pytest.mark.parametrize("seed", SEEDS)
def test_chunks_give_the_result_of_the_whole(seed):
    lm, symbols, _, log_probs, weights = case(ngram if seed % 3 else grammar, seed)
    decoder = fstlm.Decoder(lm, symbols, nbest=3, **weights)
    stream = decoder.stream()
    for chunk in np.split(log_probs, sorted(random.Random(seed).choices(range(len(log_probs)), k=4))):
        stream.feed(chunk)
        stream.finish()  # which must not disturb what follows
    assert stream.finish() == decoder(log_probs)
