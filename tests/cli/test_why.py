from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import tcdf
from tcdf.analysis.question import pose
from tcdf.cli.main import main
from tcdf.example import write_lake
from tcdf.store.runs import Store
from tests.known import CHAIN, linear

DAY = "2025-03-10"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A lake with a fault in b on DAY, a run from before it, and a run that has seen it."""
    folder = tmp_path_factory.mktemp("why")
    frame = linear(CHAIN, shocks=[("b", slice(68 * 24, 69 * 24), 5)]).tz_localize("UTC").shift(-365, "D")
    write_lake(frame, folder / "lake")
    (folder / "tcdf.yaml").write_text(
        "source: {uri: lake, time: time, delay: 2h}\nwindow: 60d\nstore: graphs\n"
    )
    for as_of, rows in ((DAY, frame[:"2025-03-09"]), ("2025-03-20", frame[["a", "other"]])):
        files = tcdf.discover(rows, max_lag=3).files()
        Store(folder / "graphs").publish(files, pd.Timestamp(as_of, tz="UTC"), as_of)
    frame.to_csv(folder / "data.csv")
    return folder


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def test_a_config_uses_the_run_before_the_period_and_reads_only_rows_near_it(folder, tmp_path):
    times = pose(folder / "tcdf.yaml", DAY, None, None, {}).panel.times
    assert [f"{time:%m-%d %H}" for time in times[[0, -1]]] == ["02-26 00", "03-11 00"]
    picture = tmp_path / "why.png"
    lines = run(
        "why", folder / "tcdf.yaml", "--from", DAY, "--target", "c", "--plot", picture
    ).output.splitlines()
    assert lines[0].startswith("From 2025-03-10 00:00 to 2025-03-10 23:00 UTC (24 rows), c averaged 95.")
    assert lines[2].startswith("b ")
    assert lines[2].endswith("b -> c")
    assert picture.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("reference", [None, "graphs", "tcdf.yaml"])
def test_data_needs_no_config(folder, reference):
    options = ["--reference", folder / reference] if reference else ["--max-lag", "3"]
    output = run(
        "why", folder / "data.csv", "--from", DAY, "--to", f"{DAY}T12:00", "--top", 1, *options
    ).output
    assert [line.split()[0] for line in output.splitlines()] == ["From", "series", "b"]


def test_a_run_without_mechanisms_is_made_up_for(folder):
    old = Path(__file__).parent.parent / "store" / "version-1"
    graph = tcdf.load(old)
    frame = linear(CHAIN, shocks=[("a", slice(1500, 1503), 20)])[["a", "b", "c"]].set_axis(
        graph.series, axis=1
    )
    frame.index = pd.date_range("2026-01-10", periods=len(frame), freq=graph.step)
    found = tcdf.why(frame, frame.index[1500], frame.index[1502], reference=old)
    assert found.causes["series"][0] == graph.series[0]
    assert "has no mechanisms" in found.notes[0]


def test_options_that_would_be_ignored_are_refused(folder):
    assert (
        "max_lag does not go with a config"
        in run("why", folder / "tcdf.yaml", "--from", DAY, "--max-lag", 3).output
    )


def test_data_and_runs_are_told_apart(folder):
    assert "holds runs, and no data" in run("why", folder / "graphs", "--from", DAY).output
    assert "Find its graph first" in run("what-if", folder / "data.csv", "a=1").output


def test_what_if_prints_each_series_reached(folder):
    lines = run("what-if", folder / "tcdf.yaml", "--as-of", DAY, "a=+10%").output.splitlines()
    assert [line.split()[0] for line in lines[:4]] == ["series", "a", "b", "c"]
    assert float(lines[2].split()[1]) == pytest.approx(16, rel=0.1)
    assert lines[4].startswith("The change in a leaves the range of the data")
    assert "nothing else is known to move" in run("what-if", folder / "graphs", "other=-1").output
    assert "is not a change" in run("what-if", folder / "graphs", "other").output
