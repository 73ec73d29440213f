"""The textbook kinds' evidence: their three models of words, Laplace's categories, and Gaussians."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from deciban.classify.arrays import Flags, Floats, Keys
from deciban.classify.bags import FAMILIES, TOKENS
from deciban.classify.cell_evidence import CategoryEvidence, GaussianEvidence
from deciban.classify.counts import ROUNDING, Counts
from deciban.classify.evidence import BagEvidence, Evidence
from deciban.classify.layout import Column, Layout
from deciban.classify.tally import Tally

_VARIANCE_FLOOR = 1e-9  # as a share of the column's own variance, so that units never matter


def finite_log(values: Floats | float) -> Floats:
    """The logarithm, with 0 for that of 0."""
    return np.log(np.where(np.greater(values, 0), values, 1.0))


class Logs(NamedTuple):
    """How to take the logarithms of a fraction's top and bottom.

    Without smoothing a top can be 0. Scores are sums of logarithms, so the same formulas, run a second time
    with `ZEROS`, count those zeros, and no infinity has to cancel another.
    """

    top: Callable[[Floats | float], Floats]
    bottom: Callable[[Floats | float], Floats]


FINITE = Logs(finite_log, finite_log)
ZEROS = Logs(lambda values: np.less_equal(values, 0) * 1.0, lambda values: np.multiply(values, 0.0))


def vocabulary_size(column: Column, counts: Counts) -> int:
    return column.width or len(counts.firsts())


def lacking(class_rows: Floats, having: Floats) -> Floats:
    """The weight of the rows without a feature."""
    rest = class_rows - having
    return np.where(rest > ROUNDING * class_rows, rest, 0)


def _bag_evidence(layout: Layout, tally: Tally, at: int, alpha: float, log: Logs) -> BagEvidence:
    column, counts, class_rows = layout.bags[at], tally.bags[at], tally.class_rows
    size, amounts = vocabulary_size(column, counts), tally.totals[at].amounts[TOKENS]
    had, base = counts.values, None
    per_feature = np.zeros((FAMILIES, len(class_rows)))
    if layout.kind == "multinomial":
        weights = log.top(had + alpha) - log.top(alpha)
        per_feature[TOKENS] = log.top(alpha) - log.bottom(amounts + alpha * size)
    elif layout.kind == "complement":
        firsts = counts.firsts()
        total = np.repeat(np.add.reduceat(had, firsts), np.diff(firsts, append=len(had)))
        weights = log.top(total + alpha) - log.top(total - had + alpha)
        per_feature[TOKENS] = log.bottom(amounts.sum() - amounts + alpha * size)
    else:
        always_absent = log.top(class_rows + alpha)
        absent = log.top(lacking(class_rows[counts.classes], had) + alpha) - always_absent[counts.classes]
        weights = log.top(had + alpha) - log.top(alpha) - absent
        per_feature[TOKENS] = log.top(alpha) - always_absent
        base = size * (always_absent - log.bottom(class_rows + 2 * alpha))
        base += np.bincount(counts.classes, absent, len(class_rows))
    return BagEvidence(column, layout.kind, counts, weights, per_feature, 0.0, base, layout.prefix(column))


def laplace(
    level: Floats, present: Floats, levels: Floats | int, alpha: float, log: Logs
) -> tuple[Floats, Flags]:
    """log P(level | class) by (..., class), and whether the level was seen. An unseen one is skipped."""
    seen: Flags = level.any(axis=-1)  # type: ignore[assignment]
    return (log.top(level + alpha) - log.bottom(present + alpha * levels)) * seen[..., np.newaxis], seen


def _laplace_table(
    counts: Counts, present: Floats, levels: int, alpha: float, log: Logs, keys: Keys
) -> tuple[Floats, Flags]:
    return laplace(counts.dense(keys, len(present)), present, levels, alpha, log)


def gaussian_shapes(moments: Floats) -> tuple[Floats, Floats, Flags]:
    """Means and standard deviations by (..., class), and whether the column varies at all.

    A class that has had no number takes the whole column's shape.
    """
    weight, mean, squares = moments
    total = weight.sum(axis=-1, keepdims=True)
    total = np.where(total > 0, total, 1)
    origin = np.take_along_axis(mean, weight.argmax(axis=-1, keepdims=True), axis=-1)
    centre = origin + (weight * (mean - origin)).sum(axis=-1, keepdims=True) / total
    spread = (squares + weight * (mean - centre) ** 2).sum(axis=-1, keepdims=True) / total
    variance = np.where(weight > 0, squares / np.where(weight > 0, weight, 1), spread)
    deviation = np.sqrt(np.where(spread > 0, np.maximum(variance, _VARIANCE_FLOOR * spread), 1))
    return np.where(weight > 0, mean, centre), deviation, spread[..., 0] > 0


def textbook_evidence(layout: Layout, tally: Tally, alpha: float, log: Logs = FINITE) -> Iterator[Evidence]:
    for at in range(len(layout.bags)):
        yield _bag_evidence(layout, tally, at, alpha, log)
    columns = {column.name: column for column in layout.used}
    for field, counts in zip(layout.fields, tally.fields, strict=True):
        present = np.bincount(counts.classes, counts.values, len(tally.classes)).astype(np.float64)
        table = partial(_laplace_table, counts, present, len(counts.firsts()), alpha, log)
        yield CategoryEvidence(field, columns[field.column], counts, table)
    if log is FINITE and layout.gaussians:
        means, deviations, varies = gaussian_shapes(tally.moments)
        if varies.any():
            yield GaussianEvidence(
                list(compress(layout.gaussians, varies)), means[varies], deviations[varies]
            )


def textbook_prior(layout: Layout, class_rows: Floats) -> Floats:
    """Log scores by (..., class). Complement naive Bayes, as published, has no prior for words alone."""
    if layout.kind == "complement" and len(layout.bags) == len(layout.used):
        return np.zeros_like(class_rows)
    with np.errstate(divide="ignore"):
        return np.log(class_rows)
