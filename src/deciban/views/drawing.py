"""Chart records as pictures, through matplotlib's objects. Its settings are left as they were found."""

import io
import math
import re
import textwrap
import threading
import warnings
from html import escape
from typing import Any

import matplotlib
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from deciban.views.charts import (
    GREY,
    Axis,
    Bars,
    Chart,
    Density,
    HeatMap,
    Histogram,
    Layer,
    Line,
    Mark,
    Node,
    Numbers,
    Panel,
    Panels,
    Plot,
    Scatter,
    Tree,
)
from deciban.views.numbers import number, percent

_PALETTE = ("#2f81b7", "#dc6b4a", "#3a9b78", "#8e6bbf", "#d1a127", "#c65d94", "#56b4d3", "#7d6449")
_INK, _GREY, _FAINT = "#1f2933", "#7b8794", "#e4e7eb"
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "svg.fonttype": "none",  # text stays text, in whatever script the reader's fonts cover
    "svg.hashsalt": "deciban",  # the same chart gives the same bytes
    "text.color": _INK,
    "axes.labelcolor": _INK,
    "axes.edgecolor": _GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titlepad": 10,
    "grid.color": _FAINT,
    "xtick.color": _GREY,
    "ytick.color": _GREY,
    "xtick.labelcolor": _INK,
    "ytick.labelcolor": _INK,
    "legend.edgecolor": "none",
    "legend.fontsize": 9,
}
_STYLE_LOCK = threading.Lock()
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1b\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_FULL, _SMALL = (6.4, 3.9), (4.4, 2.9)  # inches
_POINTS_AS_SHAPES = 2000  # more are drawn as an image, which keeps an SVG file small
_CELLS_WRITTEN, _CELLS_NAMED = 20, 80


def _text(text: str, longest: int = 200) -> str:
    line = _UNPRINTABLE.sub("�", " ".join(text.split()))
    return line if len(line) <= longest else line[: longest - 1] + "…"


def _wrapped(text: str, width: float) -> str:
    return textwrap.fill(_text(text), int(width))


def _colour(position: int) -> str:
    return _GREY if position == GREY else _PALETTE[position % len(_PALETTE)]


def _floats(values: Numbers) -> Any:
    return np.asarray(values, dtype=float)


def _set_axis(axes: Axes, side: str, axis: Axis) -> None:
    scale = axes.xaxis if side == "x" else axes.yaxis
    if axis.log:
        axes.set(**{f"{side}scale": "log"})
        scale.set_minor_locator(NullLocator())
    else:
        scale.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=axis.whole))
    if axis.limits:
        axes.set(**{f"{side}lim": axis.limits})
    factor, sign = (100, "%") if axis.percent else (1, "")
    scale.set_major_formatter(FuncFormatter(lambda value, _: f"{value * factor:z,.9g}{sign}"))
    scale.set_label_text(_text(axis.label))
    if axis.hidden:
        scale.set_ticks([])
        axes.spines["bottom" if side == "x" else "left"].set_visible(False)


def _mark(axes: Axes, mark: Mark) -> None:
    colour = _INK if mark.colour is None else _colour(mark.colour)
    right = axes.get_xlim()[1]
    x = right if mark.x is None else mark.x
    y = axes.get_ylim()[1] if mark.y is None else mark.y
    if mark.x is None or mark.y is None:
        rule = axes.axhline if mark.x is None else axes.axvline
        rule(y if mark.x is None else x, color=colour, linewidth=0.9, linestyle=":")
    else:
        axes.plot([x], [y], "o", color=colour, markeredgecolor="white", markersize=8, clip_on=False, zorder=5)
    # The label goes to the side that has room. Most curves rise, which leaves a point's left side clear.
    across, up = axes.transAxes.inverted().transform(axes.transData.transform((x, y)))
    leftwards, downwards = across > (0.6 if mark.y is None else 0.24), up > 0.93
    axes.annotate(
        _text(mark.label, 60),
        (x, y),
        (-7 if leftwards else 7, -5 if downwards else 5),
        textcoords="offset points",
        ha="right" if leftwards else "left",
        va="top" if downwards else "bottom",
        color=colour,
        fontsize=9,
        bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.75, "pad": 1},
    )


