"""Whether a finding stands when like is compared with like.

Links bend: a queue's slope at full load is not its slope at half. Where what lies upstream has moved, each
block since the onset is held against the earlier blocks in which it stood at the same levels.
"""

from collections.abc import Sequence

import numpy as np

from tcdf.drift.averages import mean, median
from tcdf.drift.examination import Examination
from tcdf.drift.links import Finding
from tcdf.drift.measurement import measured
from tcdf.drift.thresholds import ALIKE, BLOCKS, MOVED, NEAREST, SAME_LOAD, THIRD
from tcdf.drift.window import Window
from tcdf.mechanism.equation import NOISE
from tcdf.mechanism.terms import Kind
from tcdf.preprocessing.arrays import Array, Flags


def standing(examination: Examination, finding: Finding, upstream: Sequence[str]) -> float:
    """The share of its score that a level or a slope keeps. `upstream` are the series that set the load."""
    window, first, onset = examination.window, examination.first, finding.onset
    if not upstream or onset < first + BLOCKS:
        return 1.0
    # Load may flatten a slope, but does not turn it.
    if (
        finding.measure != "level"
        and finding.now / finding.usual < -THIRD
        and examination.target.watches[finding.cause].sign
    ):
        return 1.0
    levels = _in_spreads(window, upstream, first, onset)
    moved, unusual = _moved(levels, first, onset)
    # A level's spread allows for the moves of a usual week.
    # Nor do such moves bend a slope to a third or to threefold.
    is_mild = finding.measure != "level" and THIRD < finding.now / finding.usual < 1 / THIRD
    if not (moved := moved | unusual if is_mild else unusual).any():
        return 1.0
    # A cause that has moved in its measurement alone leaves its effect where it was.
    own = examination.levels.step_at(onset, examination.levels.series[0])
    if finding.measure == "level" and abs(own / (finding.now - finding.usual)) < 0.5:
        return 0.0
    moved &= ~_symptoms(levels, first, onset)
    if not moved.any():
        return 1.0
    matches, is_unusual = _matches(levels[moved], first, onset), (moved & unusual).any()
    if np.count_nonzero(matches.any(1)) < max(BLOCKS, len(matches)) * THIRD:
        return float(not is_unusual)
    share = (_level_share if finding.measure == "level" else _slope_share)(examination, finding, matches)
    if not share > 0.5:
        return 0.0
    # At a new load, only the blocks that have likes are evidence.
    return float(min(share, 1) * np.sqrt(matches.any(1).mean())) if is_unusual else 1.0


def _in_spreads(window: Window, names: Sequence[str], first: int, onset: int) -> Array:
    """(names, blocks) levels, each over its series' spread before the onset."""
    values = np.array([window.values_of(name) for name in names])
    earlier = np.where((window.block >= first) & (window.block < onset), values, np.nan)
    return window.levels(values) / (np.sqrt(mean((earlier - mean(earlier)[:, None]) ** 2))[:, None] + 1e-300)


def _moved(levels: Array, first: int, onset: int) -> tuple[Flags, Flags]:
    """(names,) each: those that have often stood elsewhere than at the same time of the last few periods,
    and elsewhere than on any day of the week before."""
    after, periods = np.arange(onset, levels.shape[1]), min((onset - first) // BLOCKS, 8)
    earlier = levels[:, onset + (after - onset)[:, None] % BLOCKS - BLOCKS * np.arange(1, 1 + periods)]
    lately = np.abs(levels[:, after] - median(earlier[..., :NEAREST]))
    # The last period may be past the move already.
    ever = np.fmin.reduce(np.abs(levels[:, after, None] - earlier[..., periods > 1 :]), -1)
    return mean(lately > MOVED) > THIRD / 2, mean(ever > MOVED) > THIRD / 2


def _symptoms(levels: Array, first: int, onset: int) -> Flags:
    """(names,): those that have run away from a series that they used to rise and fall with.

    A change of load moves both. Replicas that grow while requests do not are part of the change itself.
    """
    centred = levels - mean(levels[:, first:onset])[:, None]
    earlier, later = np.nan_to_num(centred[:, first:onset]), centred[:, onset:]
    gram = earlier @ earlier.T
    sizes = np.diag(gram) + 1e-300
    parted = np.abs(median(later[:, None] - (gram / sizes)[..., None] * later)) > MOVED
    moves = np.abs(median(later))
    alike = gram**2 > SAME_LOAD**2 * np.outer(sizes, sizes)
    return (parted & alike & (moves[:, None] > moves)).sum(1) > 0


def _matches(levels: Array, first: int, onset: int) -> Array:
    """(blocks since the onset, blocks): 1 for each one's likes."""
    distances = np.abs(levels[:, onset:, None] - levels[:, None, first:onset]).max(0)
    nearest = np.argsort(distances, kind="stable")[:, :NEAREST]
    matches = np.zeros((len(distances), levels.shape[1]))
    np.put_along_axis(matches, first + nearest, np.take_along_axis(distances, nearest, 1) < ALIKE, 1)
    return matches


def _level_share(examination: Examination, finding: Finding, matches: Array) -> float:
    levels, step = examination.levels, finding.now - finding.usual
    likes = median(np.where(matches > 0, levels.with_cycle, np.nan))
    return float(median(levels.with_cycle[finding.onset :] - likes) / step)


def _slope_share(examination: Examination, finding: Finding, matches: Array) -> float:
    if examination.target.watches[finding.cause].sign == 0:
        return 0.0
    after = np.append(np.zeros(finding.onset), matches.any(1))
    mechanism = examination.mechanism
    curves = (term for term in mechanism.terms if term.source and term.kind not in (Kind.LINE, *NOISE))
    is_curved = any(curves) or not np.isnan(mechanism.form.floors).all()
    # A mechanism's curve is only known where it was.
    figures = (examination.as_lines if is_curved else examination).measurement.among(
        np.array([matches.sum(0), after])
    )[finding.cause]
    before, now = measured(figures, finding.measure)[0]
    ratio, before = finding.now / finding.usual, before or np.inf
    # Of a growth, the share is that of its logarithm.
    return float(
        np.log(max(now / before, 1e-9)) / np.log(ratio) if ratio > 1 else (now / before - 1) / (ratio - 1)
    )
