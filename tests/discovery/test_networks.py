"""Causes that act only together: the cheap test, the networks, and the mechanisms that hold them."""

import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import tcdf
from benchmarks.networks import edges_of, joint, winners
from tcdf.mechanism.fitting import fit_mechanism
from tcdf.mechanism.idle_causes import Channel, ResidualScreen
from tcdf.mechanism.network_fitting import TrainingSet, train_networks
from tcdf.panel import Panel


def switched(seed, rows=3000, others=4):
    """y follows x two steps later: with it while the flag is on, and against it otherwise."""
    random = np.random.default_rng(seed)
    flag, x = (random.random(rows) < 0.1).cumsum() % 2.0, random.normal(size=rows)
    push = (2 * np.roll(flag, 1) - 1) * np.roll(x, 2) + 0.5 * random.normal(size=rows)
    noise = {f"n{number}": random.normal(size=rows) for number in range(others)}
    return pd.DataFrame({"flag": flag, "x": x, "y": lfilter([1], [1, -0.4], push), **noise})


@pytest.fixture(scope="module")
def found():
    frame = switched(0)
    return frame, tcdf.discover(frame, max_lag=3)


@pytest.mark.parametrize("kind", ["a flag reverses", "three-way"])
def test_causes_with_no_effect_on_their_own_are_found(kind):
    hits = wrong = total = 0
    for case in (joint(kind, seed, steps=2000) for seed in (10, 11, 12)):
        true = edges_of(case.truth.query("joint"))
        edges = edges_of(tcdf.discover(case.data, **case.call).edges)
        edges = {edge for edge in edges if edge[1] in dict(map(reversed, true))}
        hits, wrong, total = hits + len(edges & true), wrong + len(edges - true), total + len(true)
    assert hits >= 0.8 * total and wrong <= 0.1 * total


def test_the_edges_have_their_own_lags_and_no_sign(found):
    edges = found[1].edges.query("cause != effect")
    assert edges[["cause", "effect", "lag", "sign"]].to_numpy().tolist() == [
        ["flag", "y", 1, 0],
        ["x", "y", 2, 0],
    ]
    assert (edges["strength"] > 0.7).all() and "network" in repr(found[1].explain("x", "y"))


def test_they_are_found_among_more_series_than_are_tried_at_every_lag():
    graph = tcdf.discover(switched(1, others=120), max_lag=3, targets=["y"])
    assert edges_of(graph.edges) == {("flag", "y"), ("x", "y")}


def test_a_forbidden_cause_is_no_candidate():
    assert not winners(tcdf.discover(switched(0), max_lag=3, forbidden=["flag -> y"]))


def test_a_same_step_product_that_predicts_its_factor_as_well_gets_no_arrow():
    frame = switched(0)[["flag", "x", "n0"]]
    frame["y"] = (2 * frame["flag"] - 1) * frame["x"] + frame.pop("n0")
    assert ("y", "x") not in edges_of(tcdf.discover(frame, max_lag=2).edges)


def test_noise_that_a_series_only_makes_louder_trains_nothing_and_imports_no_torch():
    code = """
import sys, numpy as np, tcdf
for seed in range(3):
    a, b, c, d = np.random.default_rng(seed).standard_t(5, (4, 2000))
    y = np.roll(a, 1) + c * np.exp(0.5 * np.roll(b, 2).clip(-3, 3))
    tcdf.discover(np.column_stack([a, b, y, y + d]), max_lag=3)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_stored_network_predicts_new_rows_without_torch(found, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    graph, new = tcdf.Graph.from_files(found[1].files()), switched(5).set_axis(range(3000, 6000))
    prepared = graph.mechanisms.read(Panel.from_frame(new))
    seen = graph.mechanisms["y"].predict(prepared)
    assert np.std(seen.actual - seen.expected) < 0.6
    np.testing.assert_allclose(seen.expected, seen.base + sum(seen.contributions.values()), atol=1e-4)
    np.testing.assert_allclose(seen.expected, found[1].mechanisms["y"].predict(prepared).expected, atol=1e-9)


def test_at_a_flags_usual_value_the_slope_is_the_mean_of_its_two_slopes(found):
    _, graph = found
    slope = graph.mechanisms["y"].effects["x"].slope
    assert slope == pytest.approx((2 * graph.mechanisms["y"].levels[1] - 1) / (1 - 0.4), abs=0.1)
    assert graph.what_if({"x": 1}).set_index("series")["change"]["y"] == pytest.approx(slope, abs=0.1)


def test_a_gated_link_alerts_when_it_is_cut_and_not_before():
    frame = switched(0, rows=288 * 19, others=1)
    frame.index = pd.date_range("2026-01-05", periods=len(frame), freq="5min")
    frame.iloc[288 * 16 :, 2] = lfilter([1], [1, -0.4], 1.1 * frame["n0"][: 288 * 3])
    nights = [len(night.alerts) for night in tcdf.replay(frame, window="14d", max_lag=3)]
    assert not any(nights[:3]) and any(nights[3:])


def test_a_change_of_the_cause_follows_the_flag(found):
    frame, graph = found
    prepared, row = graph.mechanisms.read(Panel.from_frame(frame)), np.arange(3000) % 30 == 0
    change = (
        graph.mechanisms["y"].respond(prepared, {"x": (frame["x"] + row).to_numpy()}) - frame["y"].to_numpy()
    )
    rows = np.flatnonzero(row)
    assert np.median(np.abs(change[rows + 2] - (2 * frame["flag"].to_numpy()[rows + 1] - 1))) < 0.2


def test_why_names_a_broken_gated_cause_and_not_its_effect(found):
    frame, graph = found
    broken = frame.copy()
    broken.loc[2000:2019, "x"] += 2.5
    push = (2 * frame["flag"].shift(1) - 1) * (broken["x"] - frame["x"]).shift(2)
    broken["y"] += lfilter([1], [1, -0.4], push.fillna(0))
    assert tcdf.why(broken, 2000, 2021, reference=graph).causes["series"][0] == "x"


def test_networks_trained_together_as_on_a_card_are_those_trained_alone(found):
    frame, graph = found
    prepared, sets = graph.mechanisms.read(Panel.from_frame(frame)), []
    for causes in ({"flag": 1, "x": 2}, {"flag": 1, "x": 2, "n0": 1}):
        channels = [Channel(prepared.place(name), lag) for name, lag in causes.items()]
        sets.append(TrainingSet.of(fit_mechanism(prepared, "y", causes, 3), prepared, channels))
    rows = {
        name: getattr(sets[0], name)[..., :2500]
        for name in ("windows", "columns", "target", "scale", "blocks")
    }
    sets[0] = replace(sets[0], **rows)
    for each, alone, together in zip(
        sets, *(train_networks(sets, 0, on) for on in ("cpu", "torch")), strict=True
    ):
        np.testing.assert_allclose(alone.output(each.windows), together.output(each.windows), atol=0.02)


def test_a_target_with_no_causes_has_no_candidates_among_series_that_never_move():
    views = np.zeros((3, 2, 500), np.float32)
    views[:, 0] = residual = np.random.default_rng(0).standard_normal(500, np.float32)
    signals = SimpleNamespace(views=views, values=views[0], innovations=views[1], age=np.arange(500))
    assert ResidualScreen(signals, 0, [], residual, np.ones(500, bool), 3).candidates(np.array([1])) == []
