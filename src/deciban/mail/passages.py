"""What counts as evidence in a message: its text, and what its sender's side wrote in the headers.

Headers count only if they are listed here. Those that relays, lists, other filters and the mailbox add
tell when and where a message was collected, which changes under the filter's feet.
"""

import re
from html import unescape
from typing import NamedTuple

from fast_mail_parser import ParseError, parse_email

from deciban.mail.letter import Letter

#: The name of the passage that holds the subject and the bodies.
TEXT = ""
#: The other passages that come from the body. The rest come from the headers.
BODY_FIELDS = ("link", "parts")

# More text classifies no better, and plain Python would be too slow with it.
MOST_TEXT_BYTES = 4000
TEXT_PIECES = 8  # of a longer text, so that a harmless preamble cannot hide the rest
MOST_FIELD_BYTES = 200
MOST_ENCLOSED = 3  # messages within messages
MOST_PARTS = 100

_PEOPLE = ("subject", "from", "reply-to", "to", "cc", "organization")
_PROGRAM = ("x-mailer", "user-agent", "x-priority", "x-msmail-priority", "importance")
_READ_WHOLE = (*_PEOPLE, *_PROGRAM, "content-transfer-encoding")
_READ_IN_PART = ("content-type", "date", "message-id", "list-unsubscribe", "list-id")
_ONLY_NOTED = ("mime-version", "in-reply-to", "references", "content-disposition", "x-mimeole")
_DECODED = frozenset(name.encode() for name in (*_READ_WHOLE, *_READ_IN_PART))
_SENDERS = {name for name in _DECODED if not name.startswith(b"list-")} | {*map(str.encode, _ONLY_NOTED)}

# Markup is stripped by patterns that take linear time. Building a tree does not, on crafted nesting.
_UNSEEN = re.compile(
    r"<(?:!--.*?(?:-->|\Z)"
    r"|(style|script)\b.*?(?:</\1[^<>]*+>|\Z)"
    r"|/?(?:b|i|u|em|font|span|strong|small|big)\b[^<>]*+>)",  # these do not end a word
    re.S | re.I,
)
_TAG = re.compile(r"<[a-zA-Z/!?][^<>]*+>")
_PADDED_REFERENCE = re.compile(r"&#0*+(\d{1,8})\d*")  # Python refuses thousands of digits
_LINK_HOST = re.compile(r"://(?:[\w.%:-]*+@)?([\w.%-]+)")
_BOUNDARY = re.compile(r"""boundary=("[^"]*"|\S*)""", re.I)
_RUN = re.compile(r"[A-Za-z0-9]+")
_ZONE = re.compile(r"\d:\d\d(?::\d\d)?\s+(.*)")
_ORIGIN = re.compile(rb"\s*from\s(.*?)(?:\sby\s|;|\Z)", re.S | re.I)


class _Content(NamedTuple):
    headers: dict[str, str]
    plain: list[str]
    html: list[str]
    attachments: list[str]


def _decode(letter: Letter, depth: int = 0) -> _Content:
    """Undo the MIME encodings. A body that cannot be taken apart is read as it stands."""
    head = b"".join([b"%s:%s\n" % field for field in letter.headers if field[0] in _DECODED]) + b"\n"
    content = _Content({}, [], [], [])
    try:
        mail = parse_email(head + letter.body, mode="lazy")
        content.headers.update((name, " ".join(values)) for name, values in mail.headers.items())
        content.plain.extend(mail.text_plain)
        content.html.extend(mail.text_html)
        for part in mail.attachments[:MOST_PARTS]:
            content.attachments.append(f"{part.mimetype} {part.filename.rpartition('.')[2]}")
            if part.mimetype == "message/rfc822" and depth < MOST_ENCLOSED:
                enclosed = _decode(Letter.of(part.content), depth + 1)
                content.plain.extend([enclosed.headers.get("subject", ""), *enclosed.plain])
                content.html.extend(enclosed.html)
            elif part.mimetype.startswith("text/"):
                content.html.append(part.content.decode(errors="replace"))
    except ParseError:
        if letter.body and not content.headers:
            content.headers.update(_decode(Letter(letter.headers, b"")).headers)
    if letter.body and not (content.plain or content.html or content.attachments):
        content.html.append(letter.body.decode(errors="replace"))
        content.attachments.append("malformed")
    return content


