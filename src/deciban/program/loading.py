"""Reading a model from a Python file, and its arguments from JSON or a table."""

import gzip
import inspect
import json
import os
import runpy
import sys
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from deciban.errors import DecibanError, listing, unknown_name
from deciban.files import StrPath
from deciban.program.model import blaming_the_model
from deciban.program.runtime import float64
from deciban.tables import ReadOptions

if TYPE_CHECKING:
    import polars as pl

    from deciban.tables import TableFile

_MODULE = "__model__"
_NO_CATEGORY = ["", "na", "n/a", "#n/a", "nan", "null"]
_AUTOMATIC = ReadOptions()


def split_model_path(path: StrPath) -> tuple[Path, str]:
    """The file, and the function's name if one follows a colon.

    >>> split_model_path("models.py:line")[1], split_model_path("models.py")[1]
    ('line', '')
    """
    file, _, name = os.fspath(path).rpartition(":")
    return (
        (Path(file), name) if file and name.isidentifier() and not os.path.exists(path) else (Path(path), "")
    )


def load_model(path: StrPath) -> Callable[..., Any]:
    """RUN a Python file. Returns its function `model`, its only one, or the one named in `file.py:name`."""
    file, name = split_model_path(path)
    if not file.is_file():
        raise DecibanError(f"There is no model file {file}. Check the name and the folder.")
    sys.path.insert(0, folder := str(file.resolve().parent))
    try:
        with blaming_the_model(), float64():
            defined = runpy.run_path(str(file), run_name=_MODULE)
    finally:
        sys.path.remove(folder)
    own = {
        key: value
        for key, value in defined.items()
        if inspect.isfunction(value) and value.__module__ == _MODULE
    }
    if callable(chosen := defined.get(name or "model")):
        return chosen  # type: ignore[no-any-return]
    if name:
        raise unknown_name("function", name, own, f"in {file}")
    if len(own) != 1:
        choice = f"Choose from {listing(own)}, as in {file}:{next(iter(own))}." if own else "Define one."
        raise DecibanError(f"{file} has no function named model. {choice}")
    return next(iter(own.values()))


class Data(NamedTuple):
    """A model's arguments by name, and what the reader chose or left out."""

    arguments: dict[str, Any]
    notes: list[str]
    unused: list[str]  # fields or columns


def load_data(path: StrPath, model: Callable[..., Any], options: ReadOptions = _AUTOMATIC) -> Data:
    """The fields of a JSON object, or the columns of a table, that match the model's arguments."""
    if os.fspath(path).lower().removesuffix(".gz").endswith(".json") and isinstance(
        fields := _json(Path(path)), dict
    ):
        matched, notes = _match(model, list(fields), str(path), "field")
        try:
            arguments = {name: _field(fields[key], key, path) for name, key in matched.items()}
        except RecursionError:
            raise DecibanError(f"The objects in {path} are nested too deeply. Flatten them.") from None
        return Data(arguments, notes, [key for key in fields if key not in matched.values()])

    import polars as pl

    from deciban.tables import TableFile

    table = TableFile(path, options)
    matched, notes = _match(model, table.columns, table.name, "column")
    used = sorted(set(matched.values()))  # as names: `select` would take * for a pattern
    batches = [pl.DataFrame({name: batch[name] for name in used}) for batch in table.batches()]
    frame = pl.concat(batches, how="vertical_relaxed")
    if matched and not frame.height:
        raise DecibanError(f"{table.name} has no rows.")
    arguments = {name: _column(frame[column], table, notes) for name, column in matched.items()}
    return Data(arguments, table.notes + notes, [key for key in table.columns if key not in matched.values()])


def _json(path: Path) -> Any:
    try:
        content = path.read_bytes()
        return json.loads(gzip.decompress(content) if path.suffix.lower() == ".gz" else content)
    except FileNotFoundError:
        raise DecibanError(f"There is no file {path}. Check the name and the folder.") from None
    except json.JSONDecodeError as error:
        raise DecibanError(
            f"{path} is not JSON: {error.msg}, in line {error.lineno}, column {error.colno}."
        ) from None
    except (OSError, EOFError, ValueError, RecursionError, zlib.error) as error:
        raise DecibanError(f"Cannot read {path} as JSON: {error}.") from None


