"""A normal approximation in the unconstrained space, fitted by NumPyro's SVI and checked by Pareto k.

The fit goes in stages. Each optimises a correction to the approximation so far, in that approximation's own
units, so one learning rate suits parameters of any scale. The rate halves when the ELBO stops rising, and the
fit has converged when that has happened often enough.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro.distributions import Normal, biject_to, constraints
from numpyro.infer import SVI, Trace_ELBO
from numpyro.optim import Adam

from deciban.errors import DecibanError
from deciban.program.checks import check_indices, no_start
from deciban.program.density import Density
from deciban.program.diagnostics import LEAST_ESS_A_CHAIN, MOST_PARETO_K, other_mode, pareto_smoothed
from deciban.program.graph import Graph
from deciban.program.lumps import missed_mass
from deciban.program.recording import Recorder
from deciban.program.runtime import PerDraw, float64, lower, tracing
from deciban.program.settings import Fit, Settings
from deciban.program.verdict import Problem, Verdict
from deciban.program.warmup import find_starts
from deciban.views import number

MOST_FULL_RANK = 2000
_FIRST_RATE = 0.1
_FIRST_STAGE = 200
_HALVINGS = 5
_LEAST_GAIN_A_ROW = 0.0005  # nats; a flexible model of many rows would otherwise creep up for ever
_PROBES = 32
_FIRST_LOOK = 100  # draws
_HOPELESS_SPREAD = 5.0  # of the log importance ratios


class _Normal(NamedTuple):
    """position = centre + root · noise, where the root is a vector or a lower triangular matrix."""

    centre: Any
    root: Any
    params: dict[str, Any]  # the model's own `numpyro.param` values, unconstrained

    def colour(self, noise: Any) -> Any:
        return self.root * noise if self.root.ndim == 1 else noise @ self.root.T

    @property
    def diagonal(self) -> Any:
        return self.root if self.root.ndim == 1 else np.diag(self.root)

    @property
    def log_volume(self) -> Any:
        return np.log(self.diagonal).sum()

    @property
    def spread(self) -> Any:
        return self.root if self.root.ndim == 1 else np.linalg.norm(self.root, axis=1)


def _corrected(old: _Normal, stride: Any, change: Mapping[str, Any]) -> _Normal:
    root = jnp.exp(change["log_scale"])
    if old.root.ndim == 2:
        root = old.root @ (jnp.diag(root) + jnp.tril(change["shear"], -1) / math.sqrt(len(root)))
    else:
        root = old.root * root
    params = jax.tree.map(lambda value, step: value + 0.1 * step, old.params, change["params"])
    return _Normal(old.centre + old.colour(stride * change["shift"]), root, params)


class _Optimiser:
    def __init__(self, density: Density, settings: Settings) -> None:
        self._density, self._settings = density, settings
        # A discrete variable cannot be summed out of a likelihood that has been scaled up.
        self.batches = {} if density.model.having("discrete") else density.model.subsampled
        self._least_gain = 0.02 + _LEAST_GAIN_A_ROW * sum(rows for rows, _ in self.batches.values())
        self._bijections: dict[str, Any] = {}
        self._first_params = self._find_params()
        example = self.start_at(np.zeros(density.size))
        stride, seed = np.ones(density.size), np.int64(0)
        self._stage = lower(self._run_stage, example, stride, np.float64(0), np.int64(0), seed)
        self._probe = lower(self._run_probes, example)

    def _find_params(self) -> dict[str, Any]:
        if not self._density.model.having("param"):
            return {}
        discrete = {
            site.name: np.full(site.shape, site.states.start)
            for site in self._density.model.having("discrete")
        }
        with tracing():
            trace = self._density.run(jnp.zeros(self._density.size), discrete)
            sites = {name: message for name, message in trace.items() if message["type"] == "param"}
            for name, message in sites.items():
                self._bijections[name] = biject_to(message["kwargs"].get("constraint", constraints.real))
            found = {name: self._bijections[name].inv(message["value"]) for name, message in sites.items()}
            return dict(jax.tree.map(lambda value: np.asarray(value, float), found))

    def constrained(self, params: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self._bijections[name](value) for name, value in params.items()}

    def start_at(self, centre: np.ndarray) -> _Normal:
        root = np.full(len(centre), 0.1)
        return _Normal(
            centre, np.diag(root) if self._settings.method == "fullrank" else root, self._first_params
        )

    def _estimate(self, position: Any, params: Mapping[str, Any], key: Any) -> Any:
        """The log density, from a minibatch. Drawing it with replacement takes no pass over the rows."""
        rows = {
            plate: jax.random.randint(jax.random.fold_in(key, place), (batch,), 0, size)
            for place, (plate, (size, batch)) in enumerate(self.batches.items())
        }
        return self._density.log_density(position, rows, self.constrained(params))

    def _run_stage(self, old: _Normal, stride: Any, rate: Any, steps: Any, seed: Any) -> Any:
        size = self._density.size
        shapes = {"shift": (size,), "log_scale": (size,)} | (
            {"shear": (size, size)} if old.root.ndim == 2 else {}
        )
        zeros: dict[str, Any] = {name: jnp.zeros(shape) for name, shape in shapes.items()}
        zeros["params"] = jax.tree.map(jnp.zeros_like, old.params)

        def guide() -> None:
            numpyro.sample("noise", Normal().expand([size]).to_event(1))

        def model() -> None:
            change = {name: numpyro.param(name, zero) for name, zero in zeros.items()}
            new = _corrected(old, stride, change)
            position = new.centre + new.colour(numpyro.sample("noise", Normal().expand([size]).to_event(1)))
            entropy = change["log_scale"].sum()
            numpyro.factor("elbo", self._estimate(position, new.params, numpyro.prng_key()) + entropy)

        svi = SVI(model, guide, Adam(rate, b2=0.99), Trace_ELBO(num_particles=1 if self.batches else 4))

        def advance(step: Any, carried: Any) -> Any:
            state, _ = svi.stable_update(carried[0])
            weight = 1 / jnp.maximum(step - steps // 2 + 1, 1)  # the mean over the stage's second half
            return state, jax.tree.map(
                lambda mean, now: mean + weight * (now - mean), carried[1], svi.get_params(state)
            )

        _, change = jax.lax.fori_loop(0, steps, advance, (svi.init(jax.random.key(seed)), zeros))
        return _corrected(old, stride, change), change["shift"]

    def _run_probes(self, normal: _Normal) -> Any:
        """The density at fixed noise and rows, so that two fits can be compared with little error."""

        def probe(key: Any) -> Any:
            offset = normal.colour(jax.random.normal(key, normal.centre.shape))
            pair = jnp.stack([normal.centre + offset, normal.centre - offset])
            return jax.vmap(lambda position: self._estimate(position, normal.params, key))(pair).mean()

        return jax.lax.map(probe, jax.random.split(jax.random.key(0), _PROBES * (8 if self.batches else 1)))

    def _elbos(self, normal: _Normal) -> np.ndarray:
        with float64():
            elbos: np.ndarray = np.asarray(self._probe()(normal)) + normal.log_volume
        return elbos

    def optimise(self, normal: _Normal, random: np.random.Generator) -> tuple[_Normal, bool, int]:
        """The approximation, whether it converged, and the steps taken."""
        stride, elbos, taken, halvings = np.ones(len(normal.centre)), self._elbos(normal), 0, 0
        while halvings < _HALVINGS and taken < self._settings.steps:
            self._settings.report("Optimising", max(halvings / _HALVINGS, taken / self._settings.steps))
            rate = _FIRST_RATE / 2**halvings
            steps = min(_FIRST_STAGE * 2**halvings, self._settings.steps - taken)
            with float64():
                result = self._stage()(
                    normal, stride, np.float64(rate), np.int64(steps), random.integers(2**63)
                )
            new, shift = jax.tree.map(np.asarray, result)
            taken += steps
            with np.errstate(all="ignore"):
                gains = (new_elbos := self._elbos(new)) - elbos
                is_rising = gains.mean() > self._least_gain + 2 * gains.std() / math.sqrt(len(gains))
                # A coordinate that ran one way throughout is far from home, and gets longer strides.
                pace = np.abs(shift) / (rate * steps)
                shrunk = normal.diagonal / new.diagonal
                stride = np.clip(stride * shrunk * np.minimum(16 * pace, 4), 1, 1e12)
            if np.isfinite(new_elbos).all() or not np.isfinite(elbos).all():
                is_rising |= not np.isfinite(elbos).all() and np.isfinite(new_elbos).all()
                normal, elbos = new, new_elbos
            halvings += not is_rising
        return normal, halvings == _HALVINGS and bool(np.isfinite(elbos).all()), taken


def _weigh(level: PerDraw, positions: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, float]:
    """Log importance weights and their Pareto k. Each reads all the data, so a lost cause stops early."""

    def log_ratios(rows: slice) -> np.ndarray:
        ratios: np.ndarray = level(positions[rows]) + 0.5 * (noise[rows] ** 2).sum(axis=1)
        return np.where(np.isfinite(ratios), ratios, -1e300)

    ratios = log_ratios(slice(_FIRST_LOOK))
    if len(positions) > _FIRST_LOOK and np.subtract(*np.quantile(ratios, [0.98, 0.5])) < 2 * _HOPELESS_SPREAD:
        ratios = np.concatenate([ratios, log_ratios(slice(_FIRST_LOOK, None))])
    return pareto_smoothed(ratios)


def approximate(density: Density, settings: Settings) -> Fit:
    size, model, random = density.size, density.model, np.random.default_rng(settings.seed)
    if settings.method == "fullrank" and size > MOST_FULL_RANK:
        raise DecibanError(
            f"The model has {size:,} parameters, and a full-rank fit takes at most {MOST_FULL_RANK:,}. "
            "Use the method meanfield or nuts."
        )
    settings.report("Compiling", 0.0)
    with tracing():
        graph = Graph(density.log_density, np.zeros(size))
    check_indices(model, graph)
    level = PerDraw(graph, np.zeros(size), most=_FIRST_LOOK)

    def finite_levels(points: list[np.ndarray]) -> np.ndarray:
        levels = level(np.stack(points))
        return np.where(np.isfinite(levels), levels, -np.inf)

    if not (starts := find_starts(finite_levels, size, 2, random, first_radius=0.5)):
        raise no_start(density)
    optimiser = _Optimiser(density, settings)
    normal, converged, steps = optimiser.optimise(optimiser.start_at(starts[0]), random)
    if normal.params:
        with float64():
            model.params = jax.tree.map(np.asarray, optimiser.constrained(normal.params))
        level = PerDraw(density.log_density, np.zeros(size), most=_FIRST_LOOK)

    settings.report("Checking", 1.0)
    noise = random.standard_normal((settings.chains * settings.draws, size))
    positions = normal.centre + normal.colour(noise)
    # Proposals are a little wider than the fit, or even a fine one has a few weights that stand out.
    proposals = normal.centre + normal.colour(noise * math.sqrt(1 + size**-0.5))
    log_weights, k = _weigh(level, proposals, noise)
    effective = float(1 / np.exp(2 * log_weights).sum())
    verdict = Verdict(converged=converged, steps=steps, pareto_k=k, ess_bulk=effective)
    problems = _problems(verdict, settings, len(log_weights) == len(positions))
    if not problems:
        problems = _disagreement(
            density, normal, optimiser.optimise(optimiser.start_at(starts[1]), random)[0], level
        )
    if not problems:
        # Resampling by the weights removes most of what error the approximation has.
        ladder = (np.arange(len(positions)) + random.random()) / len(positions)
        chosen = np.searchsorted(np.cumsum(np.exp(log_weights)), ladder).clip(max=len(positions) - 1)
        positions = proposals[random.permutation(chosen)]
    recorder = Recorder(density, settings)
    draws = recorder.record(positions.reshape(settings.chains, settings.draws, size), random)
    if not problems and (missed := missed_mass(density, positions, draws, random)):
        problems = [other_mode(missed)]
    notes = recorder.notes
    if model.subsampled and not optimiser.batches:
        notes += (
            "Every step used all the rows, since discrete variables cannot be summed out of a minibatch.",
        )
    return Fit(draws, replace(verdict, problems=tuple(problems), notes=notes))


def _problems(verdict: Verdict, settings: Settings, is_complete: bool) -> list[Problem]:
    if not verdict.converged:
        cause = f"The variational fit had not settled after {verdict.steps:,} steps."
        return [Problem("convergence", None, cause, "Allow more steps, or use the method nuts.")]
    k, effective = verdict.pareto_k or 0.0, verdict.ess_bulk or 0.0
    if is_complete and k <= MOST_PARETO_K and effective >= LEAST_ESS_A_CHAIN * settings.chains:
        return []
    cause = (
        f"The approximation is not close to the posterior: Pareto k is {number(k, 2)} (at most "
        f"{MOST_PARETO_K} passes), and its draws are worth {effective:,.0f} true ones. The parameters' "
        "intervals may be too narrow."
    )
    better = "fullrank or nuts" if settings.method == "meanfield" else "nuts"
    cure = f"Use the method {better}; or, if only predictions matter, test them on held-out rows."
    return [Problem("pareto_k", None, cause, cure)]


def _disagreement(density: Density, first: _Normal, second: _Normal, level: PerDraw) -> list[Problem]:
    """Importance weights cannot see mass that the approximation never visits, but a second start may."""
    distance = np.abs(first.centre - second.centre) / np.maximum(first.spread, second.spread)
    masses = level(np.stack([first.centre, second.centre])) + np.array([first.log_volume, second.log_volume])
    if not (distance.max() > 2 and masses[1] > masses[0] - math.log(100)):
        return []
    return [other_mode(density.owners[int(distance.argmax())])]
