import json
import shutil
from contextlib import suppress

import networkx
import pandas as pd
import pytest
from prefect.blocks.system import Secret
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter, LogFilter
from prefect.logging.handlers import APILogWorker

import tcdf
from tcdf.errors import InputError, TcdfError, TransientError
from tcdf.flows.nightly import nightly
from tcdf.store.folder import Folder
from tcdf.store.runs import Store
from tcdf.tasks.stage import watched_by
from tests.services import wait_until

pytestmark = pytest.mark.usefixtures("prefect_server")

PUBLIC_FILES = {
    "edges.parquet",
    "baseline.parquet",
    "validation.json",
    "graph.json",
    "drift.json",
    "report.html",
}


def test_a_lake_goes_in_and_the_librarys_graph_comes_out(configure, planted, tmp_path):
    frame, system = planted
    state = nightly(configure(), "2026-01-07", return_state=True)

    assert json.loads((tmp_path / "graphs/latest.json").read_text())["run"] == state.result()
    run = tmp_path / "graphs/runs" / state.result()
    assert {path.name for path in run.iterdir()} > PUBLIC_FILES
    manifest = json.loads((run / "manifest.json").read_text())
    assert manifest["as_of"] == "2026-01-07T00:00:00+00:00"
    assert {"read", "validate", "train", "tune"} < set(manifest["timings"])

    edges = pd.read_parquet(run / "edges.parquet")
    expected = tcdf.discover(frame["2026-01-02":"2026-01-06"], max_lag=3).edges
    pd.testing.assert_frame_equal(edges[expected.columns], expected)
    assert {"delta", "rho"} < set(edges)
    found = networkx.node_link_graph(json.loads((run / "graph.json").read_text())).edges
    assert {edge for edge in found if edge[0] != edge[1]} == {
        (link.cause, link.effect) for link in system.links
    }

    of_this_run = FlowRunFilter(id={"any_": [state.state_details.flow_run_id]})
    with get_client(sync_client=True) as client:
        wait_until(
            lambda: (
                sum(
                    task.name.startswith("screen-")
                    for task in client.read_task_runs(flow_run_filter=of_this_run)
                )
                == 2
            ),
            seconds=30,
        )


def test_reruns_late_runs_and_retention(configure, tmp_path):
    config, store = configure(tuning={"enabled": False}), Store(tmp_path / "graphs")
    newest = nightly(config, "2026-01-08")
    assert nightly(config, "2026-01-08") == newest
    nightly(config, "2026-01-06")
    assert json.loads(store.root["latest.json"])["run"] == newest
    nightly(configure(tuning={"enabled": False}, retention="1d"), "2026-01-09")
    assert [run.as_of.day for run in store.runs()] == [9, 8]
    assert store.latest().manifest["previous"] == newest


@pytest.mark.parametrize(
    ("keys", "as_of", "cause"),
    [
        ({"source": {"uri": "no-such-lake"}}, "2026-01-07", "no-such-lake"),
        ({}, "2025-06-01", "2025-06-01"),
        ({"windw": "3d"}, "2026-01-07", "Did you mean 'window'"),
        ({"secrets": {"A": "no-such-block"}}, "2026-01-07", "no-such-block"),
    ],
)
def test_bad_input_is_named_and_reported_and_the_store_untouched(
    configure, webhook, tmp_path, keys, as_of, cause
):
    with pytest.raises(InputError, match=cause):
        nightly(configure(notify=[webhook.url], **keys), as_of)
    assert not (tmp_path / "graphs").exists()
    [message] = webhook.received
    assert "failed" in message["title"]
    assert cause in message["message"]


