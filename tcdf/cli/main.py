"""The `tcdf` command: every module in `commands/` adds its `command`."""

import os
import pkgutil
from importlib import import_module
from typing import Any

import click

import tcdf
from tcdf.cli import commands
from tcdf.errors import TcdfError
from tcdf.redaction import redact


class Commands(click.Group):
    """Imports only the command that is asked for, and reports our own errors without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command = import_module(f"{commands.__name__}.{cmd_name.replace('-', '_')}").command
        command.name = cmd_name
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        for word in args:
            if word.endswith((".yaml", ".yml")):
                from tcdf.cli.orchestration import fetch_secrets

                fetch_secrets(word)
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except TcdfError as error:
            if os.environ.get("TCDF_DEBUG"):
                raise
            raise click.ClickException(redact(str(error))) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(tcdf.__version__, prog_name="tcdf")
def main() -> None:
    """Find what causes what in time series, and notice when that changes."""
