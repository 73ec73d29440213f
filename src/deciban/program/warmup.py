"""Finding the posterior and its shape, with all chains pooling what they see."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from deciban.program.chains import Chain, Kernel, Pace, Walk
from deciban.program.metric import Metric

_OTHER_RADII = [0.5, 5.0, 0.1, 10.0, 20.0] * 18
_WINDOW = 12
_SHAPE_WINDOWS = (30, 70, 100, 150)
_MOST_WINDOWS = 40
_NEGLIGIBLE = 30.0  # nats of mass below the best chain's
_SCOUTED_DISTANCES = (8.0, 40.0)


def find_starts(
    log_densities: Callable[[list[np.ndarray]], ArrayLike],
    size: int,
    count: int,
    random: np.random.Generator,
    first_radius: float = 2.0,
) -> list[np.ndarray]:
    """Points of positive density, if any, in mirrored pairs so that modes on both sides of zero are met."""
    starts: list[np.ndarray] = []
    for radius in [first_radius] * 10 + _OTHER_RADII:
        halves = random.uniform(-radius, radius, (math.ceil(count / 2), size))
        points = np.stack([halves, -halves], axis=1).reshape(-1, size)
        at_origin, levels = np.split(np.array(log_densities([np.zeros(size), *points])), [1])
        # A start that is absurdly worse than the origin would spend the warm-up sliding down a cliff.
        for _ in range(10):
            if not (steep := (levels > -np.inf) & (levels < at_origin - 1e3 * (abs(at_origin) + size))).any():
                break
            points[steep] /= 2
            levels[steep] = log_densities(list(points[steep]))
        starts.extend(points[levels > -np.inf])
        if len(starts) >= count:
            break
    return [starts[index % len(starts)] for index in range(count)] if starts else []


def _share_step(chains: list[Chain], step: float) -> None:
    for chain in chains:
        chain.step = step


def search(kernel: Kernel, chains: list[Chain]) -> int:
    """Take short, shallow runs until no chain climbs. Returns how many stranded chains were moved."""
    slopes = np.abs(kernel.evaluate([chain.position for chain in chains])[1]).mean(axis=0)
    kernel.use(Metric.diagonal(1 / np.sqrt(np.clip(slopes, 1, 1e200))))
    noise = 2 + math.sqrt(kernel.size)  # of a short run's mean log density
    best = np.full(len(chains), -np.inf)
    idle = np.zeros(len(chains), int)
    moved = 0
    for window in range(_MOST_WINDOWS):
        _share_step(chains, 0.5 * kernel.size**-0.25)
        walk = kernel.walk(chains, Pace(_WINDOW, depth=4 if window < 8 else 6, gain=1.5, target=0.7))
        levels = walk.record.log_density[:, _WINDOW // 2 :].mean(axis=1)
        idle = np.where(levels < best + noise, idle + 1, 0)
        best = np.maximum(best, levels)
        kernel.refit(walk, skip=_WINDOW // 3)
        if np.ptp(levels) < 2 * noise and idle.min() >= 1:
            break
        if idle[levels.argmax()] >= 3:
            stranded = _move_stranded(chains, walk, noise, idle >= (3 if window < 10 else 0))
            moved += stranded
            if not stranded and idle.min() >= 3:
                break
    return moved


def _move_stranded(chains: list[Chain], walk: Walk, noise: float, settled: np.ndarray) -> int:
    """Move chains out of local modes that hold next to no mass. Modes that matter keep their chains."""
    levels = walk.record.log_density[:, _WINDOW // 2 :].mean(axis=1)
    masses = np.array([walk.of_chain(place).log_mass() for place in range(len(chains))])
    leader = int(masses.argmax())
    gap = _NEGLIGIBLE + 4 * noise
    stranded = np.flatnonzero(settled & (masses < masses[leader] - gap) & (levels < levels[leader] - gap))
    for index in stranded:
        chains[index].position = chains[leader].position
    return len(stranded)


def learn_shape(kernel: Kernel, chains: list[Chain], stretch: int, depth: int, target: float) -> None:
    """Refit the metric after each of some longer runs, going on while its axes still change much."""
    _share_step(chains, kernel.size**-0.25)
    for number, draws in enumerate(_SHAPE_WINDOWS):
        before = kernel.metric
        pace = Pace(draws * stretch, depth if number else min(depth, 7), 0.5, target)
        kernel.refit(kernel.walk(chains, pace), skip=2)
        axes = kernel.metric.axes[kernel.metric.stretch != 0]
        change = np.linalg.norm(before.whiten(kernel.metric.colour(axes)), axis=1)
        if number and np.all(np.abs(np.log(change)) < math.log(2)):
            break


def shorten_steps(chains: list[Chain], wanted_shortfall: float, shortfall: float) -> None:
    """Guess the step for another acceptance rate, whose shortfall from 1 goes as the step squared."""
    for chain in chains:
        chain.step *= math.sqrt(min(1.0, wanted_shortfall / max(shortfall, 1e-9)))


def tune_step(kernel: Kernel, chains: list[Chain], draws: int, depth: int, target: float) -> None:
    """Give all chains one step size, at which the mean acceptance rate is near `target`."""
    _share_step(chains, float(np.median([chain.step for chain in chains])))
    walk = kernel.walk(chains, Pace(draws, depth, min(0.04 / (1 - target), 1.5), target))
    log_steps = np.log(walk.record.step_size[:, draws // 4 :] + 1e-300)
    _share_step(chains, math.exp(np.median(log_steps.mean(axis=1))))


def scout(kernel: Kernel, walk: Walk, step: float, random: np.random.Generator) -> int | None:
    """Drop short chains far from the draws. Returns the coordinate of any missed mass that they find."""
    positions = walk.positions.reshape(-1, kernel.size).T.copy()  # NumPy is slow along a short last axis
    centre, low, high = positions.mean(axis=1), positions.min(axis=1), positions.max(axis=1)
    starts = [-centre]
    for distance in _SCOUTED_DISTANCES:
        offset = distance * kernel.metric.colour(random.choice([-1.0, 1.0], kernel.size))
        starts += [centre + offset, centre - offset]
    scouts = [Chain(start, stream) for start, stream in zip(starts, random.spawn(len(starts)), strict=True)]
    _share_step(scouts, step / 2)
    trips = kernel.walk(scouts, Pace(20, depth=3, gain=1.0, target=0.7))
    mass = Walk(*(part[0, -200:] for part in walk)).log_mass()
    for chain, trip in zip(scouts, map(trips.of_chain, range(len(scouts))), strict=True):
        for is_confirming in (False, True):
            later = trip.positions[len(trip.positions) // 2 :]
            with np.errstate(all="ignore"):
                beyond = np.maximum(later.min(axis=0) - high, low - later.max(axis=0)) / (high - low)
            # A mode with a hundredth of the mass matters; the first look is too short to be so strict.
            if not (beyond.max() > 0 and trip.log_mass() > mass - (4.6 if is_confirming else 15)):
                break
            if is_confirming:
                return int(beyond.argmax())
            trip = kernel.walk([chain], Pace(200, depth=6, gain=0.3)).of_chain(0)
    return None
