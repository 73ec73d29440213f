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
from deciban.tables import TableFile, as_frame, as_series, as_text, has_names
from deciban.tables.names import Where
from deciban.threads import map_threads

if TYPE_CHECKING:
    from deciban.network.network import Network

Codes = NDArray[np.signedinteger[Any]]  # (variable, row): each cell's state, or -1 for a blank
Progress = Callable[[str, float], None]

_BLOCK = 2**17  # rows that are counted at once, in cache
_FEW_LABELS = 4096


class Batch(NamedTuple):
    frame: pl.DataFrame
    where: Where


class Records(NamedTuple):
    codes: Codes
    notes: list[str]


def _keep_categories(column: Any) -> Any:
    """A categorical column of pandas as an Enum, since spelling out its cells would outlast the learning."""
    if getattr(column.dtype, "name", "") != "category":
        return column
    labels = as_text(as_series(column.dtype.categories))
    if labels.has_nulls() or labels.is_duplicated().any():
        return column
    codes = column.array.codes
    places = pl.Series(codes).replace(-1, None) if codes.min(initial=0) < 0 else codes
    return labels.cast(pl.Enum(labels)).gather(places)


def read_batches(records: Any, notes: list[str], progress: Progress | None) -> Iterator[Batch]:
    """The rows of a file or of any data frame. What a file's reader skipped is added to `notes`."""
    if isinstance(records, str | os.PathLike):
        records = TableFile(records, labelled=False)
    if isinstance(records, TableFile):
        start = 0
        for frame in records.batches(progress):
            yield Batch(frame, records.rows_from(start))
            start += frame.height
        notes += records.notes
        return
    if hasattr(records, "iloc") and records.ndim == 2 and has_names(records) and records.columns.is_unique:
        records = dict(zip(records, map(_keep_categories, (records[name] for name in records)), strict=True))
    yield Batch(as_frame(records), "")


def numbered(cells: pl.Series) -> tuple[pl.Series, pl.Series] | None:
    """A column's few possible values and each cell's place among them, if that takes no hashing."""
    if isinstance(cells.dtype, pl.Enum):
        return cells.dtype.categories, cells.to_physical()
    if cells.dtype == pl.Boolean:
        return pl.Series([False, True]), cells.cast(pl.Int8)
    if cells.dtype.is_integer() and cells.count():
        least, most = int(cells.min()), int(cells.max())  # type: ignore[arg-type]
        if 0 <= least <= most < _FEW_LABELS:
            return pl.int_range(least, most + 1, eager=True), cells - least if least else cells
    return None


def _encode(cells: pl.Series, states: Sequence[str], where: Where, codes: Codes) -> None:
    if known := numbered(cells):
        labels, places = known
        with suppress(DecibanError):  # the odd label may be in no cell; if it is, its row is named below
            lookup = np.append(state_codes(labels, states, ""), -1).astype(codes.dtype)
            if places.has_nulls():
                places = places.cast(pl.Int32).fill_null(len(labels))
            if places.dtype == pl.UInt8 and codes.dtype == np.int8:
                # Several times as quick as `take`, which first widens every index.
                codes[:] = np.frombuffer(
                    places.to_numpy().tobytes().translate(lookup.tobytes().ljust(256)[:256]), np.int8
                )
            else:
                lookup.take(places.to_numpy(), out=codes, mode="clip")
            return
    if cells.dtype == pl.String:
        exact = cells.cast(pl.Enum(states), strict=False)
        if exact.null_count() == cells.null_count():
            _encode(exact, states, where, codes)
            return
    codes[:] = state_codes(cells, states, where)


def encode(
    batches: Iterable[Batch], states: Mapping[str, Sequence[str]], columns: Mapping[str, str]
) -> Codes:
    """The codes of the variables that have `states`. One that has no column is blank throughout."""
    kind = np.int8 if max(map(len, states.values())) <= 127 else np.int32

    def encode_batch(batch: Batch) -> Codes:
        codes = np.full((len(states), batch.frame.height), -1, kind)
        jobs = [
            (batch.frame[columns[name]], own, batch.where, row)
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
    if others := [column for column in first.frame.columns if column not in columns.values()]:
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
            table += np.bincount(places, minlength=table.size).reshape(table.shape)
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
