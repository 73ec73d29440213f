"""What learning found, and where the records disagree with the numbers that it began from."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from deciban.network.answers import Verdict
from deciban.network.layout import Layout, flatten
from deciban.network.nodes import Floats, Node, row_states
from deciban.views import Block, Facts, Table, Text, Viewable, decibans, number, percent, plural

_KEPT, _SHOWN = 50, 10  # disagreements
_SLIGHT = 1e-3  # cases


@dataclass(frozen=True)
class Disagreement:
    """A row that the records speak against, with the state in which they differ most from it.

    `decibans` weighs the row's `cases` for a row about which nothing is known, against the prior's numbers.
    """

    variable: str
    given: dict[str, str]
    state: str
    expected: float
    observed: float
    learnt: float
    cases: float
    decibans: float


@dataclass(frozen=True)
class Search:
    """How the arcs were chosen. After a search, `value` is their `score`, in natural logarithms."""

    structure: str
    score: str | None
    value: float | None
    parents: dict[str, list[str]]


def _log_gamma(values: Floats) -> Floats:
    """Without SciPy, whose import outlasts most learning. Unused cells and rows are skipped."""
    logs, needed = np.zeros(len(values)), (values != 1) & (values != 2)
    logs[needed] = list(map(math.lgamma, values[needed].tolist()))
    return logs


def _evidence_against(layout: Layout, tables: Floats, counts: Floats) -> Floats:
    """Each row's Bayes factor in decibans: a flat Dirichlet against the row's own numbers."""
    cases = layout.by_row(counts)
    used = cases > _SLIGHT
    with np.errstate(divide="ignore"):
        own = counts * np.log(tables, out=np.zeros(len(tables)), where=counts > _SLIGHT)
    evidence = layout.by_row(_log_gamma(counts + 1) - own) * used
    evidence[used] += _log_gamma(layout.widths[used]) - _log_gamma((cases + layout.widths)[used])
    return evidence * (10 / math.log(10))


def disagreements(
    nodes: Sequence[Node], states: Mapping[str, Sequence[str]], layout: Layout, learnt: Floats, counts: Floats
) -> list[Disagreement]:
    """The rows of the nodes that a flat prior would have foretold better, the worst first."""
    tables = flatten([node.table for node in nodes])
    evidence, found = _evidence_against(layout, tables, counts), []
    rows = np.flatnonzero(evidence > 1e-9)
    for row in rows[np.argsort(-evidence[rows], kind="stable")[:_KEPT]].tolist():
        table, place = layout.locate(row)
        node, start = nodes[table], int(layout.starts[row])
        expected, seen, posterior = (
            one[start : start + len(node.states)] for one in (tables, counts, learnt)
        )
        cases = float(seen.sum())
        observed = seen / cases
        # In angles, a rare state's tripling outweighs a common one's drift. Ties go to the first state.
        gaps = abs(np.arcsin(np.sqrt(observed)) - np.arcsin(np.sqrt(np.minimum(expected, 1))))
        state = int(gaps.round(6).argmax())
        before, share, after = (float(one[state]) for one in (expected, observed, posterior))
        given, against = row_states(node.parents, states, place), float(evidence[row])
        found.append(Disagreement(node.name, given, node.states[state], before, share, after, cases, against))
    return found


@dataclass(frozen=True)
class Report(Viewable):
    """How a network was learnt.

    `objectives` is EM's at the best start and after each of its `iterations`; `starts_agreeing` of the
    `starts` ended as high. `disagreements` is None where the prior was no network.
    """

    rows: int
    blank_cells: int
    hidden: list[str]
    prior: str
    log_likelihood: float
    converged: bool
    iterations: int
    objectives: list[float] = field(repr=False)
    starts: int
    starts_agreeing: int
    disagreements: list[Disagreement] | None
    search: Search | None
    notes: list[str]

    @property
    def verdict(self) -> Verdict:
        if self.converged:
            return Verdict(True, ())
        stopped = f"EM has not converged: it stopped at its limit of {plural(self.iterations, 'iteration')}."
        return Verdict(False, (f"{stopped} Allow more, or give the prior more weight.",))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"verdict": self.verdict._asdict()}

    def _facts(self) -> Facts:
        blanks = f", with {plural(self.blank_cells, 'blank cell')}" if self.blank_cells else ""
        facts = [("records", f"{self.rows:,}{blanks}")]
        if self.search:
            arcs = plural(sum(map(len, self.search.parents.values())), "arc")
            facts.append(("structure", f"{self.search.structure}, {arcs}"))
            if self.search.score and self.search.value is not None:
                facts.append((self.search.score, number(self.search.value)))
        facts += [("prior", self.prior), ("log likelihood", number(self.log_likelihood))]
        if self.iterations:
            ending = "converged" if self.converged else "not converged"
            facts.append(("EM", f"{ending} after {plural(self.iterations, 'iteration')}"))
        if self.starts > 1:
            facts.append(("starts", f"{self.starts}, of which {self.starts_agreeing} ended this high"))
        return Facts(facts)

    def view(self) -> list[Block]:
        blocks: list[Block] = [self._facts()]
        if self.search:
            families = [(name, ", ".join(parents)) for name, parents in self.search.parents.items()]
            blocks.append(Table(["variable", "parents"], families, align="ll"))
            if self.search.structure != "given":
                blocks.append(Text("A learnt arc shows dependence. It is not a cause.", "note"))
        if self.disagreements:
            rows = [
                (
                    f"{one.variable}={one.state}",
                    ", ".join(f"{name}={state}" for name, state in one.given.items()),
                    *map(percent, (one.expected, one.observed, one.learnt)),
                    number(one.cases, 3),
                    decibans(one.decibans),
                )
                for one in self.disagreements[:_SHOWN]
            ]
            columns = ["state", "given", "prior", "records", "learnt", "cases", "against"]
            blocks.append(Table(columns, rows, "Where the records disagree most with the prior", "llrrrrr"))
        elif self.disagreements is not None:
            blocks.append(Text("The records speak against no row of the prior."))
        notes = [Text(note, "note") for note in self.notes]
        return [*blocks, *notes, *(Text(problem, "warning") for problem in self.verdict.problems)]
