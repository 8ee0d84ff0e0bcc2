"""Links that have moved to another lag, or gained one."""

from dataclasses import replace

import numpy as np

from tcdf.drift.baseline import Watch
from tcdf.drift.examination import Examination
from tcdf.drift.links import ChangeTest, Finding
from tcdf.drift.measurement import Measurement, measured, moved, probe
from tcdf.drift.thresholds import BLOCKS, LAG_CHOICE, PLAIN, THIRD
from tcdf.drift.window import high_passed
from tcdf.mechanism.least_squares import partialled
from tcdf.preprocessing.arrays import Array


def _likeliest_lag(
    examination: Examination, watch: Watch, onset: int, max_lag: int
) -> tuple[int, Array, float]:
    """The other lag at which a cause best explains what is left since an onset, its column, and score."""
    window, columns = examination.window, examination.columns
    lags = [watch.lag, *(lag for lag in range(max(max_lag, watch.lag, 1) + 1) if lag != watch.lag)]
    shifted = np.array([moved(columns.contributions[watch.cause], lag - watch.lag, window) for lag in lags])
    rows = columns.usable & (window.block >= onset)
    filtered = high_passed(shifted, columns.usable, columns.width)[:, rows]
    left = np.vstack(
        [examination.measurement.residual(onset, window.blocks)[rows], partialled(filtered[1:], filtered[:1])]
    )
    left /= np.linalg.norm(left, axis=1, keepdims=True) + 1e-300
    scores = left[1:] @ left[0] * np.sqrt(rows.sum()) * (-1 if watch.gain < 0 else 1)
    best = int(scores.argmax())
    return lags[best + 1], shifted[best + 1], float(scores[best])


def other_lags(examination: Examination, max_lag: int) -> dict[str, Array]:
    """The columns of the steady links that lately show at another lag.

    A link that moves by a step only fades a little at its old lag. Its arrival at the new is plainer.
    """
    lately, found = examination.window.blocks - BLOCKS, dict[str, Array]()
    for cause, test in examination.links.items():
        if cause in examination.mechanism.causes and test.is_sloped:
            _, column, score = _likeliest_lag(examination, test.watch, lately, max_lag)
            found |= {cause: column} if score > PLAIN else {}
    return found


def elsewhere(cause: str) -> str:
    """The key of a cause's column at another lag than its link's. No series has such a name."""
    return f"{cause}\0"


def at_another_lag(
    examination: Examination, cause: str, arrival: Finding, lag: int | None, max_lag: int
) -> Finding | None:
    """What it means that a steady link's cause has arrived at another lag: that the link has moved, or, where
    the screen proposed that `lag`, that a lagged link has come beside the same-step one."""
    test = examination.links[cause]
    if not (usual := test.usual("gain", arrival.onset)) or not usual.is_tame:
        return None
    gain = measured(test.spans[arrival.onset], "gain")[0]
    if lag and not (test.is_sloped and gain / usual.centre < THIRD):
        return arrival._replace(cause=cause, lag=lag)
    if test.is_sloped and other_lag(examination, test, arrival.onset, max_lag):
        return Finding(cause, "gain", arrival.onset, usual.centre, gain, arrival.score - LAG_CHOICE)
    return None


def trial_beside(examination: Examination, cause: str, lag: int) -> ChangeTest:
    """The test of a cause at a lag, beside its link within the step."""
    column = {elsewhere(cause): probe(examination.window, Watch(cause, "absent", lag, 1))}
    return replace(examination, columns=examination.columns.plus(column)).trials([elsewhere(cause)])[0]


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
    lag, column, _ = _likeliest_lag(examination, test.watch, onset, max_lag)
    there = Measurement(examination.window, examination.columns.plus({test.watch.cause: column}))
    strength, error = measured(there.over(onset, examination.window.blocks)[test.watch.cause][0], "strength")
    share, here = (each / test.median("strength") for each in (strength, test.spans[onset]["strength"]))
    if share < max(0.5, here) or abs(strength) < (PLAIN + 1) * error:
        return None
    return lag, float(strength)
