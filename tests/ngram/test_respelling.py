import logging
import math
import random

import pytest

import fstlm
from fstlm.text.reading import Reading
from tests.ngram.reference import as_dict, assert_normalized, random_corpus, word_log10_prob
from tests.ngram.test_mixing import without_some_suffixes
from tests.ngram.test_pruning import chain
from tests.ngram.test_sharp_models import assert_follows, sharp_model, words_of


def in_mixed_case(rng):
    sentences = [
        " ".join(word.upper() if rng.random() < 0.3 else word for word in sentence.split())
        for sentence in random_corpus(rng, 30, 4)
    ]
    model = fstlm.train(sentences, order=rng.randint(1, 4), smoothing=rng.choice(["kneser-ney", "katz"]))
    return without_some_suffixes(model, rng) if rng.random() < 0.3 else model


@pytest.mark.parametrize("seed", range(24))
def test_words_add_up_and_histories_average(write, seed):
    rng = random.Random(seed)
    model = in_mixed_case(rng) if seed % 3 else sharp_model(rng, write, "aAbBc")
    before = as_dict(model)

    def merged(history, word):
        sources = {one: chain(before, one) for one in before if tuple(map(str.lower, one)) == history}
        sources = sources or {(): 1}
        return math.fsum(
            share * 10 ** word_log10_prob(before, source, variant)
            for source, share in sources.items()
            for variant in words_of(before)
            if variant.lower() == word
        ) / math.fsum(sources.values())

    lowered = model.respelled(str.lower)
    assert set(as_dict(lowered)) == {tuple(map(str.lower, ngram)) for ngram in before}
    assert_follows(lowered, merged)
    assert_normalized(lowered)


def test_an_arpa_file_with_both_cases_is_lowered(write):
    lines = ["-99 <s>", *(f"{math.log10(p)} {w}" for p, w in [(0.5, "</s>"), (0.25, "Call"), (0.25, "call")])]
    path = write("m.arpa", "\\data\\\nngram 1=4\n\\1-grams:\n" + "\n".join(lines) + "\n\\end\\\n")
    model = fstlm.load(path, lower=True)
    assert model.vocabulary.words[3:] == ["call"]
    assert 10 ** model.log10_prob("call") == pytest.approx(0.5 * 0.5)
    assert model.name.endswith("m.arpa")


@pytest.mark.parametrize("sentences", [["CALL HOME", "GO HOME"], ["Zoe calls amy", "amy calls Bob"]])
def test_where_no_words_meet_the_model_is_that_of_the_lowered_text(sentences):
    expected = as_dict(fstlm.train([sentence.lower() for sentence in sentences]))
    found = as_dict(fstlm.train(sentences).respelled(str.lower))
    assert found == {ngram: pytest.approx(values, abs=1e-6) for ngram, values in expected.items()}


def test_a_model_that_does_not_change_is_not_copied():
    model = fstlm.train(["go home"])
    assert model.respelled(str.lower) is model


def test_punctuation_goes_where_one_word_stays(caplog):
    model = fstlm.train(["yes, please", "yes", "and/or -- $City <S>"])
    with caplog.at_level(logging.INFO, "fstlm"):
        stripped = model.respelled(Reading(None, True, True).spoken, fixed=["$City"])
    assert stripped.vocabulary.words[3:] == ["$City", "--", "<S>", "and/or", "please", "yes"]
    assert "would not stay one word: --, <S>, and/or" in caplog.text
    assert_normalized(stripped)
