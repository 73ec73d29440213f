"""A coin's bias. With a Beta(2, 2) prior, the posterior is Beta(2 + heads, 2 + tails)."""

import numpyro
import numpyro.distributions as dist


def model(tosses=20, heads=14):
    bias = numpyro.sample("bias", dist.Beta(2, 2))
    numpyro.sample("heads", dist.Binomial(tosses, bias), obs=heads)
