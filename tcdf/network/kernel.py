"""The fused CPU kernel: AD-DSTCN's prediction, loss and gradient. `model.py` is its specification.

Signals are (steps, WIDTH) tiles: each lane holds its own stretch of time, after `halo` steps of its
past, so a lag is a whole row. Attention and the residual connection are folded into the taps, which
makes every layer the same operation. The backward pass recomputes activations, since that is cheaper
than fetching them. `shape` is a tuple of one zero a tap: Numba compiles once for each length.
"""

from typing import Any

import numpy as np
from numba import njit

from tcdf.network.simd import (
    accumulate,
    as_tuple,
    empty_window,
    load,
    load_window,
    splat,
    store,
    total,
    weigh,
    where_positive,
)

# Nothing here allocates. Without reference counts, threads that share an array do not contend for it.
_inner = njit(
    _nrt=False, forceinline=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True
)
_entry = njit(_nrt=False, error_model="numpy", nogil=True, cache=True)

Array = Any
Shape = tuple[int, ...]


@_inner
def _softmax(attention: Array, shares: Array) -> None:
    top, mass = attention[0], np.float32(0)
    for score in attention:
        top = max(top, score)
    for channel in range(len(attention)):
        shares[channel] = np.exp(attention[channel] - top)
        mass += shares[channel]
    for channel in range(len(attention)):
        shares[channel] /= mass


@_inner
def _fold(taps: Array, lags: Array, share: float, dilation: int, folded: Array, reach: Array) -> None:
    """One filter's taps and lags, layer by layer, with attention and Eq. 3's residual folded in."""
    spacing = 1
    for layer in range(len(taps)):
        for tap in range(len(lags)):
            folded[layer, tap] = taps[layer, tap] + (tap == 0) if layer else taps[layer, tap] * share
            reach[layer, tap] = tap * spacing if layer else lags[tap]
        spacing *= dilation


@_inner
def _layer(
    signal: Array,
    lags: Any,
    taps: Any,
    bias: float,
    slope: float,
    gain: float,
    out: Array,
    rows: Any,
    add: bool,
) -> None:
    """out (+)= gain · PReLU(convolution)"""
    start, above, below = splat(bias), splat(gain), splat(gain * slope)
    for step in range(rows[0], rows[1]):
        mixed = weigh(start, taps, load_window(signal, step, lags))
        gains = where_positive(mixed, above, below)
        store(out, step, gains * mixed + load(out, step) if add else gains * mixed)


@_inner
def _layer_gradient(
    signal: Array,
    lags: Any,
    taps: Any,
    bias: float,
    slope: float,
    above: Array,
    out: Array,
    rows: Any,
    keep: bool,
) -> Any:
    """Sums over time for the taps, bias and slope. `out` gets the gradient before the PReLU."""
    start, leak = splat(bias), splat(slope)
    by_tap, by_bias, by_slope = empty_window(lags), splat(0), splat(0)
    for step in range(rows[0], rows[1]):
        window = load_window(signal, step, lags)
        mixed, error = weigh(start, taps, window), load(above, step)
        passed = where_positive(mixed, error, error * leak)
        by_tap = accumulate(by_tap, passed, window)
        by_bias = by_bias + passed
        by_slope = where_positive(mixed, splat(0), mixed) * error + by_slope
        if keep:
            store(out, step, passed)
    return by_tap, total(by_bias), total(by_slope)


@_inner
def _first_row(reach: Array, layer: int, halo: int) -> int:
    """A layer's output is needed as far back as the layers above it reach."""
    for above in range(layer + 1, len(reach)):
        halo -= reach[above, -1]
    return halo


@_inner
def _forward(
    shape: Shape,
    signal: Array,
    biases: Array,
    slopes: Array,
    gain: float,
    halo: int,
    space: Any,
    finish: bool,
) -> None:
    """Run one filter up to its last layer; with `finish`, add that layer's output to the prediction."""
    _, folded, reach, outputs, _, _ = space
    top = len(biases) - 1
    for layer in range(top + finish):
        _layer(
            outputs[layer - 1] if layer else signal,
            as_tuple(reach[layer], shape),
            as_tuple(folded[layer], shape),
            biases[layer],
            slopes[layer],
            gain if layer == top else np.float32(1),
            outputs[layer],
            (_first_row(reach, layer, halo), len(signal)),
            layer == top,
        )


@_inner
def _predict_tile(shape: Shape, network: int, tile: int, wiring: Any, weights: Any, space: Any) -> None:
    series, sources, lags, dilation, halo = wiring
    _, taps, biases, slopes, pointwise, offset = weights
    shares, folded, reach, outputs, _, _ = space
    for step in range(halo, series.shape[2]):
        store(outputs[-1], step, splat(offset[network]))
    for channel in range(sources.shape[1]):
        for branch in range(taps.shape[2] * (sources[network, channel] >= 0)):
            at = (network, channel, branch)
            _fold(taps[at], lags[network, channel], shares[channel], dilation, folded, reach)
            signal = series[sources[network, channel], tile]
            _forward(shape, signal, biases[at], slopes[at], pointwise[at], halo, space, halo >= 0)


