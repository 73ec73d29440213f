"""Numbers as people type them: 0.02, 2%, 1/50000, 1 in 500. Cheap to import."""

import math
import re
from collections.abc import Collection
from fractions import Fraction
from typing import SupportsFloat

from deciban.errors import DecibanError

Number = float | Fraction
Typed = SupportsFloat | str

LARGEST_COUNT = 10**12
_LONGEST = 100
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([, _'’])\d{3}(?:\1\d{3})*(?:\.\d+)?", re.ASCII)
_POINT_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?:[. ]\d{3})+,\d+|[+-]?[1-9]\d{0,2}(?:\.\d{3}){2,}", re.ASCII)
_DECIMAL = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,3})?", re.ASCII)
_POINT_OR_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_WITH_COLON = re.compile(r"([\d.,]+) ?: ?([\d.,]+)")
_OUT_OF = re.compile(r" ?/ ?| (?:in|out of|of|per) ")
_PLAIN_SIGNS = str.maketrans("−０１２３４５６７８９．％／", "-0123456789.%/")
_MAGNITUDES = {"hundred": 100, "thousand": 1000, "million": 10**6, "billion": 10**9}
_SPELT = re.compile(rf"(?:a |([\d.]+) )?({'|'.join(_MAGNITUDES)})")
_PER = {"%": 100, "percent": 100, "per cent": 100, "‰": 1000}


def _decimal(text: str) -> Fraction | None:
    if spelt := _SPELT.fullmatch(text):
        many = _decimal(spelt[1] or "1")
        return None if many is None else many * _MAGNITUDES[spelt[2]]
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    elif _POINT_GROUPED.fullmatch(text):
        text = text.replace(".", "").replace(" ", "")
    return Fraction(text.replace(",", ".")) if _DECIMAL.fullmatch(text) else None


def _two_readings(text: str, what: str) -> DecibanError:
    return DecibanError(f"{what} is {text!r}, whose point may mark thousands or decimals. Write 1000 or 1.0.")


def _parts(text: str, what: str) -> list[Fraction]:
    """The value in the text, or its numerator and denominator. Empty if it is neither."""
    tidy = " ".join(text.casefold().translate(_PLAIN_SIGNS).split())
    if len(tidy) > _LONGEST:
        raise DecibanError(f"{what} is {len(tidy):,} characters long; a number may have {_LONGEST}.")
    for sign, whole in _PER.items():
        if tidy.endswith(sign):
            share = _decimal(tidy.removesuffix(sign).strip())
            return [] if share is None else [share / whole]
    words = _OUT_OF.split(tidy)
    if len(words) == 2 and any(map(_POINT_OR_THOUSANDS.fullmatch, words)):
        raise _two_readings(text, what)
    parts = [part for word in words if (part := _decimal(word)) is not None]
    return parts if len(parts) == len(words) <= 2 else []


def parse_number(text: str, what: str = "The number") -> Fraction:
    """The exact value of a typed number. `what` starts the message if there is none.

    A comma before exactly three digits marks thousands, unless a zero leads; any other marks decimals.

    >>> [str(parse_number(text)) for text in ("0.02", "2%", "1/50,000", "1 in 500", "0,5", "2e-3")]
    ['1/50', '1/50', '1/50000', '1/500', '1/2', '1/500']
    """
    parts = _parts(text, what)
    if not parts and (pair := _WITH_COLON.fullmatch(text.strip())):
        top, bottom = pair.groups()
        raise DecibanError(
            f"{what} is {text!r}, which may be odds or a share. For a share, write {top}/{bottom}."
        )
    if not parts:
        found = f"{text!r}, which is not a number" if text.strip() else "empty"
        raise DecibanError(f"{what} is {found}. Write it like 0.02, 2%, 1/50 or 1 in 50.")
    if parts[1:] == [0]:
        raise DecibanError(f"{what} is {text!r}, which divides by zero.")
    return parts[0] / parts[1] if len(parts) == 2 else parts[0]


