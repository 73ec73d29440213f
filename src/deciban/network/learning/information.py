"""What records with blanks are really worth, from their observed Fisher information."""

from collections.abc import Iterator

import numpy as np

from deciban.network.learning.em import Point
from deciban.network.learning.problem import Problem
from deciban.network.nodes import Floats

MOST_COUPLED = 3000  # entries, in the tables around hidden variables, whose information is inverted

_ENTRIES_AT_ONCE = 2**21


def _scores(problem: Problem, tables: Floats) -> Iterator[Floats]:
    """Blocks of (entry, distinct record): the gradient in logits, times the root of the record's repeats."""
    parts = problem.layout.split(tables)
    engine, step = problem.engine.with_tables(parts), max(32, _ENTRIES_AT_ONCE // len(tables))
    for begin in range(0, len(problem.cases), step):
        block = slice(begin, begin + step)
        scores = []
        for table, family in zip(
            parts, engine.batch(problem.cases[block], engine.factor_scopes)[1], strict=True
        ):
            family = np.moveaxis(family, 0, -1)  # as it lies in memory
            own = family - table[..., None] * family.sum(axis=-2, keepdims=True)
            scores.append(own.reshape(table.size, -1))
        yield np.concatenate(scores) * np.sqrt(problem.repeats[block])


def _joint_worth(information: Floats, tables: Floats, prior: Floats, rows: Floats) -> Floats:
    """For each entry, the cases that would leave its row as uncertain as all the rows together leave it."""
    same_row = rows[:, None] == rows
    spread = np.diag(tables) - np.outer(tables, tables) * same_row  # a row's information in one seen case
    precision = information + prior[:, None] * spread
    precision += np.eye(len(tables)) * (1e-9 + 1e-12 * precision.max())
    variances = same_row @ (spread * np.linalg.solve(precision, spread)).sum(axis=0)
    weights = np.divide(
        same_row @ spread.diagonal(), variances, out=np.zeros(len(tables)), where=variances > 0
    )
    worth: Floats = np.maximum(weights - prior, 0)
    return worth


def informative_counts(problem: Problem, point: Point) -> Floats:
    """The expected counts, with each row scaled down, since a guessed cell tells less than a seen one.

    A row keeps the sum of the records' squared scores, as a share of what it would be with no blanks. Rows
    that are never seen whole can make up for each other, so those are judged together.
    """
    if not len(problem.cases):
        return point.counts
    row_sums, tables = problem.layout.row_sums, point.tables

    def squared_scores(counts: Floats) -> Floats:
        return counts * (1 - tables) ** 2 + (row_sums(counts) - counts) * tables**2

    coupled = np.flatnonzero(problem.unanchored & (problem.unanchored.sum() <= MOST_COUPLED))
    observed, information = squared_scores(problem.settled), np.zeros((len(coupled), len(coupled)))
    for scores in _scores(problem, tables):
        observed += np.einsum("ec,ec->e", scores, scores)
        information += scores[coupled] @ scores[coupled].T
    complete, cases = row_sums(squared_scores(point.counts)), np.maximum(row_sums(point.counts), 1e-300)
    share = np.divide(row_sums(observed), complete, out=np.zeros(len(tables)), where=complete > 0)
    if len(coupled):
        rows = problem.layout.starts.repeat(problem.layout.widths)[coupled]
        worth = _joint_worth(information, tables[coupled], row_sums(problem.prior)[coupled], rows)
        share[coupled] = np.minimum(share[coupled] * cases[coupled], worth) / cases[coupled]
    # What was seen outright counts in full, also in a row that is certain and so has no scores.
    counts: Floats = point.counts * np.maximum(share, row_sums(problem.seen) / cases).clip(0, 1)
    return counts
