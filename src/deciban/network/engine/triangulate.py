"""The order in which to eliminate variables: greedy least fill, retried with noise while that pays."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from deciban.compiled import kernel

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

HOPELESS = 1e18  # table entries at which an attempt is given up
_OUT_OF_ROOM = -1.0
_ENTRIES_PER_VARIABLE = 1200  # a further attempt must be this cheap beside the tables that it may shrink
_OVERHEAD = 80  # of an attempt, in variables
_MOST_ATTEMPTS = 200
_MOST_ELIMINATIONS = 300_000  # over all attempts, so that a refusal comes quickly


class Buckets(NamedTuple):
    """One clique a variable, in order of elimination: the variable, then its neighbours at that time."""

    starts: Ints
    members: Ints
    entries: float  # of all their tables


class _Graph(NamedTuple):
    """Neighbours are linked lists, with a hash set of edges: memory is linear in the edges."""

    first: Ints  # each variable's newest link, 0 for none
    link_to: Ints
    link_next: Ints
    edges: Ints
    alive: Mask
    weight: Floats
    around: Floats  # the neighbours' summed weights
    fill: Floats  # the summed weight of the edges that eliminating a variable would add
    stale: Ints  # a stack of the variables whose score has changed; [0] is its height
    is_stale: Mask


@kernel(inner=True)
def _slot(edges: Ints, a: int, b: int) -> tuple[int, int]:
    """Where an edge is or would go in the hash set, and its key."""
    low, high = min(a, b), max(a, b)
    key = (low << 31) + high
    slot = ((low * 2654435761 + high * 2246822519) >> 12) & (len(edges) - 1)
    while edges[slot] != 0 and edges[slot] != key:
        slot = (slot + 1) & (len(edges) - 1)
    return slot, key


@kernel(inner=True)
def _change_fill(graph: _Graph, variable: int, change: float) -> None:
    graph.fill[variable] += change
    if not graph.is_stale[variable]:
        graph.is_stale[variable] = True
        graph.stale[0] += 1
        graph.stale[graph.stale[0]] = variable


@kernel(inner=True)
def _connect(graph: _Graph, a: int, b: int, links: int) -> int:
    """Add an edge if it is new, keeping every fill count exact. Returns the links now in use."""
    slot, key = _slot(graph.edges, a, b)
    if graph.edges[slot] != 0:
        return links
    graph.edges[slot] = key
    if graph.around[a] > graph.around[b]:
        a, b = b, a  # never walk a hub's list
    shared = 0.0
    link = graph.first[a]
    while link:
        other = graph.link_to[link]
        if graph.alive[other] and graph.edges[_slot(graph.edges, other, b)[0]] != 0:
            shared += graph.weight[other]
            _change_fill(graph, other, -graph.weight[a] * graph.weight[b])
        link = graph.link_next[link]
    for _ in range(2):
        _change_fill(graph, a, graph.weight[b] * (graph.around[a] - shared))
        graph.around[a] += graph.weight[b]
        graph.link_to[links], graph.link_next[links], graph.first[a] = b, graph.first[a], links
        links += 1
        a, b = b, a
    return links


@kernel(inner=True)
def _cheapest(graph: _Graph, noise: Floats, late: Mask, scores: Floats) -> int:
    """The next variable to eliminate, from a tournament tree of scores; -1 when none is left."""
    leaves = len(scores) // 2
    while graph.stale[0]:
        variable = graph.stale[graph.stale[0]]
        graph.stale[0] -= 1
        graph.is_stale[variable] = False
        score = (graph.fill[variable] + 1e-3 * graph.around[variable]) * noise[variable]
        if late[variable]:
            score = (score + 1.0) * 1e100
        node = leaves + variable
        scores[node] = score if graph.alive[variable] else math.inf
        while node > 1:
            least = min(scores[node], scores[node ^ 1])
            node >>= 1
            if scores[node] == least:
                break
            scores[node] = least
    if scores[1] == math.inf:
        return -1
    node = 1
    while node < leaves:
        node = 2 * node if scores[2 * node] == scores[node] else 2 * node + 1
    return node - leaves


@kernel()
def _eliminate(
    starts: Ints,
    members: Ints,
    used: Mask,
    sizes: Ints,
    late: Mask,
    noise: Floats,
    bound: float,
    graph: _Graph,
    scores: Floats,
    bucket_starts: Ints,
    buckets: Ints,
) -> float:
    """Join each used scope into a clique, then each eliminated variable's neighbours. Returns the entries."""
    links, eliminated, entries = 1, 0, 0.0
    for turn in range(len(used) + len(sizes)):
        begin = end = bucket_starts[eliminated]
        variable = -1
        if turn < len(used):
            if not used[turn]:
                continue
            for at in range(starts[turn], starts[turn + 1]):
                if graph.alive[members[at]]:
                    buckets[end] = members[at]
                    _change_fill(graph, members[at], 0.0)
                    end += 1
        else:
            variable = _cheapest(graph, noise, late, scores)
            if variable < 0:
                break
            buckets[begin] = variable
            begin = end = begin + 1
            size = float(sizes[variable])
            link = graph.first[variable]
            while link:
                if graph.alive[graph.link_to[link]]:
                    buckets[end] = graph.link_to[link]
                    size *= sizes[buckets[end]]
                    end += 1
                link = graph.link_next[link]
            entries += size
            if entries >= bound:
                return entries
        for first in range(begin, end):
            for second in range(begin, first):
                if links + 2 > len(graph.link_to):
                    return _OUT_OF_ROOM
                links = _connect(graph, buckets[first], buckets[second], links)
        if variable >= 0:
            graph.alive[variable] = False
            _change_fill(graph, variable, 0.0)
            for at in range(begin, end):
                other = buckets[at]
                graph.around[other] -= graph.weight[variable]
                outside = graph.around[other] - (graph.around[variable] - graph.weight[other])
                _change_fill(graph, other, -graph.weight[variable] * outside)
            eliminated += 1
            bucket_starts[eliminated] = end
    return entries


