"""Where the table stands among a file's first rows: its delimiter, its header and its columns' names."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from deciban.errors import DecibanError, listing
from deciban.tables.names import MISSING_MARKS, SPACES, counted, shown, unused_names

Rows = Sequence[Sequence[str]]

#: In order of preference: the rarer a mark is in prose, the surer it is to be the delimiter.
DELIMITERS = "\t;|,"
MAX_TITLE_ROWS = 30
_NAME = re.compile(r"[\W_]*[^\W\d_].{0,78}(?<![:!])", re.S)
_TITLE = re.compile(r"\d{4}|\d[./-]\d|:|\S(?:\s++\S++){2}\s")
_UNIT = re.compile(r"(?!(?i:inf))[^0-9]{1,12}")
_AMOUNT = re.compile(r"[^\w]{0,3}[0-9][-+0-9.,'\seE]*[^\w]{0,3}")
_TOTAL = re.compile(r"(?:grand |overall )?(?:totals?|sum|summe|gesamt|totaal|totale|合计|合計):?", re.I)
KEEP_ALL_ROWS = "To keep every row under the header, give --header-row."
_COMMENT = re.compile(r"#+ +\S|sep=")


class Layout(NamedTuple):
    """`start` rows stand above the data. The named columns stand at `positions` among a row's cells."""

    start: int
    names: list[str]
    positions: list[int]
    notes: dict[str, str]


def _filled(row: Sequence[str]) -> list[int]:
    return [position for position, cell in enumerate(row) if cell.strip(SPACES)]


def _reads_as_names(row: Sequence[str]) -> bool:
    names = [row[position].strip(SPACES) for position in _filled(row)]
    return len(set(names)) == len(names) and all(_NAME.fullmatch(name) for name in names)


def _reads_as_title(row: Sequence[str]) -> bool:
    return any(_TITLE.search(cell) for cell in row)


