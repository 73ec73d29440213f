"""Choosing a table's bins, and the pairs of columns that say more together than apart."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from deciban.classify.arrays import Floats
from deciban.classify.bins import quantile_edges
from deciban.classify.layout import Aspect, Column, Field, Layout
from deciban.classify.levels import (
    aspect_of,
    code_field,
    code_for_pairs,
    count_levels,
    count_pair,
)
from deciban.classify.sample import Sample

_RESOLUTIONS = (4, 16, 64)
_PAIR_BINS = 6
_PAIRS_A_FIELD, _MOST_PAIRS = 3, 200
_MOST_PAIR_CELLS = 10_000  # over all classes
_MOST_PAIRED_FIELDS = 64  # in a wider table, the most telling ones
_DATE_ASPECTS: tuple[Aspect, ...] = ("", "weekday", "hour", "month")


def _binned(column: Column, aspect: Aspect, sample: Sample) -> Field | None:
    numbers = aspect_of(sample.kept.rows.numbers(column.name), aspect)
    finite, weights = np.isfinite(numbers), sample.kept.weights
    if (weights == weights[0]).all():  # sorting the numbers alone is far quicker
        values, counts = np.unique(numbers[finite], return_counts=True)
        weights = counts * weights[0]
    else:
        values, places = np.unique(numbers[finite], return_inverse=True)
        weights = np.bincount(places, weights[finite], len(values)).astype(np.float64)
    if aspect and len(values) < 2:
        return None
    *resolutions, for_pairs = quantile_edges(values, weights, *_RESOLUTIONS, _PAIR_BINS)
    return Field(column.name, aspect, tuple(dict.fromkeys(resolutions)), for_pairs)


def _fields(layout: Layout, sample: Sample) -> list[Field]:
    fields: list[Field | None] = []
    for column in layout.used:
        if column.role in ("category", "boolean"):
            fields.append(Field(column.name))
        elif column.is_numeric and layout.kind == "default":
            aspects = _DATE_ASPECTS if column.role == "date" else _DATE_ASPECTS[:1]
            fields += [_binned(column, aspect, sample) for aspect in aspects]
    return [field for field in fields if field is not None]


def _information(table: Floats) -> float:
    """N × the mutual information of the last two axes, given the first."""

    def entropy_sum(counts: Floats) -> float:
        seen = counts[counts > 0]
        return float((seen * np.log(seen)).sum())

    rows, columns = table.sum(axis=2), table.sum(axis=1)
    return entropy_sum(table) + entropy_sum(rows.sum(axis=1)) - entropy_sum(rows) - entropy_sum(columns)


def _dependence(table: Floats) -> float:
    """The information, less half its degrees of freedom: what chance gives on average."""
    rows, columns = (np.count_nonzero(table.sum(axis=axes)) - 1 for axes in ((0, 2), (0, 1)))
    return _information(table) - len(table) * rows * columns / 2


def _beats_chance(table: Floats, candidates: int) -> bool:
    """Whether the information passes the most that so many unrelated pairs would show, by χ²'s tail bound."""
    rows, columns = (np.maximum(np.count_nonzero(table.sum(axis=axis), axis=1) - 1, 0) for axis in (2, 1))
    freedom, surprise = float(rows @ columns), np.log(candidates)
    return bool(_information(table) >= freedom / 2 + np.sqrt(freedom * surprise) + surprise)


def _with_pair_keys(field: Field, sample: Sample) -> Field:
    if field.resolutions:
        return field
    coded = code_field(field, sample.kept.rows)
    return replace(field, pair_keys=tuple(np.unique(coded.keys[coded.codes]).tolist()))


def _best_pairs(fields: list[Field], sample: Sample) -> list[tuple[int, int]]:
    rows, labels, classes = sample.kept.rows, sample.kept.labels, len(sample.kept.classes)
    weights, levels = sample.kept.weights / sample.unit, [field.pair_levels for field in fields]
    codes = {
        at: code_for_pairs(field, code_field(field, rows))
        for at, field in enumerate(fields)
        if 2 * levels[at] * classes <= _MOST_PAIR_CELLS
    }

    def telling(at: int) -> float:
        return _dependence(count_levels(codes[at], levels[at], labels, weights, classes)[np.newaxis])

    def crossed(a: int, b: int) -> Floats:
        return count_pair((codes[a], codes[b]), (levels[a], levels[b]), labels, weights, classes)

    gains = {
        (a, b): _dependence(crossed(a, b))
        for a, b in combinations(sorted(sorted(codes, key=telling)[-_MOST_PAIRED_FIELDS:]), 2)
        if levels[a] * levels[b] * classes <= _MOST_PAIR_CELLS
    }
    best = sorted(gains, key=lambda pair: -round(gains[pair], 6))[
        : min(_PAIRS_A_FIELD * len(fields), _MOST_PAIRS)
    ]
    if len(best) < len(
        gains
    ):  # the best of many suit the sample by chance, which leaving a row out cannot undo
        best = [pair for pair in best if _beats_chance(crossed(*pair), len(gains))]
    return sorted(best)


def with_fields(layout: Layout, sample: Sample) -> Layout:
    """Complete a layout whose roles are known."""
    fields = _fields(layout, sample)
    if layout.kind != "default" or len(fields) < 2:
        return replace(layout, fields=tuple(fields))
    ready = [_with_pair_keys(field, sample) for field in fields]
    pairs = _best_pairs(ready, sample)
    paired = {at for pair in pairs for at in pair}
    chosen = tuple(ready[at] if at in paired else field for at, field in enumerate(fields))
    return replace(layout, fields=chosen, pairs=tuple(pairs))
