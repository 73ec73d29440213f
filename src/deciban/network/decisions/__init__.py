"""Deciding with a network: which test to run next, and the best policy of an influence diagram."""

from deciban.network.decisions.diagram import InfluenceDiagram
from deciban.network.decisions.prices import read_prices
from deciban.network.decisions.ranking import RankedTest, Ranking, next_tests
from deciban.network.decisions.strategy import Rule, Strategy

__all__ = ["InfluenceDiagram", "RankedTest", "Ranking", "Rule", "Strategy", "next_tests", "read_prices"]
