"""A job's targets, tuned in any batches on any machines, and merged."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from tcdf.discovery.cores import on_processes, split, worth_processes
from tcdf.discovery.fanning import CPU_BATCH, Progress
from tcdf.network.devices import usable_cores
from tcdf.tcti import covariates
from tcdf.tcti.arrays import unnest, unpack
from tcdf.tcti.forecaster import Forecaster, quantiles
from tcdf.tcti.granger import propose
from tcdf.tcti.job import Job
from tcdf.tcti.links import Request
from tcdf.tcti.records import COLUMNS, MODELS, Records, read_forecasters, read_table
from tcdf.tcti.system import ForecastSystem
from tcdf.tcti.target import TargetTuning
from tcdf.tcti.thresholds import MOST_PROPOSED
from tcdf.tcti.tuned import Tuned


def with_proposals(job: Job, most: int = MOST_PROPOSED) -> Job:
    """The job, with the links that the bivariate Granger test finds before its test rows."""
    setup, names = job.setup, job.names
    pairs = propose(job.values, job.splits.untested, setup.max_lag, setup.tuning.alpha, most)
    links = [Request(names[cause], names[effect]) for cause, effect in pairs]
    return replace(job, links=[link for link in links if not job.transform.driver[job.position[link.effect]]])


def tune_targets(job: Job, targets: Sequence[str], progress: Progress | None = None) -> dict[str, bytes]:
    """One batch's files, for `merge`."""
    records = Records()
    into: dict[str, list[Request]] = {target: [] for target in targets}
    for link in sorted(job.links, key=lambda link: link.cause):
        if link.effect in into:
            if fault := job.fault(link.effect) or job.fault(link.cause):
                records.skip(link, fault)
            else:
                into[link.effect].append(link)
    usable = [target for target in targets if not job.fault(target)]
    screened = _screened(job, [target for target in usable if job.needs_screen(into[target])])
    # The matrices are small, and threads would only wait for each other.
    with threadpool_limits(1, "blas"):
        for done, target in enumerate(usable, 1):
            TargetTuning(job, target, into[target], screened.get(target, ())).tune(records)
            if progress:
                progress(done, len(usable))
    return records.files()


def tune_here(job: Job, progress: Progress | None = None) -> Tuned:
    """On this machine. The networks' families use all its cores, or its card, by themselves."""
    targets, cores = job.targets, usable_cores()
    if job.setup.tuning.model != "var" or not worth_processes(targets, cores):
        return merge(job, [tune_targets(job, targets, progress)])
    batches, found = split(targets, len(targets) // CPU_BATCH), []
    for files in on_processes(partial(tune_targets, job), batches, cores):
        found.append(files)
        if progress:
            progress(sum(map(len, batches[: len(found)])), len(targets))
    return merge(job, found)


def merge(job: Job, batches: Sequence[Mapping[str, bytes]]) -> Tuned:
    """Join the batches, whatever their order. Links come in the job's order."""
    batches = batches or [Records().files()]
    tables = {
        name: pd.concat([read_table(files, name) for files in batches]).sort_values(
            "effect", kind="stable", ignore_index=True
        )
        for name in COLUMNS
    }
    links = tables["links"]
    place = {pair: row for row, pair in enumerate(zip(links["cause"], links["effect"], strict=True))}
    tables["links"] = links.take([place[link.pair] for link in job.links]).reset_index(drop=True)
    found = [pair for files in batches for pair in read_forecasters(unnest(unpack(files[MODELS]))).items()]
    forecasters = _calibrated(job, dict(sorted(found, key=lambda pair: pair[0])))
    return Tuned(
        **tables, forecasters=forecasters, transform=job.transform, origin=job.origin, setup=job.setup
    )


def _screened(job: Job, targets: Sequence[str]) -> dict[str, covariates.Covariates]:
    if job.signals is None:
        return {}
    allowed = np.array([name not in job.unusable for name in job.names])
    places = [job.position[target] for target in targets]
    found = covariates.screened(job.signals, job.names, places, allowed, job.setup.max_lag)
    return dict(zip(targets, found, strict=True))


def _calibrated(job: Job, forecasters: dict[str, Forecaster]) -> dict[str, Forecaster]:
    """A forecast that stands on other forecasts has its errors measured with theirs, on the test rows."""
    standing = [name for name, each in forecasters.items() if each.same_step]
    # The machine that merges need not have the workers' GPU.
    system = ForecastSystem(forecasters, standing, job.names, job.setup, "cpu")
    rows = job.splits.test
    errors = job.filled[:, rows] - system.one_step(job.filled, rows)
    for name in standing:
        counted = np.isin(rows, job.rows(forecasters[name].inputs).test, kind="table")
        forecasters[name] = replace(forecasters[name], errors=quantiles(errors[job.position[name], counted]))
    return forecasters
