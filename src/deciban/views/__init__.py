"""Plain records that a result hands over to be shown in a terminal, a notebook or a page."""

from deciban.views.numbers import decibans, number, percent, plural
from deciban.views.records import Bar, Block, Cell, Facts, Table, Text, Viewable, strict_json

__all__ = [
    "Bar",
    "Block",
    "Cell",
    "Facts",
    "Table",
    "Text",
    "Viewable",
    "decibans",
    "number",
    "percent",
    "plural",
    "strict_json",
]
