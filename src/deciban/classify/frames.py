"""A table's columns, typed and then read for their roles."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from deciban.classify.layout import ROLES, Column, Layout, Role
from deciban.classify.plain import number_cells, read_plain, typed_numbers
from deciban.classify.rows import Cells, Rows
from deciban.classify.strings import Strings
from deciban.errors import DecibanError, listing, unknown_name
from deciban.tables import CellType, ReadOptions, as_text, convert, infer_type, match_columns
from deciban.tables.cells import convert_as
from deciban.tables.frames import as_columns, as_frame, as_series
from deciban.tables.names import Where, check_no_pattern, row_name
from deciban.tables.options import Customary
from deciban.threads import map_threads

#: Python's own way of spelling a number.
IN_MEMORY = Customary(decimal=".")
_ROLE_OF_KIND: dict[str, Role] = {
    "number": "number",
    "date": "date",
    "boolean": "boolean",
    "string": "category",
}
_CELLS_WORTH_A_THREAD = 10_000


@dataclass(frozen=True)
class Piece:
    """Some rows of a table, with what is needed to read them and to name them in a message."""

    table: Any  # a Polars frame, or what `as_columns` gives
    options: ReadOptions = IN_MEMORY
    name: str = ""
    where: Where = ""
    named: bool = True
    _read: dict[tuple[str, Role], Cells] = field(default_factory=dict, init=False, repr=False)
    _series: dict[str, pl.Series] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def frame(self) -> pl.DataFrame:
        return as_frame(self.table)

    @cached_property
    def columns(self) -> Mapping[str, Any]:
        return self.table if isinstance(self.table, dict) else as_columns(self.table)

    @property
    def height(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def series(self, name: str) -> pl.Series:
        if name not in self._series:
            self._series[name] = as_series(self.columns[name]).alias(name)
        return self._series[name]

    def rows_from(self, start: int) -> Where:
        return lambda row: row_name(self.where, start + row)

    def type_column(self, name: str, role: Role | None) -> Column | None:
        """The column with the given role, or else with that of its cells' type. None if it has no cells."""
        check_no_pattern([name])
        if role is not None:
            return Column(name, role)
        numbers = typed_numbers(self.columns[name])
        if numbers is not None and np.isfinite(numbers[:1]).any():
            return Column(name, "number", spelling=CellType("number"))
        try:
            found = infer_type(self.series(name), self.options)
        except DecibanError as error:
            raise _with_role_cure(error, name) from None
        return None if found.kind == "empty" else Column(name, _ROLE_OF_KIND[found.kind], spelling=found)

    def cells(self, column: Column, name: str) -> Cells:
        """The column called `name` here, read for a role. Text and categories share one reading."""
        key = name, "category" if column.role == "text" else column.role
        if (cells := self._read.get(key)) is None:
            cells = read_plain(column.role, self.columns[name])
            cells = self._read[key] = self._read_spelt(column, name) if cells is None else cells
        return replace(cells, exact=True) if column.exact and isinstance(cells, Strings) else cells

    def _read_spelt(self, column: Column, name: str) -> Cells:
        """Numbers never become text: beside "2,5", the reader would take 1.234 for 1234."""
        if column.role != "number" or not (rows := number_cells(self.columns[name])):
            return self._convert(column, self.series(name))
        numbers = np.array(self._convert(column, self.series(name).clone().scatter(rows, None)))
        numbers[rows] = np.fromiter(self.columns[name], object)[rows]
        return numbers

    def _convert(self, column: Column, series: pl.Series) -> Cells:
        if column.role not in ("number", "date"):
            return Strings.of_series(series, _as_truths if column.role == "boolean" else as_text)
        try:
            values = convert_as(series, column.role, self.options, column.spelling, self.where)
        except DecibanError as error:
            raise _with_role_cure(error, series.name) from None
        return values.cast(pl.Int64).to_numpy() / 1e6 if column.role == "date" else values.to_numpy()

    def rows(self, layout: Layout) -> Rows:
        names, columns = self._match(layout), self.columns
        cells: dict[str, Any] = {
            column.name: typed_numbers(columns[names[column.name]]) if column.role == "number" else None
            for column in layout.used
        }
        spelt = [column for column in layout.used if cells[column.name] is None]
        apply = map_threads if self.height > _CELLS_WORTH_A_THREAD else map
        cells.update(apply(lambda column: (column.name, self.cells(column, names[column.name])), spelt))
        return Rows(cells, self.height)

    def _is_bare_text(self, layout: Layout) -> bool:
        """Files call their one column `text` where it has no header."""
        return len(layout.used) == 1 and list(self.columns) in (["text"], ["file", "text"])

    def _match(self, layout: Layout) -> dict[str, str]:
        wanted, here = layout.used_names, list(self.columns)
        by_position = len(here) == len(layout.columns) and not set(wanted) <= set(here)
        if self.named and (layout.named or not by_position) and not self._is_bare_text(layout):
            try:
                return match_columns(wanted, here, self.name)
            except DecibanError as error:
                lacking = str(error).partition(" Choose from")[0]
                raise DecibanError(
                    f"{lacking} The model needs {listing(wanted)}; empty cells will do."
                ) from None
        if self._is_bare_text(layout):
            return {wanted[0]: here[-1]}
        if len(here) == len(layout.columns):
            return dict(zip(layout.roles, here, strict=True))
        if len(here) == len(wanted) == 1:
            return {wanted[0]: here[0]}
        raise wrong_width(len(here), len(layout.columns), f"Give the columns {listing(layout.roles)}.")


def wrong_width(found: int, wanted: int, cure: str) -> DecibanError:
    return DecibanError(
        f"X has {found} features, but Classifier is expecting {wanted} features as input. {cure}"
    )


def _with_role_cure(error: DecibanError, name: str) -> DecibanError:
    shown = name if re.fullmatch(r"[\w.-]+", name) else repr(name)
    return DecibanError(
        f"{error} Or train with another role for the column, such as --role {shown}=category."
    )


def _as_truths(values: pl.Series) -> pl.Series:
    """Every spelling of yes and no as "true" and "false". Anything else stays a category of its own."""
    try:
        return as_text(convert(values, CellType("boolean")))
    except DecibanError:
        if len(values) == 1:
            return as_text(values)
        return pl.concat([_as_truths(values[: len(values) // 2]), _as_truths(values[len(values) // 2 :])])


def chosen_roles(roles: Mapping[str, str] | None, names: list[str], where: str) -> dict[str, Role]:
    """The roles that the user gave, under the table's own names for the columns."""
    if roles is not None and not isinstance(roles, Mapping):
        raise DecibanError(f"The roles are {roles!r}. Write them like {{'zip': 'category'}}.")
    given = {
        f"x{name}" if isinstance(name, int | np.integer) else name: role
        for name, role in (roles or {}).items()
    }
    known: dict[str, Role] = {role: role for role in ROLES}
    for name, role in given.items():
        if str(role).lower() not in {**known, "ignore": "ignored"}:
            raise unknown_name("role", role, known, f"for the column {name!r}")
    found = match_columns(given, names, where)
    return {found[name]: known.get(role.lower(), "ignored") for name, role in given.items()}
