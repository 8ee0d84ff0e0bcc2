from pathlib import Path
from typing import Any

import click

from tcdf.cli.options import SettingsCommand
from tcdf.errors import InputError

SETTINGS = {"discovery": "tcdf.discovery.settings:DiscoverySettings", "reading": "tcdf.lake.settings:Source"}
PICTURES = (".png", ".svg", ".pdf")


@click.command(cls=SettingsCommand, settings=SETTINGS, skip=["uri", "delay"])
@click.argument("data", metavar="CONFIG|DATA")
@click.option("--from", "start", required=True, metavar="TIME", help="The period's first day or time.")
@click.option("--to", "end", metavar="TIME", help="Its last day or time. By default, the same as --from.")
@click.option("--target", metavar="NAME", help="Split this series' deviation among its origins.")
@click.option(
    "--reference", metavar="DATA|STORE", help="What is normal. By default, DATA outside the period."
)
@click.option("--top", default=8, show_default=True, type=click.IntRange(1), help="How many series to list.")
@click.option("--plot", type=Path, metavar="FILE", help="Draw the answer in a .png, .svg or .pdf file.")
def command(
    top: int, plot: Path | None, discovery: dict[str, Any], reading: dict[str, Any], **question: Any
) -> None:
    """Rank the series that left what their own causes predict in a period.

    With a config, the last run before the period says what is normal, and only the period and the rows just
    before it are read.
    """
    from tcdf.analysis.why import why

    if plot and plot.suffix not in PICTURES:
        raise InputError(f"--plot must end in .png, .svg or .pdf, and {plot} does not.")
    found = why(**question, **reading, **discovery)
    click.echo(found.text(top))
    if plot:
        try:
            found.plot().savefig(plot)
        except OSError as error:
            raise InputError(f"Cannot write {plot}: {error}") from None
