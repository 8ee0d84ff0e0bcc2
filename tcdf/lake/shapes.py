"""The settings that a person would choose for a table, from a sample of its rows."""

import re
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from tcdf.lake.cells.counters import counts_up
from tcdf.lake.files.parts import FOLDER
from tcdf.lake.files.periods import is_date
from tcdf.lake.rows.layout import Layout
from tcdf.lake.rows.members import SERIES, TIME, is_id, role, usual_wait
from tcdf.lake.rows.preview import is_bucket, preview
from tcdf.lake.time.cadence import USUAL_STEPS
from tcdf.lake.time.stamps import DAY, SECOND

# More series than these make a graph that nobody reads, so further labels become members.
_MOST_SERIES = 300
# The names that Prometheus, OpenTelemetry and InfluxDB give these labels.
_METRIC = re.compile(r"(.*\.)?_*(metric(_?name)?|name|measurement|field)_*", re.I)
_SERVICE = re.compile(r"(.*\.)?(service|app|application|job|deployment|workload)([_.]?name)?", re.I)
_MEMBER = re.compile(r"(.*[._])?(pod|instance|container|replica|ip|pid|uid)([_.]?(name|id))?", re.I)
_KEY = re.compile(r"(.*_)?(id|ID|Id)|.*[a-z](ID|Id)")
_COUNTER_ENDINGS = ("_total", "_count", "_sum")


def shape_of(layout: Layout) -> dict[str, Any]:
    """`series`, `value`, `aggregate`, `step` and `zero`, where they are needed."""
    source = layout.source
    rows, texts = preview(layout)
    values = [name for name in layout.values if name in rows]
    labels = [name for name in texts if not (is_date(name, rows[name].iloc[0]) or is_id(rows, name))]
    labels = [name for name in labels if role(rows, name, labels) != "state"]
    labels = list(dict.fromkeys([*source.series, *labels]))
    if not usual_wait(rows, labels):
        whole = [
            name for name in values if layout.types[name].startswith(("int", "uint")) and len(values) > 1
        ]
        keys = [name for name in whole if not is_id(rows, name) and usual_wait(rows, [*labels, name])][:1]
        labels, values = labels + keys, [name for name in values if name not in keys]
    is_sampled = bool(usual_wait(rows, labels))
    values = [name for name in values if name.lower() == "value" and labels] or values
    values = values if source.value else [name for name in values if not _KEY.fullmatch(name)] or values
    is_long = len(values) == 1 and (
        is_sampled or values[0].lower() == "value" or any(map(_METRIC.fullmatch, labels))
    )
    if source.series or (is_sampled and usual_wait(rows, []) and not any(map(_METRIC.fullmatch, labels))):
        series = list(source.series)
    elif is_sampled or is_long:
        series = _series(rows, labels, values, is_long, is_sampled)
    else:
        few = [name for name in labels if not values and 1 < rows[name].nunique() <= _MOST_SERIES]
        series = sorted(few, key=lambda name: rows[name].nunique())[:1]
    shape: dict[str, Any] = {"series": series} if series else {}
    if values and (series or values != layout.values):
        shape["value"] = values
    if is_sampled:
        rules = _counters(rows, series, labels, values)
        is_merged = not series and not usual_wait(rows, [])
        return shape | ({"aggregate": rules or "mean"} if rules or is_merged else {})
    shape["step"] = _step_of_events(rows, series)
    if not values:
        return shape | {"zero": "*"}
    is_given = source.model_fields_set & {"value", "aggregate"}
    if not (series or is_given or "count" in layout.types):
        shape |= {"value": [*values, "count"], "aggregate": {"count": "count"}, "zero": "count"}
    return shape


