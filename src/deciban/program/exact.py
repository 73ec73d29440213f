"""Exact inference, for a model whose latent variables are all finite, by the networks' junction tree."""

from contextlib import nullcontext

import numpy as np

from deciban.compiled import uncompiled
from deciban.errors import DecibanError, listing
from deciban.network.engine import Engine, Factor, TooLarge
from deciban.program.checks import check_indices, find_fault, no_start
from deciban.program.density import Density
from deciban.program.factors import merged, unique_rows
from deciban.program.recording import recorded_sites
from deciban.program.runtime import PerDraw
from deciban.program.settings import Fit, Settings
from deciban.program.verdict import Verdict

_SMALL_TREE = 5000  # entries, below which plain Python is done before Numba has loaded


def solve(density: Density, settings: Settings) -> Fit:
    model = density.model
    if density.size:
        raise DecibanError(
            f"Exact inference needs every unobserved variable to be finite, which {listing(density.spans)} "
            f"{'is' if len(density.spans) == 1 else 'are'} not. Use the method nuts."
        )
    names, notes = recorded_sites(model, settings)
    settings.report("Making tables", 0.0)
    lowered = density.factors
    check_indices(model, lowered.graph)
    factors: list[Factor] = []
    for block, table in zip(lowered.blocks, lowered.tables(lowered.probed), strict=True):
        if not (table < np.inf).all():
            raise no_start(density)
        scopes, which = unique_rows(block.scopes)
        factors += map(Factor, scopes.tolist(), np.moveaxis(merged(table, which), -1, 0))

    settings.report("Summing", 0.5)
    random, shape = np.random.default_rng(settings.seed), (settings.chains, settings.draws)
    try:
        cells = sum(factor.table.size for factor in factors)
        with uncompiled() if cells < _SMALL_TREE else nullcontext():
            engine = Engine(lowered.sizes.tolist(), factors, logs=True)
            is_small = engine.tree_size() < _SMALL_TREE
        with uncompiled() if is_small else nullcontext():
            log_evidence, flat = engine.marginals()
            if log_evidence == -np.inf:
                raise find_fault(model) or DecibanError(
                    "The observations of "
                    f"{listing(site.name for site in model.having('observed', 'factor'))} are impossible "
                    "together, whatever the other variables are. Check the data and any zeros."
                )
            _, states = engine.draw(settings.chains * settings.draws, random)
    except TooLarge as error:
        raise DecibanError(
            f"The variables {listing(lowered.variables)} are too entangled for exact inference, which would "
            f"take {error.needed / 2**30:,.0f} GiB. Use fewer states, or fewer links between them."
        ) from None

    values = lowered.values(np.asarray(states, int))
    if derived := [name for name in names if name not in values]:

        def derive(discrete: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
            trace = density.run(np.zeros(0), discrete)
            return {name: trace[name]["value"] for name in derived}

        values |= PerDraw(derive, {name: value[0] for name, value in values.items()})(values)
    offsets = np.asarray(engine.offsets)
    marginals = {
        site.name: flat[offsets[lowered.variables[site.name]][..., None] + np.arange(len(site.states))]
        for site in lowered.sites
    }
    draws = {name: values[name].reshape(*shape, *values[name].shape[1:]) for name in names}
    return Fit(draws, Verdict(notes=notes), marginals=marginals, log_evidence=float(log_evidence))
