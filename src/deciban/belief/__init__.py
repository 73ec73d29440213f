"""Bayes' rule, odds, conjugate priors and expected cost.

Every engine imports Belief, so the rest loads on first use. Only the conjugate priors and rates need SciPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from deciban.belief.belief import Belief, Step
from deciban.belief.typed import as_number, as_probability, parse_number

if TYPE_CHECKING:
    from deciban.belief.conjugate import Beta as Beta
    from deciban.belief.conjugate import Dirichlet as Dirichlet
    from deciban.belief.conjugate import Gamma as Gamma
    from deciban.belief.conjugate import Normal as Normal
    from deciban.belief.costs import Choice as Choice
    from deciban.belief.costs import Costs as Costs
    from deciban.belief.rates import Rates as Rates
    from deciban.belief.rates import rate as rate
    from deciban.belief.reading import read_hypotheses as read_hypotheses
    from deciban.belief.rule import PriorSweep as PriorSweep
    from deciban.belief.rule import bayes as bayes
    from deciban.belief.rule import vary_prior as vary_prior
    from deciban.belief.screening import Screening as Screening
    from deciban.belief.screening import screen as screen

_HOMES = {
    "Choice": "costs",
    "Costs": "costs",
    "read_hypotheses": "reading",
    "PriorSweep": "rule",
    "bayes": "rule",
    "vary_prior": "rule",
    "Screening": "screening",
    "screen": "screening",
    "Beta": "conjugate",
    "Dirichlet": "conjugate",
    "Gamma": "conjugate",
    "Normal": "conjugate",
    "Rates": "rates",
    "rate": "rates",
}

__all__ = ["Belief", "Step", "as_number", "as_probability", "parse_number"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
