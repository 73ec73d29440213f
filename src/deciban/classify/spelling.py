"""Cells and bins in words, for explanations and reports."""

import calendar
import math
from itertools import pairwise

import numpy as np

from deciban.classify.layout import Aspect, Column
from deciban.classify.levels import aspect_of
from deciban.classify.rows import Rows
from deciban.classify.strings import Strings

MISSING = "(missing)"


def _spell_number(value: float, column: Column, aspect: Aspect, digits: int) -> str:
    if aspect == "weekday":
        return calendar.day_name[int(value)]
    if aspect == "month":
        return calendar.month_name[int(value)]
    if column.role == "date" and not aspect:
        return str(np.datetime64(int(value), "s")).replace("T", " ").removesuffix(" 00:00:00")
    return f"{value:.{digits}g}"


def spell_cell(column: Column, rows: Rows, row: int, aspect: Aspect = "") -> str:
    cells = rows.cells[column.name]
    if isinstance(cells, Strings):
        return cells.value(cells.codes[row]).strip() or MISSING
    value = float(aspect_of(rows.numbers(column.name)[row : row + 1], aspect)[0]) + 0.0  # never -0
    return MISSING if math.isnan(value) else _spell_number(value, column, aspect, 12)


def spell_bins(edges: tuple[float, ...], column: Column, aspect: Aspect) -> list[str]:
    """A name for each bin, and last for a gap."""
    if not edges:
        return ["(present)", MISSING]
    if aspect:  # whole numbers, with the edges between them
        lowest, highest = {"weekday": (0, 6), "hour": (0, 23), "month": (1, 12)}[aspect]
        starts = [lowest, *map(math.ceil, edges)]
        spans = zip(starts, [*(start - 1 for start in starts[1:]), highest], strict=True)
        names = [dict.fromkeys(_spell_number(end, column, aspect, 6) for end in span) for span in spans]
        return [*map(" to ".join, names), MISSING]
    spelt = [_spell_number(edge, column, aspect, 7) for edge in edges]
    middle = [f"{low} to {high}" for low, high in pairwise(spelt)]
    return [f"under {spelt[0]}", *middle, f"{spelt[-1]} or more", MISSING]
