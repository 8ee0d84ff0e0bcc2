import json
import os
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tcdf.cli.options import SettingsCommand
from tcdf.errors import InputError

if TYPE_CHECKING:
    from tcdf.lake.proposal import Proposal

_SHOWN = {
    "series": "[host, metric]",
    "entity": "host",
    "aggregate": '{"requests*": sum, "*_total": rate}',
    "across": '{"*queue_depth": sum, "*latency*": max}',
    "derived": '{error_ratio: "errors_total / requests_total"}',
    "where": "{region: eu}",
    "exclude": '["debug_*"]',
    "timezone": "Europe/Rome",
    "delay": "2h",
}
_REST = """
# How much data before the as-of each run uses. This is {steps:,} steps.
window: {window}

# The longest lag to look for: steps, or a duration such as 30min. Without it, each run chooses its own.
max_lag: 6

# Where runs are published: a folder, or s3://, gs:// or az://.
store: {store}

# A broken series is quarantined. The run stops when more than this share is.
# quality: {{max_quarantined: 0.5}}

# When `tcdf serve` starts a run, and where its alerts go.
# schedule: {{cron: "0 2 * * *", timezone: UTC}}
# notify: ["slack://${{SLACK_TOKEN}}"]

# A running Dask scheduler. Without one, a cluster is started on this machine for each run.
# dask: {{address: "tcp://scheduler:8786"}}
"""


@click.command(cls=SettingsCommand, settings={"reading": "tcdf.lake.settings:Source"}, skip=["uri"])
@click.argument("source")
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), default="tcdf.yaml", show_default=True
)
@click.option("--force", is_flag=True, help="Overwrite a config that is there already.")
def command(source: str, out: Path, force: bool, reading: dict[str, Any]) -> None:
    """Look at a lake, and write a commented config that reads it."""
    from tcdf.buckets import absolute
    from tcdf.lake.proposal import propose
    from tcdf.lake.settings import Source
    from tcdf.wording import shown

    if out.exists() and not force:
        raise InputError(f"{out} is there already. Give another --out, or --force to overwrite it.")
    if absolute(out) == absolute(source):
        raise InputError(f"--out would overwrite the data, {source}. Give another file.")
    proposal = propose(Source.of({**reading, "uri": source if "catalog" in reading else absolute(source)}))
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(_config(proposal, Path(absolute(out)).parent), encoding="utf-8")
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}.") from None
    click.echo(f"Wrote {out}: {len(proposal.reading.panel.names):,} series, step {proposal.reading.grid}.")
    for note in proposal.reading.notes:
        click.echo(shown(note))
    as_of = f"{proposal.as_of:%Y-%m-%dT%H:%M:%SZ}"
    click.echo("For its newest data:")
    for verb in ("check", "run"):
        click.echo(f"  tcdf {verb} {shlex.quote(str(out))} --as-of {as_of}")


def _config(proposal: "Proposal", folder: Path) -> str:
    from datetime import timedelta

    from tcdf.lake.time.grid import spelled

    source, grid = proposal.source, proposal.reading.grid
    lake = Path(source.uri)
    values = {
        name: getattr(source, name) for name in source.model_fields_set if getattr(source, name) is not None
    }
    values["uri"] = str(lake.relative_to(folder)) if lake.is_relative_to(folder) else source.uri
    lines = ["# Relative paths start at this file's folder.", "source:"]
    examples = {**_SHOWN, "step": str(grid)}
    if doubtful := proposal.reading.doubtful:
        examples["missing"] = f"[{', '.join(f'{number:.10g}' for number in doubtful)}]"
    for name, field in type(source).model_fields.items():
        if name in values or name in examples:
            setting = f"{name}: {_yaml(values[name])}" if name in values else f"# {name}: {examples[name]}"
            lines += [f"  # {field.description}", f"  {setting}"]
    # A store inside the lake would be read as data.
    store = (
        os.path.relpath(lake.with_name(f"{lake.name}-graphs"), folder)
        if folder.is_relative_to(lake)
        else "graphs"
    )
    window = proposal.window // timedelta(microseconds=1)
    return (
        "\n".join(lines)
        + "\n"
        + _REST.format(window=spelled(window), steps=window // grid.step, store=_yaml(store))
    )


def _yaml(value: Any) -> str:
    """JSON is YAML too, and keeps any name as text."""
    from datetime import timedelta

    from tcdf.lake.time.grid import spelled

    if isinstance(value, timedelta):
        return spelled(value // timedelta(microseconds=1)) if value else "0s"
    value = value[0] if isinstance(value, tuple) and len(value) == 1 else value
    is_word = isinstance(value, str) and re.fullmatch(r"(?i)(?!(true|false|null)$)[a-z_/][\w./-]*", value)
    return value if is_word else json.dumps(value, default=str, ensure_ascii=not str(value).isprintable())
