"""The classifier's public face."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import deciban  # which hands down Cluster, only where a Dask client is given
from deciban.belief import Belief, Costs, as_probability
from deciban.classify import learning
from deciban.classify.arrays import Floats
from deciban.classify.estimator import Estimator, not_fitted
from deciban.classify.inspection import Inspection
from deciban.classify.labels import read_labels, read_weights
from deciban.classify.layout import KINDS, Layout
from deciban.classify.learning import Outcome, Settings
from deciban.classify.matrices import is_sparse
from deciban.classify.model import Later, Model
from deciban.classify.policy import LeastCost, Policy, Threshold
from deciban.classify.report import Report
from deciban.classify.scorer import Answers
from deciban.classify.soundness import LARGEST_COUNT
from deciban.classify.sources import InMemory, Source, Unlabelled
from deciban.classify.storage import load_model, save_model
from deciban.errors import DecibanError, unknown_name
from deciban.files import StrPath

#: Probabilities along `classes_`, a mapping from some classes to theirs, or "estimate".
Prior = Mapping[Any, Any] | Sequence[float] | Floats | str | None


class Classifier(Estimator):
    """Naive Bayes for text, tables and sparse counts. The default kind is calibrated, with nothing to tune.

    Rows may be strings, any data frame, a list of dicts, a NumPy array or a sparse matrix of counts. A
    `LabelledFile` stands for both rows and labels, and streams. A Dask `client` gets the work done.

    >>> texts = ["cheap meds now", "cheap pills", "meeting now", "project meeting notes"]
    >>> model = Classifier(kind="multinomial", alpha=1).fit(texts, ["spam", "spam", "ham", "ham"])
    >>> round(model.explain("cheap meds now")["spam"], 4)  # 6/7
    0.8571

    Parameters
    ----------
    kind: "default", or a textbook kind: "multinomial", "bernoulli" or "complement".
    alpha: the textbook kinds' smoothing.
    roles: for some columns, "text", "category", "boolean", "number", "date" or "ignored".
    layout: another model's `layout_`, so that the two can merge.
    min_accuracy: `decide` takes only the rows that reach this accuracy, with 95% confidence.
    costs: or it takes the action of least expected cost, from {action: {true class: cost}}.
    """

    def __init__(
        self,
        kind: str = "default",
        *,
        alpha: float = 1.0,
        roles: Mapping[Any, str] | None = None,
        layout: Layout | None = None,
        min_accuracy: float | str | None = None,
        costs: Costs | Mapping[Any, Any] | None = None,
    ) -> None:
        self.kind = kind
        self.alpha = alpha
        self.roles = roles
        self.layout = layout
        self.min_accuracy = min_accuracy
        self.costs = costs

    # Learning. Each method changes the model only if it succeeds.

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, client: Any = None) -> Self:
        """Learn from these rows alone. A weight of k counts as k copies."""
        return self._start(as_source(X, y, sample_weight, client), refuse_one_class=True)

    def partial_fit(
        self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None, *, client: Any = None
    ) -> Self:
        """Add rows, of new classes too. The first rows fix the columns' roles, the bins and the pairs.

        `classes` is accepted as scikit-learn passes it, and is not needed.
        """
        source = as_source(X, y, sample_weight, client)
        if not self.__sklearn_is_fitted__():
            return self._start(source, refuse_one_class=False)
        return self._take(learning.learn(self.model_, source))

    def forget(self, X: Any, y: Any = None, sample_weight: Any = None, *, client: Any = None) -> Self:
        """Take learnt rows out of the counts. If a count would become negative, nothing is forgotten."""
        return self._take(learning.forget(self.model_, as_source(X, y, sample_weight, client)))

    def calibrate(self, X: Any, y: Any = None, sample_weight: Any = None, *, client: Any = None) -> Self:
        """Refit the weights and the policy on labelled rows, learnt or new. The counts stay as they are."""
        return self._take(
            learning.calibrate(self.model_, settings_of(self), as_source(X, y, sample_weight, client))
        )

    def merge(self, other: "Classifier") -> Self:
        """A new classifier, with the counts of both and the average of their weights."""
        if not isinstance(other, Classifier):
            raise DecibanError(f"A classifier can merge only with another, not with {other!r:.60}.")
        return self._of(learning.merge(self.model_, other.model_))

    def _start(self, source: Source, *, refuse_one_class: bool) -> Self:
        return self._take(learning.start(settings_of(self), source, refuse_one_class=refuse_one_class))

    def _take(self, outcome: Outcome) -> Self:
        self._model: Model = outcome.model
        self._report: Later[Report] | None = outcome.report
        return self

    # Answers

    def predict(self, X: Any, prior: Prior = None, *, client: Any = None) -> NDArray[Any]:
        """The most probable class of each row."""
        return self.model_.labels[self.predict_proba(X, prior, client=client).argmax(axis=1)]  # type: ignore[no-any-return]

    def predict_proba(self, X: Any, prior: Prior = None, *, client: Any = None) -> Floats:
        """Probabilities by (row, class), in the order of `classes_`. A `prior` sets other base rates."""
        return self.answers(X, prior, client=client).probabilities

    def predict_log_proba(self, X: Any, prior: Prior = None) -> Floats:
        """The natural logarithms of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, prior))

    def answers(self, X: Any, prior: Prior = None, *, client: Any = None) -> Answers:
        """The `probabilities`, and whether each row was `informed` by any evidence that the model knows."""
        if client is not None:
            return deciban.Cluster.of(client).answers(self, X, prior)
        model = self.model_
        rows = Unlabelled(X).rows(model.layout)
        return model.scorer.answers(rows, self.model_.log_prior_for(rows, prior))

    def decide(self, X: Any, prior: Prior = None, *, client: Any = None) -> NDArray[np.object_]:
        """Each row's class or action under `policy_`; or "review", where a person should look."""
        if self.policy_ is None:
            raise DecibanError(
                "This model has no policy. Set min_accuracy or costs, then fit or calibrate it."
            )
        return self.policy_.decide(self.answers(X, prior, client=client), self.model_.tally.classes)

    def explain(self, row: Any, prior: Prior = None) -> Belief:
        """The answer for one text or row, with steps that add up to it: the prior, then each word or cell."""
        rows = Unlabelled(_as_one_row(row)).rows(self.model_.layout)
        if rows.count != 1:
            raise DecibanError(f"There are {rows.count:,} rows, but explain takes one at a time.")
        return self.model_.explain(rows, self.model_.log_prior_for(rows, prior))

    def estimate_prior(self, X: Any) -> Belief:
        """The classes' shares among unlabelled rows, estimated by EM. Pass it on as a `prior`."""
        return self.model_.estimate_prior(Unlabelled(X).rows(self.layout_))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are predicted rightly."""
        (classes, labels), predicted = read_labels(y), self.predict(X)
        if len(predicted) != len(labels) or not len(labels):
            raise DecibanError(
                f"There are {len(predicted):,} rows and {len(labels):,} labels. Give one for each row."
            )
        right = predicted.astype(object) == np.array(classes, object)[labels]
        return float(np.average(right, weights=read_weights(sample_weight, len(labels))))

    def inspect(self, top: int = 10) -> Inspection:
        """The classes, and the strongest words and values of each."""
        return Inspection.of(self.model_, top)

    # Files

    def save(self, path: StrPath) -> None:
        """Write the model to one file, whole or not at all."""
        save_model(self.model_, path)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a model that `save` wrote."""
        return cls._of(load_model(path))

    @classmethod
    def _of(cls, model: Model) -> Self:
        policy = model.policy
        classifier = cls(
            model.layout.kind,
            alpha=model.alpha,
            min_accuracy=policy.min_accuracy if isinstance(policy, Threshold) else None,
            costs=policy.costs if isinstance(policy, LeastCost) else None,
        )
        classifier._model, classifier._report = model, None
        return classifier

    # What it has learnt

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    @property
    def model_(self) -> Model:
        """The counts and the weights, as an immutable record. Its inside may change between releases."""
        try:
            return self._model
        except AttributeError:
            raise not_fitted() from None

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels in order, as they were given."""
        return self.model_.labels.copy()

    @property
    def class_count_(self) -> Floats:
        """The weight of each class's rows."""
        return self.model_.tally.class_rows.copy()

    @property
    def layout_(self) -> Layout:
        return self.model_.layout

    @property
    def roles_(self) -> dict[str, str]:
        return dict(self.layout_.roles)

    @property
    def policy_(self) -> Policy | None:
        return self.model_.policy

    @property
    def report_(self) -> Report | None:
        """What the last `fit`, `partial_fit`, `forget` or `calibrate` found. Files do not keep it."""
        return self._report.get() if self.model_ and self._report else None

    @property
    def n_features_in_(self) -> int:
        return self.layout_.columns[0].width or len(self.layout_.columns)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        if not self.layout_.named:
            raise AttributeError("The training rows did not name their columns.")
        return np.array(list(self.layout_.roles), object)


