"""A file's bytes, unpacked and turned into UTF-8, a block at a time."""

import codecs
import gzip
import math
import os
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar, cast

from deciban.errors import DecibanError

Item = TypeVar("Item")

BLOCK_BYTES = 16 << 20
HEAD_BYTES = 256 << 10
MAX_ROW_BYTES = 256 << 20
_LINE_END_SEARCH = 1 << 20
_CONTINUATIONS = bytes(range(0x80, 0xC0))
_GZIP_MAGIC = b"\x1f\x8b"
_GARBLED = 0.9  # the library's score for other alphabets read as Western letters is above this
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def detect_encoding(data: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    # No threshold, and UTF-8 first: by its look alone, valid UTF-8 can lose to its own garbled reading.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    match = min(matches, key=lambda match: (match.encoding != "utf_8", match), default=None)
    if match is None or (match.encoding == "cp1252" and match.chaos > _GARBLED):
        raise DecibanError(
            f"{name} is not text in UTF-8, UTF-16 or Windows-1252. If it is text, give its --encoding."
        )
    return codecs.lookup(match.encoding).name


def is_plain(data: bytes) -> bool:
    """Whether the bytes are ASCII text, which says nothing about the encoding of what follows."""
    return data.isascii() and b"\0" not in data


def not_in_encoding(place: str, encoding: str | None) -> DecibanError:
    return DecibanError(
        f"There are bytes that are not {encoding or 'utf-8'} in {place}. "
        "Save the file as UTF-8, or give its --encoding."
    )


def _whole_characters(file: Any, size: int) -> bytes:
    """A block that runs on to the end of a line, or at least of a character."""
    if isinstance(file, gzip.GzipFile):
        block = file.read(size) + file.readline(_LINE_END_SEARCH)
    else:
        start = file.seek(size, os.SEEK_CUR) - size  # looking ahead saves copying the block
        size += len(file.readline(_LINE_END_SEARCH))
        file.seek(start)
        block = file.read(size)
    if block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return block + bytes(file.read(len(block) % 2))
    ahead = file.peek(3)[:3]
    return block + bytes(file.read(len(ahead) - len(ahead.lstrip(_CONTINUATIONS))))


def read_ahead(items: Iterator[tuple[Item, float]]) -> Iterator[tuple[Item, float]]:
    """Prepare each next block in a thread while the caller works. A file of one block starts none."""
    current = next(items, None)
    if current is not None and current[1] < 1:
        with ThreadPoolExecutor(1, "deciban-reader") as pool:
            while current is not None:
                coming = pool.submit(next, items, None)
                yield current
                current = coming.result()
    elif current is not None:
        yield current
        yield from items


class Stream:
    """A file that can be read again and again, even if it came through a pipe."""

    def __init__(self, path: str, encoding: str | None) -> None:
        self.name = "standard input" if path == "-" else path
        self.path = Path(path)
        self.encoding = encoding
        self.suffix = Path(path.lower().removesuffix(".gz")).suffix
        if path == "-":
            self._spool(sys.stdin.buffer)
        elif not self.path.is_file():
            with self.path.open("rb") as pipe:
                self._spool(pipe)
        with self.path.open("rb") as raw:
            self.packed = raw.read(2) == _GZIP_MAGIC

    def _spool(self, pipe: IO[bytes]) -> None:
        handle, name = tempfile.mkstemp(prefix="deciban-")
        weakref.finalize(self, Path(name).unlink, missing_ok=True)
        with open(handle, "wb") as copy:
            shutil.copyfileobj(pipe, copy)
        self.path = Path(name)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with gzip.open(self.path) if self.packed else self.path.open("rb") as file:
                yield cast(IO[bytes], file)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise DecibanError(f"{self.name} is a damaged or cut-off gzip file. Copy it again.") from error

    def start(self, size: int) -> bytes:
        with self.open() as file:
            return file.read(size)

    def unpacked_path(self) -> Path:
        """A plain copy of the file, for the formats that are not read from start to end."""
        if self.packed:
            with self.open() as file:
                self._spool(file)
            self.packed = False
        return self.path

    def blocks(self, size: int | None = None) -> Iterator[tuple[bytes, float]]:
        """Blocks of UTF-8, each with the share of the file read so far."""
        decoder = None
        total = max(1, self.path.stat().st_size)
        with self.open() as file:
            mark = codecs.BOM_UTF8
            while block := _whole_characters(file, size or BLOCK_BYTES):
                if self.encoding is None and not is_plain(block):
                    self.encoding = detect_encoding(block, self.name)
                if self.encoding not in (None, "utf-8"):
                    decoder = decoder or codecs.getincrementaldecoder(str(self.encoding))()
                    block = self._recode(decoder, block)
                yield block.removeprefix(mark), min(1.0, os.lseek(file.fileno(), 0, os.SEEK_CUR) / total)
                mark = b""
        if decoder:
            self._recode(decoder, b"")

    def _recode(self, decoder: codecs.IncrementalDecoder, block: bytes) -> bytes:
        try:
            return decoder.decode(block, final=not block).encode()
        except UnicodeError:
            raise not_in_encoding(self.name, self.encoding) from None

    def head(self) -> tuple[bytes, bool]:
        """The first lines as UTF-8, and whether they are the whole file."""
        block = next(self.blocks(HEAD_BYTES), (b"", 1.0))[0]
        return block, len(self.start(HEAD_BYTES + 1)) <= HEAD_BYTES
