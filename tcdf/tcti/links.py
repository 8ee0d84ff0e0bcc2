"""The links to tune: checked once, and matched with the optima that an earlier run found."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tcdf.discovery.graph import Graph
from tcdf.errors import InputError, suggestion
from tcdf.tcti.search import Point

_OF_AN_EDGE = ["cause", "effect", "lag", "sign", "strength"]


@dataclass(frozen=True)
class Request:
    cause: str
    effect: str
    lag: int | None = None
    """A lag of 0 opens the window to the same step."""
    sign: int | None = None
    """0 marks an effect that is not monotone."""
    strength: float | None = None
    discovered: bool = False
    """Whether it is a graph's edge. Its window then holds its lag, and no model leaves it out."""
    stored: Point | None = None
    """An optimum to test again, in place of a search."""
    age: int = 0
    """The runs that have tested `stored` since it was found."""

    @property
    def same_step(self) -> bool:
        return self.lag == 0 and self.cause != self.effect

    @property
    def pair(self) -> tuple[str, str]:
        return self.cause, self.effect

    @property
    def least_delta(self) -> int:
        return (self.lag or 0) * self.discovered

    @property
    def record(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _OF_AN_EDGE}


def requests(links: Any) -> list[Request]:
    """From a graph, a table with cause, effect and perhaps lag and sign, or (cause, effect) pairs.

    A pair that is listed with several lags is one link, with the shortest.
    """
    if isinstance(links, Graph):
        return [Request(**edge, discovered=True) for edge in links.edges[_OF_AN_EDGE].to_dict("records")]
    try:
        table = links if isinstance(links, pd.DataFrame) else pd.DataFrame(links)
    except (TypeError, ValueError):
        raise InputError(f"links must be a table with cause and effect, or pairs, not {links!r}.") from None
    if list(table.columns) in ([0, 1], []):
        table = table.reindex(columns=[0, 1]).set_axis(["cause", "effect"], axis=1)
    if not {"cause", "effect"} <= set(table.columns):
        raise InputError(f"The links need the columns cause and effect, and have {list(table.columns)}.")
    table = table.reindex(columns=["cause", "effect", "lag", "sign"])
    if table[["cause", "effect"]].isna().any(axis=None):
        raise InputError("A link has no cause or no effect. Fill it in, or drop that row.")
    try:
        table = table.astype({"cause": str, "effect": str, "lag": "Int64", "sign": "Int64"})
    except (TypeError, ValueError, OverflowError):
        raise InputError("A link's lag and sign must be whole numbers, or be left empty.") from None
    if (table["lag"] < 0).any():
        raise InputError("A link's lag is below zero. A cause comes before its effect: swap the two.")
    table["lag"] = table.groupby(["cause", "effect"])["lag"].transform("min")
    table = table.drop_duplicates(["cause", "effect"])
    return [Request(**row) for row in table.to_dict("records")]


def require_known(links: Sequence[Request], series: Sequence[str]) -> None:
    for name in sorted({name for link in links for name in (link.cause, link.effect)} - set(series)):
        raise InputError(f"The links name {name!r}, which is not in the data.{suggestion(name, series)}")


def within_loops(pairs: Sequence[tuple[str, str]]) -> set[tuple[str, str]]:
    """The pairs whose effect leads back to their cause."""
    from scipy.sparse import coo_array, csgraph

    if not pairs:
        return set()
    places, names = pd.factorize(np.array(pairs, object).ravel())
    graph = coo_array((np.ones(len(pairs)), (places[::2], places[1::2])), (len(names), len(names)))
    parts = csgraph.connected_components(graph, connection="strong")[1][places]
    return {pair for pair, looped in zip(pairs, parts[::2] == parts[1::2], strict=True) if looped}


def carry_over(links: Sequence[Request], earlier: Sequence[pd.DataFrame], stale_after: int) -> list[Request]:
    """Give each link its newest optimum, unless the link has changed since or the optimum is stale.

    `earlier` are tables of links, the newest first. An optimum is stale when it is old, or when it has
    failed a test since it was found. One that was found for a bare pair serves any lag and sign.
    """
    newest = {
        (row["cause"], row["effect"]): row
        for table in reversed(earlier)
        for row in table.dropna(subset="delta").to_dict("records")
    }

    def continued(link: Request) -> Request:
        row = newest.get(link.pair)
        if row is None or row["age"] + 1 >= stale_after or (row["age"] and not row["significant"]):
            return link
        if (row["lag"], row["sign"]) not in ((link.lag, link.sign), (None, None)):
            return link
        return replace(link, stored=Point(row["delta"], row["rho"]), age=row["age"])

    return [continued(link) for link in links]
