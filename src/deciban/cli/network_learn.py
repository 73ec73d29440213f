"""deciban network learn: tables, and arcs too, from records."""

import warnings
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from deciban.cli.network import load, save
from deciban.cli.output import UNTRUSTED, JsonFlag, note, progress_bar, show
from deciban.cli.table_options import NO_FLAGS, ReadFlags

_PRIOR = Group("The prior (at most one)", sort_key=1)


def learn(
    records: Annotated[Path, Parameter(help="A table with a column a variable. Blanks are unobserved.")],
    /,
    *,
    network: Path,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    row_weight: float | None = None,
    total_weight: float | None = None,
    reading: ReadFlags = NO_FLAGS,
    as_json: JsonFlag = False,
) -> int:
    """Learn a network's tables, or its arcs too, from records."""
    from deciban.tables import TableFile

    table = TableFile(records, reading.options(), labelled=False)
    with progress_bar() as progress, warnings.catch_warnings(action="ignore", category=UserWarning):
        learnt = load(network).learn(
            table, row_weight=row_weight, total_weight=total_weight, progress=progress
        )
    assert learnt.report
    if output:
        save(learnt, output)
    else:
        note("Nothing was saved. Name a file with -o, such as learnt.yaml.")
    show(learnt.report, as_json)
    return 0 if learnt.report.converged else UNTRUSTED
