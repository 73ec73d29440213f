"""Discrete Bayesian networks: build, load, query and sample them."""

from typing import TYPE_CHECKING

from deciban.lazy import lazy_names
from deciban.network.answers import Answer, Explanation, Summary
from deciban.network.engine import TooLarge
from deciban.network.joint import JointTable
from deciban.network.network import Network
from deciban.network.nodes import Node
from deciban.network.reasons import ImpossibleEvidence

if TYPE_CHECKING:
    from deciban.network.decisions import InfluenceDiagram, Ranking, Strategy
    from deciban.network.learning.report import Report
    from deciban.network.temporal import DynamicNetwork

__getattr__ = lazy_names(
    __name__,
    {
        "decisions": ("InfluenceDiagram", "Ranking", "Strategy"),
        "learning.report": ("Report",),
        "temporal": ("DynamicNetwork",),
    },
)

__all__ = [
    "Answer",
    "DynamicNetwork",
    "Explanation",
    "ImpossibleEvidence",
    "InfluenceDiagram",
    "JointTable",
    "Network",
    "Node",
    "Ranking",
    "Report",
    "Strategy",
    "Summary",
    "TooLarge",
]
