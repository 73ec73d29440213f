"""The posteriors of `program_models` for PyMC, each with the same density."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt


def eight_schools(J, y, sigma):
    mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
    theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", 0, 1, shape=J))
    pm.Normal("y", theta, sigma, observed=y)


def kidiq_interaction(kid_score, mom_hs, mom_iq, **_):
    beta = pm.Flat("beta", shape=4)
    mean = beta[0] + beta[1] * mom_hs + beta[2] * mom_iq + beta[3] * (mom_hs * mom_iq)
    pm.Normal("kid_score", mean, pm.HalfCauchy("sigma", 2.5), observed=kid_score)


def sblrc(X, y, D, **_):
    pm.Normal("y", X @ pm.Normal("beta", 0, 10, shape=D), pm.HalfNormal("sigma", 10), observed=y)


def kilpisjarvi(x, y, pmualpha, psalpha, pmubeta, psbeta, **_):
    mean = pm.Normal("alpha", pmualpha, psalpha) + pm.Normal("beta", pmubeta, psbeta) * x
    pm.Normal("y", mean, pm.HalfFlat("sigma"), observed=y)


def diamonds(X, Y, K, **_):
    centred = X[:, 1:] - X[:, 1:].mean(axis=0)
    mean = pm.StudentT("Intercept", nu=3, mu=8, sigma=10) + centred @ pm.Normal("b", 0, 1, shape=K - 1)
    pm.Normal("Y", mean, pm.HalfStudentT("sigma", nu=3, sigma=10), observed=Y)


def ar5(y, K, T):
    lags = np.stack([y[K - lag : T - lag] for lag in range(1, K + 1)], axis=1)
    mean = pm.Normal("alpha", 0, 10) + lags @ pm.Normal("beta", 0, 10, shape=K)
    pm.Normal("y", mean, pm.HalfCauchy("sigma", 2.5), observed=y[K:])


def garch11(y, sigma1, **_):
    mu, alpha0, alpha1 = pm.Flat("mu"), pm.HalfFlat("alpha0"), pm.Uniform("alpha1", 0, 1)
    beta1 = pm.Uniform("beta1", 0, 1 - alpha1)
    pm.Potential("flat_on_the_triangle", pt.log1p(-alpha1))
    first = pt.as_tensor(np.float64(sigma1**2))
    later = pytensor.scan(
        lambda shock, variance, weight: shock + weight * variance,
        sequences=[alpha0 + alpha1 * (y[:-1] - mu) ** 2],
        outputs_info=[first],
        non_sequences=[beta1],
        return_updates=False,
    )
    pm.Normal("y", mu, pt.sqrt(pt.concatenate([first[None], later])), observed=y)


def gauss_mix(y, **_):
    mu = pm.Normal("mu", 0, 2, shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
    sigma, theta = pm.HalfNormal("sigma", 2, shape=2), pm.Beta("theta", 5, 5)
    first = pt.log(theta) + pm.logp(pm.Normal.dist(mu[0], sigma[0]), y)
    second = pt.log1p(-theta) + pm.logp(pm.Normal.dist(mu[1], sigma[1]), y)
    pm.Potential("y", pt.logaddexp(first, second).sum())


def hmm_example(y, K, **_):
    moves = pt.log(pt.stack([pm.Dirichlet(f"theta{state + 1}", np.ones(K)) for state in range(K)]))
    mu = pm.Deterministic("mu", pt.cumsum(pm.HalfFlat("gaps", shape=K)))
    pm.Potential("mu_prior", pm.logp(pm.Normal.dist([3.0, 10.0], 1), mu).sum())
    emissions = pm.logp(pm.Normal.dist(mu, 1), y[:, None])
    forward = pytensor.scan(
        lambda emission, forward, moves: pt.logsumexp(forward[:, None] + moves, axis=0) + emission,
        sequences=[emissions[1:]],
        outputs_info=[emissions[0]],
        non_sequences=[moves],
        return_updates=False,
    )
    pm.Potential("y", pt.logsumexp(forward[-1]))


def gp_poisson(x, k, N, **_):
    rho, alpha = pm.Gamma("rho", 25, 4), pm.HalfNormal("alpha", 2)
    covariance = alpha**2 * pt.exp(-((x[:, None] - x) ** 2) / (2 * rho**2)) + 1e-10 * np.eye(N)
    f = pm.Deterministic("f", pt.linalg.cholesky(covariance) @ pm.Normal("z", 0, 1, shape=N))
    pm.Poisson("k", pt.exp(f), observed=k)


def hierarchy(group, x, y, G):
    mean, spread = pm.Normal("mean", 0, 5, shape=2), pm.HalfNormal("spread", 2, shape=2)
    a = mean[0] + spread[0] * pm.Normal("a", 0, 1, shape=G)
    b = mean[1] + spread[1] * pm.Normal("b", 0, 1, shape=G)
    pm.Normal("y", a[group] + b[group] * x, pm.HalfNormal("sigma", 2), observed=y)
