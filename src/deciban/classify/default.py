"""The default kind's evidence: its terms and their weights, folded into one number for each count."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from deciban.classify.arrays import Flags, Floats, Keys
from deciban.classify.bag_terms import SCORES, Smoothing, folded_weights
from deciban.classify.bags import FAMILIES
from deciban.classify.cell_evidence import BinEvidence, CategoryEvidence, PairEvidence
from deciban.classify.counts import Counts
from deciban.classify.evidence import BagEvidence, Evidence
from deciban.classify.layout import BAG_FAMILIES, Field, Layout
from deciban.classify.level_terms import (
    STRENGTH,
    level_term,
    pair_table,
    pair_term,
    resolution_tables,
    seen_levels,
)
from deciban.classify.levels import numbered_keys
from deciban.classify.tally import Tally
from deciban.classify.weights import Terms, Weights


def _level_table(
    field: Field, counts: Counts, class_rows: Floats, strength: float, weights: Floats, keys: Keys
) -> tuple[Floats, Flags]:
    tables = np.stack(resolution_tables(field, counts, keys, len(class_rows)))
    terms = level_term(tables, class_rows, strength) * weights[:, np.newaxis, np.newaxis]
    return terms.sum(axis=0), seen_levels(tables.sum(axis=0), counts)


def default_evidence(layout: Layout, tally: Tally, weights: Weights) -> Iterator[Evidence]:
    terms = Terms.of(layout)
    for evidence in (_bag_evidence, _field_evidence, _pair_evidence):
        yield from evidence(layout, tally, weights, terms)


def _bag_evidence(layout: Layout, tally: Tally, weights: Weights, terms: Terms) -> Iterator[Evidence]:
    mixes = weights.terms[terms.of_bags].reshape(-1, SCORES) * weights.lengths[:, np.newaxis] ** (
        weights.gamma - 0.5
    )
    bag_mixes = np.split(mixes, np.cumsum(terms.bag_families))
    for column, counts, totals, rows in zip(layout.bags, tally.bags, tally.totals, bag_mixes, strict=False):
        mix = np.zeros((FAMILIES, SCORES))
        mix[list(BAG_FAMILIES[column.role])] = rows
        folded = folded_weights(counts, totals, mix, Smoothing.of(weights.unit, tally.class_rows.sum()))
        yield BagEvidence(column, "default", counts, *folded, weights.gamma, prefix=layout.prefix(column))


def _field_evidence(layout: Layout, tally: Tally, weights: Weights, terms: Terms) -> Iterator[Evidence]:
    columns, binned, tables = {column.name: column for column in layout.used}, [], []
    field_weights = np.split(weights.terms[terms.of_fields], np.cumsum(terms.field_terms))
    for field, counts, own in zip(layout.fields, tally.fields, field_weights, strict=False):
        table = partial(_level_table, field, counts, tally.class_rows, STRENGTH * weights.unit, own)
        if field.resolutions:
            binned.append(field)
            tables.append(table(numbered_keys(len(field.edges) + 2)))
        else:
            yield CategoryEvidence(field, columns[field.column], counts, table)
    if binned:
        yield BinEvidence(binned, [columns[field.column] for field in binned], tables)


def _pair_evidence(layout: Layout, tally: Tally, weights: Weights, terms: Terms) -> Iterator[Evidence]:
    classes, pairs, tables = len(tally.classes), [], []
    for (a, b), counts, weight in zip(
        layout.pairs, tally.pairs, weights.terms[terms.of_fields.stop :], strict=True
    ):
        if weight:
            pairs.append((layout.fields[a], layout.fields[b]))
            both = pair_table(*pairs[-1], counts, classes)
            first, second = both.sum(axis=1, keepdims=True), both.sum(axis=0, keepdims=True)
            term = pair_term(both, first, second, both.sum(axis=(0, 1)), STRENGTH * weights.unit)
            tables.append(weight * term.reshape(-1, classes))
    if pairs:
        yield PairEvidence(pairs, tables)
