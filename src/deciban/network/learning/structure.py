"""Learning a network's arcs, and then its tables."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from deciban.errors import DecibanError, listing, unknown_name
from deciban.network.joint import Names, as_names
from deciban.network.learning.columns import find_states
from deciban.network.learning.em import Effort
from deciban.network.learning.priors import Prior
from deciban.network.learning.records import Codes, Records, cell_places, count, encode, read_batches
from deciban.network.learning.report import Search
from deciban.network.learning.scores import Scorer, members, most_cells
from deciban.network.learning.search import Constraints, Graph, search
from deciban.network.learning.tables import fit
from deciban.network.learning.trees import tree
from deciban.network.names import find
from deciban.network.network import Arcs, Network, Structure
from deciban.network.nodes import MOST_PARENTS, Node, check_whole, table_shape

States = Mapping[str, tuple[str, ...]]

_ROUNDS, _SWEEPS = 8, 3  # of searching, and of drawing the blanks between two searches


@dataclass(frozen=True)
class Wishes:
    """What kind of graph to look for. `Network.from_records` explains each field."""

    structure: Structure
    score: Literal["bic", "bdeu"]
    target: str | None
    require: Arcs
    forbid: Arcs
    most_parents: int | None

    def __post_init__(self) -> None:
        if self.structure not in get_args(Structure):
            raise unknown_name("structure", self.structure, get_args(Structure))
        if self.score not in ("bic", "bdeu"):
            raise unknown_name("score", self.score, ("bic", "bdeu"))
        if self.structure == "tan" and self.target is None:
            raise DecibanError("Tree-augmented naive Bayes needs a target: the column that holds the class.")
        if self.target is not None and not self.is_tree:
            raise DecibanError("A target goes with the structure `tan` or `chow-liu`. Choose one of those.")
        if self.most_parents is not None:
            check_whole("limit of parents", self.most_parents, 0)
            if self.structure != "search":
                raise DecibanError("A limit of parents goes with the structure `search`. Leave it out.")

    @property
    def is_tree(self) -> bool:
        return self.structure in ("chow-liu", "tan")


def _arcs(arcs: Iterable[Any], names: Sequence[str]) -> Any:
    """[child, parent] for each arc that is listed. A `*` at one end stands for every other variable."""
    marked = np.zeros((len(names), len(names)), np.bool_)
    for arc in arcs:
        if not isinstance(arc, tuple | list) or len(arc) != 2:
            raise DecibanError(f"{arc!r} is not an arc. List each as a pair, (parent, child).")
        parent, child = (
            slice(None) if end == "*" and end not in names else find(end, names, "variable", "for an arc")
            for end in arc
        )
        if parent == child and isinstance(child, int):
            raise DecibanError(f"An arc cannot lead from {names[child]!r} to itself.")
        marked[child, parent] = True
    np.fill_diagonal(marked, False)
    return marked


def _skeleton(states: States, graph: Graph) -> Network:
    """The network with these arcs and flat tables."""
    names, nodes = list(states), []
    for (name, own), mask in zip(states.items(), graph, strict=True):
        parents = tuple(names[parent] for parent in members(mask))
        nodes.append(Node(name, own, parents, np.full(table_shape(name, parents, states), 1 / len(own))))
    return Network(nodes)


def _constraints(states: States, wishes: Wishes) -> Constraints:
    names, sizes = list(states), [len(own) for own in states.values()]
    required, forbidden = _arcs(wishes.require, names), _arcs(wishes.forbid, names)
    for child, parent in np.argwhere(required & forbidden)[:1]:
        raise DecibanError(f"{names[parent]} → {names[child]} is both required and forbidden. Keep one.")
    graph = [sum(1 << parent for parent in np.flatnonzero(row).tolist()) for row in required]
    most = min(MOST_PARENTS, MOST_PARENTS if wishes.most_parents is None else wishes.most_parents)
    for node in _skeleton(states, graph).nodes:  # which refuses a cycle
        if len(node.parents) > most or (wishes.structure != "given" and node.table.size > most_cells(sizes)):
            raise DecibanError(
                f"The required parents of {node.name!r}, {listing(node.parents)}, are past the limit of "
                f"{most} parents or {most_cells(sizes):,} cells. Require fewer."
            )
    return Constraints(graph, ~(required | forbidden | np.eye(len(names), dtype=np.bool_)), most)


def _redraw(filled: Codes, codes: Codes, network: Network, generator: np.random.Generator) -> None:
    """Gibbs sweeps over the blanks of `codes`, which `filled` holds guesses for, in tables fitted to it."""
    scopes, sizes = network.engine.factor_scopes, network.engine.sizes
    smoothed = [table + 1 / table.shape[-1] for table in count(filled, scopes, sizes)]
    logs = [np.log(table / table.sum(axis=-1, keepdims=True)) for table in smoothed]
    for variable in [*range(len(sizes))] * _SWEEPS:
        rows = np.flatnonzero(codes[variable] < 0)
        chances = generator.gumbel(size=(len(rows), sizes[variable]))
        for head in sorted([variable, *map(network.index, network.children[network.variables[variable]])]):
            others = [other for other in scopes[head] if other != variable]
            by_others = np.moveaxis(logs[head], scopes[head].index(variable), -1).reshape(-1, sizes[variable])
            known = np.array([filled[other].take(rows) for other in others])
            own_sizes = [sizes[other] for other in others]
            chances += by_others[cell_places(known, range(len(others)), own_sizes) if others else 0]
        filled[variable, rows] = chances.argmax(axis=1)


def _choose_arcs(
    codes: Codes, states: States, wishes: Wishes, weight: float, effort: Effort
) -> tuple[Graph, float]:
    """With blanks, stochastic structural EM: draw them from the network so far, and search again."""
    names, sizes = list(states), [len(own) for own in states.values()]
    constraints, generator = _constraints(states, wishes), np.random.default_rng(effort.seed)
    if wishes.structure == "given":
        return constraints.required, math.nan
    target = None if wishes.target is None else find(wishes.target, names, "variable", "for the target")
    rounds = _ROUNDS if codes.min() < 0 else 1
    restarts = min(10, 1000 // len(names)) if effort.restarts is None else effort.restarts

    def scoring(records: Codes) -> Scorer:
        return Scorer(records, sizes, "likelihood" if wishes.is_tree else wishes.score, weight)

    def progress(share: float) -> None:
        if effort.progress:
            effort.progress("Searching for arcs", (done + share) / rounds)

    filled, graph, value = codes.copy() if rounds > 1 else codes, constraints.required, math.nan
    for row in filled if rounds > 1 else ():
        row[row < 0] = generator.choice(row[row >= 0], np.count_nonzero(row < 0))
    for done in range(rounds):
        if done:
            _redraw(filled, codes, _skeleton(states, graph), generator)
        if wishes.is_tree:
            scorer = scoring(filled)
            graph = tree(scorer, constraints, target or 0, wishes.structure == "tan")
            value = scorer.total(graph)
        else:
            tries = restarts if done in (rounds // 2, rounds - 1) else 0
            graph, value = search(filled, scoring, constraints, graph, tries, generator, progress)
    return graph, value


def learn_structure(records: Any, ignore: Names, wishes: Wishes, prior: Prior, effort: Effort) -> Network:
    if wishes.score == "bdeu" and prior.total_weight == 0:
        raise DecibanError("BDeu needs a total weight above 0. Give one such as 1.")
    notes: list[str] = []
    batches = list(read_batches(records, notes, effort.progress))
    states = find_states(batches, as_names(ignore), notes)
    codes = encode(batches, states, dict(zip(states, states, strict=True)))
    del batches
    graph, value = _choose_arcs(codes, states, wishes, prior.total_weight or 1, effort)
    network = _skeleton(states, graph)
    score = {"bic": "BIC", "bdeu": "BDeu"}[wishes.score] if wishes.structure == "search" else None
    parents = {name: list(own) for name, own in network.parents.items()}
    found = Search(wishes.structure, score, value if score else None, parents)
    # The restarts were the search's: no variable is hidden here, so EM has no tie to break.
    return fit(network, Records(codes, notes), prior, replace(effort, restarts=None), found)
