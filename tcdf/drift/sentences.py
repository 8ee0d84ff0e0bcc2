"""A change as one sentence, in the series' own units."""

from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

from tcdf.drift.alerts import Cost, Estimate
from tcdf.wording import lag_text, shown

if TYPE_CHECKING:
    from tcdf.drift.baseline import Change

_MOST_COSTS = 3


def figure(value: float) -> str:
    """Three significant digits, with no exponent unless the value is extreme."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if 1e3 <= abs(rounded) < 1e12 else f"{rounded:g}"


def clause(change: "Change", cause: str, effect: str, step: timedelta | None, *, directed: bool) -> str:
    before, after, (cause, effect) = change.before, change.after, map(shown, (cause, effect))
    drives = "drives" if directed else "moves with"
    degree = "more" if abs(after.strength) > abs(before.strength) else "less"
    match change.kind:
        case "level":
            side, levels = "above" if change.excess > 0 else "below", (after.level or 0, before.level or 0)
            return (
                f"{effect} now lies {figure(abs(change.excess))} {side} what its causes predict, "
                f"at about {figure(levels[0])} where it was {figure(levels[1])}"
            )
        case _ if cause == effect:
            return f"{effect} now follows its own last values {degree} closely"
        case "appeared":
            return f"{cause} now {drives} {effect} {lag_text(after.lag or 0, step)} ({_size(after)})"
        case "vanished":
            return f"{cause} no longer {drives} {effect} (it was {_size(before)})"
        case "lag":
            now, then = lag_text(after.lag or 0, step), lag_text(before.lag or 0, step)
            return f"{cause} now {drives} {effect} {now} instead of {then}"
        case "sign":
            sizes = f"{_size(after)}, where it was {_size(before)}"
            return f"{cause} now {drives} {effect} the opposite way ({sizes})"
    if after.slope is not None and before.slope is not None:
        way = "up" if abs(after.slope) > abs(before.slope) else "down"
        size, rises = figure(abs(after.slope)), after.slope > 0
        verb = f"adds {size} to" if rises else f"takes {size} from"
        verb = verb if directed else f"goes with {size} {'more' if rises else 'less'}"
        return f"Each unit of {cause} now {verb} {effect}, {way} from {figure(abs(before.slope))}"
    if after.gain is not None:
        return f"{cause} now {drives} {effect} {after.gain:.2g} times as strongly"
    return f"{cause} now {drives} {effect} {degree} strongly ({_size(after)}, from {before.strength:+.2f})"


def _size(estimate: Estimate) -> str:
    if estimate.slope is None:
        return f"strength {estimate.strength:+.2f}"
    return f"{'+' * (estimate.slope > 0)}{figure(estimate.slope)} for each unit"


def cost_text(costs: Sequence[Cost]) -> str:
    parts = [
        f"{shown(cost.series)} {'+' * (cost.change > 0)}{figure(cost.change)}"
        + ("" if cost.share is None else f" ({cost.share:+.{0 if abs(cost.share) >= 0.1 else 1}%})")
        for cost in costs[:_MOST_COSTS]
    ]
    return ", ".join(parts) + (f" and {len(costs) - _MOST_COSTS} more" if len(costs) > _MOST_COSTS else "")
