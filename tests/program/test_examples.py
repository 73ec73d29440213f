import runpy

import numpy as np
import pytest
from scipy import stats

import deciban as db
from deciban.program import UntrustedWarning
from tests.program.models import EXAMPLES, assert_matches, example, fitted


def test_coin_follows_the_closed_form():
    posterior, truth = fitted("coin"), stats.beta(2 + 14, 2 + 6)
    assert posterior.method == "nuts"
    assert posterior.verdict.trusted
    assert posterior.draws["bias"].shape == (4, 1000)
    assert posterior.draws["bias"].dtype == np.float64
    assert_matches(posterior, "bias", truth.mean(), truth.std())
    assert stats.kstest(posterior.draws["bias"][:, ::5].ravel(), truth.cdf).pvalue > 0.001


def test_dentist_is_exact():
    posterior = fitted("dentist")
    assert posterior.method == "exact"
    assert isinstance(posterior["cavity"], db.Belief)
    assert posterior["cavity"][1] == pytest.approx(27 / 31, abs=1e-14)
    assert posterior.log_evidence == pytest.approx(np.log(0.124))
    assert posterior.summary()["cavity"].mean == pytest.approx(27 / 31)
    assert posterior.draws["cavity"].mean() == pytest.approx(27 / 31, abs=0.025)


def test_line_agrees_with_least_squares():
    line = stats.linregress(*example("line")[1].values())
    assert fitted("line").verdict.trusted
    assert_matches(fitted("line"), "slope", line.slope, line.stderr)
    assert_matches(fitted("line"), "intercept", line.intercept, line.intercept_stderr)


def test_logistic_regression_agrees_with_a_grid():
    data = example("logistic")[1]
    intercept, slope = np.meshgrid(np.linspace(-8, 1, 150), np.linspace(0, 2, 150))
    logits = intercept[..., None] + slope[..., None] * data["hours"]
    logs = (data["passed"] * logits - np.logaddexp(0, logits)).sum(-1) - intercept**2 / 50 - slope**2 / 8
    weights = np.exp(logs) / np.exp(logs).sum()
    mean = (weights * slope).sum()
    assert_matches(fitted("logistic"), "per_hour", mean, np.sqrt((weights * (slope - mean) ** 2).sum()))


def test_eight_schools():
    posterior = fitted("schools")
    assert posterior.verdict.trusted
    assert posterior.draws["theta"].shape == (4, 1000, 8)
    assert_matches(posterior, "mu", 4.41, 3.31)


def test_mixture_recovers_its_groups_and_labels():
    posterior, y = fitted("mixture"), example("mixture")[1]["y"]
    assert posterior.verdict.trusted
    np.testing.assert_allclose(posterior.draws["centres"].mean(axis=(0, 1)), [-2, 2], atol=0.3)
    centres, spread, share = (posterior.draws[name] for name in ("centres", "spread", "upper_share"))
    low, high = (stats.norm.pdf(y, centres[..., [group]], spread[..., None]) for group in (0, 1))
    chance = 1 / (1 + low * (1 - share[..., None]) / (high * share[..., None]))
    np.testing.assert_allclose(posterior.marginals["label"][:, 1], chance.mean(axis=(0, 1)), atol=0.04)
    assert posterior["label", int(y.argmax())].most_probable == 1


def test_neural_network_intervals_cover_held_out_points():
    with pytest.warns(UntrustedWarning, match="Pareto k"):
        y, low, high = runpy.run_path(str(EXAMPLES / "neural_network.py"))["held_out_intervals"]()
    assert 0.87 <= np.mean((low <= y) & (y <= high)) <= 0.93
    # The true noise gives a mean width of 0.99; a network that had learnt nothing would need 3.
    assert np.mean(high - low) < 1.15
