"""Names, lags and lists as they stand in a sentence."""

from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_UNITS = {"d": 86400, "h": 3600, "min": 60, "s": 1}


def shown(text: str) -> str:
    """Users' text on one line, with control characters spelled out so that no terminal obeys them."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def duration_text(duration: timedelta) -> str:
    seconds = duration.total_seconds()
    unit = next((unit for unit, length in _UNITS.items() if seconds % length == 0), "s")
    return f"{seconds / _UNITS[unit]:g} {unit}"


def lag_text(lag: int, step: timedelta | None) -> str:
    if lag == 0:
        return "within the same step"
    return f"after {duration_text(lag * step) if step else counted(lag, 'step')}"


def listed(names: Sequence[str], most: int = 5) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(shown, names[:most])) + rest


def path_text(names: Sequence[str]) -> str:
    return " -> ".join(names)


def number_text(value: float) -> str:
    """Three figures, or a whole number with its thousands set off."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e9 else f"{value:.3g}"


def table_lines(table: "pd.DataFrame", limit: int | None = None) -> list[str]:
    """Aligned columns, never cut or wrapped. Past `limit` rows, a last line says how many more there are."""
    head, columns = table.head(limit) if limit else table, []
    for name, column in head.items():
        cells = [
            str(name),
            *("" if gap else _cell(value) for value, gap in zip(column, column.isna(), strict=True)),
        ]
        width = max(map(len, cells))
        columns.append(
            [cell.rjust(width) if column.dtype.kind in "iuf" else cell.ljust(width) for cell in cells]
        )
    lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
    return lines + [f"… and {len(table) - len(head):,} more"] * (len(head) < len(table))


def _cell(value: object) -> str:
    if isinstance(value, timedelta):
        return duration_text(value) if value else "0"
    return number_text(value) if isinstance(value, float) else shown(str(value))
