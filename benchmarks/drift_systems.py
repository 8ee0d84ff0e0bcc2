"""Planted metric systems for the drift benchmarks: feedback loops, several cycle shapes, noises and gaps."""

from dataclasses import dataclass, field

import numba
import numpy as np
import pandas as pd

from tcdf.planted import SHAPES

START = pd.Timestamp("2026-01-05", tz="UTC")
MAX_LAG = 6
_WARM_UP = 300


@dataclass
class Plan:
    """A system and what happens to it. A link is [cause, effect, lag, weight, shape, first row, end row]."""

    seed: int
    memory: np.ndarray
    links: list
    hidden: float = 0.0
    """The weight of a hidden driver on every series."""
    noisier: dict = field(default_factory=dict)
    """Series: the row from which its own noise doubles."""
    blurred: dict = field(default_factory=dict)
    """Series: the row from which it is measured with as much noise again."""
    pushed: dict = field(default_factory=dict)
    """Series: a row and a shift of level that its effects follow."""
    shifted: dict = field(default_factory=dict)
    """Series: a row and a shift of level in the measurement alone."""

    @property
    def names(self):
        return [f"m{number:03}" for number in range(len(self.memory))]

    def edges(self):
        rows = [(self.names[c], self.names[e], lag) for c, e, lag, *_, first, _ in self.links if first == 0]
        rows += [
            (name, name, 1) for name, memory in zip(self.names, self.memory, strict=True) if memory > 0.1
        ]
        return pd.DataFrame(rows, columns=["cause", "effect", "lag"])


def random_plan(series, seed, *, curved=0.0, same_step=0.0, hidden=0.0):
    """About 1.25 links a series, a tenth of them against the causal order, so that there are loops."""
    random = np.random.default_rng(seed)
    while True:
        links, taken = [], set()
        while len(links) < 1.25 * series:
            cause, effect = sorted(random.choice(series, 2, replace=False))
            if (cause, effect) in taken:
                continue
            taken.add((cause, effect))
            lag = 0 if random.random() < same_step else random.integers(1, MAX_LAG + 1)
            if lag and random.random() < 0.1:
                cause, effect = effect, cause
            shape = random.integers(1, len(SHAPES)) if random.random() < curved else 0
            links.append(
                [cause, effect, lag, random.choice([-1, 1]) * random.uniform(0.2, 0.5), shape, 0, np.inf]
            )
        plan = Plan(seed, random.uniform(0, 0.7, series), links, hidden)
        if spreads(plan).max() < 4:
            return plan


def spreads(plan):
    """Each series' spread before anything happens, where its own noise has a spread of one."""
    steady = [[*link[:5], 0, np.inf] for link in plan.links if link[5] == 0]
    with np.errstate(all="ignore"):
        return np.nan_to_num(
            _latent(Plan(plan.seed, plan.memory, steady, plan.hidden), 3000).std(axis=0), nan=np.inf
        )


def _latent(plan, rows):
    random = np.random.default_rng([plan.seed, 1])
    size = (rows + _WARM_UP, len(plan.memory))
    noise = [
        lambda: random.standard_normal(size),
        lambda: random.standard_t(4, size) / np.sqrt(2),
        lambda: random.laplace(size=size) / np.sqrt(2),
        lambda: random.standard_t(6, size) / np.sqrt(1.5),
    ][plan.seed % 4]()
    driver = np.random.default_rng([plan.seed, 6])
    loadings = driver.uniform(0.5, 1.5, size[1])
    noise += plan.hidden * np.outer(driver.standard_normal(len(noise)), loadings)
    for series, row in plan.noisier.items():
        noise[_WARM_UP + row :, series] *= 2
    for series, (row, size) in plan.pushed.items():
        noise[_WARM_UP + row :, series] += size * (1 - plan.memory[series])
    links = np.array(sorted(plan.links, key=lambda link: link[1]), float)
    links[:, 5:] += _WARM_UP * (links[:, 5:] > 0)
    grid = np.linspace(-30, 30, 1201)
    return _run(noise, plan.memory, links, grid, np.array([shape(grid) for shape in SHAPES.values()]))[
        _WARM_UP:
    ]


