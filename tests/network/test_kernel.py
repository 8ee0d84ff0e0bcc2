import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tcdf.network.devices import engine
from tcdf.network.training import TrainingSchedule, train
from tcdf.network.weights import Weights, Wiring


def batch(seed, rows=300, filters=1, layers=1, taps=4, dilation=2, networks=3, channels=3):
    random = np.random.default_rng(seed)
    sources = random.integers(0, 4, (networks, channels))
    lags = random.integers(0, 9, (networks, channels, taps))
    wiring = Wiring(random.normal(size=(4, rows)).astype(np.float32), sources, lags, dilation)
    weights = Weights.join([Weights.initial(random, channels, filters, layers, taps)] * networks)
    weights = weights.over(random.normal(0, 0.5, len(weights.flatten())).astype(np.float32))
    sources[0, -1], weights.attention[0, -1] = -1, -np.inf
    return wiring, weights, random.normal(size=(networks, rows)).astype(np.float32)


def loss_and_gradient(device, wiring, weights, targets):
    runner = engine(device, wiring, weights)
    flat = runner.send(weights.flatten())
    slope = runner.send(np.zeros(len(flat), np.float32))
    shares = np.random.default_rng(0).random((2, *targets.shape), np.float32) / targets.shape[1]
    evaluate = runner.objective(weights.over(flat), weights.over(slope), targets, *shares)
    return runner.fetch(evaluate(runner.send(np.ones(len(targets), bool)))), runner.fetch(slope)


@pytest.mark.parametrize("layers", [1, 2, 3, 4])
@given(
    seed=st.integers(0, 999), rows=st.integers(1, 400), filters=st.integers(1, 3), dilation=st.integers(1, 4)
)
@example(seed=0, rows=9000, filters=1, dilation=2)
def test_the_kernel_equals_autograd_at_every_depth(layers, seed, rows, filters, dilation):
    problem = batch(seed, rows, filters, layers, dilation=dilation)
    for ours, autograd in zip(
        *(loss_and_gradient(device, *problem) for device in ("cpu", "torch")), strict=True
    ):
        np.testing.assert_allclose(ours, autograd, rtol=1e-3, atol=1e-4 * np.abs(autograd).max())


def naive_prediction(wiring, weights, network, row):
    def output(channel, branch, layer, row):
        at = (network, channel, branch, layer)
        mixed = weights.biases[at] + (output(channel, branch, layer - 1, row) if layer else 0)
        for tap, weight in enumerate(weights.taps[at]):
            if layer:
                mixed += weight * output(channel, branch, layer - 1, row - tap * wiring.dilation**layer)
            elif (past := row - wiring.lags[network, channel, tap]) >= 0:
                value = wiring.series[wiring.sources[network, channel], past]
                mixed += weight * weights.shares[network, channel] * value
        return mixed if mixed > 0 else mixed * weights.slopes[at]

    _, _, filters, layers, _ = weights.taps.shape
    return weights.offset[network] + sum(
        weights.pointwise[network, channel, branch] * output(channel, branch, layers - 1, row)
        for channel in np.flatnonzero(wiring.sources[network] >= 0)
        for branch in range(filters)
    )


@pytest.mark.parametrize("device", ["cpu", "torch"])
def test_predictions_equal_the_definition_written_out(device):
    wiring, weights, _ = batch(1, rows=40, filters=2, layers=3)
    expected = [
        [naive_prediction(wiring, weights, network, row) for row in range(40)] for network in range(3)
    ]
    np.testing.assert_allclose(engine(device, wiring, weights).predict(weights), expected, atol=1e-4)


def test_isolated_channels_add_up_to_the_prediction():
    wiring, weights, _ = batch(2, filters=2, layers=2)
    networks, channels = np.array([1, 1, 1]), np.arange(3)
    alone = wiring._replace(sources=wiring.sources[1, :, None], lags=wiring.lags[1, :, None])
    parts = weights.isolate(networks, channels)
    terms = engine("cpu", alone, parts).predict(parts)
    whole = engine("cpu", wiring, weights).predict(weights)[1]
    np.testing.assert_allclose(terms.sum(0) + weights.offset[1], whole, atol=1e-5)


@pytest.mark.parametrize("device", ["cpu", "torch"])
@pytest.mark.parametrize("optimiser", ["Adam", "RMSprop", "SGD"])
def test_the_loop_follows_torchs_own_optimisers(device, optimiser):
    import torch

    wiring, weights, targets = batch(3)
    weights.attention[0, -1], wiring.sources[0, -1] = 0, 0
    model = engine("torch", wiring, weights)
    flat = torch.tensor(weights.flatten(), requires_grad=True)
    reference = getattr(torch.optim, optimiser)([flat], lr=0.01)
    for _ in range(20):
        reference.zero_grad()
        (model._forward(weights.over(flat)) - torch.tensor(targets)).square().mean(1).sum().backward()
        reference.step()

    schedule = TrainingSchedule(20, 0.01, optimiser.lower())
    trained = train(engine(device, wiring, weights), weights, schedule, targets, np.ones(targets.shape, bool))
    np.testing.assert_allclose(trained.weights.flatten(), flat.detach(), atol=2e-3)


@pytest.mark.parametrize("device", ["cpu", "torch"])
def test_held_out_rows_stop_a_network_before_it_learns_noise(device):
    wiring, weights, targets = batch(4, rows=60, filters=3)
    fitted = np.tile(np.arange(60) < 20, (3, 1))
    runner = engine(device, wiring, weights)

    def held_out_loss(*held):
        trained = train(runner, weights, TrainingSchedule(400, 0.03), targets, fitted, *held)
        return ((runner.predict(trained.weights) - targets)[:, 20:] ** 2).mean(1)

    assert (held_out_loss(~fitted) < held_out_loss()).all()
