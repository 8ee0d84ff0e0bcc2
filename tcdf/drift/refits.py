"""Mechanisms and a history from tonight's window, for targets that are new or due a refit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tcdf.drift import changes
from tcdf.drift.baseline import Target, Watch
from tcdf.drift.sweep import TOGETHER, Sweep, Verdict
from tcdf.drift.tables import observe
from tcdf.mechanism.fitting import fit_mechanism
from tcdf.mechanism.mechanism import Mechanism


def fit_targets(sweep: Sweep, names: Sequence[str]) -> list[Verdict]:
    """Give these targets mechanisms and a history from tonight's window. It raises no alert."""
    window, outcomes = sweep.window, []
    for batch in (names[at : at + TOGETHER] for at in range(0, len(names), TOGETHER)):
        mechanisms = [_mechanism(sweep, sweep.baseline.targets[name]) for name in batch]
        levelled = sweep.levelled(window.end, window.prepared.transform, mechanisms)
        for mechanism in mechanisms:
            old = sweep.baseline.targets[mechanism.target]
            watches = {cause: _refitted(watch, mechanism) for cause, watch in old.watches.items()}
            target = Target(old.name, watches, max(old.since, int(window.edges[0])), window.end)
            examination = sweep.examination(target, mechanism, levelled).with_level_slopes()
            target = examination.target
            is_new = not any(len(watch.history) for watch in old.watches.values())
            is_new &= old.name not in sweep.baseline.copies
            # What changed before there was a baseline is no news, now or on the next night.
            if is_new and (found := changes.proven(examination, sweep.findings(examination)[1])):
                since = int(window.edges[max(each.onset for each in found)])
                examination = replace(examination, target=replace(target, since=since))
            target = changes.anchored(examination, examination.updated())
            outcomes.append(Verdict(target, observe(examination, target), mechanism=mechanism))
    return outcomes


def _mechanism(sweep: Sweep, target: Target) -> Mechanism:
    """Tonight's graph's, if that has the same causes."""
    causes = {
        watch.cause: watch.lag
        for watch in target.inputs
        if watch.cause in sweep.window.live and not watch.change
    }
    assert sweep.tonight is not None
    found, rescaled = sweep.tonight.get(target.name), {each.series for each in sweep.baseline.rescalings}
    if (
        found
        and {cause: found.effects[cause].lag for cause in found.causes} == causes
        and rescaled.isdisjoint(found.inputs)
    ):
        return found
    fitted = fit_mechanism(
        sweep.window.prepared, target.name, causes, sweep.baseline.max_lag, sweep.tonight.factors
    )
    return replace(
        fitted, undirected=frozenset(cause for cause in causes if target.watches[cause].role == "pair")
    )


def _refitted(watch: Watch, mechanism: Mechanism) -> Watch:
    if watch.role == "level" or not (effect := mechanism.effects.get(watch.cause)):
        return watch
    return replace(watch, slope=effect.slope, gain=np.nan, shift=0, partner="")
