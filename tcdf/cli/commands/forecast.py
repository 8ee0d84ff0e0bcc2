from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tcdf.cli.options import SettingsCommand
from tcdf.cli.terminal import print_table
from tcdf.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from tcdf.panel import Panel


@click.command(cls=SettingsCommand, settings={"reading": "tcdf.lake.settings:Source"}, skip=["uri", "delay"])
@click.argument("run", metavar="RUN|STORE|CONFIG")
@click.argument("data", required=False)
@click.option("--as-of", metavar="DATE", help="Use the run that stood then, and the lake up to then.")
@click.option("--target", "targets", multiple=True, metavar="NAME", help="Forecast only this series.")
@click.option("--steps", type=int, help="Rows to forecast past the data's end. By default 1, or the plan's.")
@click.option(
    "--planned",
    multiple=True,
    metavar="NAME=1,0,1|FILE",
    help="A series' coming values: one for every step, one for each step, or a table of them by time.",
)
@click.option("--events", metavar="MAP", help="Further dates of the run's events: {holiday: [2026-12-25]}.")
@click.option("--coverage", default=0.9, show_default=True, help="The share that an interval should hold.")
@click.option("--device", default="auto", help="Where networks run: auto, cpu, cuda or cuda:N.")
@click.option(
    "--out", type=Path, metavar="FILE", help="Write every row's forecast to a .parquet or .csv file."
)
def command(
    run: str,
    data: str | None,
    as_of: str | None,
    out: Path | None,
    planned: tuple[str, ...],
    events: str | None,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Forecast series from a stored run's causes, and say where the data gives no support.

    DATA is the recent rows to forecast from. With a config it can be left out: the lake is read.
    """
    from tcdf.documents import parse_yaml
    from tcdf.lake.reading import read_panel
    from tcdf.store.loading import open_run
    from tcdf.tcti.forecasting import forecast

    if out and out.suffix not in (".parquet", ".csv"):
        raise InputError(f"--out must end in .parquet or .csv, and {out} does not.")
    if out and data and out.resolve() == Path(data).resolve():
        raise InputError(f"--out would overwrite the data, {data}. Give another file.")
    stored = open_run(run, as_of)
    panel = read_panel(data, **reading) if data else _read_lake(run, as_of, reading)
    plans = {name: plan for text in planned for name, plan in _plans(text, panel, reading).items()}
    dates = parse_yaml(events, "--events") if events else None
    table = forecast(stored, panel, planned=plans or None, events=dates, **options)

    each = table.groupby([key for key in ("series", "entity") if key in table])
    steps = (len(table) // table["series"].nunique() - panel.rows) // len(panel.starts)
    future = each.cumcount(ascending=False) < steps
    print_table(table[future].drop(columns="actual"), limit=100)
    click.echo(f"{table['deferred'][~future].mean():.1%} of the forecasts within the data are deferred.")
    if out:
        _write(table, out)


def _plans(text: str, panel: "Panel", reading: dict[str, Any]) -> dict[str, Any]:
    from tcdf.lake.reading import read

    name, equals, listed = text.rpartition("=")
    if not equals or Path(text).exists():
        shared = {key: reading[key] for key in ("time", "entity", "timezone") if key in reading}
        if zone := getattr(panel.times, "tz", None):
            shared.setdefault("timezone", str(zone))
        return dict(read(text, **shared).items())
    try:
        values = [float(value) if value.strip() else float("nan") for value in listed.split(",")]
    except ValueError:
        raise InputError(f"--planned takes NAME=1,0,1 or a file, and {text!r} is neither.") from None
    return {name: values if len(values) > 1 else values[0]}


def _read_lake(path: str, as_of: str | None, reading: dict[str, Any]) -> "Panel":
    from tcdf.config import load_config
    from tcdf.lake.window import read_window

    if not path.endswith((".yaml", ".yml")) or reading:
        raise InputError("Give the data to forecast from, or a config alone, whose lake is then read.")
    config = load_config(path)
    return read_window(config.source, config.moment(as_of), config.window).panel


def _write(table: "pd.DataFrame", out: Path) -> None:
    try:
        if out.suffix == ".parquet":
            table.to_parquet(out, index=False)
        else:
            # A spreadsheet would run a name such as =A1 as a formula.
            table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True).to_csv(out, index=False)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error}") from None
