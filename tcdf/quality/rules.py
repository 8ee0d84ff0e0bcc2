"""The rules that each series must meet. `tcdf.discover` and the nightly suite share them."""

from dataclasses import dataclass

import pandas as pd

from tcdf.panel import Panel
from tcdf.quality.profile import profile
from tcdf.quality.settings import QualitySettings

_WILD_REACH = 1e6
_REASONS = {
    "infinite": "non-finite: {infinite:.0%} of its values are infinite",
    "coverage": "coverage: only {coverage:.0%} of the steps hold a value",
    "silence": "stale: it has no value in the last {silence:.0%} of the steps",
    "gap": "gap: one gap takes {gap:.0%} of the steps",
    "outside": "range: {outside:,.0f} values are out of bounds, and it runs from {low:.4g} to {high:.4g}",
    "reach": "range: it runs from {low:.4g} to {high:.4g}, a million times past its usual values",
    "stuck": "stuck: it stays at {stuck_at:.6g} for {stuck:.0%} of the steps, against its habit",
}


@dataclass(frozen=True)
class Rule:
    """Bounds on one column of the profile."""

    column: str
    least: float = 0.0
    most: float = 1.0

    def explain(self, figures: pd.Series) -> str:
        return _REASONS[self.column].format(**figures)


def rules(settings: QualitySettings) -> list[Rule]:
    """A series' reason is that of the first rule that it fails."""
    return [
        Rule("infinite", most=settings.max_infinite),
        Rule("coverage", least=settings.min_coverage),
        Rule("silence", most=settings.max_silence),
        Rule("gap", most=settings.max_gap),
        Rule("outside", most=0),
        Rule("reach", most=_WILD_REACH),
        Rule("stuck", most=settings.max_stuck),
    ]


def quarantine(panel: Panel, settings: QualitySettings | None = None) -> dict[str, str]:
    """Each broken series, with the reason."""
    settings = settings or QualitySettings()
    return broken(profile(panel, settings), settings)


def broken(figures: pd.DataFrame, settings: QualitySettings) -> dict[str, str]:
    reasons: dict[str, str] = {}
    for rule in rules(settings):
        for name in figures.index[~figures[rule.column].between(rule.least, rule.most)]:
            reasons.setdefault(name, rule.explain(figures.loc[name]))
    return reasons
