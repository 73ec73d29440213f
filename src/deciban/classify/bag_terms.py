"""The default kind's terms for text: three scores for each family of features.

With N the number of a class's rows that hold a feature, N_c their sum over the family and V the family's
number of features, a row's features sum log((N + α) / (N_c + αV)) for a sharp and a smooth α, and minus
the same logarithm on all the other classes' counts. Each splits into a part that is zero where N is, and a
part that is the same for every feature.
"""

from typing import NamedTuple

import numpy as np

from deciban.classify.arrays import Codes, Floats, Keys, Places, Singles
from deciban.classify.bags import FAMILIES, FAMILY_MASK, GRAMS, ONCE, Bag
from deciban.classify.common import Common, add_dense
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


@kernel(inner=True)
def _three_scores(count: float, total: float, alphas: Floats, logs: Floats) -> tuple[float, float, float]:
    """The sparse parts, for a class that has `count` of a feature's `total`."""
    complement = _lift(total, COMPLEMENT, alphas, logs) - _lift(total - count, COMPLEMENT, alphas, logs)
    return _lift(count, SHARP, alphas, logs), _lift(count, SMOOTH, alphas, logs), complement


@kernel()
def _entry_scores(counts: Floats, totals: Floats, alphas: Floats, logs: Floats, scores: Singles) -> None:
    for at in range(len(counts)):
        scores[at, SHARP], scores[at, SMOOTH], scores[at, COMPLEMENT] = _three_scores(
            counts[at], totals[at], alphas, logs
        )


def per_feature_scores(amounts: Floats, features: Floats, alphas: Floats) -> Floats:
    """What any known feature scores, by (..., family, score, class), from totals by (..., family, class)."""
    logs = np.empty((*amounts.shape[:-1], SCORES, amounts.shape[-1]))
    logs[..., :COMPLEMENT, :] = np.maximum(amounts, 0)[..., np.newaxis, :]
    np.maximum(amounts.sum(axis=-1, keepdims=True) - amounts, 0, out=logs[..., COMPLEMENT, :])
    logs += (np.maximum(features, 1)[..., np.newaxis] * alphas)[..., np.newaxis]
    np.log(logs, out=logs)
    logs[..., :COMPLEMENT, :] *= -1
    return logs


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
        family = keys[first] & FAMILY_MASK
        for entry in range(first, end):
            sharp, smooth, complement = _three_scores(values[entry], total, alphas, logs)
            weights[entry] = (
                mix[family, SHARP] * sharp
                + mix[family, SMOOTH] * smooth
                + mix[family, COMPLEMENT] * complement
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
    per_feature = (per_feature_scores(*totals, smoothing.alphas) * mix[..., np.newaxis]).sum(axis=1)
    return weights, per_feature - per_feature.mean(axis=1, keepdims=True)


@kernel()
def _sum_left_out(
    features: Keys, starts: Places, entries: Codes, labels: Codes, removed: Floats,
    keys: Keys, classes: Codes, values: Floats, alphas: Floats, logs: Floats,
    sums: Floats, known: Floats, vanished: Floats, taken: Floats,
) -> None:  # fmt: skip
    """Each row's sparse sums, with up to `removed` taken from its own class's count of each feature."""
    for row in range(len(labels)):
        grams, label = known[row, GRAMS], labels[row]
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
            into = sums[row, family]
            for entry in range(first, end):
                other = np.uint64(classes[entry])
                count = values[entry] - gone * (classes[entry] == label)
                sharp, smooth, complement = _three_scores(count, total - gone, alphas, logs)
                into[other, SHARP], into[other, SMOOTH], into[other, COMPLEMENT] = (
                    into[other, SHARP] + sharp,
                    into[other, SMOOTH] + smooth,
                    into[other, COMPLEMENT] + complement,
                )
        drop_stray_grams(known[row], grams)


@kernel()
def _add_sums(sums: Floats, known: Floats, families: Places, scores: Floats) -> None:
    """From what each known feature scores, to what they all do."""
    for row in range(len(scores)):
        for at in range(len(families)):
            count, own = known[row, families[at]], sums[row, families[at]]
            for score in range(SCORES):
                into = scores[row, at, score]
                for label in range(len(into)):
                    into[label] = own[label, score] + count * into[label] if count > 0 else 0


class LeftOutScorer:
    """Scores rows as if up to `removed` of each had not been counted. Most rows remove the `usual` amount."""

    def __init__(self, counts: Counts, totals: Totals, smoothing: Smoothing, usual: float) -> None:
        self.counts, self.totals, self.smoothing, self.usual = counts, totals, smoothing, usual
        self.classes = classes = totals.amounts.shape[1]
        self.common = common = Common.of(counts, classes)
        had = counts.values[common.entries]
        rest = np.bincount(common.features, had).astype(np.float64)[common.features] - usual
        rival, own = map_threads(lambda count: self._scores(count, rest), (had, had - usual))
        self.as_rival = common.dense(counts, rival, classes).reshape(len(common.keys), -1)
        self.own_change = np.zeros((classes * len(common.keys), SCORES), np.float32)
        self.own_change[counts.classes[common.entries] * len(common.keys) + common.features] = own - rival

    def _scores(self, counts: Floats, totals: Floats) -> Singles:
        scores = np.empty((len(counts), SCORES), np.float32)
        _entry_scores(counts, totals, *self.smoothing, scores)
        return scores

    def _common_sums(self, bag: Bag, labels: Codes, removed: Floats, known: Floats) -> tuple[Floats, Bag]:
        numbers, dense, rest = self.common.take(bag, removed == self.usual)
        sums = np.zeros((len(bag), FAMILIES, self.classes * SCORES), np.float32)
        add_dense(numbers, dense.keys, ONCE, dense.starts, self.as_rival, sums, known)
        numbers += np.repeat(labels * np.int32(len(self.common.keys)), dense.sizes())
        change = np.zeros((len(bag), FAMILIES, SCORES), np.float32)
        add_dense(numbers, dense.keys, ONCE, dense.starts, self.own_change, change, known.copy())
        by_class = sums.astype(np.float64).reshape(len(bag), FAMILIES, self.classes, SCORES)
        by_class[np.arange(len(bag)), :, labels] += change
        return by_class, rest

    def __call__(self, bag: Bag, labels: Codes, removed: Floats, families: Places) -> tuple[Floats, Floats]:
        """Some families' scores by (row, family, score, class), and their known features' number."""
        counts, totals, rows = self.counts, self.totals, len(bag)
        known, vanished = np.zeros((2, rows, FAMILIES))
        sums, bag = self._common_sums(bag, labels, removed, known)
        taken = known * self.usual
        _sum_left_out(
            bag.keys, bag.starts, counts.locate(bag.keys), labels, removed, *counts.arrays, *self.smoothing,
            sums, known, vanished, taken,
        )  # fmt: skip
        amounts = np.tile(totals.amounts[families], (rows, 1, 1))
        amounts[np.arange(rows), :, labels] -= taken[:, families]
        scores = per_feature_scores(amounts, (totals.features - vanished)[:, families], self.smoothing.alphas)
        _add_sums(sums, known, families, scores)
        return scores, known[:, families]
