"""The forecasters as one system. Within a step, a cause is forecast before the effects that it moves."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from graphlib import TopologicalSorter

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tcdf.network.weights import stream
from tcdf.preprocessing.arrays import Array, Flags, Floats
from tcdf.tcti.forecaster import LEVELS, Forecaster
from tcdf.tcti.models import family
from tcdf.tcti.settings import TuningSetup
from tcdf.tcti.splits import Rows
from tcdf.tcti.thresholds import PATHS


class ForecastSystem:
    """The forecasters that some targets depend on. Values are the (series, rows) anomalies of `names`."""

    def __init__(
        self,
        forecasters: Mapping[str, Forecaster],
        targets: Collection[str],
        names: Sequence[str],
        setup: TuningSetup,
        device: str,
    ) -> None:
        self.setup, self.models = setup, family(setup.tuning.model, device)
        self.position = {name: place for place, name in enumerate(names)}
        needed = {name: forecasters[name] for name in sorted(upstream(forecasters, targets))}
        before = {name: [each.inputs[at] for at in each.same_step] for name, each in needed.items()}
        order = TopologicalSorter(before).static_order()
        self.forecasters = {name: needed[name] for name in order if name in needed}

    def places(self, forecaster: Forecaster) -> list[int]:
        return [self.position[name] for name in forecaster.inputs]

    def one_step(self, values: Floats, rows: Rows) -> Floats:
        """(series, rows): each row's forecast from the rows before it, and from its own events."""
        max_lag, found = self.setup.max_lag, np.zeros((len(values), len(rows)), np.float32)
        for name, forecaster in self.forecasters.items():
            places = self.places(forecaster)
            if name in self.setup.events:
                found[places[0]] = values[places[0], rows]
            elif same_step := forecaster.same_step:
                stretches = sliding_window_view(values[places], max_lag + 1, 1)[:, rows - max_lag]
                stretches[same_step, :, -1] = found[[places[at] for at in same_step]]
                found[places[0]] = forecaster.predict_last(self.models, stretches)
            else:
                found[places[0]] = forecaster.predict(self.models, values[places], rows, max_lag)
        return found

    def paths(self, values: Floats, given: Flags) -> Iterator[dict[str, tuple[float, Array]]]:
        """For each step, each modelled series' mean and its (PATHS,) draws.

        All the models run forward together, on their own errors. `values` holds max_lag + steps rows.
        `given` is (series, steps), and marks the future values that are known, as a holiday's are.
        """
        max_lag = self.setup.max_lag
        randoms = {name: stream(self.setup.seed, name) for name in self.forecasters}
        read = sorted({place for each in self.forecasters.values() for place in self.places(each)})
        paths = np.zeros((len(read), PATHS, max_lag + 1), np.float32)
        paths[:, :, 1:] = values[read, None, :max_lag]
        for step in range(given.shape[1]):
            paths[:, :, :-1], paths[:, :, -1] = paths[:, :, 1:], values[read, max_lag + step, None]
            found = {}
            for name, forecaster in self.forecasters.items():
                places = self.places(forecaster)
                if given[places[0], step]:
                    found[name] = (known := float(values[places[0], max_lag + step]), np.full(PATHS, known))
                    continue
                among_read = np.searchsorted(read, places)
                means = forecaster.predict_last(self.models, paths[among_read])
                noise = np.interp((randoms[name].permutation(PATHS) + 0.5) / PATHS, LEVELS, forecaster.noise)
                paths[among_read[0], :, -1] = drawn = means + noise - noise.mean()
                found[name] = (float(means.mean()), drawn)
            yield found


def upstream(forecasters: Mapping[str, Forecaster], targets: Collection[str]) -> set[str]:
    """The targets, and every series with a model whose forecast reaches one of them."""
    found, fresh = set(targets), list(targets)
    while fresh:
        forecaster = forecasters[fresh.pop()]
        causes = {
            name for name, size in zip(forecaster.inputs, forecaster.fit.strengths, strict=True) if size
        }
        causes = {name for name in causes if name in forecasters} - found
        found |= causes
        fresh += causes
    return found
