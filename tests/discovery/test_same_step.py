from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import tcdf
from benchmarks.rivers import rivers
from benchmarks.scoring import found_by, score
from benchmarks.simulators import queueing
from benchmarks.systems import sensors
from tcdf.discovery.default import validation
from tcdf.discovery.default.order_search import information, members, parent_chances
from tcdf.planted import Link, System
from tests.discovery.test_default import between


def test_each_subsets_information_is_that_of_least_squares():
    matrix = np.corrcoef(
        np.random.default_rng(0).normal(size=(6, 6)) @ np.random.default_rng(1).normal(size=(6, 99))
    )
    for subset, found in zip(members(5).astype(bool), information(matrix), strict=True):
        given = np.flatnonzero(subset)
        left = 1 - matrix[-1, given] @ np.linalg.solve(matrix[np.ix_(given, given)], matrix[given, -1])
        assert found == pytest.approx(-np.log(left))


def test_the_sampler_gives_the_posterior_over_all_orders():
    candidates = [np.delete(np.arange(4), series) for series in range(4)]
    scores = list(np.random.default_rng(0).normal(0, 1.5, (4, 8)))
    exact, total = np.zeros((4, 3)), 0
    for order in permutations(range(4)):
        later = [
            [order.index(each) > order.index(series) for each in candidates[series]] for series in range(4)
        ]
        weights = np.exp(scores) * (np.array(later) @ members(3).T == 0)
        exact += weights.sum(1).prod() * weights @ members(3) / weights.sum(1, keepdims=True)
        total += weights.sum(1).prod()
    sampled = parent_chances(candidates, scores, np.ones(3000), 2900, 4, seed=0)
    np.testing.assert_allclose(sampled, exact / total, atol=0.02)


def test_a_gaussian_pair_seldom_gets_an_arrow():
    noises = np.random.default_rng(0).normal(size=(20, 2, 200))
    graphs = [tcdf.discover(pd.DataFrame({"a": u, "b": 0.7 * u + v}), max_lag=4) for u, v in noises]
    assert sum(len(graph.pairs) for graph in graphs) >= 19


def test_a_collider_tells_its_own_arrows_and_the_next():
    a, b, *noise = np.random.default_rng(1).normal(size=(4, 2000))
    frame = pd.DataFrame({"a": a, "b": b, "c": a + b + noise[0], "d": a + b + noise[0] + 1.5 * noise[1]})
    assert between(tcdf.discover(frame, max_lag=2)) == {("a", "c"): 0, ("b", "c"): 0, ("c", "d"): 0}


def test_units_and_signs_never_reverse_an_arrow():
    for seed in range(3):
        frame, _ = queueing(seed, services=3, days=7)
        random = np.random.default_rng(seed)
        factors = random.choice([-1, 1], frame.shape[1]) * 10 ** random.uniform(-3, 3, frame.shape[1])
        before, after = (between(tcdf.discover(each, max_lag=3)) for each in (frame, frame * factors))
        assert len(before) > 8
        assert not {edge[::-1] for edge in before.keys() - after.keys()} & (after.keys() - before.keys())


def test_measured_traffic_is_no_hidden_factor():
    frame, truth = queueing(100, services=7)
    graph = tcdf.discover(frame, max_lag=3)
    assert not len(graph.mechanisms.factors.weights)
    scores = score(*found_by(graph), truth)
    assert scores["precision"] > 0.7
    assert scores["major found"] > 0.6


def test_twins_with_no_arrow_between_them_share_their_cause():
    random = np.random.default_rng(4)
    volatility = random.lognormal(0, 0.4, 3000)
    requests = lfilter([1], [1, -0.5], volatility * random.exponential(size=3000))
    load = requests + volatility * random.normal(size=3000)
    readings = {
        name: load + noise * volatility * random.normal(size=3000)
        for name, noise in (("cpu", 0.45), ("queue", 0.1))
    }
    graph = tcdf.discover(pd.DataFrame({"requests": requests, **readings}), max_lag=2)
    assert between(graph) == {("requests", "cpu"): 0, ("requests", "queue"): 0}
    assert graph.explain("cpu", "queue").verdict == "listed apart"


def test_correlated_causes_of_opposite_sign_are_both_found():
    a, *noise = np.random.default_rng(0).normal(size=(3, 3000))
    b = 0.8 * a + 0.6 * noise[0]
    frame = pd.DataFrame({"a": a, "b": b, "y": np.roll(a - 0.7 * b, 1) + noise[1]})
    assert between(tcdf.discover(frame, max_lag=3)) == {("a", "y"): 1, ("b", "y"): 1}


def test_smooth_gauges_are_searched_at_a_longer_step():
    systems = [rivers(seed, gauges=4, steps=6000) for seed in range(100, 103)]
    graphs = [tcdf.discover(frame, max_lag=16) for frame, _ in systems]
    assert (
        np.mean(
            [
                tcdf.evaluate(graph, truth)["f1"].iloc[0]
                for graph, (_, truth) in zip(graphs, systems, strict=True)
            ]
        )
        > 0.6
    )
    assert all(graph.step == pd.Timedelta("15min") and graph.edges["lag"].max() <= 17 for graph in graphs)


def test_the_false_discovery_rate_trades_false_edges_for_true_ones():
    names = [f"s{number}" for number in range(12)]
    links = [Link(cause, effect, 1, 0.2) for cause, effect in list(combinations(names, 2))[::6]]
    system, true = System(dict.fromkeys(names, 0.3), links), {(link.cause, link.effect) for link in links}
    counts = {}
    for rate in (0.001, 0.05, 0.5):
        graphs = [
            tcdf.discover(system.simulate(400, seed), max_lag=2, false_discovery_rate=rate)
            for seed in range(6)
        ]
        found = [between(graph).keys() for graph in graphs]
        counts[rate] = sum(len(edges & true) for edges in found)
        assert np.mean([len(edges - true) / max(len(edges), 1) for edges in found]) <= rate + 0.03
    assert counts[0.001] + 5 < counts[0.05] < counts[0.5] - 5


def test_a_lagged_cause_tells_which_way_its_effects_gaussian_link_points():
    found = []
    for a, idle, *noise in np.random.default_rng(0).normal(size=(6, 4, 800)):
        b = np.roll(a, 1) + noise[0]
        found.append(
            between(tcdf.discover(pd.DataFrame({"a": a, "b": b, "c": b + noise[1], "idle": idle}), max_lag=2))
        )
    assert found.count({("a", "b"): 1, ("b", "c"): 0}) >= 5


def test_smooth_sensors_get_their_lags_in_rows():
    systems = [sensors(seed) for seed in range(3)]
    scores = pd.concat(tcdf.evaluate(tcdf.discover(frame, max_lag=6), truth) for frame, truth in systems)
    assert scores["delay_accuracy"].mean() > 0.55


def test_no_link_is_tested_on_rows_before_its_entity_has_the_past(monkeypatch):
    x, noise = np.random.default_rng(0).normal(size=(2, 100, 12))
    frame = pd.DataFrame({"x": x.ravel(), "y": (np.roll(x, 3, 1) + noise).ravel()})
    rows, rotate = [], validation.rotate
    monkeypatch.setattr(validation, "rotate", lambda y, *rest: rows.append(len(y)) or rotate(y, *rest))
    graph = tcdf.discover(frame.assign(run=np.arange(100).repeat(12)), entity="run", max_lag=3)
    assert between(graph) == {("x", "y"): 3}
    assert min(rows) == 100 * (12 - 3)
