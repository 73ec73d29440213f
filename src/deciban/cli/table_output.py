"""Rows go to a file, to a pipe as CSV, or to a terminal as a table."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from deciban.files import StrPath
from deciban.views import Block, Table, Text

if TYPE_CHECKING:
    import polars as pl

TableOutput = Annotated[
    Path | None, Parameter(name=["--output", "-o"], help="A .csv, .tsv, .xlsx, .parquet or .jsonl file.")
]
NoFormulaGuard = Annotated[
    bool,
    Parameter(
        name="--no-formula-guard",
        help="In CSV, do not put an apostrophe before text that a spreadsheet would run as a formula.",
    ),
]

_ROWS_SHOWN = 200
_CELL_LENGTH = 80


def output_table(
    batches: "pl.DataFrame | Iterable[pl.DataFrame]",
    path: StrPath | None,
    *,
    inputs: Iterable[StrPath] = (),
    guard_formulas: bool = True,
) -> None:
    """`write_table`, except that a terminal gets a table of the first rows."""
    import polars as pl

    from deciban.tables import write_table

    if path is not None or not sys.stdout.isatty():
        write_table(batches, path, inputs=inputs, guard_formulas=guard_formulas)
        return
    from deciban.views.terminal import print_blocks

    print_blocks(_preview([batches] if isinstance(batches, pl.DataFrame) else batches))


def _preview(batches: "Iterable[pl.DataFrame]") -> list[Block]:
    columns: list[str] = []
    rows: list[list[str]] = []
    align, total = "", 0
    for batch in batches:
        columns, total = batch.columns, total + batch.height
        align = "".join("r" if dtype.is_numeric() else "l" for dtype in batch.dtypes)
        rows += [[_cell(cell) for cell in row] for row in batch.head(_ROWS_SHOWN - len(rows)).rows()]
    blocks: list[Block] = [Table(columns, rows, align=align)]
    if total > len(rows):
        blocks.append(
            Text(f"The first {len(rows)} of {total:,} rows. Give -o FILE to keep them all.", "note")
        )
    return blocks


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1 else f"{value:.10g}"
    text = "" if value is None else str(value)
    return text if len(text) <= _CELL_LENGTH else f"{text[: _CELL_LENGTH - 1]}…"
