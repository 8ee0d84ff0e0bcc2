"""A model family used plainly: every series at `max_lag`, the lasso alone to choose, and no deferral."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, Unpack

import numpy as np

from tcdf.errors import InputError
from tcdf.tcti.covariates import Covariate
from tcdf.tcti.forecaster import Forecaster
from tcdf.tcti.job import Job
from tcdf.tcti.links import Request, require_known
from tcdf.tcti.pipeline import merge
from tcdf.tcti.records import Records
from tcdf.tcti.settings import TuneOptions
from tcdf.tcti.slices import Slices
from tcdf.tcti.thresholds import FEWEST_ROWS
from tcdf.tcti.tuned import Tuned
from tcdf.tcti.tuning import Events, job_of


def baseline(
    data: Any,
    targets: Sequence[str] | None = None,
    time: str | None = None,
    max_lag: int | str | timedelta | None = None,
    model: str = "var",
    seed: int = 0,
    *,
    entity: str | None = None,
    events: Events | None = None,
    device: str = "auto",
    **options: Unpack[TuneOptions],
) -> Tuned:
    """Fit one untuned model for each target, on the rows that `tcdf.tune` fits its forecasters on.

    Parameters
    ----------
    data
        Whatever `tcdf.read` takes.
    targets
        The series to model. By default, all of them.
    time, max_lag, model, seed, entity, events, device, **options
        As in `tcdf.tune`.

    Returns
    -------
    Tuned
        Its `model_links` are the links that the family finds alone, and `tcdf.forecast` takes it.

    Examples
    --------
    >>> from tcdf.planted import Link, System
    >>> frame = System({"load": 0.5, "cpu": 0.3}, [Link("load", "cpu", 2, 1.0)]).simulate(2000, seed=0)
    >>> baseline(frame, ["cpu"], max_lag=4).model_links["cause"].tolist()
    ['cpu', 'load']
    """
    given = {"max_lag": max_lag, "model": model, "seed": seed, "events": events, "device": device}
    job = job_of(data, [], time, entity, **given, **options)
    names = [name for name in job.names if not job.fault(name)]
    targets = names if targets is None else [targets] if isinstance(targets, str) else targets
    require_known([Request(target, target) for target in targets], job.names)
    records = Records()
    for target in targets:
        forecaster = _fit(job, [target, *(name for name in names if name != target)])
        records.forecasters[target] = forecaster
        records.read_links(forecaster.inputs, forecaster.fit)
    return merge(job, [records.files()])


def _fit(job: Job, names: list[str]) -> Forecaster:
    # Among all the series some input nearly always has a gap, so only the target's own gaps count.
    splits = job.rows(names[:1])
    if job.fault(names[0]) or min(map(len, splits)) < FEWEST_ROWS:
        raise InputError(job.fault(names[0]) or f"{names[0]}: its gaps leave too few rows")
    # An event is known beforehand, so its own step counts.
    read = [Covariate(name, int(name == names[0] or name not in job.setup.events)) for name in names]
    inputs, support = job.inputs(job.filled, read), (Slices.everywhere(len(names)), np.zeros(1, np.bool_))
    return Forecaster.train(job, names, inputs, inputs.widest, splits, support)
