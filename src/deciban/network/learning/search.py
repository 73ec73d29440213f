"""The search for a graph with a high score. A graph lists each variable's parents, as bits."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from deciban.network.learning.records import Codes
from deciban.network.learning.scores import Scorer, members

Graph = list[int]

_SAMPLE = 8192  # records
_FINALISTS = 3
_TENURE = 10  # moves for which a pair of variables stays as it was left
_PATIENCE = 20  # moves without a new best


class Constraints(NamedTuple):
    """`optional[child, parent]` marks the arcs that are neither required nor forbidden."""

    required: Graph
    optional: NDArray[np.bool_]
    most_parents: int


class _Family(NamedTuple):
    score: float
    parents: int
    watched: int  # the variables whose coming or going could change the choice


def ancestors(graph: Sequence[int]) -> list[int]:
    """Each variable's ancestors. One that lies on a cycle is among its own."""
    found, arcs = list(graph), [(child, parent) for child, own in enumerate(graph) for parent in members(own)]
    before = None
    while found != before:
        before = found.copy()
        for child, parent in arcs:
            found[child] |= found[parent]
    return found


def order_of(graph: Graph, preferred: Sequence[int]) -> list[int]:
    """The preferred order, with each variable's ancestors brought before it."""
    above = ancestors(graph)
    order: dict[int, None] = {}
    for variable in preferred:
        family = sorted(members(above[variable] | 1 << variable), key=lambda one: above[one].bit_count())
        order |= dict.fromkeys(family)
    return list(order)


class Orders:
    """Search over orders: each variable in turn moves to its best place (BOSS; Andrews and others, 2023).

    Given an order, each variable picks its parents greedily from those before it.
    """

    def __init__(self, scorer: Scorer, constraints: Constraints) -> None:
        self._scorer, self._constraints = scorer, constraints
        self._bits = [1 << variable for variable in range(len(scorer.sizes))]
        self._steps: list[dict[int, tuple[float, list[int]]]] = [{} for _ in scorer.sizes]

    def _gainful(self, child: int, parents: int) -> tuple[float, list[int]]:
        """The family's score, and the changes that would raise it, the best first."""
        scores = self._scorer.changes(child, parents, keep=False)
        score = float(scores[child])
        better = np.flatnonzero((scores > score + self._scorer.noise) & self._constraints.optional[child])
        bits = [
            self._bits[variable] for variable in better[np.argsort(-scores[better], kind="stable")].tolist()
        ]
        if parents.bit_count() >= self._constraints.most_parents:
            bits = [bit for bit in bits if bit & parents]
        self._steps[child][parents] = score, bits
        return score, bits

    def _choose(self, child: int, earlier: int) -> _Family:
        parents, watched, known = self._constraints.required[child], 0, self._steps[child]
        while True:
            score, bits = known.get(parents) or self._gainful(child, parents)
            for bit in bits:
                watched |= bit
                if bit & earlier:
                    parents ^= bit
                    break
            else:
                return _Family(score, parents, watched)

    def _families(self, order: Sequence[int]) -> dict[int, _Family]:
        families, earlier = {}, 0
        for variable in order:
            families[variable] = self._choose(variable, earlier)
            earlier |= 1 << variable
        return families

    def _move(self, variable: int, order: list[int], families: dict[int, _Family]) -> bool:
        """Slide a variable both ways as far as the required arcs allow, and leave it where it gains most."""
        place, bit, required = order.index(variable), 1 << variable, self._constraints.required
        before = sum(1 << other for other in order[:place])
        best, best_place = self._scorer.noise * len(order), place
        for way in (range(place - 1, -1, -1), range(place + 1, len(order))):
            earlier, own, gain = before, families[variable], 0.0
            for at in way:
                other = order[at]
                if required[other] & bit or required[variable] >> other & 1:
                    break
                earlier ^= 1 << other
                if own.watched >> other & 1:
                    gain -= own.score
                    own = self._choose(variable, earlier)
                    gain += own.score
                if families[other].watched & bit:
                    gain += self._choose(other, earlier | bit if at < place else earlier).score
                    gain -= families[other].score
                if gain > best:
                    best, best_place = gain, at
        order.insert(best_place, order.pop(place))
        return best_place != place

    def climb(self, order: list[int]) -> Graph:
        """The graph of the best order that single moves lead to."""
        families, moved = self._families(order), True
        while moved:
            moved = False
            for variable in order.copy():
                if self._move(variable, order, families):
                    families, moved = self._families(order), True
        return [families[variable].parents for variable in range(len(order))]


