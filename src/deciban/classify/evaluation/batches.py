"""Labelled rows that remember where they came from, so that a mistake can be pointed out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from deciban.classify.arrays import Floats, Places, offsets
from deciban.classify.layout import Column, Layout
from deciban.classify.rows import Label, Labelled, Rows, places_among
from deciban.classify.sources import InMemory, Source
from deciban.errors import DecibanError
from deciban.tables.names import match_columns, row_name

if TYPE_CHECKING:
    from deciban.classify.frames import Piece
    from deciban.classify.labelled_file import LabelledFile

_POSITION = Column("\0position", "number")


class Origin(NamedTuple):
    """A row's name, and its cells as the user gave them."""

    row: str
    cells: dict[str, str]


@dataclass(frozen=True)
class Batch:
    labelled: Labelled
    origin: Callable[[int], Origin]
    times: Floats  # empty, unless a column was named to order the rows by
    dated: bool = False  # the times are seconds since 1970

    def among(self, classes: Sequence[Label]) -> "Batch":
        labels = places_among(self.labelled.classes, classes)[self.labelled.labels]
        return replace(self, labelled=replace(self.labelled, classes=tuple(classes), labels=labels))

    @classmethod
    def joined(cls, batches: Sequence["Batch"]) -> "Batch":
        if len(batches) == 1:
            return batches[0]
        classes = sorted({label for batch in batches for label in batch.labelled.classes})
        parts = [batch.among(classes).labelled for batch in batches]
        starts, origins = offsets(np.array([len(part.labels) for part in parts])), [b.origin for b in batches]

        def origin(row: int) -> Origin:
            at = int(np.searchsorted(starts, row, side="right")) - 1
            return origins[at](row - int(starts[at]))

        labelled = Labelled(
            Rows.joined([part.rows for part in parts]),
            tuple(classes),
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.weights for part in parts]),
        )
        times = np.concatenate([batch.times for batch in batches])
        return cls(labelled, origin, times, any(batch.dated for batch in batches))


def _origin(piece: "Piece", label: str | None, kept: Places, row: int) -> Origin:
    from deciban.tables import as_text

    at = int(kept[row])
    cells = {cell.name: as_text(cell).item() for cell in piece.frame[at : at + 1] if cell.name != label}
    return Origin(row_name(piece.where, at), {name: text for name, text in cells.items() if text})


def _times(piece: "Piece", name: str, kept: Places) -> tuple[Floats, bool]:
    name = match_columns([name], piece.frame.columns, piece.name)[name]
    column = piece.type_column(name, None) or Column(name, "number")
    if not column.is_numeric:
        raise DecibanError(
            f"The column {name!r} holds neither dates nor numbers, so it cannot say which rows are the "
            "latest. Name another."
        )
    times = piece.cells(column, name)
    assert isinstance(times, np.ndarray)
    return times[kept], column.role == "date"


def _in_memory(source: InMemory, layout: Layout, latest: str | None) -> Batch:
    labelled, kept = source.batch(layout), np.flatnonzero(source.weights)

    def origin(row: int) -> Origin:
        if layout.columns[0].role == "counts":
            return Origin(row_name("", int(kept[row])), {})
        return _origin(source.unlabelled.piece, None, kept, row)

    times = _times(source.unlabelled.piece, latest, kept) if latest else (np.empty(0), False)
    return Batch(labelled, origin, *times)


def classes_of(source: Source) -> Sequence[Label]:
    """The classes that a survey found."""
    if isinstance(source, InMemory):
        return source.classes
    return sorted(set((cast("LabelledFile", source).labelling.names or {}).values()))


def read_batches(source: Source, layout: Layout, stage: str, latest: str | None = None) -> Iterator[Batch]:
    """The rows of a source that has been surveyed, less those without a label or a weight."""
    if isinstance(source, InMemory):
        yield _in_memory(source, layout, latest)
        return
    file = cast("LabelledFile", source)
    labelling, positions = file.labelling, Layout(layout.kind, (_POSITION,), named=True)
    for piece in file.pieces(stage):
        numbered = replace(piece, table=piece.frame.with_row_index(_POSITION.name))
        kept = labelling.batch(numbered, positions).rows.numbers(_POSITION.name).astype(np.int64)
        if len(kept):
            origin = partial(_origin, piece, labelling.column(piece, labelling.label).name, kept)
            times = _times(piece, latest, kept) if latest else (np.empty(0), False)
            yield Batch(labelling.batch(piece, layout), origin, *times)
