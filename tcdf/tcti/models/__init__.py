"""The model families, behind one interface."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from tcdf.tcti.inputs import LaggedInputs, Windows
from tcdf.tcti.settings import TuningSettings
from tcdf.tcti.splits import Rows
from tcdf.tcti.thresholds import HELD_SHARE


class ModelFit(NamedTuple):
    """A trained model, as plain arrays."""

    weights: dict[str, NDArray[Any]]
    windows: Windows
    strengths: NDArray[np.float64]
    """(inputs,): the size of each input's parameters, and exactly zero for one that the model dropped."""
    parameters: int
    """How many parameters were open to training."""


Trainer = Callable[[Windows, ModelFit | None], ModelFit]
"""Trains a model that sees these windows, starting from an earlier fit if there is one."""
Predictor = Callable[[ModelFit], NDArray[np.float64]]


class ModelFamily(Protocol):
    exact: bool
    """Whether a fit ends at the one optimum, wherever it starts."""

    def trainer(self, inputs: LaggedInputs, rows: Rows, settings: TuningSettings, seed: int) -> Trainer:
        """`rows` are in order of time."""

    def predictor(self, inputs: LaggedInputs, rows: Rows) -> Predictor: ...


def family(name: str, device: str) -> ModelFamily:
    """Each family is imported here, so that only the neural ones load torch."""
    # These networks train one at a time, in steps too small to fill a card, and the cores take a target each.
    device = "cpu" if device == "auto" else device
    if name == "var":
        from tcdf.tcti.models.var import Var

        return Var()
    if name == "adstcn":
        from tcdf.tcti.models.adstcn import Adstcn

        return Adstcn(device)
    from tcdf.tcti.models.neural import Neural

    return Neural(name, device)


def hold_back(rows: Rows) -> tuple[Rows, Rows]:
    cut = round(len(rows) * (1 - HELD_SHARE))
    return rows[:cut], rows[cut:]


def epochs(settings: TuningSettings, start: ModelFit | None) -> int:
    return settings.epochs if start is None else max(settings.epochs // 4, 2)
