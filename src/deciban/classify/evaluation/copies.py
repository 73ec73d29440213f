"""Copies of a row. They would vouch for each other across folds, and they are not independent trials."""

from typing import NamedTuple

import numpy as np

from deciban.classify.arrays import Codes, Floats, Keys, Places
from deciban.classify.hashing import distinct
from deciban.classify.layout import Layout
from deciban.classify.rows import Labelled, Rows
from deciban.errors import DecibanError
from deciban.views import plural

_FEW_COPIES = 5
_COMMON_SHARE = 0.01  # of a class


def copies_are_inevitable(layout: Layout, rows: Rows) -> bool:
    """Whether the columns' values make no more combinations than there are rows."""
    if layout.bags:
        return False
    combinations = 1
    for name, cells in rows.cells.items():
        combinations *= len(distinct(Rows({name: cells}, rows.count).digests())[1])
        if combinations > rows.count:
            return False
    return True


def copy_groups(digests: Keys, labels: Codes) -> Codes:
    """Number the rows, with one number for copies.

    A very common row is what future rows will be like too, so each of its copies stands alone.
    """
    groups, firsts = distinct(digests)
    most = np.maximum(_FEW_COPIES, np.bincount(labels) * _COMMON_SHARE)
    allowed = np.zeros(len(firsts))
    np.maximum.at(allowed, groups, most[labels])
    common = np.flatnonzero((np.bincount(groups) > allowed)[groups])
    groups[common] = len(firsts) + np.arange(len(common))
    return groups


class Folds(NamedTuple):
    """Each entry is a row, or some of its weight, in one fold."""

    rows: Places
    weights: Floats
    folds: Places


def _spread(weights: Floats, order: Places, count: int) -> Folds:
    """Deal the rows round like cards, where a whole weight of k is k cards."""
    whole = bool((weights % 1 == 0).all()) and weights.sum() < 2**53
    cards = weights[order] if whole else np.ones(len(order))
    ends, folds = np.cumsum(cards), []
    for fold in range(count):
        dealt = np.ceil((ends - fold) / count) - np.ceil((ends - cards - fold) / count)
        here = np.flatnonzero(dealt)
        folds.append((order[here], dealt[here] if whole else weights[order[here]], np.full(len(here), fold)))
    return Folds(*map(np.concatenate, zip(*folds, strict=True)))


def deal(batch: Labelled, count: int, *, inevitable: bool) -> Folds:
    """Folds with like shares of each class. They go by content, so the rows' order makes no difference."""
    digests = batch.rows.digests()
    order = np.lexsort((batch.weights, digests, batch.labels))
    if inevitable:
        dealt = _spread(batch.weights, order, count)
    else:
        turns, _ = distinct(copy_groups(digests, batch.labels)[order].astype(np.uint64))
        dealt = Folds(order, batch.weights[order], turns.astype(np.int64) % count)
    if (filled := int(dealt.folds.max()) + 1) < count:
        raise DecibanError(
            f"With {plural(filled, 'distinct row')} there cannot be {count} folds. Add rows, or ask for "
            "fewer folds."
        )
    return dealt
