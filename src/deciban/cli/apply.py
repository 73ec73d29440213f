"""The commands that use a classifier."""

import io
import os
import re
import sys
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from cyclopts import Parameter, validators

import deciban as db
from deciban.cli.cluster_option import ClusterAddress, on_cluster
from deciban.cli.learn import ModelPath, assignments
from deciban.cli.output import JsonFlag, note, progress_bar, show
from deciban.cli.table_options import NO_FLAGS, ReadFlags
from deciban.cli.table_output import NoFormulaGuard, TableOutput, output_table
from deciban.errors import DecibanError, unknown_name

if TYPE_CHECKING:
    from deciban.classify import Classifier
    from deciban.classify.classifier import Prior
    from deciban.tables import TableFile

Priors = Annotated[
    list[str] | None,
    Parameter(help="CLASS=SHARE sets a base rate (repeatable); 'estimate' estimates them all from the rows."),
]
_FROM_ZERO, _FROM_ONE = validators.Number(gte=0), validators.Number(gte=1)
_START = 4096  # bytes


def read_prior(given: list[str] | None) -> "Prior":
    if given == ["estimate"]:
        return "estimate"
    # Also a=0.1,b=0.9, where each share ends in a digit or a percent sign.
    parts = [part.strip() for text in given or [] for part in re.findall(r".*?=[\d.]+%?(?=,.*=),|.+", text)]
    return assignments([part.removesuffix(",") for part in parts], "--prior", "spam=10%") or None


def _is_bare_lines(model: "Classifier", file: str) -> bool:
    """Standard input or a .txt file that names none of a text model's columns holds a text on each line."""
    if len(model.layout_.used) > 1 or not (file == "-" or (file.endswith(".txt") and Path(file).is_file())):
        return False
    if file == "-":
        start = cast(io.BufferedReader, sys.stdin.buffer).peek(_START)[:_START]
    else:
        with open(file, "rb") as opened:
            start = opened.read(_START)
    lines = start.decode("utf-8-sig", "replace").splitlines()[:10]
    rows = [[cell.strip('"').casefold() for cell in re.split("[,;|\t]", line.strip())] for line in lines]
    names = {name.strip().casefold() for name in (*model.roles_, model.model_.label or "label")}
    # A header is the first line; or, under a title, a line of several cells with a like one after it.
    headers = rows[:1] + [row for row, after in pairwise(rows) if len(after) >= len(row) > 1]
    return not (
        b"\0" in start or start.lstrip().startswith(b'{"') or any(names & set(row) for row in headers)
    )


def _read_lines(file: str, encoding: str | None) -> list[str]:
    """Blank lines are rows too, so that the answers stay beside their texts."""
    content = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    try:
        return [
            line.removesuffix("\n") for line in io.TextIOWrapper(io.BytesIO(content), encoding or "utf-8-sig")
        ]
    except UnicodeError:
        raise DecibanError(f"The lines are not in {encoding or 'UTF-8'}. Give their --encoding.") from None


def open_rows(model: "Classifier", file: str | None, reading: ReadFlags) -> "TableFile | list[str]":
    from deciban.tables import TableFile

    if file is None and sys.stdin.isatty():
        raise DecibanError("There are no rows. Give a file, --text, or rows on standard input.")
    file, options = file or "-", reading.options()
    if options.header_row is None and options.delimiter is None and _is_bare_lines(model, file):
        if lines := _read_lines(file, options.encoding):
            return lines
        raise DecibanError("The input is empty. Give a file, --text, or rows on standard input.")
    return TableFile(file, options, labelled=False)


