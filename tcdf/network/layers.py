"""AD-DSTCN's layers (Section 4.1), and a layer that mixes its channels.

They use only operators that NumPy arrays and torch tensors share. So torch trains them on any device,
and a stored network predicts without importing it.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from tcdf.network.weights import Floats, Weights, flatten, over

# A mixing unit multiplies this many sums of the channels. The paper's channels meet only in one sum.
FACTORS = 3


def prelu(signal: Any, slopes: Any) -> Any:
    """(..., rows) values, times their (...) slopes where they are below zero."""
    return signal + signal.clip(None, 0) * (slopes[..., None] - 1)


def convolve(
    windows: Any, shares: Any, weights: "Weights | MixedWeights", dilation: int = 1, prelu: Any = prelu
) -> Any:
    """(networks, channels, taps, hidden reach + rows) lagged inputs → (networks, channels × filters, rows).

    `shares` is the attention after its softmax. torch has a fused `prelu`, which saves passes over memory.
    """
    networks, _, _, layers, taps = weights.taps.shape

    def activate(mixed: Any, layer: int) -> Any:
        return prelu(mixed + weights.biases[..., layer, None], weights.slopes[..., layer])

    # Attention multiplies a channel's input (Section 4.1.4), which is the same as multiplying its taps.
    signal = activate((weights.taps[:, :, :, 0] * shares[:, :, None, None]) @ windows, 0)
    for layer in range(1, layers):
        spacing = dilation**layer
        reach, end = (taps - 1) * spacing, signal.shape[-1]
        mixed = signal[..., reach:]  # Eq. 3
        for tap in range(taps):
            past = signal[..., reach - tap * spacing : end - tap * spacing]
            mixed = mixed + weights.taps[..., layer, tap, None] * past
        signal = activate(mixed, layer)
    return signal.reshape(networks, -1, signal.shape[-1])


class MixedWeights(NamedTuple):
    """Parameters of networks with a mixing layer. The first four are as in `Weights`."""

    attention: Any
    taps: Any
    biases: Any
    slopes: Any
    mixing: Any
    """(networks, FACTORS + 1, units, channels): each unit's factors, then its hinge."""
    mixing_biases: Any
    """(networks, FACTORS + 1, units)"""
    readout: Any
    """(networks, 2, units): the weights of the products, and of the hinges."""

    @classmethod
    def initial(cls, random: np.random.Generator, channels: int, taps: int, units: int) -> Self:
        """One network that gives zero. Each channel passes on its first tap, so it starts as a line."""
        first_tap = np.zeros((1, channels, 1, 1, taps))
        first_tap[..., 0] = channels  # Equal attention divides by this.
        parts = (
            np.ones((1, channels)),
            first_tap,
            np.zeros((1, channels, 1, 1)),
            np.ones((1, channels, 1, 1)),
            random.normal(0, 0.5, (1, FACTORS + 1, units, channels)),
            random.normal(0, 0.5, (1, FACTORS + 1, units)),
            np.zeros((1, 2, units)),
        )
        return cls(*(part.astype(np.float32) for part in parts))

    def flatten(self) -> Floats:
        return flatten(self)

    def over(self, flat: Any) -> Self:
        return type(self)(*over(self, flat))


def mix(windows: Any, shares: Any, weights: MixedWeights, prelu: Any = prelu) -> Any:
    """(networks, channels, taps, rows) lagged inputs → (networks, rows) outputs.

    Products hold gates and causes that act only together. Hinges hold the largest of several.
    """
    signal = convolve(windows, shares, weights, 1, prelu)
    *factors, hinge = (
        weights.mixing[:, part] @ signal + weights.mixing_biases[:, part, :, None]
        for part in range(FACTORS + 1)
    )
    product = factors[0] * factors[1] * factors[2]
    return (weights.readout[:, :1] @ product + weights.readout[:, 1:] @ hinge.clip(0, None))[:, 0]
