"""A source's newest rows with their labels spelled out, for choosing its settings."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tcdf.lake.files.columns import entries
from tcdf.lake.files.numbers import floats
from tcdf.lake.files.parts import FOLDER
from tcdf.lake.rows.labels import encoded, grouped
from tcdf.lake.rows.layout import BUCKET_LABEL, ROW_COUNT, File, Layout
from tcdf.lake.rows.members import SERIES, TIME
from tcdf.lake.rows.scanning import Scanner
from tcdf.lake.time.stamps import NO_TIME, Range

# About a million rows of a long table, which take a second or two to look through.
_SAMPLE_CELLS, _SAMPLE_FILES = 5_000_000, 32


def preview(layout: Layout) -> tuple[pd.DataFrame, list[str]]:
    """Rows of the newest files in the order of time, and their columns of labels."""
    frames: list[pd.DataFrame] = []
    for file in layout.files[:_SAMPLE_FILES]:
        with file.part.named():
            labels = _labels(file, layout)
            values = {column: name for column, name in file.values.items() if column != ROW_COUNT}
            scanner = Scanner(file, Range())
            for table in scanner.tables(file.survey.chunks[-1], [*file.labels, *labels.values(), *values]):
                groups = grouped(table, file.labels)[0]
                entity = _words(table, file.labels[len(file.source.series)]) if file.source.entity else ""
                frame = {name: _words(table, column) for name, column in labels.items()}
                frame |= {name: floats(table[column], column, file.source) for column, name in values.items()}
                frames.append(pd.DataFrame(frame | {TIME: scanner.times(table, groups), SERIES: entity}))
                if sum(frame.size for frame in frames) >= _SAMPLE_CELLS:
                    break
        if sum(frame.size for frame in frames) >= _SAMPLE_CELLS:
            break
    rows = pd.concat(frames or [pd.DataFrame({TIME: [], SERIES: []})]).drop_duplicates()
    texts = [name for name in rows if name not in (TIME, SERIES, *layout.values)]
    rows[texts] = rows[texts].fillna("").astype("category")
    return rows[rows[TIME] != NO_TIME].sort_values(TIME, ignore_index=True), texts


def _labels(file: File, layout: Layout) -> dict[str, str]:
    """Each label's name for a config, and its column. A map gives each of its keys."""
    labels = dict(zip(file.source.series, file.labels, strict=False))
    for name in [*filter(file.has, layout.spare), *filter(None, [file.bucket])]:
        if name == FOLDER or "string" in layout.types.get(name, "") or is_bucket(name):
            keys = [name]
            if layout.types.get(name, "").startswith("map<"):
                table = next(
                    Scanner(replace(file, values={}), Range()).tables(file.survey.chunks[-1], [name]), None
                )
                found = pc.unique(entries(table[name].combine_chunks())[1]).to_pylist() if table else []
                keys = [f"{name}.{key}" for key in sorted(found)]
            labels |= {key: key for key in keys if key not in labels.values()}
    return labels


def is_bucket(name: str) -> bool:
    return name.rpartition(".")[2] == BUCKET_LABEL


def _words(table: pa.Table, name: str) -> np.ndarray:
    codes, words = encoded(table[name], name)
    return words.fill_null("").to_numpy(zero_copy_only=False)[codes]
