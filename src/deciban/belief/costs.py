"""Choosing the action of least expected cost."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from deciban.belief.show import in_words, plain
from deciban.belief.typed import Typed, as_number
from deciban.errors import DecibanError, listing, unknown_name
from deciban.views import Bar, Block, Table, Text, Viewable, number

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

    from deciban.files import StrPath

_TIE = 1e-12
_BLOCK = 8192


def _spelling(name: object) -> str:
    return " ".join(str(name).casefold().split())


def _probability_rows(probabilities: "ArrayLike", states: int) -> "NDArray[np.float64]":
    import numpy as np

    chances = np.asarray(probabilities, dtype=np.float64)
    if chances.ndim != 2 or chances.shape[1] != states:
        raise DecibanError(f"The probabilities have shape {chances.shape}, not (rows, {states}).")
    if chances.size and not (chances.min() >= 0 and chances.max() <= 1 + 1e-6):
        row = int(np.argmin(((chances >= 0) & (chances <= 1 + 1e-6)).all(axis=1)))
        raise DecibanError(f"Row {row} holds {chances[row]}, but probabilities lie from 0 to 1.")
    return chances


@dataclass(frozen=True)
class Choice(Viewable):
    """The best action, and what each action is expected to cost."""

    action: Any
    expected_costs: dict[Any, float]
    ties: tuple[Any, ...] = ()  # the actions that share first place, if there are several

    @property
    def expected_cost(self) -> float:
        return self.expected_costs[self.action]

    def view(self) -> list[Block]:
        best = f"Equally good: {in_words(self.ties)}" if self.ties else f"Best action: {self.action}"
        scale = max(map(abs, self.expected_costs.values())) or 1
        ranked = sorted(self.expected_costs.items(), key=lambda item: item[1])
        rows = [(str(action), number(cost), Bar(cost / scale)) for action, cost in ranked]
        return [Text(best, "headline"), Table(("action", "expected cost", ""), rows, align="lrl")]

    def to_dict(self) -> dict[str, Any]:
        return {
            "action": plain(self.action),
            "expected_cost": self.expected_cost,
            "expected_costs": {plain(action): cost for action, cost in self.expected_costs.items()},
            "ties": list(map(plain, self.ties)),
        }


class Costs(Viewable):
    """What each action costs in each state of the world: {action: {state: cost}}. A gain is negative.

    An action given one number costs that in every state. Ties go to the action listed first.

    >>> costs = Costs({"treat": {"ill": 0, "well": 40}, "wait": {"ill": 100, "well": 0}, "refer": 30})
    >>> choice = costs.choose({"ill": 0.25, "well": 0.75})
    >>> choice.action, choice.expected_costs
    ('wait', {'treat': 30.0, 'wait': 25.0, 'refer': 30.0})
    """

    def __init__(self, table: Mapping[Any, Mapping[Any, Typed] | Typed]) -> None:
        rows = (
            [row for row in table.values() if isinstance(row, Mapping)] if isinstance(table, Mapping) else []
        )
        self.states: tuple[Any, ...] = tuple(dict.fromkeys(state for row in rows for state in row))
        if not self.states:
            raise DecibanError("The costs name no state. Write them like {'treat': {'ill': 0, 'well': 40}}.")
        self.actions: tuple[Any, ...] = tuple(table)
        self._rows = [self._checked(action, row) for action, row in table.items()]

    def _checked(self, action: Hashable, row: Mapping[Any, Typed] | Typed) -> list[float]:
        if not isinstance(row, Mapping):
            return [float(as_number(row, f"The cost of {action!r}"))] * len(self.states)
        if missing := [state for state in self.states if state not in row]:
            raise DecibanError(
                f"The action {action!r} has no cost for {listing(missing)}. Give one, if only 0."
            )
        return [
            float(as_number(row[state], f"The cost of {action!r} for {state!r}")) for state in self.states
        ]

    @classmethod
    def read(cls, path: "StrPath") -> "Costs":
        """From a table with a row an action and a column a state, or the columns action, state and cost.

        If the first column is headed "state", "truth" or "actual", the rows are states instead.
        """
        from deciban.belief.reading import read_costs

        return cls(read_costs(path))

    def matrix(self, states: Sequence[Hashable]) -> list[list[float]]:
        """Costs by (action, state), for exactly these states in this order.

        A state that is not in the table as it stands matches by its text, whatever the letter case.
        """
        exact = {state: place for place, state in enumerate(self.states)}
        loose = {_spelling(state): place for state, place in exact.items()}
        found = [exact.get(state, loose.get(_spelling(state))) for state in states]
        for unused in sorted(set(exact.values()).difference(found)):
            raise unknown_name("state", self.states[unused], states, "to match the one in the costs")
        places = [place for place in found if place is not None]
        if len(set(places)) < len(states):
            missing = listing(state for state in states if state not in exact)
            raise DecibanError(f"The costs say nothing of {missing}. Give each action a cost in every state.")
        return [[row[place] for place in places] for row in self._rows]

    def choose(self, belief: Mapping[Any, Any]) -> Choice:
        """The action of least expected cost, under a Belief or any mapping of states to probabilities."""
        from deciban.belief.belief import Belief

        chances = (belief if isinstance(belief, Belief) else Belief(belief)).probabilities
        terms = [
            [cost * chance for cost, chance in zip(row, chances.values(), strict=True)]
            for row in self.matrix(list(chances))
        ]
        expected = dict(zip(self.actions, map(math.fsum, terms), strict=True))
        least = min(expected.values())
        best = tuple(action for action, cost in expected.items() if cost <= least + _TIE * abs(least))
        return Choice(best[0], expected, best if len(best) > 1 else ())

    def expected(self, probabilities: "ArrayLike", states: Sequence[Hashable]) -> "NDArray[np.float64]":
        """Expected costs by (row, action), from probabilities by (row, state)."""
        import numpy as np

        return np.transpose(np.array(self.matrix(states)) @ _probability_rows(probabilities, len(states)).T)

    def choose_many(self, probabilities: "ArrayLike", states: Sequence[Hashable]) -> "NDArray[np.intp]":
        """For each row of probabilities, the position in `actions` of its best action.

        >>> costs = Costs({"treat": {"ill": 0, "well": 40}, "wait": {"ill": 100, "well": 0}})
        >>> [costs.actions[at] for at in costs.choose_many([[0.1, 0.9], [0.5, 0.5]], ["ill", "well"])]
        ['wait', 'treat']
        """
        import numpy as np

        table, chances = np.array(self.matrix(states)), _probability_rows(probabilities, len(states))
        best = np.empty(len(chances), np.intp)
        # Blocks stay in cache, and each pass over the few actions runs along whole rows.
        for start in range(0, len(chances), _BLOCK):
            expected = table @ chances[start : start + _BLOCK].T
            least = expected.min(axis=0)
            least += _TIE * np.abs(least)
            undecided = np.ones(len(least), np.bool_)
            passed_over = np.zeros(len(least), np.min_scalar_type(len(table)))
            for costs in expected[:-1]:
                undecided &= costs > least
                passed_over += undecided
            best[start : start + _BLOCK] = passed_over
        return best

    def view(self) -> list[Block]:
        rows = [
            (str(action), *map(number, row)) for action, row in zip(self.actions, self._rows, strict=True)
        ]
        return [Table(("action", *map(str, self.states)), rows, "Costs, by the true state")]

    def to_dict(self) -> dict[str, Any]:
        """Plain data that keeps the names' types through JSON; `from_dict` takes it back."""
        names = {"actions": list(map(plain, self.actions)), "states": list(map(plain, self.states))}
        return names | {"costs": [list(row) for row in self._rows]}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Costs":
        rows = zip(data["actions"], data["costs"], strict=True)
        return cls({action: dict(zip(data["states"], row, strict=True)) for action, row in rows})

    def __repr__(self) -> str:
        rows = zip(self.actions, self._rows, strict=True)
        return f"Costs({ {action: dict(zip(self.states, row, strict=True)) for action, row in rows} })"
