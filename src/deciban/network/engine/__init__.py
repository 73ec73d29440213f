"""Exact inference over any non-negative factors, by a junction tree. It knows numbers, not names.

`triangulate` orders the variables, `plan` turns the order into a list of steps on flat arrays,
`propagate` runs the steps, a `Solver` joins those three, and `Engine` chooses how to answer each question.
"""

from deciban.network.engine.engine import MEMORY_LIMIT, Engine, Factor
from deciban.network.engine.plan import TooLarge

__all__ = ["MEMORY_LIMIT", "Engine", "Factor", "TooLarge"]
