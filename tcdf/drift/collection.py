"""Changes in how a series is collected: other units, and slower scraping. They are notices, never alerts."""

from dataclasses import fields, replace

import numpy as np

from tcdf.drift.averages import mean, median
from tcdf.drift.baseline import Baseline, Rescaling
from tcdf.drift.clock import spoken, time_of
from tcdf.drift.membership import forgetful
from tcdf.drift.notices import Notice
from tcdf.drift.sentences import figure
from tcdf.drift.thresholds import BLOCKS, FACTOR_ERROR, LASTING, LEAST_JUMP, SURE_FACTOR, THIRD, UNIT_FACTORS
from tcdf.drift.window import Window
from tcdf.preprocessing.arrays import Array
from tcdf.preprocessing.transform import preprocess
from tcdf.wording import shown

# Fewer blocks than any test of change needs, so that this is seen first.
_SHORTEST = LASTING - 2
# Series are looked at this many at a time, which bounds the memory.
_TOGETHER = 256


def reviewed(baseline: Baseline, window: Window, zone: str) -> tuple[Baseline, Window, list[Notice]]:
    """The window in today's units throughout, and the baseline restarted where collection changed."""
    known = [
        each for each in baseline.rescalings if each.onset > window.times.min() and each.series in window.live
    ]
    window, notices = _in_new_units(window, known), list[Notice]()
    names = sorted(window.live & baseline.members.keys())
    seen = max(min(window.block_at(baseline.until), window.blocks) - BLOCKS, 0)
    if seen < BLOCKS or not names:
        return replace(baseline, rescalings=tuple(known)), window, notices
    parts = [_signs(window, names[at : at + _TOGETHER], seen) for at in range(0, len(names), _TOGETHER)]
    sizes, roughness, steady, moving = (
        dict(zip(names, np.vstack(each), strict=True)) for each in zip(*parts, strict=True)
    )
    new, starts = [], {}
    for name in names:
        if (onset := _onset(np.abs(sizes[name]) > np.log(LEAST_JUMP), sizes[name], seen)) is not None:
            if factor := _factor(baseline, name, onset, sizes[name], roughness):
                new.append(Rescaling(name, _jump(window, name, onset, factor), factor))
                starts[name] = new[-1].onset
                what = f"is {figure(factor)} times" if factor > 1 else f"is 1/{figure(1 / factor)} of"
                notices.append(
                    _notice(
                        "rescaled",
                        name,
                        f"{what} what it was",
                        starts[name],
                        window,
                        zone,
                        "Check its units.",
                    )
                )
        elif (onset := _onset(steady[name] < 1 - THIRD, steady[name], seen)) is not None and _is_regular(
            moving[name][onset + 1 :]
        ):
            starts[name], every = (
                int(window.edges[onset]),
                figure(round(1 / float(mean(moving[name][onset:])), 1)),
            )
            notices.append(
                _notice(
                    "repeating",
                    name,
                    f"changes only every {every} steps",
                    starts[name],
                    window,
                    zone,
                    "Check how often it is scraped.",
                )
            )
    return (
        _restarted(replace(baseline, rescalings=(*known, *new)), starts, {each.series for each in new}),
        _in_new_units(window, new),
        notices,
    )


def _signs(window: Window, names: list[str], seen: int) -> tuple[Array, Array, Array, Array]:
    """(series, blocks) each: the logarithms of size and roughness, and the share of steps that follow one
    another with a change, all against the same time of earlier periods; and the share that change at all."""
    values = window.panel.values[[window.prepared.place(name) for name in names]]
    steps = np.abs(np.diff(values, prepend=np.nan))
    moves = np.where(np.isnan(steps), np.nan, steps > 0)
    twice, moving = (mean(window.by_block(each)) for each in (moves * np.roll(moves, 1, 1), moves))
    phases = (np.arange(window.blocks) - seen) % BLOCKS

    def against_usual(figures: Array, least: float = 0) -> Array:
        earlier = figures[:, seen % BLOCKS : seen][:, -3 * BLOCKS :].reshape(len(names), -1, BLOCKS)
        usual = median(earlier.swapaxes(1, 2))[:, phases]
        return figures / np.where(usual > least, usual, np.nan)

    sizes, roughness = (
        against_usual(each) for each in (window.levels(np.abs(values)), mean(window.by_block(steps)))
    )
    sizes, roughness = (np.log(np.where(each > 0, each, np.nan)) for each in (sizes, roughness))
    # A series of a few distinct values repeats them anyway, and slower scraping does it little harm.
    return sizes, roughness, against_usual(twice, 1 - THIRD / 2), moving


