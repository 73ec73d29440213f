"""A dynamic network as two ordinary ones, and observations as they take them."""

import copy
import math
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deciban.errors import DecibanError
from deciban.network.network import Network
from deciban.network.nodes import Floats, Node, check_distinct, fault
from deciban.network.reasons import ImpossibleEvidence
from deciban.network.temporal.spec import previous
from deciban.tables.names import Where, row_name

Codes = NDArray[np.int32]

MOST_CARRIED, MOST_STATES = 24, 2**24


class Steps(NamedTuple):
    """Observations in order of time."""

    cases: Codes  # (step, variable), with -1 for a blank
    starts: NDArray[np.bool_]  # where a sequence begins
    where: Where = ""


class Readings(NamedTuple):
    """All the sensors' likelihoods in one table. Before each sensor's rows is one of ones, for a blank."""

    likelihoods: Floats
    logs: Floats
    log_least: float  # of the smallest product above 0 that they can make


class ImpossibleStep(ImpossibleEvidence):
    """A step's findings, which are its `conflict`, cannot follow those before it."""

    def __str__(self) -> str:
        findings = " and ".join(f"{name}={state}" for name, state in self.conflict.items())
        return (
            f"The evidence{self.where} is impossible: {findings} cannot happen after the steps before it. "
            "Correct a finding, or the zeros in the tables."
        )


