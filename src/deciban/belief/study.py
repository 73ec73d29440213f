"""Credible intervals from a study's counts, carried through Bayes' rule.

Each cell of a study's table starts with one imagined person, so sensitivity and specificity have
independent Beta posteriors. The log odds of the condition are a sum of independent terms.
"""

import math
from collections.abc import Sequence

from deciban.belief import logs
from deciban.belief.quadrature import Floats, beta_grid, interval_of_sum
from deciban.belief.screening import Counts, Stage
from deciban.belief.typed import Number

Interval = tuple[float, float]
Term = tuple[Floats, Floats]


def _log_ratio_terms(outcomes: Sequence[tuple[Counts, bool]]) -> list[Term]:
    """The log likelihood ratio of some results. Repeats of a test share its unknown accuracy."""
    terms = []
    for study in dict.fromkeys(study for study, _ in outcomes):
        positives, negatives = outcomes.count((study, True)), outcomes.count((study, False))
        ill = beta_grid(study.true_positives + 1, study.false_negatives + 1)
        well = beta_grid(study.false_positives + 1, study.true_negatives + 1)
        terms.append((positives * ill.log_p + negatives * ill.log_q, ill.weights))
        terms.append((-positives * well.log_p - negatives * well.log_q, well.weights))
    return terms


def _rate(successes: int, failures: int, level: float) -> Interval:
    grid = beta_grid(successes + 1, failures + 1)
    low, high = interval_of_sum([(grid.log_p - grid.log_q, grid.weights)], level)
    return logs.logistic(low), logs.logistic(high)


def holding(interval: Interval, estimate: Number) -> Interval:
    """After 10 of 10 the estimate is 100%, which no equal-tailed interval holds: stretch it that far."""
    if math.isnan(estimate):
        return interval
    return min(interval[0], float(estimate)), max(interval[1], float(estimate))


def _outcomes(stages: Sequence[Stage], last: bool) -> list[tuple[Counts, bool]]:
    results = [*(bool(stage.result) for stage in stages[:-1]), last]
    return [(stage.study, result) for stage, result in zip(stages, results, strict=True) if stage.study]


def log_odds_interval(
    stages: Sequence[Stage], last: bool, prevalence: Number | None, level: float
) -> Interval:
    """The condition's log odds if the last test gives this result. No prevalence means the first study's."""
    outcomes = _outcomes(stages, last)
    terms = _log_ratio_terms(outcomes)
    if prevalence is None:
        grid = beta_grid(outcomes[0][0].ill + 2, outcomes[0][0].well + 2)
        terms.append((grid.log_p - grid.log_q, grid.weights))
    shift = 0.0 if prevalence is None else logs.logit(prevalence)
    low, high = interval_of_sum(terms, level)
    return low + shift, high + shift


def study_intervals(stages: Sequence[Stage], prevalence: Number | None, level: float) -> dict[str, Interval]:
    """Intervals for the last stage's figures, and for the probability after all the results."""
    study = _outcomes(stages, True)[-1][0]
    positive, negative = (log_odds_interval(stages, result, prevalence, level) for result in (True, False))
    intervals = {
        "sensitivity": _rate(study.true_positives, study.false_negatives, level),
        "specificity": _rate(study.true_negatives, study.false_positives, level),
        "ppv": (logs.logistic(positive[0]), logs.logistic(positive[1])),
        "npv": (logs.logistic(-negative[1]), logs.logistic(-negative[0])),
        "after_negative": (logs.logistic(negative[0]), logs.logistic(negative[1])),
    }
    for name, result in (("lr_positive", True), ("lr_negative", False)):
        low, high = interval_of_sum(_log_ratio_terms([(study, result)]), level)
        intervals[name] = logs.exp(low), logs.exp(high)
    last = stages[-1]
    intervals = {name: holding(interval, getattr(last, name)) for name, interval in intervals.items()}
    return intervals | {"probability": intervals["after_negative" if last.result is False else "ppv"]}
