import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tcdf
from tcdf import InputError

TIMES = pd.date_range("2026-03-11 18:00", periods=40, freq="90min")


def read(x=None, options=None, **columns):
    rows = len(next(iter(columns.values())))
    return tcdf.read(pd.DataFrame({**columns, "x": np.arange(rows) if x is None else x}), **options or {})


@given(st.sampled_from([10, 60, 300, 420, 3600]), st.floats(0, 0.3), st.integers(0, 1000), st.booleans())
def test_jittered_samples_each_get_their_own_step(seconds, jitter, seed, step_given):
    random = np.random.default_rng(seed)
    present = np.r_[True, random.random(298) > 0.1, True]
    ticks = pd.date_range("2026-03-05", periods=300, freq=f"{seconds}s").floor(f"{seconds}s")
    times = ticks + pd.to_timedelta(random.uniform(-jitter, jitter, 300) * seconds, "s").round("ms")
    options = {"step": f"{seconds}s"} if step_given else {}
    frame = read(np.arange(300)[present], options, time=times[present])
    assert list(frame.index) == list(ticks)
    np.testing.assert_array_equal(frame["x"], np.where(present, np.arange(300), np.nan))


def test_series_sampled_at_their_own_offsets_share_a_grid():
    ticks = pd.date_range("2026-03-01", periods=50, freq="1min")
    times = ticks.repeat(3) + pd.to_timedelta([3, 25, 48] * 50, "s")
    frame = read(np.arange(50).repeat(3), {"series": "name"}, time=times, name=["a", "b", "c"] * 50)
    assert list(frame.index) == list(ticks)
    assert frame.to_dict("list") == {name: list(range(50)) for name in "abc"}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("series", ["name", None])
def test_no_offset_within_the_step_loses_or_doubles_a_sample(seed, series):
    random, ticks = np.random.default_rng(seed), pd.date_range("2026-03-01", periods=200, freq="5min")
    offsets = np.r_[0, 150, 299, random.uniform(0, 300, 9)]
    times = ticks.repeat(12) + pd.to_timedelta(np.tile(offsets, 200) + random.normal(0, 2, 2400), "s")
    frame = read(1, {"series": series, "aggregate": "sum"}, time=times, name=list("abcdefghijkl") * 200)
    assert frame.sum().sum() == 2400
    assert (frame[1:-1] == (1 if series else 12)).all(axis=None)


def test_a_month_written_as_a_number_is_the_time_and_a_duration_is_seconds():
    frame = read(month=[202511, 202512, 202601, 202602], took=pd.to_timedelta([1, 2, 3, 1500], "ms"))
    assert list(frame.index) == list(pd.date_range("2025-11-01", periods=4, freq="MS"))
    assert frame.to_dict("list") == {"took": [0.001, 0.002, 0.003, 1.5], "x": [0, 1, 2, 3]}


def test_events_have_no_step_of_their_own(events):
    with pytest.raises(InputError, match="Set `step`"):
        tcdf.read(events, series="metric")


def test_series_of_two_cadences_meet_at_the_slower():
    fast, slow = (pd.date_range("2026-03-01", "2026-03-01 00:59", freq=freq) for freq in ("1min", "5min"))
    frame = read(None, {"series": "name"}, time=fast.append(slow), name=["fast"] * 60 + ["slow"] * 12)
    assert frame.to_dict("list") == {"fast": list(range(2, 60, 5)), "slow": list(range(60, 72))}


@pytest.mark.parametrize(
    "columns",
    [
        {"when": TIMES.strftime("%Y-%m-%dT%H:%M:%S")},
        {"when": TIMES.strftime("%d/%m/%Y %H:%M")},
        {"when": TIMES.strftime("%m/%d/%y %I:%M %p")},
        {"when": TIMES.strftime("%d.%m.%Y %H:%M:%S,000")},
        {"when": TIMES.strftime("%Y/%m/%d %H:%M").str.replace(" 00:00", "")},
        {"when": TIMES.strftime("%d %b %Y %H:%M")},
        {"when": TIMES.strftime("%B %d, %Y, %H:%M")},
        {"time": TIMES.strftime("%Y%m%d%H%M").astype(int)},
        {"time": TIMES.as_unit("s").asi8.astype(float)},
        {"event_time_ms": TIMES.as_unit("ms").asi8},
        {"timestamp": TIMES.as_unit("s").asi8.astype(str)},
        {"Date": TIMES.strftime("%d/%m/%Y"), "Time": TIMES.strftime("%H.%M.%S")},
        {"day": TIMES.date, "clock": TIMES.time},
        {"date": TIMES.normalize(), "time": TIMES.strftime("%H:%M")},
        {"date": TIMES.date, "hour": TIMES.hour + TIMES.minute / 60},
        {"date": TIMES.date, "recorded": TIMES},
        {"time": TIMES, "ingested_at": TIMES[-1]},
        {unit: getattr(TIMES, unit) for unit in ("year", "month", "day", "hour", "minute")},
    ],
    ids=lambda columns: " ".join(str(np.ravel(column)[0]) for column in columns.values()),
)
def test_each_spelling_of_time_is_found_and_read(columns):
    frame = read(**columns)
    assert list(frame.index) == list(TIMES)
    assert frame.to_dict("list") == {"x": list(range(40))}


