"""Fitting the default kind's weights: penalised log-loss on left-out scores, minimised by L-BFGS."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from deciban.classify.arrays import Codes, Floats, even_slices
from deciban.classify.bag_terms import SCORES
from deciban.classify.design import Design
from deciban.classify.weights import Terms, Weights
from deciban.compiled import kernel
from deciban.threads import map_threads

# A parameter costs half its stiffness times its squared distance from where it is anchored.
_BAG_STIFFNESS, _LEVEL_STIFFNESS, _SHARED_STIFFNESS, _BIAS_STIFFNESS, _GAMMA_STIFFNESS = 1, 10, 1, 1, 10
_ROWS_FOR_NEGATIVE_WEIGHTS = 1000
_NEGLIGIBLE = -20.0  # a rival this far below the best has no part in the gradient
_TERMS_AT_ONCE = 1 << 20  # fixed, so that sums do not depend on the number of threads
_MOST_STEPS = 300
_TOLERANCE = 1e-6


@kernel(fastmath={"reassoc", "contract"})
def _log_loss(
    terms: NDArray[np.float32], prior: Floats, stretch: Floats, labels: Codes, row_weights: Floats,
    weights: Floats, bias: Floats, gamma: float, power: int,
    scaled: Floats, pull: Floats, scores: Floats, d_weights: Floats, d_bias: Floats,
) -> tuple[float, float]:  # fmt: skip
    """The loss and its derivative by gamma. Adds to the other derivatives, and leaves the rivals' scores.

    With `power` 2 the derivatives are those of second order along each axis, roughly.
    """
    loss = d_gamma = 0.0
    rivals, stretched = terms.shape[1], SCORES * stretch.shape[1]
    for term in range(len(weights)):
        scaled[0, term], scaled[1, term] = weights[term], 1
    for row in range(len(labels)):
        own, best = labels[row], 0.0
        for family in range(stretch.shape[1]):
            scale = np.exp(-gamma * stretch[row, family])
            for term in range(SCORES * family, SCORES * (family + 1)):
                scaled[0, term], scaled[1, term] = weights[term] * scale, scale
        for rival in range(rivals):
            score = prior[row, rival] + bias[rival + (rival >= own)] - bias[own]
            for term in range(len(weights)):
                score += scaled[0, term] * terms[row, rival, term]
            scores[row, rival], best = score, max(best, score)
        total = np.exp(-best)
        for rival in range(rivals):
            pull[rival] = (
                np.exp(scores[row, rival] - best) if scores[row, rival] > best + _NEGLIGIBLE else 0.0
            )
            total += pull[rival]
        loss += row_weights[row] * (best + np.log(total))
        for rival in range(rivals):
            if pull[rival] and row_weights[row]:
                chance = pull[rival] / total
                share = row_weights[row] * chance * (1 - chance if power == 2 else 1)
                d_bias[rival + (rival >= own)] += share
                d_bias[own] += share if power == 2 else -share
                along_gamma = 0.0
                for term in range(stretched):
                    along_gamma -= scaled[0, term] * terms[row, rival, term] * stretch[row, term // SCORES]
                d_gamma += share * along_gamma * (along_gamma if power == 2 else 1)
                for term in range(len(weights)):
                    value = scaled[1, term] * terms[row, rival, term]
                    d_weights[term] += share * value * (value if power == 2 else 1)
    return loss, d_gamma


@dataclass(frozen=True)
class Loss:
    """The summed log-loss of a design, as a function of (terms' weights, biases, gamma)."""

    design: Design
    row_weights: Floats
    lengths: Floats

    def __call__(self, point: Floats, power: int = 1) -> tuple[float, Floats, Floats]:
        """The loss, its gradient, and the rivals' scores by (row, rival)."""
        design, size = self.design, self.design.terms.shape[2]
        scale = np.ones(size)
        scale[: SCORES * len(self.lengths)] = np.repeat(self.lengths**-0.5, SCORES)
        weights, bias, gamma = point[:size] * scale, point[size:-1], float(point[-1])
        stretch, scores = np.log((1 + design.known) / self.lengths), np.empty_like(design.prior)

        def over(block: slice) -> Floats:
            found = np.zeros(len(point) + 1)
            found[-1], found[-2] = _log_loss(
                design.terms[block], design.prior[block], stretch[block], design.labels[block],
                self.row_weights[block], weights, bias, gamma, power,
                np.empty((2, size)), np.empty(len(bias)), scores[block], found[:size], found[size:-2],
            )  # fmt: skip
            return found

        blocks = even_slices(len(design.labels), _TERMS_AT_ONCE // ((size + 16) * len(bias)))
        found = np.sum(map_threads(over, blocks), axis=0)
        found[:size] *= scale**power
        return found[-1], found[:-1], scores


def as_point(weights: Weights) -> Floats:
    return np.concatenate([weights.terms, weights.bias, [weights.gamma]])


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
    lower, upper = np.zeros(len(centre)), np.full(len(centre), np.inf)
    lower[biases], upper[-1] = -np.inf, 1
    if not fit_bias:
        lower[biases] = upper[biases] = centre[biases]
    if np.count_nonzero(loss.row_weights) + anchor.support >= _ROWS_FOR_NEGATIVE_WEIGHTS:
        lower[terms.of_bags] = -np.inf
    shared = np.zeros(len(centre))
    shared[fields] = centre[fields] * fresh
    # Steps of about equal effect along every axis let L-BFGS finish in far fewer of them.
    steps = (loss(centre, power=2)[1] + stiffness) ** -0.5

    def objective(position: Floats) -> tuple[float, Floats]:
        point = position * steps
        value, gradient, _ = loss(point)
        away = point - centre
        growth = (stiffness * shared * away).sum() / ((stiffness * shared**2).sum() + _SHARED_STIFFNESS)
        away -= growth * shared
        penalty = ((stiffness * away**2).sum() + _SHARED_STIFFNESS * growth**2) / 2
        return value + penalty, (gradient + stiffness * away) * steps

    options = {"maxiter": _MOST_STEPS, "maxcor": 30, "ftol": _TOLERANCE, "gtol": 1e-4}
    bounds = Bounds(lower / steps, upper / steps)
    result = minimize(objective, centre / steps, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    point = np.clip(result.x * steps, lower, upper)
    return replace(anchor, terms=point[: terms.size], bias=point[biases], gamma=float(point[-1]))
