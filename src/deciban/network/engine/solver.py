"""From a question about some factors to its plan, and from the plan to numbers."""

import copy
import math
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deciban.network.engine.numbers import Numbers
from deciban.network.engine.plan import Plan, Scopes, Sketch, make_plan, sketch, with_singles
from deciban.network.engine.propagate import run, run_logs
from deciban.network.engine.triangulate import Floats, Ints, Mask

SAFE_TOTAL = 1e-200  # above it, nothing that underflowed can have mattered

_ENTRIES_KEPT = 2**23  # of a thread's workspace, between queries

_kept = threading.local()


def _workspace(size: int) -> Floats:
    """Ones, valid until this thread's next query. Fresh pages would cost more than the sums done in them."""
    if size > _ENTRIES_KEPT:
        return np.ones(size)
    if len(getattr(_kept, "work", ())) < size:
        _kept.work = np.empty(size)
    work: Floats = _kept.work[:size]
    work.fill(1)
    return work


class Solver:
    """What all kinds of question share. `Engine` explains the arguments."""

    def __init__(
        self,
        sizes: list[int],
        scopes: list[tuple[int, ...]],
        tables: Sequence[NDArray[Any]],
        logs: bool,
        conditional: bool,
        memory_limit: float,
    ) -> None:
        self.sizes, self.scopes, self.memory_limit = sizes, scopes, memory_limit
        self.conditionals = len(sizes) if conditional else 0
        # A variable that no factor mentions still counts in the total.
        self._idle = [] if conditional else sorted(set(range(len(sizes))).difference(*scopes))
        self.blank = np.full(len(sizes), -1, np.int64)
        self.all, self.none = self.blank < 0, self.blank > 0
        self.numbers = self._padded(tables, logs)
        # What underflows is multiplied by at most one in a Bayesian network, and else by at most the
        # number of joint states.
        spread = 0.0 if conditional else sum(map(math.log, sizes))
        self.safe_total = SAFE_TOTAL * math.exp(spread) if spread < 400 else math.inf
        # Planning afresh costs about as much as running a tree with this many entries.
        self.planning_cost = 24_000 + 200 * len(sizes)

    def _padded(self, tables: Sequence[NDArray[Any]], logs: bool) -> Numbers:
        ones = [np.full(self.sizes[variable], 0.0 if logs else 1.0) for variable in self._idle]
        return Numbers([*tables, *ones], logs, self.conditionals)

    @cached_property
    def singles(self) -> Scopes:
        scopes = [*self.scopes, *((variable,) for variable in self._idle)]
        return with_singles(self.sizes, scopes, [table.size for table in self.numbers.tables])

    def with_tables(self, tables: Sequence[NDArray[Any]], logs: bool) -> "Solver":
        other = copy.copy(self)
        other.singles, other.numbers = self.singles, self._padded(tables, logs)
        return other

    def mask(self, variables: Sequence[int] | None) -> Mask:
        if variables is None:
            return self.all
        mask = self.none.copy()
        mask[list(variables)] = True
        return mask

    def cut(self, scopes: Scopes, asked: Mask, states: Ints, late: Mask | None = None) -> Sketch:
        """A question for one case, with its findings cut out of the graph."""
        late = self.none if late is None else late
        return sketch(scopes, self.conditionals, asked, states, self.none, late, 1)

    def whole(self, scopes: Scopes, watched: Mask, uses: float) -> Sketch:
        """A question for any findings on the watched variables."""
        asked = np.ones(len(scopes.starts) - 1 - scopes.factors, np.bool_)
        return sketch(scopes, self.conditionals, asked, self.blank, watched, self.none, uses)

    def load(self, plan: Plan) -> Floats:
        work = _workspace(plan.size)
        run(plan.loads, plan.links, plan.maps, self.numbers.values, self.blank, work)
        return work

    def run_logs(self, plan: Plan) -> tuple[float, Floats]:
        work = np.zeros(plan.size)
        run_logs(plan.loads, plan.links, plan.maps, self.numbers.log_values, work)
        return run_logs(
            plan.steps, plan.links, plan.maps, self.numbers.log_values, work
        ) + self.numbers.log_scale, work

    def run(self, plan: Plan) -> tuple[float, Floats, bool]:
        """The log total, the workspace, and whether that had to hold logarithms."""
        if self.safe_total < math.inf:
            work = self.load(plan)
            total = run(plan.steps, plan.links, plan.maps, self.numbers.values, self.blank, work)
            if total > self.safe_total:
                return math.log(total) + self.numbers.log_scale, work, False
            del work
        return *self.run_logs(plan), True

    def answer(self, question: Sketch) -> tuple[float, Floats]:
        plan = make_plan(question, self.memory_limit)
        log_total, work, in_logs = self.run(plan)
        answers = work[: plan.answer_size]
        return log_total, np.exp(np.minimum(answers, 0)) if in_logs else answers.copy()
