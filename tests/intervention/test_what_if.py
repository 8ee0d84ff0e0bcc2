import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tcdf
from tests.known import CHAIN, graph_of, linear


@pytest.fixture(scope="module")
def chain():
    return tcdf.discover(linear(CHAIN, rows=4000).assign(flat=3.0), max_lag=3)


def by_series(graph, changes):
    return graph.what_if(changes).set_index("series")


def test_a_change_reaches_what_is_downstream_and_nothing_else(chain):
    moved = by_series(chain, {"a": 2})
    assert moved["change"].to_dict() == pytest.approx({"a": 2, "b": 3.2, "c": -1.6}, rel=0.08)
    assert moved.loc["c", "low"] < -1.6 < moved.loc["c", "high"] < -1.3
    assert moved.loc["c", "path"] == "a -> b -> c"
    assert moved["settles"].to_dict() == {"a": 0, "b": 4, "c": 6}
    assert (moved["note"] == "").all()


def test_one_edge_agrees_with_its_slope_and_its_response(chain):
    edge = chain.edges.set_index(["cause", "effect"]).loc["a", "b"]
    figures = edge[["slope", "slope_low", "slope_high"]].tolist()
    assert by_series(chain, {"a": 1}).loc["b", ["change", "low", "high"]].tolist() == pytest.approx(
        figures, 0.02
    )
    response = chain.response("a", "b")
    assert response["response"][:3].tolist() == pytest.approx([0, 0.8, 1.2], abs=0.06)
    assert response.iloc[-1].tolist() == pytest.approx(figures, rel=0.02)


def test_the_course_shows_the_lags(chain):
    moved = pickle.loads(pickle.dumps(chain.what_if({"a": 1})))
    course = moved.course.query("series == 'c'")["change"]
    assert course[:5].tolist() == pytest.approx([0, 0, 0, -0.4, -0.6], abs=0.05)
    assert [axes.get_title() for axes in moved.plot("[bc]").axes] == ["b", "c"]
    assert type(moved.head()) is pd.DataFrame


def test_a_changed_series_no_longer_follows_its_causes(chain):
    assert by_series(chain, {"a": 2, "b": "-1%"})["change"].to_dict() == pytest.approx(
        {"a": 2, "b": -1, "c": 0.5}, rel=0.08
    )


def test_a_change_past_the_data_is_marked(chain):
    notes = by_series(chain, {"a": "+4.2%"})["note"]
    assert notes["a"].startswith("leaves the range of the data")
    assert notes["c"] == "rests on a, b leaving the range of the data"


def test_shares_multiply_through_a_product():
    random = np.random.default_rng(0)
    spend, basket, luck = np.exp(random.normal([[5], [3], [0]], [[0.4], [0.2], [0.05]], (3, 1500)))
    orders = 10 * spend**0.5 * luck
    frame = pd.DataFrame({"spend": spend, "basket": basket, "orders": orders, "revenue": orders * basket})
    graph = graph_of(frame, [("spend", "orders", 0), ("orders", "revenue", 0), ("basket", "revenue", 0)])
    moved = by_series(graph, {"spend": "+44%", "basket": "+10%"})
    assert moved.loc["revenue", "share"] == pytest.approx(1.2 * 1.1 - 1, abs=0.005)


def test_diminishing_returns_are_found_under_a_weekly_cycle():
    spend, luck = np.random.default_rng(0).lognormal([[8], [0]], [[0.3], [0.04]], (2, 730))
    days = pd.date_range("2025-01-01", periods=730)
    frame = pd.DataFrame(
        {"spend": spend, "visits": spend**0.4 * luck * (1 + 0.2 * (days.day_of_week < 5))}, days
    )
    moved = by_series(graph_of(frame, [("spend", "visits", 0)]), {"spend": "+10%"})
    assert moved.loc["visits", "share"] == pytest.approx(1.1**0.4 - 1, abs=0.001)


def test_a_curve_shows_a_threshold():
    x, noise = np.random.default_rng(0).standard_normal((2, 3000))
    curve = graph_of(pd.DataFrame({"x": x, "y": 3 * np.maximum(x - 0.6, 0) + noise}), [("x", "y", 0)]).curve(
        "x", "y"
    )
    assert np.interp([-2, 0, 2], curve.index, curve["change"]) == pytest.approx([0, 0, 4.2], abs=0.3)


@pytest.mark.parametrize(
    ("memory", "back", "expected"),
    [(0, 0.8, 1 / (1 - 0.4)), (0.9, -0.5, 1 / (1 + 2.5))],
    ids=["amplifier", "controller"],
)
def test_feedback_finds_its_balance(memory, back, expected):
    weights = {("a", "b", 1): 1, ("b", "c", 1): 0.5, ("c", "c", 1): memory, ("c", "b", 1): back}
    moved = by_series(graph_of(linear(weights, rows=5000), weights), {"a": 1})
    assert moved.loc["b", "change"] == pytest.approx(expected, rel=0.15)
    assert moved.loc["b", "low"] < expected < moved.loc["b", "high"]


@pytest.mark.parametrize("factor", [3, -3])
def test_an_unstable_loop_gives_no_number(factor):
    weights = {("a", "b", 1): 1, ("b", "c", 1): 0.7, ("c", "b", 1): 0.7, ("c", "d", 1): 1}
    graph = graph_of(linear(weights), weights)
    looped = replace(graph.mechanisms["c"], coefficients=factor * graph.mechanisms["c"].coefficients)
    graph = replace(graph, mechanisms=replace(graph.mechanisms, by_target={**graph.mechanisms, "c": looped}))
    moved = by_series(graph, {"a": 1})
    assert moved["change"].isna().to_dict() == {"a": False, "b": True, "c": True, "d": True}
    assert moved.loc["d", "note"].startswith("never settles: an unstable loop runs through b, c")


def test_an_undirected_pair_is_named_and_widens_the_interval():
    graph = graph_of(linear({("a", "b", 1): 1, ("b", "c", 0): 0.8}), [("a", "b", 1)], [("b", "c")])
    moved = by_series(graph, {"a": 1})
    assert moved["change"].to_dict() == pytest.approx({"a": 1, "b": 1, "c": 0.8}, rel=0.1)
    assert (moved.loc["c", "low"], moved.loc["c", "note"]) == (0, "rests on the undirected pair b – c")
    assert graph.what_if({"c": 1})["note"].tolist() == ["may also move b, across an undirected pair"]
    assert list(replace(graph, pairs=graph.pairs.assign(kind="confounded")).what_if({"a": 1})["series"]) == [
        "a",
        "b",
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"othr": 1}, "Did you mean 'other'"),
        ({"flat": 1}, "set aside: is constant"),
        ({"a": "lots"}, "is not a change"),
        ({"a": float("inf")}, "is not a change"),
        ({"a": 1, "?": 2}, "two changes"),
        ({}, "Give the changes by series"),
    ],
)
def test_bad_changes_are_named(chain, changes, message):
    with pytest.raises(tcdf.InputError, match=message):
        chain.what_if(changes)


def test_a_missing_edge_or_mechanism_is_named(chain):
    with pytest.raises(tcdf.InputError, match="Its causes are b"):
        chain.response("a", "c")
    with pytest.raises(tcdf.InputError, match="Run discovery again"):
        replace(chain, mechanisms=None).what_if({"a": 1})
