"""Two simulated systems that behave as real ones do: services that queue, and a business's daily figures.

Each takes a seed, which also draws the structure, and returns `(frame, truth)`. The truth has cause, effect,
lag and `major`. An edge is major when its cause makes a tenth of the variance of its effect's moves.
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

MAJOR_SHARE = 0.1


class Model:
    """Series in causal order. The formula that makes a series also gives its true edges."""

    def __init__(self, seed, index):
        self.random, self.index, self.steps = np.random.default_rng(seed), index, len(index)
        self.uniform = self.random.uniform
        self.series, self.edges = {}, []

    def add(self, name, formula, causes=(), counted=False):
        """`causes` are names or (name, lag) pairs. A counted series is a Poisson draw about its formula."""
        causes = [(cause, 0) if isinstance(cause, str) else cause for cause in causes]
        inputs = [delayed(self.series[cause], lag) for cause, lag in causes]
        mean = formula(*inputs)
        values = self.series[name] = self.random.poisson(mean).astype(float) if counted else mean
        size = np.abs(mean) + 0.1 * np.abs(mean).mean()
        moves = np.var((values - delayed(values, 1)) / size)
        for place, (cause, lag) in enumerate(causes):
            held = formula(*inputs[:place], delayed(inputs[place], 1), *inputs[place + 1 :])
            self.edges.append((cause, name, lag, np.var((mean - held) / size) >= MAJOR_SHARE * moves))
        return name

    def chance(self, probability):
        return self.random.random() < probability

    def wander(self, spread, memory=(0.3, 0.9)):
        """A positive factor about 1, whose logarithm is an AR(1) process with heavy tails."""
        memory = self.uniform(*memory)
        shocks = self.random.standard_t(6, self.steps) * np.sqrt((1 - memory**2) / 1.5)
        return np.exp(self.uniform(*spread) * lfilter([1], [1, -memory], shocks))

    def bursts(self, every, size):
        """A factor of 1 that jumps about once in `every` steps, and dies away."""
        jumps = (self.random.random(self.steps) < 1 / every) * self.random.exponential(size, self.steps)
        return 1 + lfilter([1], [1, -self.uniform(0.3, 0.8)], jumps)

    def cycle(self, turns, depth):
        """A factor that repeats with each whole number of `turns`, with a second harmonic."""
        angle = 2 * np.pi * np.asarray(turns) + self.uniform(-0.6, 0.6)
        wave = -np.cos(angle) + self.uniform(0, 0.4) * np.sin(2 * angle + self.uniform(0, 6.3))
        return np.exp(self.uniform(*depth) * wave)

    def result(self):
        truth = pd.DataFrame(self.edges, columns=["cause", "effect", "lag", "major"])
        return pd.DataFrame(self.series, self.index.rename("time")), truth


def delayed(values, lag):
    return values[np.maximum(np.arange(len(values)) - lag, 0)]


def queueing(seed, services=None, days=14):
    """Five-minute metrics of 5 to 9 services, named `service/metric`. No lag is above 3.

    Requests flow from caller to callee, and latency and errors flow back. Calls through a message queue
    arrive later, and their caller does not wait for them.
    """
    model = Model(seed, pd.date_range("2026-03-02", periods=288 * days, freq="5min", tz="UTC"))
    names = [f"s{number}" for number in range(services or model.random.integers(5, 10))]
    entries, waits_for = 1 + model.chance(0.3), {name: [] for name in names}
    for place, name in enumerate(names):
        if place < entries:
            _entry(model, name)
            continue
        count = min(place, 1 + model.chance(0.35))
        callers = {
            str(caller): int(model.random.integers(1, 3)) * model.chance(0.15)
            for caller in model.random.choice(names[:place], count, replace=False)
        }
        _calls(model, name, callers)
        for caller in (caller for caller, lag in callers.items() if not lag):
            waits_for[caller].append(name)
    for name in reversed(names):
        _load(model, name)
        _answers(model, name, waits_for[name])
    frame, truth = model.result()
    return frame[sorted(frame)], truth


def _entry(model, name):
    weekend = np.where(model.index.day_of_week >= 5, model.uniform(0.6, 1.2), 1)
    rate = 10 ** model.uniform(3, 4.5) * model.cycle(np.arange(model.steps) / 288, (0.3, 0.8)) * weekend
    rate *= model.wander((0.04, 0.1)) * model.wander((0.03, 0.1), (0.99, 0.998)) * model.bursts(300, 0.3)
    model.add(f"{name}/requests", lambda: rate, counted=True)


def _calls(model, name, callers):
    # The mix of requests changes, and with it the calls that each one makes.
    fan_outs = [model.uniform(0.2, 2.5) * model.wander((0.01, 0.06)) for _ in callers]
    nightly_job = (model.index.hour == model.random.integers(1, 5)) * model.chance(0.2)

    def requests(*incoming):
        calls = sum(fan_out * count for fan_out, count in zip(fan_outs, incoming, strict=True))
        return calls + 0.3 * calls.mean() * nightly_job

    causes = [(f"{caller}/requests", lag) for caller, lag in callers.items()]
    model.add(f"{name}/requests", requests, causes, counted=True)


def _load(model, name):
    """CPU is the work a replica, and the queue grows as 1 / (1 − utilisation), as in an M/M/1 queue."""
    requests, cpu, replicas = (f"{name}/{metric}" for metric in ("requests", "cpu", "replicas"))
    idle, peak = model.uniform(0.02, 0.1), model.uniform(0.35, 0.8)
    cost = peak / np.quantile(model.series[requests], 0.95) * model.wander((0.02, 0.07))

    def utilisation(count, share=1.0):
        return (idle + cost * count / share).clip(max=1)

    if model.chance(0.4):
        most, lag = int(model.random.integers(5, 16)), int(model.random.integers(1, 4))
        work = most * cost * model.series[requests]
        model.series[replicas] = _autoscale(work, idle, model.uniform(0.5, 0.7), lag)
        model.edges.append((cpu, replicas, lag, False))
        model.add(cpu, lambda count, running: utilisation(count, running / most), [requests, replicas])
    else:
        model.add(cpu, utilisation, [requests])
    depth = model.uniform(2, 20) * model.wander((0.08, 0.25), (0, 0.5))
    model.add(f"{name}/queue_depth", lambda busy: depth * busy**2 / (1.05 - busy), [cpu])


def _autoscale(work, idle, goal, lag):
    """Replicas follow the CPU of `lag` steps ago, outside a band of 10%. They go down one at a time."""
    replicas = np.full(len(work), max(2.0, np.ceil(work[0] / goal)))
    for step in range(lag, len(work)):
        excess = min(idle + work[step - lag] / replicas[step - lag], 1) / goal
        wanted = np.ceil(replicas[step - lag] * excess) if abs(excess - 1) > 0.1 else replicas[step - 1]
        replicas[step] = max(wanted, replicas[step - 1] - 1, 2)
    return replicas


def _answers(model, name, callees):
    """Latency is a service's own work and wait, plus its callees'. Errors come from overload and callees."""
    queue, shares = f"{name}/queue_depth", model.uniform(0.4, 1.2, len(callees))
    work = 10 ** model.uniform(0.5, 1.7) * model.wander((0.03, 0.12)) * model.bursts(400, 0.8)
    usual, waiting = model.series[queue].mean(), model.uniform(0.05, 0.6)
    for metric, tail, jitter in (("latency_p50", 1, (0.005, 0.02)), ("latency_p99", 4, (0.04, 0.12))):
        noise = model.wander(jitter, (0, 0.2))

        def latency(depth, *below, tail=tail, noise=noise):
            return noise * (tail * work * (1 + waiting * depth / usual) + np.dot(shares, below))

        model.add(f"{name}/{metric}", latency, [queue, *(f"{callee}/{metric}" for callee in callees)])
    # The percentiles share the service's own work, which the median measures.
    model.edges.append((f"{name}/latency_p50", f"{name}/latency_p99", 0, False))

    rate = 10 ** model.uniform(-3.3, -2.3) * model.wander((0.1, 0.3)) * model.bursts(600, 6)
    passed_on = model.uniform(0.1, 0.8, len(callees))

    def errors(count, depth, *below):
        return count * rate * (1 + np.maximum(depth / usual - 3, 0)) + np.dot(passed_on, below)

    causes = [f"{name}/requests", queue, *(f"{callee}/errors" for callee in callees)]
    model.add(f"{name}/errors", errors, causes, counted=True)


def business(seed, days=1000):
    """Daily figures of a firm with 1 to 3 channels and 1 or 2 product lines. No lag is above 10."""
    model = Model(seed, pd.date_range("2023-01-02", periods=days, freq="D"))
    demand = model.cycle(np.arange(days) / 7, (0.05, 0.25)) * model.cycle(np.arange(days) / 365.25, (0, 0.3))
    demand *= np.exp(model.uniform(-0.1, 0.25) * np.arange(days) / 365)
    running = np.convolve(model.random.random(days) < 1 / 30, np.ones(model.random.integers(2, 6)))[:days]
    promotion = model.add("promotion", lambda: (running > 0).astype(float))
    spends, leads = _marketing(model, demand, promotion)
    lines = [_product_line(model, f"line{n}", leads, promotion) for n in range(1 + model.chance(0.5))]
    sales, revenue = lines[0]
    if len(lines) > 1:
        sales = model.add("sales", np.add, [line[0] for line in lines])
        revenue = model.add("revenue", np.add, [line[1] for line in lines])
    if model.chance(0.6):
        model.add("sales_per_lead", np.divide, [sales, leads])
    for name, share, longest in (
        ("deliveries", 0.95, 4),
        ("complaints", 0.08, 6),
        ("cancellations", 0.1, 10),
    ):
        if model.chance(0.6):
            rate, lag = share * model.wander((0.02, 0.08)), int(model.random.integers(1, longest + 1))
            model.add(name, lambda count, rate=rate: rate * count, [(sales, lag)], counted=True)
    if model.chance(0.6):
        unit_cost = model.uniform(0.3, 0.6) * model.series[revenue].sum() / model.series[sales].sum()
        unit_cost *= model.wander((0.02, 0.06))
        costs = model.add("cost_of_sales", lambda count: unit_cost * count, [sales])
        model.add("margin", lambda income, *spent: income - sum(spent), [revenue, costs, *spends])
    for number in range(model.random.integers(0, 3)):
        model.series[f"unrelated{number}"] = 100 * model.wander((0.05, 0.3), (0.5, 0.99))
    return model.result()


def _marketing(model, demand, promotion):
    """Each channel's spend buys leads with diminishing returns. Others come unpaid."""
    spends, sources = [], []
    for number in range(model.random.integers(1, 4)):
        # Budgets are set once a week, and paced unevenly from day to day.
        budget = 10 ** model.uniform(2.7, 3.5) * model.wander((0.1, 0.3))[np.arange(model.steps) // 7]
        budget *= model.wander((0.05, 0.2), (0, 0.4))
        push, name = model.uniform(0.2, 0.7), f"channel{number}"
        causes = [promotion] if model.chance(0.4) else []
        spends.append(model.add(f"{name}_spend", lambda on=0, b=budget, p=push: b * (1 + p * on), causes))
        power, lag = model.uniform(0.4, 0.9), int(model.random.choice([0, 0, 0, 1, 2]))
        reach = model.uniform(1000, 4000) / budget.mean() ** power * demand * model.wander((0.03, 0.08))
        causes = [(spends[-1], lag)]
        sources.append(model.add(f"{name}_leads", lambda x, r=reach, p=power: r * x**p, causes, counted=True))
    unpaid = model.uniform(2000, 8000) * demand * model.wander((0.04, 0.12)) * model.bursts(80, 0.3)
    lift = model.uniform(0.1, 0.4)
    sources.append(model.add("unpaid_leads", lambda on: unpaid * (1 + lift * on), [promotion], counted=True))
    return spends, model.add("leads", lambda *parts: sum(parts), sources)


def _product_line(model, name, leads, promotion):
    """Sales follow leads, fall with the price and stop growing without stock. Revenue is sales × price."""
    listed, discount = 10 ** model.uniform(1.3, 2.3) * model.wander((0.03, 0.07)), model.uniform(0.05, 0.2)
    price = model.add(f"{name}_price", lambda on: listed * (1 - discount * on), [promotion])
    causes, elasticity = [leads, price], model.uniform(0.6, 2)
    if model.chance(0.5):
        stocked = (0.95 / model.wander((0.01, 0.02)) / model.bursts(25, 0.2)).clip(max=1)
        causes.append(model.add(f"{name}_in_stock", lambda: stocked))
    rate = model.uniform(0.02, 0.08) * model.wander((0.02, 0.06))

    def sold(count, paid, in_stock=1):
        return rate * count * (paid / listed.mean()) ** -elasticity * in_stock

    sales = model.add(f"{name}_sales", sold, causes, counted=True)
    return sales, model.add(f"{name}_revenue", np.multiply, [sales, price])


SIMULATORS = {"queueing": (queueing, 6), "business": (business, 10)}
"""Each simulator, and the `max_lag` to call it with."""
