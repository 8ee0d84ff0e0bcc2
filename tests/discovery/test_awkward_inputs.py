import numpy as np
import pandas as pd
import pytest

import tcdf

pytestmark = pytest.mark.filterwarnings("error")


def linked(rows, seed=0):
    load, idle, noise = np.random.default_rng(seed).normal(10, 1, (3, rows))
    times = pd.date_range("2026-03-01", periods=rows, freq="5min", name="time")
    return pd.DataFrame({"load": load, "cpu": np.roll(load, 1) + 0.3 * noise, "idle": idle}, times)


def edges(graph):
    return graph.edges.query("cause != effect")[["cause", "effect"]].to_numpy().tolist()


def test_many_tiny_entities_share_a_graph():
    hosts = pd.concat(linked(8, seed).assign(host=f"h{seed}") for seed in range(30)).reset_index()
    assert edges(tcdf.discover(hosts, entity="host")) == [["load", "cpu"]]


@pytest.mark.parametrize(("rows", "max_lag"), [(21, 1), (22, 2), (23, 3)])
def test_a_chosen_max_lag_is_one_that_the_rows_allow(rows, max_lag):
    assert tcdf.discover(linked(rows)).max_lag == max_lag
