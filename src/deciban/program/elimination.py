"""Summing finite variables out of a density, differentiably, and drawing them back in.

Variables go in rounds. Those of one share no factor, and those with alike neighbourhoods are summed in one
array operation: a mixture takes one step, and a Markov chain of length T about log₂ T rounds.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from deciban.errors import DecibanError, listing
from deciban.program.factors import MOST_CELLS, Factors, merged, take, unique_rows

# Stands for log 0 inside sums, where infinities would make gradients NaN.
_IMPOSSIBLE = -1e250


class _Factor(NamedTuple):
    table: int
    column: int
    scope: tuple[int, ...]


class _Step(NamedTuple):
    cliques: np.ndarray  # (clique, place): the variable to sum out, then its neighbours
    members: list[tuple[int, np.ndarray, tuple[int, ...]]]  # a table, its columns, its axes' places


class Elimination:
    """An order in which to sum out all of a model's discrete variables."""

    def __init__(self, factors: Factors) -> None:
        self._sizes = factors.sizes
        self._steps: list[_Step] = []
        self._merges: list[np.ndarray] = []  # for each table, which of its columns share a scope
        self._holding: dict[int, set[_Factor]] = {variable: set() for variable in range(len(self._sizes))}
        for block in factors.blocks:
            self._add_table(block.scopes)
        cells = 0
        while self._holding:
            for step in self._next_round():
                cells += len(step.cliques) * math.prod(self._sizes[step.cliques[0]].tolist())
                if cells > MOST_CELLS:
                    raise DecibanError(
                        f"The discrete variables {listing(factors.variables)} are too entangled to sum out: "
                        f"it takes over {MOST_CELLS:,} numbers. Use fewer states, or fewer links between "
                        "them."
                    )
                self._steps.append(step)
                self._add_table(step.cliques[:, 1:])

    def _add_table(self, scopes: np.ndarray) -> None:
        distinct, which = unique_rows(scopes)
        for column, scope in enumerate(map(tuple, distinct.tolist())):
            factor = _Factor(len(self._merges), column, scope)
            for variable in scope:
                self._holding[variable].add(factor)
        self._merges.append(which)

    def _next_round(self) -> list[_Step]:
        sizes = self._sizes.tolist()
        around = {
            variable: sorted({other for factor in held for other in factor.scope} - {variable})
            for variable, held in self._holding.items()
        }
        costs = {variable: sum(math.log(sizes[other]) for other in near) for variable, near in around.items()}
        least = min(costs.values())
        blocked: set[int] = set()
        alike = defaultdict(list)
        for variable in sorted(around, key=costs.__getitem__):
            # Summing out a variable with two neighbours never makes the rest harder.
            if variable in blocked or (len(around[variable]) > 2 and costs[variable] > least + 1e-9):
                continue
            blocked.update(around[variable])
            clique = [variable, *around[variable]]
            members = []
            for factor in self._holding.pop(variable):
                members.append((factor.table, tuple(map(clique.index, factor.scope)), factor.column))
                for other in set(factor.scope) - {variable}:
                    self._holding[other].remove(factor)
            members.sort()
            pattern = tuple(member[:2] for member in members)
            alike[pattern].append((clique, [member[2] for member in members]))
        steps = []
        for pattern, group in alike.items():
            cliques, columns = map(np.array, zip(*sorted(group), strict=True))
            members_ = [(table, columns[:, at], places) for at, (table, places) in enumerate(pattern)]
            steps.append(_Step(cliques, members_))
        return steps

    def _forward(self, given: Sequence[Any]) -> tuple[Any, list[Any]]:
        """The log of the total, and each step's cliques' tables."""
        tables = [
            merged(jnp.maximum(table, _IMPOSSIBLE), which)
            for table, which in zip(given, self._merges, strict=False)
        ]
        joints = []
        for step in self._steps:
            joint = jnp.zeros((*self._sizes[step.cliques[0]], len(step.cliques)))
            for table, columns, places in step.members:
                part = take(tables[table], columns, len(places)).transpose(*np.argsort(places), len(places))
                joint += jnp.expand_dims(
                    part, [place for place in range(joint.ndim - 1) if place not in places]
                )
            joints.append(joint)
            tables.append(merged(jax.nn.logsumexp(joint, axis=0), self._merges[len(tables)]))
        total = sum(table.sum() for table in tables if table.ndim == 1)
        return jnp.where(total <= _IMPOSSIBLE / 2, -jnp.inf, total), joints

    def log_total(self, tables: Sequence[Any]) -> Any:
        """The log density with every discrete variable summed out."""
        return self._forward(tables)[0]

    def draw(self, tables: Sequence[Any], key: Any) -> Any:
        """One joint draw of all the variables' states, given the tables."""
        uniforms = jax.random.uniform(key, (len(self._sizes),))
        states = jnp.zeros(len(self._sizes), int)
        for step, joint in reversed(list(zip(self._steps, self._forward(tables)[1], strict=True))):
            variables, *neighbours = step.cliques.T
            logs = joint[(slice(None), *(states[near] for near in neighbours), np.arange(len(variables)))]
            below = jnp.cumsum(jax.nn.softmax(logs, axis=0), axis=0)
            states = states.at[variables].set(jnp.sum(below[:-1] <= uniforms[variables] * below[-1], axis=0))
        return states
