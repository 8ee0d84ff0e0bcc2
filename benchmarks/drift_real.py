"""Drift on real series and simulated services. `python -m benchmarks.drift_real --help` has the options.

quiet     nights with an alert, where nothing is known to have changed
replayed  a well-linked series (its changes have a rank correlation of 0.5 with another's) goes on with its
          own values of a week before: is it named within two nights?
grafted   a series is added that follows a real one, with noise; then its slope is doubled or cut by 40%, or
          its level moves by three spreads of the noise: is it named within two nights, and nothing else?
load      simulated services (benchmarks/simulators.py) whose traffic doubles on the third day: any alert?
services  the changes in changes.csv: are they named, how many alerts concern them, and on how many nights?
"""

import argparse
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import tcdf
from benchmarks import simulators
from benchmarks.drift_nights import DAY, is_named, nights, told

# The files, the window in days, and the longest lag.
SUITES = {
    "servers": ("servers/*/data.parquet", 14, 6),
    "machines": ("machines/*/data.parquet", 14, 6),
    "services": ("services/*/data.parquet", 14, 6),
    "web1": ("it_monitoring/web1/data.parquet", 14, 15),
    "air": ("untidy/AirQualityUCI.csv", 60, 6),
}
GRAFTS = {"doubled": (1, 0), "cut by 40%": (-0.4, 0), "level": (0, 3)}


def cases(options):
    pattern, window, max_lag = SUITES[options.suite]
    for path in sorted(options.folder.glob(pattern)):
        if not options.cases or path.parent.name in options.cases:

            def run(frame, **how):
                return list(nights(frame, window, max_lag, **how))

            frame = tcdf.read(path)
            yield path, frame if frame.index.tz else frame.tz_localize("UTC"), run


def quiet(options):
    alerting = total = 0
    for path, frame, run in cases(options):
        first, *later = run(frame)
        for drift in later if options.verbose else ():
            print(
                *(f"  {told(alert)}\n" for alert in drift.alerts),
                *(f"  {each.sentence}\n" for each in drift.data),
                sep="",
                end="",
            )
        count, links = sum(bool(drift.alerts) for drift in later), (first.links["role"] != "level").sum()
        notices = sum(bool(drift.data) for drift in later)
        print(
            f"{path.parent.name}: alerts on {count} of {len(later)} nights, data notices on {notices};",
            f"{first.watched} of {links} links watched",
            flush=True,
        )
        alerting, total = alerting + count, total + len(later)
    print(f"{alerting} of {total} nights had an alert: {alerting / total:.1%}")


def changed(frame, quiet_nights, run, random, name, values):
    """The alerts of the two nights after `name` takes other values, from a random moment on."""
    number = random.integers(len(quiet_nights) - 2)
    onset = pd.Timestamp(quiet_nights[number].as_of) + DAY * random.random()
    frame = frame.assign(**{name: frame[name].where(frame.index < onset, values)})
    results = run(frame, after=quiet_nights[number], count=2)
    return onset, [alert for drift in results for alert in drift.alerts]


def replayed(options):
    outcomes = []
    for path, frame, run in cases(options):
        random, quiet_nights = np.random.default_rng([options.seed, *path.parent.name.encode()]), run(frame)
        related = frame[frame.index < frame.index[0] + 14 * DAY].diff().corr("spearman").abs() - np.eye(
            frame.shape[1]
        )
        for name in list(frame.columns[related.max() >= 0.5]) * options.repeats:
            onset, alerts = changed(
                frame, quiet_nights, run, random, name, frame[name].shift(freq=7 * DAY).reindex(frame.index)
            )
            outcomes.append(any(is_named(alert, name) for alert in alerts))
            if options.verbose and not outcomes[-1]:
                print(
                    f"  missed {name} at {onset:%m-%d %H:%M}, related by {related[name].max():.2f}",
                    *map(told, alerts),
                )
        print(f"{path.parent.name}: so far {sum(outcomes)} of {len(outcomes)}", flush=True)
    print(f"{np.mean(outcomes):.0%} of {len(outcomes)} replayed series were named within two nights")


