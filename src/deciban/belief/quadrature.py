"""Sums and comparisons of independent Beta variables, on a grid: the same answer on every run."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_NODES = 40_001
_BINS = 4096
_NEGLIGIBLE = 1e-10


class Grid(NamedTuple):
    """Points that stand for a rate p, with their probabilities."""

    log_p: Floats
    log_q: Floats  # log(1 − p)
    weights: Floats


def spread(alpha: float, beta: float) -> float:
    """Roughly, the standard deviation of a Beta variable's log odds."""
    return math.sqrt(1 / alpha + 1 / beta)


def beta_grid(alpha: float, beta: float, fine: bool = True) -> Grid:
    """Evenly spaced in log odds, where the density is smooth and the trapezoid rule is at its best.

    A grid that is not `fine` still integrates smooth functions to rounding error, but gives no quantiles.
    """
    width = spread(alpha, beta)
    below, above = 9 * width + 40 / alpha, 9 * width + 40 / beta
    nodes = max(math.ceil((below + above) / min(0.25, width / 4)), _NODES if fine else 0)
    log_odds = math.log(alpha / beta) + np.linspace(-below, above, nodes)
    log_p, log_q = -np.logaddexp(0, -log_odds), -np.logaddexp(0, log_odds)
    log_density = alpha * log_p + beta * log_q
    weights = np.exp(log_density - log_density.max())
    return Grid(log_p, log_q, weights / weights.sum())


def interval_of_sum(terms: Sequence[tuple[Floats, Floats]], level: float) -> tuple[float, float]:
    """The equal-tailed interval of a sum of independent terms, each given as (values, weights).

    Each term is laid on bins of one width, and the sum's distribution is their convolution.
    """
    masks = [weights > _NEGLIGIBLE * weights.max() for _, weights in terms]
    kept = [(values[mask], weights[mask]) for (values, weights), mask in zip(terms, masks, strict=True)]
    start = sum(values.min() for values, _ in kept)
    step = sum(np.ptp(values) for values, _ in kept) / _BINS or 1e-300
    mass = np.ones(1)
    for values, weights in kept:
        # A point is shared between its two nearest bins, which keeps the mean.
        share, whole = np.modf((values - values.min()) / step)
        bins = whole.astype(np.intp)
        size = bins.max() + 2
        binned = np.bincount(bins, weights * (1 - share), size) + np.bincount(bins + 1, weights * share, size)
        mass = np.convolve(mass, binned)
    below = (np.cumsum(mass) - mass / 2) / mass.sum()
    low, high = start + step * np.interp([(1 - level) / 2, (1 + level) / 2], below, np.arange(len(mass)))
    return float(low), float(high)
