"""What a fit gives: draws, a verdict on them, and everything that follows from them."""

from collections.abc import Collection, Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
import numpy as np
from numpyro.distributions import MaskedDistribution

from deciban.belief import Belief
from deciban.errors import DecibanError, listing, unknown_name
from deciban.files import StrPath
from deciban.program.density import Density
from deciban.program.diagnostics import label
from deciban.program.loo import Loo, leave_one_out, log_likelihoods
from deciban.program.mixing import mixing_of
from deciban.program.model import Message, layers
from deciban.program.predictive import Fitted, Predictive
from deciban.program.runtime import PerDraw
from deciban.program.sensitivity import Sensitivity, power_scale
from deciban.program.settings import METHODS, Fit, Settings
from deciban.program.summary import Summary, exact_figures, figures_of
from deciban.views import Block, Facts, Table, Text, Viewable, number, percent, plural

if TYPE_CHECKING:
    import polars as pl

_LARGE = 200  # elements, past which a derived or discrete variable is summarised only on request
_STATES_SHOWN = 8
_BELIEFS_SHOWN = 30


class Posterior(Viewable):
    """`draws[name]` is (chain, draw, …). `posterior[name]` is a finite variable's `Belief`."""

    def __init__(self, density: Density, settings: Settings, fit: Fit) -> None:
        self.method, self.verdict, self.draws = settings.method, fit.verdict, fit.draws
        self.log_evidence = fit.log_evidence  # known for exact inference
        self.has_data = bool(density.model.having("observed", "factor"))
        self.sample_stats = dict(fit.sample_stats)
        self.seconds = dict(fit.seconds)
        self._density, self._model, self._settings, self._exact = (
            density,
            density.model,
            settings,
            fit.marginals,
        )
        self._mixing = None if fit.mixing is None else dict(fit.mixing)

    def __repr__(self) -> str:
        return (
            f"<Posterior by {METHODS[self.method]}: {'trusted' if self.verdict.trusted else 'not trusted'}>"
        )

    @cached_property
    def _fitted(self) -> Fitted:
        latent = self._model.having("continuous", "discrete")
        return Fitted(self._model, {site.name: _pooled(self.draws[site.name]) for site in latent})

    def _named(self, names: Collection[str]) -> list[str]:
        """The variables asked for; by default, all but large ones that follow from the others."""
        for name in names:
            if name not in self.draws:
                raise unknown_name("variable", name, self.draws, "in the posterior")
        sites = (self._model.sites[name] for name in self.draws)
        usual = [site for site in sites if site.role == "continuous" or site.size <= _LARGE or self._exact]
        return list(names) or [site.name for site in usual]

    @cached_property
    def marginals(self) -> dict[str, np.ndarray]:
        """Each finite variable's probabilities, (…, state): exact, or else the shares among the draws."""
        return dict(self._exact) or {
            site.name: np.stack(
                [(self.draws[site.name] == state).mean(axis=(0, 1)) for state in site.states], -1
            )
            for site in self._model.having("discrete")
        }

    def __getitem__(self, key: str | tuple[Any, ...]) -> Belief:
        """A finite variable's marginal. An element of an array is `posterior["label", 3]`."""
        name, *index = key if isinstance(key, tuple) else (key,)
        if name not in self.marginals:
            if name in self.draws:
                raise DecibanError(f"{name!r} is not a finite variable. Its values are in draws[{name!r}].")
            raise unknown_name("finite variable", name, self.marginals, "in the posterior")
        site = self._model.sites[name]
        if len(index) != len(site.shape) or not all(
            -n <= at < n for at, n in zip(index, site.shape, strict=True)
        ):
            example = ", ".join([repr(name), *"0" * len(site.shape)])
            raise DecibanError(
                f"{name!r} has the shape {site.shape}. Ask for one element: posterior[{example}]."
            )
        return Belief.from_probabilities(tuple(site.states), self.marginals[name][tuple(index)].tolist())

    def summary(self, *names: str) -> Summary:
        """Means, quantiles and diagnostics, of the named variables or of all."""
        figures = {}
        for name in self._named(names):
            if name in self._exact:
                figures[name] = exact_figures(self._exact[name], self._model.sites[name].states)
                continue
            if self._mixing is not None and name not in self._mixing:
                self._mixing[name] = mixing_of(self.draws[name])
            figures[name] = figures_of(self.draws[name], None if self._mixing is None else self._mixing[name])
        return Summary(figures)

    def predict(self, /, *args: Any, **kwargs: Any) -> dict[str, np.ndarray]:
        """Posterior predictive draws, (draw, …), for new arguments or, with none, for the fitted ones."""
        return self.predictive()(*args, **kwargs)

    def predictive(
        self,
        *,
        draws: int | None = None,
        seed: int | None = None,
        fresh: Collection[str] = (),
        keep: Collection[str] = (),
    ) -> Predictive:
        """`predict` with options. Variables named in `fresh` are drawn anew, and those in `keep` are not."""
        fresh, keep = ([names] if isinstance(names, str) else names for names in (fresh, keep))
        for name in {*fresh, *keep} - self._fitted.draws.keys():
            raise unknown_name("sampled variable", name, self._fitted.draws, "in the posterior")
        count = self._fitted.size if draws is None else draws
        return Predictive(self._fitted, count, self._settings.seed if seed is None else seed, fresh, keep)

    @cached_property
    def observed(self) -> dict[str, np.ndarray]:
        """The observations, by site. Those that a mask leaves out are NaN."""

        def observations(values: dict[str, Any]) -> dict[str, Any]:
            trace = self._model.at(values)
            return {site.name: _unmasked(trace[site.name]) for site in self._model.having("observed")}

        found = PerDraw(observations, self._fitted.example, most=1)(self._fitted.spread(1).draws)
        return {site.name: found[site.name][0] for site in self._model.having("observed")}

    def log_likelihood(self, *names: str) -> dict[str, np.ndarray]:
        """Each observation's log likelihood, (chain, draw, …). A `numpyro.factor` counts only if named."""
        sites = {site.name: site for site in self._model.having("observed", "factor")}
        for name in names:
            if name not in sites:
                raise unknown_name("observed variable", name, sites)
        if not (chosen := [sites[name] for name in names] or self._model.having("observed")):
            raise DecibanError(
                "The model has no observed variable. Name the factor that holds its likelihood."
            )
        logs = log_likelihoods(self._density, self._fitted, chosen)
        return {site.name: self._by_chain(logs[site.name]) for site in chosen}

    def loo(self, *names: str) -> Loo:
        """The leave-one-out predictive score of the observations, or of the named sites'."""
        factors = [site.name for site in self._model.having("factor") if site.is_factor]
        if factors and self.observed and not names:
            raise DecibanError(
                f"The numpyro.factor {listing(factors)} may be prior or likelihood. Name every site of the "
                f"likelihood, as in loo({', '.join(map(repr, [*self.observed, *factors]))}) or with "
                "--likelihood; `compare` takes such scores too."
            )
        logs = {name: _pooled(values) for name, values in self.log_likelihood(*names).items()}
        return leave_one_out(logs, self.observed, self.verdict.trusted)

    def sensitivity(self, *names: str, priors: Sequence[str] | None = None) -> Sensitivity:
        """What the prior drives. `priors` are the sites to scale: by default, the top-level ones."""
        draws = {name: self.draws[name] for name in self._named(names)}
        return power_scale(self._fitted, draws, [priors] if isinstance(priors, str) else priors)

    def _by_chain(self, pooled: np.ndarray) -> np.ndarray:
        return pooled.reshape(self._settings.chains, self._settings.draws, *pooled.shape[1:])

    def to_table(self, *names: str) -> "pl.DataFrame":
        """A row for each draw: its chain and number, then a column for each scalar."""
        import polars as pl

        from deciban.tables.names import unused_names

        columns = {
            label(name, index): _pooled(self.draws[name])[(slice(None), *index)]
            for name in (self._named(names) if names else self.draws)
            for index in np.ndindex(self.draws[name].shape[2:])
        }
        places = np.divmod(np.arange(self._fitted.size), self._settings.draws)
        return pl.DataFrame(
            dict(zip(unused_names(["chain", "draw"], columns), places, strict=True)) | columns
        )

    def to_arviz(self, *, log_likelihood: bool = True, predictive: bool = False) -> Any:
        """An ArviZ `DataTree`, with plates as the names of dimensions."""
        if find_spec("arviz_base") is None:
            raise DecibanError("This needs ArviZ. Run: pip install arviz-base")
        from arviz_base import from_dict

        groups = {"posterior": self.draws, "sample_stats": self.sample_stats, "observed_data": self.observed}
        if log_likelihood and self.observed:
            groups["log_likelihood"] = self.log_likelihood()
        if predictive and self.observed:
            predicted = self.predict()
            groups["posterior_predictive"] = {name: self._by_chain(predicted[name]) for name in self.observed}
        dims = {
            site.name: [plate for plate, _ in sorted(site.plates, key=lambda plate: plate[1])]
            for site in self._model.having("continuous", "discrete", "observed")
            if site.plates and len(site.plates) == len(site.shape) == len(site.batch_shape)
        }
        return from_dict({name: group for name, group in groups.items() if group}, dims=dims)

    def report(self, path: StrPath, title: str = "Posterior") -> None:
        """Write one HTML page with the verdict, densities, traces and a predictive check."""
        from deciban.program.report import write_report

        write_report(self, path, title)

    def _beliefs(self) -> list[Block]:
        rows = []
        scalars = [site for site in self._model.having("discrete") if not site.shape]
        for site in scalars[:_BELIEFS_SHOWN]:
            likeliest = sorted(self[site.name].items(), key=lambda item: -item[1])[:_STATES_SHOWN]
            rows.append([site.name, ", ".join(f"{state}: {percent(p)}" for state, p in sorted(likeliest))])
        return [Table(["", "probabilities"], rows, align="ll")] if rows else []

    def view(self) -> list[Block]:
        trust = "trusted" if self.verdict.trusted else "NOT TRUSTED"
        size = f"{plural(self._settings.chains, 'chain')} of {plural(self._settings.draws, 'draw')}"
        engine = METHODS[self.method] + ("" if self._mixing is None else f", {size}")
        blocks = [Text(f"By {engine}: {trust}.", "headline"), *self._beliefs(), *self.summary().view()]
        if self.log_evidence is not None:
            blocks.append(Facts([("Log evidence", number(self.log_evidence, 6))]))
        return blocks + self.verdict.view()[1:]

    def to_dict(self) -> dict[str, Any]:
        marginals = {
            label(site.name, index): dict(
                zip(map(str, site.states), self.marginals[site.name][index].tolist(), strict=True)
            )
            for site in self._model.having("discrete")
            for index in np.ndindex(site.shape)
        }
        return {
            "method": self.method,
            "verdict": self.verdict.to_dict(),
            "summary": self.summary().to_dict(),
            "marginals": marginals,
            "log_evidence": self.log_evidence,
        }


def _unmasked(message: Message) -> Any:
    value = jnp.asarray(message["value"])
    for layer in layers(message["fn"]):
        if isinstance(layer, MaskedDistribution):
            value = jnp.where(
                jnp.reshape(layer._mask, jnp.shape(layer._mask) + (1,) * layer.event_dim), value, jnp.nan
            )
    return value


def _pooled(draws: np.ndarray) -> np.ndarray:
    return draws.reshape(draws.shape[0] * draws.shape[1], *draws.shape[2:])
