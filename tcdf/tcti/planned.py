"""Values that the caller plans for some series, laid on the rows to forecast."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from tcdf.errors import InputError, suggestion
from tcdf.preprocessing.arrays import Array

Planned: TypeAlias = Mapping[str, float | Sequence[float] | Mapping[Any, float] | pd.Series] | pd.DataFrame
Plans = dict[str, Array | pd.Series]
"""For each series: one value for every step, one for each step in turn, or values by time."""


def checked(planned: Planned, readable: Collection[str], dated: bool) -> Plans:
    """`readable` are the series that some model reads."""
    if isinstance(planned, pd.DataFrame) and "time" in planned:
        planned = planned.set_index([key for key in ("entity", "time") if key in planned])
    if not isinstance(planned, Mapping | pd.DataFrame):
        raise InputError(f"planned must map series to values, or be a table, not a {type(planned).__name__}.")
    plans: Plans = {}
    for key, given in planned.items():
        if (name := str(key)) not in readable:
            raise InputError(f"planned: no model of the run reads {name!r}.{suggestion(name, readable)}")
        given = pd.Series(given) if isinstance(given, Mapping) else given
        try:
            values = np.asarray(pd.to_numeric(given), np.float64)
        except (TypeError, ValueError):
            raise InputError(
                f"planned: {name} must be a number, a list of numbers, or numbers by time."
            ) from None
        if np.isinf(values).any() or np.isnan(values).all():
            raise InputError(f"planned: {name} needs at least one value, and no infinite one.")
        by_time = isinstance(given, pd.Series) and not _only_counts(given.index, dated)
        plans[name] = pd.Series(values, given.index).dropna() if by_time else values
    return plans


def reach(plans: Plans, coming: pd.Index) -> int:
    """The steps that cover the plans, among the `coming` times."""
    ends = [
        _places(name, plan.index.get_level_values(-1), coming).max() + 1
        if isinstance(plan, pd.Series)
        else plan.size
        for name, plan in plans.items()
    ]
    return int(max(ends, default=1))


def planned_values(plans: Plans, future: pd.Index, steps: int) -> dict[str, Array]:
    """For each series, its value in each of the `future` rows, or NaN. Each entity has `steps` of them."""
    found = {}
    for name, plan in plans.items():
        if isinstance(plan, pd.Series):
            if plan.index.nlevels > future.nlevels:
                raise InputError(f"planned: {name} is given by entity, and the data has none.")
            rows = future if plan.index.nlevels > 1 else future.get_level_values(-1)
            distinct = rows.unique()
            values = np.full(len(distinct), np.nan)
            if len(set(places := _places(name, plan.index, distinct))) < len(places):
                raise InputError(f"planned: {name} has two values for one time.")
            values[places] = plan.to_numpy()
            found[name] = values[distinct.get_indexer(rows)]
        elif plan.size > steps:
            raise InputError(
                f"planned: {name} has {plan.size} values, and steps is {steps}. Leave steps out."
            )
        else:
            values = np.r_[plan, np.full(steps - plan.size, np.nan)] if plan.ndim else plan.repeat(steps)
            found[name] = np.tile(values, len(future) // steps)
    return found


def _only_counts(index: pd.Index, dated: bool) -> bool:
    """Whether an index only numbers a plan's rows. No row to forecast has the step number 0."""
    return index.nlevels == 1 and pd.api.types.is_integer_dtype(index) and (dated or index[0] == 0)


def _places(name: str, given: pd.Index, coming: pd.Index) -> Any:
    """Where each given time lies among the coming ones. A time with no zone is in the data's zone."""
    times, stamps = given.get_level_values(-1), coming.get_level_values(-1)
    if isinstance(stamps, pd.DatetimeIndex):
        try:
            times = pd.DatetimeIndex(pd.to_datetime(times, format="ISO8601"))
            times = times.tz_convert(stamps.tz) if times.tz else times.tz_localize(stamps.tz)
        except (TypeError, ValueError):
            raise InputError(f"planned: {name} needs times such as 2026-12-25T14:30, in one zone.") from None
    keys = pd.MultiIndex.from_arrays([given.get_level_values(0), times]) if given.nlevels > 1 else times
    places = coming.get_indexer(keys)
    if (places < 0).any():
        among = f"Those run from {stamps.min()} to {stamps.max()}." if len(stamps) else "steps is 0."
        raise InputError(
            f"planned: {name} has a value for {keys[places.argmin()]}, which is no row to forecast. {among}"
        )
    return places
