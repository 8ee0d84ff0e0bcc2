"""`tcdf.tune`: a caller's data and links, checked and tuned in one process."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any, Unpack

from tcdf.discovery.fanning import Progress
from tcdf.discovery.graph import Graph
from tcdf.discovery.horizon import chosen_lag, lag_in_steps
from tcdf.discovery.knowledge import with_events
from tcdf.discovery.plan import require_rows
from tcdf.discovery.settings import DiscoverySettings
from tcdf.errors import InputError
from tcdf.lake.options import take_read_options
from tcdf.panel import Panel
from tcdf.patterns import resolve
from tcdf.preprocessing.redundancy import redundant
from tcdf.preprocessing.transform import Prepared, preprocess
from tcdf.tcti.covariates import of_mechanisms
from tcdf.tcti.job import Job, make_job
from tcdf.tcti.links import Request, requests, require_known
from tcdf.tcti.pipeline import tune_here, with_proposals
from tcdf.tcti.settings import TuneOptions, TuningSettings, TuningSetup
from tcdf.tcti.tuned import Tuned

Events = Mapping[str, Sequence[str | date]]
_SHARED_WITH_DISCOVERY = ("max_lag", "seed", "device", "events", "drivers")


def tune(
    data: Any,
    links: Any = None,
    time: str | None = None,
    max_lag: int | str | timedelta | None = None,
    model: str = "var",
    search: str = "bayes",
    seed: int = 0,
    *,
    entity: str | None = None,
    events: Events | None = None,
    device: str = "auto",
    progress: Progress | None = None,
    **options: Unpack[TuneOptions],
) -> Tuned:
    """Find each link's window δ and overlap threshold ρ, and test it once on the latest rows.

    Parameters
    ----------
    data
        Whatever `tcdf.read` takes.
    links
        A graph, a table with cause and effect, or a list of pairs. Left out, the bivariate Granger
        test proposes them.
    time, entity
        As in `tcdf.read`.
    max_lag
        The widest window, in steps or as a duration. By default the graph's, or chosen from the data.
    model
        var, adstcn, mlp, lstm, graph-rnn or graph-attention.
    search
        bayes, grid, random or auto.
    seed
        Seeds every random choice.
    events
        Drivers that are not in the data, as in `tcdf.discover`. By default the graph's.
    device
        Where networks train: auto, cpu, cuda or cuda:N.
    progress
        Called with the number of targets done, and their total.
    **options
        The settings that docs/tuning.md lists, and every option of `tcdf.read`.

    Returns
    -------
    Tuned
        Its `links` has a row for each link, and `tcdf.forecast` takes it.

    Examples
    --------
    >>> from tcdf.planted import Link, System
    >>> frame = System({"load": 0.5, "cpu": 0.3}, [Link("load", "cpu", 2, 1.0)]).simulate(2000, seed=0)
    >>> tune(frame, [("load", "cpu")], max_lag=4).links["significant"].tolist()
    [True]
    """
    given = {"max_lag": max_lag, "model": model, "search": search, "seed": seed, "device": device}
    job = job_of(data, links, time=time, entity=entity, events=events, **given, **options)
    if links is None:
        job = with_proposals(job)
    tuned = tune_here(job, progress)
    if len(tuned.links) and tuned.links["delta"].isna().all():
        raise InputError("\n".join(["No link could be tuned.", *tuned.links["note"].unique()[:5]]))
    return tuned


def job_of(data: Any, links: Any, time: str | None = None, entity: str | None = None, **options: Any) -> Job:
    """Check a caller's input. `options` are the other keywords of `tune`."""
    from tcdf.lake.reading import read_panel
    from tcdf.quality.rules import quarantine

    reading, graph = take_read_options(options), links if isinstance(links, Graph) else None
    given = {name: value for name in _SHARED_WITH_DISCOVERY if (value := options.pop(name, None)) is not None}
    tuning, asked = TuningSettings.of(options), None if links is None else requests(links)
    panel = read_panel(data, time=time, entity=entity, **reading)
    shared = DiscoverySettings.of((_settings_of(graph, panel) if graph else {}) | given)
    quarantined, panel = quarantine(panel), with_events(panel, shared.events)
    require_known(asked or [], panel.names)
    window, steps = prepare_window(panel, shared, asked or [])
    job = make_job(
        window,
        asked,
        TuningSetup.shared_with(shared, tuning, steps, panel.step),
        ({} if graph and graph.mechanisms else _copies(panel, asked or [])) | quarantined,
        of_mechanisms(graph) if graph else None,
    )
    if len(job.unusable) >= len(panel.names):
        raise InputError("\n".join(["No series can be modelled.", *map(job.fault, panel.names[:5])]))
    return job


def prepare_window(
    panel: Panel, settings: DiscoverySettings, links: Sequence[Request]
) -> tuple[Prepared, int]:
    """A panel that has its events, prepared; and `max_lag` in steps."""
    steps = lag_in_steps(settings.max_lag or 1, panel.step)
    require_rows(panel, steps)
    drivers = {*resolve(settings.drivers, panel.names, "drivers"), *settings.events}
    # Sorted, so that nothing depends on the order of columns.
    window = preprocess(panel.select(sorted(panel.names)), drivers)
    if not settings.max_lag:
        steps = max([chosen_lag(window), *(link.lag or 0 for link in links)])
        require_rows(panel, steps)
    return window, steps


def _settings_of(graph: Graph, panel: Panel) -> dict[str, Any]:
    """What the graph was found with. An event that the data holds as a column is not added again."""
    events = {name: moments for name, moments in graph.events.items() if name not in panel.names}
    settings: dict[str, Any] = {"max_lag": graph.max_lag, "events": events}
    if graph.mechanisms:
        transform = graph.mechanisms.transform
        drivers = {name for name, driver in zip(transform.names, transform.driver, strict=True) if driver}
        settings["drivers"] = sorted(drivers & set(panel.names))
    return settings


def _copies(panel: Panel, links: Sequence[Request]) -> dict[str, str]:
    """Unlisted series that are constant, or copies. A cause adds nothing to a model that has its copy."""
    listed = {name for link in links for name in link.pair}
    return {name: why for name, why in redundant(panel, sorted(listed)).items() if name not in listed}
