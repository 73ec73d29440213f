"""Labelled rows in parts, which the workers read. Each pass is the same job as in one process."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from deciban.classify.arrays import slices
from deciban.classify.frames import Piece
from deciban.classify.labelled_file import LabelledFile, Labelling, Survey, read_pieces, survey_pieces
from deciban.classify.layout import Column
from deciban.classify.rows import Label
from deciban.classify.sources import Typed, Unlabelled
from deciban.cluster.tree import reduce_in_tree, task
from deciban.errors import DecibanError
from deciban.tables import ReadOptions, Spellings, TableFile, as_frame, has_names, match_columns
from deciban.tables.names import unused_names

Result = TypeVar("Result")
Job = Callable[[Iterable[Piece]], Result]

_PARTS_A_THREAD = 2  # more would balance the load better, but each part's counts must be moved and merged
_MOST_BYTES_A_PART = 1 << 30  # of small files together: what a worker that dies may cost
_NOTES_KEPT = 20
_FRAME = "the Dask data frame"


class _Read(NamedTuple, Generic[Result]):
    """A job's result, and what the readers skipped or chose on the way."""

    result: Result
    notes: list[str]
    note_count: int


def _merge(
    merge: Callable[[Result, Result], Result], one: _Read[Result], two: _Read[Result]
) -> _Read[Result]:
    notes = [*one.notes, *two.notes][:_NOTES_KEPT]
    return _Read(merge(one.result, two.result), notes, one.note_count + two.note_count)


class _OnCluster(LabelledFile):
    def __init__(self, client: Any, file: LabelledFile) -> None:
        label, weight = file.labelling.label, file.labelling.weight
        super().__init__(file.paths, label, weight=weight, options=file.options, progress=file.progress)
        self.client = client
        self._notes: list[str] = []

    def tasks(self, job: Job[Any]) -> list[Any]:
        """For each part in order, a task that gives a `_Read`."""
        raise NotImplementedError

    def typing_task(self, roles: Mapping[str, str] | None) -> Any:
        """A task that gives a `_Read` of a survey, whose columns are typed by the first rows."""
        return self.tasks(partial(_survey_first_piece, self.labelling, roles))[0]

    def _run(self, stage: str, tasks: Sequence[Any], merge: Callable[[Result, Result], Result]) -> Result:
        read: _Read[Result] = reduce_in_tree(
            self.client, tasks, partial(_merge, merge), partial(self._tell, stage)
        )
        more = read.note_count - len(read.notes)
        self._notes = read.notes + [f"The readers made {more:,} more such notes."] * (more > 0)
        return read.result

    def reduce(self, stage: str, job: Job[Result], merge: Callable[[Result, Result], Result]) -> Result:
        return self._run(stage, self.tasks(job), merge)

    def look_through(self, roles: Mapping[str, str] | None, typing: bool) -> Survey:
        """As in one process, the first piece settles the columns' types and spellings for all the parts."""
        start = None
        if typing:
            first = self._run("Starting", [self.typing_task(roles)], Survey.merge)
            start = replace(first, rows=0, labels=Spellings(), spellings={})
        return self.reduce(
            "Reading", partial(survey_pieces, self.labelling, roles, typing, found=start), Survey.merge
        )

    def reader_notes(self) -> list[str]:
        return self._notes


def _survey_first_piece(
    labelling: Labelling, roles: Mapping[str, str] | None, pieces: Iterable[Piece]
) -> Survey:
    return survey_pieces(labelling, roles, True, islice(pieces, 1))


def _on_files(job: Job[Result], paths: Sequence[str], options: ReadOptions, several: bool) -> _Read[Result]:
    notes: list[str] = []

    def pieces() -> Iterator[Piece]:
        for path in paths:
            table = TableFile(path, options)
            yield from read_pieces(table)
            notes.extend(f"{table.name}: {note}" if several else note for note in table.notes)

    return _Read(job(pieces()), notes[:_NOTES_KEPT], len(notes))


