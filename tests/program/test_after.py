"""Predictions, comparison, sensitivity and export."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.contrib.control_flow import scan
from scipy import stats

import deciban as db
from deciban.program import compare
from tests.program.models import example, fitted


def normal_mean(y, centre, spread):
    """The prior is given as arrays, so that all fits share one compiled program."""
    mean = numpyro.sample("mean", dist.Normal(centre[0], spread[0]))
    numpyro.sample("y", dist.Normal(mean, 1), obs=y)


def fit_mean(centre, spread, y=None):
    y = np.random.default_rng(0).normal(3, 1, 30) if y is None else y
    return db.infer(normal_mean, y, jnp.array([centre], float), jnp.array([spread], float))


def test_predictions_for_new_inputs():
    posterior = fitted("line")
    rows = posterior.summary()
    predicted = posterior.predict(np.array([0.0, 10.0]))["y"]
    assert predicted.shape == (4000, 2)
    expected = rows["intercept"].mean + rows["slope"].mean * np.array([0, 10])
    np.testing.assert_allclose(predicted.mean(axis=0), expected, atol=0.06)
    assert predicted[:, 0].std() == pytest.approx(
        np.hypot(rows["noise"].mean, rows["intercept"].sd), rel=0.05
    )
    replicas = posterior.predictive(draws=50)()["y"]
    assert replicas.shape == (50, 50)
    assert replicas.std(axis=0).min() > 0.2


def test_known_groups_keep_their_effects_and_new_ones_get_their_own():
    posterior = fitted("schools")
    sigma = example("schools")[1]["sigma"]
    np.testing.assert_array_equal(posterior.predict(sigma)["theta"], posterior.predict()["theta"])
    more = posterior.predictive(keep="z")(np.ones(9))["z"]
    np.testing.assert_array_equal(more[:, :8], posterior.draws["z"].reshape(-1, 8))
    known = posterior.predictive(keep="z")(np.full(8, 1e-6))
    np.testing.assert_allclose(known["y"], posterior.draws["theta"].reshape(-1, 8), atol=1e-4)
    for new in (
        posterior.predict(np.ones(3)),
        posterior.predict(np.ones(8)),
        posterior.predictive(fresh="z")(),
    ):
        assert new["z"].std() == pytest.approx(1, abs=0.03)
        np.testing.assert_allclose(new["theta"].mean(axis=0), posterior.draws["mu"].mean(), atol=0.4)


def test_a_forecast_continues_a_scan():
    def walk(y, future=0):
        def step(level, _):
            level = numpyro.sample("level", dist.Normal(level, 1))
            return level, level

        _, levels = scan(step, 0.0, None, length=len(y) + future)
        numpyro.sample("y", dist.Normal(levels[: len(y)], 0.1), obs=y)

    y = np.array([1.0, 2.0, 3.0])
    levels = db.infer(walk, y).predict(y, future=4)["level"]
    np.testing.assert_allclose(levels.mean(axis=0), [1, 2, 3, 3, 3, 3, 3], atol=0.15)
    assert levels[:, -1].std() == pytest.approx(2, rel=0.05)


def test_prior_predictive_ignores_the_observations():
    model, data = example("coin")
    prior = db.Inference().prior(model, **data)
    assert prior["heads"].std() == pytest.approx(stats.betabinom(20, 2, 2).std(), rel=0.05)
    assert prior["bias"].mean() == pytest.approx(0.5, abs=0.02)


def test_loo_matches_refitting_in_closed_form():
    posterior = fit_mean(0, 10)
    y = posterior.observed["y"]
    precision = len(y) - 1 + 1 / 100
    exact = stats.norm.logpdf(y, (y.sum() - y) / precision, np.sqrt(1 + 1 / precision))
    loo = posterior.loo()
    np.testing.assert_allclose(loo.pointwise, exact, atol=0.03)
    assert loo.trusted
    assert 0.4 < loo.p_loo < 1.3


def test_loo_sums_discrete_variables_out():
    posterior, y = fitted("mixture"), example("mixture")[1]["y"]
    centres, spread, share = (posterior.draws[name][0, 0] for name in ("centres", "spread", "upper_share"))
    expected = np.log(stats.norm.pdf(y[:, None], centres, spread) @ [1 - share, share])
    np.testing.assert_allclose(posterior.log_likelihood()["y"][0, 0], expected, rtol=1e-9)
    # P(toothache | catch) and P(catch | toothache)
    np.testing.assert_allclose(np.exp(fitted("dentist").loo().pointwise), [0.124 / 0.34, 0.124 / 0.2])


def test_loo_names_an_observation_that_it_cannot_leave_out():
    assert "y[29]" in fit_mean(0, 10, np.append(np.zeros(29), 60.0)).loo().unreliable


def test_comparison():
    open_minded = fit_mean(0, 10)
    comparison = compare(stubborn=fit_mean(0, 0.1), open_minded=open_minded)
    assert (comparison.best, comparison.is_clear) == ("open_minded", True)
    assert "open_minded predicts best." in str(comparison)
    assert not compare({"a": open_minded, "b": fit_mean(1, 10)}).is_clear
    with pytest.raises(db.DecibanError, match="different observations"):
        compare(a=open_minded, b=fit_mean(0, 10, np.zeros(30)))


def test_sensitivity_names_what_the_prior_drives():
    assert fit_mean(0, 10).sensitivity().prior_driven == []
    conflict = fit_mean(0, 0.3).sensitivity()
    assert conflict.prior_driven == ["mean"]
    assert conflict.influences["mean"].diagnosis == "prior and data may conflict"
    assert conflict.influences["mean"].driver == "mean"
    assert fit_mean(3, 0.01).sensitivity().influences["mean"].diagnosis == "the prior outweighs the data"


def test_table_of_draws():
    table, draws = fitted("schools").to_table(), fitted("schools").draws
    assert table.shape == (4000, 2 + 18)
    assert (
        table.row(1002, named=True).items()
        >= {"chain": 1, "draw": 2, "theta[3]": draws["theta"][1, 2, 3]}.items()
    )


def test_export_to_arviz():
    import arviz_stats

    tree = fitted("schools").to_arviz(predictive=True)
    assert tree.posterior["z"].dims == ("chain", "draw", "schools")
    assert tree.posterior_predictive["y"].shape == (4, 1000, 8)
    assert float(arviz_stats.loo(tree).elpd) == pytest.approx(fitted("schools").loo().elpd, abs=0.1)


def test_unknown_names():
    with pytest.raises(db.DecibanError, match="Did you mean 'slope'"):
        fitted("line").summary("slop")
    with pytest.raises(db.DecibanError, match=r"draws\['slope'\]"):
        fitted("line")["slope"]
    with pytest.raises(db.DecibanError, match=r"posterior\['label', 0\]"):
        fitted("mixture")["label"]
