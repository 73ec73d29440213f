"""The figures of an evaluation, from scored rows. Rows are counted by their weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deciban.classify.arrays import Flags, Floats
from deciban.classify.evaluation.copies import copy_groups
from deciban.classify.evaluation.scoring import Scored
from deciban.classify.policy import LeastCost, Policy, Threshold
from deciban.classify.rows import Label, places_among

Interval = tuple[float, float]

_Z = 1.959963984540054  # for 95%
_BAND_EDGES = (0.0, 0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1.0)
_CURVE_POINTS = 100


class ClassScore(NamedTuple):
    """Precision is None for a class that is never predicted, and recall for one without rows."""

    rows: float
    predicted: float
    precision: float | None
    recall: float | None
    f1: float


class Confusion(NamedTuple):
    label: Label
    prediction: Label
    rows: float


class Band(NamedTuple):
    """The rows whose prediction has a probability from `low` to `high`, and `probability` on average."""

    low: float
    high: float
    rows: float
    probability: float
    accuracy: float
    accuracy_interval: Interval


class Cut(NamedTuple):
    """What deciding only the rows with at least this probability gives."""

    threshold: float
    share_decided: float
    accuracy: float


class ThresholdOutcome(NamedTuple):
    """The accuracy is that of the rows decided, and None if there are none."""

    min_accuracy: float
    share_decided: float
    accuracy: float | None
    accuracy_interval: Interval | None
    stale: bool


class CostOutcome(NamedTuple):
    """Costs are means over the rows that the table can price."""

    share_decided: float
    decisions: dict[Label, float]  # the rows that got each
    cost: float | None
    cost_of_predictions: float | None  # of taking the most probable class, if every class is an action
    cost_of_one_action: float | None  # of giving all rows the one action that is then cheapest


def wilson(share: float, trials: float) -> Interval:
    """Wilson's 95% interval for a share.

    >>> [round(end, 4) for end in wilson(1.0, 10)]
    [0.7225, 1.0]
    """
    pull = _Z**2 / trials
    reach = (pull * share * (1 - share) + pull**2 / 4) ** 0.5
    low, high = ((share + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
    return low if share > 0 else 0.0, high if share < 1 else 1.0


def _count(weight: float) -> float:
    return int(weight) if weight % 1 == 0 else float(weight)


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


class Measures:
    """`inevitable` says that copies are rows in their own right, as `copies_are_inevitable` finds."""

    def __init__(self, scored: Scored, classes: Sequence[Label], *, inevitable: bool) -> None:
        self.scored, self.classes, self._correct = scored, classes, scored.correct
        self._groups = None if inevitable else copy_groups(scored.digests, scored.labels)
        self.class_rows = np.bincount(scored.labels, scored.weights, len(classes))

    def _mean(self, values: Floats | Flags) -> float | None:
        """Over the rows where the value is known."""
        known, weights = ~np.isnan(values), self.scored.weights
        return _share((values[known] * weights[known]).sum(), weights[known].sum())

    def accuracy(self, rows: Flags | slice = slice(None)) -> tuple[float, Interval]:
        """The interval rests on Kish's effective number of trials, where a row's copies are one trial."""
        weights = self.scored.weights[rows]
        share = min(1.0, float(weights[self._correct[rows]].sum() / weights.sum()))
        if self._groups is None and (weights % 1 == 0).all():
            return share, wilson(share, float(weights.sum()))
        together = weights if self._groups is None else np.bincount(self._groups[rows], weights)
        return share, wilson(share, float(1 / np.square(together / together.sum()).sum()))

    def log_loss(self) -> float | None:
        return self._mean(self.scored.losses)

    def class_scores(self) -> dict[Label, ClassScore]:
        scored, count = self.scored, len(self.classes)
        predicted = np.bincount(scored.predictions, scored.weights, count).tolist()
        hits = np.bincount(scored.labels, scored.weights * self._correct, count).tolist()
        by_class = zip(self.classes, self.class_rows.tolist(), predicted, hits, strict=True)
        return {
            label: ClassScore(
                _count(rows), _count(said), _share(hit, said), _share(hit, rows), 2 * hit / (rows + said)
            )
            for label, rows, said, hit in by_class
            if rows or said
        }

    def confusions(self) -> list[Confusion]:
        """The commonest first."""
        scored, wrong, count = self.scored, ~self._correct, len(self.classes)
        pairs = scored.labels[wrong].astype(np.int64) * count + scored.predictions[wrong]
        found, which = np.unique(pairs, return_inverse=True)
        rows = np.bincount(which, scored.weights[wrong], len(found))
        order = np.argsort(-rows, kind="stable")
        return [
            Confusion(self.classes[pair // count], self.classes[pair % count], _count(weight))
            for pair, weight in zip(found[order].tolist(), rows[order].tolist(), strict=True)
        ]

    def calibration(self) -> list[Band]:
        confidence, weights = self.scored.confidence, self.scored.weights
        bands = np.searchsorted(_BAND_EDGES[1:-1], confidence, side="right")

        def band(at: int) -> Band:
            rows = bands == at
            said = float(np.average(confidence[rows], weights=weights[rows]))
            low, high = _BAND_EDGES[at : at + 2]
            return Band(low, high, _count(weights[rows].sum()), said, *self.accuracy(rows))

        return [band(at) for at in np.flatnonzero(np.bincount(bands)).tolist()]

    def coverage(self) -> list[Cut]:
        """From the surest rows down. A row without evidence is never decided."""
        scored = self.scored
        rows = np.flatnonzero(scored.informed)
        if not len(rows):
            return []
        rows = rows[np.argsort(-scored.confidence[rows])]
        cuts = np.flatnonzero(np.diff(scored.confidence[rows], append=-1))
        decided = np.cumsum(scored.weights[rows])[cuts]
        right = np.cumsum(scored.weights[rows] * self._correct[rows])[cuts]
        shown = np.unique(np.searchsorted(decided, np.linspace(0, decided[-1], _CURVE_POINTS + 1)[1:]))
        points = scored.confidence[rows[cuts]], decided / scored.weights.sum(), right / decided
        return [Cut(*point) for point in np.minimum(1, np.stack(points, axis=1)[shown]).tolist()]

    def outcome(self, policy: Policy, choosing_among: Sequence[Label]) -> ThresholdOutcome | CostOutcome:
        decided = self.scored.choices != policy.handover_place(choosing_among)
        share = self._mean(decided) or 0.0
        if isinstance(policy, Threshold):
            accuracy, interval = self.accuracy(decided) if decided.any() else (None, None)
            return ThresholdOutcome(policy.min_accuracy, share, accuracy, interval, policy.stale)
        return self._cost_outcome(policy, choosing_among, share)

    def _cost_outcome(self, policy: LeastCost, priced: Sequence[Label], share: float) -> CostOutcome:
        scored, options, matrix = self.scored, policy.options(priced), policy.costs.matrix(priced)
        # By (option, class). The last row is for whatever is no action of the table's.
        costs = np.full((len(matrix) + 1, len(self.classes)), np.nan)
        costs[:-1, places_among(priced, self.classes)] = matrix
        rows = np.bincount(scored.choices, scored.weights, len(options)).tolist()
        spent = costs[scored.choices, scored.labels]
        comparable = np.bincount(scored.labels, scored.weights * ~np.isnan(spent), len(self.classes))
        as_action = {option: at for at, option in enumerate(options)}
        predicting = None
        if all(label in as_action for label in priced):
            actions = np.array([as_action.get(label, -1) for label in self.classes])[scored.predictions]
            predicting = self._mean(costs[actions, scored.labels] + 0 * spent)
        return CostOutcome(
            share,
            {option: _count(count) for option, count in zip(options, rows, strict=True) if count},
            self._mean(spent),
            predicting,
            _share((np.nan_to_num(costs[:-1]) @ comparable).min(), comparable.sum()),
        )
