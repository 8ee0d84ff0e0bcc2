"""A value for each slot of a period, such as each five minutes of a weekday."""

from typing import NamedTuple, Self

import numpy as np
from scipy import fft

from tcdf.preprocessing import thresholds as limits
from tcdf.preprocessing.arrays import Array, Flags, Floats, Places
from tcdf.preprocessing.spectra import noise_near, present, shared


class Slots(NamedTuple):
    """The rows of each slot, laid out so that one gather folds many series."""

    of_rows: Places
    rows: Places
    """(turns, slots). One past the last row stands for none."""
    counts: Places

    @classmethod
    def of(cls, slots: Places, size: int, counted: Flags | None = None) -> Self:
        """Rows that are not `counted` are left out of every mean and median."""
        used = np.arange(len(slots)) if counted is None else np.flatnonzero(counted)
        order, counts = used[np.argsort(slots[used], kind="stable")], np.bincount(slots[used], minlength=size)
        rows = np.full((counts.max(), size), len(slots))
        rows[np.arange(len(used)) - (counts.cumsum() - counts)[slots[order]], slots[order]] = order
        return cls(slots, rows, counts)

    def folded(self, series: Floats, missing: float) -> Floats:
        """(series, turns, slots)"""
        return np.pad(series, ((0, 0), (0, 1)), constant_values=missing).take(self.rows, 1)

    def means(self, series: Floats) -> Floats:
        return self.folded(series, 0).sum(1) / np.maximum(self.counts, 1).astype(np.float32)

    def medians(self, series: Floats) -> Floats:
        """(series, slots) of series with gaps. A slot with no value has 0."""
        ordered = np.sort(np.ascontiguousarray(self.folded(series, np.nan).swapaxes(1, 2)))
        counts = (~np.isnan(ordered)).sum(2, keepdims=True)
        middle = np.take_along_axis(ordered, np.dstack([np.maximum(counts - 1, 0) // 2, counts // 2]), 2)
        low, high = np.nan_to_num(middle).transpose(2, 0, 1)
        # Two values cannot outvote a burst, so zero casts the third vote.
        return np.where(counts[..., 0] == 2, np.clip(0, low, high), (low + high) / 2)


def robust_slots(slots: Places, period: int, size: int) -> Slots:
    """The slots, or coarser bins of them where each is seen too seldom to outvote a burst."""
    if len(slots) >= limits.MEDIAN_TURNS * period or period <= limits.COARSE_BINS:
        return Slots.of(slots, size)
    return Slots.of(slots * limits.COARSE_BINS // period, size * limits.COARSE_BINS // period)


def fit_profile(series: Floats, memory: Floats, slots: Slots, period: int) -> tuple[Floats, Array]:
    """(series, slots) with mean 0, and the degrees of freedom that each series spent.

    It is fitted on each value less `memory` times the last, for the slots of the rows after the first. A
    plain mean would read a random walk's wandering as a profile, and print that on it.
    """
    whitened = series[:, 1:] - memory * series[:, :-1]
    means = slots.means(whitened)
    left = whitened - means.take(slots.of_rows, 1)
    scatter = slots.means(left**2).reshape(len(series), -1, period).max(1)
    scatter = np.sqrt(scatter / (scatter.mean(1, keepdims=True) + 1e-30))
    frequencies = np.arange(1, period // 2 + 1) / period
    noise = noise_near(left, frequencies) / max(1 - len(slots.counts) / left.shape[1], 0.1)
    gain = 1 - memory * np.exp(-2j * np.pi * frequencies).astype(np.complex64)

    def errors(variance: float) -> Floats:
        return np.sqrt(noise * np.float32(variance * period))

    turns = slots.counts.reshape(-1, period).mean(1)
    if len(turns) == 1:
        return _denoised(means, errors(1 / turns[0]), scatter, gain)[:2]
    weekday, weekend, share = means[:, :period], means[:, period:], np.float32(turns[1] / turns.sum())
    parts = (
        (weekday + share * (weekend - weekday), errors(1 / turns.sum())),
        (weekend - weekday, errors((1 / turns).sum())),
    )
    kept = [_denoised(part, error, scatter, gain)[2] for part, error in parts]
    # Where weekends differ in shape, both parts keep the same harmonics, or the one would print on the other.
    both = (kept[0] | kept[1]) & (kept[1].sum(1, keepdims=True) > limits.FEW_HARMONICS)
    (common, spent, _), (contrast, more, _) = (
        _denoised(part, error, scatter, gain, both) for part, error in parts
    )
    return np.hstack([common - share * contrast, common + (1 - share) * contrast]), spent + more


def _denoised(
    profile: Floats, errors: Floats, scatter: Floats, gain: np.ndarray, wanted: Flags | bool = False
) -> tuple[Floats, Array, Flags]:
    """A whitened profile's clear harmonics and slots, unwhitened; how many they are; and which harmonics."""
    period, spectrum = profile.shape[1], fft.rfft(profile)[:, 1:]

    def series(harmonics: np.ndarray) -> Floats:
        return fft.irfft(np.hstack([0 * harmonics[:, :1], harmonics]), period)

    kept = present(np.abs(spectrum / errors).astype(np.float64) ** 2) | wanted
    rest, freedom = series(spectrum / errors * ~kept) * np.sqrt(period), 2 * (~kept).sum(1, keepdims=True) + 1
    kept |= shared((rest**2).sum(1, keepdims=True) > freedom + limits.SHARP * np.sqrt(2 * freedom))
    # One burst moves its slot's mean too, but then that slot's rows disagree.
    spikes = (np.abs(rest) > limits.SHARP * np.maximum(scatter, 1)) * series(spectrum * ~kept)
    fitted = series((spectrum * kept + fft.rfft(spikes)[:, 1:]) / gain)
    return fitted, 2.0 * kept.sum(1) + (spikes != 0).sum(1), kept
