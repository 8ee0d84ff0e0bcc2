"""The transform as three plain tables: its series, its calendars, and each series' level on a calendar."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd

from tcdf.parquet import read_arrow, read_frame
from tcdf.preprocessing.calendar import Calendar
from tcdf.preprocessing.seasonality import Seasonality

SERIES, CALENDARS, LEVELS = "series.parquet", "calendars.parquet", "levels.parquet"


def files(series: pd.DataFrame, levels: Sequence[Seasonality]) -> dict[str, bytes]:
    calendars = pd.DataFrame(
        [asdict(each.calendar) | {"entity": each.entity, "zone": each.zone} for each in levels]
    )
    rows = pd.DataFrame(
        [
            (number, *row)
            for number, each in enumerate(levels)
            for row in zip(each.names, each.coefficients, each.profiles, each.freedom, strict=True)
        ],
        columns=["calendar", "series", "coefficients", "profiles", "freedom"],
    )
    tables = {SERIES: series, CALENDARS: calendars, LEVELS: rows}
    return {name: table.to_parquet(index=False) for name, table in tables.items()}


def read(files: Mapping[str, bytes]) -> tuple[pd.DataFrame, tuple[Seasonality, ...]]:
    calendars, levels = read_arrow(files[CALENDARS]).to_pylist(), []
    for number, rows in read_frame(files[LEVELS]).groupby("calendar"):
        row = calendars[number]
        calendar = Calendar(
            tuple(row["span"]),
            row["spacing"],
            row["trend"],
            tuple(row["frequencies"]),
            tuple(row["periods"]),
            row["monday"],
        )
        arrays = np.stack(rows["coefficients"]), np.stack(rows["profiles"]), rows["freedom"].to_numpy()
        levels.append(Seasonality(tuple(rows["series"]), calendar, *arrays, row["entity"], row["zone"]))
    return read_frame(files[SERIES]), tuple(levels)
