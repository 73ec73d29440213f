"""Running a model forwards, from its prior or from a posterior's draws."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro

from deciban.errors import DecibanError
from deciban.program.checks import check_indices
from deciban.program.graph import Graph
from deciban.program.model import Message, Model, Site, blaming_the_model, log_density_of
from deciban.program.runtime import PerDraw, tracing
from deciban.program.settings import MOST_DRAWN_CELLS


class Fitted(NamedTuple):
    """A model with draws of its latent variables: (draw, …)."""

    model: Model
    draws: Mapping[str, np.ndarray]

    @property
    def size(self) -> int:
        return len(next(iter(self.draws.values())))

    @property
    def example(self) -> dict[str, np.ndarray]:
        return {name: values[0] for name, values in self.draws.items()}

    def log_densities(self, sites: Collection[Site]) -> Graph:
        """From one draw, whose variables stand in the order of their names, to each site's total."""

        def totals(values: Mapping[str, Any]) -> dict[str, Any]:
            trace = self.model.at(values)
            return {site.name: jnp.sum(log_density_of(trace[site.name])) for site in sites}

        with tracing():
            return Graph(totals, self.example)

    def spread(self, count: int) -> "Fitted":
        """This many draws, evenly spaced, and repeated if there are fewer."""
        rows = np.arange(count) * self.size // count
        return self._replace(draws={name: values[rows] for name, values in self.draws.items()})


