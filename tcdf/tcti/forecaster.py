"""One target's stored model: what it reads, where the data supports it, and how far off it tends to be."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tcdf.preprocessing.arrays import Array, Flags, Places
from tcdf.tcti.arrays import nest, unnest
from tcdf.tcti.inputs import LaggedInputs, Windows
from tcdf.tcti.job import Job
from tcdf.tcti.models import ModelFamily, ModelFit, family
from tcdf.tcti.slices import Slices
from tcdf.tcti.splits import Rows, Splits
from tcdf.tcti.thresholds import PATHS

LEVELS = np.linspace(0, 1, PATHS + 1)
_PLAIN = ("first", "curved", "noise", "errors", "extremes", "trimmed")


@dataclass(frozen=True, eq=False)
class Forecaster:
    inputs: tuple[str, ...]
    """The target, then its causes."""
    first: Places
    """(inputs,): the shortest lag that is read. At lag 0 a forecast reads the cause's own forecast."""
    curved: Flags
    fit: ModelFit
    noise: Array
    """Quantiles, at `LEVELS`, of the model's errors on the test rows, given its causes' true values."""
    errors: Array
    """The same one step ahead, where the errors of its same-step causes' forecasts come on top."""
    extremes: Array
    """The target's least and greatest value in the fitted window."""
    slices: Slices
    trimmed: Flags
    """(slices,): those that a significant link's ρ defers."""

    @classmethod
    def train(
        cls,
        job: Job,
        names: Sequence[str],
        inputs: LaggedInputs,
        windows: Windows,
        splits: Splits,
        support: tuple[Slices, Flags],
    ) -> Self:
        setup, extremes = job.setup, job.extremes[job.position[names[0]]]
        models = family(setup.tuning.model, setup.device)
        fit = models.trainer(inputs, splits.untested, setup.tuning, setup.seed)(windows, None)
        noise = quantiles(inputs.series[0, splits.test] - models.predictor(inputs, splits.test)(fit))
        return cls(tuple(names), inputs.first, inputs.curved, fit, noise, noise, extremes, *support)

    @property
    def same_step(self) -> list[int]:
        """The inputs whose value in the forecast's own step counts."""
        return np.flatnonzero((self.first == 0) & (self.fit.strengths > 0)).tolist()

    def predict(self, models: ModelFamily, series: NDArray[np.floating], rows: Rows, max_lag: int) -> Array:
        """At each of the rows, from (inputs, rows) anomalies."""
        inputs = LaggedInputs(series, self.first, self.curved, max_lag, np.zeros(len(series), bool))
        return models.predictor(inputs, rows)(self.fit)

    def predict_last(self, models: ModelFamily, stretches: NDArray[np.floating]) -> Array:
        """At the last row of each of the (inputs, stretches, max_lag + 1) stretches."""
        inputs, count, length = stretches.shape
        last = np.arange(1, count + 1) * length - 1
        return self.predict(models, stretches.reshape(inputs, -1), last, length - 1)

    def arrays(self) -> dict[str, NDArray[Any]]:
        own = {"inputs": np.array(self.inputs)} | {name: getattr(self, name) for name in _PLAIN}
        fit = {name: part for name, part in self.fit._asdict().items() if name != "weights"}
        return (
            own | nest("weights", self.fit.weights) | nest("fit", fit) | nest("slices", self.slices._asdict())
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        parts, inputs = unnest(arrays), tuple(arrays["inputs"].tolist())
        stored = parts["fit"]
        fit = ModelFit(parts["weights"], stored["windows"], stored["strengths"], int(stored["parameters"]))
        # A model of store format 1 reads the past only, and does not know its target's range.
        format_1 = {
            "first": np.ones(len(inputs), np.intp),
            "noise": arrays["errors"],
            "extremes": np.array([-np.inf, np.inf]),
        }
        plain = {name: arrays[name] if name in arrays else format_1[name] for name in _PLAIN}
        return cls(inputs=inputs, fit=fit, slices=Slices(**parts["slices"]), **plain)


def quantiles(errors: NDArray[np.floating]) -> Array:
    """At `LEVELS`. A new error falls between any two of these n with probability 1 / (n + 1)."""
    return np.interp(LEVELS, np.arange(1, len(errors) + 1) / (len(errors) + 1), np.sort(errors))
