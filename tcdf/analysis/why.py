"""`tcdf.why`: the root causes of a period."""

from collections.abc import Mapping
from typing import Any, Unpack

from tcdf.analysis.diagnosis import Diagnosis
from tcdf.analysis.period import When
from tcdf.analysis.question import pose
from tcdf.analysis.ranking import diagnose
from tcdf.discovery.settings import DiscoverOptions
from tcdf.lake.options import Columns, Rules, SourceOptions


class WhyOptions(SourceOptions, DiscoverOptions, total=False):
    """The options of `tcdf.read`, but for its `start` and `end`, and those of `tcdf.discover`."""

    entity: str | None
    series: Columns
    value: Columns
    step: Any
    aggregate: Rules
    across: Rules
    derived: Mapping[str, str] | None
    max_lag: int | str | None
    method: str
    seed: int


def why(
    data: Any,
    start: When,
    end: When | None = None,
    target: str | None = None,
    reference: Any = None,
    time: Columns = None,
    **options: Unpack[WhyOptions],
) -> Diagnosis:
    """Rank the series that left what their own causes predict in a period.

    Parameters
    ----------
    data
        Whatever `tcdf.read` takes; or a config file, whose stored run and lake are then used.
    start, end
        Both are included, and a date is its whole day. Without `end`, the period is the day or the step of
        `start`. Data without times takes step numbers.
    target
        A series whose deviation is to be split among its origins.
    reference
        Normal data, a graph, or a store. Without one, the data outside the period is taken as mostly normal.
    time
        The time column. Inferred where one is clear.
    **options
        Those of `tcdf.read` and of `tcdf.discover`.

    Returns
    -------
    Diagnosis
        `.causes` has a row for each series, likeliest root cause first. Its `contribution` is in the target's
        units, as a mean over the period, and adds up to `.deviation`. It prints as a short table, and
        `.plot()` draws it.

    Examples
    --------
    >>> found = why(figures, "2026-06-23", target="revenue")  # doctest: +SKIP
    >>> found.causes[["series", "contribution", "path"]].head(3)  # doctest: +SKIP
    """
    given = {key: value for key, value in {"time": time, **options}.items() if value is not None}
    return diagnose(pose(data, start, end, reference, given), None if target is None else str(target))
