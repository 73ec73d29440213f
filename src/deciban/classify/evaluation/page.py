"""An evaluation as the sections of a report."""

from typing import TYPE_CHECKING

import numpy as np

from deciban.classify.evaluation.measures import ThresholdOutcome
from deciban.views import Text
from deciban.views.charts import GREY, Axis, HeatMap, Layer, Line, Mark, Plot, Scatter
from deciban.views.page import Heading, Part

if TYPE_CHECKING:
    from deciban.classify.evaluation.result import Evaluation

_CLASSES_LISTED, _CLASSES_DRAWN, _CONFUSIONS_LISTED, _CONTENT_SHOWN = 100, 20, 10, 240
_ROWS_FOR_A_POINT = 30  # among fewer, one mistake would set the scale of the chart


def _confusion_matrix(evaluation: "Evaluation") -> HeatMap:
    """Where there are too many classes, those of the commonest confusions."""
    classes, title = evaluation.classes, "Rows by label and prediction"
    drawn = sorted(classes, key=lambda label: -classes[label].rows)
    if len(classes) > _CLASSES_DRAWN:
        confused = [label for confusion in evaluation.confusions for label in confusion[:2]]
        drawn = list(dict.fromkeys([*confused, *drawn]))[:_CLASSES_DRAWN]
        title += f": the {_CLASSES_DRAWN} most confused classes"
    places = {label: at for at, label in enumerate(drawn)}
    matrix = np.diag([float(classes[label].rows * (classes[label].recall or 0)) for label in drawn])
    for label, prediction, rows in evaluation.confusions:
        if label in places and prediction in places:
            matrix[places[label], places[prediction]] = rows
    names = list(map(str, drawn))
    return HeatMap(names, names, matrix, title, "label", "prediction", by_row=True)


def _reliability(evaluation: "Evaluation") -> Plot:
    bands = evaluation.calibration
    low, high = zip(*(band.accuracy_interval for band in bands), strict=True)
    said, right = [band.probability for band in bands], [band.accuracy for band in bands]
    layers: list[Layer] = [
        Line([bands[0].low, 1], [bands[0].low, 1], "perfect calibration", dashed=True, colour=GREY),
        Scatter(said, right, "these rows, with 95% intervals", (low, high), colour=0),
    ]
    return Plot(layers, "", Axis("probability given", percent=True), Axis("share right", percent=True))


def _coverage(evaluation: "Evaluation") -> Plot:
    steady = [cut for cut in evaluation.coverage if cut.share_decided * evaluation.rows >= _ROWS_FOR_A_POINT]
    _, shares, accuracies = zip(*(steady or evaluation.coverage), strict=True)
    layers: list[Layer] = [Line(shares, accuracies, markers=len(shares) < 20)]
    if isinstance(policy := evaluation.policy, ThresholdOutcome):
        layers.append(Mark(y=policy.min_accuracy, label="promised"))
        if policy.accuracy is not None:
            layers.append(Mark(policy.share_decided, policy.accuracy, "the policy", colour=1))
    across = Axis("share of the rows decided, surest first", (0, 1.02), percent=True)
    return Plot(layers, "", across, Axis("accuracy of those rows", percent=True))


def page_parts(evaluation: "Evaluation") -> list[Part]:
    parts: list[Part] = [*evaluation.overview(), *(Text(note, "warning") for note in evaluation.notes)]
    parts += [Heading("Classes"), evaluation.class_table(_CLASSES_LISTED)]
    parts += [_confusion_matrix(evaluation), *evaluation.confusion_table(_CONFUSIONS_LISTED)]
    parts += [
        Heading("Calibration"),
        Text("Of the rows predicted with a probability of 80%, about 80% should be right.", "note"),
        _reliability(evaluation),
        evaluation.calibration_table()._replace(title=""),
    ]
    if evaluation.coverage:
        parts += [Heading("Deciding alone"), *evaluation.policy_blocks(), _coverage(evaluation)]
    if evaluation.mistakes:
        parts += [Heading("Mistakes"), *evaluation.mistake_table(_CONTENT_SHOWN)]
    return parts
