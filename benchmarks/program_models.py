"""Ten posteriors from posteriordb and one simulated hierarchy, as NumPyro models with their data.

Discrete variables are summed out by hand here, so that every sampler is given the same density.
"""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.distributions import constraints


def flat(name, support=constraints.real, shape=()):
    return numpyro.sample(name, dist.ImproperUniform(support, (), shape))


def eight_schools(J, y, sigma):
    mu = numpyro.sample("mu", dist.Normal(0, 5))
    tau = numpyro.sample("tau", dist.HalfCauchy(5))
    with numpyro.plate("schools", J):
        z = numpyro.sample("z", dist.Normal(0, 1))
        theta = numpyro.deterministic("theta", mu + tau * z)
        numpyro.sample("y", dist.Normal(theta, sigma), obs=y)


def kidiq_interaction(kid_score, mom_hs, mom_iq, **_):
    beta = flat("beta", shape=(4,))
    sigma = numpyro.sample("sigma", dist.HalfCauchy(2.5))
    mean = beta[0] + beta[1] * mom_hs + beta[2] * mom_iq + beta[3] * (mom_hs * mom_iq)
    numpyro.sample("kid_score", dist.Normal(mean, sigma), obs=kid_score)


def sblrc(X, y, D, **_):
    beta = numpyro.sample("beta", dist.Normal(0, 10).expand([D]))
    sigma = numpyro.sample("sigma", dist.HalfNormal(10))
    numpyro.sample("y", dist.Normal(X @ beta, sigma), obs=y)


def kilpisjarvi(x, y, pmualpha, psalpha, pmubeta, psbeta, **_):
    alpha = numpyro.sample("alpha", dist.Normal(pmualpha, psalpha))
    beta = numpyro.sample("beta", dist.Normal(pmubeta, psbeta))
    sigma = flat("sigma", constraints.positive)
    numpyro.sample("y", dist.Normal(alpha + beta * x, sigma), obs=y)


def diamonds(X, Y, K, **_):
    centred = X[:, 1:] - X[:, 1:].mean(axis=0)
    b = numpyro.sample("b", dist.Normal(0, 1).expand([K - 1]))
    intercept = numpyro.sample("Intercept", dist.StudentT(3, 8, 10))
    sigma = flat("sigma", constraints.positive)
    numpyro.factor("sigma_prior", dist.StudentT(3, 0, 10).log_prob(sigma))
    numpyro.sample("Y", dist.Normal(intercept + centred @ b, sigma), obs=Y)


def ar5(y, K, T):
    alpha = numpyro.sample("alpha", dist.Normal(0, 10))
    beta = numpyro.sample("beta", dist.Normal(0, 10).expand([K]))
    sigma = numpyro.sample("sigma", dist.HalfCauchy(2.5))
    lags = np.stack([y[K - lag : T - lag] for lag in range(1, K + 1)], axis=1)
    numpyro.sample("y", dist.Normal(alpha + lags @ beta, sigma), obs=y[K:])


def garch11(y, sigma1, **_):
    mu = flat("mu")
    alpha0 = flat("alpha0", constraints.positive)
    alpha1 = flat("alpha1", constraints.unit_interval)
    beta1 = numpyro.sample("beta1", dist.Uniform(0, 1 - alpha1))
    numpyro.factor("flat_on_the_triangle", jnp.log1p(-alpha1))

    def advance(variance, previous):
        variance = alpha0 + alpha1 * (previous - mu) ** 2 + beta1 * variance
        return variance, variance

    first = jnp.asarray(sigma1**2)
    variances = jnp.append(first, jax.lax.scan(advance, first, y[:-1])[1])
    numpyro.sample("y", dist.Normal(mu, jnp.sqrt(variances)), obs=y)


def gauss_mix(y, **_):
    mu = flat("mu", constraints.ordered_vector, (2,))
    numpyro.factor("mu_prior", dist.Normal(0, 2).log_prob(mu).sum())
    sigma = numpyro.sample("sigma", dist.HalfNormal(2).expand([2]))
    theta = numpyro.sample("theta", dist.Beta(5, 5))
    first = jnp.log(theta) + dist.Normal(mu[0], sigma[0]).log_prob(y)
    second = jnp.log1p(-theta) + dist.Normal(mu[1], sigma[1]).log_prob(y)
    numpyro.factor("y", jnp.logaddexp(first, second))


def hmm_example(y, K, **_):
    rows = [numpyro.sample(f"theta{state + 1}", dist.Dirichlet(np.ones(K))) for state in range(K)]
    mu = flat("mu", constraints.positive_ordered_vector, (K,))
    numpyro.factor("mu_prior", dist.Normal(np.array([3.0, 10.0]), 1).log_prob(mu).sum())
    moves = jnp.log(jnp.stack(rows))
    emissions = dist.Normal(mu, 1).log_prob(y[:, None])

    def advance(forward, emission):
        return jax.nn.logsumexp(forward[:, None] + moves, axis=0) + emission, None

    numpyro.factor("y", jax.nn.logsumexp(jax.lax.scan(advance, emissions[0], emissions[1:])[0]))


def gp_poisson(x, k, N, **_):
    rho = numpyro.sample("rho", dist.Gamma(25, 4))
    alpha = numpyro.sample("alpha", dist.HalfNormal(2))
    z = numpyro.sample("z", dist.Normal(0, 1).expand([N]))
    covariance = alpha**2 * jnp.exp(-((x[:, None] - x) ** 2) / (2 * rho**2)) + 1e-10 * np.eye(N)
    f = numpyro.deterministic("f", jnp.linalg.cholesky(covariance) @ z)
    numpyro.sample("k", dist.Poisson(jnp.exp(f)), obs=k)


def hierarchy(group, x, y, G):
    mean = numpyro.sample("mean", dist.Normal(0, 5).expand([2]))
    spread = numpyro.sample("spread", dist.HalfNormal(2).expand([2]))
    sigma = numpyro.sample("sigma", dist.HalfNormal(2))
    with numpyro.plate("groups", G):
        a = mean[0] + spread[0] * numpyro.sample("a", dist.Normal(0, 1))
        b = mean[1] + spread[1] * numpyro.sample("b", dist.Normal(0, 1))
    numpyro.sample("y", dist.Normal(a[group] + b[group] * x, sigma), obs=y)
