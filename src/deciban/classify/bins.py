"""Numbers in bins: choosing the edges, and finding each number's bin."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deciban.classify.arrays import Codes, Flags, Floats, Places
from deciban.compiled import kernel

_CELLS = 256
_VALUES_AT_ONCE = 1024


def quantile_edges(values: Floats, weights: Floats, *resolutions: int) -> list[tuple[float, ...]]:
    """For each resolution, edges for about so many bins of equal weight, from distinct values in order.

    A value that would fill more than a bin gets one to itself, and the others share the rest. No bin spans
    a gap that is wide beside both the range and the usual gap.

    >>> quantile_edges(np.arange(7.0), np.array([94.0, 1, 1, 1, 1, 1, 1]), 4)
    [(0.5, 2.5, 4.5)]
    """
    halves = values / 2
    gaps = halves[1:] - halves[:-1]
    if (wide := gaps > gaps.sum() / 8).any():
        wide &= gaps > 4 * np.median(gaps)
    total, heaviest, middles = weights.sum(), weights.max(initial=0), np.cumsum(weights) - weights / 2

    def edges(bins: int) -> tuple[float, ...]:
        if len(values) <= bins:
            cuts = np.ones(len(gaps), np.bool_)
        elif heaviest <= total / bins:
            cuts = wide | _fills_a_bin(middles, total / bins)
        else:
            cuts = wide | _cuts_around_heavy(weights, bins)
        at = np.flatnonzero(cuts)
        between = halves[at] + halves[at + 1]
        # Neighbours may be only a rounding step apart.
        return tuple(np.where(between > values[at], between, values[at + 1]).tolist())

    return list(map(edges, resolutions))


def _fills_a_bin(middles: Floats, share: float) -> Flags:
    place: Floats = np.floor(middles / share + 1e-9)
    return np.not_equal(place[1:], place[:-1])


def _cuts_around_heavy(weights: Floats, bins: int) -> Flags:
    heavy = np.zeros(len(weights), np.bool_)
    while True:
        share = weights[~heavy].sum() / (bins - heavy.sum())
        heavier = ~heavy & (weights > share * (1 + 1e-9))
        if not heavier.any():
            break
        heavy |= heavier
    light = np.where(heavy, 0, weights)
    return _fills_a_bin(np.cumsum(light) - light / 2, share) | heavy[1:] | heavy[:-1]


class Bins(NamedTuple):
    """Some sets of edges. An even grid over each says roughly where a number lies, and a search finishes."""

    lows: Floats
    scales: Floats  # cells to a unit
    steps: Places  # the search's first step, which covers the fullest cell
    below: Codes  # (set, cell): how many edges lie in earlier cells. The last cell is for gaps.
    edges: Floats  # (set, edge), padded with NaN

    @classmethod
    def of(cls, sets: Sequence[Floats]) -> "Bins":
        sizes = np.array(list(map(len, sets)), np.int64)
        edges = np.full((len(sets), 2 * sizes.max() + 2), np.nan)
        for padded, own in zip(edges, sets, strict=True):
            padded[: len(own)] = own
        lows, scales = np.zeros((2, len(sets)))
        bins = cls(lows, scales, np.zeros_like(sizes), np.zeros((len(sets), _CELLS + 1), np.int32), edges)
        _lay_grids(sizes, *bins)
        return bins

    def find(self, values: Floats, first: int = 0) -> Codes:
        """The bins of numbers by (set, row), from the `first` set on. A gap's comes after the last bin."""
        codes = np.empty(values.shape, np.int32)
        _find(values, first, *self, codes)
        return codes


@kernel(inner=True)
def _cell(value: float, low: float, scale: float) -> np.uint32:
    """It never falls as the value rises, which is all that the search relies on."""
    place = (value - low) * scale
    place = place if place > 0 else 0.0
    place = place if place < _CELLS - 1 else _CELLS - 1.0
    return np.uint32(np.int32(place if value == value else float(_CELLS)))


@kernel()
def _lay_grids(
    sizes: Places, lows: Floats, scales: Floats, steps: Places, below: Codes, edges: Floats
) -> None:
    for at in range(len(sizes)):
        size = sizes[at]
        if size > 1:
            lows[at], scales[at] = (
                edges[at, 0],
                min((_CELLS - 1) / (edges[at, size - 1] - edges[at, 0]), 1e300),
            )
        for edge in range(size):
            below[at, _cell(edges[at, edge], lows[at], scales[at]) + 1] += 1
        for cell in range(_CELLS):
            while below[at, cell + 1] >= max(1, 2 * steps[at]):
                steps[at] = max(1, 2 * steps[at])
            below[at, cell + 1] += below[at, cell]
        below[at, _CELLS] = size + 1


@kernel()
def _find(
    values: Floats, first: int, lows: Floats, scales: Floats, steps: Places, below: Codes, edges: Floats,
    codes: Codes,
) -> None:  # fmt: skip
    """Many numbers take each step together, so that none waits for a branch or for its own last step."""
    for column in range(len(values)):
        at = first + column
        low, scale, own_below, own_edges = lows[at], scales[at], below[at], edges[at]
        for start in range(0, values.shape[1], _VALUES_AT_ONCE):
            some = values[column][start : start + _VALUES_AT_ONCE]
            found = codes[column][start : start + _VALUES_AT_ONCE]
            for row in range(len(some)):
                found[row] = _cell(some[row], low, scale)
            for row in range(len(some)):
                found[row] = own_below[np.uint32(found[row])]
            step = steps[at]
            while step:
                ahead = own_edges[step - 1 :]
                for row in range(len(some)):
                    found[row] += step * (ahead[np.uint32(found[row])] <= some[row])
                step >>= 1
