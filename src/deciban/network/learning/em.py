"""Expectation-maximisation, with leaps and restarts. All tables lie end to end in one flat array."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

import numpy as np

from deciban.errors import DecibanError
from deciban.network.layout import Layout, flatten
from deciban.network.learning.records import Progress
from deciban.network.nodes import Floats, check_whole

_RESTARTS = 5
_ROUNDING = 1e-13  # of the objective, as a share of it
_LONGEST_LEAP = 4.0  # in a probability's logarithm


class Limits(TypedDict, total=False):
    """An `Effort` as keyword arguments."""

    iterations: int
    tolerance: float
    restarts: int | None
    seed: int
    progress: Progress | None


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


def log_score(counts: Floats, tables: Floats) -> float:
    with np.errstate(divide="ignore"):
        return float((counts * np.log(tables, out=np.zeros(len(tables)), where=counts > 0)).sum())


class Climber(ABC):
    """EM under a Dirichlet prior, which has `expected` tables and so many cases behind each of their rows."""

    def __init__(self, expected: list[Floats], weights: list[Floats]) -> None:
        self.layout, self.expected = Layout([table.shape for table in expected]), flatten(expected)
        self.prior = self.expected * flatten(weights).repeat(self.layout.widths)
        self._has_prior = bool(self.prior.any())
        #: Counts that say how much each entry matters.
        self.seen = np.zeros(len(self.prior))

    @abstractmethod
    def expect(self, tables: Floats) -> Point:
        """The E step."""

    @abstractmethod
    def start(self, generator: np.random.Generator | None = None) -> Point:
        """The first start, or with a generator a random one."""

    def point(self, tables: Floats, counts: Floats, log_likelihood: float) -> Point:
        log_prior = log_score(self.prior, tables) if self._has_prior else 0
        return Point(tables, counts, log_likelihood, log_likelihood + log_prior)

    def maximise(self, counts: Floats) -> Floats:
        return self.layout.normalised(self.prior + counts, self.expected)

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

    def climbs(self, effort: Effort, may_stick: bool) -> list[Run]:
        """The first start's run and the restarts', which by default are made only if it `may_stick`."""
        restarts = _RESTARTS * may_stick if effort.restarts is None else effort.restarts
        generator = np.random.default_rng(effort.seed)
        return [
            self.climb(self.start(generator if at else None), effort, f"EM, start {at + 1} of {restarts + 1}")
            for at in range(restarts + 1)
        ]
