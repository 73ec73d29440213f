"""Measurements: the normal model with unknown mean and variance."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from deciban.belief.conjugate.shared import (
    Interval,
    as_interval,
    not_negative,
    scipy_stats,
    settle,
    tails,
)
from deciban.belief.quadrature import Floats
from deciban.belief.show import span
from deciban.belief.typed import Typed, as_number
from deciban.errors import DecibanError
from deciban.views import Block, Table, Text, Viewable, number


@dataclass(frozen=True, init=False)
class Normal(Viewable):
    """What is known of a normal population whose mean and variance are both unknown.

    The mean is guessed as `mean`, with the `weight` of that many values; the standard deviation as `sd`,
    with `degrees` of freedom (by default, the weight). This is the normal-inverse-χ² prior. With no
    arguments it is the reference prior, whose intervals are the classical t intervals.

    >>> heights = Normal().update([170, 174, 178])
    >>> heights.mean, heights.sd, [round(end, 1) for end in heights.interval()]
    (174.0, 4.0, [164.1, 183.9])
    """

    mean: float
    sd: float
    weight: float
    degrees: float

    def __init__(
        self,
        mean: Typed | None = None,
        sd: Typed = 0,
        weight: Typed | None = None,
        degrees: Typed | None = None,
    ) -> None:
        centre = 0.0 if mean is None else float(as_number(mean, "The mean"))
        scale = not_negative(sd, "The standard deviation")
        if mean is not None and not scale and degrees is None:
            raise DecibanError("A guess at the mean needs a guess at the standard deviation. Give `sd` too.")
        if mean is None and weight:
            raise DecibanError(f"The weight {weight} belongs to a guess at the mean. Give `mean` too.")
        size = float(mean is not None) if weight is None else not_negative(weight, "The weight")
        usual = (size or 1.0) if scale else -1.0
        freedom = usual if degrees is None else float(as_number(degrees, "The degrees of freedom"))
        if freedom < -1:
            raise DecibanError(
                f"The degrees of freedom are {degrees}, but the least is -1, for no knowledge."
            )
        settle(self, mean=centre, sd=scale, weight=size, degrees=freedom)

    @property
    def _is_proper(self) -> bool:
        return min(self.weight, self.degrees, self.sd) > 0

    @property
    def _squares(self) -> float:
        return max(self.degrees, 0) * self.sd**2

    @property
    def _error(self) -> float:
        """The scale of the mean's t distribution."""
        if not self._is_proper:
            raise DecibanError(
                "This Normal is improper. Update it with two values that differ, or give it a mean and sd."
            )
        return self.sd / math.sqrt(self.weight)

    def update(self, values: ArrayLike) -> "Normal":
        """The posterior after these values."""
        sample = _sample(values)
        if not len(sample):
            return self
        weight, degrees, shift = (
            self.weight + len(sample),
            self.degrees + len(sample),
            sample.mean() - self.mean,
        )
        squares = self._squares + len(sample) * (sample.var() + self.weight / weight * shift**2)
        sd = math.sqrt(squares / degrees) if degrees > 0 else 0
        return Normal(self.mean + len(sample) / weight * shift, sd, weight, degrees)

    @property
    def distribution(self) -> Any:
        """The Student t distribution of the mean."""
        return scipy_stats().t(self.degrees, self.mean, self._error)

    def interval(self, level: Typed = 0.95) -> Interval:
        """The mean's interval."""
        return as_interval(self.mean + self._error * special.stdtrit(self.degrees, tails(level)))

    def sd_interval(self, level: Typed = 0.95) -> Interval:
        """The standard deviation's interval."""
        return as_interval(
            self._error * np.sqrt(self.weight * self.degrees / special.chdtri(self.degrees, tails(level)))
        )

    def predictive(self) -> Any:
        """The Student t distribution of the next value."""
        return scipy_stats().t(self.degrees, self.mean, self._error * math.sqrt(self.weight + 1))

    def _log_normaliser(self) -> float:
        half = self.degrees / 2
        return math.log(self._error / self.sd) + math.lgamma(half) - half * math.log(self._squares)

    def log_marginal_likelihood(self, values: ArrayLike) -> float:
        """The log density of these values, before seeing them."""
        sample, before = _sample(values), self._log_normaliser()
        return self.update(sample)._log_normaliser() - before - len(sample) / 2 * math.log(math.pi)

    def view(self) -> list[Block]:
        if not self._is_proper:
            return [Text("Normal, with too little data to say anything", "headline")]
        rows = [
            ("mean", number(self.mean), span(self.interval())),
            ("standard deviation", number(self.sd), span(self.sd_interval())),
        ]
        return [Table(("", "estimate", "95% interval"), rows, "Normal")]

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))


def _sample(values: ArrayLike) -> Floats:
    try:
        sample = np.asarray(values, dtype=np.float64).ravel()
    except (TypeError, ValueError) as error:
        raise DecibanError(f"The values must be a list of numbers: {error}.") from None
    if not np.isfinite(sample).all():
        place = int(np.argmin(np.isfinite(sample)))
        raise DecibanError(f"Value {place + 1} is {sample[place]}. Leave out what is missing or infinite.")
    return sample
