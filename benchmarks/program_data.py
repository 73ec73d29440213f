"""The data and the reference answers of the posteriors in `program_models`."""

import gzip
import json

import numpy as np

from benchmarks.timing import data_folder

REFERENCED = [
    "eight_schools",
    "kidiq_interaction",
    "sblrc",
    "kilpisjarvi",
    "diamonds",
    "ar5",
    "garch11",
    "gauss_mix",
    "hmm_example",
    "gp_poisson",
]


def simulated_hierarchy(groups=198, rows=2000):
    """Intercepts and slopes that vary over groups of unequal size: 401 parameters."""
    random = np.random.default_rng(0)
    group = random.choice(groups, rows, p=random.dirichlet(np.full(groups, 3.0)))
    x = random.normal(size=rows)
    a, b = random.normal(1, 0.8, groups), random.normal(-0.5, 0.4, groups)
    return {"group": group, "x": x, "y": random.normal(a[group] + b[group] * x, 1), "G": groups}


def load(name):
    if name == "hierarchy":
        return simulated_hierarchy()
    (path,) = (data_folder() / "posteriors" / name).glob("data.json*")
    fields = json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())
    return {key: np.array(value) if isinstance(value, list) else value for key, value in fields.items()}


def reference(name):
    """(variable, index, mean, sd) for each reported scalar."""
    summary = json.loads((data_folder() / "posteriors" / name / "reference.json").read_text())
    for label, figures in summary["parameters"].items():
        variable, _, place = label.rstrip("]").partition("[")
        yield variable, (int(place) - 1,) if place else (), figures["mean"], figures["sd"]


def worst_error(name, draws):
    """The largest distance of a mean from the reference, in standard errors."""
    from arviz_stats.base import array_stats

    errors = []
    for variable, index, mean, sd in reference(name):
        chains = draws[variable][(..., *index)]
        errors.append(abs(chains.mean() - mean) / (sd * np.sqrt(1 / array_stats.ess(chains) + 1 / 10_000)))
    return float(max(errors))
