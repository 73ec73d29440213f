"""Learning a network's tables, and its arcs, from records."""

from deciban.network.learning.em import Effort
from deciban.network.learning.priors import Prior
from deciban.network.learning.tables import learn_tables

__all__ = ["Effort", "Prior", "learn_tables"]
