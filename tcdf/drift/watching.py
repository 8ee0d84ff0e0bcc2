"""Drift in a notebook: the nightly flow's own steps, with no server and no store."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any, Literal, Unpack

from tcdf.discovery.pipeline import prepare
from tcdf.discovery.settings import DiscoverOptions, DiscoverySettings
from tcdf.drift.clock import Time, tick, ticks, time_of
from tcdf.drift.comparison import Context, compare
from tcdf.drift.decisions import Decisions
from tcdf.drift.notices import Provenance
from tcdf.drift.result import Drift
from tcdf.drift.settings import DriftOptions, DriftSettings
from tcdf.errors import InputError
from tcdf.lake.options import ReadOptions, take_read_options
from tcdf.lake.reading import read_panel
from tcdf.panel import Panel
from tcdf.quality.rules import quarantine
from tcdf.settings import parse_duration


class WatchOptions(ReadOptions, DiscoverOptions, DriftOptions, total=False):
    """The options of `tcdf.read` and of `tcdf.discover`, and the settings of drift."""

    max_lag: int | str | timedelta | None
    method: Literal["default", "paper"]
    seed: int


def watch(
    data: Any,
    previous: Drift | None = None,
    time: str | None = None,
    entity: str | None = None,
    **options: Unpack[WatchOptions],
) -> Drift:
    """Test a window of data against the baseline that `previous` carries. Without one, make the baseline.

    Parameters
    ----------
    data
        What `tcdf.discover` takes: a DataFrame, an Arrow table, a 2-D array, a path or a URI.
    previous
        The result for an earlier window.
    time, entity
        The columns that hold the time stamps, and that tell hosts, stores or runs apart.
    **options
        Every option of `tcdf.read` and of `tcdf.discover`, such as `series`, `max_lag` and `events`; and
        `false_alert_rate`, `min_change` and `mute`. Those of discovery and drift that are left out carry
        over from `previous`.

    Returns
    -------
    Drift
        The new `alerts`, the open `incidents`, notices of `data` and `config`, and the baseline.

    Examples
    --------
    >>> first = tcdf.watch(metrics[:4032], max_lag=6)
    >>> later = tcdf.watch(metrics[-4032:], first)
    >>> [alert.sentence for alert in later.alerts]
    """
    given: dict[str, Any] = dict(options)
    panel = read_panel(data, time=time, entity=entity, **take_read_options(given))
    if previous and previous.dated != (panel.times.dtype.kind == "M"):
        raise InputError("One of the two windows has time stamps, and the other only counts steps.")
    if previous and ticks(panel.times).max() < tick(previous.as_of):
        raise InputError(f"The data ends before {previous.as_of}, the end of the previous window.")
    return _night(panel, previous, None, given, options.get("timezone"))


def replay(
    data: Any,
    window: str | timedelta | int,
    every: str | timedelta | int = "1d",
    time: str | None = None,
    entity: str | None = None,
    **options: Unpack[WatchOptions],
) -> Iterator[Drift]:
    """Slide a window over the data, and yield what each night's run would have found.

    Parameters
    ----------
    data
        What `tcdf.discover` takes, at least a window long.
    window, every
        The window's length, and how far it moves from one night to the next: durations such as "14d", or
        numbers of steps where the data has no time stamps.
    time, entity, **options
        As `tcdf.watch` takes them.

    Returns
    -------
    Iterator[Drift]
        One for each night. The first makes the baseline.

    Examples
    --------
    >>> for night in tcdf.replay(metrics, window="14d", max_lag=6):
    ...     print(night)
    """
    given: dict[str, Any] = dict(options)
    panel = read_panel(data, time=time, entity=entity, **take_read_options(given))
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
            yield (
                drift := _night(panel.take(rows), drift, time_of(end, dated), given, options.get("timezone"))
            )


def _ticks_in(span: Any, dated: bool) -> int:
    return parse_duration(span) // timedelta(microseconds=1) if dated else span


class _Options(DiscoverySettings, DriftSettings):
    """Both stages' settings side by side, as a notebook gives them."""


def _night(
    panel: Panel, previous: Drift | None, as_of: Time | None, given: dict[str, Any], zone: str | None
) -> Drift:
    earlier = previous.state.setup.config if previous else {}
    options = _Options.of(
        {name: earlier[name] for name in earlier.keys() & _Options.model_fields.keys()} | given
    )
    plan = prepare(panel, options, quarantine(panel))
    decisions = previous.pending if previous else Decisions()
    context = Context(
        as_of, options, decisions, Provenance(options.model_dump(mode="json")), zone=zone or "UTC"
    )
    return compare(panel, plan, None, previous, context)
