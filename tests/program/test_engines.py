import subprocess
import sys
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpyro.contrib.control_flow import scan
from numpyro.infer.reparam import LocScaleReparam
from numpyro.infer.util import potential_energy
from scipy import stats

import deciban as db
from benchmarks import program_data, program_models
from benchmarks.programs import calibration_p_values
from deciban.program.density import Density
from deciban.program.graph import Graph
from deciban.program.inlined import STAND_INS
from deciban.program.model import Model
from deciban.program.regression import fast_log_density
from deciban.program.runtime import float64, tracing
from tests.program.models import assert_matches, example, failed, fitted, quietly

COVARIANCE = np.array([[1e4, 95.0], [95.0, 1.0]])


def slanted():
    numpyro.sample("x", dist.MultivariateNormal(np.array([3000.0, -2.0]), COVARIANCE))


@pytest.mark.parametrize("name", program_data.REFERENCED)
def test_reference_posteriors(name, data):
    posterior = db.infer(getattr(program_models, name), **program_data.load(name))
    assert posterior.verdict.trusted
    assert program_data.worst_error(name, posterior.draws) < 5


def test_simulation_based_calibration():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert min(calibration_p_values(20, bins=4)) > 0.0005


def test_a_wide_normal_with_a_few_strong_correlations():
    random = np.random.default_rng(0)
    scales, factor = np.exp(random.normal(0, 2, 100)), 3 * random.normal(size=(100, 2))

    def model():
        numpyro.sample("x", dist.LowRankMultivariateNormal(scales, scales[:, None] * factor, scales**2))

    posterior = db.infer(model)
    assert posterior.verdict.trusted
    assert posterior.verdict.ess_bulk > 2000
    assert_matches(posterior, "x", scales, scales * np.sqrt(1 + (factor**2).sum(axis=1)))


@pytest.mark.parametrize("method", ["hmc", "metropolis", "fullrank"])
def test_other_engines_find_a_slanted_normal(method):
    posterior = db.Inference(method=method).run(slanted)
    assert (posterior.method, posterior.verdict.trusted) == (method, True)
    assert_matches(posterior, "x", [3000, -2], [100, 1])


def test_mean_field_owns_up_to_a_correlation():
    posterior = quietly(db.Inference(method="meanfield"), slanted)
    assert failed(posterior) == {"pareto_k"}
    assert "fullrank" in posterior.verdict.problems[0].cure


def subsampled(y):
    mean = numpyro.sample("mean", dist.Normal(0, 10))
    with numpyro.plate("rows", len(y), subsample_size=100) as rows:
        numpyro.sample("y", dist.Normal(mean, 1), obs=y[rows])


def test_a_model_that_subsamples_is_fitted_by_minibatch():
    y = np.random.default_rng(0).normal(4, 1, 2000)
    for method in ("auto", "nuts"):
        posterior = db.Inference(method=method).run(subsampled, y)
        assert (posterior.method, posterior.verdict.trusted) == (method.replace("auto", "meanfield"), True)
        assert_matches(posterior, "mean", y.mean(), 2000**-0.5)
    hurried = quietly(db.Inference(steps=20), subsampled, y)
    assert failed(hurried) == {"convergence"}
    assert "more steps" in hurried.verdict.problems[0].cure


def kitchen_sink():
    weights = numpyro.sample("weights", dist.Dirichlet(np.ones(3)), sample_shape=(2,))
    upper = numpyro.sample("upper", dist.Gamma(2, 1))
    inner = numpyro.sample("inner", dist.Uniform(0, upper))
    with numpyro.handlers.reparam(config={"shifted": LocScaleReparam(0)}), numpyro.plate("groups", 2):
        shifted = numpyro.sample("shifted", dist.Normal(inner, upper))

    def step(level, y):
        level = numpyro.sample("level", dist.LogNormal(jnp.log(level), 0.5))
        numpyro.sample("y", dist.Normal(level, 1), obs=y)
        return level, None

    scan(step, upper, np.array([1.0, 2.0, 0.5]))
    with numpyro.handlers.scale(scale=2.0):
        numpyro.sample("doubled", dist.Normal(shifted.sum() + weights[1, 0], 1), obs=0.3)
    x = np.linspace(0, 1, 80)
    mean = shifted[(x > 0.5).astype(int)] + jax.nn.softplus(inner) * x - np.c_[x, x**2] @ weights[:, 0] / 3
    numpyro.sample("linear", dist.Normal(mean, upper), obs=np.sin(x))
    numpyro.sample("curved", dist.Normal(jnp.exp(inner * x), upper), obs=np.cos(x))


def test_the_density_and_its_gradient_are_numpyros():
    density = Density(Model(kitchen_sink, (), {}))
    fast = fast_log_density(density)

    def theirs(position):
        shapes = {name: density.model.sites[name].free_shape for name in density.spans}
        free = {name: position[span].reshape(shapes[name]) for name, span in density.spans.items()}
        return -potential_energy(kitchen_sink, (), {}, free)

    position = np.random.default_rng(0).normal(size=density.size)
    with tracing():
        ours, expected = (jax.jit(jax.value_and_grad(function))(position) for function in (fast, theirs))
        graph = Graph(fast, position)
    np.testing.assert_allclose(np.hstack(ours), np.hstack(expected), rtol=1e-10)
    # Only the curved likelihood still passes over its rows.
    assert (
        sum(
            step.primitive.name == "reduce_sum" and graph.size(step.inputs[0]) == 80
            for step in graph.operations
        )
        == 1
    )


