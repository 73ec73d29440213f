"""Users' small tables of costs and of hypotheses."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from deciban.belief.belief import Belief
from deciban.belief.typed import Number, as_decimal, as_number, as_probability, two_ways
from deciban.errors import DecibanError, listing, unknown_name
from deciban.files import StrPath

_STATE_HEADERS = {"state", "true state", "truth", "true", "actual", "true class", "hypothesis"}
_PRIOR_HEADERS = {"prior", "priors", "prior probability", "prevalence", "base rate", "p(h)"}
_REMARKS = {"note", "notes", "remark", "remarks", "comment", "comments", "description"}
# What a worked table holds beside its inputs. Taken as evidence, it would count the evidence twice.
_WORKED = re.compile(
    r"posteriors?( probability)?|product|joint( probability)?|prior ?[×x*] ?likelihood|p\(h ?\|.*"
)
_SHARE = re.compile(r"0?[.,]\d+|[01]|[\d.,]+ ?%|\d+/\d+")
_TOTALS = {"total", "totals", "sum"}
_NO_CURRENCY = str.maketrans("", "", "$€£¥")


def _is_remarks(name: str, cells: Sequence[str]) -> bool:
    return name.casefold() in _REMARKS and (not any(cells) or any(map(str.isalpha, "".join(cells))))


def read_grid(path: StrPath, name_headers: Collection[str]) -> tuple[list[str], list[list[str]]]:
    """The header and the rows as trimmed text, without what only a human reader needs.

    A column that has one of `name_headers` is moved to the front.
    """
    from deciban.tables import read_table

    columns = {
        column.name.strip(): ["" if cell is None else str(cell).strip() for cell in column]
        for column in read_table(path).iter_columns()
    }
    header = [name for name, cells in columns.items() if not _is_remarks(name, cells)]
    header.sort(key=lambda name: name.casefold() not in name_headers)
    rows = [list(row) for row in zip(*(columns[name] for name in header), strict=True)]
    rows = [row for row in rows if row[0] or any(map(str.isdigit, "".join(row)))]  # not blank, nor units
    if rows and rows[-1][0].casefold().rstrip(":") in _TOTALS:
        rows.pop()
    if not rows:
        raise DecibanError(f"{path} has no rows under its header.")
    return header, rows


def bare_amount(cell: str) -> str:
    """A cost without its currency. Accountants put a negative one in brackets."""
    is_negative = cell.startswith("(") and cell.endswith(")")
    return ("-" + cell[1:-1] if is_negative else cell).translate(_NO_CURRENCY).strip()


def check_row_names(names: Iterable[str], what: str, path: StrPath) -> None:
    counts = Counter(name.casefold() for name in names)
    if "" in counts:
        raise DecibanError(f"A row of {path} names no {what}. Fill in its name, or remove the row.")
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise DecibanError(f"{path} has the {what} {listing(repeated)} more than once. Keep one of each.")


def read_costs(path: StrPath) -> dict[str, dict[str, Any]]:
    """{action: {state: cost}}, from any of the layouts that `Costs.read` describes."""
    header, rows = read_grid(path, {"action"})
    keys = [name.casefold() for name in header]
    if sorted(keys) == ["action", "cost", "state"]:
        cells = [tuple(row[keys.index(key)] for key in ("action", "state", "cost")) for row in rows]
        check_row_names(
            (action and state and f"{action}, {state}" for action, state, _ in cells), "pair", path
        )
    elif len(header) < 3:
        raise DecibanError(f"{path} needs a column of actions, and then a column of costs for each state.")
    else:
        by_state = keys[0] in _STATE_HEADERS
        check_row_names((row[0] for row in rows), "state" if by_state else "action", path)
        cells = [
            (column, row[0], cost) if by_state else (row[0], column, cost)
            for row in rows
            for column, cost in zip(header[1:], row[1:], strict=True)
        ]
    if unclear := two_ways([bare_amount(cost) for *_, cost in cells]):
        raise DecibanError(
            f"In {path}, the cost {unclear} may have thousands or decimals. Write it like 1250 or 1.25."
        )
    table: dict[str, dict[str, Any]] = {}
    spellings: dict[str, str] = {}
    for *names, cost in cells:
        action, state = (spellings.setdefault(name.casefold(), name) for name in names)
        what = f"In {path}, the cost of {action!r} for {state!r}"
        table.setdefault(action, {})[state] = as_number(bare_amount(cost), what)
    return table


def _likelihood_columns(
    columns: Sequence[str], seen: Sequence[str], absent: Sequence[str], path: StrPath
) -> list[tuple[str, bool]]:
    """The evidence to use, and whether each piece was seen."""
    by_spelling = {name.casefold(): name for name in columns}
    asked = [(name, True) for name in (seen if seen or absent else columns)]
    asked += [(name, False) for name in absent]
    chosen: dict[str, bool] = {}
    for name, was_seen in asked:
        column = by_spelling.get(name.strip().casefold())
        if column is None:
            raise unknown_name("evidence", name, columns, f"in {path}")
        if column in chosen:
            raise DecibanError(f"The evidence {column!r} is named twice. Name it once, as seen or absent.")
        chosen[column] = was_seen
    return list(chosen.items())


def read_hypotheses(path: StrPath, seen: Sequence[str] = (), absent: Sequence[str] = ()) -> Belief:
    """Bayes' rule on a table with a row a hypothesis: its name, its prior, then P(evidence | it) by column.

    All the evidence counts as seen, unless `seen` or `absent` names some: then only that is used.
    """
    header, rows = read_grid(path, {"hypothesis"})
    keys = [name.casefold() for name in header]
    priors = [name for name, key in zip(header, keys, strict=True) if key in _PRIOR_HEADERS]
    # With the prior first, probabilities in the next column are evidence whose names were left out.
    nameless = header[:1] == priors and all(row[1:] and _SHARE.fullmatch(row[1]) for row in rows)
    if len(priors) != 1 or len(header) < 2 or nameless:
        raise DecibanError(
            f"{path} needs a column of hypotheses and one column named 'prior', then a column for each "
            f"piece of evidence. Its columns are {listing(header)}."
        )
    columns = dict(zip(header, zip(*rows, strict=True), strict=True))
    prior_cells = columns.pop(priors[0])
    names = columns.pop(next(iter(columns)))
    check_row_names(names, "hypothesis", path)

    def probabilities(column: str, cells: Sequence[str]) -> dict[str, Number]:
        return {
            name: as_probability(cell, f"In {path}, {column!r} of {name!r}")
            for name, cell in zip(names, cells, strict=True)
        }

    belief = Belief(probabilities(priors[0], prior_cells))
    worked = [name for name in columns if _WORKED.fullmatch(name.casefold()) and not (seen or absent)]
    if worked:
        belief = belief.with_factors([], [f"Passed over as working, not evidence: {listing(worked)}."])
    evidence = [name for name in columns if name not in worked]
    for column, was_seen in _likelihood_columns(evidence, seen, absent, path):
        chances = probabilities(column, columns[column])
        if not was_seen:
            chances = {name: float(1 - as_decimal(chance)) for name, chance in chances.items()}
        belief = belief.update({column if was_seen else f"no {column}": chances})
    return belief
