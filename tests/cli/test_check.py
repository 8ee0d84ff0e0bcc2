import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from tcdf.cli.main import main


@pytest.fixture
def check(tmp_path, write_config):
    times = pd.date_range("2026-03-01", periods=14 * 24, freq="h", name="time")
    frame = pd.DataFrame(
        np.random.default_rng(0).normal(size=(len(times), 3)), times, ["cpu", "mem", "fan\x1b"]
    )
    frame.iloc[-90:, 2] = 1
    (tmp_path / "lake").mkdir()
    frame.to_parquet(tmp_path / "lake/a.parquet")
    return lambda *arguments, **keys: CliRunner().invoke(main, ["check", write_config(**keys), *arguments])


def test_a_dry_run_shows_what_a_night_would_use_and_writes_nothing(check, tmp_path):
    result = check("--as-of", "2026-03-15")
    assert result.exit_code == 0
    for part in (
        "2026-03-01 00:00 to 2026-03-15 00:00",
        "1h: 336 rows",
        "2 series: cpu, mem",
        r"fan\x1b: stuck",
        "GiB",
    ):
        assert part in result.output
    assert not (tmp_path / "graphs").exists()


def test_without_an_as_of_old_data_is_checked_where_it_ends(check):
    result = check()
    assert result.exit_code == 0
    assert "The data ends by 2026-03-15" in result.output
    assert "2 series" in result.output


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        ({"window": "2h"}, "rows"),
        ({"targets": ["cpo"]}, "Did you mean 'cpu'"),
        ({"source": {"uri": "lake", "exclude": "men"}}, "Did you mean 'mem'"),
        ({"windw": "2h"}, "Did you mean 'window'"),
    ],
)
def test_what_would_stop_a_run_fails_the_check(check, keys, fault):
    result = check("--as-of", "2026-03-15", "--json", **keys)
    found = json.loads(result.stdout)
    assert (result.exit_code, found["ok"]) == (1, False)
    assert fault in found["faults"][0]


def test_json_holds_what_is_shown(check):
    found = json.loads(check("--json").stdout)
    assert (found["ok"], found["kept"], found["step"], found["rows"]) == (True, ["cpu", "mem"], "1h", 336)
    assert found["window"] == {"start": "2026-03-01T00:00:00Z", "end": "2026-03-15T00:00:00Z"}
    assert (list(found["quarantined"]), len(found["warnings"])) == (["fan\x1b"], 1)


def test_every_fault_is_shown_in_one_go(check):
    result = check("--as-of", "2026-03-20", "--notify", store="tcdf.yaml/graphs")
    assert result.exit_code == 1
    for part in ("stale", "cannot be made", "no notify addresses"):
        assert part in result.output


def test_the_bucket_the_cluster_and_the_webhook_answer(check, s3_bucket, dask_address, webhook):
    result = check("--notify", store=s3_bucket, dask={"address": dask_address}, notify=[webhook.url])
    assert result.exit_code == 0, result.output
    assert "can be written" in result.output
    assert "answers, with 2 workers" in result.output
    assert len(webhook.received) == 1
