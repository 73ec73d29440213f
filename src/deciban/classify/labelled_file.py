"""Labelled rows that stream from files, in bounded memory.

Each pass over them is a job on a stream of pieces, whose results merge. So the same jobs can run on parts
of the data anywhere: `LabelledFile.reduce` is the one place that says where.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import TypeVar

import numpy as np
import polars as pl

from deciban.classify.frames import Piece, chosen_roles
from deciban.classify.labels import checked_weights, label_text
from deciban.classify.layout import Column, Layout
from deciban.classify.rows import Label, Labelled
from deciban.classify.sample import Sample, draw_sample, merge_samples
from deciban.classify.sources import Progress, Typed
from deciban.classify.tally import Tally, add_tallies, count_rows, sum_tallies
from deciban.errors import DecibanError, listing
from deciban.files import StrPath
from deciban.tables import ReadOptions, Spellings, TableFile, as_text, fold_one, match_columns
from deciban.tables.names import row_name
from deciban.tables.options import AUTOMATIC
from deciban.views import plural

Result = TypeVar("Result")

_KEPT_IN_MEMORY = 128 << 20  # bytes: a smaller table is parsed only once
_GAP_MARK = re.compile(r"(?i)#?n/a|null|nan|[-?.]+")
_MOST_SPELLINGS = 5000  # a column with more values is no category whose spellings are worth a note


def read_pieces(table: TableFile, progress: Callable[[float], None] | None = None) -> Iterator[Piece]:
    start = 0
    for frame in table.batches(progress and (lambda _, share: progress(share))):
        yield Piece(frame, table.options, table.name, table.rows_from(start))
        start += frame.height


@dataclass(frozen=True)
class Labelling:
    """How a piece's rows get their labels and weights."""

    label: str
    weight: str | None = None
    names: Mapping[str, Label] | None = None  # each spelling of a label, with its class

    def column(self, piece: Piece, name: str) -> pl.Series:
        return piece.frame[match_columns([name], piece.frame.columns, piece.name)[name]]

    def batch(self, piece: Piece, layout: Layout) -> Labelled:
        """The rows that have a label and a weight above 0."""
        names = self.names or {}
        classes = sorted(set(names.values()))
        places = {label: at for at, label in enumerate(classes)}
        codes = {spelling: places[label] for spelling, label in names.items()}
        texts = as_text(self.column(piece, self.label))
        labels = (
            texts.replace_strict(codes, default=-1, return_dtype=pl.Int32).fill_null(-1).to_numpy().copy()
        )
        weights = np.ones(len(labels))
        if self.weight is not None:
            cells = piece.cells(Column(self.weight, "number"), self.column(piece, self.weight).name)
            assert isinstance(cells, np.ndarray)
            weights = checked_weights(np.where(labels < 0, 0, cells), partial(row_name, piece.where))
        batch = Labelled(piece.rows(layout).owned(), tuple(classes), labels, weights)
        return (batch if (labels >= 0).all() else batch[np.flatnonzero(labels >= 0)]).weighty()

    def batches(self, pieces: Iterable[Piece], layout: Layout) -> Iterator[Labelled]:
        return (self.batch(piece, layout) for piece in pieces)


@dataclass(frozen=True)
class Survey:
    """What a first pass finds."""

    rows: int
    labels: Spellings
    label_types: frozenset[type]
    columns: dict[str, Column | None]  # None while a column has shown no cell
    chosen: frozenset[str]
    spellings: dict[str, Spellings | None]  # of each column of strings; None once they are too many

    def merge(self, other: "Survey") -> "Survey":
        def spellings(name: str) -> Spellings | None:
            one, two = (survey.spellings.get(name, Spellings()) for survey in (self, other))
            both = one and two and one.merge(two)
            return both if both and len(both.counts) <= _MOST_SPELLINGS else None

        return Survey(
            self.rows + other.rows,
            self.labels.merge(other.labels),
            self.label_types | other.label_types,
            {name: column or other.columns.get(name) for name, column in self.columns.items()},
            self.chosen,
            {name: spellings(name) for name in self.spellings | other.spellings},
        )