def _layer(axes: Axes, layer: Line | Density | Histogram | Scatter, colour: str) -> Any:
    """Draw one layer, and return what stands for it in a legend."""
    if isinstance(layer, Histogram):
        values = _floats(layer.values).ravel()
        kept = np.isfinite(values)
        weights = None if layer.weights is None else _floats(layer.weights).ravel()[kept]
        bins = layer.bins if isinstance(layer.bins, int) else _floats(layer.bins)
        counts, edges = np.histogram(values[kept], bins, weights=weights, density=layer.density)
        return axes.stairs(counts, edges, fill=True, color=colour, alpha=0.6)
    x, y = _floats(layer.x), _floats(layer.y)
    if isinstance(layer, Scatter):
        if layer.band:
            axes.vlines(x, *map(_floats, layer.band), color=colour, linewidth=1.2, alpha=0.6)
        many = len(x) > _POINTS_AS_SHAPES
        size, alpha = (2, 0.3) if many else (3, 0.6) if len(x) > 100 else (5.5, 0.9)
        return axes.plot(x, y, "o", color=colour, markersize=size, alpha=alpha, mew=0, rasterized=many)[0]
    if isinstance(layer, Density):
        low, high = layer.interval or (-math.inf, math.inf)
        area = axes.fill_between(x, y, where=(low <= x) & (x <= high), color=colour, alpha=0.22, linewidth=0)
        area.sticky_edges.y.append(0)
        return axes.plot(x, y, color=colour, linewidth=2)[0]
    if layer.band:
        axes.fill_between(x, _floats(layer.band[0]), _floats(layer.band[1]), color=colour, alpha=0.18, lw=0)
    form = ("o" if layer.markers else "") + ("--" if layer.dashed else "-")
    width = 0.7 if layer.thin else 1.3 if layer.dashed else 2
    return axes.plot(x, y, form, color=colour, linewidth=width, markersize=4.5)[0]


def _plot(axes: Axes, plot: Plot) -> None:
    layers = [layer for layer in plot.layers if not isinstance(layer, Mark)]
    unpainted = iter(range(len(layers)))
    legend: list[tuple[Any, Layer]] = []
    for layer in layers:
        handle = _layer(axes, layer, _colour(next(unpainted) if layer.colour is None else layer.colour))
        if layer.label:
            legend.append((handle, layer))
    _set_axis(axes, "x", plot.x)
    _set_axis(axes, "y", plot.y)
    for mark in plot.layers:
        if isinstance(mark, Mark):
            _mark(axes, mark)
    axes.grid(True)
    if legend:
        axes.legend([handle for handle, _ in legend], [_text(layer.label, 48) for _, layer in legend])


def _bars(axes: Axes, bars: Bars) -> None:
    values = _floats(bars.values)
    starts = np.zeros(len(values)) if bars.starts is None else _floats(bars.starts)
    lengths = np.where(np.isfinite(values), values, 0)
    places, ends = np.arange(len(values)), starts + lengths
    colours = [_colour(at) for at in bars.colours or [int(value < 0) for value in values]]
    axes.barh(places, lengths, left=starts, height=0.66, color=colours)
    outer = np.maximum(starts, ends)
    if bars.starts is not None:
        axes.vlines(ends[:-1], places[:-1] + 0.33, places[1:] - 0.33, color=_GREY, linewidth=0.8)
    if bars.band:
        axes.hlines(places, *map(_floats, bars.band), color=_INK, linewidth=1.2)
        outer = np.fmax(outer, _floats(bars.band[1]))
    texts = bars.texts or list(map(percent if bars.x.percent else number, values))
    for place, end, text in zip(places, outer, texts, strict=True):
        axes.annotate(_text(text), (end, place), (5, 0), textcoords="offset points", va="center", fontsize=9)
    axes.use_sticky_edges = bars.starts is None
    axes.axvline(0, color=_GREY, linewidth=0.9)
    axes.set_yticks(places, [_text(label, 30) for label in bars.labels])
    axes.set_ylim(len(values) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(True, axis="x")
    _set_axis(axes, "x", bars.x)


def _heat_map(axes: Axes, heat: HeatMap) -> None:
    values = _floats(heat.values).reshape(len(heat.rows), len(heat.columns))
    sizes = np.nan_to_num(np.abs(values))
    whole = sizes.sum(axis=1, keepdims=True) if heat.by_row else sizes.max(initial=0)
    shades = np.sign(values) * sizes / np.where(whole > 0, whole, 1)
    palette, least = ("RdBu", -1) if (values < 0).any() else ("Blues", 0)
    axes.imshow(shades, cmap=palette, vmin=least, vmax=1, aspect="auto", interpolation="nearest")
    longest = max(values.shape)
    size = 10 if longest <= 8 else 8 if longest <= 14 else 6.5
    if longest <= _CELLS_WRITTEN:
        for row, column in np.argwhere(sizes > 0):
            ink = "white" if abs(shades[row, column]) > 0.55 else _INK
            axes.text(column, row, number(values[row, column], 3), ha="center", va="center", c=ink, size=size)
    every = math.ceil(longest / _CELLS_NAMED)
    rows, columns = ([_text(name, 24) for name in names[::every]] for names in (heat.rows, heat.columns))
    turn: dict[str, Any] = {}
    if len(columns) * max(map(len, columns)) > 44:
        turn = {"rotation": 45 if longest <= _CELLS_WRITTEN else 90, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(0, len(heat.columns), every), columns, size=size, **turn)
    axes.set_yticks(range(0, len(heat.rows), every), rows, size=size)
    axes.set(xlabel=_text(heat.column_label), ylabel=_text(heat.row_label))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _depth(node: Node) -> int:
    return 1 + max(map(_depth, node.children), default=0)


def _leaves(node: Node) -> int:
    return sum(map(_leaves, node.children)) or 1


def _branches(axes: Axes, node: Node, left: int, depth: int) -> float:
    """Draw a node above its leaves, the first of which stands at `left`. Return where the node stands."""
    below = []
    for child in node.children:
        below.append(_branches(axes, child, left, depth + 1))
        left += _leaves(child)
    x = (below[0] + below[-1]) / 2 if below else left
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 1.5}
    for child, end in zip(node.children, below, strict=True):
        axes.plot([x, x, end, end], np.add(depth, [0.25, 0.42, 0.42, 0.75]), color=_GREY, linewidth=1)
        if child.branch:
            axes.text(end, depth + 0.59, _text(child.branch), ha="center", va="center", size=8, bbox=backing)
    colour = _colour(node.colour)
    corners = [x - 0.45, x + 0.45, x + 0.45, x - 0.45], np.add(depth, [-0.25, -0.25, 0.25, 0.25])
    axes.fill(*corners, facecolor=to_rgba(colour, 0.1 if node.colour == GREY else 0.22), edgecolor=colour)
    axes.text(x, depth - 0.09, _text(node.figure), ha="center", va="center", size=12, weight="bold")
    axes.text(x, depth + 0.12, _text(node.label, 22), ha="center", va="center", size=8.5)
    return x


