"""Whether a table may be written to a path, and in which format."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from deciban.errors import DecibanError
from deciban.files import StrPath

_FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".xlsx": "excel",
    ".parquet": "parquet",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}


class Destination(NamedTuple):
    """No `path` means standard output."""

    path: Path | None
    format: str
    packed: bool = False


def check_destination(path: StrPath | None, inputs: Iterable[StrPath] = ()) -> Destination:
    """Refuse a path that names no format, cannot be made, or is one of the `inputs`.

    >>> check_destination("routed.csv.gz")[1:]
    ('csv', True)
    """
    if path is None or os.fspath(path) == "-":
        return Destination(None, "csv")
    target = Path(path)
    if target.is_char_device() or target.is_fifo():
        return Destination(target, _FORMATS.get(target.suffix.lower(), "csv"))
    if target.exists() and any(_is_part_of(target, source) for source in inputs):
        raise DecibanError(f"{path} is an input, which is never overwritten. Choose another name.")
    name = target.name.lower()
    form = _FORMATS.get(Path(name.removesuffix(".gz")).suffix)
    if form is None or (name.endswith(".gz") and form in ("excel", "parquet")):
        raise DecibanError(
            f"The name {path} does not say which format to write. End it in .csv, .tsv, .jsonl "
            "(each may add .gz), .xlsx or .parquet."
        )
    if target.is_dir() or not target.parent.is_dir():
        cause = "it is a folder" if target.is_dir() else f"there is no folder {target.parent}"
        raise DecibanError(f"Cannot write {path}: {cause}. Choose another name.")
    return Destination(target, form, name.endswith(".gz"))


def _is_part_of(target: Path, source: StrPath) -> bool:
    with suppress(OSError):
        if os.fspath(source) == "-":
            return os.path.samestat(os.fstat(0), target.stat())
        return target.samefile(source) or target.resolve().is_relative_to(Path(source).resolve())
    return False
