"""A toothache, and the probe catches: is there a cavity? Every variable is finite, so the answer is exact."""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist


def model(toothache=1, catch=1):
    cavity = numpyro.sample("cavity", dist.Bernoulli(0.2))
    numpyro.sample("toothache", dist.Bernoulli(jnp.where(cavity, 0.6, 0.1)), obs=toothache)
    numpyro.sample("catch", dist.Bernoulli(jnp.where(cavity, 0.9, 0.2)), obs=catch)
