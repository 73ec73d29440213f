"""Learning a dynamic network's tables: the usual EM, with the expected counts taken along the chain."""

import warnings

import numpy as np

from deciban.errors import DecibanError
from deciban.network.learning.em import Effort, Layout, Point, Problem, flatten, log_score
from deciban.network.learning.priors import Prior
from deciban.network.learning.report import Report, disagreements
from deciban.network.learning.tables import best_run, outcome
from deciban.network.nodes import Floats, Node
from deciban.network.temporal.questions import solver
from deciban.network.temporal.slices import Slices, Steps


class _Sequences(Problem):
    """The tables of the first step, and then the transitions'. The others serve every step alike."""

    def __init__(self, model: Slices, steps: Steps, tables: list[Floats], weights: list[Floats]) -> None:
        self.model, self.steps, self.layout = model, steps, Layout([table.shape for table in tables])
        self.expected = flatten(tables)
        self.prior = self.expected * flatten(weights).repeat(self.layout.widths)
        self.seen = np.zeros(len(self.prior))

    def expect(self, tables: Floats) -> Point:
        model = self.model.with_tables(self.layout.split(tables))
        log_likelihood, first, later = solver(model, self.steps, []).counts()
        counts = [own if at in model.changed else own + later[at] for at, own in enumerate(first)]
        self.seen = flatten(counts + [later[at] for at in model.changed])
        return Point(tables, self.seen, log_likelihood, log_likelihood + log_score(self.prior, tables))

    def start(self, generator: np.random.Generator | None = None) -> Point:
        """The network's own tables; with a generator, shaken. Zeros stay."""
        tables = flatten([node.table for node in self.model.nodes])
        noise = generator.exponential(size=len(tables)) if generator else 1
        return self.expect(self.layout.normalised(tables * noise, tables))


def _is_tied(model: Slices, hidden: str) -> bool:
    """Whether a hidden variable has two states that look alike within a step. EM may never part them."""
    effects = [
        np.moveaxis(node.table, node.parents.index(hidden), 0).reshape(len(model.first.states[hidden]), -1)
        for node in model.later.nodes
        if hidden in node.parents
    ]
    if not effects:
        return model.first.index(hidden) in model.carried
    return len(np.unique(np.hstack(effects).round(9), axis=0)) < len(effects[0])


def fit(model: Slices, steps: Steps, prior: Prior, effort: Effort) -> tuple[list[Node], Report]:
    """The nodes with each table at its posterior mean, and how they were learnt."""
    if steps.cases.max(initial=-1) < 0:
        raise DecibanError("Nothing was observed in any step, so there is nothing to learn from.")
    count = len(model.nodes)
    # Priors and reports read a network's tables, and its parents' states.
    before = model.first._with_nodes([*model.nodes, *model.first.nodes[model.count :]])
    problem = _Sequences(model, steps, prior.tables(before)[:count], prior.weights(before)[:count])
    hidden = [name for name, column in zip(before.variables, steps.cases.T, strict=False) if column.max() < 0]
    runs = problem.climbs(effort, any(_is_tied(model, name) for name in hidden))
    run, split = best_run(runs), problem.layout.split
    totals = split(problem.prior + run.end.counts)
    nodes = [
        node._replace(table=table, weights=np.asarray(total.sum(axis=-1)))
        for node, table, total in zip(model.nodes, split(run.end.tables), totals, strict=True)
    ]
    past = before.nodes[count:]
    counts = [*split(run.end.counts), *(0 * node.table for node in past)]
    report = Report(
        rows=len(steps.cases),
        blank_cells=int(np.count_nonzero(steps.cases < 0)),
        hidden=hidden,
        prior=prior.describe(model.first._with_nodes(model.nodes), "the network"),
        **outcome(runs),
        disagreements=None
        if prior.alpha is not None
        else disagreements(before, before._with_nodes([*nodes, *past]), counts),
        search=None,
        notes=[],
    )
    for text in report.verdict.problems:
        warnings.warn(text, stacklevel=3)
    return nodes, report
