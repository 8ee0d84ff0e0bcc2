from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from tcdf.cli.main import main
from tcdf.config import load_config
from tcdf.lake.window import read_window

TIMES = pd.date_range("2026-03-01", periods=600, freq="5min")
RANDOM = np.random.default_rng(0)
WIDE = pd.DataFrame({"at: #1": TIMES, "cpu": RANDOM.random(600), "state": RANDOM.choice(["ok", "warn"], 600)})
LONG = pd.DataFrame(
    {
        "time": TIMES.repeat(4),
        "host": list("aabb") * 600,
        "metric": ["cpu", "mem"] * 1200,
        "value": RANDOM.random(2400),
    }
).assign(unit=lambda rows: rows["metric"] + " unit", id=lambda rows: rows.index.astype(str))
EVENTS = LONG.assign(time=TIMES[0] + pd.to_timedelta(RANDOM.uniform(0, 2e5, 2400), "s"))
BY_HOST = ("a/cpu", "a/mem", "b/cpu", "b/mem")


@pytest.fixture
def init(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(main, ["init", *arguments])


@pytest.mark.parametrize(
    ("table", "names", "step"),
    [(WIDE, ("cpu", "state=warn"), "5min"), (LONG, BY_HOST, "5min"), (EVENTS, BY_HOST, "30min")],
    ids=["wide", "long", "events"],
)
def test_the_config_reads_the_lake(init, tmp_path, table, names, step):
    table.to_parquet(tmp_path / "my lake.parquet")
    result = init("my lake.parquet")
    assert result.exit_code == 0, result.output
    config = load_config("tcdf.yaml")
    reading = read_window(config.source, config.moment(result.output.split()[-1]), config.window)
    assert (reading.panel.names, str(reading.grid)) == (names, step)


def proposed(init, table, *options):
    pq.write_table(pa.table(table), "lake.parquet")
    result = init("lake.parquet", *options)
    assert result.exit_code == 0, result.output
    config = load_config("tcdf.yaml")
    reading = read_window(config.source, config.moment(result.output.split()[-1]), config.window)
    checked = CliRunner().invoke(main, ["check", "tcdf.yaml"])
    assert checked.exit_code == 0, checked.output
    return config.source[0], reading.panel.to_frame()


@pytest.mark.parametrize("names", [("service", "pod", "metric"), ("team", "worker", "kpi"), "map", "struct"])
def test_pods_are_members_counters_are_rates_and_gauges_without_a_pod_stay(init, names):
    parts = []
    for service in ("db", "web"):
        parts.append(
            pd.DataFrame({"time": TIMES, 0: service, 1: "", 2: "replicas", "value": RANDOM.poisson(3, 600)})
        )
        for pod in range(12):
            own = pd.DataFrame({"time": TIMES[pod // 2 * 100 :][:100], 0: service, 1: f"{service}-{pod}"})
            for metric, values in {
                "cpu": RANDOM.random(100),
                "served": RANDOM.poisson(9000, 100).cumsum(),
            }.items():
                parts.append(own.assign(value=values).join(pd.Series(metric, own.index, name=2)))
    rows = pd.concat(parts, ignore_index=True)
    labels = rows[[0, 1, 2]].set_axis(("job", "pod", "__name__") if isinstance(names, str) else names, axis=1)
    if isinstance(names, str):
        kind = pa.map_(pa.string(), pa.string()) if names == "map" else None
        labels = {"labels": pa.array(labels.to_dict("records"), kind)}
    source, frame = proposed(init, {"time": rows["time"], **dict(labels.items()), "value": rows["value"]})
    assert list(frame) == [f"{one}/{two}" for one in ("db", "web") for two in ("cpu", "replicas", "served")]
    assert source.aggregate == {"*/served": "rate"}
    np.testing.assert_allclose(frame["db/served"][1:], 60, rtol=0.05)


def test_a_log_of_events_is_averaged_and_counted_whatever_its_text(init):
    rides = pd.DataFrame(
        {
            "pickup": TIMES[0] + pd.to_timedelta(RANDOM.integers(0, 30 * 86_400, 6000), "s"),
            "fare": RANDOM.gamma(2, 6, 6000),
            "passengers": RANDOM.integers(1, 5, 6000),
            "VendorID": RANDOM.integers(1, 3, 6000),
            **{
                name: RANDOM.integers(0, size, 6000).astype(str)
                for name, size in {"from": 190, "to": 200}.items()
            },
            "payment": RANDOM.choice(["card", "cash"], 6000),
        }
    )
    source, frame = proposed(init, rides)
    assert (list(frame), source.step) == (["fare", "passengers", "count"], timedelta(hours=1))
    hourly = rides.set_index("pickup").resample("1h")
    np.testing.assert_allclose(frame[["fare", "count"]].T, [hourly["fare"].mean(), hourly.size()])


def test_a_log_without_numbers_is_counted_by_its_coarsest_label(init):
    source, frame = proposed(init, EVENTS[["time", "host", "id"]])
    assert (list(frame), source.zero) == (["a", "b"], ("*",))


def test_a_number_that_could_be_a_gap_is_suggested(init, tmp_path):
    proposed(init, WIDE.assign(level=np.where(np.arange(600) % 50, WIDE["cpu"][::-1], -9999)))
    assert "# missing: [-9999]" in (tmp_path / "tcdf.yaml").read_text()


def test_options_are_kept_and_each_commented_example_is_a_real_setting(init, tmp_path):
    LONG.to_parquet(tmp_path / "lake", partition_cols=["host"])
    options = ["--entity", "host", "--aggregate", "{cpu: max}", "--delay", "90min", "--out", "lake/tcdf.yaml"]
    assert init("lake", *options).exit_code == 0
    config = load_config("lake/tcdf.yaml")
    [source] = config.source
    assert (source.series, source.entity, source.aggregate) == (("metric",), "host", {"cpu": "max"})
    assert (source.delay, config.store) == (timedelta(minutes=90), str(tmp_path / "lake-graphs"))
    lines = (tmp_path / "lake/tcdf.yaml").read_text().splitlines()
    opened = [
        line.replace("# ", "") if line.split()[1:2] and line.split()[1][-1] == ":" else line for line in lines
    ]
    (tmp_path / "lake/all.yaml").write_text("\n".join(opened))
    assert load_config("lake/all.yaml").source[0].timezone == "Europe/Rome"


def test_nothing_is_overwritten_unasked(init, tmp_path):
    WIDE.to_csv(tmp_path / "a.csv")
    (tmp_path / "tcdf.yaml").write_text("mine")
    assert "--force" in init("a.csv").output
    assert "overwrite the data" in init("a.csv", "--out", "a.csv", "--force").output
    assert (tmp_path / "tcdf.yaml").read_text() == "mine"
    assert init("a.csv", "--force").exit_code == 0


def test_a_table_without_dates_gets_no_config(init, tmp_path):
    WIDE[["cpu"]].to_csv(tmp_path / "a.csv")
    assert "tcdf discover" in init("a.csv").output
    assert not (tmp_path / "tcdf.yaml").exists()
