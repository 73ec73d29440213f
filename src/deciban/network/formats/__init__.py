"""Network files. Each format is a module with `read(data, notes)` and `write(nodes)`.

Readers hand over decision and utility nodes too, and add to `notes` what they do not keep.
"""

import gzip
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from itertools import islice
from types import ModuleType

from deciban.errors import DecibanError
from deciban.files import StrPath, atomic_path
from deciban.network.formats.renaming import renamed
from deciban.network.nodes import Node

MOST_BYTES = 2**28

_FORMATS = {
    **dict.fromkeys((".yaml", ".yml"), "native"),
    **dict.fromkeys((".bifxml", ".xmlbif", ".xml"), "xmlbif"),
    ".bif": "bif",
    ".net": "hugin",
    ".xdsl": "xdsl",
    ".uai": "uai",
}


def _format(path: StrPath) -> ModuleType:
    suffix = os.path.splitext(os.fspath(path).lower().removesuffix(".gz"))[1]
    if suffix not in _FORMATS:
        raise DecibanError(f"The name does not tell the format. End it in one of {', '.join(_FORMATS)}.")
    return import_module(f"{__name__}.{_FORMATS[suffix]}")


@contextmanager
def naming_the_file(path: StrPath) -> Iterator[None]:
    """Put the file's name before any error about its content."""
    try:
        yield
    except DecibanError as error:
        joint = ", l" if str(error).startswith("Line ") else f": {str(error)[0]}"
        raise DecibanError(f"{path}{joint}{str(error)[1:]}") from None


def read_nodes(path: StrPath) -> tuple[list[Node], list[str]]:
    """A file's nodes, unchecked, and notes on what else it held."""
    module = _format(path)
    try:
        with open(path, "rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            # In parts, since one read would first reserve the whole limit.
            data = b"".join(islice(iter(lambda: stream.read(2**16), b""), MOST_BYTES // 2**16 + 1))
    except (OSError, EOFError, zlib.error) as error:
        raise DecibanError(f"It cannot be read: {getattr(error, 'strerror', None) or error}.") from None
    if len(data) > MOST_BYTES:
        raise DecibanError(f"It is past the limit of {MOST_BYTES >> 20} MiB for a network file.")
    notes: list[str] = []
    return module.read(data, notes), notes


def check_name(path: StrPath) -> None:
    """Refuse a name that tells no format, before the work that is to be saved under it."""
    with naming_the_file(path):
        _format(path)


def write_nodes(nodes: Sequence[Node], path: StrPath) -> list[str]:
    """Write a file, and list each name that its format could not hold."""
    with naming_the_file(path):
        module = _format(path)
    nodes, changes = renamed(nodes, module.variable_name, module.state_name)
    data = ("\n".join(module.write(nodes)) + "\n").encode()
    with atomic_path(path) as scratch:
        scratch.write_bytes(gzip.compress(data, mtime=0) if str(path).lower().endswith(".gz") else data)
    return changes