def _label_type(series: pl.Series) -> type:
    if series.dtype == pl.Boolean:
        return bool
    whole = series.dtype.is_integer() or (series.dtype.is_float() and (series.drop_nans() % 1 == 0).all())
    return int if whole else str


def survey_pieces(
    labelling: Labelling,
    roles: Mapping[str, str] | None,
    typing: bool,
    pieces: Iterable[Piece],
    found: Survey | None = None,
) -> Survey:
    """Add the pieces to what was `found` before, whose types stand."""
    for piece in pieces:
        label, labels = labelling.column(piece, labelling.label), Spellings()
        labels.add(label)
        taken = {label.name, labelling.weight and labelling.column(piece, labelling.weight).name}
        names = [name for name in piece.frame.columns if name not in taken] if typing else []
        chosen = chosen_roles(roles if typing else None, names, piece.name)
        known = found.columns if found else dict.fromkeys(names)
        if extra := sorted(set(names) - set(match_columns(known, names, piece.name).values())):
            raise DecibanError(
                f"{piece.name} has the columns {listing(extra)}, which the first file lacks. Give every file "
                "the same columns."
            )
        columns = {
            name: known.get(name) or piece.type_column(name, chosen.get(name))
            for name in names
            if name in known
        }
        spellings = {
            name: _spellings(piece.frame[name])
            for name, column in columns.items()
            if column and column.role == "category" and (not found or found.spellings.get(name, True))
        }
        types = frozenset([_label_type(label)] if label.count() else [])
        this = Survey(piece.frame.height, labels, types, columns, frozenset(chosen), spellings)
        found = found.merge(this) if found else this
    assert found is not None  # even an empty table gives a piece
    return found


def _spellings(series: pl.Series) -> Spellings | None:
    if series.head(2 * _MOST_SPELLINGS).n_unique() > _MOST_SPELLINGS // 2:
        return None
    spellings = Spellings()
    spellings.add(series)
    return spellings


def _sample(labelling: Labelling, layout: Layout, pieces: Iterable[Piece]) -> Sample:
    return reduce(merge_samples, map(draw_sample, labelling.batches(pieces, layout)))


def _tally(labelling: Labelling, layout: Layout, pieces: Iterable[Piece]) -> Tally:
    return sum_tallies(count_rows(layout, batch) for batch in labelling.batches(pieces, layout))


def _class_names(spellings: Spellings, types: frozenset[type], classes: Sequence[Label]) -> dict[str, Label]:
    """Each spelling's class: one of the model's, or else a new one of their type."""
    known = {label_text(label): label for label in classes}
    chosen = {old: new for old, new in Spellings(known).merge(spellings).mapping().items() if new is not None}
    kind = type(classes[0]) if classes else next(iter(types)) if len(types) == 1 else str

    def new_class(text: str) -> Label:
        try:
            return {"true": True, "false": False}[text.lower()] if kind is bool else kind(text)
        except (KeyError, ValueError):
            raise DecibanError(
                f"The label {text!r} is of another type than the model's, such as {listing(classes[:3])}."
            ) from None

    return {old: known[new] if new in known else new_class(new) for old, new in chosen.items()}


