"""Chains of the NUTS kernel, each on a core, and their pooled warm-up."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from deciban.program.graph import Graph
from deciban.program.inlined import STAND_INS
from deciban.program.metric import Metric, fisher_scale, fit_metric, unpacked
from deciban.program.nuts import NO_DENSITY, Plan, Record, run_chains
from deciban.program.runtime import data_of, float64, lower, on_cpu
from deciban.threads import map_threads, thread_count

_SETTINGS, _RECORDS = len(Plan._fields), len(Record._fields)
_CHAINS_A_CALL = 4
_WORTH_A_THREAD, _WORTH_A_CALL = 0.001, 0.1  # seconds of work
_CALL_SECONDS = 1e-4  # what a call takes with nothing to do
_JITTER = 0.1  # a step size that varies a little cannot stay in step with an orbit


class Walk(NamedTuple):
    """Successive draws of one chain, or of several along a first axis."""

    positions: np.ndarray  # (draw, coordinate)
    gradients: np.ndarray
    records: np.ndarray  # (draw, column of a Record)

    @property
    def record(self) -> Record:
        return Record(*(self.records[..., column] for column in range(_RECORDS)))

    def of_chain(self, place: int) -> "Walk":
        return Walk(*(part[place] for part in self))

    def log_mass(self) -> float:
        """Roughly, the log of the posterior mass around one chain's later draws, up to a constant."""
        half = len(self.positions) // 2
        scale = fisher_scale(self.positions[half:], self.gradients[half:])
        if not np.all(np.isfinite(scale) & (scale > 0)):
            return -math.inf
        return float(self.record.log_density[half:].mean() + np.log(scale).sum())


class Pace(NamedTuple):
    """How to make a run of transitions."""

    draws: int
    depth: int
    gain: float = 0.0
    target: float = 0.8
    thin: int = 1


class Chain:
    """Where one chain stands."""

    def __init__(self, position: np.ndarray, random: np.random.Generator) -> None:
        self.position, self.random, self.step = position, random, 1.0


class Kernel:
    """The compiled sampler for one density."""

    def __init__(self, gradient: Graph, size: int) -> None:
        self.size = size
        self._block = int(np.clip(2**13 // size, 4, 250))  # transitions of a chain in one call
        self._shape = (1 + _CHAINS_A_CALL * (self._block + 1), _SETTINGS + size)
        self._data = data_of(gradient)
        self._seconds = math.inf  # lately, for one transition
        stand_ins = STAND_INS if on_cpu() else {}

        def run(data: Any, metric: Any, rows: Any) -> Any:
            count = rows[0, 0].astype(int)
            return run_chains(gradient.bind(data, stand_ins), unpacked(metric), count, rows[1:])

        self.use(Metric.diagonal(np.ones(size)))
        self.compile = lower(run, self._data, self._packed, np.zeros(self._shape), work="loops")

    def use(self, metric: Metric) -> None:
        self.metric, self._packed = metric, metric.packed()

    def _groups(self, chains: list[Chain], count: int, most: int) -> list[list[Chain]]:
        """Up to `most` chains each, and no more than one call has room for with `count` transitions."""
        sharing = min(most, (self._shape[0] - 1) // (min(count, self._block) + 1))
        return [chains[start : start + sharing] for start in range(0, len(chains), sharing)]

    def _call(self, chains: list[Chain], count: int, pace: Pace) -> np.ndarray:
        """(chain, row, column): the evaluation of each chain's position, and `count` transitions from it."""
        used = len(chains) * (count + 1)
        given = np.zeros(self._shape)
        given[0, 0] = used
        rows = given[1 : 1 + used].reshape(len(chains), count + 1, -1)
        starts, moves = Plan(*rows[:, 0, :_SETTINGS].T), Plan(*rows[:, 1:, :_SETTINGS].transpose(2, 0, 1))
        moves.most_steps[:], moves.gain[:], moves.target[:] = 2**pace.depth - 1, pace.gain, pace.target
        for place, chain in enumerate(chains):
            starts.stretch[place], rows[place, 0, _SETTINGS:] = chain.step, chain.position
            if count:
                rows[place, 1:, _SETTINGS:] = chain.random.standard_normal((count, self.size))
                moves.stretch[place], moves.seed[place] = chain.random.random((2, count))
        moves.stretch[:], moves.seed[:] = 1 + _JITTER * (2 * moves.stretch - 1), moves.seed * 2.0**53
        begun = time.perf_counter()
        with float64():
            results = np.asarray(self.compile()(self._data, self._packed, given))
        self._seconds = max(time.perf_counter() - begun - _CALL_SECONDS, 0) / used
        return results[:used].reshape(len(chains), count + 1, -1)

    def evaluate(self, positions: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The log densities and their gradients. A density is zero where either is not finite."""
        chains = [Chain(position, _UNUSED) for position in positions]
        groups = self._groups(chains, 0, len(chains))
        rows = np.concatenate([self._call(group, 0, Pace(0, 1))[:, 0] for group in groups])
        log_densities = np.where(rows[:, 0] > NO_DENSITY, rows[:, 0], -np.inf)
        return log_densities, self.metric.push_forward(rows[:, _RECORDS + self.size :])

    def _walk_group(self, chains: list[Chain], pace: Pace, tick: Callable[[int], None] | None) -> Walk:
        total, parts = pace.draws * pace.thin, []
        for done in range(0, total, self._block):
            rows = self._call(chains, min(self._block, total - done), pace)[:, 1:]
            kept = slice((pace.thin - 1 - done) % pace.thin, None, pace.thin)
            starts = np.array([chain.position for chain in chains])[:, None]
            with np.errstate(all="ignore"):
                positions = starts + self.metric.colour(rows[..., _RECORDS : _RECORDS + self.size])
                gradients = self.metric.push_forward(rows[:, kept, _RECORDS + self.size :])
            parts.append((positions[:, kept], gradients, rows[..., :_RECORDS].copy()))
            for chain, position, step in zip(
                chains, positions[:, -1], rows[:, -1, _RECORDS - 1], strict=True
            ):
                chain.position, chain.step = position, step
            if tick:
                tick(rows.shape[0] * rows.shape[1])
        return Walk(*(np.concatenate(part, axis=1) for part in zip(*parts, strict=True)))

    def walk(self, chains: list[Chain], pace: Pace, tick: Callable[[int], None] | None = None) -> Walk:
        """Move the chains on. With thinning, the records still cover every transition.

        Quick chains share a call, and the quickest a thread. That never changes their draws.
        """
        work = self._seconds * len(chains) * pace.draws * pace.thin
        threads = 1 if work < _WORTH_A_THREAD else thread_count()
        sharing = 1 if work > _WORTH_A_CALL else math.ceil(len(chains) / threads)
        groups = self._groups(chains, pace.draws * pace.thin, sharing)
        walks = (map_threads if threads > 1 else map)(
            lambda group: self._walk_group(group, pace, tick), groups
        )
        return Walk(*map(np.concatenate, zip(*walks, strict=True)))

    def refit(self, walk: Walk, skip: int = 0) -> None:
        """Fit the metric to all chains' draws, but for the first `skip` of each."""
        positions, gradients = (
            part[:, skip:].reshape(-1, self.size) for part in (walk.positions, walk.gradients)
        )
        self.use(fit_metric(positions, gradients, self.metric))


_UNUSED = np.random.default_rng(0)
