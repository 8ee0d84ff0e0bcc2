import numpy as np
import pandas as pd
import pytest

import tcdf
from tcdf.config import load_config
from tcdf.errors import InputError
from tcdf.planted import Link, System, as_metrics
from tests.discovery.test_default import between


@pytest.fixture(scope="module")
def frame():
    links = [Link("web.load", "db.cpu[0]", 1, 1.5), Link("db.cpu[0]", "db.wait", 2, 1.5)]
    return System(dict.fromkeys(["web.load", "db.cpu[0]", "db.wait", "other"], 0.2), links).simulate(1500, 0)


@pytest.mark.parametrize("method", ["default", "paper"])
def test_targets_and_forbidden_and_required_edges(frame, method):
    graph = tcdf.discover(
        frame,
        max_lag=3,
        method=method,
        targets="db.*",
        forbidden="web.* -> *",
        required=[("other", "db.cpu[0]")],
    )
    assert between(graph).keys() == {("db.cpu[0]", "db.wait"), ("other", "db.cpu[0]")}
    required = graph.edges[graph.edges["required"]]
    assert required["cause"].tolist() == ["other"]
    assert required["strength"].item() < 0.15
    assert graph.explain("web.load", "db.cpu[0]").stage == "forbidden"
    assert graph.explain("db.wait", "other").verdict == "not tested"


def test_knowledge_orients_a_pair_that_the_data_cannot():
    first, second = np.random.default_rng(0).normal(size=(2, 2000))
    frame = pd.DataFrame({"a": first, "b": first + second})
    for knowledge in ({"forbidden": "a -> b"}, {"required": "b -> a"}, {"drivers": "b"}):
        graph = tcdf.discover(frame, max_lag=2, **knowledge)
        assert between(graph) == {("b", "a"): 0}
        assert graph.pairs.empty


def test_events_explain_what_would_otherwise_tie_two_series():
    metrics = as_metrics(System(dict.fromkeys("ab", 0.0), []).simulate(3000, 1), 1, scales=(1, 1), gaps=0)
    rows = np.random.default_rng(1).choice(2990, 80, replace=False)
    metrics.iloc[rows + 1, 0] += 5
    metrics.iloc[rows + 3, 1] += 5
    assert between(tcdf.discover(metrics, max_lag=4)) == {("a", "b"): 2}
    deploys = list(metrics.index[rows] + pd.Timedelta("70s"))
    assert between(tcdf.discover(metrics, max_lag=4, events={"deploy": deploys})) == {
        ("deploy", "a"): 1,
        ("deploy", "b"): 3,
    }


def test_a_date_is_its_whole_local_day_and_a_range_includes_its_ends():
    from tcdf.discovery.knowledge import with_events
    from tcdf.panel import Panel

    index = pd.date_range("2026-03-28", periods=96, freq="h", tz="Europe/Amsterdam")
    panel = Panel.from_frame(pd.DataFrame({"x": 0.0}, index))
    events = {"day": ["2026-03-29"], "range": ["2026-03-28T01:30/2026-03-28T03:00"]}
    marked = with_events(panel, events).to_frame()
    assert (marked["day"] == (index.day == 29)).all()
    assert np.flatnonzero(marked["range"]).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"targets": "db.wiat"}, "Did you mean 'db.wait'"),
        ({"forbidden": "other"}, "Write 'cause -> effect'"),
        ({"forbidden": "* -> other", "required": "db.wait -> other"}, "both required and forbidden"),
        ({"events": {"deploy": ["2026-01-01"]}}, "need data with time stamps"),
    ],
)
def test_knowledge_that_cannot_hold_is_refused(frame, options, message):
    with pytest.raises(InputError, match=message):
        tcdf.discover(frame, **options)


@pytest.fixture(scope="module")
def services():
    """Gaussian and same-step, so that nothing in the data tells an arrow."""
    random, columns = np.random.default_rng(2), {}
    for name in ("api", "db"):
        columns[f"{name}/requests"] = columns.get("api/requests", 0) + random.normal(size=1500)
        columns[f"{name}/cpu"] = columns[f"{name}/requests"] + random.normal(size=1500)
    return pd.DataFrame(columns)


CALLS = {("api/requests", "db/requests"), ("api/requests", "api/cpu"), ("db/requests", "db/cpu")}


def test_only_allowed_edges_are_found_and_a_placeholder_binds_both_sides(services):
    allowed = ["{service}/requests -> {service}/cpu", "api/requests -> db/requests"]
    graph = tcdf.discover(services, max_lag=2, allowed=allowed)
    assert between(graph).keys() == CALLS
    assert graph.explain("api/requests", "db/cpu").stage == "forbidden"


def test_tiers_point_edges_from_earlier_to_later(services):
    graph = tcdf.discover(services, max_lag=2, tiers=["api/requests", "db/requests", "*/cpu"])
    assert between(graph).keys() == CALLS
    with pytest.raises(InputError, match="in tier 1 and in tier 2"):
        tcdf.discover(services, tiers=["api/*", "*/cpu"])


def test_knowledge_comes_from_files_beside_the_config(services, tmp_path):
    (tmp_path / "calls.csv").write_text("\ufeffOur calls\r\nEffect;Cause;owner\r\ndb/*; api/requests ;us\r\n")
    (tmp_path / "tiers.csv").write_text("series,tier\n*/cpu,10\napi/requests,2\n")
    (tmp_path / "job.yaml").write_text(
        "source: {uri: lake}\nwindow: 14d\nstore: runs\nrequired: calls.csv\ntiers: tiers.csv\n"
        "forbidden: [calls.csv, a -> b]"
    )
    config = load_config(tmp_path / "job.yaml")
    assert config.required == (("api/requests", "db/*"),)
    assert config.forbidden == (("api/requests", "db/*"), ("a", "b"))
    assert config.tiers == (("api/requests",), ("*/cpu",))
    edges = tcdf.discover(services, max_lag=2, required=tmp_path / "calls.csv").edges
    assert set(edges.loc[edges["required"], "effect"]) == {"db/cpu", "db/requests"}


@pytest.mark.parametrize(
    ("setting", "content", "message"),
    [
        ("allowed", "a,b\n", "needs a header with the columns cause and effect"),
        ("allowed", "cause,effect\n", "no rows"),
        ("required", "cause,effect\na,\n", "lacks its effect"),
        ("tiers", "series,tier\na,first\n", "Number the tiers"),
        ("forbidden", None, "Cannot read edges"),
    ],
)
def test_a_file_of_knowledge_that_cannot_be_read_is_refused(services, tmp_path, setting, content, message):
    if content:
        (tmp_path / "known.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        tcdf.discover(services, **{setting: str(tmp_path / "known.csv")})


def test_a_declared_driver_that_is_all_cycle_explains_its_effect():
    wave, noise = np.sin(2 * np.pi * np.arange(4032) / 288), np.random.default_rng(0).normal(size=(2, 4032))
    columns = {"job": wave, "cpu": 3 * np.roll(wave, 2) + noise[0], "other": 3 * np.roll(wave, 70) + noise[1]}
    frame = pd.DataFrame(columns, pd.date_range("2026-01-05", periods=4032, freq="5min"))
    assert between(tcdf.discover(frame, max_lag=4, drivers=["job"])) == {("job", "cpu"): 2}
    assert not between(tcdf.discover(frame, max_lag=4))
