"""Why an answer is what it is, or why there is none."""

import bisect
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from deciban.belief import Belief
from deciban.errors import DecibanError
from deciban.network.findings import States
from deciban.network.nodes import Floats

if TYPE_CHECKING:
    from deciban.network.network import Network

_FEW_FINDINGS = 6  # for which a query each is quicker than a tree of their own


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


def _one_by_one(network: "Network", variables: Sequence[int], cases: States) -> Floats:
    """`Engine.in_turn` by a query for each entry, in which the findings so far are cut out of the graph."""
    logs = np.full(cases.shape, -math.inf)
    for case, own in zip(cases.tolist(), logs, strict=True):
        so_far, before = network.engine.blank(), 0.0
        for turn, (variable, state) in enumerate(zip(variables, case, strict=True)):
            if so_far[variable] not in (-1, state) or before == -math.inf:
                break
            so_far[variable] = state
            after = network.engine.log_total(so_far)
            own[turn], before = after - before, after
    return logs


def weigh(network: "Network", target: int, states: States, order: Sequence[int]) -> Belief:
    """A belief with a step a finding: log P(finding | the target's state, the findings before it)."""
    node, variables = network.nodes[target], [target, *order]
    # A case for each state keeps the weights finite where a posterior would round to 0.
    cases = states[variables][None].repeat(len(node.states), axis=0)
    cases[:, 0] = np.arange(len(cases))
    logs = network.engine.in_turn(variables, cases) if len(order) > _FEW_FINDINGS else None
    logs = _one_by_one(network, variables, cases) if logs is None else logs
    if logs[:, -1].max() == -math.inf:
        raise impossible(network, states)
    weights = np.where(logs[:, :-1] > -math.inf, logs[:, 1:], 0).T.tolist()
    names = [f"{network.variables[at]}={network.nodes[at].states[states[at]]}" for at in order]
    return Belief.from_log_scores(node.states, logs[:, 0].tolist(), list(zip(names, weights, strict=True)))
