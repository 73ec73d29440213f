"""A chance of success: the Beta-binomial model."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from deciban.belief.conjugate.shared import (
    Interval,
    as_interval,
    as_shape,
    scipy_stats,
    settle,
    summary,
    tails,
)
from deciban.belief.quadrature import Floats, beta_grid, spread
from deciban.belief.show import span
from deciban.belief.typed import Typed, as_count, as_probability
from deciban.errors import DecibanError
from deciban.views import Block, Viewable, percent


@dataclass(frozen=True)
class Beta(Viewable):
    """What is known of a chance of success. Flat by default; Beta(0.5, 0.5) is Jeffreys' prior.

    >>> rate = Beta().update(7, 20)
    >>> rate, round(rate.mean, 3), [round(end, 3) for end in rate.interval()]
    (Beta(alpha=8.0, beta=14.0), 0.364, [0.181, 0.57])
    """

    alpha: float = 1.0
    beta: float = 1.0

    def __post_init__(self) -> None:
        settle(self, alpha=as_shape(self.alpha, "A Beta's alpha"), beta=as_shape(self.beta, "A Beta's beta"))

    def update(self, successes: Typed, trials: Typed) -> "Beta":
        """The posterior after so many successes."""
        hits, misses = split_trials(successes, trials)
        return Beta(self.alpha + hits, self.beta + misses)

    @property
    def mean(self) -> float:
        """Also the chance that the next trial succeeds."""
        return self.alpha / (self.alpha + self.beta)

    @property
    def distribution(self) -> Any:
        return scipy_stats().beta(self.alpha, self.beta)

    def interval(self, level: Typed = 0.95) -> Interval:
        """The central credible interval."""
        return as_interval(special.betaincinv(self.alpha, self.beta, tails(level)))

    def predictive(self, trials: Typed = 1) -> Any:
        """The Beta-binomial distribution of the successes in further trials."""
        return scipy_stats().betabinom(as_count(trials, "The number of trials"), self.alpha, self.beta)

    def log_marginal_likelihood(self, successes: Typed, trials: Typed) -> float:
        """log P(this many successes, in any order), before seeing them."""
        hits, misses = split_trials(successes, trials)
        orders = -math.log(hits + misses + 1) - special.betaln(hits + 1, misses + 1)
        after = special.betaln(self.alpha + hits, self.beta + misses)
        return float(orders + after - special.betaln(self.alpha, self.beta))

    def probability_above(self, other: "Beta | Typed") -> float:
        """P(this rate exceeds another, independent one, or a fixed value).

        >>> round(Beta(2, 1).probability_above(Beta(1, 2)), 12)  # 5/6
        0.833333333333
        """
        if not isinstance(other, Beta):
            return float(special.betaincc(self.alpha, self.beta, float(as_probability(other, "The rate"))))
        # Integrate over the narrower, across which the wider one's distribution function is smooth.
        if spread(self.alpha, self.beta) > spread(other.alpha, other.beta):
            return Beta(other.beta, other.alpha).probability_above(Beta(self.beta, self.alpha))
        grid = beta_grid(self.alpha, self.beta, fine=False)
        low = grid.log_p < grid.log_q  # each side is worked from its own end, where floats are dense
        below = grid.weights[low] @ _beta_below(other.alpha, other.beta, grid.log_p[low])
        below += grid.weights[~low] @ (1 - _beta_below(other.beta, other.alpha, grid.log_q[~low]))
        return min(1.0, float(below))

    def view(self) -> list[Block]:
        facts = [("mean", percent(self.mean)), ("95% interval", span(self.interval(), percent))]
        return summary(f"Beta({self.alpha:g}, {self.beta:g})", facts)

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"mean": self.mean}


def _beta_below(alpha: float, beta: float, log_x: Floats) -> Floats:
    """Beta's distribution function. Where x is too small for a float, its first term is exact."""
    first_term = np.exp(np.minimum(0, alpha * log_x - math.log(alpha) - special.betaln(alpha, beta)))
    below: Floats = np.where(log_x < -700, first_term, special.betainc(alpha, beta, np.exp(log_x)))
    return below


def split_trials(successes: Typed, trials: Typed) -> tuple[int, int]:
    """Successes and failures."""
    hits, total = as_count(successes, "The number of successes"), as_count(trials, "The number of trials")
    if hits > total:
        raise DecibanError(f"There cannot be {hits:,} successes in {total:,} trials. Give successes first.")
    return hits, total - hits
