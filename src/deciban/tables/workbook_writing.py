"""Write an Excel workbook in which text is always text."""

import math
import tempfile
from collections.abc import Callable, Iterable
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl
import xlsxwriter

from deciban.errors import DecibanError

MAX_ROWS = 1_048_575  # under the header
MAX_COLUMNS = 16_384
MAX_CELL_LENGTH = 32_767
_EXACT_DIGITS = 10**15
_FIRST_DAY = date(1900, 3, 1).toordinal()  # Excel's calendar is wrong before it
_CURE = "Write .csv or .parquet instead."

Writer = Callable[[int, int, Any], object]


def write_workbook(frames: Iterable[pl.DataFrame], path: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="deciban-") as folder, path.open("wb") as file:
        book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        sheet = _Sheet(book)
        try:
            for frame in frames:
                sheet.append(frame)
        except BaseException:
            sheet.abandon()
            raise
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise OSError(str(error)) from error


class _Sheet:
    def __init__(self, book: Any) -> None:
        self._book = book
        self._sheet = book.add_worksheet()
        self._rows = 0
        # The text format keeps a cell from turning into a formula or a number when someone edits it.
        self._text_format = book.add_format({"num_format": "@"})

    def abandon(self) -> None:
        self._sheet.row_data_fh.close()

    def append(self, frame: pl.DataFrame) -> None:
        if self._rows == 0:
            self._check(pl.DataFrame({"header": frame.columns}, {"header": pl.String}), frame.width)
            for column, name in enumerate(frame.columns):
                self._text(0, column, name)
            self._sheet.freeze_panes(1, 0)
            self._rows = 1
        if self._rows - 1 + frame.height > MAX_ROWS:
            raise DecibanError(f"An Excel sheet holds {MAX_ROWS:,} rows, and this table has more. {_CURE}")
        self._check(frame, frame.width)
        writers = [self._writer(dtype) for dtype in frame.dtypes]
        for row, cells in enumerate(frame.iter_rows(), self._rows):
            for column, cell in enumerate(cells):
                if cell is not None:
                    writers[column](row, column, cell)
        self._rows += frame.height

    def _check(self, frame: pl.DataFrame, width: int) -> None:
        if width > MAX_COLUMNS:
            raise DecibanError(f"An Excel sheet holds {MAX_COLUMNS:,} columns, not {width:,}. {_CURE}")
        for column in frame.iter_columns():
            if column.dtype == pl.String:
                for row in (column.str.len_bytes() > MAX_CELL_LENGTH).arg_true():
                    if (length := len(column[row].encode("utf-16-le")) // 2) > MAX_CELL_LENGTH:
                        raise DecibanError(
                            f"An Excel cell holds {MAX_CELL_LENGTH:,} characters, but {column.name!r} has "
                            f"{length:,} in row {self._rows + row + 1:,}. {_CURE}"
                        )

    def _writer(self, dtype: pl.DataType) -> Writer:
        if dtype == pl.Boolean:
            return lambda row, column, cell: self._sheet.write_boolean(row, column, cell)
        if dtype.is_numeric():
            return self._float if dtype.is_float() else self._exact_number
        if not dtype.is_temporal():
            return self._text
        form = "yyyy-mm-dd" if dtype == pl.Date else "hh:mm:ss" if dtype == pl.Time else "yyyy-mm-dd hh:mm:ss"
        style = self._book.add_format({"num_format": form})

        def write(row: int, column: int, cell: Any) -> None:
            if getattr(cell, "tzinfo", None) or (isinstance(cell, date) and cell.toordinal() < _FIRST_DAY):
                self._text(row, column, cell.isoformat())
            else:
                self._sheet.write_datetime(row, column, cell, style)

        return write

    def _text(self, row: int, column: int, cell: str) -> None:
        if cell.startswith("<r>") and cell.endswith("</r>"):
            # XlsxWriter would copy such a string into the file as XML.
            self._sheet.write_rich_string(row, column, cell[:1], cell[1:2], cell[2:], self._text_format)
        else:
            # Old versions of Excel show a long cell in the text format as ####.
            self._sheet.write_string(row, column, cell, self._text_format if len(cell) < 256 else None)

    def _float(self, row: int, column: int, cell: float) -> None:
        if math.isfinite(cell):
            self._sheet.write_number(row, column, cell)
        elif math.isinf(cell):
            self._text(row, column, str(cell))

    def _exact_number(self, row: int, column: int, cell: Any) -> None:
        if abs(cell) < _EXACT_DIGITS:
            self._sheet.write_number(row, column, cell)
        else:
            self._text(row, column, str(cell))
