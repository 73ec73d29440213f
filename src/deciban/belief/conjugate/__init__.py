"""Priors whose posteriors have a closed form. Each is immutable: `update` returns the posterior.

Intervals are equal-tailed. Predictives are SciPy's frozen distributions; scipy.stats is slow to import, so
only they and `distribution` load it.
"""

from deciban.belief.conjugate.beta import Beta
from deciban.belief.conjugate.dirichlet import Dirichlet
from deciban.belief.conjugate.gamma import Gamma
from deciban.belief.conjugate.normal import Normal

__all__ = ["Beta", "Dirichlet", "Gamma", "Normal"]
