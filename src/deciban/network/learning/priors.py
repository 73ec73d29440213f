"""Dirichlet priors: how many cases a network's own numbers count for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deciban.errors import DecibanError
from deciban.network.engine import Engine
from deciban.network.nodes import Floats, Node
from deciban.views import number

USUAL_WEIGHT = 10.0  # of a row that has none of its own

_QUICK_TREE = 2**22  # entries


@dataclass(frozen=True)
class Prior:
    """At most one of: cases a row, cases in all, and cases a cell in place of the network's numbers."""

    row_weight: float | None = None
    total_weight: float | None = None
    alpha: float | None = None

    def __post_init__(self) -> None:
        given = {name: value for name, value in vars(self).items() if value is not None}
        if len(given) > 1:
            raise DecibanError(f"{' and '.join(given)} each set the prior. Give only one of them.")
        for name, value in given.items():
            if not (isinstance(value, int | float | np.number) and 0 <= value < math.inf):
                raise DecibanError(f"The {name} is {value!r}. It is a number of cases, from 0 up.")

    def tables(self, nodes: Sequence[Node]) -> list[Floats]:
        """What each table is before any record."""
        if self.alpha is None:
            return [node.table for node in nodes]
        return [np.full(node.table.shape, 1 / len(node.states)) for node in nodes]

    def weights(self, nodes: Sequence[Node], engine: Engine) -> list[Floats]:
        """The cases that each row of those tables counts for."""
        if self.total_weight is not None:
            # Imagined cases fall on each row as often as the network expects real ones to.
            scopes = [scope[:-1] for scope in engine.factor_scopes]
            is_quick = engine.tree_size() <= min(_QUICK_TREE, engine.memory_limit / 100)
            groups = [scopes] if is_quick else [[scope] for scope in scopes]
            return [self.total_weight * table for group in groups for table in engine.joints(group)[1]]
        if self.alpha is not None:
            return [np.full(node.table.shape[:-1], self.alpha * len(node.states)) for node in nodes]
        return [
            np.nan_to_num(node.weights, nan=USUAL_WEIGHT)
            if self.row_weight is None and node.weights is not None
            else np.full(node.table.shape[:-1], USUAL_WEIGHT if self.row_weight is None else self.row_weight)
            for node in nodes
        ]

    def describe(self, nodes: Sequence[Node], source: str) -> str:
        if self.alpha is not None:
            return f"flat, {number(self.alpha)} a cell"
        own = [node.weights for node in nodes if node.weights is not None]
        replacing = ", in place of its own weights" if own else ""
        if self.total_weight is not None:
            return f"{source}, with weight {number(self.total_weight)} in all{replacing}"
        if self.row_weight is not None:
            return f"{source}, with weight {number(self.row_weight)} a row{replacing}"
        if not own:
            return f"{source}, with weight {USUAL_WEIGHT:g} a row"
        partly = len(own) < len(nodes) or any(np.isnan(weights).any() for weights in own)
        return f"{source}, with its own weights{f', or else {USUAL_WEIGHT:g} a row' if partly else ''}"
