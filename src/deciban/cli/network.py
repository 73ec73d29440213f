"""deciban network: query and work with Bayesian networks."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from deciban.cli.network_decide import decide, next_test, track
from deciban.cli.network_learn import learn
from deciban.cli.network_shared import (
    NO_EVIDENCE,
    Do,
    Evidence,
    File,
    Memory,
    Targets,
    check_not_an_input,
    load,
    note_not_kept,
    one_question,
    read_pairs,
    save,
)
from deciban.cli.output import UNTRUSTED, JsonFlag, note, print_json, progress_bar, show
from deciban.cli.table_options import NO_FLAGS, ReadFlags
from deciban.cli.table_output import NoFormulaGuard, TableOutput, output_table
from deciban.errors import DecibanError, listing

app = App(
    name="network",
    help="Query and work with Bayesian networks.\n\nFor example: deciban network query examples/car.yaml",
    help_format="plaintext",
)
app.command(learn)
app.command(next_test, name="next")
app.command(decide)
app.command(track)

_CELLS_AT_ONCE = 2**22

Seed = Annotated[int, Parameter(help="The same seed gives the same samples.")]
Output = Annotated[
    Path, Parameter(name=["--output", "-o"], help="The file to write; its ending is its format.")
]


@app.command
def query(
    file: File,
    /,
    *,
    target: Targets = (),
    evidence: Evidence = NO_EVIDENCE,
    joint: Annotated[bool, Parameter(help="Give every combination of the targets' states.")] = False,
    method: Annotated[
        Literal["exact", "weighting", "rejection", "gibbs"], Parameter(help="Exact, or a way of sampling.")
    ] = "exact",
    samples: Annotated[int, Parameter(help="How many samples a sampling method draws.")] = 100_000,
    interval: Annotated[
        str | None, Parameter(help="For a learnt network, add credible intervals of this level, such as 95%.")
    ] = None,
    seed: Seed = 0,
    memory: Memory = 4,
    as_json: JsonFlag = False,
) -> int:
    """Give the targets' posteriors, or every variable's.

    For example: deciban network query examples/dentist.yaml --given toothache=yes --target cavity
    """
    network = load(file, memory)
    if joint:
        if method != "exact" or not target or interval:
            raise DecibanError("--joint needs the exact method, at least one --target, and no --interval.")
        show(network.joint(target, **evidence.arguments(network)), as_json)
        return 0
    level: Any = interval  # read as any typed probability is
    with one_question(network, method == "exact" and interval is None):
        answer = network.query(
            target, method=method, samples=samples, seed=seed, interval=level, **evidence.arguments(network)
        )
    show(answer, as_json)
    return 0 if answer.verdict.trusted else UNTRUSTED


@app.command
def explain(
    file: File,
    /,
    *,
    target: Annotated[str, Parameter(name=["--target", "-t"], help="VARIABLE, or VARIABLE=STATE.")],
    against: Annotated[
        str | None, Parameter(help="The state to weigh against; by default the best other.")
    ] = None,
    evidence: Evidence = NO_EVIDENCE,
    memory: Memory = 4,
    as_json: JsonFlag = False,
) -> None:
    """Show what each finding weighs, in decibans.

    For example: deciban network explain examples/dentist.yaml -t cavity=yes -g toothache=yes -g catch=yes
    """
    network = load(file, memory)
    named = "=" in target and target not in network.states
    name, state = read_pairs(network, [target]).popitem() if named else (target, None)
    show(network.explain(name, state=state, against=against, **evidence.arguments(network)), as_json)


@app.command
def most_probable(
    file: File,
    /,
    *,
    target: Targets = (),
    evidence: Evidence = NO_EVIDENCE,
    memory: Memory = 4,
    as_json: JsonFlag = False,
) -> None:
    """Find the jointly most probable states of the targets, or of everything unobserved.

    For example: deciban network most-probable examples/car.yaml --given starts=no
    """
    network = load(file, memory)
    with one_question(network, not target):
        answer = network.most_probable(target, **evidence.arguments(network))
    show(answer, as_json)


@app.command
def predict(
    file: File,
    cases: Annotated[Path, Parameter(help="A table with a column a variable. Blanks are unobserved.")],
    /,
    *,
    target: Targets = (),
    output: TableOutput = None,
    memory: Memory = 4,
    no_formula_guard: NoFormulaGuard = False,
    reading: ReadFlags = NO_FLAGS,
) -> None:
    """Add posteriors to each row of a table of cases.

    For example: deciban network predict examples/car.yaml cases.csv --target battery -o posteriors.csv
    """
    from deciban.network.cases import matched_columns, posteriors
    from deciban.tables import TableFile, append_columns

    network, table = load(file, memory), TableFile(cases, reading.options(), labelled=False)
    used = matched_columns(network, table.columns).values()
    if others := [column for column in table.columns if column not in used]:
        note(f"These columns are not variables, and are only copied: {listing(others)}.")

    def answered(progress: Any) -> Iterator[Any]:
        start = 0
        for batch in table.batches(progress):
            rows = max(1024, _CELLS_AT_ONCE // network.engine.offsets[-1])
            for part in batch.iter_slices(rows) if batch.height else [batch]:
                yield append_columns(part, posteriors(network, part, target, table.rows_from(start)))
                start += part.height

    with progress_bar(shown=output is not None) as progress:
        output_table(answered(progress), output, inputs=[file, cases], guard_formulas=not no_formula_guard)
    for line in table.notes:
        note(line)


@app.command
def sample(
    file: File,
    /,
    *,
    samples: Annotated[int, Parameter(name=["--samples", "-n"], help="How many cases to draw.")] = 1000,
    do: Do = (),
    seed: Seed = 0,
    output: TableOutput = None,
    no_formula_guard: NoFormulaGuard = False,
) -> None:
    """Draw cases from the network.

    For example: deciban network sample examples/car.yaml -n 10000 -o cases.csv
    """
    from deciban.network.cases import sample_frames

    network = load(file)
    rows = _CELLS_AT_ONCE // len(network.nodes) + 1
    frames = sample_frames(network.do(read_pairs(network, do)), samples, seed, rows)
    output_table(frames, output, inputs=[file], guard_formulas=not no_formula_guard)


@app.command
def inspect(
    file: File,
    /,
    *,
    blanket: Annotated[str | None, Parameter(help="Give this variable's Markov blanket.")] = None,
    separated: Annotated[
        tuple[str, str] | None, Parameter(help="Say if two variables are d-separated.")
    ] = None,
    given: Annotated[
        Sequence[str],
        Parameter(
            show_default=False, name=["--given", "-g"], help="A known variable, for --separated. Repeatable."
        ),
    ] = (),
    as_json: JsonFlag = False,
) -> None:
    """Show the variables, arcs and parameters, or ask about independence.

    For example: deciban network inspect examples/dentist.yaml --separated toothache catch --given cavity
    """
    from deciban.views import Facts
    from deciban.views.terminal import print_blocks

    network = load(file)
    data: dict[str, Any] = {}
    facts = []
    if given and not separated:
        raise DecibanError("--given goes with --separated. Name the two variables to test.")
    if blanket is not None:
        data["markov_blanket"] = network.markov_blanket(blanket)
        facts.append(("Markov blanket", ", ".join(data["markov_blanket"]) or "empty"))
    if separated:
        data["d_separated"] = network.d_separated(*separated, given)
        facts.append(("d-separated", "yes" if data["d_separated"] else "no"))
    if not data:
        show(network.summary(), as_json)
    elif as_json:
        print_json(data)
    else:
        print_blocks([Facts(facts)])
    note_not_kept(network)


@app.command
def convert(file: File, /, *, output: Output) -> None:
    """Write the network in another format, and say what was renamed or not kept.

    For example: deciban network convert examples/car.yaml -o car.xdsl
    """
    network = load(file)
    check_not_an_input(output, file)
    save(network, output)
    note_not_kept(network)


@app.command
def draw(file: File, /, *, output: Output, evidence: Evidence = NO_EVIDENCE, memory: Memory = 4) -> None:
    """Draw the network as SVG or PNG, with posterior bars.

    For example: deciban network draw examples/car.yaml --given starts=no -o car.svg
    """
    network = load(file, memory)
    with one_question(network):
        network.draw(output, **evidence.arguments(network))
