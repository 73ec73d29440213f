"""One question for many cases, which run side by side through one plan where that pays."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from deciban.network.engine.plan import Plan, Scopes, make_plan
from deciban.network.engine.propagate import run_cases
from deciban.network.engine.solver import SAFE_TOTAL, Solver
from deciban.network.engine.triangulate import Floats
from deciban.threads import map_threads, thread_count

Plans = dict[object, Plan]

_LANES = 32  # cases side by side
_LANES_MEMORY = 2**27
_PLANS_KEPT = 8


def _plan(solver: Solver, plans: Plans, scopes: Scopes, states: NDArray[np.int32]) -> Plan | None:
    """One plan for all the cases, unless it is quicker to cut out each one's findings."""
    cases = states.shape[1]
    watched = states.max(axis=1, initial=-1) >= 0
    key = (scopes.starts.tobytes(), scopes.members.tobytes(), watched.tobytes())
    if solver.safe_total == math.inf or cases == 0:
        return None
    if plan := plans.get(key):
        return plan
    question = solver.whole(scopes, watched, min(cases / 4, 3e3))
    cost = question.buckets.entries * (1 + min(1, _LANES / cases))  # fresh pages cost one more pass
    if cost > 2 * solver.planning_cost:
        asked = question.used[scopes.factors :]
        tried = states.T[:: -(-cases // 5)].astype(np.int64, order="C")
        typical = np.mean([solver.cut(scopes, asked, case).buckets.entries for case in tried])
        if cost > 2 * (typical + solver.planning_cost):
            return None
    if question.memory > min(_LANES_MEMORY / 4, solver.memory_limit / _LANES / thread_count()):
        return None
    if len(plans) >= _PLANS_KEPT:
        plans.clear()
    plan = plans[key] = make_plan(question, solver.memory_limit)
    return plan


def blocks(
    solver: Solver, plans: Plans, cases: ArrayLike, scopes: Sequence[Sequence[int]], entries: float
) -> Iterator[tuple[slice, Floats, Floats]]:
    """For each block of cases with answers of about so many entries: its place, log totals, answers."""
    asking = solver.singles.asking(scopes, solver.memory_limit)
    states = np.ascontiguousarray(np.asarray(cases).T, np.int32)
    plan = _plan(solver, plans, asking, states)
    step = int(min(max(entries / (asking.answer_size + 1), _LANES), states.shape[1] + 1))
    for begin in range(0, max(states.shape[1], 1), step):
        block = slice(begin, begin + step)
        yield block, *_run_block(solver, asking, plan, np.ascontiguousarray(states[:, block]))


def _run_block(
    solver: Solver, scopes: Scopes, plan: Plan | None, states: NDArray[np.int32]
) -> tuple[Floats, Floats]:
    count = states.shape[1]
    totals, answers = np.zeros(count), np.empty((scopes.answer_size, count))
    if plan and count:
        loaded, lanes = solver.load(plan), min(_LANES, count, _LANES_MEMORY // (8 * plan.size))
        share = lanes * -(-count // (lanes * thread_count()))

        def run_share(begin: int) -> None:
            work, end = np.zeros((plan.size, lanes)), min(begin + share, count)
            run_cases(plan.steps, plan.links, plan.maps, loaded, states, begin, end, work, totals, answers)

        map_threads(run_share, range(0, count, share))
    log_totals = np.log(np.maximum(totals, SAFE_TOTAL)) + solver.numbers.log_scale
    asked = np.ones(len(scopes.starts) - 1 - scopes.factors, np.bool_)
    for case in np.flatnonzero(totals <= solver.safe_total):
        question = solver.cut(scopes, asked, states[:, case].astype(np.int64))
        log_totals[case], answers[:, case] = solver.answer(question)
    answers[:, log_totals == -math.inf] = 0
    return log_totals, answers
