import json
import math
import random
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

import fstlm
from fstlm.ngram.smoothers import SMOOTHERS
from tests.ngram import reference

G = "public <g> = stop | play (jazz | rock | pop);"
TINY = ["fan on", "fan off", "lamp on", "lamp off"]


def probability(model, history, word):
    return 10 ** reference.word_log10_prob(reference.as_dict(model), tuple(history.split()), word)


@pytest.mark.parametrize("order", range(1, 7))
@pytest.mark.parametrize("smoothing", SMOOTHERS)
def test_every_history_sums_to_one(write, smoothing, order):
    grammar = write("g.jsgf", "public <g> = w0 | w1 (w2 | w3)+ [w0];")
    sentences = reference.random_corpus(random.Random(order), words=5)
    for sources, settings in [
        ([sentences], {}),
        ([["a"]], {}),
        ([TINY * 50], {}),
        ([grammar], {}),
        ([grammar, sentences], {"min_count": 2}),
        ([sentences], {"vocab": ["w0", "w1", "unseen"]}),
        ([sentences], {"vocab": ["w0", "w1"], "closed": True}),
        ([sentences], {"min_count": [30, 30, 40]}),
        ([sentences], {"weights": [0.3]}),
    ]:
        reference.assert_normalized(fstlm.train(*sources, order=order, smoothing=smoothing, **settings))


@pytest.mark.parametrize("smoothing", ["witten-bell", "absolute"])
def test_interpolated_methods_follow_their_formulas(smoothing):
    sentences = reference.random_corpus(random.Random(0), sentences=150, words=300)
    counts = reference.count(sentences, 3)
    have = Counter((len(ngram), value) for ngram, value in counts.items())

    def ney(ngram):
        return have[len(ngram), 1] / (have[len(ngram), 1] + 2 * have[len(ngram), 2])

    expected = reference.interpolated(counts, ney if smoothing == "absolute" else None)
    for ngram, (log10_prob, _) in reference.as_dict(fstlm.train(sentences, smoothing=smoothing)).items():
        assert ngram == ("<s>",) or 10**log10_prob == pytest.approx(expected(ngram[:-1], ngram[-1]), rel=1e-5)


def test_katz_follows_good_turing(shared):
    sentences = (shared / "data/swda/train.txt").read_text().splitlines()[:20000]
    counts = reference.count(sentences, 2)
    have = Counter(value for ngram, value in counts.items() if len(ngram) == 2)
    trusted = 8 * have[8] / have[1]
    model = fstlm.train(sentences, order=2, smoothing="katz")
    for ngram, value in counts.items():
        if ngram[:-1] == ("the",):
            ratio = (
                1
                if value > 7
                else ((value + 1) * have[value + 1] / value / have[value] - trusted) / (1 - trusted)
            )
            log10_probs, _ = model.step(model.vocabulary.ids(["the"]) + 1, model.vocabulary.ids(ngram[1:]))
            assert 10 ** log10_probs[0] == pytest.approx(ratio * value / counts["the",], rel=1e-5)


def test_expected_counts_are_smoothed_by_the_chance_of_being_seen(write):
    model = fstlm.train(write("g.jsgf", G), order=2, smoothing="witten-bell", worth=6)
    kinds = 3 * (1 - math.exp(-1))  # after `play`, each of three words is expected once
    expected = (1 + kinds * probability(model, "", "jazz")) / (3 + kinds)
    assert probability(model, "play", "jazz") == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("smoothing", SMOOTHERS)
def test_a_grammar_of_great_worth_keeps_its_probabilities(write, smoothing):
    model = fstlm.train(write("g.jsgf", G), smoothing=smoothing, worth=1e7)
    assert 10 ** fstlm.score(model, ["stop", "play jazz"]).sentence_log10_probs == pytest.approx(
        [1 / 2, 1 / 6], 1e-4
    )


def test_dev_text_tunes_the_worth(write):
    grammar = write("g.jsgf", G)
    for dev in (["stop", "play jazz"], ["jazz", "stop stop", "play"]):
        tuned, default = (fstlm.score(fstlm.train(grammar, dev=held), dev).perplexity for held in (dev, None))
        assert tuned < default


