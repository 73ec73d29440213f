"""JSON Lines, or one JSON list of objects. Mixed and nested columns become text."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from deciban.errors import DecibanError
from deciban.tables import streams
from deciban.tables.frames import cell_text, dtype_of
from deciban.tables.names import shown
from deciban.tables.numbers import TWO_WAY, could_be_number
from deciban.tables.source import Source
from deciban.tables.streams import Stream, not_in_encoding

Schema = dict[str, pl.DataType]

MAX_COLUMNS = 20_000
_START_BYTES = 64 << 10
_MAX_PATTERN_KEYS = 100
_VALUES = {
    "Null": "",
    "Boolean": "|true|false",
    "Int64": "|-?[0-9]{1,18}",
    "Float64": "|-?[0-9]{1,18}(?:[.eE][-+0-9eE]+)?",
    "String": r'|"(?:[^"\\\n]|\\.)*"',
}
_EXACT = (pl.Null, pl.Boolean, pl.Int64, pl.Float64, pl.String)


class JsonLines(Source):
    row_word = "line"

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream.name)
        self._stream = stream
        self._listed = stream.head()[0].lstrip().startswith(b"[")
        if self._listed:
            self.row_word = "record"
        # A key may first appear on the last line, so the schema takes a pass of its own.
        self._schema: Schema = {}
        self._irregular: set[int] = set()
        for text, position, _ in self._blocks():
            found = None if self._listed else _infer_from_start(text) or _infer_natively(text)
            if found is None:
                self._irregular.add(position)
                found = _infer(self._records(text, position))
            for name, dtype in found.items():
                self._schema[name] = _common(self._schema.get(name, dtype), dtype)
            if len(self._schema) > MAX_COLUMNS:
                raise DecibanError(
                    f"{self.name} has over {MAX_COLUMNS:,} different keys. Each key must name a column."
                )
        if not self._schema:
            raise DecibanError(f'{self.name} is empty. Each line needs an object such as {{"text": "…"}}.')
        self._schema = {name: pl.String() if to == pl.Null else to for name, to in self._schema.items()}
        self.columns = list(self._schema)

    def _blocks(self) -> Iterator[tuple[bytes, int, float]]:
        """Blocks of whole lines, each with the number of lines before it and the share done."""
        rest, position = b"", 0
        for block, share in self._stream.blocks():
            text = rest + block
            end = 0 if self._listed else text.rfind(b"\n") + 1
            text, rest = text[:end], text[end:]
            if len(rest) > streams.MAX_ROW_BYTES:
                raise DecibanError(
                    f"{self.name} has over {streams.MAX_ROW_BYTES >> 20} MB in one piece. "
                    "Write it as JSON Lines, with one object a line."
                )
            if text:
                yield text, position, share
                position += text.count(b"\n")
        if rest:
            yield rest + b"\n", position, 1.0

    def batches(self) -> Iterator[tuple[pl.DataFrame, float]]:
        for text, position, share in self._blocks():
            frame = None if position in self._irregular else _read_natively(text, self._schema)
            if frame is None:
                records = self._records(text, position)
                frame = pl.DataFrame({name: _column(records, name, to) for name, to in self._schema.items()})
            if not self._listed and frame.height != text.count(b"\n"):
                lines = text.split(b"\n")[:-1]
                self.skip_blanks([position + at for at, line in enumerate(lines) if not line.strip()])
            yield frame, share

    def _records(self, text: bytes, position: int) -> list[dict[str, Any]]:
        if self._listed:
            values = list(enumerate(self._parse(text, 0)))
        else:
            lines = enumerate(text.split(b"\n"), position)
            values = [(at, self._parse(line, at)) for at, line in lines if line.strip()]
        for at, value in values:
            if not isinstance(value, dict):
                raise DecibanError(
                    f'There is {shown(value)} in {self.place(at)}. Write an object such as {{"text": "…"}}.'
                )
        return [value for _, value in values]

    def _parse(self, text: bytes, position: int) -> Any:
        place = self.name if self._listed else self.place(position)
        try:
            value = json.loads(text.decode(), strict=False)
            if b"\\u" in text:
                json.dumps(value, ensure_ascii=False).encode()  # half a surrogate pair is no text
        except UnicodeDecodeError:
            raise not_in_encoding(place, self._stream.encoding) from None
        except (ValueError, RecursionError) as error:
            raise DecibanError(
                f"The JSON in {place} is broken ({error}). Write one whole object on each line."
            ) from None
        return value


def _infer_from_start(text: bytes) -> Schema | None:
    """The schema of a long block's first lines, if a pattern shows that the rest add nothing to it."""
    start = text[: text.find(b"\n", _START_BYTES) + 1]
    schema = _infer_natively(start)
    if schema is None or len(schema) > _MAX_PATTERN_KEYS:
        return None
    keys = (pl.escape_regex(json.dumps(name, ensure_ascii=False)) for name in schema)
    pair = "|".join(
        f"{key}: ?(?:null{_VALUES[str(to)]})" for key, to in zip(keys, schema.values(), strict=True)
    )
    return schema if _contains(text, rf"^(?:\{{(?:(?:{pair})(?:, ?)?)+\}}\r?\n)*$") else None


