"""BIC and BDeu scores of families. One pass over the records scores every change of one parent.

The pass is quick because it visits each distinct record once, and in it only the cells that are not their
variable's commonest state. It skips the records in which the whole family is commonest. What was left out is
found by subtraction.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deciban.compiled import kernel
from deciban.network.learning.records import Codes, distinct_rows
from deciban.network.nodes import Floats

Score = Literal["bic", "bdeu", "likelihood"]
Ints = NDArray[np.int32]

MOST_CELLS = 2**16  # in the table of a family that is searched for
_MOST_TALLIES = 2**25
_SCORES_KEPT = 2**23


class _Sparse(NamedTuple):
    """Distinct records. A slot is a variable's state; variable i has `offsets[i]` to `offsets[i + 1]`."""

    codes: NDArray[np.uint8]  # (variable, record), renumbered so that the commonest state is 0
    repeats: Ints
    starts: NDArray[np.uint64]  # of each record's slots
    slots: NDArray[np.uint32]  # those of states other than 0
    offsets: NDArray[np.int64]
    totals: Ints  # of each slot


class _Rule(NamedTuple):
    """BDeu if `weight` is above 0, and else the log likelihood less a `penalty` for each parameter."""

    weight: float
    penalty: float
    n_log_n: Floats


@kernel()
def _tally(data: _Sparse, family: Ints, places: NDArray[np.uint32], tallies: Ints) -> None:
    """Count (family's cell, slot), in `tallies` that start at zero."""
    places[:] = 0
    for variable in family:
        size, codes = np.uint32(data.offsets[variable + 1] - data.offsets[variable]), data.codes[variable]
        for record in range(len(places)):
            places[record] = places[record] * size + codes[record]
    slots, width = data.slots, tallies.shape[1]
    for record in range(len(places)):
        if places[record]:
            row, repeats = tallies[places[record]], data.repeats[record]
            row[width - 1] += repeats
            for at in range(data.starts[record], data.starts[record + 1]):
                row[slots[at]] += repeats
    for slot in range(width):
        tallies[0, slot] = data.totals[slot]
    for cell in range(1, len(tallies)):
        for slot in range(width):
            tallies[0, slot] -= tallies[cell, slot]
    for cell in range(len(tallies)):
        row = tallies[cell]
        for variable in range(len(data.offsets) - 1):
            left = row[width - 1]
            for slot in range(data.offsets[variable] + 1, data.offsets[variable + 1]):
                left -= row[slot]
            row[data.offsets[variable]] = left


@kernel(inner=True)
def _score(counts: Ints, cells: int, size: int, rule: _Rule) -> float:
    """The score of a table whose rows of `size` cells lie end to end."""
    rows, total = cells // size, 0.0
    if rule.weight == 0:
        for row in range(rows):
            cases = 0
            for cell in range(row * size, row * size + size):
                cases += counts[cell]
                total += rule.n_log_n[counts[cell]]
            total -= rule.n_log_n[cases]
        return total - rule.penalty * (cells - rows)
    in_cell, in_row = rule.weight / cells, rule.weight / rows
    empty_cell, empty_row = math.lgamma(in_cell), math.lgamma(in_row)
    for row in range(rows):
        cases = 0
        for cell in range(row * size, row * size + size):
            if counts[cell]:
                cases += counts[cell]
                total += math.lgamma(in_cell + counts[cell]) - empty_cell
        if cases:
            total -= math.lgamma(in_row + cases) - empty_row
    return total


