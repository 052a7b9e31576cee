import pickle
import random

import numpy as np
import pytest

import fstlm
from fstlm.ngram.model import Model
from fstlm.ngram.trie import Trie
from tests.ngram.test_model import random_model

SEPARATORS = [" "] * 6 + ["  ", "\t", "\n", "\r\n", "\xa0", "\u3000", "\x01", "\ufeff"]
ODD_WORDS = ["<s>", "</s>", "<unk>", "unseen", "", "\ud800", "e\u0301", "x" * 40]


def messy_sentences(rng, words, count=60):
    words = [*words * 4, *ODD_WORDS]
    return [
        "".join(rng.choice(words) + rng.choice(SEPARATORS) for _ in range(rng.randrange(12)))
        for _ in range(count)
    ]


def followed(model, words):
    state, log10_probs = model.start, []
    for word in [*words, "</s>"]:
        log10_prob, state = model.advance(state, word)
        log10_probs.append(log10_prob)
        hash(state)
    return log10_probs


@pytest.mark.parametrize("order", [1, 2, 3, 5])
@pytest.mark.parametrize("seed", range(4))
def test_sentences_and_words_score_as_in_a_batch(seed, order):
    model, rng = random_model(seed, order), random.Random(seed)
    sentences = messy_sentences(rng, model.vocabulary.words[3:])
    expected = fstlm.score(model, sentences).sentence_log10_probs
    assert [model.log10_prob(one) for one in sentences] == pytest.approx(expected, abs=1e-12)
    corpus = fstlm.Corpus.of(sentences)
    steps = [step for one in corpus for step in followed(model, one.split())]
    assert steps == model.log10_probs(corpus).tolist()


def test_states_are_those_of_expand():
    model = random_model(1)
    for state in range(model.trie.history_count):
        words = np.arange(1, len(model.vocabulary))
        _, _, expected = model.expand(np.full(len(words), state), words)
        assert [model.advance(state, word)[1] for word in model.vocabulary.words[1:]] == expected.tolist()


def test_accents_are_composed_and_a_list_is_a_sentence():
    model = fstlm.train(["un caf\xe9 noir", "un th\xe9"])
    expected = fstlm.score(model, ["un caf\xe9"]).log10_prob
    assert model.log10_prob("un cafe\u0301") == model.log10_prob(["un", "caf\xe9"]) == expected
    assert model.advance(model.start, "un cafe\u0301 </s>")[0] == expected
    with pytest.raises(fstlm.FstlmError, match="is not a sentence"):
        model.log10_prob(3)


def test_an_untidy_word_of_the_model_is_never_read():
    vocabulary = fstlm.Vocabulary.of(["a\tb", "a", "b", "e\u0301"])
    trie = Trie.from_levels(vocabulary, [])
    model = Model(trie, -np.arange(len(trie), dtype=np.float32), np.zeros(1, np.float32))
    for sentence in ["a\tb", "e\u0301"]:
        assert model.log10_prob(sentence) == fstlm.score(model, [sentence]).log10_prob


@pytest.mark.parametrize("classes", [None, {"room": ["卧室"]}])
def test_scripts_without_spaces_are_cut(classes):
    model = fstlm.train(["打开卧室的灯", "关闭 TV"], classes=classes)
    assert model.log10_prob("关闭卧室的灯") == pytest.approx(fstlm.score(model, ["关闭卧室的灯"]).log10_prob)
    assert fstlm.score(model, ["关闭卧室的灯"]).oov == 0


@pytest.mark.parametrize("seed", range(3))
def test_a_class_model_sums_over_its_readings(seed):
    rng, words = random.Random(seed), list("abcd")
    text = [" ".join(rng.choices(words, k=rng.randrange(1, 7))) for _ in range(40)]
    model = fstlm.train(text, classes={"x": ["a b", "a", "b c d"], "y": ["a b c", "d"]})
    for sentence in [*text[:8], "a unseen b"]:
        expected = model.log10_probs(fstlm.Corpus.of([sentence]))
        assert followed(model, sentence.split()) == pytest.approx(expected, abs=1e-5)


def test_a_stored_or_pickled_model_scores_alike(tmp_path):
    model = fstlm.train(["play jazz", "play rock", "stop"])
    expected = model.log10_prob("play stop")
    fstlm.save(model, tmp_path / "model.fstlm")
    for copy in (fstlm.load(tmp_path / "model.fstlm"), pickle.loads(pickle.dumps(model))):
        assert copy.log10_prob("play stop") == expected


@pytest.mark.parametrize("state", [-1, 10**6])
def test_a_state_that_the_model_lacks_is_refused(state):
    with pytest.raises(IndexError, match="no state"):
        random_model(0).advance(state, "a")


def test_damaged_arrays_give_an_error_and_no_crash():
    model = random_model(0)
    model.trie.index.table[:] = 10**9
    with pytest.raises(IndexError):
        model.log10_prob("a b")
