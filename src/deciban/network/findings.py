"""What a question is given: findings, soft evidence and interventions, as the engine takes them."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from deciban.belief.typed import as_number
from deciban.errors import DecibanError, listing
from deciban.network.names import find
from deciban.network.nodes import Node, check_distinct
from deciban.network.spec import mapping

if TYPE_CHECKING:
    from deciban.network.network import Network

Findings = Mapping[str, object] | None
Likelihoods = Mapping[str, Mapping[Any, Any]] | None
States = NDArray[np.int64]  # each variable's, or -1


def encode(network: "Network", given: Findings) -> States:
    """Findings by place. A state of None is no finding."""
    states = network.engine.blank()
    if given is None:
        return states
    try:
        places, own = network.places, network.states
        for name, state in given.items():
            states[places[name]] = own[name].index(state)
    except (KeyError, ValueError, AttributeError, TypeError):  # not all are spelt as declared
        found = {name: state for name, state in mapping(given, "the findings").items() if state is not None}
        check_distinct((network.variables[network.index(name)] for name in found), "the findings")
        for name, state in found.items():
            node = network.nodes[network.index(name)]
            states[network.index(name)] = find(state, node.states, "state", f"of {node.name!r}")
    return states


def _report(node: Node, likelihoods: Any) -> tuple[Node, float]:
    """Soft evidence as a further child that is seen, and the log of what the likelihoods were divided by."""
    row, what = np.full(len(node.states), -1.0), f"the soft evidence on {node.name!r}"
    for state, value in mapping(likelihoods, what).items():
        row[find(state, node.states, "state", f"of {node.name!r}")] = as_number(value, "A likelihood")
    if not (row.min() >= 0 and 0 < row.max() < math.inf):
        raise DecibanError(f"Give {what} a likelihood for each of {listing(node.states)}, not all 0.")
    table = np.stack([row / row.max(), 1 - row / row.max()], axis=1)
    return Node(f"soft evidence on {node.name}", ("seen", "unseen"), (node.name,), table), math.log(row.max())


def situation(
    network: "Network", given: Findings, soft: Likelihoods, do: Findings
) -> tuple["Network", States, float]:
    """The network to ask, its findings, and the log of what soft likelihoods were divided by."""
    asked, states = network.do(do) if do else network, encode(network, given)
    if not soft:
        return asked, states, 0.0
    pairs = mapping(soft, "the soft evidence").items()
    reports, logs = zip(*(_report(network.nodes[network.index(at)], own) for at, own in pairs), strict=True)
    return asked.with_checked([*asked.nodes, *reports]), np.append(states, [0] * len(reports)), sum(logs)
