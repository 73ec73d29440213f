"""A network that repeats through time, and the questions that can be put to it."""

import copy
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path as FilePath
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from deciban.errors import DecibanError, listing
from deciban.files import StrPath, atomic_path
from deciban.network.engine import MEMORY_LIMIT
from deciban.network.joint import Names
from deciban.network.network import Network
from deciban.network.nodes import Node
from deciban.network.temporal.questions import Tracker, solver, states_of, wanted
from deciban.network.temporal.results import Path, Track
from deciban.network.temporal.slices import Slices, unrolled
from deciban.network.temporal.spec import previous, read_slices
from deciban.views import Block, Table, Viewable

if TYPE_CHECKING:
    from deciban.network.learning.em import Limits
    from deciban.network.learning.report import Report
    from deciban.network.temporal.observations import Observations

MOST_UNROLLED = 1_000_000  # variables


class DynamicNetwork(Viewable):
    """`variables` make the first step, as they make a `Network`. In later steps, `transitions` replace the
    tables of some of them, and may have parents such as "previous rain". It never changes.

    Observations are a frame or a file with a row a step and a column a variable. A blank is unobserved. If
    it holds several sequences, `sequence` names the column that tells them apart. The umbrella world of
    Russell and Norvig:

    >>> world = DynamicNetwork.hidden_markov(
    ...     [0.5, 0.5], [[0.7, 0.3], [0.3, 0.7]], [[0.9, 0.1], [0.2, 0.8]],
    ...     states=["rain", "dry"], symbols=["umbrella", "none"])
    >>> [round(step["state"]["rain"], 3) for step in world.filter(["umbrella", "umbrella"])]
    [0.818, 0.883]
    """

    def __init__(
        self,
        variables: Mapping[Any, Any] | Iterable[Node],
        transitions: Mapping[Any, Any] | None = None,
        *,
        memory_limit: float = MEMORY_LIMIT,
    ) -> None:
        typed = isinstance(variables, Mapping)
        nodes = read_slices(variables, transitions or {}) if typed else list(variables)
        if not all(isinstance(node, Node) for node in nodes):
            raise DecibanError(
                "A dynamic network is built from mappings. For a file, use DynamicNetwork.load."
            )
        self.slices = Slices(nodes, memory_limit)
        #: The first step's nodes, and then the transitions'.
        self.nodes = tuple(self.slices.nodes)
        self.variables, self.states = self.slices.one_step.variables, self.slices.one_step.states
        #: How it was learnt, if it was.
        self.report: Report | None = None

    @classmethod
    def hidden_markov(
        cls,
        start: ArrayLike,
        transition: ArrayLike,
        emission: ArrayLike,
        *,
        states: Sequence[object] | None = None,
        symbols: Sequence[object] | None = None,
    ) -> "DynamicNetwork":
        """A hidden Markov model with the variables "state" and "observation". Matrices have a row a state.

        States and symbols that are given no names are numbered from 0.
        """
        try:
            first, moves, signs = (np.array(one, np.float64) for one in (start, transition, emission))
        except (TypeError, ValueError):
            raise DecibanError(
                "Give the start as a list of numbers, and each matrix as equal rows."
            ) from None
        if (first.ndim, moves.ndim, signs.ndim) != (1, 2, 2):
            raise DecibanError("Give the start as a list, and the transition and the emission as matrices.")
        hidden = tuple(map(str, range(len(first)) if states is None else states))
        seen = tuple(map(str, range(signs.shape[1]) if symbols is None else symbols))
        return cls(
            [
                Node("state", hidden, (), first),
                Node("observation", seen, ("state",), signs),
                Node("state", hidden, (previous("state"),), moves, "transition"),
            ]
        )

    @classmethod
    def load(cls, path: StrPath, *, memory_limit: float = MEMORY_LIMIT) -> "DynamicNetwork":
        """Read YAML that has `transitions`."""
        from deciban.network.formats import naming_the_file, read_nodes

        with naming_the_file(path):
            return cls(read_nodes(path)[0], memory_limit=memory_limit)

    def save(self, path: StrPath) -> None:
        """Write YAML."""
        from deciban.network.formats import native

        check_name(path)
        count, states = self.slices.count, self.slices.first.states
        lines = [
            *native.write(self.nodes[:count]),
            "transitions:",
            *native.definitions(self.nodes[count:], states),
        ]
        with atomic_path(path) as scratch:
            scratch.write_bytes(("\n".join(lines) + "\n").encode())

    def __repr__(self) -> str:
        return f"<DynamicNetwork of {listing(self.variables)}>"

    def to_dict(self) -> dict[str, Any]:
        first, later = self.nodes[: len(self.variables)], self.nodes[len(self.variables) :]
        return {
            "states": {node.name: list(node.states) for node in first},
            "parents": {node.name: list(node.parents) for node in first},
            "transitions": {node.name: list(node.parents) for node in later},
        }

    def view(self) -> list[Block]:
        parents = self.slices.first.parents, self.slices.later.parents
        rows = [[name, *(", ".join(one[name]) for one in (self.states, *parents))] for name in self.variables]
        return [Table(["variable", "states", "parents at first", "parents later"], rows, align="llll")]

    def unroll(self, steps: int) -> Network:
        """The ordinary network over so many steps, whose variables are named like `rain[0]`."""
        most = MOST_UNROLLED // len(self.variables)
        if not (isinstance(steps, int | np.integer) and 1 <= steps <= most):
            raise DecibanError(f"Cannot unroll {steps!r} steps. Give a whole number from 1 to {most:,}.")
        return unrolled(self.slices, [step == 0 for step in range(steps)])

    def _read(self, observations: Any, sequence: str | None) -> "Observations":
        from deciban.network.temporal.observations import Observations, read_file, read_observations
        from deciban.tables import TableFile

        if isinstance(observations, str | os.PathLike):
            observations = TableFile(observations, labelled=False)
        if isinstance(observations, TableFile):
            return read_file(self.slices, observations, sequence)[1]
        is_read = isinstance(observations, Observations)
        return observations if is_read else read_observations(self.slices, observations, sequence)

    def filter(
        self, observations: Any, targets: Names | None = None, *, sequence: str | None = None
    ) -> Track:
        """Each step's probabilities, given the findings up to it.

        By default the targets are the variables that carry over, and other causes that have no column.
        """
        model, read = self.slices, self._read(observations, sequence)
        places = wanted(model, targets, read.shown)
        arrays, _ = solver(model, read.steps, places).filter()
        return Track(states_of(model, places), list(map(read.by_row, arrays)))

    def smooth(
        self, observations: Any, targets: Names | None = None, *, sequence: str | None = None
    ) -> Track:
        """Each step's probabilities, given all of its sequence's findings."""
        model, read = self.slices, self._read(observations, sequence)
        places = wanted(model, targets, read.shown)
        arrays = solver(model, read.steps, places).smooth()
        return Track(states_of(model, places), list(map(read.by_row, arrays)))

    def log_evidence(self, observations: Any, *, sequence: str | None = None) -> float:
        """The natural logarithm of the findings' probability."""
        steps = self._read(observations, sequence).steps
        return float(solver(self.slices, steps, []).filter()[0][-1].sum())

    def most_likely_path(
        self, observations: Any, targets: Names | None = None, *, sequence: str | None = None
    ) -> Path:
        """The most likely course of the targets and all that carries over, with the rest summed out."""
        model, read = self.slices, self._read(observations, sequence)
        places = sorted({*model.carried, *wanted(model, targets, read.shown)})
        log_joint, codes = solver(model, read.steps, places, jointly=True).path()
        if log_joint == -math.inf:
            self.log_evidence(read)  # which names the step
        codes = list(map(read.by_row, codes))
        return Path(states_of(model, places), codes, log_joint, lambda: self.log_evidence(read))

    def tracker(self, targets: Names | None = None) -> Tracker:
        """A filter that takes observations as they arrive."""
        return Tracker(self.slices, targets)

    def predict(self, observations: Any, steps: int = 1, targets: Names | None = None) -> Track:
        """The probabilities of the targets, or of every variable, in the steps after one sequence."""
        tracker = self.tracker()
        tracker.advance(self._read(observations, None).steps, [])
        return tracker.predict(steps, targets)

    def learn(
        self,
        observations: Any,
        *,
        sequence: str | None = None,
        row_weight: float | None = None,
        alpha: float | None = None,
        **effort: "Unpack[Limits]",
    ) -> "DynamicNetwork":
        """A new network, learnt by EM from this one's numbers, with a `report`. See `Network.learn`.

        With `row_weight=0` the numbers are only a start, and the result is Baum and Welch's.
        """
        from deciban.network.learning import Effort, Prior
        from deciban.network.temporal.learning import fit

        prior, limits, learnt = Prior(row_weight, None, alpha), Effort(**effort), copy.copy(self)
        nodes, learnt.report = fit(self.slices, self._read(observations, sequence).steps, prior, limits)
        learnt.slices, learnt.nodes = self.slices.with_checked(nodes), tuple(nodes)
        return learnt


def check_name(path: StrPath) -> None:
    if FilePath(path).suffix.lower() not in (".yaml", ".yml"):
        raise DecibanError(f"Cannot write {path}: only YAML holds a dynamic network. End the name in .yaml.")
