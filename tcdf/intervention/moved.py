"""What `what_if` returns: a DataFrame that also knows each series' course in time."""

from collections.abc import Callable
from html import escape
from typing import TYPE_CHECKING, ClassVar, Self

import pandas as pd

from tcdf.patterns import resolve
from tcdf.wording import listed, number_text, shown, table_lines

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# More panels than this are too small to read.
MOST_DRAWN = 12
MOST_SHOWN = 50


class Moved(pd.DataFrame):
    """series, change, low, high, usual, share, settles, path, note. Its slices are plain DataFrames."""

    _metadata: ClassVar[list[str]] = ["_course"]
    _course: Callable[[], pd.DataFrame]

    @classmethod
    def of(cls, table: pd.DataFrame, course: Callable[[], pd.DataFrame]) -> Self:
        moved = cls(table.astype({"settles": "Int64"}))
        moved._course = course
        return moved

    @property
    def course(self) -> pd.DataFrame:
        """series, lag, change, low, high: each series' way to its lasting change, step by step."""
        return self._course()

    def __repr__(self) -> str:
        if not self._is_whole():
            return super().__repr__()
        return "\n".join([*table_lines(self._table(), MOST_SHOWN), *self._remarks()])

    def _repr_html_(self) -> str | None:
        if not self._is_whole():
            return super()._repr_html_()
        table = self._table().to_html(index=False, max_rows=MOST_SHOWN, float_format=number_text, na_rep="")
        return table + "".join(f"<p>{escape(remark)}</p>" for remark in self._remarks())

    def _is_whole(self) -> bool:
        """Whether the columns that it prints from are still there."""
        return {"series", "share", "path", "note"} <= set(self.columns)

    def _table(self) -> pd.DataFrame:
        shares = self["share"].map("{:+.1%}".format, na_action="ignore")
        return self.drop(columns="note").assign(share=shares)

    def _remarks(self) -> list[str]:
        noted = self[self["note"] != ""].groupby("note", sort=False)["series"]
        remarks = [f"The change in {listed(list(names))} {shown(note)}." for note, names in noted][
            :MOST_SHOWN
        ]
        alone = bool((self["path"] == self["series"]).all())
        return remarks + ["No edge leads on from there, so nothing else is known to move."] * alone

    def plot(self, *series: str) -> "Figure":
        """Draw the course of these series, or of the first twelve, with intervals and the lasting change."""
        from matplotlib import pyplot

        lasting, course = self.set_index("series")["change"], self.course
        names = (
            list(resolve(series, list(lasting.index), "plot")) if series else list(lasting.index[:MOST_DRAWN])
        )
        columns = min(len(names), 3)
        rows = -(-len(names) // columns)
        figure = pyplot.figure(figsize=(0.6 + 3.4 * columns, 0.6 + 2.2 * rows), layout="constrained")
        for place, name in enumerate(lasting.index.intersection(names, sort=False)):
            axes, own = figure.add_subplot(rows, columns, place + 1), course[course["series"] == name]
            axes.fill_between(own["lag"], own["low"], own["high"], alpha=0.2, linewidth=0)
            axes.plot(own["lag"], own["change"])
            axes.axhline(lasting[name], color="grey", linestyle="--", linewidth=1)
            axes.axhline(0, color="black", linewidth=0.6)
            axes.set_title(shown(name), parse_math=False, size=10)
        figure.supxlabel("steps since the change", size=10)
        figure.supylabel("change, in each series' units", size=10)
        return figure