def test_text_with_changing_offsets_is_one_clock():
    times = pd.date_range("2026-10-25", periods=6, freq="h", tz="Europe/Rome")
    for text in (times.map(pd.Timestamp.isoformat), times.strftime("%d.%m.%Y %H:%M %z")):
        assert list(read(time=text).index) == list(times)


@pytest.mark.parametrize(
    ("columns", "message", "options"),
    [
        ({"when": ["01/02/2026", "02/02/2026"]}, "day or the month", {"date_format": "%d/%m/%Y"}),
        ({"when": ["26-02-01", "26-02-02"]}, "day or the month", {"date_format": "%y-%m-%d"}),
        ({"date": [46054, 46055]}, "spreadsheet", {"date_format": "excel"}),
        (
            {"opened": pd.date_range("2026-02-01", periods=2), "closed": TIMES[:2]},
            "'closed'",
            {"time": "opened"},
        ),
    ],
)
def test_ambiguous_time_stops_and_a_setting_settles_it(columns, message, options):
    with pytest.raises(InputError, match=f"{message}.*Set `{next(iter(options))}`"):
        read(**columns)
    assert list(read(None, options, **columns).index) == list(pd.date_range("2026-02-01", periods=2))


def test_a_stamp_that_is_no_date_is_named():
    with pytest.raises(InputError, match="'2026-02-30' is not a date"):
        read(time=["2026-02-27", "2026-02-28", "2026-02-30"])


def test_numbers_that_are_no_epoch_count_steps():
    np.testing.assert_array_equal(read(time=[10, 20, 40])["x"], [0, 1, np.nan, 2])
    assert list(read(time=np.arange(4) * 0.1).index) == [0, 0.1, 0.2, 0.3]
    assert list(read(None, {"step": 2, "aggregate": "sum"}, step=range(4))["x"]) == [1, 5]
    assert list(read(T=[20.5, 19, 23, 21], time_ms=[5, 3, 9, 4])) == ["T", "time_ms", "x"]


def test_a_measurement_called_time_is_not_taken_for_the_time():
    with pytest.raises(InputError, match="could be the time or a series"):
        read(time=[12, 7, 12, 30])
    assert list(read(None, {"time": []}, time=[12, 7, 12, 30])["time"]) == [12, 7, 12, 30]


@pytest.mark.parametrize("kind", [pa.timestamp("s"), pa.timestamp("ns", "UTC"), pa.date32(), pa.date64()])
def test_a_footers_stamps_are_read_in_their_own_unit(write, kind):
    days = pa.array(pd.date_range("2026-03-01", periods=6)).cast(kind)
    lake = write("a.parquet", {"time": days, "x": range(6)}, row_group_size=2)
    assert list(tcdf.read(lake, start="2026-03-02", end="2026-03-05")["x"]) == [1, 2, 3]


def test_business_days_have_no_weekends_and_a_holiday_is_a_gap():
    days = pd.bdate_range("2026-03-02", periods=15)
    frame = read(date=days.delete(7).date)
    assert list(frame.index) == list(days)
    assert list(frame.index[frame["x"].isna()]) == [days[7]]
    assert len(read(None, {"step": "1d"}, date=days)) == 19


def test_days_follow_the_zone_across_daylight_saving():
    times = pd.date_range("2026-03-28", "2026-03-31", freq="h", tz="Europe/Rome", inclusive="left")
    frame = read(
        1, {"step": "1d", "aggregate": "sum", "timezone": "Europe/Rome"}, time=times.tz_convert("UTC")
    )
    assert list(frame["x"]) == [24, 23, 24]
    assert list(frame.index) == list(times.normalize().unique())


def test_hours_follow_a_zone_with_a_half_hour_offset():
    times = pd.date_range("2026-03-01", periods=12, freq="10min", tz="Asia/Kolkata")
    assert read(1, {"step": "1h", "aggregate": "sum"}, time=times)["x"].to_dict() == {
        times[0]: 6,
        times[6]: 6,
    }


def test_a_repeated_hour_in_no_order_is_a_reported_gap():
    times = pd.date_range("2026-10-25", periods=24, freq="15min", tz="Europe/Rome").tz_localize(None)
    order = np.random.default_rng(0).permutation(24)
    frame = read(order, {"timezone": "Europe/Rome"}, time=times[order])
    np.testing.assert_array_equal(frame["x"], np.r_[0:8, [np.nan] * 8, 16:24])
    assert frame.attrs["notes"][0].endswith("repeat an hour: 8 rows.")


def test_month_ends_are_months():
    frame = read(date=pd.date_range("2025-01-31", periods=14, freq="ME").delete(3))
    assert list(frame.index) == list(pd.date_range("2025-01-01", periods=14, freq="MS"))


def test_a_date_partition_gives_the_day(write):
    for day in (9, 10):
        lake = write(
            f"date=2026-03-{day:02}/a.parquet", {"clock": pa.array(["00:00", "12:00"]), "x": [day, -day]}
        )
    assert tcdf.read(lake)["x"].to_dict() == dict(
        zip(pd.date_range("2026-03-09", periods=4, freq="12h"), [9, -9, 10, -10], strict=True)
    )
