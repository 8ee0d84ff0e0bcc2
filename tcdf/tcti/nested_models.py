"""A link's full model against its reduced one (Eq. 3 and 4), at any (δ, ρ)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tcdf.tcti.importance import Importance, Trimmed, blocks
from tcdf.tcti.inputs import LaggedInputs, Windows
from tcdf.tcti.models import ModelFamily, ModelFit
from tcdf.tcti.ranks import Vector, conover
from tcdf.tcti.search import Point, Score
from tcdf.tcti.settings import TuningSetup
from tcdf.tcti.slices import OUTSIDE
from tcdf.tcti.splits import Rows, Splits
from tcdf.tcti.thresholds import COST_OF_A_STEP, COST_OF_DEFERRING_ALL


class HeldOut:
    """The development or the test rows of one target, less those outside every slice."""

    def __init__(
        self,
        family: ModelFamily,
        inputs: LaggedInputs,
        rows: Rows,
        labels: Rows,
        slices: int,
        clock: Rows,
        seed: int,
    ) -> None:
        self.size, self.slices, self.seed = len(rows), slices, seed
        self._inside = labels != OUTSIDE
        self.labels = labels[self._inside]
        self._cells = blocks(clock[rows[self._inside]]) * slices + self.labels
        self._predict, self._truth = family.predictor(inputs, rows), inputs.series[0, rows]

    def errors(self, fit: ModelFit) -> Vector:
        return (self._truth - self._predict(fit))[self._inside]

    def importance(self, full: Vector, reduced: Vector) -> Importance:
        return Importance(full, reduced, self._cells, self.slices, self.seed)


class TargetModels:
    """What the links of one target share: a trainer, the model that sees everything, the held-out rows."""

    def __init__(
        self,
        family: ModelFamily,
        inputs: LaggedInputs,
        splits: Splits,
        held_out: tuple[HeldOut, HeldOut],
        setup: TuningSetup,
    ) -> None:
        self.family, self.inputs, self.alpha = family, inputs, setup.tuning.alpha
        self.development, self.test = held_out
        self.train = family.trainer(inputs, splits.train, setup.tuning, setup.seed)
        self.widest = self.train(inputs.widest, None)


class HeldOutTest(NamedTuple):
    """A link at one (δ, ρ), on the test rows."""

    trimmed: Trimmed
    conover: float
    deferred: float
    importance: Importance
    kept: NDArray[np.bool_]
    """(slices,), as the development rows decided."""


class NestedModels:
    """The target without one cause, and with ever wider windows of it."""

    def __init__(self, shared: TargetModels, cause: int) -> None:
        self.shared, self.cause = shared, cause
        self._reduced = shared.train(self._windows(0), shared.widest)
        self._reduced_errors = shared.development.errors(self._reduced)
        self._fits = {0: self._reduced}
        self._importances: dict[int, Importance] = {}

    @property
    def first(self) -> int:
        return int(self.shared.inputs.first[self.cause])

    def window(self, delta: int) -> int:
        return delta + 1 - self.first

    def importance(self, delta: int) -> Importance:
        """On the development rows. It does not depend on ρ, which therefore needs no training."""
        if delta not in self._importances:
            rows = self.shared.development
            self._importances[delta] = rows.importance(rows.errors(self._full(delta)), self._reduced_errors)
        return self._importances[delta]

    def score(self, point: Point) -> Score:
        importance = self.importance(point.delta)
        trimmed = importance.trim(importance.kept(point.rho))
        deferred = 1 - trimmed.rows / self.shared.development.size
        gain = trimmed.tcti * trimmed.rows if np.isfinite(trimmed.tcti) else 0.0
        evidence = gain - COST_OF_A_STEP * point.delta - COST_OF_DEFERRING_ALL * deferred
        return Score(float(trimmed.p_value <= self.shared.alpha), evidence, deferred)

    def test(self, point: Point) -> HeldOutTest:
        """Call this once: the test rows are worth something only while nothing is chosen on them."""
        rows, fit = self.shared.test, self._full(point.delta)
        full, reduced = rows.errors(fit), rows.errors(self._matched_reduced(fit))
        kept, importance = self.importance(point.delta).kept(point.rho), rows.importance(full, reduced)
        trimmed, counted = importance.trim(kept), kept[rows.labels]
        statistic = conover(reduced[counted], full[counted]) if counted.any() else np.nan
        return HeldOutTest(trimmed, statistic, 1 - trimmed.rows / rows.size, importance, kept)

    def _windows(self, window: int) -> Windows:
        """δ cuts this cause's window only. Cut below a confounder's lag, a false link would predict."""
        windows = self.shared.inputs.widest
        windows[self.cause] = window
        return windows

    def _full(self, delta: int) -> ModelFit:
        window = self.window(delta)
        if window not in self._fits:
            start = self._fits[max(shorter for shorter in self._fits if shorter < window)]
            self._fits[window] = self.shared.train(self._windows(window), start)
        return self._fits[window]

    def _matched_reduced(self, full: ModelFit) -> ModelFit:
        """The reduced model. A warm start gave `full` more training, which is no credit to the cause."""
        if self.shared.family.exact:
            return self._reduced
        twin, errors = self.shared.train(self._windows(0), full), self.shared.development.errors
        return min(self._reduced, twin, key=lambda fit: np.abs(errors(fit)).sum())
