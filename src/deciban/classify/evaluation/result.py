"""An evaluation, and how it is shown."""

from dataclasses import dataclass, fields
from typing import Any, Literal

from deciban.classify.evaluation.measures import (
    Band,
    ClassScore,
    Confusion,
    CostOutcome,
    Cut,
    Interval,
    ThresholdOutcome,
)
from deciban.classify.evaluation.scoring import Mistake
from deciban.classify.policy import STALE
from deciban.classify.rows import Label
from deciban.files import StrPath
from deciban.views import Bar, Block, Cell, Facts, Table, Text, Viewable, number, percent

Method = Literal["held out", "cross-validation", "latest rows"]

_CLASSES_SHOWN, _CONFUSIONS_SHOWN, _CONTENT_SHOWN = 20, 5, 60


def _maybe(share: float | None) -> str:
    return "–" if share is None else percent(share)


def _between(interval: Interval) -> str:
    return " to ".join(map(percent, interval))


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


@dataclass(frozen=True, repr=False)
class Evaluation(Viewable):
    """How a classifier did on labelled rows. Intervals are at 95%, and rows count by their weights."""

    method: Method
    summary: str
    rows: int
    skipped: int  # for want of a label
    accuracy: float
    accuracy_interval: Interval
    baseline: float  # the accuracy of always naming the commonest class
    log_loss: float | None  # over the rows whose class the model knows
    classes: dict[Label, ClassScore]
    confusions: list[Confusion]
    calibration: list[Band]
    coverage: list[Cut]
    mistakes: list[Mistake]
    policy: ThresholdOutcome | CostOutcome | None
    seems_learnt: bool  # the model seems to have been trained on these rows
    notes: list[str]

    @property
    def macro_f1(self) -> float:
        return sum(score.f1 for score in self.classes.values()) / len(self.classes)

    @property
    def calibration_error(self) -> float:
        """The mean gap between a band's probability and its accuracy."""
        gaps = sum(band.rows * abs(band.probability - band.accuracy) for band in self.calibration)
        return gaps / sum(band.rows for band in self.calibration)

    def overview(self) -> list[Block]:
        facts = [
            ("Accuracy", f"{percent(self.accuracy)} (95% interval: {_between(self.accuracy_interval)})"),
            ("Always the commonest class", percent(self.baseline)),
            ("Mean F1 of the classes", percent(self.macro_f1)),
            ("Log-loss", "–" if self.log_loss is None else number(self.log_loss, 3)),
            ("Calibration error", f"{100 * self.calibration_error:.1f} points"),
        ]
        learnt = Text(
            "The model seems to have learnt these rows, or many of them, so the figures flatter it. "
            "Score it on new rows, or cross-validate.",
            "warning",
        )
        return [Text(self.summary, "headline"), *[learnt] * self.seems_learnt, Facts(facts)]

    def class_table(self, most: int) -> Table:
        """Where they are too many, the classes with the most rows missed."""
        ranked = sorted(self.classes.items(), key=lambda item: -item[1].rows)
        title = ""
        if len(ranked) > most:
            ranked.sort(key=lambda item: -item[1].rows * (1 - (item[1].recall or 0)))
            title = f"The {most:,} of {len(ranked):,} classes with the most rows missed"
        rows: list[list[Cell]] = [
            [str(label), number(score.rows, 7), *map(_maybe, score[2:]), Bar(score.f1)]
            for label, score in ranked[:most]
        ]
        return Table(("class", "rows", "precision", "recall", "F1", ""), rows, title, "lrrrrl")

    def confusion_table(self, most: int) -> list[Block]:
        rows = [
            (str(label), str(prediction), number(rows, 7), percent(rows / self.classes[label].rows))
            for label, prediction, rows in self.confusions[:most]
        ]
        columns = "label", "prediction", "rows", "of the label's"
        return [Table(columns, rows, "Commonest confusions", "llrr")] if rows else []

    def calibration_table(self) -> Table:
        rows = [
            (
                _between((band.low, band.high)),
                number(band.rows, 7),
                percent(band.probability),
                percent(band.accuracy),
                _between(band.accuracy_interval),
            )
            for band in reversed(self.calibration)
        ]
        return Table(("probability", "rows", "said", "right", "95% interval"), rows, "Calibration")

    def mistake_table(self, length: int) -> list[Block]:
        def content(mistake: Mistake) -> str:
            """The wordiest cell comes first, since the end is cut off."""
            wordiest = max(mistake.cells.values(), key=lambda cell: cell.count(" "), default="")
            text = " · ".join(sorted(mistake.cells.values(), key=lambda cell: cell is not wordiest))
            return text if len(text) <= length else f"{text[: length - 1]}…"

        places = [mistake.row.partition(" of ") for mistake in self.mistakes]
        one_file = len({file for _, _, file in places}) == 1
        rows = [
            (row if one_file else m.row, str(m.label), str(m.prediction), percent(m.probability), content(m))
            for m, (row, _, _) in zip(self.mistakes, places, strict=True)
        ]
        columns = "where", "label", "prediction", "probability", "cells"
        title = "Most confident mistakes (often wrong labels)"
        return [Table(columns, rows, title, "rllrl")] if rows else []

    def policy_blocks(self) -> list[Block]:
        if isinstance(self.policy, ThresholdOutcome):
            return [_promise(self.policy), *[Text(STALE, "warning")] * self.policy.stale]
        return _costs(self.policy) if self.policy else []

    def view(self) -> list[Block]:
        return [
            *self.overview(),
            *self.policy_blocks(),
            self.class_table(_CLASSES_SHOWN),
            *self.confusion_table(_CONFUSIONS_SHOWN),
            self.calibration_table(),
            *self.mistake_table(_CONTENT_SHOWN),
            *(Text(note, "warning") for note in self.notes),
        ]

    def to_dict(self) -> dict[str, Any]:
        names = [*(field.name for field in fields(self)), "macro_f1", "calibration_error"]
        return {name: _plain(getattr(self, name)) for name in names}

    def save_report(self, path: StrPath, title: str = "Evaluation") -> None:
        """Write one self-contained HTML page, with charts."""
        from deciban.classify.evaluation.page import page_parts
        from deciban.views.page import write_page

        write_page(path, title, page_parts(self))

    __repr__ = Viewable.__str__


def _promise(outcome: ThresholdOutcome) -> Text:
    goal = percent(outcome.min_accuracy)
    if outcome.accuracy is None or outcome.accuracy_interval is None:
        return Text(f"The policy for {goal} accuracy sent every row to review.", "warning")
    found = (
        f"The policy decided {percent(outcome.share_decided)} of the rows, and {percent(outcome.accuracy)} "
        f"of those rightly (95% interval: {_between(outcome.accuracy_interval)})."
    )
    if outcome.accuracy >= outcome.min_accuracy:
        return Text(f"{found} It kept its promise of {goal}.")
    if outcome.accuracy_interval[1] >= outcome.min_accuracy:
        return Text(f"{found} That is below the promised {goal}, but by no more than chance allows.")
    return Text(f"{found} It broke its promise of {goal}: calibrate the model on rows like these.", "warning")


def _costs(outcome: CostOutcome) -> list[Block]:
    costs = [
        ("Cost a row, under the policy", outcome.cost),
        ("With the most probable class instead", outcome.cost_of_predictions),
        ("With one action for all rows", outcome.cost_of_one_action),
    ]
    return [
        Text(f"The policy decided {percent(outcome.share_decided)} of the rows alone."),
        Facts([(name, number(cost, 3)) for name, cost in costs if cost is not None]),
    ]
