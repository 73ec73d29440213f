"""Two groups, and nobody's group is known. mixture.csv was simulated with 30% at -2 and 70% at 2, spread 1.

The labels are summed out for sampling, and drawn back in afterwards.
"""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist


def model(y):
    low = numpyro.sample("low", dist.Normal(0, 5))
    gap = numpyro.sample("gap", dist.HalfNormal(5))  # keeps the two groups from swapping names
    centres = numpyro.deterministic("centres", jnp.array([low, low + gap]))
    spread = numpyro.sample("spread", dist.HalfNormal(2))
    upper_share = numpyro.sample("upper_share", dist.Beta(2, 2))
    with numpyro.plate("rows", len(y)):
        label = numpyro.sample("label", dist.Bernoulli(upper_share))
        numpyro.sample("y", dist.Normal(centres[label], spread), obs=y)
