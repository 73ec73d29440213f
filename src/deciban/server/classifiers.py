"""A classifier's endpoints."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar

from deciban.classify import Classifier
from deciban.classify.labels import label_text
from deciban.classify.layout import Column
from deciban.errors import DecibanError, unknown_name
from deciban.server.highlights import highlights
from deciban.server.messages import (
    BELIEF,
    MOST_PROBABILITIES,
    NAME,
    NUMBER,
    TEXT,
    Endpoint,
    Refusal,
    check_batch,
    described,
    list_of,
    map_of,
    record,
)
from deciban.server.rows import read_rows
from deciban.views import strict_json

MOST_EXPLAINED_BYTES = 256 << 10
_VALUES_OFFERED = 200
_CLUES_OFFERED = 6
_TRIAL_CELLS = {"number": "1.5", "date": "2024-01-31 12:00", "boolean": "yes"}
_TRIAL_TEXT = "Straße 12, ﬁne"

_ROW = described({"type": ["string", "object", "array"]}, "Give a text, or an object of cells by column.")
_PRIOR = described({"type": "object"}, "Other base rates, for some or all classes.")
_DECISION = described(NAME, "What the model's policy chooses, if it has one.")
_INDEX = {"type": "integer"}
_PREDICTION = record(
    prediction=NAME,
    probability=NUMBER,
    informed=described(
        {"type": "boolean"}, "False if the model knows nothing in the row, and gave the prior."
    ),
    decision=_DECISION,
    probabilities=map_of(NUMBER),
)
_HIGHLIGHTS = described(
    list_of(record(step=_INDEX, column=TEXT, start=_INDEX, end=_INDEX)),
    "Each step's cell and, for a word, its place in Unicode code points.",
)


class ClassifierService:
    kind: ClassVar[str] = "classifier"
    endpoints: ClassVar[Mapping[str, Endpoint]] = {
        "predict": Endpoint(
            "Classify rows, for a list of answers; or one row, for one answer.",
            {
                "rows": list_of(_ROW),
                "row": _ROW,
                "probabilities": described({"type": "boolean"}, "Also give every class's probability."),
                "prior": _PRIOR,
            },
            {"oneOf": [list_of(_PREDICTION), _PREDICTION]},
        ),
        "explain": Endpoint(
            "Give what each word or cell weighed in one answer.",
            {
                "row": _ROW,
                "against": described(NAME, "Weigh the winner against this class, not the runner-up."),
                "prior": _PRIOR,
            },
            record(**BELIEF, decision=_DECISION, highlights=_HIGHLIGHTS),
            required=["row"],
            most_bytes=MOST_EXPLAINED_BYTES,
        ),
    }

    def __init__(self, classifier: Classifier) -> None:
        self._classifier, self._layout, self._policy = classifier, classifier.layout_, classifier.policy_
        self._model = classifier.model_
        self._model.log_prior()  # builds the scorer, or fails for a model with no rows
        self._classes = classifier.classes_.tolist()
        self._names = list(map(label_text, self._classes))
        self._warm()

    def _warm(self) -> None:
        row = {column.name: _TRIAL_CELLS.get(column.role, _TRIAL_TEXT) for column in self._layout.used}
        trials: list[Any] = [row, _TRIAL_TEXT]  # read directly, and as a frame
        if width := self._layout.columns[0].width:
            trials = [[1] + [0] * (width - 1)]
        for trial in trials:
            with suppress(DecibanError):  # without smoothing, a trial row can be impossible
                self.predict([trial, trial])
                self.predict([trial])
                self.explain(trial)

    def is_quick(self, endpoint: str) -> bool:
        return endpoint == "predict"

    def predict(
        self, rows: list[Any] | None = None, row: Any = None, probabilities: bool = False, prior: Any = None
    ) -> Any:
        if (rows is None) == (row is None):
            raise DecibanError('Give either "rows", an array of texts or of objects of cells, or one "row".')
        if rows is None:
            return self.predict([row], None, probabilities, prior)[0]
        if not rows:
            return []
        check_batch(len(rows), len(self._classes))
        answers = self._model.scorer.answers(read_rows(rows, self._layout), self._model.log_prior(prior))
        chances, classes = answers.probabilities, self._classes
        columns = chances.argmax(axis=1).tolist(), chances.max(axis=1).tolist(), answers.informed.tolist()
        found = [
            {"prediction": classes[best], "probability": chance, "informed": informed}
            for best, chance, informed in zip(*columns, strict=True)
        ]
        if self._policy is not None:
            for answer, decision in zip(found, self._policy.decide(answers, classes), strict=True):
                answer["decision"] = decision
        if probabilities:
            for answer, own in zip(found, chances, strict=True):
                answer["probabilities"] = dict(zip(self._names, own.tolist(), strict=True))
        return found

    def explain(self, row: Any, against: Any = None, prior: Any = None) -> Any:
        read, log_prior = read_rows([row], self._layout), self._model.log_prior(prior)
        columns = [column.name for column in self._layout.bags]
        size, most = read.sizes(columns)[0], MOST_PROBABILITIES // len(self._classes)
        if size > most:  # an explanation holds a score for each word and class
            raise Refusal(413, f"The row has {size:,} bytes of text. This model explains at most {most:,}.")
        belief = self._model.explain(read, log_prior)
        if against is not None:
            if (name := label_text(against)) not in self._names:
                raise unknown_name("class", against, self._names)
            belief = belief.explain(against=self._classes[self._names.index(name)])
        found = strict_json(belief.to_dict())
        if self._policy is not None:
            (found["decision"],) = self._policy.decide(
                self._model.scorer.answers(read, log_prior), self._classes
            )
        found["highlights"] = highlights(self._layout, read, [step["name"] for step in found["steps"]])
        return found

    def describe(self) -> dict[str, Any]:
        return self._description

    @cached_property
    def _description(self) -> dict[str, Any]:
        counts = self._classifier.class_count_.tolist()
        strongest = self._classifier.inspect(_CLUES_OFFERED).strongest
        return {
            "label": self._model.label,
            "classes": [
                {"name": name, "rows": rows, "strongest": [clue.name for clue in strongest[label]]}
                for label, name, rows in zip(self._classes, self._names, counts, strict=True)
            ],
            "columns": [self._column(column) for column in self._layout.columns if column.role != "ignored"],
            "handover": self._policy and self._policy.handover(self._classes),
        }

    def _column(self, column: Column) -> dict[str, Any]:
        found: dict[str, Any] = {"name": column.name, "role": column.role}
        if column.role == "category":
            rows = self._model.words.get()[column.name]
            found["values"] = sorted(sorted(rows, key=rows.__getitem__, reverse=True)[:_VALUES_OFFERED])
        if column.role == "date":
            found["timed"] = any(f.column == column.name and f.aspect == "hour" for f in self._layout.fields)
        return found
