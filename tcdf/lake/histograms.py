"""Quantiles from the buckets of Prometheus histograms."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tcdf.errors import InputError
from tcdf.lake.cells.kernels import Floats
from tcdf.lake.settings import BUCKET, QUANTILES, Source

_USUAL_QUANTILES = {"p50": 0.5, "p99": 0.99}


@dataclass(frozen=True)
class Histogram:
    bounds: Floats
    """Each bucket's upper bound, in order. The last is infinite."""
    rates: Floats
    """(buckets, rows): how many observations a second lay at or below each bound."""

    def quantile(self, level: float) -> Floats:
        """Linear within the bucket, as PromQL's histogram_quantile. A step with no observation is a gap."""
        known = ~np.isnan(self.rates)
        counts = np.fmax.accumulate(np.vstack([np.zeros(known.shape[1]), self.rates]))
        # A bucket that a step lacks, as when the bounds were changed, is passed over.
        edges = np.vstack([np.full(known.shape[1], -np.inf), np.where(known, self.bounds[:, None], -np.inf)])
        edges, rank, rows = np.maximum.accumulate(edges), level * counts[-1], np.arange(known.shape[1])
        bucket = ((counts[1:] >= rank) & (counts[1:] > 0)).argmax(axis=0)
        low, high = edges[bucket, rows], edges[bucket + 1, rows]
        low = np.where(np.isinf(low), np.minimum(high, 0), low)
        below, above = counts[bucket, rows], counts[bucket + 1, rows]
        with np.errstate(invalid="ignore", divide="ignore"):
            found = np.where(np.isinf(high), low, low + (high - low) * (rank - below) / (above - below))
        return np.where(known[-1] & (counts[-1] > 0), found, np.nan)


def take_histograms(series: dict[str, Floats]) -> dict[str, Histogram]:
    """Remove the buckets from `series`, and return each histogram under its name."""
    buckets: dict[str, list[tuple[str, Floats]]] = defaultdict(list)
    for key in [key for key in series if BUCKET in key]:
        name, _, bound = key.partition(BUCKET)
        buckets[name].append((bound, series.pop(key)))
    histograms = {}
    for name, own in buckets.items():
        bounds = pd.to_numeric(pd.Series([bound for bound, _ in own]), errors="coerce")
        if bounds.isna().any() or bounds.max() != np.inf:
            raise InputError(
                f"{name} has the label `le`, so it is read as a histogram, but its bounds are not numbers "
                "up to +Inf. To read its buckets as series, add `le` to `series`."
            )
        # Prometheus 3 writes 1.0 where earlier versions wrote 1.
        rates = pd.DataFrame([values for _, values in own]).groupby(bounds).sum(min_count=1)
        histograms[name] = Histogram(rates.index.to_numpy(float), rates.to_numpy())
    return histograms


def usual_names(name: str) -> list[str]:
    return [f"{name.removesuffix('_bucket')}_{suffix}" for suffix in (*_USUAL_QUANTILES, "count")]


def histogram_series(
    name: str, histogram: Histogram, source: Source, taken: Collection[str], is_read: bool
) -> Mapping[str, Floats]:
    """The quantile that `aggregate` asks for, or else the usual ones, unless a formula reads the histogram.

    The rate of observations comes with them, since it tells an idle service from a silent one.
    """
    if (rule := source.rule(name)) in QUANTILES:
        return {name: histogram.quantile(QUANTILES[rule])}
    *quantiles, count = usual_names(name)
    levels = () if is_read else zip(quantiles, _USUAL_QUANTILES.values(), strict=True)
    found = {own: histogram.quantile(level) for own, level in levels} | {count: histogram.rates[-1]}
    return {own: values for own, values in found.items() if own not in taken and not source.excludes(own)}
