"""A look at a Parquet file's page headers. Polars reserves memory by their counts, and aborts if it cannot.

The footer and the headers are in Thrift's compact protocol, whose fields are numbered in parquet.thrift.
"""

import mmap
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

# Python must not slow the reading of a file with very many parts.
_MOST_FOOTER_BYTES = 256 << 10
_MOST_PAGES = 2000

_TRUE, _FALSE, _BYTE, _SHORT, _INT, _LONG, _DOUBLE, _BYTES, _LIST, _SET, _MAP, _STRUCT = range(1, 13)
_ROW_GROUPS, _COLUMNS, _COLUMN_METADATA = 4, 1, 3
_CHUNK_VALUES, _CHUNK_BYTES, _DATA_OFFSET, _DICTIONARY_OFFSET = 5, 7, 9, 11
_PAGE_BYTES, _PAGE_KINDS, _PAGE_VALUES = 3, (5, 7, 8), 1


class _Thrift:
    def __init__(self, data: mmap.mmap, at: int) -> None:
        self._data, self.at = data, at

    def _byte(self) -> int:
        self.at += 1
        return self._data[self.at - 1]

    def _unsigned(self) -> int:
        number = 0
        for shift in range(0, 70, 7):
            number |= ((byte := self._byte()) & 0x7F) << shift
            if byte < 0x80:
                return number
        raise ValueError("a number has no end")

    def _value(self, kind: int) -> Any:
        if kind in (_SHORT, _INT, _LONG):
            number = self._unsigned()
            return number >> 1 ^ -(number & 1)
        if kind == _STRUCT:
            return self.struct()
        if kind in (_LIST, _SET):
            size, inner = divmod(self._byte(), 16)
            size = self._unsigned() if size == 15 else size
            return [self._value(inner) for _ in range(min(size, _MOST_FOOTER_BYTES))]
        skipped = self._unsigned() if kind == _BYTES else {_TRUE: 0, _FALSE: 0, _BYTE: 1, _DOUBLE: 8}[kind]
        self.at += skipped
        return None

    def struct(self) -> dict[int, Any]:
        fields, number = {}, 0
        while head := self._byte():
            number = number + (head >> 4) if head >> 4 else self._value(_SHORT)
            fields[number] = self._value(head & 15)
        return fields


def _pages_fit(data: mmap.mmap) -> Iterator[bool]:
    """For each page, whether it claims a number of values that its column can have."""
    if (footer := int.from_bytes(data[-8:-4], "little")) > _MOST_FOOTER_BYTES:
        return
    for group in _Thrift(data, len(data) - 8 - footer).struct()[_ROW_GROUPS]:
        for chunk in (column[_COLUMN_METADATA] for column in group[_COLUMNS]):
            pages = _Thrift(data, chunk.get(_DICTIONARY_OFFSET) or chunk[_DATA_OFFSET])
            end = pages.at + chunk[_CHUNK_BYTES]
            while pages.at < end:
                page = pages.struct()
                yield all(page[kind][_PAGE_VALUES] >= 0 for kind in _PAGE_KINDS if kind in page)
                pages.at += page[_PAGE_BYTES]


def has_impossible_page(path: Path) -> bool:
    """A file that cannot be followed is left to Polars, which says what is wrong with it."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return not all(islice(_pages_fit(data), _MOST_PAGES))
    except (LookupError, ValueError, TypeError, AttributeError, RecursionError):
        return False
