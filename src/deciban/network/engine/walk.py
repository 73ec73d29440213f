"""The probability of each finding given those before it, from one tree.

After collecting, each bucket holds its variables' distribution given those that it shares with the next
bucket towards the root. The root is then moved to each finding's bucket in turn, so a finding costs only
the path from the one before it.
"""

import math
from collections.abc import Sequence

import numpy as np

from deciban.compiled import kernel
from deciban.network.engine.plan import ABSORB, PARENT, SIZE, SUM, make_plan, sketch
from deciban.network.engine.propagate import Maps, across_logs, log_add
from deciban.network.engine.solver import Solver
from deciban.network.engine.triangulate import Floats, Ints

_COST_OF_LOGS = 10  # of an entry, against one in plain probabilities
_MOST_MEMORY = 2**27


@kernel(inner=True)
def _move_root(source: Ints, goal: Ints, size: int, maps: Maps, work: Floats, scratch: Floats) -> None:
    """Make two neighbours agree, by their links to the `size` entries that they share."""
    new, old = scratch[:size], scratch[size : 2 * size]
    across_logs(SUM, source, maps, new, size, work)
    across_logs(SUM, goal, maps, old, size, work)
    for entry in range(size):
        new[entry] = new[entry] - old[entry] if old[entry] > -math.inf else -math.inf
    across_logs(ABSORB, goal, maps, new, size, work)


@kernel()
def _walk(
    links: Ints,
    maps: Maps,
    parents: Ints,
    message_sizes: Ints,
    findings: Ints,
    work: Floats,
    scratch: Floats,
    path: Ints,
    logs: Floats,
) -> None:
    """Fill `logs`, up to the first finding that is impossible.

    A finding is (its bucket, its variable's size, its state). A bucket has three `links`: to its message,
    from its parent to its message, and to its own variable.
    """
    root = len(parents) - 1
    for turn in range(len(findings)):
        bucket, size, state = findings[turn, 0], findings[turn, 1], findings[turn, 2]
        if size == 1:
            logs[turn] = 0.0
            continue
        goal, depth = bucket, 0
        while root != goal:  # a parent comes later than its children
            if root < goal:
                _move_root(links[3 * root], links[3 * root + 1], message_sizes[root], maps, work, scratch)
                root = parents[root]
            else:
                path[depth], goal, depth = goal, parents[goal], depth + 1
        for at in range(depth - 1, -1, -1):
            root = path[at]
            _move_root(links[3 * root + 1], links[3 * root], message_sizes[root], maps, work, scratch)
        across_logs(SUM, links[3 * bucket + 2], maps, scratch, size, work)
        total, chance = -math.inf, scratch[state]
        for entry in range(size):
            total, scratch[entry] = log_add(total, scratch[entry]), -math.inf
        if chance == -math.inf:
            return
        logs[turn], scratch[state] = chance - total, -chance
        across_logs(ABSORB, links[3 * bucket + 2], maps, scratch, size, work)


def in_turn(solver: Solver, variables: Sequence[int], cases: Ints) -> Floats | None:
    question = sketch(
        solver.singles, solver.conditionals, solver.none, solver.blank, solver.mask(variables), solver.none, 1
    )
    if question.memory > min(solver.memory_limit / 2, _MOST_MEMORY):
        return None
    plan, entries = make_plan(question, solver.memory_limit), question.buckets.entries
    largest = plan.table[:, SIZE].max()
    walking = _COST_OF_LOGS * len(cases) * (entries + largest * len(variables))
    if walking > solver.planning_cost * len(variables):
        return None
    sizes, owners = solver.singles.sizes, plan.buckets.members[plan.buckets.starts[:-1]]
    buckets, message_sizes = np.zeros(len(sizes), np.int64), plan.table[:-1, SIZE] // sizes[owners]
    buckets[owners] = np.arange(len(owners))
    tree = plan.links[len(question.used) :], plan.maps, plan.table[:, PARENT].copy(), message_sizes
    collected, scratch = solver.run_logs(plan)[1], np.empty(2 * largest)
    logs, path = np.full(cases.shape, -math.inf), np.empty(len(owners), np.int64)
    for case, own in zip(cases, logs, strict=True):
        findings = np.stack([buckets[variables], sizes[variables], case], axis=1)
        _walk(*tree, findings, collected.copy(), scratch, path, own)
    return logs
