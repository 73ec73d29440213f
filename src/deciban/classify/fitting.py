"""Fitting the default kind's weights: penalised log-loss on left-out scores, minimised by L-BFGS."""

from dataclasses import replace

import numpy as np

from deciban.classify.arrays import Floats
from deciban.classify.bag_terms import ALPHAS, SCORES
from deciban.classify.loss import Loss
from deciban.classify.weights import Terms, Weights

# A parameter costs half its stiffness times its squared distance from where it is anchored.
_BAG_STIFFNESS, _LEVEL_STIFFNESS, _SHARED_STIFFNESS, _BIAS_STIFFNESS, _GAMMA_STIFFNESS = 1, 10, 1, 1, 10
_PAIR_STIFFNESS = 20  # pairs are chosen on the rows that then weigh them, and so look better than they are
_BACKWARDS_STIFFNESS = 100
_ONE_ROW = np.log1p(1 / ALPHAS)  # the three scores of a feature that one row has had
_ROWS_FOR_NEGATIVE_WEIGHTS = 1000
_MOST_TERMS_TURNED = 90
_MOST_STEPS = 300
_TOLERANCE = 1e-6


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
