"""Logistic regression. logistic.csv was simulated with intercept -3 and 0.8 for each hour of study."""

import numpyro
import numpyro.distributions as dist


def model(hours, passed=None):
    intercept = numpyro.sample("intercept", dist.Normal(0, 5))
    per_hour = numpyro.sample("per_hour", dist.Normal(0, 2))
    with numpyro.plate("students", len(hours)):
        numpyro.sample("passed", dist.Bernoulli(logits=intercept + per_hour * hours), obs=passed)
