"""A data frame's columns, typed and then read for their roles."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from deciban.classify.arrays import Floats
from deciban.classify.layout import ROLES, Column, Layout, Role
from deciban.classify.rows import Cells, Rows
from deciban.classify.strings import Strings
from deciban.errors import DecibanError, listing, unknown_name
from deciban.tables import CellType, ReadOptions, as_text, convert, infer_as, infer_type, match_columns
from deciban.tables.names import Where, row_name
from deciban.threads import map_threads

#: Python's own way of spelling a number.
IN_MEMORY = ReadOptions(decimal=".")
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

    frame: pl.DataFrame
    options: ReadOptions = IN_MEMORY
    name: str = ""
    where: Where = ""
    named: bool = True
    _read: dict[tuple[str, bool, bool], Cells] = field(default_factory=dict, init=False, repr=False)

    def rows_from(self, start: int) -> Where:
        return lambda row: row_name(self.where, start + row)

    def type_column(self, name: str, role: Role | None) -> Column | None:
        """The column with the given role, or else with that of its cells' type. None if it has no cells."""
        if role is not None:
            return Column(name, role)
        try:
            found = infer_type(self.frame[name], self.options)
        except DecibanError as error:
            raise _with_role_cure(error, name) from None
        return None if found.kind == "empty" else Column(name, _ROLE_OF_KIND[found.kind], spelling=found)

    def cells(self, column: Column, name: str) -> Cells:
        """The column called `name` here, read for a role. Text and categories share one reading."""
        key = name, column.is_numeric, column.role == "boolean"
        if key not in self._read:
            self._read[key] = self._convert(column, self.frame[name])
        cells = self._read[key]
        return replace(cells, exact=True) if column.exact and isinstance(cells, Strings) else cells

    def _convert(self, column: Column, series: pl.Series) -> Cells:
        if column.role not in ("number", "date"):
            return Strings.of_series(series, _as_truths if column.role == "boolean" else as_text)
        try:
            values = convert(series, infer_as(series, column.role, self.options, column.spelling), self.where)
        except DecibanError as error:
            raise _with_role_cure(error, series.name) from None
        if column.role == "date":
            values = values.cast(pl.Int64) / 1e6
        numbers: Floats = values.to_numpy() + 0.0  # a copy that kernels may take, with one spelling of zero
        return numbers

    def rows(self, layout: Layout) -> Rows:
        names = self._match(layout)
        apply: Callable[..., list[Cells]] = map_threads if self.frame.height > _CELLS_WORTH_A_THREAD else _map
        cells = apply(lambda column: self.cells(column, names[column.name]), layout.used)
        return Rows(dict(zip((column.name for column in layout.used), cells, strict=True)), self.frame.height)

    def _is_bare_text(self, layout: Layout) -> bool:
        """Files call their one column `text` where it has no header."""
        return len(layout.used) == 1 and self.frame.columns in (["text"], ["file", "text"])

    def _match(self, layout: Layout) -> dict[str, str]:
        wanted, here = [column.name for column in layout.used], self.frame.columns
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


def _map(function: Callable[[Column], Cells], columns: tuple[Column, ...]) -> list[Cells]:
    return list(map(function, columns))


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
