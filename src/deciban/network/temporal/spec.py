"""A dynamic network's nodes from plain mappings, as typed in Python or in YAML."""

import copy
from collections.abc import Mapping
from typing import Any

from deciban.errors import DecibanError, unknown_name
from deciban.network.nodes import Node, fault
from deciban.network.spec import line_of, mapping, read_spec


def previous(name: str) -> str:
    """What a transition calls a variable as it was one step earlier."""
    return f"previous {name}"


def read_slices(variables: Any, transitions: Any) -> list[Node]:
    """The first step's nodes, and then, of kind "transition", those that replace them in later steps."""
    first = read_spec(mapping(variables, "`variables`"))
    states = {node.name: node.states for node in first}
    if clash := next((name for name in states if previous(name) in states), None):
        raise DecibanError(f"{previous(clash)!r} means {clash!r} one step earlier. Rename that variable.")
    # While the transitions are read, every other name passes for a variable without parents.
    entries: dict[str, Any] = {
        name: {"states": node.states, "probabilities": node.states[0]}
        for node in first
        for name in (node.name, previous(node.name))
    }
    for name, entry in mapping(transitions, "`transitions`").items():
        line = line_of(mapping(entry, f"the transition of {name!r}", line=line_of(transitions)))
        if str(name) not in states:
            raise fault(unknown_name("variable", name, states, "for this transition"), line)
        entries[str(name)] = own = copy.copy(entry) if isinstance(entry, dict) else dict(entry)
        own.setdefault("states", states[str(name)])
    changed = set(map(str, transitions))
    return first + [node._replace(kind="transition") for node in read_spec(entries) if node.name in changed]


def read_document(document: Mapping[str, Any]) -> list[Node]:
    """The nodes of a YAML file."""
    mapping(document, "a dynamic network", ("version", "variables", "transitions"))
    return read_slices(document.get("variables"), document["transitions"])
