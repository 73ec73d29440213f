"""Which rows a classifier decides alone, and which it hands to a person."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deciban.belief import Costs
from deciban.classify.labels import label_array, label_text
from deciban.classify.quality import LeftOut
from deciban.classify.rows import Label
from deciban.classify.scorer import Answers
from deciban.views import Block, Text, Viewable, percent

REVIEW = "review"
CONFIDENCE = 0.95
_STARTS = 3


def _review_among(taken: Sequence[Any]) -> str:
    """The name of handing a row over, which no class or action may have."""
    name, names = REVIEW, {str(other).casefold() for other in taken}
    while name in names:
        name = f"({name})"
    return name


@dataclass(frozen=True)
class Threshold(Viewable):
    """Decide the rows whose best class has at least the probability `threshold`.

    With 95% confidence, rows like those that it was set on are then right `min_accuracy` of the time.
    """

    min_accuracy: float
    threshold: float | None  # None where no threshold can keep the promise
    share_decided: float
    accuracy: float | None  # among the rows decided
    stale: bool = False  # the counts have changed since

    def decide(self, answers: Answers, classes: Sequence[Label]) -> NDArray[np.object_]:
        sure = answers.informed & (answers.probabilities.max(axis=1) >= (self.threshold or np.inf))
        choices = np.array([*classes, self.handover(classes)], object)
        return choices[np.where(sure, answers.probabilities.argmax(axis=1), len(classes))]

    def handover(self, classes: Sequence[Label]) -> str:
        return _review_among(classes)

    def after_change(self) -> "Threshold":
        return replace(self, stale=True)

    def view(self) -> list[Block]:
        goal = f"{percent(self.min_accuracy)} accuracy with {percent(CONFIDENCE)} confidence"
        if self.threshold is None or self.accuracy is None:
            text = Text(
                f"No threshold reaches {goal}, so all rows go to review. Ask for less, or add rows.",
                "warning",
            )
        else:
            text = Text(
                f"For {goal}, decide the rows with a probability of at least {percent(self.threshold)}: "
                f"{percent(self.share_decided)} of all rows, of which {percent(self.accuracy)} were right."
            )
        return [text, Text(STALE, "warning")] if self.stale else [text]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


STALE = "The counts have changed, so the threshold's promise is stale until you calibrate the model."


def find_threshold(left_out: LeftOut, min_accuracy: float) -> Threshold:
    """The lowest threshold that passes a fixed sequence of exact binomial tests.

    A sequence goes down the thresholds until one fails, which costs no confidence however many are tried. It
    could stop at one unlucky error, so a few start at different depths, and share the risk.
    """
    from scipy.special import betaincinv

    rows = np.flatnonzero(left_out.informed)
    rows = rows[np.argsort(-left_out.confidence[rows], kind="stable")]
    confidence, weights = left_out.confidence[rows], left_out.weights[rows]
    cuts = np.flatnonzero(np.diff(confidence, append=-1) < -1e-12)  # equal probabilities go together
    decided = np.cumsum(weights)[cuts]
    accuracy = np.minimum(1, np.cumsum(weights * left_out.correct[rows])[cuts] / decided)
    trials = decided**2 / np.cumsum(weights**2 / left_out.trials[rows])[cuts]  # Kish's effective number
    risk = (1 - CONFIDENCE) / _STARTS
    passes = (
        betaincinv(np.maximum(accuracy * trials, 1e-9), (1 - accuracy) * trials + 1, risk) >= min_accuracy
    )
    last = -1
    if len(cuts):
        fewest = 2 * np.log(risk) / np.log(min_accuracy)
        for depth in np.geomspace(
            min(fewest, trials[-1]), max(min(fewest, trials[-1]), trials[-1] / 2), _STARTS
        ):
            start = int(np.argmax(trials >= depth * (1 - 1e-9)))
            if passes[start]:
                last = max(last, start + int(np.argmin(np.append(passes[start:], False))) - 1)
    if last < 0:
        return Threshold(min_accuracy, None, 0.0, None)
    # Halfway to the next row, since the same row scores a little higher once it is learnt.
    below = confidence[min(cuts[last] + 1, len(rows) - 1)]
    threshold = float((confidence[cuts[last]] + below) / 2 - 1e-12)
    return Threshold(
        min_accuracy, threshold, float(decided[last] / left_out.weights.sum()), float(accuracy[last])
    )


@dataclass(frozen=True)
class LeastCost(Viewable):
    """Take each row's action of least expected cost."""

    costs: Costs

    def decide(self, answers: Answers, classes: Sequence[Label]) -> NDArray[np.object_]:
        as_class = {label_text(label).casefold(): label for label in classes}
        actions = [as_class.get(str(action).casefold(), action) for action in self.costs.actions]
        best = self.costs.choose_many(answers.probabilities, label_array(classes).tolist())
        return np.array([*actions, self.handover(classes)], object)[
            np.where(answers.informed, best, len(actions))
        ]

    def handover(self, classes: Sequence[Label]) -> Any:
        """The cheapest action that is no class and costs the same whatever the truth; or else review."""
        names = {label_text(label).casefold() for label in classes}
        rows = zip(self.costs.actions, self.costs.matrix(classes), strict=True)
        flat = {
            action: row[0]
            for action, row in rows
            if len(set(row)) == 1 and str(action).casefold() not in names
        }
        return min(flat, key=flat.__getitem__) if flat else _review_among([*classes, *self.costs.actions])

    def after_change(self) -> "LeastCost":
        return self

    def view(self) -> list[Block]:
        return [Text("Each row gets the action of least expected cost."), *self.costs.view()]

    def to_dict(self) -> dict[str, Any]:
        return {"costs": self.costs.to_dict()}


Policy = Threshold | LeastCost


def policy_from_dict(data: dict[str, Any]) -> Policy:
    return LeastCost(Costs.from_dict(data["costs"])) if "costs" in data else Threshold(**data)
