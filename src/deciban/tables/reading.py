"""Open a table in any format."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cached_property

import polars as pl

from deciban.errors import DecibanError
from deciban.files import StrPath
from deciban.tables.cells import spelling_clues
from deciban.tables.delimited import Delimited
from deciban.tables.folder import Folder
from deciban.tables.jsonl import JsonLines
from deciban.tables.names import check_no_pattern
from deciban.tables.options import AUTOMATIC, Customary, ReadOptions
from deciban.tables.parquet import Parquet
from deciban.tables.source import Source
from deciban.tables.streams import Stream

Progress = Callable[[str, float], None]

_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_PACKING = re.compile(rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf")
_JSON_START = re.compile(rb'\s*(?:\[\s*)?\{\s*"')


class TableFile:
    """A table in a CSV, TSV, Excel, Parquet or JSON Lines file, a folder, or `-` for standard input.

    A folder with one subfolder a class has the columns `text` and `label`. One without subfolders, or any
    folder if `labelled` is false, has `file` and `text`.

    >>> path = getfixture("tmp_path") / "parts.csv"
    >>> _ = path.write_text("Parts list\\n\\ncode;price\\n007;1,50\\n")
    >>> table = TableFile(path)
    >>> table.columns, table.options.decimal, [batch.rows() for batch in table.batches()]
    (['code', 'price'], ',', [[('007', '1,50')]])
    """

    def __init__(self, path: StrPath, options: ReadOptions = AUTOMATIC, *, labelled: bool = True) -> None:
        self.path = os.fspath(path)
        self.name = "standard input" if self.path == "-" else self.path
        self._given = options
        self._stream: Stream | None = None
        with self._reading():
            if self.path != "-" and os.path.isdir(self.path):
                self._source: Source = Folder(self.path, options, labelled)
            else:
                self._stream = Stream(self.path, options.encoding)
                self._source = _open(self._stream, options)
        self.columns: list[str] = self._source.columns
        check_no_pattern(self.columns, f" of {self.name}")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:
            raise DecibanError(f"There is no file {error.filename}. Check the name and the folder.") from None
        except OSError as error:
            raise DecibanError(f"Cannot read {error.filename or self.name}: {error.strerror}.") from error

    @property
    def notes(self) -> list[str]:
        """What was skipped or chosen, in the rows read so far."""
        notes = list(self._source.notes.values())
        if self._stream and self._stream.encoding == "cp1252" and not self._given.encoding:
            notes.append("Read the file as Windows-1252. If letters look wrong, give its --encoding.")
        return notes

    @cached_property
    def options(self) -> ReadOptions:
        """The options given, plus the decimal mark and the date order that the file as a whole suggests."""
        given = self._given
        with self._reading():
            decimals, orders = spelling_clues(self._source.sample())
        if not decimals and not given.decimal:
            custom = asdict(replace(given, decimal=self._source.usual_decimal))
            given = Customary(**custom, by_delimiter=isinstance(self._source, Delimited))
        return replace(
            given,
            decimal=given.decimal or (len(decimals) == 1 and decimals.pop()) or None,
            date_order=given.date_order or (len(orders) == 1 and orders.pop()) or None,
        )

    def batches(self, progress: Progress | None = None) -> Iterator[pl.DataFrame]:
        """The rows in order, a batch at a time. Only a table without rows gives an empty batch."""
        empty, found = None, False
        with self._reading():
            for frame, share in self._source.data_batches():
                if frame.height:
                    found = True
                    yield frame
                else:
                    empty = frame
                if progress:
                    progress("Reading", min(1.0, share))
        if not found and empty is not None:
            yield empty

    def row_name(self, index: int) -> str:
        """Name a row that has been read, by its index from 0, as the user's spreadsheet would show it."""
        return self._source.row_name(index)

    @property
    def blanks(self) -> list[int]:
        """For each empty row that was skipped so far, how many rows of data come before it."""
        return self._source.blanks

    def place(self, position: int) -> str:
        """Name the row at a position under the header, where empty rows count too."""
        return self._source.place(position)

    def note_blanks(self, note: str) -> None:
        """Say what became of the empty rows, in place of saying that they were skipped."""
        self._source.notes["blank"] = note

    def rows_from(self, start: int) -> Callable[[int], str]:
        """The `where` for a batch that has `start` rows before it."""
        return lambda index: self.row_name(start + index)


def _open(stream: Stream, options: ReadOptions) -> Source:
    magic = stream.start(8)
    if magic.startswith(_WORKBOOK_MAGIC):
        from deciban.tables.excel import open_workbook

        return open_workbook(stream, options)
    if magic.startswith(b"PAR1\x15") or (magic and stream.suffix in (".parquet", ".pq")):
        return Parquet(stream)
    if _OTHER_PACKING.match(magic):
        raise DecibanError(f"{stream.name} is compressed, but not with gzip. Unpack it first.")
    if stream.suffix in (".jsonl", ".ndjson", ".json"):
        return JsonLines(stream)
    if stream.suffix not in (".csv", ".tsv") and _JSON_START.match(stream.head()[0]):
        return JsonLines(stream)
    return Delimited(stream, options)


def read_table(path: StrPath, options: ReadOptions = AUTOMATIC) -> pl.DataFrame:
    """The whole of a table in memory. See `TableFile`, which also tells what was skipped."""
    return pl.concat(TableFile(path, options).batches())
