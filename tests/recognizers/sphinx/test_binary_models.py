import gzip
import math
import struct

import numpy as np
import pytest

import fstlm
from fstlm import FstlmError
from fstlm.recognizers.sphinx import binary_models
from fstlm.text.reading import PLAIN

TEXT = ["turn on the light", "turn off the light", "turn the café light on", "stop", "stop the music"]


@pytest.fixture
def pocketsphinx(library):
    return library("pocketsphinx")


def as_binary(pocketsphinx, model, folder):
    fstlm.save(model, folder / "m.arpa")
    models = pocketsphinx.NGramModel
    models.readfile(str(folder / "m.arpa")).write(str(folder / "m.lm.bin"), models.str_to_type("bin"))
    return folder / "m.lm.bin"


def log10_prob_by(peer, sentence):
    words = ["<s>", *sentence.split(), "</s>"]
    histories = (words[max(0, at + 1 - peer.size()) : at + 1][::-1] for at in range(1, len(words)))
    return sum(map(peer.prob, histories)) * math.log10(1.0001)


def dmp():
    """A bigram model of `<s> go </s>`, as the CMU-Cambridge toolkit lays one out."""
    head = b"".join(struct.pack("<i", len(text)) + text for text in (b"Darpa Trigram LM\0", b"m.arpa\0"))
    unigrams = [(-0.5, 0, 0), (-99, -0.25, 0), (-0.2, -0.125, 1), (-99, 0, 2)]  # </s>, <s>, go, and an end
    bigrams = [(2, 0), (0, 1), (0, 0)]  # the second word, and a row of the probabilities
    words = b"</s>\0<s>\0go\0"
    return b"".join(
        [
            head + struct.pack("<3i", 3, 2, 0),
            *(struct.pack("<iffi", number, *row) for number, row in enumerate(unigrams)),
            *(struct.pack("<4H", *row, 0, 0) for row in bigrams),
            struct.pack("<i2f", 2, -0.1, -0.3),
            struct.pack("<i", len(words)) + words,
        ]
    )


@pytest.mark.parametrize("order", [1, 2, 3, 4, 5])
def test_a_trie_scores_as_the_model_that_it_was_made_from(pocketsphinx, tmp_path, order):
    model = fstlm.train(TEXT, order=order)
    read = binary_models.read(as_binary(pocketsphinx, model, tmp_path), PLAIN)
    assert read.trie.sizes == fstlm.load(tmp_path / "m.arpa").trie.sizes
    for sentence in [*TEXT, "the light stop on", "café zebra"]:
        assert read.log10_prob(sentence) == pytest.approx(model.log10_prob(sentence), abs=2e-3)


def test_the_english_model_scores_as_in_pocketsphinx(pocketsphinx):
    path = pocketsphinx.Config()["lm"]
    model, peer = binary_models.read(path, PLAIN), pocketsphinx.NGramModel.readfile(path)
    for sentence in [*model.sample(50, np.random.default_rng(0)), "zebra the of coffee"]:
        assert model.log10_prob(sentence) == pytest.approx(log10_prob_by(peer, sentence), abs=0.01)


def test_a_dmp_model_even_compressed(pocketsphinx, write):
    model = binary_models.read(write("m.DMP.gz", gzip.compress(dmp())), PLAIN)
    assert model.log10_prob("go") == pytest.approx(-0.1 - 0.3, abs=1e-3)
    assert model.log10_prob("go go") == pytest.approx(-0.1 + (-0.125 - 0.2) - 0.3, abs=1e-3)


def test_a_file_that_is_cut_short_is_named(pocketsphinx, write, tmp_path):
    whole = as_binary(pocketsphinx, fstlm.train(TEXT), tmp_path).read_bytes()
    for cut in (whole[:19], whole[:22], whole[:5000], whole[:-100], whole[:-1], dmp()[:60], dmp()[:-4]):
        with pytest.raises(FstlmError, match=r"cut\.bin: .*get a whole copy"):
            binary_models.read(write("cut.bin", cut), PLAIN)


def test_a_damaged_trie_is_refused_or_read_without_a_crash(pocketsphinx, write, tmp_path):
    whole = as_binary(pocketsphinx, fstlm.train(TEXT), tmp_path).read_bytes()
    refused = 0
    for position in [*range(19, 32), *range(-400, 0, 3)]:
        damaged = bytearray(whole)
        damaged[position] ^= 0x5A
        try:
            assert not math.isnan(
                binary_models.read(write("m.bin", bytes(damaged)), PLAIN).log10_prob("stop")
            )
        except FstlmError:
            refused += 1
    assert refused > 13
