"""A trained network as one more term of a mechanism. It predicts with NumPy alone."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tcdf.mechanism.terms import Kind, Term, lagged
from tcdf.network.layers import MixedWeights, mix
from tcdf.network.weights import softmax
from tcdf.parquet import read_frame
from tcdf.preprocessing.arrays import Array, Floats, Places

NETWORKS = "networks.parquet"
# A channel reads its cause at its lag and one step before, so it can follow a level or a change.
TAPS = 2
_PLAIN = ("sources", "lags", "bounds", "hollows", "linear")


def windows_of(values: NDArray[Any], sources: Places, lags: Places, age: Places) -> Floats:
    """(channels, TAPS, rows) of (series, rows) values."""
    channels = zip(sources.tolist(), lags.tolist(), strict=True)
    taps = [[lagged(values[source], lag + tap, age) for tap in range(TAPS)] for source, lag in channels]
    return np.array(taps, np.float32)


@dataclass(frozen=True, eq=False)
class MixingNetwork:
    sources: Places
    """(channels,): places among the mechanism's inputs."""
    lags: Places
    """(channels,), counted from the term's lag."""
    bounds: Array
    """(2, channels): the range that it was trained on. Beyond it, it is level, and the lines carry on."""
    hollows: Array
    """(2, channels): a stretch of that range with no values, as between a flag's two. It may be empty."""
    linear: Array
    """(channels,): the part of its output that is a line in each channel, and is left to the line terms."""
    weights: MixedWeights

    def windows(self, values: NDArray[Any], age: Places) -> Floats:
        low, high = self.bounds[:, :, None, None].astype(np.float32)
        return windows_of(values, self.sources, self.lags, age).clip(low, high)

    def output(self, windows: Floats) -> Array:
        """(rows,). Across a hollow it is a straight line, since a flag's usual value lies there."""
        low, high = self.hollows.astype(np.float32)
        inside = (windows[:, 0] > low[:, None]) & (windows[:, 0] < high[:, None])
        if not inside.any():
            return (
                mix(windows[None], softmax(self.weights.attention), self.weights)[0]
                - self.linear @ windows[:, 0]
            )
        at = int(inside.any(1).argmax())
        rows, lower, upper = inside[at], windows.copy(), windows[..., inside[at]]
        lower[at][:, rows], upper[at] = low[at], high[at]
        output, share = self.output(lower), (windows[at, 0, rows] - low[at]) / (high[at] - low[at])
        output[rows] += share * (self.output(upper) - output[rows])
        return output


class NetworkTerm(Term):
    network: MixingNetwork

    @classmethod
    def of(cls, network: MixingNetwork, lag: int) -> Self:
        term = cls(Kind.NETWORK, int(network.sources[0]), lag)
        term.network = network
        return term

    @property
    def causes(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(self.network.sources.tolist()))

    @property
    def signal(self) -> Term:
        return self.of(self.network, 0)

    def output(self, values: NDArray[Any], age: Places) -> Array:
        return self.network.output(self.network.windows(values, age))


def networks_table(terms: Mapping[str, Iterable[Term]]) -> bytes:
    """One row for each array of each target's network."""
    rows = []
    for target, own in terms.items():
        for network in {term.network for term in own if isinstance(term, NetworkTerm)}:
            arrays = {name: getattr(network, name) for name in _PLAIN} | network.weights._asdict()
            rows += [(target, name, each.shape, each.ravel().astype(float)) for name, each in arrays.items()]
    return pd.DataFrame(rows, columns=["target", "array", "shape", "values"]).to_parquet(index=False)


def read_networks(content: bytes) -> dict[str, MixingNetwork]:
    found = {}
    for target, rows in read_frame(content).groupby("target"):
        arrays = {row.array: row.values.reshape(row.shape) for row in rows.itertuples()}
        weights = MixedWeights(*(arrays[name].astype(np.float32) for name in MixedWeights._fields))
        sources, lags, bounds, hollows, linear = (arrays[name] for name in _PLAIN)
        found[target] = MixingNetwork(
            sources.astype(np.intp), lags.astype(np.intp), bounds, hollows, linear, weights
        )
    return found
