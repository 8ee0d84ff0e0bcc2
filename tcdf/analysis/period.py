"""The period that a user asks about."""

import re
from contextlib import suppress
from datetime import date, datetime
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tcdf.errors import InputError
from tcdf.moments import parse_moment
from tcdf.panel import Panel

When: TypeAlias = str | date | np.datetime64 | pd.Period | int

# Scrapers' stamps wander by a second or so in a minute, and reading moves them to the grid. So a step
# that ends within this share of a step after the period's start is not part of it.
_JITTER = 0.05


def _ends(when: When) -> tuple[str, str]:
    """The first and last moment of a month, a day or a time."""
    text = str(when).strip()
    with suppress(ValueError):
        if isinstance(when, pd.Period) or re.fullmatch(r"\d{4}-\d\d", text):
            period = when if isinstance(when, pd.Period) else pd.Period(text, "M")
            return f"{period.start_time:%FT%T}", f"{period.end_time:%FT%T}"
        return text, f"{date.fromisoformat(text)}T23:59:59"
    return text, text


def span(start: When, end: When | None, zone: str) -> tuple[datetime, datetime]:
    """The period's first and last moment. A date or a month counts whole. No end means the start."""
    end = start if end is None else end
    first, last = parse_moment(_ends(start)[0], zone), parse_moment(_ends(end)[1], zone)
    if last < first:
        raise InputError(f"The period ends at {end}, before its start at {start}.")
    return first, last


def rows_of(panel: Panel, start: When, end: When | None, zone: str | None = None) -> NDArray[np.bool_]:
    """(rows,): whether a row's step is in the period. Times with no zone are in `zone`, or in the data's."""
    times, end = panel.times, start if end is None else end
    if isinstance(times, pd.DatetimeIndex):
        first, last = span(start, end, zone or str(times.tz or "UTC"))
        stamps = times if times.tz else times.tz_localize("UTC")
        step = panel.step or pd.Timedelta(seconds=1)
        slack = min(_JITTER * step, pd.Timedelta(minutes=1))
        # Days and months differ in length, so a step ends where the next one begins.
        ends = pd.Series(stamps).shift(-1).where(np.roll(panel.age, -1) > 0, stamps + step)
        inside = (ends > first + slack).to_numpy() & (stamps <= last)
    else:
        inside = (times >= _step_number(start)) & (times <= _step_number(end))
    if np.isnan(panel.values[:, inside]).all():
        raise InputError(
            f"The data has no values from {start} to {end}. It runs from {times.min()} to {times.max()}."
        )
    return np.asarray(inside)


def _step_number(when: When) -> int:
    try:
        return int(str(when))
    except ValueError:
        raise InputError(
            f"The data has no times, so {when!r} names no row. Give step numbers, or name the time column."
        ) from None
