"""The evidence of a table's cells: categories, bins, their pairs, and the textbook kinds' Gaussians."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deciban.classify.arrays import Codes, Flags, Floats, Keys, Places, even_slices, offsets
from deciban.classify.bins import Bins
from deciban.classify.counts import Counts
from deciban.classify.evidence import Scoring, Steps
from deciban.classify.layout import Aspect, Column, Field
from deciban.classify.levels import aspect_of, places_of
from deciban.classify.rows import Rows
from deciban.classify.spelling import spell_cell
from deciban.compiled import kernel

_CELLS_AT_ONCE = 1 << 15
_MOST_TABLED = 1 << 16  # levels × classes
_FARTHEST = 1e100  # standard deviations: the square must stay finite
_FROM_THE_TOP = np.zeros(1, np.int64)


def _table_steps(codes: Codes | Places, table: Floats, compared: Places, name: Callable[[int], str]) -> Steps:
    return Steps(np.arange(len(compared)), table[codes[:, np.newaxis], compared], name)


def _cell_name(name: str, column: Column, rows: Rows, aspect: Aspect, row: int) -> str:
    return f"{name} = {spell_cell(column, rows, row, aspect)}"


def _groups(count: int, rows: Rows) -> list[slice]:
    """Cut so many columns into runs that stay in cache. With few rows, one call then serves them all."""
    return even_slices(count, _CELLS_AT_ONCE // max(1, rows.count))


def _stacked(columns: Sequence[Any]) -> NDArray[Any]:
    """By (column, row), in memory of its own."""
    return np.concatenate(columns).reshape(len(columns), -1 if len(columns[0]) else 0)


@kernel()
def _add_levels(
    codes: Codes, starts: Places, table: Floats, seen: Flags, scores: Floats, informed: Flags
) -> None:
    """Codes by (field, row). Each field's levels have their own run of the table."""
    classes = scores.shape[1]
    for field in range(len(codes)):
        own, own_table, own_seen = codes[field], table[starts[field] :], seen[starts[field] :]
        everyone = True
        for row in range(len(own)):
            everyone &= informed[row]
        for row in range(0 if everyone else len(own)):
            informed[row] |= own_seen[np.uint32(own[row])]
        if classes == 2:  # the commonest case, and too short for a loop to pay
            for row in range(len(own)):
                level = np.uint32(own[row])
                scores[row, 0], scores[row, 1] = (
                    scores[row, 0] + own_table[level, 0],
                    scores[row, 1] + own_table[level, 1],
                )
        else:
            for row in range(len(own)):
                level = np.uint32(own[row])
                for label in range(classes):
                    scores[row, label] += own_table[level, label]


@dataclass(frozen=True)
class CategoryEvidence:
    """A table by (level, class). Where all the levels would be too many, it is made for the rows' own."""

    field: Field
    column: Column
    counts: Counts
    table: Callable[[Keys], tuple[Floats, Flags]]  # with which of the levels have been seen

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column.name,)

    @cached_property
    def _known(self) -> Keys:
        return self.counts.keys[self.counts.firsts()]

    @cached_property
    def _whole_table(self) -> tuple[Floats, Flags]:
        """A last level stands for all that were never seen, which weigh nothing."""
        table, seen = self.table(self._known)
        return np.concatenate([table, np.zeros((1, table.shape[1]))]), np.append(seen, False)

    def _look_up(self, scoring: Scoring) -> tuple[Codes, Floats, Flags]:
        codes, keys = scoring.coded(self.field)
        if len(self._known) * scoring.scores.shape[1] > _MOST_TABLED:
            return codes, *self.table(keys)
        return places_of(keys, self._known).take(codes), *self._whole_table

    def add_to(self, scoring: Scoring) -> None:
        codes, table, seen = self._look_up(scoring)
        _add_levels(codes[np.newaxis], _FROM_THE_TOP, table, seen, scoring.scores, scoring.informed)

    def steps(self, scoring: Scoring, compared: Places) -> Iterator[Steps]:
        name = partial(_cell_name, self.field.name, self.column, scoring.rows, "")
        yield _table_steps(*self._look_up(scoring)[:2], compared, name)


