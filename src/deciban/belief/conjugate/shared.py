"""What the families share: checks on their parameters, and intervals."""

from importlib import import_module
from typing import Any

import numpy as np

from deciban.belief.quadrature import Floats
from deciban.belief.typed import Typed, as_level, as_number
from deciban.errors import DecibanError
from deciban.views import Block, Facts, Text

Interval = tuple[float, float]

_LEAST_SHAPE, _GREATEST_SHAPE = 1e-3, 1e13


def scipy_stats() -> Any:
    return import_module("scipy.stats")


def as_shape(value: Typed, what: str) -> float:
    shape = float(as_number(value, what))
    if not _LEAST_SHAPE <= shape <= _GREATEST_SHAPE:
        raise DecibanError(
            f"{what} is {value}, but must lie from {_LEAST_SHAPE} to {_GREATEST_SHAPE:g}. A flat prior has 1."
        )
    return shape


def not_negative(value: Typed, what: str) -> float:
    size = float(as_number(value, what))
    if size < 0:
        raise DecibanError(f"{what} is {value}, but cannot be negative.")
    return size


def tails(level: Typed) -> Floats:
    coverage = as_level(level)
    return np.array([(1 - coverage) / 2, (1 + coverage) / 2])


def as_interval(ends: Floats) -> Interval:
    return float(ends[0]), float(ends[1])


def settle(prior: object, **fields: object) -> None:
    """Replace a frozen record's fields by their checked values."""
    vars(prior).update(fields)


def summary(name: str, facts: list[tuple[str, str]]) -> list[Block]:
    return [Text(name, "headline"), Facts(facts)]
