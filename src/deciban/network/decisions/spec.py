"""An influence diagram's nodes from plain mappings, as typed in Python or in YAML."""

from collections import ChainMap
from collections.abc import Mapping
from typing import Any

import numpy as np

from deciban.belief.typed import as_number
from deciban.network.nodes import Floats, Node, check_distinct, fault
from deciban.network.spec import NodeReader, line_of, mapping, read_names, read_spec


class _UtilityReader(NodeReader):
    """Reads `rows` or a `function` that give one amount, where a variable's give probabilities."""

    def row(self, given: Any, rest: int | None = None) -> Floats:
        return np.array([as_number(given, f"A utility of {self.name!r}")], np.float64)


def _decision(name: str, entry: Any, line: int) -> Node:
    mapping(entry, f"the decision {name!r}", ("options", "knows"), line)
    options = read_names(entry.get("options"), f"the `options` of {name!r}", line_of(entry))
    knows = read_names(entry.get("knows", ()), f"what {name!r} `knows`", line_of(entry))
    if not options:
        raise fault(f"{name!r} has no options. Give it at least one.", line_of(entry))
    return Node(name, options, knows, np.empty(0), "decision", line_of(entry))


def _utility(name: str, entry: Any, states: dict[str, tuple[str, ...]], line: int) -> Node:
    mapping(entry, f"the utility {name!r}", ("parents", "rows", "function"), line)
    if ("rows" in entry) == ("function" in entry):
        raise fault(
            f"The utility {name!r} needs its `parents`, and `rows` that give amounts.", line_of(entry)
        )
    node = _UtilityReader(name, entry, ChainMap({name: ("amount",)}, states)).node()
    return Node(name, (), node.parents, node.table.ravel(), "utility", line_of(entry))


def read_diagram(variables: Any, decisions: Any, utilities: Any) -> list[Node]:
    """The chance, decision and utility nodes that three mappings from names to definitions describe."""
    groups = [
        mapping(variables, "`variables`"),
        mapping(decisions, "`decisions`"),
        mapping(utilities, "`utilities`"),
    ]
    check_distinct(
        (str(name) for group in groups for name in group), "the variables, decisions and utilities"
    )
    choices = [_decision(str(name), entry, line_of(decisions)) for name, entry in decisions.items()]
    # While the variables are read, a decision passes for one of them, so that it can be a parent.
    roots = {node.name: {"states": node.states, "probabilities": node.states[0]} for node in choices}
    chances = read_spec({**variables, **roots})[: len(variables)]
    states = {node.name: node.states for node in (*chances, *choices)}
    amounts = [_utility(str(name), entry, states, line_of(utilities)) for name, entry in utilities.items()]
    return [*chances, *choices, *amounts]


def read_document(document: Mapping[str, Any]) -> list[Node]:
    """The nodes of a YAML file."""
    sections = ("variables", "decisions", "utilities")
    mapping(document, "an influence diagram", ("version", *sections))
    return read_diagram(*(document.get(section) or {} for section in sections))