class BinEvidence:
    """All the binned fields, each with its table by (bin, class), and with which bins have been seen."""

    def __init__(
        self, fields: Sequence[Field], columns: Sequence[Column], tables: Sequence[tuple[Floats, Flags]]
    ) -> None:
        self._fields, self._columns = fields, columns
        self.columns = tuple(column.name for column in columns)
        self._bins = Bins.of([field.edges for field in fields])
        self._starts = offsets(np.array([len(seen) for _, seen in tables]))
        self._table, self._seen = map(np.concatenate, zip(*tables, strict=True))

    def _codes(self, rows: Rows, group: slice) -> Codes:
        cells: Mapping[str, Any] = rows.cells
        numbers = [
            aspect_of(cells[f.column], f.aspect) if f.aspect else cells[f.column] for f in self._fields[group]
        ]
        return self._bins.find(_stacked(numbers), group.start)

    def add_to(self, scoring: Scoring) -> None:
        for group in _groups(len(self._fields), scoring.rows):
            codes = self._codes(scoring.rows, group)
            _add_levels(codes, self._starts[group], self._table, self._seen, scoring.scores, scoring.informed)

    def steps(self, scoring: Scoring, compared: Places) -> Iterator[Steps]:
        for group in _groups(len(self._fields), scoring.rows):
            for at, codes in enumerate(self._codes(scoring.rows, group), group.start):
                field = self._fields[at]
                name = partial(_cell_name, field.name, self._columns[at], scoring.rows, field.aspect)
                yield _table_steps(codes, self._table[self._starts[at] :], compared, name)


class PairEvidence:
    """What pairs of fields say together, beyond what they say apart.

    Each has a table by (first level × second level, class), with a last level of either for what is unknown.
    """

    def __init__(self, pairs: Sequence[tuple[Field, Field]], tables: Sequence[Floats]) -> None:
        self._pairs, self._table = pairs, np.concatenate(tables)
        self._fields = list({id(field): field for pair in pairs for field in pair}.values())
        self.columns = tuple(field.column for field in self._fields)
        places = {id(field): at for at, field in enumerate(self._fields)}
        self._firsts, self._seconds = np.array([[places[id(field)] for field in pair] for pair in pairs]).T
        self._widths = np.array([[second.pair_levels + 1] for _, second in pairs], np.int32)
        self._starts = offsets(np.array(list(map(len, tables))))
        self._never = np.zeros(len(self._table), np.bool_)  # the fields on their own say if a row is informed

    def _codes(self, scoring: Scoring) -> Iterator[tuple[slice, Codes]]:
        coarse = _stacked([scoring.coarse(field) for field in self._fields])
        for group in _groups(len(self._pairs), scoring.rows):
            codes = coarse[self._firsts[group]]
            codes *= self._widths[group]
            codes += coarse[self._seconds[group]]
            yield group, codes

    def add_to(self, scoring: Scoring) -> None:
        for group, codes in self._codes(scoring):
            _add_levels(
                codes, self._starts[group], self._table, self._never, scoring.scores, scoring.informed
            )

    def _name(self, at: int, row: int) -> str:
        return " × ".join(field.name for field in self._pairs[at])

    def steps(self, scoring: Scoring, compared: Places) -> Iterator[Steps]:
        for group, codes in self._codes(scoring):
            for at, own in enumerate(codes, group.start):
                yield _table_steps(own, self._table[self._starts[at] :], compared, partial(self._name, at))


@kernel()
def _add_gaussians(
    values: Floats, means: Floats, precisions: Floats, heights: Floats, scores: Floats, informed: Flags
) -> None:
    """Values by (column, row), and their shapes by (column, class)."""
    for at in range(len(values)):
        for row in range(values.shape[1]):
            value = values[at, row]
            if abs(value) < np.inf:  # no Gaussian can weigh infinity, so it is a gap too
                informed[row] = True
                for label in range(means.shape[1]):
                    distance = min(abs(value - means[at, label]) * precisions[at, label], _FARTHEST)
                    scores[row, label] += heights[at, label] - 0.5 * distance * distance


class GaussianEvidence:
    """All the columns of numbers, with means and standard deviations by (column, class)."""

    def __init__(self, columns: Sequence[Column], means: Floats, deviations: Floats) -> None:
        self._columns, self.columns = columns, tuple(column.name for column in columns)
        self._shapes = means, 1 / deviations, -np.log(deviations)

    def _add(self, group: slice, scoring: Scoring) -> None:
        values = _stacked(list(map(scoring.rows.cells.__getitem__, self.columns[group])))
        means, precisions, heights = (shape[group] for shape in self._shapes)
        _add_gaussians(values, means, precisions, heights, scoring.scores, scoring.informed)

    def add_to(self, scoring: Scoring) -> None:
        for group in _groups(len(self.columns), scoring.rows):
            self._add(group, scoring)

    def steps(self, scoring: Scoring, compared: Places) -> Iterator[Steps]:
        rows = np.arange(len(compared))
        for at, column in enumerate(self._columns):
            scoring.scores[:] = 0
            self._add(slice(at, at + 1), scoring)
            name = partial(_cell_name, column.name, column, scoring.rows, "")
            yield _table_steps(rows, scoring.scores, compared, name)
