"""The default kind's few fitted numbers. Unlike counts, they merge only approximately."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from deciban.classify.arrays import Floats
from deciban.classify.bag_terms import SCORES
from deciban.classify.layout import BAG_FAMILIES, Layout
from deciban.classify.rows import Label, places_among

USUAL_GAMMA = 0.7
USUAL_LEVEL_WEIGHT = 0.5


class Terms(NamedTuple):
    """A layout's terms, in order: each bag's families' scores, each field's resolutions, and the pairs."""

    bag_families: list[int]  # for each bag
    field_terms: list[int]  # for each field
    pairs: int

    @classmethod
    def of(cls, layout: Layout) -> "Terms":
        families = [len(BAG_FAMILIES[column.role]) for column in layout.bags]
        return cls(families, [len(field.resolutions) or 1 for field in layout.fields], len(layout.pairs))

    @property
    def of_bags(self) -> slice:
        return slice(0, SCORES * sum(self.bag_families))

    @property
    def of_fields(self) -> slice:
        return slice(self.of_bags.stop, self.of_bags.stop + sum(self.field_terms))

    @property
    def size(self) -> int:
        return int(self.of_fields.stop) + self.pairs

    def usual(self) -> Floats:
        """The weights before any fitting: each column's terms share one vote."""
        bags = [np.full(SCORES * count, 1 / (SCORES * count)) for count in self.bag_families]
        vote = max(USUAL_LEVEL_WEIGHT, 1 / max(1, len(self.field_terms)))  # a lone column repeats no other
        fields = [np.full(count, vote / count) for count in self.field_terms]
        return np.concatenate([*bags, *fields, np.zeros(self.pairs)])


@dataclass(frozen=True)
class Weights:
    """score(c) = log(rows of c + unit) + bias(c) + Σ terms · term(c).

    A family's term with n known features is scaled by length^-0.5 · ((1 + n) / length)^-gamma.
    """

    terms: Floats
    bias: Floats  # (class,)
    gamma: float
    lengths: Floats  # for each bag's families: the geometric mean of 1 + n
    unit: float  # the weight of one row
    support: float  # how many rows' worth of fitting stands behind these

    def among(self, classes: Sequence[Label], everyone: Sequence[Label]) -> "Weights":
        """The weights for other classes. A new class has no bias."""
        shared = sorted({*classes} & {*everyone})
        bias = np.zeros(len(everyone))
        bias[places_among(shared, everyone)] = self.bias[places_among(shared, classes)]
        return replace(self, bias=bias)


def blend(first: Weights, second: Weights) -> Weights:
    """The average of two sets of weights for the same classes, by their support."""
    support = first.support + second.support
    share = second.support / support if support else 0.5
    return Weights(
        first.terms + share * (second.terms - first.terms),
        first.bias + share * (second.bias - first.bias),
        first.gamma + share * (second.gamma - first.gamma),
        first.lengths * (second.lengths / first.lengths) ** share,
        min(first.unit, second.unit),
        support,
    )
