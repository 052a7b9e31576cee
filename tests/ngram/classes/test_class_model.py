import random
from collections import Counter

import numpy as np
import pytest

import fstlm
from fstlm import ClassModel, Corpus, FstlmError
from fstlm.api.classes import as_classes
from fstlm.base import limits
from fstlm.ngram.classes import member_automaton
from fstlm.ngram.classes.exports import list_members
from fstlm.ngram.classes.flattening import flatten
from fstlm.wfst.matching.epsilon_backoff import path_costs
from tests.ngram.classes import reference
from tests.ngram.reference import assert_normalized

DIGITS = "#JSGF V1.0; grammar d; public <d> = (one | two)+;"


def probabilities(model, sentences):
    corpus = Corpus.of(sentences)
    return 10 ** corpus.sum_by_sentence(model.log10_probs(corpus))


def random_sentences(rng, count=25):
    return [" ".join(rng.choices("aabbccxz", k=rng.randint(0, 6))) for _ in range(count)]


@pytest.mark.parametrize("seed", range(12))
def test_a_sentence_sums_over_its_readings(seed):
    rng = random.Random(seed)
    model, members = reference.random_case(rng, order=1 + seed % 4)
    model = ClassModel(fstlm.prune(model.ngrams, size=25), model.classes) if seed > 7 else model
    sentences = random_sentences(rng)
    expected = [reference.probability(model.ngrams, members, one) for one in sentences]
    assert probabilities(model, sentences) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_the_next_word_sums_to_one_after_any_prefix(seed):
    rng = random.Random(seed)
    model, _ = reference.random_case(rng, order=3)
    for prefix in random_sentences(rng, 8):
        corpus = Corpus.of([f"{prefix} {word}" for word in ("a", "b", "c", "x", "z", "")])
        log10_probs = model.log10_probs(corpus).take(corpus.offsets[:-1] + len(prefix.split()))
        assert (10**log10_probs).sum() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_composition_agrees_with_scoring(seed):
    rng = random.Random(seed)
    model, _ = reference.random_case(rng, order=3)
    sentences = sorted(set(filter(None, random_sentences(rng))))
    summed = path_costs(fstlm.compose(sentences, model), Corpus.of(sentences))[1]
    assert np.exp(-summed) == pytest.approx(probabilities(model, sentences), rel=1e-4)


def test_samples_come_as_often_as_they_score():
    model, _ = reference.random_case(random.Random(1), order=2)
    common = dict(Counter(model.sample(100_000, np.random.default_rng(0))).most_common(8))
    assert np.array(list(common.values())) / 100_000 == pytest.approx(probabilities(model, common), rel=0.1)


@pytest.mark.parametrize("seed", range(10))
def test_a_model_tags_each_sentence_with_its_likeliest_reading(seed):
    rng = random.Random(seed)
    model, members = reference.random_case(rng, order=1 + seed % 4)
    sentences = random_sentences(rng)
    for sentence, tagged in zip(sentences, model.tag(Corpus.of(sentences)), strict=True):
        readings = list(reference.reading_probabilities(model.ngrams, members, sentence))
        own = max(probability for tokens, probability in readings if tokens == tagged.split())
        assert own == pytest.approx(max(probability for _, probability in readings), rel=1e-4)


def test_tagging_follows_a_long_chain_of_overlaps():
    tagged = as_classes({"p": ["a a"]}).tag(Corpus.of(["a " * 101]))
    assert list(tagged) == ["$p " * 50 + "a"]


def test_crowded_batches_give_the_same_results(monkeypatch):
    rng = random.Random(0)
    model, _ = reference.random_case(rng, order=3)
    corpus = Corpus.of(random_sentences(rng))
    scores, tagged = model.log10_probs(corpus), list(model.classes.tag(corpus))
    assert model.score_readings(model.classes.read(corpus)) == pytest.approx(scores)
    monkeypatch.setattr(member_automaton, "CROWD", 5)
    assert model.log10_probs(corpus) == pytest.approx(scores)
    assert list(model.classes.tag(corpus)) == tagged


def test_no_sentences_and_very_long_ones():
    model, _ = reference.random_case(random.Random(0), order=3)
    assert not len(model.log10_probs(Corpus.of([]))) and not len(model.classes.tag(Corpus.of([])))
    assert np.isfinite(model.log10_probs(Corpus.of(["a z x " * 1000]))).all()


def test_a_class_with_a_loop(write):
    classes = as_classes({"n": write("n.jsgf", DIGITS)})
    assert list(classes.tag(Corpus.of(["dial one two one now two"]))) == ["dial $n now $n"]
    model = ClassModel(fstlm.train(["dial $n"] * 3, closed=True), classes)
    whole, split = probabilities(model.ngrams, ["dial $n", "dial $n $n"])
    assert probabilities(model, ["dial one two"]) == pytest.approx((whole + split) / 16)
    assert_normalized(model.to_word_model())


