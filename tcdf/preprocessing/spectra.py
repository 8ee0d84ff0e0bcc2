"""Spectra of series: how much noise lies near a frequency, and which frequencies stand out from it."""

import math
from collections.abc import Callable

import numpy as np
from scipy import fft

from tcdf.preprocessing import thresholds as limits
from tcdf.preprocessing.arrays import Array, Flags, Floats, autocorrelation

_PADDING = 4


def _power(series: Floats, bins: int) -> Floats:
    """The tapered periodogram."""
    taper = np.hanning(series.shape[1] + 2)[1:-1]
    spectrum = fft.rfft(series * (taper / np.linalg.norm(taper)).astype(np.float32), bins)
    return spectrum.real**2 + spectrum.imag**2


def _smoothed(power: Floats, at: Array, average: Callable[..., Floats]) -> Floats:
    """The mean or median of bands of bins, interpolated at the bins `at`."""
    count = max(1, power.shape[1] // limits.NOISE_BAND)
    band = power.shape[1] // count
    levels = average(power[:, : count * band].reshape(len(power), count, band), axis=2)
    place = np.clip((at + 0.5) / band - 0.5, 0, count - 1)
    below, share = place.astype(int), (place % 1).astype(np.float32)
    return levels[:, below] * (1 - share) + levels[:, np.minimum(below + 1, count - 1)] * share + 1e-30


def noise_near(whitened: Floats, frequencies: Array) -> Floats:
    """(series, frequencies): the spectral density around each frequency, in cycles a row."""
    bins = fft.next_fast_len(whitened.shape[1], real=True)
    return _smoothed(_power(whitened, bins), frequencies * bins, np.mean)


def present(ratios: Array) -> Flags:
    """Which of (series, waves) waves, in the order of frequency, are there, from their power over noise."""
    # A sharp shape has runs of harmonics that are each too faint to tell.
    sums, counts = (_around(part) for part in (np.minimum(ratios, 5), np.ones((1, ratios.shape[1]))))
    return shared((ratios > limits.CLEAR_HARMONIC) | (sums > counts + 3.5 * np.sqrt(counts)))


def shared(found: Flags) -> Flags:
    """A wave too faint to tell in one series still ties it to the others, so a fifth decide for all."""
    return found | (found.sum(0) >= max(2, 0.2 * len(found)))


def _around(values: Array, reach: int = 5) -> Array:
    running = np.pad(values, ((0, 0), (reach + 1, reach))).cumsum(1)
    return running[:, 2 * reach + 1 :] - running[:, : -2 * reach - 1]


def peaks(series: Floats) -> Array:
    """The frequencies at which some series has a sharp line, strongest first."""
    bins = _PADDING * fft.next_fast_len(series.shape[1], real=True)
    power = _power(series[:, 1:] - autocorrelation(series) * series[:, :-1], bins)
    noise = _smoothed(power[:, ::_PADDING], np.arange(power.shape[1]) / _PADDING, np.median) / math.log(2)
    standing = (power / noise).max(0)
    # Fewer than three turns are a trend.
    inner = np.arange(3 * _PADDING, len(standing) - _PADDING)
    near = np.lib.stride_tricks.sliding_window_view(np.pad(standing, 3 * _PADDING), 6 * _PADDING + 1).max(1)
    tops = inner[
        (standing[inner] > limits.CLEAR_PEAK + 2 * math.log(len(series))) & (standing[inner] >= near[inner])
    ]
    tops = tops[np.argsort(-standing[tops])[: limits.MOST_PEAKS]]
    left, middle, right = (np.log(standing[tops + side] + 1e-30, dtype=float) for side in (-1, 0, 1))
    return (tops + 0.5 * (left - right) / (left - 2 * middle + right - 1e-30)) / bins
