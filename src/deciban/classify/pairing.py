"""Choosing a table's bins, and the pairs of columns that say more together than apart."""

import math
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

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
from deciban.compiled import kernel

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


class _Association(NamedTuple):
    """How far two fields go together within each class."""

    information: float  # N × their mutual information, given the class
    freedom: float  # its degrees, over the levels that the rows have
    own_freedom: float  # and over those that each class has

    @classmethod
    def of(cls, table: Floats) -> "_Association":
        """From counts by (class, first level, second level)."""
        table = np.ascontiguousarray(table)
        return cls(*_associate(table, np.zeros((2, table.shape[1])), np.zeros((2, table.shape[2]))))

    @property
    def gain(self) -> float:
        """The information, less what chance gives on average."""
        return self.information - self.freedom / 2

    def beats_chance(self, candidates: int) -> bool:
        """Whether it passes the most that so many unrelated pairs would show, by χ²'s tail bound."""
        surprise = math.log(candidates)
        return self.information >= self.own_freedom / 2 + math.sqrt(self.own_freedom * surprise) + surprise


@kernel(inner=True)
def _entropy_sum(counts: Floats) -> tuple[float, int]:
    """Σ n log n, and how many counts are not 0."""
    total, seen = 0.0, 0
    for count in counts:
        if count > 0:
            total, seen = total + count * np.log(count), seen + 1
    return total, seen


@kernel()
def _associate(table: Floats, rows: Floats, columns: Floats) -> tuple[float, float, float]:
    """`rows` and `columns` come zeroed, to hold the margins of one class and of all."""
    information = own_freedom = 0.0
    for own in table:
        rows[0], columns[0], total = 0.0, 0.0, 0.0
        for row in range(len(own)):
            information += _entropy_sum(own[row])[0]
            for column in range(own.shape[1]):
                total += own[row, column]
                for margin in range(2):
                    rows[margin, row] += own[row, column]
                    columns[margin, column] += own[row, column]
        if total > 0:
            (of_rows, height), (of_columns, width) = _entropy_sum(rows[0]), _entropy_sum(columns[0])
            information += total * np.log(total) - of_rows - of_columns
            own_freedom += (height - 1) * (width - 1)
    freedom = len(table) * (_entropy_sum(rows[1])[1] - 1.0) * (_entropy_sum(columns[1])[1] - 1.0)
    return information, freedom, own_freedom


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
        return _Association.of(count_levels(codes[at], levels[at], labels, weights, classes)[np.newaxis]).gain

    def crossed(a: int, b: int) -> Floats:
        return count_pair((codes[a], codes[b]), (levels[a], levels[b]), labels, weights, classes)

    found = {
        (a, b): _Association.of(crossed(a, b))
        for a, b in combinations(sorted(sorted(codes, key=telling)[-_MOST_PAIRED_FIELDS:]), 2)
        if levels[a] * levels[b] * classes <= _MOST_PAIR_CELLS
    }
    most = min(_PAIRS_A_FIELD * len(fields), _MOST_PAIRS)
    best = sorted(found, key=lambda pair: -round(found[pair].gain, 6))[:most]
    # The best of many suit the sample by chance, which leaving a row out cannot undo.
    if len(best) < len(found):
        best = [pair for pair in best if found[pair].beats_chance(len(found))]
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
