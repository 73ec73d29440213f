"""Every term of the default kind, for sampled rows that are scored as if they had not been learnt."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deciban.classify.arrays import Codes, Flags, Floats, Singles
from deciban.classify.bag_terms import SCORES, LeftOutScorer, Smoothing
from deciban.classify.evidence import Scoring
from deciban.classify.layout import BAG_FAMILIES, Layout
from deciban.classify.level_terms import (
    STRENGTH,
    Alike,
    level_term,
    pair_table,
    pair_term,
    resolution_tables,
    seen_levels,
)
from deciban.classify.rows import Labelled
from deciban.classify.tally import Tally, bag_of
from deciban.classify.weights import Terms
from deciban.compiled import kernel
from deciban.threads import map_threads

_TEXT_AT_ONCE = 1 << 18
_SCORES_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class Design:
    """Each row's rivals are the classes other than its own, in order. All scores are relative to its own."""

    labels: Codes
    prior: Singles  # (row, rival)
    terms: Singles  # (term, row, rival)
    known: Floats  # (row, family of a bag): how many of its features are known
    informed: Flags  # (row,)


def relative(scores: Floats, own: Floats, labels: Codes, dtype: Any = np.float32) -> NDArray[Any]:
    """From scores by class or by (row, class), each rival's less the row's `own`."""
    scores, later = scores.astype(dtype), np.arange(scores.shape[-1] - 1) >= labels[:, np.newaxis]
    found = np.where(later, scores[..., 1:], scores[..., :-1])
    found -= own.astype(dtype)[:, np.newaxis]
    return found


@kernel()
def _put(
    values: Floats, groups: Codes, labels: Codes, terms: Singles, first_term: int, first_row: int
) -> None:
    """Make some rows' terms from their groups' values by (group, term, class)."""
    for term in range(values.shape[1]):
        for row in range(len(groups)):
            own, label = values[groups[row], term], labels[row]
            into, base = terms[first_term + term, first_row + row], own[label]
            for rival in range(len(into)):
                earlier, later = own[rival], own[rival + 1]
                into[rival] = (later if rival >= label else earlier) - base


def left_out_design(
    layout: Layout, tally: Tally, batch: Labelled, removed: Floats, unit: float, from_bags: Floats
) -> Design:
    """Each row is scored with so much of it `removed` from the counts; or `from_bags`, by (bag, row)."""
    count, classes, terms = batch.rows.count, len(tally.classes), Terms.of(layout)
    own_rows = np.maximum(tally.class_rows[batch.labels] - removed, 0)
    design = Design(
        batch.labels,
        relative(np.log(tally.class_rows + unit), np.log(own_rows + unit), batch.labels),
        np.empty((terms.size, count, classes - 1), np.float32),
        np.empty((count, sum(terms.bag_families))),
        np.zeros(count, np.bool_),
    )
    _fill_bags(design, layout, tally, batch, from_bags, unit)
    _fill_levels(design, layout, tally, batch, removed, unit)
    return design


def _fill_bags(
    design: Design, layout: Layout, tally: Tally, batch: Labelled, removed: Floats, unit: float
) -> None:
    smoothing, classes = Smoothing.of(unit, tally.class_rows.sum()), len(tally.classes)
    firsts = [0, *accumulate(Terms.of(layout).bag_families)]

    def fill(job: tuple[int, slice]) -> None:
        at, block = job
        column, labels = layout.bags[at], batch.labels[block]
        bag, families = bag_of(batch.rows.cells[column.name][block], "default"), BAG_FAMILIES[column.role]
        scores, known = scorers[at](bag, labels, removed[at, block], np.array(families))
        rows = np.arange(len(labels), dtype=np.int32)
        _put(
            scores.reshape(len(rows), -1, classes),
            rows,
            labels,
            design.terms,
            SCORES * firsts[at],
            block.start,
        )
        design.known[block, firsts[at] : firsts[at + 1]] = known

    usual = np.quantile(removed, 0.5, axis=1, method="lower").tolist() if layout.bags else []
    scorers = [
        LeftOutScorer(counts, totals, smoothing, most_rows)
        for counts, totals, most_rows in zip(tally.bags, tally.totals, usual, strict=True)
    ]
    for at, column in enumerate(layout.bags):
        blocks = batch.rows.blocks([column.name], _TEXT_AT_ONCE, _SCORES_AT_ONCE // classes)
        map_threads(fill, [(at, block) for block in blocks])
    design.informed[:] = design.known.any(axis=1)


def _fill_levels(
    design: Design, layout: Layout, tally: Tally, batch: Labelled, removed: Floats, unit: float
) -> None:
    terms, classes, strength = Terms.of(layout), len(tally.classes), STRENGTH * unit
    firsts = list(accumulate(terms.field_terms, initial=terms.of_fields.start))
    cells, labels = Scoring(batch.rows, 0), batch.labels

    def put(term: int, values: Floats, alike: Alike) -> None:
        _put(values[:, np.newaxis], alike.group, labels, design.terms, term, 0)

    def fill_field(at: int) -> Flags:
        field, counts = layout.fields[at], tally.fields[at]
        codes, keys = cells.coded(field)
        alike = Alike.of([codes], labels, removed)
        class_rows, informed = alike.without(tally.class_rows), np.zeros(len(alike.rows), np.bool_)
        for term, table in enumerate(resolution_tables(field, counts, keys, classes), firsts[at]):
            level = alike.without(table[codes[alike.rows]])
            put(term, level_term(level, class_rows, strength), alike)
            informed |= seen_levels(level, counts)
        return informed[alike.group]

    def fill_pair(at: int) -> None:
        first, second = (layout.fields[field] for field in layout.pairs[at])
        table = pair_table(first, second, tally.pairs[at], classes)
        alike = Alike.of([cells.coarse(first), cells.coarse(second)], labels, removed)
        a, b = cells.coarse(first)[alike.rows], cells.coarse(second)[alike.rows]
        counts = table[a, b], table.sum(axis=1)[a], table.sum(axis=0)[b], table.sum(axis=(0, 1))
        both, given_a, given_b, class_rows = map(alike.without, counts)
        put(terms.of_fields.stop + at, pair_term(both, given_a, given_b, class_rows, strength), alike)

    for informed in map_threads(fill_field, range(len(layout.fields))):
        design.informed[informed] = True
    map_threads(fill_pair, range(len(layout.pairs)))
