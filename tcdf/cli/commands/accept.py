from dataclasses import replace

import click


@click.command()
@click.argument("place", metavar="CONFIG")
@click.argument("cause", required=False, metavar="[INCIDENT | CAUSE")
@click.argument("effect", required=False, metavar="EFFECT]")
@click.option("--rebuild", is_flag=True, help="Also make the whole baseline anew, from the next run's graph.")
def command(place: str, cause: str | None, effect: str | None, rebuild: bool) -> None:
    """Accept open changes as the new baseline, from the next run on.

    Give an incident's id, or a CAUSE and an EFFECT: names or patterns, in either order for an undirected
    pair. With neither, every open change is accepted. CONFIG may also be the store.
    """
    from tcdf.alerts.decisions import edit_decisions
    from tcdf.drift.result import News
    from tcdf.store.loading import find_store, open_run

    store, _ = find_store(place)
    news = News.read(open_run(store.uri))
    accepted = news.accepting(cause, effect) if news.open or cause or not rebuild else ()
    edit_decisions(
        store,
        lambda old: replace(
            old,
            accepted=tuple(dict.fromkeys([*old.accepted, *accepted])),
            rebuilds=old.rebuilds + (news.as_of,) * rebuild,
        ),
    )
    edges = {(each.cause, each.effect) for each in accepted}
    for alert in news.open:
        click.echo(
            f"{'Accepted' if (alert.cause, alert.effect) in edges else 'Still open'}: {alert.sentence}"
        )
    step = "make the baseline anew" if rebuild else "take what is accepted into its baseline"
    click.echo(f"The next run will {step}.")
