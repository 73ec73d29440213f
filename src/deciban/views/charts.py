"""The records that a chart is made of. They are cheap to import: matplotlib loads only to draw.

Numbers may be lists or NumPy arrays. Every string is shown as text, never as markup.
A `colour` is a position in the palette (0 blue, 1 orange, 2 green, …) or GREY.
"""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from deciban.errors import DecibanError, require_extra
from deciban.files import StrPath, atomic_path

Numbers = Collection[Any]
GREY = -1


class Axis(NamedTuple):
    """With `percent`, 0.25 is shown as 25%. With `whole`, ticks stand at whole numbers only."""

    label: str = ""
    limits: tuple[float, float] | None = None
    percent: bool = False
    log: bool = False
    whole: bool = False
    hidden: bool = False


class Line(NamedTuple):
    """A curve. `band` holds a low and a high value for each x."""

    x: Numbers
    y: Numbers
    label: str = ""
    band: tuple[Numbers, Numbers] | None = None
    markers: bool = False
    dashed: bool = False
    thin: bool = False
    colour: int | None = None


class Density(NamedTuple):
    """A curve that is shaded underneath: all the way, or within `interval`."""

    x: Numbers
    y: Numbers
    label: str = ""
    interval: tuple[float, float] | None = None
    colour: int | None = None


class Histogram(NamedTuple):
    """Raw values, in a number of bins or between given edges. `weights` allows counts made elsewhere."""

    values: Numbers
    label: str = ""
    bins: int | Numbers = 40
    weights: Numbers | None = None
    density: bool = False
    colour: int | None = None


class Scatter(NamedTuple):
    """Points. `band` gives each a vertical interval."""

    x: Numbers
    y: Numbers
    label: str = ""
    band: tuple[Numbers, Numbers] | None = None
    colour: int | None = None


class Mark(NamedTuple):
    """A labelled point; or, with only x or only y, a reference line."""

    x: float | None = None
    y: float | None = None
    label: str = ""
    colour: int | None = None


Layer = Line | Density | Histogram | Scatter | Mark


class Plot(NamedTuple):
    """Layers on one pair of axes. Those with a label get a legend."""

    layers: Sequence[Layer]
    title: str = ""
    x: Axis = Axis()
    y: Axis = Axis()


class Bars(NamedTuple):
    """Horizontal bars, from the top down; negative ones are orange. `starts` makes a waterfall."""

    labels: Sequence[str]
    values: Numbers
    title: str = ""
    x: Axis = Axis()
    texts: Sequence[str] | None = None  # written beside each bar; by default, its value
    starts: Numbers | None = None
    band: tuple[Numbers, Numbers] | None = None
    colours: Sequence[int] | None = None


class HeatMap(NamedTuple):
    """Values by (row, column). With `by_row`, as suits a confusion matrix, shades are shares of a row."""

    rows: Sequence[str]
    columns: Sequence[str]
    values: Numbers
    title: str = ""
    row_label: str = ""
    column_label: str = ""
    by_row: bool = False


class Node(NamedTuple):
    """A box in a tree: a figure, what it counts, and the words on the branch that leads to it."""

    figure: str
    label: str = ""
    branch: str = ""
    children: Sequence["Node"] = ()
    colour: int = GREY


class Tree(NamedTuple):
    """Boxes that branch downwards."""

    root: Node
    title: str = ""


Panel = Plot | Bars | HeatMap | Tree


class Panels(NamedTuple):
    """Several charts in a grid. In a page, the grid follows the width of the screen."""

    panels: Sequence[Panel]
    title: str = ""
    columns: int = 2


Chart = Panel | Panels


def picture_format(path: StrPath) -> str:
    """The format that a file's name asks for. Call it before long work, to fail early."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in ("svg", "png"):
        raise DecibanError(f"Cannot tell what kind of picture {path} should be. End it in .svg or .png.")
    require_extra("plot", "matplotlib")
    return suffix


def save_chart(chart: Chart, path: StrPath) -> None:
    """Write an SVG or PNG file, by the name's ending."""
    kind = picture_format(path)
    from deciban.views.drawing import render

    with atomic_path(path) as scratch:
        scratch.write_bytes(render(chart, kind))


def to_svg(chart: Chart, small: bool = False) -> str:
    """The chart as an <svg> element, to stand inside a page. A `small` one suits half its width."""
    require_extra("plot", "matplotlib")
    from deciban.views.drawing import inline_svg

    return inline_svg(chart, small)
