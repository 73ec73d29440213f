"""Graphs that no data can tell apart, and the distance between such classes."""

from itertools import combinations, permutations


def cpdag(parents):
    """Each linked pair's compelled arc, or None where it can run either way (Meek's rules)."""
    linked = {frozenset((parent, child)) for child, own in parents.items() for parent in own}

    def apart(a, b):
        return frozenset((a, b)) not in linked

    compelled = {
        (parent, child)
        for child, own in parents.items()
        for pair in combinations(own, 2)
        if apart(*pair)
        for parent in pair
    }
    while True:
        into = {child: [one for one in own if (one, child) in compelled] for child, own in parents.items()}
        free = {(one, child) for child, own in parents.items() for one in own} - compelled

        def loose(a, b, free=free):
            return (a, b) in free or (b, a) in free

        more = {
            (a, b)
            for a, b in free
            if any(apart(c, b) for c in into[a])
            or any(a in into[c] for c in into[b])
            or any(apart(c, d) and loose(a, c) and loose(a, d) for c, d in permutations(into[b], 2))
        }
        if not more:
            return dict.fromkeys(linked) | {frozenset(arc): arc for arc in compelled}
        compelled |= more


def distance(first, second):
    """The structural Hamming distance: the pairs whose link differs between two graphs' CPDAGs."""
    first, second = cpdag(first), cpdag(second)
    return sum(first.get(pair, "none") != second.get(pair, "none") for pair in first | second)
