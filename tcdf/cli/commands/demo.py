import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from tcdf.store.run import Run


@click.command()
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="demo",
    show_default=True,
    help="The folder for the lake, the config and the runs.",
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="Seeds the example's noise."
)
def command(out: Path, seed: int) -> None:
    """Replay four nights of three services' pods, from the lake to an alert and its root cause."""
    from tcdf.cli.orchestration import orchestrated
    from tcdf.config import load_config
    from tcdf.example.lake import NIGHTS, write_example
    from tcdf.example.pods import PODS
    from tcdf.store.runs import Store

    config_path = write_example(out, seed)
    click.echo(
        f"Wrote the counters and latencies of {sum(PODS.values())} pods of {len(PODS)} services "
        f"to {out / 'lake'}, and the config {config_path}."
    )
    click.echo(f"Replaying {len(NIGHTS)} nights on Prefect and Dask.")
    config = load_config(config_path)
    with orchestrated(config):
        from tcdf.flows.backfill import backfill

        backfill(str(config_path.absolute()), NIGHTS[0], NIGHTS[-1])
    runs = list(Store(config.store).runs())[::-1]
    _show_edges(runs[0])
    _show_nights(runs)
    _show_cause(config_path)
    click.echo(f"\nReport: {runs[-1].report_link()}")


def _show_edges(run: "Run") -> None:
    import pandas as pd

    from tcdf.cli.terminal import print_table
    from tcdf.discovery.graph import Graph
    from tcdf.example.pods import EDGES

    graph = Graph.from_files(run)
    planted = pd.DataFrame(EDGES, columns=["cause", "effect"])
    both = planted.merge(graph.edges.query("cause != effect"), how="outer", indicator="edge")
    both["edge"] = (
        both["edge"].map({"both": "found", "left_only": "MISSED", "right_only": "FALSE"}).astype(str)
    )
    pairs = set(map(frozenset, graph.pairs[["first", "second"]].to_numpy()))
    both.loc[[frozenset(ends) in pairs for ends in both[["cause", "effect"]].to_numpy()], "edge"] = (
        "undirected"
    )
    click.echo("\nThe first night's edges. A slope is in the effect's units, for one unit of the cause:\n")
    print_table(both[["cause", "effect", "edge", "lag", "slope"]].astype({"lag": "Int64"}))
    count = Counter(both["edge"])
    click.echo(
        f"\nOf {len(EDGES)} planted edges, {count['found']} were found, and {count['undirected']} more "
        f"without a direction. {count['FALSE']} edges are false."
    )


def _show_nights(runs: list["Run"]) -> None:
    from tcdf.drift.result import News
    from tcdf.example.pods import CPU_MS, CPU_MS_AFTER, DEPLOYED_AT

    click.echo(
        f"\nThe planted change: from {DEPLOYED_AT:%Y-%m-%d %H:%M} UTC, a request costs checkout "
        f"{CPU_MS_AFTER / 1000} CPU seconds, up from {CPU_MS['checkout'] / 1000}.\n"
    )
    for run in runs:
        click.echo(News.read(run).digest())


def _show_cause(config_path: Path) -> None:
    from tcdf.analysis.why import why
    from tcdf.cli.terminal import print_table
    from tcdf.example.pods import DEPLOYED_AT, LATENCY

    day, target = f"{DEPLOYED_AT:%Y-%m-%d}", f"api/{LATENCY}"
    line = shlex.join(["tcdf", "why", str(config_path), "--from", day, "--target", target])
    click.echo(f"\nUsers see a slower api. The root cause, from `{line}`:\n")
    found = why(str(config_path), day, target=target)
    click.echo(found.headline())
    print_table(found.summary(3)[["series", "contribution", "actual", "usual"]])
