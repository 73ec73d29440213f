"""A column of JSON cells, read for its role.

A data frame costs about a millisecond a column, however few its rows. So cells in the usual JSON spellings
are read directly, and only the others go through the tables' reader.
"""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import compress
from typing import Any

import numpy as np

from deciban.classify.frames import Piece
from deciban.classify.layout import Column
from deciban.classify.rows import Cells
from deciban.classify.strings import Strings
from deciban.tables import as_frame

_EPOCH = datetime(1970, 1, 1)
_MOMENT = re.compile(r"(?:19|20)\d\d-\d\d-\d\d(?:[ T](?:[01]\d|2[0-3]):\d\d(?::\d\d)?)?", re.ASCII)
_TRUTHS = {
    None: "",
    True: "true",
    "true": "true",
    "yes": "true",
    False: "false",
    "false": "false",
    "no": "false",
}


def read_cells(column: Column, cells: list[Any]) -> Cells:
    found = _read_directly(column, cells)
    if found is None:
        return _read_mixed_numbers(column, cells) if column.role == "number" else _read_as_file(column, cells)
    return replace(found, exact=True) if column.exact and isinstance(found, Strings) else found


def _read_as_file(column: Column, cells: list[Any]) -> Cells:
    return Piece(as_frame({column.name: cells})).cells(column, column.name)


def _read_mixed_numbers(column: Column, cells: list[Any]) -> Cells:
    """JSON numbers never become text: beside "2,5", the reader would take 1.234 for 1234."""
    plain = [type(cell) in (int, float) for cell in cells]
    others = [None if is_plain else cell for cell, is_plain in zip(cells, plain, strict=True)]
    numbers = np.array(_read_as_file(column, others), np.float64)
    numbers[plain] = [cell + 0.0 for cell in compress(cells, plain)]
    return numbers


def _read_directly(column: Column, cells: list[Any]) -> Cells | None:
    types = set(map(type, cells)) - {type(None)}
    if column.role == "number":
        return np.array(cells, np.float64) + 0.0 if types <= {int, float} else None  # one spelling of zero
    if column.role == "date":
        if types <= {str} and all(cell is None or _MOMENT.fullmatch(cell) for cell in cells):
            with suppress(ValueError):  # no such day
                seconds = [cell and (datetime.fromisoformat(cell) - _EPOCH).total_seconds() for cell in cells]
                return np.array(seconds, np.float64)
        return None
    if column.role == "boolean":
        known = types <= {bool, str} and _TRUTHS.keys() >= set(cells)
        return Strings.of([_TRUTHS[cell] for cell in cells]) if known else None
    if not types <= {str, int}:
        return None
    texts = ["" if cell is None else str(cell) for cell in cells]
    return None if any(text.endswith(".0") for text in texts) else Strings.of(texts)