def parse_counts(text: str, what: str = "The count") -> tuple[float, ...]:
    """Both sides of "7/20" or "7 of 20", not reduced.

    >>> parse_counts("10 out of 1,200")
    (10, 1200)
    """
    parts = _parts(text, what)
    if len(parts) != 2:
        raise DecibanError(f"{what} is {text!r}. Give both counts, like 7/20 for 7 out of 20.")
    return tuple(int(part) if part.denominator == 1 else float(part) for part in parts)


def as_number(value: Typed, what: str = "The number") -> Number:
    """A finite number from a number or its text. A Fraction stays exact; all else becomes a float."""
    try:
        number = float(parse_number(value, what) if isinstance(value, str) else value)
    except TypeError:
        raise DecibanError(f"{what} is {value!r}, which is not a number.") from None
    except OverflowError:
        number = math.inf
    if not math.isfinite(number):
        raise DecibanError(f"{what} is {value}, but must be a finite number.")
    return value if isinstance(value, Fraction) else number


def as_probability(value: Typed, what: str = "The probability") -> Number:
    """A number from 0 to 1, or an error that starts with `what`.

    >>> as_probability("1 in 500"), as_probability(Fraction(1, 3))
    (0.002, Fraction(1, 3))
    >>> as_probability(99, "The sensitivity")
    Traceback (most recent call last):
    deciban.errors.DecibanError: The sensitivity is 99, but a probability lies from 0 to 1. Did you mean 99%?
    """
    if type(value) is float and 0.0 <= value <= 1.0:
        return value
    number = as_number(value, what)
    if not 0 <= number <= 1:
        bare = 1 < number <= 100 and _DECIMAL.fullmatch(str(value))
        cure = f" Did you mean {value}%?" if bare else ""
        raise DecibanError(f"{what} is {value}, but a probability lies from 0 to 1.{cure}")
    if number == 0 and isinstance(value, str) and parse_number(value):
        raise DecibanError(f"{what} is {value}, too small to tell from 0. The least is about 1e-308.")
    return number


def as_level(value: Typed, what: str = "The level") -> float:
    """A probability that is neither 0 nor 1, such as an interval's level or a threshold."""
    level = float(as_probability(value, what))
    if level in (0, 1):
        raise DecibanError(f"{what} is {value}, but must lie strictly between 0 and 1, like 95%.")
    return level


def as_count(value: Typed, what: str = "The count") -> int:
    """A whole number of things."""
    count = as_number(value, what)
    if count < 0 or count % 1:
        raise DecibanError(f"{what} is {value}, but a count is a whole number, 0 or more.")
    if count > LARGEST_COUNT:
        raise DecibanError(f"{what} is {value}, above the largest count allowed, {LARGEST_COUNT:,}.")
    if isinstance(value, str) and _POINT_OR_THOUSANDS.fullmatch(value.strip()):
        raise _two_readings(value, what)
    return int(count)


def as_decimal(number: Number) -> Fraction:
    """The number as it was written, so that 1 − 0.99 is exactly 0.01."""
    return number if isinstance(number, Fraction) else Fraction(repr(number))


def are_exact(numbers: Collection[object]) -> bool:
    """Whether these ask for an exact answer: they hold a fraction, and otherwise only whole numbers."""
    kinds = set(map(type, numbers))
    return Fraction in kinds and kinds <= {Fraction, int}


def two_ways(cells: Collection[str]) -> str | None:
    """A cell like 1.250 or 1,250 that the table's other cells do not show how to read.

    >>> two_ways(["1.250", "40"]), two_ways(["1.250", "0.5"]), two_ways(["1,250", "0,5"])
    ('1.250', None, '1,250')
    """
    unsure = [cell for cell in cells if _POINT_OR_THOUSANDS.fullmatch(cell.lstrip("+-").replace(",", "."))]
    sure = set(cells).difference(unsure)
    has_points = any("." in cell and not _POINT_GROUPED.fullmatch(cell) for cell in sure)
    has_commas = any("," in cell and not _GROUPED.fullmatch(cell) for cell in sure)
    return next((cell for cell in unsure if has_commas or ("." in cell and not has_points)), None)
