"""Labels and categories that differ only in how they were typed."""

from collections import Counter
from collections.abc import Iterable

import polars as pl

from deciban.errors import listing
from deciban.tables.cells import as_text
from deciban.tables.names import CASE_FOLDS, SPACES, fold_one

_MERGES_SHOWN = 3


def fold(series: pl.Series) -> pl.Series:
    """`fold_one` of each cell's text.

    >>> fold(pl.Series([" Spam", "SPAM", None])).to_list()
    ['spam', 'spam', None]
    """
    keys = as_text(series).str.strip_chars(SPACES).str.to_lowercase()
    if not keys.str.contains(r"[^\x00-\x7f]").any():
        return keys
    return keys.str.normalize("NFC").str.replace_many(CASE_FOLDS)


class Spellings:
    """A tally of a column's values, which picks one spelling for those that fold to the same key.

    The commonest spelling wins, without its outer spaces, unless a `known` one has that key. Known
    spellings are never merged with each other. A cell of nothing but spaces is a gap.

    >>> spellings = Spellings()
    >>> spellings.add(pl.Series(["spam", "Spam ", "spam", "ham"]))
    >>> spellings.apply(pl.Series(["Spam ", "ham"])).to_list()
    ['spam', 'ham']
    >>> spellings.note("label")
    "Merged spellings in 'label': 'Spam ' into 'spam'."
    """

    def __init__(self, known: Iterable[str] = ()) -> None:
        self.known = set(known)
        self.counts: Counter[str] = Counter()
        self._mapping: dict[str, str | None] | None = None

    def add(self, series: pl.Series) -> None:
        tally = as_text(series).drop_nulls().alias("value").value_counts()
        self.counts.update(dict(zip(tally["value"].to_list(), tally["count"].to_list(), strict=True)))
        self._mapping = None

    def merge(self, other: "Spellings") -> "Spellings":
        """A new tally of the rows of both."""
        both = Spellings(self.known | other.known)
        both.counts = self.counts + other.counts
        return both

    def mapping(self) -> dict[str, str | None]:
        """Each spelling seen or known, with the one to use for it."""
        if self._mapping is None:
            stripped: Counter[str] = Counter()
            for spelling, count in self.counts.items():
                stripped[spelling.strip(SPACES)] += count
            # Later entries win: commoner ones, then among equals the small letters, which sort last.
            ranked = [*sorted(stripped, key=lambda text: (stripped[text], text)), *sorted(self.known)]
            chosen = {fold_one(text): text for text in ranked}
            self._mapping = {text: chosen[fold_one(text)] or None for text in self.counts}
            self._mapping |= {text: text for text in self.known}
        return self._mapping

    def apply(self, series: pl.Series) -> pl.Series:
        """The column as text, with each spelling that has been added replaced by the one to use."""
        changes = {old: new for old, new in self.mapping().items() if old != new}
        return as_text(series).replace(changes) if changes else as_text(series)

    def note(self, column: str) -> str | None:
        """A sentence on what was merged, or None if nothing was."""
        groups: dict[str, list[str]] = {}
        for old, new in sorted(self.mapping().items()):
            if new is not None:
                groups.setdefault(new, []).append(old)
        merges = [
            f"{listing(old for old in group if old != new)} into {new!r}"
            for new, group in sorted(groups.items())
            if len(group) > 1
        ]
        if not merges:
            return None
        more = f"; and {len(merges) - _MERGES_SHOWN:,} more" if len(merges) > _MERGES_SHOWN else ""
        return f"Merged spellings in {column!r}: {'; '.join(merges[:_MERGES_SHOWN])}{more}."
