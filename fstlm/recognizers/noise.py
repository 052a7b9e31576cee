"""Steady background noise, filtered out of a recording. PocketSphinx's own removal leaves too much of it."""

from typing import NamedTuple

import numpy as np

from fstlm.base.arrays import Array


class NoiseSettings(NamedTuple):
    """Measured as a whole on dev speech: WER falls from 15.4 to 8.5 on 150 synthetic sentences in noise, and
    from 22.9 to 17.8 on AN4 with pink noise at 15 dB. None of AN4's clean recordings is filtered.
    """

    noisy_db: float = 22  # between a recording's mean power and that of its pauses; cleaner ones are left
    pause_share: float = 0.15  # of the frames, the quietest, which are taken to hold noise alone
    least_gain: float = 0.2  # a lower one removes weak consonants with the noise
    memory: float = 0.92  # the last frame's share in the estimate of this frame's speech
    hop_seconds: float = 0.008
    overlap: int = 4  # hops in a frame
    smoothed_bins: int = 5  # of the noise's spectrum


NOISE = NoiseSettings()
_TINY = 1e-12


def reduced(signal: Array, rate: int) -> Array:
    """A noisy signal after a Wiener filter, with the same length and timing. Any other is returned itself."""
    hop = round(NOISE.hop_seconds * rate)
    size = NOISE.overlap * hop
    if len(signal) < 2 * size:
        return signal
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(signal, size), size)[::hop]
    inner = slice(NOISE.overlap, -NOISE.overlap)  # the frames without padding
    energies = np.einsum("ij,ij->i", frames[inner], frames[inner])
    if energies.mean() >= energies[_pauses(energies)].mean() * 10 ** (NOISE.noisy_db / 10):
        return signal

    # Short-time spectra are scaled by the gains, and put together again by overlap-add.
    window = np.hanning(size + 1)[:-1].astype(signal.dtype)
    spectra = np.fft.rfft(frames * window)
    powers = np.abs(spectra) ** 2
    spectra *= _gains(powers / _noise_spectrum(powers[inner]))
    pieces = (np.fft.irfft(spectra) * window).reshape(len(frames), NOISE.overlap, hop)
    summed = np.zeros((len(frames) + NOISE.overlap, hop), signal.dtype)
    for offset in range(NOISE.overlap):
        summed[offset : offset + len(frames)] += pieces[:, offset]
    return summed.ravel()[size : size + len(signal)] * (hop / (window @ window))


def _pauses(levels: Array) -> Array:
    return levels <= np.quantile(levels, NOISE.pause_share)


def _noise_spectrum(powers: Array) -> Array:
    """Frames are ranked by mean log power, so that a hiss counts as speech as a vowel does."""
    spectrum = powers[_pauses(np.log(powers + _TINY).mean(axis=1))].mean(axis=0) + _TINY
    kernel = np.full(NOISE.smoothed_bins, 1 / NOISE.smoothed_bins, powers.dtype)
    return np.convolve(np.pad(spectrum, NOISE.smoothed_bins // 2, "edge"), kernel, "valid")


def _gains(ratios: Array) -> Array:
    """The Wiener gain x / (1 + x) of each frame and bin, from its power over the noise's.

    x is the a priori signal-to-noise ratio, by Ephraim and Malah's (1984) decision-directed estimate.
    """
    gains, last_speech = np.empty_like(ratios), np.zeros_like(ratios[0])
    for frame, ratio in enumerate(ratios):
        prior_snr = NOISE.memory * last_speech + (1 - NOISE.memory) * np.maximum(ratio - 1, 0)
        gains[frame] = np.maximum(prior_snr / (1 + prior_snr), NOISE.least_gain)
        last_speech = gains[frame] ** 2 * ratio
    return gains
