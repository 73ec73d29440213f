"""What the arcs alone say."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

Neighbours = Mapping[str, Sequence[str]]


def children_of(parents: Neighbours) -> dict[str, list[str]]:
    children: dict[str, list[str]] = {name: [] for name in parents}
    for name, own in parents.items():
        for parent in own:
            children[parent].append(name)
    return children


def ancestors(parents: Neighbours, names: Iterable[str]) -> set[str]:
    """The named nodes, and all that lead to them."""
    found, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += parents[name]
    return found


def d_connected(
    parents: Neighbours, children: Neighbours, sources: Iterable[str], known: Container[str]
) -> Iterator[str]:
    """The nodes that bear on the sources, given the other known ones; some come more than once.

    This is Bayes-ball (Shachter, 1998), which unlike networkx's test visits nothing beyond those nodes.

    >>> parents = {"rain": [], "hose": [], "wet": ["rain", "hose"]}
    >>> ["hose" in d_connected(parents, children_of(parents), ["rain"], known) for known in ([], ["wet"])]
    [False, True]
    """
    from_child, from_parent = list(sources), list[str]()
    sent_up, sent_down = set(), set()
    while from_child or from_parent:
        rising = bool(from_child)
        name = (from_child or from_parent).pop()
        yield name
        is_known = name in known
        if rising != is_known and name not in sent_up:
            sent_up.add(name)
            from_child += parents[name]
        if not is_known and name not in sent_down:
            sent_down.add(name)
            from_parent += children[name]
