"""One sheet of a workbook. Columns keep their type where all cells share it, and are text otherwise."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import fastexcel
import polars as pl

from deciban.errors import DecibanError, listing, unknown_name
from deciban.tables.apart import run_apart
from deciban.tables.layout import find_layout
from deciban.tables.names import first_line, fold_one, shown
from deciban.tables.options import ReadOptions
from deciban.tables.source import Source, is_blank
from deciban.tables.streams import BLOCK_BYTES, Stream

MAX_SHEET_CELLS = 200_000_000
# Many times what a sound workbook takes. A damaged one could take all there is.
BASE_SECONDS, _BYTES_A_SECOND = 10, 500_000
_BASE_MEMORY, _MEMORY_A_BYTE = 8 << 30, 50
_DECLARED_CORNER = re.compile(rb'<dimension ref="[A-Z0-9]+:([A-Z]{1,3})([0-9]{1,9})"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})([0-9]{1,9})"[^>]*(?<!/)>')
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
_LAYOUT_ROWS = 100
_TYPED_CELL = r"^(?:[-0-9][-0-9.: ]*|true|false|PT.*S)$"
_EXACT_INTEGERS = 2**53
_FIRST_YEAR = 1900  # a time of day is stored as a moment before it


def open_workbook(stream: Stream, options: ReadOptions) -> "Workbook":
    with stream.open() as file:
        content = file.read()
    try:
        size = _unpacked_size(content, stream.name)
        seconds, memory = BASE_SECONDS + size // _BYTES_A_SECOND, _BASE_MEMORY + size * _MEMORY_A_BYTE
        return run_apart(partial(Workbook, content, stream.name, options), seconds, memory)
    except DecibanError:
        raise
    except (ChildProcessError, MemoryError, *_ZIP_ERRORS) as error:
        raise _unreadable(stream.name, error) from error


def _unreadable(name: str, error: BaseException) -> DecibanError:
    return DecibanError(
        f"{name} cannot be read as a workbook ({first_line(error)}). "
        "It may be damaged or locked with a password: save it again as .xlsx or CSV."
    )


class Workbook(Source):
    def __init__(self, content: bytes, name: str, options: ReadOptions) -> None:
        super().__init__(name)
        try:
            self._book = fastexcel.read_excel(content)
            self._frame = self._read(options)
        except (fastexcel.FastExcelError, pl.exceptions.PanicException) as error:
            raise _unreadable(name, error) from error
        del self._book  # the rest is sent to the parent process

    def batches(self) -> Iterator[tuple[pl.DataFrame, float]]:
        frame = self._frame
        step = max(1, int(frame.height * BLOCK_BYTES / max(1, frame.estimated_size())))
        for start in range(0, max(1, frame.height), step):
            yield frame.slice(start, step), (start + step) / max(1, frame.height)

    def _load(self, sheet: str, skip_rows: int, **typing: Any) -> pl.DataFrame:
        return pl.DataFrame(self._book.load_sheet(sheet, header_row=None, skip_rows=skip_rows, **typing))

    def _choose_sheet(self, wanted: str | int | None) -> tuple[str, pl.DataFrame]:
        """The sheet asked for, or else the first visible one that holds a table; with its cells as text."""
        names = self._book.sheet_names
        if wanted is not None:
            by_spelling = {str(number): name for number, name in enumerate(names, 1)}
            by_spelling |= {fold_one(name): name for name in names}
            if (sheet := by_spelling.get(fold_one(str(wanted)))) is None:
                raise unknown_name("sheet", wanted, names, f"in {self.name}")
            return sheet, self._load(sheet, 0, dtypes="string")
        candidates = []
        for sheet in names:
            loaded = self._book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string")
            if loaded.visible == "visible" and loaded.height and loaded.width:
                candidates.append((sheet, pl.DataFrame(loaded)))
                if loaded.width > 1 and loaded.height > 1:
                    break
        if not candidates:
            raise DecibanError(f"{self.name} is empty. A table needs a header row, and rows under it.")
        sheet, text = max(candidates, key=lambda candidate: candidate[1].height * candidate[1].width)
        if len(names) > 1:
            others = listing(name for name in names if name != sheet)
            self.notes["sheet"] = f"Read the sheet {sheet!r}. Give --sheet to read another: {others}."
        return sheet, text

    def _read(self, options: ReadOptions) -> pl.DataFrame:
        sheet, text = self._choose_sheet(options.sheet)
        if len(self._book.sheet_names) > 1:
            self.name = f"sheet {sheet!r} of {self.name}"
        top = text.head((options.header_row or 0) + _LAYOUT_ROWS).fill_null("").rows()
        layout = find_layout(top, options.header_row, self.name)
        self.adopt(layout, options)
        body = text.slice(layout.start).get_columns()
        for position in sorted(set(range(text.width)) - set(layout.positions)):
            if len(rows := (~is_blank(body[position])).arg_true()):
                raise DecibanError(
                    f"The cell {shown(body[position][rows[0]])} in {self.place(rows[0])} stands under no "
                    "name. Name its column in the header, clear the cell, or give the right --header-row."
                )
        typed = self._typed(sheet, layout.start, body)
        named = zip(layout.names, layout.positions, strict=True)
        frame = pl.DataFrame({name: _faithful(typed[at], body[at]) for name, at in named})
        return self.without_blank_rows(frame, 0)

    def _typed(self, sheet: str, start: int, body: list[pl.Series]) -> list[pl.Series]:
        """The columns again with their types, at the cost of parsing the sheet again if any cell has one."""
        if not any(column.str.contains(_TYPED_CELL).any() for column in body):
            return body
        values = [column.cast(pl.Float64, strict=False) for column in body]
        # Left to itself, the library would round the numbers in a column that also has words.
        dtypes = {at: "float" for at, numbers in enumerate(values) if 0 < numbers.count() < body[at].count()}
        return self._load(sheet, start, schema_sample_rows=None, dtypes=dtypes or None).get_columns()


def _unpacked_size(content: bytes, name: str) -> int:
    if not content.startswith(b"PK"):
        return len(content)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        _refuse_vast_sheets(archive, name)
        return sum(member.file_size for member in archive.infolist())


def _refuse_vast_sheets(archive: zipfile.ZipFile, name: str) -> None:
    """One forgotten cell in a far corner would make the library ask for more memory than there is."""
    for part in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
        with archive.open(part) as sheet:
            block = sheet.read(4096)
            declared = _DECLARED_CORNER.search(block)
            if not declared or _area(declared[1], int(declared[2])) <= MAX_SHEET_CELLS:
                continue
            # The declared corner also counts cells that are only formatted, and those are harmless.
            column, row = b"A", 1
            while block:
                for letters, digits in _FILLED_CELL.findall(block):
                    column, row = max(column, letters, key=_area), max(row, int(digits))
                block = (more := sheet.read(BLOCK_BYTES)) and block[-200:] + more
        if _area(column, row) > MAX_SHEET_CELLS:
            raise DecibanError(
                f"A sheet of {name} has cells as far out as column {column.decode()} and row {row:,}. "
                "Clear any stray cells, or save the table as CSV."
            )


def _area(column: bytes, rows: int = 1) -> int:
    return rows * sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(column[::-1]))


def _faithful(typed: pl.Series, text: pl.Series) -> pl.Series:
    """The typed column if it holds every cell, else the text. Typing drops words such as NA."""
    text = text.replace("", None)
    if typed.dtype == pl.String or typed.dtype == pl.Null:
        return text
    if typed.dtype.is_numeric():
        rounded = text.cast(pl.Float64, strict=False)
        if rounded.null_count() > text.null_count() or typed.null_count() > text.null_count():
            return typed.cast(pl.String).zip_with((typed != rounded).fill_null(False), text)
        if ((typed == typed.round()) & (typed.abs() <= _EXACT_INTEGERS)).all():
            return typed.cast(pl.Int64)
    elif typed.null_count() > text.null_count():
        return text
    elif typed.dtype == pl.Datetime:
        if (typed.dt.year() < _FIRST_YEAR).all():
            return typed.dt.time()
        if (typed.dt.truncate("1d") == typed).all():
            return typed.dt.date()
    return typed
