import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import tcdf
from tcdf.discovery.fanning import Cores
from tcdf.discovery.pipeline import find_graph, prepare
from tcdf.discovery.settings import DiscoverySettings
from tcdf.errors import InputError
from tcdf.panel import Panel
from tcdf.planted import System, as_metrics

METHODS = [{"max_lag": 3}, {"max_lag": 3, "method": "paper", "epochs": 200}]
both_methods = pytest.mark.parametrize("options", METHODS, ids=["default", "paper"])


@pytest.fixture(scope="module")
def metrics():
    system = System.random(7, 0, lags=(0, 3), weights=(0.8, 1.5), shapes=["linear", "saturating"])
    return as_metrics(system.simulate(900, 0), 0, cycles=0.3, trends=0.3)


@both_methods
def test_the_graph_does_not_depend_on_column_order_row_order_or_units(metrics, options):
    graph = tcdf.discover(metrics, **options)
    assert len(graph.edges) > 3
    shuffled = metrics.iloc[:, ::-1].reset_index().sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(
        tcdf.discover(shuffled, time="time", **options).edges, graph.edges, check_exact=True
    )
    rescaled = tcdf.discover(
        metrics * np.logspace(-9, 9, 7) - metrics.mean() * np.logspace(-9, 9, 7), **options
    )
    pd.testing.assert_frame_equal(rescaled.edges.iloc[:, :7], graph.edges.iloc[:, :7], atol=1e-3)


@both_methods
def test_the_graph_does_not_depend_on_batches_or_workers(metrics, options):
    plan = prepare(Panel.from_frame(metrics), DiscoverySettings.of(options), {})

    def one_by_one(stage, job, targets):
        shipped = pickle.dumps(job)
        results = [stage.work(pickle.loads(shipped), [target], "cpu") for target in reversed(targets)]
        return [stage.result.from_files(result.files()) for result in results]

    apart, together = find_graph(plan, fan=one_by_one), find_graph(plan, fan=Cores(count=3))
    pd.testing.assert_frame_equal(apart.edges, together.edges, check_exact=True)
    pd.testing.assert_frame_equal(apart.scores, together.scores, atol=2e-4)


def test_processes_give_the_graph_of_threads(metrics, monkeypatch):
    plan = prepare(Panel.from_frame(metrics), DiscoverySettings.of({"max_lag": 4}), {})
    on_threads, shares = find_graph(plan, fan=Cores(count=2)), []
    monkeypatch.setattr("tcdf.discovery.cores.WORTH_PROCESSES", 2)
    apart = find_graph(plan, fan=Cores(count=2, progress=shares.append))
    pd.testing.assert_frame_equal(apart.edges, on_threads.edges, check_exact=True)
    assert shares == [0.25, 0.5, 0.75, 1]


@both_methods
def test_the_torch_model_gives_the_kernels_graph(metrics, options):
    kernel, model = (tcdf.discover(metrics, device=device, **options).edges for device in ("cpu", "torch"))
    pd.testing.assert_frame_equal(model, kernel, atol=0.02)


@both_methods
def test_constants_and_copies_are_named_and_set_aside(metrics, options):
    graph = tcdf.discover(metrics.assign(x_flat=3.0, x_copy=metrics["s0"] * -2 + 1), **options)
    assert graph.set_aside == {"x_flat": "is constant", "x_copy": "is a copy of s0"}
    assert graph.groups.to_numpy().tolist() == [["x_copy", "s0", -1]]
    assert graph.explain("x_copy", "s1").verdict == "could not be tested"
    pd.testing.assert_frame_equal(graph.edges, tcdf.discover(metrics, **options).edges)


@both_methods
def test_one_series_alone_can_cause_itself(options):
    graph = tcdf.discover(System({"a": 0.8}, []).simulate(500, 0), **options)
    assert graph.edges[["cause", "effect", "lag"]].to_numpy().tolist() in ([["a", "a", 1]], [])
    assert graph.scores.shape == (1, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_lag": 400}, "Too few rows for lags up to 400"),
        ({"max_lag": 0}, "above zero"),
        ({"max_lag": "1min"}, "shorter than one step"),
        ({"epochs": 5}, "belongs to the paper method"),
        ({"method": "paper", "epoch": 5}, "Did you mean 'epochs'"),
        ({"method": "paper", "hidden_layers": 9}, "fewer hidden_layers"),
        ({"method": "paper", "optimiser": "sgd", "learning_rate": 1e9, "epochs": 20}, "diverged"),
        ({"device": "cuda:99"}, "torch sees"),
    ],
)
def test_bad_settings_name_their_cause(metrics, options, message):
    with pytest.raises(InputError, match=message):
        tcdf.discover(metrics, **options)


def test_progress_counts_targets(metrics):
    seen = []
    tcdf.discover(metrics, max_lag=2, progress=lambda done, total: seen.append((done, total)))
    assert seen == sorted(seen)
    assert seen[-1] == (7, 7)


def test_discovery_on_a_cpu_imports_no_heavy_library():
    program = (
        "import sys, numpy, tcdf\n"
        "tcdf.discover(numpy.random.default_rng(0).normal(size=(200, 3)), device='cpu')\n"
        "heavy = {'torch', 'prefect', 'dask', 'great_expectations', 'matplotlib', 'scipy.stats'}\n"
        "print(*heavy & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""


def test_pools_on_a_wide_panel_give_the_graph_of_the_full_screen(monkeypatch):
    frame = System.random(40, 2, shapes=["linear", "u"]).simulate(2500, 2)
    whole = tcdf.discover(frame, max_lag=6, required="s00 -> s01").edges
    monkeypatch.setattr("tcdf.mechanism.thresholds.WIDE", 20)
    monkeypatch.setattr("tcdf.mechanism.thresholds.POOL", 12)
    pooled = tcdf.discover(frame, max_lag=6, required="s00 -> s01").edges
    assert len(whole.merge(pooled, on=["cause", "effect", "lag"])) >= max(len(whole), len(pooled)) - 2


def test_a_child_process_that_used_processes_ends_at_once():
    script = (
        "import multiprocessing\n"
        "from tcdf.discovery.cores import on_processes\n"
        "def work(): print(*on_processes(abs, [-1, -2], 2))\n"
        "child = multiprocessing.get_context('fork').Process(target=work)\n"
        "child.start(); child.join(60); print(child.exitcode); child.kill()"
    )
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert ended.stdout == "1 2\n0\n"
