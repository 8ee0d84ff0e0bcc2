"""The causal graph that discovery returns, and its stored form."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from tcdf.discovery.explanation import Explanation, explain
from tcdf.discovery.identities import Identity
from tcdf.errors import InputError
from tcdf.mechanism.stored import FOLDER, TARGETS, Mechanisms
from tcdf.parquet import read_frame
from tcdf.preprocessing.redundancy import Copy

if TYPE_CHECKING:
    import networkx
    from matplotlib.axes import Axes

    from tcdf.intervention.moved import Moved

_TABLES = ("edges", "pairs", "evidence", "identities", "groups")


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    edges: pd.DataFrame
    """cause, effect, lag, lag_time, sign, strength, p_value, direction, stability, required."""
    pairs: pd.DataFrame
    """Related series with no edge between them: first, second, kind, strength, p_value."""
    evidence: pd.DataFrame
    """Each pair's last stage, and what was measured there."""
    series: tuple[str, ...]
    set_aside: dict[str, str]
    """Series that could not be tested, with the reason."""
    method: str
    max_lag: int
    step: pd.Timedelta | None
    mechanisms: Mechanisms | None = None
    """How each target follows from its causes. A run of store format 1 has none."""
    identities: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=list(Identity._fields)))
    """Sums, products and ratios among the series: effect, parts, kind, formula, direction."""
    groups: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=list(Copy._fields)))
    """Copies and near-copies: series, the original that stands for it in the graph, correlation."""
    events: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Those that were declared, which are series of the graph and not of the data."""

    @property
    def rates(self) -> tuple[str, ...]:
        """The series that count up, and were read as their increase in each step."""
        return self.mechanisms.transform.rates if self.mechanisms else ()

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Causes as rows and effects as columns. Higher is likelier, and a pair that was not tested has 0."""
        series = pd.Index(self.series)
        scores = np.zeros((len(series), len(series)))
        places = (series.get_indexer(self.evidence[end]) for end in ("cause", "effect"))
        scores[tuple(places)] = self.evidence["score"].fillna(0)
        return pd.DataFrame(scores, series.rename("cause"), series.rename("effect"))

    def explain(self, cause: str, effect: str) -> Explanation:
        """Why this edge is there, or at which stage and by what margin it was dropped."""
        return explain(self, cause, effect)

    def what_if(self, changes: Mapping[str, str | float]) -> "Moved":
        """Carry lasting changes through the graph, from every series' usual level.

        Parameters
        ----------
        changes
            By name or pattern: a share of the usual level, such as "+10%", or an amount in the series' units.

        Returns
        -------
        pandas.DataFrame
            A row for each series reached: `series`, its lasting `change` with the 95% interval `low` and
            `high`, its `usual` level, the change as a `share` of that, the steps until it `settles`, the
            strongest `path` to it, and a `note` where the answer is in doubt. `.course` holds the change step
            by step, and `.plot()` draws it.

        Examples
        --------
        >>> graph.what_if({"search_spend": "+10%", "price": -2})  # doctest: +SKIP
        """
        from tcdf.intervention.what_if import what_if

        reasons = {name: f"It was set aside: {reason}." for name, reason in self.set_aside.items()}
        unusable = {name: reasons.get(name, "It is no target, and causes none.") for name in self.series}
        confounded = self.pairs[self.pairs["kind"] == "confounded"]
        pairs = list(zip(confounded["first"], confounded["second"], strict=True))
        return what_if(self.require_mechanisms(), changes, unusable, pairs)

    def response(self, cause: str, effect: str) -> pd.DataFrame:
        """How an edge's slope builds up over the lags.

        Parameters
        ----------
        cause, effect
            The ends of an edge.

        Returns
        -------
        pandas.DataFrame
            By `lag`: the effect's `response` to a lasting unit of the cause, and its 95% interval.

        Examples
        --------
        >>> graph.response("emails_sent", "sessions").plot()  # doctest: +SKIP
        """
        from tcdf.intervention.responses import response

        return response(self.require_mechanisms(), cause, effect)

    def curve(self, cause: str, effect: str) -> pd.DataFrame:
        """An edge's shape, over the values that the cause took.

        Parameters
        ----------
        cause, effect
            The ends of an edge.

        Returns
        -------
        pandas.DataFrame
            By the cause's value: the effect's lasting `change` from its usual level, and its 95% interval.

        Examples
        --------
        >>> graph.curve("cpu", "latency").plot()  # doctest: +SKIP
        """
        from tcdf.intervention.responses import curve

        return curve(self.require_mechanisms(), cause, effect)

    def require_mechanisms(self) -> Mechanisms:
        if self.mechanisms is None:
            raise InputError(
                "This graph was stored by tcdf 0.1, which kept no mechanisms. Run discovery again."
            )
        return self.mechanisms

    def plot(self, axes: "Axes | None" = None, *, around: str | None = None) -> "Axes":
        """Draw the graph with matplotlib, or only the causes and effects of the series `around`."""
        from tcdf.discovery.plotting import plot

        return plot(self, axes, around)

    def to_networkx(self) -> "networkx.DiGraph":
        import networkx

        return networkx.node_link_graph(self._node_link())

    def to_dot(self) -> str:
        """The graph in Graphviz's language."""
        from tcdf.discovery.drawing import dot

        return dot(self)

    def _node_link(self) -> dict[str, Any]:
        edges = self.edges.rename(columns={"cause": "source", "effect": "target"})
        records = edges.assign(lag_time=edges["lag_time"].dt.total_seconds()).rename(
            columns={"lag_time": "lag_seconds"}
        )
        return {
            "directed": True,
            "multigraph": False,
            "graph": {
                "method": self.method,
                "max_lag": self.max_lag,
                "step": self.step and self.step.isoformat(),
                "events": self.events,
            },
            "nodes": [{"id": name, "set_aside": self.set_aside.get(name)} for name in self.series],
            "edges": records.astype(object).where(records.notna(), None).to_dict("records"),
        }

    def files(self) -> dict[str, bytes]:
        tables = {f"{name}.parquet": getattr(self, name).to_parquet(index=False) for name in _TABLES}
        tables |= self.mechanisms.files() if self.mechanisms else {}
        return {**tables, "graph.json": json.dumps(self._node_link(), indent=1, default=str).encode()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        stored = json.loads(files["graph.json"])
        facts, nodes = stored["graph"], stored["nodes"]
        return cls(
            **{name: read_frame(files[f"{name}.parquet"]) for name in _TABLES if f"{name}.parquet" in files},
            series=tuple(node["id"] for node in nodes),
            set_aside={node["id"]: node["set_aside"] for node in nodes if node["set_aside"]},
            method=facts["method"],
            max_lag=facts["max_lag"],
            step=facts["step"] and pd.Timedelta(facts["step"]),
            mechanisms=Mechanisms.from_files(files) if FOLDER + TARGETS in files else None,
            events={name: tuple(moments) for name, moments in facts.get("events", {}).items()},
        )

    def __repr__(self) -> str:
        own = int((self.edges["cause"] == self.edges["effect"]).sum())
        return (
            f"Graph of {len(self.series)} series: {len(self.edges) - own} edges, {own} self-causes, "
            f"{len(self.pairs)} pairs listed apart, {len(self.set_aside)} series set aside"
        )

    def _repr_html_(self) -> str:
        from tcdf.discovery.drawing import html

        return html(self)
