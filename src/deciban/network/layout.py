"""All of a network's tables end to end in one flat array, so that NumPy's overhead is paid once."""

import bisect
import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Layout:
    """Where each table, and each row, lies in the flat array."""

    def __init__(self, shapes: Sequence[tuple[int, ...]]) -> None:
        self.shapes = shapes
        #: Where each table starts, and where the last ends.
        self.bounds = list(accumulate(map(math.prod, shapes), initial=0))
        self.widths = np.array([shape[-1] for shape in shapes]).repeat(
            [math.prod(one[:-1]) for one in shapes]
        )
        self.starts = self.widths.cumsum() - self.widths

    def split(self, flat: Floats) -> list[Floats]:
        pairs = zip(pairwise(self.bounds), self.shapes, strict=True)
        return [flat[begin:end].reshape(shape) for (begin, end), shape in pairs]

    def locate(self, row: int) -> tuple[int, int]:
        """A row's table, and its place among that table's rows."""
        table = bisect.bisect_right(self.bounds, self.starts[row]) - 1
        return table, int(self.starts[row] - self.bounds[table]) // self.shapes[table][-1]

    def by_row(self, flat: Floats) -> Floats:
        """Each row's sum."""
        return np.add.reduceat(flat, self.starts)

    def row_sums(self, flat: Floats) -> Floats:
        """For each entry, the sum of its row."""
        return self.by_row(flat).repeat(self.widths)

    def normalised(self, counts: Floats, otherwise: Floats) -> Floats:
        sums = self.row_sums(counts)
        tables: Floats = np.divide(counts, sums, out=otherwise.copy(), where=sums > 0)
        return tables


def flatten(tables: Sequence[Floats]) -> Floats:
    return np.concatenate(tables, axis=None)
