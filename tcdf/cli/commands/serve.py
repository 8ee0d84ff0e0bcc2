from contextlib import suppress

import click


@click.command()
@click.argument("config_path", metavar="CONFIG")
def command(config_path: str) -> None:
    """Run the nightly flow on the config's schedule, until stopped."""
    from tcdf.buckets import absolute
    from tcdf.cli.orchestration import stopping_cleanly
    from tcdf.config import load_config
    from tcdf.errors import TransientError
    from tcdf.store.ownership import check_owner
    from tcdf.store.runs import Store

    config = load_config(config_path)
    with suppress(TransientError):  # The store may be back by the first run.
        check_owner(Store(config.store), config.owner)
    with stopping_cleanly():
        from tcdf.flows.server import prefect_server, wait_for_server

        with prefect_server(scheduling=True):
            from tcdf.flows.serving import serve

            wait_for_server()
            click.echo(
                f"Serving {config_path} on {config.schedule.cron!r} in {config.schedule_zone}. "
                f"The next run is at {config.next_run(config.moment(None)):%Y-%m-%d %H:%M}."
            )
            serve(absolute(config_path), config)
