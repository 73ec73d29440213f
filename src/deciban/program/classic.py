"""Plain Hamiltonian Monte Carlo and random-walk Metropolis, as NumPyro kernels."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer import HMC
from numpyro.infer.hmc_util import warmup_adapter
from numpyro.infer.mcmc import MCMCKernel

from deciban.program.checks import check_indices, no_start
from deciban.program.density import Density
from deciban.program.diagnostics import Run
from deciban.program.graph import Graph
from deciban.program.metric import DENSE_UP_TO
from deciban.program.runtime import float64, lower, tracing
from deciban.program.sampling import MOST_THINNING, Effort
from deciban.program.settings import Settings
from deciban.program.warmup import find_starts
from deciban.threads import map_threads

_WARM_UP = {"hmc": 1000, "metropolis": 5000}
_MOST_LEAPFROGS = 1024
_WALK_ACCEPTANCE = 0.3


class _WalkState(NamedTuple):
    i: Any
    z: Any
    potential_energy: Any
    adapt_state: Any
    rng_key: Any


class RandomWalk(MCMCKernel):  # type: ignore[misc]
    """Metropolis with normal proposals. NumPyro has the parts, and adapts their size and shape as for HMC."""

    sample_field = "z"

    def __init__(self, potential: Callable[[Any], Any], dense_mass: bool) -> None:
        self._potential, self._dense = potential, dense_mass

    def init(
        self, rng_key: Any, num_warmup: int, init_params: Any, model_args: Any, model_kwargs: Any
    ) -> Any:
        self._warm_up = num_warmup
        begin, self._adapt = warmup_adapter(
            num_warmup, dense_mass=self._dense, target_accept_prob=_WALK_ACCEPTANCE
        )
        adaptation = begin((init_params,), rng_key, 0.1, mass_matrix_size=init_params.size)
        return _WalkState(jnp.array(0), init_params, self._potential(init_params), adaptation, rng_key)

    def sample(self, state: _WalkState, model_args: Any, model_kwargs: Any) -> _WalkState:
        key, step_key, accept_key = jax.random.split(state.rng_key, 3)
        noise, root = jax.random.normal(step_key, state.z.shape), state.adapt_state.mass_matrix_sqrt_inv
        proposal = state.z + state.adapt_state.step_size * (noise @ root if self._dense else noise * root)
        potential = self._potential(proposal)
        chance = jnp.where(
            jnp.isfinite(potential), jnp.exp(jnp.minimum(state.potential_energy - potential, 0)), 0
        )
        moves = jax.random.uniform(accept_key) < chance
        position = jnp.where(moves, proposal, state.z)
        adaptation = jax.lax.cond(
            state.i < self._warm_up,
            lambda: self._adapt(state.i, chance, (position,), state.adapt_state),
            lambda: state.adapt_state,
        )
        return _WalkState(
            state.i + 1, position, jnp.where(moves, potential, state.potential_energy), adaptation, key
        )


class Classic:
    """Runs one of the two kernels. Each run warms up afresh, from where the last one ended."""

    def __init__(self, density: Density, settings: Settings, random: np.random.Generator) -> None:
        self._density, self._settings, self._random = density, settings, random
        self._is_hmc = settings.method == "hmc"
        self.most_thinning = MOST_THINNING if self._is_hmc else 256
        self.repairs: list[str] = []
        self._starts: list[np.ndarray] = []
        with tracing():
            check_indices(density.model, Graph(density.log_density, np.zeros(density.size)))
        self.compile = lower(density.log_density, np.zeros(density.size))

    def _chain(self, start: Any, seed: Any, effort: Effort) -> Any:
        def potential(position: Any) -> Any:
            return -self._density.log_density(position)

        dense, warm_up = self._density.size <= DENSE_UP_TO, _WARM_UP[self._settings.method]
        kernel = RandomWalk(potential, dense)
        if self._is_hmc:
            kernel = HMC(potential_fn=potential, dense_mass=dense, target_accept_prob=effort.target)

        def advance(state: Any, _: Any) -> Any:
            if self._is_hmc:
                # A path of fixed length can come full circle every time; a random one cannot.
                key, length_key = jax.random.split(state.rng_key)
                length = jax.random.uniform(length_key, minval=0.5, maxval=3.0)
                longest = _MOST_LEAPFROGS * state.adapt_state.step_size
                state = state._replace(rng_key=key, trajectory_length=jnp.minimum(length, longest))
            state = kernel.sample(state, (), {})
            return state, (
                -state.potential_energy,
                *((state.diverging, state.energy, state.accept_prob) if self._is_hmc else ()),
            )

        def draw(state: Any, _: Any) -> Any:
            state, figures = jax.lax.scan(advance, state, length=effort.thin)
            return state, (state.z, figures)

        state = kernel.init(jax.random.key(seed), warm_up * effort.thin, start, (), {})
        _, (positions, figures) = jax.lax.scan(draw, state, length=warm_up + self._settings.draws)
        return positions[warm_up:], *(figure[warm_up:].ravel() for figure in figures)

    def _level(self, position: np.ndarray) -> float:
        with float64():
            level = float(self.compile()(position))
        return level if np.isfinite(level) else -np.inf

    def sample(self, effort: Effort, may_give_up: bool) -> Run:
        size, chains = self._density.size, self._settings.chains
        self._starts = self._starts or find_starts(
            lambda points: list(map(self._level, points)), size, chains, self._random
        )
        if not self._starts:
            raise no_start(self._density)
        self._settings.report("Sampling", 0.0)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            program = lower(
                lambda start, seed: self._chain(start, seed, effort), np.zeros(size), np.int64(0)
            )()

        def run(chain: tuple[np.ndarray, np.int64]) -> list[np.ndarray]:
            with float64():
                return [np.asarray(part) for part in program(*chain)]

        seeds = self._random.integers(2**63, size=chains)
        parts = [
            np.stack(part)
            for part in zip(*map_threads(run, zip(self._starts, seeds, strict=True)), strict=True)
        ]
        self._starts = list(parts[0][:, -1])
        return Run(*parts)  # type: ignore[arg-type]
