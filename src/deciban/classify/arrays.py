"""Names for the arrays that the classifier passes around, and small helpers on them."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Codes = NDArray[np.int32]
Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
Keys = NDArray[np.uint64]
Places = NDArray[np.int64]
Singles = NDArray[np.float32]


def slices(sizes: Places, limit: int) -> Iterator[slice]:
    """Cut a sequence into consecutive runs whose sizes add up to about `limit`.

    >>> [(part.start, part.stop) for part in slices(np.array([3, 3, 9, 1]), 6)]
    [(0, 2), (2, 3), (3, 4)]
    """
    ends = np.cumsum(sizes)
    start = 0
    while start < len(ends):
        reach = (ends[start - 1] if start else 0) + limit
        stop = max(start + 1, int(np.searchsorted(ends, reach, side="right")))
        yield slice(start, stop)
        start = stop


def even_slices(count: int, size: int) -> list[slice]:
    size = max(1, size)
    return [slice(start, min(count, start + size)) for start in range(0, count, size)]


def offsets(sizes: Places) -> Places:
    """Where each run starts, followed by where the last one ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def spread(starts: Places, sizes: Places) -> Places:
    """The positions in all the runs, one run after another.

    >>> spread(np.array([10, 4]), np.array([2, 3])).tolist()
    [10, 11, 4, 5, 6]
    """
    packed = offsets(sizes)
    return np.repeat(starts - packed[:-1], sizes) + np.arange(packed[-1])
