"""The grid that a sample of stamps calls for."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np

from tcdf.errors import InputError
from tcdf.lake.time.grid import MONDAY, MONTH, MONTHS, Grid
from tcdf.lake.time.stamps import DAY, SECOND, Times, to_wall

Step = timedelta | str | int | None
# Even jitter of 40% of a step either way leaves 0.23.
_IN_PHASE = 0.15
_CLOCKLIKE = (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)
USUAL_STEPS = np.array(
    [count * unit * SECOND for unit in (1, 60) for count in _CLOCKLIKE]
    + [hours * 3600 * SECOND for hours in (1, 2, 3, 4, 6, 8, 12, 24, 168, 336)]
)


def common_grids(sources: Sequence[tuple[Step, Sequence[Times]]], bases: Sequence[Grid]) -> list[Grid]:
    """For each source's given step and stamps, a grid with the slowest one's ticks. Days stay local."""
    own = [
        _inferred(stamps, base) if step is None else _given(step, base)
        for (step, stamps), base in zip(sources, bases, strict=True)
    ]
    if len(sources) == 1 and sources[0][0] is None:
        return own
    slowest = max(own, key=lambda grid: (grid.step, not grid.weekdays))
    if "business" not in [step for step, _ in sources] and len({grid.weekdays for grid in own}) > 1:
        slowest = replace(slowest, weekdays="")
    shared = _aligned(replace(slowest, nearest=False), sources[0][1])
    return [
        _fitted(stamps, replace(shared, zone=grid.zone))
        for (_, stamps), grid in zip(sources, own, strict=True)
    ]


def cadence(times: Times) -> int | None:
    """The step of one series' sorted stamps, or None where they keep to none."""
    waits = np.sort(np.diff(times))
    if not len(waits):
        return None
    days = np.rint(waits / DAY)
    # Months differ in length, and steps of 30 days do not.
    if len(waits) > 1 and np.sum(days == np.median(days)) < max(4, 0.9 * len(waits)):
        for months in MONTHS.values():
            if np.mean(np.abs(waits - months * MONTH) < 3 * DAY) > 0.5:
                return months * MONTH
    values, counts = np.unique(waits, return_counts=True)
    if not (waits % waits[0]).any() and counts[0] >= len(waits) / 3:
        return int(waits[0])
    if counts.max() > len(waits) / 2:
        usual = int(values[counts.argmax()])
        if usual < SECOND:  # 256 a second, written to four decimals.
            return round(waits[np.abs(waits - usual) < usual / 4].mean()) if usual % 1000 else usual
        return _rounded(usual) if len(waits) < 4 else usual
    # With jitter, the waits crowd about the step. Missed samples add its multiples.
    guess = 1.25 * waits[np.argmax(np.searchsorted(waits, 1.5 * waits) - np.arange(len(waits)))]
    for _ in range(3):
        guess = waits[(waits >= guess / 2) & (waits <= 1.5 * guess)].mean()
    step = _rounded(guess)
    multiples = np.maximum(np.rint(waits / step), 1)
    steady = np.mean(np.abs(waits / step - multiples) < 0.25) >= 0.8
    return step if steady or abs(_phase(times, step)) > max(_IN_PHASE, 3 / len(times) ** 0.5) else None


def _rounded(step: float) -> int:
    usual = USUAL_STEPS[np.abs(np.log(USUAL_STEPS / step)).argmin()]
    return int(usual if abs(usual / step - 1) < 0.1 else float(f"{step:.2g}"))


def _phase(times: Times, step: int) -> complex:
    """The stamps' mean place in a step, on the unit circle: 1 where all fall on its start."""
    return complex(np.exp(2j * np.pi * (times % step) / step).mean())


def _inferred(stamps: Sequence[Times], base: Grid) -> Grid:
    """The step of most series. It is a slow series' step where they differ, since that leaves no gaps."""
    if base.counting and all(len(times) < 2 for times in stamps):
        return replace(base, step=SECOND, native=True)
    found = [cadence(times) for times in stamps if len(times) > 1]
    steps = [step for step in found if step]
    if 2 * len(steps) <= len(found):
        raise InputError(
            "The stamps keep to no one step. Set `step`, such as 5min, and `aggregate` to say how the rows "
            "of a step are merged. If a column tells series or entities apart, set `series` or `entity`."
        )
    step = int(np.quantile(steps, 0.9, method="higher"))
    grid = replace(base, step=step, months=0 if base.counting or step % MONTH else step // MONTH)
    pooled = np.unique(np.concatenate(stamps))
    wall = to_wall(pooled, grid.zone) if step % DAY == 0 else pooled
    if not grid.months and len(phases := np.unique(wall % step)) == 1:
        grid = replace(grid, origin=int(phases[0]), nearest=True, native=True)
    else:
        grid = _fitted(stamps, _aligned(grid, stamps))
    return _with_weekdays(grid, pooled) if step == DAY and not grid.counting else grid


def _with_weekdays(grid: Grid, times: Times) -> Grid:
    days = np.unique(grid.ticks(times)) - MONDAY // DAY
    seen = "".join("01"[int(count > 0)] for count in np.bincount(days % 7, minlength=7))
    is_week = len(days) >= (8 if seen == "1111100" else 25) and seen.count("0") in (1, 2)
    return replace(grid, weekdays=seen) if is_week else grid


def _given(step: timedelta | str | int, base: Grid) -> Grid:
    if isinstance(step, int) != base.counting:
        raise InputError(
            f"The time column counts steps, so `step` must be a whole number, and not {step}. "
            "If its numbers are times, set `date_format` to their unit: s, ms, us or ns."
            if base.counting
            else f"`step` is {step}, with no unit. Write a duration, such as {step}min."
        )
    if isinstance(step, int):
        return replace(base, step=step * SECOND)
    if isinstance(step, timedelta):
        return replace(base, step=step // timedelta(microseconds=1))
    if step == "business":
        return replace(base, step=DAY, weekdays="1111100")
    return replace(base, step=MONTHS[step] * MONTH, months=MONTHS[step])


def _aligned(grid: Grid, stamps: Sequence[Times]) -> Grid:
    """Start steps at the zone's midnight, and weeks on a Monday."""
    if grid.step % DAY == 0:
        return replace(grid, origin=0 if grid.step % (7 * DAY) else MONDAY)
    moment = max(times[-1] for times in stamps)
    return replace(grid, origin=int(moment - to_wall(np.array([moment]), grid.zone)[0]) % grid.step)


def _fitted(stamps: Sequence[Times], grid: Grid) -> Grid:
    """Tell samples that were taken at the grid's step, a little early or late, from events within it."""
    stamps = [times for times in stamps if len(times) > 1]
    own = [times for times in stamps if (cadence(times) or 0) >= 0.9 * grid.step]
    grid = replace(grid, native=bool(own) and len(own) == len(stamps))
    if not own or grid.months:
        return grid
    # Days are left alone: their stamps move with the clocks, and are not scraped.
    grid = replace(grid, jittered=grid.step < DAY and any(np.ptp(times % grid.step) for times in own))
    rounding = replace(grid, nearest=True)
    pooled = np.concatenate(own)
    late = pooled - grid.times(rounding.ticks(pooled))
    about_ticks = _phase(late, grid.step).real > _IN_PHASE and late.max() >= 0
    kept, kept_rounding = (sum(len(np.unique(way.ticks(times))) for times in own) for way in (grid, rounding))
    return rounding if about_ticks and kept_rounding + grid.native > kept else grid
