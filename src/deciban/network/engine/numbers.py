"""The factors' entries, in the forms that plans run on. Each form is made when it is first needed."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deciban.network.engine.triangulate import Floats


class Numbers:
    """Tables, or their `logs`. All but the first `conditionals` are scaled to a largest entry of one."""

    def __init__(self, tables: Sequence[NDArray[Any]], logs: bool, conditionals: int) -> None:
        self.tables, self._logs = tables, logs
        self._scales = [0.0] * conditionals
        for table in tables[conditionals:]:
            largest = float(table.max())
            is_zero = largest <= (-math.inf if logs else 0)
            self._scales.append(0.0 if is_zero else largest if logs else math.log(largest))
        self.log_scale = math.fsum(self._scales[conditionals:])
        #: Whether the tables can be multiplied as they stand.
        self.are_plain = not logs and not any(self._scales[conditionals:])

    def _flat(self) -> Floats:
        return np.concatenate([np.empty(0), *self.tables], axis=None, dtype=np.float64)

    @cached_property
    def values(self) -> Floats:
        return self._flat() if self.are_plain else np.exp(self.log_values)

    @cached_property
    def log_values(self) -> Floats:
        with np.errstate(divide="ignore"):
            logs = self._flat() if self._logs else np.log(self._flat())
        if any(self._scales):
            logs -= np.repeat(self._scales, [table.size for table in self.tables])
        return logs
