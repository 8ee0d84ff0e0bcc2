"""Each kind of change is named once, in its own place and units. What is no change of mechanism is not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tcdf.drift.clock import tick
from tcdf.drift.onsets import around_onset
from tcdf.drift.result import Drift
from tcdf.planted import Link, System, as_metrics
from tests.drift.nights import (
    CHANGE,
    DAY,
    LINKS,
    MEMORY,
    START,
    WINDOW,
    changed,
    discovered,
    edges_of,
    metrics,
    notices,
    one_night,
    replayed,
    told,
)

CURVED = (replace(LINKS[0], shape="u"), *LINKS[1:])
SAME_STEP = (replace(LINKS[0], lag=0, weight=0.9), *LINKS[1:])
NEW = Link("b", "e", 3, 0.6, rows=(CHANGE, None))
ONSET = START + CHANGE * pd.Timedelta("5min")
ROW = np.arange((WINDOW + 4) * DAY)
AFTER = ROW >= CHANGE
CYCLE = 1 - 0.5 * np.cos(2 * np.pi * ROW / DAY)


def dated(**columns):
    return pd.DataFrame(columns, pd.date_range(START, periods=len(ROW), freq="5min"))


def service(seed=0, traffic=1.0, cost=0.1, delay=0.0, cycle=CYCLE):
    """Requests cost CPU, which adds to the latency of the api, which adds to that of the web."""
    random = np.random.default_rng(seed)
    requests = 100 * traffic * cycle * random.lognormal(0, 0.15, len(ROW))
    cpu = cost * np.roll(requests, 1) * random.lognormal(0, 0.08, len(ROW))
    api = 30 + 2 * np.roll(cpu, 1) + delay + random.normal(0, 1.5, len(ROW))
    return dated(
        requests=requests, cpu=cpu, api=api, web=50 + np.roll(api, 1) + random.normal(0, 1.5, len(ROW))
    )


def from_then(value, before=1.0):
    return np.where(AFTER, value, before)


@pytest.mark.parametrize(
    ("links", "kind", "ends", "lags"),
    [
        (changed(weight=0), "vanished", "ab", (2, None)),
        (changed(weight=-0.6), "sign", "ab", (2, 2)),
        (changed(weight=1.5), "strength", "ab", (2, 2)),
        (changed(lag=3), "lag", "ab", (2, 3)),
        (changed(lag=0), "lag", "ab", (2, 0)),
        ([*LINKS, NEW], "appeared", "be", (None, 3)),
        ([*LINKS, replace(NEW, lag=0, weight=0.9)], "appeared", "be", (None, 0)),
        ([*LINKS, replace(NEW, shape="u")], "appeared", "be", (None, 3)),
        (changed(CURVED, weight=0), "vanished", "ab", (2, None)),
        (changed(SAME_STEP, weight=0), "vanished", "ab", (0, None)),
    ],
)
def test_a_change_is_named_once_with_its_lags_and_onset(links, kind, ends, lags):
    results = replayed(metrics(links), [0, 3, 4])
    (alert,) = results[4].open
    assert len(told(results)) == 1
    assert (alert.kind, alert.before.lag, alert.after.lag) == (kind, *lags)
    assert alert.cause + alert.effect in (ends, ends[::-1] if 0 in lags else ends)
    assert abs(alert.onset - ONSET) < pd.Timedelta("7h")
    assert edges_of(results[4]) == edges_of(results[0])


@pytest.mark.parametrize("factor", [3, 0.6])
def test_a_cost_is_told_in_its_units_with_what_it_costs_downstream(factor):
    frame = service(cost=from_then(0.1 * factor, 0.1))
    results = replayed(frame, [0, 3, 4])
    assert (told(results), notices(results)) == ([(3, "strength", "requests", "cpu")], [])
    (alert,), (incident,) = results[4].open, results[4].incidents
    assert (alert.before.slope, alert.after.slope) == pytest.approx((0.1, 0.1 * factor), rel=0.15)
    assert alert.sentence.startswith("Each unit of requests now adds 0.")
    more = 10 * (factor - 1)
    expected = {"cpu": more, "api": 2 * more, "web": 2 * more}
    assert {cost.series: cost.change for cost in incident.cost} == pytest.approx(expected, rel=0.25)
    around = around_onset(results[4], alert, discovered(frame, 4)[0])
    ratios = (around["actual"] / around["expected"]).groupby(around.index >= alert.onset).median()
    assert ratios.tolist() == pytest.approx([1, factor], rel=0.1)


def test_a_level_is_told_at_its_origin_alone():
    results = replayed(service(delay=from_then(4.5, 0)), [0, 2, 3, 4])
    assert [each[1:] for each in told(results)] == [("level", "api", "api")]
    (alert,) = results[4].open
    assert alert.after.level - alert.before.level == pytest.approx(4.5, abs=0.7)
    assert "above what its causes predict" in alert.sentence


def test_a_level_that_returns_recovers_and_is_no_second_alert():
    results = replayed(service(delay=8 * during((WINDOW + 1) * DAY, 48)))
    assert told(results) == [(3, "level", "api", "api")]
    assert [alert.recovered for alert in results[4].reverted] == [results[3].as_of]


def test_a_cut_product_names_both_causes_in_one_incident():
    a, b, noise = np.random.default_rng(0).normal(size=(3, len(ROW)))
    results = replayed(dated(a=a, b=b, d=np.roll(a * b, 2) * ~AFTER + noise), [0, 3])
    assert sorted(told(results)) == [(3, "vanished", "a", "d"), (3, "vanished", "b", "d")]
    assert [(each.origin, len(each.series)) for each in results[3].incidents] == [("d", 3)]


@pytest.mark.parametrize("known", [0, 0.6], ids=["of two new causes", "with a known cause"])
def test_a_new_product_is_named_within_two_nights_and_survives_the_store(known):
    a, b, noise = np.random.default_rng(0).normal(size=(3, len(ROW)))
    results = replayed(dated(a=a, b=b, d=np.roll(a * (known + 0.6 * b * AFTER), 2) + noise), [0, 3, 4])
    assert sorted(told(results)) == [(3, "appeared", cause, "d") for cause in ("b" if known else "ab")]
    assert len(results[4].open) == len(told(results))
    assert Drift.from_files(results[4].files()).state.baseline.targets["d"].watches["b"].reads == ("b", "a")


@pytest.mark.parametrize(
    ("name", "factor", "words"), [("api", 1000, "1,000 times"), ("requests", 1 / 60, "1/60 of")]
)
def test_new_units_are_a_notice_and_the_link_is_still_watched(name, factor, words):
    frame = service(cost=np.where(ROW < CHANGE + 2 * DAY, 0.1, 0.3) if name == "api" else 0.1)
    frame[name] *= from_then(factor)
    results = replayed(frame, [0, 2, 3, 4])
    assert notices(results) == [("rescaled", name)]
    assert words in results[2].data[0].sentence
    assert told(results) == [(4, "strength", "requests", "cpu")] * (name == "api")
    slopes = results[4].baseline.set_index(["cause", "effect"])["slope"]
    assert slopes["api", "web"] * (factor if name == "api" else 1) == pytest.approx(1, rel=0.2)


def scraped_slowly(frame):
    return frame.where(pd.Series(~AFTER | (ROW % 3 == 0), frame.index), axis=0).ffill()


def with_jobs(frame):
    return frame + 8 * frame.diff().std().to_numpy() * (
        AFTER[:, None] & (ROW[:, None] % 12 == np.arange(frame.shape[1]) % 3)
    )


def during(start, hours):
    return (start <= ROW) & (start + 12 * hours > ROW)


def noisy(frame, name):
    noise = np.random.default_rng(1).normal(0, frame[name].diff().std(), len(frame))
    return frame.assign(**{name: frame[name] + noise * AFTER})


QUIET = {
    "traffic doubles": lambda: service(traffic=from_then(2)),
    "a holiday": lambda: service(cycle=np.where(during((WINDOW + 1) * DAY, 24), 0.5, CYCLE)),
    "one odd day": lambda: service(delay=8 * during((WINDOW + 1) * DAY, 24)),
    "an incident over midnight": lambda: service(delay=40 * during((WINDOW + 2) * DAY - 72, 9)),
    "new jobs": lambda: with_jobs(metrics()),
    "a noisier cause": lambda: noisy(metrics(SAME_STEP), "a"),
    "a noisier effect": lambda: noisy(metrics(CURVED), "b"),
    "gaps": lambda: metrics().mask(AFTER[:, None] & (np.random.default_rng(2).random((len(ROW), 5)) < 0.2)),
    "an outage that reads as zero": lambda: metrics().mul(~during(CHANGE, 2.5), axis=0),
}


@pytest.mark.parametrize("what", QUIET)
def test_what_leaves_the_mechanisms_alone_is_no_news(what):
    results = replayed(QUIET[what](), [0, 2, 3, 4])
    assert (told(results), notices(results)) == ([], [])


def test_slower_scraping_is_a_notice_for_each_series_and_no_alert():
    results = replayed(scraped_slowly(service()), [0, 2, 3, 4])
    assert told(results) == []
    assert sorted(notices(results)) == [("repeating", name) for name in ("api", "cpu", "requests", "web")]


def test_a_change_within_the_first_window_is_no_news():
    assert told(replayed(metrics(changed(weight=-0.6), nights=6), [3, 4, 5, 6])) == []


def test_a_copy_that_parts_from_its_original_is_named():
    frame = metrics()
    frame["copy"] = np.where(ROW < (WINDOW + 1) * DAY, 2 * frame["e"], 2 * frame["e"].shift(DAY * 3))
    ((number, kind, *ends),) = told(replayed(frame))
    assert (number <= 3, kind, set(ends)) == (True, "vanished", {"copy", "e"})


def test_a_series_that_replays_its_past_is_named_among_near_copies():
    random = np.random.default_rng(0)
    load = CYCLE * random.lognormal(0, 0.1 * np.repeat(random.lognormal(0, 0.3, WINDOW + 4), DAY))
    frame = dated(**{name: load + random.normal(0, 0.05, len(ROW)) for name in "uvwxyz"})
    for name in "uwz":
        results = replayed(
            frame.assign(**{name: frame[name].mask(AFTER, frame[name].shift(7 * DAY))}), [0, 3]
        )
        assert [incident.origin for incident in results[3].incidents] == [name]


def test_a_queue_that_lengthens_with_the_load_is_no_news():
    noisy_nights = 0
    for seed in range(4):
        frame, noise = (
            service(seed, traffic=from_then(1.7)),
            np.random.default_rng(seed).lognormal(0, 0.1, len(ROW)),
        )
        queue = noise / (1 - (frame["cpu"] / 32).clip(upper=0.95))
        noisy_nights += sum(
            bool(each.alerts) for each in replayed(frame.assign(queue=queue), [0, 2, 3, 4]).values()
        )
    assert noisy_nights <= 1


def test_a_stuck_series_is_a_notice_and_loses_no_edge():
    frame = metrics()
    results = replayed(frame.assign(b=frame["b"].mask(AFTER, frame["b"].median())), [0, 2, 4])
    assert (told(results), notices(results)) == ([], [("untested", "b")])


def test_two_changes_to_one_mechanism_are_both_named():
    links = [*LINKS[:2], *(replace(link, rows=(0, CHANGE)) for link in LINKS[2:])]
    assert sorted(told(replayed(metrics(links), [0, 3]))) == [
        (3, "vanished", "a", "d"),
        (3, "vanished", "c", "d"),
    ]


def test_a_link_that_appeared_while_nights_were_missed_is_named():
    assert told(replayed(metrics([*LINKS, NEW], nights=5), [0, 5])) == [(5, "appeared", "b", "e")]


def test_a_forbidden_edge_never_appears():
    assert told(replayed(metrics([*LINKS, NEW]), [0, 3], discovery={"forbidden": ["* -> e"]})) == []


def test_an_incident_names_the_event_at_its_onset():
    events = {"deploy": ["2026-01-03T10:00", f"{ONSET:%Y-%m-%dT%H:%M}"], "sale": ["2026-01-05"]}
    (incident,) = replayed(metrics(changed(weight=0)), [0, 3], discovery={"events": events})[3].incidents
    assert incident.events == ("deploy",)


def test_entities_pool_their_evidence_whatever_their_levels():
    hosts = {host: metrics(changed(weight=0), seed=seed) for seed, host in enumerate("xyz")}
    hosts = {
        host: (frame - frame.mean()) / frame.std() + 10 * at for at, (host, frame) in enumerate(hosts.items())
    }
    hosts["z"] = hosts["z"][2 * DAY + 5 :]
    results = replayed(pd.concat(hosts, names=["host"]), [0, 2, 3])
    assert told(results) == [(2, "vanished", "a", "b")]
    assert (
        results[3].open[0].evidence.rows
        > 2.5 * (tick(results[3].as_of) - tick(results[3].open[0].onset)) / 3e8
    )


def test_a_link_that_swings_by_itself_is_not_watched_and_says_so():
    random = np.random.default_rng(0)
    x, noise, other = random.normal(size=(3, len(ROW)))
    swings = np.repeat([2, 0.1, 1.5, 0, 2.5, 0.2, 1.8, 0, 0.1, 2.4, 0], DAY)
    results = replayed(dated(x=x, y=swings * np.roll(x, 1) + noise, z=np.roll(x, 2) + other))
    notes = results[4].links.set_index(["cause", "effect"])["note"]
    assert told(results) == []
    assert (notes["x", "y"], notes["x", "z"]) == ("it swings too much from day to day", "")


def test_graph_and_baseline_agree_on_the_night_that_makes_it():
    frame = metrics(CURVED)
    edges, columns = discovered(frame, 0)[2].edges, ["cause", "effect", "lag", "sign", "strength"]
    pd.testing.assert_frame_equal(
        one_night(frame, 0, None).baseline[columns], edges[columns].sort_values(columns, ignore_index=True)
    )


def beside_a_driver(links, seed):
    """A hidden driver moves every series within the step, and is too small a factor to be estimated."""
    driver = [Link("hidden", name, 0, 1.0) for name in MEMORY]
    series = System({"hidden": 0.0} | MEMORY, [*links, *driver]).simulate(len(ROW), seed)
    return as_metrics(series.drop(columns="hidden"), seed)


@pytest.mark.parametrize(
    ("links", "expected"),
    [([*LINKS, NEW], ("b", "e")), (changed(weight=-0.6), ("a", "b"))],
)
def test_a_change_beside_a_hidden_driver_is_named_alone(links, expected):
    outcomes = [told(replayed(beside_a_driver(links, seed), [0, 3])) for seed in range(4)]
    assert [[each[2:] for each in alerts] for alerts in outcomes].count([expected]) >= 3


def test_a_lagged_link_beside_a_same_step_one_appears_and_recovers():
    frame = metrics([*SAME_STEP, Link("a", "b", 3, 0.7, rows=(CHANGE, CHANGE + 2 * DAY))], nights=6)
    results = replayed(frame, [0, 3, 6])
    assert [(each.kind, {each.cause, each.effect}, each.after.lag) for each in results[3].alerts] == [
        ("appeared", {"a", "b"}, 3)
    ]
    assert (len(results[6].reverted), results[6].open) == (1, ())


def test_a_cost_is_no_more_than_its_series_has_moved():
    frame = service(cost=from_then(0.3, 0.1))
    frame["web"] = frame["web"].clip(upper=frame["web"][~AFTER].max())
    costs = {cost.series: cost for cost in replayed(frame, [0, 3])[3].incidents[0].cost}
    moved = frame["web"][AFTER].mean() - frame["web"][~AFTER].mean()
    assert costs["web"].change < 1.15 * moved < costs["api"].change
    assert costs["cpu"].share == pytest.approx(2, rel=0.15)


def test_a_bursty_cause_has_its_new_slope_told_in_full_and_recovers():
    random, rows = np.random.default_rng(0), np.arange((WINDOW + 6) * DAY)
    load = (
        1
        + 0.02 * random.normal(size=len(rows))
        + (random.random(len(rows)) < 0.02) * random.random(len(rows))
    )
    slope = np.where((rows >= CHANGE) & (rows < CHANGE + 3 * DAY), 4, 2)
    cpu = slope * np.roll(load, 1) + random.normal(0, 0.02, len(rows))
    times = pd.date_range(START, periods=len(rows), freq="5min")
    results = replayed(pd.DataFrame({"load": load, "cpu": cpu}, times), [0, 3, 4, 6])
    assert told(results) == [(3, "strength", "load", "cpu")]
    assert results[4].open[0].after.slope == pytest.approx(4, rel=0.05)
    assert (len(results[6].reverted), results[6].open) == (1, ())
