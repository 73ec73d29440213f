"""Cells as levels: categories by their hashes, numbers by their bins, and pairs of either."""

from functools import cache
from typing import NamedTuple

import numpy as np

from deciban.classify.arrays import Codes, Floats, Keys
from deciban.classify.bags import column_keys
from deciban.classify.layout import Aspect, Field
from deciban.classify.rows import Rows
from deciban.compiled import kernel

GAP = np.uint64(0)  # the key of a missing category
_DAY = 86_400
_THURSDAY = 3  # 1 January 1970, with Monday as 0


class Coded(NamedTuple):
    """Row r is at the level `codes[r]`, whose key is `keys[codes[r]]`. Several levels may share a key."""

    codes: Codes
    keys: Keys


def aspect_of(seconds: Floats, aspect: Aspect) -> Floats:
    """The weekday (from Monday as 0), hour or month (from 1) of each moment; or else the numbers as given."""
    if not aspect:
        return seconds
    if aspect == "hour":
        return np.floor(seconds / 3600) % 24
    days: Floats = np.floor(seconds / _DAY)
    if aspect == "weekday":
        return (days + _THURSDAY) % 7
    months = np.nan_to_num(days).astype("M8[D]").astype("M8[M]").astype(np.int64)
    return np.where(np.isnan(days), np.nan, months % 12 + 1)


@cache
def numbered_keys(count: int) -> Keys:
    """Keys for levels that are simply numbered: bins, and the cells of a pair."""
    return column_keys(np.arange(count))


def code_field(field: Field, rows: Rows) -> Coded:
    if not field.resolutions:
        strings = rows.strings(field.column)
        return Coded(strings.codes, strings.level_keys)
    numbers = np.require(aspect_of(rows.numbers(field.column), field.aspect), requirements="W")
    return Coded(field.bins.find(numbers[np.newaxis])[0], numbered_keys(len(field.edges) + 2))


def code_for_pairs(field: Field, coded: Coded) -> Codes:
    """Each row's coarse level. A category that pairs do not know gets the level after the last."""
    levels = field.pair_lookup if field.resolutions else places_of(coded.keys, field.pair_lookup)
    return levels.take(coded.codes)


def places_of(keys: Keys, known: Keys) -> Codes:
    """Each key's place among the sorted `known` ones, or else the place after the last."""
    places = np.empty(len(keys), np.int32)
    _search(keys, known, places)
    return places


@kernel()
def _search(keys: Keys, known: Keys, places: Codes) -> None:
    for at in range(len(keys)):
        low, high = 0, len(known)
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if known[middle] < keys[at] else (low, middle)
        places[at] = low if low < len(known) and known[low] == keys[at] else len(known)


@kernel()
def _cross_count(
    first: Codes, second: Codes, width: int, labels: Codes, weights: Floats, table: Floats
) -> None:
    stride = np.int64(width > 0)
    for row in range(len(labels)):
        table[np.uint64(labels[row]), np.uint64(first[row] * max(width, 1) + second[row] * stride)] += (
            weights[row]
        )


def count_levels(codes: Codes, levels: int, labels: Codes, weights: Floats, classes: int) -> Floats:
    """The rows' weight by (class, level)."""
    table = np.zeros((classes, levels))
    _cross_count(codes, codes, 0, labels, weights, table)
    return table


def count_pair(
    codes: tuple[Codes, Codes], levels: tuple[int, int], labels: Codes, weights: Floats, classes: int
) -> Floats:
    """The rows' weight by (class, first level, second level), leaving out the levels that are unknown."""
    table = np.zeros((classes, (levels[0] + 1) * (levels[1] + 1)))
    _cross_count(*codes, levels[1] + 1, labels, weights, table)
    return table.reshape(classes, levels[0] + 1, levels[1] + 1)[:, :-1, :-1]
