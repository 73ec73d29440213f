"""Expectation-maximisation, for records with blanks. All tables lie end to end in one flat array."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deciban.errors import DecibanError
from deciban.network.learning.records import Codes, Progress, count, distinct_rows
from deciban.network.nodes import Floats, parents_first

if TYPE_CHECKING:
    from deciban.network.network import Network

_RESTARTS = 5
_ROUNDING = 1e-13  # of the objective, as a share of it
_LONGEST_LEAP = 4.0  # in a probability's logarithm


def check_whole(name: str, value: object, least: int) -> None:
    if not (isinstance(value, int | np.integer) and value >= least):
        raise DecibanError(f"The {name} is {value!r}. Give a whole number from {least} up.")


@dataclass(frozen=True)
class Effort:
    """How long EM may run from each start, and from how many random starts besides the first."""

    iterations: int = 1000
    tolerance: float = 1e-6
    restarts: int | None = None
    seed: int = 0
    progress: Progress | None = None

    def __post_init__(self) -> None:
        check_whole("limit of iterations", self.iterations, 1)
        check_whole("number of restarts", self.restarts or 0, 0)
        check_whole("seed", self.seed, 0)
        if not 0 <= self.tolerance < math.inf:
            raise DecibanError(f"The tolerance is {self.tolerance}. Give a small number from 0 up.")


class Point(NamedTuple):
    """Tables, and what the records make of them."""

    tables: Floats
    counts: Floats  # expected, without the prior's
    log_likelihood: float
    objective: float  # the log likelihood, plus the prior's counts times the tables' logarithms


class Run(NamedTuple):
    """A climb from one start, with the objective at the start and after each iteration."""

    end: Point
    objectives: list[float]
    converged: bool


class Layout:
    """Where each table, and each row, lies in the flat array."""

    def __init__(self, shapes: Sequence[tuple[int, ...]]) -> None:
        self.shapes = shapes
        self._bounds = list(pairwise(accumulate(map(math.prod, shapes), initial=0)))
        self.widths = np.repeat([shape[-1] for shape in shapes], [math.prod(shape[:-1]) for shape in shapes])
        self.starts = self.widths.cumsum() - self.widths

    def split(self, flat: Floats) -> list[Floats]:
        return [
            flat[slice(*ends)].reshape(shape) for ends, shape in zip(self._bounds, self.shapes, strict=True)
        ]

    def row_sums(self, flat: Floats) -> Floats:
        """For each entry, the sum of its row."""
        return np.add.reduceat(flat, self.starts).repeat(self.widths)

    def normalised(self, counts: Floats, otherwise: Floats) -> Floats:
        sums = self.row_sums(counts)
        tables: Floats = np.divide(counts, sums, out=otherwise.copy(), where=sums > 0)
        return tables


def flatten(tables: Sequence[Floats]) -> Floats:
    return np.concatenate(tables, axis=None)


def log_score(counts: Floats, tables: Floats) -> float:
    with np.errstate(divide="ignore"):
        return float((counts * np.log(tables, out=np.zeros(len(tables)), where=counts > 0)).sum())


def _relevant(network: "Network", seen: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Whether each variable, or something that descends from it, is seen. No other bears on the fit."""
    relevant = seen.copy()
    for name in reversed(parents_first(network.nodes)):
        for parent in network.parents[name]:
            relevant[network.index(parent)] |= relevant[network.index(name)]
    return relevant


class Problem:
    """Records and a prior. Rows whose blanks bear on nothing are counted once; the others need inference."""

    def __init__(self, network: "Network", codes: Codes, tables: list[Floats], weights: list[Floats]) -> None:
        self.engine, self.layout = network.engine, Layout([table.shape for table in tables])
        scopes, sizes = self.engine.factor_scopes, self.engine.sizes
        self.expected = flatten(tables)
        self.prior = self.expected * flatten(weights).repeat(self.layout.widths)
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
        objective = log_likelihood + log_score(self.prior, tables)
        return Point(tables, counts + self.settled, log_likelihood, objective)

    def maximise(self, counts: Floats) -> Floats:
        return self.layout.normalised(self.prior + counts, self.expected)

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

    def leap(self, first: Floats, second: Floats, third: Floats) -> Floats:
        """Extrapolate three successive tables' logarithms (SQUAREM; Varadhan and Roland, 2008)."""
        live = np.minimum(np.minimum(first, second), third) > 0
        a, b, c = (np.log(tables, out=np.zeros(len(tables)), where=live) for tables in (first, second, third))
        step, bend = b - a, c - 2 * b + a
        cases = self.prior + self.seen + 1
        scale = third * self.layout.row_sums(cases)
        length = max(1, math.sqrt((scale * step**2).sum() / max((scale * bend**2).sum(), 1e-300)))
        onwards = a + 2 * length * step + length**2 * bend - c
        return self.layout.normalised(third * np.exp(onwards.clip(-_LONGEST_LEAP, _LONGEST_LEAP)), third)

    def climb(self, point: Point, effort: Effort, stage: str) -> Run:
        """Rounds of two EM steps and a leap, which is kept only if it gains, until a round gains nothing."""
        objectives, trail = [point.objective], [point]
        while len(objectives) <= effort.iterations:
            leaping = len(trail) == 3
            tables = self.leap(*(one.tables for one in trail)) if leaping else self.maximise(point.counts)
            if (tried := self.expect(tables)).objective >= point.objective:
                point = tried
            objectives.append(point.objective)
            if effort.progress:
                effort.progress(stage, (len(objectives) - 1) / effort.iterations)
            trail.append(point)
            if leaping:
                if point.objective - trail[0].objective <= effort.tolerance - _ROUNDING * point.objective:
                    return Run(point, objectives, True)
                trail = [point]
        return Run(point, objectives, False)

    def solve(self, effort: Effort) -> list[Run]:
        """One run from what is seen, and one for each restart."""
        if not len(self.cases):
            point = self.start()
            return [Run(point, [point.objective], True)]
        return self.climbs(effort, bool(self.unanchored.any()))

    def climbs(self, effort: Effort, may_stick: bool) -> list[Run]:
        """The first start's run and the restarts', which by default are made only if it `may_stick`."""
        restarts = _RESTARTS * may_stick if effort.restarts is None else effort.restarts
        generator = np.random.default_rng(effort.seed)
        return [
            self.climb(self.start(generator if at else None), effort, f"EM, start {at + 1} of {restarts + 1}")
            for at in range(restarts + 1)
        ]