@numba.njit
def _run(values, memory, links, grid, curves):
    for row in range(10, len(values)):
        values[row] += memory * values[row - 1]
        for cause, effect, lag, weight, shape, first, end in links:
            if first <= row < end:
                value = values[row - int(lag), int(cause)]
                values[row, int(effect)] += weight * (
                    np.interp(value, grid, curves[int(shape)]) if shape else value
                )
    return values


def simulate(plan, days, step="5min"):
    index = pd.date_range(START, START + pd.Timedelta(days=days), freq=step, inclusive="left", name="time")
    values, random = _latent(plan, len(index)), np.random.default_rng([plan.seed, 2])
    clock = ((index - START) / pd.Timedelta(days=1)).to_numpy()
    for series, column in enumerate(values.T):
        spread = column[:300].std()
        column += spread * (
            _cycles(clock, random, plan.seed % 3) + random.uniform(-0.2, 0.2) * clock / max(clock[288], 1)
        )
        if series in plan.blurred:
            column[plan.blurred[series] :] += spread * random.standard_normal(
                len(index) - plan.blurred[series]
            )
        if series in plan.shifted:
            column[plan.shifted[series][0] :] += spread * plan.shifted[series][1]
        column[:] = (column + 20) * 10 ** random.uniform(-3, 6)
        column[random.random(len(index)) < (0.005, 0.01, 0.02, 0.05, 0.01)[plan.seed % 5]] = np.nan
        for outage in random.integers(0, len(index), random.poisson(len(index) / 2500)):
            column[outage : outage + random.integers(3, 48)] = np.nan
    return pd.DataFrame(values, index, plan.names)


def _cycles(clock, random, style):
    hour = (clock + random.normal(0, 0.05)) % 1
    daily = (
        np.sin(2 * np.pi * hour) + 0.4 * np.sin(4 * np.pi * hour + 1),
        np.tanh(6 * np.sin(2 * np.pi * hour)),
        2.5 * np.exp(-(((hour - 0.55) / 0.12) ** 2)) * np.where(clock % 7 < 5, 1, 0.6),
    )[style]
    return random.uniform(1, 3) * (daily + 0.3 * np.sin(2 * np.pi * clock / 7 + random.uniform(0, 1)))


def plant(plan, kind, rows, weight, faint=False):
    """Plant a change at each of `rows`, each on another effect, and return their causes and effects.

    The weight is in spreads of the effect for each spread of the cause. With `faint` it is in spreads
    of the effect's own noise, which makes the same number a weaker edge.
    """
    random, spread = np.random.default_rng([plan.seed, 5]), spreads(plan)
    taken, steady, edges = {frozenset(link[:2]) for link in plan.links}, list(plan.links), {}
    while len(edges) < len(rows):
        row, sign, lag = rows[len(edges)], random.choice([-1, 1]), random.integers(1, MAX_LAG + 1)
        link = steady[random.integers(len(steady))]
        cause, effect = (
            sorted(random.choice(len(spread), 2, replace=False)) if kind == "appeared" else link[:2]
        )
        if effect in edges or (kind, lag) == ("lag", link[2]):
            continue
        if kind == "level":
            plan.pushed[effect], edges[effect] = (row, 3 * sign), (plan.names[effect],) * 2
            continue
        size = weight * (1 if faint else spread[effect])
        if kind != "appeared":
            link[3], link[6] = np.sign(link[3]) * size / (1 if link[4] else spread[cause]), row
            factor = {"vanished": 0, "sign": -1, "lag": 1, "doubled": 2, "cut": 0.6}[kind]
            plan.links.append(
                [cause, effect, lag if kind == "lag" else link[2], factor * link[3], link[4], row, np.inf]
            )
        elif frozenset((cause, effect)) in taken:
            continue
        else:
            plan.links.append([cause, effect, lag, sign * size / spread[cause], 0, row, np.inf])
        edges[effect] = (plan.names[cause], plan.names[effect])
    return list(edges.values())