def find_header(rows: Rows) -> int | None:
    """The index of the header: the first row that is neither blank nor part of a title.

    >>> find_header([["Tickets in May"], [], ["text", "team"], ["Refund me", "billing"]])
    2
    """
    filled = {index: cells for index, row in enumerate(rows) if (cells := _filled(row))}
    if not filled:
        return None
    order = list(filled)
    spans = sorted(len(cells) for cells in filled.values())
    usual = spans[len(spans) // 2]
    widest = max(len(filled[index]) for index in order[:MAX_TITLE_ROWS])
    if sum(len(cells) > 1 for cells in filled.values()) == 1 and len(filled[order[-1]]) == 1:
        widest = 1  # one wide row in the midst of a single column is a stray, not a header
    for rank, index in enumerate(order[: min(MAX_TITLE_ROWS, len(order) - 1)]):
        row, cells, following = rows[index], filled[index], order[rank + 1]
        if _COMMENT.match(row[0]):
            continue
        if widest == 1 and following > index + 1 and following + 1 in filled:
            # In a single column, only a phrase set apart above a one-word name is surely a title.
            name = rows[following][filled[following][0]]
            if " " in row[cells[0]].strip() and name.isidentifier():
                continue
        if len(cells) == 1 and widest > 1:
            above_an_index = cells == [1] and filled[following] == [0, 1] and rows[following][0].isdecimal()
            if not above_an_index:
                continue
        if not _is_preamble(rows, filled, order[rank : rank + MAX_TITLE_ROWS], usual):
            return index
    return order[-1] if 1 < len(order) <= MAX_TITLE_ROWS and len(filled[order[-1]]) > 1 else order[0]


def _is_preamble(rows: Rows, filled: Mapping[int, list[int]], order: Sequence[int], usual: int) -> bool:
    """Whether a row such as "Exported, 3 May 2024" has a likelier header under it."""
    first = order[0]
    width, titled = len(filled[first]), _reads_as_title(rows[first])
    for rank, index in enumerate(order[1:-1], 1):
        row, cells = rows[index], len(filled[index])
        set_apart = index > order[rank - 1] + 1 and order[rank + 1] == index + 1
        if cells > width and cells >= usual:
            narrow = width < usual and (set_apart or titled or 2 * width <= usual)
            return narrow and _reads_as_names(row)
        if set_apart and cells == width:
            plain = _reads_as_names(row) and not _reads_as_title(row)
            return rank <= 4 and plain and all(_reads_as_title(rows[above]) for above in order[:rank])
    return False


def find_delimiter(splits: Mapping[str, Rows], header_row: int | None) -> str | None:
    """The mark under which the rows agree best with their header, or None for a single column."""
    scores = {mark: score for mark, rows in splits.items() if (score := _agreement(rows, mark, header_row))}
    return max(scores, key=lambda mark: scores[mark], default=None)


class _Agreement(NamedTuple):
    """How well a mark serves as the delimiter. The fields compare in order of importance."""

    splits_first_row_into_names: bool
    share_as_wide_as_header: float
    width: int


def _agreement(rows: Rows, mark: str, header_row: int | None) -> _Agreement | None:
    """None if the mark cannot be the delimiter."""
    at = find_header(rows) if header_row is None else max(0, header_row - 1)
    if at is None or at >= len(rows) or len(rows[at]) < 2:
        return None
    header, body = rows[at], [row for row in rows[at + 1 :] if _filled(row)]
    width = len(header)
    fitting = sum(len(row) == width or (len(row) > width and _filled(row)[-1] < width) for row in body)
    share = fitting / len(body) if body else 1.0
    prose = mark in ",;" and all(cell[:1] in (" ", "") for cell in header[1:])
    split = sum(len(row) > 1 for row in body)
    titled = header_row is None and any(map(_filled, rows[:at]))
    if header_row == 0:
        possible = share >= 0.9 and not prose
    elif titled:
        # A lone name above lines of prose is the header of one column, not a title above a table.
        needed = 0.6 if _reads_as_names(header) and not prose else 0.8
        wordy = prose and bool(_filled(rows[at - 1]) or fitting < len(body))
        possible = bool(body) and split >= needed * len(body) and not wordy and _has_a_name(header)
    else:
        possible = not (prose and body and not split)
    plain = (
        not (titled or prose or header_row == 0) and _reads_as_names(header) and not _reads_as_title(header)
    )
    return _Agreement(plain and split > 0, share, width) if possible else None


def _has_a_name(row: Sequence[str]) -> bool:
    return any(_NAME.fullmatch(cell.strip(SPACES)) for cell in row)


def find_layout(rows: Rows, header_row: int | None, name: str) -> Layout:
    """Find the header among a table's first rows, and name the columns."""
    at = find_header(rows)
    if at is None:
        raise DecibanError(f"{name} is empty. A table needs a header row, and rows under it.")
    if header_row == 0:
        width = max(cells[-1] for row in rows if (cells := _filled(row))) + 1
        names = ["text"] if width == 1 else [f"column_{position + 1}" for position in range(width)]
        return Layout(0, names, list(range(width)), {})
    if header_row is not None:
        at = header_row - 1
        if at >= len(rows) or not _filled(rows[at]):
            raise DecibanError(f"Row {header_row} of {name} is empty. Give the header's row as --header-row.")
    notes = {}
    titles = [row[_filled(row)[0]] for row in rows[:at] if _filled(row) and row[0][:4] != "sep="]
    if titles and header_row is None:
        notes["title"] = (
            f"Skipped {counted(len(titles), 'title row')} ({shown(titles[0])}): the header is row {at + 1}. "
            "If that is wrong, give --header-row."
        )
    positions = _column_positions(rows[at], rows[at + 1 :])
    given = [rows[at][position].strip(SPACES) or f"column_{position + 1}" for position in positions]
    names = unused_names(given)
    if renamed := [new for old, new in zip(given, names, strict=True) if old != new]:
        notes["names"] = f"The header repeats names, so the later columns are called {listing(renamed)}."
    if header_row is None and _holds_units(rows[at + 1 :]):
        notes["units"] = f"Skipped row {at + 2}, which holds units. {KEEP_ALL_ROWS}"
        at += 1
    return Layout(at + 1, names, positions, notes)


def _holds_units(body: Rows) -> bool:
    """Whether the first row has only short words such as "kg", each above a column of numbers."""
    cells = _filled(body[0]) if body else []
    below = [row for row in body[1:] if _filled(row)]
    if not cells or len(below) < 2 or (len(cells) == 1 and len(_filled(below[0])) == 1):
        return False
    if all(body[0][position].strip().lower() in MISSING_MARKS for position in cells):
        return False
    for position in cells:
        column = [row[position].strip() for row in below if position < len(row)]
        values = [cell for cell in column if cell.lower() not in MISSING_MARKS]
        if not (
            _UNIT.fullmatch(body[0][position].strip()) and values and all(map(_AMOUNT.fullmatch, values))
        ):
            return False
    return True


def is_fence(row: Sequence[object]) -> bool:
    """Whether a row only closes a block of code, as in a table that was copied from a chat."""
    return row[0] == "```" and not any(row[1:])


def is_total(row: Sequence[object]) -> bool:
    """Whether a row is the word "Total" followed by nothing but amounts and at least one gap.

    >>> is_total(["Total", None, "1,234.5"]), is_total(["Total", "billing", "3"])
    (True, False)
    """
    cells = [text for cell in row if cell is not None and (text := str(cell).strip(SPACES))]
    return (
        1 < len(cells) < len(row)
        and bool(_TOTAL.fullmatch(cells[0]))
        and all(map(_AMOUNT.fullmatch, cells[1:]))
    )


def _column_positions(header: Sequence[str], body: Rows) -> list[int]:
    """The named columns, and the unnamed ones that hold data. Rare cells past the last name are strays."""
    named = _filled(header)
    if len(named) == len(header):
        return named
    filled = [cells for row in body if (cells := _filled(row))]
    uses = Counter(position for cells in filled for position in cells)
    unnamed = [
        position
        for position, count in uses.items()
        if position < named[-1] or (position < len(header) and 2 * count > len(filled))
    ]
    return sorted({*named, *unnamed})