def test_the_network_has_each_reading_as_a_path():
    model, _ = reference.random_case(random.Random(2), order=1)  # which has no backoff to approximate
    sentences = ["a b", "c", "b a c a"]
    summed = path_costs(model.to_network(), Corpus.of(sentences))[1]
    assert np.exp(-summed) == pytest.approx(probabilities(model, sentences), rel=1e-4)


def test_a_network_that_is_too_large_is_refused_with_its_size(monkeypatch):
    model, _ = reference.random_case(random.Random(2), order=3)
    monkeypatch.setattr(limits, "ARCS", 50)
    with pytest.raises(FstlmError, match=r"would have \d+ arcs.*--write-classes"):
        model.to_network()


def test_the_word_model_is_exact_for_classes_of_distinct_words():
    ngrams = fstlm.train(["to $city", "from $city to $city", "to $city $day", "$day please"], closed=True)
    model = ClassModel(ngrams, as_classes({"city": {"oslo": 3, "rome": 1}, "day": ["today", "tomorrow"]}))
    sentences = ["to oslo", "from rome to oslo today", "please tomorrow rome rome", ""]
    flat = model.to_word_model()
    assert probabilities(flat, sentences) == pytest.approx(probabilities(model, sentences), rel=1e-4)
    assert "$city" not in flat.vocabulary


@pytest.mark.parametrize("seed", range(6))
def test_the_word_model_is_normalized_and_near(seed):
    model, _ = reference.random_case(random.Random(seed), order=2 + seed % 3)
    flat, sample = model.to_word_model(), model.sample(2000, np.random.default_rng(1))
    assert_normalized(flat)
    # No word model of this order does much better than one trained on a great many samples.
    trained = fstlm.train(model.sample(30_000, np.random.default_rng(2)), order=model.order)
    assert fstlm.score(flat, sample).perplexity < 1.03 * fstlm.score(trained, sample).perplexity


def test_the_word_model_keeps_to_its_budget():
    classes = as_classes({"name": {f"n{rank}": 1 / rank for rank in range(1, 301)}})
    flat = flatten(ClassModel(fstlm.train(["$name $name", "call $name"]), classes), most_ngrams=1000)
    assert 300 < max(flat.trie.sizes[1:]) < 2100
    assert fstlm.check(flat) == []


def test_members_are_replaced_without_retraining(write):
    model = ClassModel(fstlm.train(["call $who"] * 3, closed=True), as_classes({"who": ["ann"]}))
    (whole,) = probabilities(model, ["call ann"])
    for members in ({"bo ek": 3, "cy": 1}, fstlm.compile(write("who.list", "bo ek\t3\ncy\t1\n"))):
        changed = model.with_members("who", members)
        assert probabilities(changed, ["call bo ek", "call cy"]) == pytest.approx([whole * 0.75, whole / 4])
        assert "ann" not in changed.vocabulary and changed.ngrams is model.ngrams
    with pytest.raises(FstlmError, match=r"did you mean \$who"):
        model.with_members("whom", ["x"])
    with pytest.raises(FstlmError, match="with_classes"):
        model.with_members("who", "who.txt")


def test_learning_favors_what_was_said_and_loses_no_member():
    classes = as_classes({"food": ["thai", "north indian", "polish"], "size": {"big": 1, "small": 3}})
    learned = classes.learn(Corpus.of(["big thai"] * 30 + ["north indian"] * 10))
    food, size = (dict(list_members(*one)) for one in learned.networks.items())
    # The prior counts as 30 uses, and gains half a use from each member that was seen.
    assert [food["thai"], food["polish"]] == pytest.approx([(29.5 + 31 / 3) / 70, 31 / 3 / 70])
    assert size == pytest.approx({"small": 0.75, "big": 0.25})


def test_members_that_never_repeat_teach_nothing(write):
    classes = as_classes({"n": write("n.jsgf", DIGITS)})
    learned = ClassModel(fstlm.train(["$n"]), classes.learn(Corpus.of(["one two", "two", "two two one"])))
    assert probabilities(learned, ["two"]) == pytest.approx(probabilities(learned, ["one"]))


def test_classes_may_hold_classes_but_not_themselves():
    classes = as_classes({"date": ["$month first"], "month": ["may", "june"]})
    assert list(classes.tag(Corpus.of(["june first or may"]))) == ["$date or $month"]
    with pytest.raises(FstlmError, match="holds itself"):
        as_classes({"a": ["x $b"], "b": ["y $a"]}).tag(Corpus.of(["x"]))
