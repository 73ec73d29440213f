"""Leave-one-out cross-validation by Pareto-smoothed importance sampling (Vehtari, Gelman and Gabry 2017)."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from deciban.errors import DecibanError, listing
from deciban.program.density import Density
from deciban.program.diagnostics import MOST_PARETO_K, label, pareto_smoothed
from deciban.program.model import Site, log_density_of
from deciban.program.predictive import Fitted
from deciban.program.runtime import PerDraw
from deciban.program.settings import MOST_DRAWN_CELLS
from deciban.views import Block, Facts, Table, Text, Viewable, plural

if TYPE_CHECKING:
    from deciban.program.posterior import Posterior

_MASKED = 1e-13  # a log likelihood that is 0 but for rounding
_DEEPEST = 300.0  # nats below the best state; exp of it is still a float


def log_likelihoods(density: Density, fitted: Fitted, sites: list[Site]) -> dict[str, np.ndarray]:
    """Each observation's log likelihood, (draw, …), with discrete variables summed out given the rest."""
    model = fitted.model
    if (cells := fitted.size * sum(math.prod(site.batch_shape) for site in sites)) > MOST_DRAWN_CELLS:
        raise DecibanError(
            f"The log likelihoods would hold {cells:,} numbers, past the limit of {MOST_DRAWN_CELLS:,}. Fit "
            "with fewer draws or, with so many rows, score a held-out set."
        )
    scored = model.having("continuous", "discrete", "observed", "factor")

    def terms_at(values: Mapping[str, Any]) -> dict[str, Any]:
        trace = model.at(values)
        return {site.name: log_density_of(trace[site.name]) for site in scored}

    def pointwise(values: dict[str, Any]) -> dict[str, Any]:
        if not model.having("discrete"):
            terms = terms_at(values)
            return {site.name: terms[site.name] for site in sites}
        terms = dict(density.factors.evaluate(lambda discrete: terms_at(values | dict(discrete))))
        own = {
            site.name: jnp.maximum(terms[site.name], terms[site.name].max(axis=0) - _DEEPEST)
            for site in sites
        }
        # The gradient is each run's posterior probability, and 1 / p(y | the rest) = E[1 / p(y | states)].
        chances = jax.grad(lambda own: density.elimination.log_total(density.factors.tables(terms | own)))(
            own
        )
        return {name: -jax.nn.logsumexp(jnp.log(chances[name]) - own[name], axis=0) for name in own}

    density.plan()
    results: dict[str, np.ndarray] = PerDraw(pointwise, fitted.example)(fitted.draws)
    return results


@dataclass(frozen=True, repr=False)
class Loo(Viewable):
    """How well a model predicts each observation from all the others."""

    pointwise: np.ndarray  # each observation's log predictive density
    pareto_k: np.ndarray  # above 0.7, that figure is unreliable
    p_loo: float  # the effective number of parameters
    fit_trusted: bool
    unreliable: list[str]  # the observations that sway the posterior too much for this method
    observations: np.ndarray  # all that were scored, flattened

    @property
    def elpd(self) -> float:
        return float(self.pointwise.sum())

    @property
    def se(self) -> float:
        return _standard_error(self.pointwise)

    @property
    def trusted(self) -> bool:
        return self.fit_trusted and not self.unreliable

    def __repr__(self) -> str:
        return f"<Loo: elpd {self.elpd:,.1f} ± {self.se:,.1f}>"

    def cautions(self) -> Iterator[str]:
        if not self.fit_trusted:
            yield "The fit itself is not trusted."
        if unreliable := self.unreliable:
            yield (
                f"Pareto k is above {MOST_PARETO_K} for {plural(len(unreliable), 'observation')} "
                f"({listing(unreliable)}), so the score is too hopeful. Refit without each to score it."
            )

    def view(self) -> list[Block]:
        facts = [
            ("Leave-one-out log score", f"{self.elpd:,.1f} ± {self.se:,.1f}"),
            ("Effective parameters", f"{self.p_loo:,.1f}"),
            ("Largest Pareto k", f"{self.pareto_k.max():.2f}"),
        ]
        return [Facts(facts), *(Text(caution, "warning") for caution in self.cautions())]

    def to_dict(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in ("elpd", "se", "p_loo", "trusted", "unreliable")}
        return figures | {"pointwise": self.pointwise.tolist(), "pareto_k": self.pareto_k.tolist()}


