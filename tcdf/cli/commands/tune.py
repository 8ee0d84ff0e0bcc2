from typing import TYPE_CHECKING, Any

import click

from tcdf.cli.options import SettingsCommand
from tcdf.cli.terminal import print_table, progress_bar
from tcdf.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tcdf.tcti.tuned import Tuned

SETTINGS = {"tuning": "tcdf.tcti.settings:TuningSettings", "reading": "tcdf.lake.settings:Source"}


@click.command(cls=SettingsCommand, settings=SETTINGS, skip=["uri", "delay"])
@click.argument("source", metavar="DATA|CONFIG")
@click.option("--links", metavar="PATH", help="A CSV or Parquet file of cause and effect, or a stored run.")
@click.option("--max-lag", metavar="LAG", help="The widest window: steps, or a duration such as 30min.")
@click.option("--events", metavar="MAP", help="Drivers that are not in the data: {holiday: [2026-12-25]}.")
@click.option("--drivers", multiple=True, metavar="NAME", help="A series that comes from outside the system.")
@click.option("--seed", type=int, help="Seeds every random choice.")
@click.option("--device", help="Where networks train: auto, cpu, cuda or cuda:N.")
@click.option("--out", metavar="DIR", help="Write the result here, for `tcdf forecast`.")
@click.option("--as-of", metavar="DATE", help="With a config: the end of the window. By default, now.")
def command(
    source: str,
    links: str | None,
    as_of: str | None,
    out: str | None,
    tuning: dict[str, Any],
    reading: dict[str, Any],
    **shared: Any,
) -> None:
    """Find how long each link's effect lasts, and where the data supports it.

    Given data, this needs no orchestrator, and without --links the Granger test proposes them. Given a
    config, it runs the tuning flow on the lake, by default for the latest run's edges.
    """
    options = tuning | {name: value for name, value in shared.items() if value not in (None, ())}
    if source.endswith((".yaml", ".yml")):
        for name in [*options, *reading, *(["out"] if out else [])]:
            raise InputError(f"--{name.replace('_', '-')} does not go with a config, which settles it.")
        tuned, out = _run_flow(source, links, as_of)
    elif as_of:
        raise InputError("--as-of goes with a config. Given data, all of it is used.")
    else:
        tuned = _tune_data(source, links, out, reading, options)
    columns = ["cause", "effect", "delta", "rho", "p_value", "significant", "deferred", "note"]
    print_table(tuned.links[columns], limit=100)
    click.echo(f"{tuned.links['significant'].sum()} of {len(tuned.links)} links are significant.")
    if out:
        click.echo(out)


def _tune_data(
    source: str, links: str | None, out: str | None, reading: dict[str, Any], options: dict[str, Any]
) -> "Tuned":
    from tcdf.documents import parse_yaml
    from tcdf.lake.reading import read_panel
    from tcdf.store.folder import Folder
    from tcdf.store.run import write_run
    from tcdf.tcti.tuning import tune

    if out and "graph.json" in Folder(out):
        raise InputError(f"{out} holds a graph, which the result would replace. Give --out another folder.")
    if "events" in options:
        options["events"] = parse_yaml(options["events"], "--events")
    panel = read_panel(source, **reading)
    with progress_bar("Tuning") as progress:
        asked = None if links is None else _read_links(links, panel.names)
        tuned = tune(panel, asked, search=options.pop("search", "auto"), progress=progress, **options)
    if out:
        write_run(out, tuned.files(), fingerprint=panel.fingerprint())
    return tuned


def _run_flow(path: str, links: str | None, as_of: str | None) -> tuple["Tuned", str]:
    from tcdf.buckets import absolute
    from tcdf.cli.orchestration import orchestrated
    from tcdf.config import load_config
    from tcdf.store.loading import open_run
    from tcdf.tcti.links import requests
    from tcdf.tcti.tuned import Tuned

    config, pairs = load_config(path), None
    moment = config.moment(as_of)
    if links is not None:
        pairs = [(link.cause, link.effect) for link in requests(_read_links(links, ()))]
    with orchestrated(config):
        from tcdf.flows.tuning import tuning

        folder = tuning(absolute(path), moment, pairs)
    return Tuned.from_files(open_run(folder)), folder


def _read_links(path: str, series: "Sequence[str]") -> Any:
    from pathlib import Path

    from tcdf.evaluation import read_truth
    from tcdf.parquet import read_frame
    from tcdf.store.loading import load

    if not path.lower().endswith((".csv", ".tsv", ".txt", ".parquet")):
        return load(path)
    if not Path(path).is_file():
        raise InputError(f"There is no file {path} to read the links from.")
    if not path.lower().endswith(".parquet"):
        return read_truth(Path(path), series)
    try:
        return read_frame(Path(path).read_bytes())
    except ValueError as error:
        raise InputError(f"Cannot read the links from {path}: {error}") from None
