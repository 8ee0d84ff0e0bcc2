import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tcdf
from tcdf import InputError
from tcdf.lake.reading import ReadOptions, read_panel, take_read_options
from tcdf.lake.settings import Source


def naive(events, step, aggregate):
    ordered = events.sort_values(["time", "value"])
    cells = ordered.groupby([ordered["time"].dt.floor(step), "metric"])["value"]
    return cells.agg(math.fsum if aggregate == "sum" else aggregate).unstack().asfreq(step).astype(float)


@pytest.mark.parametrize("aggregate", ["mean", "sum", "min", "max", "count", "last", "median"])
@pytest.mark.parametrize("step", ["1min", "6h"])
def test_unsorted_events_match_pandas(events, aggregate, step):
    events = events.drop_duplicates(["time", "metric"])
    frame = tcdf.read(events, series="metric", step=step, aggregate=aggregate)
    expected = naive(events, step, aggregate)
    assert list(frame.index) == list(expected.index)
    np.testing.assert_allclose(frame, expected, rtol=1e-11 if aggregate in ("mean", "median") else 0)


@pytest.mark.parametrize("aggregate", ["mean", "first", {"cpu": "p95", "*": "rate"}])
def test_the_panel_depends_on_neither_row_order_nor_file_layout(events, write, aggregate):
    options = {"series": "metric", "step": "1h", "aggregate": aggregate}
    for shard, rows in events.sample(frac=1, random_state=1).groupby(lambda row: row % 7):
        lake = write(f"{shard}.parquet", rows[["value", "time", "metric"]], row_group_size=900)
    assert read_panel(lake, **options).fingerprint() == read_panel(events, **options).fingerprint()


@given(st.lists(st.floats(1e-6, 1e6) | st.floats(-1e6, -1e-6), min_size=1, max_size=40))
def test_a_sum_is_the_exact_sum_rounded_once(values):
    frame = pd.DataFrame({"time": pd.Timestamp("2026-03-01"), "x": values})
    assert tcdf.read(frame, step="1h", aggregate="sum", missing=[])["x"].item() == math.fsum(values)


def test_every_kind_of_table_gives_one_frame(hours, tmp_path):
    frame = pd.DataFrame({"time": hours(0, 5), "b": np.arange(5.0), "a": np.arange(5) ** 2, "note": "ok"})
    frame.to_csv(tmp_path / "a.csv.gz")
    frame.to_csv(tmp_path / "a.tsv", sep="\t", index=False)
    frame.to_parquet(tmp_path / "a[1].parquet")
    polars = pl.from_pandas(frame)
    tables = [
        frame,
        frame[::-1].set_index("time"),
        pa.table(frame),
        polars,
        polars.lazy(),
        frame.to_dict("list"),
    ]
    paths = [tmp_path / "a.csv.gz", tmp_path / "a.tsv", tmp_path / "a[1].parquet", f"{tmp_path}/*.parquet"]
    for source in [*tables, *paths]:
        read = tcdf.read(source)
        assert list(read.index) == list(frame["time"])
        assert list(read.to_dict("list").items()) == [("b", [0, 1, 2, 3, 4]), ("a", [0, 1, 4, 9, 16])]
        assert read.attrs["left_out"] == ["note"]
        assert tcdf.read(source, where={"note": "ok"}, series="note", value="a")["ok"].sum() == 30


def test_without_a_time_rows_are_steps():
    panel = read_panel(np.arange(8.0).reshape(4, 2))
    assert (panel.names, panel.step, list(panel.index)) == (("0", "1"), None, [0, 1, 2, 3])
    np.testing.assert_array_equal(panel.values, [[0, 2, 4, 6], [1, 3, 5, 7]])


def test_several_labels_and_values_name_a_series(hours):
    frame = pd.DataFrame(
        {
            "time": hours(0, 2).repeat(2),
            "host": ["a", "a/b"] * 2,
            "disk": ["b/c", "c"] * 2,
            "read": [1, 2, 3, 4],
        }
    )
    assert tcdf.read(frame, series=["host", "disk"]).to_dict("list") == {'"a/b"/c': [2, 4], 'a/"b/c"': [1, 3]}
    both = tcdf.read(frame.assign(write=0), series="disk", include="c/*")
    assert both.to_dict("list") == {"c/read": [2, 4], "c/write": [0, 0]}


