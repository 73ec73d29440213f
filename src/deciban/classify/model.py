"""All that a classifier has learnt, as one immutable record."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from deciban.belief import Belief
from deciban.classify.arrays import Floats
from deciban.classify.default import default_evidence
from deciban.classify.labels import label_array
from deciban.classify.layout import Layout
from deciban.classify.policy import Policy
from deciban.classify.priors import estimated_prior, given_prior
from deciban.classify.rows import Rows
from deciban.classify.scorer import Scorer
from deciban.classify.tally import Tally
from deciban.classify.textbook import ZEROS, textbook_evidence, textbook_prior
from deciban.classify.weights import Weights
from deciban.classify.words import Words
from deciban.errors import DecibanError, listing

Value = TypeVar("Value")

NO_EVIDENCE = "This rests on no evidence: the model knows nothing in the row."


class Later(Generic[Value]):
    """A value that is made when first wanted. A copy or a pickle holds the value, not the rows behind it."""

    def __init__(self, make: Callable[[], Value]) -> None:
        self._make: Callable[[], Value] | None = make

    def get(self) -> Value:
        if (make := self._make) is not None:
            self._value, self._make = make(), None
        return self._value

    def __getstate__(self) -> dict[str, Any]:
        return {"_value": self.get(), "_make": None}


@dataclass(frozen=True)
class Model:
    layout: Layout
    alpha: float  # the textbook kinds' smoothing
    tally: Tally
    weights: Weights | None  # the default kind's
    words: Later[Words]
    policy: Policy | None = None
    label: str | None = None  # the column that the labels came from
    weight: str | None = None  # and that of the weights

    @cached_property
    def labels(self) -> NDArray[Any]:
        return label_array(self.tally.classes)

    @cached_property
    def scorer(self) -> Scorer:
        layout, tally, weights = self.layout, self.tally, self.weights
        if not tally.classes:
            raise DecibanError("This model has forgotten all its rows. Let it learn some first.")
        if weights is None:
            prior, bias = textbook_prior(layout, tally.class_rows), np.zeros(len(tally.classes))
            evidence = list(textbook_evidence(layout, tally, self.alpha))
        else:
            prior, bias = np.log(tally.class_rows + weights.unit), weights.bias
            evidence = list(default_evidence(layout, tally, weights))
        zeros = list(textbook_evidence(layout, tally, 0, ZEROS)) if weights is None and not self.alpha else []
        return Scorer(prior - np.logaddexp.reduce(prior), bias, evidence, zeros)

    def log_prior(self, prior: Any = None) -> Floats:
        """The model's own, or one that is given as `given_prior` takes it."""
        if prior is None:
            return self.scorer.prior
        with np.errstate(divide="ignore"):
            return np.log(given_prior(prior, self.tally.classes, np.exp(self.scorer.prior)))

    def log_prior_for(self, rows: Rows, prior: Any) -> Floats:
        """As `log_prior`; or, for "estimate", the classes' shares among these rows."""
        is_estimated = isinstance(prior, str) and prior == "estimate"
        return self.log_prior(self.estimate_prior(rows) if is_estimated else prior)

    def estimate_prior(self, rows: Rows) -> Belief:
        usual = self.scorer.prior
        shares = estimated_prior(self.scorer.answers(rows, usual).probabilities, np.exp(usual))
        return Belief.from_probabilities(self.tally.classes, shares.tolist())

    def explain(self, row: Rows, log_prior: Floats) -> Belief:
        steps, informed = self.scorer.explain(row)
        notes = [] if informed else [NO_EVIDENCE]
        listed = [(name, scores.tolist()) for name, scores in steps]
        return Belief.from_log_scores(
            self.tally.classes, log_prior.tolist(), listed, notes + self.notes_on(row)
        )

    def notes_on(self, rows: Rows) -> list[str]:
        absent = [column.name for column in self.layout.used if column.name not in rows.cells]
        return [f"This rests on the text alone, without the columns {listing(absent)}."] if absent else []

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}
