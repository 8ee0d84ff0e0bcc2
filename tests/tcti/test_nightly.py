import pandas as pd
import pytest

import tcdf
from tcdf.discovery.settings import DiscoverySettings
from tcdf.panel import Panel
from tcdf.preprocessing.transform import preprocess
from tcdf.tcti.nightly import flow_job
from tcdf.tcti.pipeline import merge, tune_targets
from tcdf.tcti.settings import NightlyTuning

EDGES = [("load", "cpu", 1, 1), ("load", "latency", 5, 1)]


@pytest.fixture
def night(metrics):
    def run(*earlier, edges=EDGES, frame=metrics, set_aside=(), max_lag=6, **settings):
        window, files = preprocess(Panel.from_frame(frame)), [each.files() for each in earlier]
        links = pd.DataFrame(edges, columns=["cause", "effect", "lag", "sign"])
        tuning = NightlyTuning.of(settings)
        job = flow_job(window, links, dict(set_aside), max_lag, tuning, DiscoverySettings(), files)
        return merge(job, [tune_targets(job, job.targets)])

    return run


def searched(tuned):
    return (tuned.links["evaluations"] > 0).tolist()


def test_a_usual_night_tests_the_stored_optima_again(night):
    first = night()
    second = night(first)
    assert searched(first) == [True, True] and searched(second) == [False, False] and second.trials.empty
    same = ["delta", "rho", "p_value", "deferred"]
    pd.testing.assert_frame_equal(first.links[same], second.links[same], atol=1e-9)


def test_new_and_changed_edges_are_searched(night):
    links = [EDGES[0], ("load", "latency", 4, 1), ("cpu", "errors", 2, -1)]
    assert searched(night(night(), edges=links)) == [False, True, True]


def test_each_link_starts_from_the_newest_tuning_that_has_it(night, metrics):
    old = night()
    new = tcdf.tune(metrics, [("load", "cpu")], max_lag=6, search="auto")
    new.links["delta"] = 5
    found = night(new, old)
    assert searched(found) == [False, False] and found.links["delta"].tolist() == [5, old.links["delta"][1]]


def test_other_settings_void_the_stored_optima(night):
    first = night()
    assert searched(night(first, max_lag=7)) == searched(night(first, slices=4)) == [True, True]


def test_an_old_optimum_is_stale(night):
    nights = [night(stale_after=2)]
    for _ in range(2):
        nights.append(night(nights[-1], stale_after=2))
    assert [tuned.links["age"][0] for tuned in nights] == [0, 1, 0]


def test_an_optimum_that_fails_its_test_is_searched_the_next_night(night, metrics):
    broken = metrics.assign(latency=metrics["weather"].to_numpy()[::-1])
    failed = night(night(), frame=broken)
    assert failed.links["significant"].tolist() == [True, False]
    assert searched(night(failed, frame=broken)) == [False, True]


def test_the_configs_links_join_the_edges_and_a_missing_series_only_gets_a_note(night):
    own = [{"cause": cause, "effect": "errors"} for cause in ("cpu", "retired", "weather")]
    links = night(edges=EDGES[:1], set_aside={"weather": "stuck"}, links=own).links
    assert links["significant"].tolist() == [True, True, False, False]
    assert links["note"].tolist() == ["", "", "retired: it is not in the data", "weather: stuck"]


def test_a_graph_without_edges_gives_an_empty_result(night):
    assert night(night(edges=[]), edges=[]).links.empty
