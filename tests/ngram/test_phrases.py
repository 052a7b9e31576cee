import random

import pytest

import fstlm
from fstlm import Corpus
from fstlm.ngram import counting
from fstlm.ngram.classes.class_model import ClassModel
from fstlm.ngram.estimation import estimate
from fstlm.ngram.phrase_trials import HeldOut
from fstlm.ngram.phrases import joined, phrases_in, token_of, with_phrases
from fstlm.ngram.scoring import Score


def requests(seed, count):
    """The last word depends on the first, which a bigram sees only through a phrase."""
    rng = random.Random(seed)
    frames = [("fly to", "by air"), ("walk to", "on foot")]
    cities = ["oslo", "rome", "new york"]
    return [f"{start} {rng.choice(cities)} {end}" for start, end in rng.choices(frames, k=count)]


def test_pairs_are_joined_from_the_left_and_within_sentences():
    corpus = Corpus.of(["a a a b", "a", "a a a a b"])
    assert list(joined(corpus, [("a", "a"), ("$a+a", "b")])) == ["$a+a a b", "a", "$a+a $a+a+b"]


def test_phrases_of_words_and_classes_lower_perplexity_per_word():
    train, test, classes = requests(0, 200), requests(1, 100), {"city": ["oslo", "rome", "new york"]}
    model = fstlm.phrases(train, classes=classes, order=2, tries=15)
    plain, phrased = (fstlm.score(one, test) for one in (fstlm.train(train, classes=classes, order=2), model))
    assert any("$city" in phrase for phrase in phrases_in(model.classes))
    assert phrased.words == plain.words and phrased.perplexity < 0.97 * plain.perplexity
    moved = fstlm.score(model.with_members("city", ["bern"]), ["fly to bern by air"])
    assert 10**moved.log10_prob > 0.2  # of the 0.5 that this frame has


def test_the_command_lists_the_phrases(cli, write, tmp_path):
    text, dev = (write(f"{seed}.txt", "\n".join(requests(seed, 100))) for seed in (0, 1))
    model, listed = tmp_path / "m.fstlm", tmp_path / "phrases.txt"
    cli("phrases", text, "--dev", dev, "--order", 2, "--tries", 5, "-o", model, "--write-phrases", listed)
    assert listed.read_text().splitlines() == phrases_in(fstlm.load(model).classes) != []
    assert "too few sentences" in cli("phrases", write("one.txt", "a\n"), status=1).stderr


def test_with_no_phrase_to_find_the_model_is_the_word_model(tmp_path):
    text = ["a b", "c d", "e"]
    fstlm.save(fstlm.phrases(text), tmp_path / "m.fstlm")
    fstlm.save(tmp_path / "m.fstlm", tmp_path / "m.arpa")
    for model in ("m.fstlm", "m.arpa"):
        expected = fstlm.score(fstlm.train(text), text).perplexity
        assert fstlm.score(tmp_path / model, text).perplexity == pytest.approx(expected, 1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_a_trial_gives_the_perplexity_of_the_model_that_it_stands_for(seed):
    rng = random.Random(seed)

    def text(words, count):
        return [" ".join(rng.choices(words, k=rng.randrange(7))) for _ in range(count)]

    plain = fstlm.train(text("abcd", 60), classes={"x": ["a b", "a", "c d a", "e"]})
    tagged, held_out = plain.tag(Corpus.of(text("abcd", 60))), Corpus.of(text("aabbccddez", 80))
    joins = []
    for _ in range(5):
        tokens = [*"abcd", "$x", *map(token_of, joins)]
        joins.append((rng.choice(tokens), rng.choice(tokens)))

    def ngrams_of(some):
        corpus = joined(tagged.in_vocabulary(plain.ngrams.vocabulary), some)
        return estimate(counting.count([corpus], 3, None, corpus.vocabulary))

    trials = HeldOut(ClassModel(ngrams_of([]), plain.classes), held_out)
    for some in (joins[:size] for size in range(len(joins) + 1)):
        model = ClassModel(ngrams_of(some), with_phrases(plain.classes, some))
        assert trials.perplexity(model.ngrams, some) == pytest.approx(Score.of(model, held_out).perplexity)
