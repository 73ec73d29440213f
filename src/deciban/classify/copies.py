"""How much to leave out with each row. Its copies would vouch for it, so they go with it."""

import numpy as np

from deciban.classify.arrays import Codes, Floats, Keys, Places
from deciban.classify.bags import FAMILY_MASK, PAIRS
from deciban.classify.counts import ROUNDING, bucket_shift, find_entry
from deciban.classify.layout import Layout
from deciban.classify.rows import Labelled
from deciban.classify.sample import Sample
from deciban.classify.tally import Tally, bag_of
from deciban.compiled import kernel

_TEXT_AT_ONCE = 1 << 20
_TELLTALE_PAIRS = 2
_FEWEST_PAIRS = 5  # a shorter text is like a category, whose repeats are evidence
_LARGEST_SHARE = 0.1  # of its class: a text that is commoner than this will come again


def copies_left_out(sample: Sample, tally: Tally, unit: float) -> Floats:
    """The copies in the sample.

    Where few rows are possible, copies are what future rows will be like, so no more go than 1% of the
    class, or a few if that is more.
    """
    few = unit * (5 if len(sample) >= 100 else 1)
    return np.minimum(sample.kept.weights, np.maximum(few, tally.class_rows[sample.kept.labels] / 100))


@kernel()
def _raise_to_copies(
    features: Keys, starts: Places, labels: Codes, most: Floats,
    directory: Codes, shift: int, keys: Keys, classes: Codes, values: Floats, copies: Floats,
) -> None:  # fmt: skip
    for row in range(len(labels)):
        least, telltales, pairs = np.inf, 0, 0
        for at in range(starts[row + 1] - 1, starts[row] - 1, -1):
            if features[at] & FAMILY_MASK != PAIRS:
                continue
            pairs += 1
            entry = find_entry(features[at], directory[features[at] >> np.uint64(shift)], keys)
            own = total = 0.0
            while 0 <= entry < len(keys) and keys[entry] == features[at]:
                total += values[entry]
                own += values[entry] * (classes[entry] == labels[row])
                entry += 1
            if own < least * (1 - ROUNDING):
                least, telltales = own, 0
            telltales += own == total and own <= least * (1 + ROUNDING)
            if least <= copies[row]:  # as for most rows, after a pair or two
                break
        if pairs >= _FEWEST_PAIRS and telltales >= _TELLTALE_PAIRS and copies[row] < least <= most[row]:
            copies[row] = least


def with_same_texts(layout: Layout, tally: Tally, batch: Labelled, copies: Floats) -> Floats:
    """By (bag, row), with the copies that only the counts show: learnt before, or beside other cells.

    If k is the least count of a text's word pairs in its class, and several pairs occur k times and nowhere
    else, then the text has come k times.
    """
    found, most = np.tile(copies, (len(layout.bags), 1)), _LARGEST_SHARE * tally.class_rows[batch.labels]
    for column, counts, own in zip(layout.bags, tally.bags, found, strict=True):
        table = counts.directory, bucket_shift(counts.directory), counts.keys, counts.classes, counts.values
        for block in batch.rows.blocks([column.name], _TEXT_AT_ONCE, _TEXT_AT_ONCE):
            bag = bag_of(batch.rows.cells[column.name][block], "default")
            _raise_to_copies(bag.keys, bag.starts, batch.labels[block], most[block], *table, own[block])
    return found
