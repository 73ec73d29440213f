"""Rows that are already in memory, as columns or as a Polars frame."""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from deciban.errors import DecibanError
from deciban.threads import map_threads

_INT64 = 2**63
_ROW_TYPES = (list, tuple, np.ndarray)
_CELLS_TURNED_AT_ONCE = 1 << 16


def has_names(rows: Any) -> bool:
    """Whether the rows name their own columns, rather than being matched by position.

    >>> has_names([{"age": 30}]), has_names([[30]])
    (True, False)
    """
    if isinstance(rows, Mapping | pl.LazyFrame):
        return True
    if isinstance(rows, list | tuple):
        return bool(rows) and isinstance(rows[0], Mapping)
    if _is_pandas(rows, "DataFrame"):
        return any(isinstance(name, str) for name in rows.columns)
    if isinstance(rows, pl.Series) or _is_pandas(rows, "Series"):
        return isinstance(rows.name, str) and bool(rows.name)
    return hasattr(rows, "columns") or hasattr(rows, "schema")


def as_frame(rows: Any) -> pl.DataFrame:
    """Any data frame or series, a dict of columns, a list of dicts, of lists or of cells, or an array.

    Columns without names are called x0, x1 and so on. A column of mixed cells becomes text.

    >>> as_frame([[1, "red"], [2.5, None]]).to_dict(as_series=False)
    {'x0': [1.0, 2.5], 'x1': ['red', None]}
    """
    if isinstance(rows, pl.DataFrame):
        return rows
    return pl.DataFrame({name: as_series(cells) for name, cells in as_columns(rows).items()})


def as_columns(rows: Any) -> dict[str, Any]:
    """The columns of whatever `as_frame` takes, still as lists, arrays or series, and equally long.

    >>> as_columns([{"age": 30}, {"team": "a"}])
    {'age': [30, None], 'team': [None, 'a']}
    """
    if isinstance(rows, list | tuple):
        return _from_list(rows)
    if isinstance(rows, np.ndarray):
        return _from_array(rows)
    if isinstance(rows, pl.DataFrame | pl.LazyFrame):
        frame = rows if isinstance(rows, pl.DataFrame) else rows.collect()
        return dict(zip(frame.columns, frame.get_columns(), strict=True))
    if isinstance(rows, pl.Series) or _is_pandas(rows, "Series"):
        return {rows.name if has_names(rows) else "x0": rows}
    if _is_pandas(rows, "DataFrame"):
        return _named(_pandas_columns(rows), rows.columns.tolist() if has_names(rows) else None)
    if isinstance(rows, Mapping):
        return _from_mapping(rows)
    if has_names(rows):
        return as_columns(_from_foreign(rows))
    if hasattr(rows, "__arrow_c_stream__") or hasattr(rows, "__arrow_c_array__"):
        return _named([as_series(rows)])
    if hasattr(rows, "__array__"):
        return _from_array(np.asarray(rows))
    if (
        isinstance(rows, Iterable)
        and not isinstance(rows, str | bytes | set)
        and not hasattr(rows, "toarray")
    ):
        return _from_list(list(rows))
    raise _not_rows(rows)


def as_series(cells: Any) -> pl.Series:
    """One column of cells from a list, an array or any library's series.

    >>> as_series(["a", 1, float("nan")]).to_list()
    ['a', '1', None]
    """
    if isinstance(cells, pl.Series):
        return cells
    if _is_pandas(cells, "Series") or _is_pandas(cells, "Index"):
        return _from_pandas(cells)
    if isinstance(cells, np.ndarray) and cells.ndim == 1:
        return _from_vector(cells)
    if hasattr(cells, "__arrow_c_stream__") or hasattr(cells, "__arrow_c_array__"):
        return pl.Series(cells)
    if (
        isinstance(cells, str | bytes | Mapping)
        or not isinstance(cells, Iterable)
        or getattr(cells, "ndim", 1) != 1
    ):
        raise DecibanError(f"A column must be a list of cells, not {type(cells).__name__} {cells!r:.40}.")
    return _from_cells(cells if isinstance(cells, list) else list(cells))


