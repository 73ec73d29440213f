"""A directed graph of boxes with bars, laid out by Graphviz."""

from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple

from deciban.errors import DecibanError, require_extra
from deciban.files import StrPath, atomic_path
from deciban.views.numbers import percent
from deciban.views.terminal import harmless

_BAR_WIDTH = 60
_MOST_BARS = 12
_LONGEST_LABEL = 60
_LARGEST_PNG = 80  # inches a side


class Box(NamedTuple):
    """A title over named shares. A `mark`, such as "observed", also sets the box apart by colour."""

    title: str
    bars: Sequence[tuple[str, float]]
    mark: str = ""


def _text(text: str) -> str:
    short = text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"
    return escape(harmless(short), quote=False).replace("\\", "\\\\").replace("]", "&#93;") + " "


def _bar(share: float, colour: str) -> str:
    filled = round(share * _BAR_WIDTH)
    cells = "".join(
        f'<TD FIXEDSIZE="TRUE" WIDTH="{width}" HEIGHT="9" BGCOLOR="{fill}"></TD>'
        for width, fill in ((filled, colour), (_BAR_WIDTH - filled, "#edf0f3"))
        if width
    )
    return f'<TABLE BORDER="0" CELLSPACING="0" CELLPADDING="0"><TR>{cells}</TR></TABLE>'


def _label(box: Box) -> str:
    colour, tint = ("#dc6b4a", "#fbe3da") if box.mark else ("#2f81b7", "#dcebf5")
    bars = list(box.bars)
    if len(bars) > _MOST_BARS:
        bars.sort(key=lambda bar: -bar[1])
        rest = bars[_MOST_BARS - 1 :]
        bars[_MOST_BARS - 1 :] = [(f"{len(rest)} others", sum(share for _, share in rest))]
    rows = "".join(
        f'<TR><TD ALIGN="LEFT">{_text(name)}</TD><TD>{_bar(share, colour)}</TD>'
        f'<TD ALIGN="RIGHT">{_text(percent(share))}</TD></TR>'
        for name, share in bars
    )
    title = f"<B>{_text(box.title)}</B>{_text(f' ({box.mark})') if box.mark else ''}"
    return (
        f'<<TABLE BORDER="1" COLOR="{colour}" CELLBORDER="0" CELLSPACING="0" CELLPADDING="3" BGCOLOR="white">'
        f'<TR><TD COLSPAN="3" BGCOLOR="{tint}">{title}</TD></TR>{rows}</TABLE>>'
    )


def save_graph(boxes: Sequence[Box], arcs: Sequence[tuple[int, int]], path: StrPath) -> None:
    """Write an SVG or PNG file, by the name's ending. Arcs join places in `boxes`."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in ("svg", "png"):
        raise DecibanError(f"Cannot tell what kind of picture {path} should be. End it in .svg or .png.")
    require_extra("plot", "pygraphviz")
    import pygraphviz

    graph = pygraphviz.AGraph(directed=True, pad="0.2", nodesep="0.3", ranksep="0.45", nslimit="5")
    if kind == "png":
        graph.graph_attr.update(dpi="120", size=str(_LARGEST_PNG))
    graph.node_attr.update(shape="plain", fontname="Helvetica", fontsize="11")
    graph.edge_attr.update(color="#66717c", arrowsize="0.8")
    for place, box in enumerate(boxes):
        graph.add_node(place, label=_label(box))
    graph.add_edges_from(arcs)
    graph.layout("dot")
    with atomic_path(path) as scratch:
        scratch.write_bytes(graph.draw(format=kind))
