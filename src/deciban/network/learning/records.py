"""Users' tables as small integers, and the counting of them."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from deciban.errors import DecibanError, listing
from deciban.network.cases import matched_columns, state_codes
from deciban.network.nodes import Floats
from deciban.tables import TableFile, as_frame, as_series, has_names
from deciban.tables.names import Where
from deciban.threads import map_threads

if TYPE_CHECKING:
    from deciban.network.network import Network

Codes = NDArray[np.signedinteger[Any]]  # (variable, row): each cell's state, or -1 for a blank
Progress = Callable[[str, float], None]

_BLOCK = 2**17  # rows that are counted at once, in cache
_FEW_LABELS = 4096


class Batch(NamedTuple):
    """Some rows. A column that has `labels` is a categorical of pandas: it holds places among them, or -1."""

    frame: pl.DataFrame
    where: Where
    labels: Mapping[str, pl.Series]

    def cells(self, column: str) -> pl.Series:
        if column not in self.labels:
            return self.frame[column]
        return self.labels[column].gather(self.frame[column].replace(-1, None)).alias(column)

    def numbered(self, column: str) -> tuple[pl.Series, Codes] | None:
        """A column's few possible values and each cell's place among them, if that takes no hashing."""
        cells = self.frame[column]
        if column in self.labels:
            return self.labels[column], cells.to_numpy()
        if isinstance(cells.dtype, pl.Enum):
            return cells.dtype.categories, _places(cells.to_physical(), len(cells.dtype.categories))
        if cells.dtype == pl.Boolean:
            return pl.Series([False, True]), _places(cells, 2)
        if cells.dtype.is_integer() and cells.count():
            least, most = int(cells.min()), int(cells.max())  # type: ignore[arg-type]
            if 0 <= least <= most < _FEW_LABELS:
                labels = pl.int_range(least, most + 1, eager=True)
                return labels, _places(cells - least if least else cells, len(labels))
        return None


def _places(numbers: pl.Series, count: int) -> Codes:
    return numbers.cast(pl.Int8 if count <= 127 else pl.Int32, wrap_numerical=True).fill_null(-1).to_numpy()


class Records(NamedTuple):
    codes: Codes
    notes: list[str]


def _from_pandas(frame: Any) -> Batch:
    """Categoricals stay numbers, since spelling out their cells would outlast the learning."""
    columns, labels = dict(frame.items()), {}
    for name, column in frame.items():
        if getattr(column.dtype, "name", "") == "category":
            columns[name], labels[str(name)] = column.array.codes, as_series(column.dtype.categories)
    return Batch(as_frame(columns), "", labels)


def read_batches(records: Any, notes: list[str], progress: Progress | None) -> Iterator[Batch]:
    """The rows of a file or of any data frame. What a file's reader skipped is added to `notes`."""
    if isinstance(records, str | os.PathLike):
        records = TableFile(records, labelled=False)
    if isinstance(records, TableFile):
        start = 0
        for frame in records.batches(progress):
            yield Batch(frame, records.rows_from(start), {})
            start += frame.height
        notes += records.notes
    elif hasattr(records, "iloc") and records.ndim == 2 and has_names(records) and records.columns.is_unique:
        yield _from_pandas(records)
    else:
        yield Batch(as_frame(records), "", {})


def _encode(batch: Batch, column: str, states: Sequence[str], codes: Codes) -> None:
    if known := batch.numbered(column):
        labels, places = known
        with suppress(DecibanError):  # the odd label may be in no cell; if it is, its row is named below
            lookup = np.append(state_codes(labels, states, ""), -1).astype(codes.dtype)
            if places.dtype == codes.dtype == np.int8:
                # Several times as quick as `take`, which first widens every index.
                table = lookup.tobytes().ljust(256, b"\xff")[:256]
                codes[:] = np.frombuffer(places.tobytes().translate(table), np.int8)
            else:
                lookup.take(places, out=codes, mode="wrap")
            return
    codes[:] = state_codes(batch.cells(column), states, batch.where)


