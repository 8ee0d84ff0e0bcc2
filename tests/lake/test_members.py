"""Series whose rows come from several pods or hosts."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tcdf
from tcdf import InputError
from tcdf.lake.reading import read_panel

START = pd.Timestamp("2026-03-01")


def counter(pod, seconds, base=0.0, service="web"):
    """A pod that serves one request a second."""
    seconds = np.asarray(seconds)
    times = START + pd.to_timedelta(seconds, "s")
    return pd.DataFrame({"time": times, "service": service, "pod": pod, "value": base + seconds * 1.0})


def rate(rows, **options):
    return tcdf.read(rows, series="service", aggregate="rate", **options)["web"]


@pytest.mark.parametrize("offset", [0, 7, 30])
@pytest.mark.parametrize("step", [None, "5min"])
def test_pods_counters_add_up(offset, step):
    seconds = np.arange(0, 7200, 60)
    rows = pd.concat([counter("a", seconds), counter("b", seconds + offset, 1e6)])
    assert set(rate(rows, step=step).dropna()) == {2}
    assert set(rate(rows, step=step, across="mean").dropna()) == {1}
    assert set(rate(rows, step=step, across={"w*": "count"}).dropna()) == {2}


@pytest.mark.parametrize("step", ["1min", "5min"])
def test_a_missed_scrape_and_a_replaced_pod_leave_the_sum_as_it_is(step):
    seconds = np.arange(0, 7200, 60)
    missed = counter("a", np.delete(seconds, [20, *range(70, 83)]), 5e5)
    old, new = counter("b", seconds[:43], 1e6), counter("c", seconds[43:], -seconds[42])
    np.testing.assert_allclose(rate(pd.concat([missed, old, new]), step=step)[1:], 2)


def test_a_pod_that_comes_with_a_history_makes_no_spike_and_an_outage_stays_a_gap():
    seconds = np.delete(np.arange(0, 1200, 60), 5)
    found = rate(pd.concat([counter("a", seconds), counter("b", seconds), counter("c", seconds[9:], 1e6)]))
    np.testing.assert_array_equal(found, [np.nan, *[2] * 4, np.nan, *[2] * 5, *[3] * 9])


def test_a_pod_that_missed_the_first_scrape_makes_a_gap_and_no_dip():
    seconds = np.arange(0, 300, 60)
    found = rate(pd.concat([counter("a", seconds), counter("b", seconds[1:], 1e6)]))
    np.testing.assert_array_equal(found, [np.nan, np.nan, 2, 2, 2])


@given(st.integers(0, 10_000), st.sampled_from([60, 300, 3600]), st.booleans())
def test_rates_match_a_naive_sum_over_pods_whatever_the_resets_and_the_order(seed, step, shuffled):
    random, seconds = np.random.default_rng(seed), np.arange(0, 4 * 3600, 15)
    pods, expected = [], 0
    for pod in "abc":
        rises = pd.Series(random.poisson(40, len(seconds)))
        counts = rises.groupby((random.random(len(seconds)) < 0.01).cumsum()).cumsum()
        pods.append(counter(pod, seconds).assign(value=counts))
        seen = counts.diff().where(counts.diff() >= 0, counts)[1:]
        expected = expected + seen.groupby(seconds[1:] // step).mean() / 15
    rows = pd.concat(pods).sample(frac=1, random_state=0) if shuffled else pd.concat(pods)
    np.testing.assert_allclose(rate(rows, step=f"{step}s"), expected)


@pytest.mark.parametrize(
    ("aggregate", "across", "joined"),
    [
        ("mean", None, "mean"),
        ("max", None, "mean"),
        ("sum", None, "sum"),
        ("last", "sum", "sum"),
        ("median", "median", "median"),
    ],
)
def test_each_member_is_aggregated_over_time_first(aggregate, across, joined):
    rows = pd.concat(counter(f"p{wait}", np.arange(0, 3600, wait)) for wait in (10, 30, 60))
    rows["value"] = np.random.default_rng(0).normal(size=len(rows))
    own = rows.groupby([rows["time"].dt.floor("5min"), "pod"])["value"].agg(aggregate)
    found = tcdf.read(rows, series="service", step="5min", aggregate=aggregate, across=across)
    np.testing.assert_allclose(found["web"], own.groupby("time").agg(joined))


def test_the_text_of_events_tells_no_members_apart(events):
    labelled = events.assign(
        kind=np.random.default_rng(0).choice(["a", "b", "c"], len(events), p=[0.8, 0.1, 0.1])
    )
    options = {"series": "metric", "step": "6h", "aggregate": "p95"}
    pd.testing.assert_frame_equal(tcdf.read(labelled, **options), tcdf.read(events, **options))
    kinds = pa.array([{"kind": kind} for kind in labelled["kind"]], pa.map_(pa.string(), pa.string()))
    mapped = pa.table(events).append_column("labels", kinds)
    pd.testing.assert_frame_equal(tcdf.read(mapped, **options), tcdf.read(events, **options))
    assert not tcdf.read(labelled, members="kind", **options).equals(tcdf.read(events, **options))


def test_ids_dates_and_states_do_not_split_a_counter():
    seconds, random = np.arange(0, 3 * 86_400, 600), np.random.default_rng(0)
    rows = pd.concat([counter("a", seconds), counter("b", seconds, 1e6)], ignore_index=True)
    rows["scrape"], rows["day"] = rows.index.astype(str), rows["time"].dt.strftime("%F")
    rows["status"], rows["took"] = random.choice(["ok", "slow"], len(rows)), random.integers(0, 4, len(rows))
    assert set(rate(rows)[1:]) == {2}


@pytest.mark.parametrize("label", ["%A", "shift %u"])
def test_a_rotation_changes_neither_the_step_nor_a_maximum(label):
    days = pd.date_range("2026-01-01", periods=90)
    frame = pd.DataFrame({"x": np.random.default_rng(0).poisson(50, 90), "turn": days.strftime(label)}, days)
    assert tcdf.read(frame).shape == (90, 1)
    assert list(tcdf.read(frame, step="month", aggregate="max")["x"]) == list(frame["x"].resample("MS").max())


def test_columns_that_are_no_labels_are_left_out(hours):
    lists = pa.array([{"le": [1]}] * 9, pa.map_(pa.string(), pa.list_(pa.int8())))
    bands = pa.array(pd.cut(np.arange(9), 3))
    columns = {"time": hours(0, 9), "site": ["a"] * 9, "x": range(9), "lists": lists, "bands": bands}
    assert list(tcdf.read(pa.table(columns), series="site")) == ["a"]
    del columns["lists"]
    assert list(tcdf.read(pa.table(columns | {"le": np.arange(9.0)}), series="site")) == ["a/le", "a/x"]


def test_a_numbered_member_is_found_and_an_unlabelled_one_is_refused():
    rows = pd.concat([counter(0, np.arange(0, 900, 60)), counter(1, np.arange(0, 900, 60), 1e6)])
    assert set(rate(rows)[1:]) == {2}
    with pytest.raises(InputError, match=r"not one counter.*`members`"):
        rate(rows.drop(columns="pod"))


@pytest.mark.parametrize("path", ["pod={}/p.parquet", "{}/2026-03-01/p.parquet"])
def test_a_partition_or_a_folder_tells_members_apart(write, path):
    for pod, base in (("a", 0), ("b", 1e6)):
        lake = write(path.format(pod), counter(pod, np.arange(0, 900, 60), base).drop(columns="pod"))
    assert set(rate(lake)[1:]) == {2}


@pytest.mark.parametrize("kind", ["struct", "map", "pairs"])
@pytest.mark.parametrize("name", ["service", "labels.service"])
def test_labels_in_a_struct_or_a_map(write, kind, name):
    seconds = np.arange(0, 900, 60)
    rows = pd.concat([counter("a", seconds), counter("b", seconds, 1e6), counter("c", seconds, service="db")])
    records = rows[["service", "pod"]].to_dict("records")
    # A map's keys come in any order.
    mixed = [list(each.items())[:: 1 if place % 2 else -1] for place, each in enumerate(records)]
    labels = {
        "struct": pa.array(records),
        "map": pa.array(mixed, pa.map_(pa.string(), pa.string())),
        "pairs": pa.array([[{"name": key, "value": word} for key, word in each] for each in mixed]),
    }[kind]
    table = pa.table({"time": rows["time"], "labels": labels, "value": rows["value"]})
    for source in (table, pl.from_arrow(table), write("a.parquet", table, row_group_size=7)):
        assert tcdf.read(source, series=name, aggregate="rate").mean().to_dict() == {"db": 1, "web": 2}
        assert tcdf.read(source, series=name, aggregate="rate", where={"pod": "a"}).mean().to_dict() == {
            "web": 1
        }
        with pytest.raises(InputError, match="'servce'"):
            tcdf.read(source, series=["servce", "pod"])


def test_a_row_that_lacks_one_label_is_named_by_the_others(hours):
    rows = pd.DataFrame(
        {"time": hours(0, 3).repeat(2), "pod": ["a", None] * 3, "metric": ["cpu", "replicas"] * 3}
    )
    assert list(tcdf.read(rows.assign(value=1), series=["pod", "metric"])) == ["a/cpu", "replicas"]


@pytest.mark.parametrize("timed", [False, True])
def test_a_state_written_as_text_becomes_series_of_0_and_1(hours, timed):
    random = np.random.default_rng(0)
    modes = pd.Series(random.choice(["read", "write", "idle"], 200)).mask(np.arange(200) == 7)
    frame = pd.DataFrame(
        {"mode": modes, "pump": random.choice(["off", "on"], 200), "x": random.normal(size=200)}
    )
    frame = frame.assign(
        note=[f"row {row}" for row in range(200)], **({"time": hours(0, 200)} if timed else {})
    )
    panel = read_panel(frame)
    assert panel.states == {"mode": ("mode=idle", "mode=read", "mode=write"), "pump": ("pump=on",)}
    np.testing.assert_array_equal(
        panel.to_frame()["mode=read"], (modes == "read").mask(modes.isna()).astype(float)
    )
    summed = tcdf.read(frame, step="4h" if timed else 4, aggregate="sum", exclude="mode")
    assert list(summed) == ["x", "pump=on"]
    expected = (
        frame.assign(pump=frame["pump"] == "on").groupby(frame.index // 4).agg({"x": "sum", "pump": "mean"})
    )
    np.testing.assert_allclose(summed, expected)
    assert list(tcdf.read(frame, value=["x", "pump"])) == ["x", "pump=on"]
