"""Blocks and charts as one self-contained HTML report."""

from collections.abc import Iterable
from importlib.resources import files
from typing import Any, NamedTuple

from deciban.errors import require_extra
from deciban.files import StrPath, atomic_path
from deciban.views.charts import Chart, Panels, to_svg
from deciban.views.records import Bar, Block, Facts, Table, Text


class Heading(NamedTuple):
    """The start of a section. A page with three or more gets a table of contents."""

    text: str


Part = Block | Chart | Heading


def _prepared(part: Part) -> tuple[str, Any]:
    """What kind of part this is, and what the template needs to show it."""
    if isinstance(part, Heading | Text | Table | Facts):
        return type(part).__name__, part
    if isinstance(part, Panels):
        small = part.columns > 1
        return "Charts", (part.title, [to_svg(panel, small) for panel in part.panels])
    return "Charts", ("", [to_svg(part)])


def to_page(title: str, parts: Iterable[Part]) -> str:
    """The page as text. It holds no script, and loads nothing."""
    require_extra("plot", "jinja2")
    from jinja2 import Environment, StrictUndefined

    from deciban.views.terminal import harmless

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["text"] = harmless
    environment.tests["bar"] = lambda cell: isinstance(cell, Bar)
    template = environment.from_string(files("deciban.views").joinpath("page.html").read_text("utf-8"))
    prepared = [_prepared(part) for part in parts]
    headings = [(place, part.text) for place, (kind, part) in enumerate(prepared) if kind == "Heading"]
    return template.render(title=title, parts=prepared, headings=headings)


def write_page(path: StrPath, title: str, blocks_and_charts: Iterable[Part]) -> None:
    """Write a report of a result's `view()`, with any charts and `Heading`s between its blocks."""
    page = to_page(title, blocks_and_charts)
    with atomic_path(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")
