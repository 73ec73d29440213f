"""Which method answers a question, and following a sequence as it arrives."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from deciban.belief import Belief
from deciban.errors import DecibanError
from deciban.network.findings import encode
from deciban.network.joint import Names, as_names
from deciban.network.nodes import Floats
from deciban.network.temporal.chain import MOST_ENTRIES, Chain
from deciban.network.temporal.results import Track
from deciban.network.temporal.slices import Slices, Steps
from deciban.network.temporal.stepwise import Stepwise
from deciban.tables.names import Where
from deciban.views import Block, Facts, Viewable, number, plural

if TYPE_CHECKING:
    import polars as pl

    from deciban.tables import TableFile

MOST_AHEAD = 10_000_000


def solver(model: Slices, steps: Steps, targets: Sequence[int], jointly: bool = False) -> Chain | Stepwise:
    if not len(steps.cases):
        raise DecibanError("There are no observations. Give a row for each step.")
    chain = Chain(model, steps, targets, jointly)
    return chain if chain.entries <= MOST_ENTRIES else Stepwise(model, steps, targets)


def wanted(model: Slices, targets: Names | None, shown: Sequence[int] = ()) -> list[int]:
    """The targets. By default: what carries over, and other causes that the table has no column for."""
    if names := as_names(() if targets is None else targets):
        return list(dict.fromkeys(map(model.one_step.index, names)))
    return [at for at in range(model.count) if at in model.carried or at not in (*model.leaves, *shown)]


def check_ahead(steps: object) -> None:
    if not (isinstance(steps, int | np.integer) and 0 <= steps <= MOST_AHEAD):
        raise DecibanError(
            f"Cannot look {steps!r} steps ahead. Give a whole number from 0 to {MOST_AHEAD:,}."
        )


def states_of(model: Slices, targets: Sequence[int]) -> dict[str, tuple[str, ...]]:
    return {model.first.variables[at]: model.first.nodes[at].states for at in targets}


def _is_blank(cell: object) -> bool:
    """Whether it is an empty cell, as the rows of a CSV reader or of pandas hold one."""
    return not cell.strip() if isinstance(cell, str) else str(cell) in ("nan", "<NA>")


class Tracker(Viewable):
    """Filters one sequence as it arrives, in constant memory. A step that is refused changes nothing.

    `steps` counts the steps so far, and `log_evidence` is the logarithm of all their findings' probability.
    """

    def __init__(self, model: Slices, targets: Names | None = None) -> None:
        self._model, self._targets, self._default = model, targets, wanted(model, targets)
        self._log_belief: Floats | None = None
        self.steps, self.log_evidence = 0, 0.0

    def __repr__(self) -> str:
        return f"<Tracker after {plural(self.steps, 'step')}, of log evidence {self.log_evidence:g}>"

    def to_dict(self) -> dict[str, Any]:
        return {"steps": self.steps, "log_evidence": self.log_evidence}

    def view(self) -> list[Block]:
        return [Facts([("steps", f"{self.steps:,}"), ("log evidence", number(self.log_evidence))])]

    def _run(self, steps: Steps, targets: Sequence[int]) -> tuple[Track, Floats | None]:
        if not len(steps.cases):
            arrays = [*(np.empty((0, self._model.sizes[at])) for at in targets), np.empty(0)]
            return Track(states_of(self._model, targets), arrays), self._log_belief
        arrays, last = solver(self._model, steps, targets).filter(self._log_belief)
        return Track(states_of(self._model, targets), arrays), last()

    def advance(self, steps: Steps, targets: Sequence[int]) -> Track:
        """Take steps that have been read already."""
        track, self._log_belief = self._run(steps, targets)
        self.steps += len(track)
        self.log_evidence += track.log_evidence
        return track

    def update(self, findings: Mapping[str, object] | None = None) -> dict[str, Belief]:
        """Take one step, in which {variable: state} or nothing was seen. Returns the targets' beliefs."""
        if isinstance(findings, Mapping):
            findings = {name: state for name, state in findings.items() if not _is_blank(state)}
        case = encode(self._model.one_step, findings).astype(np.int32)[None]
        step = Steps(case, np.array([not self.steps]), lambda _: f"step {self.steps:,}")
        return self.advance(step, self._default)[0]

    def extend(self, observations: Any, where: Where = "") -> Track:
        """Take a step for each row of a table."""
        from deciban.network.temporal.observations import read_observations

        steps, shown, _ = read_observations(self._model, observations, None, where, fresh=not self.steps)
        return self.advance(steps, wanted(self._model, self._targets, shown))

    def follow(self, table: "TableFile", ahead: int = 0, progress: Any = None) -> Iterator["pl.DataFrame"]:
        """A file's rows with their answers added, a batch at a time; and then so many steps `ahead`."""
        from deciban.network.temporal.observations import step_batches
        from deciban.tables import append_columns

        check_ahead(ahead)
        for batch, where in step_batches(self._model, table, progress):
            track = self.extend(batch, where)
            yield append_columns(batch, track.to_frame())
        if ahead:
            yield append_columns(batch.clear(ahead), self.predict(ahead, list(track.marginals)).to_frame())

    def predict(self, steps: int = 1, targets: Names | None = None) -> Track:
        """The coming steps, for the targets or else every variable. The tracker stays where it is."""
        check_ahead(steps)
        model, starts = self._model, np.arange(steps) + self.steps == 0
        blank = Steps(np.full((steps, model.count), -1, np.int32, order="F"), starts)
        track = self._run(blank, wanted(model, targets or model.one_step.variables))[0]
        track.step_log_evidence[:] = track.log_evidence = 0.0  # and not its rounding
        return track
