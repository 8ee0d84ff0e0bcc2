"""Tuning, fanned out by target. The tuning flow runs it, alone or as a subflow of the nightly flow."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar, copy_context
from dataclasses import replace
from datetime import datetime

from prefect import get_run_logger

from tcdf.discovery.graph import Graph
from tcdf.discovery.knowledge import with_events
from tcdf.discovery.plan import Plan
from tcdf.errors import InputError
from tcdf.panel import Panel
from tcdf.preprocessing.transform import Prepared
from tcdf.store.checkpoints import digest
from tcdf.store.ownership import claim
from tcdf.store.run import MANIFEST, Run, write_run
from tcdf.store.runs import stamp
from tcdf.tasks.fanning import fan_out
from tcdf.tasks.night import Night
from tcdf.tasks.stage import stage
from tcdf.tcti.links import requests, require_known
from tcdf.tcti.nightly import OPTIMA, flow_job
from tcdf.tcti.pipeline import merge, tune_targets
from tcdf.tcti.tuned import Tuned
from tcdf.tcti.tuning import prepare_window

TUNINGS = "tunings"
Pairs = Sequence[Sequence[str]]


class Assignment:
    """The tuning flow's input and result. No dataclass, so that Prefect does not walk through it."""

    tuned: Tuned

    def __init__(
        self,
        night: Night,
        window: Prepared,
        links: Graph | Pairs | None,
        set_aside: Mapping[str, str],
        max_lag: int,
        earlier: Sequence[Mapping[str, bytes]] = (),
    ) -> None:
        self.night, self.window, self.links = night, window, links
        self.set_aside, self.max_lag, self.earlier = set_aside, max_lag, earlier


# A flow's parameters go through the Prefect server, which a panel must not. A subflow runs in this process.
_handed_over: ContextVar[Assignment | None] = ContextVar("assignment", default=None)


def handed_over() -> Assignment | None:
    """The nightly flow's assignment, within its subflow."""
    return _handed_over.get()


def tune_graph(
    night: Night, plan: Plan, graph: Graph, subflow: Callable[[datetime], object]
) -> tuple[Graph, dict[str, bytes]]:
    """The graph with its tuning columns, and the files to publish beside it."""
    if not night.config.tuning.enabled:
        return graph, {}
    assignment = Assignment(night, plan.prepared, graph, graph.set_aside, graph.max_lag, find_optima(night))
    token, context = _handed_over.set(assignment), night.flow_context
    try:
        subflow(night.as_of)
    finally:
        _handed_over.reset(token)
        night.flow_context = context
    return replace(graph, edges=assignment.tuned.annotate(graph.edges)), assignment.tuned.files()


@stage("tune")
def find_optima(night: Night) -> list[dict[str, bytes]]:
    """Of the previous run, and of what the tuning flow has found since, up to the as-of. Newest first."""
    folder, previous = night.store.root / TUNINGS, night.previous
    since = "" if previous is None else stamp(previous.as_of)
    found = [] if previous is None else [_optima(previous)]
    for name in folder.subfolders():
        if since <= name <= stamp(night.as_of) and MANIFEST in folder / name:
            try:
                found.append(_optima(Run(folder / name)))
            except InputError as error:
                get_run_logger().warning("Tonight does not start from that tuning: %s", error)
    return [files for _, files in sorted(found, key=lambda each: each[0])[::-1]]


def _optima(run: Run) -> tuple[tuple[datetime, str], dict[str, bytes]]:
    return (run.as_of, run.manifest["created"]), {name: run[name] for name in OPTIMA if name in run}


@stage("prepare")
def assign(night: Night, panel: Panel, quarantined: Mapping[str, str], links: Pairs | None) -> Assignment:
    """These links, else the edges of the run that stood at the as-of. All of them are searched."""
    settings, run = night.config.discovery, night.store.latest(until=night.as_of)
    panel, graph = with_events(panel, settings.events), None
    if links is not None:
        require_known(requests(links), panel.names)
    elif run is not None:
        graph = Graph.from_files(run)
        settings = settings.model_copy(update={"max_lag": settings.max_lag or graph.max_lag})
    window, max_lag = prepare_window(panel, settings, [])
    return Assignment(night, window, graph if graph and len(graph.edges) else links, quarantined, max_lag)


def tune_links(assignment: Assignment) -> None:
    # The batches then show under this flow run.
    assignment.night.flow_context = copy_context()
    assignment.tuned = _tune(assignment.night, assignment)


@stage("tune")
def _tune(night: Night, given: Assignment) -> Tuned:
    config = night.config
    job = flow_job(
        given.window, given.links, given.set_aside, given.max_lag, config.tuning, config, given.earlier
    )
    for link in config.tuning.links:
        if fault := job.fault(link.cause) or job.fault(link.effect):
            get_run_logger().warning(
                "tuning.links: %s -> %s is not tuned. %s.", link.cause, link.effect, fault
            )
    inputs = (job.setup.model_dump(mode="json"), job.links, job.known, sorted(job.unusable))
    key = digest(given.window.panel.fingerprint(), job.transform.driver.tolist(), *inputs)
    gpu = job.setup.tuning.model != "var" and job.setup.device.startswith("cuda")
    return merge(job, fan_out(night, tune_targets, job, job.targets, label="Tune", key=key, gpu=gpu))


@stage("publish")
def save_tuning(night: Night, panel: Panel, tuned: Tuned) -> Run:
    """Beside the nightly runs and not among them, since a published run never changes."""
    claim(night.store, night.config.owner)
    return write_run(
        night.store.root / TUNINGS / stamp(night.as_of),
        tuned.files(),
        as_of=night.as_of.isoformat(),
        fingerprint=panel.fingerprint(),
        config=night.config.public(),
        timings=night.timings,
        reused=night.reused,
    )
