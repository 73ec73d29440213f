"""A rate of events: the Gamma-Poisson model."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from scipy import special

from deciban.belief.conjugate.shared import (
    Interval,
    as_interval,
    as_shape,
    not_negative,
    scipy_stats,
    settle,
    summary,
    tails,
)
from deciban.belief.show import span
from deciban.belief.typed import Typed, as_count, as_number
from deciban.errors import DecibanError
from deciban.views import Block, Viewable, number


@dataclass(frozen=True)
class Gamma(Viewable):
    """What is known of a rate of events: as if `shape` had been seen in an exposure of `rate`.

    The default is flat, and can only be updated.

    >>> faults = Gamma(2, 1).update(events=10, exposure=3)
    >>> faults.mean, round(float(faults.predictive(exposure=1).pmf(0)), 4)  # 0.8 ** 12
    (3.0, 0.0687)
    """

    shape: float = 1.0
    rate: float = 0.0

    def __post_init__(self) -> None:
        settle(
            self,
            shape=as_shape(self.shape, "A Gamma's shape"),
            rate=not_negative(self.rate, "A Gamma's rate"),
        )

    @property
    def _exposure(self) -> float:
        if not self.rate:
            raise DecibanError(
                "A Gamma with rate 0 is improper. Update it first, or give it a positive rate."
            )
        return self.rate

    def update(self, events: Typed | Iterable[Typed], exposure: Typed = 1) -> "Gamma":
        """The posterior after a count of events, or a list of counts that each had this exposure."""
        counts, length = _periods(events, exposure)
        return Gamma(self.shape + sum(counts), self.rate + length * len(counts))

    @property
    def mean(self) -> float:
        return self.shape / self._exposure

    @property
    def distribution(self) -> Any:
        return scipy_stats().gamma(self.shape, scale=1 / self._exposure)

    def interval(self, level: Typed = 0.95) -> Interval:
        """The central credible interval."""
        return as_interval(special.gammaincinv(self.shape, tails(level)) / self._exposure)

    def predictive(self, exposure: Typed = 1) -> Any:
        """The negative binomial distribution of the events in a further exposure."""
        return scipy_stats().nbinom(
            self.shape, self._exposure / (self.rate + not_negative(exposure, "The exposure"))
        )

    def log_marginal_likelihood(self, events: Typed | Iterable[Typed], exposure: Typed = 1) -> float:
        """log P(these counts), before seeing them."""
        counts, length = _periods(events, exposure)
        shape, rate = self.shape + sum(counts), self._exposure + length * len(counts)
        poisson = sum(counts) * math.log(length) - math.fsum(math.lgamma(count + 1) for count in counts)
        before = math.lgamma(self.shape) - self.shape * math.log(self.rate)
        return poisson + math.lgamma(shape) - shape * math.log(rate) - before

    def probability_above(self, other: "Gamma | Typed") -> float:
        """P(this rate exceeds another, independent one, or a fixed value)."""
        if not isinstance(other, Gamma):
            return float(special.gammaincc(self.shape, self._exposure * not_negative(other, "The rate")))
        return float(
            special.betainc(other.shape, self.shape, other._exposure / (self._exposure + other.rate))
        )

    def view(self) -> list[Block]:
        facts = [("mean", number(self.mean)), ("95% interval", span(self.interval()))] if self.rate else []
        return summary(f"Gamma({self.shape:g}, {self.rate:g})", facts)

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"mean": self.mean if self.rate else None}


def _periods(events: Typed | Iterable[Typed], exposure: Typed) -> tuple[list[int], float]:
    length = float(as_number(exposure, "The exposure"))
    if length <= 0:
        raise DecibanError(f"The exposure is {exposure}, but must be above 0.")
    several = events if isinstance(events, Iterable) and not isinstance(events, str) else [events]
    return [as_count(count, "The number of events") for count in several], length
