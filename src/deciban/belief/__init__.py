"""Bayes' rule, odds, conjugate priors and expected cost.

Every engine imports Belief, so the rest loads on first use. Only the conjugate priors and rates need SciPy.
"""

from typing import TYPE_CHECKING

from deciban.belief.belief import Belief, Step
from deciban.belief.typed import as_number, as_probability, parse_number
from deciban.lazy import lazy_names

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

_NAMES = {
    "conjugate": ["Beta", "Dirichlet", "Gamma", "Normal"],
    "costs": ["Choice", "Costs"],
    "rates": ["Rates", "rate"],
    "reading": ["read_hypotheses"],
    "rule": ["PriorSweep", "bayes", "vary_prior"],
    "screening": ["Screening", "screen"],
}
__getattr__ = lazy_names(__name__, _NAMES)

__all__ = ["Belief", "Step", "as_number", "as_probability", "parse_number"]
__all__ += [name for names in _NAMES.values() for name in names]
