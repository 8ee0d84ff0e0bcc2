from typing import TYPE_CHECKING

import click

from tcdf.cli.terminal import json_option, print_json, print_table

if TYPE_CHECKING:
    from tcdf.store.run import Run


@click.command()
@click.argument("places", nargs=-1, required=True, metavar="CONFIG [FIRST [SECOND]] | RUN RUN")
@click.option("--all", "everything", is_flag=True, help="Also list the differences that no alert bears out.")
@json_option
def command(places: tuple[str, ...], everything: bool, as_json: bool) -> None:
    """Compare two runs' edges, baselines, alerts and settings.

    Give two runs' folders; or a config or store, and two dates or run ids. SECOND is by default the
    latest run, and FIRST the one before it.
    """
    from tcdf.drift.clock import spoken
    from tcdf.drift.history import UNREMARKABLE, baseline_differences, edge_differences, other_differences
    from tcdf.drift.result import NEWS
    from tcdf.wording import counted

    runs = _runs(*places) if len(places) <= 3 else None
    if runs is None:
        raise click.UsageError("Give two runs, or a config or store with at most two dates or run ids.")
    notes, edges = other_differences(*runs), edge_differences(*runs)
    baselines = baseline_differences(*runs) if all(NEWS in run for run in runs) else None
    if as_json:
        first, second = ({"run": run.id, "as_of": run.as_of, "uri": run.uri} for run in runs)
        print_json({"first": first, "second": second, "notes": notes, "edges": edges, "baselines": baselines})
        return
    for name, run in zip(("First", "Second"), runs, strict=True):
        click.echo(f"{name}: {run.uri}, as of {spoken(run.as_of)}")
    for line in notes:
        click.echo(line)
    shown = edges if everything else edges[~edges["verdict"].isin(UNREMARKABLE)]
    for what, table in {"The windows' graphs": shown, "The baselines": baselines}.items():
        if table is not None and len(table):
            click.echo(f"\n{what} differ:")
            print_table(table)
        elif table is not None and (table is baselines or edges.empty):
            click.echo(f"{what} have the same edges.")
    if rest := len(edges) - len(shown):
        click.echo(
            f"The windows' graphs also differ in {counted(rest, 'edge')} with no alert. --all lists them."
        )


def _runs(place: str, *others: str) -> "tuple[Run, Run]":
    from datetime import timedelta
    from pathlib import Path

    from tcdf.buckets import is_remote
    from tcdf.store.loading import open_run

    if len(others) == 1 and (is_remote(others[0]) or Path(others[0]).exists()):
        return open_run(place), open_run(others[0])
    second = open_run(place, others[1] if len(others) == 2 else None)
    return open_run(place, others[0] if others else second.as_of - timedelta(seconds=1)), second
