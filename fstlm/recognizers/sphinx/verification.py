"""Utterance verification: how likely it is that the best path is what was said, with no further search.

A grammar's search turns any sound into one of its sentences. Where that is wrong, the words score badly, loud
stretches are passed off as pauses, or phones are squeezed; and noise lacks the changing spectrum of speech.
Two logistic regressions weigh this `Evidence`: whether there is speech, and whether it is these words.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fstlm.base.arrays import Array, ranges
from fstlm.lexicon.dictionary import Pronunciations, split_variant
from fstlm.recognizers.sphinx.recognizer import Segment
from fstlm.recognizers.sphinx.settings import VERIFICATION, Scale

_WINDOW_SECONDS = 0.032
_BAND_EDGES = (90, 310, 560, 1000, 1560, 2500, 4000)  # Hz
_VOICE_BANDS = 3  # the lowest, in which vowels are loud and clatter is not
_LEAST_POWER = 1e3  # in a band; about that of rounding to 16 bits


class Word(NamedTuple):
    start: int
    frames: int
    score: float
    phones: int


class Evidence(NamedTuple):
    """What the audio and the search say about a path. Levels are those of the voice bands."""

    fit: float  # the words' acoustic score in a frame, as a mean over their phones
    short_fit: float  # that over the square root of their number, since few phones can fit by chance
    clear_fit: float  # `fit` times the share of full contrast, since noise excuses a poor one
    contrast: float  # dB from the recording's quiet frames up to the words' loud ones, capped
    faint_contrast: float  # the same with a lower cap
    unexplained_energy: float  # the share of the energy above the noise that is outside the words
    unexplained_time: float  # the square root of the loud frames outside the words, for each frame in them
    word_share: float  # of the frames
    log_phones: float  # capped
    squeezing: float  # how far the phones fall short of a quick speaker's duration, as a mean log ratio
    log_variety: float  # of the spectrum's shape within the words: its standard deviation in dB
    voice_level: float  # dB of the voice bands against all, within the words; at least -10
    tone_share: float  # of the words' stronger frames, those with 99% of their power in one band


def confidence(evidence: Evidence | None, scale: Scale) -> float:
    """From 0 to 1: the lower of the two regressions' probabilities."""
    if evidence is None:
        return 0.0
    values = evidence._asdict() | {"bias": 1}
    log_odds = min(
        sum(weight * values[name] for name, weight in weights.items())
        for weights in VERIFICATION.regressions[scale]
    )
    return (1 + math.tanh(log_odds / 2)) / 2


def evidence_for(words: Sequence[Word], samples: bytes, rate: int, frame_rate: int) -> Evidence | None:
    """None without words. `samples` are the 16-bit ones that were searched."""
    if not words:
        return None
    starts, frames, scores, phones = np.array(words).T
    bands = _band_powers(samples, rate, frame_rate)
    inside = np.zeros(len(bands), bool)
    inside[np.minimum(ranges(starts.astype(int), frames.astype(int)), len(bands) - 1)] = True

    powers = bands[:, :_VOICE_BANDS].sum(axis=1, dtype=float)
    quiet, loud = np.quantile(powers, 0.1), np.quantile(powers[inside], 0.9)
    above_noise = np.maximum(np.sqrt(powers) - 2 * math.sqrt(quiet), 1e-3) ** 2
    is_loud = powers > loud / 10 ** (VERIFICATION.loud_db / 10)
    decibels = 10 * np.log10(bands[inside])
    shapes = decibels - decibels.mean(axis=1, keepdims=True)
    shortfalls = np.log(VERIFICATION.quick_phone_seconds * frame_rate * phones / frames)
    strong = bands[inside & (powers >= loud / 10 ** (VERIFICATION.strong_db / 10))]
    fit = float(np.average(scores / frames, weights=phones))
    contrast = min(10 * math.log10(loud / quiet), VERIFICATION.full_contrast_db)
    return Evidence(
        fit=fit,
        short_fit=fit / math.sqrt(phones.sum()),
        clear_fit=fit * contrast / VERIFICATION.full_contrast_db,
        contrast=contrast,
        faint_contrast=min(contrast, VERIFICATION.faint_contrast_db),
        unexplained_energy=float(above_noise[~inside].sum() / above_noise.sum()),
        unexplained_time=math.sqrt(is_loud[~inside].sum() / inside.sum()),
        word_share=float(inside.mean()),
        log_phones=math.log(min(phones.sum(), VERIFICATION.most_phones)),
        squeezing=float(np.average(np.maximum(shortfalls, 0), weights=phones)),
        log_variety=math.log(shapes.std(axis=0).mean() + 0.3),
        voice_level=max(10 * math.log10(powers[inside].sum() / bands[inside].sum()), -10),
        tone_share=float(np.mean(strong.max(axis=1) > 0.99 * strong.sum(axis=1))),
    )


def words_of(segments: Sequence[Segment], pronounced: Pronunciations, penalty: float) -> list[Word]:
    """Without the fillers, and without the penalty that the search added to each score."""
    words = []
    for segment in segments:
        word, variant = split_variant(segment.name)
        if word in pronounced:
            phones = len(pronounced[word][variant].split())
            words.append(Word(segment.start, segment.frames, segment.score - penalty, phones))
    return words


def _band_powers(samples: bytes, rate: int, frame_rate: int) -> Array:
    """(frames, bands), with at least as many frames as the recognizer has."""
    size = round(_WINDOW_SECONDS * rate)
    signal = np.pad(np.frombuffer(samples, "<i2").astype(np.float32), (0, size))
    frames = np.lib.stride_tricks.sliding_window_view(signal, size)[:: round(rate / frame_rate)]
    edges = np.round(np.multiply(_BAND_EDGES, _WINDOW_SECONDS)).astype(int)
    spectra = np.fft.rfft(frames * np.hanning(size).astype(np.float32))[:, : edges[-1]]
    return np.add.reduceat(np.abs(spectra) ** 2, edges[:-1], axis=1) + _LEAST_POWER
