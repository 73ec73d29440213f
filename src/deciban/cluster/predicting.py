"""Answers from a model that each worker holds once."""

import pickle
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from deciban.classify.arrays import Floats
from deciban.classify.classifier import Classifier, Prior
from deciban.classify.frames import Piece
from deciban.classify.labelled_file import read_pieces
from deciban.classify.predictions import Columns, Predictions
from deciban.classify.priors import estimated_prior
from deciban.classify.scorer import Answers
from deciban.classify.sources import Progress
from deciban.cluster.connection import failures_explained
from deciban.cluster.training import no_rows, partition_piece
from deciban.cluster.tree import task
from deciban.errors import DecibanError
from deciban.tables import TableFile

_PIECES_A_THREAD = 2  # under way at once: one that is scored, and one that travels
_PROBABILITIES_FOR_A_PRIOR = 1 << 24


def _large_tasks() -> Any:
    """Data goes inside its task, which the scheduler can retry. Scattered data dies with a worker."""
    import dask

    return dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})


def _shared(value: object) -> Any:
    """A task that gives the value, so that it is unpacked once for each worker and not for each part."""
    return task(partial(pickle.loads, pickle.dumps(value, pickle.HIGHEST_PROTOCOL)))


def _added(piece: Piece, columns: Columns) -> tuple[pl.DataFrame, int]:
    """The new columns only, since the driver still has the others."""
    frame, uninformed = columns.added_to(piece, piece.rows(columns.model.layout_))
    return frame[:, piece.frame.width :], uninformed


class ClusterPredictions(Predictions):
    """The driver reads and writes, a few pieces at a time, so the workers need not see the file."""

    def __init__(
        self,
        client: Any,
        model: Classifier,
        table: TableFile | list[str],
        *,
        progress: Progress | None = None,
        **options: Any,
    ) -> None:
        super().__init__(model, table, progress=progress, **options)
        self._client = client

    def answered(self) -> Iterator[tuple[pl.DataFrame, int]]:
        client, table, progress = self._client, self._table, self._progress
        if isinstance(table, list):
            yield from super().answered()
            return
        with failures_explained():
            with _large_tasks():
                columns = client.compute(_shared(self.columns))
            most = _PIECES_A_THREAD * max(1, sum(client.nthreads().values()))
            under_way: deque[tuple[Piece, Any]] = deque()
            for piece in read_pieces(table, progress and partial(progress, "Predicting")):
                job = partial(_added, Piece(piece.frame, piece.options, piece.name))
                with _large_tasks():
                    under_way.append((piece, client.submit(job, columns, pure=False)))
                if len(under_way) > most:
                    yield self._finished(*under_way.popleft())
            while under_way:
                yield self._finished(*under_way.popleft())

    def _finished(self, piece: Piece, future: Any) -> tuple[pl.DataFrame, int]:
        try:
            added, uninformed = future.result()
        except DecibanError:
            added, uninformed = _added(piece, self.columns)  # only here can the message name the row
        return piece.frame.hstack(added), uninformed


def _answers(
    log_prior: Floats, most_rows: int | None, number: int, partition: Any, model: Classifier
) -> Answers:
    if most_rows is not None:
        partition = partition.iloc[:: max(1, -(-len(partition) // most_rows))]
    piece = partition_piece(partition, number)
    return model.model_.scorer.answers(piece.rows(model.layout_), log_prior, piece.where)


def _gathered(
    client: Any, model: Classifier, frame: Any, log_prior: Floats, most_rows: int | None = None
) -> Answers:
    shared = _shared(model)
    tasks = [
        task(partial(_answers, log_prior, most_rows, at), part, shared)
        for at, part in enumerate(frame.to_delayed())
    ]
    with failures_explained(), _large_tasks():
        parts = client.compute(tasks, sync=True)
    return Answers(*map(np.concatenate, zip(*parts, strict=True)))


def _log_prior(client: Any, model: Classifier, frame: Any, prior: Prior) -> Floats:
    """An estimate rests on every row, or on evenly spaced rows of each partition if there are very many."""
    if isinstance(prior, str) and prior == "estimate":
        usual = model.model_.log_prior()
        most_rows = max(1, _PROBABILITIES_FOR_A_PRIOR // (len(usual) * frame.npartitions))
        prior = estimated_prior(
            _gathered(client, model, frame, usual, most_rows).probabilities, np.exp(usual)
        )
    return model.model_.log_prior(prior)


def frame_answers(client: Any, model: Classifier, frame: Any, prior: Prior) -> Answers:
    return _gathered(client, model, frame, _log_prior(client, model, frame, prior))


def _with_answers(partition: Any, columns: Columns, partition_info: Any = None) -> Any:
    number = partition_info["number"] if partition_info else 0
    added, _ = _added(partition_piece(partition, number), columns)
    whole = partition.to_frame() if partition.ndim == 1 else partition
    return whole.assign(**{name: column.array for name, column in added.to_pandas().items()})


def frame_predictions(
    client: Any, model: Classifier, frame: Any, prior: Prior, probabilities: bool, reasons: int
) -> Any:
    columns = Columns(model, _log_prior(client, model, frame, prior), probabilities, reasons)
    return frame.map_partitions(_with_answers, _shared(columns), meta=_with_answers(no_rows(frame), columns))
