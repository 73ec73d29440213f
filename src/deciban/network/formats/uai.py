"""The UAI competitions' format. It has no names: variables and states are numbered from 0."""

import re
import warnings
from collections.abc import Iterator, Sequence

from deciban.network.formats.text import Scanner, decode, from_pyagrum, numbers, rows_of
from deciban.network.nodes import MOST_STATES, Node, fault

# The format has no comments and names no writer, but pyAgrum lays out its preamble in a way of its own.
_PYAGRUM = re.compile(r"BAYES\n\d+\n(?:\d+ )++\n\d+\n(?:(?:\d+ )++  # .*\n)++\n\n")


def variable_name(name: str, place: int) -> str:
    return str(place)


state_name = variable_name


def read(data: bytes, notes: list[str]) -> list[Node]:
    text = decode(data)
    scanner = Scanner(text, "#.*", ";")

    def whole(what: str, least: int, most: int) -> int:
        token = scanner.take()
        if not (token.isdecimal() and len(token) < 12 and least <= int(token) <= most):
            raise scanner.unexpected(token, f"{what}, from {least} to {most:,}")
        return int(token)

    kind = scanner.take()
    if kind.upper() == "MARKOV":
        raise fault("This is a Markov network, whose tables are not probabilities. Only BAYES can be read.")
    if kind.upper() != "BAYES":
        raise scanner.unexpected(kind, "'BAYES'")
    count = whole("the number of variables", 1, len(data))
    sizes = [whole("a number of states", 1, min(MOST_STATES, len(data))) for _ in range(count)]
    scopes = [
        [whole("a variable", 0, count - 1) for _ in range(whole("a table's number of variables", 1, count))]
        for _ in range(whole("the number of tables", count, count))
    ]
    nodes = []
    for *parents, variable in scopes:
        entries, line = whole("a table's size", sizes[variable], len(data)), scanner.line
        words = [(scanner.take(), scanner.line) for _ in range(entries)]
        table, lines = numbers((word for word, _ in words), line), [at for _, at in words[:: sizes[variable]]]
        states = tuple(map(str, range(sizes[variable])))
        nodes.append(Node(str(variable), states, tuple(map(str, parents)), table, "chance", line, lines))
    scanner.expect("")
    nodes.sort(key=lambda node: int(node.name))
    return from_pyagrum(nodes, notes) if _PYAGRUM.match(text) else nodes


def write(nodes: Sequence[Node]) -> Iterator[str]:
    if any(len(node.parents) > 1 for node in nodes):
        warnings.warn(
            "UAI tables have the last parent fastest. pyAgrum 3.3.1 takes the first, and would give wrong "
            "answers from this file. Hand it another format.",
            stacklevel=4,
        )
    yield f"BAYES\n{len(nodes)}\n{' '.join(str(len(node.states)) for node in nodes)}\n{len(nodes)}"
    yield from (" ".join([str(node.table.ndim), *node.parents, node.name]) for node in nodes)
    for node in nodes:
        yield f"\n{node.table.size}"
        yield from rows_of(node)
