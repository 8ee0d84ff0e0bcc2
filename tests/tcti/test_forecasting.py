import numpy as np
import pandas as pd
import pytest

import tcdf
from tcdf.planted import Link, System


def latency(tuned, frame, **options):
    return tcdf.forecast(tuned, frame, targets=["latency"], **options).set_index("time")


def test_intervals_hold_their_share_of_unseen_rows_and_few_are_deferred(tuned, metrics):
    table = tcdf.forecast(tuned, metrics[4000:], coverage=0.8).dropna()
    assert 0.74 < table["actual"].between(table["low"], table["high"]).mean() < 0.86
    assert table["deferred"].mean() < 0.1
    errors = (table["actual"] - table["forecast"]).abs().groupby(table["series"]).mean()
    assert (errors < metrics[4000:].diff().abs().mean()[errors.index]).all()


def test_a_forecast_uses_no_later_value(tuned, metrics):
    whole, cut = latency(tuned, metrics[4000:]), latency(tuned, metrics[4000:4300])
    same = ["forecast", "low", "high", "reason"]
    pd.testing.assert_frame_equal(cut[same], whole[same][:301])


def test_an_unseen_regime_is_deferred_with_its_reason(tuned, metrics):
    changed = metrics.copy()
    changed.iloc[4200:4300, changed.columns.get_loc("load")] += 4 * metrics["load"].std()
    table = latency(tuned, changed)
    assert (table["reason"][4201:4301] == "outside the training data: load high").mean() > 0.9


def test_gaps_and_missing_series_defer(tuned, metrics):
    reasons = latency(tuned, metrics[4000:].drop(columns="load"))["reason"]
    assert set(reasons[:8]) == {"fewer than 8 earlier rows"} and set(reasons[8:]) == {"gap in load"}


def test_a_short_gap_defers_a_model_with_a_short_window(tuned, metrics):
    frame = metrics[4000:4100].interpolate().bfill()
    frame.iloc[-3:, frame.columns.get_loc("load")] = np.nan
    future = tcdf.forecast(tuned, frame, targets="cpu", steps=3).tail(3)
    assert future["reason"].tolist() == ["gap in load"] * 3


def test_business_days_go_on_as_business_days(chain):
    frame = chain[1][:500].set_axis(pd.bdate_range("2024-01-01", periods=500))
    future = tcdf.forecast(tcdf.tune(frame, [("a", "b")], max_lag=3), frame, targets="b", steps=2).tail(2)
    assert future["time"].dt.day_name().tolist() == ["Monday", "Tuesday"]


def test_the_datas_time_zone_does_not_move_the_cycles(tuned, metrics):
    here, there = latency(tuned, metrics[4000:]), latency(tuned, metrics[4000:].tz_convert("Asia/Tokyo"))
    np.testing.assert_allclose(here["forecast"], there["forecast"])


@pytest.fixture(scope="module")
def chain():
    system = System({"a": 0.8, "b": 0.0}, [Link("a", "b", 2, 2.0)])
    frame = system.simulate(4000, 0)
    return system, frame, tcdf.tune(frame, [("a", "b")], max_lag=3, search="grid")


def test_intervals_widen_once_the_cause_must_be_forecast_too(chain):
    _, frame, tuned = chain
    future = tcdf.forecast(tuned, frame, targets="b", steps=12).tail(12)
    assert future["time"].tolist() == list(range(4000, 4012))
    assert future["ahead"].tolist() == list(range(1, 13))
    widths = (future["high"] - future["low"]).to_numpy()
    # b is 2a plus unit noise, so its noise is 1 / √5 of its spread, and all of it is open far ahead.
    np.testing.assert_allclose(widths[[0, 1, -1]], np.array([5**-0.5, 5**-0.5, 1]) * 3.2, rtol=0.15)
    assert future["forecast"].iloc[1] == pytest.approx(2 / 5**0.5 * frame["a"].iloc[-1], abs=0.3)


def test_new_rows_that_count_from_zero_follow_the_fitted_ones(chain):
    _, frame, _ = chain
    rising = frame + np.linspace(0, 20, 4000)[:, None]
    tuned = tcdf.tune(rising[:3900], [("a", "b")], max_lag=3, search="grid")
    placed, counted = (
        tcdf.forecast(tuned, rows) for rows in (rising[3900:], rising[3900:].reset_index(drop=True))
    )
    np.testing.assert_allclose(placed["forecast"], counted["forecast"])
    assert tcdf.forecast(tuned, rising)["forecast"][3] < 5


def test_each_entity_is_forecast_at_its_own_level_a_new_one_too(chain):
    system, *_ = chain
    hosts = {host: system.simulate(700, seed) + 100 * seed for seed, host in enumerate("xyz")}
    frame = pd.concat(hosts, names=["host", "step"]).reset_index()
    call = {"time": "step", "entity": "host"}
    tuned = tcdf.tune(frame[:1400], [("a", "b")], max_lag=3, search="grid", **call)
    future = tcdf.forecast(tuned, frame, targets="b", steps=2, **call).query("time >= 700")
    assert future["entity"].tolist() == list("xxyyzz")
    np.testing.assert_allclose(future["forecast"], np.repeat([0, 100, 200], 2), atol=4)


def test_a_counter_is_forecast_as_its_total():
    random = np.random.default_rng(0)
    load = random.normal(size=2000)
    frame = pd.DataFrame(
        {"load": load, "total": (20 + 3 * np.roll(load, 1) + random.normal(size=2000)).cumsum()}
    )
    frame.loc[1900:1902, "total"] = np.nan
    tuned = tcdf.tune(frame, [("load", "total")], max_lag=2, search="grid")
    table = tcdf.forecast(tuned, frame, targets="total", steps=26)
    np.testing.assert_array_equal(table["actual"][:2000], frame["total"])
    assert (table["actual"] - table["forecast"]).abs().max() < 6
    last = table.iloc[-1]
    increases = np.diff(table["forecast"][2000:], prepend=frame["total"].iloc[-1])
    np.testing.assert_allclose(increases, np.r_[20 + 3 * load[-1], [20] * 25], atol=1.5)
    # Each later step adds a variance of 9 + 1.
    assert last["high"] - last["low"] == pytest.approx(3.29 * (25 * 10 + 1) ** 0.5, rel=0.2)


def test_what_cannot_be_forecast_is_refused(tuned, metrics):
    for call, message in [
        ({"targets": ["latencies"]}, "Did you mean 'latency'"),
        ({"data": metrics[::2]}, "a step of 0 days 00:10"),
        ({"data": metrics[:5]}, "needs 8 rows"),
        ({"data": metrics.add_prefix("other_")}, "none of the run's series"),
        ({"coverage": 90}, "between 0 and 1"),
        ({"steps": 10**9}, "steps"),
        ({"run": {}}, "no tuned models"),
    ]:
        with pytest.raises(tcdf.InputError, match=message):
            tcdf.forecast(**{"run": tuned, "data": metrics} | call)
