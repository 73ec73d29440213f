import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.special import betaincinv

from deciban import DecibanError, screen

CHANCES = st.fractions(Fraction(1, 1000), Fraction(999, 1000), max_denominator=1000)
STUDIES = st.tuples(*[st.integers(0, 3)] * 4).filter(
    lambda cells: all(map(any, (cells[:2], cells[2:], cells[::2], cells[1::2])))
)


def test_textbook():
    answer = screen(prevalence=0.001, sensitivity=0.99, specificity=0.99)
    assert (answer.ppv, answer.lr_positive) == (99 / 1098, 99)
    assert (answer.people, answer.frequencies) == (100_000, (99, 1, 999, 98_901))
    assert screen(Fraction(1, 1000), Fraction(99, 100), Fraction(99, 100)).ppv == Fraction(99, 1098)


def test_ten_of_ten_proves_little():
    answer = screen(tp=9, fn=1, fp=0, tn=10)
    assert (answer.lr_positive, answer.lr_negative) == (math.inf, 0.1)
    assert answer.intervals["specificity"] == approx((0.025 ** (1 / 11), 1), rel=1e-4)
    assert "10 of 10 does not prove a specificity of 100%" in str(answer)
    assert "the study's own prevalence" in str(answer)


def test_an_empty_cell_gives_the_posterior_mean_and_no_certainty():
    answer = screen(Fraction(1, 100), tp=9, fn=1, fp=0, tn=10)
    assert answer.ppv == answer.belief["condition"] == 9 / (9 + 990 * Fraction(1, 12))
    assert answer.frequencies.having(True) == (900, 8250)
    assert screen(Fraction(1, 2), tp=20, fn=0, fp=5, tn=5).npv == Fraction(11, 12)


@given(STUDIES)
@settings(max_examples=20, deadline=None, derandomize=True)
def test_no_study_makes_results_certain_or_impossible(cells):
    answer = screen(0.1, **dict(zip(("tp", "fn", "fp", "tn"), cells, strict=True)), results="+-")
    low, high = answer.intervals["probability"]
    assert 0 < low <= answer.probability <= high < 1
    assert answer.belief["condition"] == approx(answer.probability)


def test_fewer_false_positives_always_mean_a_better_test():
    chances = [screen(0.01, tp=9, fn=1, fp=fp, tn=3 - fp).ppv for fp in range(4)]
    assert chances == sorted(set(chances), reverse=True)


def test_a_balanced_study_does_not_set_the_prevalence():
    answer = screen("1%", tp=45, fn=5, fp=5, tn=45)
    assert answer.ppv == approx(1 / 12)
    assert "1%, the prevalence that you gave" in str(answer)


@given(CHANCES, st.lists(st.tuples(CHANCES, CHANCES, st.booleans()), min_size=1, max_size=4))
def test_a_row_of_tests_is_one_test_after_another(prevalence, tests):
    sensitivities, specificities, results = zip(*tests, strict=True)
    answer = screen(prevalence, sensitivities, specificities, results=results)
    chance, crowd = prevalence, answer.people
    for (sensitivity, specificity, positive), stage in zip(tests, answer.stages, strict=True):
        ill, well = (sensitivity, 1 - specificity) if positive else (1 - sensitivity, specificity)
        chance = chance * ill / (chance * ill + (1 - chance) * well)
        assert (stage.after, sum(stage.frequencies)) == (chance, crowd)
        crowd = sum(stage.frequencies.having(positive))
    assert answer.probability == answer.belief["condition"] == chance
    assert ("independent" in str(answer)) == (len(tests) > 1)


def test_a_rare_condition_gets_a_larger_crowd():
    answer = screen("1 in 1,000,000", 0.9, 0.99)
    assert (answer.people, answer.frequencies.true_positives) == (100_000_000, 90)


@pytest.mark.parametrize("cells", [(45, 5, 7, 80), (3, 1, 2, 2), (90_000, 10, 1, 10**6)])
def test_with_the_studys_prevalence_the_intervals_are_betas(cells):
    tp, fn, fp, tn = cells
    intervals = screen(tp=tp, fn=fn, fp=fp, tn=tn, level="90%").intervals
    for name, (hits, misses) in {
        "ppv": (tp, fp),
        "after_negative": (fn, tn),
        "sensitivity": (tp, fn),
    }.items():
        assert intervals[name] == approx(betaincinv(hits + 1, misses + 1, [0.05, 0.95]), rel=1e-3)


def test_intervals_against_simulation_where_a_repeated_test_shares_its_accuracy():
    random = np.random.default_rng(0)
    sensitivity, alarm = random.beta(19, 3, 400_000), random.beta(5, 37, 400_000)
    odds = 0.02 / 0.98 * (sensitivity / alarm) ** 2 * (1 - sensitivity) / (1 - alarm)
    intervals = screen(0.02, tp=18, fn=2, fp=4, tn=36, results="+ + -").intervals
    assert intervals["probability"] == approx(np.quantile(odds / (1 + odds), [0.025, 0.975]), rel=0.015)
    assert intervals["lr_positive"] == approx(np.quantile(sensitivity / alarm, [0.025, 0.975]), rel=0.01)


def test_a_result_that_cannot_follow_is_marked():
    answer = screen(0.1, 1, 1, results="++")
    assert answer.probability == 1 and math.isnan(answer.npv)
    assert "cannot occur" in str(answer)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prevalence": None}, "prevalence is missing"),
        ({"sensitivity": 99}, "sensitivity is 99.*99%"),
        ({"prevalence": "1"}, "Write 1% or 100%"),
        ({"prevalence": "1:700"}, "odds or a share.*1/700"),
        ({"specificity": None}, "Give specificity too"),
        ({"specificity": [0.9, 0.8]}, "1 for sensitivity, 2 for specificity"),
        ({"tp": 1, "fn": 1, "fp": 1, "tn": 1}, "either"),
        ({"sensitivity": None, "specificity": None, "tp": 0, "fn": 0, "fp": 1, "tn": 1}, "nobody with the"),
        ({"sensitivity": None, "specificity": None, "tp": 0, "fn": 5, "fp": 0, "tn": 9}, "tested positive"),
        ({"prevalence": np.array([0.1, 0.2])}, "not a number"),
        ({"prevalence": 0, "specificity": 1}, "impossible"),
        ({"sensitivity": 1, "specificity": 1, "results": "+-"}, "impossible"),
        ({"results": "postive"}, "Did you mean 'positive'"),
        ({"results": "+" * 21}, "more than 20"),
        ({"sensitivity": [0.9, 0.8], "specificity": [0.9, 0.8], "results": "+"}, "a result each"),
        ({"people": 0}, "people is 0"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(DecibanError, match=message):
        screen(**{"prevalence": 0.1, "sensitivity": 0.9, "specificity": 0.9} | options)
