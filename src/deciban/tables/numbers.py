"""Numbers as people write them."""

import re
from collections.abc import Sequence

import polars as pl

_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR"
_CURRENCY = rf"(?:(?:US|R|C|A|NZ|HK)?\$|[€£¥₹₩₽₺₪₫₴฿￥]|{_CODES}|kr\.?|zł|Kč|Fr\.|Rs\.?)"
_GAP = "[ \xa0\u202f\u2009]"
_FULL_WIDTH = dict(zip("０１２３４５６７８９．，－＋％", "0123456789.,-+%", strict=True))
_SIGN = "[-+−–]"


def _pattern(decimal: str) -> str:
    """A regular expression, in the syntax that Python and Polars share, for one number."""
    mark, other = (r"\.", ",") if decimal == "." else (",", r"\.")
    grouped = "|".join(rf"[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{3}})+" for gap in (other, _GAP, "['’]"))
    indian = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if decimal == "." else ""
    digits = rf"(?:(?:[0-9]+|{grouped}{indian})(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE]{_SIGN}?[0-9]+)?"
    before, after = rf"(?:{_CURRENCY}{_GAP}?)?", rf"(?:{_GAP}?(?:{_CURRENCY}|%))?"
    signed = rf"(?:{_SIGN}{_GAP}?{before}|{before}{_SIGN}?){digits}{after}"
    # Accountants put a negative amount in brackets, or its sign after it.
    return (
        rf"^(?:{signed}|{before}\({before}{digits}{after}\)|{before}{digits}-{after}|[-+]?(?i:inf|infinity))$"
    )


PATTERNS = {mark: _pattern(mark) for mark in ".,"}
#: A number that is a thousand times larger under one decimal mark than under the other.
TWO_WAY = r"^[^0-9]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9]*$"
_ROUGHLY = re.compile(r"\D{0,6}\d[-+−–\d.,．，'’\seE]*\D{0,6}|[-+]?inf(?:inity)?", re.I)
_SHOWS_MARK = {
    ".": re.compile(
        r"[^0-9]{0,4}(?:[0-9]*\.(?:[0-9]{1,2}|[0-9]{4,})|(?:0|[0-9][0-9,' ]{3,})\.[0-9]+)[^0-9]{0,4}"
    ),
    ",": re.compile(
        r"[^0-9]{0,4}(?:[0-9]*,(?:[0-9]{1,2}|[0-9]{4,})|(?:0|[0-9][0-9.' ]{3,}),[0-9]+)[^0-9]{0,4}"
    ),
}


def could_be_number(cell: str) -> bool:
    """A cheap test that every number passes and most other text fails."""
    return _ROUGHLY.fullmatch(cell) is not None


def decimal_clue(cells: Sequence[str]) -> set[str]:
    """The decimal marks that a few cells of a column of numbers plainly use."""
    marks = {mark for mark, shows in _SHOWS_MARK.items() if any(map(shows.fullmatch, cells))}
    return {mark for mark in marks if all(re.match(PATTERNS[mark], cell) for cell in cells)}


def parse_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """Stripped cells as numbers, with null for whatever is not one. A percentage is divided by 100.

    >>> parse_numbers(pl.Series(["1.234,5 €", "−7", "12,5%", "1.5"]), ",").to_list()
    [1234.5, -7.0, 0.125, None]
    """
    if decimal == ".":
        plain = cells.cast(pl.Float64, strict=False)
    else:
        # With the marks swapped, a cell that has a point is left for the full pattern.
        plain = cells.str.replace_many([",", "."], [".", ","]).cast(pl.Float64, strict=False)
    if plain.null_count() == cells.null_count():
        return plain
    rows = (plain.is_null() & cells.is_not_null()).arg_true()
    adorned = cells.gather(rows).str.replace_many(_FULL_WIDTH)
    return plain.scatter(rows, _parse_adorned(adorned, decimal))


def _parse_adorned(cells: pl.Series, decimal: str) -> pl.Series:
    cell = pl.first()
    # From the first digit, or a decimal mark that is not the full stop of "kr.", to the last digit.
    digits = cell.str.extract(r"((?:^[.,]|[^a-zA-Z0-9][.,])?[0-9](?:.*[0-9])?)")
    digits = digits.str.strip_chars_start("-+−–")
    noise = ["." if decimal == "," else ",", *" \xa0\u202f\u2009'’($€£¥₹₩₽₺₪₫₴฿￥"]
    digits = digits.str.replace_many([decimal, "−", "–", *noise], [".", "-", "-", *[""] * len(noise)])
    hundredths = (digits + "e-2").cast(pl.Float64, strict=False)  # exact, where dividing would round twice
    size = digits.cast(pl.Float64, strict=False)
    size = (
        pl.when(cell.str.contains("%", literal=True)).then(hundredths.fill_null(size / 100)).otherwise(size)
    )
    value = pl.when(cell.str.contains(r"^[^0-9]*[-−–(]|[0-9.,]-")).then(-size).otherwise(size)
    return cells.to_frame().select(pl.when(cell.str.contains(PATTERNS[decimal])).then(value)).to_series()
