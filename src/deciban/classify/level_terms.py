"""The default kind's terms for categories, bins and pairs, from counts whose last axis is the class.

Scoring calls them on whole tables. Leaving a row out calls them on the row's cells, less its own counts.
"""

from typing import NamedTuple

import numpy as np

from deciban.classify.arrays import Codes, Flags, Floats, Keys
from deciban.classify.counts import ROUNDING, Counts
from deciban.classify.hashing import chained, distinct
from deciban.classify.layout import Field
from deciban.classify.levels import numbered_keys

STRENGTH = 5.0  # rows' worth of pull towards the coarser estimate


def _chance(level: Floats, class_rows: Floats, strength: float) -> tuple[Floats, Floats]:
    """P(level | class), smoothed towards P(level); and P(level), which is taken as 1 if it was never seen."""
    total = class_rows.sum(axis=-1, keepdims=True)
    seen = level.sum(axis=-1, keepdims=True)
    share = np.divide(seen, total, out=np.ones_like(seen), where=seen > 0)
    return (level + strength * share) / (class_rows + strength), share


def level_term(level: Floats, class_rows: Floats, strength: float) -> Floats:
    """log P(level | class) / P(level). A level that was never seen weighs nothing."""
    chance, share = _chance(level, class_rows, strength)
    chance /= share
    np.log(chance, out=chance)
    chance[~level.any(axis=-1)] = 0
    return chance


def pair_term(both: Floats, first: Floats, second: Floats, class_rows: Floats, strength: float) -> Floats:
    """log P(b | a, class) / P(b | class), averaged over both directions."""

    def lift(given: Floats, other: Floats) -> Floats:
        alone, _ = _chance(other, class_rows, strength)
        return np.log((both / alone + strength) / (given + strength))

    seen = first.any(axis=-1, keepdims=True) & second.any(axis=-1, keepdims=True)
    return (lift(first, second) + lift(second, first)) / 2 * seen


def resolution_tables(field: Field, counts: Counts, keys: Keys, classes: int) -> list[Floats]:
    """For each resolution, the counts by (level, class) of the coarser bin that each level lies in."""
    fine = counts.dense(keys, classes)
    tables = []
    for edges in field.resolutions:
        coarse = field.coarse(edges)
        tables.append(np.add.reduceat(fine, np.flatnonzero(np.diff(coarse, prepend=-1)))[coarse])
    return tables or [fine]


def pair_table(first: Field, second: Field, counts: Counts, classes: int) -> Floats:
    """The counts by (first level, second level, class), each with an empty last level for what is unknown."""
    shape = first.pair_levels, second.pair_levels
    table = counts.dense(numbered_keys(shape[0] * shape[1]), classes).reshape(*shape, classes)
    return np.pad(table, ((0, 1), (0, 1), (0, 0)))


class Alike(NamedTuple):
    """Rows with the same levels, class and weight share their left-out terms, so each group is done once."""

    group: Codes  # of each row
    rows: Codes  # one of each group
    labels: Codes  # of each group
    removed: Floats  # what is taken away from its class

    @classmethod
    def of(cls, codes: list[Codes], labels: Codes, removed: Floats) -> "Alike":
        columns = [column.astype(np.uint64) for column in (*codes, labels)]
        group, rows = distinct(chained(*columns, removed.view(np.uint64)))
        return cls(group, rows.astype(np.int32), labels[rows], removed[rows])

    def without(self, counts: Floats) -> Floats:
        """By (group, class), from counts by class or by both."""
        left = np.empty((len(self.rows), counts.shape[-1]))
        left[:] = counts
        own = np.arange(len(left)), self.labels
        had = left[own]
        left[own] = np.where(had - self.removed > ROUNDING * had, had - self.removed, 0)
        return left


def is_varied(counts: Counts) -> bool:
    """Whether a field has had two levels. A constant says nothing."""
    return len(counts) > 0 and bool(counts.keys[0] != counts.keys[-1])


def seen_levels(table: Floats, counts: Counts) -> Flags:
    return np.asarray(table.any(axis=-1) & is_varied(counts))
