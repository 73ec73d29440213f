"""Looking for mass that a fit missed, where the model itself is a mixture of lumps.

Gradients do not lead to a narrow spike or a far component. Draws from the prior do, and so does a climb with
a finite variable held at a state that the fit hardly drew.
"""

import math
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from deciban.program.density import Density
from deciban.program.runtime import PerDraw, float64, lower

_BASES, _REDRAWS, _MOST_ELEMENTS = 8, 16, 64
_PEAK = 1.0  # nats above every base, beyond one for each coordinate that was moved
_LEVEL = -3.0  # nats; a far point that is this dense should have been visited
_MOST_SWITCHES, _MOST_STATES, _MOST_COORDINATES = 32, 4, 64
_RARE = 0.01  # a state's share of the draws, or of the mass
_SHORTFALL = 8  # the factor between those two that Laplace's estimate cannot excuse


def missed_mass(
    density: Density, positions: np.ndarray, draws: Mapping[str, np.ndarray], random: np.random.Generator
) -> str | None:
    """A variable along which there is mass that the positions, (…, coordinate), and draws miss."""
    rows = positions.reshape(-1, density.size)
    if (coordinate := _missed_lump(density, rows, random)) is not None:
        return density.owners[coordinate]
    return _missed_state(density, np.median(rows, axis=0), draws)


def _missed_state(density: Density, start: np.ndarray, draws: Mapping[str, np.ndarray]) -> str | None:
    sites = [
        site
        for site in density.model.having("discrete")
        if site.size <= _MOST_SWITCHES and len(site.states) <= _MOST_STATES
    ]
    unseen = [
        (site.name, index, state, share)
        for site in sites
        for state in site.states
        for index, share in np.ndenumerate((draws[site.name] == state).mean(axis=(0, 1)))
        if share < _RARE
    ]
    if not unseen or density.size > _MOST_COORDINATES:
        return None
    from scipy.optimize import approx_fprime, minimize

    free = {site.name: np.full(site.shape, np.nan) for site in sites}
    program = lower(
        jax.value_and_grad(lambda at, held: -density.log_density_holding(at, held)), start, free
    )()

    def log_mass(held: Mapping[str, np.ndarray]) -> float:
        """Laplace's estimate about the nearest peak, or NaN if there is none."""

        def depth(position: np.ndarray) -> Any:
            with float64():
                return tuple(map(np.asarray, program(position, held)))

        with np.errstate(all="ignore"):
            peak = minimize(depth, start, jac=True, method="L-BFGS-B", options={"maxiter": 200})
            curvature = np.atleast_2d(approx_fprime(peak.x, lambda position: depth(position)[1]))
            if not np.isfinite(curvature).all():
                return math.nan
            return float(-peak.fun - np.log(np.linalg.eigvalsh(curvature + curvature.T)).sum() / 2)

    usual = log_mass(free)
    for name, index, state, share in unseen[:_MOST_SWITCHES]:
        held = free | {name: free[name].copy()}
        held[name][index] = state
        if log_mass(held) > usual + math.log(max(_RARE, _SHORTFALL * share)):
            return name
    return None


def _lumpy_sites(density: Density) -> list[str]:
    model = density.model
    blocks = density.factors.blocks if model.having("discrete") else []
    switched = {block.site for block in blocks if block.scopes.size}
    return [site.name for site in model.having("continuous") if site.is_mixture or site.name in switched]


def _missed_lump(density: Density, draws: np.ndarray, random: np.random.Generator) -> int | None:
    """A coordinate along which the prior leads to mass that these draws do not cover."""
    if not (names := _lumpy_sites(density)):
        return None
    origin = np.zeros(density.size)
    redraw = PerDraw(lambda at, seed: density.redrawn(at, seed, names), origin, np.int64(0), most=_REDRAWS)
    offers = redraw(random.choice(draws, _REDRAWS), random.integers(2**63, size=_REDRAWS))
    level = PerDraw(density.log_density, origin, most=_BASES * _REDRAWS)
    bases = random.choice(draws, _BASES)
    levels, low, high = level(bases), draws.min(axis=0), draws.max(axis=0)
    with np.errstate(all="ignore"):
        beyond = np.maximum(offers - high, low - offers) / (high - low)

    wholes = [np.arange(density.size)[density.spans[name]] for name in names]
    elements = random.permutation(np.concatenate(wholes))[:_MOST_ELEMENTS, None]
    for moved in [*wholes, *elements]:
        points = np.repeat(bases[None], _REDRAWS, axis=0)
        points[..., moved] = offers[:, None, moved]
        gains = (level(points.reshape(-1, density.size)).reshape(_REDRAWS, _BASES) - levels).min(axis=1)
        is_far = beyond[:, moved].max(axis=1) > 0.5
        if (found := (gains > _PEAK + len(moved)) | (is_far & (gains > _LEVEL - len(moved) ** 0.5))).any():
            return int(moved[beyond[found.argmax(), moved].argmax()])
    return None
