"""A diagnosis for the eye. Names stay text."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib import dates, pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tcdf.wording import number_text, shown

if TYPE_CHECKING:
    from tcdf.analysis.diagnosis import Diagnosis

# Rows drawn on either side of a short period: four weeks of daily figures.
FEWEST_AROUND = 28


def plot(found: "Diagnosis", most: int) -> Figure:
    names = list(dict.fromkeys([*filter(None, [found.target]), *found.causes["series"][:most]]))
    figure = pyplot.figure(figsize=(11 if found.target else 7, 0.8 + 1.5 * len(names)), layout="constrained")
    grid = figure.add_gridspec(len(names), 2 if found.target else 1)
    for row, name in enumerate(names):
        axes = figure.add_subplot(grid[row, 0], sharex=figure.axes[0] if row else None)
        _series(axes, found, name)
        axes.tick_params(labelbottom=row == len(names) - 1)
        axes.xaxis.offsetText.set_visible(row == len(names) - 1)
    figure.axes[0].legend(fontsize=8, ncols=2)
    if found.target:
        _contributions(figure.add_subplot(grid[:, 1]), found)
    return figure


def _series(axes: Axes, found: "Diagnosis", name: str) -> None:
    """With entities, their mean."""
    frame = pd.DataFrame({"actual": found.actual[name], "usual": found.usual[name], "period": found.period})
    frame = frame.groupby(level=-1).mean()
    inside = np.flatnonzero(frame["period"])
    around = max(len(inside), FEWEST_AROUND)
    frame = frame.iloc[max(inside[0] - around, 0) : inside[-1] + around + 1]
    period = frame[frame["period"] > 0]
    half = (frame.index[-1] - frame.index[0]) / max(2 * (len(frame) - 1), 1)
    axes.axvspan(period.index[0] - half, period.index[-1] + half, color="#c8442f", alpha=0.12, linewidth=0)
    axes.plot(frame["actual"], marker=".", markersize=3, linewidth=1.2, label="actual")
    axes.plot(frame["usual"], color="grey", linestyle="--", linewidth=1, label="usual")
    axes.set_title(shown(name), parse_math=False, size=10, loc="left")
    if isinstance(frame.index, pd.DatetimeIndex):
        locator = axes.xaxis.get_major_locator()
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=frame.index.tz))


def _contributions(axes: Axes, found: "Diagnosis") -> None:
    rows = found.summary().query("contribution != 0")
    sizes = [*rows["contribution"], found.deviation]
    bars = axes.barh(range(len(sizes)), sizes, color=["#1f6fb2"] * len(rows) + ["grey"])
    axes.bar_label(bars, [number_text(size) for size in sizes], padding=3, size=8)
    axes.set_yticks(range(len(sizes)), [*map(shown, rows["series"]), "(the whole)"], parse_math=False)
    axes.set_title(f"Contributions to {shown(str(found.target))}", parse_math=False, size=10, loc="left")
    axes.axvline(0, color="black", linewidth=0.6)
    axes.use_sticky_edges = False
    axes.margins(x=0.2)
    axes.invert_yaxis()
