"""Drift in a notebook: the nightly flow's own steps, with no server and no store."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from typing import Any

from tcdf.discovery.pipeline import find_graph, prepare
from tcdf.discovery.settings import DiscoverySettings
from tcdf.drift.clock import Time, tick, ticks, time_of
from tcdf.drift.comparison import Context, compare
from tcdf.drift.notices import Setup
from tcdf.drift.result import Drift
from tcdf.drift.settings import DriftSettings
from tcdf.errors import InputError
from tcdf.lake.reading import read_panel
from tcdf.panel import Panel
from tcdf.quality.rules import quarantine
from tcdf.settings import parse_duration


def watch(
    data: Any,
    previous: Drift | None = None,
    time: str | None = None,
    entity: str | None = None,
    **options: Any,
) -> Drift:
    """Test a window of data against the baseline that `previous` carries. Without one, make the baseline.

    `data` is what `discover` takes. `options` are the fields of `DiscoverySettings` and `DriftSettings`;
    those left out carry over from `previous`.
    """
    panel = read_panel(data, time=time, entity=entity)
    if previous and previous.dated != (panel.times.dtype.kind == "M"):
        raise InputError("One of the two windows has time stamps, and the other only counts steps.")
    if previous and ticks(panel.times).max() < tick(previous.as_of):
        raise InputError(f"The data ends before {previous.as_of}, the end of the previous window.")
    return _night(panel, previous, None, options)


def replay(
    data: Any,
    window: str | timedelta | int,
    every: str | timedelta | int = "1d",
    time: str | None = None,
    entity: str | None = None,
    **options: Any,
) -> Iterator[Drift]:
    """Slide a window over the data, and yield what each night's run would have found.

    `window` and `every` are durations, or numbers of steps where the data has no time stamps.
    """
    panel = read_panel(data, time=time, entity=entity)
    times, dated = ticks(panel.times), panel.times.dtype.kind == "M"
    if not dated and not (isinstance(window, int) and isinstance(every, int)):
        raise InputError("The data has no time stamps, so give window and every as numbers of steps.")
    length, stride, step = (_ticks_in(span, dated) for span in (window, every, panel.step or 1))
    if min(length, stride) <= 0 or times.min() + length > times.max() + step:
        raise InputError(
            f"window ({window}) and every ({every}) must be above zero, and the data a window long."
        )
    drift = None
    for end in range(times.min() + length, times.max() + step + 1, stride):
        rows = (times >= end - length) & (times < end)
        if rows.any():
            yield (drift := _night(panel.take(rows), drift, time_of(end, dated), options))


def _ticks_in(span: Any, dated: bool) -> int:
    return parse_duration(span) // timedelta(microseconds=1) if dated else span


class _Options(DiscoverySettings, DriftSettings):
    """Both stages' settings side by side, as a notebook gives them."""


def _night(panel: Panel, previous: Drift | None, as_of: Time | None, given: dict[str, Any]) -> Drift:
    earlier = previous.state.setup.config if previous else {}
    options = _Options.of(
        {name: earlier[name] for name in earlier.keys() & _Options.model_fields.keys()} | given
    )
    plan = prepare(panel, options, quarantine(panel))
    graph = find_graph(plan)
    context = Context(as_of, options, options, setup=Setup(options.model_dump(mode="json")))
    if previous:
        context = replace(context, decisions=previous.pending)
    return compare(panel, graph, previous, context)
