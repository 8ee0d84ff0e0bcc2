"""`tcdf tune`, and `tcdf forecast` from what it writes."""

import pandas as pd
import pytest
from click.testing import CliRunner

import tcdf
from tcdf.cli.main import main
from tcdf.planted import Link, System, as_metrics
from tcdf.store.loading import open_run
from tcdf.store.run import write_run


def run(line):
    return CliRunner().invoke(main, line.split())


@pytest.fixture
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    system = System({"load": 0.5, "=cpu": 0.3}, [Link("load", "=cpu", 2, 1.0)])
    frame = as_metrics(system.simulate(1500, 0), 0, gaps=0)
    frame.to_parquet("data.parquet")
    (tmp_path / "links.csv").write_text("cause,effect\nload,=cpu\n=cpu,load\n")
    return frame


def test_tune_then_forecast(frame):
    result = run("tune data.parquet --links links.csv --max-lag 20min --out tuned")
    assert "1 of 2 links are significant" in result.output
    expected = tcdf.tune(frame, pd.read_csv("links.csv"), max_lag=4, search="grid")
    pd.testing.assert_frame_equal(tcdf.Tuned.from_files(open_run("tuned")).links, expected.links)

    result = run("forecast tuned data.parquet --steps 2 --target =cpu --out all.parquet")
    assert result.output.count("=cpu") == 2 and "2026-01-06 05:05" in result.output
    table = tcdf.forecast("tuned", frame, targets=["=cpu"], steps=2)
    pd.testing.assert_frame_equal(pd.read_parquet("all.parquet"), table, check_dtype=False)
    assert run("forecast tuned data.parquet --out all.csv").exit_code == 0
    assert set(pd.read_csv("all.csv")["series"]) == {"'=cpu", "load"}


def test_forecast_takes_a_plan_as_numbers_or_as_a_file(frame, tmp_path):
    write_run("tuned", tcdf.tune(frame, [("load", "=cpu")], max_lag=4, search="grid").files())
    plan = frame["load"].tail(3).shift(3, "5min")
    plan.tz_localize(None).to_csv("plan.csv")
    expected = tcdf.forecast("tuned", frame, planned={"load": plan})
    for planned in ("plan.csv", "load=" + ",".join(map(str, plan))):
        result = run(f"forecast tuned data.parquet --planned {planned} --out all.parquet")
        assert result.output.count("=cpu") == 3
        pd.testing.assert_frame_equal(pd.read_parquet("all.parquet"), expected, check_dtype=False)
    assert "is neither" in run("forecast tuned data.parquet --planned load=much").output


def test_the_commands_take_events(frame):
    events = ["--events", "{deploy: [2026-01-02T10:00, 2026-01-04T10:00]}"]
    for line in ("tune data.parquet --max-lag 3 --out tuned", "forecast tuned data.parquet"):
        assert CliRunner().invoke(main, [*line.split(), *events]).exit_code == 0
    assert list(tcdf.Tuned.from_files(open_run("tuned")).setup.events) == ["deploy"]


def test_forecast_reads_a_configs_lake_up_to_the_as_of(frame, write_config):
    config = write_config(source={"uri": "data.parquet", "time": "time"}, window="1d")
    tuned = tcdf.tune(frame, [("load", "=cpu")], max_lag=4, search="grid")
    write_run("graphs/runs/20260104T000000Z-001-000000", tuned.files())
    assert run(f"forecast {config} --as-of 2026-01-05").output.count("2026-01-05 00:00:00") == 2


def test_a_stored_graph_gives_the_links_and_is_never_overwritten(frame):
    write_run("graph", tcdf.discover(frame, max_lag=3).files())
    assert "load   =cpu" in run("tune data.parquet --links graph").output
    assert "holds a graph" in run("tune data.parquet --links graph --out graph").output
    assert "no tuned models" in run("forecast graph data.parquet").output


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tune tcdf.yaml --model mlp", "--model does not go with a config"),
        ("tune data.parquet --as-of 2026-01-01", "goes with a config"),
        ("tune data.parquet --links missing.csv", "no file missing.csv"),
        ("tune data.parquet --links data.parquet", "columns cause and effect"),
        ("forecast tuned data.parquet --out data.parquet", "would overwrite"),
        ("forecast tuned data.parquet --out table.xlsx", ".parquet or .csv"),
    ],
)
def test_a_wrong_call_names_its_cause(frame, line, message):
    result = run(line)
    assert result.exit_code != 0 and message in result.output
