"""The latest stamps of a few series, from which the grid is chosen. It is the same for any file layout."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from zlib import crc32

import numpy as np

from tcdf.lake.limits import check_labels
from tcdf.lake.rows.layout import ROW_COUNT, File
from tcdf.lake.rows.scanning import Scanner
from tcdf.lake.rows.survey import Chunk
from tcdf.lake.settings import Source
from tcdf.lake.time.stamps import NO_TIME, Range, Times

_SERIES = 32
_STAMPS = 1000


@dataclass(frozen=True)
class Sample:
    stamps: dict[str, Times]

    @property
    def start(self) -> int:
        """No earlier stamp can enter the sample."""
        return max(
            (int(times[0]) for times in self.stamps.values() if len(times) >= _STAMPS), default=NO_TIME
        )

    def join(self, other: "Sample", start: int = NO_TIME) -> "Sample":
        none = np.empty(0, np.int64)
        merged = {
            name: np.union1d(self.stamps.get(name, none), other.stamps.get(name, none))[-_STAMPS:]
            for name in _chosen({*self.stamps, *other.stamps})
        }
        return Sample({name: times[times >= start] for name, times in merged.items() if times[-1] >= start})

    def latest(self) -> list[Times]:
        start = self.start
        return [times[times >= start] for times in self.stamps.values() if times[-1] >= start]

    def settles(self, source: Source) -> bool:
        """With a given step, it is enough to see that most series have several stamps in one."""
        if not isinstance(source.step, timedelta):
            return False
        close = source.step // timedelta(microseconds=4)
        crowded = [(np.diff(times) <= close).sum() >= 3 for times in self.stamps.values()]
        return sum(crowded) > len(crowded) / 2


def _chosen(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: crc32(name.encode()))[:_SERIES]


def sample_chunk(file: File, chunk: Chunk, within: Range) -> Sample:
    sample = Sample({})
    # Measurements are read only where they are part of a series' name, or all that a row has.
    needed = (file.source.series and file.several) or not file.survey.time
    lean = file if needed else replace(file, values={ROW_COUNT: "count"}, states={})
    for rows, _ in Scanner(lean, within).rows(chunk):
        used = np.flatnonzero(np.bincount(rows.groups)).tolist()
        keys = [max(rows.keys[group * len(rows.values) : (group + 1) * len(rows.values)]) for group in used]
        check_labels(len({key.name for key in keys}), len({key.entity for key in keys}))
        groups = {
            f"{key.entity} {key.name}{key.member or ''}": group for key, group in zip(keys, used, strict=True)
        }
        chosen = {name: groups[name] for name in _chosen(groups)}
        rows = rows.take(np.isin(rows.groups, list(chosen.values())))
        sample = sample.join(
            Sample({name: rows.times[rows.groups == group] for name, group in chosen.items()})
        )
        if sample.settles(file.source):
            break
    return sample
