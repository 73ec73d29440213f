"""Exact inference over any non-negative factors, by a junction tree. It knows numbers, not names.

`triangulate` orders the variables, `plan` turns the order into a list of steps on flat arrays,
`propagate` runs the steps, and `Engine` chooses among plans.
"""

from deciban.network.engine.engine import MEMORY_LIMIT, Engine, Factor
from deciban.network.engine.plan import TooLarge

__all__ = ["MEMORY_LIMIT", "Engine", "Factor", "TooLarge"]
