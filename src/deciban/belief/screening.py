"""What a test result means: predictive values, likelihood ratios and natural frequencies."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

from deciban.belief import logs
from deciban.belief.belief import Belief
from deciban.belief.factors import Factor
from deciban.belief.show import in_words
from deciban.belief.typed import Number, Typed, are_exact, as_count, as_decimal, as_level, as_probability
from deciban.errors import DecibanError, unknown_name
from deciban.views import Block, Viewable

if TYPE_CHECKING:
    from deciban.views.charts import Chart

CONDITION, NO_CONDITION = "condition", "no condition"
_MOST_TESTS = 20
_PEOPLE = (100_000, 1_000_000, 10_000_000, 100_000_000, 1_000_000_000)
_ENOUGH = 10  # people in a group, for its rounded size to say something
_RESULTS = {"+": True, "positive": True, "pos": True, "-": False, "−": False, "negative": False, "neg": False}

PerTest = Typed | Sequence[Typed] | None


class Counts(NamedTuple):
    """People, by their true state and their result."""

    true_positives: int
    false_negatives: int
    false_positives: int
    true_negatives: int

    @property
    def ill(self) -> int:
        return self.true_positives + self.false_negatives

    @property
    def well(self) -> int:
        return self.false_positives + self.true_negatives

    def having(self, result: bool) -> tuple[int, int]:
        """Those with this result who have the condition, and those who do not."""
        if result:
            return self.true_positives, self.false_positives
        return self.false_negatives, self.true_negatives


class Accuracy(NamedTuple):
    """One test: P(positive | condition), P(negative | no condition), and the study behind them."""

    sensitivity: Number
    specificity: Number
    study: Counts | None = None

    def likelihoods(self, result: bool) -> tuple[Number, Number]:
        """P(result | condition) and P(result | no condition)."""
        if result:
            return self.sensitivity, 1 - self.specificity
        return 1 - self.sensitivity, self.specificity

    def ratio(self, result: bool) -> Number:
        """The result's likelihood ratio."""
        return logs.ratio(*self.likelihoods(result))

    @property
    def observed(self) -> "Accuracy":
        """The study's plain proportions, if there is a study."""
        if not (study := self.study):
            return self
        return Accuracy(Fraction(study.true_positives, study.ill), Fraction(study.true_negatives, study.well))


class Stage(NamedTuple):
    """One test in a row of tests, given the results before it. What cannot occur is NaN.

    The first four figures are as typed, or as a study observed them. The chances rest on the next two,
    which differ only where the study observed 0 or 100%.
    """

    sensitivity: Number
    specificity: Number
    lr_positive: Number
    lr_negative: Number
    assumed_sensitivity: Number
    assumed_specificity: Number
    result: bool | None  # True if positive; None if not given
    before: Number  # P(condition) going in
    ppv: Number  # P(condition | positive)
    npv: Number  # P(no condition | negative)
    after_negative: Number  # P(condition | negative), which is 1 − npv without the rounding
    frequencies: Counts  # of those who reach this test
    study: Counts | None

    @property
    def after(self) -> Number:
        """P(condition) after the result, or after a positive one if none was given."""
        return self.after_negative if self.result is False else self.ppv

    @property
    def assumed(self) -> Accuracy:
        return Accuracy(self.assumed_sensitivity, self.assumed_specificity)


@dataclass(frozen=True)
class Screening(Viewable):
    """What `screen` found. With several tests, `ppv` and its like are the last test's."""

    prevalence: Number
    prevalence_from_study: bool
    people: int  # the crowd that the natural frequencies count
    stages: tuple[Stage, ...]
    belief: Belief  # over "condition" and "no condition", after all the results
    level: float
    intervals: dict[str, tuple[float, float]]  # credible intervals, by attribute; only from a study's counts

    @property
    def ppv(self) -> Number:
        """The positive predictive value, P(condition | positive)."""
        return self.stages[-1].ppv

    @property
    def npv(self) -> Number:
        """The negative predictive value, P(no condition | negative)."""
        return self.stages[-1].npv

    @property
    def probability(self) -> Number:
        """P(condition) after all the results."""
        return self.stages[-1].after

    @property
    def sensitivity(self) -> Number:
        return self.stages[-1].sensitivity

    @property
    def specificity(self) -> Number:
        return self.stages[-1].specificity

    @property
    def lr_positive(self) -> Number:
        return self.stages[-1].lr_positive

    @property
    def lr_negative(self) -> Number:
        return self.stages[-1].lr_negative

    @property
    def frequencies(self) -> Counts:
        return self.stages[-1].frequencies

    def view(self) -> list[Block]:
        from deciban.belief.screening_view import screening_blocks

        return screening_blocks(self)

    def to_dict(self) -> dict[str, Any]:
        from deciban.belief.screening_view import screening_data

        return screening_data(self)

    def chart(self) -> "Chart":
        """The frequency tree, above the probability of the condition against its prevalence."""
        from deciban.belief.pictures import screening_chart

        return screening_chart(self)


