"""What `why` is asked: the rows, the period among them, and what counts as normal."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tcdf.analysis import thresholds as limits
from tcdf.analysis.period import When, rows_of, span
from tcdf.config_data import DataConfig
from tcdf.discovery.graph import Graph
from tcdf.discovery.knowledge import with_events
from tcdf.discovery.settings import DiscoverySettings, Moment
from tcdf.errors import InputError
from tcdf.lake.reading import read_panel, take_read_options
from tcdf.lake.window import read_window, trimmed
from tcdf.mechanism.mechanism import Mechanism
from tcdf.mechanism.stored import Mechanisms
from tcdf.panel import Panel
from tcdf.preprocessing.arrays import Flags
from tcdf.store.loading import find_store, open_run
from tcdf.store.run import MANIFEST, Run
from tcdf.wording import duration_text


class _Config(DataConfig):
    events: dict[str, tuple[Moment, ...]] = {}  # noqa: RUF012


@dataclass(frozen=True, eq=False)
class Question:
    panel: Panel
    period: Flags
    """(rows,)"""
    normal: Panel
    """Normal rows. Where they are those of `panel`, the period is a gap."""
    graph: Graph | None
    given: bool = False
    """Whether the graph was fitted on other rows than `normal`, which then may not be normal at all."""
    notes: tuple[str, ...] = ()

    @property
    def by_target(self) -> Mapping[str, Mechanism]:
        return self.mechanisms or {}

    @property
    def mechanisms(self) -> Mechanisms | None:
        return self.graph.mechanisms if self.graph else None

    @property
    def copies(self) -> dict[str, str]:
        """The original of each exact copy, which has no mechanism of its own."""
        groups = self.graph.groups[["series", "original"]].to_numpy() if self.graph else ()
        return {copy: original for copy, original in groups if copy not in self.by_target}


def pose(data: Any, start: When, end: When | None, reference: Any, options: dict[str, Any]) -> Question:
    """`options` are those of reading and of discovery."""
    if _is_config(data):
        if reference is not None or options:
            named = min(options, default="reference")
            raise InputError(f"{named} does not go with a config, which names the data and the stored run.")
        return _from_config(data, start, end)
    if _is_store(data):
        raise InputError(
            f"{data} holds runs, and no data. Give a config, or the data with this as its reference."
        )
    reading = take_read_options(options) | {key: options.pop(key, None) for key in ("time", "entity")}
    settings = DiscoverySettings.of(options)
    notes: tuple[str, ...] = ()
    if isinstance(reference, Graph) or _is_store(reference):
        if options.keys() - {"events"}:
            named = min(options.keys() - {"events"})
            raise InputError(f"{named} is an option of discovery, and the reference is a graph already.")
        panel = read_panel(data, **reading)
        if not isinstance(reference, Graph):
            first = panel.times[rows_of(panel, start, end)].min()
            run, notes = _run_before(reference, first if isinstance(first, datetime) else None)
            reference = Graph.from_files(run)
        return _from_graph(
            with_events(panel, reference.events | settings.events), reference, start, end, None, notes
        )

    panel = read_panel(data, **reading)
    period = rows_of(panel, start, end)
    normal = _outside(panel, period) if reference is None else read_panel(reference, **reading)
    _require_match(panel, normal.names, normal.step)
    graph, notes = _discovered(normal, settings)
    panel, normal = (with_events(each, settings.events) for each in (panel, normal))
    return Question(panel, period, normal, graph, notes=notes)


def _is_config(place: Any) -> bool:
    return isinstance(place, str | os.PathLike) and os.fspath(place).endswith((".yaml", ".yml"))


def _is_store(place: Any) -> bool:
    if not isinstance(place, str | os.PathLike) or _is_config(place):
        return _is_config(place)
    if Path(place).is_file() or "*" in os.fspath(place):
        return False
    store, _ = find_store(place)
    return MANIFEST in store.root or bool(store.ids())


def _run_before(place: Any, moment: datetime | None) -> tuple[Run, tuple[str, ...]]:
    """The last run that has not seen the period, or else the latest."""
    store, _ = find_store(place)
    if moment is None or MANIFEST in store.root:
        return open_run(place), ()
    if run := store.latest(until=moment if moment.tzinfo else pd.Timestamp(moment, tz="UTC")):
        return run, ()
    run = open_run(place)
    return run, (f"No run is older than the period, so the run of {run.as_of:%Y-%m-%d} stands for normal.",)


def _from_config(path: Any, start: When, end: When | None) -> Question:
    config = _Config.read(path).anchored(path)
    first, last = span(start, end, config.zone)
    run, notes = _run_before(path, first)
    graph = Graph.from_files(run)
    step = (graph.step or pd.Timedelta(0)).to_pytimedelta()
    if last - first > config.window:
        raise InputError(f"The period is longer than the config's window, {duration_text(config.window)}.")
    # The period's last step counts only if it is read whole. Late rows are waited for, as in a run.
    complete = datetime.now(UTC) - max(source.delay for source in config.source)
    if complete <= first:
        raise InputError(
            f"The period has not begun: the lake is complete up to {complete:%Y-%m-%d %H:%M} UTC."
        )
    until = min(last + step + timedelta(seconds=1), complete)
    sources = [source.model_copy(update={"delay": timedelta(0)}) for source in config.source]
    panel = read_window(sources, until, until - first + min(limits.LEAD_IN * step, config.window)).panel
    return _from_graph(with_events(panel, config.events), graph, start, end, config.zone, notes)


def _from_graph(
    panel: Panel, graph: Graph, start: When, end: When | None, zone: str | None, notes: tuple[str, ...]
) -> Question:
    period = rows_of(panel, start, end, zone)
    _require_match(panel, graph.series, graph.step)
    if graph.mechanisms is None:
        # A run of store format 1 has edges alone, so the rows at hand have to do.
        normal = _outside(panel, period)
        found, more = _discovered(normal, DiscoverySettings.of({"max_lag": graph.max_lag}))
        note = "The stored run is from tcdf 0.1 and has no mechanisms. The rows around the period stand in."
        return Question(panel, period, normal, found, notes=(note, *more))
    return Question(panel, period, _outside(panel, period), graph, True, notes)


def _outside(panel: Panel, period: Flags) -> Panel:
    return trimmed(replace(panel, values=np.where(period, np.nan, panel.values)))


def _require_match(panel: Panel, names: tuple[str, ...], step: pd.Timedelta | None) -> None:
    if not set(names) & set(panel.names):
        raise InputError("The data and the reference have no series in common.")
    if panel.step and step and panel.step != step:
        raise InputError(
            f"The data has a step of {duration_text(panel.step)}, and the reference one of "
            f"{duration_text(step)}. Read both at the same step, with step=."
        )


def _discovered(normal: Panel, settings: DiscoverySettings) -> tuple[Graph | None, tuple[str, ...]]:
    from tcdf.discovery.pipeline import find_graph, prepare
    from tcdf.quality.rules import quarantine

    filled = np.isfinite(normal.values).sum(0) > 0
    if not filled.any():
        raise InputError("No row lies outside the period. Give more data, or a reference that is normal.")
    broken = quarantine(normal.take(filled))
    varying = np.fmin.reduce(normal.values, 1) < np.fmax.reduce(normal.values, 1)
    if filled.sum() < limits.FEWEST_NORMAL or not {*np.array(normal.names)[varying]} - broken.keys():
        return None, ("The normal rows show too little for a graph, so each series is judged alone.",)
    return find_graph(prepare(normal, settings, broken)), ()
