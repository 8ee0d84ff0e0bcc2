from dataclasses import replace
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from tcdf.drift.settings import Mute
    from tcdf.store.runs import Store


@click.command()
@click.argument("place", metavar="CONFIG")
@click.argument("cause", required=False, metavar="[INCIDENT | CAUSE")
@click.argument("effect", required=False, metavar="EFFECT]")
@click.option("--from", "start", metavar="DATE", help="When the mute begins: a date or a time.")
@click.option("--to", "end", metavar="DATE", help="When it ends. A date is included.")
@click.option("--reason", default="", help="A note for whoever lists the mutes.")
@click.option("--remove", type=click.IntRange(1), metavar="N", help="Lift the mute with this number.")
def command(place: str, remove: int | None, **given: str | None) -> None:
    """Mute an incident, edges or a period, and list the mutes.

    With an incident's id, or CAUSE and EFFECT (names or patterns), those changes are recorded and not
    sent. With --from and --to alone, that period's data is left out of every test, as for planned
    maintenance.
    """
    from tcdf.alerts.decisions import edit_decisions, read_decisions
    from tcdf.drift.settings import Mute
    from tcdf.store.loading import find_store, open_run

    store, zone = find_store(place)
    if not place.endswith((".yaml", ".yml")):
        open_run(place)  # A mistyped store would be created, and mute nothing.
    if remove:
        mutes = read_decisions(store).mutes
        if any(given.values()) or remove > len(mutes):
            raise click.UsageError(
                f"--remove takes one of the {len(mutes)} mutes' numbers, and nothing else."
            )
        edit_decisions(
            store, lambda old: replace(old, mutes=tuple(m for m in old.mutes if m != mutes[remove - 1]))
        )
    elif any(given.values()):
        mute = _resolved(Mute.of(given).in_zone(zone), store)
        edit_decisions(store, lambda old: old.muting([mute]))
    lines = [f"{number}. {mute}" for number, mute in enumerate(read_decisions(store).mutes, 1)]
    click.echo("\n".join(lines) or "Nothing is muted, but for what the config's drift.mute may list.")


def _resolved(mute: "Mute", store: "Store") -> "Mute":
    """With an incident's id in its place. A mistyped name would mute nothing, and nobody would know."""
    from tcdf.discovery.graph import Graph
    from tcdf.drift.result import NEWS, News
    from tcdf.errors import InputError, suggestion
    from tcdf.patterns import matching

    run = store.latest()
    ids = [incident.id for incident in News.read(run).incidents] if run and NEWS in run else []
    if mute.cause in ids and mute.effect is None:
        return mute.model_copy(update={"cause": None, "incident": mute.cause})
    names = Graph.from_files(run).series if run else ()
    for pattern in (mute.cause, mute.effect):
        if pattern and names and not matching(pattern, names):
            hint = suggestion(pattern, [*names, *ids])
            raise InputError(f"No series of the latest run matches {pattern!r}, and no open incident.{hint}")
    return mute
