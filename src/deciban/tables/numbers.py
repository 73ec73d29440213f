"""Numbers as people write them."""

import re
from collections.abc import Sequence
from string import ascii_letters

import polars as pl

_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR"
_CURRENCY = rf"(?:(?:US|R|C|A|NZ|HK)?\$|[€£¥₹₩₽₺₪₫₴฿￥]|{_CODES}|kr\.?|zł|Kč|Fr\.|Rs\.?)"
_GAP = "[ \xa0\u202f\u2009]"
_FULL_WIDTH = dict(zip("０１２３４５６７８９．，－＋％", "0123456789.,-+%", strict=True))
_ADORNMENTS = ascii_letters + "łč$€£¥₹₩₽₺₪₫₴฿￥%()-+−– \xa0\u202f\u2009"
_GROUPING = " \xa0\u202f\u2009'’"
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
_AFFIXED = re.compile(rf"(?P<before>{_CURRENCY}{_GAP}?(?<!kr))?-?[0-9][0-9.,]*(?P<after>{_GAP}?{_CURRENCY})?")
_ROUGHLY = re.compile(r"\D{0,6}\d[-+−–\d.,．，'’\seE]*\D{0,6}|[-+]?inf(?:inity)?", re.I)
SHOWS_MARK = {
    ".": re.compile(
        r"[^0-9]{0,4}(?:[0-9]*(?<![rs])\.(?:[0-9]{1,2}|[0-9]{4,})"  # not the stop in "Rs.12"
        r"|(?:0|[0-9][0-9,' ]{3,})\.[0-9]+)[^0-9]{0,4}"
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
    if cells and not could_be_number(cells[0]):
        return set()
    marks = {
        mark for mark, shows in SHOWS_MARK.items() if any(shows.fullmatch(c) for c in cells if mark in c)
    }
    return {mark for mark in marks if all(map(re.compile(PATTERNS[mark]).match, cells))}


def parse_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """Stripped cells as numbers, with null for whatever is not one. A percentage is divided by 100.

    >>> parse_numbers(pl.Series(["1.234,5 €", "−7", "12,5%", "1.5"]), ",").to_list()
    [1234.5, -7.0, 0.125, None]
    """
    plain, affixed = cells, _AFFIXED.fullmatch(str(cells.first(ignore_nulls=True)))
    if affixed and affixed["before"]:  # most columns repeat one currency throughout
        plain = plain.str.strip_prefix(affixed["before"])
    if affixed and affixed["after"]:
        plain = plain.str.strip_suffix(affixed["after"])
    values = _parse_plain(plain, decimal)
    if plain is not cells and not values.is_finite().all():  # "$nan" is no number
        values = _parse_plain(cells, decimal)
    if values.null_count() == cells.null_count():
        return values
    rows = (values.is_null() & cells.is_not_null()).arg_true()
    return values.scatter(rows, _parse_adorned(cells.gather(rows), decimal))


def _parse_plain(cells: pl.Series, decimal: str) -> pl.Series:
    if decimal == ".":
        return cells.cast(pl.Float64, strict=False)
    values = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    # A cell with a point and no comma would pass for plain, so it is left for the full pattern.
    pointed = cells.str.contains(".", literal=True)
    return values.set(pointed.fill_null(False), None) if pointed.any() else values


def is_number(cells: pl.Series, decimal: str) -> pl.Series:
    """Which stripped cells `parse_numbers` can read, without reading them."""
    fits = cells.str.contains(PATTERNS[decimal])
    if fits.all() or not cells.str.contains("[０-９]").any():
        return fits
    return cells.str.replace_many(_FULL_WIDTH).str.contains(PATTERNS[decimal])


def _parse_adorned(cells: pl.Series, decimal: str) -> pl.Series:
    fits = is_number(cells, decimal)
    # Each step runs only if some cell needs it: a column seldom needs more than two.
    if cells.str.contains(r"[０-９]|[a-zA-Z]\.|[0-9][eE][−–]").any():
        cells = cells.str.replace_many(_FULL_WIDTH | {"kr.": "", "Fr.": "", "Rs.": "", "−": "-", "–": "-"})
    digits = cells.str.strip_chars(_ADORNMENTS).str.replace_all(
        "." if decimal == "," else ",", "", literal=True
    )
    if digits.str.contains(f"[{_GROUPING}]").any():
        digits = digits.str.replace_many(list(_GROUPING), [""] * len(_GROUPING))
    if decimal == ",":
        digits = digits.str.replace(",", ".", literal=True)
    size = digits.cast(pl.Float64, strict=False)
    if (percent := cells.str.contains("%", literal=True)).any():
        hundredths = (digits + "e-2").cast(pl.Float64, strict=False)  # dividing would round twice
        size = hundredths.fill_null(size / 100).zip_with(percent, size)
    negative = cells.str.contains(r"^[^0-9]*[-−–(]|[0-9.,]-")
    return (-size).zip_with(negative, size).set(~fits, None)
