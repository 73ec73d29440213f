"""How well the training rows are classified when each is left out of the counts."""

from dataclasses import dataclass

import numpy as np

from deciban.classify.arrays import Flags, Floats, Singles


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
    def of(
        cls, rival_scores: Floats | Singles, weights: Floats, trials: Floats, informed: Flags
    ) -> "LeftOut":
        """From the other classes' log scores less the row's own, by (row, rival)."""
        highest = rival_scores.max(axis=1, initial=0)
        with np.errstate(invalid="ignore"):  # a class that is ruled out leaves infinite scores
            odds = np.exp(np.fmin(rival_scores - highest[:, np.newaxis], 0))
        best = highest.astype(np.float64)
        total = np.exp(-best) + odds.sum(axis=1, dtype=np.float64)
        correct = (best <= 0) / (1 + (rival_scores == 0).sum(axis=1))
        return cls(1 / total, correct, best + np.log(total), weights, trials, informed)

    @property
    def accuracy(self) -> float:
        return float(np.average(self.correct, weights=self.weights))

    @property
    def log_loss(self) -> float:
        return float(np.average(self.losses, weights=self.weights))
