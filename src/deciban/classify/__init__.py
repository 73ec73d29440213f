"""Naive Bayes for text and tables: rows → features → counts → weights → scores."""

from typing import TYPE_CHECKING

from deciban.lazy import lazy_names

if TYPE_CHECKING:
    from deciban.classify.classifier import Classifier as Classifier
    from deciban.classify.evaluation import Evaluation as Evaluation
    from deciban.classify.evaluation import evaluate as evaluate
    from deciban.classify.labelled_file import LabelledFile as LabelledFile
    from deciban.classify.predictions import Predictions as Predictions
    from deciban.classify.tokens import tokenize as tokenize

_NAMES = {
    "classifier": ["Classifier"],
    "evaluation": ["Evaluation", "evaluate"],
    "labelled_file": ["LabelledFile"],
    "predictions": ["Predictions"],
    "tokens": ["tokenize"],
}
__getattr__ = lazy_names(__name__, _NAMES)
