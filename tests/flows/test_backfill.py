"""A week of an on-call engineer, through the commands, on a real Prefect server and Dask cluster."""

import json
import re
import shlex

import duckdb
import pandas as pd
import pytest
from click.testing import CliRunner
from prefect.artifacts import Artifact
from prefect.client.orchestration import get_client

from tcdf.cli.main import main
from tcdf.drift.result import News
from tcdf.errors import InputError
from tcdf.example import write_lake
from tcdf.flows.backfill import backfill
from tcdf.flows.nightly import nightly
from tcdf.store.runs import Store
from tests.drift.nights import changed, metrics
from tests.services import wait_until

pytestmark = pytest.mark.usefixtures("prefect_server")


@pytest.fixture
def config(write_config, dask_address, webhook, tmp_path):
    """a stops driving b on 9 January."""
    write_lake(metrics(changed(weight=0), nights=5), tmp_path / "lake")
    keys = {"dask": {"address": dask_address}, "notify": [webhook.url], "tuning": {"enabled": False}}
    return write_config(window="7d", max_lag=4, **keys)


def tcdf(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def alert_events(store):
    query = {"event": {"name": ["tcdf.drift.alert"]}, "resource": {"id": [f"tcdf.store.{store.uri}"]}}
    with get_client(sync_client=True) as client:
        return client._client.post("/events/filter", json={"filter": query}).json()["events"]


def test_a_change_is_told_once_followed_and_accepted(config, webhook, tmp_path):
    store = Store(tmp_path / "graphs")
    nightly(config, "2026-01-08")
    nightly(config, "2026-01-11")
    # Filling in the missed night, and running the last again, repeats nothing.
    late, again = backfill(config, "2026-01-10", "2026-01-11")
    assert [len(News.read(run).alerts) for run in store.runs()] == [1, 0, 0]
    (alert,) = json.loads((tmp_path / "graphs/runs" / again / "drift.json").read_text())["alerts"]
    assert (alert["kind"], alert["cause"], alert["effect"]) == ("vanished", "a", "b")
    assert [message["title"] for message in webhook.received] == [
        "tcdf, 2026-01-11 00:00 UTC: 1 relationship changed"
    ]
    (event,) = wait_until(lambda: alert_events(store))
    assert (event["payload"]["cause"], event["resource"]["tcdf.kind"]) == ("a", "vanished")
    assert "a no longer drives b" in Artifact.get("tcdf-drift").data

    assert "Open in the second only (vanished)" in tcdf("diff", config, "2026-01-08", "2026-01-11")
    assert "have the same edges" in tcdf("diff", *(tmp_path / "graphs/runs" / run for run in (late, again)))
    assert "Open are: 'a' -> 'b'" in tcdf("accept", config, "b", "c", status=1)
    pasted = re.search("tcdf accept .*", webhook.received[0]["message"])[0]
    assert "Accepted: a no longer drives b" in tcdf(*shlex.split(pasted)[1:])
    assert "Accepted, from the next run on: a no longer" in tcdf("status", config, "--grace", "9999d")
    assert "no new alert" in tcdf("backfill", config, "--from", "2026-01-12", "--to", "2026-01-12")
    baseline = pd.read_parquet(store.latest().folder.uri + "/baseline.parquet")
    assert baseline.query("cause == 'a' and effect == 'b'").empty
    assert len(webhook.received) == 1

    rows = tcdf("history", config, "a", "b").splitlines()[1:]
    assert [row.split()[2] for row in (rows[0], *rows[2:])] == ["steady", "vanished", "no"]
    assert rows[-1].endswith("accepted")
    assert "no series 'bb'" in tcdf("history", config, "a", "bb", status=1)
    query = f"select count(*) from '{store.uri}/history/*.parquet' where cause = 'b' and effect = 'c'"
    assert duckdb.sql(query).fetchall() == [(4,)]


def test_a_backfill_goes_on_past_a_night_without_data_and_heeds_a_mute(config, webhook, tmp_path):
    assert "1. a → b until 2026-01-21" in tcdf("mute", config, "a", "b", "--to", "2026-01-20")
    with pytest.raises(InputError, match=r"(?s)1 of 2 nights were published.*2026-01-01"):
        backfill(config, "2026-01-01", "2026-01-02")
    for as_of in ("2026-01-08", "2026-01-11"):
        nightly(config, as_of)
    news = News.read(Store(tmp_path / "graphs").latest())
    assert (news.alerts, [alert.raised for alert in news.open]) == ((), [None])
    assert not any("relationship" in message["title"] for message in webhook.received)
    assert f"2. Incident {news.incidents[0].id}" in tcdf("mute", config, news.incidents[0].id)
    tcdf("mute", config, "--remove", 2)
    assert "No series of the latest run matches 'aa'" in tcdf("mute", config, "aa", status=1)
    assert "Nothing is muted" in tcdf("mute", config, "--remove", 1)
