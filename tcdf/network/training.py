"""The one training loop. It uses only operators that NumPy arrays and torch tensors share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from tcdf.network.devices import Trainable
from tcdf.network.layers import MixedWeights
from tcdf.network.weights import Floats, Weights

Parameters = TypeVar("Parameters", Weights, MixedWeights)
Optimiser = Literal["adam", "rmsprop", "sgd"]
# Decay of the gradient's mean and of its square, as in torch.optim.
_DECAYS = {"adam": (0.9, 0.999), "rmsprop": (0.0, 0.99)}


@dataclass(frozen=True)
class TrainingSchedule:
    epochs: int
    learning_rate: float = 0.01
    optimiser: Optimiser = "adam"
    patience: int = 10
    """With held-out rows, a network stops after this many epochs that bring no gain on them."""
    tolerance: float = 1e-4
    """The share of the held-out loss that counts as a gain."""


class Trained(NamedTuple, Generic[Parameters]):
    weights: Parameters
    first_loss: Floats
    """(networks,): mean squared error on the fitted rows, before any step."""


def train(
    engine: Trainable,
    weights: Parameters,
    schedule: TrainingSchedule,
    targets: Floats,
    fitted: NDArray[Any],
    held: NDArray[Any] | None = None,
    *,
    pace: Parameters | None = None,
) -> Trained[Parameters]:
    """Minimise each network's mean squared error on its `fitted` rows of (networks, rows) `targets`.

    Rows are given as masks or as weights. With `held` rows, each network ends on the weights that did
    best on them. `pace` scales the learning rate weight by weight, and zero freezes one.
    """
    flat = engine.send(weights.flatten())
    slope, best = engine.send(np.zeros(len(flat), np.float32)), flat * 1
    current, kept = weights.over(flat), weights.over(best)
    rows = (targets, _averaging(fitted), _averaging(fitted * 0 if held is None else held))
    evaluate = engine.objective(current, weights.over(slope), *rows)
    step = _optimiser(schedule, slope, 1 if pace is None else engine.send(pace.flatten()))

    active = engine.send(np.ones(len(targets), np.bool_))
    lowest = engine.send(np.full(len(targets), np.inf, np.float32))
    idle = engine.send(np.zeros(len(targets), np.intp))
    for epoch in range(1, schedule.epochs + 1):
        slope[:] = 0
        losses = evaluate(active)
        if epoch == 1:
            first_loss = engine.fetch(losses[0])
        if held is not None:
            gained = active & (losses[1] < lowest * (1 - schedule.tolerance))
            lowest[gained] = losses[1][gained]
            for saved, part in zip(kept, current, strict=True):
                saved[gained] = part[gained]
            idle = (idle + 1) * ~gained
            active &= idle < schedule.patience
            if not active.any():
                break
        flat -= step(epoch)
    return Trained(weights.over(engine.fetch(flat if held is None else best)), first_loss)


def _averaging(rows: NDArray[Any]) -> Floats:
    return (rows / np.maximum(rows.sum(1, keepdims=True), 1e-9)).astype(np.float32)


def _optimiser(schedule: TrainingSchedule, slope: Any, pace: Any) -> Callable[[int], Any]:
    """A function from the epoch to the step to subtract, given the gradient then in `slope`."""
    rate = schedule.learning_rate * pace
    if schedule.optimiser == "sgd":
        return lambda epoch: rate * slope
    mean_decay, square_decay = _DECAYS[schedule.optimiser]
    # Decayed sums, not means: the factors between the two are scalars, which saves passes.
    summed, squares = slope * 0, slope * 0

    def step(epoch: int) -> Any:
        nonlocal summed, squares
        summed *= mean_decay
        summed += slope
        squares *= square_decay
        squares += slope * slope
        to_mean, to_square = 1 - mean_decay, 1 - square_decay
        if schedule.optimiser == "adam":
            to_mean, to_square = to_mean / (1 - mean_decay**epoch), to_square / (1 - square_decay**epoch)
        return summed * (rate * (to_mean / to_square**0.5)) / (squares**0.5 + 1e-8 / to_square**0.5)

    return step
