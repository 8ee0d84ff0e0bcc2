"""What the user should hear of a read: all that was left out, merged or taken as missing."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from tcdf.errors import InputError, suggestion
from tcdf.lake.cells.assembly import Merging
from tcdf.lake.cells.sentinels import Counts, Sentinels
from tcdf.lake.files.periods import is_date
from tcdf.lake.rows.layout import Layout
from tcdf.lake.settings import BUCKET, Source
from tcdf.lake.time.stamps import Range
from tcdf.patterns import matches
from tcdf.wording import counted, listed, shown

_MOST_FATES = 10


def on_columns(layout: Layout) -> list[str]:
    notes = []
    if unused := [name for name in layout.left_out if name not in layout.members]:
        notes.append(f"Columns left out, as they hold no numbers: {listed(unused, 20)}.")
    naive = [file.part.uri for file in layout.files if not (file.survey.zone or file.survey.form)]
    if naive and layout.zone and not layout.source.timezone:
        notes.append(f"Some files' stamps carry a zone. Those of {listed(naive, 2)} were taken as UTC.")
    return notes


def on_rows(tally: Mapping[str, int]) -> list[str]:
    fates = sorted(tally)
    notes = [f"{fate}: {counted(tally[fate], 'row')}." for fate in fates[:_MOST_FATES]]
    rest = sum(tally[fate] for fate in fates[_MOST_FATES:])
    return [*notes, f"And {counted(rest, 'more row')} likewise."] if rest else notes


def on_sentinels(sentinels: Sentinels) -> list[str]:
    dropped = sentinels.dropped | {pair: len(rows) for pair, rows in sentinels.outages.items()}
    notes = [f"{mark} was taken as missing {where}." for mark, where in _by_mark(dropped)]
    return notes + [
        f"{mark} lies apart from the other values, and was kept {where}. If it is no measurement, set "
        f"`missing: [{mark}]`."
        for mark, where in _by_mark(sentinels.doubtful)
    ]


def _by_mark(found: Counts) -> Iterator[tuple[str, str]]:
    for mark in sorted({mark for _, mark in found}):
        counts = {name: count for (name, own), count in sorted(found.items()) if own == mark}
        names = list(dict.fromkeys(name.partition(BUCKET)[0] for name in counts))
        yield f"{mark:.10g}", f"{counted(sum(counts.values()), 'time')}, in {listed(names)}"


def patterns_of(source: Source) -> list[tuple[str, str]]:
    """Each setting that names series, with each name or pattern in it."""
    given = {
        setting: getattr(source, setting) for setting in ("aggregate", "across", "zero", "include", "exclude")
    }
    return [(setting, each) for setting, own in given.items() if not isinstance(own, str) for each in own]


def unmatched(sources: Sequence[Source], names: Sequence[Collection[str]]) -> dict[str, str]:
    """The names and patterns that fit no series of any source that has them, each with a message."""
    known: dict[tuple[str, str], set[str]] = {}
    for source, own in zip(sources, names, strict=True):
        for pair in patterns_of(source):
            known.setdefault(pair, set()).update(own)
    return {
        f"{setting}: {pattern}": f"`{setting}` names {pattern!r}, which is no series."
        + suggestion(pattern, own)
        for (setting, pattern), own in known.items()
        if pattern not in own and not any(matches(name, [pattern]) for name in own)
    }


def on_counters(merging: Merging) -> list[str]:
    clashing, falling = (
        [name.partition(BUCKET)[0] for name in own] for own in (merging.clashing, merging.falling)
    )
    fix = "If a column tells its members apart, name it under `members`."
    if clashing:
        raise InputError(
            f"{listed(clashing)} has differing values at one time, so it is not one counter. {fix}"
        )
    return (
        [f"{listed(falling)} falls too often for a counter, so its rate means little. {fix}"]
        if falling
        else []
    )


def on_averaged(merging: Merging) -> list[str]:
    if not merging.averaged:
        return []
    first = merging.averaged[0]
    pattern = "*_total" if first.endswith("_total") else first
    return [
        f"Members that come and go count up in {listed(merging.averaged)}, so their mean jumps. Set "
        f'`aggregate: {{"{shown(pattern)}": rate}}` for counters, or `mean` in place of `rate` for levels.'
    ]


def on_merging(layout: Layout, constant: Sequence[str], merging: Merging, is_native: bool) -> list[str]:
    """Differing values at one stamp mostly mean that a column which tells them apart was not named."""
    source, partitions = layout.source, layout.files[0].part.partitions
    if source.model_fields_set & {"across", "members"}:
        return []
    notes = [f"Members, told apart by {listed(layout.members)}, were joined."] if merging.joined else []
    if "aggregate" in source.model_fields_set or not is_native:
        return notes
    # A column of run numbers has the same mean at every stamp.
    labels = [*layout.members, *layout.left_out, *constant]
    labels += [name for name, value in partitions.items() if not is_date(name, value)]
    if labels and merging.merged + merging.joined > merging.held / 2 and not (source.series or source.entity):
        raise InputError(
            f"Most stamps have several rows. Name the column that tells them apart "
            f"({listed([*dict.fromkeys(labels)])}?) under `series` or `entity`, "
            "or set `aggregate` to merge them."
        )
    places = counted(merging.merged, "place")
    return notes + (
        [f"Differing values in one step were merged by their mean, in {places}."] if merging.merged else []
    )


def no_rows(source: Source, within: Range, spans: Sequence[tuple[int, int]] = ()) -> str:
    message = f"{source.uri or 'The table'} has no rows"
    message += f" from {_moment(within.start)}" if within.start != Range.start else ""
    message += f" before {_moment(within.end)}" if within.end != Range.end else ""
    if spans:
        nearest = min((end for span in spans for end in span), key=lambda end: abs(end - within.end))
        return f"{message}: the window is empty. The nearest row is at {_moment(nearest)}."
    if source.where or source.include or source.exclude:
        return f"{message} that pass `where`, `include` and `exclude`."
    return f"{message} with both a time and a name." if source.series or source.entity else f"{message}."


def _moment(time: int) -> str:
    return f"{np.datetime64(time, 'us').astype('M8[s]')}Z"
