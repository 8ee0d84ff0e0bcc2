"""The paper's networks as predictors, scored by MASE on a held-out tail (TCDF paper, Section 5.3)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Unpack

import numpy as np
import pandas as pd

from tcdf.discovery.fanning import Cores, Progress, Stage, counting
from tcdf.discovery.knowledge import with_events
from tcdf.discovery.paper import method as paper
from tcdf.discovery.pipeline import prepare
from tcdf.discovery.plan import Plan, spaced
from tcdf.discovery.settings import DiscoverOptions, DiscoverySettings
from tcdf.errors import InputError
from tcdf.lake.options import ReadOptions, take_read_options
from tcdf.lake.reading import read_panel
from tcdf.quality.rules import quarantine


class PredictOptions(DiscoverOptions, ReadOptions, total=False):
    method: str


@dataclass(frozen=True, eq=False)
class Prediction:
    values: pd.DataFrame
    """The held-out rows, each predicted from its target's past and from the other series up to that row."""
    mase: pd.Series
    """Each target's mean absolute error, over that of repeating its last value in the training rows."""


def predict(
    data: Any,
    time: str | None = None,
    entity: str | None = None,
    held_out: float = 0.2,
    *,
    max_lag: int | str | timedelta | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    **options: Unpack[PredictOptions],
) -> Prediction:
    """Train the paper's networks on the first rows of each entity, and predict the rest.

    Parameters
    ----------
    data
        Whatever `tcdf.read` takes.
    time, entity
        As in `tcdf.read`.
    held_out
        The share of the rows, at each entity's end, that is predicted and not trained on.
    max_lag, seed, progress
        As in `tcdf.discover`.
    **options
        The other settings of the paper's method, `events` among them, and every option of `tcdf.read`.

    Returns
    -------
    Prediction
        The held-out `values`, and each target's `mase`.

    Examples
    --------
    >>> from tcdf.planted import Link, System
    >>> frame = System({"load": 0.0, "cpu": 0.0}, [Link("load", "cpu", 1, 3.0)]).simulate(500, seed=0)
    >>> bool(predict(frame, max_lag=3).mase["cpu"] < 0.5)
    True
    """
    given: dict[str, Any] = {"method": "paper", "max_lag": max_lag, "seed": seed, **options}
    reading, settings = take_read_options(given), DiscoverySettings.of(given)
    if settings.method != "paper":
        raise InputError("predict uses the paper's networks. See forecast for the default method.")
    panel = read_panel(data, time=time, entity=entity, **reading)
    lengths = np.diff(panel.starts, append=panel.rows)
    tail = panel.age >= np.repeat(np.round(lengths * (1 - held_out)), lengths)
    if tail.all() or not tail.any():
        raise InputError(f"held_out is {held_out}, which leaves no rows to predict or none to train on.")
    plan = prepare(panel.take(~tail), settings, quarantine(panel))

    values = with_events(panel, settings.events).select(plan.names).values
    centre, spread = (measure(values[:, ~tail], axis=1, keepdims=True) for measure in (np.nanmean, np.nanstd))
    plan = replace(plan, inputs=spaced((values - centre) / spread, panel.starts, plan.max_lag + 1))
    in_tail = spaced(tail, panel.starts, plan.max_lag + 1)

    def work(plan: Plan, names: Sequence[str], device: str) -> np.ndarray:
        targets = [plan.prepared.place(name) for name in names]
        return paper.train_networks(plan, targets, device, in_tail == 0).predictions[:, in_tail == 1]

    threads = Cores(settings.device, progress=counting(progress, len(plan.targets)))
    found = threads(Stage("Train", work, np.ndarray, True, paper.batch_size), plan, plan.targets)
    places = [plan.prepared.place(name) for name in plan.targets]
    predicted = np.vstack(found) * spread[places] + centre[places]
    naive = np.abs(np.diff(values[places]))[:, ~tail[1:] & (panel.age[1:] > 0)]
    mase = np.nanmean(np.abs(predicted - values[places][:, tail]), 1) / np.nanmean(naive, 1)
    names = list(plan.targets)
    return Prediction(
        pd.DataFrame(predicted.T, panel.index[tail], names), pd.Series(mase, names, name="mase")
    )
