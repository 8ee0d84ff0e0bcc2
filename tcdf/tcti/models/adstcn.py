"""TCDF's own network, AD-DSTCN, as a TCTI family. A window is the taps that are left open."""

import numpy as np

from tcdf.network import devices
from tcdf.network.training import TrainingSchedule, train
from tcdf.network.weights import Weights, Wiring, stream
from tcdf.tcti.inputs import LaggedInputs, Windows
from tcdf.tcti.models import ModelFit, Predictor, Trainer, epochs, hold_back
from tcdf.tcti.settings import TuningSettings
from tcdf.tcti.splits import Rows
from tcdf.tcti.thresholds import STEPS_PER_EPOCH

FILTERS = 4
# The CPU kernel compiles once for each number of taps, so a long window is several channels of this many.
TAPS = 4


class Adstcn:
    exact = False

    def __init__(self, device: str) -> None:
        self.device = devices.resolve(device)

    def trainer(self, inputs: LaggedInputs, rows: Rows, settings: TuningSettings, seed: int) -> Trainer:
        series = inputs.series[:, : rows.max() + 1].astype(np.float32)
        engine, initial = self._engine(inputs, series), _initial(inputs, seed)
        fitted, held = (np.isin(np.arange(series.shape[1]), part)[None] for part in hold_back(rows))

        def fit(windows: Windows, start: ModelFit | None) -> ModelFit:
            is_open = _channels(inputs.open_taps(windows))[:, :, None, None]
            weights = initial
            if start is not None:
                weights = Weights(**start.weights)
                was_open = _channels(inputs.open_taps(start.windows))[:, :, None, None]
                weights = weights._replace(taps=np.where(was_open, weights.taps, initial.taps))
            weights = weights._replace(taps=weights.taps * is_open)
            pace = Weights(*map(np.ones_like, weights))
            pace.taps[:] = is_open
            schedule = TrainingSchedule(
                STEPS_PER_EPOCH * epochs(settings, start), learning_rate=0.03, patience=30
            )
            found = train(engine, weights, schedule, series[:1], fitted, held, pace=pace).weights
            filters = np.linalg.norm(found.taps[0, :, :, 0], axis=2) * abs(found.pointwise[0])
            strengths = (found.shares[0] * filters.sum(1)).reshape(len(windows), -1).sum(1)
            return ModelFit(found._asdict(), windows, strengths, int(pace.flatten().sum()))

        return fit

    def predictor(self, inputs: LaggedInputs, rows: Rows) -> Predictor:
        engine = self._engine(inputs, inputs.series.astype(np.float32))
        return lambda fit: engine.predict(Weights(**fit.weights))[0, rows].astype(np.float64)

    def _engine(self, inputs: LaggedInputs, series: np.ndarray) -> devices.Engine:
        lags = _channels(inputs.lags)
        wiring = Wiring(series, np.arange(len(series)).repeat(lags.shape[1] // len(series))[None], lags)
        return devices.engine(self.device, wiring, _initial(inputs, 0))


def _initial(inputs: LaggedInputs, seed: int) -> Weights:
    return Weights.initial(stream(seed), _channels(inputs.lags).shape[1], FILTERS, 1, TAPS)


def _channels(taps: np.ndarray) -> np.ndarray:
    """(inputs, taps) → (1, channels, TAPS), padded with zeros."""
    return np.pad(taps, ((0, 0), (0, -taps.shape[1] % TAPS))).reshape(1, -1, TAPS)
