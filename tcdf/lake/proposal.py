"""Settings that read a lake, found by trying them on its newest data."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from tcdf.errors import InputError
from tcdf.lake.files.parts import Part
from tcdf.lake.gathering import Gatherer
from tcdf.lake.memo import Memo
from tcdf.lake.notes import no_rows
from tcdf.lake.rows.planning import lay_out
from tcdf.lake.rows.survey import Survey
from tcdf.lake.settings import Source
from tcdf.lake.shapes import shape_of
from tcdf.lake.time.cadence import common_grids
from tcdf.lake.time.grid import Grid
from tcdf.lake.time.stamps import DAY, SECOND, Range, microseconds
from tcdf.lake.window import Reading, read_window

Surveyed = Sequence[tuple[Part, Survey]]
_WINDOWS = (
    DAY // 24,
    DAY // 4,
    DAY,
    3 * DAY,
    14 * DAY,
    30 * DAY,
    90 * DAY,
    365 * DAY,
    1825 * DAY,
    3650 * DAY,
)
_ENOUGH_STEPS = 2000
_NEWEST_FILES = 1000


@dataclass(frozen=True)
class Proposal:
    source: Source
    window: timedelta
    as_of: datetime
    reading: Reading
    """The window that ends at that as-of."""


def newest_files(source: Source, memo: Memo | None = None) -> Surveyed:
    """A source's newest files, each with what it holds."""
    gatherer = Gatherer(Range(), memo)
    parts = gatherer.parts(source)[0]
    promised = sorted((part for part in parts if part.period), key=lambda part: part.period or ())
    parts = [part for part in parts if not part.period] + promised[-_NEWEST_FILES:]
    surveyed = [pair for pair in zip(parts, gatherer.surveys(parts, source), strict=True) if pair[1].chunks]
    if not surveyed:
        raise InputError(no_rows(source, Range()))
    if any(found.counting for _, found in surveyed):
        raise InputError(
            f"{source.uri} has no dates, and a nightly window needs them. Name their column with `time`, "
            "or run `tcdf discover` on it as it is."
        )
    return sorted(surveyed, key=lambda pair: pair[1].span or ())[-_NEWEST_FILES:]


def last_as_of(files: Surveyed, window: timedelta) -> datetime:
    """Just after the newest row: at midnight, unless the window is short. A stamp years ahead is a stray."""
    ends = [end for _, found in files for chunk in found.chunks for end in (chunk.first, chunk.last)]
    last = max((end for end in ends if end < time.time() * SECOND + 3650 * DAY), default=min(ends))
    unit = DAY if window >= timedelta(days=7) else SECOND
    return datetime.fromtimestamp((last // unit + 1) * unit // SECOND, UTC)


def propose(source: Source) -> Proposal:
    """What the user gave is kept."""
    files, given = newest_files(source), source.model_dump(exclude_unset=True)
    newest = files[-1][1]
    given = {"time": newest.time} | ({} if newest.numeric or source.value else {"aggregate": "count"}) | given
    source = Source.of(shape_of(lay_out(files, Source.of(given))) | given)
    gatherer = Gatherer(Range(end=microseconds(last_as_of(files, timedelta(0)))))
    layout = gatherer.with_roles(lay_out(files, source))
    [grid] = common_grids([(source.step, gatherer.stamps(layout))], [Grid(1, zone=layout.zone or "UTC")])
    window = timedelta(microseconds=_window(grid))
    as_of = last_as_of(files, window) + source.delay
    reading = read_window(source, as_of, window)
    if reading.unmatched:
        raise InputError("\n".join(reading.unmatched.values()))
    return Proposal(source, window, as_of, reading)


def _window(grid: Grid) -> int:
    """Two weeks, which show a weekly cycle twice, unless they hold too few steps or very many."""
    if _ENOUGH_STEPS <= 14 * DAY // grid.step <= 25_000:
        return 14 * DAY
    return next((window for window in _WINDOWS if window // grid.step >= _ENOUGH_STEPS), _WINDOWS[-1])
