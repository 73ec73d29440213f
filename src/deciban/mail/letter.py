"""A message as its sender wrote it, without what delivery and storage did to it.

Stores depend on the digest and on the limits, so a change to either needs a new store version.
"""

import re
from codecs import BOM_UTF8
from hashlib import sha256
from typing import NamedTuple

MOST_HEADER_BYTES = 128 << 10
MOST_BODY_BYTES = 512 << 10
#: Enough of a stored message to fill both limits, even with CRLF line ends.
FIRST_PART = 2 * (MOST_HEADER_BYTES + MOST_BODY_BYTES)

_IDENTIFYING = (b"message-id", b"date", b"from", b"to", b"cc", b"subject")
_DIGEST_BYTES = 16

_FIELD = re.compile(rb"^([!-9;-~]+)[ \t]*:(.*(?:\n[ \t].*)*)", re.M)
_QUOTED_FROM = re.compile(rb"\n>+From ")


class Letter(NamedTuple):
    headers: list[tuple[bytes, bytes]]  # in order, with the names in lower case
    body: bytes

    @classmethod
    def of(cls, raw: bytes) -> "Letter":
        """Any bytes make a letter. Those with no header at all are its body."""
        text = raw[:FIRST_PART].removeprefix(BOM_UTF8)
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        text = text.lstrip(b"\n")
        if text.startswith(b"From ") and not _FIELD.match(text):
            text = text.partition(b"\n")[2]
        head, _, body = text.partition(b"\n\n")
        fields = list(_FIELD.finditer(head, 0, MOST_HEADER_BYTES))
        # Lines after the last header are the start of a body whose blank line is missing.
        if len(head) <= MOST_HEADER_BYTES or not fields:
            body = head[fields[-1].end() if fields else 0 :] + b"\n\n" + body
        if b">From " in body:
            body = _QUOTED_FROM.sub(b"\nFrom ", b"\n" + body)
        body = body.strip()
        if len(body) > MOST_BODY_BYTES:  # whole lines of base64 still decode
            body = body[:MOST_BODY_BYTES].rpartition(b"\n")[0] or body[:MOST_BODY_BYTES]
        return cls([(field[1].lower(), field[2]) for field in fields], body)

    def digest(self) -> bytes:
        """The same for every copy of a message, however it was delivered and stored.

        >>> sent = Letter.of(b"Subject: Hi\\n\\nLunch?\\n")
        >>> sent.digest() == Letter.of(b"Status: RO\\r\\nSubject: Hi\\r\\n\\r\\nLunch?\\r\\n").digest()
        True
        """
        identity = sorted(
            name + b":" + b" ".join(value.split()) for name, value in self.headers if name in _IDENTIFYING
        )
        return sha256(b"\n".join([*identity, b"", self.body])).digest()[:_DIGEST_BYTES]
