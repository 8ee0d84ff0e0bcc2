import click

from tcdf.cli.terminal import json_option, print_json, print_table


@click.command()
@click.argument("place", metavar="CONFIG")
@click.argument("cause")
@click.argument("effect")
@click.option("--last", type=click.IntRange(1), metavar="N", help="Only the latest N runs.")
@json_option
def command(place: str, cause: str, effect: str, last: int | None, as_json: bool) -> None:
    """Follow one edge through every run. CONFIG may also be the store.

    `lag` and `window` are the edge as that night's graph has it, and `latest` and `slope` are its strength
    and slope in the last period. The ends of an undirected pair may come in either order.
    """
    from itertools import islice

    from tcdf.drift.history import edge_history
    from tcdf.store.loading import find_store

    table = edge_history(islice(find_store(place)[0].runs(), last), cause, effect)
    if as_json:
        print_json({"cause": cause, "effect": effect, "runs": table})
    else:
        print_table(table.assign(as_of=table["as_of"].dt.strftime("%Y-%m-%d %H:%M")))
