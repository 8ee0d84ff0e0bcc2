"""The faults of `<folder>/incidents/<system>/events.csv`, and how a ranking of series is scored on them.

A column is `service|metric`, and a service takes the place of its first series. Every third fault was kept
out of development.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

SYSTEMS = {"sockshop": 1, "nezha": 1, "petshop": 3}
"""A fault is found if its service is among the first so many."""
UNSCORED = ("return", "exception")
CALL_GRAPHS = {"ob-2022-08-22": "boutique1", "low_traffic-normal": "petshop_low"}


class Fault(NamedTuple):
    data: pd.DataFrame
    start: pd.Timestamp
    end: pd.Timestamp
    service: str
    target: str | None
    reference: pd.DataFrame | None
    calls: list[tuple[str, str]]
    """The traced calls as edges between series, where they are known."""
    kept_out: bool

    @property
    def period(self):
        return self.data.loc[self.start : self.end]

    @property
    def normal(self):
        return self.data.drop(self.period.index) if self.reference is None else self.reference

    def place(self, ranking):
        services = list(dict.fromkeys(name.partition("|")[0] for name in ranking))
        return services.index(self.service) + 1 if self.service in services else float("inf")


def faults(folder, system) -> Iterator[Fault]:
    def read(case):
        return pd.read_parquet(Path(folder, "incidents", system, f"{case}.parquet")).set_index("time")

    events = pd.read_csv(Path(folder, "incidents", system, "events.csv"), parse_dates=["start", "end"])
    events = events[~events["kind"].isin(UNSCORED)].astype(object).where(events.notna(), None)
    for number, event in enumerate(events.itertuples()):
        data, reference = read(event.case), read(event.reference) if event.reference else None
        names = set(data if reference is None else reference)
        calls = [edge for edge in _calls(folder, event.reference or event.case) if names >= set(edge)]
        kept_out = number % 3 == 2
        yield Fault(data, event.start, event.end, event.root_causes, event.target, reference, calls, kept_out)


def _calls(folder, case):
    """Requests flow to the callee. Latency and failures flow back."""
    if case not in CALL_GRAPHS:
        return []
    truth = pd.read_csv(Path(folder, "call_graphs", f"{CALL_GRAPHS[case]}_latency", "truth.csv"))
    calls = truth[["cause", "effect"]].map(lambda name: name.partition("|")[0]).to_numpy()
    return [
        (f"{first}|{metric}", f"{second}|{metric}")
        for callee, caller in calls
        for first, second, metric in [
            (callee, caller, "latency"),
            (callee, caller, "availability"),
            (caller, callee, "requests"),
        ]
    ]


def report(system, method, scored):
    """Print the share of faults found, from pairs of a fault and the place of its service."""

    def found(some):
        hits = sum(place <= SYSTEMS[system] for _, place in some)
        return f"{hits} of {len(some)}"

    if scored:
        parts = [[pair for pair in scored if pair[0].kept_out == kept_out] for kept_out in (False, True)]
        print(
            f"{system}, among the first {SYSTEMS[system]}, {method}: {found(scored)} "
            f"(development {found(parts[0])}, kept out {found(parts[1])})",
            flush=True,
        )
