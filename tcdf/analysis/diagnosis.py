"""What `why` returns."""

from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tcdf.analysis import thresholds as limits
from tcdf.preprocessing.arrays import Flags
from tcdf.wording import counted, number_text, shown, table_lines

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHOWN = 8
# A contribution below this share of them all gets no row of its own in the summary.
NEGLIGIBLE = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    causes: pd.DataFrame
    """Likeliest root cause first: series, score, contribution, actual, usual, z, z_own, lag, path."""
    target: str | None
    notes: tuple[str, ...]
    period: Flags
    """Which rows of the three frames below are the period."""
    actual: pd.DataFrame
    """Every series, in and around the period."""
    usual: pd.DataFrame
    contributions: pd.DataFrame
    """Each origin's part of the target's deviation, row by row."""

    @property
    def deviation(self) -> float:
        """The target's mean distance from its usual values in the period. The contributions add up to it."""
        if self.target is None:
            return np.nan
        return float((self.actual[self.target] - self.usual[self.target])[self.period].mean())

    def headline(self) -> str:
        times = self.actual.index.get_level_values(-1)
        ends = times[self.period].sort_values()[[0, -1]]
        first, last = map(str, ends)
        if isinstance(times, pd.DatetimeIndex):
            daily = (times == times.normalize()).all()
            first, last = ends.strftime("%Y-%m-%d" if daily else "%F %T" if times.second.any() else "%F %R")
            last += "" if daily or not times.tz else f" {times.tz}"
        rows = int(self.period.sum())
        when = f"From {first} to {last} ({counted(rows, 'row')})" if ends.is_unique else f"For {last}"
        calm = not (self.causes[["z", "z_own"]].max(axis=1) >= limits.CLEAR).any()
        if self.target is None:
            return f"{when}, " + ("no series stands out from normal." if calm else "these series stand out.")
        actual, usual = self.causes.set_index("series").loc[self.target, ["actual", "usual"]]
        share = f" ({self.deviation / usual:+.1%})" if usual > 0 <= actual else ""
        side = "below" if self.deviation < 0 else "above"
        return (
            f"{when}, {shown(self.target)} {'was' if rows == 1 else 'averaged'} {number_text(actual)}: "
            f"{number_text(abs(self.deviation))} {side} its usual {number_text(usual)}{share}."
        ) + " No series stands out from normal." * calm

    def summary(self, most: int = SHOWN) -> pd.DataFrame:
        """The first rows of `causes`, rounded. With a target, a last row holds all other contributions."""
        causes = self.causes.round({"score": 2, "z": 1, "z_own": 1})
        if self.target is None:
            return causes.head(most).drop(columns=["contribution", "lag", "path"])
        sizes = causes["contribution"].abs()
        telling = (sizes >= NEGLIGIBLE * sizes.sum()) | (causes["score"] >= 0.1 * causes["score"].max())
        first = causes[telling].head(most)
        rest = causes.drop(first.index)["contribution"].sum()
        if abs(rest) > 1e-3 * sizes.sum():
            others = pd.DataFrame({"series": ["(all others)"], "contribution": [rest], "path": [""]})
            first = pd.concat([first, others], ignore_index=True)
        return first if first["lag"].any() else first.drop(columns="lag")

    def text(self, most: int = SHOWN) -> str:
        return "\n".join([self.headline(), *table_lines(self.summary(most)), *self.remarks(most)])

    def remarks(self, most: int = SHOWN) -> list[str]:
        """The notes, and what the summary's rows need said."""
        rows = self.summary(most)
        unlinked = "path" in rows and bool(((rows["path"] == "") & rows["score"].notna()).any())
        remark = "A series with no path was off in the same rows, but no known edge leads to the target."
        earlier = "A series with a lag was off that many rows before the period. Its values are from then."
        return [*[remark] * unlinked, *[earlier] * ("lag" in rows), *self.notes]

    def plot(self, most: int = 4) -> "Figure":
        """Draw the target and the likeliest causes against their usual values, and the contributions."""
        from tcdf.analysis.drawing import plot

        return plot(self, most)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        headline, *remarks = (f"<p>{escape(text)}</p>" for text in (self.headline(), *self.remarks()))
        return (
            headline
            + self.summary().to_html(index=False, float_format=number_text, na_rep="")
            + "".join(remarks)
        )