def test_sparse_statistics_of_grouped_rows_give_the_same_density():
    random = np.random.default_rng(0)
    group, x, y = random.integers(60, size=600), random.normal(size=600), random.normal(1e6, 1, 600)

    def model():
        effects = numpyro.sample("effects", dist.Normal().expand([2, 61]))
        slope, noise = numpyro.sample("slope", dist.Normal()), numpyro.sample("noise", dist.HalfNormal())
        a, b = effects
        numpyro.sample("y", dist.Normal(1e6 + a[group] + (b[group] + slope) * x, noise), obs=y)

    density = Density(Model(model, (), {}))
    position, fast = random.normal(size=density.size), fast_log_density(density)
    with tracing():
        ours, plain = (jax.jit(jax.value_and_grad(one))(position) for one in (fast, density.log_density))
        graph = Graph(fast, position)
    np.testing.assert_allclose(np.hstack(ours), np.hstack(plain), rtol=1e-6, atol=1e-6)
    assert 600 not in map(graph.size, graph.varying())


def test_stand_ins_equal_what_they_replace():
    random = np.random.default_rng(0)
    edges = [0, -1, np.inf, np.nan, 1, 1 + 1e-15, 1e-300, 1e300, -0.5, 1e-20, -2]
    numbers = np.concatenate([edges, np.exp(random.normal(0, 20, 200))])
    root, places = random.normal(size=(5, 5)), random.integers(-7, 7, 90)

    def everything(numbers, root, vector):
        lower = jnp.linalg.cholesky(root @ root.T)
        solves = [
            jax.lax.linalg.triangular_solve(root, lower, left_side=left, lower=low, transpose_a=turned)
            for left, low, turned in np.ndindex(2, 2, 2)
        ]
        gathered = jax.grad(lambda vector: jnp.sum(jnp.sin(vector[places])))(vector)
        return (
            jnp.log(numbers),
            jnp.log1p(numbers),
            jnp.sum(numbers[11:] / vector[0]),
            lower,
            solves,
            gathered,
        )

    arguments = numbers, root, random.normal(size=7)
    with float64():
        graph = Graph(everything, *arguments)
        results = [
            jax.jit(function)(*arguments) for function in (graph.bind(graph.data, STAND_INS), everything)
        ]
    for ours, expected in zip(*map(jax.tree.leaves, results), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-11, atol=1e-300)


def test_a_support_that_depends_on_a_parameter():
    def model(y):
        numpyro.sample("y", dist.Uniform(0, numpyro.sample("top", dist.Pareto(1.0, 1.0))), obs=y)

    posterior = quietly(db.Inference(repairs=0), model, [20.0, 35.0, 50.0])
    assert posterior.draws["top"].min() >= 50


def test_missing_observations_can_be_imputed():
    def model(y):
        mean = numpyro.sample("mean", dist.Normal(0, 1))
        with numpyro.plate("rows", len(y)):
            numpyro.sample("y", dist.Normal(mean, 1), obs=y, obs_mask=~np.isnan(y))

    posterior = db.infer(model, np.array([3.0, np.nan, 3.0]))
    assert posterior.verdict.trusted
    assert_matches(posterior, "mean", 2, 3**-0.5)
    assert posterior.summary()["y[1]"].sd == pytest.approx((4 / 3) ** 0.5, rel=0.1)


def test_a_seed_fixes_the_draws_whatever_the_threads_and_containers(monkeypatch):
    model, data = example("line")
    monkeypatch.setenv("DECIBAN_THREADS", "1")
    stages = []
    again = db.Inference(progress=lambda stage, share: stages.append(stage)).run(
        model, data["x"].tolist(), pd.Series(data["y"])
    )
    np.testing.assert_array_equal(again.draws["slope"], fitted("line").draws["slope"])
    assert list(dict.fromkeys(stages)) == ["Compiling", "Warming up", "Sampling", "Checking"]
    other = db.Inference(seed=1, chains=1).run(model, **data)
    assert stats.ks_2samp(other.draws["slope"][0], again.draws["slope"][0]).pvalue > 1e-4
    assert other.draws["slope"][0, 0] != again.draws["slope"][0, 0]


def test_global_settings_are_left_alone():
    script = """
import os, jax, numpyro, numpyro.distributions as dist
numpyro.enable_validation(False)
state = lambda: (dict(jax.config.values), os.environ.get("XLA_FLAGS"), dist.Distribution._validate_args)
before = state()
import deciban as db
db.infer(lambda: numpyro.sample("x", dist.Normal())).predict()
assert state() == before and jax.numpy.ones(1).dtype == "float32"
"""
    subprocess.run([sys.executable, "-c", script], check=True)
