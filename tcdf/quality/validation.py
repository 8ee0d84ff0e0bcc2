"""A night's verdict on its data: the series to use, and whether to go on at all."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from typing import Any, Self

import numpy as np

from tcdf.errors import InputError
from tcdf.lake.time.grid import spelled
from tcdf.lake.time.stamps import DAY
from tcdf.lake.window import Reading
from tcdf.quality.profile import profile
from tcdf.quality.rules import broken, rules
from tcdf.quality.settings import QualitySettings
from tcdf.quality.suite import check_expectations, check_rules
from tcdf.wording import listed

FILE = "validation.json"


@dataclass(frozen=True)
class Validation:
    kept: list[str]
    quarantined: dict[str, str]
    """Each broken series, with the reason."""
    absent: list[str]
    """The series that an earlier run had, and this window has not."""
    notes: list[str]
    faults: list[str] = field(default_factory=list)
    """Why the run must stop."""
    checks: list[dict[str, Any]] = field(default_factory=list)
    profile: dict[str, dict[str, float]] = field(default_factory=dict)
    step: str = ""
    types: dict[str, str] = field(default_factory=dict)
    patterns: list[str] | None = None
    """The settings' names and patterns of series. None in a run that did not record them."""

    def require(self) -> Self:
        if self.faults:
            raise InputError(
                "\n".join(["The data failed validation, so the last good graph stays.", *self.faults])
            )
        return self

    def files(self) -> dict[str, bytes]:
        return {FILE: json.dumps(vars(self), indent=1, default=str).encode()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        return cls(**json.loads(files[FILE]))


def validate(
    reading: Reading,
    settings: QualitySettings,
    previous: Mapping[str, bytes] | None = None,
    *,
    dry: bool = False,
) -> Validation:
    """Judge a window. `previous` is the run before, against which the schema is compared.

    A `dry` run keeps no record of the rules, so it spares the two seconds of loading Great Expectations.
    """
    panel = reading.panel
    before = Validation.from_files(previous) if previous is not None and FILE in previous else None
    figures = profile(panel, settings)
    own, unchecked = check_expectations(panel, settings.expectations)
    checks = own if dry else [*check_rules(figures, rules(settings)), *own]
    failed = {name: why for check in checks[::-1] for name, why in check.failed.items()}
    quarantined = dict(sorted((failed | (broken(figures, settings) if dry else {})).items()))
    names = set(panel.names)
    gone = sorted({*before.kept, *before.quarantined} - names) if before else []
    lost = [name for name in gone if before and name in before.kept]

    # A name that no run has had is a typo. One that an earlier run had may only be absent tonight.
    earlier = (reading.patterns if before.patterns is None else before.patterns) if before else ()
    faults = [message for pattern, message in reading.unmatched.items() if pattern not in earlier]
    faults += _staleness(reading, settings)
    faults += [
        f"{check.expectation} failed for the whole table."
        for check in own
        if not (check.success or check.failed)
    ]
    if (count := len(quarantined) + len(lost)) > settings.max_quarantined * (len(names) + len(lost)):
        reasons = [f"{name} ({why})" for name, why in quarantined.items()] + [
            f"{name} (absent)" for name in lost
        ]
        faults.append(
            f"{count:,} of {len(names) + len(lost):,} series are quarantined or absent, past "
            f"quality.max_quarantined ({settings.max_quarantined:g}): {listed(reasons, 5)}."
        )
    return Validation(
        [name for name in panel.names if name not in quarantined],
        quarantined,
        sorted({*gone, *(before.absent if before else ())} - names),
        [
            *reading.notes,
            *(message for message in reading.unmatched.values() if message not in faults),
            *_shortfall(reading),
            *unchecked,
            *(_changes(reading, before, gone) if before else ()),
        ],
        faults,
        [asdict(check) for check in checks],
        figures.to_dict("index"),
        str(reading.grid),
        reading.types,
        list(reading.patterns),
    )


def _live_ticks(reading: Reading) -> tuple[np.ndarray, range]:
    panel, grid = reading.panel, reading.grid
    times = panel.times[np.isfinite(panel.values).any(axis=0)].as_unit("us").asi8
    return np.unique(grid.ticks(times)), grid.within(reading.within.start, reading.within.end)


def _staleness(reading: Reading, settings: QualitySettings) -> list[str]:
    ticks, window = _live_ticks(reading)
    step = reading.grid.step
    age = (window.stop - 1 - int(ticks[-1])) * step
    # A market closes for the weekend, so a pause that the window has seen is no fault at its end.
    allowed = max(DAY, 2 * step, int(np.diff(ticks).max(initial=0)) * step)
    if settings.max_age is not None:
        allowed = settings.max_age // timedelta(microseconds=1)
    if age <= allowed:
        return []
    return [
        f"The data is stale: its newest row is at {reading.panel.times.max()}, and {spelled(age)} after it "
        "are empty. If data arrives that late, set source.delay or quality.max_age."
    ]


def _shortfall(reading: Reading) -> list[str]:
    ticks, window = _live_ticks(reading)
    share = len(ticks) / len(window)
    return [f"Only {share:.0%} of the window's steps hold any value."] if share < 0.9 else []


def _changes(reading: Reading, before: Validation, gone: list[str]) -> list[str]:
    known = {*before.kept, *before.quarantined}
    retyped = [
        f"{name} ({before.types[name]} to {kind})"
        for name, kind in reading.types.items()
        if before.types.get(name, kind) != kind
    ]
    changes = {
        "series that are absent": gone,
        "series that are new": [name for name in reading.panel.names if name not in known],
        "columns of another type": retyped,
        "another step": [f"{before.step} to {reading.grid}"]
        if before.step not in ("", str(reading.grid))
        else [],
    }
    return [f"Schema change, {change}: {listed(names)}." for change, names in changes.items() if names]