class Predictive:
    """Simulates a model. Call it with new arguments for the model, or with none for those of the fit."""

    def __init__(
        self,
        fitted: Fitted | None,
        draws: int,
        seed: int,
        fresh: Collection[str] = (),
        keep: Collection[str] = (),
    ) -> None:
        if not isinstance(draws, int | np.integer) or draws < 1:
            raise DecibanError(f"draws is {draws!r}. Give a whole number from 1 up.")
        self._fitted, self._count, self._seed, self._fresh, self._keep = fitted, draws, seed, fresh, keep

    def __call__(self, *args: Any, **kwargs: Any) -> dict[str, np.ndarray]:
        """Draws of the observations, derived sites and new variables: (draw, …)."""
        assert self._fitted is not None
        model = self._fitted.model
        if args or kwargs:
            params, model = model.params, Model(model.function, args, kwargs)
            model.params = params
        return self.of(model)

    def _is_reused(self, site: Site, model: Model) -> bool:
        """Whether a latent variable takes the posterior's draws, rather than new ones given its parents."""
        if self._fitted is None or site.name not in self._fitted.draws or site.name in self._fresh:
            return False
        fitted = self._fitted.model
        before = fitted.sites[site.name]
        rows = {plate for observed in fitted.having("observed") for plate, _ in observed.plates}
        is_kept = site.name in self._keep
        is_local = not is_kept and any(plate in rows for plate, _ in site.plates)
        if site.shape == before.shape:
            # What belongs to one row says nothing about another row that happens to stand in its place.
            return not is_local or _has_same_inputs(model, fitted) or self._is_shared(site, self._fitted)
        if (site.scan or is_kept) and site.shape[1:] == before.shape[1:] and site.shape[0] > before.shape[0]:
            return True
        if not is_local:
            raise DecibanError(
                f"With these inputs {site.name!r} has the shape {site.shape}, but it was fitted with "
                f"{before.shape}. For known groups, give the model their full number. For new ones, use "
                f"predictive(fresh=[{site.name!r}]); for both, with the known ones first, keep= instead."
            )
        return False

    @staticmethod
    def _is_shared(site: Site, fitted: Fitted) -> bool:
        """Whether observations outside a variable's plates, or within further ones, depend on it."""
        observed = fitted.model.having("observed")
        graph, place = fitted.log_densities(observed), sorted(fitted.draws).index(site.name)
        sources = graph.arranged(graph.sources())
        return any(place in sources[one.name] and set(one.plates) != set(site.plates) for one in observed)

    def of(self, model: Model) -> dict[str, np.ndarray]:
        """Draws for a model that has its arguments."""
        # In a forecast, the observed steps of a scan are its starting point; unless they are all its steps.
        is_new = self._fitted is not None and model is not self._fitted.model
        results = self._simulate(model, keeps_history=is_new)
        histories = [results[site.name] for site in model.having("observed") if site.scan and is_new]
        if any((history == history[0]).all() for history in histories):
            results = self._simulate(model, keeps_history=False)
        return {name: values[: self._count] for name, values in results.items()}

    def _simulate(self, model: Model, keeps_history: bool) -> dict[str, np.ndarray]:
        count = max(self._count, 2)  # enough to see what varies
        reused = [
            site.name for site in model.having("continuous", "discrete") if self._is_reused(site, model)
        ]
        sites = model.having("continuous", "discrete", "observed", "derived")
        sites = [site for site in sites if site.name not in reused or self._is_longer(site)]
        if (cells := count * sum(site.size for site in sites)) > MOST_DRAWN_CELLS:
            raise DecibanError(
                f"These predictions would hold {cells:,} numbers, past the limit of {MOST_DRAWN_CELLS:,}. "
                "Ask for fewer draws, as in posterior.predictive(draws=200)(inputs)."
            )
        draws = self._fitted.spread(count).draws if self._fitted else {}
        given = {name: draws[name] for name in reused}

        def simulate(values: Mapping[str, Any], seed: Any) -> dict[str, Any]:
            def choose(message: Message) -> Any:
                site = model.sites[message["name"]]
                if site.name in values:
                    value = model.share(values, message)
                    if not self._is_longer(site):
                        return value
                    if not site.scan:
                        return _simulated(message).at[: len(value)].set(value)
                    is_known = message["infer"]["_scan_current_index"] < len(values[site.name])
                    return jnp.where(is_known, value, _simulated(message))
                if site.role == "factor" or (site.role == "observed" and site.scan and keeps_history):
                    return None
                return _simulated(message)

            trace = model.run(choose, jax.random.key(seed))
            return {site.name: jnp.asarray(trace[site.name]["value"]) for site in sites}

        seeds = np.random.default_rng(self._seed).integers(2**63, size=count)
        example = {name: values[0] for name, values in given.items()}
        with blaming_the_model(), tracing():
            graph = Graph(simulate, example, seeds[0])
        check_indices(model, graph)
        results = PerDraw(graph, example, seeds[0], most=count)(given, seeds)
        return {site.name: results[site.name] for site in sites}

    def _is_longer(self, site: Site) -> bool:
        return self._fitted is not None and site.shape != self._fitted.model.sites[site.name].shape


def _has_same_inputs(model: Model, fitted: Model) -> bool:
    """Whether all that the model is given is what it was fitted with. Observations may be left out."""
    given, before = (jax.tree.leaves_with_path(one.arguments) for one in (model, fitted))
    known = dict(before)
    return model is fitted or all(path in known and _is_same(value, known[path]) for path, value in given)


def _is_same(first: Any, second: Any) -> bool:
    first, second = np.asarray(first), np.asarray(second)
    return np.array_equal(first, second, equal_nan=first.dtype.kind == second.dtype.kind == "f")


def _simulated(message: Message) -> Any:
    """A new draw for a site, in the shape of its observations if it has any."""
    distribution, sample_shape = message["fn"], message["kwargs"]["sample_shape"]
    if message["value"] is not None:
        shape = jnp.shape(message["value"])
        shape = np.broadcast_shapes(shape[: len(shape) - distribution.event_dim], distribution.batch_shape)
        distribution, sample_shape = distribution.expand(shape), ()
    try:
        return distribution.sample(numpyro.prng_key(), sample_shape)
    except NotImplementedError:
        raise DecibanError(
            f"The distribution of {message['name']!r} cannot be drawn from. If it is a flat prior, use a "
            "proper one."
        ) from None
