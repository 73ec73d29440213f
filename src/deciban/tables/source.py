"""What the reader of every format provides."""

from bisect import bisect_right
from collections.abc import Iterator

import polars as pl

from deciban.tables.layout import KEEP_ALL_ROWS, Layout, is_fence, is_total
from deciban.tables.names import counted
from deciban.tables.options import ReadOptions

SAMPLE_ROWS = 1000


class Source:
    """One table in one format. `batches` yields frames of one schema, each with the share done."""

    #: The decimal mark that this kind of file suggests, where no cell says otherwise.
    usual_decimal: str | None = "."
    row_word = "row"
    may_end_in_total = False

    def __init__(self, name: str) -> None:
        self.name = name
        self.columns: list[str] = []
        #: Keyed by topic, so that a second pass replaces a note rather than doubling it.
        self.notes: dict[str, str] = {}
        self.first_row = 1
        # For each blank row in order: how many rows of data come before it.
        self.blanks: list[int] = []

    def batches(self) -> Iterator[tuple[pl.DataFrame, float]]:
        raise NotImplementedError

    def sample(self) -> pl.DataFrame:
        """The first rows, cheaply."""
        return next(self.batches())[0].head(SAMPLE_ROWS)

    def row_name(self, index: int) -> str:
        return self.place(index + bisect_right(self.blanks, index))

    def place(self, position: int) -> str:
        """Name the row at a position under the header, where blank rows count too."""
        return f"{self.row_word} {self.first_row + position:,} of {self.name}"

    def skip_blanks(self, positions: list[int]) -> None:
        """Record blank rows by their positions under the header, unless an earlier pass has."""
        for position in positions:
            if not self.blanks or position >= self.blanks[-1] + len(self.blanks):
                self.blanks.append(position - len(self.blanks))
        if self.blanks:
            self.notes["blank"] = f"Skipped {counted(len(self.blanks), f'blank {self.row_word}')}."

    def data_batches(self) -> Iterator[tuple[pl.DataFrame, float]]:
        """The batches, without a closing row of totals."""
        held, count = None, 0
        for frame, share in self.batches():
            if self.may_end_in_total and frame.height:
                count += frame.height
                frame, held = frame if held is None else pl.concat([held, frame]), None
                if count > 1 and (is_total(last := frame.row(-1)) or is_fence(last)):
                    frame, held = frame.head(-1), frame.tail(1)
            yield frame, share
        if held is not None:
            role = "closes a block of code" if is_fence(held.row(0)) else "holds totals"
            self.notes["total"] = f"Skipped {self.row_name(count - 1)}, which {role}. {KEEP_ALL_ROWS}"

    def adopt(self, layout: Layout, options: ReadOptions) -> None:
        """Take the columns of a table that people may have put titles and totals around."""
        self.columns, self.first_row = layout.names, layout.start + 1
        self.notes |= layout.notes
        self.may_end_in_total = options.header_row is None

    def without_blank_rows(self, frame: pl.DataFrame, position: int) -> pl.DataFrame:
        blank = None
        for column in frame.iter_columns():
            blank = is_blank(column) if blank is None else blank & is_blank(column)
            if not blank.any():
                return frame
        if blank is None:
            return frame
        self.skip_blanks((blank.arg_true().cast(pl.Int64) + position).to_list())
        return frame.filter(~blank)


def is_blank(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column.is_null()
    return column.str.contains(r"\S").not_().fill_null(True)