def _standard_error(pointwise: np.ndarray) -> float:
    return float(np.sqrt(len(pointwise) * pointwise.var()))


def leave_one_out(
    log_likelihood: Mapping[str, np.ndarray], observed: Mapping[str, np.ndarray], fit_trusted: bool
) -> Loo:
    """From each site's (draw, …)."""
    scores, tails, names, within = [], [], [], 0.0
    for name, draws in log_likelihood.items():
        for index, column in zip(np.ndindex(draws.shape[1:]), draws.reshape(len(draws), -1).T, strict=True):
            if np.abs(column).max() < _MASKED:
                continue
            log_weights, k = pareto_smoothed(-column)
            scores.append(_log_sum(log_weights + column))
            tails.append(k)
            names += [label(name, index)] if k > MOST_PARETO_K else []
            within += _log_sum(column) - math.log(len(column))
    if not scores:
        raise DecibanError("Every observation is masked or certain, so there is nothing to score.")
    seen = np.concatenate(
        [np.zeros(0), *(observed[name].ravel() for name in log_likelihood if name in observed)]
    )
    return Loo(
        np.array(scores), np.array(tails), within - sum(scores), fit_trusted, names, seen[~np.isnan(seen)]
    )


def _log_sum(logs: np.ndarray) -> float:
    return float(logs.max() + np.log(np.exp(logs - logs.max()).sum()))


class Standing(NamedTuple):
    """One model in a comparison. `difference` is its score less the best model's."""

    name: str
    elpd: float
    p_loo: float
    difference: float
    difference_se: float
    trusted: bool


class Comparison(Viewable):
    """Models by their leave-one-out scores, the best first."""

    def __init__(self, scores: Mapping[str, Loo]) -> None:
        self._scores = dict(sorted(scores.items(), key=lambda item: -item[1].elpd))
        self.best, top = next(iter(self._scores.items()))
        self.standings = [
            Standing(
                name,
                loo.elpd,
                loo.p_loo,
                loo.elpd - top.elpd,
                _standard_error(loo.pointwise - top.pointwise),
                loo.trusted,
            )
            for name, loo in self._scores.items()
        ]

    @property
    def is_clear(self) -> bool:
        """Whether the best model leads every other by 4 nats and by two standard errors."""
        return all(-other.difference > max(4, 2 * other.difference_se) for other in self.standings[1:])

    def __repr__(self) -> str:
        return str(self)

    def view(self) -> list[Block]:
        ending = "." if self.is_clear else ", but not clearly."
        rows = [
            [
                one.name,
                f"{one.elpd:,.1f}",
                f"{one.p_loo:,.1f}",
                f"{one.difference:,.1f} ± {one.difference_se:,.1f}",
            ]
            for one in self.standings
        ]
        return [
            Text(f"{self.best} predicts best{ending}", "headline"),
            Table(["model", "log score", "effective parameters", "against the best"], rows),
            *(
                Text(f"{name}: {note}", "warning")
                for name, loo in self._scores.items()
                for note in loo.cautions()
            ),
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "best": self.best,
            "is_clear": self.is_clear,
            "standings": [one._asdict() for one in self.standings],
        }


def compare(fits: "Mapping[str, Posterior | Loo] | None" = None, /, **named: "Posterior | Loo") -> Comparison:
    """Rank posteriors of the same observations, or their `loo` scores, by how well each predicts them."""
    given = {**(fits or {}), **named}
    if len(given) < 2:
        raise DecibanError(
            "A comparison needs at least two named posteriors, as in compare(line=a, curve=b)."
        )
    scores = {name: fit if isinstance(fit, Loo) else fit.loo() for name, fit in given.items()}
    first, *others = scores
    for other in others:
        ours, theirs = scores[first].observations, scores[other].observations
        if ours.shape != theirs.shape or not np.allclose(ours, theirs):
            raise DecibanError(
                f"{first!r} and {other!r} were fitted to different observations, so their scores cannot be "
                "compared. Observe the same values, in the same order, on the same scale and under the same "
                "mask."
            )
    if len({len(loo.pointwise) for loo in scores.values()}) > 1:
        raise DecibanError("These models group the observations differently. Use .to_event alike in each.")
    return Comparison(scores)
