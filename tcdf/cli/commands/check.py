import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tcdf.cli.terminal import json_option, print_json
from tcdf.errors import InputError, TcdfError

if TYPE_CHECKING:
    from tcdf.config import Config
    from tcdf.lake.memo import Memo
    from tcdf.panel import Panel

_MOST_LISTED = 40
_KEYS = (
    "window",
    "files",
    "step",
    "rows",
    "kept",
    "quarantined",
    "notes",
    "estimate",
    "store",
    "cluster",
    "notify",
)


@dataclass
class CheckOutput:
    """What the checks find: shown line by line, or kept for one JSON object."""

    as_json: bool
    values: dict[str, Any] = field(default_factory=lambda: dict.fromkeys(_KEYS) | {"warnings": []})

    def add(self, label: str, *lines: str, **values: Any) -> None:
        from tcdf.wording import shown

        self.values |= values
        for place, line in enumerate(() if self.as_json else lines):
            click.echo(f"{'' if place else label:12} {shown(line)}")

    def say(self, label: str, *lines: str) -> None:
        self.add(label, *lines, **{label.lower(): "\n".join(lines)})


@click.command()
@click.argument("config_path", metavar="CONFIG")
@click.option("--as-of", metavar="DATE", help="The window's end. By default now, or the end of older data.")
@click.option("--notify", is_flag=True, help="Also send a trial message to each notify address.")
@json_option
def command(config_path: str, as_of: str | None, notify: bool, as_json: bool) -> None:
    """Dry run: show what would be read, kept and quarantined, and whether the store and cluster answer."""
    from tcdf.config import load_config
    from tcdf.redaction import redact

    found, faults = CheckOutput(as_json), []

    def attempt(label: str, check: Callable[[], Any]) -> Any:
        try:
            return check()
        except TcdfError as error:
            found.add(label, "FAILED")
            faults.append(redact(str(error)))

    if config := attempt("Config", lambda: _with_secrets(load_config(config_path))):
        attempt("Data", lambda: _data(config, as_of, found))
        attempt("Store", lambda: found.say("Store", _store(config)))
        attempt("Cluster", lambda: found.say("Cluster", _cluster(config)))
        attempt("Notify", lambda: found.say("Notify", *_notify(config, notify)))
    if as_json:
        print_json({"ok": not faults, "faults": faults, **found.values})
    if faults:
        raise TcdfError("\n".join(faults))


def _with_secrets(config: "Config") -> "Config":
    if config.secrets:
        from tcdf.tasks.night import load_secrets

        load_secrets(config)
    return config


def _usable_as_of(config: "Config", memo: "Memo", found: CheckOutput) -> datetime:
    from datetime import timedelta

    from tcdf.lake.proposal import last_as_of, newest_files

    now, delay = config.moment(None), max(source.delay for source in config.source)
    last = min(last_as_of(newest_files(source, memo), config.window) for source in config.source)
    if now - delay - last < min(timedelta(days=1), config.window) and last - now < config.window:
        return now
    warning = f"The data ends by {last:%F %R} UTC, so a run now may stop. Its last window is checked."
    found.add("Warning", warning, warnings=[warning])
    return last + delay


def _data(config: "Config", given: str | None, found: CheckOutput) -> None:
    """The stages of a run, up to where it would start to fit."""
    from contextlib import suppress

    import pandas as pd

    from tcdf.discovery.pipeline import check_inputs
    from tcdf.lake.memo import MEMO_FILE, Memo
    from tcdf.lake.window import read_window
    from tcdf.quality.validation import validate
    from tcdf.store.runs import Store
    from tcdf.wording import listed

    started, previous, memo = time.perf_counter(), None, Memo()
    with suppress(TcdfError):  # The store's own check reports this.
        memo = Memo(Store(config.store).root.get(MEMO_FILE))
    as_of = config.moment(given) if given else _usable_as_of(config, memo, found)
    reading = read_window(config.source, as_of, config.window, memo)
    seconds, panel = time.perf_counter() - started, reading.panel
    start, end = (
        pd.Timestamp(end, unit="us", tz="UTC") for end in (reading.within.start, reading.within.end)
    )
    entities = f" of {len(panel.starts):,} entities" if panel.index.nlevels > 1 else ""
    found.add("Window", f"{start:%F %R} to {end:%F %R} UTC", window={"start": start, "end": end})
    found.add("Files", f"{reading.files:,}, read in {seconds:.1f} s", files=reading.files)
    rows = f"{panel.rows:,} rows{entities}, the last at {panel.times.max():%F %R %Z}"
    found.add("Step", f"{reading.grid}: {rows}", step=str(reading.grid), rows=panel.rows)
    with suppress(TcdfError):
        previous = Store(config.store).latest(before=as_of)
    validation = validate(reading, config.quality, previous, dry=True)
    kept = validation.kept
    found.add("Kept", f"{len(kept):,} series: {listed(kept, _MOST_LISTED)}", kept=kept)
    reasons = [f"{name}: {reason}" for name, reason in validation.quarantined.items()]
    more = [f"and {len(reasons) - _MOST_LISTED:,} more"] if reasons[_MOST_LISTED:] else []
    found.add("Quarantined", *reasons[:_MOST_LISTED] or ["none"], *more, quarantined=validation.quarantined)
    found.add("Notes", *validation.notes, notes=validation.notes)
    validation.require()
    check_inputs(panel, config.discovery, validation.quarantined)
    found.say("Estimate", _estimate(config, panel.select(kept), seconds))


def _estimate(config: "Config", panel: "Panel", reading_seconds: float) -> str:
    """A guide only. The constants come from CPU runs on planted metrics."""
    from tcdf.discovery.horizon import lag_in_steps

    series, cores = len(panel.names), os.cpu_count() or 1
    lags = lag_in_steps(config.max_lag or 6, panel.step) + 1
    values, pairs = panel.values.size, series * panel.values.size * lags
    if config.method == "paper":
        work = 1e-10 * pairs * config.epochs * (1 + 2 * config.hidden_layers)
    else:
        work = 3e-6 * values + 2e-10 * pairs
    seconds = 12 + reading_seconds + work * (2 if config.tuning.enabled else 1) / cores
    gib = 0.7 + 0.3 * min(cores, 8) + 200 * values / 2**30
    duration = f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} min"
    return f"about {duration} and {gib:.1f} GiB of memory a run, on this machine's {cores} cores"


def _store(config: "Config") -> str:
    from tcdf.buckets import is_remote
    from tcdf.store.ownership import check_owner
    from tcdf.store.runs import Store

    folder = Path(config.store)
    if not is_remote(config.store) and not folder.exists():
        above = next(parent for parent in folder.parents if parent.exists())
        if not (above.is_dir() and os.access(above, os.W_OK)):
            raise InputError(f"The store {folder} cannot be made: {above} is no folder that may be written.")
        return f"{folder} will be made by the first run."
    store = Store(config.store)
    store.probe()
    check_owner(store, config.owner)
    latest = store.latest()
    return f"{store.uri} can be written." + (
        f" Its latest run is as of {latest.as_of:%F %R}." if latest else ""
    )


def _cluster(config: "Config") -> str:
    if config.dask.address is None and not config.device.startswith("cuda"):
        return "A local Dask cluster is started for each run."
    from tcdf.tasks.cluster import probe

    return probe(config)


def _notify(config: "Config", send: bool) -> list[str]:
    from tcdf.alerts.delivery import send_trial

    if send:
        return send_trial(config.destinations())
    return ["Not tried. --notify sends a trial message."] if config.destinations() else []
