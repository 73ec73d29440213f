"""How well the training rows are classified when each is left out of the counts."""

from dataclasses import dataclass

import numpy as np

from deciban.classify.arrays import Flags, Floats


@dataclass(frozen=True)
class LeftOut:
    """What the model says of each distinct row of a sample, without having learnt it."""

    confidence: Floats  # the probability of the class that wins
    correct: Floats  # 1 if the row's own class wins, or its share of a tie
    losses: Floats  # minus the natural log of its own class's probability
    weights: Floats  # how many rows each stands for, up to a common factor
    trials: Floats  # how many independent trials those are: copies that were left out together are one
    informed: Flags

    @classmethod
    def of(cls, rival_scores: Floats, weights: Floats, trials: Floats, informed: Flags) -> "LeftOut":
        """From the other classes' log scores less the row's own, by (row, rival)."""
        best = rival_scores.max(axis=1, initial=0)
        with np.errstate(invalid="ignore"):  # a class that is ruled out leaves infinite scores
            total = np.exp(-best) + np.nan_to_num(np.exp(rival_scores - best[:, np.newaxis]), nan=1).sum(
                axis=1
            )
        correct = (best <= 0) / (1 + (rival_scores == 0).sum(axis=1))
        return cls(1 / total, correct, best + np.log(total), weights, trials, informed)

    @property
    def accuracy(self) -> float:
        return float(np.average(self.correct, weights=self.weights))

    @property
    def log_loss(self) -> float:
        return float(np.average(self.losses, weights=self.weights))
