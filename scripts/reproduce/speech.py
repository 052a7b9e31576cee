"""Real callers' sentences, spoken by flite."""

import hashlib
import random
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

import fstlm
from fstlm.base import parallel

VOICES = ("slt", "rms", "awb", "kal16")
CONDITIONS = ("clean", "noisy")
SNR_DB = 15
# The transcripts have no apostrophes, and flite would say "im" as in "him".
_CONTRACTIONS = "i'm i'd i'll i've don't doesn't didn't can't isn't that's what's it's there's let's you're"
_WRITTEN = {word.replace("'", ""): word for word in _CONTRACTIONS.split()}


def spoken_sample(turns_path: Path, count: int, folder: Path, seed: int = 0) -> list[fstlm.Turn]:
    """A seeded sample of the turns, shared equally among the voices and conditions."""
    turns = [turn for turn in fstlm.load(turns_path) if turn.ref]
    random.Random(seed).shuffle(turns)
    folder.mkdir(parents=True, exist_ok=True)
    sample = []
    for number, turn in enumerate(turns[:count]):
        voice, condition = VOICES[number // 2 % len(VOICES)], CONDITIONS[number % 2]
        name = f"{voice}-{condition}-{hashlib.sha256(turn.ref.encode()).hexdigest()[:16]}.wav"
        fields = {"speaker": voice, "audio": str(folder / name), "extra": {"condition": condition}}
        sample.append(replace(turn, **fields, hyps=None, place=None))
    parallel.each(_speak, {turn.audio: turn for turn in sample if not Path(turn.audio).exists()}.values())
    return sample


def _speak(turn: fstlm.Turn) -> None:
    draft = Path(turn.audio).with_suffix(".part.wav")
    text = " ".join(_WRITTEN.get(word, word) for word in turn.ref.split())
    subprocess.run(["flite", "-voice", turn.speaker, "-t", text, "-o", draft], check=True)
    if turn.extra["condition"] == "noisy":
        signal, rate = soundfile.read(draft)
        noise = _pink_noise(len(signal), np.random.default_rng(list(draft.name.encode())))
        noise *= signal.std() / noise.std() * 10 ** (-SNR_DB / 20)
        soundfile.write(draft, np.clip(signal + noise, -1, 1), rate, "PCM_16")
    draft.replace(turn.audio)


def _pink_noise(length: int, rng: np.random.Generator) -> np.ndarray:
    spectrum = np.fft.rfft(rng.standard_normal(length))
    spectrum[0] = 0
    spectrum[1:] /= np.sqrt(np.arange(1, len(spectrum)))
    return np.fft.irfft(spectrum, length)
