from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from tcdf.cli.options import SettingsCommand
from tcdf.cli.terminal import print_table, progress_bar
from tcdf.wording import listed

if TYPE_CHECKING:
    from tcdf.discovery.graph import Graph

SETTINGS = {"discovery": "tcdf.discovery.settings:DiscoverySettings", "reading": "tcdf.lake.settings:Source"}


@click.command(cls=SettingsCommand, settings=SETTINGS, skip=["uri", "delay"])
@click.argument("path")
@click.option(
    "--out", metavar="DIR", help="Write a run's files here, for `tcdf explain` and `tcdf evaluate`."
)
def command(path: str, out: str | None, discovery: dict[str, Any], reading: dict[str, Any]) -> None:
    """Find the causal graph of a file, folder or table, with no orchestrator."""
    from tcdf.discovery.pipeline import discover
    from tcdf.discovery.settings import DiscoverySettings
    from tcdf.lake.reading import read_panel
    from tcdf.store.run import write_run

    settings = DiscoverySettings.of(discovery)
    panel = read_panel(path, **reading)
    with progress_bar("Discovering") as progress:
        graph = discover(panel, progress=progress, **discovery)
    if out:
        write_run(
            out, graph.files(), config=settings.model_dump(mode="json"), fingerprint=panel.fingerprint()
        )

    edges = graph.edges[graph.edges["cause"] != graph.edges["effect"]].sort_values(
        "strength", ascending=False
    )
    for table in (edges.drop(columns="required").dropna(axis=1, how="all"), graph.pairs):
        if len(table):
            print_table(table, limit=50)
            click.echo()
    for line in _structure(graph):
        click.echo(line)
    for name, reason in graph.set_aside.items():
        click.echo(f"Could not test {name!r}: {reason}")
    click.echo(f"{graph!r}. Lags up to {graph.max_lag}." + (f" Written to {out}." if out else ""))


def _structure(graph: "Graph") -> Iterator[str]:
    """What was known without a test, and changes how the edges read."""
    copies = graph.groups.groupby("original")["series"].agg(" ≈ ".join)
    found = {
        "Identities": list(graph.identities["formula"]),
        "Copies, of which the first has the edges": [f"{first} ≈ {rest}" for first, rest in copies.items()],
        "Counters, read as their increase in each step": graph.rates,
    }
    return (f"{title}: {listed(items, most=10)}" for title, items in found.items() if items)
