"""Bayes' rule, odds, conjugate priors and expected cost.

Importing it loads no numerical library: the names that need SciPy load it on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from deciban.belief.belief import Belief, Step
from deciban.belief.costs import Choice, Costs
from deciban.belief.reading import read_hypotheses
from deciban.belief.rule import PriorSweep, bayes, vary_prior
from deciban.belief.screening import Screening, screen
from deciban.belief.typed import as_number, as_probability, parse_number

if TYPE_CHECKING:
    from deciban.belief.conjugate import Beta, Dirichlet, Gamma, Normal
    from deciban.belief.rates import Rates, rate

__all__ = [
    "Belief",
    "Beta",
    "Choice",
    "Costs",
    "Dirichlet",
    "Gamma",
    "Normal",
    "PriorSweep",
    "Rates",
    "Screening",
    "Step",
    "as_number",
    "as_probability",
    "bayes",
    "parse_number",
    "rate",
    "read_hypotheses",
    "screen",
    "vary_prior",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{'rates' if name in ('Rates', 'rate') else 'conjugate'}"), name)