def _contains(text: bytes, pattern: str) -> bool:
    return bool(pl.Series([text.decode(errors="replace")]).str.contains(pattern).item())


def _infer_natively(text: bytes) -> Schema | None:
    """The block's schema by Polars, or None if it has values that Polars would refuse or alter."""
    if not text.lstrip().startswith(b"{"):
        return None
    try:
        schema = dict(pl.scan_ndjson(text, infer_schema_length=None).collect_schema())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None
    if not schema or any(dtype not in _EXACT for dtype in schema.values()):
        return None
    # Among numbers, Polars would turn true into 1; and among texts, 1.234 into a text of two readings.
    for dtypes, altered in ((pl.Int64, pl.Float64), "[tf]"), ((pl.String,), r"-?[0-9]{1,3}\.[0-9]{3}"):
        keys = [json.dumps(name, ensure_ascii=False) for name, dtype in schema.items() if dtype in dtypes]
        any_key = "|".join(map(pl.escape_regex, keys)) if len(keys) <= _MAX_PATTERN_KEYS else '"'
        if keys and _contains(text, rf"(?:{any_key})\s*:\s*{altered}"):
            return None
    return schema


def _read_natively(text: bytes, schema: Schema) -> pl.DataFrame | None:
    try:
        return pl.read_ndjson(text, schema=schema)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None


def _infer(records: list[dict[str, Any]]) -> Schema:
    columns: dict[str, list[Any]] = {}
    for record in records:
        for name, value in record.items():
            columns.setdefault(name, []).append(value)
    return {name: dtype_of(cells) or pl.String() for name, cells in columns.items()}


def _common(one: pl.DataType, other: pl.DataType) -> pl.DataType:
    if one == other or other == pl.Null:
        return one
    if one == pl.Null:
        return other
    return pl.Float64() if one.is_numeric() and other.is_numeric() else pl.String()


def _column(records: list[dict[str, Any]], name: str, dtype: pl.DataType) -> pl.Series:
    cells = [record.get(name) for record in records]
    if dtype == pl.String:
        texts = [cell_text(cell) for cell in cells]
        if any(isinstance(cell, str) and "," in cell and could_be_number(cell) for cell in cells):
            # Beside "2,5", the number 1.234 would be read as 1234. A fourth decimal rules that out.
            pairs = zip(cells, texts, strict=True)
            texts = [
                f"{cell}0" if type(cell) is float and re.match(TWO_WAY, str(cell)) else text
                for cell, text in pairs
            ]
        return pl.Series(texts, dtype=dtype)
    return pl.Series(cells, dtype=dtype, strict=False)
