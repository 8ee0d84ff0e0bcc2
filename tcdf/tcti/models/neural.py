"""Training for the neural families: proximal Adam with a lasso, then a refit of what it kept."""

import math
import threading

import numpy as np
import torch
from torch import Tensor

from tcdf.network import devices
from tcdf.network.weights import stream
from tcdf.tcti.inputs import LaggedInputs, Windows
from tcdf.tcti.models import ModelFit, Predictor, Trainer, epochs, hold_back
from tcdf.tcti.models.networks import NETWORKS, Network
from tcdf.tcti.settings import TuningSettings
from tcdf.tcti.splits import Rows
from tcdf.tcti.thresholds import STEPS_PER_EPOCH

RATE = 0.01
PATIENCE = 3
# Rows that go through a network at once, which bounds the memory of a step and of a prediction.
MOST_ROWS = 4096
_GLOBAL_STREAM = threading.Lock()


class Neural:
    exact = False

    def __init__(self, name: str, device: str) -> None:
        resolved = devices.resolve(device)
        self.name, self.device = name, torch.device("cpu" if resolved == "torch" else resolved)

    def trainer(self, inputs: LaggedInputs, rows: Rows, settings: TuningSettings, seed: int) -> Trainer:
        return _Training(self, inputs, rows, settings, seed).fit

    def predictor(self, inputs: LaggedInputs, rows: Rows) -> Predictor:
        network, lagged = self.network(inputs, 0), self.send(inputs.lagged(rows).transpose(2, 0, 1))

        def predict(fit: ModelFit) -> np.ndarray:
            network.load_state_dict({name: torch.tensor(part) for name, part in fit.weights.items()})
            return _predict(network, lagged, self.send(inputs.open_taps(fit.windows))).cpu().double().numpy()

        return predict

    def network(self, inputs: LaggedInputs, seed: int) -> Network:
        # Layers draw from torch's global stream, which is the caller's and must be left as it was.
        with _GLOBAL_STREAM, torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return NETWORKS[self.name](*inputs.lags.shape).to(self.device)

    def send(self, array: np.ndarray) -> Tensor:
        return torch.tensor(np.ascontiguousarray(array), dtype=torch.float32, device=self.device)


@torch.no_grad()
def _predict(network: Network, lagged: Tensor, is_open: Tensor) -> Tensor:
    return torch.cat([network(part * is_open) for part in lagged.split(MOST_ROWS)])


def shrink(entry: Tensor, threshold: Tensor, hierarchical: bool) -> None:
    """The lasso's proximal step on (inputs, taps, width), in place, with (inputs,) thresholds.

    A group is all of an input's taps. Hierarchical groups are nested: each tap with all longer ones.
    """
    taps = entry.shape[1]
    for first in range(taps - 1, -1, -1) if hierarchical else (0,):
        group = entry[:, first:]
        bar = threshold / taps**0.5 if hierarchical else threshold
        group *= (1 - bar / group.norm(dim=(1, 2)).clamp(min=1e-12)).clamp(min=0)[:, None, None]


class _Training:
    def __init__(self, family: Neural, inputs: LaggedInputs, rows: Rows, settings: TuningSettings, seed: int):
        self.family, self.inputs, self.settings, self.seed = family, inputs, settings, seed
        self.network = family.network(inputs, seed)
        self.initial = self._state()
        self.fitted, self.held = (
            (family.send(inputs.lagged(part).transpose(2, 0, 1)), family.send(inputs.series[0, part]))
            for part in hold_back(rows)
        )

    def fit(self, windows: Windows, start: ModelFit | None) -> ModelFit:
        self.is_open = self.family.send(self.inputs.open_taps(windows))
        entry, random = self.network.entry, stream(self.seed)
        trainable = self.is_open[:, : entry.shape[1], None]
        lowest, best = math.inf, self.initial
        self.network.load_state_dict(self.initial)
        if start is not None:
            self.network.load_state_dict({name: torch.tensor(part) for name, part in start.weights.items()})
            entry.data *= trainable
            lowest, best = self._held_loss(), self._state()
            # At exactly zero, an effect that is not monotone has no gradient.
            opened = self.family.send(self.inputs.open_taps(windows) & ~self.inputs.open_taps(start.windows))
            entry.data += self.initial["entry"] * opened[:, : entry.shape[1], None]
        entry.data *= trainable

        optimiser = torch.optim.Adam(self.network.parameters(), RATE, betas=(0.9, 0.95), fused=True)
        half = epochs(self.settings, start) // 2
        for epoch in range(half):
            self._epoch(optimiser, random, trainable, penalty=min(1, 2 * epoch / max(half - 1, 1)))
        survivors, idle = entry.detach().ne(0).any(2, keepdim=True), 0
        for _ in range(half):
            self._epoch(optimiser, random, survivors, penalty=0)
            loss, idle = self._held_loss(), idle + 1
            if loss < lowest:
                lowest, best, idle = loss, self._state(), 0
            if idle == PATIENCE:
                break
        weights = {name: part.cpu().numpy() for name, part in best.items()}
        closed = entry.numel() - int(trainable.sum()) * entry.shape[2]
        count = sum(part.size for part in weights.values()) - closed
        return ModelFit(
            weights, windows, np.linalg.norm(weights["entry"], axis=(1, 2)).astype(np.float64), count
        )

    def _epoch(
        self, optimiser: torch.optim.Adam, random: np.random.Generator, free: Tensor, penalty: float
    ) -> None:
        lagged, target = self.fitted
        steps = max(STEPS_PER_EPOCH, math.ceil(len(target) / MOST_ROWS))
        entry = self.network.entry
        # Adam moves a weight by about RATE, and pure noise keeps 1 / √steps of that over an epoch.
        threshold = penalty * RATE * (free.sum((1, 2)) * entry.shape[2] / steps).sqrt()
        for batch in torch.tensor(random.permutation(len(target)), device=target.device).chunk(steps):
            optimiser.zero_grad()
            (self.network(lagged[batch] * self.is_open) - target[batch]).square().mean().backward()
            optimiser.step()
            entry.data *= free
            # One step size for all entry weights. Each with its own, a strong effect pulls no harder
            # than a weak one, and the lasso could not tell either from noise.
            squares = optimiser.state[entry]["exp_avg_sq"]
            squares.fill_((squares * free).sum() / (free.sum() * entry.shape[2]).clamp(min=1) + 1e-12)
            if penalty:
                shrink(entry.data, threshold, self.settings.penalty == "hierarchical")

    def _held_loss(self) -> float:
        lagged, target = self.held
        return float((_predict(self.network, lagged, self.is_open) - target).square().mean())

    def _state(self) -> dict[str, Tensor]:
        return {name: part.clone() for name, part in self.network.state_dict().items()}
