"""What a model says of each labelled row, kept as a few numbers a row however many classes there are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from deciban.classify.arrays import Codes, Flags, Floats, Keys, Places, even_slices
from deciban.classify.copies import copy_digests
from deciban.classify.evaluation.batches import Origin
from deciban.classify.model import Model
from deciban.classify.policy import Policy
from deciban.classify.rows import Label, Labelled, places_among
from deciban.classify.scorer import Answers

_PROBABILITIES_AT_ONCE = 1 << 22
_SMALLEST = np.finfo(np.float64).tiny  # what a probability that underflowed is taken for


@dataclass(frozen=True)
class Scored:
    """By row. `labels` and `predictions` are places among the classes of the model and the rows together."""

    labels: Codes
    weights: Floats
    digests: Keys
    predictions: Codes
    confidence: Floats  # the prediction's probability
    losses: Floats  # minus the natural log of the label's probability; NaN if the model lacks that class
    informed: Flags
    choices: Places  # among the policy's options

    @property
    def correct(self) -> Flags:
        return np.equal(self.labels, self.predictions)

    @classmethod
    def joined(cls, parts: Sequence["Scored"]) -> "Scored":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


class Mistake(NamedTuple):
    """A row whose prediction, given with `probability`, is not its label."""

    row: str
    label: Label
    prediction: Label
    probability: float
    cells: dict[str, str]


def _choices(policy: Policy, answers: Answers, own: Sequence[Label], classes: Sequence[Label]) -> Places:
    """The choices among the options for `classes`, from answers along the model's `own`."""
    if len(own) == len(classes):
        return policy.choose(answers, classes)
    widened = np.zeros((len(answers.informed), len(classes)))
    widened[:, places_among(own, classes)] = answers.probabilities
    return policy.choose(answers._replace(probabilities=widened), classes)


def score(model: Model, batch: Labelled, policy: Policy | None, choosing_among: Sequence[Label]) -> Scored:
    """The batch's classes include the model's."""
    own, scorer = model.tally.classes, model.scorer
    places, columns = places_among(own, batch.classes), np.full(len(batch.classes), -1)
    columns[places] = np.arange(len(own))

    def score_block(block: Labelled) -> Scored:
        answers = scorer.answers(block.rows, scorer.prior)
        everyone, truths = np.arange(block.rows.count), columns[block.labels]
        best = answers.probabilities.argmax(axis=1)
        losses = 0 - np.log(np.maximum(answers.probabilities[everyone, truths], _SMALLEST))
        return Scored(
            block.labels,
            block.weights,
            copy_digests(model.layout, block.rows),
            places[best],
            answers.probabilities[everyone, best],
            np.where(truths < 0, np.nan, losses),
            answers.informed,
            _choices(policy, answers, own, choosing_among) if policy else best,
        )

    blocks = even_slices(batch.rows.count, _PROBABILITIES_AT_ONCE // len(batch.classes))
    return Scored.joined([score_block(batch[block]) for block in blocks])


class Mistakes:
    """The most confident mistakes so far, with one for all copies of a row. Equals go by their loss."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._found: dict[tuple[float, float, int], Mistake] = {}

    def add(self, scored: Scored, classes: Sequence[Label], origin: Callable[[int], Origin]) -> None:
        wrong = np.flatnonzero(~scored.correct)
        wrong = wrong[np.unique(scored.digests[wrong], return_index=True)[1]]
        ranks = -scored.confidence[wrong], -np.nan_to_num(scored.losses[wrong], nan=np.inf)
        for at in np.lexsort(ranks[::-1])[: self._most]:
            row = int(wrong[at])
            rank = float(ranks[0][at]), float(ranks[1][at]), int(scored.digests[row])
            if rank not in self._found:
                name, cells = origin(row)
                label, prediction = classes[scored.labels[row]], classes[scored.predictions[row]]
                self._found[rank] = Mistake(name, label, prediction, -rank[0], cells)
        self._found = dict(sorted(self._found.items())[: self._most])

    def listed(self) -> list[Mistake]:
        return list(self._found.values())
