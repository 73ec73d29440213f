"""Rows whose cells have been read for their roles, with or without labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deciban.classify.arrays import Codes, Floats, Keys, Places, slices
from deciban.classify.bags import Bag
from deciban.classify.hashing import chained
from deciban.classify.strings import Strings

Cells = Strings | Floats | Bag
Label = str | int | bool | float


@dataclass(frozen=True)
class Rows:
    """Columns by name. Numbers and dates (in seconds) are floats, with NaN for a gap.

    The floats may be the user's own memory, and read-only, until they are `owned`.
    """

    cells: dict[str, Cells]
    count: int

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        def join(columns: list[Any]) -> Cells:
            first = columns[0]
            return np.concatenate(columns) if isinstance(first, np.ndarray) else first.joined(columns)

        cells = {name: join([part.cells[name] for part in parts]) for name in parts[0].cells}
        return cls(cells, sum(part.count for part in parts))

    def __getitem__(self, rows: slice | Places) -> "Rows":
        if not isinstance(rows, slice) and np.array_equal(rows, np.arange(self.count)):
            return self
        count = len(range(self.count)[rows]) if isinstance(rows, slice) else len(rows)
        return Rows({name: cells[rows] for name, cells in self.cells.items()}, count)

    def owned(self) -> "Rows":
        """With copies of the numbers, in which zero has one spelling."""
        cells = {name: c + 0.0 if isinstance(c, np.ndarray) else c for name, c in self.cells.items()}
        return Rows(cells, self.count)

    def strings(self, name: str) -> Strings:
        cells = self.cells[name]
        assert isinstance(cells, Strings)
        return cells

    def numbers(self, name: str) -> Floats:
        cells = self.cells[name]
        assert isinstance(cells, np.ndarray)
        return cells

    def sizes(self, names: Sequence[str]) -> Places:
        """Each row's bytes in some columns of text. A feature stands for about two."""
        total = np.zeros(self.count, np.int64)
        for cells in map(self.cells.get, names):
            if isinstance(cells, Strings | Bag):
                total += cells.sizes() * (2 if isinstance(cells, Bag) else 1)
        return total

    def blocks(self, names: Sequence[str], text_bytes: int, most_rows: int) -> list[slice]:
        """Cut the rows into runs with at most so much text in some columns, and at most so many rows."""
        floor = max(1, text_bytes // max(1, most_rows))
        return list(slices(np.maximum(self.sizes(names), floor), text_bytes))

    def digests(self) -> Keys:
        """A hash of each row's content."""

        def of(cells: Cells) -> Keys:
            if isinstance(cells, Strings):
                return cells.digests[cells.codes]
            return cells.row_digests() if isinstance(cells, Bag) else cells.view(np.uint64)

        columns = [of(self.cells[name]) for name in sorted(self.cells)]
        return chained(*columns) if columns else np.zeros(self.count, np.uint64)


@dataclass(frozen=True)
class Labelled:
    """Row r is of the class `classes[labels[r]]`, and counts `weights[r]` times. The classes are sorted."""

    rows: Rows
    classes: tuple[Label, ...]
    labels: Codes
    weights: Floats

    def __getitem__(self, rows: slice | Places) -> "Labelled":
        return Labelled(self.rows[rows], self.classes, self.labels[rows], self.weights[rows])

    def class_rows(self) -> Floats:
        return np.bincount(self.labels, self.weights, len(self.classes)).astype(np.float64)

    def weighty(self) -> "Labelled":
        """Without the rows of weight 0, and without the classes that have no other."""
        batch = self if self.weights.all() else self[np.flatnonzero(self.weights)]
        present = batch.class_rows() > 0
        if present.all():
            return batch
        classes = tuple(label for label, kept in zip(self.classes, present, strict=True) if kept)
        places = (np.cumsum(present) - 1).astype(np.int32)
        return Labelled(batch.rows, classes, places[batch.labels], batch.weights)

    def by_class(self) -> Places:
        """The rows in the order of their classes."""
        small = self.labels.astype(np.min_scalar_type(len(self.classes)))  # which NumPy sorts by radix
        return np.argsort(small, kind="stable")


def places_among(classes: Sequence[Label], everyone: Sequence[Label]) -> Codes:
    place = {label: at for at, label in enumerate(everyone)}
    return np.array([place[label] for label in classes], np.int32)
