"""deciban network learn: tables, and arcs too, from records."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from deciban.cli.network_shared import check_not_an_input, load, note_not_kept, save
from deciban.cli.output import UNTRUSTED, JsonFlag, note, progress_bar, show
from deciban.cli.table_options import NO_FLAGS, ReadFlags
from deciban.errors import DecibanError


@Parameter(name="*", group=Group("The prior (give at most one)", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class PriorFlags:
    row_weight: Annotated[
        float | None, Parameter(help="The cases that each row counts for. By default its own weight, or 10.")
    ] = None
    total_weight: Annotated[
        float | None, Parameter(help="The cases that the whole network counts for, shared among the rows.")
    ] = None
    alpha: Annotated[
        float | None,
        Parameter(help="Cases a cell, in place of the network's numbers. By default 1, without --network."),
    ] = None


def _arc(text: str) -> tuple[str, str]:
    ends = text.replace("→", "->").split("->")
    if len(ends) != 2:
        raise DecibanError(f"{text!r} is not an arc. Write it in quotes, as 'PARENT->CHILD'.")
    return ends[0].strip(), ends[1].strip()


@Parameter(name="*", group=Group("Learning the arcs (without --network)", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class ArcFlags:
    structure: Annotated[
        Literal["search", "chow-liu", "tan", "given"],
        Parameter(help="Any graph, a tree, tree-augmented naive Bayes, or only the required arcs."),
    ] = "search"
    score: Annotated[Literal["bic", "bdeu"], Parameter(help="What the search makes highest.")] = "bic"
    target: Annotated[
        str | None, Parameter(name=["--target", "-t"], help="The class for tan, or the root for chow-liu.")
    ] = None
    require: Annotated[
        Sequence[str], Parameter(show_default=False, help="An arc, as 'PARENT->CHILD'. Repeatable.")
    ] = ()
    forbid: Annotated[
        Sequence[str], Parameter(show_default=False, help="Likewise. A * at one end is any variable.")
    ] = ()
    most_parents: Annotated[int | None, Parameter(help="The most parents that a variable may have.")] = None
    ignore: Annotated[
        Sequence[str], Parameter(show_default=False, help="A column to leave out. Repeatable.")
    ] = ()

    def arguments(self) -> dict[str, Any]:
        return vars(self) | {"require": list(map(_arc, self.require)), "forbid": list(map(_arc, self.forbid))}


@Parameter(name="*", group=Group("Effort", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class EffortFlags:
    iterations: Annotated[int, Parameter(help="The most EM iterations from one start.")] = 1000
    tolerance: Annotated[float, Parameter(help="EM stops once three iterations gain less than this.")] = 1e-6
    restarts: Annotated[
        int | None, Parameter(help="Further random starts: of the search, or with --network of EM.")
    ] = None
    seed: Annotated[int, Parameter(help="The same seed gives the same network.")] = 0


_PRIOR, _ARCS, _EFFORT = PriorFlags(), ArcFlags(), EffortFlags()


def learn(
    records: Annotated[Path, Parameter(help="A table with a column a variable. Blanks are unobserved.")],
    /,
    *,
    network: Annotated[
        Path | None, Parameter(help="An expert's or a learnt network: it gives the arcs, and is the prior.")
    ] = None,
    output: Annotated[
        Path | None,
        Parameter(name=["--output", "-o"], help="The network to write. Only YAML keeps its counts."),
    ] = None,
    prior: PriorFlags = _PRIOR,
    arcs: ArcFlags = _ARCS,
    effort: EffortFlags = _EFFORT,
    reading: ReadFlags = NO_FLAGS,
    as_json: JsonFlag = False,
) -> int:
    """Learn a network's tables, or its arcs too, from records.

    For example: deciban network learn records.csv --network examples/car.yaml --row-weight 20 -o learnt.yaml
    """
    from deciban.network import Network
    from deciban.network.formats import check_name
    from deciban.tables import TableFile

    if network and arcs != _ARCS:
        flag = next(name for name, value in vars(arcs).items() if value != getattr(_ARCS, name))
        raise DecibanError(
            f"--{flag.replace('_', '-')} is for learning arcs, which --network gives. Keep one."
        )
    expert = load(network) if network else None
    table = TableFile(records, reading.options(), labelled=False)
    if output:
        check_name(output)
        check_not_an_input(output, records, network)
    # The report says for itself whether EM converged.
    with progress_bar() as progress, warnings.catch_warnings(action="ignore", category=UserWarning):
        options: dict[str, Any] = vars(prior) | vars(effort) | {"progress": progress}
        learnt = (
            expert.learn(table, **options)
            if expert
            else Network.from_records(table, **arcs.arguments(), **options)
        )
    assert learnt.report
    if output:
        save(learnt, output)
        note_not_kept(expert or learnt)
    else:
        note("Nothing was saved. Name a file for the network with -o, such as learnt.yaml.")
    show(learnt.report, as_json)
    return 0 if learnt.report.converged else UNTRUSTED
