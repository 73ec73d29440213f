"""Answers from the full joint table of a tiny Bayesian network: no plan, and no compiled code to load."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from deciban.network.engine.solver import SAFE_TOTAL, Solver
from deciban.network.engine.triangulate import Floats, Ints

_FEW_CELLS, _FEW_FACTORS = 1024, 24


def product(tables: Sequence[NDArray[Any]], scopes: Sequence[Sequence[int]], variables: int) -> Floats:
    """The factors multiplied out, with an axis for each variable."""
    operands: list[Any] = [part for pair in zip(tables, scopes, strict=True) for part in pair]
    return np.asarray(np.einsum(*operands, range(variables), order="C"))


def tiny_joint(solver: Solver) -> Floats | None:
    """The joint table, if it is quicker to write out than to plan for."""
    is_few = 0 < solver.conditionals == len(solver.scopes) <= _FEW_FACTORS and solver.numbers.are_plain
    if is_few and math.prod(solver.sizes) <= min(_FEW_CELLS, solver.memory_limit / 16):
        return product(solver.numbers.tables, solver.scopes, len(solver.sizes))
    return None


def summed(
    joint: Floats | None, scopes: Iterable[Sequence[int]], states: Ints
) -> tuple[float, list[Floats]] | None:
    """The log total and each scope's distribution, unless there is no table or it may have underflowed."""
    if joint is None:
        return None
    agreeing = tuple([slice(None) if state < 0 else state for state in states.tolist()])
    if not (total := float(joint[agreeing].sum())) > SAFE_TOTAL:
        return None
    posterior: Any = np.zeros(joint.shape)
    posterior[agreeing] = joint[agreeing]
    axes: Any = range(joint.ndim)
    tables = [np.einsum(posterior, axes, cast(Any, scope)) for scope in scopes]
    # Each by its own sum, so that what is certain comes out as exactly 1.
    return math.log(total), [table / table.sum() for table in tables]
