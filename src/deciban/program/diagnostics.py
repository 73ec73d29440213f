"""From the figures of a run to a verdict on it."""

import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np

from deciban.program.mixing import Mixing, energy_fraction
from deciban.program.verdict import Problem, Verdict
from deciban.views import percent, plural

MOST_RHAT = 1.01
LEAST_ESS_A_CHAIN = 100
MOST_DIVERGENT = 0.004
LEAST_BFMI = 0.3
MOST_PARETO_K = 0.7

_FUNNEL = 0.7  # the correlation of a coordinate with the log density
_LEAST_NECK_ACCEPTANCE = 0.6
_NON_CENTRE = (
    "If it sets the spread of other variables, write those as mean + spread * z with z ~ Normal(0, 1); "
    "if the data bound it, put that bound in its prior; otherwise give it a tighter prior."
)


@contextmanager
def arviz() -> Iterator[Any]:
    """The array functions of arviz-stats, which is slow to import. Their NaNs are answers, not faults."""
    from arviz_stats.base.array import array_stats

    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield array_stats


def label(name: str, index: tuple[int, ...]) -> str:
    """An element's name.

    >>> label("mu", ()), label("weights", (0, 2))
    ('mu', 'weights[0,2]')
    """
    return f"{name}[{','.join(map(str, index))}]" if index else name


