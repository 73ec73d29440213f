"""Rows as bags of hashed features: what text and sparse counts become."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deciban.classify.arrays import Floats, Keys, Places, offsets
from deciban.classify.hashing import MULTIPLIER, chained
from deciban.compiled import kernel

#: A key's lowest two bits name its family.
TOKENS, PAIRS, GRAMS, HEADERS = range(4)
FAMILIES = 4
FAMILY_MASK = np.uint64(FAMILIES - 1)

#: The amounts of a bag in which each feature counts once.
ONCE: Floats = np.empty(0)


@kernel()
def _copy_runs(items: Keys, firsts: Places, starts: Places, copy: Keys) -> None:
    for run in range(len(firsts)):
        source, target = items[firsts[run] :], copy[starts[run] : starts[run + 1]]
        for at in range(len(target)):
            target[at] = source[at]


@dataclass(frozen=True)
class Bag:
    """Row r holds the distinct features `keys[starts[r]:starts[r + 1]]`, each `amounts` times."""

    keys: Keys
    amounts: Floats
    starts: Places

    @classmethod
    def joined(cls, parts: Sequence["Bag"]) -> "Bag":
        keys, amounts = zip(*((part.keys, part.amounts) for part in parts), strict=True)
        sizes = np.concatenate([part.sizes() for part in parts])
        return cls(np.concatenate(keys), np.concatenate(amounts), offsets(sizes))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: slice | Places) -> "Bag":
        if isinstance(rows, slice):
            first, last, _ = rows.indices(len(self))
            span = slice(self.starts[first], self.starts[last])
            return Bag(self.keys[span], self.amounts[span], self.starts[first : last + 1] - span.start)
        firsts = self.starts[:-1][rows]
        starts = offsets(self.starts[1:][rows] - firsts)
        picked = Bag(
            np.empty(starts[-1], np.uint64), np.empty(starts[-1]) if len(self.amounts) else ONCE, starts
        )
        _copy_runs(self.keys, firsts, starts, picked.keys)
        if len(self.amounts):
            _copy_runs(self.amounts.view(np.uint64), firsts, starts, picked.amounts.view(np.uint64))
        return picked

    def sizes(self) -> Places:
        return np.diff(self.starts)

    def owners(self) -> Places:
        """The row of each feature."""
        return np.repeat(np.arange(len(self)), self.sizes())

    def longest(self) -> int:
        """The bytes in the longest row's keys."""
        return int(self.sizes().max(initial=0)) * self.keys.itemsize

    def each_amount(self) -> Floats:
        return self.amounts if len(self.amounts) else np.ones(len(self.keys))

    def row_sums(self, values: Floats) -> Floats:
        """Sum values that run along the features, row by row."""
        sums = np.zeros((len(self), *values.shape[1:]), values.dtype)
        filled = self.sizes() > 0
        sums[filled] = np.add.reduceat(values, self.starts[:-1][filled])
        return sums

    def row_digests(self) -> Keys:
        """A hash of each row that ignores the order of its features."""
        return self.row_sums(chained(self.keys, self.each_amount().view(np.uint64)))  # type: ignore[arg-type, return-value]


# Multiplying by an odd number spreads small numbers over the top bits, and can be undone.
_SPREAD = np.uint64(int(MULTIPLIER) * FAMILIES % 2**64)
_UNSPREAD = np.uint64(pow(int(MULTIPLIER), -1, 2**64))


def column_keys(columns: Places) -> Keys:
    """The keys of a count matrix's columns, as tokens.

    >>> column_numbers(column_keys(np.array([0, 7]))).tolist()
    [0, 7]
    """
    return np.multiply(columns, _SPREAD, dtype=np.uint64, casting="unsafe")


@kernel(inner=True)
def column_of(key: np.uint64) -> np.uint64:
    return key * _UNSPREAD // np.uint64(FAMILIES)


def column_numbers(keys: Keys) -> Places:
    return (keys * _UNSPREAD).astype(np.int64) // FAMILIES
