"""Credible intervals for a query, from tables that are drawn as their counts allow."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from deciban.belief.typed import as_probability
from deciban.errors import DecibanError
from deciban.network.answers import Bounds
from deciban.network.findings import States
from deciban.network.nodes import Floats

if TYPE_CHECKING:
    from deciban.network.network import Network

_DRAWS = 2000
_LEAST_COUNT = 1e-3  # a row that rests on nothing could be anything
_ENTRIES_AT_ONCE = 2**22


def _draw_logs(table: Floats, weights: Floats, count: int, generator: np.random.Generator) -> Floats:
    """The logarithms of Dirichlet draws. Gamma(a) is Gamma(a + 1) × U^(1/a), which logs keep from 0."""
    counts = np.maximum(table * weights[..., None], _LEAST_COUNT * table + 1e-12)
    shape = (count, *table.shape)
    logs = np.log(generator.standard_gamma(counts + 1, shape)) - generator.exponential(size=shape) / counts
    logs[:, table == 0] = -np.inf
    logs -= logs.max(axis=-1, keepdims=True)
    draws: Floats = logs - np.log(np.exp(logs).sum(axis=-1, keepdims=True))
    return draws


def credible_bounds(
    network: "Network", own: int, states: States, wanted: Sequence[int] | None, level: float, seed: int
) -> Bounds:
    """Quantiles of the marginals. The first `own` nodes are drawn; any others stand for soft evidence."""
    level = float(as_probability(level, "The interval's level"))
    if not 0 < level < 1 or seed < 0:
        raise DecibanError("An interval needs a level between 0 and 1, such as 0.95, and a seed from 0 up.")
    uncertain = []
    for node in network.nodes[:own]:
        if node.weights is not None and not np.isnan(node.weights).any():
            uncertain.append((node.table, node.weights))
        elif node.table.max(axis=-1).min() == 1:
            uncertain.append((node.table, np.ones(node.table.shape[:-1])))
        else:
            raise DecibanError(
                f"A credible interval needs counts, and {node.name!r} has rows without. Learn the network "
                "from records and save it as YAML, or give each row a `weight`."
            )
    with np.errstate(divide="ignore"):
        fixed = [np.log(node.table) for node in network.nodes[own:]]
    generator, engine = np.random.default_rng(seed), network.engine
    answers: list[Floats] = []
    step = max(1, _ENTRIES_AT_ONCE // sum(table.size for table, _ in uncertain))
    while left := min(step, _DRAWS - len(answers)):
        for tables in zip(*(_draw_logs(*pair, left, generator) for pair in uncertain), strict=True):
            answers.append(engine.with_tables([*tables, *fixed], logs=True).marginals(states, wanted)[1])
    low, high = np.quantile(answers, [(1 - level) / 2, (1 + level) / 2], axis=0).clip(0, 1)
    return Bounds(level, low, high)