class LabelledFile:
    """Labelled rows in files or folders, to give to `Classifier.fit` and its like in place of X and y.

    `label` and `weight` name columns. Labels that differ only in letter case or outer spaces are merged, and
    rows without a label are skipped; the model's `report_` says so.
    """

    def __init__(
        self,
        paths: StrPath | Sequence[StrPath],
        label: str = "label",
        *,
        weight: str | None = None,
        options: ReadOptions = AUTOMATIC,
        progress: Progress | None = None,
    ) -> None:
        self.paths = [
            os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)
        ]
        if not self.paths:
            raise DecibanError("No file was given. Name one with labelled rows.")
        self.labelling, self.options, self.progress = Labelling(label, weight), options, progress
        self._found: Survey | None = None
        self._frames: list[Piece] | None = None

    @property
    def label(self) -> str | None:
        return self.labelling.label

    @property
    def weight(self) -> str | None:
        return self.labelling.weight

    @cached_property
    def tables(self) -> list[TableFile]:
        return [TableFile(path, self.options) for path in self.paths]

    def weigh_by(self, name: str) -> None:
        """Take the weights from this column, if the first file has it."""
        if fold_one(name) in map(fold_one, self.tables[0].columns):
            self.labelling = replace(self.labelling, weight=name)

    def pieces(self, stage: str) -> Iterator[Piece]:
        if self._frames is not None:
            for at, piece in enumerate(self._frames):
                self._tell(stage, at / len(self._frames))
                yield piece
            return
        kept: list[Piece] = []
        size = 0.0
        for at, table in enumerate(self.tables):
            for piece in read_pieces(table, partial(self._tell_of_file, stage, at)):
                size += piece.frame.estimated_size()
                kept = [*kept, piece] if size <= _KEPT_IN_MEMORY else []
                yield piece
        self._frames = kept or None

    def _tell(self, stage: str, share: float) -> None:
        if self.progress:
            self.progress(stage, share)

    def _tell_of_file(self, stage: str, file: int, share: float) -> None:
        self._tell(stage, (file + share) / len(self.paths))

    def reduce(
        self, stage: str, job: Callable[[Iterable[Piece]], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        """Run a job over all the pieces. Here they are one stream, so nothing is left to `merge`."""
        return job(self.pieces(stage))

    def look_through(self, roles: Mapping[str, str] | None, typing: bool) -> Survey:
        return self.reduce("Reading", partial(survey_pieces, self.labelling, roles, typing), Survey.merge)

    def survey(
        self, classes: Sequence[Label], roles: Mapping[str, str] | None, *, typing: bool
    ) -> Typed | None:
        found = self.look_through(roles, typing)
        names, place = _class_names(found.labels, found.label_types, classes), listing(self.paths)
        if not found.rows:
            raise DecibanError(f"There are no rows under the header in {place}.")
        if not any(spelling in names for spelling in found.labels.counts):
            raise DecibanError(
                f"No row has a label: the column {self.labelling.label!r} in {place} is empty."
            )
        self._found = replace(found, labels=Spellings(map(label_text, classes)).merge(found.labels))
        self.labelling = replace(self.labelling, names=names)
        columns = [
            column or Column(name, "ignored", reason="empty") for name, column in found.columns.items()
        ]
        return Typed(columns, True, found.chosen) if typing else None

    def sample(self, layout: Layout) -> Sample:
        sample = self.reduce("Sampling", partial(_sample, self.labelling, layout), merge_samples)
        if not len(sample):
            raise DecibanError(
                f"Every weight in the column {self.labelling.weight!r} is zero. Give some rows a weight."
            )
        return sample

    def tally(self, layout: Layout) -> Tally:
        tally = self.reduce("Counting", partial(_tally, self.labelling, layout), add_tallies)
        self._tell("Calibrating", 1.0)
        return tally

    def reader_notes(self) -> list[str]:
        several = len(self.paths) > 1
        return [f"{table.name}: {note}" if several else note for table in self.tables for note in table.notes]

    def remarks(self, layout: Layout) -> tuple[int, list[str]]:
        found, names = self._found, self.labelling.names
        assert found is not None and names is not None
        skipped = found.rows - sum(
            count for spelling, count in found.labels.counts.items() if spelling in names
        )
        marks = sorted(
            {label for label in names.values() if isinstance(label, str) and _GAP_MARK.fullmatch(label)}
        )
        notes = [
            *self.reader_notes(),
            f"Skipped {plural(skipped, 'row')} with no label in {self.labelling.label!r}."
            if skipped
            else None,
            found.labels.note(self.labelling.label),
            marks and f"These labels look like gaps, but were learnt as classes: {listing(marks)}.",
            *(
                spellings.note(name)
                for name, spellings in found.spellings.items()
                if spellings and layout.roles.get(name) == "category"
            ),
        ]
        return skipped, [str(note) for note in notes if note]
