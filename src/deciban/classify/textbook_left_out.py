"""The textbook kinds' leave-one-out scores, in closed form: each row's own counts are subtracted."""

import numpy as np

from deciban.classify import moments
from deciban.classify.arrays import Flags, Floats, slices
from deciban.classify.bags import TOKENS
from deciban.classify.copies import copies_left_out, text_copies_left_out
from deciban.classify.design import relative
from deciban.classify.layout import Layout
from deciban.classify.levels import code_field
from deciban.classify.quality import LeftOut
from deciban.classify.rows import Labelled
from deciban.classify.sample import Sample
from deciban.classify.tally import Tally, bag_of
from deciban.classify.textbook import (
    FINITE,
    gaussian_shapes,
    lacking,
    laplace,
    textbook_prior,
    vocabulary_size,
)
from deciban.threads import map_threads

_SMALLEST_ALPHA = 1e-10  # keeps the log-loss finite where there is no smoothing
_MOST_CELLS = 100_000_000  # features × classes, over all the rows
_CELLS_AT_ONCE = 1 << 21
_COLUMNS_HELD = 64  # columns are scored in turn, so a wider table needs no more memory
_FEWEST_ROWS = 200


class _Scorer:
    """In each method `own` is what is taken away, by (row, class)."""

    def __init__(self, layout: Layout, tally: Tally, alpha: float) -> None:
        self.layout, self.tally, self.alpha = layout, tally, max(alpha, _SMALLEST_ALPHA)
        self.sizes = [vocabulary_size(*both) for both in zip(layout.bags, tally.bags, strict=True)]
        self._absent: dict[tuple[int, int, float], float] = {}

    def all_absent(self, at: int, label: int, class_rows: float) -> float:
        """Σ log(rows without the feature + α) over the whole vocabulary, for a class of so many rows."""
        if (at, label, class_rows) not in self._absent:
            counts = self.tally.bags[at]
            had = counts.values[counts.classes == label]
            never = (self.sizes[at] - len(had)) * np.log(class_rows + self.alpha)
            self._absent[at, label, class_rows] = (
                never + np.log(np.maximum(class_rows - had, 0) + self.alpha).sum()
            )
        return self._absent[at, label, class_rows]

    def words(self, at: int, batch: Labelled, own: Floats) -> tuple[Floats, Flags]:
        column, kind, alpha = self.layout.bags[at], self.layout.kind, self.alpha
        bag = bag_of(batch.rows.cells[column.name], kind)
        rows, amounts = bag.owners(), bag.each_amount()[:, np.newaxis]
        before = self.tally.bags[at].dense(bag.keys, own.shape[1])
        had = lacking(before, own[rows] * amounts)
        known = had.any(axis=1, keepdims=True) | bool(column.width)
        size = self.sizes[at] - bag.row_sums(np.where(known, 0.0, before.any(axis=1, keepdims=True)))
        totals = lacking(self.tally.totals[at].amounts[TOKENS], bag.row_sums(before - had))
        length = bag.row_sums(amounts * known)
        if kind == "bernoulli":
            class_rows = lacking(self.tally.class_rows, own)
            absent = np.tile(
                [self.all_absent(at, *c) for c in enumerate(self.tally.class_rows)], (len(bag), 1)
            )
            for row, label in enumerate(batch.labels.tolist()):
                absent[row, label] = self.all_absent(at, label, class_rows[row, label])
            counted = known | before.any(axis=1, keepdims=True)
            present = (
                np.log(had + alpha) * known
                - np.log(np.maximum(class_rows[rows] - before, 0) + alpha) * counted
            )
            return absent + bag.row_sums(present) - size * np.log(class_rows + 2 * alpha), length[:, 0] > 0
        sign = -1 if kind == "complement" else 1
        if kind == "complement":
            had, totals = (part.sum(axis=1, keepdims=True) - part for part in (had, totals))
        tops = bag.row_sums(np.log(had + alpha) * amounts * known)
        return sign * (tops - length * np.log(totals + alpha * np.maximum(size, 1))), length[:, 0] > 0

    def category(self, at: int, batch: Labelled, own: Floats) -> tuple[Floats, Flags]:
        counts = self.tally.fields[at]
        codes, keys = code_field(self.layout.fields[at], batch.rows)
        present = np.bincount(counts.classes, counts.values, own.shape[1]).astype(np.float64)
        level = lacking(counts.dense(keys, own.shape[1])[codes], own)
        return laplace(level, lacking(present, own), len(counts.firsts()), self.alpha, FINITE)

    def number(self, at: int, batch: Labelled, own: Floats) -> tuple[Floats, Flags]:
        values = batch.rows.numbers(self.layout.gaussians[at].name)[:, np.newaxis]
        given = ~np.isnan(values)
        values = np.broadcast_to(np.where(given, values, 0), own.shape)
        whole = np.broadcast_to(self.tally.moments[:, at, np.newaxis], (3, *own.shape))
        means, deviations, varies = gaussian_shapes(
            moments.combine(whole, np.stack([own * given, values, 0 * own]), -1)
        )
        counted = given & varies[:, np.newaxis]
        return (-np.log(deviations) - ((values - means) / deviations) ** 2 / 2) * counted, counted[:, 0]

    def scores(self, batch: Labelled, removed: Floats, of_texts: Floats) -> tuple[Floats, Flags]:
        layout, (own, own_texts) = self.layout, np.zeros((2, batch.rows.count, len(self.tally.classes)))
        places = np.arange(len(own)), batch.labels
        own[places], own_texts[places] = removed, of_texts
        class_rows = lacking(self.tally.class_rows, own)
        scores = textbook_prior(layout, np.maximum(class_rows, _SMALLEST_ALPHA))
        informed = np.zeros(len(own), np.bool_)
        for score, parts, taken in (
            (self.words, layout.bags, own_texts),
            (self.category, layout.fields, own),
            (self.number, layout.gaussians, own),
        ):
            for at in range(len(parts)):
                added, known = score(at, batch, taken)
                scores, informed = scores + added, informed | known
        return relative(scores, scores[places], batch.labels, np.float64), informed


def textbook_left_out(layout: Layout, tally: Tally, alpha: float, sample: Sample, learnt: Flags) -> LeftOut:
    words, classes = sample.kept.rows.sizes([column.name for column in layout.bags]) // 6, len(tally.classes)
    chosen = sample.smallest(
        max(_FEWEST_ROWS, int(_MOST_CELLS / classes / (words.mean() + len(layout.used))))
    )
    batch, together = sample.kept[chosen], copies_left_out(layout, sample, tally, sample.unit)[chosen]
    of_texts = text_copies_left_out(layout, sample, tally, sample.unit)[chosen] if layout.bags else together
    removed = np.stack([together, of_texts]) * learnt[chosen]
    scorer = _Scorer(layout, tally, alpha)
    blocks = slices((words[chosen] + min(len(layout.used), _COLUMNS_HELD)) * classes, _CELLS_AT_ONCE)
    parts = map_threads(lambda block: scorer.scores(batch[block], *removed[:, block]), blocks)
    scores, informed = (np.concatenate(part) for part in zip(*parts, strict=True))
    return LeftOut.of(scores, sample.importance()[chosen], batch.weights / of_texts, informed)
