"""The command that fits a probabilistic program."""

import os
import sys
import warnings
from contextlib import redirect_stdout
from inspect import signature
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from deciban.cli.output import UNTRUSTED, JsonFlag, note, print_json, progress_bar, show
from deciban.cli.table_options import NO_FLAGS, ReadFlags
from deciban.errors import DecibanError, require_extra
from deciban.views import Viewable

Method = Literal["auto", "exact", "nuts", "hmc", "metropolis", "meanfield", "fullrank"]


def infer(
    model: Annotated[str, Parameter(help="A Python file with a NumPyro function `model`, or FILE:FUNCTION.")],
    /,
    *,
    data: Annotated[
        str | None, Parameter(help="JSON fields or a table's columns, named as its arguments.")
    ] = None,
    method: Annotated[Method, Parameter(help="The engine.")] = "auto",
    chains: Annotated[int, Parameter(help="How many chains.")] = 4,
    draws: Annotated[int, Parameter(help="How many draws of each chain.")] = 1000,
    seed: Annotated[int, Parameter(help="The same seed gives the same draws.")] = 0,
    target_accept: Annotated[float, Parameter(help="The first acceptance rate to aim for.")] = 0.8,
    max_depth: Annotated[int, Parameter(help="The deepest NUTS tree.")] = 10,
    repairs: Annotated[int, Parameter(help="How often a failed run may be mended and made again.")] = 4,
    steps: Annotated[int, Parameter(help="The most steps of a variational fit.")] = 100_000,
    loo: Annotated[bool, Parameter(help="Also score the model by leave-one-out prediction.")] = False,
    likelihood: Annotated[
        list[str] | None,
        Parameter(help="A site for --loo to score. Repeatable."),
    ] = None,
    sensitivity: Annotated[bool, Parameter(help="Also say which parameters the prior drives.")] = False,
    output: Annotated[
        Path | None, Parameter(name=["--output", "-o"], help="Write a table of the draws.")
    ] = None,
    report: Annotated[Path | None, Parameter(help="Write an HTML page with charts.")] = None,
    as_json: JsonFlag = False,
    reading: ReadFlags = NO_FLAGS,
) -> int:
    """Fit a probabilistic program, and check the answer. The status is 3 if it cannot be trusted.

    The model file is Python code and is run: use only files that you trust.

    For example: deciban infer examples/programs/line.py --data examples/programs/line.csv
    """
    from deciban.program import Inference, UntrustedWarning, load_data, load_model
    from deciban.program.loading import split_model_path

    inputs = [split_model_path(model)[0], *([Path(data)] if data else [])]
    if output:
        from deciban.tables import check_destination

        check_destination(output, inputs)
    if report:
        _check_report(report)

    # Whatever the model prints must not land among the results.
    with progress_bar() as progress, redirect_stdout(sys.stderr), warnings.catch_warnings():
        warnings.simplefilter("ignore", UntrustedWarning)
        inference = Inference(
            method=method,
            seed=seed,
            chains=chains,
            draws=draws,
            target_accept=target_accept,
            max_depth=max_depth,
            repairs=repairs,
            steps=steps,
            progress=progress,
        )
        function = load_model(model)
        arguments, notes, unused = load_data(data, function, reading.options()) if data else ({}, [], [])
        for line in notes:
            note(line)
        posterior = inference.run(function, **arguments)
        # A factor may be only a prior, so it does not show that a misnamed outcome was found.
        is_misnamed = unused and arguments.keys() < signature(function).parameters.keys()
        if data and not (posterior.observed if is_misnamed else posterior.has_data):
            raise DecibanError(
                f"The model observes nothing in {data}. Name its arguments as the data is named."
            )
        extras: dict[str, Viewable] = {"loo": posterior.loo(*likelihood or [])} if loo or likelihood else {}
        if sensitivity:
            extras["sensitivity"] = posterior.sensitivity()
        if report:
            posterior.report(report, os.path.basename(model))
    if output:
        from deciban.tables import write_table

        write_table(posterior.to_table(), output, inputs=inputs)
    if as_json:
        print_json(posterior.to_dict() | {name: extra.to_dict() for name, extra in extras.items()})
    else:
        show(posterior)
        for extra in extras.values():
            print()
            show(extra)
    return 0 if posterior.verdict.trusted else UNTRUSTED


def _check_report(path: Path) -> None:
    """Fail before the fit, not after it."""
    require_extra("plot", "matplotlib", "jinja2")
    if path.suffix.lower() not in (".html", ".htm"):
        raise DecibanError(f"The report is a web page, so end {path} in .html.")
    if not path.resolve().parent.is_dir():
        raise DecibanError(f"Cannot write {path}: there is no folder {path.parent}.")
