"""Whether the rows that a model is scored on are rows that it has learnt. Only its counts can tell."""

import numpy as np

from deciban.classify.calibration import seem_learnt
from deciban.classify.model import Model
from deciban.classify.rows import Label, Labelled
from deciban.classify.sample import draw_sample
from deciban.classify.sources import Source
from deciban.classify.tally import subtract_tally
from deciban.errors import DecibanError

_ROWS_TRIED = 1000
_NEW_FEATURES_TOGETHER = 10  # one new word brings its pairs and its character runs
_BY_CHANCE = 2  # rows


def is_training_set(model: Model, source: Source, class_rows: dict[Label, float]) -> bool:
    """Whether the rows give exactly the model's counts."""
    tally = model.tally
    if not np.allclose([class_rows.get(label, 0) for label in tally.classes], tally.class_rows, 1e-9, 0):
        return False
    try:
        subtract_tally(tally, source.tally(model.layout))
    except DecibanError:
        return False
    return True


def are_too_familiar(model: Model, batch: Labelled) -> bool:
    """Whether far fewer rows have a feature that is new to their class than new rows would.

    By Good and Turing's estimate, a new row has as many of those as a learnt row has that were seen once.
    """
    tally, classes = model.tally, set(model.tally.classes)
    rows = np.flatnonzero(np.array([label in classes for label in batch.classes])[batch.labels])
    if not len(rows):
        return False
    some = batch[rows[:: -(-len(rows) // _ROWS_TRIED)]].weighty()
    learnt = seem_learnt(model.layout, tally, draw_sample(some).renamed({}, tally.classes))
    seen_once = sum(np.count_nonzero(counts.values == 1) for counts in tally.bags + tally.fields)
    expected = len(learnt) * min(1, seen_once / tally.class_rows.sum() / _NEW_FEATURES_TOGETHER)
    return bool(np.count_nonzero(~learnt) + _BY_CHANCE < expected / 2)
