"""The search for a graph with a high score. A graph lists each variable's parents, as bits."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from itertools import accumulate
from operator import or_
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from deciban.compiled import kernel
from deciban.network.learning.records import Codes
from deciban.network.learning.scores import Scorer, members

Graph = list[int]
Arcs = NDArray[np.bool_]  # [child, parent]

_SAMPLE = 8192  # records
_FINALISTS = 3
_TENURE = 10  # moves for which a pair of variables stays as it was left
_PATIENCE = 20  # moves without a new best


class Constraints(NamedTuple):
    """`optional[child, parent]` marks the arcs that are neither required nor forbidden."""

    required: Graph
    optional: Arcs
    most_parents: int


class _Family(NamedTuple):
    score: float
    parents: int
    watched: int  # the variables whose coming or going could change the choice


def _as_arcs(graph: Graph) -> Arcs:
    arcs = np.zeros((len(graph), len(graph)), np.bool_)
    for row, parents in zip(arcs, graph, strict=True):
        row[list(members(parents))] = True
    return arcs


@kernel()
def _mark_detours(arcs: Arcs, waiting: NDArray[np.int64], ready: NDArray[np.int64], detours: Arcs) -> None:
    """Parents first, each variable hands its ancestors down. `waiting` counts its unfinished parents."""
    count = 0
    for variable in range(len(arcs)):
        ready[count] = variable
        count += waiting[variable] == 0
    for turn in range(len(arcs)):
        parent = ready[turn]
        for child in range(len(arcs)):
            if arcs[child, parent]:
                for other in range(len(arcs)):
                    detours[child, other] |= detours[parent, other] | arcs[parent, other]
                waiting[child] -= 1
                ready[count] = child
                count += waiting[child] == 0


def _detours(arcs: Arcs) -> Arcs:
    """Where a path of two or more arcs leads, in a graph with no cycle."""
    detours = np.zeros(arcs.shape, np.bool_)
    _mark_detours(arcs, arcs.sum(axis=1), np.empty(len(arcs) + 1, np.int64), detours)
    return detours


def order_of(graph: Graph, preferred: Sequence[int]) -> list[int]:
    """The preferred order, with each variable's ancestors brought before it."""
    if not any(graph):
        return list(preferred)
    arcs = _as_arcs(graph)
    families = arcs | _detours(arcs) | np.eye(len(graph), dtype=np.bool_)
    depths, order = families.sum(axis=1).tolist(), dict[int, None]()
    for variable in preferred:
        order |= dict.fromkeys(sorted(families[variable].nonzero()[0].tolist(), key=depths.__getitem__))
    return list(order)


class Orders:
    """Search over orders: each variable in turn moves to its best place (BOSS; Andrews and others, 2023).

    Given an order, each variable picks its parents greedily from those before it.
    """

    def __init__(self, scorer: Scorer, constraints: Constraints) -> None:
        self._scorer, self._constraints = scorer, constraints
        self._is_constrained = any(constraints.required)
        self._bits = [1 << variable for variable in range(len(scorer.sizes))]
        self._steps: list[dict[int, tuple[float, list[int]]]] = [{} for _ in scorer.sizes]

    def _gainful(self, child: int, parents: int) -> tuple[float, list[int]]:
        """The family's score, and the changes that would raise it, the best first."""
        scores = self._scorer.changes(child, parents, keep=False)
        score = float(scores[child])
        (better,) = ((scores > score + self._scorer.noise) & self._constraints.optional[child]).nonzero()
        bits = [self._bits[at] for at in better[(-scores[better]).argsort(kind="stable")].tolist()]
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

    def _best_place(self, place: int, order: list[int], before: list[int], families: list[_Family]) -> int:
        """Slide a variable both ways as far as the required arcs allow, and find where it gains most.

        `before` holds, for each place, the variables that come before it.
        """
        variable, bits, required = order[place], self._bits, self._constraints.required
        bit, best, best_place = bits[variable], self._scorer.noise * len(order), place
        for way in (range(place - 1, -1, -1), range(place + 1, len(order))):
            (score, _, watched), gain = families[variable], 0.0
            for at in way:
                other = order[at]
                if self._is_constrained and (required[other] & bit or required[variable] & bits[other]):
                    break
                if watched & bits[other]:
                    gain -= score
                    score, _, watched = self._choose(
                        variable, before[at] if at < place else before[at + 1] ^ bit
                    )
                    gain += score
                if families[other].watched & bit:
                    gain += self._choose(other, before[at] ^ bit).score - families[other].score
                if gain > best:
                    best, best_place = gain, at
        return best_place

    def climb(self, order: list[int]) -> Graph:
        """The graph of the best order that single moves lead to."""
        before = list(accumulate((self._bits[variable] for variable in order), or_, initial=0))
        families = [self._choose(order[at], before[at]) for at in np.argsort(order).tolist()]
        moved = True
        while moved:
            moved = False
            for variable in order.copy():
                place = order.index(variable)
                if (goal := self._best_place(place, order, before, families)) == place:
                    continue
                order.insert(goal, order.pop(place))
                moved = True
                for at in range(min(place, goal), max(place, goal) + 1):
                    other = order[at]
                    before[at + 1] = before[at] | self._bits[other]
                    if other == variable or families[other].watched & self._bits[variable]:
                        families[other] = self._choose(other, before[at])
        return [family.parents for family in families]


def _best_move(
    gains: NDArray[np.float64], arcs: Arcs, recent: deque[tuple[int, int]], needed: float
) -> tuple[float, list[tuple[int, int]]]:
    """The best move that closes no cycle, as (child, parent) arcs to switch. A recent pair needs `needed`."""
    detours = _detours(arcs)
    switching = np.where((arcs | detours).T, -math.inf, gains)
    values = np.stack([switching, np.where(arcs & ~detours, gains + gains.T, -math.inf)])
    ends = np.array(recent, np.intp).reshape(-1, 2)
    pairs = (slice(None), ends, ends[:, ::-1])
    values[pairs] = np.where(values[pairs] > needed, values[pairs], -math.inf)
    turning, child, parent = map(int, np.unravel_index(values.argmax(), values.shape))
    gain = float(values[turning, child, parent])
    return gain, [] if gain == -math.inf else [(child, parent), (parent, child)][: 1 + turning]


def tabu(scorer: Scorer, constraints: Constraints, start: Graph) -> Graph:
    """Add, remove and reverse arcs, going on past a summit for a while without undoing the last moves."""

    def allowed_gains(child: int) -> NDArray[np.float64]:
        allowed = constraints.optional[child]
        if graph[child].bit_count() >= constraints.most_parents:
            allowed = allowed & arcs[child]
        return np.where(allowed, scorer.gains(child, graph[child]), -math.inf)

    graph, best, arcs = start.copy(), start, _as_arcs(start)
    gains = np.array([allowed_gains(child) for child in range(len(graph))])
    recent: deque[tuple[int, int]] = deque(maxlen=_TENURE)
    behind, waited = 0.0, 0
    while waited < _PATIENCE:
        gain, move = _best_move(gains, arcs, recent, behind + scorer.noise)
        if not move:
            break
        for child, parent in move:
            graph[child] ^= 1 << parent
            arcs[child, parent] ^= True
            gains[child] = allowed_gains(child)
        recent.append(move[0])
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
