"""Cells in Python's usual spellings, read without a data frame.

A frame costs about half a millisecond a column, however few its rows. Each reader here gives what the
tables' reader would, or None to leave the column to it.
"""

import re
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from deciban.classify.arrays import Floats
from deciban.classify.layout import Role
from deciban.classify.rows import Cells
from deciban.classify.strings import Strings

_FEW_CELLS = 1500  # for more, a frame is quicker
_NUMBERS = frozenset([int, float, np.int64, np.float64])
_ANY_NUMBERS = _NUMBERS | {np.float32, Decimal}
_WORDS = _NUMBERS | {str, np.str_}
_EPOCH = datetime(1970, 1, 1)
_MOMENT = re.compile(r"(?:19|20)\d\d-\d\d-\d\d(?:[ T](?:[01]\d|2[0-3]):\d\d(?::\d\d)?)?", re.ASCII)
_TRUTHS: dict[object, str] = {None: ""}
_TRUTHS |= dict.fromkeys([True, "true", "yes"], "true") | dict.fromkeys([False, "false", "no"], "false")
_EXACT_INTEGERS = 2**53


def typed_numbers(cells: Any) -> Floats | None:
    """A column whose data type is one of numbers. It may share the user's memory."""
    if type(cells) is not np.ndarray:
        if isinstance(cells, pl.Series):
            if type(cells.dtype) not in (pl.Float64, pl.Float32, pl.Int64, pl.Int32):
                return None
        elif not (hasattr(cells, "iloc") and isinstance(cells.dtype, np.dtype)):
            return None
        cells = cells.to_numpy()
    return np.ascontiguousarray(cells, np.float64) if cells.dtype.kind in "fiu" else None


def read_plain(role: Role, cells: Any) -> Cells | None:
    if role == "number" and (numbers := typed_numbers(cells)) is not None:
        return numbers
    if len(cells) > _FEW_CELLS or (values := _as_list(cells)) is None:
        return None
    types = set(map(type, values)) - {type(None)}
    with suppress(OverflowError, ValueError):  # too large a number, no such day, or half a surrogate pair
        if role == "number":
            return np.array(values, np.float64) if types <= _NUMBERS else None
        if role == "date":
            return np.array(list(map(_seconds, values)), np.float64) if len(types) <= 1 else None
        if role == "boolean":
            known = types <= {bool, str} and _TRUTHS.keys() >= set(values)
            return Strings.of([_TRUTHS[cell] for cell in values]) if known else None
        return _strings(values) if types <= _WORDS else None
    return None


def number_cells(cells: Any) -> list[int]:
    """Where a column of Python objects has numbers."""
    mixed = isinstance(cells, list | tuple) or (isinstance(cells.dtype, np.dtype) and cells.dtype.kind == "O")
    if not mixed or not {str} < (types := set(map(type, cells))) or types.isdisjoint(_ANY_NUMBERS):
        return []
    return [
        row
        for row, cell in enumerate(cells)
        if type(cell) in _ANY_NUMBERS and cell == cell and abs(cell) < 1e308
    ]


def _as_list(cells: Any) -> list[Any] | tuple[Any, ...] | None:
    if isinstance(cells, list | tuple):
        return cells
    if isinstance(cells, pl.Series):
        return cells.to_list()
    # NumPy gives its finest moments and its spans of time as integers.
    return None if isinstance(cells, np.ndarray) and cells.dtype.kind in "Mm" else cells.tolist()


def _seconds(cell: Any) -> float | None:
    if type(cell) is str and _MOMENT.fullmatch(cell):
        cell = datetime.fromisoformat(cell)
    elif type(cell) is date:
        cell = datetime(cell.year, cell.month, cell.day)
    if isinstance(cell, datetime) and cell.tzinfo is None and cell == cell:
        return (datetime.combine(cell.date(), cell.time()) - _EPOCH).total_seconds()
    if cell is not None:
        raise ValueError(cell)
    return None


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        if not cell.endswith(".0") and (cell.isascii() or cell.encode()):
            return cell
    elif cell is None or cell != cell:
        return ""
    elif abs(cell) < _EXACT_INTEGERS and cell % 1 == 0 and str(cell) != "-0.0":
        return str(int(cell))
    raise ValueError(cell)


def _strings(values: list[Any] | tuple[Any, ...]) -> Strings:
    places = {cell: at for at, cell in enumerate(dict.fromkeys(values))}
    distinct = Strings.of(list(map(_text, places)))
    if len(places) == len(values):
        return distinct
    return distinct[np.fromiter(map(places.__getitem__, values), np.int64, len(values))]
