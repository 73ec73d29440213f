"""Choosing an engine, and running it."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from deciban.errors import DecibanError, listing
from deciban.program.arguments import as_jax
from deciban.program.checks import find_fault
from deciban.program.density import Density
from deciban.program.model import Model, blaming_the_model
from deciban.program.posterior import Posterior
from deciban.program.predictive import Predictive
from deciban.program.runtime import float64
from deciban.program.sampling import Nuts, sample
from deciban.program.settings import Fit, Settings
from deciban.program.verdict import UntrustedWarning


class Inference(Settings):
    """The options of a fit: `method`, `seed`, `chains`, `draws`, `target_accept`, `max_depth`, `repairs`,
    `steps` and `progress`.

    >>> import jax.numpy as jnp, numpyro, numpyro.distributions as dist
    >>> def dentist(toothache, catch):
    ...     cavity = numpyro.sample("cavity", dist.Bernoulli(0.2))
    ...     numpyro.sample("toothache", dist.Bernoulli(jnp.where(cavity, 0.6, 0.1)), obs=toothache)
    ...     numpyro.sample("catch", dist.Bernoulli(jnp.where(cavity, 0.9, 0.2)), obs=catch)
    >>> posterior = Inference(seed=1).run(dentist, toothache=1, catch=1)
    >>> posterior.method, round(posterior["cavity"][1] * 31, 9)
    ('exact', 27.0)
    """

    def run(self, model: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Posterior:
        """The posterior of `model(*args, **kwargs)`. It warns if the answer cannot be trusted."""
        return self._run(model, args, kwargs)

    def prior(self, model: Callable[..., Any], /, *args: Any, **kwargs: Any) -> dict[str, np.ndarray]:
        """Draws of every variable before any data is seen, the observed ones included: (draw, …)."""
        return Predictive(None, self.chains * self.draws, self.seed).of(Model(model, args, kwargs))

    def _run(
        self,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: Mapping[str, Any],
        is_retry: bool = False,
    ) -> Posterior:
        model = Model(function, args, kwargs)
        settings = replace(self, method=_method_for(model) if self.method == "auto" else self.method)
        try:
            density = Density(model)
            fit = _fit(density, settings)
        except DecibanError:
            raise
        except (ValueError, TypeError, NotImplementedError) as error:
            has_numpy = any(not isinstance(model.arguments[name], jax.Array) for name in model.arrays)
            if isinstance(error, jax.errors.TracerArrayConversionError) and has_numpy and not is_retry:
                # Some gradients, such as odeint's, index the data by a variable where the model does not.
                with float64():
                    args, kwargs = tuple(map(as_jax, args)), as_jax(dict(kwargs))
                return self._run(function, args, kwargs, is_retry=True)
            # NumPyro refuses a bad constant without saying whose it is.
            with blaming_the_model():
                raise find_fault(model) or error from None
        verdict = replace(fit.verdict, notes=fit.verdict.notes + _notes(model, settings.method))
        if not verdict.trusted:
            problems = " ".join(map(str, verdict.problems))
            warnings.warn(f"This posterior is not trusted. {problems}", UntrustedWarning, stacklevel=3)
        return Posterior(density, settings, fit._replace(verdict=verdict))


def infer(model: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Posterior:
    """The checked posterior of a NumPyro model. All arguments go to the model; `Inference` takes options.

    >>> import numpyro, numpyro.distributions as dist
    >>> def coin(tosses, heads):
    ...     bias = numpyro.sample("bias", dist.Beta(1, 1))
    ...     numpyro.sample("heads", dist.Binomial(tosses, bias), obs=heads)
    >>> posterior = infer(coin, 8, heads=6)
    >>> posterior.verdict.trusted, f"{posterior.draws['bias'].mean():.1f}"
    (True, '0.7')
    """
    return Inference()._run(model, args, kwargs)


def _method_for(model: Model) -> str:
    if not model.having("continuous"):
        return "exact"
    return "meanfield" if model.subsampled else "nuts"


def _fit(density: Density, settings: Settings) -> Fit:
    if not density.size and not density.model.having("discrete"):
        raise DecibanError(
            "The model has no unobserved variable. Declare one with numpyro.sample(name, prior)."
        )
    if settings.method == "exact":
        from deciban.program.exact import solve

        return solve(density, settings)
    if not density.size:
        raise DecibanError(
            f"The method {settings.method} needs a continuous variable, and this model has none. Use exact."
        )
    density.plan()
    if settings.method in ("meanfield", "fullrank"):
        from deciban.program.variational import approximate

        return approximate(density, settings)
    if settings.method == "nuts":
        return sample(density, settings, Nuts)
    from deciban.program.classic import Classic

    return sample(density, settings, Classic)


def _notes(model: Model, method: str) -> tuple[str, ...]:
    notes = []
    if not model.having("observed", "factor"):
        notes.append("Nothing was observed, so this is the prior.")
    if params := [site.name for site in model.having("param")]:
        fate = "were optimised, and have no uncertainty" if model.params else "kept their initial values"
        notes.append(f"The numpyro.param sites {listing(params)} {fate}.")
    return tuple(notes)
