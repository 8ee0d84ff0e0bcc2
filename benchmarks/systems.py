"""Planted systems for accuracy: those of `tcdf.planted`, and others with feedback, shapes and noise."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.rivers import rivers
from benchmarks.simulators import SIMULATORS
from benchmarks.suites import Case
from tcdf.planted import SHAPES, System, as_metrics

BENDS = [
    np.tanh,
    lambda x: np.tanh(3 * x),
    lambda x: 1.5 * (x > 1),
    lambda x: np.maximum(x - 0.5, 0),
    lambda x: np.minimum(x**2, 9) / 2,
    lambda x: np.abs(x),
    lambda x: 2 * np.exp(-(x**2)),
    lambda x: 1.5 * np.exp(-2 * (x - 1) ** 2),
]


def feedback(seed, series=20, steps=3000, lags=6, weights=(0.2, 0.5), bends=None):
    """A stable system with loops, driven by Student's t noise with 3 to 6 degrees of freedom."""
    random = np.random.default_rng(seed)
    while True:
        pairs = random.choice(np.flatnonzero(~np.eye(series, dtype=bool)), int(1.5 * series), replace=False)
        causes, effects = np.divmod(pairs, series)
        delays = random.integers(1, lags + 1, len(pairs))
        sizes = random.uniform(*weights, len(pairs)) * random.choice([-1, 1], len(pairs))
        memory = random.uniform(0, 0.7, series)
        gains = np.diag(memory)
        gains[effects, causes] = np.abs(sizes)
        if bends or np.abs(np.linalg.eigvals(gains)).max() < 0.98:
            break
    shapes = random.integers(0, len(bends), len(pairs)) if bends else None
    tails = random.uniform(3, 6, series)
    values = random.standard_t(tails, (steps + 300, series)) * np.sqrt(1 - 2 / tails)
    for step in range(lags, len(values)):
        inputs = values[step - delays, causes]
        if bends:
            inputs = np.array([bend(inputs) for bend in bends])[shapes, np.arange(len(pairs))]
        values[step] += memory * values[step - 1] + np.bincount(effects, sizes * inputs, series)
    names = np.array([f"x{number}" for number in range(series)])
    truth = pd.DataFrame({"cause": names[causes], "effect": names[effects], "lag": delays})
    frame = pd.DataFrame(values[300:], columns=names)
    return (frame - frame.mean()) / frame.std(), truth


def acyclic(seed, series=20, steps=3000, **options):
    system = System.random(series, seed, **options)
    return system.simulate(steps, seed), system.truth


def dressed(frame, seed):
    """Cycles, trends, gaps and units; for some seeds office hours, hourly steps or no time stamps."""
    random = np.random.default_rng(seed)
    metrics = as_metrics(
        frame, seed, step=["5min", "1h", "15min"][seed % 3], gaps=random.choice([0.02, 0.05, 0.1])
    )
    if seed % 4 == 1:
        office = (metrics.index.hour >= 9) & (metrics.index.hour < 18) & (metrics.index.day_of_week < 5)
        metrics += np.outer(office, metrics.std() * random.uniform(0.3, 1.5, frame.shape[1]))
    return metrics.reset_index(drop=True) if seed % 5 == 2 else metrics


def unrelated(seed, series=20, steps=3000):
    random = np.random.default_rng(seed)
    memories = np.where(random.random(series) < 0.3, 1, random.uniform(0, 0.95, series))
    noise = random.standard_t(4, (series, steps))
    frame = pd.DataFrame({f"x{at}": lfilter([1], [1, -memories[at]], noise[at]) for at in range(series)})
    return dressed(frame / frame.std(), seed), pd.DataFrame(columns=["cause", "effect", "lag"])


def sensors(seed, series=12, steps=4000):
    """Slow processes under shared weather, read through sluggish sensors and rounded to a few levels."""
    frame, truth = acyclic(seed, series, steps, lags=(0, 4), weights=(0.5, 1.5), memory=(0.9, 0.99))
    random = np.random.default_rng(seed)
    weather = lfilter([0.07], [1, -0.997], random.normal(size=steps))
    for name in frame:
        inertia = random.uniform(0.3, 0.8)
        read = lfilter([1 - inertia], [1, -inertia], frame[name] + random.uniform(0, 1) * weather)
        frame[name] = np.round(read * random.uniform(4, 20))
    return frame, truth


def either(seed, lags=6, **options):
    return feedback(seed, lags=lags, **options) if seed % 2 else acyclic(seed, lags=(1, lags), **options)


def metrics(seed):
    frame, truth = either(seed)
    return dressed(frame, seed), truth


def incidents(seed):
    """Metrics of which about half share an outage, and another half a lasting shift of level."""
    frame, truth = metrics(seed)
    random = np.random.default_rng([seed, 1])
    outage, shift = random.integers(100, len(frame) - 100, 2)
    hit, moved = random.random((2, frame.shape[1])) < 0.5
    frame.iloc[shift:] += moved * random.uniform(-3, 3, len(moved)) * frame.std().to_numpy()
    frame.iloc[outage : outage + random.integers(6, 72), hit] = (frame.mean() - 5 * frame.std())[hit]
    return frame, truth


def bent(seed):
    if seed % 2:
        return feedback(seed, weights=(0.5, 1), bends=BENDS)
    return acyclic(seed, shapes=[shape for shape in SHAPES if shape != "linear"])


FAMILIES = {
    "linear": (either, 6),
    "lags to 48": (lambda seed: either(seed, lags=48), 48),
    "cycles, trends, gaps": (metrics, 6),
    "incidents": (incidents, 6),
    "non-linear": (bent, 6),
    "same-step": (lambda seed: acyclic(seed, lags=(0, 2)), 6),
    "smooth, quantised": (sensors, 6),
    "unrelated": (unrelated, 6),
    "rivers": (rivers, 16),
    **SIMULATORS,
}


def planted(family, seeds):
    generate, max_lag = FAMILIES[family]
    return [Case(str(seed), *generate(seed), {"max_lag": max_lag}) for seed in seeds]