def log(values: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(values)


def log_least(values: Floats) -> float:
    return math.log(values.min(where=values > 0, initial=1))


class Slices:
    """The networks of the `first` step and of each `later` one, which number their variables alike.

    A step's own variables come first. After them come, uniform and parentless, the values one step earlier
    of those that are `carried` over. All that the past says is in their joint distribution: the belief.
    """

    def __init__(self, nodes: Sequence[Node], memory_limit: float) -> None:
        own = [node for node in nodes if node.kind != "transition"]
        changed = [node._replace(kind="chance") for node in nodes if node.kind == "transition"]
        check_distinct((node.name for node in changed), "the transitions")
        states = {node.name: tuple(node.states) for node in own}
        for node in changed:
            if tuple(node.states) != states.get(node.name):
                raise fault(f"The transition of {node.name!r} has other states. Leave them out.", node.line)
        remembered = {parent for node in changed for parent in node.parents}
        self.carried = [at for at, node in enumerate(own) if previous(node.name) in remembered]
        past = [
            Node(previous(node.name), node.states, (), np.ones(len(node.states)) / max(1, len(node.states)))
            for node in (own[at] for at in self.carried)
        ]
        replacements = {node.name: node for node in changed}
        self.first = Network([*own, *past], memory_limit=memory_limit)
        if not past:
            raise DecibanError(
                "Nothing in it depends on the step before. Under `transitions`, give a variable a parent "
                f"such as {previous(own[0].name)!r}."
            )
        self.later = Network([replacements.get(n.name, n) for n in (*own, *past)], memory_limit=memory_limit)
        self.memory_limit, self.count = memory_limit, len(own)
        self.changed = [at for at, node in enumerate(own) if node.name in replacements]
        self.past = list(range(len(own), len(own) + len(past)))
        self.sizes = [len(node.states) for node in self.first.nodes]
        self.shape = [self.sizes[at] for at in self.carried]
        self.size = math.prod(self.shape)
        if self.size > MOST_STATES or len(self.carried) > MOST_CARRIED:
            raise DecibanError(
                f"The {len(self.carried)} variables that carry over have {self.size:,} joint states. The "
                f"limits are {MOST_CARRIED} and {MOST_STATES:,}. Merge states, or track parts apart."
            )

        causes = {parent for node in (*own, *changed) for parent in node.parents}
        self.leaves = [
            at for at, node in enumerate(own) if at not in self.carried and node.name not in causes
        ]
        kept = {own[at].name for at in self.carried}
        #: Leaves that only report on the carried variables, so that a reading is a row of likelihoods.
        self.sensors = [at for at in self.leaves if at not in self.changed and kept >= set(own[at].parents)]
        #: Small tables that were worked out for one step, and may serve for another.
        self.remembered: dict[object, Any] = {}

    @cached_property
    def nodes(self) -> list[Node]:
        changed = [self.later.nodes[at]._replace(kind="transition") for at in self.changed]
        return [*self.first.nodes[: self.count], *changed]

    @cached_property
    def one_step(self) -> Network:
        """The first step's own variables, to find names by."""
        return self.first.with_checked(self.first.nodes[: self.count])

    def with_checked(self, nodes: Sequence[Node]) -> "Slices":
        """The same model with other shaped and normalised nodes, in the order of `nodes`."""
        own, past = list(nodes[: self.count]), self.first.nodes[self.count :]
        other = copy.copy(self)
        other.first = self.first.with_checked([*own, *past])
        for at, node in zip(self.changed, nodes[self.count :], strict=True):
            own[at] = node._replace(kind="chance")
        other.later, other.remembered = self.later.with_checked([*own, *past]), {}
        for name in ("nodes", "one_step", "likelihoods", "readings"):
            vars(other).pop(name, None)
        return other

    def places(self, variables: Sequence[int]) -> NDArray[np.intp]:
        """For each joint state of the carried variables, its place in a flat table over some of them."""
        grid, places = np.unravel_index(np.arange(self.size), self.shape), np.zeros(self.size, np.intp)
        for variable in variables:
            places = places * self.sizes[variable] + grid[self.carried.index(variable)]
        return places

    @cached_property
    def likelihoods(self) -> dict[int, Floats]:
        """Each sensor's P(reading | carried state), as (reading, state)."""
        return {
            at: self.first.nodes[at].table.reshape(-1, self.sizes[at])[self.places(parents)].T
            for at in self.sensors
            for parents in [self.first.families[at][:-1]]
        }

    @cached_property
    def readings(self) -> Readings:
        tables = self.likelihoods.values()
        rows = [part for table in tables for part in (np.ones((1, self.size)), table)]
        joined = np.ascontiguousarray(np.concatenate([np.empty((0, self.size)), *rows]))
        return Readings(joined, log(joined), sum(map(log_least, tables)))

    @cached_property
    def first_rows(self) -> dict[int, int]:
        """For each sensor, the row of its first state among the `readings`."""
        rows = accumulate((self.sizes[at] + 1 for at in self.sensors), initial=1)
        return dict(zip(self.sensors, rows, strict=False))

    def reading_rows(self, cases: Codes, sensors: Sequence[int]) -> Codes:
        """The row of each reading, as (sensor, step)."""
        rows = np.empty((len(sensors), len(cases)), np.int32)
        for at, row in zip(sensors, rows, strict=True):
            np.add(cases[:, at], self.first_rows[at], out=row)
        return rows

    @cached_property
    def numbered(self) -> set[int]:
        """The variables whose states are called 0, 1, 2 and so on."""
        nodes = enumerate(self.first.nodes)
        return {at for at, node in nodes if node.states == tuple(map(str, range(len(node.states))))}

    def patterns(self, steps: Steps, block: slice, sensors: Sequence[int]) -> tuple[Codes, Codes]:
        """The distinct patterns of findings, sensors aside, and the place of each step's among them.

        A pattern holds 1 if a sequence starts, and then each variable's state or -1.
        """
        cases, starts = steps.cases[block], steps.starts[block]
        watched = [at for at in sorted(set(range(self.count)).difference(sensors)) if cases[:, at].max() >= 0]
        if watched and len(cases) > 1:
            keys, bound = starts.astype(np.int64), 2
            for at in watched:
                if bound > 2**44:
                    keys, bound = np.unique(keys, return_inverse=True)[1], len(keys)
                keys, bound = keys * (self.sizes[at] + 1) + cases[:, at], bound * (self.sizes[at] + 1)
            _, rows, codes = np.unique(keys, return_index=True, return_inverse=True)
        else:
            codes = starts != starts[0]
            rows = np.array(sorted({0, int(codes.argmax())}))
        patterns = np.full((len(rows), 1 + len(self.sizes)), -1, np.int32)
        patterns[:, 0] = starts[rows]
        for at in watched:
            patterns[:, 1 + at] = cases[rows, at]
        return patterns, codes.astype(np.int32)

    def no_counts(self) -> dict[Network, list[Floats]]:
        networks = (self.first, self.later)
        return {one: [np.zeros(node.table.shape) for node in one.nodes[: self.count]] for one in networks}

    def impossible(self, steps: Steps, step: int) -> ImpossibleStep:
        pairs = zip(self.first.nodes, steps.cases[step], strict=False)
        findings = {node.name: node.states[state] for node, state in pairs if state >= 0}
        return ImpossibleStep(findings, f" in {row_name(steps.where, step)}")


def unrolled(model: Slices, starts: Sequence[bool]) -> Network:
    """One network with a copy of every variable for each step, named like `rain[0]`."""
    own, nodes = model.first.variables[: model.count], []
    for step, is_start in enumerate(starts):
        names = {name: f"{name}[{step}]" for name in own}
        names |= {previous(own[at]): f"{own[at]}[{step - 1}]" for at in model.carried}
        for node in (model.first if is_start else model.later).nodes[: model.count]:
            nodes.append(
                Node(names[node.name], node.states, tuple(names[one] for one in node.parents), node.table)
            )
    return model.first.with_checked(nodes)
