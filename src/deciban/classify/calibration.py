"""When and on what the default kind's weights are fitted: in training, in an update, and on request."""

from dataclasses import replace

import numpy as np

from deciban.classify.arrays import Flags
from deciban.classify.bags import ONCE, Bag
from deciban.classify.copies import copies_left_out, with_same_texts
from deciban.classify.design import left_out_design, relative
from deciban.classify.fitting import as_point, fit_weights
from deciban.classify.layout import Layout
from deciban.classify.levels import code_field
from deciban.classify.loss import Loss
from deciban.classify.quality import LeftOut
from deciban.classify.sample import Sample
from deciban.classify.tally import Tally, bag_of
from deciban.classify.weights import USUAL_GAMMA, Terms, Weights, blend

_MOST_TERMS = 48_000_000  # rows × classes × terms held at once
_FEWEST_ROWS = 200
_FOLDS = 5
_ROWS_FOR_A_BIAS = 10  # a class
_ENOUGH_TO_START_AFRESH = 1000
_ABSENT = 1e-30  # the relative share of a class that the new rows lack


def _fit(
    layout: Layout,
    tally: Tally,
    sample: Sample,
    learnt: Flags,
    anchor: Weights,
    *,
    fresh: bool,
    crossed: bool = False,
) -> tuple[Weights, LeftOut]:
    terms, classes = Terms.of(layout), len(tally.classes)
    importance = sample.importance() / anchor.unit
    chosen = sample.smallest(max(_FEWEST_ROWS, _MOST_TERMS // (terms.size * max(1, classes - 1))))
    batch, row_weights = sample.kept[chosen], importance[chosen]
    together = copies_left_out(layout, sample, tally, anchor.unit)[chosen]
    of_texts = with_same_texts(layout, tally, batch, together)
    if len(of_texts):  # a row whose every text came before is taken as a copy in its other cells too
        together = of_texts.min(axis=0)
    removed = together * learnt[chosen]
    design = left_out_design(layout, tally, batch, removed, anchor.unit, of_texts * learnt[chosen])
    if fresh:
        anchor = replace(anchor, lengths=np.exp(np.average(np.log1p(design.known), 0, row_weights)))
    # Rows with other class shares than the model's would otherwise bend the weights towards those shares.
    shares = np.log(np.maximum(sample.class_rows / tally.class_rows, _ABSENT))
    shifted = replace(design, prior=design.prior + relative(shares, shares[batch.labels], batch.labels))
    fit_bias = len(chosen) == len(sample) or len(chosen) >= _ROWS_FOR_A_BIAS * classes

    def fitted(on: Flags) -> Weights:
        if np.count_nonzero(sample.class_rows) < 2:
            return replace(anchor, support=0.0)
        loss = Loss(shifted, row_weights * on, anchor.lengths)
        return replace(
            fit_weights(loss, terms, anchor, fresh=fresh, fit_bias=fit_bias), support=float(len(chosen))
        )

    weights, judge = fitted(design.informed), Loss(design, row_weights, anchor.lengths)
    scores = judge.scores(as_point(weights))
    for fold in range(_FOLDS * crossed):  # weights flatter the rows that they were fitted on
        held = np.arange(len(chosen)) % _FOLDS == fold
        scores[held] = judge.scores(as_point(fitted(design.informed & ~held)))[held]
    scores[~design.informed] = design.prior[~design.informed]
    return weights, LeftOut.of(scores, row_weights, batch.weights / together, design.informed)


def _unfitted(layout: Layout, tally: Tally, unit: float) -> Weights:
    terms = Terms.of(layout)
    lengths = np.ones(sum(terms.bag_families))
    return Weights(terms.usual(), np.zeros(len(tally.classes)), USUAL_GAMMA, lengths, unit, 0.0)


def first_weights(
    layout: Layout, tally: Tally, sample: Sample, *, crossed: bool = False
) -> tuple[Weights, LeftOut]:
    """Fit on a sample of all the counted rows. If `crossed`, each is judged by weights fitted without it."""
    everything = np.ones(len(sample), np.bool_)
    return _fit(
        layout, tally, sample, everything, _unfitted(layout, tally, sample.unit), fresh=True, crossed=crossed
    )


def updated_weights(layout: Layout, tally: Tally, sample: Sample, old: Weights) -> tuple[Weights, LeftOut]:
    """Fit on a sample of the rows that were just added, anchored at the old weights."""
    if not old.support:
        return first_weights(layout, tally, sample)
    new, left_out = _fit(layout, tally, sample, np.ones(len(sample), np.bool_), old, fresh=False)
    if not new.support:
        # Rows of one class can fit nothing. As they shift the shares, the usual weights become safer.
        keep = float(1 - (sample.class_rows / tally.class_rows).max()) ** 2
        usual = replace(_unfitted(layout, tally, old.unit), lengths=old.lengths, support=1 - keep)
        return replace(blend(replace(old, support=keep), usual), support=old.support * keep), left_out
    # The old weights suit fewer counts than there are now, so they count for less as the model grows.
    before = 1 - sample.class_rows.sum() / tally.class_rows.sum()
    return blend(replace(old, support=old.support * before**2), new), left_out


def recalibrated_weights(
    layout: Layout, tally: Tally, sample: Sample, old: Weights, *, crossed: bool = False
) -> tuple[Weights, LeftOut]:
    """Fit on rows that may or may not have been learnt."""
    enough = len(sample) >= _ENOUGH_TO_START_AFRESH or sample.class_rows.sum() >= tally.class_rows.sum()
    fresh = not old.support or bool(enough and sample.class_rows.all())
    anchor = _unfitted(layout, tally, old.unit) if fresh else old
    weights, left_out = _fit(
        layout, tally, sample, seem_learnt(layout, tally, sample), anchor, fresh=fresh, crossed=crossed
    )
    return weights if weights.support else old, left_out


def seem_learnt(layout: Layout, tally: Tally, sample: Sample) -> Flags:
    """Which rows were learnt, as far as the counts can tell: their classes have all their features."""
    batch = sample.kept
    learnt = np.ones(len(sample), np.bool_)
    columns = [bag_of(batch.rows.cells[column.name], layout.kind) for column in layout.bags]
    for field in layout.fields:
        codes, keys = code_field(field, batch.rows)
        columns.append(Bag(keys[codes], ONCE, np.arange(len(codes) + 1)))
    for bag, counts in zip(columns, tally.bags + tally.fields, strict=True):
        lacking = counts.pick(bag.keys, batch.labels.astype(np.int64)[bag.owners(), np.newaxis])[:, 0] == 0
        if tally.pruned:
            lacking &= counts.locate(bag.keys) >= 0
        learnt &= bag.row_sums(lacking.astype(np.float64)) == 0
    # A table's new rows mostly pass too, so there one row that fails speaks for the file.
    return learnt if layout.bags or learnt.mean() > 0.999 else np.zeros_like(learnt)
