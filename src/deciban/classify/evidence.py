"""What a source of evidence is, and that of bags of features. A model is a prior plus some sources."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from deciban.classify.arrays import Codes, Flags, Floats, Keys, Places
from deciban.classify.bags import FAMILIES, FAMILY_MASK, GRAMS, ONCE, TOKENS, Bag, column_keys, column_numbers
from deciban.classify.common import Common, add_dense
from deciban.classify.counts import AHEAD, Counts
from deciban.classify.layout import Column, Field, Kind
from deciban.classify.levels import Coded, code_field, code_for_pairs
from deciban.classify.matrices import MOST_TABLED, add_columns
from deciban.classify.rows import Rows
from deciban.classify.strings import Strings
from deciban.classify.tally import bag_of
from deciban.classify.tokens import scan_text, traced_features
from deciban.compiled import kernel, prefetch

_DENSEST = 16  # a table of all columns and classes may have so many cells for each count


class Steps(NamedTuple):
    """Parts of some rows' log scores that a person can read."""

    rows: Places  # the row of each step
    scores: Floats  # (step, class compared)
    name: Callable[[int], str]  # spelt only when asked for


class Scoring:
    """Some rows on their way to their scores."""

    def __init__(self, rows: Rows, classes: int, in_bulk: bool = False) -> None:
        self.rows = rows
        self.in_bulk = in_bulk  # whether so many more are coming that short cuts repay their making
        self.scores = np.zeros((rows.count, classes))
        self.informed: Flags = np.zeros(rows.count, np.bool_)  # whether anything known has spoken
        self._coded: dict[int, Coded] = {}
        self._coarse: dict[int, Codes] = {}

    def coded(self, field: Field) -> Coded:
        if id(field) not in self._coded:
            self._coded[id(field)] = code_field(field, self.rows)
        return self._coded[id(field)]

    def coarse(self, field: Field) -> Codes:
        if id(field) not in self._coarse:
            self._coarse[id(field)] = code_for_pairs(field, self.coded(field))
        return self._coarse[id(field)]


