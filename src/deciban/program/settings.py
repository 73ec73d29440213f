"""The options of a fit, and what every engine hands back."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import NamedTuple

import numpy as np

from deciban.errors import DecibanError, unknown_name
from deciban.program.mixing import Mixing
from deciban.program.nuts import MAX_DEPTH
from deciban.program.runtime import Progress, no_progress
from deciban.program.verdict import Verdict

METHODS = {
    "auto": "",
    "exact": "exact inference",
    "nuts": "NUTS",
    "hmc": "Hamiltonian Monte Carlo",
    "metropolis": "random-walk Metropolis",
    "meanfield": "mean-field variational inference",
    "fullrank": "full-rank variational inference",
}
MOST_DRAWN_CELLS = 2**30
_WHOLE_NUMBERS = {
    "seed": (0, math.inf),
    "chains": (1, 1024),
    "draws": (20, math.inf),
    "max_depth": (1, MAX_DEPTH),
    "repairs": (0, 20),
    "steps": (1, math.inf),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    method: str = "auto"
    seed: int = 0
    chains: int = 4
    draws: int = 1000  # of each chain
    target_accept: float = 0.8  # the acceptance rate that step sizes are first tuned to
    max_depth: int = 10  # a NUTS trajectory takes fewer than 2^max_depth steps
    repairs: int = 4  # how often a failed run may be mended and made again
    steps: int = 100_000  # the most that a variational fit may take
    progress: Progress | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise unknown_name("method", self.method, METHODS)
        for name, (least, most) in _WHOLE_NUMBERS.items():
            value = getattr(self, name)
            if not isinstance(value, Integral) or not least <= int(value) <= most:
                span = f"from {least} up" if most == math.inf else f"from {least} to {most:,}"
                raise DecibanError(f"{name} is {value!r}. Give a whole number {span}.")
        if not isinstance(self.target_accept, float) or not 0 < self.target_accept < 1:
            raise DecibanError(f"target_accept is {self.target_accept!r}. Give a rate between 0 and 1.")

    @property
    def report(self) -> Progress:
        return self.progress or no_progress


class Fit(NamedTuple):
    draws: dict[str, np.ndarray]  # (chain, draw, …)
    verdict: Verdict
    mixing: Mapping[str, Mixing] | None = (
        None  # of the variables checked so far; None if draws are independent
    )
    sample_stats: Mapping[str, np.ndarray] = {}  # by ArviZ's names
    marginals: Mapping[str, np.ndarray] = {}  # exact ones: (…, state)
    log_evidence: float | None = None
    seconds: Mapping[str, float] = {}