def _best_move(
    gains: NDArray[np.float64], graph: Graph, recent: deque[set[int]], needed: float
) -> tuple[float, list[tuple[int, int]]]:
    """The best move that closes no cycle, as (child, parent) arcs to switch. A recent pair needs `needed`."""
    above = ancestors(graph)
    arcs = [(child, parent) for child, own in enumerate(graph) for parent in members(own)]
    turns = [gains[child, parent] + gains[parent, child] for child, parent in arcs]
    values = np.append(gains, turns)
    for index in map(int, np.argsort(-values, kind="stable")):
        if (gain := float(values[index])) == -math.inf:
            break
        turning = index >= gains.size
        child, parent = arcs[index - gains.size] if turning else divmod(index, len(graph))
        if gain <= needed and {child, parent} in recent:
            continue
        if not turning and not above[parent] >> child & 1:
            return gain, [(child, parent)]
        if turning and not any(above[other] >> parent & 1 for other in members(graph[child])):
            return gain, [(child, parent), (parent, child)]
    return 0.0, []


def tabu(scorer: Scorer, constraints: Constraints, start: Graph) -> Graph:
    """Add, remove and reverse arcs, going on past a summit for a while without undoing the last moves."""

    def allowed_gains(child: int) -> NDArray[np.float64]:
        allowed = constraints.optional[child]
        if graph[child].bit_count() >= constraints.most_parents:
            allowed = allowed & np.isin(range(len(graph)), list(members(graph[child])))
        return np.where(allowed, scorer.gains(child, graph[child]), -math.inf)

    graph, best = start.copy(), start
    gains = np.array([allowed_gains(child) for child in range(len(graph))])
    recent: deque[set[int]] = deque(maxlen=_TENURE)
    behind, waited = 0.0, 0
    while waited < _PATIENCE:
        gain, move = _best_move(gains, graph, recent, behind + scorer.noise)
        if not move:
            break
        for child, parent in move:
            graph[child] ^= 1 << parent
            gains[child] = allowed_gains(child)
        recent.append(set(move[0]))
        behind, waited = behind - gain, waited + 1
        if behind < -scorer.noise:
            best, behind, waited = graph.copy(), 0.0, 0
    return best


def search(
    codes: Codes,
    scoring: Callable[[Codes], Scorer],
    constraints: Constraints,
    start: Graph,
    restarts: int,
    generator: np.random.Generator,
    progress: Callable[[float], None],
) -> tuple[Graph, float]:
    """A graph and its score. Orders are tried on a sample of the records, and the best refined on all."""
    count, rows = codes.shape
    whole = sample = scoring(codes)
    if rows > 2 * _SAMPLE:
        sample = scoring(codes.take(generator.choice(rows, _SAMPLE, replace=False), axis=1))
    orders = Orders(sample, constraints)
    found = [orders.climb(order_of(start, generator.permutation(count).tolist()))]
    for done in range(restarts):
        progress((done + 1) / (restarts + 3))
        found.append(orders.climb(order_of(constraints.required, generator.permutation(count).tolist())))
    # Graphs that differ only in arcs that can run either way have one score.
    unlike = {round(sample.total(graph), 4): graph for graph in found}
    finalists = [unlike[score] for score in sorted(unlike)[-_FINALISTS:]]
    best = max((tabu(whole, constraints, graph) for graph in finalists), key=whole.total)
    progress((restarts + 2) / (restarts + 3))
    orders = orders if sample is whole else Orders(whole, constraints)
    again = tabu(whole, constraints, orders.climb(order_of(best, range(count))))
    best = max(best, again, key=whole.total)
    return best, whole.total(best)
