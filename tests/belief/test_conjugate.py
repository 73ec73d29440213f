import json
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import integrate, stats

from deciban import DecibanError
from deciban.belief import Beta, Dirichlet, Gamma, Normal, rate

SHAPES = st.floats(-3, 8).map(lambda power: max(10**power, 1e-3))
VALUES = [4.1, 5.3, 3.8, 6.0, 4.9]


def exactly_above(a, b, c, d):
    """P(Beta(a, b) > Beta(c, d)) for whole shapes: a sum over the first one's binomial tail."""

    def beta(x, y):
        return Fraction(math.factorial(x - 1) * math.factorial(y - 1), math.factorial(x + y - 1))

    n = a + b - 1
    return sum(math.comb(n, k) * beta(c + k, d + n - k) for k in range(a)) / beta(c, d)


@given(*[st.integers(1, 60)] * 4)
def test_one_rate_above_another(a, b, c, d):
    assert Beta(a, b).probability_above(Beta(c, d)) == approx(float(exactly_above(a, b, c, d)), abs=1e-12)


@given(*[SHAPES] * 4)
def test_one_of_two_rates_is_the_higher_whatever_their_shapes(a, b, c, d):
    first, second = Beta(a, b), Beta(c, d)
    assert first.probability_above(second) + second.probability_above(first) == approx(1, abs=1e-7)
    assert first.probability_above(first) == approx(0.5, abs=1e-7)
    assert first.probability_above(Beta()) == approx(first.mean, abs=1e-7)


@pytest.mark.parametrize(
    ("prior", "data", "likelihood", "end"),
    [
        (Beta(2, 3), (7, 20), lambda p: stats.binom.pmf(7, 20, p), 1),
        (
            Gamma(2, 0.5),
            ([3, 0, 5], 2),
            lambda r: stats.poisson.pmf([3, 0, 5], 2 * r[:, None]).prod(axis=1),
            12,
        ),
    ],
)
def test_against_bayes_rule_on_a_grid(prior, data, likelihood, end):
    x = np.linspace(0, end, 20_001)
    joint = prior.distribution.pdf(x) * likelihood(x)
    below = integrate.cumulative_trapezoid(joint, x, initial=0)
    posterior = prior.update(*data)
    assert prior.log_marginal_likelihood(*data) == approx(math.log(below[-1]))
    assert posterior.interval(0.9) == approx(np.interp([0.05, 0.95], below / below[-1], x), rel=1e-5)
    assert posterior.mean == approx(np.average(x, weights=joint))
    assert posterior.probability_above(posterior.interval(0.9)[1]) == approx(0.05)
    assert posterior.predictive(4).logpmf(3) == approx(posterior.log_marginal_likelihood(3, 4))


def test_one_poisson_rate_above_another():
    first, second = Gamma().update(12, 3), Gamma().update(20, 7)
    x = np.linspace(0, 20, 4001)
    expected = np.trapezoid(first.distribution.pdf(x) * second.distribution.cdf(x), x)
    assert first.probability_above(second) == approx(expected)


def test_dirichlet_is_a_chain_of_predictions():
    prior = shares = Dirichlet({"a": 1, "b": 2, "c": 0.5})
    chance = 1
    for seen in "abab":
        chance *= shares.predictive()[seen]
        shares = shares.update([seen])
    assert shares == prior.update({"a": 2, "b": 2})
    assert prior.log_marginal_likelihood("abab") == approx(math.log(math.comb(4, 2) * chance))
    assert shares.interval()["b"] == approx(stats.beta(4, 3.5).interval(0.95))
    assert shares.distribution.mean() == approx(list(shares.mean.values()))


def test_the_reference_normal_gives_the_classical_intervals():
    learnt = Normal().update(VALUES[:1]).update([]).update(VALUES[1:])
    assert learnt.interval() == approx(tuple(stats.ttest_1samp(VALUES, 0).confidence_interval()))
    assert learnt.distribution.interval(0.95) == approx(learnt.interval())
    assert learnt.sd_interval() == approx(np.sqrt(5 * np.var(VALUES) / stats.chi2(4).ppf([0.975, 0.025])))
    assert Normal().update(np.add(VALUES, 1e9)).sd == approx(learnt.sd)


def test_normal_against_its_joint_t_distribution():
    prior = Normal(mean=3, sd=2, weight=0.5, degrees=4)
    joint = stats.multivariate_t([3] * 5, 4 * (np.eye(5) + 1 / 0.5), df=4)
    assert prior.log_marginal_likelihood(VALUES) == approx(joint.logpdf(VALUES))
    chain = sum(prior.update(VALUES[:at]).predictive().logpdf(VALUES[at]) for at in range(5))
    assert chain == approx(joint.logpdf(VALUES))


def test_a_guess_at_the_spread_is_no_guess_at_the_mean():
    assert Normal(sd=1).update(VALUES).mean == approx(np.mean(VALUES))


@pytest.mark.parametrize(
    ("prior", "shown"),
    [
        (Beta(8, 14), "36.4%"),
        (Gamma(), "Gamma(1, 0)"),
        (Gamma(6, 2), "1.101 to 5.834"),
        (Dirichlet("ab"), "2.5% to 97.5%"),
        (Normal(), "too little"),
        (Normal().update(VALUES), "4.82"),
    ],
)
def test_each_shows_itself(prior, shown):
    assert shown in str(prior)
    assert json.loads(json.dumps(prior.to_dict())) == prior.to_dict()


@pytest.mark.parametrize("counts", [((7, 20), (12, 25)), ((0, 10), (30, 10**6))])
def test_two_rates_against_simulation(counts):
    random = np.random.default_rng(0)
    first, second = (random.beta(hits + 1, trials - hits + 1, 400_000) for hits, trials in counts)
    comparison = rate(*counts).comparison
    assert comparison.probability_second_higher == approx((second > first).mean(), abs=0.002)
    assert comparison.difference_interval == approx(np.quantile(second - first, [0.025, 0.975]), abs=0.002)
    assert comparison.ratio_interval == approx(np.quantile(second / first, [0.025, 0.975]), rel=0.03)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Beta(0, 1), "alpha is 0"),
        (lambda: Beta().update(21, 20), "21 successes in 20"),
        (lambda: Gamma().interval(), "improper"),
        (lambda: Gamma().log_marginal_likelihood(3), "improper"),
        (lambda: Gamma().update(3, 0), "exposure is 0"),
        (lambda: Dirichlet("ab").update("abc"), "no category 'c'"),
        (lambda: Normal().update([1, 1]).interval(), "two values that differ"),
        (lambda: Normal().log_marginal_likelihood(VALUES), "improper"),
        (lambda: Normal().update([1, math.nan]), "Value 2 is nan"),
        (lambda: Normal(mean=5), "Give `sd`"),
        (lambda: rate("35%"), "both counts"),
        (lambda: rate("7.5/20"), "successes is 7.5"),
        (lambda: rate("7/20", prior="0.5"), "flat, jeffreys"),
    ],
)
def test_bad_input(attempt, message):
    with pytest.raises(DecibanError, match=message):
        attempt()


def test_a_series_is_read_as_counts_or_observations_or_refused():
    series, die = pytest.importorskip("pandas").Series, Dirichlet([1, 2, 3])
    throws = series([1] * 5 + [2])
    assert die.update(throws) == die.update(throws.value_counts()) == Dirichlet({1: 6, 2: 2, 3: 1})
    with pytest.raises(DecibanError, match="counts or observations"):
        die.update(series([1, 1, 2]).value_counts())
