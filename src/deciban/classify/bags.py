"""Rows as bags of hashed features: what text and sparse counts become."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deciban.classify.arrays import Floats, Keys, Places, offsets, spread
from deciban.classify.hashing import MULTIPLIER, chained

#: A key's lowest two bits name its family.
TOKENS, PAIRS, GRAMS, HEADERS = range(4)
FAMILIES = 4
FAMILY_MASK = np.uint64(FAMILIES - 1)

#: The amounts of a bag in which each feature counts once.
ONCE: Floats = np.empty(0)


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
        sizes = self.starts[1:][rows] - firsts
        picked = spread(firsts, sizes)
        return Bag(self.keys[picked], self.amounts[picked] if len(self.amounts) else ONCE, offsets(sizes))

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
    return columns.astype(np.uint64) * _SPREAD


def column_numbers(keys: Keys) -> Places:
    return (keys * _UNSPREAD).astype(np.int64) // FAMILIES