def predict(
    model: ModelPath,
    file: Annotated[
        str | None, Parameter(help="A table or a folder of texts. By default, standard input.")
    ] = None,
    /,
    *,
    text: Annotated[
        list[str] | None, Parameter(help="Classify this text instead. Repeatable.", allow_leading_hyphen=True)
    ] = None,
    output: TableOutput = None,
    prior: Priors = None,
    probabilities: Annotated[bool, Parameter(help="Add a column for every class's probability.")] = False,
    reasons: Annotated[
        int, Parameter(help="Add a column with so many top reasons.", validator=_FROM_ZERO)
    ] = 0,
    cluster: ClusterAddress = None,
    no_formula_guard: NoFormulaGuard = False,
    reading: ReadFlags = NO_FLAGS,
) -> None:
    """Classify new rows.

    Writes each row's own columns, then prediction and probability, and decision if the model has a policy.

    For example:
      deciban predict tickets.deciban new.csv -o routed.csv
      deciban predict tickets.deciban --text "I was charged twice" --reasons 3
    """
    from deciban.classify import Predictions
    from deciban.tables import check_destination

    if text and file:
        raise DecibanError(f"Both the file {file} and --text are given. Choose one of them.")
    inputs = [str(model)] if text else [str(model), file or "-"]
    check_destination(output, inputs)
    classifier = db.Classifier.load(model)
    rows = text or open_rows(classifier, file, reading)
    with on_cluster(cluster) as client, progress_bar(shown=output is not None) as progress:
        answers = (client.predictions if client else Predictions)(
            classifier,
            rows,
            prior=read_prior(prior),
            probabilities=probabilities,
            reasons=reasons,
            progress=progress,
        )
        output_table(answers, output, inputs=inputs, guard_formulas=not no_formula_guard)
    for remark in answers.notes:
        note(remark)


def explain(
    model: ModelPath,
    given: Annotated[
        str | None, Parameter(name="TEXT-OR-FILE", help="A text; or, with --row, a table.")
    ] = None,
    /,
    *,
    text: Annotated[
        str | None, Parameter(help="The text, even if a file has that name.", allow_leading_hyphen=True)
    ] = None,
    cell: Annotated[
        list[str] | None, Parameter(help="COLUMN=VALUE, for a model of a table. Repeatable.")
    ] = None,
    row: Annotated[
        int | None, Parameter(help="Which of the file's rows, from 1.", validator=_FROM_ONE)
    ] = None,
    against: Annotated[
        str | None, Parameter(help="Weigh the winner against this class, not the runner-up.")
    ] = None,
    prior: Priors = None,
    json: JsonFlag = False,
    reading: ReadFlags = NO_FLAGS,
) -> None:
    """Show what each word or cell weighed in an answer, in decibans.

    For example:
      deciban explain spam.deciban "cheap meds now"
      deciban explain tickets.deciban new.csv --row 12
    """
    from deciban.classify.labels import label_text

    if sum(part is not None for part in (given, text, cell)) > 1:
        raise DecibanError("Give one of a text, a file with --row, or --cell.")
    classifier = db.Classifier.load(model)
    if cell:
        from deciban.classify.predictions import explain_cells

        belief = explain_cells(
            classifier, _typed_cells(classifier, cell), reading.options(), read_prior(prior)
        )
    elif text is None and (given in (None, "-") or row is not None or os.path.isfile(given or "")):
        from deciban.classify.predictions import explain_row

        belief = explain_row(classifier, open_rows(classifier, given, reading), row, read_prior(prior))
    elif given and re.fullmatch(r"\S+\.(csv|tsv|xlsx|parquet|jsonl|gz)", given):
        raise DecibanError(f"There is no file {given}. To explain those words, give them as --text.")
    else:
        belief = classifier.explain(text or given or "", read_prior(prior))
    if against is not None:
        classes = {label_text(label): label for label in belief}
        if against not in classes:
            raise unknown_name("class", against, classes)
        belief = belief.explain(against=classes[against])
    show(belief, json)


def _typed_cells(model: "Classifier", cells: list[str]) -> dict[str, str | None]:
    """The columns that are not given are gaps."""
    from deciban.tables import match_columns

    for text in cells:
        assignments([text], "--cell", "age=42")
    given = {name: value for name, _, value in (text.partition("=") for text in cells)}
    names = match_columns(given, model.roles_, "the model")
    return dict.fromkeys(model.roles_) | {names[name]: value for name, value in given.items()}


def inspect(
    model: ModelPath,
    /,
    *,
    top: Annotated[
        int, Parameter(help="How many words or values for each class.", validator=_FROM_ZERO)
    ] = 10,
    json: JsonFlag = False,
) -> None:
    """Show a model's classes, and the strongest evidence for each.

    For example:
      deciban inspect tickets.deciban --top 5
    """
    show(db.Classifier.load(model).inspect(top), json)
