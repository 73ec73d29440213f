"""The commands that make or change a classifier."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

import deciban as db
from deciban.cli.cluster_option import ClusterAddress, on_cluster
from deciban.cli.output import JsonFlag, progress_bar, show
from deciban.cli.table_options import NO_FLAGS, ReadFlags
from deciban.errors import DecibanError
from deciban.files import locked

if TYPE_CHECKING:
    from deciban.classify import Classifier, LabelledFile

ModelPath = Annotated[Path, Parameter(help="The model file.")]
Files = Annotated[
    str,
    Parameter(
        help="CSV, TSV, Excel, Parquet or JSON Lines files; folders with a subfolder a class; "
        "or - for standard input.",
    ),
]
Output = Annotated[Path, Parameter(name=["--output", "-o"], help="Where to write the model.")]
InPlace = Annotated[
    Path | None,
    Parameter(name=["--output", "-o"], help="Write the model here, and leave the given one as it is."),
]
LabelName = Annotated[
    str | None, Parameter(help="The column of labels. By default the model's own, or 'label'.")
]
WeightName = Annotated[str | None, Parameter(help="A column that says how many times each row counts.")]


@Parameter(name="*", group=Group("Deciding some rows alone", sort_key=50))
@dataclass(frozen=True, kw_only=True)
class PolicyFlags:
    min_accuracy: Annotated[
        str | None,
        Parameter(help="Decide only the rows that reach this accuracy, such as 95%, with 95% confidence."),
    ] = None
    costs: Annotated[
        Path | None, Parameter(help="Or decide by a table of costs: a row an action, a column a true class.")
    ] = None

    def parameters(self) -> dict[str, Any]:
        """Those of a Classifier, or none if neither flag was given."""
        if self.min_accuracy is None and self.costs is None:
            return {}
        return {"min_accuracy": self.min_accuracy, "costs": self.costs and db.Costs.read(self.costs)}


@Parameter(name="*", group=Group("The model (needed only to override the defaults)", sort_key=40))
@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    kind: Annotated[
        Literal["default", "multinomial", "bernoulli", "complement"],
        Parameter(help="The default is calibrated; the others are the textbook's."),
    ] = "default"
    alpha: Annotated[float | None, Parameter(help="The textbook kinds' smoothing; by default 1.")] = None
    role: Annotated[
        list[str] | None,
        Parameter(
            help="COLUMN=ROLE, where ROLE is text, category, boolean, number, date or ignored. Repeatable."
        ),
    ] = None
    ignore: Annotated[list[str] | None, Parameter(help="A column to leave out. Repeatable.")] = None
    like: Annotated[
        Path | None, Parameter(help="Use this model's roles, bins and pairs, so that the two can merge.")
    ] = None

    def classifier(self, policy: PolicyFlags) -> "Classifier":
        like = db.Classifier.load(self.like) if self.like else db.Classifier(self.kind)
        if self.alpha is not None and like.kind == "default":
            raise DecibanError("--alpha is for the textbook kinds. Drop it, or add --kind multinomial.")
        return db.Classifier(
            like.kind if self.kind == "default" else self.kind,
            alpha=like.alpha if self.alpha is None else self.alpha,
            roles=dict.fromkeys(self.ignore or [], "ignored")
            | assignments(self.role, "--role", "zip=category"),
            layout=like.layout_ if self.like else None,
            **policy.parameters(),
        )


NO_POLICY, USUAL_MODEL = PolicyFlags(), ModelFlags()


def assignments(given: Sequence[str] | None, option: str, example: str) -> dict[str, str]:
    """NAME=VALUE for each, where a name may itself hold an equals sign."""
    for text in given or []:
        if "=" not in text:
            raise DecibanError(f"{option} {text} has no equals sign. Write it like {option} {example}.")
    return {name: value for name, _, value in (text.rpartition("=") for text in given or [])}


def _check_output(output: Path) -> None:
    """Before any work: a slip of the hand must not replace the user's data with a model."""
    from deciban.classify.storage import looks_like_model

    if output.is_dir() or not output.parent.is_dir():
        cause = "it is a folder" if output.is_dir() else f"there is no folder {output.parent}"
        raise DecibanError(f"Cannot write {output}: {cause}. Choose another name.")
    if (
        output.is_file()
        and output.stat().st_size
        and output.suffix != ".deciban"
        and not looks_like_model(output)
    ):
        raise DecibanError(f"{output} is not a model, so it is not overwritten. Choose another name.")


