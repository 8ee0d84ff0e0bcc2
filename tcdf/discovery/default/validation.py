"""From a target's trained channels to the verdict on each of its causes: attention, then held-out PIVM."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tcdf.discovery.default.channels import Channel
from tcdf.discovery.default.orientation import Orientation
from tcdf.discovery.default.permutation import Outcome, rotate
from tcdf.discovery.evidence import Evidence, record
from tcdf.discovery.plan import Plan
from tcdf.mechanism.effects import strong_lag
from tcdf.mechanism.least_squares import regress
from tcdf.mechanism.screening import Regression
from tcdf.mechanism.signals import Signals
from tcdf.mechanism.terms import Kind, Term, complete

# A cause that alone has less than this share of its effect beside the others only corrects them.
LEAST_ALONE = 0.3
# A cause this strong gets a second look. Weaker ones that pass it mostly correct a sensor's noise.
STRONG = 0.3
# Estimated factors leave some of a hidden driver behind, and a step hides what happens within it.
FACTOR_FLOOR, SAME_STEP_FLOOR = 1.8, 1.25


class Claim(NamedTuple):
    """A cause's channels, and the stage that it reaches if they pass."""

    channels: list[Channel]
    stage: str
    direction: float


def edge_claims(
    model: Regression, links: dict[int, Orientation], channels: Sequence[Channel]
) -> dict[int, Claim]:
    """Terms that came in only beside a same-step cause are there to correct for it, and claim nothing."""
    claims = {}
    screened = {cause for term in model.terms for cause in term.causes}
    for cause in sorted({cause for channel in channels for cause in channel.terms[0].causes}):
        own, link = [channel for channel in channels if cause in channel.terms[0].causes], links.get(cause)
        if cause == model.target:
            claims[cause] = Claim(
                [channel for channel in own if channel.terms[0].kind != Kind.PRODUCT], "edge", 1
            )
        elif link and link.told:
            claims[cause] = Claim(own, "edge", link.confidence)
        elif cause in model.penalties.free or (
            cause in screened and not (link and _echo(cause, model, link))
        ):
            claims[cause] = Claim(own, "edge", 1)
    return claims


def _echo(cause: int, model: Regression, link: Orientation) -> bool:
    """A same-step tie that is smoothed, or has a hidden cause with a memory, shows faintly at other lags."""
    if model.alone.together[cause] < 3.5 or any(
        term.kind != Kind.LINE for term in model.terms if cause in term.causes
    ):
        return False
    faintness = model.alone.earlier[cause] / (model.alone.together[cause] + 1e-9)
    if link.reversed().told:
        return bool(faintness < 1)
    return bool(faintness < 0.5 and model.alone.best_lags[cause] == 1 and not model.has_factors)


def pair_claims(links: dict[int, Orientation], channels: Sequence[Channel]) -> dict[int, Claim]:
    return {
        source: Claim(
            [
                channel
                for channel in channels
                if channel.terms[0].causes == (source,) and not channel.terms[0].lag
            ],
            "confounded" if link.confounded else "undirected",
            link.confidence,
        )
        for source, link in links.items()
    }


class _Bench:
    """A target's model, on the rows where none of its terms reads a gap."""

    def __init__(
        self, signals: Signals, model: Regression, channels: Sequence[Channel], max_lag: int
    ) -> None:
        self.terms = terms = [term for channel in channels for term in channel.terms]
        whole = model.rows & complete(terms, signals.seen, signals.age)
        self.rows = rows = whole if whole.sum() >= 0.4 * model.rows.sum() else model.rows
        self.scale, self.max_lag = model.scale[rows].astype(np.float64), max_lag
        columns = signals.columns([*terms, Term(Kind.LINE, model.target, 0)], model.scale * rows)
        self.columns, self._shares = columns.compress(rows, 1), self.scale**2 / (self.scale @ self.scale)

    def test(self, claim: Claim, ignored: set[int], *, by_its_moves: bool = False) -> Outcome:
        """Test a claim's channels, given every other term that draws on no series in `ignored`.

        `by_its_moves` also gives their own output a step earlier. Without the other causes, the target's
        last value holds the level of a smooth one, which would then seem to do little.
        """
        tested = {term for channel in claim.channels for term in channel.terms}
        whole = np.array([channel.output for channel in claim.channels], np.float64).sum(0)
        given = self.columns[:-1][
            [term not in tested and ignored.isdisjoint(term.causes) for term in self.terms]
        ]
        others = np.vstack([given, self._column(np.roll(whole, 1))]) if by_its_moves else given
        return rotate(self.columns[-1], self._column(whole), others, self.max_lag)

    def _column(self, output: NDArray[np.float64]) -> NDArray[np.float64]:
        values = output[self.rows]
        return (values - values @ self._shares) * self.scale


