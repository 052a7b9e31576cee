"""Mixing, pruning and editing against exact arithmetic, on very sharp models and on `<unk>` n-grams."""

import math
import random

import pytest

import fstlm
from tests.ngram.reference import as_dict, assert_normalized, random_corpus, word_log10_prob

METHODS = ["kneser-ney", "witten-bell", "katz", "absolute"]


def sharp_model(rng, write, words="abcde"):
    """Of a few phrases that are worth up to a billion sentences, so that next to nothing backs off."""
    phrases = {" ".join(rng.choices(words, k=rng.randint(1, 4))) for _ in range(rng.randint(2, 6))}
    body = " | ".join(f"/{rng.choice([1, 3, 1000])}/ {phrase}" for phrase in sorted(phrases))
    return fstlm.train(
        write("g.jsgf", f"public <g> = {body};"),
        order=rng.randint(2, 4),
        smoothing=rng.choice(METHODS),
        worth=rng.choice([1e6, 1e7, 1e9]),
    )


def model_with_unknowns(rng):
    """Each has its own few words, and n-grams of `<unk>` in place of the others."""
    words = rng.sample([f"w{number}" for number in range(6)], 3)
    return fstlm.train(
        random_corpus(rng, 30, 6), vocab=words, order=rng.randint(1, 4), smoothing=rng.choice(METHODS)
    )


def words_of(entries):
    return [ngram[0] for ngram in entries if len(ngram) == 1 and ngram != ("<s>",)]


def histories_of(entries):
    order = max(map(len, entries))
    return [(), *(ngram for ngram in entries if len(ngram) < order and ngram[-1] != "</s>")]


def probability(entries, history, word):
    """As a part of a mixture gives it: nothing for a word that it lacks, which in a history is `<unk>`."""
    known = tuple(one if (one,) in entries else "<unk>" for one in history)
    return 10 ** word_log10_prob(entries, known, word) if (word,) in entries else 0


def assert_follows(model, target, tolerance=1e-4):
    """Listed n-grams have the target's probability, and the other words have its sum between them.

    Sums go word by word, so nothing is subtracted, and a mass of 1e-30 is as exact as any.
    """
    entries = as_dict(model)
    for history in histories_of(entries):
        listed = [word for word in words_of(entries) if (*history, word) in entries]
        others = [word for word in words_of(entries) if word not in listed]
        for group in [*([word] for word in listed), others]:
            found = math.fsum(probability(entries, history, word) for word in group)
            expected = math.fsum(target(history, word) for word in group)
            assert found == pytest.approx(expected, rel=tolerance, abs=1e-60), (history, group)


def assert_is_the_mixture(models, weights):
    parts = list(zip(map(as_dict, models), weights))

    def mixture(history, word):
        return sum(weight * probability(part, history, word) for part, weight in parts) / sum(weights)

    mixed = fstlm.mix(*models, weights=weights)
    assert_follows(mixed, mixture)
    assert_normalized(mixed)


def test_a_history_word_that_a_part_lacks_is_its_unk():
    parts = [
        fstlm.train(text, order=2) for text in (["x <unk> end", "x <unk> end", "x y"], ["x z end", "z x"])
    ]
    assert as_dict(fstlm.mix(*parts))["z", "end"][0] == pytest.approx(-0.334, abs=5e-4)


@pytest.mark.parametrize("seed", range(20))
def test_parts_with_unknown_words_mix_as_they_score(seed):
    rng = random.Random(seed)
    models = [model_with_unknowns(rng) for _ in range(rng.randint(2, 3))]
    assert_is_the_mixture(models, [rng.uniform(0.1, 3) for _ in models])


@pytest.mark.parametrize("seed", range(20))
def test_a_mixture_of_sharp_models_leaves_to_backoff_what_its_parts_do(write, seed):
    rng = random.Random(seed)
    models = [sharp_model(rng, write), sharp_model(rng, write, "abcf")]
    assert_is_the_mixture(models[:1] * 2 if seed % 4 == 0 else models, [1, rng.choice([1, 1e-4])])


@pytest.mark.parametrize("through_arpa", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_what_changes_nothing_keeps_every_score(write, tmp_path, seed, through_arpa):
    model = sharp_model(random.Random(seed), write)
    if through_arpa:
        fstlm.save(model, tmp_path / "m.arpa")
        model = fstlm.load(tmp_path / "m.arpa")
    before = as_dict(model)
    for same in (fstlm.prune(model, threshold=0), fstlm.mix(model), fstlm.mix(model, model)):
        after = as_dict(same)
        for history in histories_of(before):
            expected = [word_log10_prob(before, history, word) for word in words_of(before)]
            found = [word_log10_prob(after, history, word) for word in words_of(before)]
            assert found == pytest.approx(expected, abs=1e-4), history


def test_a_grammar_worth_a_million_sentences_scores_the_same_after_prune_and_mix(write):
    model = fstlm.train(write("g.jsgf", "public <g> = stop | play (jazz | rock | pop);"), worth=1e6)
    sentences = ["play jazz", "play stop", "play jazz rock", "jazz", "stop stop play", "play blues"]
    expected = fstlm.score(model, sentences).sentence_log10_probs
    for same in (fstlm.prune(model, threshold=0), fstlm.mix(model)):
        assert fstlm.score(same, sentences).sentence_log10_probs == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seed", range(20))
def test_a_pruned_history_leaves_to_backoff_what_it_left_and_what_it_dropped(write, seed):
    rng = random.Random(seed)
    model = sharp_model(rng, write) if seed % 4 else model_with_unknowns(rng)
    before, sizes = as_dict(model), model.trie.sizes
    pruned = fstlm.prune(model, size=rng.randint((sizes[0] + sum(sizes)) // 2, sum(sizes)))
    assert_follows(pruned, lambda history, word: probability(before, history, word))
    assert_normalized(pruned)


@pytest.mark.parametrize("seed", range(12))
def test_edits_of_a_sharp_model_keep_the_odds_of_all_other_words(write, seed):
    model = sharp_model(random.Random(seed), write)
    before = as_dict(model)
    first, *others = model.vocabulary.words[3:]
    likeliest = max([first, *others], key=lambda word: before[word,][0])
    for edited, factors in [
        (fstlm.prune(model, vocab=others or [first]), {}),
        (fstlm.boost(model, [likeliest], factor=5), {likeliest: 5}),
    ]:
        words = words_of(as_dict(edited))

        def reweighted(history, word, words=words, factors=factors):
            odds = {one: factors.get(one, 1) * probability(before, history, one) for one in words}
            return odds[word] / math.fsum(odds.values())

        assert_follows(edited, reweighted)


@pytest.mark.parametrize("seed", range(6))
def test_new_words_leave_a_sharp_models_sentences_as_they_were(write, seed):
    model = sharp_model(random.Random(seed), write)
    before, after = as_dict(model), as_dict(fstlm.mix(model, vocab=[*model.vocabulary.words[3:], "new"]))
    for history in histories_of(before):
        shifts = [
            word_log10_prob(after, history, word) - word_log10_prob(before, history, word)
            for word in words_of(before)
        ]
        assert max(shifts) - min(shifts) < 1e-4, history