@kernel()
def _score_changes(
    tallies: Ints, offsets: NDArray[np.int64], family: Ints, rule: _Rule, table: Ints, scores: Floats
) -> None:
    """Score the family with each variable added or removed; and, in the child's place, as it is."""
    cells, child = len(tallies), family[len(family) - 1]
    size = offsets[child + 1] - offsets[child]
    for variable in range(len(scores)):
        states = offsets[variable + 1] - offsets[variable]
        scores[variable] = -math.inf
        if cells * states <= len(table):
            for state in range(states):
                for cell in range(cells):
                    table[state * cells + cell] = tallies[cell, offsets[variable] + state]
            scores[variable] = _score(table, cells * states, size, rule)
    stride = cells
    for variable in family:
        states = offsets[variable + 1] - offsets[variable]
        stride //= states
        summed = 1 if variable == child else states
        table[: cells // summed] = 0
        for cell in range(cells):
            table[cell // (stride * summed) * stride + cell % stride] += tallies[cell, tallies.shape[1] - 1]
        scores[variable] = _score(table, cells // summed, size, rule)


def members(mask: int) -> Iterator[int]:
    """The variables in a set that is held as bits.

    >>> list(members(0b1010))
    [1, 3]
    """
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


def _sparse(codes: Codes, sizes: Sequence[int]) -> _Sparse:
    distinct, repeats = distinct_rows(codes, sizes)
    renumbered, totals = np.empty(distinct.shape, np.uint8), []
    for row, new, size in zip(distinct, renumbered, sizes, strict=True):
        order = np.argsort(-np.bincount(row, minlength=size), kind="stable")
        order.argsort().astype(np.uint8).take(row, out=new, mode="clip")
        totals.append(np.bincount(new, repeats, size))
    offsets = np.cumsum([0, *sizes])
    unusual = renumbered != 0
    by_record = np.ascontiguousarray(renumbered.T) + offsets[:-1].astype(np.uint32)
    return _Sparse(
        renumbered,
        repeats.astype(np.int32),
        np.append(0, unusual.sum(axis=0).cumsum()).astype(np.uint64),
        by_record.ravel().compress(unusual.T.ravel()),
        offsets,
        np.concatenate([*totals, [codes.shape[1]]]).astype(np.int32),
    )


class Scorer:
    """Scores, in natural logarithms, of families in records without blanks. Sets of parents are bits."""

    def __init__(self, codes: Codes, sizes: Sequence[int], score: Score, weight: float = 1.0) -> None:
        self.sizes, rows = sizes, codes.shape[1]
        self._data = _sparse(codes, sizes)
        cases = np.arange(1 if score == "bdeu" else rows + 1, dtype=np.float64)
        self._rule = _Rule(
            float(weight) if score == "bdeu" else 0.0,
            math.log(rows) / 2 if score == "bic" else 0.0,
            cases * np.log(np.maximum(cases, 1)),
        )
        #: Differences of scores below this are rounding.
        self.noise = 1e-9 + 1e-12 * rows * math.log(rows)
        self._places = np.empty(len(self._data.repeats), np.uint32)
        self._table = np.empty(most_cells(sizes), np.int32)
        self._known: dict[tuple[int, int], Floats] = {}

    def changes(self, child: int, parents: int, keep: bool = True) -> Floats:
        """The family's score with each variable added or removed; and, in the child's place, as it is."""
        scores = self._known.get((child, parents))
        if scores is None:
            family = [*members(parents), child]
            cells = math.prod(self.sizes[variable] for variable in family)
            tallies, scores = np.zeros((cells, len(self._data.totals)), np.int32), np.empty(len(self.sizes))
            scope = np.array(family, np.int32)
            _tally(self._data, scope, self._places, tallies)
            _score_changes(tallies, self._data.offsets, scope, self._rule, self._table, scores)
        if keep or len(self._known) * len(scores) < _SCORES_KEPT:
            self._known[child, parents] = scores
        return scores

    def gains(self, child: int, parents: int) -> Floats:
        """What adding or removing each variable would add to the family's score."""
        scores = self.changes(child, parents)
        gains: Floats = scores - scores[child]
        return gains

    def total(self, graph: Sequence[int]) -> float:
        """The score of a graph, which lists each variable's parents."""
        return math.fsum(self.changes(child, parents)[child] for child, parents in enumerate(graph))


def most_cells(sizes: Sequence[int]) -> int:
    return min(MOST_CELLS, _MOST_TALLIES // sum(sizes))