def grafted(options):
    """One graft has white noise. The other's is a series of three weeks earlier, less its daily cycle."""
    outcomes = []
    for path, frame, run in cases(options):
        random, grafts = np.random.default_rng([options.seed, *path.parent.name.encode()]), {}
        varied = frame.columns[frame.nunique() > 60]
        for name in ("white", "real"):
            cause, other = random.choice(varied, 2, replace=False)
            noise = frame[other] - frame[other].groupby(frame.index.time).transform("median")
            noise = np.roll(noise, len(frame) * 7 // 15) if name == "real" else random.normal(size=len(frame))
            # Half as rough as the cause, so that the link has a strength of about 0.8.
            noise *= frame[cause].diff().std() / 2 / np.nanstd(np.diff(noise))
            grafts[name] = cause, 2 * frame[cause].shift(int(random.integers(3))).bfill(), 2 * noise
        frame = frame.assign(**{name: part + noise for name, (_, part, noise) in grafts.items()})
        quiet_nights = run(frame)
        for name, (cause, part, noise) in list(grafts.items()) * options.repeats:
            for kind, (slope, level) in GRAFTS.items():
                values = frame[name] + slope * part + level * np.nanstd(noise)
                onset, alerts = changed(frame, quiet_nights, run, random, name, values)
                named = [alert for alert in alerts if is_named(alert, name)]
                rightly = [alert.kind for alert in alerts] == ["strength" if slope else "level"]
                outcomes.append(
                    (name, kind, bool(named), bool(named) and named == alerts, bool(named) and rightly)
                )
                if options.verbose and not all(outcomes[-1]):
                    print(
                        f"  {path.parent.name}: {name} on {cause}, {kind} at {onset:%m-%d %H:%M}:",
                        *map(told, alerts),
                    )
    table = pd.DataFrame(
        outcomes, columns=["noise", "change", "named", "and nothing else", "once, by its kind"]
    )
    print(
        table.groupby(["noise", "change"]).mean().round(2),
        table.mean(numeric_only=True).round(2),
        f"{len(table)} changes",
        sep="\n",
    )


def services(options):
    """An alert concerns a real change if it names a series of one of its edges, and dates it within a day."""
    options.suite = "services"
    for path, frame, run in cases(options):
        changes = pd.read_csv(path.parent / "changes.csv", parse_dates=["time"]).query("real")
        results = run(frame)
        alerts, concerned = [alert for drift in results for alert in drift.alerts], set()
        for (event, onset), edges in changes.groupby(["event", "time"]):
            names = {*edges["cause"], *edges["effect"]}
            own = [
                alert
                for alert in alerts
                if {alert.cause, alert.effect} & names and abs(alert.onset - onset) < DAY
            ]
            in_time = any(alert.raised - onset < 2 * DAY for alert in own)
            print(
                f"{event}: {'named' if in_time else 'MISSED'};",
                f"{len(own)} alerts in {len({alert.raised for alert in own})} messages",
            )
            concerned.update(own)
        for drift in results if options.verbose else ():
            print(
                *(
                    f"  {' ' if each in concerned else '?'} {each.incident} {told(each)}\n"
                    for each in drift.alerts
                ),
                sep="",
                end="",
            )
            print(
                *(f"    {drift.as_of:%m-%d} reverted: {each.sentence}\n" for each in drift.reverted),
                *(f"    {each.sentence}\n" for each in drift.data),
                sep="",
                end="",
            )
        print(f"{path.parent.name}: {len(concerned)} of {len(alerts)} alerts concern a real change")


def load(options):
    def doubling(model, name):
        entry(model, name)
        model.series[f"{name}/requests"][int(288 * 16.4) :] *= 2

    entry, before, after = simulators._entry, [], []
    for seed in range(options.seed, options.seed + 6 * options.repeats):
        with patch.object(simulators, "_entry", doubling):
            frame, _ = simulators.queueing(seed, days=21)
        results = list(nights(frame, 14, 3))
        before += [bool(drift.alerts) for drift in results[1:3]]
        after += [bool(drift.alerts) for drift in results[3:]]
        for drift in results if options.verbose else ():
            print(*(f"  seed {seed}, {told(alert)}\n" for alert in drift.alerts), sep="", end="")
    print(f"Alerts on {sum(before)} of {len(before)} nights before, and {sum(after)} of {len(after)} after")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["quiet", "replayed", "grafted", "load", "services"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--suite", default="servers", choices=list(SUITES))
    parser.add_argument("--cases", nargs="+", help="by default all of the suite")
    parser.add_argument("--repeats", type=int, default=1, help="of each change, at other moments")
    parser.add_argument("--seed", type=int, default=100, help="development used lower seeds")
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()
    with threadpool_limits(1):
        {"quiet": quiet, "replayed": replayed, "grafted": grafted, "load": load, "services": services}[
            options.what
        ](options)
    print(f"{time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()
