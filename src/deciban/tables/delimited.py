"""CSV, TSV and their like. Every cell is read as the text that it is."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from deciban.errors import DecibanError
from deciban.tables import streams
from deciban.tables.layout import DELIMITERS, find_delimiter, find_layout
from deciban.tables.names import counted, shown
from deciban.tables.options import ReadOptions
from deciban.tables.quoting import Rows, row_ends_and_widths, split_rows, whole_rows
from deciban.tables.source import SAMPLE_ROWS, Source, is_blank
from deciban.tables.streams import Stream, not_in_encoding

_NO_DELIMITER = "\0"
_LAYOUT_ROWS = 100
_LAYOUT_CELLS = 20_000
_MAX_SPARE_CELLS = 20_000
_MISLEADING_STARTS = (b"x", b"(", b"\x1f", b"\xef", b"\n", b"\r")
_DECLARED = re.compile(rb'"?sep=([^\w"\r\n])"?\r?\n')
_USUAL_DECIMAL = {",": ".", ";": ","}


class Delimited(Source):
    def __init__(self, stream: Stream, options: ReadOptions) -> None:
        super().__init__(stream.name)
        self._stream = stream
        head, whole = stream.head()
        if head.count(b"\0") > len(head) / 100:
            raise DecibanError(
                f"{self.name} is not text, Excel or Parquet. Save it as CSV, or give its --encoding."
            )
        line_end = re.search(rb"\r\r\n|\r\n?|\n", head)
        self._odd_line_end = line_end[0] if line_end and line_end[0] in (b"\r", b"\r\r\n") else None
        head = self._with_line_feeds(head)
        if whole and not head.endswith(b"\n"):
            head += b"\n"
        limit = (options.header_row or 0) + _LAYOUT_ROWS
        self.delimiter = options.delimiter or _find_delimiter(head, options, limit, stream.suffix)
        self._mark = (self.delimiter or _NO_DELIMITER).encode()
        self._quotes = _uses_quotes(head, self._mark, whole) if options.quotes is None else options.quotes
        self.usual_decimal = _USUAL_DECIMAL.get(self.delimiter or "")
        rows = _first_rows(head, self._mark, self._quotes, limit)
        if not rows and head.strip():
            raise self._unclosed(0)
        if len(rows) == limit and head.strip() and not "".join(map("".join, rows)).strip():
            raise DecibanError(f"{self.name} starts with {limit:,} blank rows. Give its --header-row.")
        layout = find_layout(rows, options.header_row, self.name)
        self.adopt(layout, options)
        self._positions, self._start = layout.positions, layout.start
        self._width = max(self._positions[-1] + 1, *map(len, rows[layout.start :]), 1)

    def _with_line_feeds(self, block: bytes) -> bytes:
        return block.replace(self._odd_line_end, b"\n") if self._odd_line_end else block

    def sample(self) -> pl.DataFrame:
        return next(self.batches(streams.HEAD_BYTES))[0].head(SAMPLE_ROWS)

    def batches(self, size: int | None = None) -> Iterator[tuple[pl.DataFrame, float]]:
        position, above = 0, self._start
        short_rows: list[tuple[int, int]] = []
        blocks = self._whole_rows(size)
        for (regular, rest, _), share in blocks if size else streams.read_ahead(blocks):
            if above:
                ends = split_rows(regular, self._mark, self._quotes, above)[1]
                regular, above = regular[ends[-1] if ends else 0 :], above - len(ends)
            if regular:
                cells = self._parse(regular, position)
                frame = self._named_cells(cells, position)
                self._note_short_rows(frame, regular, position, short_rows)
                yield self.without_blank_rows(frame, position), share
                position += cells.height
            if len(rest) > streams.MAX_ROW_BYTES or (rest and share > 1):
                raise self._unclosed(position - above)
        if position == 0:
            yield pl.DataFrame(schema=dict.fromkeys(self.columns, pl.String)), 1.0

    def _whole_rows(self, size: int | None) -> Iterator[tuple[Rows, float]]:
        """Blocks cut at the ends of rows. What is left at the file's end comes with a share above 1."""
        rest = b""
        for block, share in self._stream.blocks(size):
            rows = _cut(rest + self._with_line_feeds(block), self._mark, self._quotes)
            rest = rows.rest
            yield rows, share
        if rest:
            yield _cut(rest + b"\n", self._mark, self._quotes), float("inf")

    def _unclosed(self, position: int) -> DecibanError:
        return DecibanError(
            f"There is no end to {self.place(position)}: a quotation mark is never closed, or the file is "
            "cut off. Mend the row, or give --no-quotes if quotation marks are ordinary characters here."
        )

    def _parse(self, regular: bytes, position: int) -> pl.DataFrame:
        try:
            return self._read(regular, self._width)
        except pl.exceptions.PolarsError:
            ends, widths = row_ends_and_widths(regular, self._mark, self._quotes)
        try:
            regular.decode()
        except UnicodeDecodeError as error:
            row = int(np.searchsorted(ends, error.start, side="right"))
            raise not_in_encoding(self.place(position + row), self._stream.encoding) from None
        # Some row is wider than those at the head. That is harmless if its spare cells are empty.
        widest = int(widths.argmax())
        if (widths[widest] - self._width) * len(widths) > max(len(regular), _MAX_SPARE_CELLS):
            raise self._too_wide(position + widest, f"{widths[widest]:,} cells")
        return self._read(regular, max(self._width, int(widths[widest])))

    def _read(self, regular: bytes, width: int) -> pl.DataFrame:
        names = [f"c{position}" for position in range(width)]
        # Polars would take some first bytes for compression or a byte-order mark; a header hides them.
        hidden = regular.startswith(_MISLEADING_STARTS)
        return pl.read_csv(
            b"%b\n%b" % (self._mark.join(map(str.encode, names)), regular) if hidden else regular,
            has_header=hidden,
            missing_columns="insert",
            separator=self._mark.decode(),
            quote_char='"' if self._quotes else None,
            schema=dict.fromkeys(names, pl.String),
            null_values="",
            raise_if_empty=False,
        )

    def _named_cells(self, cells: pl.DataFrame, position: int) -> pl.DataFrame:
        columns = cells.get_columns()
        spare = [columns[at] for at in sorted(set(range(cells.width)) - set(self._positions))]
        if spare := [column for column in spare if column.count()]:
            stacked = pl.concat(spare)
            if len(strays := (~is_blank(stacked)).arg_true().to_numpy()):
                at = int(strays[(strays % cells.height).argmin()])
                found = f"a cell under no name, {shown(stacked[at])},"
                raise self._too_wide(position + at % cells.height, found)
        named = zip(self.columns, self._positions, strict=True)
        return pl.DataFrame({name: columns[at] for name, at in named})

    def _too_wide(self, position: int, found: str) -> DecibanError:
        return DecibanError(
            f"The header names {counted(len(self.columns), 'column')}, but there is more: {found} in "
            f"{self.place(position)}. Put quotation marks around a cell that holds {self._mark.decode()!r}, "
            "or give the right --delimiter or --header-row."
        )

    def _note_short_rows(
        self, frame: pl.DataFrame, regular: bytes, position: int, found: list[tuple[int, int]]
    ) -> None:
        """Add this batch's first short row and their number to those `found`, and word the note."""
        if frame.width == 1 or not frame.to_series(-1).has_nulls():
            return
        widths = row_ends_and_widths(regular, self._mark, self._quotes)[1]
        rows = np.flatnonzero(widths <= self._positions[-1])
        if len(rows):
            rows = rows[
                frame[rows]
                .select(pl.any_horizontal(pl.all().str.contains(r"\S")))
                .to_series()
                .fill_null(False)
            ]
        if len(rows):
            found.append((position + int(rows[0]), len(rows)))
            self.notes["short"] = (
                f"Read the last cells as empty in {counted(sum(count for _, count in found), 'row')} with "
                f"fewer cells than the header, starting with {self.place(found[0][0])}."
            )


