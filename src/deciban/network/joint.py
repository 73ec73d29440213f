"""A full joint table, and inference by enumeration."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from deciban.belief import Belief
from deciban.errors import DecibanError, listing
from deciban.network.engine.direct import product
from deciban.network.names import find
from deciban.network.nodes import MOST_ENTRIES, ROW_TOLERANCE, Floats, Node, check_distinct, row_states
from deciban.network.spec import mapping
from deciban.views import Bar, Block, Cell, Table, Text, Viewable, percent

Names = str | Iterable[str]

_ROWS_SHOWN = 1000


def as_names(names: Names) -> list[str]:
    return [str(names)] if isinstance(names, str) or not hasattr(names, "__iter__") else list(names)


class JointTable(Viewable):
    """The probability of every combination of states: an array, or a mapping from tuples of states.

    >>> joint = JointTable({"cavity": ["yes", "no"], "ache": ["yes", "no"]}, [[0.12, 0.08], [0.08, 0.72]])
    >>> round(joint.query("cavity", given={"ache": "yes"})["yes"], 3), joint.independent("cavity", "ache")
    (0.6, False)
    """

    def __init__(self, states: Mapping[str, Sequence[object]], probabilities: Any) -> None:
        self.states = {str(name): tuple(map(str, own)) for name, own in mapping(states, "the states").items()}
        self.variables = tuple(self.states)
        shape = tuple(map(len, self.states.values()))
        for name, own in self.states.items():
            check_distinct(own, f"the states of {name!r}")
        cells = probabilities if isinstance(probabilities, Mapping) else {}
        places = [self._cell(key) for key in cells]
        if len(set(places)) < len(places):
            raise DecibanError("The joint table gives one combination of states twice. Remove one.")
        try:
            table = np.zeros(shape) if cells else np.array(probabilities, np.float64)
            for place, value in zip(places, cells.values(), strict=True):
                table[place] = value
        except (TypeError, ValueError):
            raise DecibanError(
                "A joint table's probabilities must be numbers, in rows of one length."
            ) from None
        if table.shape != shape:
            raise DecibanError(f"The joint table has the shape {table.shape}. Its states call for {shape}.")
        if not (abs(table.sum() - 1) <= ROW_TOLERANCE and table.min() >= 0):
            raise DecibanError(f"The joint table sums to {table.sum():g}. It must be 1, with none below 0.")
        self.table: Floats = table / table.sum()

    def __repr__(self) -> str:
        return f"<JointTable of {listing(self.variables)}>"

    def _axis(self, variable: str) -> int:
        return find(variable, self.variables, "variable")

    def _state(self, axis: int, state: object) -> int:
        return find(state, self.states[self.variables[axis]], "state", f"of {self.variables[axis]!r}")

    def _cell(self, key: object) -> tuple[int, ...]:
        states = key if isinstance(key, tuple) else (key,)
        if len(states) != len(self.variables):
            raise DecibanError(f"{key!r} must give a state for each of {listing(self.variables)}.")
        return tuple(self._state(axis, state) for axis, state in enumerate(states))

    def _agreeing(self, event: Mapping[str, object]) -> Floats:
        index: list[Any] = [slice(None)] * len(self.variables)
        for variable, state in mapping(event, "the event").items():
            index[self._axis(variable)] = self._state(self._axis(variable), state)
        table = np.zeros_like(self.table)
        table[tuple(index)] = self.table[tuple(index)]
        return table

    def __getitem__(self, states: object) -> float:
        return float(self.table[self._cell(states)])

    def probability(self, event: Mapping[str, object], given: Mapping[str, object] | None = None) -> float:
        """P(event | given)."""
        return float((self.condition(given) if given else self)._agreeing(event).sum())

    def condition(self, given: Mapping[str, object]) -> "JointTable":
        """The joint table once the findings are known."""
        table = self._agreeing(given)
        if not table.any():
            raise DecibanError(f"The findings {dict(given)} have probability 0. Check them, or remove one.")
        return JointTable(self.states, table / table.sum())

    def marginal(self, variables: Names) -> "JointTable":
        """The joint table of some variables, with the others summed out."""
        axes = [self._axis(variable) for variable in as_names(variables)]
        names = [self.variables[axis] for axis in axes]
        check_distinct(names, "the variables asked about")
        others = tuple(set(range(self.table.ndim)).difference(axes))
        table = self.table.sum(axis=others).transpose([sorted(axes).index(axis) for axis in axes])
        return JointTable({name: self.states[name] for name in names}, table)

    def query(self, target: str, given: Mapping[str, object] | None = None) -> Belief:
        """P(target | given)."""
        marginal = self.condition(given or {}).marginal(target)
        return Belief.from_probabilities(marginal.states[marginal.variables[0]], marginal.table.tolist())

    def independent(self, first: Names, second: Names, given: Names = (), tolerance: float = 1e-9) -> bool:
        """Whether P(first, second | given) = P(first | given) P(second | given), in every state."""
        groups = [as_names(group) for group in (given, first, second)]
        sizes = [self.marginal(group).table.size for group in groups]
        table = self.marginal(itertools.chain(*groups)).table.reshape(sizes)
        table = table[table.any(axis=(1, 2))]
        table /= table.sum(axis=(1, 2), keepdims=True)
        product = table.sum(axis=2, keepdims=True) * table.sum(axis=1, keepdims=True)
        return bool(np.allclose(table, product, rtol=tolerance, atol=0))

    def to_dict(self) -> dict[str, Any]:
        return {"states": self.states, "table": self.table.tolist()}

    def view(self) -> list[Block]:
        flat = self.table.ravel()
        shown = np.sort(np.argpartition(-flat, min(_ROWS_SHOWN, len(flat)) - 1)[:_ROWS_SHOWN])
        rows: list[list[Cell]] = []
        for cell, chance in zip(shown.tolist(), flat[shown].tolist(), strict=True):
            states = row_states(self.variables, self.states, cell).values()
            rows.append([*states, percent(chance), Bar(chance)])
        table = Table([*self.variables, "probability", ""], rows, align="l" * len(self.variables) + "rl")
        rest = f"The likeliest {len(rows):,} of {len(flat):,} combinations. `table` (--json) has them all."
        return [table, Text(rest, "note")] if len(flat) > len(rows) else [table]


def full_joint(nodes: Sequence[Node], families: Sequence[Sequence[int]]) -> JointTable:
    if math.prod(len(node.states) for node in nodes) > MOST_ENTRIES or len(nodes) > 50:
        raise DecibanError(f"The full joint table is past {MOST_ENTRIES:,} entries. Use `query` or `joint`.")
    table = product([node.table for node in nodes], families, len(nodes))
    return JointTable({node.name: node.states for node in nodes}, table)
