"""Bad models and bad data are named before any sampling."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest

import deciban as db
from tests.program.models import example


def means(y, size=3):
    numpyro.sample("y", dist.Normal(numpyro.sample("mean", dist.Normal().expand([size])), 1), obs=y)


def counts(y):
    numpyro.sample("visits", dist.Poisson(numpyro.sample("rate", dist.Exponential())), obs=y)


def zero_scale(is_constant):
    mean = numpyro.sample("mean", dist.Normal())
    numpyro.sample("y", dist.Normal(mean, 0.0 if is_constant else 0 * mean), obs=1.0)


def grouped(group):
    effects = numpyro.sample("effects", dist.Normal().expand([3]))
    numpyro.sample("y", dist.Normal(effects[group], 1), obs=np.zeros(len(group)))


def branching():
    if numpyro.sample("coin", dist.Bernoulli(0.5)):
        numpyro.sample("y", dist.Normal(), obs=1.0)


def unbounded():
    numpyro.sample("count", dist.Poisson(3.0))


def contradiction():
    cause = numpyro.sample("cause", dist.Bernoulli(0.5))
    numpyro.sample("copy", dist.Delta(cause), obs=1)
    numpyro.sample("other_copy", dist.Delta(cause), obs=0)


def bad_state():
    cause = numpyro.sample("cause", dist.Bernoulli(0.5))
    numpyro.sample("sign", dist.Bernoulli(0.2 + 0.5 * cause), obs=np.array([0, 1, 2]))


def entangled():
    with numpyro.plate("rows", 40):
        z = numpyro.sample("z", dist.Bernoulli(0.5))
    numpyro.sample("total", dist.Normal(z.sum(), 1), obs=3.0)


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (means, [np.zeros((3, 1))], r"'y' have the shape \(3, 1\).*\(3,\).*counted 3 times"),
        (means, [np.zeros(4)], r"'y' have the shape \(4,\)"),
        (means, [np.array(["a", "b", "c"])], "'y' are not all numbers"),
        (counts, [np.array([2, 0, -1])], "'visits' in row 3 .* is -1, which a Poisson"),
        (counts, [np.array([2, 0.5, 1])], "'visits' in row 2 .* is 0.5"),
        (counts, [np.array([2, np.nan, 1])], r"'visits' in row 2 \(index 1\) is missing"),
        (zero_scale, [True], "'scale' of 'y' .* is 0"),
        (zero_scale, [False], "'scale' of 'y' .* is -?0 at every start"),
        (grouped, [np.array([1, 2, 3])], "index 'group' is 3 in row 3.*only 3 elements"),
        (branching, [], "line .*test_errors.py.*jnp.where"),
        (unbounded, [], "'count' is discrete"),
        (contradiction, [], "'copy', 'other_copy' are impossible"),
        (bad_state, [], "'sign' in row 3 .* is 2"),
        (entangled, [], "'total' depends on too many elements of 'z'"),
        (counts, [], "missing 1 required"),
        (lambda: None, [], "no unobserved variable"),
        (3, [], "must be a function"),
    ],
)
def test_faults_are_named(model, arguments, message):
    with pytest.raises(db.DecibanError, match=message):
        db.infer(model, *arguments)


def test_a_missing_predictor_names_the_variable_the_data_and_the_row():
    model, data = example("line")
    data["x"] = np.where(np.arange(50) == 6, np.nan, data["x"])
    with pytest.raises(db.DecibanError, match=r"'loc' of 'y'.*row 7.*'x' holds NaN in row 7"):
        db.infer(model, **data)


def test_a_minibatch_fit_checks_every_row():
    def model(y):
        mean = numpyro.sample("mean", dist.Normal())
        with numpyro.plate("rows", len(y), subsample_size=10) as rows:
            numpyro.sample("y", dist.Normal(mean, 1), obs=jnp.asarray(y)[rows])

    with pytest.raises(db.DecibanError, match="'y' in row 9,000"):
        db.infer(model, np.where(np.arange(10_000) == 8999, np.nan, 0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "nut"}, "Did you mean 'nuts'"),
        ({"chains": 0}, "chains is 0"),
        ({"draws": 2.5}, "draws is 2.5"),
        ({"seed": -1}, "seed is -1"),
        ({"target_accept": 80}, "target_accept is 80"),
        ({"draws": 10**9}, "past the limit"),
        ({"method": "exact"}, "'bias' is not"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(db.DecibanError, match=message):
        db.Inference(**options).run(example("coin")[0])
