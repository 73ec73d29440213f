"""Why an answer is what it is, or why there is none."""

import bisect
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from deciban.belief import Belief
from deciban.errors import DecibanError
from deciban.network.findings import States
from deciban.network.nodes import Floats

if TYPE_CHECKING:
    from deciban.network.network import Network

_FEW_FINDINGS = 12  # for which a query each is quicker than a tree of their own
_FEW_COMBINATIONS = 32  # whose joint table is quicker than a second query for their best
_FAINT = 1e-80  # a posterior below it may have lost digits to underflow


class ImpossibleEvidence(DecibanError):
    """Findings of probability zero. Without any one of those in `conflict`, the rest of them can happen."""

    def __init__(self, conflict: dict[str, str], where: str = "") -> None:
        super().__init__(conflict, where)
        self.conflict, self.where = conflict, where

    def __str__(self) -> str:
        findings = " and ".join(f"{name}={state}" for name, state in self.conflict.items())
        verb = "cannot happen together" if len(self.conflict) > 1 else "cannot happen"
        return (
            f"The evidence{self.where} is impossible: {findings} {verb} in this network. "
            "Correct a finding, or the zeros in the tables."
        )


def _only(states: States, variables: Sequence[int]) -> States:
    some = np.full_like(states, -1)
    some[list(variables)] = states[list(variables)]
    return some


def impossible(network: "Network", states: States, where: str = "") -> ImpossibleEvidence:
    """Find a minimal conflict: the finding that first makes a prefix impossible belongs to one."""
    conflict: list[int] = []
    suspects = np.flatnonzero(states >= 0).tolist()

    def clashes(count: int) -> bool:
        return network.engine.log_total(_only(states, conflict + suspects[:count])) == -math.inf

    while count := bisect.bisect_left(range(len(suspects)), True, key=clashes):
        conflict.insert(0, suspects[count - 1])
        suspects = suspects[: count - 1]
    named = {network.variables[at]: network.nodes[at].states[states[at]] for at in conflict}
    return ImpossibleEvidence(named, where)


def likeliest(network: "Network", states: States, wanted: Sequence[int]) -> tuple[float, float, list[int]]:
    """log P(findings), and the log posterior and the states of the wanted variables' best combination."""
    engine = network.engine
    is_few = len(wanted) < 6 and math.prod(engine.sizes[at] for at in wanted) <= _FEW_COMBINATIONS
    log_evidence, tables = engine.joints([wanted], states) if is_few else (engine.log_total(states), [])
    if log_evidence == -math.inf:
        raise impossible(network, states)
    if is_few:
        place = np.unravel_index(tables[0].argmax(), tables[0].shape)
        return log_evidence, min(0.0, math.log(tables[0][place])), list(map(int, place))
    log_best, best = engine.most_probable(states, wanted)
    return log_evidence, min(0.0, log_best - log_evidence), best[wanted].tolist()


def _one_by_one(network: "Network", target: int, states: States, order: Sequence[int]) -> Floats:
    """`Engine.in_turn` by a query for each finding, in which those so far are cut out of the graph."""
    engine = network.engine
    span = slice(*engine.offsets[target : target + 2])
    joint = np.full((len(order) + 2, span.stop - span.start), -math.inf)
    joint[0] = 0
    for count, (before, logs) in enumerate(pairwise(joint)):
        case = _only(states, order[:count])
        log_total, flat = engine.marginals(case, [target])
        if log_total == -math.inf:
            break
        logs[:] = log_total + np.log(np.maximum(flat[span], _FAINT))
        for state in np.flatnonzero(flat[span] <= _FAINT):
            is_open = before[state] > -math.inf and target not in order[:count]
            case[target] = state
            logs[state] = engine.log_total(case) if is_open else -math.inf
    steps: Floats = np.subtract(joint[1:], joint[:-1], out=joint[1:].copy(), where=joint[:-1] > -math.inf)
    return steps.T


def weigh(network: "Network", target: int, states: States, order: Sequence[int]) -> Belief:
    """A belief with a step a finding: log P(finding | the target's state, the findings before it)."""
    node, variables = network.nodes[target], [target, *order]
    cases = states[variables][None].repeat(len(node.states), axis=0)
    cases[:, 0] = np.arange(len(cases))
    logs = network.engine.in_turn(variables, cases) if len(order) > _FEW_FINDINGS else None
    logs = _one_by_one(network, target, states, order) if logs is None else logs
    if logs[:, -1].max() == -math.inf:
        raise impossible(network, states)
    weights = np.where(logs[:, :-1] > -math.inf, logs[:, 1:], 0).T.tolist()
    names = [f"{network.variables[at]}={network.nodes[at].states[states[at]]}" for at in order]
    return Belief.from_log_scores(node.states, logs[:, 0].tolist(), list(zip(names, weights, strict=True)))
