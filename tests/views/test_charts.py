import math
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from deciban import DecibanError
from deciban.views import charts
from deciban.views.charts import Axis, Bars, HeatMap, Line, Mark, Node, Panels, Plot, Tree, save_chart, to_svg

NAME, SHOWN = "_$5 <i> $\\x\x07", "_$5 <i> $\\x�"
X = np.linspace(0.1, 1, 10)
LAYERS = [
    Line(X, X, NAME, band=(X / 2, X), markers=True),
    charts.Density(X, X, NAME, (0.2, 0.5)),
    charts.Histogram([0.2, 0.3, math.nan], NAME, bins=3),
    charts.Scatter(X, X, NAME, band=(X / 2, X)),
    *(Mark(0.5, 0.5, NAME), Mark(x=0.5, label=NAME), Mark(y=0.5, label=NAME)),
]

pytestmark = pytest.mark.filterwarnings("error")


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")]


@pytest.mark.parametrize(
    ("chart", "names", "figure"),
    [
        (Plot(LAYERS, NAME, Axis(NAME, log=True), Axis(NAME, percent=True)), 10, "100%"),
        (Bars([NAME, "退款"], [-math.inf, 1234], NAME, band=([0, 1], [0, 1300])), 2, "1,234"),
        (HeatMap([NAME, "b"], [NAME], [[17], [0]], NAME, NAME, NAME, by_row=True), 5, "17"),
        (Tree(Node(NAME, NAME, children=[Node("99", NAME, NAME)]), NAME), 5, "99"),
        (Panels([Plot([], NAME), Bars([], []), HeatMap([], [], [], "empty")], NAME), 2, "empty"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_names_stay_text(chart, names, figure):
    shown = texts(to_svg(chart))
    assert shown.count(SHOWN) == names
    assert figure in shown


def test_files_are_reproducible_and_settings_untouched(tmp_path):
    chart, before = Bars(["a"], [1]), matplotlib.rcParams.copy()
    for name in ("one.svg", "picture.PNG"):
        save_chart(chart, tmp_path / name)
    assert matplotlib.rcParams.copy() == before
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True}):
        save_chart(chart, tmp_path / "two.svg")
    assert (tmp_path / "one.svg").read_bytes() == (tmp_path / "two.svg").read_bytes()
    assert (tmp_path / "picture.PNG").read_bytes().startswith(b"\x89PNG")


def test_many_points_make_a_small_file():
    x, y = np.random.default_rng(0).normal(size=(2, 50_000))
    assert len(to_svg(Plot([charts.Scatter(x, y)]))) < 500_000


@pytest.mark.parametrize(("name", "message"), [("a.pdf", ".svg or .png"), ("no/a.svg", "Cannot write")])
def test_bad_destinations(name, message, tmp_path):
    with pytest.raises(DecibanError, match=message):
        save_chart(Bars(["a"], [1]), tmp_path / name)
    assert not list(tmp_path.iterdir())