def _empty_graph(free: Mask, weight: Floats, room: int) -> _Graph:
    count = len(free)
    return _Graph(
        first=np.zeros(count, np.int64),
        link_to=np.empty(room, np.int64),
        link_next=np.empty(room, np.int64),
        edges=np.zeros(room, np.int64),
        alive=free.copy(),
        weight=weight,
        around=np.zeros(count),
        fill=np.zeros(count),
        stale=np.zeros(count + 1, np.int64),
        is_stale=np.zeros(count, np.bool_),
    )


def triangulate(
    starts: Ints, members: Ints, used: Mask, sizes: Ints, free: Mask, late: Mask, uses: float
) -> Buckets:
    """The smallest buckets found for the `free` variables of the `used` scopes, with `late` ones last.

    The search lasts in proportion to the tables' size and to the `uses` that they will get. It is seeded.
    """
    count = int(np.count_nonzero(free))
    room = 16 << len(sizes).bit_length()
    weight, noise = sizes.astype(np.float64), np.ones(len(sizes))
    best = Buckets(starts, members, math.inf)
    attempt = 0
    while True:
        scores = np.full(2 << len(sizes).bit_length(), math.inf)
        bucket_starts, buckets = np.zeros(count + 1, np.int64), np.empty(room + len(sizes), np.int64)
        graph, bound = _empty_graph(free, weight, room), min(best.entries, HOPELESS)
        entries = _eliminate(
            starts, members, used, sizes, late, noise, bound, graph, scores, bucket_starts, buckets
        )
        if entries == _OUT_OF_ROOM:
            room *= 4
            continue
        if entries < best.entries:
            best = Buckets(bucket_starts, buckets[: bucket_starts[-1]], entries)
        attempt += 1
        spent = attempt * (count + _OVERHEAD)
        if spent * _ENTRIES_PER_VARIABLE > best.entries * uses:
            return best
        if attempt >= _MOST_ATTEMPTS or spent > _MOST_ELIMINATIONS or best.entries >= HOPELESS:
            return best
        if attempt == 1:
            generator = np.random.default_rng(0)
        weight = np.ones(len(sizes)) if attempt % 3 == 1 else sizes.astype(np.float64)
        noise = 1 + generator.random(len(sizes)) * (0.05, 0.5, 1.5, 0.2)[attempt % 4]
