"""Turning unconstrained positions into draws of the model's variables."""

import numpy as np

from deciban.errors import DecibanError, listing
from deciban.program.density import Density
from deciban.program.model import Model
from deciban.program.runtime import PerDraw
from deciban.program.settings import MOST_DRAWN_CELLS, Settings

MOST_DERIVED_CELLS = 2**25


def recorded_sites(model: Model, settings: Settings) -> tuple[list[str], tuple[str, ...]]:
    """The sites whose draws are kept, and a note on any that are too large."""
    count = settings.chains * settings.draws
    if (
        cells := count * sum(site.size for site in model.having("continuous", "discrete"))
    ) > MOST_DRAWN_CELLS:
        raise DecibanError(
            f"The draws would hold {cells:,} numbers, past the limit of {MOST_DRAWN_CELLS:,}. Ask for fewer."
        )
    large = [site.name for site in model.having("derived") if count * site.size > MOST_DERIVED_CELLS]
    kept = [site.name for site in model.having("continuous", "discrete", "derived") if site.name not in large]
    note = f"The draws of {listing(large)} are too many to keep. `predictive(draws=…)` computes some."
    return kept, (note,) if large else ()


class Recorder:
    def __init__(self, density: Density, settings: Settings) -> None:
        self._names, self.notes = recorded_sites(density.model, settings)
        self._values = PerDraw(
            lambda position, seed: density.values(position, seed, self._names),
            np.zeros(density.size),
            np.int64(0),
        )
        self.compile = self._values.compile

    def record(self, positions: np.ndarray, random: np.random.Generator) -> dict[str, np.ndarray]:
        """Draws from positions, both with (chain, draw) first."""
        rows = positions.reshape(-1, positions.shape[-1])
        values = self._values(rows, random.integers(2**63, size=len(rows)))
        return {
            name: values[name].reshape(*positions.shape[:2], *values[name].shape[1:]) for name in self._names
        }
