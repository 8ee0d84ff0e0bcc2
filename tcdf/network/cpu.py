"""The CPU engine: lays time out in lanes and tiles, and calls the kernel."""

import functools
import logging
import math
from typing import Any

import numpy as np
from numba.core import event
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tcdf.network import kernel
from tcdf.network.simd import WIDTH
from tcdf.network.weights import Floats, Weights, Wiring

# One signal's tile is then 16 KiB, and a filter's input and output share the first-level cache.
TILE_STEPS = 256


class _CompileNotice(event.Listener):
    def on_start(self, compiling: Any) -> None:
        if compiling.data["dispatcher"] in (kernel.differentiate, kernel.predict):
            _say_compiling()

    def on_end(self, compiling: Any) -> None:
        pass


@functools.cache
def _say_compiling() -> None:
    logging.getLogger("tcdf").warning("Compiling the CPU kernel. Later runs load it from the cache.")


event.register("numba:compile", _CompileNotice())


def _aligned(*shape: int) -> Floats:
    """Zeros whose rows each fill exactly one cache line."""
    size = math.prod(shape) * WIDTH
    memory = np.zeros(size + WIDTH, np.float32)
    skip = -memory.ctypes.data // 4 % WIDTH
    return memory[skip : skip + size].reshape(*shape, WIDTH)


class CpuEngine:
    def __init__(self, wiring: Wiring, weights: Weights) -> None:
        _, channels, _, layers, taps = weights.taps.shape
        hidden = wiring.hidden_reach(layers)
        halo = int(wiring.lags.max()) + hidden
        self.rows = wiring.series.shape[1]
        self.tiles = math.ceil(self.rows / (WIDTH * max(TILE_STEPS, 4 * hidden)))
        self.steps = math.ceil(self.rows / (WIDTH * self.tiles))
        self.shape = (0,) * taps
        sources, lags = (np.array(part, np.intp, order="C") for part in (wiring.sources, wiring.lags))
        self.wiring = (self._tiled(wiring.series, halo), sources, lags, int(wiring.dilation), halo)
        # The backward pass reads zeros up to `hidden` rows past a tile's end.
        signals = (_aligned(layers, halo + self.steps + hidden) for _ in range(3))
        filter_space = (np.zeros((layers, taps), np.float32), np.zeros((layers, taps), np.intp))
        self.space = (np.zeros(channels, np.float32), *filter_space, *signals)

    def _tiled(self, signals: NDArray[Any], halo: int = 0) -> Floats:
        """(signals, rows) → (signals, tiles, halo + steps, WIDTH)"""
        padded = np.zeros((len(signals), halo + self.tiles * WIDTH * self.steps), np.float32)
        padded[:, halo : halo + self.rows] = signals
        stretches = sliding_window_view(padded, halo + self.steps, axis=1)[:, :: self.steps]
        tiled = _aligned(len(signals), self.tiles, halo + self.steps)
        tiled[:] = stretches.reshape(len(signals), self.tiles, WIDTH, -1).swapaxes(2, 3)
        return tiled

    def send(self, array: NDArray[Any]) -> NDArray[Any]:
        return array.copy()

    def fetch(self, array: NDArray[Any]) -> NDArray[Any]:
        return array

    def predict(self, weights: Weights) -> Floats:
        tiled = _aligned(len(weights.offset), self.tiles, self.steps)
        kernel.predict(self.shape, self.wiring, tuple(weights.over(weights.flatten())), self.space, tiled)
        return tiled.swapaxes(2, 3).reshape(len(tiled), -1)[:, : self.rows]

    def objective(self, weights: Weights, gradient: Weights, *rows: Floats) -> Any:
        fixed = (self.shape, self.wiring, tuple(weights), self.space, tuple(map(self._tiled, rows)))
        parts = tuple(gradient)

        def evaluate(active: NDArray[np.bool_]) -> Floats:
            losses = np.zeros((2, len(active)), np.float32)
            kernel.differentiate(*fixed, active, parts, losses)
            return losses

        return evaluate