def test_entities_follow_one_another_each_over_its_own_time():
    frame = pd.DataFrame({"run": [10, 2, 10, 2, 2], "step": [501, 0, 500, 1, 3], "x": [1.0, 2, 3, 4, 5]})
    read = tcdf.read(frame, time="step", entity="run")
    assert list(read.index) == [(2, 0), (2, 1), (2, 2), (2, 3), (10, 500), (10, 501)]
    np.testing.assert_array_equal(read["x"], [2, 4, np.nan, 5, 3, 1])
    assert list(read_panel(read).starts) == [0, 4]
    assert list(tcdf.read(frame[["run", "x"]], entity="run")["x"]) == [2, 4, 5, 1, 3]


@pytest.mark.parametrize("freq", ["5min", "B", "MS", "W", "30D", "YS"])
@pytest.mark.parametrize("entity", [None, "host"])
def test_what_read_gives_reads_as_itself(freq, entity):
    times = pd.date_range("1996-03-04", periods=40, freq=freq, tz="Europe/Rome")
    frame = pd.DataFrame({"when": times, "host": "a", "x": np.arange(40.0)}).drop([7, 8])
    once = tcdf.read(frame, entity=entity)
    assert list(once.index.get_level_values(-1)) == list(times)
    pd.testing.assert_frame_equal(tcdf.read(once), once)


def test_rows_that_share_a_stamp_are_not_merged_unasked(hours):
    frame = pd.DataFrame({"time": hours(0, 3).repeat(2), "metric": ["a", "b"] * 3, "value": range(6)})
    with pytest.raises(InputError, match=r"\(metric\?\) under `series` or `entity`"):
        tcdf.read(frame)
    assert list(tcdf.read(frame, aggregate="sum")["value"]) == [1, 5, 9]
    with pytest.raises(InputError, match=r"\(run\?\)"):
        tcdf.read(frame.drop(columns="metric").assign(run=[1, 2] * 3))
    alone = tcdf.read(frame.drop(columns="metric"))
    assert (list(alone["value"]), len(alone.attrs["notes"])) == ([0.5, 2.5, 4.5], 1)


@pytest.mark.parametrize(
    ("where", "total"),
    [
        ({"region": "eu"}, 1 + 2),
        ({"region": ["us", None]}, 4 + 8),
        ({"region": {"!=": "eu"}}, 4 + 8),
        ({"status": {">=": 400, "<": 500.5}}, 2 + 4),
        ({"region": "eu", "status": 200}, 1),
        ({"time": {">": "2026-03-01 01:00"}}, 4 + 8),
    ],
)
def test_row_filters(hours, where, total):
    columns = {"region": ["eu", "eu", "us", None], "status": [200, 404, 500, 503], "x": [1, 2, 4, 8]}
    frame = pd.DataFrame({"time": hours(0, 4), **columns})
    assert tcdf.read(frame, where=where, step="1d", aggregate="sum")["x"].item() == total


def test_include_exclude_and_aggregate_take_names_and_patterns(hours):
    frame = pd.DataFrame({"time": hours(0, 2), "cpu_a": [1, 3], "cpu_b": 0, "hits [1/s]": [1, 3], "mem": 0})
    options = {"include": ["cpu*", "hits [1/s]"], "exclude": "*_b", "aggregate": {"hits*": "sum"}}
    assert tcdf.read(frame, step="2h", **options).to_dict("list") == {"cpu_a": [2], "hits [1/s]": [4]}
    with pytest.raises(InputError, match=r"'men', which is no series. Did you mean 'mem'"):
        tcdf.read(frame, aggregate={"men": "sum"})


@pytest.mark.parametrize("setting", ["zero", "include", "exclude"])
@pytest.mark.parametrize("is_long", [False, True])
def test_a_misspelt_series_is_an_error(hours, setting, is_long):
    frame = pd.DataFrame({"time": hours(0, 3), "errors": 1, "cpu[0]": 2, "cpu0": 3})
    options = {"source": frame.melt("time"), "series": "variable"} if is_long else {"source": frame}
    with pytest.raises(InputError, match=f"`{setting}` names 'erors'.*Did you mean 'errors'"):
        tcdf.read(**options, **{setting: ["cpu0", "erors"]}, start="2026-03-01", end="2026-03-02")
    assert set(tcdf.read(**options, exclude="cpu[0]")) == {"errors", "cpu0"}


def test_the_typed_options_are_the_settings():
    assert {*ReadOptions.__annotations__, "uri", "time", "entity"} == {*Source.model_fields, "start", "end"}
    options = {"step": "1h", "max_lag": 3}
    assert (take_read_options(options), options) == ({"step": "1h"}, {"max_lag": 3})


def test_events_are_counted_and_an_empty_step_may_mean_zero(hours):
    frame = pd.DataFrame({"time": hours(0, 3)[[0, 0, 2, 2]], "kind": ["error", "error", "error", "login"]})
    read = tcdf.read(frame, series="kind", step="1h", aggregate="count", zero="error")
    np.testing.assert_array_equal(read.T, [[2, 0, 1], [np.nan, np.nan, 1]])


