"""Which parameters the prior drives, by power scaling (Kallioinen, Paananen, Bürkner and Vehtari 2024).

Raising the prior or the likelihood to a power near one reweights the draws, so nothing is refitted.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from deciban.errors import DecibanError, listing, unknown_name
from deciban.program.diagnostics import arviz, label, pareto_smoothed
from deciban.program.graph import Graph
from deciban.program.mixing import elements, is_fixed
from deciban.program.model import Site
from deciban.program.predictive import Fitted
from deciban.program.runtime import PerDraw
from deciban.views import Block, Table, Text, Viewable

THRESHOLD = 0.05
_POWERS = (1 / 1.01, 1.01)
_ROWS_SHOWN = 30
_REARRANGING = {
    "broadcast_in_dim",
    "convert_element_type",
    "gather",
    "reshape",
    "slice",
    "squeeze",
    "transpose",
}


class Influence(NamedTuple):
    """How far one scalar's posterior moves for a doubling of the prior's, or the likelihood's, weight."""

    prior: float
    likelihood: float
    driver: str | None  # the variable whose prior moves it most, if the prior matters

    @property
    def diagnosis(self) -> str:
        if self.prior < THRESHOLD:
            return ""
        return (
            "prior and data may conflict" if self.likelihood >= THRESHOLD else "the prior outweighs the data"
        )


class Sensitivity(Viewable):
    """`influences` by scalar; `prior_driven` names those that the prior moves."""

    def __init__(self, influences: Mapping[str, Influence]) -> None:
        self.influences = dict(influences)
        self.prior_driven = [name for name, one in influences.items() if one.prior >= THRESHOLD]

    def __repr__(self) -> str:
        return str(self)

    def view(self) -> list[Block]:
        headline = (
            f"The prior drives {listing(self.prior_driven)}."
            if self.prior_driven
            else "No prior drives the answer."
        )
        ranked = sorted(self.influences.items(), key=lambda item: -item[1].prior)[:_ROWS_SHOWN]
        rows = [
            [name, f"{one.prior:.3f}", f"{one.likelihood:.3f}", one.driver or "", one.diagnosis]
            for name, one in ranked
        ]
        table = Table(["", "prior", "likelihood", "most by the prior of", ""], rows, align="lrrll")
        return [Text(headline, "headline"), table]

    def to_dict(self) -> dict[str, Any]:
        influences = {
            name: one._asdict() | {"diagnosis": one.diagnosis} for name, one in self.influences.items()
        }
        return {"prior_driven": self.prior_driven, "influences": influences}


def _is_standardised(site: Site, inputs: list[Site], graph: Graph) -> bool:
    """Whether this is the z of `mean + spread * z`: a lower level of the model, written as a top one."""
    if site.scan or site.name.endswith(("_decentered", "_base")):
        return True
    spreads = {place for place, one in enumerate(inputs) if one.is_bounded or one.size == 1}
    varying, copies = graph.varying(), {graph.inputs[inputs.index(site)]}
    for operation in graph.operations if site.is_standard and site.size > 1 else ():
        name, read = operation.primitive.name, operation.inputs
        if name in _REARRANGING and read[0] in copies:
            copies.update(operation.outputs)
        is_scaled = name in ("mul", "dot_general") and copies.intersection(read)
        if is_scaled and any(number in varying and varying[number] <= spreads for number in read):
            return True
    return False


def _log_densities(fitted: Fitted, priors: Sequence[str] | None) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """For each draw, the log density of each prior to be scaled, and the log likelihood."""
    model = fitted.model
    sites = {site.name: site for site in model.having("continuous", "discrete", "observed", "factor")}
    graph = fitted.log_densities(sites.values())
    if priors is None:
        # A prior that depends on other variables is the model's structure; only the top level is scaled.
        inputs, sources = [sites[name] for name in sorted(fitted.draws)], graph.arranged(graph.sources())
        tops = [site for place, site in enumerate(inputs) if sources[site.name] <= {place}]
        priors = [site.name for site in tops if not _is_standardised(site, inputs, graph)]
    for name in priors:
        if name not in sites or sites[name].role == "observed":
            raise unknown_name(
                "prior", name, [site.name for site in sites.values() if site.role != "observed"]
            )
    data = [site.name for site in model.having("observed", "factor") if site.name not in priors]
    if not data:
        raise DecibanError("Nothing was observed, so everything follows the prior.")
    logs = PerDraw(graph, fitted.example)(fitted.draws)
    return {name: logs[name] for name in priors}, np.sum([logs[name] for name in data], axis=0)


def _weights(log_density: np.ndarray) -> list[np.ndarray]:
    return [np.exp(pareto_smoothed((power - 1) * log_density)[0])[None] for power in _POWERS]


def power_scale(fitted: Fitted, draws: Mapping[str, np.ndarray], priors: Sequence[str] | None) -> Sensitivity:
    """The sensitivity of each scalar in `draws`, which are (chain, draw, …)."""
    log_priors, log_likelihood = _log_densities(fitted, priors)
    whole_prior, likelihood = (
        _weights(sum(log_priors.values(), np.zeros(fitted.size))),
        _weights(log_likelihood),
    )
    each_prior = {name: _weights(logs) for name, logs in log_priors.items()}
    influences = {}
    with arviz() as stats:

        def shift(series: np.ndarray, weights: list[np.ndarray]) -> float:
            return float(stats.power_scale_sense(series.reshape(1, -1), *weights, *_POWERS))

        for name, values in draws.items():
            all_series = elements(values)
            for index, series, fixed in zip(
                np.ndindex(values.shape[2:]), all_series, is_fixed(all_series), strict=True
            ):
                if fixed:
                    continue
                prior = shift(series, whole_prior)
                shifts = {
                    site: shift(series, weights) for site, weights in each_prior.items() if prior >= THRESHOLD
                }
                driver = max(shifts, key=shifts.__getitem__, default=None)
                influences[label(name, index)] = Influence(prior, shift(series, likelihood), driver)
    return Sensitivity(influences)
