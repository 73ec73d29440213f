"""The questions that can be put to a product of factors, and which plan answers each."""

import copy
import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from deciban.network.engine.numbers import Numbers
from deciban.network.engine.plan import (
    PARENT,
    SIZE,
    START,
    Plan,
    Scopes,
    Sketch,
    make_plan,
    sketch,
    with_singles,
)
from deciban.network.engine.propagate import run, run_cases, run_logs
from deciban.network.engine.triangulate import Floats, Ints, Mask
from deciban.network.engine.walk import walk
from deciban.threads import map_threads, thread_count

MEMORY_LIMIT = 4 * 2**30

_SAFE_TOTAL = 1e-200  # above it, nothing that underflowed can have mattered
_FEW_CELLS, _FEW_FACTORS = 1024, 24  # of a joint table that is quicker to write out than to plan for
_COST_OF_LOGS = 10  # of an entry, against one in plain probabilities
_LANES = 32  # cases side by side
_LANES_MEMORY = 2**27
_BLOCK_ENTRIES = 2**21  # of answers that are held at once while they are summed
_PLANS_KEPT = 8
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


class Factor(NamedTuple):
    """A non-negative table with one axis for each of its (distinct) variables."""

    variables: Sequence[int]
    table: NDArray[Any]


def product(tables: Sequence[NDArray[Any]], scopes: Sequence[Sequence[int]], variables: int) -> Floats:
    """The factors multiplied out, with an axis for each variable."""
    operands: list[Any] = [part for pair in zip(tables, scopes, strict=True) for part in pair]
    return np.asarray(np.einsum(*operands, range(variables), order="C"))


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
        self._conditionals = len(sizes) if conditional else 0
        # A variable that no factor mentions still counts in the total.
        self._idle = [] if conditional else sorted(set(range(len(sizes))).difference(*self.factor_scopes))
        self._blank = np.full(len(sizes), -1, np.int64)
        self._all, self._none = self._blank < 0, self._blank > 0
        # What underflows is multiplied by at most one in a Bayesian network, and else by at most the
        # number of joint states.
        spread = 0.0 if conditional else sum(map(math.log, sizes))
        self._safe_total = _SAFE_TOTAL * math.exp(spread) if spread < 400 else math.inf
        # Planning afresh costs about as much as running a tree with this many entries.
        self._planning_cost = 24_000 + 200 * len(sizes)
        self._batch_plans: dict[object, Plan] = {}
        self._target_steps: dict[int, Ints] = {}
        self._asked = 0
        self._numbers = self._padded([table for _, table in factors], logs)

    def _padded(self, tables: Sequence[NDArray[Any]], logs: bool) -> Numbers:
        ones = [np.full(self.sizes[variable], 0.0 if logs else 1.0) for variable in self._idle]
        return Numbers([*tables, *ones], logs, self._conditionals)

    @cached_property
    def _singles(self) -> Scopes:
        scopes = [*self.factor_scopes, *((variable,) for variable in self._idle)]
        return with_singles(self.sizes, scopes, [table.size for table in self._numbers.tables])

    def with_tables(self, tables: Sequence[NDArray[Any]], *, logs: bool = False) -> "Engine":
        """An engine with other numbers in the same factors, which shares this one's plans for batches."""
        other = copy.copy(self)
        other._singles, other._numbers = self._singles, self._padded(tables, logs)
        for name in ("_standing", "_joint"):
            vars(other).pop(name, None)
        return other

    def blank(self) -> Ints:
        """A fresh `states` array with no findings."""
        return self._blank.copy()

    def _mask(self, variables: Sequence[int] | None) -> Mask:
        if variables is None:
            return self._all
        mask = self._none.copy()
        mask[list(variables)] = True
        return mask

    def _cut(self, scopes: Scopes, asked: Mask, states: Ints, late: Mask | None = None) -> Sketch:
        """A question for one case, with its findings cut out of the graph."""
        late = self._none if late is None else late
        return sketch(scopes, self._conditionals, asked, states, self._none, late, 1)

    def _whole(self, scopes: Scopes, watched: Mask, uses: float) -> Sketch:
        """A question for any findings on the watched variables."""
        asked = np.ones(len(scopes.starts) - 1 - scopes.factors, np.bool_)
        return sketch(scopes, self._conditionals, asked, self._blank, watched, self._none, uses)

    def _load(self, plan: Plan) -> Floats:
        work = _workspace(plan.size)
        run(plan.loads, plan.links, plan.maps, self._numbers.values, self._blank, work)
        return work

    def _run_logs(self, plan: Plan) -> tuple[float, Floats]:
        work = np.zeros(plan.size)
        run_logs(plan.loads, plan.links, plan.maps, self._numbers.log_values, work)
        return run_logs(
            plan.steps, plan.links, plan.maps, self._numbers.log_values, work
        ) + self._numbers.log_scale, work

    def _run(self, plan: Plan) -> tuple[float, Floats, bool]:
        """The log total, the workspace, and whether that had to hold logarithms."""
        if self._safe_total < math.inf:
            work = self._load(plan)
            total = run(plan.steps, plan.links, plan.maps, self._numbers.values, self._blank, work)
            if total > self._safe_total:
                return math.log(total) + self._numbers.log_scale, work, False
            del work
        return *self._run_logs(plan), True

    def _answer(self, question: Sketch) -> tuple[float, Floats]:
        plan = make_plan(question, self.memory_limit)
        log_total, work, in_logs = self._run(plan)
        answers = work[: plan.answer_size]
        return log_total, np.exp(np.minimum(answers, 0)) if in_logs else answers.copy()

    @cached_property
    def _joint(self) -> Floats | None:
        """The full joint table of a tiny Bayesian network."""
        if not (
            0 < self._conditionals == len(self.factor_scopes) <= _FEW_FACTORS and self._numbers.are_plain
        ):
            return None
        if math.prod(self.sizes) > min(_FEW_CELLS, self.memory_limit / 16):
            return None
        return product(self._numbers.tables, self.factor_scopes, len(self.sizes))

    def _enumerated(self, scopes: Iterable[Sequence[int]], states: Ints) -> tuple[float, list[Floats]] | None:
        """`joints` with no plan and no compiled code, if the network is tiny and nothing underflowed."""
        if (joint := self._joint) is None:
            return None
        agreeing = tuple([slice(None) if state < 0 else state for state in states.tolist()])
        if not (total := float(joint[agreeing].sum())) > self._safe_total:
            return None
        posterior, axes = np.zeros(joint.shape), list(range(joint.ndim))
        posterior[agreeing] = joint[agreeing]
        tables = [np.einsum(posterior, axes, list(scope)) for scope in scopes]
        # Each by its own sum, so that what is certain comes out as exactly 1.
        return math.log(total), [table / table.sum() for table in tables]

    def tree_size(self, uses: float = 1) -> float:
        """The entries of a junction tree for every marginal, searched for as if for so many uses."""
        return self._whole(self._singles, self._none, uses).buckets.entries

    @cached_property
    def _standing(self) -> tuple[Plan, Floats, Sketch] | None:
        """One loaded tree for all findings, where running it is quicker than planning for each."""
        if self._safe_total == math.inf:
            return None
        question = self._whole(self._singles, self._all, 0)
        if self._planning_cost / 10 < question.buckets.entries < 4 * self._planning_cost:
            question = self._whole(self._singles, self._all, 100)
        if question.buckets.entries > self._planning_cost or question.memory > self.memory_limit:
            return None
        plan = make_plan(question, self.memory_limit)
        return plan, self._load(plan).copy(), question

    def _steps_to(self, variable: int, question: Sketch) -> Ints:
        """The standing tree's steps that one marginal needs."""
        if variable not in self._target_steps:
            used = np.concatenate([question.used[: question.scopes.factors], self._mask([variable])])
            self._target_steps[variable] = make_plan(question._replace(used=used), self.memory_limit).steps
        return self._target_steps[variable]

    def marginals(
        self, states: Ints | None = None, variables: Sequence[int] | None = None
    ) -> tuple[float, Floats]:
        """The log total, and the marginals of `variables` (by default all) at their `offsets`."""
        if states is None:
            states = self._blank
        self._asked += 1
        wanted = range(len(self.sizes)) if variables is None else variables
        if self._asked == 1 and (found := self._enumerated(([at] for at in wanted), states)):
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
            total = run(steps, plan.links, plan.maps, self._numbers.values, states, work)
            if total > self._safe_total:
                return math.log(total) + self._numbers.log_scale, work[: plan.answer_size].copy()
        return self._answer(self._cut(self._singles, self._mask(variables), states))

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
        states = self._blank if states is None else states
        if found := self._enumerated(scopes, states):
            return found
        asking = self._singles.asking(scopes, self.memory_limit)
        log_total, flat = self._answer(self._cut(asking, np.ones(len(scopes), np.bool_), states))
        return log_total, self._split(flat, scopes)

    def in_turn(self, variables: Sequence[int], cases: Ints) -> Floats | None:
        """For each case's states of the variables, log P(each | those before it), as (case, variable).

        That is -inf from the first impossible one on. None if a query for each would be quicker.
        """
        question = sketch(
            self._singles, self._conditionals, self._none, self._blank, self._mask(variables), self._none, 1
        )
        if question.memory > min(self.memory_limit / 2, _LANES_MEMORY):
            return None
        plan, entries = make_plan(question, self.memory_limit), question.buckets.entries
        largest = plan.table[:, SIZE].max()
        walking = _COST_OF_LOGS * len(cases) * (entries + largest * len(variables))
        if walking > self._planning_cost * len(variables):
            return None
        sizes, owners = self._singles.sizes, plan.buckets.members[plan.buckets.starts[:-1]]
        buckets, message_sizes = np.zeros(len(sizes), np.int64), plan.table[:-1, SIZE] // sizes[owners]
        buckets[owners] = np.arange(len(owners))
        tree = plan.links[len(question.used) :], plan.maps, plan.table[:, PARENT].copy(), message_sizes
        collected, scratch = self._run_logs(plan)[1], np.empty(2 * largest)
        logs, path = np.full(cases.shape, -math.inf), np.empty(len(owners), np.int64)
        for case, own in zip(cases, logs, strict=True):
            findings = np.stack([buckets[variables], sizes[variables], case], axis=1)
            walk(*tree, findings, collected.copy(), scratch, path, own)
        return logs

    def _trace_back(
        self, plan: Plan, work: Floats, chosen: Ints, wanted: Mask, choose: Callable[[Floats], Any]
    ) -> None:
        """Choose each wanted variable's state given those eliminated after it, in (variable, draw) or not."""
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
        late, states = self._mask(variables), self._blank if states is None else states
        plan = make_plan(self._cut(self._singles, self._none, states, late), self.memory_limit)
        log_total, work, _ = self._run(plan)
        chosen = np.where(late, np.maximum(states, 0), states)
        if log_total > -math.inf:
            self._trace_back(plan, work, chosen, late, np.ndarray.argmax)
        return log_total, chosen

    def draw(
        self, count: int, generator: "np.random.Generator", states: Ints | None = None
    ) -> tuple[float, Ints]:
        """The log total, and independent exact draws of every variable, as (draw, variable)."""
        states = self._blank if states is None else states
        plan = make_plan(
            sketch(self._singles, 0, self._none, states, self._none, self._none, 1), self.memory_limit
        )
        log_total, work = self._run_logs(plan)
        chosen = np.maximum(states, 0)[:, None].repeat(count, 1)
        if log_total > -math.inf:
            self._trace_back(
                plan,
                work,
                chosen,
                self._all,
                lambda logs: (logs + generator.gumbel(size=logs.shape)).argmax(0),
            )
        return log_total, chosen.T

    def _batch_plan(self, scopes: Scopes, states: NDArray[np.int32]) -> Plan | None:
        """One plan for all the cases, unless it is quicker to cut out each one's findings."""
        cases = states.shape[1]
        watched = states.max(axis=1, initial=-1) >= 0
        key = (scopes.starts.tobytes(), scopes.members.tobytes(), watched.tobytes())
        if self._safe_total == math.inf or cases == 0:
            return None
        if plan := self._batch_plans.get(key):
            return plan
        question = self._whole(scopes, watched, min(cases / 4, 3e3))
        if question.buckets.entries > 2 * self._planning_cost:
            asked = question.used[scopes.factors :]
            tried = states.T[:: -(-cases // 5)].astype(np.int64, order="C")
            typical = np.mean([self._cut(scopes, asked, case).buckets.entries for case in tried])
            if question.buckets.entries > 2 * (typical + self._planning_cost):
                return None
        if question.memory > min(_LANES_MEMORY / 4, self.memory_limit / _LANES / thread_count()):
            return None
        if len(self._batch_plans) >= _PLANS_KEPT:
            self._batch_plans.clear()
        plan = self._batch_plans[key] = make_plan(question, self.memory_limit)
        return plan

    def _blocks(
        self, cases: ArrayLike, scopes: Sequence[Sequence[int]], entries: float
    ) -> Iterator[tuple[slice, Floats, Floats]]:
        """For each block of cases with answers of about so many entries: its place, log totals, answers."""
        asking = self._singles.asking(scopes, self.memory_limit)
        states = np.ascontiguousarray(np.asarray(cases).T, np.int32)
        plan = self._batch_plan(asking, states)
        step = int(min(max(entries / (asking.answer_size + 1), _LANES), states.shape[1] + 1))
        for begin in range(0, max(states.shape[1], 1), step):
            block = slice(begin, begin + step)
            yield block, *self._run_block(asking, plan, np.ascontiguousarray(states[:, block]))

    def _run_block(
        self, scopes: Scopes, plan: Plan | None, states: NDArray[np.int32]
    ) -> tuple[Floats, Floats]:
        count = states.shape[1]
        totals, answers = np.zeros(count), np.empty((scopes.answer_size, count))
        if plan:
            loaded, lanes = self._load(plan), min(_LANES, _LANES_MEMORY // (8 * plan.size))
            share = lanes * -(-count // (lanes * thread_count()))

            def run_share(begin: int) -> None:
                work, end = np.zeros((plan.size, lanes)), min(begin + share, count)
                run_cases(
                    plan.steps, plan.links, plan.maps, loaded, states, begin, end, work, totals, answers
                )

            map_threads(run_share, range(0, count, share))
        log_totals = np.log(np.maximum(totals, _SAFE_TOTAL)) + self._numbers.log_scale
        asked = np.ones(len(scopes.starts) - 1 - scopes.factors, np.bool_)
        for case in np.flatnonzero(totals <= self._safe_total):
            question = self._cut(scopes, asked, states[:, case].astype(np.int64))
            log_totals[case], answers[:, case] = self._answer(question)
        answers[:, log_totals == -math.inf] = 0
        return log_totals, answers

    def batch(self, cases: ArrayLike, scopes: Sequence[Sequence[int]]) -> tuple[Floats, list[Floats]]:
        """`joints` for each row of `cases`, which is (case, variable), best as int32 in Fortran order.

        Each table has the cases as its first axis. An impossible case gets -inf and zeros.
        """
        ((_, log_totals, answers),) = self._blocks(cases, scopes, math.inf)
        return log_totals, self._split(answers, scopes)

    def expected_counts(
        self, cases: ArrayLike, scopes: Sequence[Sequence[int]] | None = None, weights: Floats | None = None
    ) -> tuple[Floats, list[Floats]]:
        """Each case's log total, and `batch`'s tables summed over the cases; by default one a factor."""
        scopes = self.factor_scopes if scopes is None else scopes
        log_totals, sums = [], []
        for block, logs, answers in self._blocks(cases, scopes, _BLOCK_ENTRIES):
            log_totals.append(logs)
            sums.append(answers.sum(axis=1) if weights is None else answers @ weights[block])
            sums = [np.sum(sums, axis=0)]
        return np.concatenate(log_totals), self._split(sums[0], scopes)
