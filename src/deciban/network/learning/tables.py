"""Learning the tables of a network whose arcs are known."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from deciban.errors import DecibanError, listing
from deciban.network.learning.em import Climber, Effort, Run
from deciban.network.learning.information import informative_counts
from deciban.network.learning.priors import Prior
from deciban.network.learning.problem import Problem
from deciban.network.learning.records import Records, read_records
from deciban.network.learning.report import Report, Search, disagreements
from deciban.network.nodes import Floats, Node

if TYPE_CHECKING:
    from deciban.network.network import Network

_SAME_HEIGHT = 1e-3  # of two runs' objectives


def best_run(runs: list[Run]) -> Run:
    """The earliest run that is as good as any, so that a restart swaps no hidden states for nothing."""
    highest = max(run.end.objective for run in runs)
    level = [run for run in runs if run.end.objective >= highest - _SAME_HEIGHT]
    return next((run for run in level if run.converged), level[0])


def outcome(runs: list[Run]) -> dict[str, Any]:
    """The fields of a report that say how EM went."""
    run = best_run(runs)
    return {
        "log_likelihood": run.end.log_likelihood,
        "converged": run.converged,
        "iterations": len(run.objectives) - 1,
        "objectives": run.objectives,
        "starts": len(runs),
        "starts_agreeing": sum(abs(one.end.objective - run.end.objective) <= _SAME_HEIGHT for one in runs),
    }


def learnt_nodes(nodes: Sequence[Node], climber: Climber, tables: Floats, counts: Floats) -> list[Node]:
    """The nodes with these tables, whose rows rest on these counts and the prior's."""
    tables.flags.writeable = False
    totals = climber.layout.split(climber.prior + counts)
    return [
        node._replace(table=table, weights=np.asarray(total.sum(axis=-1)))
        for node, table, total in zip(nodes, climber.layout.split(tables), totals, strict=True)
    ]


def fit(
    network: "Network", records: Records, prior: Prior, effort: Effort, search: Search | None = None
) -> "Network":
    """The network with each table at its posterior mean, and with a report."""
    codes, notes = records.codes, list(records.notes)
    hidden = [name for name, row in zip(network.variables, codes, strict=True) if row.max() < 0]
    if len(hidden) == len(codes):
        raise DecibanError(
            "Every cell of the variables' columns is blank, so there is nothing to learn from."
        )
    problem = Problem(
        network, codes, prior.tables(network.nodes), prior.weights(network.nodes, network.engine)
    )
    runs = problem.solve(effort)
    end = best_run(runs).end
    counts = informative_counts(problem, end)
    learnt = type(network)(
        learnt_nodes(network.nodes, problem, end.tables, counts), memory_limit=network.memory_limit
    )
    if hidden:
        notes.append(f"No record shows {listing(hidden)}. If that is not meant, check the columns' names.")
    learnt.report = Report(
        rows=codes.shape[1],
        blank_cells=sum(int(np.count_nonzero(row < 0)) for row in codes),
        hidden=hidden,
        prior=prior.describe(network.nodes, "flat" if search else "the network"),
        **outcome(runs),
        disagreements=None
        if search or prior.alpha is not None
        else disagreements(network.nodes, network.states, problem.layout, end.tables, counts),
        search=search,
        notes=notes,
    )
    for problem_text in learnt.report.verdict.problems:
        warnings.warn(problem_text, stacklevel=4)
    return learnt


def learn_tables(network: "Network", records: Any, prior: Prior, effort: Effort) -> "Network":
    return fit(network, read_records(network, records, effort.progress), prior, effort)
