"""Write a table, a batch at a time, whole or not at all."""

import gzip
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import IO, Any, cast

import polars as pl

from deciban.files import StrPath, atomic_path
from deciban.tables.cells import as_text
from deciban.tables.destination import check_destination
from deciban.tables.names import unused_names

_FORMULA = r"^(?:\s*[-+=@＝＋－＠]|[\t\r])"
_LONE_SIGN = r"[-+=@＝＋－＠]?"
_SIGNED_NUMBER = r"[-+] ?[$€£¥]?[.,]?[0-9][0-9.,'’\s]*(?:[eE][-+]?[0-9]+)?\s?[%$€£¥]?"
_HARMLESS = rf"^\s*(?:{_LONE_SIGN}|{_SIGNED_NUMBER})\s*$"
_GZIP_LEVEL = 4


def append_columns(batch: pl.DataFrame, results: pl.DataFrame | Mapping[str, Any]) -> pl.DataFrame:
    """The batch followed by the results. A result whose name is taken gets a number.

    >>> append_columns(pl.DataFrame({"prediction": ["old"]}), {"prediction": ["new"]}).columns
    ['prediction', 'prediction_2']
    """
    added = pl.DataFrame(results)
    names = unused_names(added.columns, taken=batch.columns)
    return batch.hstack([column.alias(name) for column, name in zip(added, names, strict=True)])


def write_table(
    batches: pl.DataFrame | Iterable[pl.DataFrame],
    path: StrPath | None,
    *,
    inputs: Iterable[StrPath] = (),
    guard_formulas: bool = True,
) -> None:
    """Write CSV, TSV, Excel, Parquet or JSON Lines, by the path's suffix; or CSV to standard output.

    In CSV and TSV, text that a spreadsheet would run as a formula gets a leading apostrophe, unless
    `guard_formulas` is false. None of the `inputs` is ever overwritten.

    >>> path = getfixture("tmp_path") / "cells.csv"
    >>> write_table(pl.DataFrame({"cell": ["=1+1", "-5", "007"]}), path)
    >>> path.read_text().split()
    ['cell', "'=1+1", '-5', '007']
    """
    destination = check_destination(path, inputs)
    frames = iter([batches] if isinstance(batches, pl.DataFrame) else batches)
    if destination.path is None:
        for text in _as_lines(frames, "csv", guard_formulas):
            _print(text)
        return
    with atomic_path(destination.path) as scratch:
        if destination.format == "excel":
            from deciban.tables.workbook_writing import write_workbook

            write_workbook(map(_flattened, frames), scratch)
        elif destination.format == "parquet":
            _write_parquet(frames, scratch)
        else:
            with scratch.open("wb") as raw:
                packer = gzip.GzipFile("", "wb", _GZIP_LEVEL, raw, mtime=0) if destination.packed else None
                with packer or nullcontext(raw) as file:
                    file.writelines(_as_lines(frames, destination.format, guard_formulas))


def _print(text: bytes | memoryview) -> None:
    sys.stdout.flush()
    if hasattr(sys.stdout, "buffer"):
        sys.stdout.buffer.write(text)
        sys.stdout.buffer.flush()
    else:
        sys.stdout.write(str(text, "utf-8"))


def _as_lines(frames: Iterable[pl.DataFrame], form: str, guard: bool) -> Iterator[memoryview]:
    separator = "\t" if form == "tsv" else ","
    for index, frame in enumerate(frames):
        page = BytesIO()
        if form == "jsonl":
            _with_text(frame, (pl.Binary, pl.Object)).write_ndjson(page)
        elif frame.width:
            if index == 0:
                header = pl.Series(frame.columns, dtype=pl.String)
                names = (_guarded(header) if guard else header).to_frame().transpose()
                names.write_csv(page, separator=separator, include_header=False)
            cells = _flattened(frame)
            if guard:
                cells = pl.DataFrame(
                    [_guarded(column) if column.dtype == pl.String else column for column in cells]
                )
            cells.write_csv(page, separator=separator, include_header=False)
        yield page.getbuffer()


def _with_text(frame: pl.DataFrame, dtypes: tuple[type[pl.DataType], ...]) -> pl.DataFrame:
    changed = [as_text(frame[name]) for name, dtype in frame.schema.items() if isinstance(dtype, dtypes)]
    return frame.with_columns(changed) if changed else frame


def _flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with text for every type that a spreadsheet has no cell for."""
    frame = _with_text(frame, (pl.List, pl.Array, pl.Struct, pl.Binary, pl.Object, pl.Duration))
    coded = [name for name, dtype in frame.schema.items() if isinstance(dtype, pl.Categorical | pl.Enum)]
    return frame.with_columns(frame[name].cast(pl.String) for name in coded) if coded else frame


def _all_numbers(text: pl.Series) -> bool:
    values = text.cast(pl.Float64, strict=False)
    return values.null_count() == text.null_count() and values.is_finite().all()


def _guarded(text: pl.Series) -> pl.Series:
    if _all_numbers(text.head(8)) and _all_numbers(text):  # far quicker than the patterns
        return text
    rows = text.str.contains(_FORMULA).arg_true()
    if not len(rows):
        return text
    rows = rows.filter(~text.gather(rows).str.contains(_HARMLESS))
    return text.clone().scatter(rows, "'" + text.gather(rows)) if len(rows) else text


def _write_parquet(frames: Iterator[pl.DataFrame], path: Path) -> None:
    first, second = next(frames, pl.DataFrame()), next(frames, None)
    with path.open("wb") as file:
        if second is None:
            first.write_parquet(file)
            return
        # Polars cannot append to a Parquet file, but it can stream one from parts.
        with tempfile.TemporaryDirectory(prefix="deciban-") as folder:
            parts = []
            for index, frame in enumerate(chain([first, second], frames)):
                parts.append(Path(folder, f"{index}.arrow"))
                frame.write_ipc(parts[-1], compression="lz4")
            pl.scan_ipc(parts, glob=False).sink_parquet(cast(IO[bytes], file))