def visible_text(html: str) -> str:
    """What a reader of some HTML sees.

    >>> visible_text("<style>p {}</style><p>Ch<!-- x -->e<b>a</b>p<br>caf&eacute;").split()
    ['Cheap', 'café']
    """
    return unescape(_PADDED_REFERENCE.sub(r"&#\1", _TAG.sub(" ", _UNSEEN.sub("", html))))


def _origin(letter: Letter) -> str:
    """The machine that handed the message to its first server. Later hops are the route to the reader."""
    hops = [value for name, value in letter.headers if name == b"received"]
    found = _ORIGIN.match(hops[-1]) if hops else None
    return found[1].strip().decode(errors="replace") if found else ""


def _excerpt(text: str, most_bytes: int, pieces: int = 1) -> str:
    """All of a short text, or else pieces of it that are spread evenly from its start to its end.

    >>> _excerpt("one two three four five", 9, pieces=2).split()
    ['one', 'five']
    """
    if len(whole := text.encode(errors="replace")) > most_bytes:  # padding must not push the words out
        whole = " ".join(text.split()).encode(errors="replace")
    if len(whole) > most_bytes:
        size = (most_bytes + 1) // pieces - 1
        starts = ((len(whole) - size) * piece // max(pieces - 1, 1) for piece in range(pieces))
        whole = b"\n".join([whole[start : start + size] for start in starts])
    return whole.decode(errors="ignore")


def _shape(identifier: str) -> str:
    """Each program makes up its identifiers in its own way.

    >>> _shape("<20260302.a1f3")
    '<d8.w4'
    """
    return _RUN.sub(
        lambda run: f"{'d' if run[0].isdigit() else 'w'}{len(run[0])}", identifier[:MOST_FIELD_BYTES]
    )


def _header_fields(letter: Letter, headers: dict[str, str]) -> dict[str, str]:
    content_type, zone = headers.get("content-type", ""), _ZONE.search(headers.get("date", ""))
    identifier, _, host = headers.get("message-id", "").partition("@")
    order = b" ".join([name for name, _ in letter.headers if name in _SENDERS])
    return {name: headers[name] for name in _READ_WHOLE if name in headers} | {
        "content-type": _BOUNDARY.sub("", content_type),
        "boundary shape": _shape("".join(_BOUNDARY.findall(content_type))),
        "message-id shape": _shape(identifier),
        "message-id": host,
        "time zone": zone[1] if zone else "",
        "origin": _origin(letter),
        "headers": order.replace(b"-", b"").decode(),
        # A list server puts its own on all that it relays, spam included.
        "unsubscribe": "" if "list-id" in headers else headers.get("list-unsubscribe", ""),
    }


def passages(letter: Letter) -> dict[str, str]:
    """The evidence in a message, as pieces of text by name. `TEXT` is always there, and comes first.

    >>> passages(Letter.of(b"Subject: Hi\\nX-Spam-Flag: YES\\n\\nSee http://example.org/a"))
    {'': 'Hi\\nSee http://example.org/a', 'subject': 'Hi', 'headers': 'subject', 'link': 'example.org',
     'parts': 'plain'}
    """
    headers, plain, html, attachments = _decode(letter)
    fields = _header_fields(letter, headers) | {
        "link": " ".join(dict.fromkeys(_LINK_HOST.findall("\n".join(plain + html)))),
        "parts": " ".join(["plain"] * any(plain) + ["html"] * any(html) + attachments),
    }
    named = {name: _excerpt(value, MOST_FIELD_BYTES) for name, value in fields.items() if value}
    # Most readers show the HTML, so a plain alternative must not crowd it out.
    text = "\n".join([named.get("subject", ""), *map(visible_text, html), *plain])
    return {TEXT: _excerpt(text, MOST_TEXT_BYTES, TEXT_PIECES)} | named
