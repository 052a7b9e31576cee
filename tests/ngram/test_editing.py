import random

import numpy as np
import pytest

import fstlm
from fstlm.ngram.editing import boost, extend, restrict
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import Vocabulary
from tests.ngram.reference import as_dict, assert_normalized, log10_prob, random_corpus, word_log10_prob
from tests.ngram.test_mixing import random_model, without_some_suffixes


def some_model(seed):
    rng = random.Random(seed)
    return without_some_suffixes(random_model(rng), rng) if seed % 2 else random_model(rng)


def assert_reweighted(model, edited, factor_of):
    """In every history, each word has its old probability times its factor, over the sum of those."""
    before, after = as_dict(model), as_dict(edited)
    words = [one[0] for one in after if len(one) == 1]
    for history in [(), *(one for one in after if len(one) < edited.order and one[-1] != "</s>")]:
        weights = np.array([factor_of(word) * 10 ** word_log10_prob(before, history, word) for word in words])
        found = [10 ** word_log10_prob(after, history, word) for word in words]
        assert found == pytest.approx(weights / weights.sum(), rel=1e-3, abs=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_restricting_is_conditioning_on_the_words_that_stay(seed):
    model = some_model(seed)
    smaller = restrict(model, Vocabulary.of(["w0", "w2", "w3", "other"]))
    assert set(smaller.vocabulary.words[3:]) == {"w0", "w2", "w3"} & set(model.vocabulary.words)
    assert smaller.is_open == model.is_open
    assert_reweighted(model, smaller, lambda word: 1)


@pytest.mark.parametrize("seed", range(10))
def test_a_boosted_word_has_its_odds_multiplied_in_every_history(seed):
    model = some_model(seed)
    boosted = boost(model, Corpus.of(["w0"]), np.array([5.0]))
    assert_reweighted(model, boosted, lambda word: 5 if word == "w0" else 1)


@pytest.mark.parametrize("seed", range(10))
def test_any_boost_or_new_word_leaves_a_normalized_model(seed):
    model, phrases = some_model(seed), ["zed", "w1 zed", "new york city hall w0", "w0 w1 w0", "new w1"]
    boosted = boost(model, Corpus.of(phrases), np.full(len(phrases), 10.0))
    assert_normalized(boosted, 1e-4)
    assert_normalized(extend(model, Vocabulary.of(["zed", "w0"])))
    assert boosted.order <= model.order
    assert boosted.is_open == model.is_open


def test_a_phrase_becomes_likely_as_a_whole():
    model = fstlm.train(random_corpus(random.Random(0), 3000, 300))
    before = as_dict(model)
    after = as_dict(boost(model, Corpus.of(["santa cruz", "w0 w200"]), np.array([10.0, 10.0])))
    assert 10 ** after["santa", "cruz"][0] == pytest.approx(0.9, abs=0.01)
    assert 1 < 10 ** (after["w0",][0] - before["w0",][0]) < 1.5
    assert log10_prob(after, "w1 w0 w200") - log10_prob(before, "w1 w0 w200") > 0.8
    assert log10_prob(after, "w1 w200") == pytest.approx(log10_prob(before, "w1 w200"), abs=0.1)


def test_a_long_list_does_not_drown_a_small_model():
    model, names = fstlm.train(["stop", "play jazz"]), [f"name{number}" for number in range(5000)]
    boosted = as_dict(boost(model, Corpus.of(names), np.full(len(names), 10.0)))
    assert 10 ** boosted["stop",][0] > 0.9 * 10 ** as_dict(model)["stop",][0]
