"""The first stage, by target: a regression on the past of every series, and what it leaves."""

import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from tcdf.discovery.default import ranking
from tcdf.discovery.default import thresholds as limits
from tcdf.discovery.evidence import Evidence, blank, record, table
from tcdf.discovery.plan import Plan
from tcdf.mechanism import screening
from tcdf.mechanism.screening import Regression
from tcdf.mechanism.terms import Kind, Term
from tcdf.mechanism.thresholds import FEWEST_SHARED_ROWS, TERM_PENALTY
from tcdf.parquet import read_frame
from tcdf.preprocessing.arrays import Floats


@dataclass(frozen=True, eq=False)
class Screened:
    """Series are places among the plan's names."""

    evidence: pd.DataFrame
    terms: dict[int, tuple[Term, ...]]
    residuals: dict[int, Floats]

    def files(self) -> dict[str, bytes]:
        arrays = io.BytesIO()
        terms = np.array([(target, *term) for target, own in self.terms.items() for term in own])
        np.savez(
            arrays, targets=list(self.terms), terms=terms, residuals=np.array(list(self.residuals.values()))
        )
        return {
            "evidence.parquet": self.evidence.to_parquet(index=False),
            "regressions.npz": arrays.getvalue(),
        }

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        arrays = np.load(io.BytesIO(files["regressions.npz"]))
        terms: dict[int, tuple[Term, ...]] = dict.fromkeys(arrays["targets"].tolist(), ())
        for target, kind, *rest in arrays["terms"].tolist():
            terms[target] += (Term(Kind(kind), *rest),)
        return cls(
            read_frame(files["evidence.parquet"]), terms, dict(zip(terms, arrays["residuals"], strict=True))
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            pd.concat([part.evidence for part in parts], ignore_index=True),
            {target: own for part in parts for target, own in part.terms.items()},
            {target: own for part in parts for target, own in part.residuals.items()},
        )


def screen(plan: Plan, names: Sequence[str], device: str) -> Screened:
    regressions = [unscreened(plan, plan.prepared.place(name)) for name in names]
    screening.search(plan.inputs.signals, regressions, plan.max_lag, device)
    return Screened(
        table({each.target: _evidence(plan, each) for each in regressions}),
        {each.target: each.terms for each in regressions},
        {each.target: each.residual for each in regressions},
    )


def batch_size(plan: Plan, device: str) -> int:
    return limits.SCREEN_VALUES // (plan.prepared.panel.rows * (plan.max_lag + 1))


def unscreened(plan: Plan, target: int) -> Regression:
    """A target's regression on its own last value, with what it may draw on and at which penalties."""
    signals, knowledge, name = plan.inputs.signals, plan.knowledge, plan.names[target]
    scale = signals.scale_of(target)
    allowed = knowledge.allowed_of(name, plan.names) & plan.inputs.distinct & plan.inputs.distinct[target]
    allowed &= signals.shared_rows(target) >= FEWEST_SHARED_ROWS
    allowed[target] = True
    named = np.flatnonzero(plan.among(knowledge.drivers | knowledge.required_of(name)) & allowed)
    rows, settings = int(np.count_nonzero(scale)), plan.settings
    penalties = screening.penalties_for(
        target,
        rows,
        int(allowed.sum()),
        plan.max_lag,
        settings.min_strength,
        named,
        settings.false_discovery_rate,
    )
    return Regression(target, scale, allowed, penalties, kept=(Term(Kind.LINE, target, 1),))


def _evidence(plan: Plan, regression: Regression) -> Evidence:
    """With every cause dropped where the screen left it."""
    target, allowed, penalties = regression.target, regression.allowed, regression.penalties
    evidence = blank(len(plan.names), "untested", ("measured", "needed", "score", *ranking.PARTS))
    shared = plan.inputs.signals.shared_rows(target)
    record(evidence, slice(None), "untested", measured=shared, needed=FEWEST_SHARED_ROWS)
    record(evidence, ~(plan.inputs.distinct & plan.inputs.distinct[target]), "near copy")
    record(evidence, ~plan.knowledge.allowed_of(plan.names[target], plan.names), "forbidden")
    needed = math.sqrt((penalties.cause + TERM_PENALTY) * regression.rows.sum() / penalties.rows)
    parts = ranking.faint_evidence(regression, plan.inputs.pasts, plan.max_lag)
    measures = {name: part[allowed] for name, part in (parts | {"measured": regression.lagged}).items()}
    record(evidence, allowed, "screen", needed=needed, **measures)
    indirect = allowed & (regression.lagged >= needed)
    indirect[[cause for term in regression.terms for cause in term.causes]] = True
    record(evidence, indirect, "indirect", measured=np.nan, needed=np.nan)
    return evidence