def test_the_order_of_lines_does_not_matter():
    lines = ["c a a", "a", "a c", "c", "e"]
    assert reference.as_dict(fstlm.train(lines)) == reference.as_dict(fstlm.train(lines[::-1]))


def test_cutoffs_drop_rare_ngrams():
    sentences = reference.random_corpus(random.Random(0))
    frequent = {
        ngram for ngram, value in reference.count(sentences, 3).items() if value > 1 or len(ngram) < 3
    }
    assert set(reference.as_dict(fstlm.train(sentences, min_count=[1, 1, 2]))) == frequent | {("<unk>",)}


def test_two_long_lists_side_by_side_make_a_model(write):
    numbers, items = (
        " | ".join(f"{kind}{n}" for n in range(size)) for kind, size in (("n", 1500), ("i", 400))
    )
    model = fstlm.train(write("g.jsgf", f"public <g> = add ({numbers}) ({items});"))
    right, wrong = fstlm.score(model, ["add n7 i9", "add i9 n7"]).sentence_log10_probs
    assert -np.log10(1500 * 400) > right > max(wrong + 1, -np.log10(1500 * 400) - 1)


def generated_text(rng, sentences=4000):
    """Words by Zipf's law, often chosen by the word before, so that n-grams of every order repeat."""
    words, lines = [f"w{rank}" for rank in range(3000)], []
    for _ in range(sentences):
        ranks = [0]
        for _ in range(rng.randint(1, 12)):
            fresh = int(len(words) ** rng.random()) - 1
            ranks.append(fresh if rng.random() < 0.4 else (ranks[-1] * 7 + rng.randint(1, 2)) % len(words))
        lines.append(" ".join(words[rank] for rank in ranks[1:]))
    return lines


def assert_equals_lmplz(lmplz, text, folder, order, tolerance, *flags, **settings):
    files = ["-T", folder, "--text", text, "--arpa", folder / "kenlm.arpa"]
    subprocess.run([lmplz, "-o", str(order), "-S", "100M", *files, *flags], check=True, capture_output=True)
    ours, theirs = fstlm.train(text, order=order, **settings), fstlm.load(folder / "kenlm.arpa")
    assert np.array_equal(ours.trie.keys, theirs.trie.keys)
    assert np.abs(ours.ngram_log10_probs - theirs.ngram_log10_probs).max() < tolerance
    assert np.abs(ours.log10_backoffs - theirs.log10_backoffs).max() < tolerance


@pytest.mark.parametrize("order", [3, 5])
def test_kneser_ney_equals_kenlm(shared, program, tmp_path, order):
    assert_equals_lmplz(program("lmplz"), shared / "data/swda/test.txt", tmp_path, order, 2e-3)


@pytest.mark.parametrize("order", [2, 3, 5])
def test_kneser_ney_equals_kenlm_on_generated_text(program, write, tmp_path, order):
    text = write("text.txt", "\n".join(generated_text(random.Random(order))) + "\n")
    assert_equals_lmplz(program("lmplz"), text, tmp_path, order, 2e-3)


def test_cutoffs_equal_kenlms_pruning(program, write, tmp_path):
    text = write("text.txt", "\n".join(generated_text(random.Random(0))) + "\n")
    flags = ["--prune", "0", "0", "1"]
    assert_equals_lmplz(program("lmplz"), text, tmp_path, 3, 2e-3, *flags, min_count=[1, 1, 2])


def test_the_smoothers_names_need_no_numpy():
    script = "import sys, fstlm.ngram.smoothers; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_switchboard_has_kenlms_perplexity(shared, cli, tmp_path):
    cli("train", shared / "data/swda/train.txt", "-o", tmp_path / "m.arpa")
    figures = json.loads(cli("score", tmp_path / "m.arpa", shared / "data/swda/test.txt", "--json").stdout)
    assert figures["perplexity"] == pytest.approx(67.825, abs=5e-4)
