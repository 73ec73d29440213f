"""Influence diagrams, solved last decision first by queries to an ordinary network.

In that network a decision is a variable, at first drawn at random and then set by its best rule. A utility
is a lottery of the same expectation, between its worst loss, nothing and its best gain. With nothing as a
prize of its own, a huge penalty on one option costs the other amounts none of their digits.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from deciban.errors import DecibanError, listing, unknown_name
from deciban.files import StrPath
from deciban.network.decisions.spec import read_diagram
from deciban.network.decisions.strategy import Stage, Strategy
from deciban.network.engine import MEMORY_LIMIT, TooLarge
from deciban.network.findings import Findings, States, encode
from deciban.network.graph import ancestors, d_connected
from deciban.network.network import Network
from deciban.network.nodes import (
    MOST_PARENTS,
    Floats,
    Node,
    check_distinct,
    fault,
    parents_first,
    table_shape,
)
from deciban.network.reasons import impossible
from deciban.views import Block, Table, Viewable

MOST_POLICY_ENTRIES = 2**22  # situations × options, for one decision
LARGEST_AMOUNT = 1e100
_TIE = 1e-13  # as a share of the utilities at stake
_LEVELS = ("loss", "nothing", "gain")


def _in_turn(nodes: Sequence[Node]) -> list[Node]:
    """The decisions in the order that the arcs require, and otherwise as they are listed."""
    parents = {node.name: node.parents for node in nodes}
    waiting = {node.name: node for node in nodes if node.kind == "decision"}
    before = {name: ancestors(parents, parents[name]) for name in waiting}
    order = []
    while waiting:
        order.append(waiting.pop(next(name for name in waiting if before[name].isdisjoint(waiting))))
    return order


@np.errstate(all="ignore")  # an amount that overflows is refused later
def _weighted(nodes: Sequence[Node]) -> list[Node]:
    """The utilities that simply add up. One whose parents are utilities holds their weights."""
    utilities = {node.name: node for node in nodes if node.kind == "utility"}
    for node in nodes:
        summed = [parent for parent in node.parents if parent in utilities]
        if summed and (node.kind != "utility" or not len(summed) == len(node.parents) == node.table.size):
            raise fault(
                f"{node.name!r} depends on the utility {summed[0]!r}. Only a weighted sum of utilities can.",
                node.line,
            )
    weights: dict[str, float] = {}
    for name in reversed(parents_first(nodes)):
        if name in utilities and utilities.keys() & utilities[name].parents:
            total, weight = utilities.pop(name), weights.get(name, 1.0)
            for parent, share in zip(total.parents, total.table.ravel().tolist(), strict=True):
                weights[parent] = weights.get(parent, 0.0) + weight * share
    return [node._replace(table=node.table * weights.get(name, 1.0)) for name, node in utilities.items()]


@np.errstate(over="ignore")  # a loss over a tiny gain, which counts as 0
def _as_chance(utility: Node, states: Mapping[str, Sequence[str]]) -> tuple[Node, Floats]:
    """A utility as a variable, and the amounts that its states stand for."""
    name, amounts = utility.name, np.ravel(utility.table)
    family = {parent: states[parent] for parent in utility.parents} | {name: _LEVELS}
    needed = math.prod(table_shape(name, utility.parents, family, utility.line)[:-1])
    if len(amounts) != needed:
        raise fault(f"{name!r} has {len(amounts):,} amounts. Its parents call for {needed:,}.", utility.line)
    least, most = float(amounts.min()), float(amounts.max())
    if not -LARGEST_AMOUNT <= least <= most <= LARGEST_AMOUNT:
        raise fault(f"{name!r} holds an amount beyond ±{LARGEST_AMOUNT:g}. Use a smaller one.", utility.line)
    loss, gain = max(-least, 0) or 1, max(most, 0) or 1
    table = np.maximum(amounts[:, None] / [-loss, math.inf, gain], 0)
    table[:, 1] = 1 - table[:, 0] - table[:, 2]
    return Node(name, _LEVELS, utility.parents, table.ravel(), "chance", utility.line), np.array(
        [-loss, 0.0, gain]
    )


def _at_random(decision: Node) -> Node:
    table = np.ones(len(decision.states)) / max(1, len(decision.states))
    return Node(decision.name, decision.states, (), table, "chance", decision.line)


class InfluenceDiagram(Viewable):
    """Chance variables, decisions, and utilities whose expected sum is to be as high as it can be.

    A decision sees what it `knows`, and remembers every earlier decision and what that saw.

    >>> diagram = InfluenceDiagram(
    ...     variables={"rain": {"probabilities": {"yes": 0.3, "no": 0.7}}},
    ...     decisions={"umbrella": {"options": ["take", "leave"]}},
    ...     utilities={"comfort": {"parents": ["umbrella", "rain"], "rows": [
    ...         {"when": {"umbrella": "take"}, "then": 80},
    ...         {"when": {"umbrella": "leave", "rain": "no"}, "then": 100}, {"otherwise": 0}]}})
    >>> strategy = diagram.solve()
    >>> strategy.choose("umbrella"), strategy.expected_utility
    ('take', 80.0)
    """

    def __init__(
        self,
        variables: Mapping[Any, Any] | Iterable[Node],
        decisions: Mapping[Any, Any] | None = None,
        utilities: Mapping[Any, Any] | None = None,
        *,
        memory_limit: float = MEMORY_LIMIT,
    ) -> None:
        typed = isinstance(variables, Mapping)
        nodes = read_diagram(variables, decisions or {}, utilities or {}) if typed else list(variables)
        if not all(isinstance(node, Node) for node in nodes):
            raise DecibanError("A diagram is built from mappings. For a file, use InfluenceDiagram.load.")
        check_distinct((node.name for node in nodes), "the variables, decisions and utilities")
        if not any(node.kind == "utility" for node in nodes):
            raise DecibanError(
                "It has no utilities, so there is nothing to decide by. Add some, or to choose a test in a "
                "plain network use `deciban network next`."
            )
        states = {node.name: node.states for node in nodes}
        for node in nodes:
            for parent in node.parents:
                if parent not in states:
                    raise fault(unknown_name("variable", parent, states, f"for {node.name!r}"), node.line)
        scaled = [_as_chance(node, states) for node in _weighted(nodes)]
        self.nodes, self._decisions = tuple(nodes), _in_turn(nodes)
        self.decisions = tuple(node.name for node in self._decisions)
        self._amounts = {node.name: amounts for node, amounts in scaled}
        others = [
            _at_random(node) if node.kind == "decision" else node for node in nodes if node.kind != "utility"
        ]
        #: The network in which every decision is made at random.
        self.network = Network([*others, *(node for node, _ in scaled)], memory_limit=memory_limit)

    @classmethod
    def load(cls, path: StrPath, *, memory_limit: float = MEMORY_LIMIT) -> "InfluenceDiagram":
        """Read YAML, XMLBIF, GeNIe XDSL or Hugin NET, gzipped or not."""
        from deciban.network.formats import naming_the_file, read_nodes

        with naming_the_file(path):
            return cls(read_nodes(path)[0], memory_limit=memory_limit)

    def __repr__(self) -> str:
        return f"<InfluenceDiagram that decides {listing(self.decisions) or 'nothing'}>"

    def to_dict(self) -> dict[str, Any]:
        return {
            node.name: {"kind": node.kind, "states": list(node.states), "parents": list(node.parents)}
            for node in self.nodes
        }

    def view(self) -> list[Block]:
        rows = [
            (node.name, node.kind, ", ".join(node.states), ", ".join(node.parents)) for node in self.nodes
        ]
        return [Table(["node", "kind", "states", "parents"], rows, align="llll")]

    def _check_findings(self, given: Sequence[str]) -> None:
        for name in given:
            if name in self._amounts:
                raise DecibanError(f"{name!r} is a utility. Give findings on variables and decisions.")
            causes = ancestors(self.network.parents, [name]).difference(given)
            if undecided := [decision for decision in self.decisions if decision in causes]:
                raise DecibanError(
                    f"{name!r} cannot be known before {listing(undecided)} is decided. Give that as well."
                )

    def _stage(self, network: Network, states: States, decision: str, known: set[str]) -> Stage:
        """The best option in each situation, where later decisions already follow their rules."""
        descendants = ancestors(network.children, [decision])
        affected = [name for name in self._amounts if name in descendants]
        requisite = known.intersection(d_connected(network.parents, network.children, affected, known)) - {
            decision
        }
        scope = [at for at in sorted(map(network.index, requisite)) if states[at] < 0]
        nodes = [network.nodes[at] for at in (*scope, network.index(decision))]
        if math.prod(len(node.states) for node in nodes) > MOST_POLICY_ENTRIES or len(scope) > MOST_PARENTS:
            raise DecibanError(
                f"The policy for {decision!r} depends on {len(scope)} variables, and is past the limit of "
                f"{MOST_POLICY_ENTRIES:,} entries. Let it know fewer, or give some of them as findings."
            )
        family = [*scope, network.index(decision)]
        asked = [scope, *([*family, network.index(name)] for name in affected)]
        _, (chances, *joints) = network.engine.joints(asked, states)
        utilities, stakes = np.zeros((2, *(len(node.states) for node in nodes)))
        for name, joint in zip(affected, joints, strict=True):
            totals = joint.sum(axis=-1, keepdims=True)
            levels = joint / np.where(totals > 0, totals, 1)
            utilities += levels @ self._amounts[name]
            stakes += levels @ abs(self._amounts[name])
        good = utilities + _TIE * stakes >= (utilities - _TIE * stakes).max(axis=-1, keepdims=True)
        best = np.asarray(good.argmax(axis=-1))
        return Stage(nodes[-1], tuple(nodes[:-1]), best, utilities, np.asarray(chances > 0), chances)

    def _solve(self, states: States) -> Strategy:
        network = self.network
        given = [network.variables[at] for at in np.flatnonzero(states >= 0)]
        self._check_findings(given)
        if given and network.engine.log_total(states) == -math.inf:
            raise impossible(network, states)
        stages: list[Stage] = []
        for turn, decision in reversed(list(enumerate(self._decisions))):
            if decision.name in given:
                continue
            seen = {name for node in self._decisions[: turn + 1] for name in (node.name, *node.parents)}
            stage = self._stage(network, states, decision.name, seen.union(given))
            table = np.equal.outer(stage.best, np.arange(len(decision.states))).astype(np.float64)
            rule = stage.decision._replace(parents=tuple(node.name for node in stage.known), table=table)
            network = network.with_checked([rule if at.name == rule.name else at for at in network.nodes])
            stages.insert(0, stage)
        scopes = [[network.index(node.name) for node in stage.known] for stage in stages]
        _, tables = network.engine.joints(scopes + [[network.index(name)] for name in self._amounts], states)
        stages = [stage._replace(chances=table) for stage, table in zip(stages, tables, strict=False)]
        shares = {
            name: float(levels @ amounts)
            for (name, amounts), levels in zip(self._amounts.items(), tables[len(stages) :], strict=True)
        }
        return Strategy(stages, shares, self._notes())

    def _notes(self) -> list[str]:
        parents = {node.name: node.parents for node in self.nodes}
        return [
            f"No arc orders {first!r} and {second!r}, so they are decided as they are listed."
            for first, second in pairwise(self.decisions)
            if first not in ancestors(parents, [second])
        ]

    def solve(self, given: Findings = None) -> Strategy:
        """The best policy. `given` holds decisions already made, and findings known from the start."""
        try:
            return self._solve(encode(self.network, given))
        except TooLarge as error:
            raise DecibanError(
                f"Solving this needs about {error.needed / 2**30:.3g} GiB of memory, and the limit is "
                f"{error.limit / 2**30:.3g} GiB. Raise the limit, or let the decisions know less."
            ) from None
