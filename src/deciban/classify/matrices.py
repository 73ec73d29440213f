"""Sparse matrices of counts. Their features are numbered, so a plain table can stand in for hashing."""

import sys
from typing import Any

import numpy as np

from deciban.classify.arrays import Codes, Floats, Keys, Places
from deciban.classify.bags import TOKENS, Bag, column_keys, column_of
from deciban.classify.counts import AHEAD
from deciban.compiled import kernel, prefetch
from deciban.errors import DecibanError

_MOST_STAMPS = 1 << 22
MOST_TABLED = 1 << 23  # columns × classes


def is_sparse(rows: Any) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(rows))


@kernel()
def _may_repeat(keys: Keys, starts: Places, stamps: Codes) -> bool:
    """Whether a row may name a column twice. Finding out by sorting takes longer than all the scoring."""
    mask, found = np.uint64(len(stamps) - 1), False
    for row in range(1, len(starts)):
        for key in keys[starts[row - 1] : starts[row]]:
            found |= stamps[column_of(key) & mask] == row
            stamps[column_of(key) & mask] = row
    return found


def _bag(rows: Any) -> Bag:
    return Bag(column_keys(rows.indices), rows.data.astype(np.float64), rows.indptr.astype(np.int64))


def read_counts(matrix: Any) -> tuple[Bag, int]:
    """The rows, and the matrix's width."""
    from scipy.sparse import csr_array

    try:
        rows = matrix.tocsr() if is_sparse(matrix) else csr_array(matrix, dtype=np.float64)
    except (TypeError, ValueError):
        rows = None
    if rows is None or rows.ndim != 2:
        raise DecibanError("This model learnt from a matrix of counts. Give it one with the same columns.")
    bag, width = _bag(rows), rows.shape[1]
    if len(bag.keys) and not 0 <= rows.indices.min() <= rows.indices.max() < width:
        raise DecibanError(
            f"The matrix is {width:,} wide, but has counts outside those columns. Build it again."
        )
    stamps = np.zeros(min(_MOST_STAMPS, 1 << width.bit_length()), np.int32)
    is_positive = bag.amounts.min(initial=1) > 0 and bag.amounts.max(initial=1) < np.inf
    if is_positive and (rows.has_canonical_format or not _may_repeat(bag.keys, bag.starts, stamps)):
        return bag, width
    rows = csr_array(rows, dtype=np.float64, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    if (bad := ~((rows.data > 0) & np.isfinite(rows.data))).any():
        at = int(bad.argmax())
        raise DecibanError(
            f"Negative values in data, or ones that are not finite: {rows.data[at]:g} in row "
            f"{np.searchsorted(rows.indptr, at, side='right'):,}. A sparse matrix must hold counts."
        )
    return _bag(rows), width


@kernel()
def _count(
    keys: Keys, amounts: Floats, starts: Places, labels: Codes, weights: Floats, table: Floats
) -> None:
    for row in range(len(labels)):
        own, weight = table[labels[row]], weights[row]
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            own[column_of(keys[at])] += weight * (amounts[at] if len(amounts) else 1.0)


def count_columns(bag: Bag, labels: Codes, weights: Floats, classes: int, width: int) -> Floats:
    """The counts by (class, column)."""
    table = np.zeros((classes, width))
    _count(bag.keys, bag.amounts, bag.starts, labels, weights, table)
    return table


@kernel()
def add_columns(
    keys: Keys, amounts: Floats, starts: Places, table: Floats, sums: Floats, known: Floats
) -> None:
    """As `add_dense`, from a table by (column, class) whose last class is 1 where the column is known."""
    classes = table.shape[1] - 1
    for row in range(len(starts) - 1):
        own, count = sums[row, TOKENS], 0.0
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            coming = np.int64(column_of(keys[min(int(np.int64(at)) + AHEAD, len(keys) - 1)])) * table.shape[1]
            prefetch(table, coming)
            prefetch(table, coming + min(classes, 8))
            prefetch(table, coming + min(classes, 16))
            weights, amount = table[column_of(keys[at])], amounts[at] if len(amounts) else 1.0
            count += amount * weights[classes]
            for label in range(classes):
                own[label] += amount * weights[label]
        known[row, TOKENS] = count
