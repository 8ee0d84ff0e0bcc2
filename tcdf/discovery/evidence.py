"""The evidence table: one row a pair, with the stage that it reached and what was measured there."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tcdf.mechanism.factors import Factors
from tcdf.mechanism.mechanism import Mechanism
from tcdf.mechanism.stored import from_tables, to_tables
from tcdf.parquet import read_frame

# Past this many series, a target keeps its likeliest causes only, and the table grows linearly.
PAIRS_PER_TARGET = 1000

EDGES, PAIRS = ("edge", "required", "identity"), ("undirected", "confounded")
# An undirected pair of which neither mechanism has the other series.
TWIN = "twin"
STAGES = (
    *EDGES,
    *PAIRS,
    TWIN,
    "untested",
    "forbidden",
    "near copy",
    "screen",
    "indirect",
    "attention",
    "pivm",
    "strength",
    "marginal",
    "lag",
    "direction",
)
MEASURES = (
    "measured",
    "needed",
    "score",
    "attention",
    "lag",
    "sign",
    "strength",
    "p_value",
    "direction",
    "stability",
)

Evidence = dict[str, NDArray[Any]]
"""One target's columns, with a value for each series."""


@dataclass(frozen=True, eq=False)
class Findings:
    """What a method's last stage gives for some targets."""

    evidence: pd.DataFrame
    """With cause, effect and stage as numbers: places among the plan's names, and in STAGES."""
    mechanisms: dict[str, Mechanism]

    def files(self) -> dict[str, bytes]:
        return {"evidence.parquet": self.evidence.to_parquet(index=False)} | to_tables(
            self.mechanisms.values()
        )

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        return cls(read_frame(files["evidence.parquet"]), from_tables(files, Factors.none(0)))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        mechanisms = {name: each for part in parts for name, each in part.mechanisms.items()}
        return cls(pd.concat([part.evidence for part in parts], ignore_index=True), mechanisms)


def blank(causes: int, stage: str, measures: Iterable[str] = MEASURES) -> Evidence:
    """One target's columns, with every cause dropped at `stage`."""
    columns: Evidence = {name: np.full(causes, np.nan, _precision(name)) for name in measures}
    return {"stage": np.full(causes, STAGES.index(stage), np.int8), **columns}


def record(evidence: Evidence, causes: Any, stage: str, **measures: Any) -> None:
    evidence["stage"][causes] = STAGES.index(stage)
    for name, value in measures.items():
        evidence[name][causes] = value


def table(found: Mapping[int, Evidence]) -> pd.DataFrame:
    """Stack targets' columns. `found` is keyed by the target's place."""
    kept = {
        target: np.sort(np.argsort(-evidence["score"], kind="stable")[:PAIRS_PER_TARGET])
        for target, evidence in found.items()
    }
    columns = {
        name: np.concatenate([found[target][name][causes] for target, causes in kept.items()])
        for name in next(iter(found.values()))
    }
    effects = np.repeat(list(kept), [len(causes) for causes in kept.values()]).astype(np.int32)
    return pd.DataFrame(
        {"cause": np.concatenate(list(kept.values())).astype(np.int32), "effect": effects, **columns}
    )


def rows_table(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Of single pairs: each has cause and effect as places, its stage's name, and any measures."""
    columns = {end: np.array([row[end] for row in rows], np.int32) for end in ("cause", "effect")}
    measures = {
        name: np.array([row.get(name, np.nan) for row in rows], _precision(name)) for name in MEASURES
    }
    stages = np.array([STAGES.index(row["stage"]) for row in rows], np.int8)
    return pd.DataFrame({**columns, "stage": stages, **measures})


def updated(evidence: pd.DataFrame, later: pd.DataFrame) -> pd.DataFrame:
    """The evidence, sorted, with a later stage's rows in place of its own. Scores add up."""
    old, new = (
        each["cause"].to_numpy(np.int64) << 32 | each["effect"].to_numpy() for each in (evidence, later)
    )
    keys, places = np.unique(np.r_[old, new], return_inverse=True)
    before, after = places[: len(old)], places[len(old) :]
    columns = {}
    for name in dict.fromkeys([*later, *evidence]):
        dtype = (later if name in later else evidence)[name].dtype
        column = columns[name] = np.full(len(keys), np.nan if dtype.kind == "f" else 0, dtype)
        if name in evidence:
            column[before] = evidence[name]
        if name in later:
            added = np.nan_to_num(column[after]) + later[name].fillna(0) if name == "score" else later[name]
            column[after] = added
    return pd.DataFrame(columns, copy=False)


def named(evidence: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """With names in place of numbers."""
    kinds = {"cause": names, "effect": names, "stage": STAGES}
    return evidence.assign(
        **{end: pd.Categorical.from_codes(evidence[end], list(kind)) for end, kind in kinds.items()}
    )


def _precision(measure: str) -> type[np.floating]:
    # Ten million pairs are kept for 10,000 series. Only p-values need more than single precision.
    return np.float64 if measure == "p_value" else np.float32
