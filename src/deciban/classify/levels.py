"""Cells as levels: categories by their hashes, numbers by their bins, and pairs of either."""

from functools import cache
from typing import NamedTuple

import numpy as np

from deciban.classify.arrays import Codes, Floats, Keys, Places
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


def quantile_edges(values: Floats, weights: Floats, bins: int) -> tuple[float, ...]:
    """Edges for about `bins` bins of equal weight, from distinct values in order.

    A value that would fill more than a bin gets one to itself, and the others share the rest. No bin spans
    a gap that is wide beside both the range and the usual gap.

    >>> quantile_edges(np.arange(7.0), np.array([94.0, 1, 1, 1, 1, 1, 1]), 4)
    (0.5, 2.5, 4.5)
    """
    between = values[:-1] / 2 + values[1:] / 2
    between = np.where(between > values[:-1], between, values[1:])  # neighbours a rounding step apart
    if len(values) <= bins:
        return tuple(between.tolist())
    heavy = np.zeros(len(values), np.bool_)
    while True:
        share = weights[~heavy].sum() / (bins - heavy.sum())
        heavier = ~heavy & (weights > share * (1 + 1e-9))
        if not heavier.any():
            break
        heavy |= heavier
    light = np.where(heavy, 0, weights)
    place = np.floor((np.cumsum(light) - light / 2) / share + 1e-9)
    gaps = np.diff(values / 2)
    wide = gaps > max(gaps.sum() / 8, 4 * np.median(gaps))
    return tuple(between[(place[1:] != place[:-1]) | heavy[1:] | heavy[:-1] | wide].tolist())


@kernel()
def _bin(values: Floats, edges: Floats, gap: int, codes: Codes) -> None:
    """A binary search without branches: the edges are padded to a power of two."""
    for row in range(len(values)):
        value, below, step = values[row], np.uint64(0), np.uint64(len(edges) // 2)
        while step:
            below += step * np.uint64(edges[below + step - np.uint64(1)] <= value)
            step >>= np.uint64(1)
        codes[row] = below if value == value else np.uint64(gap)


@cache
def numbered_keys(count: int) -> Keys:
    """Keys for levels that are simply numbered: bins, and the cells of a pair."""
    return column_keys(np.arange(count))


def code_field(field: Field, rows: Rows) -> Coded:
    if not field.resolutions:
        strings = rows.strings(field.column)
        return Coded(strings.codes, strings.level_keys)
    edges = field.edges
    padded = np.full(1 << len(edges).bit_length(), np.nan)
    padded[: len(edges)] = edges
    codes = np.empty(rows.count, np.int32)
    _bin(aspect_of(rows.numbers(field.column), field.aspect), padded, len(edges) + 1, codes)
    return Coded(codes, numbered_keys(len(edges) + 2))


def code_for_pairs(field: Field, coded: Coded) -> Codes:
    """Each row's coarse level. A category that pairs do not know gets the level after the last."""
    levels: Places
    if field.resolutions:
        levels = field.coarse(field.pair_edges)
    else:
        known = np.array(field.pair_keys, np.uint64)
        levels = np.searchsorted(known, coded.keys)
        levels[known[np.minimum(levels, len(known) - 1)] != coded.keys] = len(known)
    return levels.astype(np.int32).take(coded.codes)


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
