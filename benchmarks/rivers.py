"""Smooth sensors: a river's gauges, read every 15 minutes."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def reservoir(inflow, steps):
    memory = np.exp(-1 / steps)
    return lfilter([1 - memory], [1, -memory], inflow, zi=[memory * inflow[0]])[0]


def rivers(seed, gauges=6, steps=8000):
    """Rain falls on all catchments, and water takes up to three hours from one gauge to the next."""
    random = np.random.default_rng(seed)
    uniform, total = random.uniform, steps + 1000

    def showers():
        return reservoir((random.random(total) < 0.004) * random.exponential(1, total), 10) / 0.004

    storm, flows, edges = showers(), [], []
    below = [int(random.integers(gauge + 1, min(gauge + 3, gauges))) for gauge in range(gauges - 1)]
    for gauge in range(gauges):
        patchy = np.exp(0.5 * lfilter([0.2], [1, -0.98], random.normal(size=total)))
        rain = 0.7 * np.roll(storm, random.integers(0, 8)) * patchy + 0.3 * showers()
        quick = reservoir(reservoir(rain, uniform(4, 30)), uniform(10, 60))
        weirs = np.exp(
            uniform(0.002, 0.03) * reservoir(lfilter([1], [1, -0.9], random.standard_t(3, total)), 2)
        )
        flow = 10 ** uniform(0, 1) * (0.3 + 0.3 * quick + 0.4 * reservoir(rain, 1000))
        for above in (above for above, into in enumerate(below) if into == gauge):
            travel = int(random.integers(0, 12))
            flow = flow + reservoir(np.roll(flows[above], travel), 1 + travel * uniform(0.2, 0.6))
            edges.append((f"g{above}", f"g{gauge}", np.nan))
        flows.append(flow * weirs)
    read = {}
    for gauge, flow in enumerate(flows):
        # A gauge reads the water's level to the centimetre, and a rating curve makes a flow of it.
        depth = uniform(40, 200) * np.sqrt(flow / np.median(flow))
        depth = np.round(depth + uniform(0.1, 1) * random.normal(size=total))
        read[f"g{gauge}"] = (np.median(flow) * (depth / np.median(depth)) ** 2)[1000:]
    index = pd.date_range("2026-01-01", periods=steps, freq="15min", name="time")
    return pd.DataFrame(read, index), pd.DataFrame(edges, columns=["cause", "effect", "lag"])