def _series(
    rows: pd.DataFrame, labels: Sequence[str], values: Sequence[str], is_long: bool, is_sampled: bool
) -> list[str]:
    """The metric, and the service or else the coarsest labels that last. The rest tell members apart."""

    def count(columns: Sequence[str]) -> int:
        return rows.groupby(list(columns), observed=True).ngroups if columns else 1

    def spread_within(name: str) -> float:
        sizes = np.arcsinh(rows[values[0]])
        return (sizes - sizes.groupby(rows[name], observed=True).transform("mean")).abs().mean()

    usable = [name for name in labels if name != FOLDER and not is_bucket(name)]
    lasting = sorted((name for name in usable if _lasts(rows, name)), key=lambda name: count([name]))
    metric = [name for name in usable if _METRIC.fullmatch(name) and not _MEMBER.fullmatch(name)]
    metric = [name for name in metric if not _SERVICE.fullmatch(name)][:1]
    # Where no label is named as the metric, it is the one that the values' sizes follow.
    possible = [name for name in lasting if is_long and (is_sampled or count([name]) <= _MOST_SERIES)]
    metric = metric or sorted(possible, key=spread_within)[:1]
    metric = [name for name in usable if name.endswith("quantile") and name not in metric] + metric
    services = [name for name in usable if _SERVICE.fullmatch(name) and name not in metric]
    chosen = [name for name in services if count([name]) > 1][:1]
    for name in [] if chosen else lasting:
        more = count([*chosen, *metric, name])
        is_finer = chosen and count([*chosen, name]) == count([name])
        if count([*chosen, *metric]) < more <= _MOST_SERIES / len(values) and not is_finer:
            chosen.append(name)
    return chosen + metric


def _lasts(rows: pd.DataFrame, name: str) -> bool:
    """Pods come and go, and a series must stay."""
    times = rows[TIME].groupby(rows[name], observed=True)
    return not _MEMBER.fullmatch(name) and (times.max() - times.min()).median() >= np.ptp(rows[TIME]) / 2


def _counters(rows: pd.DataFrame, series: Sequence[str], labels: Sequence[str], values: Sequence[str]) -> Any:
    """`aggregate` for the metrics that only rise, but for their resets."""
    plain = rows[(rows[list(filter(is_bucket, labels))] == "").all(axis=1)]
    moves = plain.groupby([SERIES, *labels], observed=True)[list(values)].diff()
    if series and len(values) == 1:
        groups = moves[values[0]].groupby(plain[series[-1]], observed=True)
        metrics = {str(name): (own, plain[values[0]][own.index]) for name, own in groups}
    else:
        metrics = {name: (moves[name], plain[name]) for name in values}
    counters = [name for name, (own, levels) in metrics.items() if _is_counter(name, own, levels)]
    # A long table may hold gauges that the sample missed.
    if counters and len(counters) == len(metrics) and values[0].lower() != "value":
        return "rate"
    others = [name for name in metrics if name not in counters]
    endings = [end for end in _COUNTER_ENDINGS if not any(name.endswith(end) for name in others)]
    above = "*/" if len(series) + (len(values) > 1) > 1 else ""
    patterns = (next((f"*{end}" for end in endings if name.endswith(end)), above + name) for name in counters)
    return dict.fromkeys(patterns, "rate")


def _is_counter(name: str, moves: pd.Series, levels: pd.Series) -> bool:
    """A counter's name spares it the many rises that would show it to be one."""
    rises, falls = (moves > 0).sum(), (moves < 0).sum()
    is_named = name.endswith(_COUNTER_ENDINGS) and (rises > 0 or levels.max() == 0)
    return levels.min() >= 0 and (falls <= rises / 5 if is_named else counts_up(rises, falls))


def _step_of_events(rows: pd.DataFrame, series: Sequence[str]) -> timedelta:
    """Five events a step, on average, leave few steps empty. Stamps that are whole days keep that step."""
    distinct = rows.drop_duplicates([SERIES, *series, TIME])
    waits = distinct.groupby([SERIES, *series], observed=True)[TIME].diff().dropna()
    step = usual_wait(distinct, series) or 5 * (waits.median() / np.log(2) if len(waits) else DAY)
    # A busy log is read by the minute, where it is long enough.
    step = max(step, min(60 * SECOND, np.ptp(rows[TIME]) / 2000))
    place = min(np.searchsorted(USUAL_STEPS, step), len(USUAL_STEPS) - 1)
    return timedelta(microseconds=int(USUAL_STEPS[place]))
