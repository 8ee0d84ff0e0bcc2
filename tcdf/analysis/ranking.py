"""From a question to its table of root causes."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from tcdf.analysis import thresholds as limits
from tcdf.analysis.attribution import attribute
from tcdf.analysis.diagnosis import Diagnosis
from tcdf.analysis.origins import Origins
from tcdf.analysis.question import Question
from tcdf.analysis.relevance import scores_for
from tcdf.analysis.usual import deviations_of
from tcdf.errors import InputError, suggestion
from tcdf.mechanism.simulation import links_of, strongest_paths
from tcdf.preprocessing.arrays import Array, Flags
from tcdf.wording import listed, path_text


def diagnose(question: Question, target: str | None) -> Diagnosis:
    names, mechanisms = question.panel.names, question.by_target
    if target is not None and target not in names:
        raise InputError(f"The data has no series {target!r}.{suggestion(str(target), names)}")
    question, links = _near_the_period(question), links_of(mechanisms.values())
    origins, paths, parts = Origins(question, *deviations_of(question), {}, target is None), {}, {}
    if target is None:
        scores = origins.scores
    else:
        if target not in origins.marginal:
            raise InputError(f"{target} has no values in the period, or no normal ones to hold them against.")
        links.remove_edges_from(
            [(one, name) for name, each in mechanisms.items() for one in origins.held(each)]
        )
        paths = {name: path[::-1] for name, path in strongest_paths(links.reverse(), [target]).items()}
        lags = {
            name: sum(links.edges[edge]["lag"] for edge in pairwise(path)) for name, path in paths.items()
        }
        origins = replace(origins, lags=lags) if any(lags.values()) else origins
        parts = attribute(origins, links, paths, target)
        scores = scores_for(origins, parts, target)

    if not scores:
        raise InputError("No series has both values in the period and normal ones to hold them against.")
    period, now = question.period, origins.now
    table = pd.DataFrame(_row(origins, name) for name in sorted({*scores, *parts}))
    table.insert(1, "score", [scores.get(name, 0.0) for name in table["series"]])
    table.insert(2, "contribution", np.nan)
    if target is not None:
        counted = period & ~np.isnan(now[target])
        table["contribution"] = [
            _mean(parts[name], counted) if name in parts else 0.0 for name in table["series"]
        ]
    table["path"] = [path_text(paths[name]) if name in parts else "" for name in table["series"]]
    causes = table.sort_values(["score", "z"], ascending=False, ignore_index=True)
    frames = (pd.DataFrame(each, question.panel.index) for each in (now.actual, now.usual, parts))
    return Diagnosis(causes, target, (*question.notes, *_unjudged(origins)), period, *frames)


def _row(origins: Origins, name: str) -> dict[str, object]:
    z, lag, rows = origins.judged.get(name, (np.nan, 0, origins.question.period))
    actual, usual = origins.now.actual[name], origins.now.usual[name]
    return {
        "series": name,
        "actual": _mean(actual, rows),
        "usual": _mean(usual, rows & ~np.isnan(actual)),
        "z": z,
        "z_own": origins.conditional.get(name, np.nan),
        "lag": lag,
    }


def _near_the_period(question: Question) -> Question:
    """With only the rows of each entity that can bear on the period."""
    panel, kept = question.panel, np.zeros_like(question.period)
    for rows in panel.entities:
        if len(inside := np.flatnonzero(question.period[rows])):
            kept[rows][max(inside[0] - limits.MARGIN, 0) : inside[-1] + limits.MARGIN + 1] = True
    return replace(question, panel=panel.take(kept), period=question.period[kept])


def _mean(values: Array, rows: Flags) -> float:
    known = values[rows & ~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan


def _unjudged(origins: Origins) -> list[str]:
    """A series that falls silent or first appears may be the very clue, though it can have no score."""
    question = origins.question
    present = dict(
        zip(
            question.panel.names,
            np.isfinite(question.panel.values[:, question.period]).sum(1) > 0,
            strict=True,
        )
    )
    seen = ~np.isnan(question.normal.values)
    regular = dict(zip(question.normal.names, seen.sum(1) > 0.9 * seen.any(0).sum(), strict=True))
    silent = [name for name, usually in regular.items() if usually and not present.get(name)]
    new = [name for name, there in present.items() if there and name not in origins.scores]
    return [
        *([f"Usually present, but with no value in the period: {listed(silent)}."] if silent else []),
        *([f"With values in the period, but no normal ones: {listed(new)}."] if new else []),
    ]