def test_a_counter_becomes_a_rate_across_resets_and_files(write):
    times = pd.date_range("2026-03-01", periods=60, freq="1min")
    counts = np.r_[np.arange(23), np.arange(1, 38)] * 120.0
    for shard in range(3):
        lake = write(f"{shard}.parquet", {"time": times[shard::3], "bytes": counts[shard::3]})
    assert list(tcdf.read(lake, step="5min", aggregate="rate")["bytes"]) == [2] * 12
    np.testing.assert_array_equal(tcdf.read(lake, aggregate="rate")["bytes"], [np.nan] + [2] * 59)


def test_sources_join_at_the_slowest_step(hours, write):
    fast = pd.DataFrame(
        {"x": np.arange(12.0)}, pd.date_range("2026-03-01", periods=12, freq="15min", tz="UTC")
    )
    lake = write("a.parquet", {"ts": hours(1, 4).as_unit("s").asi8, "x": [7, 8, 9]})
    frame = tcdf.read([fast, {"uri": lake, "prefix": "slow_"}])
    assert list(frame.index) == list(hours(0, 4).tz_localize("UTC"))
    np.testing.assert_array_equal(frame[["x", "slow_x"]].T, [[1.5, 5.5, 9.5, np.nan], [np.nan, 7, 8, 9]])
    with pytest.raises(InputError, match="prefix"):
        tcdf.read([fast, lake])


def test_each_source_keeps_its_own_days():
    days = pd.date_range("2026-03-01", periods=4)
    zones = {"ny": "America/New_York", "tokyo": "Asia/Tokyo", "naive": None}
    frame = tcdf.read(
        [pd.DataFrame({name: range(4)}, days.tz_localize(zone)) for name, zone in zones.items()]
    )
    assert frame.to_dict("list") == {name: [0, 1, 2, 3] for name in zones}


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-30], lambda data: b"", lambda data: data[:20] + bytes(90) + data[110:]]
)
def test_a_damaged_file_is_named(write, hours, damage):
    write("good.parquet", {"time": hours(0, 50), "x": np.arange(50.0)})
    lake = write("bad.parquet", {"time": hours(50, 99), "x": np.arange(49.0)}, write_page_checksum=True)
    (lake / "bad.parquet").write_bytes(damage((lake / "bad.parquet").read_bytes()))
    with pytest.raises(InputError, match=r"bad\.parquet cannot be read"):
        tcdf.read(lake)


@pytest.mark.parametrize("stray", ["1970-01-01", "2999-01-01"])
@pytest.mark.parametrize("freq", ["1s", "1h", "1D"])
def test_a_stray_stamp_is_refused_and_a_range_avoids_it(stray, freq):
    times = pd.date_range("2026-03-01", periods=300, freq=freq, unit="us").insert(9, pd.Timestamp(stray))
    frame = pd.DataFrame({"time": times, "x": np.arange(301.0)})
    with pytest.raises(InputError, match=f"{stray[:4]}.*start= and end="):
        tcdf.read(frame)
    assert len(tcdf.read(frame, start="2026-01-01", end="2028-01-01")) == 300


@pytest.mark.parametrize("count", [9_000, 60_000])
def test_an_id_as_the_series_name_is_refused(count):
    times = pd.date_range("2026-03-01", periods=count, freq="1min")
    frame = pd.DataFrame({"time": times, "id": np.arange(count).astype(str), "x": 1.0})
    with pytest.raises(InputError, match="Is an id among"):
        tcdf.read(frame, series="id", step="1min")


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("no/such/folder", {}, "does not exist"),
        (np.zeros(5), {}, "is no table"),
        (pd.DataFrame({"x": []}), {}, "no rows"),
        (pd.DataFrame({"x": ["a"]}), {}, "No column holds numbers"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), {}, "Two columns are called 'x'"),
        (pd.DataFrame({"stamp": [1, 2], "x": 1}), {"time": "stmp"}, "Did you mean 'stamp'"),
        (pd.DataFrame({"x": [1, 2]}), {"step": "5min"}, "whole number"),
        (pd.DataFrame({"x": [1, 2]}), {"agregate": "sum"}, "Did you mean 'aggregate'"),
        (pd.DataFrame({"x": [1, 2]}), {"aggregate": {"x": "avg"}}, "'avg' is not one of mean, sum"),
        (pd.DataFrame({"x": [1, 2]}), {"where": {"x": "high"}}, "`where` compares"),
    ],
)
def test_bad_input_names_its_cause(source, options, message):
    with pytest.raises(InputError, match=message):
        tcdf.read(source, **options)
