"""Copies of a row. They would vouch for each other across folds, and they are not independent trials."""

from typing import NamedTuple

import numpy as np

from deciban.classify.arrays import Codes, Floats, Keys, Places
from deciban.classify.copies import COMMON_SHARE, FEW_COPIES
from deciban.classify.hashing import distinct
from deciban.classify.rows import Labelled
from deciban.errors import DecibanError
from deciban.views import plural


def copy_groups(digests: Keys, labels: Codes) -> Codes:
    """Number the rows, with one number for copies.

    A very common row is what future rows will be like too, so each of its copies stands alone.
    """
    groups, firsts = distinct(digests)
    most = np.maximum(FEW_COPIES, np.bincount(labels) * COMMON_SHARE)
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


def deal(batch: Labelled, digests: Keys, count: int, *, inevitable: bool) -> Folds:
    """Folds with like shares of each class, and one fold for the rows that share a digest.

    They go by content, so the rows' order makes no difference.
    """
    order = np.lexsort((batch.weights, batch.rows.digests(), digests, batch.labels))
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
