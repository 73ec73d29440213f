"""Quotation marks in delimited text: where rows end, and which marks are only characters.

Polars takes every quotation mark for syntax, so a stray one would join rows or vanish. Text goes to it
only once its quoting is regular.
"""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_QUOTE, _LINE_FEED, _RETURN = b'"\n\r'
_QUOTED = re.compile(rb'"(?:[^"]++|"")*+"')


class Rows(NamedTuple):
    """Whole rows with regular quoting, the text left over, and how many stray marks were kept as text."""

    regular: bytes
    rest: bytes
    strays: int = 0


def whole_rows(text: bytes, delimiter: bytes) -> Rows:
    """Cut text that starts at a row's start after its last complete row.

    >>> whole_rows(b'a,5" nail\\nb,"one\\ntwo', b",")
    Rows(regular=b'a,"5"" nail"\\n', rest=b'b,"one\\ntwo', strays=1)
    """
    end = text.rfind(b"\n") + 1
    if text.find(b'"', 0, end) >= 0:
        codes = np.frombuffer(text, np.uint8, end)
        quotes = np.flatnonzero(codes == _QUOTE)
        if not _is_regular(codes, quotes, delimiter[0]):
            return _mend(text, end, delimiter)
        while (before := int(np.searchsorted(quotes, end))) % 2:
            end = text.rfind(b"\n", 0, quotes[before - 1]) + 1
    return Rows(text[:end], text[end:])


def _is_regular(codes: NDArray[np.uint8], quotes: NDArray[np.intp], delimiter: int) -> bool:
    """Whether marks alternate between opening a cell and closing it; a doubled one closes and reopens."""
    borders = np.zeros(256, bool)
    borders[[delimiter, _LINE_FEED, _QUOTE]] = True
    # The text ends in a line feed, which the index -1 finds for a mark at its very start.
    if not borders[codes[quotes[0::2] - 1]].all():
        return False
    after = quotes[1::2] + 1
    others = after[~borders[codes[after]]]
    return bool((codes[others] == _RETURN).all() and (codes[others + 1] == _LINE_FEED).all())


def _mend(text: bytes, end: int, delimiter: bytes) -> Rows:
    """Quote afresh each cell that holds a mark without being properly enclosed in a pair."""
    padding = b"" if delimiter == b" " else b" *"
    closes = re.compile(padding + rb"(?=%b|\r?\n)" % re.escape(delimiter)).match
    cell_end = re.compile(rb"%b|\r?\n" % re.escape(delimiter)).search
    pieces: list[bytes] = []
    done = strays = 0
    row = (0, 0, 0, 0)  # the current row's start, and the state of the mending there
    while (quote := text.find(b'"', done, end)) >= 0:
        if line := text.rfind(b"\n", done, quote) + 1:
            row = (line, done, len(pieces), strays)
        start = max(line, done, text.rfind(delimiter, done, quote) + 1)
        if not text[start:quote].strip(b" "):
            quoted = _QUOTED.match(text, quote, end)
            if quoted is None:
                end, done, kept, strays = row
                del pieces[kept:]
                break
            if closed := closes(text, quoted.end()):
                pieces += text[done:start], quoted[0]
                done = closed.end()
                continue
        stop = found.start() if (found := cell_end(text, quote)) else end
        pieces += text[done:start], b'"%b"' % text[start:stop].replace(b'"', b'""')
        done, strays = stop, strays + 1
    return Rows(b"".join([*pieces, text[done:end]]), text[end:], strays)


def row_ends_and_widths(
    regular: bytes, delimiter: bytes, quotes: bool
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The offset after each row, and how many cells the row has."""
    codes = np.frombuffer(regular, np.uint8)
    marks = np.flatnonzero((codes == delimiter[0]) | (codes == _LINE_FEED) | (codes == _QUOTE))
    is_quote = codes[marks] == _QUOTE
    marks = marks[~(is_quote | np.logical_xor.accumulate(is_quote)) if quotes else ~is_quote]
    last_cells = np.flatnonzero(codes[marks] == _LINE_FEED)
    return marks[last_cells] + 1, np.diff(last_cells, prepend=-1)


def split_rows(
    regular: bytes, delimiter: bytes, quotes: bool, limit: int
) -> tuple[list[list[str]], list[int]]:
    """The cells of the first rows, and the offset after each row."""
    mark = re.escape(delimiter)
    enclosed = rb'"((?:[^"]++|"")*+)"' if quotes else rb"((?!))"
    rows: list[list[str]] = []
    ends: list[int] = []
    row = []
    for cell in re.finditer(rb"(?:%b|([^%b\n]*+))(%b|\r?\n)" % (enclosed, mark, mark), regular):
        value = cell[2] if cell[1] is None else cell[1].replace(b'""', b'"')
        row.append(value.decode(errors="replace"))
        if cell[3] != delimiter:
            rows.append([*row[:-1], row[-1].removesuffix("\r")])
            ends.append(cell.end())
            row = []
            if len(rows) == limit:
                break
    return rows, ends
