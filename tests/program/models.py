"""What several test files share."""

import warnings
from functools import cache
from pathlib import Path

import numpy as np

import deciban as db
from deciban.program import UntrustedWarning, load_data, load_model

EXAMPLES = Path(__file__).parents[2] / "examples" / "programs"


def example(name):
    """An example's model and its arguments."""
    model = load_model(EXAMPLES / f"{name}.py")
    files = [path for path in (EXAMPLES / f"{name}.csv", EXAMPLES / f"{name}.json") if path.exists()]
    return model, load_data(files[0], model).arguments if files else {}


@cache
def fitted(name):
    model, arguments = example(name)
    return db.infer(model, **arguments)


def quietly(inference, model, *args, **kwargs):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UntrustedWarning)
        return inference.run(model, *args, **kwargs)


def assert_matches(posterior, name, mean, sd):
    """Within five standard errors in the mean, and a tenth in the spread."""
    draws = posterior.draws[name]
    error = np.asarray(sd) / np.sqrt(posterior.verdict.ess_bulk)
    assert np.all(np.abs(draws.mean(axis=(0, 1)) - mean) < 5 * error)
    np.testing.assert_allclose(draws.std(axis=(0, 1)), sd, rtol=0.1)


def failed(posterior):
    return {problem.check for problem in posterior.verdict.problems}
