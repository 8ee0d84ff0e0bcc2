"""Links that have moved to another lag."""

from dataclasses import replace

import numpy as np

from tcdf.drift.baseline import Watch
from tcdf.drift.examination import Examination
from tcdf.drift.links import Finding, LinkTest
from tcdf.drift.measurement import Measurement, measured, moved
from tcdf.drift.thresholds import PLAIN
from tcdf.drift.window import high_passed
from tcdf.preprocessing.arrays import Array

# The best of a few dozen lags scores about this much more than one lag does, where alerts begin.
_CHOICE = 1.0


def _likeliest_lag(examination: Examination, watch: Watch, onset: int, max_lag: int) -> tuple[int, Array]:
    """The other lag at which a cause best explains what is left since an onset, and its column there."""
    window, columns = examination.window, examination.columns
    lags = [lag for lag in range(max(max_lag, watch.lag, 1) + 1) if lag != watch.lag]
    shifted = np.array([moved(columns.contributions[watch.cause], lag - watch.lag, window) for lag in lags])
    residual = examination.measurement.residual(onset, window.blocks) * (window.block >= onset)
    best = int((high_passed(shifted, columns.usable) @ residual * (-1 if watch.gain < 0 else 1)).argmax())
    return lags[best], shifted[best]


def with_lags(examination: Examination, findings: list[Finding], max_lag: int) -> list[Finding]:
    """A link that moves by one step only fades a little at its old lag. Its arrival at the new is plainer."""

    def sharpened(finding: Finding) -> Finding | None:
        if finding.measure != "gain" or finding.now / finding.usual > 1:
            return finding
        test, watch = examination.links[finding.cause], examination.target.watches[finding.cause]
        if not (usual := test.usual("gain", finding.onset)) or not usual.is_tame:
            # Where a link swings from day to day, so does the share of it that spills into the next step.
            there = finding.score > PLAIN and other_lag(examination, test, finding.onset, max_lag)
            return None if there and abs(there[0] - watch.lag) == 1 else finding
        lag, column = _likeliest_lag(examination, watch, finding.onset, max_lag)
        key = f"{watch.cause}\0{lag}"
        (trial,) = replace(examination, columns=examination.columns.plus({key: column})).trials([key])
        found = trial.arrival()
        return finding._replace(score=max(finding.score, found.score - _CHOICE)) if found else finding

    return list(filter(None, map(sharpened, findings)))


def other_lag(examination: Examination, test: LinkTest, onset: int, max_lag: int) -> tuple[int, float] | None:
    """The lag and strength at which the link now acts, if it has moved with at least half its strength."""
    lag, column = _likeliest_lag(examination, test.watch, onset, max_lag)
    there = Measurement(examination.window, examination.columns.plus({test.watch.cause: column}))
    strength, error = measured(there.over(onset, examination.window.blocks)[test.watch.cause][0], "strength")
    share, here = (each / test.median("strength") for each in (strength, test.spans[onset]["strength"]))
    if share < max(0.5, here) or abs(strength) < (PLAIN + 1) * error:
        return None
    return lag, float(strength)
