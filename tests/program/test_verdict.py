"""An answer is right, or it says that it is not."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import deciban as db
from deciban.program import UntrustedWarning
from deciban.program.diagnostics import Run, judge
from deciban.program.mixing import energy_fraction, mixing_of
from tests.program.models import example, failed, quietly


@given(st.integers(0, 10**6), st.integers(2, 4), st.integers(50, 300), st.floats(-0.7, 0.95), st.booleans())
def test_diagnostics_are_those_of_arviz(seed, chains, half, memory, has_ties):
    draws = lfilter([1], [1, -memory], np.random.default_rng(seed).standard_t(4, (2, chains, 2 * half)))
    draws = draws.round() if has_ties else draws
    ours = mixing_of(np.moveaxis(draws, 0, -1))
    np.testing.assert_allclose(ours.rhat, array_stats.rhat(draws), rtol=1e-6)
    np.testing.assert_allclose(ours.ess_bulk, array_stats.ess(draws), rtol=1e-6)
    np.testing.assert_allclose(ours.ess_tail, array_stats.ess(draws, method="tail", prob=0.05), rtol=1e-6)
    np.testing.assert_allclose(energy_fraction(draws[0]), array_stats.bfmi(draws[0]))


def two_modes(centres):
    x = numpyro.sample("x", dist.ImproperUniform(dist.constraints.real, (), ()))
    numpyro.factor("modes", jnp.logaddexp(*dist.Normal(centres, 1).log_prob(x)))


@pytest.mark.parametrize("centres", [(-10, 10), (0, 25), (-40, -5)])
def test_far_apart_modes_are_never_trusted(centres):
    for seed in range(3):
        with pytest.warns(UntrustedWarning, match="mode"):
            posterior = db.Inference(seed=seed).run(two_modes, np.array(centres, float))
        assert not posterior.verdict.trusted
        assert posterior.verdict.problems[0].variable == "x"


def centred_schools(sigma, y):
    mu, tau = numpyro.sample("mu", dist.Normal(0, 5)), numpyro.sample("tau", dist.HalfCauchy(5))
    with numpyro.plate("schools", len(sigma)):
        numpyro.sample("y", dist.Normal(numpyro.sample("theta", dist.Normal(mu, tau)), sigma), obs=y)


def test_centred_schools_are_right_or_not_trusted():
    for seed in range(4, 8):
        posterior = quietly(db.Inference(seed=seed), centred_schools, **example("schools")[1])
        assert posterior.verdict.repairs
        assert posterior.verdict.trusted or "mean + spread * z" in str(posterior.verdict)
        tau = posterior.summary()["tau"]
        assert not posterior.verdict.trusted or abs(tau.mean - 3.6) < 5 * 3.2 / np.sqrt(tau.ess_bulk)


def test_divergences_name_the_variable_and_the_cure():
    posterior = quietly(db.Inference(repairs=0, target_accept=0.5), centred_schools, **example("schools")[1])
    (problem,) = (problem for problem in posterior.verdict.problems if problem.check == "divergences")
    assert problem.variable == "tau"
    assert "mean + spread * z" in problem.cure
    assert posterior.verdict.divergences == posterior.sample_stats["diverging"].sum() > 16
    assert "NOT TRUSTED" in str(posterior)


def test_a_fixed_diagonal_raises_no_alarm():
    def model():
        root = numpyro.sample("root", dist.LKJCholesky(3, 2.0))
        numpyro.deterministic("correlation", root @ root.T)

    posterior = db.infer(model)
    assert posterior.verdict.trusted
    assert np.isnan(posterior.summary()["correlation[2,2]"].rhat)
    assert posterior.summary()["correlation[0,1]"].sd == pytest.approx(6**-0.5, rel=0.05)
    assert "Nothing was observed" in str(posterior)


def test_a_stuck_parameter_does():
    positions = np.random.default_rng(0).normal(size=(4, 1000, 2))
    positions[..., 1] = 0.5
    mixing = {"free": mixing_of(positions[..., 0]), "stuck": mixing_of(positions[..., 1])}
    (problem,) = judge(Run(positions, positions[..., 0]), mixing, ["free", "stuck"]).problems
    assert (problem.check, problem.variable) == ("stuck", "stuck")


def test_an_improper_posterior_is_not_trusted():
    def model():
        logit = numpyro.sample("logit", dist.ImproperUniform(dist.constraints.real, (), ()))
        numpyro.sample("y", dist.Bernoulli(logits=logit), obs=np.ones(5))

    assert not quietly(db.Inference(draws=200, max_depth=6), model).verdict.trusted


def test_too_few_draws_are_made_up_for_within_the_budget():
    model, data = example("schools")
    short = quietly(db.Inference(max_depth=1, repairs=0), model, **data)
    assert "ess" in failed(short)
    assert "depth limit" in short.verdict.notes[0]
    mended = quietly(db.Inference(max_depth=2, draws=300), model, **data)
    assert mended.verdict.trusted
    assert mended.draws["mu"].shape == (4, 300)
    assert 1200 < mended.verdict.transitions <= 16 * 1200
