"""Variables and their states from a table's columns, where no network names them."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from deciban.errors import DecibanError, listing
from deciban.network.cases import BLANKS
from deciban.network.learning.records import Batch
from deciban.tables import as_text, fold_one, match_columns
from deciban.tables.names import SPACES
from deciban.threads import map_threads

MOST_VALUES = 100  # in a column
MOST_COLUMNS = 1000


def _natural(label: str) -> tuple[float, str]:
    try:
        value = float(label)
    except ValueError:
        value = math.inf
    return (math.inf if math.isnan(value) else value), fold_one(label)


def _spellings(batch: Batch, column: str) -> dict[str, int]:
    """How often each text stands in a column."""
    if (known := batch.numbered(column)) is None:
        values, counts = batch.frame[column].drop_nulls().rename("value").value_counts().get_columns()
    else:
        labels, places = known
        numbers = np.bincount(places[places >= 0], minlength=len(labels))
        values, counts = labels.filter(numbers > 0), pl.Series(numbers[numbers > 0])
    found: Counter[str] = Counter()
    for text, count in zip(as_text(values.head(20 * MOST_VALUES)), counts, strict=False):
        found[text or ""] += count
    return found


def _states(batches: Sequence[Batch], column: str) -> tuple[str, ...]:
    """A column's values, each under its commonest spelling: in a categorical's own order, or else sorted."""
    spellings: Counter[str] = Counter()
    for batch in batches:
        spellings.update(_spellings(batch, column))
    names: dict[str, str] = {}
    for text in sorted(spellings, key=lambda text: (-spellings[text], text)):
        if (key := fold_one(text)) not in BLANKS:
            names.setdefault(key, text)
    if len(names) > MOST_VALUES:
        raise DecibanError(
            f"The column {column!r} has more than {MOST_VALUES} different values, such as "
            f"{listing(list(names.values())[:2])}. Group them into a few states, or ignore the column."
        )
    declared = column in batches[0].labels or isinstance(batches[0].frame[column].dtype, pl.Enum)
    ordered = sorted(names.values(), key=list(spellings).index if declared else _natural)
    return tuple(text.strip(SPACES) for text in ordered)


def find_states(
    batches: Sequence[Batch], ignore: Sequence[str], notes: list[str]
) -> dict[str, tuple[str, ...]]:
    """The states of each column that is not ignored, and that holds something."""
    columns = batches[0].frame.columns
    ignored = set(match_columns(ignore, columns).values())
    columns = [column for column in columns if column not in ignored]
    if len(columns) > MOST_COLUMNS:
        raise DecibanError(f"The table has {len(columns):,} columns. Keep at most {MOST_COLUMNS:,} of them.")
    found = map_threads(lambda column: _states(batches, column), columns)
    states = {column: own for column, own in zip(columns, found, strict=True) if own}
    if not states:
        raise DecibanError("The table has no rows with values to learn from.")
    if empty := [column for column in columns if column not in states]:
        notes.append(f"These columns are blank, and were left out: {listing(empty)}.")
    return states
