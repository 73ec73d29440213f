"""Bayes' rule, odds, conjugate priors and expected cost. Importing it loads no numerical library."""

from deciban.belief.belief import Belief, Step
from deciban.belief.costs import Choice, Costs
from deciban.belief.typed import as_number, as_probability, parse_number

__all__ = ["Belief", "Choice", "Costs", "Step", "as_number", "as_probability", "parse_number"]