@pytest.mark.parametrize("change", [None, "seed", "data"])
def test_a_rerun_after_a_crash_reuses_only_what_still_holds(configure, planted, tmp_path, change):
    def crash(label, done, total):
        if label == "Screen" and 0 < done < total:
            raise TcdfError("The process died.")

    with watched_by(crash), suppress(TcdfError):
        nightly(configure(tuning={"enabled": False}), "2026-01-07")
    assert Store(tmp_path / "graphs").latest() is None
    if change == "data":
        shutil.rmtree(tmp_path / "lake/date=2026-01-04")
    nightly(configure(tuning={"enabled": False}, seed=int(change == "seed")), "2026-01-07")

    run = Store(tmp_path / "graphs").latest()
    assert run.manifest["reused"] == ({} if change else {"Screen": 3})
    if not change:
        expected = tcdf.discover(planted[0]["2026-01-02":"2026-01-06"], max_lag=3)
        pd.testing.assert_frame_equal(tcdf.load(run.uri).edges, expected.edges)


def test_a_bucket_outage_is_outlasted_or_reported(configure, s3_bucket, flaky_s3, webhook):
    config = configure(store=f"{s3_bucket}/graphs", notify=webhook.url, retries=["10ms"])
    flaky_s3.fault = lambda method, path: 503
    with pytest.raises(TransientError, match="does not answer"):
        nightly(config, "2026-01-07")
    assert "does not answer" in webhook.received[0]["message"]

    outage = iter([503] * 7)
    flaky_s3.fault = lambda method, path: (
        next(outage, None) if method == "PUT" and "manifest" in path else None
    )
    assert Store(f"{s3_bucket}/graphs").latest() is None
    assert [nightly(config, "2026-01-07")] == Store(f"{s3_bucket}/graphs").ids()


def test_secrets_come_from_blocks_and_reach_nothing_that_is_kept(
    configure, s3_bucket, webhook, monkeypatch, capfd
):
    Secret(value="secret-of-the-tests").save("bucket-key", overwrite=True)
    Secret(value=webhook.url).save("pager", overwrite=True)
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("PAGER", "replaced by the block")
    closed = "json://me:password-of-the-webhook@127.0.0.1:1/token-of-the-webhook"
    config = configure(
        store=s3_bucket,
        notify=["${PAGER}", closed],
        secrets={"AWS_SECRET_ACCESS_KEY": "bucket-key", "PAGER": "pager"},
    )
    states = [nightly(config, as_of, return_state=True) for as_of in ("2026-01-07", "2025-01-01")]
    assert [state.is_completed() for state in states] == [True, False]
    assert webhook.received

    APILogWorker.drain_all()
    ids = {"any_": [state.state_details.flow_run_id for state in states]}
    with get_client(sync_client=True) as client:
        logs = client.read_logs(LogFilter(flow_run_id=ids))
        runs = client.read_flow_runs(flow_run_filter=FlowRunFilter(id=ids))
    assert logs
    kept = str([logs, runs, dict(Folder(s3_bucket)), webhook.received, capfd.readouterr()])
    assert "-of-the-tests" not in kept
    assert "-of-the-webhook" not in kept


def test_a_second_job_is_refused_and_prefects_artifacts_cannot_fail_a_run(configure, tmp_path, monkeypatch):
    def refuse(*_):
        raise RuntimeError("500 Internal Server Error")

    monkeypatch.setattr("tcdf.tasks.notification.create_markdown_artifact", refuse)
    second = shutil.copy(configure(seed=1), tmp_path / "second.yaml")
    run_id = nightly(configure(tuning={"enabled": False}), "2026-01-07")
    with pytest.raises(InputError, match=r"belongs to the job of .*tcdf\.yaml"):
        nightly(str(second), "2026-01-07")
    assert Store(tmp_path / "graphs").ids() == [run_id]


@pytest.mark.parametrize("fault", [{"source": "no-such-lake"}, {"store": "tcdf.yaml/graphs"}, {"windw": 1}])
def test_a_failure_that_no_address_took_is_sent_later(configure, webhook, tmp_path, fault):
    webhook.status = 503
    with pytest.raises(TcdfError):
        nightly(configure(notify=webhook.url, **fault), "2026-01-07")
    webhook.status = 200
    nightly(configure(notify=webhook.url, tuning={"enabled": False}), "2026-01-07")
    assert [message["title"] for message in webhook.received] == ["tcdf: a run failed"]
