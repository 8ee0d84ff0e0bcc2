from datetime import date

import numpy as np
import pandas as pd
import pytest

from tcdf.analysis.period import rows_of
from tcdf.errors import InputError
from tcdf.panel import Panel


def chosen(index, start, end=None, zone=None):
    rows = rows_of(Panel.from_frame(pd.DataFrame({"x": 1.0}, index)), start, end, zone)
    return np.flatnonzero(rows).tolist()


HOURS = pd.date_range("2026-03-28", periods=72, freq="h")


@pytest.mark.parametrize(
    ("start", "end", "rows"),
    [
        ("2026-03-29", None, range(24, 48)),
        (date(2026, 3, 28), date(2026, 3, 29), range(48)),
        ("2026-03-28T02:00", "2026-03-28T04:00", [2, 3, 4]),
        ("2026-03-28 02:30", None, [2]),
        (HOURS[24], None, [24]),
        (np.datetime64("2026-03-28T05:00"), None, [5]),
        ("2026-03-28T01:59:59", "2026-03-28T02:59:59", [2]),
        ("2026-03-28T03:00+02:00", None, [1]),
    ],
)
def test_both_ends_are_included(start, end, rows):
    assert chosen(HOURS, start, end) == list(rows)


def test_a_day_is_that_of_the_data_or_of_the_config():
    # Summer time begins on this day, which has 23 hours.
    day = list(range(23, 46))
    assert chosen(HOURS.tz_localize("UTC").tz_convert("Europe/Rome"), "2026-03-29") == day
    assert chosen(HOURS.tz_localize("UTC"), "2026-03-29", zone="Europe/Rome") == day


def test_a_date_finds_its_month():
    assert chosen(pd.date_range("2026-01-01", periods=12, freq="MS"), "2026-02-28") == [1]
    assert chosen(pd.date_range("2026-01-01", periods=12, freq="MS"), "2026-03-01") == [2]


def test_a_month_or_a_period_counts_whole():
    days = pd.date_range("2026-01-01", periods=120)
    assert chosen(days, "2026-02") == list(range(31, 59))
    assert chosen(days, pd.Period("2026Q1")) == list(range(90))
    with pytest.raises(InputError, match="is not a date"):
        chosen(days, "2026-13")


def test_rows_without_times_go_by_number():
    assert chosen(pd.RangeIndex(10), 3, "5") == [3, 4, 5]
    with pytest.raises(InputError, match="no times"):
        chosen(pd.RangeIndex(10), "2026-01-01")
