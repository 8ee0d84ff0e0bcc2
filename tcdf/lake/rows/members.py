"""What a source's other label columns are: members of a series, states, ids, or details of events.

The newest files' first rows decide. A label tells members apart unless those rows show that it does not.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from tcdf.lake.cells.kernels import Hashes
from tcdf.lake.files.numbers import is_text
from tcdf.lake.files.parts import FOLDER
from tcdf.lake.files.periods import is_date
from tcdf.lake.rows.labels import encoded, grouped, hashed, hashed_together
from tcdf.lake.rows.layout import File, Layout
from tcdf.lake.rows.scanning import Scanner
from tcdf.lake.time.stamps import NO_TIME, Range, Times

# Enough for a few scrapes of a series with ten thousand members.
SAMPLE_ROWS = 1 << 15
MOST_STATES = 8
# Stamps that are up to 30% of a step early or late leave 4 in 5 waits within a third of the usual one.
# Events at random times leave 1 in 4.
_WAIT_TOLERANCE, _REGULAR_SHARE = 1 / 3, 0.6
# A second member, wherever it falls, leaves some wait of at most half a step.
_SHORTEST_SINGLE_WAIT = 0.6
TIME, SERIES, _FILE = "\0time", "\0series", "\0file"


@dataclass(frozen=True)
class LabelSample:
    """The first rows of a few of a file's series."""

    times: Times
    series: Hashes
    labels: dict[str, Hashes]
    words: dict[str, list[str]]
    """Some values of each text column: all of them, if they are few enough for a state."""
    has_buckets: bool = False


def sample_labels(file: File, columns: Sequence[str]) -> LabelSample:
    scanner = Scanner(replace(file, values={}), Range())
    with file.part.named():
        for table in scanner.tables(file.survey.chunks[-1], [*file.labels, *columns]):
            times = scanner.times(table, grouped(table, file.labels)[0])
            series = hashed_together(table, file.labels)
            # The series of the least hashes, so that every file gives the same ones.
            last = min(SAMPLE_ROWS, len(table)) - 1
            rows = np.flatnonzero((series <= np.partition(series, last)[last]) & (times != NO_TIME))
            rows = rows[: 2 * SAMPLE_ROWS]
            words = {name: _words(table[name], name) for name in columns if is_text(table[name].type)}
            labels = {name: hashed(table[name].take(rows), name) for name in columns if len(rows)}
            has_buckets = bool(file.bucket and _words(table[file.bucket], file.bucket))
            return LabelSample(times[rows], series[rows], labels, words, has_buckets)
    return LabelSample(np.empty(0, np.int64), np.empty(0, np.uint64), {}, {})


def _words(column: pa.ChunkedArray, name: str) -> list[str]:
    codes, words = encoded(column, name)
    used = words.take(np.flatnonzero(np.bincount(codes))[: MOST_STATES + 2])
    return [word for word in used.to_pylist() if word]


def with_roles(layout: Layout, samples: Sequence[LabelSample]) -> Layout:
    """Give a layout's files their members and states."""
    source, spare = layout.source, layout.spare
    rows = pd.concat(
        pd.DataFrame(
            {name: each.labels.get(name, np.uint64(0)) for name in spare}
            | {TIME: each.times, SERIES: each.series, _FILE: place}
        )
        for place, each in enumerate(samples)
    )
    # A retried write repeats rows in another file.
    rows[_FILE] = rows.groupby(list(rows)).cumcount()
    rows = rows.drop_duplicates().sort_values([SERIES, TIME], ignore_index=True)
    words = {name: sorted({word for each in samples for word in each.words.get(name, ())}) for name in spare}
    dates = [name for name in spare if all(is_date(name, word) for word in words[name] or [""])]
    labels = [name for name in spare if name not in dates and not is_id(rows, name)]
    texts = [
        name
        for name in labels
        if name == FOLDER or not layout.types[name].startswith(("int", "uint", "bool"))
    ]
    roles = {name: role(rows, name, texts) for name in texts}
    varying = [name for name in texts if roles[name] == "state"]
    # Labels that take turns are two pods' only if a setting expects members. Otherwise they are shifts.
    expects_members = bool(source.has_rates or source.across or any(each.has_buckets for each in samples))
    kinds = ("member", "rotation") if expects_members else ("member",)
    members = [name for name in texts if roles[name] in kinds and name not in layout.values]
    if not usual_wait(rows, members):
        # Whole numbers may be measurements. They are labels where the rows need them to keep a cadence.
        numbers = [name for name in labels if name not in texts]
        tries = [[*members, *some] for some in (*([name] for name in numbers), numbers) if some]
        found = next((columns for columns in tries if usual_wait(rows, columns)), None)
        members = found or (members if expects_members else [])
    states = {
        # Of two states, one says it all.
        name: words[name][-1:] if len(words[name]) == 2 else words[name]
        for name in varying
        if not source.series and (not source.value or name in layout.values) and _are_states(words[name])
        if name != FOLDER and name not in layout.files[0].part.partitions
    }
    return layout.with_roles(members if layout.files[0].survey.time else [], states)


def _are_states(words: Sequence[str]) -> bool:
    return 2 <= len(words) <= MOST_STATES and pd.to_numeric(pd.Series(words), errors="coerce").isna().any()


def is_id(rows: pd.DataFrame, name: str) -> bool:
    """An id, such as that of a request or a batch, hardly ever comes again at a later time."""
    times = rows.groupby([SERIES, name])[TIME]
    return rows[name].nunique() > 1 and (times.transform("min") < times.transform("max")).mean() < 0.1


def _waits(rows: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """The time from each row to the next with the same labels, in multiples of its usual one."""
    groups = rows.groupby([SERIES, *columns]).ngroup()
    waits = rows[TIME].groupby(groups).diff().dropna()
    # One or two waits agree with their own median whatever they are, so they are held against all others.
    own = waits.groupby(groups)
    usual = own.transform("median").where(own.transform("size") >= 3, waits.median())
    return pd.Series((waits / usual).to_numpy(), waits.to_numpy())


def usual_wait(rows: pd.DataFrame, columns: Sequence[str]) -> float:
    """The cadence of the rows with the same labels, or 0 where they are events and keep none."""
    waits = _waits(rows, columns)
    is_regular = ((waits - 1).abs() <= _WAIT_TOLERANCE).mean() >= _REGULAR_SHARE
    return float(np.median(waits.index)) if is_regular and len(waits) >= len(rows) / 4 else 0.0


def role(rows: pd.DataFrame, name: str, labels: Sequence[str]) -> Literal["member", "state", "rotation"]:
    """A label that comes and goes along one stream of samples is a state, or a rotation if it keeps time."""
    others = [each for each in labels if each != name]
    for columns in ([], others) if others else ([],):
        groups = rows.groupby([SERIES, *columns])[name]
        runs = pd.Series(pd.factorize(rows[name])[0], rows.index).groupby(groups.ngroup()).diff() != 0
        wait = usual_wait(rows, columns) if runs.sum() > groups.nunique().sum() else 0
        if wait and (_waits(rows, columns) >= _SHORTEST_SINGLE_WAIT).all():
            return "state" if usual_wait(rows, [*columns, name]) < 1.5 * wait else "rotation"
    return "member"
