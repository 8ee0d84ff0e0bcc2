"""The series that come from others: histograms' quantiles, and the formulas of `derived`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tcdf.errors import InputError
from tcdf.lake.cells.kernels import Floats
from tcdf.lake.formulas import Formula
from tcdf.lake.histograms import Histogram, histogram_series, take_histograms
from tcdf.lake.settings import BUCKET, Source
from tcdf.panel import Panel, derived_among


def with_derived(
    panel: Panel, sources: Sequence[Source], names: Sequence[Sequence[str]]
) -> tuple[Panel, dict[str, str]]:
    """`names` holds each source's series. Also returns each formula that gave nothing, with the reason."""
    formulas = dict.fromkeys(pair for source in sources for pair in source.derived.items())
    if not formulas and not any(BUCKET in name for name in panel.names):
        return panel, {}
    rows = iter(panel.values)
    series: dict[str, Floats] = {}
    histograms: dict[str, Histogram] = {}
    for source, own in zip(sources, names, strict=True):
        found = {name: next(rows) for name in own}
        for name, histogram in take_histograms(found).items():
            histograms[source.prefix + name] = histogram
            is_read = any(
                part in text for _, text in formulas for part in name.split("/") if "_bucket" in part
            )
            found = dict(
                sorted({**found, **histogram_series(name, histogram, source, found, is_read)}.items())
            )
        series |= {source.prefix + name: values for name, values in found.items()}
    derived, unbound = {}, {}
    for name, text in formulas:
        known: dict[str, Floats | Histogram] = {**series, **histograms}
        formula = Formula.parse(name, text, known)
        bindings = dict(formula.bindings(known))
        if not bindings:
            unbound[f"derived: {name}"] = formula.why_unbound(known)
        for own_name, inputs in bindings.items():
            if own_name in series:
                raise InputError(f"derived: {own_name!r} is a series already. Give the formula another name.")
            series[own_name], derived[own_name] = formula.evaluate([known[each] for each in inputs]), inputs
    joined = replace(panel, values=np.array(list(series.values())), names=tuple(series))
    return replace(joined, derived=derived_among(derived, joined.names)), unbound
