"""What a model reads from a row. It is fixed by the first rows learnt, so that later counts add up."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from deciban.classify.arrays import Floats, Places
from deciban.classify.bags import GRAMS, HEADERS, PAIRS, TOKENS
from deciban.classify.bins import Bins
from deciban.errors import listing
from deciban.tables import CellType

Kind = Literal["default", "multinomial", "bernoulli", "complement"]
Role = Literal["text", "category", "boolean", "number", "date", "ignored", "counts", "features"]
Aspect = Literal["", "weekday", "hour", "month"]

KINDS: tuple[Kind, ...] = get_args(Kind)
#: The roles that a user can give. `counts` is a sparse matrix, and `features` a Bag that comes ready made.
ROLES: tuple[Role, ...] = get_args(Role)[:-2]
#: The roles whose cells become bags of features, with the families that the default kind weighs.
BAG_FAMILIES = {
    "text": (TOKENS, PAIRS, GRAMS),
    "counts": (TOKENS,),
    "features": (TOKENS, PAIRS, GRAMS, HEADERS),
}


@dataclass(frozen=True)
class Column:
    """A column of the training rows. A sparse matrix is one column, of the role `counts`."""

    name: str
    role: Role
    exact: bool = False  # letter case and outer spaces tell its categories apart
    width: int = 0  # of a count matrix
    spelling: CellType | None = field(default=None, compare=False)  # settles ambiguous cells in later files
    reason: str = field(default="", compare=False)  # why it is ignored

    @property
    def is_numeric(self) -> bool:
        return self.role in ("number", "date")


@dataclass(frozen=True)
class Field:
    """A column, or one aspect of a date, whose cells are coded as levels: categories, or bins.

    A number is counted in the bins that all its edges make together, and any coarser bin is a sum of those.
    """

    column: str
    aspect: Aspect = ""
    resolutions: tuple[tuple[float, ...], ...] = ()  # a set of edges for each; none for a category
    pair_edges: tuple[float, ...] = ()
    pair_keys: tuple[int, ...] = ()  # the categories that pairs know, sorted

    @property
    def name(self) -> str:
        return f"{self.column} ({self.aspect})" if self.aspect else self.column

    @cached_property
    def edges(self) -> Floats:
        return np.array(sorted(set(self.pair_edges).union(*self.resolutions)), np.float64)

    def coarse(self, edges: tuple[float, ...]) -> Places:
        """For each fine bin, its bin among some of the edges. In both, a gap comes last."""
        return np.concatenate([[0], np.searchsorted(edges, self.edges, side="right"), [len(edges) + 1]])

    @cached_property
    def bins(self) -> Bins:
        return Bins.of([self.edges])

    @cached_property
    def pair_lookup(self) -> NDArray[Any]:
        """For each fine bin, its bin in pairs; or the categories that pairs know."""
        if self.resolutions:
            return self.coarse(self.pair_edges).astype(np.int32)
        return np.array(self.pair_keys, np.uint64)

    @property
    def pair_levels(self) -> int:
        return len(self.pair_edges) + 2 if self.resolutions else len(self.pair_keys)


@dataclass(frozen=True)
class Layout:
    """The columns with their roles, the bins and the pairs of fields.

    Give one model's `layout_` to another, as `Classifier(layout=...)`, and the two can merge.
    """

    kind: Kind
    columns: tuple[Column, ...]
    named: bool  # otherwise the columns go by position
    fields: tuple[Field, ...] = ()
    pairs: tuple[tuple[int, int], ...] = ()  # positions in `fields`

    @cached_property
    def used(self) -> tuple[Column, ...]:
        """The columns that count, by name, so that their order in a file makes no difference."""
        return tuple(sorted((c for c in self.columns if c.role != "ignored"), key=lambda c: c.name))

    @cached_property
    def used_names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.used)

    @cached_property
    def bags(self) -> tuple[Column, ...]:
        return tuple(column for column in self.used if column.role in BAG_FAMILIES)

    @cached_property
    def gaussians(self) -> tuple[Column, ...]:
        return () if self.kind == "default" else tuple(c for c in self.used if c.is_numeric)

    @cached_property
    def roles(self) -> dict[str, Role]:
        return {column.name: column.role for column in self.columns}

    def prefix(self, column: Column) -> str:
        """What stands before a word in an explanation: its column, where there are several of text."""
        return f"{column.name}: " if len(self.bags) > 1 else ""

    def difference(self, other: "Layout") -> str | None:
        """Why counts made under the two cannot be added, or None if they can."""
        if self.kind != other.kind:
            return f"one is of the {self.kind} kind and one of the {other.kind} kind"
        if self.used != other.used:
            names = dict.fromkeys(column.name for column in sorted({*self.used} ^ {*other.used}, key=repr))
            return f"they differ in the columns {listing(names)}"
        if (self.fields, self.pairs) != (other.fields, other.pairs):
            return "they have different bins or pairs of columns"
        return None
