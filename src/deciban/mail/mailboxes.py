"""Messages from files, mboxes, Maildirs, folders and standard input."""

import gzip
import os
import re
import sys
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from io import BufferedIOBase, BufferedReader
from pathlib import Path
from typing import NamedTuple, cast

from deciban.errors import DecibanError
from deciban.files import StrPath
from deciban.mail.letter import FIRST_PART

STANDARD_INPUT = "-"

_READ_AT_ONCE = 1 << 20
_GZIP = b"\x1f\x8b"
# Many programs leave a body's "From " unquoted. So a separator has a header after it, and either a time of
# day in it, or at most one word in it and a blank line before it.
_SEPARATOR = re.compile(
    rb"\nFrom (?:(?=.{0,300}\d:\d\d).{0,400}|(?:(?<=\n\nFrom )|(?<=\n\r\nFrom ))\S{0,300} ?\r?)"
    rb"\n(?=[!-9;-~]{1,100}:)"
)
_LONGEST_SEPARATOR = 600
# Mail programs leave a message that was deleted or moved where it was, with a mark, until they tidy up.
_MARKED_DELETED = re.compile(rb"\nX-(?:Mozilla-Status: [0-9a-f]{3}[89a-f]\b|Status: [A-Z]*D)")
_BLANK_LINE = re.compile(rb"\n\r?\n")


class Message(NamedTuple):
    raw: bytes  # no more of a long message than is ever scored
    source: str  # its file, and its number if that is an mbox


#: A path, "-" for standard input, or a message itself.
Source = StrPath | bytes | Message
Sources = Source | Iterable[Source]


def _split_mbox(buffer: bytes, stream: BufferedIOBase) -> Iterator[bytes]:
    """The first part of each message, holding no more than a few of those in memory."""
    kept = b""
    while True:
        start = 0
        for separator in _SEPARATOR.finditer(buffer):
            yield (kept + buffer[start : separator.start() + 1])[:FIRST_PART]
            kept, start = b"", separator.start() + 1
        undecided = max(start, len(buffer) - _LONGEST_SEPARATOR)
        kept, buffer = (kept + buffer[start:undecided])[:FIRST_PART], buffer[undecided:]
        if not (more := stream.read(_READ_AT_ONCE)):
            yield (kept + buffer)[:FIRST_PART]
            return
        buffer += more


def _is_deleted(raw: bytes) -> bool:
    blank = _BLANK_LINE.search(raw)
    return bool(_MARKED_DELETED.search(raw, 0, blank.start() if blank else len(raw)))


def _from_stream(file: BufferedReader, name: str, *, single: bool = False) -> Iterator[Message]:
    piped = name == STANDARD_INPUT or not file.seekable()
    try:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file
        start = stream.read(FIRST_PART).removeprefix(BOM_UTF8).lstrip(b"\r\n")
        if start.startswith(b"From ") and not single:
            if b"\r" in start and b"\n" not in start:
                raise DecibanError(f"The lines of {name} end in a lone CR. Convert it with: tr '\\r' '\\n'")
            for number, raw in enumerate(_split_mbox(start, stream), 1):
                # Mail on its way in comes through a pipe, and there only its sender could have marked it.
                if piped or not _is_deleted(raw):
                    yield Message(raw, f"{name}:{number}")
        elif start:
            while piped and stream.read(_READ_AT_ONCE):
                pass  # the program that feeds us would take a closed pipe for a failure
            yield Message(start, name)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DecibanError(f"{name} is a damaged gzip file: {error}. Compress or copy it again.") from error


def _visible_files(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        return sorted(Path(entry) for entry in entries if entry.is_file() and entry.name[0] != ".")


def _from_folder(folder: Path) -> Iterator[Message]:
    """Subfolders are left alone, since an inbox's are often the spam and the bin."""
    if maildir := [folder / part for part in ("new", "cur") if (folder / part).is_dir()]:
        # Listed one after the other, so that a message that moves from new to cur meanwhile is found.
        files = (file for part in maildir for file in _visible_files(part))
        paths: Iterable[Path] = (file for file in files if "T" not in file.name.partition(":2,")[2])
    elif not (paths := _visible_files(folder)) and any(entry.is_dir() for entry in folder.iterdir()):
        raise DecibanError(f"{folder} holds folders but no messages. Name the folders that you mean.")
    for path in paths:
        try:
            with path.open("rb") as file:
                yield from _from_stream(file, str(path), single=bool(maildir))
        except FileNotFoundError:
            continue  # a mail program has just moved it


def _from_path(path: StrPath) -> Iterator[Message]:
    try:
        if path == STANDARD_INPUT:
            yield from _from_stream(cast(BufferedReader, sys.stdin.buffer), STANDARD_INPUT)
        elif os.path.isdir(path := os.path.expanduser(path)):
            yield from _from_folder(Path(path))
        else:
            with open(path, "rb") as file:
                yield from _from_stream(file, path)
    except OSError as error:
        raise DecibanError(
            f"Cannot read {error.filename or path}: {error.strerror or error}. "
            "Name a message, an mbox, a Maildir or a folder of messages."
        ) from error


def read_messages(sources: Sources) -> Iterator[Message]:
    """The messages in one source or several, as they are needed. Bytes are one message, never a mailbox.

    >>> [message.raw for message in read_messages([b"Subject: Hi\\n\\nLunch?"])]
    [b'Subject: Hi\\n\\nLunch?']
    """
    for source in [sources] if isinstance(sources, str | bytes | os.PathLike | Message) else sources:
        if isinstance(source, Message):
            yield source
        elif isinstance(source, bytes):
            yield Message(source[:FIRST_PART], "")
        elif isinstance(source, os.PathLike) or (isinstance(source, str) and "\n" not in source):
            yield from _from_path(source)
        else:
            raise DecibanError(f"{source!r:.60} is not a path. Give a message itself as bytes.")


def in_batches(messages: Iterable[Message], size: int = 4 << 20) -> Iterator[list[Message]]:
    """Runs of messages of about so many bytes."""
    batch, used = [], 0
    for message in messages:
        batch.append(message)
        used += max(len(message.raw), 1 << 10)
        if used >= size:
            yield batch
            batch, used = [], 0
    if batch:
        yield batch
