import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from tcdf.cli.main import main
from tcdf.errors import InputError
from tcdf.example.lake import write_example


def test_the_demo_ends_on_the_planted_cost_its_root_cause_and_the_report(
    prefect_server, tmp_path, monkeypatch
):
    monkeypatch.setenv("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    result = CliRunner().invoke(main, ["demo", "--out", str(tmp_path)], catch_exceptions=False)
    found, undirected = re.search(r"(\d+) were found, and (\d+) more", result.stdout).groups()
    assert (int(found) + int(undirected), int(found) >= 8) == (10, True)
    assert " 0 edges are false" in result.stdout
    assert result.stdout.count("no new alert") == 3
    alert = r"checkout/requests_total now adds ([\d.]+) to checkout/cpu_seconds_total, up from ([\d.]+\d)"
    assert list(map(float, re.search(alert, result.stdout).groups())) == pytest.approx([0.032, 0.02], rel=0.1)
    *_, cause, _, _, _, _, report = result.stdout.splitlines()
    assert cause.split()[0] == "checkout/cpu_seconds_total"
    assert Path(report.removeprefix("Report: ")).is_file()
    assert (tmp_path / "graphs/index.html").read_text().count("<td><a") == 4


def test_the_demo_replaces_only_its_own_folder(tmp_path):
    config = write_example(tmp_path, seed=0)
    (tmp_path / "graphs").mkdir()
    write_example(tmp_path, seed=0)
    assert not (tmp_path / "graphs").exists()

    (tmp_path / "graphs").mkdir()
    config.write_text(config.read_text() + "retention: 90d\n")
    with pytest.raises(InputError, match="not the demo's own"):
        write_example(tmp_path, seed=0)
    assert (tmp_path / "graphs").exists()