def encode(
    batches: Iterable[Batch], states: Mapping[str, Sequence[str]], columns: Mapping[str, str]
) -> Codes:
    """The codes of the variables that have `states`. One that has no column is blank throughout."""
    kind = np.int8 if max(map(len, states.values())) <= 127 else np.int32

    def encode_batch(batch: Batch) -> Codes:
        codes = np.full((len(states), batch.frame.height), -1, kind)
        jobs = [
            (batch, columns[name], own, row)
            for (name, own), row in zip(states.items(), codes, strict=True)
            if name in columns
        ]
        map_threads(lambda job: _encode(*job), jobs)
        return codes

    parts = [encode_batch(batch) for batch in batches]
    if not any(part.size for part in parts):
        raise DecibanError("The table has no rows to learn from.")
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)


def read_records(network: "Network", records: Any, progress: Progress | None) -> Records:
    """Records of a network's variables. Other columns are left out."""
    notes: list[str] = []
    batches = read_batches(records, notes, progress)
    first = next(batches)
    columns = matched_columns(network, first.frame.columns)
    used = set(columns.values())
    if others := [column for column in first.frame.columns if column not in used]:
        notes.append(f"These columns are not variables, and were left out: {listing(others)}.")
    return Records(encode(chain([first], batches), network.states, columns), notes)


def cell_places(codes: Codes, scope: Sequence[int], sizes: Sequence[int]) -> Codes:
    """Each row's place in the flat table of the scope's variables, where none of them is blank."""
    small = math.prod(sizes[variable] for variable in scope) < 2**15
    places: Codes = codes[scope[0]].astype(np.int16 if small else np.int32)
    for variable in scope[1:]:
        places *= sizes[variable]
        places += codes[variable]
    return places


def _histogram(places: Codes, size: int) -> NDArray[np.intp]:
    if size * size >= min(2**15, len(places)):
        return np.bincount(places, minlength=size)
    # Counting pairs of rows halves the work.
    half = len(places) // 2
    pairs = np.bincount(places[:half] * size + places[-half:], minlength=size * size).reshape(size, size)
    counts: NDArray[np.intp] = pairs.sum(axis=0) + pairs.sum(axis=1)
    counts[places[half]] += len(places) % 2
    return counts


def count(codes: Codes, scopes: Sequence[Sequence[int]], sizes: Sequence[int]) -> list[Floats]:
    """For each scope, a table that counts the rows in which none of its variables is blank.

    >>> count(np.array([[0, 0, 1, -1], [1, 1, 0, 0]]), [[0, 1]], [2, 2])[0].tolist()
    [[0.0, 2.0], [1.0, 0.0]]
    """
    gappy = codes.min(axis=1, initial=0) < 0

    def count_one(scope: Sequence[int]) -> Floats:
        table = np.zeros([sizes[variable] for variable in scope])
        step = max(_BLOCK, table.size)
        for begin in range(0, codes.shape[1], step):
            block = codes[:, begin : begin + step]
            places = cell_places(block, scope, sizes)
            if blanks := [variable for variable in scope if gappy[variable]]:
                places = places[block[blanks].min(axis=0) >= 0]
            table += _histogram(places, table.size).reshape(table.shape)
        return table

    return map_threads(count_one, scopes) if codes.shape[1] > 10_000 else list(map(count_one, scopes))


def distinct_rows(codes: Codes, sizes: Sequence[int]) -> tuple[Codes, NDArray[np.int64]]:
    """Each different row once, in an order that does not depend on the table's, and how often it stands."""
    words, room = [], 0
    for row, size in zip(codes, sizes, strict=True):
        if room < size + 1:
            words.append(np.zeros(len(row), np.int64))
            room = 2**62
        room //= size + 1
        words[-1] *= size + 1
        words[-1] += row
    order = np.lexsort(words) if len(words) > 1 else words[0].argsort()
    changes = np.logical_or.reduce([np.diff(word[order]) != 0 for word in words])
    starts = np.flatnonzero(np.append(True, changes)[: len(order)])
    return codes.take(order[starts], axis=1), np.diff(starts, append=len(order))
