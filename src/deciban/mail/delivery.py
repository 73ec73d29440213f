"""Passing a message on byte for byte, but for our own header."""

import re
import shutil
from collections.abc import Callable, Iterator
from io import BytesIO
from typing import BinaryIO

from deciban.mail.letter import FIRST_PART

HEADER = b"X-Deciban"

_OURS = re.compile(HEADER + rb"[ \t]*:", re.I)
_LONGEST_PIECE = 1 << 16
# Ours goes first, but after an mbox separator, and after stray indented lines that would continue it.
_BEFORE_OURS = re.compile(rb"(?:From (?![ \t]*:).*\n)?(?:[ \t].*\n)*+")


def _copy_without_ours(start: BytesIO, rest: BinaryIO, destination: BinaryIO) -> None:
    def pieces() -> Iterator[bytes]:
        for stream in (start, rest):
            while piece := stream.readline(_LONGEST_PIECE):
                if stream is start and not piece.endswith(b"\n") and len(piece) < _LONGEST_PIECE:
                    piece += rest.readline(_LONGEST_PIECE)
                yield piece

    starts_line, dropping = True, False
    for piece in pieces():
        if starts_line and piece[:1] not in b" \t":
            dropping = bool(_OURS.match(piece))
        if not dropping:
            destination.write(piece)
        if starts_line and piece in (b"\n", b"\r\n"):
            break
        starts_line = piece.endswith(b"\n")
    shutil.copyfileobj(start, destination)
    shutil.copyfileobj(rest, destination)


def pass_on(source: BinaryIO, destination: BinaryIO, judge: Callable[[bytes], str]) -> None:
    """Copy a message, with what `judge` says of its first part as its only X-Deciban header.

    If `judge` raises, the message is still copied, without the header.
    """
    start = source.read(FIRST_PART)
    before = _BEFORE_OURS.match(start)
    assert before is not None  # the pattern matches nothing, too
    remainder = BytesIO(start[before.end() :])
    destination.write(before[0])
    try:
        first_line = start[before.end() :].partition(b"\n")[0]
        line_end = b"\r\n" if first_line.endswith(b"\r") else b"\n"
        destination.write(b"%s: %s%s" % (HEADER, judge(start).encode(), line_end))
    finally:
        _copy_without_ours(remainder, source, destination)
        destination.flush()
