import click

from tcdf.errors import InputError


@click.command()
@click.argument("run", metavar="CONFIG|STORE|RUN")
@click.argument("changes", metavar="NAME=CHANGE...", nargs=-1, required=True)
@click.option("--as-of", metavar="DATE|ID", help="Which run of a store. By default, the latest.")
def command(run: str, changes: tuple[str, ...], as_of: str | None) -> None:
    """Carry lasting changes through a stored graph, and say how far each series would move.

    A change is a share of the usual level, as in spend=+10%, or an amount in the series' units, as in
    price=-2. A name may be a pattern.
    """
    from tcdf.store.loading import load

    given: dict[str, str | float] = {}
    for text in changes:
        # A label in a series' name may hold an equals sign too.
        name, _, change = text.rpartition("=")
        if not name:
            raise InputError(f"{text!r} is not a change. Write one such as spend=+10% or price=-2.")
        if name in given:
            raise InputError(f"{name!r} is given two changes. Keep one.")
        given[name] = change
    if run.endswith((".csv", ".parquet")):
        raise InputError(f"{run} is data. Find its graph first, with `tcdf discover {run} --out run`.")
    click.echo(repr(load(run, as_of).what_if(given)))
