"""All of a model's counts, and the one path by which rows become counts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from deciban.classify import moments
from deciban.classify.arrays import Codes, Floats, Keys, offsets
from deciban.classify.bags import ONCE, Bag, column_keys
from deciban.classify.counts import ROUNDING, Counts, Totals, add, count_bag, subtract, without_rarest
from deciban.classify.layout import Column, Kind, Layout
from deciban.classify.levels import (
    GAP,
    Coded,
    code_field,
    code_for_pairs,
    count_levels,
    count_pair,
    numbered_keys,
)
from deciban.classify.matrices import MOST_TABLED, count_columns
from deciban.classify.rows import Cells, Label, Labelled, places_among
from deciban.classify.strings import Strings
from deciban.classify.tokens import text_features
from deciban.errors import DecibanError, listing
from deciban.threads import map_threads

#: The most (feature, class) counts that a model keeps of its text. Past it the rarest features are dropped.
MOST_COUNTS = 32_000_000
_KEPT_WHEN_PRUNING = 0.6
_TEXT_AT_ONCE = 1 << 21  # bytes: the block's features stay in cache while they are counted
_BLOCKS_AT_ONCE = 16


@dataclass(frozen=True)
class Tally:
    """Counts that run along a layout's bags, fields and pairs."""

    classes: tuple[Label, ...]
    class_rows: Floats  # the weight of each class's rows
    bags: tuple[Counts, ...]
    fields: tuple[Counts, ...]
    pairs: tuple[Counts, ...]
    moments: Floats  # (weight, mean or squared deviations; Gaussian column; class)
    pruned: bool = False

    @property
    def counts(self) -> tuple[Counts, ...]:
        return self.bags + self.fields + self.pairs

    @cached_property
    def totals(self) -> list[Totals]:
        """Those of each bag."""
        return [counts.totals(len(self.classes)) for counts in self.bags]

    def size(self) -> int:
        return sum(map(len, self.bags))

    def with_counts(self, counts: Sequence[Counts]) -> "Tally":
        bags, fields = len(self.bags), len(self.bags) + len(self.fields)
        parts = tuple(counts)
        return replace(self, bags=parts[:bags], fields=parts[bags:fields], pairs=parts[fields:])

    def among(self, classes: Sequence[Label]) -> "Tally":
        """The same counts, with room for more classes."""
        if tuple(classes) == self.classes:
            return self
        places = places_among(self.classes, classes)
        class_rows, spread = np.zeros(len(classes)), np.zeros((*self.moments.shape[:2], len(classes)))
        class_rows[places], spread[..., places] = self.class_rows, self.moments
        moved = self.with_counts([counts.renumbered(places) for counts in self.counts])
        return replace(moved, classes=tuple(classes), class_rows=class_rows, moments=spread)


def bag_of(cells: Cells, kind: Kind) -> Bag:
    """The features that a kind of model sees in a column of text or of counts."""
    counted = kind in ("multinomial", "complement")
    if isinstance(cells, Strings):
        return text_features(cells, rich=kind == "default", counted=counted)
    assert isinstance(cells, Bag)
    return cells if counted else replace(cells, amounts=ONCE)


