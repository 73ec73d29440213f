"""Arithmetic in log space, where long products of probabilities cannot underflow."""

import math
from collections.abc import Sequence
from fractions import Fraction

from deciban.belief.typed import Number

DECIBANS_PER_NAT = 10 / math.log(10)


def log(value: Number) -> float:
    """The natural logarithm, also of zero and of a fraction too small for a float."""
    if not value:
        return -math.inf
    if type(value) is Fraction and not 1e-300 < value < 1e300:
        return math.log(value.numerator) - math.log(value.denominator)
    return math.log(value)


def exp(value: float) -> float:
    """The exponential, infinite where a float cannot hold it."""
    return math.exp(value) if value < 709.78 else math.inf


def log_sum(logs: Sequence[float]) -> float:
    """log Σ exp."""
    top = max(logs)
    if top == -math.inf:
        return top
    return top + math.log(math.fsum([math.exp(value - top) for value in logs]))


def softmax(logs: Sequence[float]) -> list[float]:
    """Probabilities in proportion to exp(logs), of which one at least is finite."""
    top = max(logs)
    weights = [math.exp(value - top) for value in logs]
    total = math.fsum(weights)
    return [weight / total for weight in weights]


def weight(log_for: float, log_against: float) -> float:
    """The decibans between two log scores. What rules out both sides favours neither."""
    return 0.0 if log_for == log_against else (log_for - log_against) * DECIBANS_PER_NAT


def ratio(top: Number, bottom: Number) -> Number:
    """top / bottom, where x/0 is infinite and 0/0 is NaN."""
    if bottom:
        return top / bottom
    return math.inf if top else math.nan


def logit(probability: Number) -> float:
    """The natural log of the odds."""
    return log(probability) - log(1 - probability)


def logistic(log_odds: float) -> float:
    """The probability that has these log odds."""
    return 1 / (1 + exp(-log_odds))
