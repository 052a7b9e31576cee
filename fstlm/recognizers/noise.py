"""Steady background noise, filtered out of a recording. PocketSphinx's own removal leaves too much of it."""

import numpy as np

from fstlm.base.arrays import Array

_NOISY_DB = 22  # between a recording's mean power and that of its pauses; cleaner ones are left as they are
_PAUSE_SHARE = 0.15  # of the frames, the quietest, which are taken to hold noise alone
_LEAST_GAIN = 0.2  # a lower one removes weak consonants with the noise
_MEMORY = 0.92  # the last frame's share in the estimate of this frame's speech
_HOP_SECONDS = 0.008
_OVERLAP = 4  # hops in a frame
_SMOOTHED_BINS = 5
_TINY = 1e-12


def reduced(signal: Array, rate: int) -> Array:
    """A noisy signal after a Wiener filter, with the same length and timing. Any other is returned itself."""
    hop = round(_HOP_SECONDS * rate)
    size = _OVERLAP * hop
    if len(signal) < 2 * size:
        return signal
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(signal, size), size)[::hop]
    inner = slice(_OVERLAP, -_OVERLAP)  # the frames without padding
    energies = np.einsum("ij,ij->i", frames[inner], frames[inner])
    if energies.mean() >= energies[_pauses(energies)].mean() * 10 ** (_NOISY_DB / 10):
        return signal
    window = np.hanning(size + 1)[:-1].astype(signal.dtype)
    spectra = np.fft.rfft(frames * window)
    powers = np.abs(spectra) ** 2
    spectra *= _gains(powers / _noise_spectrum(powers[inner]))
    pieces = (np.fft.irfft(spectra) * window).reshape(len(frames), _OVERLAP, hop)
    summed = np.zeros((len(frames) + _OVERLAP, hop), signal.dtype)
    for offset in range(_OVERLAP):
        summed[offset : offset + len(frames)] += pieces[:, offset]
    return summed.ravel()[size : size + len(signal)] * (hop / (window @ window))


def _pauses(levels: Array) -> Array:
    return levels <= np.quantile(levels, _PAUSE_SHARE)


def _noise_spectrum(powers: Array) -> Array:
    """Frames are ranked by mean log power, so that a hiss counts as speech as a vowel does."""
    spectrum = powers[_pauses(np.log(powers + _TINY).mean(axis=1))].mean(axis=0) + _TINY
    kernel = np.full(_SMOOTHED_BINS, 1 / _SMOOTHED_BINS, powers.dtype)
    return np.convolve(np.pad(spectrum, _SMOOTHED_BINS // 2, "edge"), kernel, "valid")


def _gains(ratios: Array) -> Array:
    """From each frame's power over the noise's, by Ephraim and Malah's (1984) decision-directed estimate."""
    gains, before = np.empty_like(ratios), np.zeros_like(ratios[0])
    for frame, ratio in enumerate(ratios):
        speech = _MEMORY * before + (1 - _MEMORY) * np.maximum(ratio - 1, 0)
        gains[frame] = np.maximum(speech / (1 + speech), _LEAST_GAIN)
        before = gains[frame] ** 2 * ratio
    return gains
