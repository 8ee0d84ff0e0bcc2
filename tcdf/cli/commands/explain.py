import click

from tcdf.cli.terminal import json_option, print_json


@click.command()
@click.argument("cause")
@click.argument("effect")
@click.argument("run", metavar="[RUN|STORE|CONFIG]", required=False)
@click.option("--run", "--store", "named", metavar="PATH", help="The same as the third argument.")
@click.option("--as-of", metavar="DATE|ID", help="Which run of a store. By default, the latest.")
@json_option
def command(
    cause: str, effect: str, run: str | None, named: str | None, as_of: str | None, as_json: bool
) -> None:
    """Say why an edge is in a stored graph, or where and by what margin it was dropped.

    With no run named, it is the run or store in the current folder, or that of tcdf.yaml there.
    """
    from pathlib import Path

    from tcdf.store.loading import load

    place = run or named or ("tcdf.yaml" if Path("tcdf.yaml").exists() else ".")
    graph = load(place, as_of)
    text = str(graph.explain(cause, effect))
    if not as_json:
        click.echo(text)
        return
    found: dict[str, object] = {"cause": cause, "effect": effect, "explanation": text}
    for key, table in {"edge": graph.edges, "evidence": graph.evidence}.items():
        rows = table[(table["cause"] == cause) & (table["effect"] == effect)]
        found[key] = rows.iloc[0] if len(rows) else None
    print_json(found)
