"""`graph.plot()`: a few series as boxes from causes to effects, and many on a ring. Names stay text."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path
from matplotlib.transforms import Bbox

from tcdf.discovery.labels import Label, labels
from tcdf.discovery.placement import bend, columns, on_arc, ring
from tcdf.errors import InputError, suggestion
from tcdf.wording import shown

if TYPE_CHECKING:
    from tcdf.discovery.graph import Graph

COLOURS = {1: "#1f6fb2", -1: "#c8442f", 0: "#7a4fa3"}
_MEANINGS = {1: "raises", -1: "lowers", 0: "raises or lowers, by its level"}
_GREY = "#8a949e"
_PAIRS: dict[str, tuple[Any, str]] = {
    "undirected": ("--", "related, direction unknown"),
    "confounded": (":", "share a hidden cause"),
    "copy": ("-.", "near-copies"),
}
# Seen on service metrics: past either count, arrows between columns run through boxes and labels.
_MOST_IN_COLUMNS, _MOST_LABELLED = 16, 24
# A ring 10 inches across has room for this many names in type of 7 points, and its lines can be followed.
_MOST_ON_RING, _MOST_LINES = 100, 200


def plot(graph: "Graph", axes: Axes | None, around: str | None) -> Axes:
    edges, pairs = graph.edges.query("cause != effect"), graph.pairs
    if around is not None:
        if around not in graph.series:
            raise InputError(f"The graph has no series {around!r}.{suggestion(around, graph.series)}")
        edges = edges[(edges[["cause", "effect"]] == around).any(axis=1)]
        pairs = pairs[(pairs[["first", "second"]] == around).any(axis=1)]
    count = len(edges) + len(pairs)
    edges, pairs, names = _strongest(edges, pairs)
    drawn = len(edges) + len(pairs)
    small = len(names) <= _MOST_IN_COLUMNS and drawn <= _MOST_LABELLED
    every = labels(graph.series)
    axes = (_in_columns if small else _on_ring)(axes, edges, pairs, {name: every[name] for name in names})
    if drawn < count:
        axes.set_title(f"The strongest {drawn} of {count} edges and pairs. Pass around= for one series.")
    if count:
        _legend(axes, edges, pairs)
    else:
        axes.set_title("No edges between series")
    axes.set_axis_off()
    return axes


def _strongest(edges: pd.DataFrame, pairs: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """As many as a picture has room for, edges before pairs, and the series that they join."""
    names: set[str] = set()
    kept: list[pd.DataFrame] = []
    for table, ends in ((edges, ["cause", "effect"]), (pairs, ["first", "second"])):
        room, rows = _MOST_LINES - sum(map(len, kept)), list[int]()
        ranked = table.sort_values("strength", ascending=False, kind="stable")
        for row, both in enumerate(ranked[ends].to_numpy()):
            if len(rows) < room and len(joined := names.union(both)) <= _MOST_ON_RING:
                names = joined
                rows.append(row)
        kept.append(ranked.iloc[rows])
    return kept[0], kept[1], sorted(names)


def _lines(edges: pd.DataFrame, pairs: pd.DataFrame) -> Iterator[tuple[str, str, str, dict[str, Any]]]:
    """Each line's ends, label and style, in the order of drawing: the strongest edge lies on top."""
    for pair in pairs.itertuples():
        style = {"arrowstyle": "-", "color": _GREY, "linestyle": _PAIRS[pair.kind][0], "linewidth": 0.9}
        yield pair.first, pair.second, "", style
    for edge in edges[::-1].itertuples():
        style = {"arrowstyle": "-|>", "color": COLOURS[edge.sign], "linewidth": 0.5 + 2.2 * edge.strength}
        yield edge.cause, edge.effect, f"lag {edge.lag}" if edge.lag else "", style


def _new_axes(width: float, height: float) -> Axes:
    return pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()


