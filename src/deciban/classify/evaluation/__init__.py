"""How good a classifier is on rows that it has not learnt, and how its policy does there."""

from deciban.classify.evaluation.methods import evaluate
from deciban.classify.evaluation.result import Evaluation

__all__ = ["Evaluation", "evaluate"]
