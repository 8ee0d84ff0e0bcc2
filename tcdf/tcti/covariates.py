"""The series that a target's models read beside its own past.

A false link looks real as long as a series that drives the target is left out, and taking every series
costs rows and time. A graph's mechanisms name them. For other links the screen finds them.
"""

from collections.abc import Sequence
from typing import NamedTuple

from tcdf.discovery.graph import Graph
from tcdf.mechanism import screening
from tcdf.mechanism.signals import Signals
from tcdf.mechanism.terms import Kind, Term
from tcdf.preprocessing.arrays import Flags

# The screen holds a shifted copy of each target's residual for each lag, so it takes this many at once.
_SCREENED_AT_ONCE = 32


class Covariate(NamedTuple):
    name: str
    first: int = 1
    """The shortest lag that is read."""
    curved: bool = False


Covariates = tuple[Covariate, ...]


def of_mechanisms(graph: Graph) -> dict[str, Covariates]:
    """For each target, its mechanism's causes."""
    return {target: _read_by(each.terms, each.inputs, 0) for target, each in (graph.mechanisms or {}).items()}


def screened(
    signals: Signals, names: Sequence[str], targets: Sequence[int], allowed: Flags, max_lag: int
) -> list[Covariates]:
    """For each target, the `allowed` series whose past predicts it, the strongest first."""
    models = []
    for target in targets:
        scale, others = signals.scale_of(target), allowed.copy()
        others[target] = False
        penalties = screening.penalties_for(target, int((scale > 0).sum()), len(names), max_lag, 0, ())
        models.append(screening.Regression(target, scale, others, penalties))
    for start in range(0, len(models), _SCREENED_AT_ONCE):
        screening.search(signals, models[start : start + _SCREENED_AT_ONCE], max_lag)

    def strongest_first(model: screening.Regression) -> Covariates:
        alone = dict(zip(names, model.alone.earlier, strict=True))
        found = sorted(_read_by(model.terms, names, model.target), key=lambda each: -alone[each.name])
        return tuple(each._replace(first=1) for each in found)

    return [strongest_first(model) for model in models]


def _read_by(terms: Sequence[Term], names: Sequence[str], target: int) -> Covariates:
    causes = sorted({cause for term in terms for cause in term.causes} - {target})
    each = ([term for term in terms if cause in term.causes] for cause in causes)
    return tuple(
        Covariate(names[cause], min(term.lag for term in own), any(term.kind == Kind.HINGE for term in own))
        for cause, own in zip(causes, each, strict=True)
    )
