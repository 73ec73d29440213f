"""Which rows a classifier decides alone, and which it hands to a person."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deciban.belief import Costs
from deciban.classify.arrays import Floats, Places
from deciban.classify.labels import label_text
from deciban.classify.quality import LeftOut
from deciban.classify.rows import Label
from deciban.classify.scorer import Answers
from deciban.tables import fold_one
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


class _Deciding(Viewable):
    """A policy gives each row one of its options, of which one hands the row over."""

    def options(self, classes: Sequence[Label]) -> list[Any]:
        raise NotImplementedError

    def handover_place(self, classes: Sequence[Label]) -> int:
        raise NotImplementedError

    def _informed_choices(self, probabilities: Floats, classes: Sequence[Label]) -> Places:
        raise NotImplementedError

    def handover(self, classes: Sequence[Label]) -> Any:
        return self.options(classes)[self.handover_place(classes)]

    def choose(self, answers: Answers, classes: Sequence[Label]) -> Places:
        """Each row's place among the options. A row without evidence is always handed over."""
        chosen = self._informed_choices(answers.probabilities, classes)
        return np.where(answers.informed, chosen, self.handover_place(classes))

    def decide(self, answers: Answers, classes: Sequence[Label]) -> NDArray[np.object_]:
        return np.array(self.options(classes), object)[self.choose(answers, classes)]


@dataclass(frozen=True)
class Threshold(_Deciding):
    """Decide the rows whose best class has at least the probability `threshold`.

    With 95% confidence, rows like those that it was set on are then right `min_accuracy` of the time.
    """

    min_accuracy: float
    threshold: float | None  # None where no threshold can keep the promise
    share_decided: float
    accuracy: float | None  # among the rows decided
    stale: bool = False  # the counts have changed since

    def options(self, classes: Sequence[Label]) -> list[Any]:
        return [*classes, _review_among(classes)]

    def handover_place(self, classes: Sequence[Label]) -> int:
        return len(classes)

    def _informed_choices(self, probabilities: Floats, classes: Sequence[Label]) -> Places:
        best = probabilities.argmax(axis=1)
        sure = probabilities[np.arange(len(best)), best] >= (self.threshold or np.inf)
        return np.where(sure, best, len(classes))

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


def _depths(trials: float, fewest: float) -> Floats:
    """After how many trials each sequence starts. With the `fewest`, only a run without errors passes."""
    first = np.clip(trials / 4, 1.05 * fewest, 2 * fewest)
    return np.minimum(trials, np.geomspace(first, max(trials / 2, min(trials, 4 * first)), _STARTS))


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
        for depth in _depths(trials[-1], np.log(risk) / np.log(min_accuracy)):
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
class LeastCost(_Deciding):
    """Take each row's action of least expected cost."""

    costs: Costs

    def options(self, classes: Sequence[Label]) -> list[Any]:
        """The actions, with those that name a class spelt as the class is; and then review."""
        exact = {label_text(label): label for label in classes}
        loose = {fold_one(text): label for text, label in exact.items()}
        actions = [exact.get(str(name), loose.get(fold_one(str(name)), name)) for name in self.costs.actions]
        return [*actions, _review_among([*classes, *actions])]

    def handover_place(self, classes: Sequence[Label]) -> int:
        """The action "review", or the cheapest that is no class and costs the same for any truth."""
        options, matrix, known = self.options(classes), self.costs.matrix(classes), set(classes)
        others = [at for at in range(len(matrix)) if options[at] not in known]
        named = [at for at in others if fold_one(str(options[at])) == REVIEW]
        flat = [at for at in others if len(set(matrix[at])) == 1]
        return min(named or flat, key=lambda at: matrix[at][0], default=len(matrix))

    def _informed_choices(self, probabilities: Floats, classes: Sequence[Label]) -> Places:
        return self.costs.choose_many(probabilities, classes)

    def after_change(self) -> "LeastCost":
        return self

    def view(self) -> list[Block]:
        return [Text("Each row gets the action of least expected cost."), *self.costs.view()]

    def to_dict(self) -> dict[str, Any]:
        return {"costs": self.costs.to_dict()}


Policy = Threshold | LeastCost


def policy_from_dict(data: dict[str, Any]) -> Policy:
    return LeastCost(Costs.from_dict(data["costs"])) if "costs" in data else Threshold(**data)
