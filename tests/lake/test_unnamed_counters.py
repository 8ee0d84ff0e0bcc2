from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import tcdf
from tcdf.lake.settings import Source
from tcdf.lake.window import read_window

TIMES = pd.date_range("2026-03-01", periods=100, freq="1min", tz="UTC")


def pods(*lives):
    load = np.random.default_rng(0).uniform(size=100)
    return pd.concat(
        pd.DataFrame({"time": TIMES[life], "pod": f"web-{pod}", "metric": metric, "value": values})
        for pod, life in enumerate(lives)
        for metric, values in [("served_total", 60.0 * np.arange(len(TIMES[life]))), ("load", load[life])]
    )


def test_counters_of_pods_that_come_and_go_are_not_averaged_unasked():
    rows = pods(slice(None), slice(40, 80))
    for options in ({}, {"aggregate": {"load": "max"}}):
        with pytest.raises(tcdf.InputError, match=r'count up in served_total, .*\{"\*_total": rate\}'):
            tcdf.read(rows, series="metric", **options)
    assert tcdf.read(rows, series="metric", aggregate={"*_total": "rate"})["served_total"].iloc[50] == 2
    for options in ({"aggregate": "mean"}, {"across": {"*_total": "mean"}}):
        assert tcdf.read(rows, series="metric", **options)["served_total"].iloc[50] == 60 * (50 + 10) / 2


def test_counters_whose_mean_cannot_jump_are_read():
    assert tcdf.read(pods(slice(None), slice(None)), series="metric")["served_total"].iloc[50] == 3000
    assert len(tcdf.read(pods(slice(None), slice(40, 80)), series="metric", entity="pod")) == 140


def test_a_nightly_read_notes_them_and_goes_on(tmp_path):
    pods(slice(None), slice(40, 80)).to_parquet(tmp_path / "pods.parquet", index=False)
    source = Source(uri=str(tmp_path / "pods.parquet"), series=("metric",))
    reading = read_window(source, datetime(2026, 3, 2, tzinfo=UTC), timedelta(days=1))
    assert any("count up in served_total" in note for note in reading.notes)
