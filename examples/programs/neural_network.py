"""A Bayesian neural network, fitted by minibatch to 100,000 simulated rows. Run this file with Python.

A normal approximation to a network's weights fails the Pareto k check, and deciban says so. Its predictions
can be tested directly, on rows that it has not seen.
"""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

import deciban as db


def model(x, y=None, hidden=16):
    first = numpyro.sample("first", dist.Normal(0, 1).expand([x.shape[1], hidden]).to_event())
    biases = numpyro.sample("biases", dist.Normal(0, 1).expand([hidden]).to_event())
    second = numpyro.sample("second", dist.Normal(0, 1).expand([hidden, 2]).to_event())
    offsets = numpyro.sample("offsets", dist.Normal(0, 1).expand([2]).to_event())
    with numpyro.plate("rows", len(x), subsample_size=min(len(x), 256)):
        x = numpyro.subsample(x, event_dim=1)
        y = None if y is None else numpyro.subsample(y, event_dim=0)
        mean, log_noise = (jnp.tanh(x @ first + biases) @ second + offsets).T
        numpyro.sample("y", dist.Normal(mean, jnp.exp(log_noise)), obs=y)


def simulate(rows, seed):
    """A wavy surface, with noise that grows along the first input."""
    random = np.random.default_rng(seed)
    x = random.uniform(-2, 2, (rows, 2))
    return x, random.normal(np.sin(2 * x[:, 0]) + 0.5 * x[:, 1] ** 2, 0.3 + 0.1 * x[:, 0])


def held_out_intervals():
    """Unseen targets, and the ends of their 90% predictive intervals."""
    posterior = db.infer(model, *simulate(100_000, seed=0))
    x, y = simulate(2_000, seed=1)
    return y, *np.quantile(posterior.predictive(draws=400)(x)["y"], [0.05, 0.95], axis=0)


if __name__ == "__main__":
    y, low, high = held_out_intervals()
    print(f"The 90% intervals cover {np.mean((low <= y) & (y <= high)):.1%} of held-out points.")
