"""Series that move with a target within one step, beyond what the past of both explains."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tcdf.mechanism.moves import Move, curves
from tcdf.mechanism.screening import SHORTLIST, Regression
from tcdf.mechanism.signals import Signals
from tcdf.mechanism.stepwise import select
from tcdf.mechanism.terms import Kind, Term


def _penalty(model: Regression) -> float:
    """The penalty of a neighbour: it was looked for at one lag only."""
    return 2 * math.log(len(model.allowed)) - 8


def suspects(model: Regression) -> list[int]:
    """The series whose own models are worth fitting, to see whether they are neighbours."""
    scores = model.same_step * math.sqrt(model.penalties.rows / model.rows.sum())
    # The residuals are rough here, so the bar is lower than the penalty; least so on long data.
    bar = math.sqrt(max(_penalty(model) + 6, 2)) - 0.5 + math.log10(model.penalties.rows) - 2.3
    ranked = map(int, np.argsort(-scores, kind="stable")[: SHORTLIST + 1])
    return [source for source in ranked if source != model.target and scores[source] > bar]


def neighbours(signals: Signals, model: Regression, others: Sequence[Regression]) -> list[int]:
    """Those of `others` whose residuals, or whose bent values, explain the target's residual."""
    if not others:
        return []
    lines = [Term(Kind.LINE, other.target, 0) for other in others]
    moves: list[Move] = [move for line in lines for move in ((line,), *sorted(curves(line)))]
    hinges = sorted({term for move in moves for term in move} - set(lines))
    residuals = np.array([each.residual for each in (*others, model)], np.float64) * model.rows
    columns = np.vstack([residuals[:-1], signals.columns(hinges, model.scale), residuals[-1]])
    penalties = replace(model.penalties, cause=_penalty(model))
    found, _ = select(lines + hinges, columns @ columns.T, penalties, moves, ())
    return sorted({term.source for term in found})
