"""Tables of cases: findings in, posteriors and samples out."""

import math
import warnings
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from deciban.errors import DecibanError, listing
from deciban.network.joint import Names, as_names
from deciban.network.names import find
from deciban.network.reasons import impossible
from deciban.network.sampling import forward_samples
from deciban.tables import as_text, fold_one, match_columns
from deciban.tables.names import Where, row_name
from deciban.threads import map_threads

if TYPE_CHECKING:
    from deciban.network.network import Network

BLANKS = {"", "?", "*", "-", "na", "n/a", "#n/a", "nan", "null"}  # unless a state has that name
_NEAR = 0.75  # as alike as two letters swapped among four


def matched_columns(network: "Network", columns: Sequence[str]) -> dict[str, str]:
    """The column of each variable that has one."""
    keys = {fold_one(column) for column in columns if column not in network.states}
    present = [name for name in network.variables if name in columns or fold_one(name) in keys]
    if not present:
        raise DecibanError(
            f"None of the columns {listing(columns)} is a variable. Use {listing(network.variables)}."
        )
    return match_columns(present, columns)


def warn_of_near_names(unused: Sequence[str], unmatched: Sequence[str]) -> None:
    """Warn of each unused column that may be a misspelling of a variable that has none."""
    names = {fold_one(name): name for name in unmatched}
    for column in unused:
        for key in get_close_matches(fold_one(column), names, n=1, cutoff=_NEAR):
            warnings.warn(
                f"The column {column!r} is not a variable, and was ignored. Did you mean {names[key]!r}?",
                stacklevel=3,
            )


def state_codes(cells: pl.Series, states: Sequence[str], where: Where) -> NDArray[np.int32]:
    """Each cell's place among the states, or -1 for a blank."""
    text = cells if isinstance(cells.dtype, pl.Enum) and cells.dtype == pl.Enum(states) else as_text(cells)
    codes = text.cast(pl.Enum(states), strict=False).to_physical().cast(pl.Int32)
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


def encode_cases(network: "Network", frame: pl.DataFrame, where: Where = "") -> NDArray[np.int32]:
    """The frame as the engine takes it: (case, variable), with -1 for a blank."""
    cases = np.full((frame.height, len(network.nodes)), -1, np.int32, order="F")
    columns = [(name, frame[column]) for name, column in matched_columns(network, frame.columns).items()]

    def encode(column: tuple[str, pl.Series]) -> None:
        cases[:, network.index(column[0])] = state_codes(column[1], network.states[column[0]], where)

    map_threads(encode, columns)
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


def sample_frames(network: "Network", count: int, seed: int, rows: int) -> Iterator[pl.DataFrame]:
    """Forward samples, so many `rows` at a time. The samples do not depend on `rows`."""
    names = [pl.Series(node.name, node.states, pl.Enum(node.states)) for node in network.nodes]
    for codes in forward_samples(network, count, seed, rows):
        yield pl.DataFrame(map_threads(lambda pair: pair[0].gather(pair[1]), zip(names, codes, strict=True)))
