"""Where labelled rows come from, and the rows that are already in memory."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from deciban.classify.labels import read_labels, read_weights
from deciban.classify.layout import Column, Layout
from deciban.classify.matrices import is_sparse, read_counts
from deciban.classify.rows import Label, Labelled, Rows
from deciban.classify.sample import Sample, draw_sample
from deciban.classify.strings import Strings
from deciban.classify.tally import Tally, count_rows
from deciban.errors import DecibanError, listing

if TYPE_CHECKING:
    from deciban.classify.frames import Piece

Progress = Callable[[str, float], None]
TEXT, COUNTS = "text", "counts"  # the names of the only column, where the rows give it none
_FEW_CODES = 20


class Typed(NamedTuple):
    """A table's columns, with the roles that the user chose or that their cells' types suggest."""

    columns: list[Column]
    named: bool
    chosen: frozenset[str]  # the columns whose roles are settled


@runtime_checkable
class Source(Protocol):
    """Labelled rows that can be gone through several times. `survey` comes first."""

    @property
    def label(self) -> str | None:
        """The name of the labels' column, if they have one."""

    @property
    def weight(self) -> str | None:
        """And that of the weights'."""

    def survey(
        self, classes: Sequence[Label], roles: Mapping[str, str] | None, *, typing: bool
    ) -> Typed | None:
        """Check the labels, and match them to a model's `classes`. If `typing`, type the columns too."""

    def sample(self, layout: Layout) -> Sample: ...

    def tally(self, layout: Layout) -> Tally: ...

    def remarks(self, layout: Layout) -> tuple[int, list[str]]:
        """How many rows were skipped, and what else the user should know about the reading."""


def _as_texts(rows: Any) -> Strings | None:
    """Plain strings need no data frame."""
    if isinstance(rows, np.ndarray) and rows.ndim == 1 and rows.dtype.kind in "UOT":
        rows = rows.tolist()
    if not isinstance(rows, list | tuple) or (rows and not isinstance(rows[0], str)):
        return None
    try:
        return Strings.of(rows)
    except TypeError:
        return None


def _as_piece(rows: Any) -> "Piece":
    from deciban.classify.frames import Piece
    from deciban.tables.frames import as_columns, has_names

    if isinstance(rows, str):
        raise DecibanError(f"The rows are one string, {rows[:40]!r}. Give a list: [{rows[:40]!r}].")
    if isinstance(rows, np.ndarray) and rows.ndim == 1 and rows.dtype.kind in "biuf":
        raise DecibanError("The array has one dimension. Reshape your data to (rows, columns).")
    return Piece(as_columns(rows), named=has_names(rows))


def only_text(layout: Layout) -> Column | None:
    """The column that a bare text stands for."""
    texts = layout.used if len(layout.used) == 1 else layout.bags
    return texts[0] if len(texts) == 1 and texts[0].role in ("text", "category") else None


