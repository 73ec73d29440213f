"""The linear map under which a posterior looks most like a standard normal.

It minimises the Fisher divergence, and so uses gradients as well as draws. For a normal posterior it is exact
from one more point than there are dimensions, wherever the points lie.
"""

from typing import Any, NamedTuple

import numpy as np

DENSE_UP_TO = 64
RANK = 8
_LEAST_STRETCH = 2.0  # variances within this factor of one are taken for noise
_ALTERNATIONS = 4
_RIDGE = 1e-8


class Metric(NamedTuple):
    """x = scale · (u + Σ_k stretch_k (axis_k · u) axis_k), for orthonormal axes."""

    scale: Any  # (coordinate,)
    axes: Any  # (axis, coordinate)
    stretch: Any  # (axis,)

    @classmethod
    def diagonal(cls, scale: np.ndarray) -> "Metric":
        rank = len(scale) if len(scale) <= DENSE_UP_TO else RANK
        return cls(scale, np.zeros((rank, len(scale))), np.zeros(rank))

    def _stretched(self, vectors: Any, stretch: Any) -> Any:
        return vectors + ((vectors @ self.axes.T) * stretch) @ self.axes

    def colour(self, whitened: Any) -> Any:
        return self.scale * self._stretched(whitened, self.stretch)

    def pull_back(self, gradient: Any) -> Any:
        """A gradient in whitened coordinates."""
        return self._stretched(self.scale * gradient, self.stretch)

    def push_forward(self, whitened_gradient: Any) -> Any:
        return self._stretched(whitened_gradient, 1 / (1 + self.stretch) - 1) / self.scale

    def whiten(self, offset: Any) -> Any:
        return self._stretched(offset / self.scale, 1 / (1 + self.stretch) - 1)

    def packed(self) -> np.ndarray:
        """As one array, since each argument of a compiled program costs a transfer."""
        if len(self.scale) <= DENSE_UP_TO:
            matrix = self.colour(np.eye(len(self.scale)))
            return np.stack([matrix, matrix.T])
        return np.block([[0, self.scale], [self.stretch[:, None], self.axes]])


class Dense(NamedTuple):
    """A small metric multiplied out, which halves the work of applying it."""

    matrix: Any
    transposed: Any

    def colour(self, whitened: Any) -> Any:
        return whitened @ self.matrix

    def pull_back(self, gradient: Any) -> Any:
        return gradient @ self.transposed


def unpacked(packed: Any) -> Metric | Dense:
    return Dense(*packed) if packed.ndim == 3 else Metric(packed[0, 1:], packed[1:, 1:], packed[1:, 0])


def fisher_scale(positions: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """Each coordinate's best scale, from rows of draws: not finite and positive where nothing varied."""
    with np.errstate(all="ignore"):
        scale: np.ndarray = (positions.var(axis=0) / gradients.var(axis=0)) ** 0.25
    return scale


def _roots(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A symmetric matrix's square root, and that root's inverse."""
    values, vectors = np.linalg.eigh(matrix)
    roots = np.sqrt(np.maximum(values, 1e-30))
    return (vectors * roots) @ vectors.T, (vectors / roots) @ vectors.T


def fit_metric(positions: np.ndarray, gradients: np.ndarray, previous: Metric) -> Metric:
    """The metric for rows of draws and their gradients.

    >>> covariance = np.array([[1.0, 9.9], [9.9, 100.0]])
    >>> points = np.random.default_rng(0).normal(size=(5, 2))
    >>> metric = fit_metric(points, -points @ np.linalg.inv(covariance), Metric.diagonal(np.ones(2)))
    >>> root = metric.colour(np.eye(2))
    >>> bool(np.allclose(root.T @ root, covariance, rtol=0.05))
    True
    """
    scale = fisher_scale(positions, gradients)
    usable = np.isfinite(scale) & (scale > 1e-100) & (scale < 1e100)
    metric = Metric.diagonal(np.where(usable, scale, previous.scale))
    with np.errstate(all="ignore"):
        draws = np.where(usable, positions - positions.mean(axis=0), 0) / metric.scale
        slopes = np.where(usable, gradients - gradients.mean(axis=0), 0) * metric.scale
    if not usable.any() or not np.isfinite(np.vdot(draws, draws) * np.vdot(slopes, slopes)):
        return metric
    metric = _with_axes(metric.scale, draws, slopes)
    # Outside a few strong axes the scales should be what is left once those are taken out, so alternate.
    for _ in range(_ALTERNATIONS if len(scale) > DENSE_UP_TO and len(draws) > 100 else 0):
        if np.abs(np.log1p(metric.stretch)).max() < np.log(_LEAST_STRETCH):
            break
        axes_only = metric._replace(scale=1.0)
        left = np.where(usable, fisher_scale(axes_only.whiten(draws), axes_only.pull_back(slopes)), 1)
        draws, slopes = draws / left, slopes * left
        metric = _with_axes(metric.scale * left, draws, slopes)
    return metric


def _with_axes(scale: np.ndarray, draws: np.ndarray, slopes: np.ndarray) -> Metric:
    """Add the axes along which centred draws and gradients, already scaled, are too wide or too narrow."""
    metric, basis = Metric.diagonal(scale), None
    if len(scale) > DENSE_UP_TO:
        basis = _leading_span(draws, slopes)
        draws, slopes = draws @ basis, slopes @ basis
    spread, curvature = draws.T @ draws, slopes.T @ slopes
    ridge = np.eye(len(spread)) * max(_RIDGE * np.diag(spread).min(), 1e-14 * spread.trace())
    # The geometric mean of the draws' covariance and the inverse of the gradients'.
    root, inverse_root = _roots(curvature + ridge)
    variances, axes = np.linalg.eigh(inverse_root @ _roots(root @ (spread + ridge) @ root)[0] @ inverse_root)
    variances = np.clip(variances, 1e-12, 1e12)
    strength = np.abs(np.log(variances))
    kept = np.argsort(-strength)[: min(len(metric.axes), np.sum(strength > np.log(_LEAST_STRETCH)))]
    metric.axes[: len(kept)] = (axes[:, kept] if basis is None else basis @ axes[:, kept]).T
    metric.stretch[: len(kept)] = np.sqrt(variances[kept]) - 1
    return metric


def _leading_span(draws: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """An orthonormal basis of the directions that are furthest from standard normal."""
    # A normal's whitened draw and gradient cancel, so their sum shows what the scales left unexplained.
    misfit = draws + slopes
    block: np.ndarray = misfit[np.linspace(0, len(misfit) - 1, min(2 * RANK, len(misfit))).astype(int)].T
    for _ in range(3):
        block = np.linalg.qr(misfit.T @ (misfit @ block))[0]
    return block
