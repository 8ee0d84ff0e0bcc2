"""The baseline of a store of format 1. It keeps its edges and open changes; the next night fits the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from tcdf.drift.alerts import Alert
from tcdf.drift.baseline import Baseline, Change, Target, Watch
from tcdf.drift.clock import tick

# Format 1 gave a sign of 0 to a curve whose rises and falls both came to this share of its height.
_TURNING = 0.3


def baseline(stored: Mapping[str, Any], alerts: Sequence[Alert]) -> Baseline:
    """Its `period` is 0, until a night's window gives it one."""
    changes, targets = {(alert.cause, alert.effect): alert for alert in alerts}, {}
    for effect, mechanism in stored["mechanisms"].items():
        watches = {effect: Watch(effect, "level")}
        for cause, term in mechanism["terms"].items():
            alert = changes.get((cause, effect))
            if alert or term["role"] in ("edge", "pair"):
                watch = _watch(term, effect)
                watches[cause] = replace(watch, change=_change(alert, watch)) if alert else watch
        onsets = [term["since"] for term in mechanism["terms"].values() if term["since"] is not None]
        targets[effect] = Target(effect, watches, max(onsets, default=-(2**62)))
    return Baseline(
        stored["made"],
        TypeAdapter(timedelta | None).validate_python(stored["step"]),
        stored["blocks"] * stored["block_steps"],
        anchor=0,
        period=0,
        max_lag=stored["max_lag"],
        until=0,
        targets=targets,
        members=stored["members"],
        retired=tuple((effect, _watch(term, effect)) for effect, term in stored["retired"]),
    )


def _watch(term: Mapping[str, Any], effect: str) -> Watch:
    shape, strength = term["shape"], term["reference"]["strength"] if term["reference"] else np.nan
    rises = np.diff(shape["heights"])
    turns = np.isnan(strength) or min(rises[rises > 0].sum(), -rises[rises < 0].sum()) > _TURNING
    lag, sign = shape["lags"][0], 0 if turns else int(np.sign(strength)) or 1
    if shape["cause"] == effect:
        return Watch(effect, "level", lag if term["role"] == "edge" else 0, sign, abs(strength))
    return Watch(
        shape["cause"], "pair" if term["role"] == "mirror" else term["role"], lag, sign, abs(strength)
    )


def _change(alert: Alert, watch: Watch) -> Change:
    """A change of a self-cause, which is no longer tested, stays open until it is accepted."""
    measure = "" if watch.role == "level" else "strength"
    raised = None if alert.raised is None else tick(alert.raised)
    figures = alert.before, alert.after, alert.evidence.score, alert.evidence.rows
    return Change(
        alert.kind,
        tick(alert.onset),
        measure,
        np.nan,
        np.nan,
        *figures,
        raised=raised,
        incident=alert.incident,
    )