def _match(
    model: Callable[..., Any], keys: list[str], file: str, kind: str
) -> tuple[dict[str, str], list[str]]:
    """Each argument's key in the file: spelt the same, or else but for case and separators."""

    def folded(name: str) -> str:
        return "_".join(name.casefold().replace("-", " ").replace("_", " ").split())

    parameters = list(inspect.signature(model).parameters.values())
    named = [one for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    matched = {one.name: one.name for one in named if one.name in keys}
    notes = []
    for parameter in (one for one in named if one.name not in keys):
        alike = [key for key in keys if folded(key) == folded(parameter.name) and key not in matched.values()]
        # In JSON, case carries meaning: N is a count and n an array. An optional argument must match exactly.
        is_required = parameter.default is parameter.empty
        if len(alike) == 1 and (kind == "column" or is_required or parameter.default is None):
            matched[parameter.name] = alike[0]
        elif is_required:
            raise unknown_name(kind, parameter.name, keys, f"in {file} for the model's argument of that name")
        elif parameter.default is None:
            notes.append(f"{file} has no {kind} {parameter.name!r}, so that argument is None.")
    if any(one.kind == one.VAR_KEYWORD for one in parameters):
        matched |= {key: key for key in keys if key not in matched.values()}
    return matched, notes


def _field(value: Any, key: str, path: StrPath) -> Any:
    if isinstance(value, Mapping):
        return {inner: _field(item, f"{key}.{inner}", path) for inner, item in value.items()}
    if not isinstance(value, list):
        return value
    try:
        array = np.array(value)
        array = np.array(value, float) if array.dtype == object else array  # null is NaN
        return _whole_as_integers(array) if array.dtype.kind == "f" else array
    except (ValueError, TypeError, OverflowError):
        raise DecibanError(
            f"The field {key!r} in {path} is not an array of numbers with rows of one length. Flatten it, "
            "and add a field that says which group each number is in."
        ) from None


def _column(cells: "pl.Series", table: "TableFile", notes: list[str]) -> np.ndarray:
    """Numbers, as integers if all are whole; truths as 0 and 1; dates as days; other text as codes from 0."""
    import polars as pl

    from deciban.tables import convert, infer_as, infer_type
    from deciban.tables.numbers import could_be_number

    cell_type = infer_type(cells, table.options)
    if cell_type.kind == "string":
        if 2 * sum(map(could_be_number, head := cells.cast(pl.String).drop_nulls().head(1000))) <= len(head):
            return _codes(cells, table, notes)
        cell_type = infer_as(cells, "number", table.options)  # so that a stray word is named, not coded
    if cell_type.kind == "empty":
        raise DecibanError(f"The column {cells.name!r} of {table.name} is empty.")
    typed = convert(cells, cell_type, table.row_name)
    if cell_type.kind == "date":
        typed = typed.dt.epoch("ms") / 86_400_000
        notes.append(f"The dates in {cells.name!r} are days since 1970-01-01.")
    return _whole_as_integers(typed.cast(pl.Float64).to_numpy())


def _whole_as_integers(values: np.ndarray) -> np.ndarray:
    is_whole = bool(np.all((np.abs(values) < 2**31) & (values == np.round(values))))
    return values.astype(int) if is_whole else values


def _codes(cells: "pl.Series", table: "TableFile", notes: list[str]) -> np.ndarray:
    from deciban.tables import as_text, fold

    keys = fold(as_text(cells)).fill_null("")
    if len(gaps := keys.is_in(_NO_CATEGORY).arg_true()):
        held = f"holds {cells[gaps[0]]!r}, which marks a gap," if keys[gaps[0]] else "is empty"
        raise DecibanError(
            f"The column {cells.name!r} {held} in {table.row_name(gaps[0])}. Name its category, or drop "
            "the row."
        )
    notes.append(f"The column {cells.name!r} is coded from 0, in the order {listing(keys.unique().sort())}.")
    return (keys.rank("dense") - 1).to_numpy().astype(np.int64)
