"""Forecasts from tuned models, with intervals, and deferral where the data gives no support."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from tcdf.discovery.settings import DiscoverySettings
from tcdf.errors import InputError, suggestion
from tcdf.lake.options import ReadOptions
from tcdf.panel import Panel
from tcdf.tcti.forecast_table import forecast_table
from tcdf.tcti.future import following, lay_out
from tcdf.tcti.planned import Planned, checked, reach
from tcdf.tcti.system import ForecastSystem
from tcdf.tcti.thresholds import MOST_STEPS
from tcdf.tcti.tuned import Tuned
from tcdf.tcti.tuning import Events

Stored = Tuned | Mapping[str, bytes] | str | os.PathLike[str]


def forecast(
    run: Stored,
    data: Any,
    time: str | None = None,
    entity: str | None = None,
    *,
    targets: Sequence[str] | None = None,
    steps: int | None = None,
    coverage: float = 0.9,
    planned: Planned | None = None,
    events: Events | None = None,
    device: str = "auto",
    **options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Forecast each row of `data` from the rows before it, and then `steps` rows past its end.

    Parameters
    ----------
    run
        What `tcdf.tune` returned, or a stored run, a store or a config file.
    data
        The recent rows, as whatever `tcdf.read` takes.
    time, entity, **options
        As in `tcdf.read`.
    targets
        The series to forecast. By default, all that have a model.
    steps
        The rows to forecast past the data's end. By default as many as `planned` covers, or 1.
    coverage
        The share of the values that an interval should hold.
    planned
        Values that some series will have past the data's end, such as a promotion: for each series one
        number for every step, a list with one for each step, or numbers by time. A table indexed by
        time works too. A step with no planned value is forecast.
    events
        Further dates for the events that the models were tuned with.
    device
        Where networks run: auto, cpu, cuda or cuda:N.

    Returns
    -------
    pandas.DataFrame
        A row for each series and time, with ahead, forecast, low, high, actual, deferred and reason.

    Examples
    --------
    >>> import tcdf
    >>> from tcdf.planted import Link, System
    >>> frame = System({"load": 0.5, "cpu": 0.0}, [Link("load", "cpu", 1, 2.0)]).simulate(2000, seed=0)
    >>> tuned = tcdf.tune(frame, [("load", "cpu")], max_lag=2)
    >>> table = forecast(tuned, frame, targets=["cpu"], planned={"load": [1, -1, 0]})
    >>> table["forecast"].tail(2).round().tolist()
    [1.0, -1.0]
    """
    from tcdf.lake.reading import read_panel

    if not 0 < coverage < 1 or not 0 <= (steps or 0) <= MOST_STEPS:
        raise InputError(f"coverage must lie between 0 and 1, and steps from 0 to {MOST_STEPS:,}.")
    tuned = _with_dates(_open(run), events or {})
    given = read_panel(data, time=time, entity=entity, **options)
    names, plans = _targets(tuned, given, targets), None
    if planned is not None:
        read = {name for forecaster in tuned.forecasters.values() for name in forecaster.inputs}
        plans = checked(planned, read, given.step is not None)
    if steps is None:
        steps = min(reach(plans, _coming(given, plans)), MOST_STEPS) if plans else 1
    future = lay_out(tuned, given, steps, plans)
    system = ForecastSystem(tuned.forecasters, names, tuned.transform.names, tuned.setup, device)
    return forecast_table(system, future, names, np.array([1 - coverage, 1 + coverage]) / 2, bool(plans))


def _coming(panel: Panel, plans: Mapping[str, Any]) -> pd.Index:
    """The times that a plan by time may name, after the entity that ends first."""
    count = MOST_STEPS if any(isinstance(plan, pd.Series) for plan in plans.values()) else 0
    return following(
        min((panel.times[rows] for rows in panel.entities), key=lambda times: times[-1]), panel.step, count
    )


def _open(run: Stored) -> Tuned:
    if isinstance(run, Tuned):
        return run
    if not isinstance(run, Mapping | str | os.PathLike):
        raise InputError(f"run must be what tcdf.tune returned, or a stored run, not a {type(run).__name__}.")
    from tcdf.store.loading import open_run

    return Tuned.from_files(run if isinstance(run, Mapping) else open_run(run))


def _with_dates(tuned: Tuned, events: Events) -> Tuned:
    known = dict(tuned.setup.events)
    for name, moments in DiscoverySettings.of({"events": events}).events.items():
        if name not in known:
            raise InputError(
                f"events: the models were tuned with no event {name!r}.{suggestion(name, known)}"
            )
        known[name] += moments
    return replace(tuned, setup=tuned.setup.model_copy(update={"events": known}))


def _targets(tuned: Tuned, panel: Panel, asked: Sequence[str] | None) -> list[str]:
    names = [asked] if isinstance(asked, str) else list(asked or [])
    for name in names:
        if name not in tuned.forecasters:
            raise InputError(f"The run has no model of {name!r}.{suggestion(name, tuned.forecasters)}")
    if not tuned.forecasters:
        raise InputError("The run has no models, because it has no link that could be tuned.")
    held = set(panel.names)
    if names := names or [name for name in tuned.forecasters if name in held]:
        return names
    raise InputError(f"The data holds none of the run's series, such as {next(iter(tuned.forecasters))!r}.")
