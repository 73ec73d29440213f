"""A node as every reader hands it over, and the checks that make a list of them a network."""

import graphlib
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from deciban.errors import DecibanError, unknown_name
from deciban.network.layout import Floats as Floats
from deciban.network.layout import Layout

Kind = Literal["chance", "decision", "utility", "transition"]

ROW_TOLERANCE = 0.002  # how far a row's sum may be from 1
MOST_ENTRIES = 2**25  # in one table
MOST_PARENTS = 30
MOST_STATES = 2**16 - 1


class Node(NamedTuple):
    """A variable. Its table has an axis for each parent and then its own; readers may leave it flat.

    A decision's table is empty, and a utility has no states.
    """

    name: str
    states: tuple[str, ...]
    parents: tuple[str, ...]
    table: Floats
    kind: Kind = "chance"
    line: int = 0  # in its file, where known
    row_lines: Sequence[int] = ()
    weights: Floats | None = None  # the cases that each row rests on, with NaN where that is not said


def fault(message: object, line: int = 0) -> DecibanError:
    return DecibanError(f"Line {line}: {message}" if line else str(message))


def check_distinct(names: Iterable[str], what: str, line: int = 0) -> None:
    listed = list(names)
    if len(set(listed)) < len(listed):
        name, count = next(pair for pair in Counter(listed).items() if pair[1] > 1)
        raise fault(f"{name!r} stands {count} times among {what}. Each needs a name of its own.", line)


def check_whole(what: str, value: object, least: int) -> None:
    if not (isinstance(value, int | np.integer) and value >= least):
        raise DecibanError(f"The {what} is {value!r}. Give a whole number from {least} up.")


def table_shape(
    name: str, parents: Sequence[str], states: Mapping[str, Sequence[str]], line: int = 0
) -> tuple[int, ...]:
    """The shape of a variable's table, once its family is known to exist and to fit in memory."""
    for member in (*parents, name):
        if member not in states:
            raise fault(unknown_name("variable", member, states, f"for the table of {name!r}"), line)
        if not 0 < len(states[member]) <= MOST_STATES:
            raise fault(f"{member!r} has {len(states[member]):,} states. Give it 1 to {MOST_STATES:,}.", line)
    if len(set(parents)) < len(parents):
        check_distinct(parents, f"the parents of {name!r}", line)
    shape = tuple([len(states[member]) for member in (*parents, name)])
    if len(parents) > MOST_PARENTS or math.prod(shape) > MOST_ENTRIES:
        raise fault(
            f"The table of {name!r}, with {len(parents)} parents, is past the limit of {MOST_ENTRIES:,} "
            f"entries or {MOST_PARENTS} parents. Gather some parents under an intermediate variable.",
            line,
        )
    return shape


def row_states(parents: Sequence[str], states: Mapping[str, Sequence[str]], row: int) -> dict[str, str]:
    """The parents' states in a table's row."""
    places = np.unravel_index(row, [len(states[parent]) for parent in parents]) if parents else ()
    return {parent: states[parent][int(at)] for parent, at in zip(parents, places, strict=True)}


def row_name(name: str, parents: Sequence[str], states: Mapping[str, Sequence[str]], row: int) -> str:
    given = ", ".join(f"{parent}={state}" for parent, state in row_states(parents, states, row).items())
    return f"{name!r} given {given}" if given else repr(name)


def _shape(node: Node, states: Mapping[str, Sequence[str]]) -> tuple[int, ...]:
    shape = table_shape(node.name, node.parents, states, node.line)
    if len(set(node.states)) < len(node.states):
        check_distinct(node.states, f"the states of {node.name!r}", node.line)
    if (found := np.shape(node.table)) != shape and found != (math.prod(shape),):
        raise fault(
            f"The table of {node.name!r} has {np.size(node.table):,} numbers. Its parents and states call "
            f"for {' × '.join(map(str, shape))}.",
            node.line,
        )
    return shape


def _normalised(nodes: Sequence[Node], states: Mapping[str, Sequence[str]]) -> list[Node]:
    """Check and divide all tables' rows at once: NumPy's overhead would outweigh one small table's work."""
    layout = Layout([_shape(node, states) for node in nodes])
    values = np.concatenate([node.table for node in nodes], axis=None, dtype=np.float64)
    sums = layout.by_row(values)
    miss = abs(sums - 1)
    if not (miss.max() <= ROW_TOLERANCE and values.min() >= 0):
        least = np.minimum.reduceat(values, layout.starts)
        bad = int(np.argmin((miss <= ROW_TOLERANCE) & (least >= 0)))
        place, row = layout.locate(bad)
        node = nodes[place]
        wrong = f"hold {least[bad]:g}" if least[bad] < 0 else f"sum to {sums[bad]:.6g}"
        raise fault(
            f"The probabilities of {row_name(node.name, node.parents, states, row)} {wrong}. In a Bayesian "
            "network they lie between 0 and 1, and sum to 1.",
            node.row_lines[row] if len(node.row_lines) else node.line,
        )
    sums[miss < 1e-14] = 1  # so that saving and loading changes no digit
    values /= sums.repeat(layout.widths)
    values.flags.writeable = False
    return [
        Node(node.name, tuple(node.states), tuple(node.parents), table, "chance", 0, (), node.weights)
        for node, table in zip(nodes, layout.split(values), strict=True)
    ]


def checked(nodes: Sequence[Node]) -> list[Node]:
    """The nodes with shaped, normalised, read-only tables."""
    if not nodes:
        raise DecibanError("The network has no variables. It needs at least one.")
    for node in nodes:
        if node.kind == "transition":
            raise fault(
                f"{node.name!r} has a transition, so this is a dynamic network. "
                "Use `deciban network track`, or DynamicNetwork.load.",
                node.line,
            )
        if node.kind != "chance":
            raise fault(
                f"{node.name!r} is a {node.kind} node, so this is an influence diagram. "
                "Use `deciban network decide`, or InfluenceDiagram.load.",
                node.line,
            )
    check_distinct((node.name for node in nodes), "the variables")
    states = {node.name: node.states for node in nodes}
    with np.errstate(all="ignore"):
        return _normalised(nodes, states)


def parents_first(nodes: Sequence[Node]) -> list[str]:
    """The names in an order where parents precede their children."""
    places = {node.name: place for place, node in enumerate(nodes)}
    if all(places[parent] < place for place, node in enumerate(nodes) for parent in node.parents):
        return list(places)
    try:
        return list(graphlib.TopologicalSorter({node.name: node.parents for node in nodes}).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1]
        line = next(node.line for node in nodes if node.name == cycle[0])
        raise fault(f"The arcs form a cycle: {' → '.join(cycle)}. Remove one of them.", line) from None


def noisy_max(leak: Floats, causes: Sequence[Floats]) -> Floats:
    """The table of the largest of independent effects, whose levels run from none to the strongest.

    Each cause is (its state, level). The chance that no effect exceeds a level is a product.

    >>> causes = [np.array([[1, 0], [1 - chance, chance]]) for chance in (0.8, 0.6)]
    >>> float(noisy_max(np.array([0.9, 0.1]), causes)[1, 1, 1].round(3))
    0.928
    """
    at_most: Any = np.cumsum(leak)
    for cause in causes:
        at_most = at_most[..., None, :] * np.cumsum(cause, axis=1)
    return np.asarray(np.diff(at_most, axis=-1, prepend=0))
