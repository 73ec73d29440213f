"""Shares of categories: the Dirichlet-categorical model."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from deciban.belief.belief import Belief
from deciban.belief.conjugate.beta import Beta
from deciban.belief.conjugate.shared import (
    Interval,
    as_interval,
    as_shape,
    scipy_stats,
    settle,
    tails,
)
from deciban.belief.show import plain, span
from deciban.belief.typed import Typed, as_count
from deciban.errors import DecibanError, unknown_name
from deciban.views import Bar, Block, Table, Viewable, percent


@dataclass(frozen=True, init=False)
class Dirichlet(Viewable):
    """What is known of the shares of some categories: a weight for each, or just their names for 1 each.

    >>> shares = Dirichlet(["red", "green", "blue"]).update(["red", "red", "blue"])
    >>> shares.predictive()["red"], shares.marginal("red")
    (0.5, Beta(alpha=3.0, beta=3.0))
    """

    weights: Mapping[Any, float]

    def __init__(self, weights: Mapping[Any, Typed] | Iterable[Hashable]) -> None:
        given = dict(weights.items()) if hasattr(weights, "items") else dict.fromkeys(weights, 1.0)
        if len(given) < 2:
            raise DecibanError(f"A Dirichlet needs two categories or more, but has {len(given)}.")
        settle(
            self, weights={name: as_shape(size, f"The weight of {name!r}") for name, size in given.items()}
        )

    def _counts(self, seen: Mapping[Any, Typed] | Iterable[Hashable]) -> list[int]:
        counts = self._tally(seen)
        for name in counts:
            self._check(name)
        return [as_count(counts.get(name, 0), f"The count of {name!r}") for name in self.weights]

    def _tally(self, seen: Any) -> Mapping[Any, Typed]:
        if isinstance(seen, Mapping):
            return seen
        # A pandas Series may hold observations, or counts that are labelled by category.
        labelled = dict(seen.items()) if hasattr(seen, "items") else {}
        if not labelled or not labelled.keys() <= self.weights.keys():
            return Counter(seen)
        if set(labelled.values()) <= self.weights.keys():
            raise DecibanError("This series may hold counts or observations. Pass a dict or a list.")
        return labelled

    def _check(self, category: Hashable) -> None:
        if category not in self.weights:
            raise unknown_name("category", category, self.weights)

    def update(self, seen: Mapping[Any, Typed] | Iterable[Hashable]) -> "Dirichlet":
        """The posterior after a count for each category, or the observations themselves."""
        pairs = zip(self.weights.items(), self._counts(seen), strict=True)
        return Dirichlet({name: weight + count for (name, weight), count in pairs})

    @property
    def mean(self) -> dict[Any, float]:
        total = math.fsum(self.weights.values())
        return {name: weight / total for name, weight in self.weights.items()}

    @property
    def distribution(self) -> Any:
        return scipy_stats().dirichlet(list(self.weights.values()))

    def marginal(self, category: Hashable) -> Beta:
        """One category's share."""
        self._check(category)
        rest = math.fsum(weight for name, weight in self.weights.items() if name != category)
        return Beta(self.weights[category], rest)

    def interval(self, level: Typed = 0.95) -> dict[Any, Interval]:
        """Each category's interval."""
        weights = np.array(list(self.weights.values()))[:, None]
        ends = special.betaincinv(weights, weights.sum() - weights, tails(level))
        return dict(zip(self.weights, map(as_interval, ends), strict=True))

    def predictive(self) -> Belief:
        """The category of the next observation."""
        return Belief(self.mean)

    def log_marginal_likelihood(self, seen: Mapping[Any, Typed] | Iterable[Hashable]) -> float:
        """log P(these counts, in any order), before seeing them."""
        counts = self._counts(seen)
        return float(
            scipy_stats().dirichlet_multinomial.logpmf(counts, list(self.weights.values()), sum(counts))
        )

    def view(self) -> list[Block]:
        intervals = self.interval()
        rows = [
            (str(name), percent(share), span(intervals[name], percent), Bar(share))
            for name, share in self.mean.items()
        ]
        return [Table(("", "mean", "95% interval", ""), rows, "Dirichlet", "lrrl")]

    def to_dict(self) -> dict[str, Any]:
        columns = {"weights": self.weights, "mean": self.mean}
        return {key: {plain(name): size for name, size in row.items()} for key, row in columns.items()}
