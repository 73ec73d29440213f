"""Fitting the default kind's weights: penalised log-loss on left-out scores, minimised by L-BFGS."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from deciban.classify.arrays import Floats, even_slices
from deciban.classify.bag_terms import ALPHAS, SCORES
from deciban.classify.design import Design
from deciban.classify.weights import Terms, Weights
from deciban.threads import map_threads

# A parameter costs half its stiffness times its squared distance from where it is anchored.
_BAG_STIFFNESS, _LEVEL_STIFFNESS, _SHARED_STIFFNESS, _BIAS_STIFFNESS, _GAMMA_STIFFNESS = 1, 10, 1, 1, 10
_PAIR_STIFFNESS = 20  # pairs are chosen on the rows that then weigh them, and so look better than they are
_BACKWARDS_STIFFNESS = 100
_ONE_ROW = np.log1p(1 / ALPHAS)  # the three scores of a feature that one row has had
_ROWS_FOR_NEGATIVE_WEIGHTS = 1000
_NEGLIGIBLE = -40.0  # lower scores would give denormal numbers, which are slow
_FEWEST_ROWS_AT_ONCE = 64
_TERMS_AT_ONCE = 1 << 20  # fixed, so that sums do not depend on the number of threads
_MOST_TERMS_TURNED = 90
_MOST_STEPS = 300
_TOLERANCE = 1e-6


Singles = NDArray[np.float32]


class _Block:
    """Some rows, with arrays by (..., rival, row), so that every step runs along whole rows of memory.

    Nothing here goes through BLAS, whose sums depend on the number of threads.
    """

    def __init__(self, design: Design, rows: slice, row_weights: Floats, lengths: Floats) -> None:
        self.labels, self.row_weights = design.labels[rows], row_weights[rows]
        self.prior = np.ascontiguousarray(design.prior[rows].T, np.float32)
        self.stretch = np.ascontiguousarray(np.log((1 + design.known[rows]) / lengths).T, np.float32)
        stretched = design.terms[: SCORES * len(lengths), :, rows]
        self.of_bags = stretched.reshape(len(lengths), SCORES, *self.prior.shape)
        self.of_levels = design.terms[SCORES * len(lengths) :, :, rows]
        # Whether each rival stands after the row's own class, and so is the class one further on.
        self.after = np.arange(len(self.prior))[:, np.newaxis] >= self.labels

    def scores(self, weights: Singles, bias: Singles, gamma: float) -> tuple[Singles, Singles, Singles]:
        """The rivals' scores; each family's part of them before it is scaled; and the scales."""
        split = len(weights) - len(self.of_levels)
        scores = self.prior + np.where(self.after, bias[1:, np.newaxis], bias[:-1, np.newaxis])
        scores -= bias[self.labels]
        if len(self.of_levels):
            scores += np.einsum("t,tcr->cr", weights[split:], self.of_levels)
        scales = np.exp(np.float32(-gamma) * self.stretch)
        parts = np.einsum("fs,fscr->fcr", weights[:split].reshape(-1, SCORES), self.of_bags)
        for part, scale in zip(parts, scales, strict=True):
            scores += part * scale
        return scores, parts, scales

    def loss(self, weights: Singles, bias: Singles, gamma: float, curvature: bool) -> Floats:
        """The derivatives by weights, biases and gamma, then the loss; or rough second derivatives."""
        scores, parts, scales = self.scores(weights, bias, gamma)
        best = scores.max(axis=0, initial=0)
        scores -= best
        pull = np.exp(np.maximum(scores, _NEGLIGIBLE, out=scores), out=scores)
        total = pull.sum(axis=0, dtype=np.float64) + np.exp(-best, dtype=np.float64)
        loss = (self.row_weights * (best + np.log(total))).sum()
        pull *= (1 / total).astype(np.float32)
        of_bags, of_levels, stretch = self.of_bags, self.of_levels, -self.stretch
        if curvature:
            pull *= 1 - pull
            of_bags, of_levels, parts, scales, stretch = (
                x * x for x in (of_bags, of_levels, parts, scales, stretch)
            )
        pull *= self.row_weights.astype(np.float32)
        by_bags = (np.einsum("fscr,cr->fsr", of_bags, pull) * scales[:, np.newaxis]).sum(
            axis=2, dtype=np.float64
        )
        by_gamma = (np.einsum("fcr,cr->fr", parts, pull) * scales * stretch).sum(dtype=np.float64)
        by_bias = np.bincount(self.labels, pull.sum(axis=0), len(bias)) * (1.0 if curvature else -1.0)
        after = (pull * self.after).sum(axis=1)
        by_bias[1:] += after
        by_bias[:-1] += pull.sum(axis=1) - after
        return np.concatenate(
            [by_bags.ravel(), np.einsum("tcr,cr->t", of_levels, pull), by_bias, [by_gamma, loss]]
        )

    def bag_curvature(self, weights: Singles, bias: Singles, gamma: float) -> Floats:
        """Rough second derivatives by each two of the bags' terms, from each row's best rival."""
        scores, _, scales = self.scores(weights, bias, gamma)
        best, rows = scores.argmax(axis=0), np.arange(scores.shape[1])
        terms = (
            (self.of_bags[:, :, best, rows] * scales[:, np.newaxis]).reshape(-1, len(rows)).astype(np.float64)
        )
        doubt = self.row_weights / (2 + 2 * np.cosh(np.clip(scores[best, rows], _NEGLIGIBLE, -_NEGLIGIBLE)))
        return np.einsum("sr,tr->st", terms * doubt, terms)  # type: ignore[no-any-return]


class Loss:
    """The summed log-loss of a design, as a function of a point: the terms' weights, the biases and gamma."""

    def __init__(self, design: Design, row_weights: Floats, lengths: Floats) -> None:
        size, rivals, rows = design.terms.shape
        self.rows = int(np.count_nonzero(row_weights))
        at_once = max(_FEWEST_ROWS_AT_ONCE, _TERMS_AT_ONCE // ((size + 8) * max(1, rivals)))
        self._blocks = [_Block(design, block, row_weights, lengths) for block in even_slices(rows, at_once)]
        self._scale = np.ones(size)
        self._scale[: SCORES * len(lengths)] = np.repeat(lengths**-0.5, SCORES)

    def _parts(self, point: Floats) -> tuple[Singles, Singles, float]:
        size = len(self._scale)
        return (point[:size] * self._scale).astype(np.float32), point[size:-1].astype(np.float32), point[-1]

    def __call__(self, point: Floats, *, curvature: bool = False) -> tuple[float, Floats]:
        """The loss, and its gradient or else its rough `curvature` along each axis."""
        parts = self._parts(point)
        found = np.sum(map_threads(lambda block: block.loss(*parts, curvature), self._blocks), axis=0)
        found[: len(self._scale)] *= self._scale ** (1 + curvature)
        return found[-1], found[:-1]

    def bag_curvature(self, point: Floats) -> Floats:
        parts = self._parts(point)
        found = np.sum(map_threads(lambda block: block.bag_curvature(*parts), self._blocks), axis=0)
        return found * np.outer(self._scale[: len(found)], self._scale[: len(found)])  # type: ignore[no-any-return]

    def scores(self, point: Floats) -> Floats:
        """The rivals' scores, by (row, rival)."""
        parts = self._parts(point)
        return np.concatenate([block.scores(*parts)[0].T for block in self._blocks], dtype=np.float64)


def as_point(weights: Weights) -> Floats:
    return np.concatenate([weights.terms, weights.bias, [weights.gamma]])


class _Steps:
    """Coordinates in which the loss is about as steep one way as another, so that L-BFGS needs few steps.

    The bags' terms are much alike. Where they are `unbounded`, their axes are also turned to be independent.
    """

    def __init__(
        self, loss: Loss, centre: Floats, stiffness: Floats, bag_terms: int, unbounded: bool
    ) -> None:
        self.centre, self.free = centre, bag_terms if unbounded and bag_terms <= _MOST_TERMS_TURNED else 0
        self.sizes = (loss(centre, curvature=True)[1] + stiffness) ** -0.5
        self.turn = np.empty((0, 0))
        if self.free:
            curvature = loss.bag_curvature(centre) + np.diag(stiffness[: self.free])
            self.turn, self.sizes[: self.free] = np.linalg.inv(np.linalg.cholesky(curvature)).T, 1

    def point(self, position: Floats) -> Floats:
        moved = position * self.sizes
        moved[: self.free] = (self.turn * position[: self.free]).sum(axis=1)
        return self.centre + moved

    def gradient(self, by_point: Floats) -> Floats:
        by_position = by_point * self.sizes
        by_position[: self.free] = (self.turn.T * by_point[: self.free]).sum(axis=1)
        return by_position


def fit_weights(loss: Loss, terms: Terms, anchor: Weights, *, fresh: bool, fit_bias: bool) -> Weights:
    """The weights of least penalised loss.

    In a `fresh` fit the fields' weights are anchored at a multiple of `anchor`'s that is itself fitted.
    """
    from scipy.optimize import Bounds, minimize

    centre, fields, biases = as_point(anchor), terms.of_fields, slice(terms.size, -1)
    stiffness = np.full(len(centre), float(_LEVEL_STIFFNESS))
    stiffness[terms.of_bags], stiffness[biases], stiffness[-1] = (
        _BAG_STIFFNESS,
        _BIAS_STIFFNESS,
        _GAMMA_STIFFNESS,
    )
    stiffness[fields.stop : terms.size] = _PAIR_STIFFNESS
    lower, upper = np.zeros(len(centre)), np.full(len(centre), np.inf)
    lower[biases], upper[-1] = -np.inf, 1
    if not fit_bias:
        lower[biases] = upper[biases] = centre[biases]
    steps = _Steps(
        loss, centre, stiffness, terms.of_bags.stop, loss.rows + anchor.support >= _ROWS_FOR_NEGATIVE_WEIGHTS
    )
    lower[: steps.free] = -np.inf
    shared = np.zeros(len(centre))
    shared[fields] = centre[fields] * fresh

    def objective(position: Floats) -> tuple[float, Floats]:
        point = steps.point(position)
        value, gradient = loss(point)
        away = point - centre
        growth = (stiffness * shared * away).sum() / ((stiffness * shared**2).sum() + _SHARED_STIFFNESS)
        away -= growth * shared
        penalty = ((stiffness * away**2).sum() + _SHARED_STIFFNESS * growth**2) / 2
        # A feature that one row has had must not speak against that row's class.
        backwards = np.minimum((point[terms.of_bags].reshape(-1, SCORES) * _ONE_ROW).sum(axis=1), 0)
        gradient[terms.of_bags] += _BACKWARDS_STIFFNESS * np.outer(backwards, _ONE_ROW).ravel()
        penalty += _BACKWARDS_STIFFNESS * (backwards**2).sum() / 2
        return value + penalty, steps.gradient(gradient + stiffness * away)

    options = {"maxiter": _MOST_STEPS, "maxcor": 30, "ftol": _TOLERANCE, "gtol": 1e-4}
    bounds = Bounds((lower - centre) / steps.sizes, (upper - centre) / steps.sizes)
    result = minimize(
        objective, np.zeros(len(centre)), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )

    point = np.clip(steps.point(result.x), lower, upper)
    return replace(anchor, terms=point[: terms.size], bias=point[biases], gamma=float(point[-1]))
