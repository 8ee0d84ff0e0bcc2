"""A file's batches as rows: filtered, labelled and timed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tcdf.lake.cells.kernels import Floats, Groups
from tcdf.lake.cells.pieces import Key, Rows
from tcdf.lake.files.filters import passes
from tcdf.lake.files.numbers import floats
from tcdf.lake.rows.labels import Label, by_member, encoded, grouped, hashed_together
from tcdf.lake.rows.layout import ROW_COUNT, File
from tcdf.lake.rows.survey import Chunk
from tcdf.lake.settings import BUCKET
from tcdf.lake.time.stamps import NO_TIME, SECOND, Range, Times, instants, parse_stamps

_BATCH_VALUES = 1 << 19
_FEWEST_ROWS = 1 << 13


@dataclass
class Scanner:
    file: File
    within: Range
    tally: Counter[str] = field(default_factory=Counter)
    """The rows that had to be left out, by cause."""
    excluded: set[str] = field(default_factory=set)
    """The series that `include` and `exclude` left out."""
    filled: set[str] = field(default_factory=set)
    """The labels of `series` that some row has."""
    _series: dict[Label, list[Key]] = field(default_factory=dict)
    _members: dict[tuple[Label, int], list[Key]] = field(default_factory=dict)

    def tables(self, chunk: Chunk, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Each batch's rows that pass `where`."""
        file, source, survey = self.file, self.file.source, self.file.survey
        filters = {survey.column(name, "where"): name for name in source.where}
        size = max(_BATCH_VALUES // max(len(file.values), 1), _FEWEST_ROWS)
        if source.timezone and not survey.zone:
            size *= 8  # The two passes of a repeated hour must meet in one batch.
        columns = list(dict.fromkeys([*survey.time, *columns, *filters]))
        labels = [name for name in columns if name not in (*survey.time, *file.values)]
        tables = file.part.batches(columns, size, range(chunk.start, chunk.stop), labels)
        for table in tables if survey.time else [pa.concat_tables(tables)]:
            if filters:
                masks = (passes(table[column], name, source) for column, name in filters.items())
                table = table.filter(reduce(pc.and_, masks))
            if len(table):
                yield table

    def times(self, table: pa.Table, groups: Groups) -> Times:
        survey = self.file.survey
        if not survey.time:
            return pd.Series(groups).groupby(groups).cumcount().to_numpy() * SECOND
        stamps = parse_stamps([table[name] for name in survey.time], survey.form)
        return instants(stamps, self.file.source.timezone, groups)

    def rows(self, chunk: Chunk, others: Sequence[str] = ()) -> Iterator[tuple[Rows, pa.Table]]:
        """Each batch's rows, and their `others` columns."""
        file = self.file
        values = [name for name in file.values if name != ROW_COUNT]
        with file.part.named():
            for table in self.tables(chunk, [*file.labels, *file.members, *values, *file.states, *others]):
                rows, kept = self._rows(table)
                if len(rows.times):
                    yield rows, table.select(others).filter(kept) if others else table.select([])

    def _rows(self, table: pa.Table) -> tuple[Rows, NDArray[np.bool_]]:
        groups, labels = grouped(table, self.file.labels)
        if self.file.members:
            groups, own, members = by_member(groups, hashed_together(table, self.file.members))
            pairs = zip((labels[place] for place in own), members, strict=True)
            keys = [key for pair in pairs for key in self._members.get(pair) or self._member_keys(*pair)]
        else:
            keys = [key for label in labels for key in self._keys(label)]
        times, values = self.times(table, groups), self._values(table)
        wanted = np.array([bool(key.name) for key in keys]).reshape(-1, len(values)).sum(axis=1) > 0
        kept = (times >= self.within.start) & (times < self.within.end)
        if not wanted.all():
            unnamed = np.array([key is _UNNAMED for key in keys[:: len(values)]])[groups]
            self.tally["Left out, with no series or entity name"] += int((unnamed & kept).sum())
            kept &= wanted[groups]
        if times.min() == NO_TIME:
            lost = (times == NO_TIME) & wanted[groups] & ~np.isnan(values).all(axis=0)
            zone = self.file.source.timezone
            cause = f" in {zone}, where clocks skip and repeat an hour" if zone else ""
            self.tally[f"Left out, with no clear time{cause}"] += int(lost.sum())
        return Rows(keys, groups, times, values).take(kept), kept

    def _values(self, table: pa.Table) -> Floats:
        values = [
            np.ones(len(table)) if name == ROW_COUNT else floats(table[name], name, self.file.source)
            for name in self.file.values
        ]
        for name, states in self.file.states.items():
            codes, words = encoded(table[name], name)
            texts = words.fill_null("").to_numpy(zero_copy_only=False)
            values += [np.where(texts == "", np.nan, texts == state)[codes] for state in states]
        return np.array(values)

    def _member_keys(self, label: Label, member: int) -> list[Key]:
        keys = [Key(key.entity, key.name, None, member) if key.name else key for key in self._keys(label)]
        self._members[label, member] = keys
        return keys

    def _keys(self, label: Label) -> list[Key]:
        if label not in self._series:
            file, source = self.file, self.file.source
            own, entity = label[: len(source.series)], label[len(source.series)] if source.entity else ""
            bucket = f"{BUCKET}{label[-1]}" if file.bucket and label[-1] else ""
            self.filled.update(name for name, word in zip(source.series, own, strict=True) if word)
            names = file.names(own)
            if (own and not any(own)) or (source.entity and not entity):
                self._series[label] = [_UNNAMED] * len(names)
            else:
                kept = [not own or source.keeps(name) for name in names]
                self.excluded.update(name for name, keep in zip(names, kept, strict=True) if not keep)
                pairs = zip(names, kept, strict=True)
                self._series[label] = [Key(entity, name + bucket if keep else "") for name, keep in pairs]
        return self._series[label]


_UNNAMED = Key("", "")