class ClusterFiles(_OnCluster):
    """Files that every worker can open by the same paths. A file is never split."""

    def __init__(self, client: Any, file: LabelledFile) -> None:
        super().__init__(client, file)
        for path in self.paths:
            if path == "-" or (os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))):
                name = "standard input" if path == "-" else f"the pipe {path}"
                raise DecibanError(f"The workers cannot read {name}. Save the rows to a file first.")
        # A file that this machine cannot see may still be there for the workers.
        sizes = np.array([os.path.getsize(path) + 1 if os.path.exists(path) else 1 for path in self.paths])
        threads = max(1, sum(client.nthreads().values()))
        share = min(_MOST_BYTES_A_PART, sizes.sum() // (_PARTS_A_THREAD * threads) + sizes.max() // 2)
        paths = [os.path.abspath(path) for path in self.paths]
        self._parts = [paths[part] for part in slices(sizes, share)]

    def tasks(self, job: Job[Any]) -> list[Any]:
        several = len(self.paths) > 1
        return [task(partial(_on_files, job, paths, self.options, several)) for paths in self._parts]


def no_rows(collection: Any) -> Any:
    """An empty pandas frame or series, with the names and types of a Dask one."""
    from dask.dataframe.dispatch import make_meta

    return make_meta(collection)  # type: ignore[no-untyped-call]


def partition_piece(partition: Any, number: int) -> Piece:
    name = f"partition {number:,}"
    return Piece(as_frame(partition), name=name, where=name, named=has_names(partition))


def _on_partition(job: Job[Result], number: int, partition: Any) -> _Read[Result]:
    return _Read(job([partition_piece(partition, number)]), [], 0)


def _type_partition(labelling: Labelling, roles: Mapping[str, str] | None, partition: Any) -> _Read[Survey]:
    """The types that the partition's columns would have in memory."""
    rows = partition.drop(columns=[name for name in (labelling.label, labelling.weight) if name])
    typed = Unlabelled(rows).typed(roles)
    columns = {column.name: None if column.reason else column for column in typed.columns}
    return _Read(Survey(0, Spellings(), frozenset(), columns, typed.chosen, {}), [], 0)


def is_dask(rows: Any) -> bool:
    return hasattr(rows, "npartitions") and hasattr(rows, "map_partitions")


def _with_column(frame: Any, given: Any, what: str) -> tuple[Any, str]:
    """The frame with the labels or the weights among its columns, and that column's name."""
    if isinstance(given, str):
        return frame, match_columns([given], frame.columns, _FRAME)[given]
    if not is_dask(given) or given.ndim != 1 or given.npartitions != frame.npartitions:
        raise DecibanError(
            f"The {what} of a Dask data frame must be a column's name, or a Dask series with the same "
            "partitions."
        )
    [name] = unused_names([what], frame.columns)
    return frame.map_partitions(
        _beside, given, name, meta=_beside(no_rows(frame), no_rows(given), name), align_dataframes=False
    ), name


def _beside(partition: Any, series: Any, name: str) -> Any:
    """By position, as in memory: an index may repeat."""
    if len(partition) != len(series):
        raise DecibanError(
            f"A partition has {len(partition):,} rows but {len(series):,} {name}. Give one for each row."
        )
    return partition.assign(**{name: series.array})


class ClusterFrame(_OnCluster):
    """A Dask data frame. As with any frame given in Python, letter case tells labels and categories apart."""

    def __init__(self, client: Any, rows: Any, labels: Any, weights: Any) -> None:
        self._named, self._label_is_named = has_names(no_rows(rows)), isinstance(labels, str)
        frame = rows.to_frame() if rows.ndim == 1 else rows
        frame = frame.rename(columns=dict(zip(frame.columns, as_frame(no_rows(rows)).columns, strict=True)))
        frame, label = _with_column(frame, labels, "labels")
        frame, weight = (frame, None) if weights is None else _with_column(frame, weights, "weights")
        super().__init__(client, LabelledFile(_FRAME, label, weight=weight))
        self._partitions = frame.to_delayed()

    @property
    def label(self) -> Any:
        return self.labelling.label if self._label_is_named else None

    def tasks(self, job: Job[Any]) -> list[Any]:
        return [task(partial(_on_partition, job, at), part) for at, part in enumerate(self._partitions)]

    def typing_task(self, roles: Mapping[str, str] | None) -> Any:
        return task(partial(_type_partition, self.labelling, roles), self._partitions[0])

    def survey(
        self, classes: Sequence[Label], roles: Mapping[str, str] | None, *, typing: bool
    ) -> Typed | None:
        typed, names = super().survey(classes, roles, typing=typing), self.labelling.names or {}
        found = self._found
        assert found is not None
        exact = {
            text: text if isinstance(label, str) else label
            for text, label in names.items()
            if text in found.labels.counts
        }
        self.labelling, self._found = (
            replace(self.labelling, names=exact),
            replace(found, labels=_unmerged(found.labels), spellings={}),
        )

        def told_apart(column: Column) -> Column:
            spellings = found.spellings.get(column.name)
            return replace(column, exact=True) if spellings and spellings.note(column.name) else column

        return typed and Typed(list(map(told_apart, typed.columns)), self._named, typed.chosen)


def _unmerged(spellings: Spellings) -> Spellings:
    """Known spellings are never merged with each other."""
    return Spellings(spellings.counts).merge(spellings)
