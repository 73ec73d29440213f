"""One sampler on one posterior in a fresh process: `python -m benchmarks.program_runs SAMPLER POSTERIOR`.

It prints a line once the answer is diagnosed, then the least bulk effective sample size and the seconds of
warm-up and sampling, without compilation. Where sampling is quick, it is the least of a few warm runs.
"""

import sys
import time
import warnings
from functools import partial

import numpy as np

from benchmarks import program_data
from benchmarks.timing import best_time

CHAINS, DRAWS = 4, 1000
QUICK = 3.0  # seconds
REPEATS = 5


def least_ess(name, draws):
    from arviz_stats.base import array_stats

    reported = draws if name == "hierarchy" else {row[0] for row in program_data.reference(name)}
    return min(
        np.min(array_stats.ess(np.asarray(draws[site]), chain_axis=0, draw_axis=1)) for site in reported
    )


def diagnose(draws):
    """What a peer's user needs before trusting the answer; deciban's verdict holds the same."""
    from arviz_stats.base import array_stats

    for values in draws.values():
        axes = {"chain_axis": 0, "draw_axis": 1}
        array_stats.rhat(values, **axes)
        array_stats.ess(values, **axes)
        array_stats.ess(values, method="tail", prob=0.05, **axes)


def answered():
    print(time.time(), flush=True)


def run_deciban(name, data):
    import deciban as db
    from benchmarks import program_models

    posterior = db.infer(getattr(program_models, name), **data)
    answered()
    times = [posterior.seconds["sampling"]]
    while len(times) <= REPEATS and sum(times) < QUICK:
        times.append(db.infer(getattr(program_models, name), **data).seconds["sampling"])
    return posterior.draws, min(times)


def run_numpyro(name, data):
    import numpyro

    numpyro.set_host_device_count(CHAINS)
    numpyro.enable_x64()
    import jax
    from numpyro.infer import MCMC, NUTS

    from benchmarks import program_models
    from deciban.threads import map_threads

    def fit(key, chains):
        model = getattr(program_models, name)
        mcmc = MCMC(NUTS(model), num_warmup=1000, num_samples=DRAWS, num_chains=chains, progress_bar=False)
        mcmc.run(key, **data)
        return mcmc.get_samples(group_by_chain=True)

    compilations = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, duration, **_: (
            "backend_compile" in event and compilations.append((duration, time.time()))
        )
    )
    draws = jax.tree.map(np.asarray, fit(jax.random.key(0), CHAINS))
    elapsed = time.time() - max(compilations)[1]
    diagnose(draws)
    answered()
    if elapsed < QUICK:
        keys = list(jax.random.split(jax.random.key(1), CHAINS))
        one_chain = jax.jit(lambda key: fit(key, 1)).lower(keys[0]).compile()

        def all_chains():
            return map_threads(lambda key: jax.tree.map(np.asarray, one_chain(key)), keys)

        if (again := best_time(all_chains, REPEATS, QUICK)) < elapsed:
            return jax.tree.map(lambda *parts: np.concatenate(parts), *all_chains()), again
    return draws, elapsed


def run_nutpie(name, data, adaptation):
    import nutpie
    import pymc as pm

    from benchmarks import program_peers

    with pm.Model() as model:
        getattr(program_peers, name)(**data)
    compiled = nutpie.compile_pymc_model(model)
    options = {"draws": DRAWS, "chains": CHAINS, "adaptation": adaptation, "progress_bar": False, "seed": 0}
    start = time.time()
    posterior = nutpie.sample(compiled, **options).posterior
    elapsed = time.time() - start
    draws = {
        site: values.to_numpy() for site, values in posterior.data_vars.items() if not site.endswith("__")
    }
    diagnose(draws)
    answered()
    if elapsed < QUICK:
        raw = partial(nutpie.sample, compiled, return_raw_trace=True, **options)  # the same draws, unwrapped
        elapsed = min(elapsed, best_time(raw, REPEATS, QUICK))
    return draws, elapsed


SAMPLERS = {
    "deciban": run_deciban,
    "numpyro": run_numpyro,
    "nutpie": lambda name, data: run_nutpie(name, data, "diag"),
    "nutpie-low-rank": lambda name, data: run_nutpie(name, data, "low_rank"),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sampler, posterior_name = sys.argv[1:]
    kept, seconds = SAMPLERS[sampler](posterior_name, program_data.load(posterior_name))
    print(least_ess(posterior_name, kept), seconds)
