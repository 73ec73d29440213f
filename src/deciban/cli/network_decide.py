"""deciban network next, decide and track."""

import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from deciban.cli.network_shared import (
    NO_EVIDENCE,
    Evidence,
    File,
    Memory,
    Targets,
    check_not_an_input,
    load,
    one_question,
    read_pairs,
)
from deciban.cli.output import UNTRUSTED, JsonFlag, note, progress_bar, show
from deciban.cli.table_options import NO_FLAGS, ReadFlags
from deciban.cli.table_output import NoFormulaGuard, output_table
from deciban.errors import DecibanError, listing

_QUESTION = Group("In place of filtering (at most one)", sort_key=1)
_LEARNING = Group("With --learn", sort_key=2)


def next_test(
    file: File,
    /,
    *,
    target: Annotated[str, Parameter(name=["--target", "-t"], help="The variable to find out about.")],
    evidence: Evidence = NO_EVIDENCE,
    costs: Annotated[
        Path | None, Parameter(help="A table of costs, with a row an action and a column a target's state.")
    ] = None,
    price: Annotated[
        Sequence[str], Parameter(show_default=False, help="A test's price, as VARIABLE=5. Repeatable.")
    ] = (),
    prices: Annotated[Path | None, Parameter(help="A table of the tests on offer, and their prices.")] = None,
    test: Annotated[
        Sequence[str], Parameter(show_default=False, help="Rank only this variable. Repeatable.")
    ] = (),
    memory: Memory = 4,
    as_json: JsonFlag = False,
) -> None:
    """Rank what to observe next: by information about the target or, with --costs, by value less price.

    For example: deciban network next examples/car.yaml --given starts=no --target battery
    """
    from deciban.belief import Costs
    from deciban.network.decisions import next_tests, read_prices

    network = load(file, memory)
    if bare := [text for text in price if "=" not in text]:
        raise DecibanError(f"--price {bare[0]} needs a test and its price. Write it as VARIABLE=5.")
    listed = read_prices(prices, network) if prices else {}
    priced: dict[str, Any] = {**listed, **read_pairs(network, price)}
    options = {"costs": costs and Costs.read(costs), "prices": priced, **evidence.arguments(network)}
    with one_question(network, len(network.nodes[network.index(target)].states) <= 4):
        ranking = next_tests(network, target, tests=test or (list(priced) if prices else None), **options)
    show(ranking, as_json)


def decide(
    file: Annotated[Path, Parameter(help="The influence diagram: .yaml, .xml, .bifxml, .xdsl or .net.")],
    /,
    *,
    given: Annotated[
        Sequence[str],
        Parameter(
            show_default=False,
            name=["--given", "-g"],
            help="A finding or a decision already made, as NAME=STATE. Repeatable.",
        ),
    ] = (),
    memory: Memory = 4,
    as_json: JsonFlag = False,
) -> None:
    """Find an influence diagram's best policy, and its expected utility.

    For example: deciban network decide examples/test-then-treat.yaml
    """
    from deciban.network.decisions import InfluenceDiagram

    diagram = InfluenceDiagram.load(file, memory_limit=memory * 2**30)
    with one_question(diagram.network, len(diagram.decisions) <= 4):
        strategy = diagram.solve(read_pairs(diagram.network, given))
    show(strategy, as_json)


def track(
    file: Annotated[Path, Parameter(help="The dynamic network: YAML with `transitions`.")],
    observations: Annotated[Path, Parameter(help="A table with a row a step. Blanks are unobserved.")],
    /,
    *,
    target: Targets = (),
    sequence: Annotated[str | None, Parameter(help="The column that tells several sequences apart.")] = None,
    ahead: Annotated[int, Parameter(help="Predict so many steps after the last row.")] = 0,
    smooth: Annotated[bool, Parameter(group=_QUESTION, help="Use later rows as well.")] = False,
    path: Annotated[bool, Parameter(group=_QUESTION, help="Give the most likely path.")] = False,
    learn: Annotated[bool, Parameter(group=_QUESTION, help="Learn the tables, and save them to -o.")] = False,
    row_weight: Annotated[
        float | None, Parameter(group=_LEARNING, help="The cases that each row's numbers count for.")
    ] = None,
    iterations: Annotated[int, Parameter(group=_LEARNING, help="EM's limit, for each start.")] = 1000,
    restarts: Annotated[int | None, Parameter(group=_LEARNING, help="Further, random starts.")] = None,
    seed: Annotated[int, Parameter(group=_LEARNING, help="The seed of those starts.")] = 0,
    output: Annotated[
        Path | None, Parameter(name=["--output", "-o"], help="The table, or learnt network, to write.")
    ] = None,
    memory: Memory = 4,
    no_formula_guard: NoFormulaGuard = False,
    reading: ReadFlags = NO_FLAGS,
    as_json: JsonFlag = False,
) -> int:
    """Follow hidden variables through time. Each row gets their probabilities, given the rows up to it.

    For example: deciban network track examples/pump.yaml examples/pump-log.csv --ahead 3
    """
    from deciban.network.temporal import DynamicNetwork
    from deciban.network.temporal.dynamic import check_name
    from deciban.network.temporal.observations import read_file, unused_columns
    from deciban.network.temporal.questions import check_ahead
    from deciban.tables import TableFile, append_columns, check_destination

    check_ahead(ahead)
    if smooth + path + learn > 1:
        raise DecibanError("--smooth, --path and --learn are different questions. Give one of them.")
    if ahead and (path or learn or sequence):
        raise DecibanError(
            "--ahead continues one sequence's probabilities. Drop --path, --learn and --sequence."
        )
    if not learn and (row_weight, restarts) != (None, None):
        raise DecibanError("--row-weight and --restarts go with --learn. Add it.")
    if as_json and output and not learn:
        raise DecibanError("--json prints the answer, and -o writes it as a table. Give one of them.")
    if learn and output:
        check_name(output)
        check_not_an_input(output, file, observations)
    elif output:
        check_destination(output, [file, observations])

    write = partial(output_table, inputs=[file, observations], guard_formulas=not no_formula_guard)
    network = DynamicNetwork.load(file, memory_limit=memory * 2**30)
    table = TableFile(observations, reading.options(), labelled=False)
    if others := unused_columns(network.slices, table.columns, sequence):
        note(f"These columns are not variables, and change nothing: {listing(others)}.")
    with progress_bar() as progress, warnings.catch_warnings(action="ignore", category=UserWarning):
        if not (smooth or path or learn or sequence or as_json):
            answer: Any = None
            write(network.tracker(target).follow(table, ahead, progress), output)
        else:
            rows, read = read_file(network.slices, table, sequence, ahead, progress)
            if learn:
                options: dict[str, Any] = {"iterations": iterations, "restarts": restarts, "seed": seed}
                network = network.learn(read, row_weight=row_weight, progress=progress, **options)
                answer = network.report
            else:
                ask = network.most_likely_path if path else network.smooth if smooth else network.filter
                answer = ask(read, target)
    if learn and output:
        network.save(output)
    elif learn:
        note("Nothing was saved. Name a file with -o, such as learnt.yaml.")
    if learn or as_json:
        show(answer, as_json)
    elif answer is not None:
        write(append_columns(rows, answer.to_frame()), output)
    for line in table.notes:
        note(line)
    return UNTRUSTED if learn and not answer.converged else 0
