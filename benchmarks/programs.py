"""Probabilistic programs: `python -m benchmarks.programs [right|calibration|speed] [POSTERIOR…]`.

right: 20 seeds on each reference posterior. calibration: simulation-based calibration of the NUTS kernel.
speed: against NumPyro and, where they are installed, PyMC with nutpie.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
import warnings
from importlib.util import find_spec

import numpy as np

from benchmarks import program_data
from benchmarks.timing import seconds

SEEDS = 20
# Seconds, after which a peer is stopped. Its cold time counts as that, and its rate as unknown.
PATIENCE = float(os.environ.get("PATIENCE", 900))


def right(names):
    import deciban as db
    from benchmarks import program_models

    print(
        "| Posterior | Trusted and right | Trusted and wrong | Worst error (SE) | Repaired | Most divergent |"
    )
    for name in names or program_data.REFERENCED:
        model, data = getattr(program_models, name), program_data.load(name)
        fits = [db.Inference(seed=seed).run(model, **data) for seed in range(SEEDS)]
        errors = np.array([program_data.worst_error(name, fit.draws) for fit in fits if fit.verdict.trusted])
        repaired = sum(bool(fit.verdict.repairs) for fit in fits)
        divergent = max(fit.verdict.divergences / fit.verdict.transitions for fit in fits)
        figures = f"{(errors <= 5).sum()} of {SEEDS} | {(errors > 5).sum()} | {errors.max(initial=0):.1f}"
        print(f"| {name} | {figures} | {repaired} | {divergent:.2%} |", flush=True)


def calibration_model(x, counts=None):
    """Skewed, correlated and bounded: counts with a trend and an effect for each row."""
    import jax.numpy as jnp
    import numpyro
    import numpyro.distributions as dist

    level = numpyro.sample("level", dist.Normal(1, 0.5))
    slope = numpyro.sample("slope", dist.StudentT(8, 0, 0.3))
    spread = numpyro.sample("spread", dist.HalfNormal(0.3))
    with numpyro.plate("rows", len(x)):
        effect = numpyro.sample("effect", dist.Normal(0, 1))
        numpyro.sample("counts", dist.Poisson(jnp.exp(level + slope * x + spread * effect)), obs=counts)


def calibration_p_values(simulations, bins=10):
    """For each parameter, a test that the truth's rank among the draws is uniform (Talts et al. 2018).

    Repairs are off and no fit is dropped, so this tests the kernel alone.
    """
    from scipy.stats import chisquare

    import deciban as db

    x = np.linspace(0, 2, 6)
    worlds = db.Inference(chains=1, draws=simulations).prior(calibration_model, x)
    ranks = []
    for seed in range(simulations):
        inference = db.Inference(seed=seed, chains=4, draws=100, repairs=0)
        draws = inference.run(calibration_model, x, worlds["counts"][seed]).draws
        thinned = {name: values.reshape(400, -1)[: 99 * 4 : 4] for name, values in draws.items()}
        ranks.append(
            np.concatenate([(kept < worlds[name][seed]).sum(axis=0) for name, kept in thinned.items()])
        )
    return [
        chisquare(np.bincount(column * bins // 100, minlength=bins)).pvalue for column in np.transpose(ranks)
    ]


def calibration(_):
    print("p-values of uniform ranks, 300 simulations:", np.round(calibration_p_values(300), 3))


def measure(sampler, name):
    """Seconds from a process's start, with empty caches, to a diagnosed answer; ESS; seconds of sampling."""
    command = [sys.executable, "-m", "benchmarks.program_runs", sampler, name]
    with tempfile.TemporaryDirectory() as caches:
        environment = os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={caches}", "NUMBA_CACHE_DIR": caches}
        start = time.time()
        try:
            done = subprocess.run(command, env=environment, capture_output=True, timeout=PATIENCE, check=True)
        except subprocess.TimeoutExpired:
            return None
    answered, ess, sampling = map(float, done.stdout.split())
    return answered - start, ess, sampling


def speed(names):
    peers = ["numpyro", *(["nutpie", "nutpie-low-rank"] if find_spec("nutpie") else [])]
    print(f"| Posterior | Cold: deciban, {', '.join(peers)} | Ratio | ESS/s, in the same order | Ratio |")
    ratios = []
    for name in names or [*program_data.REFERENCED, "hierarchy"]:
        runs = [measure(sampler, name) for sampler in ["deciban", *peers]]
        colds = [run[0] if run else PATIENCE for run in runs]
        rates = [run[1] / run[2] if run else 0 for run in runs]
        cold, rate = min(colds[1:]) / colds[0], rates[0] / (max(rates[1:]) or math.nan)
        shown_colds = ", ".join(
            seconds(time) if run else "stopped" for time, run in zip(colds, runs, strict=True)
        )
        shown_rates = ", ".join(
            f"{value:.0f}" if run else "stopped" for value, run in zip(rates, runs, strict=True)
        )
        print(f"| {name} | {shown_colds} | {cold:.1f}× | {shown_rates} | {rate:.1f}× |", flush=True)
        ratios += [(cold, rate)] if name in program_data.REFERENCED else []
    if len(ratios) > 1:
        cold, rate = (math.prod(column) ** (1 / len(column)) for column in zip(*ratios, strict=True))
        print(f"| Geometric mean of the reference posteriors | | {cold:.1f}× | | {rate:.1f}× |")


PARTS = {"right": right, "calibration": calibration, "speed": speed}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in [word for word in sys.argv[1:] if word in PARTS] or PARTS:
        PARTS[part]([word for word in sys.argv[1:] if word not in PARTS])
