import pandas as pd
import pytest
from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter

import tcdf
from tcdf.flows.nightly import nightly
from tcdf.flows.tuning import tuning
from tcdf.store.loading import open_run
from tcdf.tasks import tuning as tasks

pytestmark = pytest.mark.usefixtures("prefect_server")


def test_a_second_night_tests_the_stored_optima_and_the_flow_searches_them_again(configure, tmp_path):
    config = configure()
    for day in ("2026-01-07", "2026-01-08"):
        nightly(config, day)
    edges = pd.read_parquet(f"{open_run(config).uri}/edges.parquet").query("cause != effect")
    assert edges["significant"].all() and (edges["tcti_p_value"] < 0.05).all()
    assert (edges["delta"] >= edges["lag"]).all() and (edges["deferred"] < 0.2).all()
    nights = tcdf.Tuned.from_files(open_run(config)).links
    assert (nights.query("cause != effect")["evaluations"] == 0).all()

    afresh = tcdf.Tuned.from_files(open_run(tuning(config, "2026-01-08"))).links
    pd.testing.assert_frame_equal(afresh[["cause", "effect", "lag"]], nights[["cause", "effect", "lag"]])
    assert (afresh["evaluations"] >= 10).all()


def test_the_night_runs_the_tuning_flow_and_starts_from_what_that_found_alone(configure, planted):
    config, pairs = configure(), [(link.cause, link.effect) for link in planted[1].links]
    alone = tcdf.Tuned.from_files(open_run(tuning(config, "2026-01-06", pairs))).links
    night = nightly(config, "2026-01-07", return_state=True)
    links = tcdf.Tuned.from_files(open_run(config)).links.merge(alone[["cause", "effect", "delta"]])
    assert len(links) == len(pairs) and (links["evaluations"] == 0).all()
    with get_client(sync_client=True) as client:
        within = FlowRunFilter(parent_flow_run_id={"any_": [night.state_details.flow_run_id]})
        [subflow] = client.read_flow_runs(flow_run_filter=within)
    assert subflow.state.is_completed() and subflow.parameters["config"] == config


def test_the_flow_resumes_after_a_crash_with_the_librarys_result(configure, planted, monkeypatch, tmp_path):
    frame, system = planted
    config, links = configure(), [(link.cause, link.effect) for link in system.links]
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(tasks, "merge", lambda *_: 1 / 0)
        tuning(config, "2026-01-07", links)
    assert not (tmp_path / "graphs/tunings").exists()

    run = open_run(tuning(config, "2026-01-07", links))
    assert run.manifest["reused"] == {"Tune": len({name for link in links for name in link})}
    expected = tcdf.tune(frame["2026-01-02":"2026-01-06"], links, max_lag=3, search="grid")
    pd.testing.assert_frame_equal(tcdf.Tuned.from_files(run).links, expected.links, rtol=1e-3)


def test_with_no_links_and_no_run_the_granger_test_proposes_them(configure, planted):
    links = tcdf.Tuned.from_files(open_run(tuning(configure(), "2026-01-07"))).links.query("significant")
    assert set(links["cause"] + links["effect"]) == {link.cause + link.effect for link in planted[1].links}
