"""What questions about time return."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from deciban.belief import Belief
from deciban.network.names import find
from deciban.network.nodes import Floats
from deciban.network.temporal.slices import Codes
from deciban.views import Block, Facts, Table, Text, Viewable, number, percent

if TYPE_CHECKING:
    import polars as pl

States = Mapping[str, Sequence[str]]

_STEPS_SHOWN = 20


def _last_steps(count: int, columns: Sequence[str], cells: Callable[[int], Sequence[str]]) -> list[Block]:
    shown = range(max(0, count - _STEPS_SHOWN), count)
    table = Table(["step", *columns], [[f"{step:,}", *cells(step)] for step in shown])
    return [table, Text(f"The last {len(shown)} of {count:,} steps.", "note")] if shown.start else [table]


class Track(Viewable):
    """The targets' probabilities at each step. `track[step][variable]` is a `Belief`.

    `step_log_evidence` holds log P(a step's findings | those before it), and `log_evidence` is its sum.
    """

    def __init__(self, states: States, arrays: Sequence[Floats]) -> None:
        self._states, self._arrays = states, dict(zip(states, arrays, strict=False))
        self.step_log_evidence = arrays[-1]
        self.log_evidence = float(arrays[-1].sum())

    def __len__(self) -> int:
        return len(self.step_log_evidence)

    def __getitem__(self, step: int) -> dict[str, Belief]:
        return {
            name: Belief.from_probabilities(self._states[name], array[step].tolist())
            for name, array in self._arrays.items()
        }

    def __iter__(self) -> Iterator[dict[str, Belief]]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"<Track of {', '.join(self._states)} over {len(self):,} steps>"

    def array(self, variable: str) -> Floats:
        """One target's probabilities, by (step, state)."""
        return list(self._arrays.values())[find(variable, list(self._arrays), "target")]

    @property
    def marginals(self) -> dict[str, dict[str, Floats]]:
        """{variable: {state: its probability at each step}}."""
        return {name: dict(zip(self._states[name], one.T, strict=True)) for name, one in self._arrays.items()}

    def _columns(self) -> dict[str, Floats]:
        return {f"P({name}={state})": own[state] for name, own in self.marginals.items() for state in own}

    def to_frame(self) -> "pl.DataFrame":
        """A row a step, with the columns `P(variable=state)` and the step's own `log_evidence`."""
        import polars as pl

        return pl.DataFrame(self._columns() | {"log_evidence": self.step_log_evidence})

    def to_dict(self) -> dict[str, Any]:
        return {
            "marginals": {
                name: {state: chances.tolist() for state, chances in own.items()}
                for name, own in self.marginals.items()
            },
            "log_evidence": self.log_evidence,
            "step_log_evidence": self.step_log_evidence.tolist(),
        }

    def view(self) -> list[Block]:
        columns = self._columns()
        table = _last_steps(
            len(self), list(columns), lambda at: [percent(one[at]) for one in columns.values()]
        )
        return [*table, Facts([("log evidence", number(self.log_evidence))])]


class Path(Viewable):
    """The most likely course of the targets, taken as a whole. `log_joint` is log P(path, findings)."""

    def __init__(
        self, states: States, codes: Sequence[Codes], log_joint: float, log_evidence: Callable[[], float]
    ) -> None:
        #: Each target's states along the path, as places in its list of states.
        self.codes = dict(zip(states, codes, strict=True))
        self._names, self.log_joint, self._log_evidence = states, log_joint, log_evidence

    def __len__(self) -> int:
        return len(next(iter(self.codes.values())))

    def __getitem__(self, variable: str) -> list[str]:
        return list(self.states.values())[find(variable, list(self.codes), "target")]

    def __repr__(self) -> str:
        return f"<Path of {', '.join(self.codes)} over {len(self):,} steps>"

    @cached_property
    def states(self) -> dict[str, list[str]]:
        return {name: [self._names[name][at] for at in own.tolist()] for name, own in self.codes.items()}

    @cached_property
    def log_probability(self) -> float:
        """log P(path | findings)."""
        return min(0.0, self.log_joint - self._log_evidence())

    @property
    def probability(self) -> float:
        return math.exp(self.log_probability)

    def to_frame(self) -> "pl.DataFrame":
        """A row a step, with a column `most likely variable` for each target."""
        import polars as pl

        return pl.DataFrame(
            pl.Series(f"most likely {name}", names, pl.Enum(names)).gather(self.codes[name])
            for name, names in self._names.items()
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("states", "probability", "log_probability", "log_joint")
        }

    def view(self) -> list[Block]:
        def cells(step: int) -> list[str]:
            return [self._names[name][own[step]] for name, own in self.codes.items()]

        table = _last_steps(len(self), list(self.codes), cells)
        return [*table, Facts([("log P(path | evidence)", number(self.log_probability))])]
