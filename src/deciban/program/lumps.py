"""Looking for mass that a fit missed, where the prior itself is a mixture of lumps.

Gradients do not lead to a narrow spike or a far component, but draws from the prior do.
"""

import numpy as np

from deciban.program.density import Density
from deciban.program.runtime import PerDraw

_BASES, _REDRAWS, _MOST_ELEMENTS = 8, 16, 64
_PEAK = 1.0  # nats above every base, beyond one for each coordinate that was moved
_LEVEL = -3.0  # nats; a far point that is this dense should have been visited


def _lumpy_sites(density: Density) -> list[str]:
    model = density.model
    blocks = density.factors.blocks if model.having("discrete") else []
    switched = {block.site for block in blocks if block.scopes.size}
    return [site.name for site in model.having("continuous") if site.is_mixture or site.name in switched]


def missed_lump(density: Density, positions: np.ndarray, random: np.random.Generator) -> int | None:
    """A coordinate along which the prior leads to mass that these draws, (…, coordinate), do not cover."""
    if not (names := _lumpy_sites(density)):
        return None
    draws, origin = positions.reshape(-1, density.size), np.zeros(density.size)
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
