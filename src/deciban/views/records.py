"""The blocks that a view is made of. Every string in them is shown as text, never as markup."""

import json
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple


class Text(NamedTuple):
    """A paragraph."""

    text: str
    tone: Literal["plain", "headline", "note", "warning"] = "plain"


class Bar(NamedTuple):
    """A table cell drawn as a bar: `share` of the full width, from -1 (against) to 1 (for)."""

    share: float


Cell = str | Bar


class Table(NamedTuple):
    """Rows of formatted cells. `align` has a letter a column, l or r; by default only the first is l."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    title: str = ""
    align: str = ""

    def is_left(self, column: int) -> bool:
        return self.align[column] == "l" if self.align else column == 0


class Facts(NamedTuple):
    """Named figures, one a line."""

    facts: Sequence[tuple[str, str]]


Block = Text | Table | Facts


class Viewable:
    """A result that prints well in a terminal and in a notebook, and converts to JSON's types."""

    __slots__ = ()

    def view(self) -> list[Block]:
        """The blocks that show this result."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, keyed by its attributes' names: what `--json` prints."""
        raise NotImplementedError

    def __str__(self) -> str:
        from deciban.views.terminal import to_text

        return to_text(self.view())

    def _repr_html_(self) -> str:
        from deciban.views.html import to_html

        return to_html(self.view())


def strict_json(data: Any) -> Any:
    """JSON has no infinity or NaN: they become "Infinity", "-Infinity" and null.

    >>> strict_json({"odds": float("inf")})
    {'odds': 'Infinity'}
    """
    return json.loads(
        json.dumps(data, default=float), parse_constant=lambda name: None if name == "NaN" else name
    )
