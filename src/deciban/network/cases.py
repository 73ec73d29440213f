"""Tables of cases: findings in, posteriors and samples out."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from deciban.errors import DecibanError, listing
from deciban.network.joint import Names, as_names
from deciban.network.names import find
from deciban.network.nodes import Node
from deciban.network.reasons import impossible
from deciban.network.sampling import forward_samples
from deciban.tables import as_frame, as_text, fold_one, match_columns
from deciban.tables.names import Where, row_name
from deciban.threads import map_threads

if TYPE_CHECKING:
    from deciban.network.network import Network

BLANKS = {"", "?", "*", "-", "na", "n/a", "#n/a", "nan", "null"}  # unless a state has that name
_NEAR = 0.75  # as alike as two letters swapped among four
_MOST_COMPARISONS = 100_000  # of names, in the search for misspellings
_FEW_ROWS = 2000  # for which Python is quicker than a call to Polars, or to a thread


def matched_columns(network: "Network", columns: Sequence[str]) -> dict[str, str]:
    """The column of each variable that has one."""
    exact, keys = set(columns), {fold_one(column) for column in columns if column not in network.states}
    present = [name for name in network.variables if name in exact or (keys and fold_one(name) in keys)]
    if not present:
        raise DecibanError(
            f"None of the columns {listing(columns)} is a variable. Use {listing(network.variables)}."
        )
    return match_columns(present, columns)


def warn_of_near_names(unused: Sequence[str], unmatched: Sequence[str]) -> None:
    """Warn of each unused column that may be a misspelling of a variable that has none."""
    names = {fold_one(name): name for name in unmatched} if unused else {}
    for column in unused[: 10 + _MOST_COMPARISONS // (1 + len(names))]:
        for key in get_close_matches(fold_one(column), names, n=1, cutoff=_NEAR):
            warnings.warn(
                f"The column {column!r} is not a variable, and was ignored. Did you mean {names[key]!r}?",
                stacklevel=4,
            )


def exact_codes(cells: Sequence[Any], states: Sequence[str]) -> NDArray[np.int32] | None:
    """The codes of a few cells, if each is None or a state as it was declared."""
    codes: dict[object, int] = dict(zip((None, *states), range(-1, len(states)), strict=True))
    try:
        return np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells))
    except (KeyError, TypeError):
        return None


def state_codes(cells: pl.Series, states: Sequence[str], where: Where) -> NDArray[np.int32]:
    """Each cell's place among the states, or -1 for a blank."""
    if len(cells) <= _FEW_ROWS and (few := exact_codes(cells.to_list(), states)) is not None:
        return few
    kind = pl.Enum(states)
    exact = cells.cast(kind, strict=False) if cells.dtype in (pl.String, kind) else None
    if exact is not None and exact.null_count() == cells.null_count():
        return exact.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    text = as_text(cells)
    codes = text.cast(kind, strict=False).to_physical().cast(pl.Int32)
    if codes.null_count() > text.null_count():
        others = {}
        for cell in text.filter(codes.is_null()).drop_nulls().unique(maintain_order=True):
            try:
                others[cell] = find(cell, states, "state", f"of {cells.name!r}")
            except DecibanError as error:
                if fold_one(cell) not in BLANKS:
                    raise DecibanError(f"In {row_name(where, text.index_of(cell) or 0)}: {error}") from None
        if others:
            codes = codes.fill_null(text.replace_strict(others, default=None, return_dtype=pl.Int32))
    return codes.fill_null(-1).to_numpy()


def _map(function: Callable[[Any], Any], columns: Iterable[Any], rows: int) -> list[Any]:
    return map_threads(function, columns) if rows > 5 * _FEW_ROWS else list(map(function, columns))


def encode_cases(network: "Network", frame: pl.DataFrame, where: Where = "") -> NDArray[np.int32]:
    """The frame as the engine takes it: (case, variable), with -1 for a blank."""
    cases = np.full((frame.height, len(network.nodes)), -1, np.int32, order="F")
    columns = [(name, frame[column]) for name, column in matched_columns(network, frame.columns).items()]

    def encode(column: tuple[str, pl.Series]) -> None:
        cases[:, network.index(column[0])] = state_codes(column[1], network.states[column[0]], where)

    _map(encode, columns, frame.height)
    return cases


def posteriors(network: "Network", frame: pl.DataFrame, targets: Names, where: Where = "") -> pl.DataFrame:
    """A row of posteriors for each case; with no targets, those of every variable."""
    wanted = list(map(network.index, as_names(targets) or network.variables))
    cases = encode_cases(network, frame, where)
    log_evidence, tables = network.engine.batch(cases, [[variable] for variable in wanted])
    for row in np.flatnonzero(log_evidence == -math.inf)[:1]:
        raise impossible(network, cases[row].astype(np.int64), f" in {row_name(where, int(row))}")
    columns = {
        f"P({network.variables[variable]}={state})": table[:, place]
        for variable, table in zip(wanted, tables, strict=True)
        for place, state in enumerate(network.nodes[variable].states)
    }
    return pl.DataFrame(columns | {"log_evidence": log_evidence})


def query_table(network: "Network", cases: Any, targets: Names) -> pl.DataFrame:
    frame = as_frame(cases)
    used = matched_columns(network, frame.columns)
    taken = set(used.values())
    unused = [column for column in frame.columns if column not in taken]
    warn_of_near_names(unused, [name for name in network.variables if name not in used])
    return posteriors(network, frame, targets)


def sample_frames(network: "Network", count: int, seed: int, rows: int) -> Iterator[pl.DataFrame]:
    """Forward samples, so many `rows` at a time. The samples do not depend on `rows`."""
    labels = cache(lambda states: pl.Series("", states, pl.Enum(states)))

    def column(pair: tuple[Node, NDArray[np.uint16]]) -> pl.Series:
        return labels(pair[0].states)[pair[1]].alias(pair[0].name)

    for codes in forward_samples(network, count, seed, rows):
        yield pl.DataFrame(_map(column, zip(network.nodes, codes, strict=True), codes.shape[1]))
