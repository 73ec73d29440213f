"""Users' files in and out.

Each name loads its module on first use, so that options and column names cost no import of Polars.
"""

from typing import TYPE_CHECKING

from deciban.lazy import lazy_names

if TYPE_CHECKING:
    from deciban.tables.cells import as_text as as_text
    from deciban.tables.cells import convert as convert
    from deciban.tables.cells import infer_as as infer_as
    from deciban.tables.cells import infer_type as infer_type
    from deciban.tables.destination import check_destination as check_destination
    from deciban.tables.frames import as_frame as as_frame
    from deciban.tables.frames import as_series as as_series
    from deciban.tables.frames import has_names as has_names
    from deciban.tables.names import fold_one as fold_one
    from deciban.tables.names import match_columns as match_columns
    from deciban.tables.options import CellType as CellType
    from deciban.tables.options import ReadOptions as ReadOptions
    from deciban.tables.reading import TableFile as TableFile
    from deciban.tables.reading import read_table as read_table
    from deciban.tables.spellings import Spellings as Spellings
    from deciban.tables.spellings import fold as fold
    from deciban.tables.writing import append_columns as append_columns
    from deciban.tables.writing import write_table as write_table

_NAMES = {
    "cells": ("as_text", "convert", "infer_as", "infer_type"),
    "destination": ("check_destination",),
    "frames": ("as_frame", "as_series", "has_names"),
    "names": ("fold_one", "match_columns"),
    "options": ("CellType", "ReadOptions"),
    "reading": ("TableFile", "read_table"),
    "spellings": ("Spellings", "fold"),
    "writing": ("append_columns", "write_table"),
}
__getattr__ = lazy_names(__name__, _NAMES)
