"""Why an answer is what it is, or why there is none."""

import bisect
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from deciban.belief import Belief
from deciban.errors import DecibanError

if TYPE_CHECKING:
    from deciban.network.network import Network

States = NDArray[np.int64]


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


def weigh(network: "Network", target: int, states: States, order: Sequence[int]) -> Belief:
    """A belief with a step a finding: log P(finding | the target's state, the findings before it)."""
    node = network.nodes[target]

    def log_joint(count: int) -> NDArray[np.float64]:
        # One query a state keeps the weights finite where a posterior would round to 0.
        logs = np.full(len(node.states), -math.inf)
        for state in range(len(logs)):
            case = _only(states, order[:count])
            if case[target] in (-1, state):
                case[target] = state
                logs[state] = network.engine.log_total(case)
        return logs

    logs = [log_joint(count) for count in range(len(order) + 1)]
    if logs[-1].max() == -math.inf:
        raise impossible(network, states)
    steps = []
    for variable, before, after in zip(order, logs, logs[1:], strict=False):
        step = np.subtract(after, before, out=np.zeros(len(after)), where=before > -math.inf)
        finding = network.nodes[variable]
        steps.append((f"{finding.name}={finding.states[states[variable]]}", step.tolist()))
    return Belief.from_log_scores(node.states, logs[0].tolist(), steps)
