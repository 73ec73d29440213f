"""Observations as people hold them: a table with a row a step, perhaps of several sequences."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from deciban.errors import DecibanError, listing
from deciban.network.cases import exact_codes, matched_columns, state_codes, warn_of_near_names
from deciban.network.temporal.slices import Slices, Steps
from deciban.tables import TableFile, as_frame, as_text, fold, has_names, match_columns
from deciban.tables.dates import assemble, could_be_date, date_parts, possible_orders
from deciban.tables.names import Where, row_name

Array = TypeVar("Array", bound=NDArray[Any])

_DATES_CHECKED = 10_000
_SHORT_LIST = 2000  # which Python reads sooner than Polars


class Observations(NamedTuple):
    steps: Steps
    shown: list[int]  # the variables that have a column
    order: NDArray[np.intp] | None = None  # each step's row, where sequences had to be gathered

    def by_row(self, values: Array) -> Array:
        """Results by step, in the order of the table's rows."""
        if self.order is None:
            return values
        placed: Array = np.empty_like(values)
        placed[self.order] = values
        return placed


def _named(model: Slices, observations: Any) -> pl.DataFrame:
    """Columns without names are those of the variables that nothing depends on."""
    frame = as_frame(observations)
    if has_names(observations):
        return frame
    leaves = [model.first.variables[at] for at in model.leaves]
    if not frame.height:
        return pl.DataFrame({model.first.variables[0]: []})
    if frame.width != len(leaves):
        raise DecibanError(
            f"The observations have no names, and {frame.width} columns where {len(leaves)} were expected "
            f"({listing(leaves) or 'none'}). Name them, as in {{variable: [states]}}."
        )
    return frame.rename(dict(zip(frame.columns, leaves, strict=True)))


def _ready_codes(model: Slices, at: int, cells: Any) -> NDArray[np.integer] | None:
    """A variable's codes with no detour through text: from an array of them, or a short list of states."""
    if isinstance(cells, list) and len(cells) <= _SHORT_LIST:
        if not (cells and at in model.numbered and set(map(type, cells)) == {int}):
            return exact_codes(cells, model.first.nodes[at].states)
        cells = np.array(cells)
    if type(cells) is np.ndarray and cells.ndim == 1 and cells.dtype.kind in "iu" and at in model.numbered:
        return cells if len(cells) and cells.min() >= 0 and cells.max() < model.sizes[at] else None
    return None


def _codes(model: Slices, at: int, cells: pl.Series, where: Where) -> NDArray[np.integer]:
    if cells.dtype.is_integer() and at in model.numbered:
        least, most = cells.min(), cells.max()
        if isinstance(least, int) and isinstance(most, int) and least >= 0 and most < model.sizes[at]:
            return (cells.cast(pl.Int32).fill_null(-1) if cells.has_nulls() else cells).to_numpy()
    return state_codes(cells, model.first.nodes[at].states, where)


def _as_steps(
    model: Slices, columns: Mapping[int, Any], count: int, where: Where, fresh: bool
) -> Observations:
    cases, starts = np.full((count, model.count), -1, np.int32, order="F"), np.zeros(count, np.bool_)
    for at, codes in columns.items():
        cases[:, at] = codes
    starts[:1] = fresh
    return Observations(Steps(cases, starts, where), list(columns))


def _without_a_frame(
    model: Slices, observations: Any, sequence: str | None, where: Where, fresh: bool
) -> Observations | None:
    """Plain columns that are named and spelt exactly. Making a frame would outlast tracking a short one."""
    labels, places = None, model.one_step.places
    if type(observations) is dict and observations.keys() - {sequence} <= places.keys():
        cells = {places[name]: own for name, own in observations.items() if name in places}
        labels = observations.get(sequence)
    elif len(model.leaves) == 1:
        is_column = type(observations) is np.ndarray and observations.shape[1:] == (1,)
        cells = {model.leaves[0]: observations[:, 0] if is_column else observations}
    else:
        return None
    columns = {at: _ready_codes(model, at, own) for at, own in sorted(cells.items())}
    lengths = {0 if codes is None else len(codes) for codes in columns.values()}
    if len(lengths) != 1 or not (count := lengths.pop()):
        return None
    if sequence is None:
        return _as_steps(model, columns, count, where, fresh)
    if type(labels) is np.ndarray and labels.shape == (count,) and labels.dtype.kind in "iu":
        return _gathered(_as_steps(model, columns, count, where, fresh), labels)
    return None


def _sequences(labels: pl.Series, where: Where) -> NDArray[np.integer]:
    """A number for each row's sequence."""
    keys = labels if labels.dtype.is_integer() else fold(as_text(labels)).replace("", None)
    if keys.has_nulls():
        row = row_name(where, keys.is_null().arg_max() or 0)
        raise DecibanError(f"In {row}, {labels.name!r} is blank. Say which sequence each row belongs to.")
    if keys.dtype.is_integer() and keys.is_sorted():
        return keys.rle_id().to_numpy()
    firsts = pl.DataFrame({"key": keys}).with_row_index().select(pl.col("index").first().over("key"))
    return firsts.to_series().to_numpy()


