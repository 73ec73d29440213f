"""A model's posterior as a density over one unconstrained vector, with discrete variables summed out."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import MaskedDistribution, biject_to

from deciban.program.elimination import Elimination
from deciban.program.factors import Factors
from deciban.program.model import Message, Model, Site, Trace, log_density_of


class Density:
    """The layout of the continuous variables in a vector, and the model's terms at such a vector."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.spans: dict[str, slice] = {}
        self.size = 0
        for site in model.having("continuous"):
            self.spans[site.name] = slice(self.size, self.size + math.prod(site.free_shape))
            self.size = self.spans[site.name].stop

    def plan(self) -> "Density":
        """Prepare to sum out discrete variables. That runs the model, so it must come before any tracing."""
        if self.model.having("discrete"):
            _ = self.elimination
        return self

    @cached_property
    def factors(self) -> Factors:
        # Any ordinary point serves to find the structure; the origin's ties could hide a dependence.
        somewhere = np.random.default_rng(0).uniform(-1, 1, self.size)
        return Factors(self.model, lambda discrete: self.terms(self.run(jnp.asarray(somewhere), discrete)))

    @cached_property
    def elimination(self) -> Elimination:
        return Elimination(self.factors)

    def _tables(self, position: Any, params: Mapping[str, Any] | None = None) -> list[Any]:
        terms = self.factors.evaluate(lambda discrete: self.terms(self.run(position, discrete, None, params)))
        return self.factors.tables(terms)

    def log_density(
        self, position: Any, rows: Mapping[str, Any] | None = None, params: Mapping[str, Any] | None = None
    ) -> Any:
        """The log density at a position. With `rows` for its subsampled plates, an unbiased estimate."""
        if self.model.having("discrete"):
            return self.elimination.log_total(self._tables(position, params))
        return sum(jnp.sum(term) for term in self.terms(self.run(position, {}, rows, params)).values())

    def log_density_holding(self, position: Any, held: Mapping[str, Any]) -> Any:
        """The log density with discrete variables at the `held` values, or summed out where NaN."""

        def terms_at(discrete: Mapping[str, Any]) -> dict[str, Any]:
            terms = self.terms(self.run(position, discrete))
            for name, values in held.items():
                terms[name] += jnp.where(jnp.isnan(values) | (discrete[name] == values), 0, -jnp.inf)
            return terms

        return self.elimination.log_total(self.factors.tables(self.factors.evaluate(terms_at)))

    def values(self, position: Any, seed: Any, names: Sequence[str]) -> dict[str, Any]:
        """The named sites' values at a position, with the discrete variables drawn given that position."""
        discrete = {}
        if self.model.having("discrete"):
            discrete = self.factors.values(
                self.elimination.draw(self._tables(position), jax.random.key(seed))
            )
        trace = self.run(position, discrete)
        return {name: jnp.asarray(trace[name]["value"]) for name in names}

    def redrawn(self, position: Any, seed: Any, names: Sequence[str]) -> Any:
        """The position with the named and the discrete sites drawn from their priors, given the rest."""
        free = {name: value for name, value in self._free_values(position, {}).items() if name not in names}
        trace = self.model.run(lambda message: self._choose(free, {}, message), jax.random.key(seed))
        for name in names:
            value = biject_to(trace[name]["fn"].support).inv(trace[name]["value"])
            position = position.at[self.spans[name]].set(value.ravel())
        return position

    def _choose(self, free: Mapping[str, Any], discrete: Mapping[str, Any], message: Message) -> Any:
        if message["name"] in free:
            return biject_to(message["fn"].support)(self.model.share(free, message))
        return self.model.share(discrete, message)

    @property
    def owners(self) -> list[str]:
        """The variable that each coordinate belongs to."""
        return [name for name, span in self.spans.items() for _ in range(span.start, span.stop)]

    def _free_values(self, position: Any, rows: Mapping[str, Any]) -> dict[str, Any]:
        free = {}
        for site in self.model.having("continuous"):
            value = position[self.spans[site.name]].reshape(site.free_shape)
            for plate, axis in site.plates:
                if plate in rows:
                    value = jnp.take(value, rows[plate], axis=len(site.batch_shape) + axis)
            free[site.name] = value
        return free

    def run(
        self,
        position: Any,
        discrete: Mapping[str, Any],
        rows: Mapping[str, Any] | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> Trace:
        """The model's trace at an unconstrained position and values of the discrete variables."""
        free = self._free_values(position, rows or {})
        trace = self.model.run(partial(self._choose, free, discrete), rows=rows, params=params)
        for name, value in free.items():
            trace[name]["free"] = value
        return trace

    def terms(self, trace: Trace) -> dict[str, Any]:
        """Each site's log density, element by element. They add up to the density of the position."""
        terms = {}
        for site in self.model.having("continuous", "discrete", "observed", "factor"):
            terms[site.name] = log_density_of(trace[site.name])
            if site.role == "continuous":
                terms[site.name] += self._log_volume(site, trace[site.name])
        return terms

    def _log_volume(self, site: Site, message: Message) -> Any:
        """How much the map onto a variable's support stretches volume."""
        distribution, free = message["fn"], message["free"]

        def per_element(cells: Any) -> Any:
            return jnp.sum(cells, axis=tuple(range(len(site.batch_shape), jnp.ndim(cells))))

        volume = per_element(biject_to(distribution.support).log_abs_det_jacobian(free, message["value"]))
        if site.name.endswith("_unobserved") and isinstance(distribution, MaskedDistribution):
            # `obs_mask` leaves an unused, flat variable for each observed row. Any proper density pins it.
            idle = per_element(-0.5 * (free**2 + np.log(2 * np.pi)))
            volume = jnp.where(distribution._mask, volume, idle)
        # A minibatch stands for all the rows.
        return volume * (math.prod(site.free_shape) / max(free.size, 1))
