"""The log-loss of a design, and its derivatives."""

import numpy as np

from deciban.classify.arrays import Codes, Floats, Singles, even_slices
from deciban.classify.bag_terms import SCORES
from deciban.classify.design import Design
from deciban.compiled import kernel
from deciban.threads import map_threads

_NEGLIGIBLE = -40.0  # lower scores would give denormal numbers, which are slow
# A block's terms are read twice, and so should stay in cache. Its size does not depend on the number of
# threads, and so neither do the sums.
_TERMS_AT_ONCE, _FEWEST_CELLS_AT_ONCE = 1 << 19, 1024

# A cell is one rival of one row. Most loops run over cells, so they are long however few the classes.


@kernel(inner=True)
def _spread(by_row: Singles, by_cell: Singles) -> None:
    rivals = len(by_cell) // len(by_row)
    if rivals == 1:
        for row in range(len(by_row)):
            by_cell[row] = by_row[row]
    else:
        for row in range(len(by_row)):
            own = by_cell[row * rivals :]
            for rival in range(rivals):
                own[rival] = by_row[row]


@kernel(fastmath=True)
def _score(
    terms: Singles, first: int, prior: Singles, labels: Codes, weights: Singles, bias: Singles,
    scales: Singles, scale: Singles, scores: Singles,
) -> None:  # fmt: skip
    rivals = len(bias) - 1
    for row in range(len(labels)):
        label, own, own_prior = labels[row], scores[row * rivals :], prior[row * rivals :]
        own_bias = bias[label]
        for rival in range(rivals):
            earlier, later = bias[rival], bias[rival + 1]
            own[rival] = own_prior[rival] + (later if rival >= label else earlier) - own_bias
    for family in range(len(scales)):
        _spread(scales[family], scale)
        at = SCORES * family
        a, b, c = terms[at][first:], terms[at + 1][first:], terms[at + 2][first:]
        of_a, of_b, of_c = weights[at], weights[at + 1], weights[at + 2]
        for cell in range(len(scores)):
            scores[cell] += scale[cell] * (of_a * a[cell] + of_b * b[cell] + of_c * c[cell])
    for at in range(SCORES * len(scales), len(terms)):
        term, weight = terms[at][first:], weights[at]
        for cell in range(len(scores)):
            scores[cell] += weight * term[cell]


@kernel(fastmath=True)
def _lower_to_best(scores: Singles, best: Floats) -> None:
    """Subtract each row's highest score, which is at least its own class's 0."""
    for row in range(len(scores)):
        highest = np.float32(0)
        for rival in range(scores.shape[1]):
            highest = scores[row, rival] if scores[row, rival] > highest else highest
        for rival in range(scores.shape[1]):
            lowered = scores[row, rival] - highest
            scores[row, rival] = lowered if lowered > np.float32(_NEGLIGIBLE) else np.float32(_NEGLIGIBLE)
        best[row] = highest


@kernel(fastmath=True)
def _pull(
    odds: Singles, totals: Floats, labels: Codes, row_weights: Floats, curvature: bool, by_bias: Floats
) -> None:
    """Finish the totals, which come with the own class's odds. Turn `odds` into derivatives by the scores."""
    for row in range(len(odds)):
        total, label = totals[row], labels[row]
        for rival in range(odds.shape[1]):
            total += odds[row, rival]
        totals[row], share, weight, pulled = total, np.float32(1 / total), np.float32(row_weights[row]), 0.0
        for rival in range(odds.shape[1]):
            chance = odds[row, rival] * share
            odds[row, rival] = weight * (chance - chance * chance if curvature else chance)
            pulled += odds[row, rival]
        for rival in range(np.uint64(label)):
            by_bias[rival] += odds[row, rival]
        later, by_later = odds[row][label:], by_bias[label + 1 :]
        for rival in range(len(later)):
            by_later[rival] += later[rival]
        by_bias[label] += pulled if curvature else -pulled


@kernel(inner=True, fastmath=True)
def _effect(slope: np.float32, curvature: bool) -> np.float32:
    return slope * slope if curvature else slope


