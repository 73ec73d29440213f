"""How every result spells its numbers."""

import math
from typing import SupportsFloat


def percent(probability: SupportsFloat) -> str:
    """A probability that never rounds to a certainty that it is not.

    >>> [percent(p) for p in (0.871, 0.0902, 0.0014, 2e-8, 0.9997, 1 - 1e-9, 1)]
    ['87.1%', '9.02%', '0.14%', '<0.0001%', '99.97%', '>99.9999%', '100%']
    """
    share = float(probability) * 100
    if 0 < share < 1e-4:
        return "<0.0001%"
    if 100 - 1e-4 < share < 100:
        return ">99.9999%"
    if 99.9 < share < 100:
        return f"{share:.{math.ceil(-math.log10(100 - share))}f}%"
    return f"{share:.3g}%"


def decibans(weight: SupportsFloat) -> str:
    """A weight of evidence, signed.

    >>> decibans(7.78), decibans(-math.inf)
    ('+7.8 db', '-∞ db')
    """
    return f"{float(weight):+z.1f} db".replace("inf", "∞")


def number(value: SupportsFloat, digits: int = 4) -> str:
    """Any other figure, to a few significant digits and with large ones in full.

    >>> [number(x) for x in (6.75, 0.000123456, 1234567.8, math.inf)]
    ['6.75', '0.0001235', '1,234,568', '∞']
    """
    value = float(value)
    if 10 ** min(digits, 3) <= abs(value) + 0.5 < 1e15:
        return f"{value:,.0f}"
    return f"{value:z.{digits}g}".replace("inf", "∞")


def plural(count: int, noun: str, nouns: str = "") -> str:
    """A count with its noun.

    >>> plural(1, "row"), plural(1200, "class", "classes")
    ('1 row', '1,200 classes')
    """
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"
