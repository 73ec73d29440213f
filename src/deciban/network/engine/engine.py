"""The questions that can be put to a product of factors, and which plan answers each."""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from deciban.network.engine.direct import summed, tiny_joint
from deciban.network.engine.plan import (
    SIZE,
    START,
    Plan,
    Sketch,
    make_plan,
    sketch,
)
from deciban.network.engine.propagate import run
from deciban.network.engine.solver import Solver
from deciban.network.engine.triangulate import Floats, Ints, Mask
from deciban.network.engine.walk import in_turn

MEMORY_LIMIT = 4 * 2**30

_DIRECT_QUERIES = 12  # of a tiny network, which cost about as much as planning its tree
_BLOCK_ENTRIES = 2**21  # of answers that are held at once while they are summed


class Factor(NamedTuple):
    """A non-negative table with one axis for each of its (distinct) variables."""

    variables: Sequence[int]
    table: NDArray[Any]


class Engine:
    """Sums and maxima of a product of factors over variables 0, 1, … with the given numbers of states.

    Findings are `states`: an int64 array with each variable's state, or -1. Each answer comes with the
    logarithm of the total, which is log P(findings) in a Bayesian network. Where that is -inf, the
    findings are impossible and the tables mean nothing.

    With `logs`, the tables hold logarithms. With `conditional`, factor i is the distribution of variable i
    given its other variables, so that those which nothing depends on can be left out; any further
    factors are arbitrary.

    >>> engine = Engine([2, 2], [Factor([0], np.array([1.0, 3.0])), Factor([0, 1], np.eye(2) + 1)])
    >>> log_total, (second,) = engine.joints([[1]])
    >>> round(math.exp(log_total)), (second * 12).round().tolist()
    (12, [5.0, 7.0])
    """

    def __init__(
        self,
        sizes: Sequence[int],
        factors: Iterable[tuple[Sequence[int], NDArray[Any]]],
        *,
        logs: bool = False,
        conditional: bool = False,
        memory_limit: float = MEMORY_LIMIT,
    ) -> None:
        self.sizes = list(sizes)
        self.memory_limit = memory_limit
        #: Variable i's marginal is `flat[offsets[i] : offsets[i + 1]]`.
        self.offsets = [0, *accumulate(self.sizes)]
        factors = list(factors)
        self.factor_scopes = [tuple(variables) for variables, _ in factors]
        self._batch_plans: dict[object, Plan] = {}
        self._target_steps: dict[int, Ints] = {}
        self._asked = 0
        tables = [table for _, table in factors]
        self._solver = Solver(self.sizes, self.factor_scopes, tables, logs, conditional, memory_limit)

    def with_tables(self, tables: Sequence[NDArray[Any]], *, logs: bool = False) -> "Engine":
        """An engine with other numbers in the same factors, which shares this one's plans for batches."""
        other = copy.copy(self)
        other._solver = self._solver.with_tables(tables, logs)
        for name in ("_standing", "_joint"):
            vars(other).pop(name, None)
        return other

    def blank(self) -> Ints:
        """A fresh `states` array with no findings."""
        return self._solver.blank.copy()

    @cached_property
    def _joint(self) -> Floats | None:
        return tiny_joint(self._solver)

    def tree_size(self, uses: float = 1) -> float:
        """The entries of a junction tree for every marginal, searched for as if for so many uses."""
        solver = self._solver
        return solver.whole(solver.singles, solver.none, uses).buckets.entries

    @cached_property
    def _standing(self) -> tuple[Plan, Floats, Sketch] | None:
        """One loaded tree for all findings, where running it is quicker than planning for each."""
        solver = self._solver
        if solver.safe_total == math.inf:
            return None
        question = solver.whole(solver.singles, solver.all, 0)
        if solver.planning_cost / 10 < question.buckets.entries < 4 * solver.planning_cost:
            question = solver.whole(solver.singles, solver.all, 100)
        if question.buckets.entries > solver.planning_cost or question.memory > self.memory_limit:
            return None
        plan = make_plan(question, self.memory_limit)
        return plan, solver.load(plan).copy(), question

    def _steps_to(self, variable: int, question: Sketch) -> Ints:
        """The standing tree's steps that one marginal needs."""
        if variable not in self._target_steps:
            used = np.concatenate([question.used[: question.scopes.factors], self._solver.mask([variable])])
            self._target_steps[variable] = make_plan(question._replace(used=used), self.memory_limit).steps
        return self._target_steps[variable]

    def marginals(
        self, states: Ints | None = None, variables: Sequence[int] | None = None
    ) -> tuple[float, Floats]:
        """The log total, and the marginals of `variables` (by default all) at their `offsets`."""
        solver = self._solver
        if states is None:
            states = solver.blank
        self._asked += 1
        wanted = range(len(self.sizes)) if variables is None else variables
        if self._asked <= _DIRECT_QUERIES and (found := summed(self._joint, ([at] for at in wanted), states)):
            flat = np.zeros(self.offsets[-1])
            for variable, table in zip(wanted, found[1], strict=True):
                flat[self.offsets[variable] : self.offsets[variable + 1]] = table
            return found[0], flat
        if self._asked > 1 and (standing := self._standing):
            plan, work = standing[0], standing[1].copy()
            steps = (
                self._steps_to(variables[0], standing[2])
                if variables is not None and len(variables) == 1
                else plan.steps
            )
            total = run(steps, plan.links, plan.maps, solver.numbers.values, states, work)
            if total > solver.safe_total:
                return math.log(total) + solver.numbers.log_scale, work[: plan.answer_size].copy()
        return solver.answer(solver.cut(solver.singles, solver.mask(variables), states))

    def log_total(self, states: Ints | None = None) -> float:
        """The logarithm of the sum over all states that agree with the findings."""
        return self.marginals(states, ())[0]

    def _split(self, flat: Floats, scopes: Sequence[Sequence[int]]) -> list[Floats]:
        """Cut the first axis into one table a scope; a second axis, of cases, comes first in each."""
        shapes = [[self.sizes[variable] for variable in scope] for scope in scopes]
        bounds = pairwise([0, *accumulate(map(math.prod, shapes))])
        return [
            flat[begin:end].T.reshape([*flat.shape[1:], *shape])
            for (begin, end), shape in zip(bounds, shapes, strict=True)
        ]

    def joints(
        self, scopes: Sequence[Sequence[int]], states: Ints | None = None
    ) -> tuple[float, list[Floats]]:
        """The log total, and the joint distribution of each scope's variables, with an axis for each."""
        solver = self._solver
        states = solver.blank if states is None else states
        if found := summed(self._joint, scopes, states):
            return found
        asking = solver.singles.asking(scopes, self.memory_limit)
        log_total, flat = solver.answer(solver.cut(asking, np.ones(len(scopes), np.bool_), states))
        return log_total, self._split(flat, scopes)

    def in_turn(self, variables: Sequence[int], cases: Ints) -> Floats | None:
        """For each case's states of the variables, log P(each | those before it), as (case, variable).

        That is -inf from the first impossible one on. None if a query for each would be quicker.
        """
        return in_turn(self._solver, variables, cases)

    def _trace_back(
        self, plan: Plan, work: Floats, chosen: Ints, wanted: Mask, choose: Callable[[Floats], Any]
    ) -> None:
        """Choose each wanted variable's state given those eliminated after it. `chosen` may have draws."""
        starts, members = plan.buckets.starts.tolist(), plan.buckets.members.tolist()
        places, sizes = plan.table[:, START].tolist(), plan.table[:, SIZE].tolist()
        for bucket in reversed(range(len(starts) - 1)):
            variable, *others = members[starts[bucket] : starts[bucket + 1]]
            if not wanted[variable]:
                break
            column = 0 * chosen[variable]
            for other in others:
                column = column * self.sizes[other] + chosen[other]
            table = work[places[bucket] : places[bucket] + sizes[bucket]]
            chosen[variable] = choose(table.reshape(self.sizes[variable], -1)[:, column])

    def most_probable(
        self, states: Ints | None = None, variables: Sequence[int] | None = None
    ) -> tuple[float, Ints]:
        """The states of `variables` (by default all) with the largest total, and that total's logarithm.

        Other unobserved variables are summed out, and stay -1.
        """
        solver = self._solver
        late, states = solver.mask(variables), solver.blank if states is None else states
        plan = make_plan(solver.cut(solver.singles, solver.none, states, late), self.memory_limit)
        log_total, work, _ = solver.run(plan)
        chosen = np.where(late, np.maximum(states, 0), states)
        if log_total > -math.inf:
            self._trace_back(plan, work, chosen, late, np.ndarray.argmax)
        return log_total, chosen

    def draw(
        self, count: int, generator: "np.random.Generator", states: Ints | None = None
    ) -> tuple[float, Ints]:
        """The log total, and independent exact draws of every variable, as (draw, variable)."""
        solver = self._solver
        states = solver.blank if states is None else states
        question = sketch(solver.singles, 0, solver.none, states, solver.none, solver.none, 1)
        plan = make_plan(question, self.memory_limit)
        log_total, work = solver.run_logs(plan)
        chosen = np.maximum(states, 0)[:, None].repeat(count, 1)

        def at_random(logs: Floats) -> Any:
            return (logs + generator.gumbel(size=logs.shape)).argmax(axis=0)

        if log_total > -math.inf:
            self._trace_back(plan, work, chosen, solver.all, at_random)
        return log_total, chosen.T

    def batch(self, cases: ArrayLike, scopes: Sequence[Sequence[int]]) -> tuple[Floats, list[Floats]]:
        """`joints` for each row of `cases`, which is (case, variable), best as int32 in Fortran order.

        Each table has the cases as its first axis. An impossible case gets -inf and zeros.
        """
        from deciban.network.engine.batches import blocks

        ((_, log_totals, answers),) = blocks(self._solver, self._batch_plans, cases, scopes, math.inf)
        return log_totals, self._split(answers, scopes)

    def expected_counts(
        self, cases: ArrayLike, scopes: Sequence[Sequence[int]] | None = None, weights: Floats | None = None
    ) -> tuple[Floats, list[Floats]]:
        """Each case's log total, and `batch`'s tables summed over the cases; by default one a factor."""
        from deciban.network.engine.batches import blocks

        scopes = self.factor_scopes if scopes is None else scopes
        log_totals, sums = [], []
        for block, logs, answers in blocks(self._solver, self._batch_plans, cases, scopes, _BLOCK_ENTRIES):
            log_totals.append(logs)
            sums.append(answers.sum(axis=1) if weights is None else answers @ weights[block])
            sums = [np.sum(sums, axis=0)]
        return np.concatenate(log_totals), self._split(sums[0], scopes)
