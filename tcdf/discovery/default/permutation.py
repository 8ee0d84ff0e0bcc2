"""Held-out PIVM: does a cause's contribution predict the target better than the same one out of step?

The paper shuffles a cause's values. That also destroys its autocorrelation and its ties to the other
inputs, so any input that the model leans on looks needed. Here the permutations are rotations in
time, and they move only the part of the contribution that no other input could supply.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from tcdf.discovery.default import thresholds as limits
from tcdf.mechanism.least_squares import partialled
from tcdf.preprocessing.arrays import Array


class Rotation(NamedTuple):
    p_value: float
    """Two-sided, and not yet corrected for the lags and shapes that were searched."""
    z: float
    strength: float
    """The partial correlation of the contribution with the target."""
    stability: float
    slope: float
    """The weight that the target would give the output."""


def rotate(target: Array, output: Array, others: Array, reach: int) -> Rotation:
    """Test (rows,) `output` against `target`, given (inputs, rows) `others`. All are centred."""
    left, unique = partialled(np.array([target, output]), others)
    limit = limits.GLITCH * unique.std()
    unique = unique.clip(-limit, limit)
    size, rows = unique @ unique, len(target)
    if size < 1e-9 * rows or left @ unique <= 0:
        return Rotation(1.0, 0.0, 0.0, 0.0, 0.0)
    gain = left @ unique
    noise = left - gain / size * unique
    freedom = max(rows - len(others) - 2, 1)

    # The loss under each rotation differs from the true one by this circular correlation alone.
    length = 1 << (rows - 1).bit_length() if rows > 512 else rows
    spectra = np.fft.rfft([noise, unique], length)
    rotated = np.fft.irfft(spectra[0] * spectra[1].conj(), length)
    near = min(reach, length // 4)
    by_rotation = np.mean(rotated[near + 1 : length - near] ** 2) * length / freedom
    # Rotation also parts two series that are merely restless at the same times, so allow for that.
    episodes = np.arange(0, rows, np.clip(rows // 100, 1, limits.LONGEST_EPISODE))
    sizes, pulls, noises = (np.add.reduceat(part, episodes) for part in (unique**2, noise * unique, noise**2))
    by_row = np.sum((pulls / np.maximum(1 - sizes / size, 1e-3)) ** 2) * rows / freedom
    spreads = sizes * (noises + noises.mean() / 2 + 1e-300)
    spreads /= spreads.sum()
    # A link that swings from day to day is known no better than its stretches of time agree.
    by_stretch = np.sum(
        np.add.reduceat(pulls, np.arange(limits.STRETCHES) * len(pulls) // limits.STRETCHES) ** 2
    )
    z = gain / math.sqrt(max(by_rotation, by_row, by_stretch, 1e-300))
    # A cause that acts in a handful of episodes has a handful of degrees of freedom.
    p_value = 2 * stdtr(min(freedom, 1 / (spreads @ spreads)), -z)

    starts = np.arange(limits.STABILITY_BLOCKS) * rows // limits.STABILITY_BLOCKS
    gains, sizes = np.add.reduceat(left * unique, starts), np.add.reduceat(unique**2, starts)
    active = sizes > 0.1 * sizes.mean()
    stability = np.mean(gains[active] / sizes[active] > gain / size / 3)
    return Rotation(float(p_value), z, gain / math.sqrt(size * (left @ left)), float(stability), gain / size)
