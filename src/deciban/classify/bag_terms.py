"""The default kind's terms for text: three scores for each family of features.

With N the number of a class's rows that hold a feature, N_c their sum over the family and V the family's
number of features, a row's features sum log((N + α) / (N_c + αV)) for a sharp and a smooth α, and minus
the same logarithm on all the other classes' counts. Each splits into a part that is zero where N is, and a
part that is the same for every feature.
"""

from typing import NamedTuple

import numpy as np

from deciban.classify.arrays import Codes, Floats, Keys, Places
from deciban.classify.bags import FAMILIES, FAMILY_MASK, GRAMS, Bag
from deciban.classify.counts import AHEAD, ROUNDING, Counts, Totals, whole_features
from deciban.classify.evidence import drop_stray_grams
from deciban.compiled import kernel, prefetch
from deciban.threads import map_threads

ALPHAS = np.array([0.03, 1.0, 0.3])
SHARP, SMOOTH, COMPLEMENT = range(len(ALPHAS))
SCORES = len(ALPHAS)
_MOST_TABLED = 1 << 16


class Smoothing(NamedTuple):
    """The three α, and log(1 + n / α) by (whole number n, score): looking up beats computing."""

    alphas: Floats
    logs: Floats

    @classmethod
    def of(cls, unit: float, rows: float) -> "Smoothing":
        alphas = ALPHAS * unit
        return cls(alphas, np.log1p(np.arange(min(int(rows) + 1, _MOST_TABLED))[:, np.newaxis] / alphas))


@kernel(inner=True)
def _lift(count: float, score: int, alphas: Floats, logs: Floats) -> float:
    """log(1 + count / α)"""
    whole = np.int64(count)
    if whole == count and np.uint64(whole) < np.uint64(len(logs)):
        return logs[np.uint64(whole), score]  # type: ignore[no-any-return]
    return np.log1p(max(count, 0.0) / alphas[score])  # type: ignore[no-any-return]


def per_feature_scores(amounts: Floats, features: Floats, alphas: Floats) -> Floats:
    """What any known feature scores, by (..., family, class, score), from totals by (..., family, class)."""
    others = amounts.sum(axis=-1, keepdims=True) - amounts
    room = np.maximum(features, 1)[..., np.newaxis, np.newaxis] * alphas
    logs = np.log(np.maximum(np.stack([amounts, amounts, others], axis=-1), 0) + room)
    return logs * np.array([-1, -1, 1])  # type: ignore[no-any-return]


@kernel()
def _fold_scores(
    keys: Keys, values: Floats, mix: Floats, alphas: Floats, logs: Floats, weights: Floats
) -> None:
    first = 0
    while first < len(keys):
        end, total = first, 0.0
        while end < len(keys) and keys[end] == keys[first]:
            total += values[end]
            end += 1
        family, whole = keys[first] & FAMILY_MASK, _lift(total, COMPLEMENT, alphas, logs)
        for entry in range(first, end):
            count = values[entry]
            weights[entry] = (
                mix[family, SHARP] * _lift(count, SHARP, alphas, logs)
                + mix[family, SMOOTH] * _lift(count, SMOOTH, alphas, logs)
                + mix[family, COMPLEMENT] * (whole - _lift(total - count, COMPLEMENT, alphas, logs))
            )
        first = end


def folded_weights(
    counts: Counts, totals: Totals, mix: Floats, smoothing: Smoothing
) -> tuple[Floats, Floats]:
    """The scores mixed by (family, score): a weight for each entry, and one by (family, class)."""
    weights = np.empty(len(counts))
    map_threads(
        lambda part: _fold_scores(counts.keys[part], counts.values[part], mix, *smoothing, weights[part]),
        whole_features(counts),
    )
    per_feature = (per_feature_scores(*totals, smoothing.alphas) * mix[:, np.newaxis]).sum(axis=-1)
    return weights, per_feature - per_feature.mean(axis=1, keepdims=True)


@kernel()
def _sum_left_out(
    features: Keys, starts: Places, entries: Codes, labels: Codes, removed: Floats,
    keys: Keys, classes: Codes, values: Floats, alphas: Floats, logs: Floats,
    sums: Floats, known: Floats, vanished: Floats, taken: Floats,
) -> None:  # fmt: skip
    """Each row's sparse sums, with up to `removed` taken from its own class's count of each feature."""
    for row in range(len(labels)):
        grams, label = 0, labels[row]
        for at in range(starts[row], starts[row + 1]):
            coming = entries[min(at + AHEAD, len(entries) - 1)]
            prefetch(keys, coming)
            prefetch(classes, coming)
            prefetch(values, coming)
            key, family = features[at], features[at] & FAMILY_MASK
            grams += family == GRAMS
            if entries[at] < 0:
                continue
            first = end = np.uint64(entries[at])
            total = own = 0.0
            while end < np.uint64(len(keys)) and keys[end] == key:
                total += values[end]
                own += values[end] * (classes[end] == label)
                end += np.uint64(1)
            gone = min(own, removed[row])
            taken[row, family] += gone
            if total - gone <= ROUNDING * total:
                vanished[row, family] += 1
                continue
            known[row, family] += 1
            whole, into = _lift(total - gone, COMPLEMENT, alphas, logs), sums[row, family]
            for entry in range(first, end):
                other = np.uint64(classes[entry])
                count = values[entry] - gone * (classes[entry] == label)
                sharp, smooth = _lift(count, SHARP, alphas, logs), _lift(count, SMOOTH, alphas, logs)
                complement = whole - _lift(total - gone - count, COMPLEMENT, alphas, logs)
                into[other, SHARP], into[other, SMOOTH], into[other, COMPLEMENT] = (
                    into[other, SHARP] + sharp,
                    into[other, SMOOTH] + smooth,
                    into[other, COMPLEMENT] + complement,
                )
        drop_stray_grams(known[row], grams)


def left_out_scores(
    bag: Bag, labels: Codes, removed: Floats, counts: Counts, totals: Totals, smoothing: Smoothing
) -> tuple[Floats, Floats]:
    """The scores of rows whose own counts are taken away, by (row, family, class, score).

    Also returns how many features are then known, by (row, family).
    """
    rows, classes = len(bag), totals.amounts.shape[1]
    sums = np.zeros((rows, FAMILIES, classes, SCORES))
    known, vanished, taken = np.zeros((3, rows, FAMILIES))
    entries = counts.locate(bag.keys)
    _sum_left_out(
        bag.keys,
        bag.starts,
        entries,
        labels,
        removed,
        *counts.arrays,
        *smoothing,
        sums,
        known,
        vanished,
        taken,
    )
    amounts = np.tile(totals.amounts, (rows, 1, 1))
    amounts[np.arange(rows), :, labels] -= taken
    each = per_feature_scores(amounts, totals.features - vanished, smoothing.alphas)
    count = known[..., np.newaxis, np.newaxis]
    return (sums + count * each) * (count > 0), known
