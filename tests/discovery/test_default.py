import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import tcdf
from tcdf.planted import Link, System, as_metrics


def between(graph):
    return {
        (edge.cause, edge.effect): edge.lag for edge in graph.edges.itertuples() if edge.cause != edge.effect
    }


def planted(system):
    return {(link.cause, link.effect): link.lag for link in system.links}


def remembering(series, memory=0.5):
    return lfilter([1], [1, -memory], series)


def chain(*links, memory=0.4):
    return System(dict.fromkeys("abcd", memory), [Link(*link) for link in links])


@pytest.mark.parametrize("lags", [(1, 6), (20, 48), (0, 2)])
def test_planted_links_and_their_lags_are_found_under_cycles_trends_gaps_and_units(lags):
    found, extra = [], 0
    for seed in range(5):
        system = System.random(8, seed, lags=lags)
        graph = tcdf.discover(as_metrics(system.simulate(3000, seed), seed), max_lag=lags[1])
        found.append(graph.edges.merge(system.truth, on=["cause", "effect"]))
        extra += len(between(graph).items() - planted(system).items())
    edges = pd.concat(found)
    # Of 50 links. A same-step one may be left as a pair, and a twentieth of the edges may be false.
    assert len(edges) >= 48
    assert extra <= 3
    assert (edges["sign"] == np.sign(edges["weight"])).all()
    assert (edges["lag_time"] == edges["lag_x"] * pd.Timedelta("5min")).all()
    assert (edges["stability"] == 1).all()
    assert (edges["p_value"] < 1e-6).all()


@pytest.mark.parametrize(("shape", "sign"), [("saturating", -1), ("threshold", -1), ("u", 0), ("bump", 0)])
def test_a_bent_effect_is_found_and_has_a_sign_only_if_it_is_monotone(shape, sign):
    graph = tcdf.discover(chain(("a", "b", 3, -0.6, shape)).simulate(2000, 2), max_lag=4)
    assert between(graph) == {("a", "b"): 3}
    assert graph.edges.set_index(["cause", "effect"]).loc[("a", "b"), "sign"] == sign


def test_two_series_that_act_only_together_are_both_causes():
    a, b, c, noise = np.random.default_rng(3).normal(size=(4, 1500))
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "d": np.roll(a * b, 2) + noise})
    assert between(tcdf.discover(frame, max_lag=3)) == {("a", "d"): 2, ("b", "d"): 2}


def test_strength_is_the_partial_correlation():
    cause, noise = np.random.default_rng(4).normal(size=(2, 6000))
    graph = tcdf.discover(pd.DataFrame({"a": cause, "b": 0.5 * np.roll(cause, 1) + noise}), max_lag=2)
    assert graph.edges["strength"].tolist() == [pytest.approx(0.5 / np.hypot(0.5, 1), abs=0.03)]


