"""EM for independent records, some of which may have blanks."""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from deciban.network.layout import flatten
from deciban.network.learning.em import Climber, Effort, Point, Run, log_score
from deciban.network.learning.records import Codes, count, distinct_rows
from deciban.network.nodes import Floats, parents_first

if TYPE_CHECKING:
    from deciban.network.network import Network


def _relevant(network: "Network", seen: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Whether each variable, or something that descends from it, is seen. No other bears on the fit."""
    relevant = seen.copy()
    for name in reversed(parents_first(network.nodes)):
        for parent in network.parents[name]:
            relevant[network.index(parent)] |= relevant[network.index(name)]
    return relevant


class Problem(Climber):
    """Records and a prior. Rows whose blanks bear on nothing are counted once; the others need inference."""

    def __init__(self, network: "Network", codes: Codes, tables: list[Floats], weights: list[Floats]) -> None:
        super().__init__(tables, weights)
        self.engine, scopes, sizes = network.engine, network.families, network.engine.sizes
        self.seen = self.settled = flatten(count(codes, scopes, sizes))
        self.cases, self.repeats = np.empty((0, len(sizes)), np.int32), np.empty(0)
        self.unanchored = np.zeros(len(self.expected), np.bool_)
        if codes.min() >= 0:
            return
        relevant = _relevant(network, codes >= 0)
        unsettled = codes.compress((relevant & (codes < 0)).any(axis=0), axis=1)
        self.settled = self.seen - flatten(count(unsettled, scopes, sizes))
        cases, repeats = distinct_rows(unsettled, sizes)
        self.cases, self.repeats = cases.astype(np.int32).T, repeats.astype(np.float64)
        unanchored = np.logical_and(
            relevant.any(axis=1), [not one.any() for one in self.layout.split(self.seen)]
        )
        self.unanchored = unanchored.repeat([table.size for table in tables])

    def _infer(self, tables: Floats, repeats: Floats) -> tuple[Floats, Floats]:
        if not len(repeats):
            return repeats, np.zeros(len(tables))
        engine = self.engine.with_tables(self.layout.split(tables))
        log_totals, counts = engine.expected_counts(self.cases, weights=repeats)
        return log_totals, flatten(counts)

    def expect(self, tables: Floats) -> Point:
        log_totals, counts = self._infer(tables, self.repeats)
        log_likelihood = float((log_totals * self.repeats).sum()) + log_score(self.settled, tables)
        return self.point(tables, counts + self.settled, log_likelihood)

    def start(self, generator: np.random.Generator | None = None) -> Point:
        """Tables from what is seen outright; with a generator, shaken wherever nothing is."""
        # Chance alone must not put a zero where the prior has none, since EM never leaves a zero.
        support = self.expected * (self.layout.row_sums(self.prior) == 0) if len(self.cases) else 0
        tables = self.maximise(self.seen + support)
        if generator:
            shaken = self.unanchored if self.unanchored.any() else True
            noise = np.where(shaken, generator.exponential(size=len(tables)), 1)
            tables = self.layout.normalised(tables * noise, tables)
        point = self.expect(tables)
        if point.objective > -math.inf:
            return point
        # Records that the prior rules out open the zeros that can explain them, and no others.
        ruled_out = self._infer(tables, self.repeats)[0] == -math.inf
        opened = self._infer(self.layout.normalised(tables + 1e-6, tables), self.repeats * ruled_out)[1]
        return self.expect(self.layout.normalised(tables + opened * (tables == 0) * 1e-3, tables))

    def solve(self, effort: Effort) -> list[Run]:
        """One run from what is seen, and one for each restart."""
        if not len(self.cases):
            point = self.start()
            return [Run(point, [point.objective], True)]
        return self.climbs(effort, bool(self.unanchored.any()))