@_inner
def _backward(
    shape: Shape, signal: Array, at: Any, halo: int, weights: Any, gradient: Any, space: Any
) -> None:
    """Add one filter's gradient. The attention gradient is left as share · ∂loss/∂share."""
    _, _, biases, slopes, pointwise, _ = weights
    d_attention, d_taps, d_biases, d_slopes, d_pointwise, _ = gradient
    shares, folded, reach, outputs, errors, passed = space
    top, gain = len(reach) - 1, pointwise[at]
    for layer in range(top, -1, -1):
        taps = as_tuple(folded[layer], shape)
        bias = biases[at][layer]
        by_tap, by_bias, by_slope = _layer_gradient(
            outputs[layer - 1] if layer else signal,
            as_tuple(reach[layer], shape),
            taps,
            bias,
            slopes[at][layer],
            errors[layer],
            passed[layer],
            (_first_row(reach, layer, halo), len(signal)),
            layer > 0,
        )
        through_taps = np.float32(0)
        for tap in range(len(shape)):
            summed = total(by_tap[tap])
            through_taps += summed * taps[tap]
            d_taps[at][layer, tap] += gain * summed * (np.float32(1) if layer else shares[at[1]])
        d_biases[at][layer] += gain * by_bias
        d_slopes[at][layer] += gain * by_slope
        if layer == top:
            # PReLU is homogeneous, so Σ error · output follows from the sums at hand.
            d_pointwise[at] += through_taps + bias * by_bias
        if layer == 0:
            d_attention[at[:2]] += gain * through_taps
        else:
            rows = (_first_row(reach, layer - 1, halo), len(signal))
            for tap in range(len(shape)):
                reach[layer, tap] *= -1
            ahead, one = as_tuple(reach[layer], shape), np.float32(1)
            _layer(passed[layer], ahead, taps, np.float32(0), one, one, errors[layer - 1], rows, layer < 0)
            for tap in range(len(shape)):
                reach[layer, tap] *= -1


@_entry
def predict(shape: Shape, wiring: Any, weights: Any, space: Any, predictions: Array) -> None:
    """Fill (networks, tiles, steps, WIDTH) predictions."""
    halo = wiring[4]
    for network in range(predictions.shape[0]):
        _softmax(weights[0][network], space[0])
        for tile in range(predictions.shape[1]):
            _predict_tile(shape, network, tile, wiring, weights, space)
            for step in range(predictions.shape[2]):
                store(predictions[network, tile], step, load(space[3][-1], halo + step))


@_entry
def differentiate(
    shape: Shape,
    wiring: Any,
    weights: Any,
    space: Any,
    rows: Any,
    active: Array,
    gradient: Any,
    losses: Array,
) -> None:
    """Add each active network's gradient, and set its (fitted, held-out) losses."""
    series, sources, lags, dilation, halo = wiring
    attention, taps, biases, slopes, pointwise, _ = weights
    shares, folded, reach, outputs, errors, _ = space
    targets, fitted, held = rows
    for network in range(len(active)):
        if not active[network]:
            continue
        _softmax(attention[network], shares)
        fitted_loss, held_loss, by_offset = splat(0), splat(0), splat(0)
        for tile in range(series.shape[1]):
            _predict_tile(shape, network, tile, wiring, weights, space)
            for step in range(targets.shape[2]):
                miss = load(outputs[-1], halo + step) - load(targets[network, tile], step)
                weighted = miss * load(fitted[network, tile], step)
                fitted_loss = weighted * miss + fitted_loss
                held_loss = miss * load(held[network, tile], step) * miss + held_loss
                by_offset = by_offset + weighted
                store(errors[-1], halo + step, weighted + weighted)
            # Last channel first: it is the one still in the cache.
            for channel in range(sources.shape[1] - 1, -1, -1):
                for branch in range(taps.shape[2] * (sources[network, channel] >= 0)):
                    at = (network, channel, branch)
                    _fold(taps[at], lags[network, channel], shares[channel], dilation, folded, reach)
                    signal = series[sources[network, channel], tile]
                    if len(reach) > 1:
                        _forward(shape, signal, biases[at], slopes[at], pointwise[at], halo, space, halo < 0)
                    _backward(shape, signal, at, halo, weights, gradient, space)
        losses[0, network], losses[1, network] = total(fitted_loss), total(held_loss)
        gradient[5][network] = 2 * total(by_offset)
        d_attention, mass = gradient[0][network], np.float32(0)
        for channel in range(len(shares)):
            mass += d_attention[channel]
        for channel in range(len(shares)):
            d_attention[channel] -= shares[channel] * mass
