"""A value for each slot of a period, such as each five minutes of a weekday."""

from typing import NamedTuple, Self

import numpy as np
from scipy import fft

from tcdf.preprocessing.arrays import Array, Floats, Places
from tcdf.preprocessing.calendar import MEDIAN_TURNS
from tcdf.preprocessing.spectra import noise_near, present, shared

# What smooth harmonics leave of a profile is sharp if one slot, or all together, stand out by this many
# standard errors. Chance does so in about one series of a hundred, at the price of a noisier profile.
SHARP = 4.5
# A period that is seen too seldom for a median in each slot has medians in this many bins.
COARSE_BINS = 24


class Slots(NamedTuple):
    """The rows of each slot, laid out so that one gather folds many series."""

    of_rows: Places
    rows: Places
    """(turns, slots). One past the last row stands for none."""
    counts: Places

    @classmethod
    def of(cls, slots: Places, size: int) -> Self:
        order, counts = np.argsort(slots, kind="stable"), np.bincount(slots, minlength=size)
        rows = np.full((counts.max(), size), len(slots))
        rows[np.arange(len(slots)) - (counts.cumsum() - counts)[slots[order]], slots[order]] = order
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
        return np.nan_to_num((middle[..., 0] + middle[..., 1]) / 2)


def robust_slots(slots: Places, period: int, size: int) -> Slots:
    """The slots, or coarser bins of them where each is seen too seldom to outvote a burst."""
    if len(slots) >= MEDIAN_TURNS * period or period <= COARSE_BINS:
        return Slots.of(slots, size)
    return Slots.of(slots * COARSE_BINS // period, size * COARSE_BINS // period)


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

    def denoised(profile: Floats, variance: float) -> tuple[Floats, Array]:
        spectrum = fft.rfft(profile)[:, 1:]
        errors = np.sqrt(noise * np.float32(variance * period))
        kept = present(np.abs(spectrum / errors).astype(np.float64) ** 2)
        rest = fft.irfft(np.pad(spectrum / errors * ~kept, ((0, 0), (1, 0))), period) * np.sqrt(period)
        freedom = 2 * (~kept).sum(1) + 1
        excess = ((rest**2).sum(1) - freedom) / np.sqrt(2 * freedom)
        # One burst moves its slot's mean too, but then that slot's rows disagree.
        sharpest = np.abs(rest / np.maximum(scatter, 1)).max(1)
        kept |= shared((np.maximum(sharpest, excess) > SHARP)[:, None])
        return fft.irfft(np.pad(spectrum * kept / gain, ((0, 0), (1, 0))), period), 2.0 * kept.sum(1)

    turns = slots.counts.reshape(-1, period).mean(1)
    if len(turns) == 1:
        return denoised(means, 1 / turns[0])
    weekday, weekend, share = means[:, :period], means[:, period:], np.float32(turns[1] / turns.sum())
    common, spent = denoised(weekday + share * (weekend - weekday), 1 / turns.sum())
    contrast, more = denoised(weekend - weekday, (1 / turns).sum())
    return np.hstack([common - share * contrast, common + (1 - share) * contrast]), spent + more
