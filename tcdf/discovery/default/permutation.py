"""Held-out PIVM: does a cause's channel predict the target better than the same channel out of step?

The paper shuffles a cause's values. That also destroys its autocorrelation and its ties to the other
inputs, so any input that the network leans on looks needed. Here the permutations are rotations in
time, and they move only the part of the channel's output that no other input could supply.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

Array = NDArray[np.float64]

STABILITY_BLOCKS = 5
# Rows this near each other may owe their evidence to one event.
LONGEST_EPISODE = 24
GLITCH = 4.0


class Outcome(NamedTuple):
    p_value: float
    """Two-sided, and not yet corrected for the lags and shapes that were searched."""
    z: float
    strength: float
    """The partial correlation of the channel's output with the target."""
    stability: float
    slope: float
    """The weight that the target would give the output."""


def rotate(target: Array, output: Array, others: Array, reach: int) -> Outcome:
    """Test (rows,) `output` against `target`, given (inputs, rows) `others`. All are centred."""
    pair = np.array([target, output])
    gram = others @ others.T
    ridge = np.diag(1e-9 * np.diag(gram) + 1e-12)
    left, unique = pair - np.linalg.solve(gram + ridge, others @ pair.T).T @ others
    # Clipped, so that one glitch in a cause can neither make an edge nor hide one.
    limit = GLITCH * unique.std()
    unique = unique.clip(-limit, limit)
    size, rows = unique @ unique, len(target)
    if size < 1e-9 * rows or left @ unique <= 0:
        return Outcome(1.0, 0.0, 0.0, 0.0, 0.0)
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
    episodes = np.arange(0, rows, np.clip(rows // 100, 1, LONGEST_EPISODE))
    sizes, pulls, noises = (np.add.reduceat(part, episodes) for part in (unique**2, noise * unique, noise**2))
    by_row = np.sum((pulls / np.maximum(1 - sizes / size, 1e-3)) ** 2) * rows / freedom
    spreads = sizes * (noises + noises.mean() / 2 + 1e-300)
    spreads /= spreads.sum()
    z = gain / math.sqrt(max(by_rotation, by_row, 1e-300))
    # A cause that acts in a handful of episodes has a handful of degrees of freedom.
    p_value = 2 * stdtr(min(freedom, 1 / (spreads @ spreads)), -z)

    starts = np.arange(STABILITY_BLOCKS) * rows // STABILITY_BLOCKS
    gains, sizes = np.add.reduceat(left * unique, starts), np.add.reduceat(unique**2, starts)
    active = sizes > 0.1 * sizes.mean()
    stability = np.mean(gains[active] / sizes[active] > gain / size / 3)
    return Outcome(float(p_value), z, gain / math.sqrt(size * (left @ left)), float(stability), gain / size)