def cell_text(cell: Any) -> str | None:
    """One Python value as text, or None for a gap."""
    if isinstance(cell, str):
        return cell
    if _is_gap(cell):
        return None
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, list | tuple | dict):
        return json.dumps(cell, ensure_ascii=False, default=str, skipkeys=True)
    return cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)


def dtype_of(cells: Sequence[Any]) -> pl.DataType | None:
    """The type that holds all these Python values as they are, or None if only text can."""
    types = set(map(type, cells)) - {type(None)}
    if not types:
        return pl.Null()
    if all(issubclass(kind, bool | np.bool_) for kind in types):
        return pl.Boolean()
    if bool not in types and all(issubclass(kind, int | np.integer) for kind in types):
        whole = [cell for cell in cells if cell is not None]
        return pl.Int64() if min(whole) >= -_INT64 and max(whole) < _INT64 else None
    if bool not in types and all(
        issubclass(kind, int | float | np.integer | np.floating | Decimal) for kind in types
    ):
        return pl.Float64()
    if all(issubclass(kind, datetime) for kind in types):
        return pl.Datetime("us") if all(cell is None or cell.tzinfo is None for cell in cells) else None
    simple: dict[type, pl.DataType] = {date: pl.Date(), time: pl.Time(), timedelta: pl.Duration("us")}
    return simple.get(types.pop()) if len(types) == 1 else None


def _is_pandas(value: Any, kind: str) -> bool:
    return "pandas" in sys.modules and isinstance(value, getattr(sys.modules["pandas"], kind))


