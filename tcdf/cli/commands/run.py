import click


@click.command()
@click.argument("config_path", metavar="CONFIG")
@click.option("--as-of", metavar="DATE", help="The end of the window: a date or a time. By default, now.")
@click.option("--take-over", is_flag=True, help="Make the store this job's, although it belongs to another.")
def command(config_path: str, as_of: str | None, take_over: bool) -> None:
    """Run the nightly flow once, and publish its graph."""
    from tcdf.buckets import absolute
    from tcdf.cli.orchestration import orchestrated
    from tcdf.config import load_config
    from tcdf.store.ownership import claim
    from tcdf.store.run import Run
    from tcdf.store.runs import Store

    config = load_config(config_path)
    moment = config.moment(as_of)
    with orchestrated(config):
        from tcdf.flows.nightly import nightly

        if take_over:
            claim(Store(config.store), config.owner, take_over=True)
        run_id = nightly(absolute(config_path), moment)
    from tcdf.cli.summary import summary

    click.echo(summary(Run(Store(config.store).folder(run_id))))
