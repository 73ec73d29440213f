"""Users' small tables of costs and of hypotheses."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from deciban.belief.typed import as_number
from deciban.errors import DecibanError, listing
from deciban.files import StrPath

_STATE_HEADERS = {"state", "true state", "truth", "true", "actual", "true class", "hypothesis"}
_CURRENCY = "$€£¥ \xa0"


def _grid(path: StrPath) -> tuple[list[str], list[list[str]]]:
    """The header and the rows that are not blank, as trimmed text."""
    from deciban.tables import read_table

    table = read_table(path)
    rows = [["" if cell is None else str(cell).strip() for cell in row] for row in table.iter_rows()]
    rows = [row for row in rows if any(row)]
    if not rows:
        raise DecibanError(f"{path} has no rows under its header.")
    return [name.strip() for name in table.columns], rows


def _check_names(names: Iterable[str], what: str, path: StrPath) -> None:
    counts = Counter(name.casefold() for name in names)
    if "" in counts:
        raise DecibanError(f"A row of {path} names no {what}. Fill in its name, or remove the row.")
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise DecibanError(f"{path} has the {what} {listing(repeated)} more than once. Keep one of each.")


def read_costs(path: StrPath) -> dict[str, dict[str, Any]]:
    """{action: {state: cost}}, from any of the layouts that `Costs.read` describes."""
    header, rows = _grid(path)
    keys = [name.casefold() for name in header]
    if sorted(keys) == ["action", "cost", "state"]:
        cells = [tuple(row[keys.index(key)] for key in ("action", "state", "cost")) for row in rows]
        _check_names((action and state and f"{action}, {state}" for action, state, _ in cells), "pair", path)
    elif len(header) < 3:
        raise DecibanError(f"{path} needs a column of actions, and then a column of costs for each state.")
    else:
        by_state = keys[0] in _STATE_HEADERS
        _check_names((row[0] for row in rows), "state" if by_state else "action", path)
        cells = [
            (column, row[0], cost) if by_state else (row[0], column, cost)
            for row in rows
            for column, cost in zip(header[1:], row[1:], strict=True)
        ]
    table: dict[str, dict[str, Any]] = {}
    spellings: dict[str, str] = {}
    for *names, cost in cells:
        action, state = (spellings.setdefault(name.casefold(), name) for name in names)
        what = f"In {path}, the cost of {action!r} for {state!r}"
        table.setdefault(action, {})[state] = as_number(cost.strip(_CURRENCY), what)
    return table
