"""Small systems whose answers can be worked out by hand, and graphs of them that owe nothing to a search."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tcdf.discovery.graph import Graph
from tcdf.mechanism.factors import Factors
from tcdf.mechanism.fitting import fit_mechanism
from tcdf.mechanism.stored import Mechanisms
from tcdf.panel import Panel
from tcdf.preprocessing.transform import preprocess

# (cause, effect, lag): weight. A lasting unit of a moves b by 1.6, and c by −0.8.
CHAIN = {("a", "b", 1): 0.8, ("b", "b", 1): 0.5, ("b", "c", 2): -0.5, ("other", "other", 1): 0.3}


def linear(weights, seed=0, rows=2000, shocks=(), level=100):
    """Series with noise of spread 1, an hour apart. A shock is (series, rows, amount), added to the noise."""
    names = list(dict.fromkeys(name for edge in weights for name in edge[:2]))
    noise = np.random.default_rng(seed).standard_normal((len(names), rows))
    values = dict(zip(names, noise, strict=True))
    for name, when, amount in shocks:
        values[name][when] += amount
    for row in range(max(lag for _, _, lag in weights), rows):
        for (cause, effect, lag), weight in weights.items():
            values[effect][row] += weight * values[cause][row - lag]
    return level + pd.DataFrame(values, pd.date_range("2026-01-01", periods=rows, freq="h", name="time"))


def graph_of(frame, edges, undirected=()):
    """With these (cause, effect, lag) edges, and these undirected pairs, likelier cause first."""
    panel = Panel.from_frame(frame)
    prepared, fitted = preprocess(panel), {}
    for name in frame:
        either = {cause: 0 for cause, effect in undirected if effect == name}
        causes = {cause: lag for cause, effect, lag in edges if effect == name != cause}
        fitted[name] = replace(
            fit_mechanism(prepared, name, causes | either, 3), undirected=frozenset(either)
        )
    mechanisms = Mechanisms(fitted, prepared.transform, Factors.none(len(fitted)))
    pairs = pd.DataFrame([(*pair, "undirected") for pair in undirected], columns=["first", "second", "kind"])
    return Graph(pd.DataFrame(), pairs, pd.DataFrame(), panel.names, {}, "default", 3, panel.step, mechanisms)
