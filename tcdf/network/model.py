"""AD-DSTCN in torch, batched over targets: the specification, and the GPU path (Section 4.1)."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tcdf.network.layers import MixedWeights, convolve, mix
from tcdf.network.weights import Floats, Weights, Wiring


def _prelu(signal: Tensor, slopes: Tensor) -> Tensor:
    return signal.reshape(1, -1, signal.shape[-1]).prelu(slopes.flatten()).reshape(signal.shape)


def forward(windows: Tensor, weights: Weights, dilation: int) -> Tensor:
    """(networks, channels, taps, hidden reach + rows) lagged inputs → (networks, rows) predictions."""
    signal = convolve(windows, weights.attention.softmax(1), weights, dilation, _prelu)
    return (weights.pointwise.flatten(1)[:, None] @ signal)[:, 0] + weights.offset[:, None]


class OnDevice(ABC):
    """What the torch engines share."""

    def __init__(self, device: str) -> None:
        self.device = torch.device("cpu" if device == "torch" else device)

    def send(self, array: NDArray[Any]) -> Tensor:
        return torch.tensor(np.ascontiguousarray(array), device=self.device)

    def fetch(self, array: Tensor) -> NDArray[Any]:
        return array.cpu().numpy()

    @abstractmethod
    def errors(self, weights: Any, targets: Tensor) -> Tensor:
        """(networks, rows)"""

    def objective(self, weights: Any, gradient: Any, *rows: Floats) -> Any:
        targets, *row_weights = map(self.send, rows)
        stacked = torch.stack(row_weights)

        def evaluate(active: Tensor) -> Tensor:
            leaves = type(weights)(*(part.detach().requires_grad_() for part in weights))
            losses = (self.errors(leaves, targets).square() * stacked).sum(2) * active
            for part, found in zip(gradient, torch.autograd.grad(losses[0].sum(), leaves), strict=True):
                part += found
            return losses.detach()

        return evaluate


class TorchEngine(OnDevice):
    def __init__(self, wiring: Wiring, weights: Weights, device: str) -> None:
        super().__init__(device)
        self.dilation = wiring.dilation
        hidden, furthest = wiring.hidden_reach(weights.taps.shape[3]), int(wiring.lags.max())
        padded = torch.nn.functional.pad(self.send(wiring.series), (furthest + hidden, 0))
        shifted = padded.unfold(1, hidden + wiring.series.shape[1], 1)  # (series, furthest + 1, time)
        sources = self.send(wiring.sources)
        self.present = (sources >= 0)[..., None]
        self.windows = shifted[sources[..., None], furthest - self.send(wiring.lags)]

    def _forward(self, weights: Weights) -> Tensor:
        return forward(
            self.windows, weights._replace(pointwise=weights.pointwise * self.present), self.dilation
        )

    def errors(self, weights: Weights, targets: Tensor) -> Tensor:
        return self._forward(weights) - targets

    def predict(self, weights: Weights) -> Floats:
        return self.fetch(self._forward(weights.over(self.send(weights.flatten()))))


class MixingEngine(OnDevice):
    """Networks with a mixing layer, each beside a linear model that is refitted at every step.

    That is variable projection: the network learns only what the closed form's columns cannot hold.
    """

    def __init__(self, windows: Floats, columns: Floats, solver: Floats, device: str) -> None:
        """`solver` takes (rows,) values to their least-squares coefficients on the (columns, rows)."""
        super().__init__(device)
        self.windows, self.columns, self.solver = map(self.send, (windows, columns, solver))

    def errors(self, weights: MixedWeights, targets: Tensor) -> Tensor:
        left = (targets - mix(self.windows, weights.attention.softmax(1), weights, _prelu))[:, None]
        return (left - (left @ self.solver.mT) @ self.columns)[:, 0]
