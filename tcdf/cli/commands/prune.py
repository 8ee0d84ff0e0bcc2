import click


@click.command()
@click.argument("config_path", metavar="CONFIG")
@click.option("--keep", metavar="DURATION", help="Such as 90d. By default, the config's retention.")
@click.option("--dry-run", is_flag=True, help="List what would be deleted, and delete nothing.")
def command(config_path: str, keep: str | None, dry_run: bool) -> None:
    """Delete old runs, and what crashes left behind.

    A run is old when its as-of lies more than --keep before the latest run's. The latest two runs always
    stay, with the baseline that they carry, and so do accepted changes, mutes and undelivered messages.
    """
    from tcdf.config import load_config
    from tcdf.config_data import parse_period
    from tcdf.report.index import Index
    from tcdf.store.checkpoints import clear_checkpoints
    from tcdf.store.ownership import check_owner
    from tcdf.store.retention import abandoned, delete_runs, expired
    from tcdf.store.runs import Store

    config = load_config(config_path)
    period = parse_period(keep) if keep is not None else config.retention
    store = Store(config.store)
    store.check_format()
    check_owner(store, config.owner)
    doomed = dict.fromkeys(abandoned(store), "unfinished")
    if period:
        doomed = dict.fromkeys(expired(store, period), "old") | doomed
    else:
        click.echo("Every published run stays: there is no --keep, and no retention in the config.")
    for run_id, reason in sorted(doomed.items()):
        click.echo(f"{run_id}  {reason}")
    if not dry_run:
        Index(store, config.zone).drop(doomed)
        delete_runs(store, list(doomed))
        clear_checkpoints(store, keys=())
    click.echo(f"{'Would delete' if dry_run else 'Deleted'} {len(doomed)} run{'s' * (len(doomed) != 1)}.")