def _in_columns(
    axes: Axes | None, edges: pd.DataFrame, pairs: pd.DataFrame, names: Mapping[str, Label]
) -> Axes:
    places = columns(edges, pairs)
    per_column = np.bincount([int(column) for column, _ in places.values()], minlength=1)
    longest = max((len(line) for label in names.values() for line in label.lines()), default=0)
    axes = axes or _new_axes(max(6, (1 + 0.085 * longest) * len(per_column)), 2 + 0.9 * per_column.max())
    box = {"boxstyle": "round,pad=0.35", "facecolor": "#f3f5f7", "edgecolor": _GREY}
    words: dict[str, Any] = {"ha": "center", "va": "center", "bbox": box, "parse_math": False}
    boxes, halves = {}, {}
    for name, place in places.items():
        # An arrow can end only at a box that is drawn before it, so each box is drawn again over the arrows.
        boxes[name] = axes.text(*place, "\n".join(names[name].lines()), zorder=4, **words).get_bbox_patch()
        again = axes.text(*place, "\n".join(names[name].lines()), zorder=7, **words)
        halves[name] = np.array(again.get_window_extent().size) / 2 + 0.1 * axes.figure.dpi

    axes.set(xlim=(-0.5, len(per_column) - 0.5), ylim=(1, 0))

    def on_screen(*chosen: str) -> Any:
        return axes.transData.transform(np.reshape([places[name] for name in chosen], (-1, 2)))

    def middle(start: str, end: str, share: float, renderer: Any) -> Bbox:
        return Bbox([on_arc(on_screen(start, end), share, 0.55)] * 2)

    backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    for start, end, label, style in _lines(edges, pairs):
        others = [name for name in places if name not in (start, end)]
        sizes = np.reshape([halves[name] for name in others], (-1, 2))
        share = bend(on_screen(start, end), on_screen(*others), sizes)
        ends = {"patchA": boxes[start], "patchB": boxes[end], "connectionstyle": f"arc3,rad={share}"}
        axes.annotate("", places[end], places[start], arrowprops=ends | style, zorder=5)
        if label:
            words = {"color": style["color"], "size": 8, "ha": "center", "va": "center", "bbox": backing}
            axes.annotate(label, (0, 0), xycoords=partial(middle, start, end, share), zorder=6, **words)
    return axes


def _on_ring(axes: Axes | None, edges: pd.DataFrame, pairs: pd.DataFrame, names: Mapping[str, Label]) -> Axes:
    """Names point outwards and lines stay inside, so that nothing covers a name however dense the graph."""
    axes, angles = axes or _new_axes(10, 10.4), ring(edges, names)
    places = {name: np.array([np.cos(angle), np.sin(angle)]) for name, angle in angles.items()}
    size = 9 if len(names) <= _MOST_ON_RING / 2 else 7
    for name, (x, y) in places.items():
        turn: dict[str, Any] = {
            "rotation": np.degrees(angles[name]) + 180 * (x < 0),
            "ha": "right" if x < 0 else "left",
        }
        words: dict[str, Any] = {"va": "center", "rotation_mode": "anchor", "size": size, "parse_math": False}
        axes.text(1.04 * x, 1.04 * y, shown(" ".join(filter(None, names[name]))), **turn, **words)
    xs, ys = np.transpose(list(places.values()))
    axes.scatter(xs, ys, s=14, color="#39424e", zorder=3)
    for start, end, _, style in _lines(edges, pairs):
        first, last = places[start], places[end]
        # Long lines bend further in, and each bends to its right, so that opposite edges lie apart.
        inwards = (first + last) / 2 * (0.8 - 0.35 * np.linalg.norm(last - first))
        bend = inwards + 0.04 * (last - first)[::-1] * [1, -1]
        curve = Path([0.985 * first, bend, 0.98 * last], [Path.MOVETO, Path.CURVE3, Path.CURVE3])
        axes.add_patch(FancyArrowPatch(path=curve, mutation_scale=11, alpha=0.75, **style))
    # A letter is about 0.6 of its size wide, and the whole picture 720 points.
    longest = max(len(text.get_text()) for text in axes.texts) * 0.6 * size
    reach = 1.04 / (1 - min(longest / 360, 0.6))
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    return axes


def _legend(axes: Axes, edges: pd.DataFrame, pairs: pd.DataFrame) -> None:
    signs, kinds = set(edges["sign"]), set(pairs["kind"])
    keys: list[tuple[str, Any, str]] = [
        (COLOURS[sign], "-", meaning) for sign, meaning in _MEANINGS.items() if sign in signs
    ]
    keys += [(_GREY, *key) for kind, key in _PAIRS.items() if kind in kinds]
    axes.legend(
        [Line2D([], [], color=colour, linestyle=dash) for colour, dash, _ in keys],
        [meaning for *_, meaning in keys],
        title="An arrow runs from cause to effect. A wider one is stronger.",
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=3,
        frameon=False,
        fontsize=9,
        title_fontsize=9,
    )