class Unlabelled:
    """Rows in any of the forms that Python gives them in."""

    def __init__(self, rows: Any) -> None:
        self._given, self._texts = rows, _as_texts(rows)
        self._piece: Piece | None = None

    @property
    def piece(self) -> "Piece":
        if self._piece is None:
            self._piece = _as_piece(self._given.toarray() if is_sparse(self._given) else self._given)
        return self._piece

    def rows(self, layout: Layout, *, whole: bool = False) -> Rows:
        """Unless every column is wanted, a bare text leaves out those that are not text."""
        if self._texts is not None and (column := only_text(layout)) and not (whole and len(layout.used) > 1):
            texts = replace(self._texts, exact=True) if column.exact else self._texts
            return Rows({column.name: texts}, len(texts))
        if layout.columns[0].role != "counts":
            return self.piece.rows(layout)
        bag, width = read_counts(self._given)
        if width != layout.columns[0].width:
            from deciban.classify.frames import wrong_width

            raise wrong_width(
                width, layout.columns[0].width, "Use the vectorizer that made the training rows."
            )
        return Rows({COUNTS: bag}, len(bag))

    def typed(self, roles: Mapping[str, str] | None) -> Typed:
        if is_sparse(self._given):
            return Typed([Column(COUNTS, "counts", width=self._given.shape[-1])], False, frozenset([COUNTS]))
        if self._texts is not None and not roles:
            return Typed([Column(TEXT, "text")], False, frozenset([TEXT]))
        from deciban.classify.frames import chosen_roles

        names = list(self.piece.columns)
        if not names:
            shape = getattr(self._given, "shape", (0, 0))
            raise DecibanError(
                f"The rows have 0 feature(s) (shape={shape}) while a minimum of 1 is required."
            )
        chosen = chosen_roles(roles, names, "")
        return Typed([self._column(name, chosen) for name in names], self.piece.named, frozenset(chosen))

    def _column(self, name: str, chosen: Mapping[str, Any]) -> Column:
        """In Python, strings were mostly meant as strings, and their letter case may be meant too."""
        piece = self.piece
        column = piece.type_column(name, chosen.get(name) or self._declared(name))
        if column is None:
            return Column(name, "ignored", reason="empty")
        if column.role == "number" and name not in chosen and self._holds_codes(name):
            column = Column(name, "category")
        if column.role != "category":
            return column
        strings = piece.cells(column, name)
        assert isinstance(strings, Strings)
        if strings.longest() > 256:
            return column
        told_apart = len(np.unique(replace(strings, exact=True).digests)) > len(np.unique(strings.level_keys))
        return replace(column, exact=told_apart)

    def _holds_codes(self, name: str) -> bool:
        """Whether a column of numbers has only a few, and spells them as text."""
        from deciban.classify.plain import typed_numbers

        if isinstance(self._given, np.ndarray) or typed_numbers(self.piece.columns[name]) is not None:
            return False
        series = self.piece.series(name)
        return not series.dtype.is_numeric() and series.n_unique() <= _FEW_CODES

    def _declared(self, name: str) -> Any:
        """A pandas category of numbers is still a category."""
        cells = self.piece.columns[name]
        declared = self.piece.named and hasattr(cells, "iloc") and cells.dtype.name == "category"
        return "category" if declared and self.piece.series(name).dtype.is_numeric() else None


class InMemory:
    """Rows, labels and weights as Python objects."""

    label = weight = None

    def __init__(self, rows: Any, labels: Any, weights: Any = None) -> None:
        self.unlabelled = Unlabelled(rows)
        self.classes, self.labels = read_labels(labels)
        self.weights = read_weights(weights, len(self.labels))
        self._batch: tuple[tuple[Column, ...], Labelled] | None = None

    def survey(
        self, classes: Sequence[Label], roles: Mapping[str, str] | None, *, typing: bool
    ) -> Typed | None:
        if not len(self.labels):
            raise DecibanError("There are no rows. Give at least one, with its label.")
        if not self.weights.any():
            raise DecibanError("All the sample weights are zero. Give some rows a weight.")
        return self.unlabelled.typed(roles) if typing else None

    def batch(self, layout: Layout) -> Labelled:
        if self._batch is None or self._batch[0] != layout.used:
            rows = self.unlabelled.rows(layout, whole=True).owned()
            if rows.count != len(self.labels):
                raise DecibanError(
                    f"There are {rows.count:,} rows but {len(self.labels):,} labels, such as "
                    f"{listing(self.classes[:2])}. Give one label for each row."
                )
            self._batch = layout.used, Labelled(rows, self.classes, self.labels, self.weights).weighty()
        return self._batch[1]

    def sample(self, layout: Layout) -> Sample:
        return draw_sample(self.batch(layout))

    def tally(self, layout: Layout) -> Tally:
        return count_rows(layout, self.batch(layout))

    def remarks(self, layout: Layout) -> tuple[int, list[str]]:
        return 0, []
