"""Learning a dynamic network's tables: the usual EM, with the expected counts taken along the chain."""

import warnings

import numpy as np

from deciban.errors import DecibanError
from deciban.network.layout import flatten
from deciban.network.learning.em import Climber, Effort, Point
from deciban.network.learning.priors import Prior
from deciban.network.learning.report import Report, disagreements
from deciban.network.learning.tables import best_run, learnt_nodes, outcome
from deciban.network.nodes import Floats, Node
from deciban.network.temporal.enumerated import Enumerated
from deciban.network.temporal.questions import solver
from deciban.network.temporal.slices import Slices, Steps


class _Sequences(Climber):
    """The tables of the first step, and then the transitions'. The others serve every step alike."""

    def __init__(self, model: Slices, steps: Steps, prior: Prior) -> None:
        super().__init__(prior.tables(model.nodes), prior.weights(model.nodes, model.first.engine))
        self.model, self.steps = model, steps
        self._enumerated = Enumerated(model, steps, self.layout.bounds)

    def _by_tree(self, tables: Floats) -> tuple[float, Floats]:
        pairs = zip(self.model.nodes, self.layout.split(tables), strict=True)
        model = self.model.with_checked([node._replace(table=table) for node, table in pairs])
        log_likelihood, first, later = solver(model, self.steps, []).counts()
        counts = [own if at in model.changed else own + later[at] for at, own in enumerate(first)]
        return log_likelihood, flatten(counts + [later[at] for at in model.changed])

    def expect(self, tables: Floats) -> Point:
        log_likelihood, self.seen = self._enumerated.counts(tables) or self._by_tree(tables)
        return self.point(tables, self.seen, log_likelihood)

    def start(self, generator: np.random.Generator | None = None) -> Point:
        """The network's own tables; with a generator, shaken. Zeros stay."""
        tables = flatten([node.table for node in self.model.nodes])
        if generator:
            tables = self.layout.normalised(tables * generator.exponential(size=len(tables)), tables)
        return self.expect(tables)


def _is_tied(model: Slices, hidden: str) -> bool:
    """Whether a hidden variable has two states that look alike within a step. EM may never part them."""
    effects = [
        node.table.swapaxes(node.parents.index(hidden), 0).reshape(len(model.first.states[hidden]), -1)
        for node in model.later.nodes
        if hidden in node.parents
    ]
    if not effects:
        return model.first.index(hidden) in model.carried
    return len({row.tobytes() for row in np.concatenate(effects, axis=1).round(9)}) < len(effects[0])


def fit(model: Slices, steps: Steps, prior: Prior, effort: Effort) -> tuple[list[Node], Report]:
    """The nodes with each table at its posterior mean, and how they were learnt."""
    if steps.cases.max(initial=-1) < 0:
        raise DecibanError("Nothing was observed in any step, so there is nothing to learn from.")
    problem, first = _Sequences(model, steps, prior), model.first
    hidden = [name for name, column in zip(first.variables, steps.cases.T, strict=False) if column.max() < 0]
    runs = problem.climbs(effort, any(_is_tied(model, name) for name in hidden))
    end = best_run(runs).end
    report = Report(
        rows=len(steps.cases),
        blank_cells=int(np.count_nonzero(steps.cases < 0)),
        hidden=hidden,
        prior=prior.describe(model.nodes, "the network"),
        **outcome(runs),
        disagreements=None
        if prior.alpha is not None
        else disagreements(model.nodes, first.states, problem.layout, end.tables, end.counts),
        search=None,
        notes=[],
    )
    for text in report.verdict.problems:
        warnings.warn(text, stacklevel=3)
    return learnt_nodes(model.nodes, problem, end.tables, end.counts), report