@kernel(fastmath=True)
def _derive(
    terms: Singles, first: int, pull: Singles, weights: Singles, scales: Singles, stretches: Singles,
    curvature: bool, scale: Singles, stretch: Singles, by_weights: Floats,
) -> float:  # fmt: skip
    """The derivatives by the weights. Returns that by gamma."""
    by_gamma = 0.0
    for family in range(len(scales)):
        _spread(scales[family], scale)
        _spread(stretches[family], stretch)
        at = SCORES * family
        terms_a, terms_b, terms_c = terms[at][first:], terms[at + 1][first:], terms[at + 2][first:]
        of_a, of_b, of_c = weights[at], weights[at + 1], weights[at + 2]
        by_a = by_b = by_c = by_stretch = np.float32(0)
        for cell in range(len(pull)):
            a, b, c = scale[cell] * terms_a[cell], scale[cell] * terms_b[cell], scale[cell] * terms_c[cell]
            by_a += pull[cell] * _effect(a, curvature)
            by_b += pull[cell] * _effect(b, curvature)
            by_c += pull[cell] * _effect(c, curvature)
            by_stretch += pull[cell] * _effect(-stretch[cell] * (of_a * a + of_b * b + of_c * c), curvature)
        by_weights[at], by_weights[at + 1], by_weights[at + 2] = by_a, by_b, by_c
        by_gamma += np.float64(by_stretch)
    for at in range(SCORES * len(scales), len(terms)):
        term, total = terms[at][first:], np.float32(0)
        for cell in range(len(pull)):
            total += pull[cell] * _effect(term[cell], curvature)
        by_weights[at] = total
    return by_gamma


class _Block:
    """Some rows of a design."""

    def __init__(self, design: Design, rows: slice, row_weights: Floats, lengths: Floats) -> None:
        size, _, rivals = design.terms.shape
        self.terms, self.first = design.terms.reshape(size, -1), rows.start * rivals
        self.labels, self.row_weights, self.prior = design.labels[rows], row_weights[rows], design.prior[rows]
        self.stretches = np.ascontiguousarray(np.log((1 + design.known[rows]) / lengths).T, np.float32)

    def scores(self, weights: Singles, bias: Singles, gamma: float) -> tuple[Singles, Singles]:
        """The scores by (row, rival), and the scales by (family, row)."""
        scales, scores = np.exp(np.float32(-gamma) * self.stretches), np.empty_like(self.prior)
        _score(
            self.terms, self.first, self.prior.ravel(), self.labels, weights, bias, scales,
            np.empty(scores.size, np.float32), scores.ravel(),
        )  # fmt: skip
        return scores, scales

    def loss(self, weights: Singles, bias: Singles, gamma: float, curvature: bool) -> Floats:
        """The derivatives by weights, biases and gamma, then the loss; or rough second derivatives."""
        scores, scales = self.scores(weights, bias, gamma)
        best, found = np.empty(len(scores)), np.zeros(len(weights) + len(bias) + 2)
        _lower_to_best(scores, best)
        pull, totals = np.exp(scores, out=scores), np.exp(-best)
        _pull(pull, totals, self.labels, self.row_weights, curvature, found[len(weights) : -2])
        found[-2] = _derive(
            self.terms, self.first, pull.ravel(), weights, scales, self.stretches, curvature,
            np.empty(pull.size, np.float32), np.empty(pull.size, np.float32), found,
        )  # fmt: skip
        found[-1] = (self.row_weights * (best + np.log(totals))).sum()
        return found

    def bag_curvature(self, weights: Singles, bias: Singles, gamma: float) -> Floats:
        """Rough second derivatives by each two of the bags' terms, from each row's best rival."""
        scores, scales = self.scores(weights, bias, gamma)
        cells = np.arange(0, scores.size, scores.shape[1]) + scores.argmax(axis=1)
        terms = self.terms[: SCORES * len(scales), self.first + cells] * scales.repeat(SCORES, axis=0)
        doubt = self.row_weights / (2 + 2 * np.cosh(np.clip(scores.take(cells), _NEGLIGIBLE, -_NEGLIGIBLE)))
        return np.einsum("sr,tr->st", terms * doubt, terms.astype(np.float64))  # type: ignore[no-any-return]


class Loss:
    """The summed log-loss of a design, as a function of a point: the terms' weights, the biases and gamma."""

    def __init__(self, design: Design, row_weights: Floats, lengths: Floats) -> None:
        size, rows, rivals = design.terms.shape
        self.rows = int(np.count_nonzero(row_weights))
        at_once = max(_FEWEST_CELLS_AT_ONCE, _TERMS_AT_ONCE // (size + 4)) // max(1, rivals)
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

    def scores(self, point: Floats) -> Singles:
        """The rivals' scores, by (row, rival)."""
        parts = self._parts(point)
        return np.concatenate(map_threads(lambda block: block.scores(*parts)[0], self._blocks))
