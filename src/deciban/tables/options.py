"""How to read a file and its cells: plain records that need no heavy import."""

import codecs
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

from deciban.errors import DecibanError, listing

Kind = Literal["empty", "number", "boolean", "date", "string"]

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_DECIMAL_NAMES = {".": ".", ",": ",", "point": ".", "dot": ".", "comma": ","}
DATE_ORDERS = ("dmy", "mdy", "ymd")


@dataclass(frozen=True)
class ReadOptions:
    """What a file leaves open. Whatever is None is worked out from the file.

    `sheet` is a name, or a position from 1. `header_row` counts from 1, and 0 means that there is no
    header. `quotes=False` reads quotation marks as ordinary characters. `decimal` and `date_order`
    settle the columns whose own cells could be read in two ways.

    >>> ReadOptions(delimiter="tab", decimal="comma").decimal
    ','
    """

    sheet: str | int | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    header_row: int | None = None
    quotes: bool | None = None

    def __post_init__(self) -> None:
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError):
                raise DecibanError(
                    f"There is no encoding {self.encoding!r}. Use a name such as utf-8, cp1251 or shift_jis."
                ) from None
            object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)
        if self.delimiter is not None:
            mark = _DELIMITER_NAMES.get(self.delimiter.lower(), self.delimiter)
            if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n':
                raise DecibanError(
                    f"The delimiter cannot be {self.delimiter!r}. Give one punctuation mark, tab or space."
                )
            object.__setattr__(self, "delimiter", mark)
        if self.decimal is not None:
            if self.decimal.lower() not in _DECIMAL_NAMES:
                raise DecibanError(f"The decimal mark cannot be {self.decimal!r}. Give point or comma.")
            object.__setattr__(self, "decimal", _DECIMAL_NAMES[self.decimal.lower()])
        if self.date_order is not None:
            if self.date_order.lower() not in DATE_ORDERS:
                raise DecibanError(
                    f"The date order cannot be {self.date_order!r}. Choose from {listing(DATE_ORDERS)}."
                )
            object.__setattr__(self, "date_order", self.date_order.lower())
        if self.header_row is not None and self.header_row < 0:
            raise DecibanError(
                f"The header cannot be in row {self.header_row}. Rows count from 1; 0 means no header."
            )


@dataclass(frozen=True)
class Customary(ReadOptions):
    """Options whose decimal mark nobody gave and no cell showed, so that a model's own may stand against it.

    The model's wins, unless the custom comes `by_delimiter`: then neither is to be believed.
    """

    by_delimiter: bool = False


#: Leaves everything to be worked out from the file.
AUTOMATIC = ReadOptions()


@dataclass(frozen=True)
class CellType:
    """What a column holds and how it is spelt. A spelling is None while no cell has depended on it.

    >>> CellType.from_dict(CellType("number", decimal=",").to_dict())
    CellType(kind='number', decimal=',', date_order=None)
    """

    kind: Kind
    decimal: str | None = None
    date_order: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "CellType":
        return cls(data["kind"], data.get("decimal"), data.get("date_order"))
