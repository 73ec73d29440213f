"""EM's expected counts where one step's joint table is small enough to write out.

Which entries of the model's tables meet in which cell is worked out once. An iteration then only gathers
entries, runs the passes, and scatters the counts back.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from deciban.network.nodes import Floats
from deciban.network.temporal.kernels import Links
from deciban.network.temporal.passes import filter_links, look_back
from deciban.network.temporal.slices import Slices, Steps, log_least

MOST_FACTORS = 2**18  # over the cells of all patterns

_MOST_BELIEFS = 2**24
_LEAST_PRODUCT = math.log(1e-300)
_ONE_AND_ZERO = np.array([1.0, 0.0])


class Enumerated:
    """The tables lie end to end, as in `model.nodes`, and are followed by a 1 and a 0."""

    def __init__(self, model: Slices, steps: Steps, starts: Sequence[int]) -> None:
        self._model, self._steps, self._factors = model, steps, np.empty((0, 0, 0, 0, 0), np.intp)
        own = [at for at in range(model.count) if at not in model.sensors]
        axes = [*model.past, *model.carried, *(at for at in own if at not in model.carried)]
        shape = [model.sizes[at] for at in axes]
        factors = len(own) * math.prod(shape)
        if factors > MOST_FACTORS or len(steps.cases) * model.size > _MOST_BELIEFS or len(axes) > 32:
            return
        patterns, self._codes = model.patterns(steps, slice(None), model.sensors)
        if len(patterns) * factors > MOST_FACTORS:
            return
        one = starts[-1]
        states = dict(zip(axes, np.indices(shape).reshape(len(axes), -1), strict=True))
        transitions = dict(zip(model.changed, starts[model.count :], strict=False))

        def entries(at: int, is_start: bool) -> NDArray[np.intp]:
            """For each cell, the entry of a variable's table that it takes."""
            network = model.first if is_start else model.later
            family = [states[member] for member in network.families[at]]
            start = starts[at] if is_start else transitions.get(at, starts[at])
            return start + np.ravel_multi_index(family, network.nodes[at].table.shape)

        def agreeing(at: int) -> NDArray[np.intp]:
            found = patterns[:, 1 + at, None]
            taken = np.where(patterns[:, :1], entries(at, True), entries(at, False))
            return np.where((found < 0) | (found == states[at]), taken, one + 1)

        # By (variable, pattern, state before, state now, the other variables' states).
        layout = (len(own), len(patterns), model.size, model.size, -1)
        self._factors = np.array(list(map(agreeing, own))).reshape(layout)
        rows = [np.empty((0, model.size), np.intp)]
        for at in model.sensors:
            firsts = starts[at] + model.sizes[at] * model.places(model.first.families[at][:-1])
            rows += [np.full((1, model.size), one), firsts + np.arange(model.sizes[at])[:, None]]
        self._rows, self._readings = np.concatenate(rows), model.reading_rows(steps.cases, model.sensors)
        self._targets = np.concatenate([self._factors, self._rows], axis=None)

    def counts(self, tables: Floats) -> tuple[float, Floats] | None:
        """log P(findings) and each entry's expected count; None if this method does not suit."""
        least, variables = log_least(tables), len(self._factors)
        if not variables or (variables > 1 and variables * least < _LEAST_PRODUCT):
            return None
        values = np.concatenate((tables, _ONE_AND_ZERO))
        joint = values.take(self._factors)
        joint = joint.prod(axis=0) if variables > 1 else joint[0]
        has_others = joint.shape[3] > 1
        moves = joint.sum(axis=3) if has_others else joint[..., 0]
        links = Links(moves, self._codes, values.take(self._rows), self._readings)
        impossible = partial(self._model.impossible, self._steps)
        found = filter_links(links, self._model.count * least, None, impossible)
        wanted = look_back(links, found, found.beliefs[-1], counting=True)
        shares = wanted.pairs
        if has_others:
            shares = joint / np.where(moves > 0, moves, 1)[..., None] * shares[..., None]
        weights = np.concatenate([*[shares] * variables, wanted.readings], axis=None)
        counts = np.asarray(np.bincount(self._targets, weights, len(values)), np.float64)
        return float(found.log_totals.sum()), counts[:-2]
