import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import tcdf
from tcdf.cli.main import main
from tcdf.planted import Link, System, as_metrics


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def data(tmp_path):
    frame = System(dict.fromkeys(["load", "cpu", "idle"], 0.0), [Link("load", "cpu", 2, 2.0)]).simulate(
        800, 0
    )
    as_metrics(frame, 0, cycles=0, trends=0)[["load", "idle", "cpu"]].to_parquet(tmp_path / "data.parquet")
    return tmp_path / "data.parquet"


@pytest.mark.parametrize(
    "options",
    [
        {"max_lag": "15min"},
        {"method": "paper", "epochs": 300, "optimiser": "rmsprop", "hidden_layers": 1, "seed": 3},
    ],
)
def test_discover_writes_the_librarys_graph_for_explain_and_evaluate(data, tmp_path, options):
    flags = [part for name, value in options.items() for part in (f"--{name.replace('_', '-')}", value)]
    assert run("discover", data, *flags, "--out", tmp_path / "out").exit_code == 0
    stored = pd.read_parquet(tmp_path / "out" / "edges.parquet")
    pd.testing.assert_frame_equal(stored, tcdf.discover(pd.read_parquet(data), **options).edges)

    assert run("explain", "load", "cpu", tmp_path / "out").output.startswith("load -> cpu: edge.")
    assert run("explain", "idle", "cpu", "--run", tmp_path / "out").output.startswith("idle -> cpu: no edge.")
    (tmp_path / "truth.csv").write_text("0,2,2\n")
    scores = json.loads(run("evaluate", tmp_path / "out", tmp_path / "truth.csv", "--json").output)
    assert scores["without self-loops"]["recall"] == scores["without self-loops"]["delay_accuracy"] == 1


def test_a_missing_path_is_a_short_message_and_writes_nothing(tmp_path):
    result = run("discover", tmp_path / "absent.parquet", "--out", tmp_path / "out")
    assert result.exit_code != 0
    assert "absent.parquet" in result.output
    assert not (tmp_path / "out").exists()


def test_predict_gives_each_series_mase(data, tmp_path):
    result = run("predict", data, "--epochs", 200, "--out", tmp_path / "predicted.parquet")
    assert "Mean MASE 0." in result.output
    assert pd.read_parquet(tmp_path / "predicted.parquet").shape == (160, 3)


def test_discover_names_identities_copies_and_counters(tmp_path):
    web, app, load, served = np.random.default_rng(0).gamma(9, size=(4, 400))
    frame = {
        "web": web,
        "app": app,
        "all": web + app,
        "load": load,
        "twin": 2 * load,
        "served": served.cumsum(),
    }
    pd.DataFrame(frame).to_parquet(tmp_path / "data.parquet")
    said = run("discover", tmp_path / "data.parquet", "--max-lag", 2).output
    assert "Identities: all = app + web\n" in said
    assert "the first has the edges: load ≈ twin\n" in said
    assert "increase in each step: served\n" in said


def test_knowledge_comes_from_files_and_placeholders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["web/load", "web/cpu", "db/load", "db/cpu"]
    links = [Link(*pair, 1, 1.0) for pair in (names[:2], names[2:], names[::2])]
    System(dict.fromkeys(names, 0.0), links).simulate(600, 0).to_parquet("data.parquet")
    (tmp_path / "calls.csv").write_text("cause,effect\nweb/load,db/load\n")
    (tmp_path / "tiers.csv").write_text("series,tier\ndb/*,1\nweb/*,2\n")

    def edges(*options):
        assert run("discover", "data.parquet", "--max-lag", 2, "--out", "out", *options).exit_code == 0
        found = tcdf.load("out").edges.query("cause != effect")
        return set(zip(found["cause"], found["effect"], strict=True))

    own, rule = {("web/load", "web/cpu"), ("db/load", "db/cpu")}, "{service}/load -> {service}/cpu"
    assert edges("--allowed", rule) == own
    assert edges("--allowed", rule, "--allowed", "calls.csv") == own | {("web/load", "db/load")}
    assert edges("--allowed", rule, "--required", "calls.csv") == own | {("web/load", "db/load")}
    assert edges("--tiers", "tiers.csv") == own
