import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tcdf.lake.reading import read, read_panel
from tcdf.quality.rules import quarantine
from tcdf.quality.settings import QualitySettings

ROWS = 2000


def reasons(frame, **settings):
    return quarantine(read_panel(frame), QualitySettings.of(settings))


def noise(seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(ROWS, 2)), columns=["x", "good"])


@given(st.integers(0, 10_000), st.sampled_from([50, 300, 4000]))
def test_slow_quantised_and_mostly_constant_series_are_normal(seed, rows):
    random = np.random.default_rng(seed)
    steps = np.arange(rows)
    series = {
        "constant": np.ones(rows),
        "setpoint": np.searchsorted(np.sort(random.integers(0, rows, 4)), steps),
        "daily": np.round(3 * np.sin(steps / 288 * 2 * np.pi) + random.normal(0, 0.1, rows)),
        "held": random.normal(size=rows // 12 + 1).repeat(12)[:rows],
        "binary": np.cumsum(random.random(rows) < 0.02) % 2,
        "errors": (random.random(rows) < 0.01) * random.pareto(1, rows) * 1e4,
        "closed at night": (steps * 15 // rows % 3 == 0) * random.normal(50, 5, rows),
        "heavy": random.standard_cauchy(rows),
        "patchy": np.where(random.random(rows) < 0.15, np.nan, random.normal(size=rows)),
        "new": np.where(steps < 0.4 * rows, np.nan, random.normal(size=rows)),
    }
    assert reasons(pd.DataFrame(series)) == {}


@pytest.mark.parametrize(
    ("rows", "value", "reason"),
    [
        (np.s_[-150:], 0.25, "stuck: it stays at 0.25 for 8%"),
        (np.s_[500:1900], 0.0, "stuck"),
        (np.r_[100:300, 900:1100], np.repeat([1.5, 2.5], 200), "stuck"),
        (np.s_[-150:], np.nan, "stale"),
        (np.s_[600:1200], np.nan, "gap: one gap takes 30%"),
        (np.arange(ROWS) % 5 > 1, np.nan, "coverage: only 40%"),
        (np.s_[:], np.nan, "coverage: only 0%"),
        (np.s_[::20], np.inf, "non-finite: 5%"),
        (np.s_[7:8], 4e15, "range"),
    ],
)
def test_a_broken_series_is_quarantined_with_its_reason(rows, value, reason):
    frame = noise()
    frame.iloc[rows, 0] = value
    found = reasons(frame)
    assert list(found) == ["x"]
    assert found["x"].startswith(reason)
    assert reasons(read(frame)) == found


@pytest.mark.parametrize("start", ["2026-03-02", "2026-03-04 02:00", "2026-03-07 12:00"])
@pytest.mark.parametrize("days", [8, 14])
def test_holds_that_have_a_reason_are_structure_and_a_sensor_that_keeps_freezing_is_not(start, days):
    random, times = np.random.default_rng(0), pd.date_range(start, periods=days * 288, freq="5min")
    rows, steps = len(times), np.arange(len(times))
    moving = pd.Series(random.normal(50, 5, rows), times)
    frame = pd.DataFrame(
        {
            "price": moving.where(times.day_of_week < 5).ffill().bfill(),
            "quote": moving.where((times.hour >= 9) & (times.hour < 17)).ffill().bfill(),
            "errors": np.where(steps < 0.8 * rows, random.poisson(3, rows), 0),
            "errors_total": np.where(steps < 0.8 * rows, random.poisson(9, rows), 0).cumsum(),
            "bytes": np.where(random.random(rows) < 0.02, 1e8, 1) * random.uniform(100, 4000, rows),
            "frozen": moving.where(steps // 250 % 3 != 1, 99),
            "stale": moving.where(steps // 250 % 3 != 1).ffill(),
        }
    )
    assert set(reasons(frame)) == {"frozen", "stale"}


def test_an_idle_services_latency_is_kept_and_a_patchy_one_is_not():
    random = np.random.default_rng(0)
    requests = random.poisson(0.3, ROWS) * (np.arange(ROWS) < 0.9 * ROWS)
    latency = np.where(requests > 0, random.gamma(2, 9, ROWS), np.nan)
    frame = pd.DataFrame({"requests": requests, "latency": latency, "patchy": random.permutation(latency)})
    assert list(reasons(frame)) == ["patchy"]


def test_a_quantised_series_is_stuck_only_against_its_own_habit():
    frame = noise().assign(x=np.random.default_rng(0).integers(0, 50, ROWS // 10).repeat(10))
    assert reasons(frame) == {}
    frame.iloc[-400:, 0] = 7
    assert list(reasons(frame)) == ["x"]


def test_hours_in_which_nothing_is_measured_are_no_series_fault():
    frame = (
        noise().set_axis(pd.date_range("2026-03-01", periods=ROWS, freq="h")).between_time("09:00", "16:00")
    )
    assert reasons(frame) == {}


def test_a_series_that_never_moves_on_one_host_is_not_stuck():
    frame = noise().assign(host=np.arange(ROWS) // 400)
    frame.loc[frame["host"] == 4, "x"] = 0
    assert quarantine(read_panel(frame, entity="host")) == {}


def test_a_range_is_set_by_name_or_pattern():
    assert list(reasons(noise(), ranges={"g*": [0, None], "x": [-9, 9]})) == ["good"]


def test_the_rules_do_not_import_great_expectations():
    code = "import sys, tcdf.quality.rules; sys.exit('great_expectations' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
