"""Where to draw a network: in layers, with short arcs and few crossings (Sugiyama's method)."""

import random
from bisect import bisect, insort
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression, linprog
from scipy.sparse import coo_array

MOST_BOXES = 1000
MOST_POINTS = 10_000  # boxes, and arcs passing through a layer
_BEND_WIDTH = 0.1  # of a box
_SLACK = 0.25  # boxes that the picture may outgrow its widest layer by, on each side
_SWEEPS = 6
_MOST_STARTS = 40
_POINTS_TRIED = 3000  # in all the starts together

Arcs = Sequence[tuple[int, int]]


class Arrangement(NamedTuple):
    """Box i is in the layer `layers[i]`, with its middle `across[i]` box widths from the left.

    Each arc is its two boxes, and how far across it passes through each layer between them.
    """

    layers: list[int]
    across: list[float]
    arcs: list[tuple[int, int, list[float]]]


def arrange(count: int, arcs: Arcs) -> Arrangement | None:
    """None for a graph too large to be read as a picture.

    >>> arrange(3, [(0, 1), (0, 2)])
    Arrangement(layers=[0, 1, 1], across=[1.0, 0.5, 1.5], arcs=[(0, 1, []), (0, 2, [])])
    """
    if count > MOST_BOXES or len(arcs) > MOST_POINTS:
        return None
    layers = _layers(count, arcs)
    if count + sum(layers[child] - layers[parent] - 1 for parent, child in arcs) > MOST_POINTS:
        return None
    grid = _Grid(layers, arcs)
    across = grid.spread(grid.untangled())
    bends = [(path[0], path[-1], [across[point] for point in path[1:-1]]) for path in grid.paths]
    return Arrangement(layers, across[:count], bends)


def _layers(count: int, arcs: Arcs) -> list[int]:
    """Every arc runs downwards, and their total length is least. The optimum is in whole numbers."""
    if not arcs:
        return [box // int(count**0.5 + 1) for box in range(count)]
    places = np.repeat(np.arange(len(arcs)), 2), np.ravel(arcs)
    rises = coo_array((np.tile([1.0, -1.0], len(arcs)), places), shape=(len(arcs), count))
    upwards = 0.5 / count  # a pull on every box, too weak to lengthen an arc
    solution = linprog(upwards - rises.sum(axis=0), rises, -np.ones(len(arcs)), method="highs-ds")
    return [round(layer) for layer in solution.x]


class _Grid:
    """The boxes and then the bends, as points whose links join neighbouring layers only."""

    def __init__(self, layers: list[int], arcs: Arcs) -> None:
        self.boxes, self.layers, self.paths = len(layers), list(layers), []
        for parent, child in arcs:
            first = len(self.layers)
            self.layers += range(layers[parent] + 1, layers[child])
            self.paths.append([parent, *range(first, len(self.layers)), child])
        self.above: list[list[int]] = [[] for _ in self.layers]
        self.below: list[list[int]] = [[] for _ in self.layers]
        for path in self.paths:
            for upper, lower in pairwise(path):
                self.below[upper].append(lower)
                self.above[lower].append(upper)

    def untangled(self) -> list[list[int]]:
        """Each layer's points in order: the best of several seeded starts, the first in the given order."""
        rows: list[list[int]] = [[] for _ in range(max(self.layers) + 1)]
        for point, layer in enumerate(self.layers):
            rows[layer].append(point)
        chance = random.Random(0)
        best = self._swept(rows)
        for _ in range(min(_MOST_STARTS, _POINTS_TRIED // len(self.layers))):
            if best[0]:
                best = min(best, self._swept([chance.sample(row, len(row)) for row in rows]))
        return best[1]

    def _swept(self, rows: list[list[int]]) -> tuple[int, list[list[int]]]:
        """Sort each layer by the mean place of its neighbours, downwards and upwards in turn."""
        rows = [list(row) for row in rows]
        places = {point: place for row in rows for place, point in enumerate(row)}
        for sweep in range(_SWEEPS):
            links = self.below if sweep % 2 else self.above
            for row in reversed(rows) if sweep % 2 else rows:
                linked = [point for point in row if links[point]]
                order = iter(
                    sorted(linked, key=lambda point: fmean([places[other] for other in links[point]]))
                )
                row[:] = [next(order) if links[point] else point for point in row]
                places.update(zip(row, range(len(row)), strict=True))
            for row in rows:
                self._swap_neighbours(row, places)
        return self._crossings(rows, places), rows

    def _swap_neighbours(self, row: list[int], places: dict[int, int]) -> None:
        for at in range(len(row) - 1):
            left, right = row[at : at + 2]
            saved = sum(
                (places[first] > places[second]) - (places[first] < places[second])
                for links in (self.above, self.below)
                for first in links[left]
                for second in links[right]
            )
            if saved > 0:
                row[at : at + 2], places[left], places[right] = [right, left], at + 1, at

    def _crossings(self, rows: list[list[int]], places: dict[int, int]) -> int:
        total = 0
        for row in rows:
            ends: list[int] = []
            for point in row:
                for end in sorted(places[lower] for lower in self.below[point]):
                    total += len(ends) - bisect(ends, end)
                    insort(ends, end)
        return total

    def spread(self, rows: list[list[int]]) -> list[float]:
        """Move each layer's points towards their neighbours, as near as their order and widths allow."""
        widths = np.where(np.arange(len(self.layers)) < self.boxes, 1.0, _BEND_WIDTH)
        packed = [widths[row].cumsum() - widths[row] / 2 for row in rows]
        across = np.empty(len(widths))
        for row, tight in zip(rows, packed, strict=True):
            across[row] = tight - tight.mean()
        half = max(widths[row].sum() for row in rows) / 2 + _SLACK
        links = [above + below for above, below in zip(self.above, self.below, strict=True)]
        for _ in range(2 * _SWEEPS):
            for row, tight in zip(rows, packed, strict=True):
                wanted = np.array([across[links[point] or [point]].mean() for point in row])
                pulls = [len(links[point]) or 0.01 for point in row]
                shifts = isotonic_regression(wanted - tight, weights=pulls).x
                across[row] = tight + shifts.clip(-half, half - widths[row].sum())
            rows, packed = rows[::-1], packed[::-1]
        return [round(float(place), 3) for place in across - (across - widths / 2).min()]
