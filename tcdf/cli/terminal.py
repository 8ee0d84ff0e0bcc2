"""Progress bars, tables and JSON, as every command shows them."""

import json
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any

import click

from tcdf.wording import table_lines

if TYPE_CHECKING:
    import pandas as pd

Show = Callable[[str, int, int], None]
_LINE_SECONDS = 2

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object, for programs.")


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yields `progress(done, total)`, which draws on standard error."""
    with progress_bars() as show:
        yield lambda done, total: show(label, done, total)


def progress_bars() -> AbstractContextManager[Show]:
    """Yields `progress(label, done, total)`. A terminal gets bars, and a log gets lines."""
    return _bars() if sys.stderr.isatty() else _lines()


@contextmanager
def _bars() -> Iterator[Show]:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TaskID

    columns = (SpinnerColumn(), *Progress.get_default_columns())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bars:
        known: dict[str, TaskID] = {}

        def show(label: str, done: int, total: int) -> None:
            if label not in known:
                known[label] = bars.add_task(label)
            bars.update(known[label], completed=done, total=total if total > 1 else None)
            if done >= total:
                bars.remove_task(known.pop(label))

        yield show


@contextmanager
def _lines() -> Iterator[Show]:
    """Every few seconds, what is under way, if that has changed."""
    under_way: dict[str, str] = {}
    ended = threading.Event()

    def show(label: str, done: int, total: int) -> None:
        under_way[label] = (
            "" if done >= total else f"{label}: {done} of {total}" if total > 1 else f"{label} …"
        )

    def tell() -> None:
        told = ""
        while not ended.wait(_LINE_SECONDS):
            line = ", ".join(filter(None, under_way.copy().values()))
            if line and line != told:
                click.echo(told := line, err=True)

    threading.Thread(target=tell, daemon=True).start()
    try:
        yield show
    finally:
        ended.set()


def print_json(values: Any) -> None:
    """A table is a list of its rows. A gap is null, and times and durations are in ISO 8601."""
    from pydantic_core import to_json

    click.echo(json.dumps(json.loads(to_json(values, inf_nan_mode="null", fallback=_plain)), indent=2))


def _plain(value: Any) -> Any:
    import numpy as np
    import pandas as pd

    if isinstance(value, pd.DataFrame):
        return value.astype(object).where(value.notna(), None).to_dict("records")
    if isinstance(value, pd.Series):
        return value.astype(object).where(value.notna(), None).to_dict()
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return None if value is pd.NA else str(value)


def print_table(table: "pd.DataFrame", limit: int | None = None) -> None:
    """Print aligned columns, never cut or wrapped. Past `limit` rows, say how many more there are."""
    for row, line in enumerate(table_lines(table, limit)):
        click.secho(line, bold=row == 0)