def featurized(layout: Layout, batch: Labelled) -> Labelled:
    """The batch with its texts as bags of features, for rows that are gone through more than once."""
    cells = dict(batch.rows.cells)
    for name in (column.name for column in layout.bags):
        blocks = [
            cells[name][block] for block in batch.rows.blocks([name], _TEXT_AT_ONCE // 8, _TEXT_AT_ONCE)
        ]
        cells[name] = Bag.joined(map_threads(partial(bag_of, kind=layout.kind), blocks))
    return replace(batch, rows=replace(batch.rows, cells=cells))


def _count_bags(column: Column, kind: Kind, batch: Labelled) -> Counts:
    name, cells, classes = column.name, batch.rows.cells[column.name], len(batch.classes)
    if isinstance(cells, Bag) and 0 < column.width * classes <= min(MOST_TABLED, 4 * len(cells.keys)):
        table = count_columns(bag_of(cells, kind), batch.labels, batch.weights, classes, column.width)
        return _from_table(table, column_keys(np.arange(column.width)))
    # Rows of one class share more features, so each block then has fewer counts to merge.
    order = batch.by_class()
    rows = replace(batch.rows, cells={name: batch.rows.cells[name]})
    batch = replace(batch, rows=rows)[order]

    def count(block: slice) -> Counts:
        bag = bag_of(batch.rows.cells[name][block], kind)
        return count_bag(bag, batch.labels[block], batch.weights[block])

    blocks = batch.rows.blocks([name], _TEXT_AT_ONCE, _TEXT_AT_ONCE)
    groups = [blocks[at : at + _BLOCKS_AT_ONCE] for at in range(0, len(blocks), _BLOCKS_AT_ONCE)]
    return add([add(map_threads(count, group)) for group in groups])


def _from_table(table: Floats, keys: Keys) -> Counts:
    """Counts from a table by (class, level)."""
    classes, levels = np.divmod(np.flatnonzero(table != 0), table.shape[1])
    bag = Bag(keys[levels], table[classes, levels], offsets(np.bincount(classes, minlength=len(table))))
    return count_bag(bag, np.arange(len(table), dtype=np.int32), np.ones(len(table)))


def _count_field(coded: Coded, batch: Labelled, kind: Kind) -> Counts:
    levels, classes = len(coded.keys), len(batch.classes)
    if levels * classes <= 4 * batch.rows.count:
        counts = _from_table(
            count_levels(coded.codes, levels, batch.labels, batch.weights, classes), coded.keys
        )
    else:
        order = batch.by_class()
        bag = Bag(coded.keys[coded.codes[order]], ONCE, np.arange(len(order) + 1))
        counts = count_bag(bag, batch.labels[order], batch.weights[order])
    return counts if kind == "default" else counts[counts.keys != GAP]


def count_rows(layout: Layout, batch: Labelled) -> Tally:
    """The counts of one batch."""
    classes, paired = len(batch.classes), {at for pair in layout.pairs for at in pair}
    coarse: dict[int, Codes] = {}

    def count_field(at: int) -> Counts:
        coded = code_field(layout.fields[at], batch.rows)
        if at in paired:
            coarse[at] = code_for_pairs(layout.fields[at], coded)
        return _count_field(coded, batch, layout.kind)

    def count_cells(pair: tuple[int, int]) -> Counts:
        first, second = (layout.fields[at].pair_levels for at in pair)
        codes = coarse[pair[0]], coarse[pair[1]]
        table = count_pair(codes, (first, second), batch.labels, batch.weights, classes)
        return _from_table(table.reshape(classes, first * second), numbered_keys(first * second))

    def measure(name: str) -> Floats:
        measured = moments.measure(batch.rows.numbers(name), batch.labels, batch.weights, classes)
        if not np.isfinite(measured).all():
            raise DecibanError(
                f"The column {name!r} has a number that is infinite or too large for a Gaussian. "
                "Correct it, or use the default kind."
            )
        return measured

    measured = map_threads(measure, [column.name for column in layout.gaussians])
    return Tally(
        batch.classes,
        batch.class_rows(),
        tuple(_count_bags(column, layout.kind, batch) for column in layout.bags),
        tuple(map_threads(count_field, range(len(layout.fields)))),
        tuple(map_threads(count_cells, layout.pairs)),
        np.stack(measured, axis=1) if measured else np.zeros((3, 0, classes)),
    )


def all_classes(first: Sequence[Label], second: Sequence[Label]) -> list[Label]:
    """The classes of both, in order. Labels of different types are refused."""
    if first and second and _label_type(first[0]) != _label_type(second[0]):
        raise DecibanError(
            f"The labels {listing(second)} are of another type than the model's, {listing(first)}. "
            "Give all labels as strings, all as integers, or all as booleans."
        )
    return sorted({*first, *second})


def _label_type(label: Label) -> type:
    return int if isinstance(label, float) else type(label)


def _within_cap(tally: Tally) -> Tally:
    if tally.size() <= MOST_COUNTS:
        return tally
    share = _KEPT_WHEN_PRUNING * MOST_COUNTS / tally.size()
    bags = (
        without_rarest(counts, int(len(counts) * share)) if len(counts) else counts for counts in tally.bags
    )
    return replace(tally, bags=tuple(bags), pruned=True)


def add_tallies(first: Tally, second: Tally) -> Tally:
    classes = all_classes(first.classes, second.classes)
    first, second = first.among(classes), second.among(classes)
    return _within_cap(
        replace(
            first.with_counts([add(both) for both in zip(first.counts, second.counts, strict=True)]),
            class_rows=first.class_rows + second.class_rows,
            moments=moments.combine(first.moments, second.moments),
            pruned=first.pruned or second.pruned,
        )
    )


def sum_tallies(tallies: Iterable[Tally]) -> Tally:
    """The sum of a stream of tallies. Only tallies of like size are added, so each count moves few times."""
    stack: list[Tally] = []
    for tally in tallies:
        stack.append(tally)
        del tally
        while len(stack) > 1 and (
            2 * stack[-1].size() >= stack[-2].size()
            or sum(part.size() for part in stack) > 1.25 * MOST_COUNTS
        ):
            stack.append(add_tallies(stack.pop(-2), stack.pop()))
    while len(stack) > 1:
        stack.append(add_tallies(stack.pop(-2), stack.pop()))
    return _within_cap(stack.pop())


def subtract_tally(whole: Tally, part: Tally) -> Tally:
    """The counts without some rows, and without the classes that they leave empty."""
    if whole.pruned:
        raise DecibanError(
            "This model dropped its rarest features to stay within its size, so it cannot forget exactly. "
            "Train it again without those rows."
        )
    if strangers := set(all_classes(whole.classes, part.classes)) - set(whole.classes):
        raise _never_learnt(f"it has no class {listing(sorted(strangers))}")
    part = part.among(whole.classes)
    class_rows = whole.class_rows - part.class_rows
    remains = np.abs(class_rows) > ROUNDING * whole.class_rows
    left = [subtract(*both) for both in zip(whole.counts, part.counts, strict=True)]
    kept = [counts for counts in left if counts is not None and remains[counts.classes].all()]
    spread = moments.combine(whole.moments, part.moments, -1.0)
    if len(kept) < len(left) or (class_rows[remains] < 0).any() or (spread[0] < 0).any():
        raise _never_learnt("a count would become negative")
    places = (np.cumsum(remains) - 1).astype(np.int32)
    return replace(
        whole.with_counts([counts.renumbered(places) for counts in kept]),
        classes=tuple(label for label, stays in zip(whole.classes, remains, strict=True) if stays),
        class_rows=class_rows[remains],
        moments=np.ascontiguousarray(spread[..., remains]),
    )


def _never_learnt(sign: str) -> DecibanError:
    return DecibanError(
        f"The model cannot have learnt all these rows: {sign}. Nothing was forgotten. "
        "Give the rows with the labels and weights that they were learnt with."
    )
