"""The everyday case: one rate from its counts, or two compared."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from deciban.belief.conjugate.beta import Beta, split_trials
from deciban.belief.conjugate.shared import Interval
from deciban.belief.logs import exp
from deciban.belief.quadrature import beta_grid, interval_of_sum
from deciban.belief.show import level_text, span
from deciban.belief.typed import Typed, as_level, as_number, as_probability, parse_counts
from deciban.errors import DecibanError
from deciban.views import Block, Facts, Table, Text, Viewable, number, percent

if TYPE_CHECKING:
    from deciban.views.charts import Chart

_PRIORS = {"flat": (1.0, 1.0), "uniform": (1.0, 1.0), "jeffreys": (0.5, 0.5)}

Observed = str | tuple[Typed, Typed]


class Rate(NamedTuple):
    """One rate, learnt from its counts."""

    successes: int
    trials: int
    posterior: Beta
    mean: float  # also the chance that the next trial succeeds
    interval: Interval
    log_marginal_likelihood: float
    probability_above: float | None  # that it exceeds the value asked about

    @property
    def name(self) -> str:
        return f"{self.successes:,} of {self.trials:,}"


class Comparison(NamedTuple):
    """The second rate against the first."""

    probability_first_higher: float
    probability_second_higher: float
    difference: float  # the mean of second − first
    difference_interval: Interval
    ratio_interval: Interval  # of second / first


@dataclass(frozen=True)
class Rates(Viewable):
    """What `rate` found."""

    prior: Beta
    level: float
    above: float | None
    rates: tuple[Rate, ...]
    comparison: Comparison | None

    def headline(self) -> str:
        if self.comparison is None:
            only = self.rates[0]
            interval = f"{level_text(self.level)} {span(only.interval, percent)}"
            return f"After {only.name}, the rate is about {percent(only.mean)} ({interval})."
        first, second = (self.comparison.probability_first_higher, self.comparison.probability_second_higher)
        if math.isclose(first, second):
            return "Either rate is as likely as the other to be the higher."
        chance = _unsure(max(first, second))
        return (
            f"The probability that the {'first' if first > second else 'second'} rate is higher is {chance}."
        )

    def view(self) -> list[Block]:
        blocks: list[Block] = [Text(self.headline(), "headline"), self._table()]
        if self.comparison:
            level, (*_, difference, differences, ratios) = level_text(self.level), self.comparison
            facts = [
                ("second − first", f"{_points(difference)} points ({level} {span(differences, _points)})"),
                ("second / first", f"{level} {span(ratios, lambda ratio: number(ratio, 3))}"),
            ]
            blocks.append(Facts(facts))
        prior = f"Beta({self.prior.alpha:g}, {self.prior.beta:g})"
        flat = ", which takes every rate as equally likely" if self.prior == Beta() else ""
        return [
            *blocks,
            Text(f"The estimate is the chance of a success next time. Prior: {prior}{flat}.", "note"),
        ]

    def _table(self) -> Table:
        asked = [] if self.above is None else [f"above {percent(self.above)}"]
        spell = percent if self.above in (0, 1) else _unsure
        rows = [
            (
                rate.name,
                percent(rate.successes / rate.trials) if rate.trials else "",
                percent(rate.mean),
                span(rate.interval, percent),
                *([] if rate.probability_above is None else [spell(rate.probability_above)]),
                f"Beta({rate.posterior.alpha:.13g}, {rate.posterior.beta:.13g})",
            )
            for rate in self.rates
        ]
        return Table(("", "observed", "estimate", level_text(self.level), *asked, "posterior"), rows)

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "prior": self.prior.to_dict(),
            "rates": [rate._asdict() | {"posterior": rate.posterior.to_dict()} for rate in self.rates],
            "comparison": self.comparison and self.comparison._asdict(),
        }

    def chart(self) -> "Chart":
        """The prior and posterior densities."""
        from deciban.belief.pictures import densities

        return densities(self)


def _unsure(chance: float) -> str:
    """Counts never give certainty, though a float may round to it."""
    return percent(min(max(chance, math.ulp(0)), math.nextafter(1, 0)))


def _points(difference: float) -> str:
    return f"{difference * 100:+z.3g}"


def _prior(prior: Beta | str) -> Beta:
    if isinstance(prior, Beta):
        return prior
    text = str(prior).strip().casefold()
    if text in _PRIORS:
        return Beta(*_PRIORS[text])
    if text.count(":") != 1:
        raise DecibanError(
            f"The prior is {prior!r}. Give flat, jeffreys, or imagined successes and failures like 2:8."
        )
    return Beta(*(float(as_number(part, f"A part of the prior {prior!r}")) for part in text.split(":")))


def _learn(observed: Observed, prior: Beta, level: float, above: float | None) -> Rate:
    counts = observed if isinstance(observed, tuple | list) else parse_counts(str(observed), "The rate")
    if len(counts) != 2:
        raise DecibanError(f"The rate is {observed!r}. Give both counts, like (7, 20) for 7 out of 20.")
    successes, failures = split_trials(*counts)
    trials = successes + failures
    posterior = prior.update(successes, trials)
    return Rate(
        successes,
        trials,
        posterior,
        posterior.mean,
        posterior.interval(level),
        prior.log_marginal_likelihood(successes, trials),
        None if above is None else posterior.probability_above(above),
    )


def _compare(first: Beta, second: Beta, level: float) -> Comparison:
    one, two = beta_grid(first.alpha, first.beta), beta_grid(second.alpha, second.beta)
    differences = interval_of_sum(
        [(-np.exp(one.log_p), one.weights), (np.exp(two.log_p), two.weights)], level
    )
    low, high = interval_of_sum([(-one.log_p, one.weights), (two.log_p, two.weights)], level)
    chances = first.probability_above(second), second.probability_above(first)
    return Comparison(*chances, second.mean - first.mean, differences, (exp(low), exp(high)))


def rate(
    first: Observed,
    second: Observed | None = None,
    *,
    prior: Beta | str = "flat",
    level: Typed = 0.95,
    above: Typed | None = None,
) -> Rates:
    """Learn a rate from "7/20" or (7, 20); with a second, say how probable it is that each is the higher.

    >>> round(rate("7/20", "12/25").comparison.probability_second_higher, 3)
    0.803
    """
    start, coverage = _prior(prior), as_level(level)
    mark = None if above is None else float(as_probability(above, "The rate to exceed"))
    rates = tuple(_learn(counts, start, coverage, mark) for counts in (first, second) if counts is not None)
    comparison = _compare(rates[0].posterior, rates[1].posterior, coverage) if len(rates) == 2 else None
    return Rates(start, coverage, mark, rates, comparison)
