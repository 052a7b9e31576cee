import numpy as np
import pytest

import fstlm
from fstlm.recognizers.sphinx import verification
from fstlm.recognizers.sphinx.recognizer import Segment
from fstlm.recognizers.sphinx.verification import Word
from tests.recognizers.speech import speak

LIGHTS = "#JSGF V1.0; grammar g; public <s> = turn (on | off) the (kitchen | bedroom) light | stop;"
NAMES = {
    "PM2.5 sensor": "p m two point five sensor",
    "TV - lounge": "t v lounge",
    "lamp 2": "lamp two",
    "Zyxtel hub": "zixtel hub",
    "hall_lamp": "hall lamp",
}


@pytest.fixture
def say(program, library, tmp_path):
    library("pocketsphinx")
    return lambda text, voice="rms": speak(program("flite"), text, tmp_path / f"{voice} {text}.wav", voice)


def all_hyps(turn):
    return turn.hyps or turn.rejected or []


def confidences(turns):
    return [all_hyps(turn)[0].confidence if all_hyps(turn) else 0 for turn in turns]


def test_words_have_the_phones_of_their_variant():
    segments = [Segment("<sil>", 0, 9, -5), Segment("a(2)", 9, 6, -7), Segment("a", 15, 4, -3)]
    assert verification.words_of(segments, {"a": ["AH", "EH IY"]}, -1) == [(9, 6, -6, 2), (15, 4, -2, 1)]


def test_evidence_by_hand():
    times = np.arange(32_000) / 16_000
    samples = (
        (8000 * np.sin(2 * np.pi * 400 * times) * (times >= 0.5) * (times < 1.5)).astype("<i2").tobytes()
    )
    evidence = verification.evidence_for([Word(50, 30, -60, 3), Word(80, 20, -120, 1)], samples, 16_000, 100)
    assert evidence.fit == pytest.approx((3 * -2 + 1 * -6) / 4)
    assert evidence.unexplained_energy == pytest.approx(0.5, abs=0.03)  # half of the tone
    assert verification.confidence(verification.evidence_for([], samples, 16_000, 100), "unknown") == 0


@pytest.mark.parametrize("comparable", [False, True])
def test_commands_are_told_from_other_speech(say, write, comparable):
    commands = [
        say("turn off the kitchen light"),
        say("stop", "slt"),
        say("turn on the bedroom light", "awb"),
    ]
    others = [say("what is the weather like"), say("play some jazz", "slt"), say("call my mother", "awb")]
    found = confidences(
        fstlm.decode(commands + others, write("g.jsgf", LIGHTS), confidence=comparable, jobs=1)
    )
    assert [0.5 <= one <= 1 for one in found] == [True] * 3 + [False] * 3


def test_noise_and_silence_have_no_confidence(library, write, tmp_path):
    library("pocketsphinx")
    hiss, times = np.random.default_rng(0).normal(size=32_000), np.arange(32_000) / 16_000
    sounds = [0 * hiss, 1e-4 * hiss, 0.2 * hiss, 0.2 * hiss * (times % 1 > 0.6), 0.5 * np.sin(2000 * times)]
    for number, sound in enumerate(sounds):
        library("soundfile").write(tmp_path / f"{number}.wav", sound, 16_000)
    assert max(confidences(fstlm.decode(list(tmp_path.glob("*.wav")), write("g.jsgf", LIGHTS), jobs=1))) < 0.5


def test_alternatives_take_nothing_from_the_best(say, write):
    grammar, path = write("g.jsgf", LIGHTS), say("turn on the kitchen light")
    for lm in (grammar, fstlm.train(grammar)):
        (alone,), (best, *rest) = (fstlm.decode(path, lm, nbest=count)[0].hyps for count in (1, 4))
        assert alone.confidence == best.confidence > 0.5
        assert all(0 <= one.confidence < best.confidence for one in rest)


def test_names_are_heard_in_the_users_spelling(say, write):
    phrases = write("names.list", "".join(f"turn on {name}\n" for name in NAMES))
    paths = [say(f"turn on {said}") for said in NAMES.values()]
    for lm in (phrases, fstlm.train(phrases)):
        turns = fstlm.decode(paths, lm, jobs=1)
        assert [turn.hyps[0].text for turn in turns] == [f"turn on {name}" for name in NAMES]
        assert min(confidences(turns)) > 0.5