def _is_gap(cell: Any) -> bool:
    if isinstance(cell, float | np.floating | np.datetime64):
        return bool(cell != cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType", "MaskedConstant")


def _not_rows(rows: Any) -> DecibanError:
    return DecibanError(
        f"Rows cannot be read from a {type(rows).__name__}. Pass a data frame, an array, or a list of rows."
    )


def _named(columns: Sequence[Any], names: Sequence[Any] | None = None) -> dict[str, Any]:
    labels = [f"x{at}" for at in range(len(columns))] if names is None else list(map(str, names))
    found = dict(zip(labels, columns, strict=True))
    if len(found) < len(labels):
        twice = next(name for name, count in Counter(labels).items() if count > 1)
        raise DecibanError(f"Two columns are called {twice!r}. Rename one of them.")
    return found


def _from_mapping(table: Mapping[Any, Any]) -> dict[str, Any]:
    sized = [cells if isinstance(cells, list) else as_series(cells) for cells in table.values()]
    columns = _named(sized, list(table))
    for name, cells in columns.items():
        if len(cells) != len(sized[0]):
            raise DecibanError(
                f"The column {name!r} has {len(cells):,} cells, but {next(iter(columns))!r} has "
                f"{len(sized[0]):,}. Give every column the same length."
            )
    return columns


def _from_list(rows: Sequence[Any]) -> dict[str, Any]:
    if not rows or not isinstance(rows[0], (Mapping, *_ROW_TYPES)):
        if not set(map(type, rows)).isdisjoint((dict, *_ROW_TYPES)):
            index = next(at for at, row in enumerate(rows) if isinstance(row, (dict, *_ROW_TYPES)))
            raise DecibanError(
                f"Row {index + 1:,} is {rows[index]!r:.60}. Make it one cell, like the first row."
            )
        return _named([rows])
    named = isinstance(rows[0], Mapping)
    for index, row in enumerate(rows):
        if not isinstance(row, Mapping if named else _ROW_TYPES) or (not named and len(row) != len(rows[0])):
            needed = "a dict" if named else f"a list of {len(rows[0])} cells"
            raise DecibanError(f"Row {index + 1:,} is {row!r:.60}. Make it {needed}, like the first row.")
    if not named:
        return _named([[row[at] for row in rows] for at in range(len(rows[0]))])
    names = list({name: None for row in rows for name in row})
    return _named([[row.get(name) for row in rows] for name in names], names)


def _from_array(array: Any) -> dict[str, Any]:
    if array.dtype.names:
        return _from_mapping({name: array[name] for name in array.dtype.names})
    if array.ndim == 1:
        return _from_list(array.tolist()) if array.dtype == object else _named([array])
    if array.ndim != 2:
        raise DecibanError(f"The array has the shape {array.shape}. Reshape it to (rows, columns).")
    return _named(list(array.T) if np.ma.isMaskedArray(array) else _matrix_columns(np.asarray(array)))


def _matrix_columns(matrix: Any) -> list[Any]:
    """Rows are turned a few at a time: taking a whole column at once would miss the cache for every cell."""
    if matrix.dtype.kind not in "fiu" or matrix.strides[0] == matrix.itemsize or not matrix.size:
        return list(matrix.T)
    turned, step = (
        np.empty(matrix.shape[::-1], matrix.dtype),
        max(64, _CELLS_TURNED_AT_ONCE // matrix.shape[1]),
    )
    map_threads(
        lambda row: np.copyto(turned[:, row : row + step], matrix[row : row + step].T),
        range(0, len(matrix), step),
    )
    return list(turned)


def _pandas_columns(frame: Any) -> list[Any]:
    """Making a series of each column is slow, and columns of one NumPy type need none."""
    dtypes = set(frame.dtypes.tolist())
    if len(dtypes) == 1 and isinstance(dtype := dtypes.pop(), np.dtype) and dtype.kind in "fiu":
        return _matrix_columns(frame.to_numpy())
    return [column for _, column in frame.items()]


def _from_foreign(rows: Any) -> Any:
    """Another library's frame, as one of pandas or of Polars."""
    import narwhals as nw

    try:
        frame = nw.from_native(rows)
    except TypeError:
        if hasattr(rows, "__arrow_c_stream__"):
            return pl.DataFrame(rows)
        raise _not_rows(rows) from None
    eager = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    native = eager.to_native()
    return native if _is_pandas(native, "DataFrame") else eager.to_polars()


def _from_vector(vector: Any) -> pl.Series:
    if np.ma.isMaskedArray(vector):
        return _from_vector(vector.data).scatter(np.flatnonzero(np.ma.getmaskarray(vector)), None)
    kind = vector.dtype.kind
    if kind == "c":
        raise DecibanError("Complex data not supported. Pass the real and imaginary parts as two columns.")
    if kind in "Mm":
        return pl.Series(vector.astype(f"{kind}8[us]"))
    if kind == "f" and vector.dtype.itemsize not in (4, 8):
        vector = vector.astype(np.float64)
    if kind in "biuf":
        return pl.Series(np.ascontiguousarray(vector, vector.dtype.newbyteorder("=")))
    return _from_cells(vector.tolist())


def _from_pandas(column: Any) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return _from_vector(column.to_numpy())
    if dtype.name == "category":
        codes = pl.Series(column.array.codes)
        if len(codes) and column.array.codes.min() < 0:
            codes = codes.replace(-1, None)
        return _from_pandas(dtype.categories).gather(codes)
    if getattr(dtype, "storage", "") == "pyarrow":
        return pl.Series(column.array.__arrow_array__())
    if getattr(dtype, "tz", None) is not None:
        return _from_vector(column.array.tz_convert(None).to_numpy()).dt.replace_time_zone("UTC")
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        values = column.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return _from_vector(np.ma.masked_array(values, np.asarray(column.isna())))
    return _from_cells(column.to_numpy(object, na_value=None).tolist())


def _from_cells(cells: list[Any]) -> pl.Series:
    if cells and isinstance(cells[0], str):
        try:
            return pl.Series(cells, dtype=pl.String)
        except (TypeError, ValueError):
            pass  # not all strings after all
    dtype = dtype_of(cells)
    if dtype is None:
        cells = [cell if type(cell) is str or not _is_gap(cell) else None for cell in cells]
        dtype = dtype_of(cells)
    if dtype is not None:
        try:
            return pl.Series(cells, dtype=dtype)
        except (TypeError, OverflowError):
            plain: Any = {pl.Float64: float, pl.Int64: int, pl.Boolean: bool}.get(
                type(dtype), lambda cell: cell
            )
            return pl.Series([None if _is_gap(cell) else plain(cell) for cell in cells], dtype=dtype)
    texts = [cell if type(cell) is str else cell_text(cell) for cell in cells]
    try:
        return pl.Series(texts, dtype=pl.String)
    except (TypeError, ValueError):  # half a surrogate pair, as from a tweet cut in the middle of an emoji
        whole = [
            text and text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for text in texts
        ]
        return pl.Series(whole, dtype=pl.String)
