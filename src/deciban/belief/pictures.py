"""The calculators' charts, as records."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from deciban.belief import logs
from deciban.belief.belief import Belief
from deciban.belief.quadrature import Floats
from deciban.belief.rule import PriorSweep
from deciban.belief.screening import Screening, Stage
from deciban.belief.screening_view import outcome
from deciban.belief.show import level_text, shown_chances, span, weights
from deciban.belief.study import holding, log_odds_interval
from deciban.views import decibans, percent
from deciban.views.charts import GREY, Axis, Bars, Density, Layer, Line, Mark, Node, Panels, Plot, Tree

if TYPE_CHECKING:
    from deciban.belief.conjugate import Beta
    from deciban.belief.rates import Rates

_BLUE, _ORANGE = 0, 1
_POINTS = 400
_STAGES_DRAWN = 3
_SHARE = (0.0, 1.0)


def waterfall(belief: Belief) -> Bars:
    """Each step starts where the last one ended, and the answer is where the last one ends."""
    names, steps = zip(*weights(belief, in_order=True), strict=True)
    reach = 1.3 * sum(abs(step) for step in steps if math.isfinite(step)) or 10
    # Certainty is infinitely far away, so it is drawn just beyond everything else.
    drawn = [max(-reach, min(reach, step)) for step in steps]
    *starts, end = accumulate(drawn, initial=0.0)
    chance = percent(shown_chances(belief)[belief.hypothesis])
    return Bars(
        labels=[*names, "posterior"],
        values=[*drawn, end],
        starts=[*starts, 0],
        texts=list(map(decibans, (*steps, belief.decibans))),
        colours=[GREY, *(_ORANGE if step < 0 else _BLUE for step in steps[1:]), GREY],
        title=f"The probability of {belief.hypothesis} is {chance}",
        x=Axis(f"decibans for {belief.hypothesis} against {belief.against} (0 is even odds)"),
    )


def _priors(label: str, *shown: float | None) -> tuple[Floats, Axis]:
    """Priors to draw a curve over: on a log scale, if one that must be seen is small."""
    least = min((prior for prior in shown if prior), default=1)
    if least >= 0.05:
        return np.linspace(1e-9, 1 - 1e-9, _POINTS), Axis(label, _SHARE, percent=True)
    start = 10.0 ** math.floor(math.log10(max(least, 1e-300) / 2))
    priors = np.union1d(np.geomspace(start, 0.5, _POINTS), np.linspace(0.5, 1 - 1e-9, _POINTS // 4))
    return priors, Axis(f"{label} (log scale)", (start, 1), percent=True, log=True)


def _posteriors(priors: Floats, log_ratio: float) -> list[float]:
    return [logs.logistic(logs.logit(prior) + log_ratio) for prior in priors.tolist()]


def _here(prior: float, posterior: float) -> list[Layer]:
    return [Mark(prior, posterior, f"{percent(prior)} → {percent(posterior)}")] if prior else []


def sweep_curve(sweep: PriorSweep) -> Plot:
    priors, axis = _priors("prior", sweep.prior, sweep.flips_at)
    layers = [
        Line(priors, _posteriors(priors, sweep.log_bayes_factor), "with this evidence"),
        Line(priors, priors, "with none", dashed=True, colour=GREY),
        *_here(sweep.prior, sweep.posterior(sweep.prior)),
    ]
    if sweep.flips_at:
        layers.append(Mark(x=sweep.flips_at, label=f"flips at {percent(sweep.flips_at)}", colour=_ORANGE))
    title = f"How much the prior of {sweep.hypothesis} matters"
    return Plot(layers, title, axis, Axis("posterior", (-0.02, 1.02), percent=True))


def _branches(stages: Sequence[Stage], ill: bool, several: bool) -> list[Node]:
    """Those who reach the first of these tests, split by its result. Those who match go on."""
    stage, *later = stages
    nodes = []
    for result, word in ((True, "positive"), (False, "negative")):
        share = stage.assumed.likelihoods(result)[not ill]
        followed = result == (stage.result is not False)
        nodes.append(
            Node(
                f"{stage.frequencies.having(result)[not ill]:,}",
                f"test {word}" if several else f"{'true' if result == ill else 'false'} {word}",
                percent(share) if several else f"{percent(share)} test {word}",
                _branches(later, ill, several) if followed and later else (),
                (_ORANGE if ill else _BLUE) if followed and not later else GREY,
            )
        )
    return nodes


def frequency_tree(answer: Screening) -> Tree:
    stages, several = answer.stages, len(answer.stages) > 1
    first = stages[0].frequencies
    sides = [
        Node(f"{count:,}", label, percent(share), _branches(stages, ill, several))
        for ill, count, label, share in (
            (True, first.ill, "with the condition", answer.prevalence),
            (False, first.well, "without it", 1 - answer.prevalence),
        )
    ]
    ill, well = answer.frequencies.having(stages[-1].result is not False)
    who = "get these results" if several else f"test {outcome(stages[0])}"
    title = f"{ill:,} of the {ill + well:,} who {who} have the condition"
    return Tree(Node(f"{answer.people:,}", "people", children=sides), title)


def _prevalence_curve(answer: Screening) -> Plot:
    prevalence, several = float(answer.prevalence), len(answer.stages) > 1
    priors, axis = _priors("prevalence", prevalence)
    *before, last = answer.stages
    earlier = sum(logs.log(stage.assumed.ratio(bool(stage.result))) for stage in before)
    layers: list[Layer] = []
    for result, word, colour in ((True, "positive", _ORANGE), (False, "negative", _BLUE)):
        log_ratio = earlier + logs.log(last.assumed.ratio(result))
        band = None
        if answer.intervals:
            low, high = holding(log_odds_interval(answer.stages, result, 0.5, answer.level), log_ratio)
            band = _posteriors(priors, low), _posteriors(priors, high)
        label = f"if the last test is {word}" if several else f"after a {word} result"
        layers.append(Line(priors, _posteriors(priors, log_ratio), label, band, colour=colour))
    layers.append(Line(priors, priors, "before testing", dashed=True, colour=GREY))
    shading = f" (shaded: {level_text(answer.level)})" if answer.intervals else ""
    chance = Axis("chance of the condition", (-0.02, 1.02), percent=True)
    layers += _here(prevalence, float(answer.probability))
    return Plot(layers, f"How much the prevalence matters{shading}", axis, chance)


def screening_chart(answer: Screening) -> Panels:
    """A tree of many tests would be too wide to read, so there the waterfall stands in for it."""
    story = frequency_tree(answer) if len(answer.stages) <= _STAGES_DRAWN else waterfall(answer.belief)
    return Panels([story, _prevalence_curve(answer)], columns=1)


def _density(rate: "Beta", x: Floats) -> Floats:
    from scipy.special import betaln

    log_density = (rate.alpha - 1) * np.log(x) + (rate.beta - 1) * np.log1p(-x)
    heights: Floats = np.exp(log_density - betaln(rate.alpha, rate.beta))
    return heights


def densities(answer: "Rates") -> Plot:
    reaches = [rate.posterior.interval(0.9999) for rate in answer.rates]
    marked = [] if answer.above is None else [answer.above]
    ends = [*(end for reach in reaches for end in reach), *marked]
    limits = _SHARE if max(ends) - min(ends) > 0.5 else (min(ends), max(ends))
    # Each posterior brings its own points, so that a narrow one is not stepped over.
    stretches = [np.linspace(*reach, _POINTS) for reach in (limits, *reaches)]
    x = np.unique(np.concatenate([*stretches, *(rate.interval for rate in answer.rates)])).clip(
        1e-300, 1 - 1e-16
    )
    layers: list[Layer] = [Line(x, _density(answer.prior, x), "prior", dashed=True, colour=GREY)]
    peak = 0.0
    for rate in answer.rates:
        layers.append(Density(x, _density(rate.posterior, x), f"after {rate.name}", rate.interval))
        # A density that is infinite at an end must not flatten everything else.
        trim = 0.5 if min(rate.posterior.alpha, rate.posterior.beta) < 1 else 0.9999
        body = np.linspace(*rate.posterior.interval(trim), _POINTS).clip(1e-300, 1 - 1e-16)
        peak = max(peak, _density(rate.posterior, body).max())
    layers += [Mark(x=value, label=percent(value)) for value in marked]
    axis = Axis(f"rate (shaded: {level_text(answer.level)})", limits, percent=True)
    only = answer.rates[0]
    single = f"The rate is about {percent(only.mean)} ({span(only.interval, percent)})"
    title = answer.headline().removesuffix(".") if answer.comparison else single
    return Plot(layers, title, axis, Axis("density", (0, 1.1 * peak), hidden=True))
