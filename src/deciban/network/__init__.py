"""Discrete Bayesian networks: build, load, query and sample them."""

from deciban.network.answers import Answer, Explanation, Summary
from deciban.network.engine import TooLarge
from deciban.network.joint import JointTable
from deciban.network.network import Network
from deciban.network.nodes import Node
from deciban.network.reasons import ImpossibleEvidence

__all__ = [
    "Answer",
    "Explanation",
    "ImpossibleEvidence",
    "JointTable",
    "Network",
    "Node",
    "Summary",
    "TooLarge",
]
