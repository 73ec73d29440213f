"""The command that says how good a classifier is."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import deciban as db
from deciban.cli.learn import NO_POLICY, USUAL_MODEL, LabelName, ModelFlags, PolicyFlags, WeightName
from deciban.cli.output import JsonFlag, note, progress_bar, show
from deciban.cli.table_options import NO_FLAGS, ReadFlags
from deciban.errors import DecibanError, require_extra


def _is_model(path: Path) -> bool:
    from deciban.classify.storage import looks_like_model

    return path.suffix == ".deciban" or (path.is_file() and looks_like_model(path))


def _check_report(report: Path, inputs: tuple[str, ...]) -> None:
    """Before any work, and so that a slip of the hand cannot replace the user's data with a page."""
    if report.suffix.lower() not in (".html", ".htm"):
        raise DecibanError(f"The report {report} would be a web page. End its name in .html.")
    if report.is_dir() or not report.parent.is_dir():
        cause = "it is a folder" if report.is_dir() else f"there is no folder {report.parent}"
        raise DecibanError(f"Cannot write {report}: {cause}. Choose another name.")
    if report.exists() and any(report.resolve().is_relative_to(Path(name).resolve()) for name in inputs):
        raise DecibanError(f"{report} is an input, which is never overwritten. Choose another name.")
    require_extra("plot", "jinja2", "matplotlib")


def evaluate(
    *files: Annotated[
        str,
        Parameter(help="A model and labelled files to score it on; or the files alone, to cross-validate."),
    ],
    label: LabelName = None,
    weight: WeightName = None,
    folds: Annotated[int | None, Parameter(help="How many folds to cross-validate in; by default 5.")] = None,
    latest: Annotated[
        str | None, Parameter(help="A column of dates: learn the earlier rows, and score the latest.")
    ] = None,
    latest_share: Annotated[str | None, Parameter(help="The latest rows' share; by default 20%.")] = None,
    mistakes: Annotated[int, Parameter(help="How many of the most confident mistakes to list.")] = 10,
    report: Annotated[Path | None, Parameter(help="Also write an HTML page with charts.")] = None,
    json: JsonFlag = False,
    model: ModelFlags = USUAL_MODEL,
    policy: PolicyFlags = NO_POLICY,
    reading: ReadFlags = NO_FLAGS,
) -> None:
    """Say how good a classifier is on rows that it has not learnt.

    Gives the accuracy with an interval, each class's precision and recall, the confusions, the calibration,
    the most confident mistakes, and how the policy did.

    For example:
      deciban evaluate tickets.deciban checked.csv
      deciban evaluate tickets.csv --label team --min-accuracy 95% --report quality.html
      deciban evaluate tickets.csv --label team --latest created
    """
    models = [name for name in files if _is_model(Path(name))]
    tables = [name for name in files if name not in models]
    if len(models) > 1:
        raise DecibanError(f"Both {models[0]} and {models[1]} are models. Evaluate one at a time.")
    if models and (folds is not None or latest or model != USUAL_MODEL or policy != NO_POLICY):
        raise DecibanError(
            f"{models[0]} is scored as it stands, so it takes no options for training. Leave it out to "
            "train on the labelled rows, or set its policy with deciban calibrate."
        )
    if latest_share and not latest:
        raise DecibanError("--latest-share needs --latest, with the column of dates.")
    if report:
        _check_report(report, files)
    classifier = db.Classifier.load(models[0]) if models else model.classifier(policy)
    label = label or (classifier.model_.label if models else None) or "label"
    with progress_bar() as progress:
        found = db.evaluate(
            classifier,
            db.LabelledFile(tables, label, weight=weight, options=reading.options(), progress=progress),
            folds=folds,
            latest=latest,
            latest_share=latest_share or 0.2,
            mistakes=mistakes,
            progress=progress,
        )
    if report:
        found.save_report(report, f"Evaluation of {Path((models or tables)[0]).name}")
        note(f"Wrote {report}.")
    show(found, json)