def validate(
    evidence: Evidence, plan: Plan, model: Regression, channels: Sequence[Channel], claims: dict[int, Claim]
) -> None:
    """Record how far each claim gets. False discoveries are controlled later, over all targets."""
    signals, weakest = plan.inputs.signals, plan.settings.min_strength
    floor = weakest * (FACTOR_FLOOR if model.has_factors else 1)
    claims = {cause: claim for cause, claim in claims.items() if claim.channels}
    bench = _Bench(signals, model, channels, plan.max_lag)
    outcomes = {cause: bench.test(claim, set()) for cause, claim in claims.items()}

    correcting = _correcting(bench, model, claims, outcomes, floor)
    for cause, (share, needed) in correcting.items():
        record(evidence, cause, "marginal", measured=share, needed=needed)

    for cause, claim in claims.items():
        outcome = (
            bench.test(claim, set(correcting)) if correcting and cause not in correcting else outcomes[cause]
        )
        lag, sign = _lag(signals, model, bench.terms, claim), 0
        needed = max(floor, weakest * SAME_STEP_FLOOR * (lag == 0))
        if lag > plan.max_lag:
            record(evidence, cause, "lag", measured=lag, needed=plan.max_lag)
        elif cause not in correcting:
            stage = claim.stage if outcome.strength >= needed else "strength"
            record(evidence, cause, stage, measured=outcome.strength, needed=needed)
        looks = min(_looks(channel, model, plan.max_lag) for channel in claim.channels)
        measures = (
            lag,
            sign,
            outcome.strength,
            min(1, outcome.p_value * looks),
            claim.direction,
            outcome.stability,
        )
        for name, value in zip(
            ("lag", "sign", "strength", "p_value", "direction", "stability"), measures, strict=True
        ):
            evidence[name][cause] = value
        evidence["score"][cause] += outcome.z**2 * (0.1 if cause in correcting else 1) * claim.direction


def _correcting(
    bench: _Bench, model: Regression, claims: dict[int, Claim], outcomes: dict[int, Outcome], floor: float
) -> dict[int, tuple[float, float]]:
    """The causes that only correct others: the share of its effect that each keeps alone, and needed to."""
    others = {cause for term in bench.terms for cause in term.causes} - {model.target}

    def second_look(claim: Claim, outcome: Outcome) -> Outcome | None:
        moves = bench.test(claim, others, by_its_moves=True)
        return moves if moves.slope >= 2 * LEAST_ALONE * outcome.slope > 0 else None

    found = {}
    for cause in [cause for cause in claims if cause in others and len(others) > 1 and outcomes[cause].slope]:
        outcome, alone = outcomes[cause], bench.test(claims[cause], others)
        if alone.slope < LEAST_ALONE * outcome.slope and outcome.strength >= STRONG:
            alone = second_look(claims[cause], outcome) or alone
        share = alone.slope / outcome.slope
        needed = max(LEAST_ALONE, share * floor / max(alone.strength, 1e-9) * model.has_factors)
        if share < needed:
            found[cause] = (share, needed)
    # Causes that act through their difference each fail alone, and pass together.
    strong = [cause for cause in found if outcomes[cause].strength >= STRONG]
    if len(strong) > 1:
        # A product's channel belongs to two causes, and counts once.
        channels = {id(each): each for cause in strong for each in claims[cause].channels}
        joint = Claim(list(channels.values()), "edge", 1)
        if second_look(joint, bench.test(joint, set())):
            return {cause: found[cause] for cause in found if cause not in strong}
    return found


def _lag(signals: Signals, model: Regression, terms: Sequence[Term], claim: Claim) -> int:
    columns = signals.columns([*terms, Term(Kind.LINE, model.target, 0)], model.scale)
    parts = regress(columns[-1], columns[:-1]).coefficients[:, None] * columns[:-1]
    own = {term for channel in claim.channels for term in channel.terms}
    return strong_lag(terms, np.array([term in own for term in terms]), parts)[0]


def _looks(channel: Channel, model: Regression, max_lag: int) -> float:
    """How many lags, shapes and partners the screen tried before it chose this one."""
    kinds = {term.kind for term in channel.terms}
    shapes = len(model.allowed) if Kind.PRODUCT in kinds else 4 if Kind.HINGE in kinds else 1
    # Each lag was tried as a level and as a change.
    return shapes * (2 * max_lag if channel.terms[0].lag else 1)