class Evidence(Protocol):
    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that it reads."""

    def add_to(self, scoring: Scoring) -> None:
        """Add its log scores to those of the rows."""

    def steps(self, scoring: Scoring, compared: Places) -> Iterator[Steps]:
        """Its log scores in parts, for the classes that are `compared` in each row. Spoils the scores."""


@kernel(inner=True)
def drop_stray_grams(known: Floats, grams: float) -> None:
    """With no word known, a few known 4-grams are chance. Many of them are a word in another form."""
    if known[TOKENS] == 0 and 2 * known[GRAMS] < grams:
        known[GRAMS] = 0


@kernel()
def _add_bags(
    features: Keys, amounts: Floats, starts: Places, entries: Codes,
    keys: Keys, classes: Codes, weights: Floats, per_feature: Floats, gamma: float, closed: bool,
    all_sums: Floats, all_known: Floats, scores: Floats, informed: Flags,
) -> None:  # fmt: skip
    """Finish the sums by (row, family, class). A feature touches only the classes that have had it."""
    for row in range(len(starts) - 1):
        sums, known = all_sums[row], all_known[row]
        grams = known[GRAMS]
        for at in range(starts[row], starts[row + 1]):
            coming = entries[min(at + AHEAD, len(entries) - 1)]
            prefetch(keys, coming)
            prefetch(classes, coming)
            prefetch(weights, coming)
            key, amount = features[at], amounts[at] if len(amounts) else 1.0
            kin = key & FAMILY_MASK
            grams += kin == GRAMS
            known[kin] += amount * (closed | (entries[at] >= 0))
            entry = np.uint64(entries[at]) if entries[at] >= 0 else np.uint64(len(keys))
            while entry < np.uint64(len(keys)) and keys[entry] == key:
                sums[kin, np.uint64(classes[entry])] += amount * weights[entry]
                entry += np.uint64(1)
        drop_stray_grams(known, grams)
        for family in range(FAMILIES):
            if known[family] > 0:
                scale, informed[row] = (1 + known[family]) ** -gamma, True
                for label in range(scores.shape[1]):
                    total = sums[family, label] + known[family] * per_feature[family, label]
                    scores[row, label] += scale * total


@dataclass(frozen=True)
class BagEvidence:
    """A family with n known features scores (1 + n)^-gamma · Σ amount · (weight + per_feature)."""

    column: Column
    kind: Kind
    counts: Counts
    weights: Floats  # along the counts' entries
    per_feature: Floats  # (family, class): what a known feature gives even a class that never had it
    gamma: float = 0.0
    base: Floats | None = None  # (class,): what even a row without features scores
    prefix: str = ""  # of its steps' names

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column.name,)

    @property
    def _closed(self) -> bool:
        """The textbook kinds take every column of a count matrix as known."""
        return self.column.role == "counts" and self.kind != "default"

    @cached_property
    def _common(self) -> tuple[Common, Floats]:
        common = Common.of(self.counts, self.per_feature.shape[1])
        return common, common.dense(self.counts, self.weights[common.entries], self.per_feature.shape[1])

    @cached_property
    def _by_column(self) -> Floats:
        """A count matrix's weights by (column, class), and last whether the column is known."""
        keys = column_keys(np.arange(self.column.width))
        table = replace(self.counts, values=self.weights).dense(keys, self.per_feature.shape[1] + 1)
        table[:, -1] = self._closed | (self.counts.locate(keys) >= 0)
        return table

    def _add(self, bag: Bag, scoring: Scoring) -> Floats:
        """Returns how many known features there are, by (row, family)."""
        counts, known = self.counts, np.zeros((len(bag), FAMILIES))
        sums = np.zeros((len(bag), *self.per_feature.shape))
        if scoring.in_bulk and 0 < self.column.width * sums.shape[2] <= min(
            MOST_TABLED, _DENSEST * len(counts)
        ):
            add_columns(bag.keys, bag.amounts, bag.starts, self._by_column, sums, known)
            bag = Bag(bag.keys[:0], ONCE, np.zeros_like(bag.starts))
        elif scoring.in_bulk and sums.shape[2] > 2:
            common, table = self._common
            numbers, dense, bag = common.take(bag, np.ones(len(bag), np.bool_))
            add_dense(numbers, dense.keys, dense.amounts, dense.starts, table, sums, known)
        _add_bags(
            bag.keys, bag.amounts, bag.starts, counts.locate(bag.keys),
            counts.keys, counts.classes, self.weights, self.per_feature, self.gamma, self._closed,
            sums, known, scoring.scores, scoring.informed,
        )  # fmt: skip
        return known

    def add_to(self, scoring: Scoring) -> None:
        self._add(bag_of(scoring.rows.cells[self.column.name], self.kind), scoring)
        if self.base is not None:
            scoring.scores += self.base

    def feature_scores(self, bag: Bag, scoring: Scoring, compared: Places) -> Floats:
        """What each feature adds, by (feature, class compared in its row)."""
        rows, families = bag.owners(), (bag.keys & FAMILY_MASK).astype(np.int64)
        known = self._add(bag, scoring)
        scales = np.where(known > 0, (1 + known) ** -self.gamma, 0)[rows, families] * bag.each_amount()
        scales *= self._closed | (self.counts.locate(bag.keys) >= 0)
        scores = self.counts.pick(bag.keys, compared[rows], self.weights)
        scores += self.per_feature[families[:, np.newaxis], compared[rows]]
        return scores * scales[:, np.newaxis]

    def steps(self, scoring: Scoring, compared: Places) -> Iterator[Steps]:
        cells = scoring.rows.cells[self.column.name]
        if isinstance(cells, Strings):
            yield self._word_steps(cells, scoring, compared)
        else:
            bag = bag_of(cells, self.kind)
            columns = column_numbers(bag.keys)
            yield Steps(
                bag.owners(), self.feature_scores(bag, scoring, compared), lambda at: f"x{columns[at]}"
            )
        if self.base is not None:
            yield Steps(
                np.arange(len(compared)), self.base[compared], lambda _: f"{self.prefix}(absent words)"
            )

    def _word_steps(self, texts: Strings, scoring: Scoring, compared: Places) -> Steps:
        """A word gets its own score, those of its 4-grams, and half that of each pair that it is in."""
        counted = self.kind in ("multinomial", "complement")
        bag, origins = traced_features(texts, rich=self.kind == "default", counted=counted)
        halves = self.feature_scores(bag, scoring, compared) / 2
        totals = np.zeros_like(halves)
        for side in origins.T:
            for place in range(halves.shape[1]):
                totals[:, place] += np.bincount(side, halves[:, place], len(halves))
        words = np.flatnonzero(bag.keys & FAMILY_MASK == TOKENS)
        rows, tokens_of = bag.owners()[words], lru_cache(1)(lambda row: scan_text(texts, row))

        def name(step: int) -> str:
            tokens = tokens_of(int(rows[step]))
            return self.prefix + tokens.word(int((tokens.keys == bag.keys[words[step]]).argmax()))

        return Steps(rows, totals[words], name)