@contextmanager
def labelled_rows(
    files: Sequence[str], label: str | None, weight: str | None, reading: ReadFlags
) -> Iterator["LabelledFile"]:
    with progress_bar() as progress:
        yield db.LabelledFile(
            files, label or "label", weight=weight, options=reading.options(), progress=progress
        )


def _finish(model: "Classifier", output: Path, json: bool) -> None:
    report = model.report_
    assert report is not None
    model.save(output)
    show(report, json)


def train(
    *files: Files,
    output: Output,
    label: Annotated[str, Parameter(help="The column of labels.")] = "label",
    weight: WeightName = None,
    cluster: ClusterAddress = None,
    json: JsonFlag = False,
    model: ModelFlags = USUAL_MODEL,
    policy: PolicyFlags = NO_POLICY,
    reading: ReadFlags = NO_FLAGS,
) -> None:
    """Learn a classifier from labelled rows.

    Every other column is evidence, with a role that is inferred and shown.

    For example:
      deciban train tickets.csv --label team -o tickets.deciban
    """
    _check_output(output)
    with on_cluster(cluster) as client, labelled_rows(files, label, weight, reading) as rows:
        classifier = model.classifier(policy).fit(rows, client=client)
    _finish(classifier, output, json)


def _changing(verb: Callable[["Classifier", "LabelledFile"], object], text: str) -> Callable[..., None]:
    def command(
        model: ModelPath,
        /,
        *files: Files,
        output: InPlace = None,
        label: LabelName = None,
        weight: WeightName = None,
        json: JsonFlag = False,
        reading: ReadFlags = NO_FLAGS,
    ) -> None:
        _check_output(output or model)
        with locked(output or model):  # so that two changes at once do not lose one
            classifier = db.Classifier.load(model)
            own = classifier.model_
            with labelled_rows(files, label or own.label, weight, reading) as rows:
                if weight is None and own.weight is not None:
                    rows.weigh_by(own.weight)
                verb(classifier, rows)
            _finish(classifier, output or model, json)

    command.__doc__ = text
    return command


update = _changing(
    lambda model, rows: model.partial_fit(rows),
    """Add labelled rows to a model, of new classes too.

    The counts become exactly those of training on all the rows.

    For example:
      deciban update tickets.deciban this-week.csv
    """,
)

forget = _changing(
    lambda model, rows: model.forget(rows),
    """Take learnt rows out of a model.

    If a count would become negative, nothing is forgotten.

    For example:
      deciban forget tickets.deciban withdrawn.csv
    """,
)


def calibrate(
    model: ModelPath,
    /,
    *files: Files,
    output: InPlace = None,
    label: LabelName = None,
    weight: WeightName = None,
    json: JsonFlag = False,
    policy: PolicyFlags = NO_POLICY,
    reading: ReadFlags = NO_FLAGS,
) -> None:
    """Refit a model's weights and its policy on labelled rows, learnt or new.

    The counts stay as they are.

    For example:
      deciban calibrate tickets.deciban recent.csv --min-accuracy 95%
    """
    command = _changing(lambda model, rows: model.set_params(**policy.parameters()).calibrate(rows), "")
    command(model, *files, output=output, label=label, weight=weight, json=json, reading=reading)


def merge(
    *models: Annotated[Path, Parameter(help="Two or more model files.")],
    output: Output,
    json: JsonFlag = False,
) -> None:
    """Sum several models into one.

    Models with columns of numbers must share their bins: train the others with --like.

    For example:
      deciban merge north.deciban south.deciban -o all.deciban
    """
    if len(models) < 2:
        raise DecibanError("Merging takes at least two models.")
    _check_output(output)
    with locked(output):
        merged = reduce(db.Classifier.merge, map(db.Classifier.load, models))
        merged.save(output)
    show(merged.inspect(top=3), json)
