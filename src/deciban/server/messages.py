"""Requests and replies as JSON, and what an endpoint accepts."""

from codecs import BOM_UTF8
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import orjson
from starlette.requests import Request
from starlette.responses import Response

from deciban.errors import DecibanError, unknown_name

MOST_BYTES = 16 << 20
MOST_ROWS = 100_000
MOST_PROBABILITIES = 10_000_000  # rows × classes in one request
_LONGEST_ERROR = 1000

Schema = dict[str, Any]
NUMBER: Schema = {"type": "number"}
TEXT: Schema = {"type": "string"}
NAME: Schema = {"type": ["string", "integer", "boolean"]}

_JSON_TYPES = {
    str: "string", bool: "boolean", int: "integer", float: "number",
    list: "array", dict: "object", type(None): "null",
}  # fmt: skip


def list_of(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def map_of(value: Schema) -> Schema:
    return {"type": "object", "additionalProperties": value}


def record(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties}


def described(schema: Schema, description: str) -> Schema:
    return schema | {"description": description}


_WEIGHT = described({"type": ["number", "string", "null"]}, 'A number, "Infinity" or "-Infinity".')
#: The main fields of a `Belief` as data.
BELIEF = {
    "probabilities": map_of(NUMBER),
    "most_probable": NAME,
    "hypothesis": described(NAME, "What positive decibans speak for."),
    "against": described(NAME, "What negative decibans speak for."),
    "decibans": _WEIGHT,
    "steps": list_of(record(name=TEXT, decibans=_WEIGHT, log_scores=map_of(_WEIGHT))),
    "notes": list_of(TEXT),
}


class Refusal(DecibanError):
    """A bad request that has a status of its own. Any other `DecibanError` is a 422."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Endpoint(NamedTuple):
    """A POST route. Its schemas both check the requests and describe them in OpenAPI."""

    summary: str
    fields: Mapping[str, Schema]
    reply: Schema
    required: Sequence[str] = ()
    most_bytes: int = MOST_BYTES

    def arguments(self, body: bytes) -> dict[str, Any]:
        """The body's fields, each known and of the right type. Null stands for a field left out."""
        try:
            data = orjson.loads(body.removeprefix(BOM_UTF8))  # as Windows tools save a file
        except orjson.JSONDecodeError as error:
            raise Refusal(400, f"The body is not valid JSON: {error}.") from None
        if not isinstance(data, dict):
            names = ", ".join(f'"{name}"' for name in self.fields)
            raise DecibanError(f"The body is {json_type(data)}. Send an object, with fields from {names}.")
        for name, value in data.items():
            if name not in self.fields:
                raise unknown_name("field", name[:100], self.fields, "in this request")
            types = self.fields[name]["type"]
            types = [types] if isinstance(types, str) else types
            if value is not None and _JSON_TYPES[type(value)] not in types:
                raise DecibanError(
                    f"The field {name!r} is {json_type(value)}. Make it a JSON {' or '.join(types)}."
                )
        for name in self.required:
            if data.get(name) is None:
                raise DecibanError(f"The field {name!r} is missing. {self.fields[name]['description']}")
        return {name: value for name, value in data.items() if value is not None}


class Service(Protocol):
    """One loaded model. It has a method for each endpoint, which takes the fields and returns plain data."""

    kind: ClassVar[str]
    endpoints: ClassVar[Mapping[str, Endpoint]]

    def is_quick(self, endpoint: str) -> bool:
        """Whether a small request takes so little time that it should not be handed to a thread."""

    def describe(self) -> dict[str, Any]:
        """What a client needs to know to put questions, and the page to draw itself."""


def json_type(value: Any) -> str:
    return f"a JSON {_JSON_TYPES[type(value)]}"


def check_batch(rows: int, classes: int) -> None:
    if rows > (most := min(MOST_ROWS, MOST_PROBABILITIES // classes)):
        raise Refusal(
            413, f"There are {rows:,} rows, past the limit of {most:,}. Send them in several requests."
        )


async def read_body(request: Request, most_bytes: int) -> bytes:
    """The body, unless it is declared or turns out to be too long."""
    parts, size = [], 0
    if int(request.headers.get("content-length", 0)) <= most_bytes:
        async for part in request.stream():
            parts.append(part)
            if (size := size + len(part)) > most_bytes:
                break
        else:
            return b"".join(parts)
    raise Refusal(413, f"The body is past this route's limit of {most_bytes:,} bytes. Send less at a time.")


def reply(data: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(orjson.dumps(data), status, headers, "application/json")


def refusal(message: object, status: int, headers: Mapping[str, str] | None = None) -> Response:
    text = str(message)
    if len(text) > _LONGEST_ERROR:  # it quotes a huge value
        text = f"{text[: _LONGEST_ERROR // 2]} … {text[-_LONGEST_ERROR // 2 :]}"
    return reply({"error": text.encode(errors="replace").decode()}, status, headers)
