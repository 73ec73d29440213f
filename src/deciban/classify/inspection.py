"""A model's classes, and the strongest evidence for each."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from deciban.classify.arrays import Floats, Keys, Places, spread
from deciban.classify.bags import FAMILY_MASK, TOKENS, column_numbers
from deciban.classify.counts import Counts
from deciban.classify.findings import findings
from deciban.classify.levels import GAP, numbered_keys
from deciban.classify.model import Model
from deciban.classify.policy import Policy
from deciban.classify.report import class_rows, left_out_reasons, roles_table
from deciban.classify.rows import Label
from deciban.classify.spelling import MISSING, spell_bins
from deciban.classify.words import column_counts, word_keys
from deciban.views import Block, Table, Text, Viewable, decibans, number, plural


class Clue(NamedTuple):
    name: str
    decibans: float  # how much likelier it is in the class than in all the others, by the raw counts


class _Named(NamedTuple):
    """Counts of features that have names, with what smoothing needs to know about their column."""

    names: list[str]
    features: Places  # along the entries
    classes: Places
    values: Floats
    class_totals: Floats
    size: float


def _named(names: list[str], keys: Keys, groups: Places, counts: Counts, classes: int) -> _Named:
    """The counts of some keys, which add up within each of the named groups."""
    firsts = np.searchsorted(counts.keys, keys)
    sizes = np.searchsorted(counts.keys, keys, side="right") - firsts
    entries = spread(firsts, sizes)
    cells, places = np.unique(
        np.repeat(groups, sizes) * classes + counts.classes[entries], return_inverse=True
    )
    values = np.bincount(places, counts.values[entries], len(cells)).astype(np.float64)
    totals = np.bincount(counts.classes, counts.values, classes).astype(np.float64)
    return _Named(names, cells // classes, cells % classes, values, totals, len(names))


def _nameable(model: Model) -> Iterator[_Named]:
    layout, tally, words = model.layout, model.tally, model.words.get()
    classes, counts, columns = (
        len(tally.classes),
        column_counts(layout, tally),
        {c.name: c for c in layout.used},
    )
    for column, totals in zip(layout.bags, tally.totals, strict=True):
        if column.role == "text":
            names = sorted(words[column.name])
            keys = word_keys(column, names)
        else:
            keys = np.unique(counts[column.name].keys[counts[column.name].keys & FAMILY_MASK == TOKENS])
            names = [f"x{at}" for at in column_numbers(keys)]
        names = [layout.prefix(column) + name for name in names]
        found = _named(names, keys, np.arange(len(keys)), counts[column.name], classes)
        yield found._replace(class_totals=totals.amounts[TOKENS], size=totals.features[TOKENS])
    for field, field_counts in zip(layout.fields, tally.fields, strict=True):
        column = columns[field.column]
        if field.resolutions:
            edges = field.resolutions[min(1, len(field.resolutions) - 1)]
            names, keys = spell_bins(edges, column, field.aspect), numbered_keys(len(field.edges) + 2)
            groups = field.coarse(edges)
        else:
            names = sorted(words[column.name])
            keys, firsts = np.unique(np.append(word_keys(column, names), GAP), return_index=True)
            names, groups = [[*names, MISSING][at] for at in firsts], np.arange(len(keys))
        yield _named([f"{field.name} = {name}" for name in names], keys, groups, field_counts, classes)


def _strongest(model: Model, top: int) -> dict[Label, list[Clue]]:
    found: list[list[Clue]] = [[] for _ in model.tally.classes]
    for names, features, classes, values, totals, size in _nameable(model):
        if not len(values):
            continue
        elsewhere = np.bincount(features, values)[features] - values
        # One row's worth of smoothing, shared by the sides' sizes, so that rare features cannot lead.
        share = totals[classes] / totals.sum()
        with np.errstate(all="ignore"):
            here = (values + share * (pull := 2 + size / totals.sum())) / totals[classes]
            weights = 10 * np.log10(
                here / ((elsewhere + (1 - share) * pull) / (totals.sum() - totals[classes]))
            )
        order = np.lexsort((-weights, classes))
        order = order[weights[order] > 0.05]
        for at in order[
            np.arange(len(order)) - np.searchsorted(classes[order], classes[order]) < top
        ].tolist():
            found[classes[at]].append(Clue(names[features[at]], float(weights[at])))
    ranked = (sorted(clues, key=lambda clue: (-clue.decibans, clue.name))[:top] for clues in found)
    return dict(zip(model.tally.classes, ranked, strict=True))


@dataclass(frozen=True, repr=False)
class Inspection(Viewable):
    """A model's classes and columns, and the strongest evidence for each class."""

    kind: str
    classes: dict[Label, float]  # the rows of each
    roles: dict[str, str]
    ignored: dict[str, str]
    strongest: dict[Label, list[Clue]]
    means: dict[str, dict[Label, float]]  # of the columns that a textbook kind takes as Gaussian
    policy: Policy | None
    notes: list[str]

    @classmethod
    def of(cls, model: Model, top: int) -> "Inspection":
        layout, tally = model.layout, model.tally
        means = {
            column.name: dict(zip(tally.classes, values, strict=True))
            for column, values in zip(layout.gaussians, tally.moments[1].tolist(), strict=True)
        }
        described = layout.kind, class_rows(model), dict(layout.roles), left_out_reasons(layout)
        return cls(*described, _strongest(model, top), means, model.policy, list(findings(layout, tally)))  # type: ignore[arg-type]

    def view(self) -> list[Block]:
        size = (
            f"{number(sum(self.classes.values()), 7)} rows of {plural(len(self.classes), 'class', 'classes')}"
        )
        rows = [
            (
                str(label),
                number(count, 7),
                ", ".join(f"{c.name} ({decibans(c.decibans)})" for c in self.strongest[label]),
            )
            for label, count in self.classes.items()
        ]
        blocks: list[Block] = [
            Text(f"A classifier of the {self.kind} kind, from {size}.", "headline"),
            roles_table(self.roles, self.ignored),
            Table(("class", "rows", "strongest evidence"), rows, align="lrl"),
        ]
        if self.means:
            means = [(name, *map(number, values.values())) for name, values in self.means.items()]
            blocks.append(Table(("mean of", *map(str, self.classes)), means))
        return [
            *blocks,
            *(self.policy.view() if self.policy else []),
            *(Text(note, "warning") for note in self.notes),
        ]

    def to_dict(self) -> dict[str, Any]:
        strongest = {label: [clue._asdict() for clue in clues] for label, clues in self.strongest.items()}
        return vars(self) | {"strongest": strongest, "policy": self.policy and self.policy.to_dict()}

    __repr__ = Viewable.__str__
