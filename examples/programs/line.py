"""Linear regression. line.csv was simulated with intercept 1, slope 2 and noise 0.5."""

import numpyro
import numpyro.distributions as dist


def model(x, y=None):
    intercept = numpyro.sample("intercept", dist.Normal(0, 10))
    slope = numpyro.sample("slope", dist.Normal(0, 10))
    noise = numpyro.sample("noise", dist.HalfNormal(5))
    with numpyro.plate("rows", len(x)):
        numpyro.sample("y", dist.Normal(intercept + slope * x, noise), obs=y)
