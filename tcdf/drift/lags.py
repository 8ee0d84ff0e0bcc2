"""Links that have moved to another lag."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tcdf.drift.baseline import Watch
from tcdf.drift.examination import Examination
from tcdf.drift.links import ChangeTest, Finding
from tcdf.drift.measurement import Measurement, measured, moved
from tcdf.drift.thresholds import BLOCKS, PLAIN
from tcdf.drift.window import high_passed
from tcdf.preprocessing.arrays import Array

# The best of six lags scores about this much more than one lag does, where alerts begin.
_CHOICE = 0.5
# A cause whose steps correlate by 0.85 keeps that share of its gain a step off. Smoother ones show no lag.
_FADED = 0.85


def _likeliest_lag(examination: Examination, watch: Watch, onset: int, max_lag: int) -> tuple[int, Array]:
    """The other lag at which a cause best explains what is left since an onset, and its column there."""
    window, columns = examination.window, examination.columns
    lags = [lag for lag in range(max(max_lag, watch.lag, 1) + 1) if lag != watch.lag]
    shifted = np.array([moved(columns.contributions[watch.cause], lag - watch.lag, window) for lag in lags])
    residual = examination.measurement.residual(onset, window.blocks) * (window.block >= onset)
    best = int((high_passed(shifted, columns.usable) @ residual * (-1 if watch.gain < 0 else 1)).argmax())
    return lags[best], shifted[best]


def moves_of_lag(examination: Examination, max_lag: int) -> Iterator[tuple[Finding, Array]]:
    """A link that moves by one step only fades a little at its old lag. Its arrival at the new is plainer.

    Each comes with the link's column at the new lag.
    """
    lately = examination.window.blocks - BLOCKS
    for cause, test in examination.links.items():
        gains = measured(test.spans, "gain")[0]
        if (
            cause not in examination.mechanism.causes
            or not test.is_sloped
            or not gains[lately] / test.median("gain") < _FADED
        ):
            continue
        if not (usual := test.usual("gain", lately)) or not usual.is_tame:
            continue
        lag, column = _likeliest_lag(examination, test.watch, lately, max_lag)
        key = f"{cause}\0{lag}"
        (trial,) = replace(examination, columns=examination.columns.plus({key: column})).trials([key])
        found = trial.arrival()
        if (
            found
            and (usual := test.usual("gain", found.onset))
            and other_lag(examination, test, found.onset, max_lag)
        ):
            yield (
                Finding(cause, "gain", found.onset, usual.centre, gains[found.onset], found.score - _CHOICE),
                column,
            )


def is_spill(examination: Examination, finding: Finding, max_lag: int) -> bool:
    """Where a link swings from day to day, so does the share of it that spills into the next step."""
    if finding.measure != "gain" or finding.now / finding.usual > 1 or finding.score < PLAIN:
        return False
    test = examination.links[finding.cause]
    usual = test.usual("gain", finding.onset)
    there = usual and not usual.is_tame and other_lag(examination, test, finding.onset, max_lag)
    return bool(there and abs(there[0] - test.watch.lag) == 1)


def other_lag(
    examination: Examination, test: ChangeTest, onset: int, max_lag: int
) -> tuple[int, float] | None:
    """The lag and strength at which the link now acts, if it has moved with at least half its strength."""
    lag, column = _likeliest_lag(examination, test.watch, onset, max_lag)
    there = Measurement(examination.window, examination.columns.plus({test.watch.cause: column}))
    strength, error = measured(there.over(onset, examination.window.blocks)[test.watch.cause][0], "strength")
    share, here = (each / test.median("strength") for each in (strength, test.spans[onset]["strength"]))
    if share < max(0.5, here) or abs(strength) < (PLAIN + 1) * error:
        return None
    return lag, float(strength)
