"""Every threshold of the tests of change, each with the reason for its value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from tcdf.drift.settings import DriftSettings

# Time is cut into periods, and each period into this many blocks. An onset is known to a block.
BLOCKS = 8
# A period needs these rows, so that a block has six, and a period tells a strength of 0.3 from none.
PERIOD_ROWS = 48
# A link is held against at least this many earlier periods. Fewer give no spread.
FEWEST_PERIODS = 2
# A link's change must have lasted this many blocks: 18 hours, which outlasts a working day's incident.
LASTING = 6
# An onset whose score is this share of the best is as likely, within a factor of ten where alerts begin.
NEARLY = 0.9
# A step of level shows within two nights or never, so its onset is sought this far before the last night.
LEVEL_REACH = BLOCKS + 2
# A forecast of a level is judged on at least this many earlier periods, whose spread is then known to half.
FEWEST_ERRORS = 4
# A series takes part with values in this share of its last two periods: what three blocks would hold.
LIVE_SHARE = 0.2
# Periods and nights that are remembered: eight weeks, so that each weekday is there eight times.
MEMORY = 56

# Links are measured on what a moving mean of this many rows leaves, so that no cycle or level bears on them.
SMOOTHING = 17
# That takes out up to half of a smooth cause. So where what a mechanism leaves is white, the mean is of this
# many rows. Its slow moves may have WHITE times the spread of white noise's: three standard errors of a week.
LONG_SMOOTHING, WHITE = 49, 1.2
# The variance of a slope between two white series grows by this under that filter: 1 + 2 sum(rho_k ** 2).
FILTER_VARIANCE = 1.08
# Whether two series move together at all is read at this width, where real pairs were steadiest of 1 to 17.
WIGGLE = 5
# Each series is also held against this many that it moves with, at this correlation or more. Half of that is
# three standard errors of a day, so a weaker one would seem to halve by chance.
COMPANIONS, RELATED = 2, 0.4
# A row counts less beyond this many mean deviations: 2.8 standard deviations of a normal.
OUTLYING = 3.5
# A block counts as at most this many usual blocks, so that one burst cannot outweigh a period.
LOUDEST = 4.0
# Contributions that correlate by this much, as the two of a product do, are measured as one. Apart, each
# would show a fifth of its variance, and a link of strength 0.3 would be too weak to watch.
TWINS = 0.9

# An undirected pair is watched from both ends at this strength, where a quarter of the variance is shared.
STRONG_PAIR = 0.5

# The best of six lags scores about this much more than one lag does, where alerts begin.
LAG_CHOICE = 0.5
# And the best of a series' products with up to FEW_SERIES others this much more than the series does.
PRODUCT_CHOICE = 0.7

# Changes this many links apart share a place: a series, its neighbour and that one's neighbour.
NEIGHBOURHOOD = 2

# Less than this share of a link is none of it. A change must show by this share throughout its span.
THIRD = 1 / 3
# A figure is told from none, or from its old value, at this score when a change is already proven.
PLAIN = 3.0
# Earlier periods count in a spread up to this many robust spreads, so that one incident blinds no test.
WINSOR = 4.0
# A link that chance would make swing as much with this probability may be steady. Few periods allow more.
TAME = 0.001
# Swings of real slopes have tails like a Student's t with about this many degrees of freedom.
TAILS = 6
# The screen for new causes reads at most these rows, where a strength of 0.2 has a score of 6.
SCREEN_ROWS = 1000
# In blocks, about as far as those rows go back at five minutes. After a longer absence the graph helps out.
SCREEN_REACH = 3 * BLOCKS
# Candidates that one span may propose for a target: both causes of a difference. They are measured together.
MOST_ARRIVALS = 2
# Among this many series every product of two is tried, which costs about as much as the rest of a night.
FEW_SERIES = 32

# Blocks are alike within this many spreads of a series, cycles included, which is a tenth of daily traffic.
# A series has moved when it is twice as far from where it stood at that time of day.
ALIKE, MOVED = 0.3, 0.6
# Each block is held against this many like it, so that no one block's noise decides.
NEAREST = 3
# Two series whose levels correlate by this much, which is two thirds of their variance, carry the same load.
SAME_LOAD = 0.8
# A level that is this share past all its earlier days has moved. A record by less is chance.
LEAST_MOVE = 0.1
# A jump of a series' whole scale by less than this is left to the tests of change.
LEAST_JUMP = 1.5
# Factors between common units: bits, decimal prefixes, minutes, hours, days and binary prefixes.
UNIT_FACTORS = (8, 10, 60, 100, 1e3, 3600, 8e3, 86400, 1e6, 1e9)
# From this factor on, a jump is one of units even if related series jump too: no load grows so overnight.
SURE_FACTOR = 60
# Levels of real series differ by up to this share from one day to the next, so a factor is no surer.
FACTOR_ERROR = 0.2

# Each test's share of `false_alert_rate`. A tenth is kept back, because the spreads are estimates.
SHARES = {"presence": 0.4, "slope": 0.2, "level": 0.1, "arrival": 0.2}
# Scanning the onsets comes to about this many independent looks a night, measured on white noise.
LOOKS = 3
# Earlier nights' extremes are read at this upper share, which a few weeks of nights can show.
CALIBRATED_AT = 0.1


@dataclass(frozen=True)
class Thresholds:
    scores: Mapping[str, float]
    """For each test, the score that an unchanged system passes on no more than its share of nights."""
    min_change: float
    dispersions: Mapping[str, float]
    """For each measure, how much this system's links swing, as a multiple of their sampling variance."""

    @classmethod
    def calibrated(
        cls,
        settings: DriftSettings,
        counts: Mapping[str, int],
        extremes: Mapping[str, Sequence[float]],
        dispersions: Mapping[str, float],
    ) -> Self:
        """Bonferroni's bound for `counts` tests, widened by as much as earlier nights' extremes were."""
        scores = {}
        for test, share in SHARES.items():
            # A link must lose half of itself to count as lost, which leaves one look and one tail.
            looks = max(counts[test], 1) * (1 if test == "presence" else 2 * LOOKS)
            nights = [*extremes.get(test, ()), *[0.0] * round(1 / CALIBRATED_AT)]
            inflation = np.quantile(nights, 1 - CALIBRATED_AT) / -ndtri(CALIBRATED_AT / looks)
            scores[test] = float(-ndtri(settings.false_alert_rate * share / looks) * max(inflation, 1))
        return cls(scores, settings.min_change, dispersions)

    @property
    def least_strength(self) -> float:
        """Of a new link. It lies above the weakest link that is watched, so that none flickers."""
        return self.min_change * 4 / 3

    @property
    def least_slope(self) -> float:
        """As a share of the slope: 30% by default, so that a cut of 40% passes when measured."""
        return self.min_change * 2

    @property
    def least_level(self) -> float:
        """In spreads of the noise: 1.5 by default, where the old and new values overlap by under half."""
        return self.min_change * 10
