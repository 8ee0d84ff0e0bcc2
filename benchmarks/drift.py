"""False alerts and time to detect, on planted metrics. `python -m benchmarks.drift --help` has the options.

stable: nothing changes. nuisance: noise grows, and series without causes move. changes: mechanisms change.
"""

import argparse
import time

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.drift_nights import nights
from benchmarks.drift_systems import MAX_LAG, plant, random_plan, simulate

# The kind of alert that each planted change should raise, where that has another name.
ALERTS = {"doubled": "strength", "cut": "strength"}


def plans(options):
    for seed in range(options.seed, options.seed + options.systems):
        yield random_plan(
            options.series, seed, curved=options.curved, same_step=options.same_step, hidden=options.hidden
        )


def rows_in(days, options):
    return (days * (pd.Timedelta(days=1) / pd.Timedelta(options.step))).astype(int)


def stable(options):
    quiet(options, plans(options))


def nuisance(options):
    """A quarter of the series double their noise, or those of them without causes shift their level."""

    def troubled(plan):
        random = np.random.default_rng([plan.seed, 4])
        what = ("noisier", "pushed", "shifted", "blurred")[(plan.seed + plan.seed // 4) % 4]
        rows = rows_in(options.window + random.uniform(0, 3, options.series), options)
        for series in random.choice(options.series, options.series // 4, replace=False):
            row, size = rows[0 if plan.seed % 3 else series], random.choice([-1, 1]) * random.uniform(2, 10)
            if what in ("noisier", "blurred"):
                getattr(plan, what)[series] = row
            elif all(link[1] != series for link in plan.links):
                getattr(plan, what)[series] = row, size
        return plan

    quiet(options, map(troubled, plans(options)))


def quiet(options, systems):
    total = alerting = flickers = 0
    edges = ["cause", "effect", "lag"]
    for plan in systems:
        frame = simulate(plan, options.window + options.nights, options.step)
        first, *later = nights(frame, options.window, MAX_LAG)
        total += len(later)
        alerting += sum(bool(drift.alerts) for drift in later)
        flickers += sum(not drift.baseline[edges].equals(first.baseline[edges]) for drift in later)
        for alert in (alert for drift in later for alert in drift.alerts):
            print(f"  seed {plan.seed}, {alert.raised:%m-%d}: {alert.sentence} {alert.evidence.score}σ")
        if options.verbose:
            print(f"  so far {alerting} of {total}", flush=True)
    print(f"{alerting} of {total} nights had an alert. On {flickers} the baseline had other edges.")


def changes(options):
    """Changes at random times of day: one a system, or one for every 25 series, on different effects."""
    print(f"kind | changes | within {options.within} nights | and once, alone | and rightly | median nights")
    for kind in options.kinds:
        outcomes = [outcome for plan in plans(options) for outcome in detected(plan, kind, options)]
        delays, alone, right = map(np.array, zip(*outcomes, strict=True))
        shares = np.cumprod([delays <= options.within, alone, right], axis=0).mean(axis=1)
        print(
            kind, len(delays), *(f"{share:.0%}" for share in shares), np.median(delays), sep=" | ", flush=True
        )


def names(alert, edge):
    return edge in [(alert.cause, alert.effect), (alert.effect, alert.cause)][: 2 - alert.directed]


def detected(plan, kind, options):
    """For each change: the nights until it is named, whether only once and alone, and whether by its kind."""
    random = np.random.default_rng([plan.seed, 3])
    days = options.window + options.lead + random.random(max(options.series // 25, 1))
    edges = plant(plan, kind, rows_in(days, options), options.weight, options.faint)
    frame = simulate(plan, options.window + options.lead + options.nights, options.step)
    results = nights(frame, options.window, MAX_LAG, skip=options.lead)
    told = [(night, alert) for night, drift in enumerate(results) for alert in drift.alerts]
    strays = [alert for _, alert in told if not any(names(alert, edge) for edge in edges)]
    for number, (edge, day) in enumerate(zip(edges, days, strict=True)):
        named = [(night, alert) for night, alert in told if names(alert, edge)]
        night, alert = named[0] if named else (np.inf, None)
        # Each alert on another edge spoils one change.
        alone, right = (
            len(named) == 1 and number >= len(strays),
            bool(alert) and alert.kind == ALERTS.get(kind, kind),
        )
        if options.verbose and not (night <= options.within and alone and right):
            said = [f"{each.sentence} {each.evidence.score}σ" for each in (alert, *strays) if each]
            print(f"  seed {plan.seed}, {edge}, day {day:.2f}, night {night}:", *said)
        yield night, alone, right


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["stable", "nuisance", "changes"])
    parser.add_argument("--series", type=int, default=12)
    parser.add_argument("--step", default="5min")
    parser.add_argument("--window", type=int, default=14, help="days")
    parser.add_argument("--systems", type=int, default=20)
    parser.add_argument("--nights", type=int, default=4, help="for each system, or after each change")
    parser.add_argument("--within", type=int, default=2, help="nights to name a change")
    parser.add_argument("--lead", type=int, default=2, help="days from the baseline to a change")
    parser.add_argument("--seed", type=int, default=2000, help="development used lower seeds")
    parser.add_argument("--weight", type=float, default=0.4)
    parser.add_argument("--faint", action="store_true", help="the weight is in spreads of the noise")
    parser.add_argument("--curved", type=float, default=0, help="share of links")
    parser.add_argument("--same-step", type=float, default=0, help="share of links")
    parser.add_argument(
        "--hidden", type=float, default=0, help="a hidden driver's weight, in spreads of the noise"
    )
    kinds = ["vanished", "appeared", "sign", "lag", "doubled", "cut", "level"]
    parser.add_argument("--kinds", nargs="+", default=kinds[:4], choices=kinds)
    parser.add_argument("--verbose", action="store_true")
    return parser.parse_args()


def main():
    options = arguments()
    with threadpool_limits(1):
        {"stable": stable, "nuisance": nuisance, "changes": changes}[options.what](options)
    print(f"{time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()
