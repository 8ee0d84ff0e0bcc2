"""The paper's networks as predictors, scored by MASE on a held-out tail (TCDF paper, Section 5.3)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tcdf.discovery.fanning import Progress, Stage, Threads, counting
from tcdf.discovery.paper import method as paper
from tcdf.discovery.pipeline import prepare
from tcdf.discovery.plan import Plan, spaced
from tcdf.discovery.settings import DiscoverySettings
from tcdf.errors import InputError
from tcdf.lake.reading import read_panel
from tcdf.quality.rules import quarantine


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
    progress: Progress | None = None,
    **options: Any,
) -> Prediction:
    """Train on the first rows of each entity, and predict the `held_out` share at its end."""
    settings = DiscoverySettings.of({"method": "paper", **options})
    if settings.method != "paper" or settings.events:
        raise InputError(
            "predict uses the paper's networks on the data's own series. See forecast for the rest."
        )
    panel = read_panel(data, time=time, entity=entity)
    lengths = np.diff(panel.starts, append=panel.rows)
    tail = panel.age >= np.repeat(np.round(lengths * (1 - held_out)), lengths)
    if tail.all() or not tail.any():
        raise InputError(f"held_out is {held_out}, which leaves no rows to predict or none to train on.")
    plan = prepare(panel.take(~tail), settings, quarantine(panel))

    values = panel.select(plan.names).values
    centre, spread = (measure(values[:, ~tail], axis=1, keepdims=True) for measure in (np.nanmean, np.nanstd))
    plan = replace(plan, inputs=spaced((values - centre) / spread, panel.starts, plan.max_lag + 1))
    in_tail = spaced(tail, panel.starts, plan.max_lag + 1)

    def work(plan: Plan, names: Sequence[str], device: str) -> np.ndarray:
        targets = [plan.prepared.place(name) for name in names]
        return paper.train_networks(plan, targets, device, in_tail == 0).predictions[:, in_tail == 1]

    threads = Threads(settings.device, progress=counting(progress, len(plan.targets)))
    found = threads(Stage("Train", work, np.ndarray, True, paper.batch_size), plan, plan.targets)
    places = [plan.prepared.place(name) for name in plan.targets]
    predicted = np.vstack(found) * spread[places] + centre[places]
    naive = np.abs(np.diff(values[places]))[:, ~tail[1:] & (panel.age[1:] > 0)]
    mase = np.nanmean(np.abs(predicted - values[places][:, tail]), 1) / np.nanmean(naive, 1)
    names = list(plan.targets)
    return Prediction(
        pd.DataFrame(predicted.T, panel.index[tail], names), pd.Series(mase, names, name="mase")
    )
