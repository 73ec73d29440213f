"""Every term of the default kind, for sampled rows that are scored as if they had not been learnt."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from deciban.classify.arrays import Codes, Flags, Floats, Places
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
from deciban.threads import map_threads

_TEXT_AT_ONCE = 1 << 18
_SCORES_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class Design:
    """Each row's rivals are the classes other than its own, in order. All scores are relative to its own."""

    labels: Codes
    prior: Floats  # (row, rival)
    terms: NDArray[np.float32]  # (term, rival, row)
    known: Floats  # (row, family of a bag): how many of its features are known
    informed: Flags  # (row,)


def rivals_of(labels: Codes, classes: int) -> Places:
    places = np.arange(classes - 1)
    return places + (places >= labels[:, np.newaxis])


def relative(scores: Floats, labels: Codes) -> Floats:
    """From scores by (row, class, ...), each rival's less the row's own."""
    rows = np.arange(len(labels))[:, np.newaxis]
    return scores[rows, rivals_of(labels, scores.shape[1])] - scores[rows, labels[:, np.newaxis]]


def left_out_design(
    layout: Layout, tally: Tally, batch: Labelled, removed: Floats, unit: float, from_bags: Floats
) -> Design:
    """Each row is scored with so much of it `removed` from the counts; or `from_bags`, by (bag, row)."""
    count, classes, terms = batch.rows.count, len(tally.classes), Terms.of(layout)
    class_rows = np.tile(tally.class_rows, (count, 1))
    class_rows[np.arange(count), batch.labels] -= removed
    design = Design(
        batch.labels,
        relative(np.log(np.maximum(class_rows, 0) + unit), batch.labels),
        np.empty((terms.size, classes - 1, count), np.float32),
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
        bag, families = (
            bag_of(batch.rows.cells[column.name][block], "default"),
            list(BAG_FAMILIES[column.role]),
        )
        scores, known = scorers[at](bag, labels, removed[at, block])
        by_class = scores[:, families].transpose(0, 2, 1, 3).reshape(len(labels), classes, -1)
        design.terms[SCORES * firsts[at] : SCORES * firsts[at + 1], :, block] = relative(by_class, labels).T
        design.known[block, firsts[at] : firsts[at + 1]] = known[:, families]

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
        design.terms[term] = (
            relative(values, labels[alike.rows]).T.astype(np.float32).take(alike.group, axis=1)
        )

    def fill_field(at: int) -> Flags:
        field, counts = layout.fields[at], tally.fields[at]
        codes, keys = cells.coded(field)
        alike = Alike.of([codes], labels, removed, classes)
        class_rows, informed = alike.without(tally.class_rows), np.zeros(len(alike.rows), np.bool_)
        for term, table in enumerate(resolution_tables(field, counts, keys, classes), firsts[at]):
            level = alike.without(table[codes[alike.rows]])
            put(term, level_term(level, class_rows, strength), alike)
            informed |= seen_levels(level, counts)
        return informed[alike.group]

    def fill_pair(at: int) -> None:
        first, second = (layout.fields[field] for field in layout.pairs[at])
        table = pair_table(first, second, tally.pairs[at], classes)
        alike = Alike.of([cells.coarse(first), cells.coarse(second)], labels, removed, classes)
        a, b = cells.coarse(first)[alike.rows], cells.coarse(second)[alike.rows]
        counts = table[a, b], table.sum(axis=1)[a], table.sum(axis=0)[b], table.sum(axis=(0, 1))
        both, given_a, given_b, class_rows = map(alike.without, counts)
        put(terms.of_fields.stop + at, pair_term(both, given_a, given_b, class_rows, strength), alike)

    for informed in map_threads(fill_field, range(len(layout.fields))):
        design.informed[informed] = True
    map_threads(fill_pair, range(len(layout.pairs)))
