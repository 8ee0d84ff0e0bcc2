import click

from tcdf.cli.terminal import json_option, print_json


@click.command()
@click.argument("config_path", metavar="CONFIG")
@click.option("--grace", metavar="DURATION", default="6h", show_default=True, help="How long a run may take.")
@json_option
def command(config_path: str, grace: str, as_json: bool) -> None:
    """Show the newest run and its open alerts, and fail if it is stale.

    It is stale when the next run is overdue: the next on the config's schedule or, with none, a day later.
    """
    from datetime import timedelta

    from tcdf.alerts.decisions import read_decisions
    from tcdf.alerts.outbox import Outbox
    from tcdf.cli.summary import summary
    from tcdf.config import load_config
    from tcdf.config_data import parse_period
    from tcdf.drift.result import News
    from tcdf.errors import TcdfError
    from tcdf.store.loading import open_run
    from tcdf.store.ownership import check_owner
    from tcdf.store.runs import Store
    from tcdf.wording import counted

    config, allowance = load_config(config_path), parse_period(grace)
    store = Store(config.store)
    check_owner(store, config.owner)
    run = open_run(config.store)
    news, waiting = News.read(run), len(Outbox(store).ledger().waiting)
    scheduled = "schedule" in config.model_fields_set
    due = config.next_run(run.as_of) if scheduled else run.as_of + timedelta(days=1)
    stale = config.moment(None) - due > allowance
    pending = news.pending_in(read_decisions(store))
    if as_json:
        facts = {"run": run.id, "as_of": run.as_of, "report": run.report_link(config.report_url)}
        print_json(
            facts
            | {"stale": stale, "next_run": due, "undelivered": waiting, "accepted": pending, "drift": news}
        )
    else:
        click.echo(summary(run))
        for alert in news.open:
            if alert in pending:
                click.echo(f"Accepted, from the next run on: {alert.sentence}")
            elif alert.raised not in (None, news.as_of):
                click.echo(f"Still open, {alert.kind}: {alert.sentence} (incident {alert.incident})")
        if waiting:
            click.echo(f"Not delivered yet: {counted(waiting, 'message')}. Try `tcdf check --notify`.")
        if not stale:
            click.echo(f"Up to date. The next run is due at {due:%Y-%m-%d %H:%M %Z}.")
    if stale:
        raise TcdfError(f"The newest graph is stale: the next run was due at {due:%Y-%m-%d %H:%M %Z}.")
