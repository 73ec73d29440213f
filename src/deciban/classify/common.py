"""A short cut for the commonest features, which make up most of any text and occur in most classes.

Their scores stand in dense rows, which add up several classes at a time and stay in cache. The rest of a
bag goes the sparse way.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deciban.classify.arrays import Codes, Flags, Floats, Keys, Places, spread
from deciban.classify.bags import FAMILY_MASK, Bag
from deciban.classify.counts import AHEAD, Counts
from deciban.compiled import kernel, prefetch

_MOST_FEATURES = 1 << 16
_MOST_CELLS = 1 << 21  # features × classes
_SPARSEST = 6  # a dense row pays where one class in so many has the feature
_SLOTS_A_FEATURE = 4


class Common(NamedTuple):
    """A cache with one place for each key. A feature whose place is taken is simply not among the common."""

    slots: Codes  # each holds a feature's number
    keys: Keys
    entries: Places  # the entries of the counts that belong to these features
    features: Places  # the feature of each of those entries

    @classmethod
    def of(cls, counts: Counts, classes: int) -> "Common":
        """Feature 0 is a stand-in that matches nothing."""
        wide = max(2, classes // _SPARSEST)
        spanning = counts.keys[wide - 1 :] == counts.keys[: max(0, len(counts) - wide + 1)]
        turns = np.flatnonzero(np.diff(spanning, prepend=False, append=False))
        firsts, sizes = turns[::2], turns[1::2] - turns[::2] + wide - 1
        totals = np.bincount(np.repeat(np.arange(len(firsts)), sizes), counts.values[spread(firsts, sizes)])
        best = np.argsort(-np.minimum(totals, 30_000).astype(np.int16), kind="stable")[
            : min(_MOST_FEATURES, _MOST_CELLS // classes)
        ]
        keys = np.concatenate([[np.uint64(1)], counts.keys[firsts[best]]])
        slots = np.zeros(1 << (_SLOTS_A_FEATURE * len(keys) - 1).bit_length(), np.int32)
        places = (keys[1:] >> np.uint64(8) & np.uint64(len(slots) - 1)).astype(np.int64)
        slots[places] = len(keys)
        np.minimum.at(slots, places, np.arange(1, len(keys), dtype=np.int32))  # the commoner wins
        features = np.repeat(np.arange(1, len(keys)), sizes[best])
        return cls(slots, keys, spread(firsts[best], sizes[best]), features)

    def dense(self, counts: Counts, values: NDArray[Any], classes: int) -> NDArray[Any]:
        """Values that run along `entries`, by (feature, class, ...)."""
        table = np.zeros((len(self.keys), classes, *values.shape[1:]), values.dtype)
        table.reshape(-1, *values.shape[1:])[self.features * classes + counts.classes[self.entries]] = values
        return table

    def take(self, bag: Bag, eligible: Flags) -> tuple[Codes, Bag, Bag]:
        """The `eligible` rows' common features, as numbers and as a bag; and the bag of all the rest."""
        size, counted = len(bag.keys) + 1, len(bag.amounts) and len(bag.keys) + 1
        numbers = np.empty(size, np.int32)
        keys, amounts, starts = (
            np.empty((2, size), np.uint64),
            np.empty((2, counted)),
            np.zeros((2, len(bag) + 1), np.int64),
        )
        _split(
            bag.keys, bag.amounts, bag.starts, eligible, self.slots, self.keys, numbers, keys, amounts, starts
        )
        common, rest = (
            Bag(keys[at, : starts[at, -1]], amounts[at, : starts[at, -1]], starts[at]) for at in range(2)
        )
        return numbers[: len(common.keys)], common, rest


@kernel()
def _split(
    features: Keys, given: Floats, bounds: Places, eligible: Flags, slots: Codes, known: Keys,
    numbers: Codes, keys: Keys, amounts: Floats, starts: Places,
) -> None:  # fmt: skip
    mask = np.uint64(len(slots) - 1)
    for at in range(len(features)):
        numbers[at] = slots[(features[at] >> np.uint64(8)) & mask]
    for at in range(len(features)):
        numbers[at] *= known[np.uint64(numbers[at])] == features[at]
    common = rest = np.uint64(0)
    for row in range(len(eligible)):
        for at in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            number, key = numbers[at] * eligible[row], features[at]
            if len(given):
                amounts[0, common] = amounts[1, rest] = given[at]
            numbers[common], keys[0, common], keys[1, rest] = number, key, key
            common += np.uint64(number > 0)
            rest += np.uint64(number == 0)
        starts[0, row + 1], starts[1, row + 1] = common, rest


@kernel(fastmath={"contract"})
def add_dense(
    numbers: Codes,
    keys: Keys,
    amounts: Floats,
    starts: Places,
    table: NDArray[Any],
    sums: NDArray[Any],
    known: Floats,
) -> None:
    """Add rows of the `table` to `sums`, and their amounts to `known`, both by (row, family)."""
    width, line = table.shape[1], 64 // table.itemsize
    for row in range(len(starts) - 1):
        for at in range(starts[row], starts[row + 1]):
            coming = numbers[min(at + AHEAD // 2, len(numbers) - 1)] * width
            for place in range(coming, coming + min(width, 4 * line), line):
                prefetch(table, place)
            family, amount = keys[at] & FAMILY_MASK, table.dtype.type(amounts[at] if len(amounts) else 1)
            known[row, family] += amount
            number = np.uint64(numbers[at])
            for column in range(np.uint64(width)):
                sums[row, family, column] += amount * table[number, column]
