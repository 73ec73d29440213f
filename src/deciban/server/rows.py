"""A request's rows, as a classifier takes them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from deciban.classify.frames import Piece
from deciban.classify.layout import Layout
from deciban.classify.rows import Rows
from deciban.classify.sources import Unlabelled, only_text
from deciban.errors import DecibanError, listing
from deciban.server.messages import json_type
from deciban.tables import match_columns


def read_rows(rows: list[Any], layout: Layout) -> Rows:
    """Bare texts, objects of cells by column, or arrays of cells by position."""
    forms = set(map(type, rows))
    if len(forms) > 1 or not forms <= {str, dict, list}:
        odd = next((at for at, row in enumerate(rows) if type(row) is not type(rows[0])), 0)
        odd = odd if isinstance(rows[0], str | dict | list) else 0
        raise DecibanError(
            f"Row {odd + 1:,} is {json_type(rows[odd])}. Make all the rows texts, or all objects of cells."
        )
    if (width := layout.columns[0].width) and forms != {list}:
        raise DecibanError(f"This model takes each row as an array of {width:,} counts.")
    if forms == {list} and (longest := max(map(len, rows))) > (most := width or len(layout.columns)):
        raise DecibanError(f"A row has {longest:,} cells, but the model has only {most:,} columns.")
    if forms == {str} and not only_text(layout) and len(layout.used) > 1:
        names = listing(layout.used_names)
        raise DecibanError(f"A row is a bare text. This model takes objects with the columns {names}.")
    if forms == {dict}:
        columns = _as_columns(rows, layout)
    elif forms == {list} and not width and min(map(len, rows)) == len(layout.columns):
        columns = {name: [row[at] for row in rows] for at, name in enumerate(layout.roles)}
    else:
        return Unlabelled(rows).rows(layout)
    for column in layout.used:
        if column.role == "number" and bool in (types := list(map(type, columns[column.name]))):
            raise DecibanError(
                f"The column {column.name!r} has true or false in row {types.index(bool) + 1:,}, where it "
                "needs a number. Correct the cell or give null."
            )
    piece = Piece(columns)
    return Rows({column.name: piece.cells(column, column.name) for column in layout.used}, len(rows))


def _as_columns(rows: list[dict[str, Any]], layout: Layout) -> dict[str, list[Any]]:
    """As in a file, other columns are ignored and none may be absent. A row may leave out an empty cell."""
    wanted = layout.used_names
    with suppress(KeyError):
        return {name: [row[name] for row in rows] for name in wanted}
    keys_by_shape: dict[tuple[str, ...], dict[str, str]] = {}
    columns: dict[str, list[Any]] = {name: [] for name in wanted}
    for number, row in enumerate(rows, 1):
        if (keys := keys_by_shape.get(shape := tuple(row))) is None:
            keys = keys_by_shape[shape] = _keys_of(shape, wanted, layout, number)
        for name, cells in columns.items():
            cells.append(row[keys[name]] if name in keys else None)
    if absent := [name for name in wanted if not any(name in keys for keys in keys_by_shape.values())]:
        raise DecibanError(
            f"No row has {listing(absent)}, which the model needs. Give null for an empty cell."
        )
    return columns


def _keys_of(shape: tuple[str, ...], wanted: Sequence[str], layout: Layout, number: int) -> dict[str, str]:
    """A row's key for each column that it has. A stray key beside a missing one is likely a misspelling."""
    if set(shape) <= layout.roles.keys():
        return {key: key for key in shape}
    with suppress(DecibanError):
        return match_columns(wanted, shape)
    try:
        return {name: key for key, name in match_columns(shape, layout.roles, "the model").items()}
    except DecibanError as error:
        raise DecibanError(f"Row {number:,}: {error}") from None
