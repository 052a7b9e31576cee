import json

import numpy as np
import pytest

from fstlm.recognizers import audio, noise
from tests.recognizers.speech import speak

RATE = 16000


def burst(rate=RATE):
    """A second with a buzz in its middle, as rich in harmonics as a voice."""
    seconds = np.arange(rate) / rate
    return ((200 * seconds % 1 - 0.5) * (abs(seconds - 0.5) < 0.25)).astype(np.float32)


def with_noise(signal, snr_db):
    hiss = np.random.default_rng(0).standard_normal(len(signal), np.float32)
    return signal + hiss * signal.std() * 10 ** (-snr_db / 20)


@pytest.mark.parametrize("rate", [8000, 16000, 22050])
def test_noise_falls_and_the_signal_keeps_its_level_and_timing(rate):
    clean = burst(rate)
    noisy = with_noise(clean, 10)
    filtered, pause = noise.reduced(noisy, rate), slice(rate // 5)
    assert filtered[pause].std() < 0.3 * noisy[pause].std()
    assert (filtered - clean).std() < 0.7 * (noisy - clean).std()


@pytest.mark.parametrize(
    "signal", [burst(), with_noise(burst(), 30), np.zeros(RATE), np.ones(100), np.zeros(0)]
)
def test_clean_silent_and_tiny_recordings_are_untouched(signal):
    assert noise.reduced(signal, RATE) is signal


def test_a_constant_signal_stays_finite():
    assert np.isfinite(noise.reduced(np.ones(RATE, np.float32), RATE)).all()


def test_decode_filters_unless_told_not_to(cli, program, library, write, tmp_path):
    library("pocketsphinx")
    clean = speak(program("flite"), "turn off the light", tmp_path / "clean.wav")
    noisy = tmp_path / "noisy.wav"
    library("soundfile").write(noisy, with_noise(audio.read(str(clean))[0], 15), RATE)
    grammar = write("g.jsgf", "#JSGF V1.0; grammar g; public <s> = turn (on | off) the light;")

    def heard(*flags):
        lines = cli("decode", clean, noisy, "--lm", grammar, "--jobs", 1, *flags).stdout.splitlines()
        return [json.loads(line)["hyps"] for line in lines]

    filtered, plain = heard(), heard("--no-denoise")
    assert filtered[0] == plain[0]
    assert filtered[1] != plain[1]
    assert filtered[1][0]["text"] == "turn off the light"
