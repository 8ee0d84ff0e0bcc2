"""A graph's mechanisms, and the plain tables that hold them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from tcdf.mechanism.factors import Factors
from tcdf.mechanism.mechanism import Effect, Form, Mechanism
from tcdf.mechanism.network_term import NETWORKS, NetworkTerm, networks_table, read_networks
from tcdf.mechanism.terms import Kind, Term
from tcdf.panel import Panel
from tcdf.parquet import read_frame
from tcdf.preprocessing.transform import Prepared, Transform

FOLDER = "mechanisms/"
TARGETS, INPUTS, TERMS = "targets.parquet", "inputs.parquet", "terms.parquet"
FACTORS, CORRECTIONS = "factors.parquet", "factor_corrections.parquet"
_RANGE = ["lowest", "usual", "highest"]
_COLUMNS = {
    TARGETS: ["target", "deseasonalised", "intercept", "noise"],
    INPUTS: ["target", "series", "floor", "centre", "spread", "undirected", *Effect._fields, *_RANGE],
    TERMS: ["target", "kind", "source", "lag", "detail", "coefficient", "covariance", "persistence"],
}
_NO_EFFECT = (np.nan,) * len(Effect._fields)


@dataclass(frozen=True, eq=False, repr=False)
class Mechanisms(Mapping[str, Mechanism]):
    """Each target's mechanism, with the transform and the hidden factors that they share."""

    by_target: Mapping[str, Mechanism]
    transform: Transform
    factors: Factors

    def __getitem__(self, target: str) -> Mechanism:
        return self.by_target[target]

    def __iter__(self) -> Iterator[str]:
        return iter(self.by_target)

    def __len__(self) -> int:
        return len(self.by_target)

    def __repr__(self) -> str:
        return f"Mechanisms of {len(self)} targets"

    def read(self, panel: Panel, *, mask_breaks: bool = True) -> Prepared:
        """Any rows, as these mechanisms take them."""
        return self.transform.apply(panel, mask_breaks=mask_breaks)

    def files(self, folder: str = FOLDER) -> dict[str, bytes]:
        weights = pd.DataFrame({"span": self.factors.span, "weights": list(self.factors.weights)})
        corrections = pd.DataFrame(
            self.factors.corrections, columns=["effect", "cause", "lag", "coefficient"]
        )
        files = {FACTORS: weights.to_parquet(index=False), CORRECTIONS: corrections.to_parquet(index=False)}
        files |= self.transform.files() | to_tables(self.values())
        return {folder + name: content for name, content in files.items()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes], folder: str = FOLDER) -> Self:
        own = {name.removeprefix(folder): files[name] for name in files if name.startswith(folder)}
        transform, weights = Transform.from_files(own), read_frame(own[FACTORS])
        factors = Factors.none(len(transform.names))
        if len(weights):
            corrections = tuple(read_frame(own[CORRECTIONS]).itertuples(index=False, name=None))
            factors = Factors(np.stack(weights["weights"]), int(weights["span"].iloc[0]), corrections)
        return cls(from_tables(own, factors), transform, factors)


def to_tables(mechanisms: Iterable[Mechanism]) -> dict[str, bytes]:
    """One row for each target, for each of its inputs, and for each of its terms."""
    rows: dict[str, list[tuple[object, ...]]] = {name: [] for name in _COLUMNS}
    mechanisms = list(mechanisms)
    for each in mechanisms:
        form = each.form
        rows[TARGETS].append((each.target, form.deseasonalised, each.intercept, each.noise))
        scales = np.array([form.floors, form.centres, form.spreads]).T
        for name, scale, span in zip(each.inputs, scales, each.ranges.T, strict=True):
            effect = each.effects.get(name, _NO_EFFECT)
            rows[INPUTS].append((each.target, name, *scale, name in each.undirected, *effect, *span))
        for term, *fitted in zip(
            each.terms, each.coefficients, each.covariance, each.persistence, strict=True
        ):
            rows[TERMS].append((each.target, term.kind.name.lower(), *term[1:], *fitted))
    return {NETWORKS: networks_table({each.target: each.terms for each in mechanisms})} | {
        name: pd.DataFrame(rows[name], columns=columns).to_parquet(index=False)
        for name, columns in _COLUMNS.items()
    }


def from_tables(files: Mapping[str, bytes], factors: Factors) -> dict[str, Mechanism]:
    rows: dict[str, dict[str, list[tuple]]] = {name: {} for name in _COLUMNS}
    for name, columns in _COLUMNS.items():
        for target, *row in read_frame(files[name], columns).itertuples(index=False, name=None):
            rows[name].setdefault(target, []).append(tuple(row))
    found, networks = {}, read_networks(files[NETWORKS])
    for target, [(deseasonalised, intercept, noise)] in rows[TARGETS].items():
        inputs, terms = rows[INPUTS][target], rows[TERMS].get(target, [])
        found[target] = Mechanism(
            tuple(row[0] for row in inputs),
            Form(deseasonalised, *np.array([row[1:4] for row in inputs]).T),
            tuple(
                NetworkTerm.of(networks[target], row[2])
                if row[0] == "network"
                else Term(Kind[row[0].upper()], *row[1:4])
                for row in terms
            ),
            np.array([row[4] for row in terms]),
            intercept,
            np.array([row[5] for row in terms]).reshape(len(terms), len(terms)),
            factors,
            {row[0]: Effect(int(row[5]), int(row[6]), *row[7:-3]) for row in inputs if not np.isnan(row[5])},
            frozenset(row[0] for row in inputs if row[4]),
            np.array([row[-3:] for row in inputs]).T,
            noise,
            np.array([row[6] for row in terms]),
        )
    return found
