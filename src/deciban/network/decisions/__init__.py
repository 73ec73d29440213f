"""Deciding with a network: which test to run next, and the best policy of an influence diagram."""

from deciban.network.decisions.ranking import RankedTest, Ranking, next_tests

__all__ = ["RankedTest", "Ranking", "next_tests"]
