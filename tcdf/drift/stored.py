"""Drift's state as a run stores it, in format 2. Every stored name is spelled here, and nowhere else.

drift/state.json            the baseline's facts, its open changes, and what made the run
drift/watches.parquet       one row for each link and level
drift/history.parquet       one row for each of those and each remembered period
drift/mechanisms/<tick>/    the mechanisms that were fitted on the window which ended then
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from tcdf.drift import format1
from tcdf.drift.alerts import Alert, Estimate, Incident
from tcdf.drift.baseline import PERIOD, Baseline, Change, Rescaling, Target, Watch
from tcdf.drift.notices import Provenance
from tcdf.errors import InputError
from tcdf.mechanism.stored import Mechanisms
from tcdf.parquet import read_frame

FORMAT = 2
_STATE, _WATCHES, _HISTORY = "drift/state.json", "drift/watches.parquet", "drift/history.parquet"
_MECHANISMS = "drift/mechanisms/{}/"
# Each tuple holds the stored names of a class's leading fields, in their order.
_FACTS = ("made", "step", "steps", "anchor", "period", "max_lag", "until")
_WATCH = ("cause", "role", "lag", "sign", "strength", "slope", "gain", "level_slope", "shift", "partner")
_CHANGE = (
    "kind",
    "onset",
    "measure",
    "usual",
    "changed",
    "before",
    "after",
    "score",
    "rows",
    "excess",
    "raised",
    "incident",
)
_ESTIMATE = ("strength", "lag", "slope", "level", "gain")
_RESCALING = ("series", "onset", "factor")
_PERIOD = (
    "time",
    "epoch",
    "rows",
    "strength",
    "correlation",
    "cause_unique",
    "effect_unique",
    "cause_spread",
    "effect_spread",
    "level",
)
_TARGET = ("effect", "since", "fitted", "retired", "periods")


def _record(value: Any, names: Sequence[str]) -> dict[str, Any]:
    return dict(zip(names, vars(value).values(), strict=False))


def _values(record: Mapping[str, Any], names: Sequence[str]) -> list[Any]:
    return [record[name] for name in names]


@dataclass(frozen=True)
class State:
    baseline: Baseline
    setup: Provenance

    def files(self) -> dict[str, bytes]:
        baseline = self.baseline
        changes = [
            {"cause": cause, "effect": effect}
            | _record(change, _CHANGE)
            | {"before": _record(change.before, _ESTIMATE), "after": _record(change.after, _ESTIMATE)}
            for (cause, effect), change in baseline.changes().items()
        ]
        state = {
            "format": FORMAT,
            **_record(baseline, _FACTS),
            "step": baseline.step and baseline.step.total_seconds(),
            "members": baseline.members,
            "changes": changes,
            "rescalings": [_record(each, _RESCALING) for each in baseline.rescalings],
            "extremes": baseline.extremes,
            "copies": baseline.copies,
            "settled": TypeAdapter(tuple[Incident, ...]).dump_python(baseline.settled, mode="json"),
            "config": self.setup.config,
            "versions": self.setup.versions,
        }
        watches = [(baseline.targets[effect], watch, False) for effect, watch in baseline.watches()]
        watches += [(Target(effect, {}, 0), watch, True) for effect, watch in baseline.retired]
        rows = [
            (
                target.name,
                target.since,
                target.fitted,
                retired,
                len(watch.history),
                *_record(watch, _WATCH).values(),
            )
            for target, watch, retired in watches
        ]
        table = (
            pd.DataFrame(rows, columns=[*_TARGET, *_WATCH], dtype=object)
            .astype({"fitted": "Int64"})
            .infer_objects()
        )
        history = pd.DataFrame(
            np.concatenate([np.zeros(0, PERIOD), *(watch.history for _, watch, _ in watches)])
        )
        history = history.set_axis(_PERIOD, axis=1).astype(dict.fromkeys(_PERIOD[2:-1], "float32"))
        files = {
            _STATE: json.dumps(state).encode(),
            _WATCHES: table.to_parquet(index=False),
            _HISTORY: history.to_parquet(index=False),
        }
        for key, mechanisms in baseline.mechanisms.items():
            files |= mechanisms.files(_MECHANISMS.format(key))
        return files

    @classmethod
    def from_files(cls, files: Mapping[str, bytes], alerts: Sequence[Alert]) -> Self:
        """`alerts` are the run's open ones."""
        state = json.loads(files[_STATE])
        if "format" not in state:
            return cls(format1.baseline(state["baseline"], alerts), Provenance(**state["setup"]))
        if state["format"] > FORMAT:
            raise InputError(f"This run's {_STATE} has format {state['format']}. Upgrade tcdf to read it.")
        changes = {
            (each["cause"], each["effect"]): Change(
                *_values(
                    each | {side: Estimate(*_values(each[side], _ESTIMATE)) for side in ("before", "after")},
                    _CHANGE,
                )
            )
            for each in state["changes"]
        }
        table, targets, retired = read_frame(files[_WATCHES]), dict[str, Target](), []
        history = read_frame(files[_HISTORY], _PERIOD).to_records(index=False).view(np.ndarray).astype(PERIOD)
        for row, periods in zip(
            table.to_dict("records"), np.split(history, table["periods"].cumsum()), strict=False
        ):
            effect = row["effect"]
            watch = replace(
                Watch(*_values({"partner": ""} | row, _WATCH)),
                change=None if row["retired"] else changes.get((row["cause"], effect)),
                history=periods,
            )
            if row["retired"]:
                retired.append((effect, watch))
            else:
                targets.setdefault(effect, Target(effect, {}, row["since"], row["fitted"])).watches[
                    watch.cause
                ] = watch
        keys = sorted({target.fitted for target in targets.values() if target.fitted is not None})
        baseline = replace(
            Baseline(*_values(state | {"step": state["step"] and timedelta(seconds=state["step"])}, _FACTS)),
            targets=targets,
            mechanisms={key: Mechanisms.from_files(files, _MECHANISMS.format(key)) for key in keys},
            members=state["members"],
            retired=tuple(retired),
            rescalings=tuple(Rescaling(*_values(each, _RESCALING)) for each in state["rescalings"]),
            extremes={test: tuple(scores) for test, scores in state["extremes"].items()},
            copies=tuple(state["copies"]),
            settled=TypeAdapter(tuple[Incident, ...]).validate_python(state["settled"]),
        )
        return cls(baseline, Provenance(state["config"], state["versions"]))
