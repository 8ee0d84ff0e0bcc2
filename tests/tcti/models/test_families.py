from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd
import pytest
import torch

import tcdf
from tcdf.planted import Link, System
from tcdf.tcti.inputs import LaggedInputs
from tcdf.tcti.models import family
from tcdf.tcti.models.networks import GraphAttention, GraphRnn
from tcdf.tcti.models.neural import shrink
from tcdf.tcti.settings import Family, TuningSettings

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def planted(shape):
    return System({"a": 0.0, "noise": 0.0, "y": 0.2}, [Link("a", "y", 2, 1.5, shape)]).simulate(1000, 0)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NO_GPU)])
@pytest.mark.parametrize("name", get_args(Family))
def test_a_family_sees_only_its_windows_and_warm_starts_into_a_wider_one(name, device):
    series = planted("linear")[["y", "a", "noise"]].to_numpy(np.float32).T
    inputs, rows = (
        LaggedInputs(series, np.ones(3, int), np.zeros(3, bool), 3, np.zeros(3, bool)),
        np.arange(3, 1000),
    )
    models, state = family(name, device), torch.get_rng_state()
    train = models.trainer(inputs, rows[:700], TuningSettings(epochs=32), 0)
    short = train(np.array([3, 1, 3]), None)
    wide = train(np.array([3, 2, 3]), short)
    predict = models.predictor(inputs, rows[700:])
    short_error, wide_error = (np.mean((series[0, rows[700:]] - predict(fit)) ** 2) for fit in (short, wide))
    assert wide_error < 0.6 * short_error and wide.strengths[1] > wide.strengths[2]
    assert wide.parameters >= short.parameters and torch.equal(state, torch.get_rng_state())

    moved = series.copy()
    moved[1, 897] += 5
    changed = models.predictor(replace(inputs, series=moved), np.array([899, 900]))(wide)
    assert (np.abs(changed - predict(wide)[196:198]) > 1e-4).tolist() == [True, False]


@pytest.mark.parametrize("name", ["adstcn", "mlp"])
def test_a_network_tunes_a_u_shaped_link_and_its_stored_model_forecasts(name):
    frame = planted("u")
    tuned = tcdf.tune(frame, [("a", "y"), ("noise", "y")], max_lag=3, model=name, search="grid")
    assert tuned.links["significant"].tolist() == [True, False] and tuned.links["delta"][0] >= 2
    stored = tcdf.forecast(tuned.files(), frame, steps=2)
    pd.testing.assert_frame_equal(stored, tcdf.forecast(tuned, frame, steps=2))
    assert np.nanmean((stored["actual"] - stored["forecast"])[stored["series"] == "y"] ** 2) < 0.5


def test_the_graph_networks_have_the_papers_sizes():
    rnn = GraphRnn(3, 2)
    assert [(gru.num_layers, gru.hidden_size) for gru in (rnn.nodes, rnn.edges)] == [(4, 128), (4, 16)]
    attention = GraphAttention(3, 2)
    assert attention.first.shape[1:] == (8, 8) and attention.second.shape[1] == 1


def test_the_group_lasso_drops_whole_series_and_the_hierarchical_one_long_lags_first():
    weights = torch.tensor([[2.0, 0.1, 0.1], [0.1, 0.1, 0.1]])[..., None]
    for hierarchical, left in ((False, [True, True, True]), (True, [True, False, False])):
        shrunk = weights.clone()
        shrink(shrunk, torch.tensor([0.6, 0.6]), hierarchical)
        assert (shrunk[..., 0] != 0).tolist() == [left, [False] * 3]


def test_a_network_with_the_hierarchical_lasso_keeps_the_lag_that_matters():
    found = tcdf.baseline(planted("linear"), "y", max_lag=8, model="mlp", penalty="hierarchical")
    taps = np.linalg.norm(found.forecasters["y"].fit.weights["entry"][1], axis=1)
    assert taps.argmax() == 1 and (taps[4:] == 0).all()