def _each(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _in_step(**options: PerTest) -> list[tuple[Any, ...]]:
    """The options' values, test by test."""
    lists = {name: _each(value) for name, value in options.items()}
    absent = [name for name, values in lists.items() if not values]
    if 0 < len(absent) < len(lists):
        raise DecibanError(f"A test needs {in_words(list(lists))}. Give {in_words(absent)} too.")
    if len({len(values) for values in lists.values()}) > 1:
        tally = ", ".join(f"{len(values)} for {name}" for name, values in lists.items())
        raise DecibanError(f"Each test needs one value of each kind, but there are {tally}.")
    return list(zip(*lists.values(), strict=True))


def _estimate(right: int, wrong: int) -> Fraction:
    """The share that a test gets right. No study can show 0 or 100%: there, take the posterior mean."""
    return Fraction(right, right + wrong) if right and wrong else Fraction(right + 1, right + wrong + 2)


def _studied(cells: Sequence[Typed]) -> Accuracy:
    names = (f"The number of {field.replace('_', ' ')}" for field in Counts._fields)
    study = Counts(*map(as_count, cells, names))
    if not study.ill or not study.well:
        lacking, measure = ("with", "sensitivity") if not study.ill else ("without", "specificity")
        raise DecibanError(f"The study has nobody {lacking} the condition, so it cannot give a {measure}.")
    for result, word in ((True, "positive"), (False, "negative")):
        if not any(study.having(result)):
            raise DecibanError(
                f"Nobody in the study tested {word}, so it cannot say what that means. Check the four counts."
            )
    sensitivity = _estimate(study.true_positives, study.false_negatives)
    return Accuracy(sensitivity, _estimate(study.true_negatives, study.false_positives), study)


def _tests(rates: Sequence[Sequence[Typed]], studies: Sequence[Sequence[Typed]]) -> list[Accuracy]:
    if bool(rates) == bool(studies):
        raise DecibanError(
            "Give either the test's sensitivity and specificity, or a study's four counts (tp, fn, fp, tn)."
        )
    return list(map(_studied, studies)) or [
        Accuracy(
            as_decimal(as_probability(sensitivity, "The sensitivity")),
            as_decimal(as_probability(specificity, "The specificity")),
        )
        for sensitivity, specificity in rates
    ]


def _results(results: str | bool | Iterable[str | bool] | None) -> list[bool]:
    outcomes = []
    for given in _each(results):
        if given in (True, False):
            outcomes.append(bool(given))
            continue
        for word in re.findall(r"[-+−]|[^-+−,\s]+", str(given).casefold()):
            if word not in _RESULTS:
                raise unknown_name("result", word, ["positive", "negative", "+", "-"])
            outcomes.append(_RESULTS[word])
    return outcomes


def _series(tests: list[Accuracy], results: list[bool]) -> list[tuple[Accuracy, bool | None]]:
    """Each test with its result. A lone test is repeated for each result."""
    if max(len(tests), len(results)) > _MOST_TESTS:
        raise DecibanError(
            f"That is more than {_MOST_TESTS} tests in a row. Bayes' rule itself has no limit."
        )
    if len(tests) == 1:
        return [(tests[0], result) for result in results] or [(tests[0], None)]
    if results and len(results) != len(tests):
        raise DecibanError(
            f"The {len(tests)} tests need a result each, but the results number {len(results)}."
        )
    return list(zip(tests, results or [True] * len(tests), strict=True))


def _prevalence(given: Typed | None, study: Counts | None) -> Fraction:
    if isinstance(given, str) and given.strip() == "1":
        raise DecibanError("The prevalence is 1, which means that everyone has it. Write 1% or 100%.")
    if given is not None:
        return as_decimal(as_probability(given, "The prevalence"))
    if not study:
        raise DecibanError("The prevalence is missing. Give the share of people like this one who have it.")
    return Fraction(study.ill, sum(study))


def _belief(prevalence: Number, series: Sequence[tuple[Accuracy, bool | None]], exact: bool) -> Belief:
    kind = Fraction if exact else float
    belief = Belief({CONDITION: kind(prevalence), NO_CONDITION: kind(1 - prevalence)})
    factors = []
    for count, (test, result) in enumerate(series, 1):
        name = f"{f'test {count} ' if len(series) > 1 else ''}{'negative' if result is False else 'positive'}"
        factors.append(Factor.of(name, [kind(chance) for chance in test.likelihoods(result is not False)]))
    try:
        if series[0][1] is None:  # either result may come, so each must be possible
            belief.with_factors([Factor.of("negative", series[0][0].likelihoods(False))])
        return belief.with_factors(factors).explain(CONDITION)
    except DecibanError:
        which = "one of the two results" if series[0][1] is None else "this result"
        raise DecibanError(
            f"With these numbers, {which} is impossible both with and without the condition. "
            "A prevalence, sensitivity or specificity of exactly 0 or 100% rules it out: check them."
        ) from None


def _crowd(prevalence: Number, series: Sequence[tuple[Accuracy, bool | None]]) -> int:
    """The first round number of people that leaves enough of them on both sides of the answer."""
    likelihoods = zip(*(test.likelihoods(result is not False) for test, result in series), strict=True)
    shares = [
        math.prod(side, start=prior)
        for prior, side in zip((prevalence, 1 - prevalence), likelihoods, strict=True)
    ]
    least = min(share for share in shares if share)
    return next((people for people in _PEOPLE if people * least >= _ENOUGH), _PEOPLE[-1])


def _as_float(value: Number) -> float:
    return math.inf if value > 1e308 else float(value)


def _stages(
    prevalence: Number, series: Sequence[tuple[Accuracy, bool | None]], people: int, exact: bool
) -> tuple[Stage, ...]:
    """Follow the crowd through the tests, keeping those whose results match."""
    ill, well = prevalence, 1 - prevalence
    crowd = round(people * ill), people - round(people * ill)
    stages = []
    for test, result in series:
        caught, missed = ill * test.sensitivity, ill * (1 - test.sensitivity)
        alarmed, cleared = well * (1 - test.specificity), well * test.specificity
        observed = test.observed
        figures = {
            "sensitivity": observed.sensitivity,
            "specificity": observed.specificity,
            "lr_positive": observed.ratio(True),
            "lr_negative": observed.ratio(False),
            "assumed_sensitivity": test.sensitivity,
            "assumed_specificity": test.specificity,
            "before": ill / (ill + well),
            "ppv": logs.ratio(caught, caught + alarmed),
            "npv": logs.ratio(cleared, cleared + missed),
            "after_negative": logs.ratio(missed, cleared + missed),
        }
        positives = round(crowd[0] * test.sensitivity), round(crowd[1] * (1 - test.specificity))
        counts = Counts(positives[0], crowd[0] - positives[0], positives[1], crowd[1] - positives[1])
        figures = figures if exact else {name: _as_float(value) for name, value in figures.items()}
        stages.append(Stage(**figures, result=result, frequencies=counts, study=test.study))
        ill, well = (missed, cleared) if result is False else (caught, alarmed)
        crowd = counts.having(result is not False)
    return tuple(stages)


def screen(
    prevalence: Typed | None = None,
    sensitivity: PerTest = None,
    specificity: PerTest = None,
    *,
    tp: PerTest = None,
    fn: PerTest = None,
    fp: PerTest = None,
    tn: PerTest = None,
    results: str | bool | Iterable[str | bool] | None = None,
    people: Typed | None = None,
    level: Typed = 0.95,
) -> Screening:
    """What a test's result says about a condition.

    Give the test's sensitivity and specificity, or a study's counts of true and false positives and
    negatives, which add credible intervals and, if no prevalence is given, supply the study's own.
    A study that saw no errors in n does not make a result certain: the chances allow for 1 in n + 2.
    Lists give several tests in a row, and `results` their outcomes, such as "+-": by default all positive.

    >>> answer = screen(prevalence=0.001, sensitivity=0.99, specificity=0.99)
    >>> round(answer.ppv, 4), answer.frequencies.having(True)
    (0.0902, (99, 999))
    >>> round(screen("0.1%", "99%", "99%", results="++").probability, 4)
    0.9075
    """
    rates = _in_step(sensitivity=sensitivity, specificity=specificity)
    tests = _tests(rates, _in_step(tp=tp, fn=fn, fp=fp, tn=tn))
    series = _series(tests, _results(results))
    study = tests[0].study
    share = _prevalence(prevalence, study)
    typed = [value for pair in rates for value in pair]
    exact = are_exact([prevalence, *typed])
    belief = _belief(share, series, exact)
    crowd = _crowd(share, series) if people is None else as_count(people, "The number of people")
    if not crowd:
        raise DecibanError("The number of people is 0. Give a round number, like 1000.")
    stages, coverage, intervals = _stages(share, series, crowd, exact), as_level(level), {}
    if study:
        from deciban.belief.study import study_intervals

        intervals = study_intervals(stages, None if prevalence is None else share, coverage)
    shown = share if exact else float(share)
    return Screening(shown, prevalence is None, crowd, stages, belief, coverage, intervals)