def _tree(axes: Axes, tree: Tree) -> None:
    _branches(axes, tree.root, 0, 0)
    axes.set(xlim=(-0.5, _leaves(tree.root) - 0.5), ylim=(_depth(tree.root) - 0.7, -0.3))
    axes.set_axis_off()


def _size(panel: Panel, small: bool) -> tuple[float, float]:
    width, height = _SMALL if small else _FULL
    if isinstance(panel, Bars):
        return width, min(60, 1.3 + 0.32 * len(panel.labels))
    if isinstance(panel, HeatMap):
        return max(width, min(11, 2 + 0.3 * len(panel.columns))), min(10.5, 2.8 + 0.27 * len(panel.rows))
    if isinstance(panel, Tree):
        return max(_FULL[0], 1.5 * _leaves(panel.root)), 0.2 + 1.2 * _depth(panel.root)
    return width, height


def _draw(axes: Axes, panel: Panel) -> None:
    if isinstance(panel, Plot):
        _plot(axes, panel)
    elif isinstance(panel, Bars):
        _bars(axes, panel)
    elif isinstance(panel, Tree):
        _tree(axes, panel)
    elif panel.rows and panel.columns:
        _heat_map(axes, panel)


def _figure(chart: Chart, small: bool) -> Figure:
    grid = chart if isinstance(chart, Panels) else Panels([chart], chart.title)
    columns = max(1, min(grid.columns, len(grid.panels)))
    sizes = [_size(panel, small or columns > 1) for panel in grid.panels] or [_SMALL]
    width = max(size[0] for size in sizes)
    heights = [max(size[1] for size in sizes[at : at + columns]) for at in range(0, len(sizes), columns)]
    figure = Figure((width * columns, sum(heights)), layout="constrained")
    figure.set_layout_engine("constrained", w_pad=0.1, h_pad=0.1)
    cells = figure.add_gridspec(len(heights), columns, height_ratios=heights)
    for place, panel in enumerate(grid.panels):
        axes = figure.add_subplot(cells[place])
        _draw(axes, panel)
        if panel is not chart:
            axes.set_title(_wrapped(panel.title, width * 8.5))
    if grid.title:
        title = _wrapped(grid.title, width * columns * 10)
        figure.suptitle(title, x=0.1 / (width * columns), ha="left", size=11, weight="bold")
    return figure


def render(chart: Chart, kind: str, small: bool = False) -> bytes:
    """The bytes of an "svg" or "png" file."""
    picture = io.BytesIO()
    with _STYLE_LOCK, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        if kind == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        metadata = dict.fromkeys(("Date", "Creator", "Format", "Type") if kind == "svg" else ("Software",))
        _figure(chart, small).savefig(picture, format=kind, dpi=160, metadata=metadata)
    return picture.getvalue()


def inline_svg(chart: Chart, small: bool) -> str:
    document = render(chart, "svg", small).decode()
    # matplotlib numbers its groups from 1 in every picture, and a page's ids must differ.
    element = re.sub(r'<g id="[^"]*"', "<g", document[document.index("<svg") :])
    return element.replace("<svg", f'<svg role="img" aria-label="{escape(_text(chart.title))}"', 1)
