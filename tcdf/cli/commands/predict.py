from typing import Any

import click

from tcdf.cli.commands.discover import SETTINGS
from tcdf.cli.options import SettingsCommand
from tcdf.cli.terminal import print_table, progress_bar

_IDLE = [
    "method",
    "required",
    "false_discovery_rate",
    "min_strength",
    "significance",
    "candidate_cap",
]


@click.command(cls=SettingsCommand, settings=SETTINGS, skip=["uri", "delay", *_IDLE])
@click.argument("path")
@click.option("--held-out", type=float, default=0.2, show_default=True, help="The share of rows to predict.")
@click.option(
    "--out", type=click.Path(dir_okay=False, writable=True), help="A Parquet file for the predictions."
)
def command(
    path: str, held_out: float, out: str | None, discovery: dict[str, Any], reading: dict[str, Any]
) -> None:
    """Train the paper's networks on the first rows, and give their MASE on the rest."""
    from tcdf.discovery.paper.prediction import predict
    from tcdf.lake.reading import read_panel

    with progress_bar("Training") as progress:
        prediction = predict(read_panel(path, **reading), held_out=held_out, progress=progress, **discovery)
    print_table(prediction.mase.rename_axis("series").reset_index(), limit=100)
    click.echo(f"Mean MASE {prediction.mase.mean():.3f} on {len(prediction.values):,} held-out rows.")
    if out:
        prediction.values.to_parquet(out)
