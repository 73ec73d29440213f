"""A bounded sample of the distinct rows, which does not depend on their order or on how they were batched.

Each class keeps the rows whose content hashes are smallest, up to an allowance that is the same for all.
So a rare class is kept whole, and a row that is kept has been kept since it was first seen.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from deciban.classify.arrays import Codes, Floats, Keys, Places, offsets
from deciban.classify.hashing import MULTIPLIER, distinct
from deciban.classify.rows import Label, Labelled, Rows, places_among

SAMPLE_ROWS = 20_000
_BYTES_A_ROW = 4096  # a longer row uses up more of the allowance
_ENOUGH_TO_TELL = 20  # distinct rows


@dataclass(frozen=True)
class Sample:
    """Distinct rows, by class and then by digest. Each one's weight is that of all its copies."""

    kept: Labelled
    digests: Keys
    class_rows: Floats  # the weight of all the rows that it was drawn from
    count: int  # their number

    def __len__(self) -> int:
        return len(self.digests)

    def __getitem__(self, rows: Places) -> "Sample":
        return replace(self, kept=self.kept[rows], digests=self.digests[rows])

    def is_whole(self) -> bool:
        """Whether it holds every row."""
        return bool(np.array_equal(self.kept.class_rows(), self.class_rows))

    @property
    def unit(self) -> float:
        """The weight of one row, so that repeating or scaling down all the rows changes nothing."""
        weights = self.kept.weights
        if not len(weights):
            return 1.0
        if len(weights) >= _ENOUGH_TO_TELL and weights.max() < 2**53 and (weights % 1 == 0).all():
            return float(np.gcd.reduce(weights.astype(np.int64)))
        return min(1.0, float(weights.mean()))

    def importance(self) -> Floats:
        """Weights that restore the classes' shares. The class that was sampled most fully keeps its own."""
        sampled = self.kept.class_rows()
        factors: Floats = (self.class_rows / np.maximum(sampled, np.finfo(float).tiny))[self.kept.labels]
        return self.kept.weights * factors / float(factors.min(initial=np.inf))

    def smallest(self, count: int) -> Places:
        """At most so many rows, evenly at random but always the same."""
        luck = self.digests * MULTIPLIER  # the top bits are small by selection
        return np.sort(np.argsort(luck, kind="stable")[:count])

    def renamed(self, names: Mapping[Label, Label], classes: Sequence[Label]) -> "Sample":
        """The sample with other names for its classes, as some of the given `classes`."""
        places = places_among([names.get(label, label) for label in self.kept.classes], classes)
        kept = replace(self.kept, classes=tuple(classes), labels=places[self.kept.labels])
        class_rows = np.bincount(places, self.class_rows, len(classes)).astype(np.float64)
        return Sample(kept, self.digests, class_rows, self.count)[np.lexsort((self.digests, kept.labels))]


def _allowance(class_costs: Floats) -> float:
    """The most that each class may keep, if all together keep SAMPLE_ROWS."""
    costs = np.sort(class_costs)
    levels = (SAMPLE_ROWS - (np.cumsum(costs) - costs)) / np.arange(len(costs), 0, -1)
    return float(levels[levels < costs][0]) if (levels < costs).any() else np.inf


def _within_allowance(digests: Keys, labels: Codes, costs: Places, class_count: int) -> Places:
    allowance = _allowance(np.bincount(labels, costs, class_count).astype(np.float64))
    # A histogram of the top bits rules out most rows, so that few need sorting.
    bits = max(1, min(10, (len(digests) // max(1, class_count)).bit_length() - 3))
    cells = labels.astype(np.int64) << bits | (digests >> np.uint64(64 - bits)).astype(np.int64)
    histogram = np.bincount(cells, costs, class_count << bits).reshape(class_count, 1 << bits)
    rows = np.flatnonzero((histogram.cumsum(axis=1) - histogram < allowance).ravel()[cells])
    rows = rows[np.lexsort((digests[rows], labels[rows]))]
    before = offsets(costs[rows])[:-1]
    return rows[before - before[np.searchsorted(labels[rows], labels[rows])] < allowance]


def _select(batch: Labelled, digests: Keys, class_rows: Floats, count: int) -> Sample:
    copies, firsts = distinct(digests + batch.labels.astype(np.uint64))
    weights = np.bincount(copies, batch.weights, len(firsts)).astype(np.float64)
    costs = np.ones(len(firsts), np.int64)
    for name, cells in batch.rows.cells.items():
        if not isinstance(cells, np.ndarray) and cells.longest() >= _BYTES_A_ROW:
            costs += batch.rows.sizes([name])[firsts] // _BYTES_A_ROW
    chosen = _within_allowance(digests[firsts], batch.labels[firsts], costs, len(batch.classes))
    kept = replace(batch[firsts[chosen]], weights=weights[chosen])
    return Sample(kept, digests[firsts[chosen]], class_rows, count)


def draw_sample(batch: Labelled) -> Sample:
    sample = _select(batch, batch.rows.digests(), batch.class_rows(), batch.rows.count)
    if 2 * len(sample) < batch.rows.count:  # let go of the batch's buffers
        return replace(sample, kept=replace(sample.kept, rows=Rows.joined([sample.kept.rows])))
    return sample


def merge_samples(first: Sample, second: Sample) -> Sample:
    """The sample that would have been drawn from the rows of both."""
    classes = sorted({*first.kept.classes, *second.kept.classes})
    one, two = first.renamed({}, classes), second.renamed({}, classes)
    both = Labelled(
        Rows.joined([one.kept.rows, two.kept.rows]),
        tuple(classes),
        np.concatenate([one.kept.labels, two.kept.labels]),
        np.concatenate([one.kept.weights, two.kept.weights]),
    )
    digests = np.concatenate([one.digests, two.digests])
    return _select(both, digests, one.class_rows + two.class_rows, one.count + two.count)