def _cut(text: bytes, mark: bytes, quotes: bool) -> Rows:
    if quotes:
        return whole_rows(text, mark)
    end = text.rfind(b"\n") + 1
    return Rows(text[:end], text[end:])


def _first_rows(head: bytes, mark: bytes, quotes: bool, limit: int) -> list[list[str]]:
    # A few rows say as much about a very wide table as many do about a narrow one.
    if (cells := head.count(mark) // max(1, head.count(b"\n"))) > _LAYOUT_CELLS // _LAYOUT_ROWS:
        limit -= _LAYOUT_ROWS - max(10, _LAYOUT_CELLS // cells)
    return split_rows(_cut(head, mark, quotes).regular, mark, quotes, limit)[0]


def _find_delimiter(head: bytes, options: ReadOptions, limit: int, suffix: str) -> str | None:
    if declared := _DECLARED.match(head):
        return declared[1].decode() if declared[1].isascii() else None
    start = b"\n".join(head.split(b"\n", 4 * limit)[: 4 * limit]) + b"\n"
    marks = [mark for mark in DELIMITERS if mark.encode() in start]
    if "\t" in marks and suffix in (".tsv", ".tab"):
        marks = ["\t"]
    quotes = options.quotes is not False
    splits = {mark: _first_rows(start, mark.encode(), quotes, limit) for mark in marks}
    for mark, rows in splits.items():
        if len(rows) < 2:  # an open quotation mark has swallowed the rest
            splits[mark] = _first_rows(head, mark.encode(), quotes, limit)
    return find_delimiter(splits, options.header_row)


def _uses_quotes(head: bytes, mark: bytes, whole: bool) -> bool:
    """False for the tab-separated files and lists of lines whose writers never quote: a line is a row."""
    if mark not in (b"\t", _NO_DELIMITER.encode()) or b'"' not in head:
        return True
    rows = whole_rows(head, mark)
    lines = [line.rstrip(b"\r") for line in head.split(b"\n") if line.strip()]
    unclosed = whole and bool(rows.rest)
    if mark != b"\t":
        return not unclosed and rows.strays <= sum(line[:1] == b'"' == line[-1:] for line in lines)
    tabs = [line.count(mark) for line in lines[: None if whole else -1]]
    if len(set(tabs[next((at for at, count in enumerate(tabs) if count), 0) :])) > 1:
        return True
    # Every line is a full row, so a pair of marks on different lines encloses nothing.
    return not (rows.strays or any(line.count(b'"') % 2 for line in lines))
