"""Nodes from plain mappings, as typed in Python or in YAML. Rows are named, never counted."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from deciban.belief.typed import as_number, as_probability
from deciban.errors import DecibanError, listing, unknown_name
from deciban.network.names import find
from deciban.network.nodes import Floats, Node, check_distinct, fault, noisy_max, row_name, table_shape

States = Mapping[str, tuple[str, ...]]
_DEFINITIONS = ("probabilities", "rows", "function", "noisy_or", "noisy_max")


def line_of(value: object) -> int:
    """The line that the YAML reader noted on a mapping."""
    return int(getattr(value, "line", 0))


def mapping(value: Any, what: str, keys: Sequence[str] = (), line: int = 0) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise fault(f"Write {what} as a mapping, such as {{name: value}}.", line)
    for key in value if keys else ():
        if key not in keys:
            raise fault(unknown_name("key", key, keys, f"in {what}"), line_of(value))
    return value


def read_names(value: Any, what: str, line: int) -> tuple[str, ...]:
    names = [value] if isinstance(value, str) else value
    if type(names) in (list, tuple) and set(map(type, names)) == {str}:
        return tuple(names)
    if not isinstance(names, Sequence) or any(isinstance(name, Mapping | list) for name in names):
        raise fault(f"Write {what} as a list of names, such as [a, b].", line)
    return tuple(map(str, names))


def _is_otherwise(row: object) -> bool:
    return isinstance(row, Mapping) and "otherwise" in row


class NodeReader:
    """Builds one variable's table, and keeps the line that it has reached."""

    def __init__(self, name: str, entry: Mapping[str, Any], states: States) -> None:
        self.name, self.entry, self.states, self.own = name, entry, states, states[name]
        self.line = line_of(entry)
        self.row_lines: Any = ()
        self.weights: Floats | None = None
        self._codes: dict[str, dict[object, int]] = {}

    def place(self, variable: str, state: object) -> int:
        if variable not in self._codes:
            self._codes[variable] = {name: place for place, name in enumerate(self.states[variable])}
        place = self._codes[variable].get(str(state))
        return find(state, self.states[variable], "state", f"of {variable!r}") if place is None else place

    def chance(self, value: Any) -> float:
        if type(value) is float and 0 <= value <= 1:
            return value
        if not isinstance(value, str) and not hasattr(value, "__float__"):
            raise DecibanError(f"A probability of {self.name!r} is not a number. Write one such as 0.25.")
        return float(as_probability(value, f"A probability of {self.name!r}"))

    def weigh(self, entry: Mapping[str, Any], shape: tuple[int, ...], index: Any = ...) -> None:
        """Note how many cases some rows rest on, if the entry says so."""
        if "weight" not in entry:
            return
        what = f"A weight of {self.name!r}"
        if isinstance(entry["weight"], Mapping | list):
            raise DecibanError(f"{what} is not a number. Write one such as 10.")
        weight = float(as_number(entry["weight"], what))
        if not 0 <= weight < math.inf:
            raise DecibanError(f"{what} is {weight:g}. It is a number of cases, from 0 up.")
        if self.weights is None:
            self.weights = np.full(shape[:-1], np.nan)
        self.weights[index] = weight

    def row(self, given: Any, rest: int | None = None) -> Floats:
        """A certain state, a list in the states' order, or a mapping. One state may be left the rest."""
        if isinstance(given, dict) and tuple(given) == self.own:
            return np.array([self.chance(value) for value in given.values()])
        row = np.zeros(len(self.own))
        if isinstance(given, Mapping):
            places = [self.place(self.name, state) for state in given]
            check_distinct((self.own[place] for place in places), f"a row of {self.name!r}")
            row[places] = [self.chance(value) for value in given.values()]
            left = set(range(len(row))).difference(places)
            if len(left) == 1 or rest in left:
                row[rest if rest in left else left.pop()] = max(0, 1 - row.sum())
        elif isinstance(given, list | tuple | np.ndarray):
            if len(given) != len(row):
                raise DecibanError(f"A row of {self.name!r} needs a number for each of {listing(self.own)}.")
            row[:] = [self.chance(value) for value in given]
        else:
            row[self.place(self.name, given)] = 1
        return row

    def _rows_in_order(self, rows: Sequence[Any], parents: tuple[str, ...], count: int) -> Floats | None:
        """The usual table, and the quickest to read: each row once, in order, and spelt as declared."""
        cases = itertools.product(*[self.states[parent] for parent in parents])
        if len(rows) != count or not all(
            isinstance(row, dict)
            and row.keys() == {"when", "then"}
            and row["when"] == dict(zip(parents, case, strict=True))
            for row, case in zip(rows, cases, strict=True)
        ):
            return None
        table, self.row_lines = [], []
        for row in rows:
            self.line = line_of(row) or self.line
            self.row_lines.append(self.line)
            table.append(self.row(row["then"]))
        return np.array(table)

    def rows(self, rows: Any, parents: tuple[str, ...], shape: tuple[int, ...]) -> Floats:
        if not isinstance(rows, list | tuple):
            raise DecibanError(f"Write the rows of {self.name!r} as a list of {{when: …, then: …}}.")
        if (usual := self._rows_in_order(rows, parents, math.prod(shape[:-1]))) is not None:
            return usual.reshape(shape)
        table, uses, lines = np.zeros(shape), np.zeros(shape[:-1], int), np.zeros(shape[:-1], int)
        if sum(map(_is_otherwise, rows)) > 1:
            raise DecibanError(f"{self.name!r} has two `otherwise` rows. Remove one.")
        for row in sorted(rows, key=_is_otherwise):
            self.line = line_of(row) or self.line
            if not isinstance(row, Mapping) or set(row) - {"weight"} not in ({"when", "then"}, {"otherwise"}):
                raise DecibanError(f"A row of {self.name!r} needs `when` and `then`, or `otherwise` alone.")
            index: Any = uses == 0
            if "when" in row:
                index = [slice(None)] * len(parents)
                for parent, state in mapping(row["when"], "`when`").items():
                    axis = find(parent, parents, "parent", f"of {self.name!r}")
                    index[axis] = self.place(parents[axis], state)
                index = tuple(index)
            table[index], lines[index] = self.row(row.get("then", row.get("otherwise"))), self.line
            uses[index] += 1
            self.weigh(row, shape, index)
        self.row_lines = lines.ravel()
        for wrong, cure in ((uses > 1, "two rows. Remove one"), (uses == 0, "no row. Add one")):
            if wrong.any():
                first = int(wrong.argmax())
                self.line = int(self.row_lines[first]) or line_of(self.entry)
                raise DecibanError(f"{row_name(self.name, parents, self.states, first)} has {cure}.")
        return table

    def noisy(self, gate: Mapping[str, Any], is_or: bool, parents: tuple[str, ...]) -> Floats:
        levels = list(range(len(self.own)))
        if is_or:
            if len(self.own) != 2 or "effect" not in gate:
                raise DecibanError(f"The noisy-OR {self.name!r} needs two states, and one as its `effect`.")
            levels = levels if self.place(self.name, gate["effect"]) else levels[::-1]

        def effect(given: Any) -> Floats:
            row = self.row({gate["effect"]: given} if is_or else given, rest=levels[0])[levels]
            if abs(row.sum() - 1) > 1e-6:
                raise DecibanError(f"The effects of a cause of {self.name!r} sum to {row.sum():g}, not 1.")
            return row

        nothing = np.eye(1, len(levels))
        causes = [nothing.repeat(len(self.states[parent]), axis=0) for parent in parents]
        for parent, strengths in gate["causes"].items():
            axis = find(parent, parents, "parent", f"of {self.name!r}")
            for state, given in mapping(strengths, f"the active states of the cause {parent!r}").items():
                causes[axis][self.place(parents[axis], state)] = effect(given)
        return noisy_max(effect(gate["leak"]) if "leak" in gate else nothing[0], causes)[..., levels]

    def node(self) -> Node:
        try:
            return self._node()
        except DecibanError as error:
            raise (error if str(error).startswith("Line ") else fault(error, self.line)) from None

    def _node(self) -> Node:
        chosen = [key for key in _DEFINITIONS if key in self.entry]
        if len(chosen) != 1:
            raise DecibanError(f"{self.name!r} needs exactly one of {listing(_DEFINITIONS)}.")
        key, definition = chosen[0], self.entry[chosen[0]]
        parents = read_names(self.entry.get("parents", ()), f"the parents of {self.name!r}", 0)
        if key.startswith("noisy"):
            keys = ["leak", "causes", "effect"] if key == "noisy_or" else ["leak", "causes"]
            causes = mapping(mapping(definition, f"`{key}`", keys).get("causes"), "`causes`")
            parents = parents or tuple(map(str, causes))
        shape = table_shape(self.name, parents, self.states)
        self.weigh(self.entry, shape)
        if key == "rows":
            table = self.rows(definition, parents, shape)
        elif key.startswith("noisy"):
            table = self.noisy(definition, key == "noisy_or", parents)
        elif key == "function" and callable(definition):
            cases = itertools.product(*(self.states[parent] for parent in parents))
            table = np.array([self.row(definition(*case)) for case in cases]).reshape(shape)
        elif key == "probabilities" and not parents:
            self.line = line_of(definition) or self.line
            table = self.row(definition)
        else:
            raise DecibanError(f"`{key}` cannot define {self.name!r} here. Give it `rows`.")
        return Node(self.name, self.own, parents, table, "chance", self.line, self.row_lines, self.weights)


def read_spec(spec: Mapping[Any, Any]) -> list[Node]:
    """The nodes that a mapping from names to definitions describes."""
    states = {}
    for name, entry in spec.items():
        mapping(
            entry, f"the variable {name!r}", ("states", "parents", "weight", *_DEFINITIONS), line_of(spec)
        )
        named = entry.get("probabilities")
        listed = entry.get("states", list(named) if isinstance(named, Mapping) else None)
        states[str(name)] = read_names(listed, f"the `states` of {name!r}", line_of(entry))
    return [NodeReader(str(name), entry, states).node() for name, entry in spec.items()]
