"""The options of every command that reads a table."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Group, Parameter

from deciban.tables import ReadOptions

_GROUP = Group("Reading the file (needed only where the file leaves it open)", sort_key=99)


@Parameter(name="*", group=_GROUP)
@dataclass(frozen=True, kw_only=True)
class ReadFlags:
    """Take it as `reading: ReadFlags = NO_FLAGS`, and pass `reading.options()` to `TableFile`."""

    sheet: Annotated[str | None, Parameter(help="The workbook's sheet, by name or by number from 1.")] = None
    encoding: Annotated[
        str | None, Parameter(help="Such as cp1251 or shift_jis. UTF-8, UTF-16 and cp1252 are recognised.")
    ] = None
    delimiter: Annotated[str | None, Parameter(help="The mark between cells, or tab or space.")] = None
    decimal: Annotated[str | None, Parameter(help="point or comma: how to read 1.234 and 1,234.")] = None
    date_order: Annotated[str | None, Parameter(help="dmy, mdy or ymd: how to read 01/02/03.")] = None
    header_row: Annotated[
        int | None, Parameter(help="The row that names the columns, from 1; or 0 if none does.")
    ] = None
    no_quotes: Annotated[bool, Parameter(help="Read quotation marks as ordinary characters.")] = False

    def options(self) -> ReadOptions:
        return ReadOptions(
            sheet=self.sheet,
            encoding=self.encoding,
            delimiter=self.delimiter,
            decimal=self.decimal,
            date_order=self.date_order,
            header_row=self.header_row,
            quotes=False if self.no_quotes else None,
        )


NO_FLAGS = ReadFlags()
