"""What a batch of AD-DSTCNs reads, and its parameters (TCDF paper, Section 4.1)."""

import hashlib
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


class Wiring(NamedTuple):
    """Which series each channel of each network reads. Rows before the first read as zero."""

    series: Floats
    """(series, rows), with no NaN."""
    sources: NDArray[np.intp]
    """(networks, channels): a row of `series`, or -1 for a channel that the network lacks."""
    lags: NDArray[np.intp]
    """(networks, channels, taps): how far back each tap of the first layer looks."""
    dilation: int = 1

    def hidden_reach(self, layers: int) -> int:
        """The steps that the layers after the first add to the receptive field (Eq. 2)."""
        return sum((self.lags.shape[2] - 1) * self.dilation**layer for layer in range(1, layers))


class Weights(NamedTuple):
    """Parameters of independent networks, as NumPy arrays or torch tensors."""

    attention: Any
    """(networks, channels), before the softmax; -inf for a channel that the network lacks."""
    taps: Any
    """(networks, channels, filters, layers, taps). In a hidden layer, tap k looks k dilations back."""
    biases: Any
    """(networks, channels, filters, layers)"""
    slopes: Any
    """(networks, channels, filters, layers): each PReLU's slope below zero."""
    pointwise: Any
    """(networks, channels, filters)"""
    offset: Any
    """(networks,)"""

    @classmethod
    def initial(
        cls, random: np.random.Generator, channels: int, filters: int, layers: int, taps: int
    ) -> Self:
        """One untrained network: convolutions at N(0, 0.1), attention at 1."""
        shape = (1, channels, filters, layers)
        parts = (
            np.ones(shape[:2]),
            random.normal(0, 0.1, (*shape, taps)),
            random.uniform(-1, 1, shape) / math.sqrt(taps),
            np.full(shape, 0.25),
            random.normal(0, 0.1, shape[:3]),
            random.uniform(-1, 1, 1) / math.sqrt(channels),
        )
        return cls(*(part.astype(np.float32) for part in parts))

    @classmethod
    def zeros(cls, networks: int, channels: int, filters: int, layers: int, taps: int) -> Self:
        shape = (networks, channels, filters, layers, taps)
        return cls(*(np.zeros(shape[:axes], np.float32) for axes in (2, 5, 4, 4, 3, 1)))

    @classmethod
    def join(cls, batches: Sequence["Weights"]) -> Self:
        return cls(*(np.concatenate(parts) for parts in zip(*batches, strict=True)))

    def flatten(self) -> Floats:
        return flatten(self)

    def over(self, flat: Any) -> Self:
        return type(self)(*over(self, flat))

    @property
    def shares(self) -> Floats:
        return softmax(self.attention)

    def isolate(self, networks: NDArray[np.intp], channels: NDArray[np.intp]) -> Self:
        """One-channel networks whose predictions are these channels' terms of the pointwise sum."""
        taps, biases, slopes, pointwise = (part[networks, channels, None] for part in self[1:5])
        taps[:, :, :, 0] *= self.shares[networks, channels].reshape(-1, 1, 1, 1)
        nothing = np.zeros(len(networks), np.float32)
        return type(self)(nothing[:, None], taps, biases, slopes, pointwise, nothing)


def flatten(parts: Sequence[Any]) -> Floats:
    return np.concatenate([part.ravel() for part in parts], dtype=np.float32)


def over(parts: Sequence[Any], flat: Any) -> list[Any]:
    """Views of `flat` with the shapes of `parts`, so that an optimiser moves them all in one operation."""
    stops = np.cumsum([math.prod(part.shape) for part in parts]).tolist()
    spans = zip([0, *stops[:-1]], stops, parts, strict=True)
    return [flat[start:stop].reshape(part.shape) for start, stop, part in spans]


def softmax(attention: Floats) -> Floats:
    """(networks, channels): each channel's share of the attention."""
    scores = np.exp(attention - attention.max(1, keepdims=True))
    # A running sum does not change with the number of absent channels, as a pairwise one would.
    return scores / scores.cumsum(1)[:, -1:]


def stream(seed: int, *names: str) -> np.random.Generator:
    """A random stream that depends on the seed and on names, never on a position in a batch."""
    return np.random.default_rng(list(hashlib.sha256(repr((seed, names)).encode()).digest()))
