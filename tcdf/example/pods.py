"""The demo's lake: three services as Prometheus scrapes their pods, with known causes and one change."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Series = NDArray[np.float64]

START, DAYS, STEP = datetime(2026, 3, 1, tzinfo=UTC), 17, timedelta(minutes=5)
PODS = {"api": 3, "checkout": 2, "db": 2}
REQUESTS, CPU, LATENCY = "requests_total", "cpu_seconds_total", "latency_ms"
EDGES = (
    (f"api/{REQUESTS}", f"checkout/{REQUESTS}"),
    (f"checkout/{REQUESTS}", f"db/{REQUESTS}"),
    *((f"{service}/{REQUESTS}", f"{service}/{CPU}") for service in PODS),
    *((f"{service}/{CPU}", f"{service}/{LATENCY}") for service in PODS),
    (f"db/{LATENCY}", f"checkout/{LATENCY}"),
    (f"checkout/{LATENCY}", f"api/{LATENCY}"),
)
"""Requests flow to the callee, and latency flows back. Every effect arrives within the step."""

DEPLOYED_AT = START + timedelta(days=DAYS - 1, hours=3)
CPU_MS, CPU_MS_AFTER = {"api": 4, "checkout": 20, "db": 5}, 32
"""The CPU time of a request. A deploy of checkout raises its own to `CPU_MS_AFTER`."""
_RESTARTED_AT = START + timedelta(days=DAYS - 3, hours=11)
_TIMES = pd.date_range(START, periods=timedelta(days=DAYS) // STEP, freq=STEP)


def pod_metrics(seed: int = 0) -> pd.DataFrame:
    """Seventeen days of three services' pods, with a row for each sample.

    Parameters
    ----------
    seed
        Seeds the noise.

    Returns
    -------
    DataFrame
        service, metric, pod and value, with a time index. Metrics that end in _total are counters, which
        restart with their pod: api's first on 15 March, and checkout's at its deploy on 17 March.

    Examples
    --------
    >>> rows = pod_metrics(seed=0)
    >>> tcdf.read(rows, series=["service", "metric"], aggregate={"*_total": "rate"})  # doctest: +SKIP
    """
    random = np.random.default_rng(seed)
    samples = []
    for (service, metric), values in _services(random).items():
        shares = random.dirichlet([400] * PODS[service], len(_TIMES)).T
        for number, share in enumerate(shares):
            if metric == LATENCY:
                own = values * random.lognormal(0, 0.01, len(values))
            else:
                restart = {"checkout": DEPLOYED_AT, "api": None if number else _RESTARTED_AT}.get(service)
                life = np.arange(len(_TIMES)) >= _TIMES.searchsorted(restart or START)
                own = pd.Series(values * share * STEP.total_seconds()).groupby(life).cumsum().to_numpy()
            labels = {"time": _TIMES, "service": service, "metric": metric, "pod": f"{service}-{number}"}
            samples.append(pd.DataFrame(labels | {"value": own.round(0 if metric == REQUESTS else 2)}))
    return pd.concat(samples).set_index("time").sort_index(kind="stable")


def _services(random: np.random.Generator) -> dict[tuple[str, str], Series]:
    """Each whole service's requests and CPU seconds a second, and its latency."""
    from scipy.signal import lfilter

    def wander(spread: float, memory: float = 0.5) -> Series:
        shocks = random.standard_t(5, len(_TIMES)) * np.sqrt(0.6 * (1 - memory**2))
        return np.exp(spread * lfilter([1], [1, -memory], shocks))

    day = np.exp(-0.45 * np.cos(2 * np.pi * (_TIMES.hour + _TIMES.minute / 60 - 3).to_numpy() / 24))
    requests = {"api": 400 * day * wander(0.1, 0.7)}
    requests["checkout"] = 0.15 * requests["api"] * wander(0.06)
    requests["db"] = 5 * requests["checkout"] * wander(0.06)
    deployed = np.where(_TIMES < DEPLOYED_AT, CPU_MS["checkout"], CPU_MS_AFTER)
    series: dict[tuple[str, str], Series] = {}
    waited = 0 * day
    for service, own_ms in (("db", 4), ("checkout", 12), ("api", 8)):
        cost = deployed if service == "checkout" else CPU_MS[service]
        cpu = requests[service] * cost / 1000 * wander(0.04)
        # A busier service answers more slowly, and its caller waits for it.
        waited = waited + own_ms * (0.5 + cpu) * wander(0.07)
        series |= {(service, REQUESTS): requests[service], (service, CPU): cpu, (service, LATENCY): waited}
    return series
