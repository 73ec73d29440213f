"""The three ways to score rows that were not learnt: a held-out set, folds, and the latest rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from deciban.belief import as_probability
from deciban.classify import learning
from deciban.classify.arrays import Flags
from deciban.classify.classifier import Classifier, as_source, settings_of
from deciban.classify.copies import copies_are_inevitable, copy_digests
from deciban.classify.evaluation.batches import Batch, classes_of, read_batches
from deciban.classify.evaluation.copies import Folds, deal
from deciban.classify.evaluation.measures import Measures
from deciban.classify.evaluation.overlap import are_too_familiar, is_training_set
from deciban.classify.evaluation.result import Evaluation, Method
from deciban.classify.evaluation.scoring import Mistakes, Scored, score
from deciban.classify.findings import findings
from deciban.classify.layout import Layout
from deciban.classify.model import Model
from deciban.classify.policy import LeastCost, Policy
from deciban.classify.rows import Label, Labelled
from deciban.classify.sample import Sample, draw_sample
from deciban.classify.sources import Progress, Source, Typed
from deciban.classify.tally import Tally, all_classes, count_rows
from deciban.errors import DecibanError, listing
from deciban.views import number, plural

USUAL_FOLDS, MOST_FOLDS = 5, 100


def evaluate(
    model: Classifier,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    folds: int | None = None,
    latest: str | None = None,
    latest_share: float | str = 0.2,
    mistakes: int = 10,
    progress: Progress | None = None,
) -> Evaluation:
    """Score a fitted classifier on labelled rows or a `LabelledFile`; or cross-validate an unfitted one.

    With `folds` or `latest`, only the classifier's parameters are used, and it is left as it is. `latest`
    names a column of dates: the earlier rows are learnt, and the `latest_share` is scored. `mistakes` is how
    many of the most confident to list.

    >>> model = Classifier(kind="multinomial").fit(["cheap pills", "team meeting"], ["spam", "ham"])
    >>> found = evaluate(model, ["cheap now", "meeting now", "cheap meeting pills"], ["spam", "ham", "ham"])
    >>> round(found.accuracy, 3), found.classes["spam"].precision, found.mistakes[0].row
    (0.667, 0.5, 'row 3')
    """
    if not isinstance(model, Classifier):
        raise DecibanError(f"The model is {model!r:.60}. Give a Classifier first, and then the rows.")
    if folds is not None and latest is not None:
        raise DecibanError("Both folds and a column for the latest rows are given. Choose one of them.")
    if folds is not None and not (isinstance(folds, Integral) and 2 <= folds <= MOST_FOLDS):
        raise DecibanError(f"The number of folds is {folds!r}. Give a whole number from 2 to {MOST_FOLDS}.")
    if not isinstance(mistakes, Integral) or mistakes < 0:
        raise DecibanError(f"The number of mistakes to list is {mistakes!r}. Give a whole number from 0 up.")
    share = float(as_probability(latest_share, "The latest rows' share"))
    if share in (0, 1):
        raise DecibanError(f"The latest rows' share is {share:.0%}. Give one above 0% and below 100%.")
    source, found = as_source(X, y, sample_weight), _Findings(Mistakes(mistakes))
    if folds is None and latest is None and model.__sklearn_is_fitted__():
        return _held_out(model.model_, source, found)
    settings = settings_of(model)
    layout, _ = learning.lay_out(settings, source)
    whole = Batch.joined(list(read_batches(source, layout, "Reading", latest)))
    trial = _Trial(settings, layout, whole, found, progress or (lambda stage, share: None))
    if latest is None:
        return trial.cross_validate(folds or USUAL_FOLDS, source)
    return trial.score_latest(latest, share, source)


@dataclass
class _Findings:
    """What scoring has found so far."""

    mistakes: Mistakes
    parts: list[Scored] = field(default_factory=list)
    classes: Sequence[Label] = ()
    choosing_among: Sequence[Label] = ()
    policy: Policy | None = None
    inevitable: bool = False
    notes: list[str] = field(default_factory=list)

    def add(self, model: Model, batch: Batch) -> None:
        self.parts.append(score(model, batch.labelled, self.policy, self.choosing_among))
        self.mistakes.add(self.parts[-1], self.classes, batch.origin)

    def evaluation(
        self, method: Method, summary: str, rows: int, remarks: tuple[int, list[str]]
    ) -> Evaluation:
        scored = Scored.joined(self.parts)
        measures = Measures(scored, self.classes, inevitable=self.inevitable)
        return Evaluation(
            method,
            summary,
            rows,
            remarks[0],
            *measures.accuracy(),
            baseline=float(measures.class_rows.max() / measures.class_rows.sum()),
            log_loss=measures.log_loss(),
            classes=measures.class_scores(),
            confusions=measures.confusions(),
            calibration=measures.calibration(),
            coverage=measures.coverage(),
            mistakes=self.mistakes.listed(),
            policy=measures.outcome(self.policy, self.choosing_among) if self.policy else None,
            seems_learnt=False,
            notes=[*_notes_on(scored, self.classes), *self.notes, *remarks[1]],
        )


def _notes_on(scored: Scored, classes: Sequence[Label]) -> list[str]:
    notes = []
    if (unseen := np.isnan(scored.losses)).any():
        notes.append(
            f"{plural(int(unseen.sum()), 'row')} had a label that the model had not learnt: "
            f"{listing(classes[at] for at in np.unique(scored.labels[unseen]))}. Such rows count as "
            "mistakes, and are left out of the log-loss."
        )
    if uninformed := int((~scored.informed).sum()):
        notes.append(f"{plural(uninformed, 'row')} had no evidence that the model knows, and got the prior.")
    return notes


def _held_out(model: Model, source: Source, found: _Findings) -> Evaluation:
    own, layout = model.tally.classes, model.layout
    source.survey(own, None, typing=False)
    found.classes, found.policy = all_classes(own, classes_of(source)), model.policy
    found.choosing_among = own if isinstance(model.policy, LeastCost) else found.classes
    familiar = 0
    for batch in read_batches(source, layout, "Scoring"):
        if not found.parts:
            found.inevitable = copies_are_inevitable(layout, batch.labelled.rows, len(batch.labelled.labels))
        found.add(model, batch.among(found.classes))
        familiar += batch.labelled.rows.count * are_too_familiar(model, batch.labelled)
    if not (rows := sum(len(part.labels) for part in found.parts)):
        raise DecibanError("Every row's weight is zero. Give some rows a weight.")
    summary = f"Scored the model on {plural(rows, 'row')}."
    evaluation = found.evaluation("held out", summary, rows, source.remarks(layout))
    class_rows = {label: scores.rows for label, scores in evaluation.classes.items() if scores.rows}
    if evaluation.log_loss is None:
        raise DecibanError(
            f"None of the labels, {listing(class_rows)}, is among the model's classes, {listing(own)}. "
            "Check that they come from the right column."
        )
    return replace(evaluation, seems_learnt=2 * familiar > rows or is_training_set(model, source, class_rows))


@dataclass(frozen=True)
class _Training:
    """Rows whose roles are settled, as a source. Their bins, pairs and weights are their own."""

    batch: Labelled
    layout: Layout
    label = weight = None

    def survey(
        self, classes: Sequence[Label], roles: Mapping[str, str] | None, *, typing: bool
    ) -> Typed | None:
        columns = self.layout.columns
        return Typed(list(columns), self.layout.named, frozenset(self.layout.roles)) if typing else None

    def sample(self, layout: Layout) -> Sample:
        return draw_sample(self.batch)

    def tally(self, layout: Layout) -> Tally:
        return count_rows(layout, self.batch)

    def remarks(self, layout: Layout) -> tuple[int, list[str]]:
        return 0, []


class _Trial:
    """Learn some of the rows as training would, and score the others."""

    def __init__(
        self, settings: learning.Settings, layout: Layout, whole: Batch, found: _Findings, progress: Progress
    ) -> None:
        # A fold may lack a class that the costs name, so they are applied here, over all the classes.
        self.settings, self.costs = replace(settings, costs=None), settings.costs
        self.layout, self.whole, self.found, self.progress = layout, whole, found, progress
        found.classes = found.choosing_among = classes = whole.labelled.classes
        found.inevitable = copies_are_inevitable(layout, whole.labelled.rows, len(whole.labelled.labels))
        if len(classes) < 2:
            raise DecibanError(
                f"The rows have only one class, {listing(classes)}. Add rows of at least one more."
            )
        if self.costs is not None:
            self.costs.matrix(classes)

    def _try(self, entries: Folds, learnt: Flags, scored: Flags) -> None:
        def batch_of(chosen: Flags) -> Labelled:
            return replace(self.whole.labelled[entries.rows[chosen]], weights=entries.weights[chosen])

        training = _Training(batch_of(learnt).weighty(), self.layout)
        model = learning.start(self.settings, training, refuse_one_class=False).model
        if not self.found.parts:
            self.found.notes += findings(model.layout, model.tally)
        self.found.policy = model.policy if self.costs is None else LeastCost(self.costs)
        rows = entries.rows[scored]
        self.found.add(model, Batch(batch_of(scored), lambda at: self.whole.origin(rows[at]), np.empty(0)))

    def cross_validate(self, count: int, source: Source) -> Evaluation:
        whole = self.whole.labelled
        entries = deal(whole, copy_digests(self.layout, whole.rows), count, inevitable=self.found.inevitable)
        for fold in range(count):
            self.progress("Cross-validating", fold / count)
            self._try(entries, entries.folds != fold, entries.folds == fold)
        rows = whole.rows.count
        summary = f"Cross-validated on {plural(rows, 'row')}, in {count} folds."
        return self.found.evaluation("cross-validation", summary, rows, source.remarks(self.layout))

    def score_latest(self, column: str, share: float, source: Source) -> Evaluation:
        times, weights = self.whole.times, self.whole.labelled.weights
        moments, counts = np.unique(times[~np.isnan(times)], return_counts=True)
        if len(moments) < 2:
            raise DecibanError(
                f"The column {column!r} has {'one value only' if len(moments) else 'no values'}, so no row "
                "is later than another. Name another column."
            )
        # Rows of one moment stay together.
        start = moments[1 + np.abs(np.cumsum(counts)[:-1] - (1 - share) * counts.sum()).argmin()]
        earlier, later = times < start, times >= start
        self.progress("Learning the earlier rows", 0.0)
        self._try(Folds(np.arange(len(times)), weights, later.astype(np.int64)), earlier, later)
        if undated := int(np.isnan(times).sum()):
            self.found.notes.append(f"Left out {plural(undated, 'row')} with no value in {column!r}.")
        since = number(start, 15)
        if self.whole.dated:
            since = str(np.datetime64(int(start), "s")).replace("T", " ").removesuffix(" 00:00:00")
        rows = int(later.sum())
        summary = (
            f"Learnt the earlier {plural(int(earlier.sum()), 'row')}, and scored the latest {rows:,}: "
            f"those with {column} from {since}."
        )
        return self.found.evaluation("latest rows", summary, rows, source.remarks(self.layout))
