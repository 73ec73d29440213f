"""How much to leave out with each row. Its copies would vouch for it, so they go with it."""

import numpy as np

from deciban.classify.arrays import Codes, Floats, Keys, Places
from deciban.classify.bags import FAMILY_MASK, PAIRS
from deciban.classify.counts import ROUNDING, bucket_shift, find_entry
from deciban.classify.hashing import distinct
from deciban.classify.layout import Layout
from deciban.classify.rows import Labelled, Rows
from deciban.classify.sample import Sample
from deciban.classify.tally import Tally, bag_of
from deciban.classify.tokens import text_features
from deciban.compiled import kernel

FEW_COPIES = 5
COMMON_SHARE = 0.01  # of a class
_TEXT_AT_ONCE = 1 << 20
_TELLTALE_PAIRS = 2
_FEWEST_PAIRS = 5  # a shorter text is like a category, whose repeats are evidence
_LARGEST_SHARE = 0.1  # of its class: a text that is commoner than this will come again


def copies_are_inevitable(layout: Layout, rows: Rows, count: float) -> bool:
    """Whether the columns' values make no more combinations than the `count` of rows."""
    if layout.bags:
        return False
    combinations = 1
    for name, cells in rows.cells.items():
        combinations *= len(distinct(Rows({name: cells}, rows.count).digests())[1])
        if combinations > count:
            return False
    return True


def copy_digests(layout: Layout, rows: Rows) -> Keys:
    """A hash that a row shares with its copies.

    A text of some length makes a copy, whatever stands beside it. Of several texts, the longest decides.
    """
    digests, longest = rows.digests(), np.zeros(rows.count, np.int64)
    for column in layout.bags if len(rows.cells) > 1 else ():
        if column.role == "text":
            texts, blocks = (
                rows.strings(column.name),
                rows.blocks([column.name], _TEXT_AT_ONCE, _TEXT_AT_ONCE),
            )
            tokens = np.concatenate([text_features(texts[block], rich=False).sizes() for block in blocks])
            decides = tokens > np.maximum(longest, _FEWEST_PAIRS - 2)
            digests[decides], longest[decides] = texts.digests[texts.codes[decides]], tokens[decides]
    return digests


def copies_left_out(layout: Layout, sample: Sample, tally: Tally, unit: float) -> Floats:
    """The copies in the sample.

    Where few rows are possible, copies are what future rows will be like. So if they are inevitable, a row
    goes alone; and otherwise no more go than 1% of the class, or a few if that is more.
    """
    kept = sample.kept
    if copies_are_inevitable(layout, kept.rows, tally.class_rows.sum() / unit):
        return np.minimum(kept.weights, unit)
    return np.minimum(kept.weights, _most_copies(sample, tally, unit))


def text_copies_left_out(layout: Layout, sample: Sample, tally: Tally, unit: float) -> Floats:
    """As `copies_left_out`, with the rows of the sample that have the same text and class."""
    kept = sample.kept
    groups, _ = distinct(copy_digests(layout, kept.rows) + kept.labels.astype(np.uint64))
    return np.minimum(np.bincount(groups, kept.weights)[groups], _most_copies(sample, tally, unit))


def _most_copies(sample: Sample, tally: Tally, unit: float) -> Floats:
    few = unit * (FEW_COPIES if len(sample) >= 100 else 1)
    return np.maximum(few, tally.class_rows[sample.kept.labels] * COMMON_SHARE)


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
