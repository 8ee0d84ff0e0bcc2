"""No edge comes from the clock or from the collector."""

import numpy as np
import pandas as pd
import pytest

import tcdf
from tests.discovery.test_default import between

TIMES, ROWS = pd.date_range("2026-03-02", periods=4032, freq="5min"), np.arange(4032)


def opening_hours(random):
    is_open = (TIMES.hour >= 9) & (TIMES.hour < 18) & (TIMES.day_of_week < 5)
    return random.poisson(30 * random.lognormal(0, 0.3, (8, 4032)) * is_open)


def nightly_jobs(random):
    return random.normal(size=(8, 4032)) + 20 * (24 + np.arange(8)[:, None] % 4 == ROWS % 288)


def jobs_of_changing_size(random):
    return random.normal(size=(8, 4032)) + 20 * random.lognormal(0, 0.5, (8, 4032)) * (ROWS % 288 == 24)


def outages_written_as_zero(random):
    down = np.convolve(random.random(4032) < 0.004, np.ones(2), "same") > 0
    return random.normal(50, 5, (8, 4032)) * ~down


def counters_with_shared_restarts(random):
    lives = np.searchsorted([300, 1290, 2500, 3300], ROWS)
    return np.array([pd.Series(counts).groupby(lives).cumsum() for counts in random.poisson(200, (8, 4032))])


@pytest.mark.parametrize(
    "unrelated",
    [
        opening_hours,
        nightly_jobs,
        jobs_of_changing_size,
        outages_written_as_zero,
        counters_with_shared_restarts,
    ],
)
def test_unrelated_series_get_next_to_no_edges(unrelated):
    frames = [pd.DataFrame(unrelated(np.random.default_rng(seed)).T, TIMES) for seed in range(10, 14)]
    graphs = [tcdf.discover(frame, max_lag=6) for frame in frames]
    assert sum(len(between(graph)) + len(graph.pairs) for graph in graphs) <= 2


def test_a_counter_is_read_as_its_rate_and_that_is_said(caplog):
    random = np.random.default_rng(0)
    requests = random.poisson(200 * random.lognormal(0, 0.2, 2000))
    frame = pd.DataFrame(
        {"requests_total": requests.cumsum(), "cpu": 0.1 * np.roll(requests, 1) + random.normal(size=2000)}
    )
    graph = tcdf.discover(frame, max_lag=3)
    assert between(graph) == {("requests_total", "cpu"): 1}
    assert graph.edges.query("cause != effect")["slope"].item() == pytest.approx(0.1, rel=0.05)
    assert graph.rates == ("requests_total",)
    assert "requests_total" in caplog.text


def test_held_values_and_a_ticking_clock():
    random = np.random.default_rng(0)
    data, ready = np.repeat(random.integers(0, 200, 60), 10), np.repeat(random.integers(0, 2, 150), 4)
    columns = {
        "tick": np.arange(600) % 2,
        "data": data,
        "ready": ready,
        "out": np.roll(data, 2),
        "ack": np.roll(ready, 3),
    }
    assert between(tcdf.discover(pd.DataFrame(columns), max_lag=4)) == {
        ("data", "out"): 2,
        ("ready", "ack"): 3,
    }


def test_short_random_walks_are_seldom_related():
    walks = np.random.default_rng(0).normal(size=(40, 100, 2)).cumsum(1)
    assert sum(bool(between(tcdf.discover(pair, max_lag=3))) for pair in walks) <= 4


def test_a_state_written_as_text_is_a_cause_and_its_values_do_not_cause_each_other():
    random = np.random.default_rng(0)
    mode = pd.Series(random.choice(["read", "write", "idle"], 2000))
    load = np.roll(mode.map({"read": 0, "write": 2, "idle": -1}), 1) + random.normal(size=2000)
    found = between(tcdf.discover(pd.DataFrame({"mode": mode, "load": load}), max_lag=3))
    assert ("mode=write", "load") in found
    assert {effect for _, effect in found} == {"load"}
