"""A posterior as a page."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from deciban.errors import DecibanError
from deciban.files import StrPath
from deciban.program.diagnostics import arviz, label
from deciban.views import Text, percent
from deciban.views.charts import GREY, Axis, Bars, Density, Layer, Line, Panel, Panels, Plot, Scatter
from deciban.views.page import Heading, Part, write_page

if TYPE_CHECKING:
    from deciban.program.posterior import Posterior

_MOST_SCALARS = 12
_MOST_SITES_CHECKED = 6
_REPLICAS = 200
_CURVES = 25
_MOST_ROWS = 60
_MOST_TRACE_POINTS = 500


def _scalars(posterior: "Posterior") -> dict[str, np.ndarray]:
    """The series worth drawing: those that the verdict names, then each variable's in turn."""
    blamed = {problem.variable for problem in posterior.verdict.problems}
    summary = posterior.summary()
    found = [
        (scalar not in blamed, place, scalar, draws[(..., *index)])
        for name, draws in posterior.draws.items()
        for place, index in enumerate(np.ndindex(draws.shape[2:]))
        if (scalar := label(name, index)) in summary
        and 1e-12 * abs(summary[scalar].mean) < summary[scalar].sd < np.inf
    ]
    chosen = {entry[2] for entry in sorted(found, key=lambda entry: entry[:2])[:_MOST_SCALARS]}
    return {scalar: series for _, _, scalar, series in found if scalar in chosen}


def _density(name: str, series: np.ndarray, posterior: "Posterior") -> Panel:
    values, counts = np.unique(series, return_counts=True)
    if series.dtype.kind != "f" and len(values) <= 12:
        exact = posterior[name] if name in posterior.marginals else {}
        shares = [exact.get(value, count / series.size) for value, count in zip(values, counts, strict=True)]
        return Bars([str(value) for value in values], shares, name, Axis(percent=True))
    # A few far draws of a heavy tail would squeeze the rest into one line.
    least, low, high, most = np.quantile(series.astype(float), [0.002, 0.05, 0.95, 0.998])
    inside = series[(series >= least) & (series <= most)] if least < most else series
    with arviz() as stats:
        x, y, _ = stats.kde(inside.astype(float).ravel(), grid_len=128)
    return Plot([Density(x, y, interval=(low, high))], name, y=Axis(hidden=True))


def _trace(name: str, series: np.ndarray) -> Panel:
    steps = np.arange(series.shape[1])[:: max(series.shape[1] // _MOST_TRACE_POINTS, 1)]
    lines = [Line(steps, chain[steps], thin=True, colour=place) for place, chain in enumerate(series[:8])]
    return Plot(lines, f"{name}, by chain", Axis("draw"))


def _predictive_check(name: str, observed: np.ndarray, replicas: np.ndarray) -> Iterator[Part]:
    replicas = replicas.reshape(len(replicas), -1).astype(float)
    observed = np.resize(observed, replicas.shape[1]).astype(float)
    replicas, observed = replicas[:, np.isfinite(observed)], observed[np.isfinite(observed)]
    if not observed.size:
        return
    low, middle, high = np.quantile(replicas, [0.05, 0.5, 0.95], axis=0)
    covered = np.mean((low <= observed) & (observed <= high))
    yield Text(f"{name}: {percent(covered)} of the observations lie within their 90% predictive intervals.")
    shares = np.linspace(0, 1, min(len(observed), 100))
    curves: list[Layer] = [
        Line(np.quantile(replica, shares), shares, "" if place else "simulated", thin=True, colour=GREY)
        for place, replica in enumerate(replicas[:: max(len(replicas) // _CURVES, 1)])
    ]
    curves.append(Line(np.quantile(observed, shares), shares, "observed", colour=1))
    rows = np.unique(np.linspace(0, len(observed) - 1, _MOST_ROWS).astype(int))
    intervals = [
        Scatter(rows, middle[rows], "predicted, 90%", (low[rows], high[rows]), colour=0),
        Scatter(rows, observed[rows], "observed", colour=1),
    ]
    panels = [Plot(intervals, f"{name}, row by row", Axis("row", whole=True))]
    if len(observed) > 1:
        panels.append(Plot(curves, f"{name}, all rows", Axis(name), Axis("share at or below", percent=True)))
    yield Panels(panels)


def _criticism(posterior: "Posterior") -> Iterator[Part]:
    if not posterior.observed:
        return
    yield Heading("Predictive check")
    try:
        replicas = posterior.predictive(draws=_REPLICAS)()
    except DecibanError as error:
        yield Text(str(error), "note")
        return
    for name, observed in list(posterior.observed.items())[:_MOST_SITES_CHECKED]:
        yield from _predictive_check(name, observed, replicas[name])


def write_report(posterior: "Posterior", path: StrPath, title: str) -> None:
    panels = []
    for name, series in _scalars(posterior).items():
        panels.append(_density(name, series, posterior))
        if posterior.sample_stats:
            panels.append(_trace(name, series))
    parts: list[Part] = [Heading("Answer"), *posterior.view()]
    if panels:
        parts += [Heading("Densities and traces" if posterior.sample_stats else "Densities"), Panels(panels)]
    write_page(path, title, [*parts, *_criticism(posterior)])
