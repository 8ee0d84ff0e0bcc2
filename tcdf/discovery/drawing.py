"""A graph for Graphviz and for a notebook's display. Names stay text in both."""

import base64
import io
from html import escape
from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib import pyplot

from tcdf.discovery.plotting import COLOURS, plot

if TYPE_CHECKING:
    from tcdf.discovery.graph import Graph

SIGNS = {1: "+", -1: "−", 0: "~"}


def _between_series(graph: "Graph") -> pd.DataFrame:
    return graph.edges[graph.edges["cause"] != graph.edges["effect"]]


def _label(edge: Any) -> str:
    return f"{SIGNS[edge.sign]} lag {edge.lag}"


def dot(graph: "Graph") -> str:
    def quoted(name: str) -> str:
        return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'

    lines = [quoted(name) + (" [style=dotted]" if name in graph.set_aside else "") for name in graph.series]
    lines += [
        f"{quoted(edge.cause)} -> {quoted(edge.effect)} "
        f'[label="{_label(edge)}", color="{COLOURS[edge.sign]}"]'
        for edge in graph.edges.itertuples()
    ]
    lines += [
        f'{quoted(pair.first)} -> {quoted(pair.second)} [label="{pair.kind}", dir=none, style=dashed]'
        for pair in graph.pairs.itertuples()
    ]
    return "digraph {\n  rankdir=LR;\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def html(graph: "Graph") -> str:
    figure, picture = plot(graph, None, None).get_figure(root=True), io.BytesIO()
    assert figure is not None
    figure.savefig(picture, format="png", dpi=90)
    pyplot.close(figure)
    tables = {
        "Edges": _between_series(graph).sort_values("strength", ascending=False),
        "Listed apart": graph.pairs,
        "Identities": graph.identities[["formula", "direction"]],
        "Copies, whose original has their edges": graph.groups,
        "Counters, read as their increase in each step": pd.DataFrame({"series": graph.rates}),
        "Could not be tested": pd.DataFrame(graph.set_aside.items(), columns=["series", "reason"]),
    }
    parts = [
        f"<h4>{title}</h4>" + table.to_html(index=False, max_rows=50, float_format="{:.3g}".format, na_rep="")
        for title, table in tables.items()
        if len(table)
    ]
    image = (
        f'<img alt="The graph" src="data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}">'
    )
    return f"<p>{escape(repr(graph))}</p>{image}{''.join(parts)}"