def _gathered(read: Observations, labels: NDArray[np.integer]) -> Observations:
    """The same steps, with the rows of each sequence together and its start marked."""
    cases, starts, where = read.steps
    if (labels[1:] >= labels[:-1]).all():
        starts[1:] = labels[1:] != labels[:-1]
        return read
    order = np.argsort(labels, kind="stable")
    starts[1:] = np.diff(labels[order]) != 0
    steps = Steps(np.asfortranarray(cases[order]), starts, lambda step: row_name(where, int(order[step])))
    return Observations(steps, read.shown, order)


def _check_direction(dates: pl.Series, read: Observations) -> None:
    """Refuse a log whose dates only ever fall, as in an export that puts the newest row first."""
    if dates.dtype not in (pl.Date, pl.Datetime, pl.String) or len(dates) < 2:
        return
    cells = (dates if read.order is None else dates.gather(read.order[:_DATES_CHECKED])).head(_DATES_CHECKED)
    cells = cells.cast(pl.String)
    if not could_be_date(str(cells.first(ignore_nulls=True))):
        return
    parts, follows = date_parts(cells), pl.Series(~read.steps.starts[:_DATES_CHECKED])
    readings = [assemble(parts, order) for order in possible_orders(parts)]
    gaps = [one.diff().cast(pl.Int64).filter(follows) for one in readings if one.count() == cells.count()]
    if gaps and all((own < 0).any() and not (own > 0).any() for own in gaps):
        raise DecibanError(
            f"The dates in {dates.name!r} run backwards, but rows are taken in order of time. "
            "Sort them oldest first, or drop that column."
        )


def read_observations(
    model: Slices, observations: Any, sequence: str | None = None, where: Where = "", fresh: bool = True
) -> Observations:
    """The steps in a table. Unless it is `fresh`, its first row continues a sequence."""
    if read := _without_a_frame(model, observations, sequence, where, fresh):
        return read
    frame, network = _named(model, observations), model.one_step
    # A list of steps in which nothing was seen has no columns at all.
    columns = matched_columns(network, frame.columns) if frame.width else {}
    count = len(observations) if not frame.width and isinstance(observations, list | tuple) else frame.height
    places = {network.index(name): frame[column] for name, column in columns.items()}
    codes = {at: _codes(model, at, cells, where) for at, cells in places.items()}
    read = _as_steps(model, codes, count, where, fresh)
    if sequence is not None:
        read = _gathered(read, _sequences(frame[match_columns([sequence], frame.columns)[sequence]], where))
    if frame.width > len(columns):
        others = unused_columns(model, frame.columns, sequence)
        warn_of_near_names(others, [name for name in network.variables if name not in columns])
        for column in others:
            _check_direction(frame[column], read)
    return read


def step_batches(
    model: Slices, table: TableFile, progress: Any = None
) -> Iterator[tuple[pl.DataFrame, Where]]:
    """A file's rows, a batch at a time, each with the names of its rows.

    Where every column is a variable, a step with no findings is an empty row, which the reader would skip.
    Those before the last finding are put back, or later steps would move in time.
    """
    start, steps = 0, 0
    gaps_count = len(matched_columns(model.one_step, table.columns)) == len(table.columns)
    for batch in table.batches(progress):
        if not gaps_count:
            yield batch, table.rows_from(start)
        else:
            rows = np.arange(start, start + batch.height)
            places = rows + np.searchsorted(table.blanks, rows, side="right") - steps
            picks = np.full(places.max(initial=-1) + 1, -1)
            picks[places] = np.arange(batch.height)
            filled = batch if len(picks) == batch.height else batch[pl.Series(picks).replace(-1, None)]
            yield filled, lambda index, first=steps: table.place(first + index)  # type: ignore[misc]
            steps += filled.height
        start += batch.height
    if steps > start:
        note = f"Took empty rows as steps in which nothing was seen: {steps - start:,}."
        last = len(table.blanks) - (steps - start)
        table.note_blanks(f"{note} Skipped those after the last finding: {last:,}." if last else note)


def read_file(
    model: Slices, table: TableFile, sequence: str | None = None, ahead: int = 0, progress: Any = None
) -> tuple[pl.DataFrame, Observations]:
    """A whole file's rows, with so many blank ones added, and their steps."""
    batches, names = zip(*step_batches(model, table, progress), strict=True)
    firsts = np.cumsum([0, *(batch.height for batch in batches)])[:-1]

    def where(row: int) -> str:
        batch = int(np.searchsorted(firsts, row, side="right")) - 1
        return row_name(names[batch], row - int(firsts[batch]))

    rows = pl.concat([*batches, batches[0].clear(ahead)])
    return rows, read_observations(model, rows, sequence, where)


def unused_columns(model: Slices, columns: list[str], sequence: str | None) -> list[str]:
    used = [*matched_columns(model.one_step, columns).values()]
    used += match_columns([sequence], columns).values() if sequence else ()
    return [column for column in columns if column not in used]
