import os
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tcdf.errors import InputError, TcdfError

if TYPE_CHECKING:
    from tcdf.config import Config
    from tcdf.panel import Panel

_MOST_LISTED = 40


@click.command()
@click.argument("config_path", metavar="CONFIG")
@click.option("--as-of", metavar="DATE", help="The window's end. By default now, or the end of older data.")
@click.option("--notify", is_flag=True, help="Also send a trial message to each notify address.")
def command(config_path: str, as_of: str | None, notify: bool) -> None:
    """Dry run: show what would be read, kept and quarantined, and whether the store and cluster answer."""
    from tcdf.config import load_config
    from tcdf.redaction import redact

    config = load_config(config_path)
    if config.secrets:
        from tcdf.tasks.night import load_secrets

        load_secrets(config)
    checks: dict[str, Callable[[], None]] = {
        "Data": lambda: _data(config, config.moment(as_of) if as_of else _usable_as_of(config)),
        "Store": lambda: _show("Store", _store(config)),
        "Cluster": lambda: _show("Cluster", _cluster(config)),
        "Notify": lambda: _show("Notify", *_notify(config, notify)),
    }
    faults = []
    for label, check in checks.items():
        try:
            check()
        except TcdfError as error:
            _show(label, "FAILED")
            faults.append(redact(str(error)))
    if faults:
        raise TcdfError("\n".join(faults))


def _show(label: str, *lines: str) -> None:
    from tcdf.wording import shown

    for place, line in enumerate(lines):
        click.echo(f"{'' if place else label:12} {shown(line)}")


def _usable_as_of(config: "Config") -> datetime:
    from datetime import timedelta

    from tcdf.lake.proposal import last_as_of, newest_files

    now, delay = config.moment(None), max(source.delay for source in config.source)
    last = min(last_as_of(newest_files(source, periods=2), config.window) for source in config.source)
    if now - delay - last < min(timedelta(days=1), config.window) and last - now < config.window:
        return now
    _show("Warning", f"The data ends by {last:%F %R} UTC, so a run now may stop. Its last window is checked.")
    return last + delay


def _data(config: "Config", as_of: datetime) -> None:
    from contextlib import suppress

    import pandas as pd

    from tcdf.lake.window import read_window
    from tcdf.quality.validation import validate
    from tcdf.store.runs import Store
    from tcdf.wording import listed

    started, previous = time.perf_counter(), None
    reading = read_window(config.source, as_of, config.window)
    seconds, panel = time.perf_counter() - started, reading.panel
    start, end = (
        pd.Timestamp(end, unit="us", tz="UTC") for end in (reading.within.start, reading.within.end)
    )
    entities = f" of {len(panel.starts):,} entities" if panel.index.nlevels > 1 else ""
    _show("Window", f"{start:%F %R} to {end:%F %R} UTC")
    _show(
        "Files", f"{reading.files:,}, {sum(reading.opened.values()) / 1e6:,.1f} MB, read in {seconds:.1f} s"
    )
    _show("Step", f"{reading.grid}: {panel.rows:,} rows{entities}, the last at {panel.times.max():%F %R %Z}")
    with suppress(TcdfError):  # The store's own check reports this.
        previous = Store(config.store).latest(before=as_of)
    validation = validate(reading, config.quality, previous)
    _show("Kept", f"{len(validation.kept):,} series: {listed(validation.kept, _MOST_LISTED)}")
    reasons = [f"{name}: {reason}" for name, reason in validation.quarantined.items()]
    more = [f"and {len(reasons) - _MOST_LISTED:,} more"] if reasons[_MOST_LISTED:] else []
    _show("Quarantined", *reasons[:_MOST_LISTED] or ["none"], *more)
    _show("Notes", *validation.notes)
    validation.require()
    _show("Estimate", _estimate(config, panel.select(validation.kept), seconds))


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
    from tcdf.store.runs import Store

    folder = Path(config.store)
    if not is_remote(config.store) and not folder.exists():
        above = next(parent for parent in folder.parents if parent.exists())
        if not (above.is_dir() and os.access(above, os.W_OK)):
            raise InputError(f"The store {folder} cannot be made: {above} is no folder that may be written.")
        return f"{folder} will be made by the first run."
    store = Store(config.store)
    store.probe()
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
