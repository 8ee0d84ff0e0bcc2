"""Tuning in three steps: prepare once, tune targets in any batches on any machines, merge."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from threadpoolctl import threadpool_limits

from tcdf.discovery.graph import Graph
from tcdf.discovery.horizon import max_lag_of
from tcdf.discovery.plan import require_rows
from tcdf.discovery.settings import DiscoverySettings
from tcdf.errors import InputError
from tcdf.panel import Panel
from tcdf.preprocessing.redundancy import redundant
from tcdf.tcti.covariates import screen
from tcdf.tcti.granger import propose
from tcdf.tcti.job import Job, prepare
from tcdf.tcti.links import Request, requests, require_known
from tcdf.tcti.settings import Setup, TuningSettings
from tcdf.tcti.target import Findings, Target
from tcdf.tcti.tuned import COLUMNS, Tuned, table

Progress = Callable[[int, int], None]
# The bivariate test also passes every indirect link, so only a target's strongest are taken.
MOST_PROPOSED = 8


def tune(
    data: Any,
    links: Any = None,
    time: str | None = None,
    max_lag: int | str | None = None,
    model: str = "var",
    search: str = "bayes",
    seed: int = 0,
    *,
    entity: str | None = None,
    device: str = "auto",
    progress: Progress | None = None,
    **options: Any,
) -> Tuned:
    """Find each link's window δ and overlap threshold ρ, and test it once on the latest rows.

    `data` is whatever `tcdf.discover` takes. `links` is a table with cause and effect, a list of
    pairs, or a graph. Left out, the bivariate Granger test proposes them. `options` are the other
    fields of `TuningSettings`.
    """
    if isinstance(links, Graph):
        max_lag = max_lag or links.max_lag
    asked = None if links is None else requests(links)
    job = job_of(
        data, {"model": model, "search": search, **options}, time, entity, max_lag, seed, device, asked
    )
    if asked is None:
        job = with_proposals(job)
    tuned = merge(job, [tune_targets(job, job.targets, progress)])
    if len(tuned.links) and tuned.links["delta"].isna().all():
        raise InputError("\n".join(["No link could be tuned.", *tuned.links["note"].unique()[:5]]))
    return tuned


def job_of(
    data: Any,
    options: Mapping[str, Any],
    time: str | None,
    entity: str | None,
    max_lag: int | str | None,
    seed: int,
    device: str,
    links: Sequence[Request] | None = None,
) -> Job:
    """Check a caller's input."""
    from tcdf.lake.reading import read_panel
    from tcdf.quality.rules import quarantine

    tuning = TuningSettings.of(options)
    shared = DiscoverySettings.of({"max_lag": max_lag, "seed": seed, "device": device})
    panel, links = read_panel(data, time=time, entity=entity), links or []
    require_known(links, panel.names)
    longest = max((link.lag or 0 for link in links), default=0)
    steps = max_lag_of(panel, shared.max_lag)
    if max_lag is None:
        steps = max(steps, longest)
    require_rows(panel, steps)
    setup = Setup(tuning=tuning, max_lag=steps, step=panel.step, seed=shared.seed, device=shared.device)
    job = prepare(panel, links, setup, _copies(panel, links) | quarantine(panel))
    if len(job.unusable) == len(panel.names):
        raise InputError("\n".join(["No series can be modelled.", *map(job.fault, panel.names[:5])]))
    return job


def _copies(panel: Panel, links: Sequence[Request]) -> dict[str, str]:
    """Unlisted series that others determine. A cause adds nothing to a model that has its copy."""
    listed = {name for link in links for name in (link.cause, link.effect)}
    # Of two copies the last by name goes, so the listed series get names that come first.
    marked = {("0" if name in listed else "1") + name: name for name in panel.names}
    found = {marked[name] for name in redundant(replace(panel, names=tuple(marked)))}
    return dict.fromkeys(found - listed, "it is constant, or other series determine it")


def with_proposals(job: Job) -> Job:
    """The job, with the links that the bivariate Granger test finds before its test rows."""
    setup, names = job.setup, job.scaling.names
    pairs = propose(job.values, job.splits.untested, setup.max_lag, setup.tuning.alpha, MOST_PROPOSED)
    return replace(job, links=[Request(names[cause], names[effect]) for cause, effect in pairs])


def tune_targets(job: Job, targets: Sequence[str], progress: Progress | None = None) -> Tuned:
    findings = Findings()
    into: dict[str, list[Request]] = {target: [] for target in targets}
    for link in sorted(job.links, key=lambda link: link.cause):
        if link.effect in into:
            if fault := job.fault(link.effect) or job.fault(link.cause):
                findings.skip(link, fault)
            else:
                into[link.effect].append(link)
    usable = [target for target in targets if not job.fault(target)]
    places = [job.position[target] for target in usable]
    predictors = (
        screen(job.values, job.present, places, job.splits.train, job.setup.max_lag) if usable else []
    )
    # The matrices are small, and threads would only wait for each other.
    with threadpool_limits(1, "blas"):
        for done, (target, found) in enumerate(zip(usable, predictors, strict=True), 1):
            Target(job, target, into[target], found).tune(findings)
            if progress:
                progress(done, len(usable))
    return result(job, findings)


def result(job: Job, findings: Findings) -> Tuned:
    tables = {name: table(name, getattr(findings, name)) for name in COLUMNS}
    return Tuned(**tables, forecasters=findings.forecasters, scaling=job.scaling, setup=job.setup)


def merge(job: Job, parts: Sequence[Tuned]) -> Tuned:
    order = [(link.cause, link.effect) for link in job.links]
    return Tuned.merge(parts or [result(job, Findings())], order)
