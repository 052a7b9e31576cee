"""The files in stored/ were written by the format version in their names. They are never written again."""

import struct
from pathlib import Path

import pytest

import fstlm
from fstlm.text import store

STORED = Path(__file__).parent / "stored"
MODEL = (STORED / "1-model.fstlm").read_bytes()


@pytest.mark.parametrize(
    ("name", "log10_prob"),
    [("1-model", -1.255653), ("1-class-model", -1.436179), ("1-state-model", -3.233982)],
)
def test_a_stored_model_scores_as_when_it_was_written(name, log10_prob):
    state = "open" if "state" in name else None
    score = fstlm.score(STORED / f"{name}.fstlm", ["call spa please"], state=state)
    assert score.log10_prob == pytest.approx(log10_prob, abs=1e-5)


def test_a_stored_rescorer_corrects_as_when_it_was_written():
    hyps = [{"text": "call spar", "score": -1.0}, {"text": "all spar", "score": -2.0}]
    best = fstlm.load(STORED / "1-rescorer.fstlm")({"state": "open", "hyps": hyps}).hyps[0]
    assert (best.text, best.score) == ("call spa", pytest.approx(3.302945, abs=1e-4))


def test_a_newer_file_asks_for_an_upgrade(write):
    with pytest.raises(fstlm.FstlmError, match="upgrade fstlm"):
        fstlm.load(write("m.fstlm", MODEL[:8] + struct.pack("<I", store.VERSION + 1) + MODEL[12:]))


@pytest.mark.parametrize(
    "content", [MODEL[:-1], MODEL[:100], MODEL[:-1] + b"!", MODEL[:40] + b"!" + MODEL[41:]]
)
def test_a_damaged_file_is_refused(write, content):
    with pytest.raises(fstlm.FstlmError, match="cut short or damaged"):
        fstlm.load(write("m.fstlm", content))