class Run(NamedTuple):
    """What a sampler made. Arrays start with (chain, draw), or with (chain, transition) before thinning."""

    positions: np.ndarray
    log_density: np.ndarray  # by transition, as are the rest
    diverged: np.ndarray | None = None
    energy: np.ndarray | None = None
    acceptance: np.ndarray | None = None
    tree_depth: np.ndarray | None = None
    at_max_depth: np.ndarray | None = None
    other_mode: str | None = None  # a variable along which there is mass that no chain visited

    @property
    def thin(self) -> int:
        return int(self.log_density.shape[1] // self.positions.shape[1])

    def kept(self, by_transition: np.ndarray) -> np.ndarray:
        return by_transition[:, self.thin - 1 :: self.thin]


def neck_of(run: Run) -> int | None:
    """The axis of a funnel whose narrow end the steps are too long to enter.

    Such a run need not diverge. But the density rises along that axis, and at the top most moves are refused.
    """
    if run.acceptance is None:
        return None
    starts = run.log_density[:, :-1]
    if not run.acceptance[:, 1:][starts >= np.quantile(starts, 0.98)].mean() < _LEAST_NECK_ACCEPTANCE:
        return None
    coordinate, strength = _most_related(run.positions, run.kept(run.log_density))
    return coordinate if strength > _FUNNEL else None


def needs_shorter_steps(run: Run) -> bool:
    return (run.diverged is not None and run.diverged.mean() > MOST_DIVERGENT) or neck_of(run) is not None


def _worst(mixing: Mapping[str, Mixing], field: str, sign: int) -> tuple[float | None, str]:
    worst, where = None, ""
    for name, figures in mixing.items():
        values = getattr(figures, field)
        if not np.isnan(values).all():
            index = np.unravel_index(np.nanargmax(sign * values), values.shape)
            if worst is None or sign * values[index] > sign * worst:
                worst, where = float(values[index]), label(name, tuple(map(int, index)))
    return worst, where


def judge(run: Run, mixing: Mapping[str, Mixing], owners: list[str]) -> Verdict:
    """The verdict on a run. `owners` names the variable of each coordinate."""
    rhat, rhat_at = _worst(mixing, "rhat", 1)
    (bulk, bulk_at), (tail, tail_at) = _worst(mixing, "ess_bulk", -1), _worst(mixing, "ess_tail", -1)
    problems = list(_path_problems(run, owners))
    more = "Ask for more draws."
    if (rhat or 0) > MOST_RHAT or min(bulk or 0, tail or 0) < LEAST_ESS_A_CHAIN * len(run.positions):
        coordinate, strength = _most_related(run.positions, run.kept(run.log_density))
        if strength > _FUNNEL:
            more = f"Ask for more draws, and look at {owners[coordinate]}. {_NON_CENTRE}"
    if rhat is not None and rhat > MOST_RHAT:
        cure = more
        if rhat > 1.1 and _NON_CENTRE not in more:
            cure = (
                "The posterior may have several modes, or the data may not pin this variable down. Order any "
                "variables that can swap places, and give it a tighter prior."
            )
        cause = f"The chains disagree about {rhat_at}: R-hat is {rhat:.3f}, above {MOST_RHAT}."
        problems.append(Problem("rhat", rhat_at, cause, cure))
    least, at, kind = min((bulk or math.inf, bulk_at, "centre"), (tail or math.inf, tail_at, "tail"))
    if least < (needed := LEAST_ESS_A_CHAIN * len(run.positions)):
        cause = f"The {kind} of {at} rests on {least:,.0f} effective draws, where {needed:,} are needed."
        problems.append(Problem("ess", at, cause, "Ask for more draws." if problems else more))
    bfmi = None
    if run.energy is not None:
        bfmi = float(energy_fraction(run.energy).min())
        if bfmi < LEAST_BFMI:
            name = owners[_most_related(run.positions, run.kept(run.energy))[0]]
            cause = f"The chains cross energy levels too slowly (BFMI {bfmi:.2f}), most of all along {name}."
            problems.append(Problem("energy", name, cause, _NON_CENTRE))
    cut = None if run.at_max_depth is None else int(run.at_max_depth.sum())
    slow = (
        f"{plural(cut or 0, 'trajectory', 'trajectories')} reached the depth limit, which costs efficiency."
    )
    return Verdict(
        tuple(problems),
        notes=(f"{slow} Raise max_depth, or rescale the model.",) if cut else (),
        rhat=rhat,
        ess_bulk=bulk,
        ess_tail=tail,
        divergences=None if run.diverged is None else int(run.diverged.sum()),
        transitions=run.log_density.size,
        tree_depth=None if run.tree_depth is None else int(run.tree_depth.max()),
        at_max_depth=cut,
        bfmi=bfmi,
    )


def other_mode(name: str) -> Problem:
    cause = f"The posterior has mass along {name} that the fit did not visit: it has another mode."
    cure = "Order any variables that can swap places, widen a spike in the prior, or rule the mode out."
    return Problem("modes", name, cause, cure)


def _path_problems(run: Run, owners: list[str]) -> Iterator[Problem]:
    if (still := np.flatnonzero((np.ptp(run.positions, axis=1) == 0).any(axis=0))).size:
        name = owners[still[0]]
        cure = "Look for a jump or an infinite slope in its density, or for an improper prior."
        yield Problem("stuck", name, f"A chain never moved {name}.", cure)
    if run.other_mode is not None:
        yield other_mode(run.other_mode)
    if run.diverged is not None and run.diverged.mean() > MOST_DIVERGENT:
        per_draw = run.diverged.reshape(*run.positions.shape[:2], -1).mean(axis=2)
        name = owners[_most_related(run.positions, per_draw)[0]]
        cause = (
            f"{percent(run.diverged.mean())} of transitions diverged, mostly at extreme values of {name}, "
            "so part of the posterior was missed."
        )
        yield Problem("divergences", name, cause, _NON_CENTRE)
    elif (neck := neck_of(run)) is not None:
        cause = (
            f"The posterior narrows like a funnel along {owners[neck]}, and the chains cannot enter its neck."
        )
        yield Problem("funnel", owners[neck], cause, _NON_CENTRE)


def _most_related(positions: np.ndarray, figure: np.ndarray) -> tuple[int, float]:
    """The coordinate that is most correlated with a figure of each draw, and how strongly."""
    rows = positions.reshape(figure.size, -1)
    with np.errstate(all="ignore"):
        strength = np.abs((figure.ravel() - figure.mean()) @ (rows - rows.mean(axis=0))) / rows.std(axis=0)
        strength = np.nan_to_num(strength / (figure.size * figure.std()))
    return int(strength.argmax()), float(strength.max())


def pareto_smoothed(log_ratios: np.ndarray) -> tuple[np.ndarray, float]:
    """Normalised log importance weights with their tail smoothed, and that tail's Pareto k."""
    with arviz() as stats, suppress(ValueError):  # raised for a flat tail, which needs no smoothing
        weights, k = stats.psislw(-log_ratios)  # it takes log likelihoods, the negatives of their ratios
        if np.isfinite(k) and not np.isnan(weights).any():
            return weights, float(k)
    weights = log_ratios - log_ratios.max()
    total = np.exp(weights).sum()
    # No tail could be fitted. Either many draws share the largest weight, or a few have all of it.
    return weights - np.log(total), 0.0 if total > 20 else math.inf
