"""What holds for every network format."""

import math
import random

import pytest

import fstlm
from fstlm.text.reading import PLAIN, Reading
from fstlm.wfst.formats import fsg, fst, fst_text, pfsg, slf
from tests.wfst.samples import STEEP_BACKOFF, network_of, probabilities, random_network

pytestmark = pytest.mark.parametrize(
    "format", [fst, fst_text, slf, fsg, pfsg], ids=lambda module: module.__name__
)

AWKWARD = r"""<eps> #0 #12 \#0 \\<eps> !NULL \!NULL !ENTER NULL NULNOD TOP_LEVEL name 'em 'n' "hi" don't
a\b \ \101 W=x a="b # . 7 0 1.5 -pau- voilà 日本 FSG_END %20 {}"""


def test_random_networks_keep_their_weights(format, tmp_path):
    for seed in range(15):
        network = random_network(seed)
        format.write(network, tmp_path / "g.gz")
        found = probabilities(format.read(tmp_path / "g.gz", PLAIN))
        assert found == pytest.approx(probabilities(network), rel=1e-3 if format is pfsg else 1e-5)


@pytest.mark.parametrize("words", [AWKWARD.split(), ["0", "1", "2"], []], ids=["awkward", "digits", "none"])
def test_any_word_survives(format, words, tmp_path):
    format.write(network_of([(0, 1, word, 1) for word in words], {0: 1, 1: 1}), tmp_path / "g")
    assert probabilities(format.read(tmp_path / "g", PLAIN)) == dict.fromkeys(["", *words], 1)


def test_case_and_punctuation_apply_to_words_alone(format, tmp_path):
    format.write(
        network_of([(0, 1, "AC/DC", 1), (0, 1, "A.B.C", 1), (1, 2, "", 1), (2, 3, "?", 1)], {3: 1}),
        tmp_path / "g",
    )
    found = format.read(tmp_path / "g", Reading(lower=True, strip_punctuation=True))
    assert probabilities(found) == {"ac dc": 1, "a b c": 1}


def test_a_model_keeps_its_backoff_weights(format, write, tmp_path):
    network = fstlm.load(write("m.arpa", STEEP_BACKOFF)).to_network()
    format.write(network, tmp_path / "g")
    found, expected = probabilities(format.read(tmp_path / "g", PLAIN)), probabilities(network)
    assert expected["go"] == pytest.approx(0.025 + 0.225, rel=1e-5)
    scale = found[""] / expected[""] if format is fsg else 1  # an FSG has no weight above 1
    assert found == pytest.approx({text: scale * expected[text] for text in expected}, rel=1e-3)


def test_damage_gives_a_message_or_a_sound_network(format, tmp_path):
    format.write(random_network(0), tmp_path / "g")
    data, rng, refused = (tmp_path / "g").read_bytes(), random.Random(0), 0
    for trial in range(150):
        place = rng.randrange(len(data))
        patch = rng.choice(
            [b"", b" ", b"\n", b"-", b"99999999999", b"nan", b"=", b"\\", b"\xff", b"#", b"\n.\n"]
        )
        damaged = data[:place] + patch + data[place + rng.randrange(4) :] * (trial % 9 > 0)
        (tmp_path / "g").write_bytes(damaged if trial else b"")
        try:
            network = format.read(tmp_path / "g", PLAIN)
        except fstlm.FstlmError as error:
            refused += str(error).startswith(str(tmp_path / "g"))
        else:
            assert all(0 <= state < network.state_count for state in [network.start, *network.targets])
            assert all(map(math.isfinite, network.costs))
    assert refused > 40
