import pickle
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pynini
import pytest

import fstlm
from fstlm.base import parallel
from fstlm.ngram.masses import Masses
from fstlm.ngram.normalization import normalized
from fstlm.ngram.trie import Trie
from tests.ngram import reference


def random_model(seed, order=4):
    """Some n-grams are dropped, so that suffixes are missing as they are after pruning."""
    rng = random.Random(seed)
    model = fstlm.train(
        reference.random_corpus(rng, words=5), order=order, smoothing=["katz", "absolute"][seed % 2]
    )
    trie = model.trie
    keep = np.array([node < trie.bounds[2] or rng.random() < 0.7 for node in range(len(trie))])
    for level in map(trie.level, range(2, order + 1)):
        keep[level] &= keep[trie.contexts[level]]
    pruned, (log10_probs,) = trie.subset(keep, model.ngram_log10_probs)
    return normalized(pruned, log10_probs)


def sentences_for(seed):
    return ["", *reference.random_corpus(random.Random(seed + 99), words=6)]


@pytest.mark.parametrize("seed", range(8))
def test_scores_and_steps_equal_the_backoff_recursion(seed):
    model, sentences = random_model(seed, order=1 + seed % 5), sentences_for(seed)
    reference.assert_normalized(model)
    assert Masses.of(model).sums == pytest.approx(1, abs=1e-5)
    entries = reference.as_dict(model)
    expected = [reference.log10_prob(entries, sentence) for sentence in sentences]
    assert fstlm.score(model, sentences).sentence_log10_probs == pytest.approx(expected, abs=1e-4)
    for sentence, log10_prob in zip(sentences, expected):
        states, total = np.array([model.start]), 0
        for word in fstlm.Corpus.of([sentence], model.vocabulary).tokens:
            step, states = model.step(states, np.array([word]))
            total += step[0]
        assert total == pytest.approx(log10_prob, abs=1e-4)


@pytest.mark.parametrize("extension", ["arpa", "arpa.gz", "fstlm", "fstlm.gz", "fst", "fst.txt"])
@pytest.mark.parametrize("seed", range(4))
def test_a_saved_model_scores_the_same(tmp_path, seed, extension):
    model, sentences = random_model(seed, order=1 + seed), sentences_for(seed)
    fstlm.save(model, tmp_path / f"m.{extension}")
    reread = fstlm.score(tmp_path / f"m.{extension}", sentences).sentence_log10_probs
    assert reread == pytest.approx(fstlm.score(model, sentences).sentence_log10_probs, abs=1e-4)


def test_a_model_goes_to_pynini_and_back():
    model = fstlm.train(["go home", "go away"], order=2)
    fst = model.to_fst()
    path = pynini.accep("go home", token_type=fst.input_symbols()) @ fst
    cost = float(pynini.shortestdistance(path, reverse=True)[path.start()])
    assert cost == pytest.approx(-np.log(10) * fstlm.score(model, ["go home"]).log10_prob, abs=1e-4)
    assert fstlm.score(fst, ["home go"]).log10_prob == pytest.approx(
        fstlm.score(model, ["home go"]).log10_prob
    )


@pytest.mark.parametrize("seed", range(2))
def test_samples_follow_the_model(seed):
    model, draws = random_model(seed), 100_000
    sentences, seen = zip(*Counter(model.sample(draws, np.random.default_rng(seed))).most_common(30))
    expected = draws * 10 ** fstlm.score(model, list(sentences)).sentence_log10_probs
    assert np.abs((seen - expected) / np.sqrt(expected)).max() < 4


def test_a_union_holds_every_ngram_of_each_trie():
    tries = [random_model(1, order=2).trie, fstlm.train(["w1 a b", "z"]).trie]
    union, moved = Trie.union(tries)
    spelled = [[trie.spell(node) for node in range(1, len(trie))] for trie in tries]
    assert len(union) - 1 == len({*spelled[0], *spelled[1]})
    for trie, nodes, ngrams in zip(tries, moved, spelled):
        assert [union.spell(node) for node in nodes[1:]] == ngrams
        assert np.array_equal(union.locate(trie), nodes)


def test_models_and_counts_print_as_one_short_line():
    assert repr(fstlm.train(["go home"], order=2)) == "<Model with 5 + 3 n-grams>"
    assert repr(fstlm.count(["go home"], order=2)) == "<Counts of 5 + 3 n-grams>"
    assert repr(fstlm.train(["a " * 20], order=16)) == "<Model with 49 n-grams>"


def test_threads_share_one_build_of_the_suffix_links(monkeypatch):
    keys = random_model(0).trie
    trie, builds, together = Trie(keys.vocabulary, keys.keys, keys.bounds), [], threading.Barrier(4)

    def build(self, workspace):
        builds.append(self)
        time.sleep(0.05)  # long enough for the others to ask
        return keys.suffixes

    def ask(_):
        together.wait()
        return trie.suffixes

    monkeypatch.setattr(Trie, "link_suffixes", build)
    with ThreadPoolExecutor(4) as pool:
        assert all(links is keys.suffixes for links in pool.map(ask, range(4)))
    assert len(builds) == 1


def test_a_model_survives_pickling():
    model = random_model(0)
    assert pickle.loads(pickle.dumps(model)).log10_prob("w0 w1") == model.log10_prob("w0 w1")


@pytest.mark.parametrize("seed", range(4))
def test_masses_are_the_same_in_small_blocks(monkeypatch, seed):
    model = random_model(seed)
    whole = Masses.of(model)
    monkeypatch.setattr(parallel, "BLOCK", 3)
    assert len(model.trie.blocks(3)) > 3
    in_blocks = Masses.of(model)
    assert np.array_equal([whole.listed, whole.left], [in_blocks.listed, in_blocks.left])