def _onset(odd: np.ndarray, figures: Array, seen: int) -> int | None:
    """The block from which every known one is odd, if that is long enough and was not seen before."""
    usual = np.flatnonzero(~odd & ~np.isnan(figures))
    later = np.flatnonzero(odd[(start := usual[-1] + 1 if len(usual) else 0) :])
    return (
        int(start + later[0])
        if len(later) >= _SHORTEST and start + later[0] > seen + BLOCKS - _SHORTEST - 1
        else None
    )


def _is_regular(shares: Array) -> bool:
    """Whether a series changes about as often in each block. One that has gone idle changes by fits."""
    return bool(np.fmin.reduce(shares) > (1 - THIRD) * np.fmax.reduce(shares))


def _factor(
    baseline: Baseline, name: str, onset: int, sizes: Array, roughness: dict[str, Array]
) -> float | None:
    """The factor by which a series' whole scale has jumped, unless the system itself may have done that."""
    jump, rough = (float(median(each[onset:])) for each in (sizes, roughness[name]))
    if not abs(rough - jump) < THIRD * min(abs(jump), 2):
        return None
    unit = min(UNIT_FACTORS, key=lambda factor: abs(np.log(factor) - abs(jump)))
    is_unit = abs(np.log(unit) - abs(jump)) < FACTOR_ERROR
    related = [
        (watch.strength, watch.cause, effect)
        for effect, watch in baseline.watches()
        if name in (watch.cause, effect)
        and watch.cause != effect
        and {watch.cause, effect} <= roughness.keys()
    ]
    others = {each for _, *ends in related for each in ends} - {name}
    is_alone = not any(abs(median(roughness[each][onset:])) > np.log(LEAST_JUMP) for each in others)
    if is_unit and (is_alone or unit >= SURE_FACTOR):
        return float(unit ** np.sign(jump))
    # Traffic that has doubled takes its effects with it. A series with causes is left to the tests of change.
    has_causes = name in baseline.targets and baseline.targets[name].inputs
    is_ignored = is_alone and any(strength**2 * abs(np.expm1(2 * jump)) > 0.5 for strength, *_ in related)
    return float(np.exp(jump)) if is_ignored and not has_causes else None


def _jump(window: Window, name: str, onset: int, factor: float) -> int:
    """The tick that best parts the old values from the new, near a block."""
    rows = np.flatnonzero((np.abs(window.block - onset) <= 1) & ~np.isnan(window.values_of(name)))
    rows = rows[np.argsort(window.times[rows], kind="stable")]
    sizes = np.log(np.abs(window.values_of(name)[rows]) + 1e-300)
    middle = np.median(sizes[-len(sizes) // 3 :]) - np.log(factor) / 2
    is_new = np.sign((sizes - middle) * np.log(factor))
    return int(window.times[rows[is_new[::-1].cumsum()[::-1].argmax()]])


def _notice(kind: str, name: str, what: str, onset: int, window: Window, zone: str, advice: str) -> Notice:
    since = spoken(time_of(onset, window.panel.step is not None), zone)
    return Notice(
        kind, name, shown(f"{name} {what}, since about {since}. {advice} Its links are watched afresh.")
    )


def _restarted(baseline: Baseline, starts: dict[str, int], rescaled: set[str]) -> Baseline:
    targets = {}
    for name, target in baseline.targets.items():
        if onsets := [starts[cause] for cause in target.watches if cause in starts]:
            target = replace(target, since=max(target.since, *onsets))
            if not rescaled.isdisjoint(target.watches):
                for cause, watch in target.watches.items():
                    target = target.with_change(cause, watch.change and replace(watch.change, measure=""))
                target = replace(forgetful(target), fitted=None)
            targets[name] = target
    return baseline.with_targets(targets)


def _in_new_units(window: Window, rescalings: list[Rescaling]) -> Window:
    """Only the series that jumped are prepared again."""
    if not rescalings:
        return window
    old, values = window.prepared, window.panel.values.copy()
    for each in rescalings:
        values[old.place(each.series), window.times < each.onset] *= each.factor
    panel, names = replace(old.panel, values=values), sorted({each.series for each in rescalings})
    new, places = preprocess(panel.select(names)), [old.place(name) for name in names]
    arrays = {each.name: getattr(old.transform, each.name) for each in fields(old.transform)}
    arrays = {name: array.copy() for name, array in arrays.items() if isinstance(array, np.ndarray)}
    for name, array in arrays.items():
        array[places] = getattr(new.transform, name)
    levels = (
        *old.transform.select([name for name in old.names if name not in names]).levels,
        *new.transform.levels,
    )
    level = old.level.copy()
    level[places] = new.level
    return replace(
        window,
        prepared=replace(
            old, transform=replace(old.transform, levels=levels, **arrays), panel=panel, level=level
        ),
    )
