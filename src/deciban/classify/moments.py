"""What the textbook kinds keep of a column of numbers: each class's weight, mean and squared deviations."""

import numpy as np

from deciban.classify.arrays import Codes, Floats
from deciban.classify.counts import ROUNDING
from deciban.compiled import kernel


@kernel()
def _measure(values: Floats, labels: Codes, weights: Floats, moments: Floats) -> None:
    """Two passes, about each class's first value, so that a large mean costs no precision."""
    for row in range(len(values) - 1, -1, -1):
        if values[row] == values[row]:
            moments[2, labels[row]] = values[row]
    for row in range(len(values)):
        if values[row] == values[row]:
            label = np.uint64(labels[row])
            moments[0, label] += weights[row]
            moments[1, label] += weights[row] * (values[row] - moments[2, label])
    for at in range(moments.shape[1]):
        moments[1, at] = moments[2, at] + moments[1, at] / moments[0, at] if moments[0, at] else 0
        moments[2, at] = 0
    for row in range(len(values)):
        if values[row] == values[row]:
            label = np.uint64(labels[row])
            moments[2, label] += weights[row] * (values[row] - moments[1, label]) ** 2


def measure(values: Floats, labels: Codes, weights: Floats, classes: int) -> Floats:
    """By (weight, mean or sum of squared deviations; class). Gaps are skipped."""
    moments = np.zeros((3, classes))
    _measure(values, labels, weights, moments)
    return moments


def combine(first: Floats, second: Floats, sign: float = 1.0) -> Floats:
    """The moments of both sets of rows, or of the first without the second.

    The moments run along the first axis. A weight comes out negative if the second was not in the first.

    >>> combine(np.array([1.0, 0, 0]), np.array([1.0, 2, 0])).tolist()
    [2.0, 1.0, 2.0]
    """
    (weight_a, mean_a, squares_a), (weight_b, mean_b, squares_b) = first, second
    weight = weight_a + sign * weight_b
    left = np.abs(weight) > ROUNDING * weight_a
    share = sign * weight_b / np.where(left, weight, 1)
    step = mean_b - mean_a
    squares = squares_a + sign * squares_b + step**2 * weight_a * share
    squares = np.where(squares > 1e-14 * squares_a, squares, 0)
    return np.where(left, np.stack([weight, mean_a + step * share, squares]), 0)
