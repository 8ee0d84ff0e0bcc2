"""All that the tuning of any target needs, made once and shipped to each worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tcdf.mechanism.signals import Signals
from tcdf.preprocessing.arrays import Array, Flags, Floats
from tcdf.preprocessing.transform import Prepared, Transform
from tcdf.tcti.covariates import Covariate, Covariates
from tcdf.tcti.held_out import prepared_on
from tcdf.tcti.inputs import LaggedInputs, observed
from tcdf.tcti.links import Request, within_loops
from tcdf.tcti.origin import Origin
from tcdf.tcti.settings import TuningSetup
from tcdf.tcti.splits import Rows, Splits, clock
from tcdf.tcti.thresholds import FEWEST_ROWS, LEAST_PRESENT


@dataclass(frozen=True, eq=False)
class Job:
    """Each array of values is (series, rows), and is all zero for a series that cannot be used."""

    setup: TuningSetup
    transform: Transform
    """Of the whole window, since forecasts need the cycles and the trend as they are at its end."""
    origin: Origin
    filled: Floats
    """The anomalies under `transform`, which the forecasters read."""
    values: Floats
    """The anomalies under a transform that saw no test row, which the search and the test read."""
    present: Flags
    extremes: Array
    """(series, 2): the least and the greatest value, in the series' units."""
    clock: Rows
    splits: Splits
    unusable: Mapping[str, str]
    """Series that no model may read, each with the reason."""
    links: Sequence[Request]
    known: Mapping[str, Covariates]
    """Each target's causes, where a graph's mechanism names them."""
    signals: Signals | None
    """The rows before the test rows, where some link needs the screen."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.transform.names

    @cached_property
    def position(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    @property
    def targets(self) -> list[str]:
        """Causes are among them, since a forecast needs theirs too."""
        return sorted({name for link in self.links for name in (link.cause, link.effect)})

    @cached_property
    def looped(self) -> set[tuple[str, str]]:
        """The links that close a loop within one step. No order of forecasts can follow those."""
        firsts = {(each.name, target): each.first for target, own in self.known.items() for each in own}
        pairs = [link.pair for link in self.links if link.same_step or firsts.get(link.pair) == 0]
        return within_loops(pairs)

    def needs_screen(self, links: Sequence[Request]) -> bool:
        return _needs_screen(links, self.known)

    def fault(self, name: str) -> str:
        """Why a series cannot be used, or nothing."""
        reason = self.unusable.get(name, "" if name in self.position else "it is not in the data")
        return reason and f"{name}: {reason}"

    def inputs(self, values: Floats, read: Sequence[Covariate], certain: Sequence[str] = ()) -> LaggedInputs:
        """The first that is `read` is the target."""
        return LaggedInputs(
            values[[self.position[each.name] for each in read]],
            np.minimum([each.first for each in read], self.setup.max_lag),
            np.array([each.curved and self.setup.tuning.curves for each in read]),
            self.setup.max_lag,
            np.array([each.name in certain for each in read]),
        )

    def rows(self, names: Sequence[str]) -> Splits:
        """The rows in which the target, which is the first name, is known and no input is mostly gap."""
        present = self.present[[self.position[name] for name in names]]
        return self.splits.where(present[0] & observed(present, self.setup.max_lag).all(0))


def _needs_screen(links: Sequence[Request], known: Mapping[str, Covariates]) -> bool:
    return any(not link.discovered or link.effect not in known for link in links)


def make_job(
    window: Prepared,
    links: Sequence[Request] | None,
    setup: TuningSetup,
    set_aside: Mapping[str, str],
    known: Mapping[str, Covariates] | None = None,
) -> Job:
    """`links` is None where they are still to be proposed."""
    panel, present, known = window.panel, window.seen, known or {}
    ticks = clock(panel)
    splits = Splits.of(ticks, (panel.age >= setup.max_lag) & present.any(0))
    short = [present[:, rows].sum(1) < max(FEWEST_ROWS, LEAST_PRESENT * len(rows)) for rows in splits]
    sparse = np.logical_or.reduce(short)
    extremes = np.column_stack([np.fmin.reduce(panel.values, 1), np.fmax.reduce(panel.values, 1)])
    unusable = {}
    for name, (low, high), is_sparse in zip(panel.names, extremes, sparse, strict=True):
        if is_sparse:
            unusable[name] = "it has too few values in the training, development or test rows"
        elif low == high:
            unusable[name] = "it does not vary"
    unusable |= set_aside
    usable = np.array([name not in unusable for name in panel.names])[:, None]
    # The final models train on the development rows too. Cycles from half of a five-day window fail 11 of
    # 96 planted links, and those from three quarters 4.
    training, values = prepared_on(window, ticks <= ticks[splits.untested].max(initial=0))
    screens = links is None or _needs_screen(links, known)
    return Job(
        setup,
        window.transform,
        Origin.of(panel),
        window.filled * usable,
        values * usable,
        present,
        extremes,
        ticks,
        splits,
        unusable,
        links or (),
        known,
        Signals.of(training) if screens else None,
    )
