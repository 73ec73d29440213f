"""Tables, exact inference and summing out, against the full joint table."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpyro.contrib.control_flow import scan
from numpyro.infer.util import log_density
from scipy.special import logsumexp

import deciban as db
from deciban.program.density import Density
from deciban.program.model import Model
from deciban.program.runtime import float64
from tests.program.models import assert_matches

MOVES = np.array([[0.8, 0.2], [0.3, 0.7]])
SIGNAL = np.array([0.3, 1.4, -0.2, 0.9, 1.1])


def scanned_chain(reverse=False):
    def step(previous, y):
        state = numpyro.sample("z", dist.Categorical(jnp.asarray(MOVES)[previous]))
        numpyro.sample("y", dist.Normal(state, 0.7), obs=y)
        return state, None

    scan(step, 0, SIGNAL, reverse=reverse)


def reversed_chain():
    """NumPyro substitutes into a reversed scan in the wrong order, so the twin is written as a loop."""
    states, previous = numpyro.sample("z", dist.Bernoulli(0.5).expand([5]).mask(False)), 0
    for time in reversed(range(5)):
        numpyro.factor(f"move{time}", jnp.log(jnp.asarray(MOVES)[previous, states[time]]))
        previous = states[time]
    numpyro.sample("y", dist.Normal(states, 0.7), obs=SIGNAL)


def long_memory():
    def step(total, y):
        total += numpyro.sample("z", dist.Bernoulli(0.3))
        numpyro.sample("y", dist.Normal(total, 0.7), obs=y)
        return total, None

    scan(step, 0, SIGNAL)


def nested_plates():
    regime = numpyro.sample("regime", dist.DiscreteUniform(1, 3))
    with numpyro.plate("groups", 2, dim=-2):
        kind = numpyro.sample("kind", dist.Binomial(2, 1 / (1 + regime)))
        with numpyro.plate("rows", 2, dim=-1):
            odd = numpyro.sample("odd", dist.Bernoulli(logits=kind - 1.0))
            numpyro.sample("y", dist.Normal(kind + 2 * odd, 1), obs=SIGNAL[:4].reshape(2, 2))


def broken_plate():
    with numpyro.plate("rows", 5):
        z = numpyro.sample("z", dist.Bernoulli(0.4))
        numpyro.sample("y", dist.Normal(jnp.roll(z, 1) + z, 1), obs=SIGNAL)


def indexed_and_masked():
    z = numpyro.sample("z", dist.Bernoulli(np.array([0.2, 0.5, 0.7])))
    with numpyro.handlers.mask(mask=SIGNAL > 0):
        numpyro.sample("y", dist.Normal(z[np.array([0, 2, 2, 1, 0])], 1), obs=SIGNAL)
    numpyro.factor("at_least_one", jnp.log(z.max().astype(float)))


def brute_force(model, sites):
    """The log evidence and each site's marginals, from NumPyro's density of every joint state."""
    grids = [list(itertools.product(site.states, repeat=site.size)) for site in sites]
    worlds = {
        site.name: np.array(column).reshape(-1, *site.shape)
        for site, column in zip(sites, zip(*itertools.product(*grids), strict=True), strict=True)
    }
    with float64():
        logs = np.asarray(jax.jit(jax.vmap(lambda world: log_density(model, (), {}, world)[0]))(worlds))
    weights = np.exp(logs - logsumexp(logs))
    marginals = {
        site.name: np.tensordot(weights, worlds[site.name][..., None] == np.array(site.states), 1)
        for site in sites
    }
    return logsumexp(logs), marginals


def assert_exact(model, twin=None):
    posterior = db.Inference(draws=20).run(model)
    density = posterior._density
    log_evidence, marginals = brute_force(twin or model, density.model.having("discrete"))
    assert posterior.log_evidence == pytest.approx(log_evidence, abs=1e-10)
    for name, expected in marginals.items():
        np.testing.assert_allclose(posterior.marginals[name], expected, atol=1e-10)
    tables = density.factors.tables(density.factors.probed)
    with float64():
        assert float(jax.jit(density.elimination.log_total)(tables)) == pytest.approx(log_evidence, abs=1e-10)


@pytest.mark.parametrize(
    "model", [scanned_chain, long_memory, nested_plates, broken_plate, indexed_and_masked]
)
def test_structures_match_the_joint_table(model):
    assert_exact(model)


def test_reversed_scan():
    assert_exact(lambda: scanned_chain(reverse=True), twin=reversed_chain)


@settings(max_examples=4)
@given(st.integers(0, 10**6))
def test_random_networks_match_the_joint_table(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(2, 4, 6)
    parents = [random.permutation(node)[:3] for node in range(6)]
    tables = [random.dirichlet(np.ones(sizes[node]), tuple(sizes[parents[node]])) for node in range(6)]

    def network():
        values = []
        for node, table in enumerate(tables):
            chances = jnp.asarray(table)[tuple(values[parent] for parent in parents[node])]
            values.append(numpyro.sample(f"v{node}", dist.Categorical(chances), obs=1 if node == 5 else None))

    assert_exact(network)


def test_naive_bayes_over_many_effects_is_one_plate():
    random = np.random.default_rng(0)
    rates, effects = random.uniform(0.45, 0.55, (3, 3000)), random.integers(2, size=3000)

    def model(rates, effects):
        cause = numpyro.sample("cause", dist.Categorical(np.full(3, 1 / 3)))
        with numpyro.plate("effects", len(effects)):
            numpyro.sample("effect", dist.Bernoulli(rates[cause]), obs=effects)

    logs = np.log(np.where(effects, rates, 1 - rates)).sum(axis=1) - np.log(3)
    posterior = db.infer(model, rates, effects)
    assert posterior.log_evidence == pytest.approx(logsumexp(logs))
    assert list(posterior["cause"].values()) == pytest.approx(np.exp(logs - logsumexp(logs)))


def test_chain_of_200_variables():
    moves = np.array([[0.999, 0.001], [0.002, 0.998]])

    def chain():
        state = numpyro.sample("x0", dist.Categorical(np.array([0.5, 0.5])))
        for link in range(1, 200):
            state = numpyro.sample(
                f"x{link}", dist.Categorical(jnp.asarray(moves)[state]), obs=1 if link == 199 else None
            )

    joint = np.linalg.matrix_power(moves, 199)[:, 1]
    assert db.infer(chain)["x0"][1] == pytest.approx(joint[1] / joint.sum())


def test_hidden_markov_states_are_summed_out_and_recovered():
    random = np.random.default_rng(1)
    states = np.repeat([0, 1, 0, 1, 1], 5)
    y = random.normal(2.0 * states, 1)

    def model(y):
        shift = numpyro.sample("shift", dist.Normal(2, 1))

        def step(previous, y):
            state = numpyro.sample("z", dist.Categorical(jnp.asarray(MOVES)[previous]))
            numpyro.sample("y", dist.Normal(shift * state, 1), obs=y)
            return state, None

        scan(step, 0, y)

    grid = np.linspace(-3, 6, 400)
    emissions = np.exp(-0.5 * (y[:, None, None] - grid[:, None] * [0, 1]) ** 2)
    forward, backward = [MOVES[0] * emissions[0]], [np.ones((400, 2))]
    for time in range(1, len(y)):
        forward.append(forward[-1] @ MOVES * emissions[time])
        backward.insert(0, (backward[0] * emissions[-time]) @ MOVES.T)
    joint = np.array(forward) * np.array(backward) * np.exp(-0.5 * (grid[:, None] - 2) ** 2)
    joint /= joint[0].sum()
    weights = joint[0].sum(axis=1)

    posterior = db.infer(model, y)
    assert_matches(posterior, "shift", weights @ grid, np.sqrt(weights @ (grid - weights @ grid) ** 2))
    np.testing.assert_allclose(posterior.marginals["z"], joint.sum(axis=1), atol=0.04)


def test_a_long_mixture_takes_one_run_for_each_component():
    def model(y):
        with numpyro.plate("rows", len(y)):
            numpyro.sample("y", dist.Normal(numpyro.sample("z", dist.Categorical(np.ones(3) / 3)), 1), obs=y)

    assert len(Density(Model(model, (np.zeros(5000),), {})).factors.runs) == 3