@pytest.mark.parametrize("stamps", [True, False])
def test_random_walks_that_share_office_hours_are_not_related(stamps):
    walks = pd.DataFrame(np.random.default_rng(5).standard_t(4, (3000, 8)).cumsum(0) / 20).add_prefix("w")
    metrics = as_metrics(walks, 5, step="1h", scales=(1, 1))
    metrics = metrics.add(2.0 * ((metrics.index.hour // 9 == 1) & (metrics.index.day_of_week < 5)), axis=0)
    graph = tcdf.discover(metrics if stamps else metrics.reset_index(drop=True), max_lag=6)
    assert not between(graph)
    assert graph.pairs.empty


def test_series_that_only_burst_at_the_same_times_are_not_related():
    spread = 1 + 30 * (np.arange(1500) % 310 < 20)
    noises = np.random.default_rng(6).normal(size=(8, 8, 1500)) * spread
    # Of 56 pairs a graph.
    assert (
        np.mean([len(between(tcdf.discover(remembering(noise).T, max_lag=12))) for noise in noises]) <= 0.75
    )


def test_a_hidden_driver_of_every_series_makes_no_edges():
    system = System.random(16, 7, links_per_series=0.5, memory=(0, 0), lags=(1, 3), weights=(0.6, 0.9))
    random = np.random.default_rng(7)
    driver = remembering(random.normal(size=3000), 0.6)
    graph = tcdf.discover(system.simulate(3000, 7) + np.outer(driver, random.uniform(1, 2, 16)), max_lag=3)
    assert between(graph) == planted(system)


@pytest.mark.parametrize("lag", [0, 2])
def test_an_observed_hub_is_not_taken_for_a_hidden_driver(lag):
    names = [f"s{number}" for number in range(24)]
    system = System(dict.fromkeys(["hub", *names], 0.3), [Link("hub", name, lag, 1.2) for name in names])
    graphs = [
        tcdf.discover(as_metrics(system.simulate(1500, seed), seed), max_lag=3) for seed in range(8, 12)
    ]
    assert np.mean([len(between(graph).items() & planted(system).items()) for graph in graphs]) >= 23.5
    # The false-discovery rate holds on average, and not in each graph.
    assert np.mean([1 - 24 / (len(between(graph)) + len(graph.pairs)) for graph in graphs]) <= 0.05


@pytest.mark.parametrize("noise", ["exponential", "uniform", "laplace"])
def test_non_gaussian_noise_tells_the_direction_within_a_step(noise):
    first, second = getattr(np.random.default_rng(9), noise)(size=(2, 3000))
    graph = tcdf.discover(pd.DataFrame({"z": first, "a": 0.7 * first + second}), max_lag=2)
    assert between(graph) == {("z", "a"): 0}
    assert graph.edges["direction"].item() > 0.95
    assert graph.explain("a", "z").stage == "direction"


@pytest.mark.parametrize(("noise", "kind"), [("normal", "undirected"), ("laplace", "confounded")])
def test_a_pair_with_a_hidden_cause_is_listed_apart(noise, kind):
    hidden, first, second = getattr(np.random.default_rng(10), noise)(size=(3, 3000))
    graph = tcdf.discover(pd.DataFrame({"a": hidden + first, "b": hidden + second}), max_lag=2)
    assert not between(graph)
    assert graph.pairs[["first", "second", "kind"]].to_numpy().tolist() == [["a", "b", kind]]
    assert graph.explain("b", "a").verdict == "listed apart"


def test_a_near_copy_does_not_hide_a_series_causes():
    frame = chain(("a", "b", 2, 0.8)).simulate(1000, 17)
    frame["twin"] = frame["b"] + np.random.default_rng(17).normal(0, 1e-3, 1000)
    graph = tcdf.discover(frame, max_lag=3)
    assert between(graph) == {("a", "b"): 2}
    assert graph.groups[["series", "original"]].to_numpy().tolist() == [["twin", "b"]]
    assert graph.pairs[["first", "second", "kind"]].to_numpy().tolist() == [["b", "twin", "copy"]]
    assert graph.mechanisms["twin"].causes == ("b",)


def test_one_wild_value_hides_no_edge():
    frame = chain(("a", "b", 2, 0.5), ("b", "c", 1, 0.7, "u")).simulate(1500, 18)
    frame.loc[700, "b"] = 1e5
    assert between(tcdf.discover(frame, max_lag=3)) == {("a", "b"): 2, ("b", "c"): 1}


def test_an_effect_just_past_max_lag_is_not_reported_within_it():
    graph = tcdf.discover(chain(("a", "b", 4, 1.0), memory=0.8).simulate(2000, 19), max_lag=3)
    assert not between(graph)
    assert graph.explain("a", "b").measured == 4


def test_binary_count_and_mostly_zero_series():
    random = np.random.default_rng(11)
    load, deploy = remembering(random.normal(size=4000)), random.random(4000) < 0.01
    frame = pd.DataFrame(
        {
            "load": load,
            "deploy": deploy,
            "alarm": np.roll(load, 1) + random.normal(size=4000) > 2,
            "requests": random.poisson(np.exp(0.5 * np.roll(load, 2))),
            "errors": random.poisson(0.02 + 4 * np.roll(deploy, 3)),
            "idle": random.poisson(0.01, 4000),
        }
    )
    expected = {("load", "alarm"): 1, ("load", "requests"): 2, ("deploy", "errors"): 3}
    assert between(tcdf.discover(frame, max_lag=4)) == expected


def test_gaps_in_a_mediator_do_not_make_its_cause_look_direct():
    frame = chain(("a", "b", 1, 2.0), ("b", "c", 1, 2.0)).simulate(4000, 12)
    frame.loc[np.random.default_rng(12).random(4000) < 0.25, "b"] = np.nan
    assert between(tcdf.discover(frame, max_lag=3)) == {("a", "b"): 1, ("b", "c"): 1}


@pytest.mark.parametrize(("entities", "steps"), [(6, 300), (90, 20)])
def test_entities_with_their_own_levels_pool_into_one_graph(entities, steps):
    system = chain(("a", "b", 2, 0.7))
    hosts = [system.simulate(500, host)[:steps] + 5 * (host % 7) for host in range(entities)]
    frame = pd.concat([host.assign(host=f"h{at}", step=range(steps)) for at, host in enumerate(hosts)])
    assert between(tcdf.discover(frame, time="step", entity="host", max_lag=3)) == planted(system)


@pytest.mark.parametrize("method", ["default", "paper"])
def test_no_lag_reaches_from_one_entity_into_the_next(method):
    a, b = np.random.default_rng(13).normal(size=(2, 300, 6))
    a[:, -1] *= 10
    b[1:, :2] = a[:-1, -1:]
    frame = pd.DataFrame(
        {"a": a.ravel(), "b": b.ravel(), "run": np.arange(1800) // 6, "step": np.arange(1800) % 6}
    )
    assert not between(tcdf.discover(frame, time="step", entity="run", max_lag=3, method=method))
    assert ("a", "b") in between(tcdf.discover(frame[["a", "b"]], max_lag=3, method=method))


def test_max_lag_as_a_duration_or_left_out():
    metrics = as_metrics(chain(("a", "b", 17, 0.6)).simulate(3000, 14), 14)
    assert tcdf.discover(metrics, max_lag="90min").max_lag == 18
    chosen = tcdf.discover(metrics)
    assert between(chosen) == {("a", "b"): 17}
    assert 17 <= chosen.max_lag <= 24


def test_fifty_rows_of_five_series_run():
    frame = System(dict.fromkeys("abcde", 0.2), [Link("a", "b", 2, 3.0)]).simulate(50, 15)
    assert between(tcdf.discover(frame, max_lag=3)) == {("a", "b"): 2}


def test_series_that_never_overlap_could_not_be_tested():
    from tcdf.discovery.pipeline import find_graph, prepare
    from tcdf.discovery.settings import DiscoverySettings
    from tcdf.panel import Panel

    frame = chain().simulate(1000, 16)
    frame.loc[:500, "a"] = frame.loc[500:, "b"] = np.nan
    plan = prepare(Panel.from_frame(frame), DiscoverySettings(max_lag=2), {})
    graph = find_graph(plan)
    assert graph.explain("a", "b").verdict == "could not be tested"
    assert graph.explain("c", "b").verdict == "no edge"


@pytest.mark.parametrize("memory", [0.97, 0.995])
@pytest.mark.parametrize(("lag", "noise"), [(0, 0.5), (2, 0.5), (2, 2)])
def test_smooth_causes_that_add_up_do_not_hide_each_other(memory, lag, noise):
    random = np.random.default_rng(1)
    first, second, idle = lfilter([1], [1, -memory], random.standard_t(5, (3, 3000)))
    total = np.roll(first, lag) + np.roll(second, lag) + noise * random.standard_t(5, 3000)
    frame = pd.DataFrame({"first": first, "second": second, "idle": idle, "total": total})[10:]
    assert between(tcdf.discover(frame, max_lag=4)) == {("first", "total"): lag, ("second", "total"): lag}


def test_both_causes_of_a_difference_are_found():
    load, *noise = np.random.default_rng(0).standard_t(5, (4, 3000))
    sent, served = (remembering(load, 0.8) + 0.6 * each for each in noise[:2])
    frame = pd.DataFrame({"sent": sent, "served": served, "lost": np.roll(sent - served, 1) + 0.5 * noise[2]})
    found = between(tcdf.discover(frame, max_lag=3, targets=["lost"]))
    assert found == {("sent", "lost"): 1, ("served", "lost"): 1}


@pytest.mark.parametrize("incident", ["shifts", "outages"])
def test_a_shared_incident_makes_no_edge_and_hides_none(incident):
    system = System(dict.fromkeys("abcdefgh", 0.5), [Link("a", "b", 2, 0.4)])
    frame = system.simulate(4032, 1).set_axis(pd.date_range("2026-01-05", periods=4032, freq="5min"))
    if incident == "shifts":
        frame.iloc[2100:] += np.linspace(2, 6, 8)
        frame.iloc[3300:] -= np.linspace(5, 3, 8)
    else:
        frame.iloc[np.r_[1000:1030, 2500:2512]] = -10
    assert between(tcdf.discover(frame, max_lag=6)) == planted(system)


@pytest.mark.parametrize("upset", ["summer time", "holiday"])
def test_cycles_that_stray_together_make_no_edge(upset):
    system = System(dict.fromkeys("abcdefgh", 0.4), [Link("a", "b", 2, 0.4)])
    start = "2026-03-01" if upset == "summer time" else "2026-01-05"
    times = pd.date_range(start, periods=4032, freq="5min", tz="UTC")
    local = times.tz_convert("America/Los_Angeles")
    cycle = 4 * np.tanh(4 * np.sin(2 * np.pi * (local.hour + local.minute / 60 - 7).to_numpy() / 24))
    cycle[local.strftime("%F") == "2026-01-13"] *= 0.2
    frame = system.simulate(4032, 1).set_axis(times).add(cycle, axis=0)
    assert between(tcdf.discover(frame, max_lag=6)) == planted(system)


@pytest.mark.parametrize("lag", [0, 2])
def test_a_smooth_hub_is_not_taken_for_a_slow_factor(lag):
    system = System(
        {"hub": 0.97} | dict.fromkeys("abcdefg", 0.3), [Link("hub", name, lag, 1) for name in "abcdefg"]
    )
    assert between(tcdf.discover(system.simulate(3000, 1), max_lag=3)) == planted(system)