def settings_of(model: Classifier) -> Settings:
    """The parameters, checked."""
    kind = model.layout.kind if isinstance(model.layout, Layout) and model.kind == "default" else model.kind
    if kind not in KINDS:
        raise unknown_name("kind", kind, KINDS)
    if not isinstance(model.alpha, numbers.Real) or not 0 <= model.alpha < LARGEST_COUNT:
        raise DecibanError(f"alpha is {model.alpha!r}. Give a number from 0 up, such as 1.")
    if kind == "complement" and not model.alpha:
        raise DecibanError("alpha is 0, which the complement kind would divide by. Give a number above 0.")
    if model.layout is not None and not (isinstance(model.layout, Layout) and model.layout.kind == kind):
        raise DecibanError(f"The layout must be the layout_ of a classifier of the {kind} kind.")
    if model.layout is not None and model.roles:
        raise DecibanError("Both roles and another model's layout are given. The layout has the roles.")
    if model.min_accuracy is not None and model.costs is not None:
        raise DecibanError("Both a least accuracy and costs are given. Choose one of them.")
    goal = (
        None
        if model.min_accuracy is None
        else float(as_probability(model.min_accuracy, "The least accuracy"))
    )
    if goal in (0, 1):
        raise DecibanError(f"The least accuracy is {goal:.0%}. Give one above 0% and below 100%.")
    costs = model.costs if model.costs is None or isinstance(model.costs, Costs) else Costs(model.costs)
    return Settings(kind, float(model.alpha), model.roles, model.layout, goal, costs)


def as_source(rows: Any, labels: Any, weights: Any, client: Any = None) -> Source:
    if client is not None:
        return deciban.Cluster.of(client).labelled(rows, labels, weights)
    if not isinstance(rows, Source):
        return InMemory(rows, labels, weights)
    if labels is not None or weights is not None:
        raise DecibanError("A LabelledFile has its own labels and weights. Name their columns there.")
    return rows


def _as_one_row(row: Any) -> Any:
    """A text, a mapping or a list of cells is one row. So is a table or a matrix with one row."""
    if isinstance(row, str | Mapping | numbers.Real):
        return [row]
    if getattr(row, "ndim", None) == 1 and hasattr(row, "to_dict"):  # a row of a pandas frame
        return [row.to_dict()]
    if (isinstance(row, np.ndarray) or is_sparse(row)) and row.ndim == 1:
        return row.reshape(1, -1)
    is_cells = (
        isinstance(row, list | tuple) and len(row) > 1 and not isinstance(row[0], Mapping | list | tuple)
    )
    return [row] if is_cells else row
