"""Chow-Liu trees and tree-augmented naive Bayes: the likeliest tree, found exactly."""

import math

import numpy as np

from deciban.errors import DecibanError
from deciban.network.learning.scores import Scorer, members
from deciban.network.learning.search import Constraints, Graph
from deciban.network.nodes import Floats


def _spanning_tree(information: Floats, root: int) -> dict[int, int]:
    """Prim's algorithm: each variable's parent, with arcs that lead away from the root."""
    parents, outside = {}, np.arange(len(information)) != root
    nearest, link = np.full(len(information), root), information[:, root].copy()
    while outside.any():
        child = int(np.flatnonzero(outside)[link[outside].argmax()])
        if link[child] > -math.inf:
            parents[child] = int(nearest[child])
        outside[child] = False
        closer = information[:, child] > link
        nearest[closer], link[closer] = child, information[closer, child]
    return parents


def _branching(information: Floats, root: int) -> dict[int, int]:
    """Edmonds's algorithm, for where some arcs may run only one way. Among equals it keeps the root."""
    import networkx

    graph = networkx.DiGraph()
    for child, parent in np.argwhere(information > -math.inf).tolist():
        graph.add_edge(
            parent, child, weight=round(information[child, parent] * 1e4) * 2 + 2 - (child == root)
        )
    return {child: parent for parent, child in networkx.maximum_branching(graph).edges}


def tree(scorer: Scorer, constraints: Constraints, root: int, augmented: bool) -> Graph:
    """The tree with the most mutual information. If `augmented`, the root is a further parent of all."""
    count = len(scorer.sizes)
    base, target = [0] * count, root if augmented else None
    for child, required in enumerate(constraints.required if augmented else ()):
        base[child] = 1 << root if constraints.optional[child, root] else required & 1 << root
    inside = [variable for variable in range(count) if variable != target]
    gains = np.array([scorer.gains(child, base[child]) for child in range(count)])
    allowed, bonus = constraints.optional.copy(), np.nan_to_num(gains, neginf=0).clip(0).sum() + 1
    for child, required in enumerate(constraints.required):
        if not (parents := list(members(required & ~base[child]))):
            continue
        if len(parents) > 1 or child == target:
            raise DecibanError(
                "The required arcs do not fit a tree, in which a variable has one parent besides a target "
                "that has none. Require fewer, or use the structure `search`."
            )
        allowed[child] = np.arange(count) == parents[0]
        gains[child, parents[0]] = bonus
    information = np.where(allowed, gains, -math.inf)[np.ix_(inside, inside)]
    free = constraints.optional.sum() == count * (count - 1)
    chosen = (_spanning_tree if free else _branching)(information, 0 if augmented else root) if inside else {}
    for child, parent in chosen.items():
        base[inside[child]] |= 1 << inside[parent]
    return base
